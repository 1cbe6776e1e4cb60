"""The spread of groups about their curves, and how far each member lies from its own."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gputraj.alignment.deviations import Curves, measure, parts
from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.protocol import Aligner, Batch, Matching, References
from gputraj.alignment.warping import Warping
from gputraj.data.groups import Groups
from gputraj.support.compiled.exact import add_to_words, from_words, units_for
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import advance, pointer

_CACHED_VALUES = 2**16


class Moments(NamedTuple):
    """For each group, in the aligner's frame."""

    aligned: np.ndarray  # (groups, nodes, channels): the mean after alignment
    phase: np.ndarray  # (groups, nodes): the mean phase
    across: np.ndarray  # (groups, segments); this and the next two are variances
    channels: np.ndarray
    timing: np.ndarray


class Comparison(NamedTuple):
    """Groups, each matched by plain DTW with its own of some equally long curves."""

    aligner: Aligner
    groups: Groups
    curves: Curves
    closed: bool
    matching: Matching
    references: References

    @staticmethod
    def of(aligner: Aligner, groups: Groups, nodes: np.ndarray, closed: bool, warping: Warping) -> "Comparison":
        """`nodes` is (groups, nodes, channels), in the users' coordinates."""
        nodes = aligner.frame.enter(nodes)
        layout = Layout.of([Shape(nodes.shape[1], warping=warping)], groups.count)
        references = aligner.references(nodes.reshape(-1, nodes.shape[2]), layout)
        return Comparison(
            aligner, groups, Curves.of(nodes, closed), closed, aligner.match(aligner.assign_groups(groups)), references
        )

    def each_member(self, function: Callable[[Batch, Curves, bool], np.ndarray], *shape: int) -> np.ndarray:
        answers = np.empty((len(self.groups.rows), *shape))
        for members, answer in self.matching.map(partial(_call, function, self.curves, self.closed), self.references):
            answers[members] = answer
        return answers


def _call(
    function: Callable[[Batch, Curves, bool], np.ndarray], curves: Curves, closed: bool, batch: Batch
) -> np.ndarray:
    return function(batch, curves, closed)


def _measured(batch: Batch, curves: Curves, closed: bool) -> Iterator[tuple[slice, np.ndarray]]:
    """A few members at a time, so that their deviations stay in the cache."""
    step = max(_CACHED_VALUES // (2 * curves.nodes[0].size), 1)
    for first in range(0, len(batch.labels), step):
        run = slice(first, first + step)
        yield (
            run,
            measure(
                batch.samples,
                batch.starts[run],
                batch.lengths[run],
                batch.labels[run],
                batch.paths[run],
                curves,
                closed,
            ),
        )


@jit
def _add_moments(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, units: np.ndarray, lengthy: int, sums: np.ndarray
) -> None:
    """The first `lengthy` entries of a row are lengths, and the rest phases; each kind and power has its unit."""
    width = rows.shape[1]
    for member in range(len(labels)):
        label, row = labels[member], advance(pointer(rows), member * width)
        for power in range(2):
            words = advance(pointer(sums), (label * 2 + power) * 2 * width)
            for start, stop, unit in (0, lengthy, units[label, 1 + power]), (lengthy, width, units[label, 0]):
                gain = weights[member] * unit
                for k in range(start, stop):
                    add_to_words(words, k, width, (row[k] * row[k] if power else row[k]) * gain)


def _moment_sums(batch: Batch, curves: Curves, closed: bool, units: np.ndarray) -> np.ndarray:
    count, size, channels = curves.nodes.shape
    sums = np.zeros((count, 2, 2, size * (2 * channels + 1)), np.int64)
    for run, rows in _measured(batch, curves, closed):
        _add_moments(rows, batch.labels[run], batch.weights[run], units, 2 * size * channels, sums)
    return sums


def moments(comparison: Comparison) -> Moments:
    """One pass. With weights, n - 1 becomes `sum(w) - sum(w^2) / sum(w)`, so their scale does not matter."""
    aligner, groups, curves, closed, matching, references = comparison
    size, channels = curves.nodes.shape[1:]
    farthest = (aligner.reach[groups.rows] + np.abs(curves.nodes).max(axis=(1, 2))[groups.labels]) * channels**0.5
    bounds = groups.total(farthest[:, None] ** np.arange(3))
    units, mass = units_for(bounds), bounds[:, :1]
    sums = from_words(matching.total(partial(_moment_sums, curves=curves, closed=closed, units=units), references))
    lengthy = np.arange(sums.shape[-1]) < 2 * size * channels
    mean, square = (
        sums[:, power] / np.where(lengthy, units[:, 1 + power, None], units[:, :1]) / mass for power in (0, 1)
    )
    freedom = 1 - groups.total(groups.weights[:, None] / mass[groups.labels]) / mass
    freedom[(groups.sizes < 2) | (freedom[:, 0] <= 0)] = np.nan
    aligned, residual, timing = parts(np.maximum(square - mean * mean, 0) / freedom, channels)
    across = np.where(curves.spans.any(axis=1, keepdims=True) & (channels > 1), residual.sum(axis=2), np.nan)
    offsets, _, phase = parts(mean, channels)
    return Moments(curves.nodes + offsets, phase, across[:, : size if closed else size - 1], aligned, timing)


def warped(batch: Batch, curves: Curves, closed: bool) -> np.ndarray:
    """(members, nodes, channels + 1): the mean of the samples at each node, then their phase."""
    out = np.empty((len(batch.labels), curves.nodes.shape[1], curves.nodes.shape[2] + 1))
    for run, rows in _measured(batch, curves, closed):
        offsets, _, out[run, :, -1] = parts(rows, curves.nodes.shape[2])
        out[run, :, :-1] = curves.nodes[batch.labels[run]] + offsets
    return out


MISFITS = ("shape", "timing", "worst", "sample", "node")


@jit
def _misfits(
    samples: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    paths: np.ndarray,
    nodes: np.ndarray,
    phase: np.ndarray,
    out: np.ndarray,
) -> None:
    size = nodes.shape[1]
    for member in range(len(labels)):
        label, length, path = labels[member], lengths[member], advance(pointer(paths), member * paths.shape[1])
        total, steps, lag, worst = 0.0, 0, 0.0, -1.0
        for j in range(size):
            start, stop = span(path, j, size, length)
            lag += ((start + stop - 1) / (2 * max(length - 1, 1)) - phase[label, j]) ** 2
            for i in range(start, stop):
                square = 0.0
                for channel in range(nodes.shape[2]):
                    square += (samples[starts[member] + i, channel] - nodes[label, j, channel]) ** 2
                total, steps = total + square, steps + 1
                if square > worst:
                    worst, out[member, 3], out[member, 4] = square, i, j
        out[member, 0], out[member, 1], out[member, 2] = np.sqrt(total / steps), np.sqrt(lag / size), np.sqrt(worst)


def misfits(batch: Batch, curves: Curves, _: bool, phase: np.ndarray) -> np.ndarray:
    """For each member: its RMS distance along the path, its RMS lag behind `phase`, and its farthest step."""
    out = np.empty((len(batch.labels), len(MISFITS)))
    _misfits(batch.samples, batch.starts, batch.lengths, batch.labels, batch.paths, curves.nodes, phase, out)
    return out
