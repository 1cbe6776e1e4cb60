"""Distances between two sets of trajectories, a panel of references at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner, Digest, References
from gputraj.alignment.warping import Warping
from gputraj.data.trajectories import Trajectories
from gputraj.support import reporting

_PANEL_COSTS = 2**23
_PANEL_VALUES = 2**22
_SYMMETRIC_PANELS = 32  # the triangle's saving is lost within a panel
_LEAST_PANEL_CELLS = 2e7
_FEW = 32
_SHORT = 512


def _panels(other: Trajectories, widest: int) -> list[np.ndarray]:
    """Rows of `other` in runs. Very unequal lengths are kept apart, since a GPU sizes its scratch by the longest."""
    if len(other) <= min(widest, _FEW) and other.lengths.max() <= _SHORT:
        return [np.arange(len(other))]
    classes = np.frexp(other.lengths)[1] // 3
    order = np.argsort(-classes, kind="stable")
    panels: list[np.ndarray] = []
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(classes[order])) + 1, len(order)]):
        for block in other.blocks(_PANEL_VALUES // len(other.channels), order[start:stop]):
            panels += np.array_split(block, -(-len(block) // widest))
    return panels


def references_of(aligner: Aligner, curves: Trajectories, warping: Warping) -> References:
    return aligner.references(aligner.entered(curves), Layout.of_trajectories(curves.lengths, warping))


def cost_panels(
    aligner: Aligner,
    other: Trajectories,
    warping: Warping,
    triangle: bool = False,
    digest: Digest | None = None,
    least: bool = False,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield rows of the aligner, rows of `other`, and the costs between them.

    With `triangle`, the two sets are the same, and of most pairs only one order is given. With `least`, only
    each row's least cost in a panel is sure to be finite.
    """
    count = len(aligner.lengths)
    widest = max(_PANEL_COSTS // count, 16)
    if triangle:
        affordable = _LEAST_PANEL_CELLS * count / float(aligner.lengths.sum()) ** 2
        widest = min(widest, int(max(count / _SYMMETRIC_PANELS, affordable, 1)))
    panels = _panels(other, widest)
    done = 0
    order = np.concatenate(panels) if triangle else np.arange(count)
    for number, panel in enumerate(panels):
        rows = order[done:] if triangle else order
        assignment = aligner.assign(rows, copies=len(panel))
        if least:
            assignment = replace(assignment, rivals=len(panel))
        matching = aligner.match(assignment)
        yield rows, panel, matching.costs(references_of(aligner, other.take(panel), warping), digest)
        done += len(panel)
        reporting.report("Distances", number + 1, len(panels))


def distance_matrix(aligner: Aligner, other: Trajectories, warping: Warping, same: bool = False) -> np.ndarray:
    matrix = np.empty((len(aligner.lengths), len(other)))
    for rows, columns, costs in cost_panels(aligner, other, warping, same):
        distances = np.sqrt(costs, dtype=np.float64)
        distances /= aligner.frame.scale
        down = _as_slice(rows)
        across = _as_slice(columns)
        matrix[_block(down, across)] = distances
        if same:
            matrix[_block(across, down)] = distances.T
    return matrix


def _block(down: slice | np.ndarray, across: slice | np.ndarray) -> tuple[slice | np.ndarray, ...]:
    """The index of these rows and columns of a matrix."""
    if isinstance(down, slice) or isinstance(across, slice):
        return down, across
    return np.ix_(down, across)


def _as_slice(rows: np.ndarray) -> slice | np.ndarray:
    """Consecutive rows as a slice, which is far quicker to write through."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
