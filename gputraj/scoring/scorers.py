"""The table of scorers, and running some of them over blocks of paths."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gputraj.alignment.protocol import to_host
from gputraj.backends.cuda import device
from gputraj.backends.cuda.plan import scratch_bytes
from gputraj.data.trajectories import Trajectories
from gputraj.scoring import features, rasters, sequences
from gputraj.scoring.outlines import POINTS, Outlines
from gputraj.scoring.products import Array
from gputraj.scoring.sequences import Setting

INVARIANCES = ("shift", "scale", "rotation", "mirror", "direction")
_PLACE = ("shift", "scale", "rotation")
_BLIND = (*_PLACE, "direction")
_ALL = INVARIANCES
_CPU_CHUNK_VALUES = 2**19
_MOST_GPU_CHUNK_VALUES = 2**26
_BYTES_PER_CHUNK_VALUE = 32  # a float64, and the few temporary arrays that a scorer holds beside it
_MOST_TARGETS_AT_ONCE = 256


class Scorer(NamedTuple):
    describe: Callable[[Outlines], Array]
    compare: Callable[[Array, Array, Setting], Array]
    ignores: tuple[str, ...]  # for open paths; every scorer ignores a closed outline's start and direction
    planar: bool = False
    best: float = 1.0  # a path's score with itself
    width: int = 0  # the numbers that a pair needs at once, if it is not a sequence's
    exact: bool = True  # invariant to rounding, rather than to within 0.02
    tangent: bool = False


def _feature(describe: Callable[[Outlines], Array], ignores: tuple[str, ...], planar: bool = False) -> Scorer:
    return Scorer(describe, features.difference, ignores, planar=planar, best=0.0, width=8)


def _raster(
    describe: Callable[[Outlines], Array],
    compare: Callable[[Array, Array, Setting], Array] = rasters.product,
    ignores: tuple[str, ...] = _BLIND,
    *,
    width: int = 4,
    exact: bool = True,
) -> Scorer:
    return Scorer(describe, compare, ignores, planar=True, width=width, exact=exact)


SCORERS = {
    "grid": _raster(rasters.placed, rasters.on_shared_grid, ("direction",), width=4096),
    "centred": _raster(
        partial(rasters.placed, centred=True), rasters.on_shared_grid, ("shift", "direction"), width=4096
    ),
    "normalised": _raster(rasters.normalised, ignores=("shift", "scale", "direction")),
    "vector": Scorer(sequences.points, sequences.correlation, ("shift", "scale")),
    "log_polar": _raster(rasters.log_polar, rasters.best_circular_shift, width=256, exact=False),
    "fourier_mellin": _raster(rasters.fourier_mellin, exact=False),
    "casasent": _raster(rasters.casasent, exact=False),
    "hu": _feature(features.hu_moments, _BLIND, planar=True),
    "eigenvector": _raster(rasters.levelled),
    "eigenvector4": _raster(rasters.levelled, rasters.best_quarter_turn, width=8),
    "canonical": Scorer(sequences.whitened, sequences.canonical, (*_PLACE, "mirror")),
    "aspect": _feature(features.aspect_ratio, _ALL),
    "slenderness": _feature(features.slenderness, _ALL),
    "turning": Scorer(sequences.tangents, sequences.procrustes, _PLACE, tangent=True),
    "turning_smooth": Scorer(partial(sequences.tangents, harmonics=4), sequences.procrustes, _PLACE, tangent=True),
    "turning_dtw": Scorer(sequences.tangents, sequences.warped_procrustes, _PLACE, tangent=True),
    "bends": Scorer(sequences.bends, sequences.warped_procrustes, _PLACE, planar=True, tangent=True),
    "fourier": _feature(features.fourier_descriptors, _ALL),
    "features": _feature(features.corners_and_lengths, _ALL),
    "procrustes": Scorer(sequences.points, sequences.procrustes, _PLACE),
    "procrustes_dtw": Scorer(sequences.points, sequences.warped_procrustes, _PLACE),
    "size": Scorer(features.size, features.size_ratio, ("shift", "rotation", "mirror", "direction"), width=4),
}
MIRRORING = ("turning", "turning_smooth", "turning_dtw", "bends", "procrustes", "procrustes_dtw")
"""The scorers that follow the order of two paths. They ignore a mirror too if asked."""


def _chunk_values(backend: str) -> int:
    if backend == "cpu":
        return _CPU_CHUNK_VALUES
    return min(scratch_bytes() // _BYTES_PER_CHUNK_VALUE, _MOST_GPU_CHUNK_VALUES)


class Job(NamedTuple):
    names: tuple[str, ...]
    columns: list[int] | None  # those of a plane, or of a body axis by axis; None for all as they stand
    closed: bool
    mirror: bool
    markers: int = 1

    def setting(self, backend: str) -> Setting:
        xp = device.arrays() if backend == "cuda" else np
        return Setting(xp, backend, self.closed, self.mirror, markers=self.markers)

    def describe(self, data: Trajectories, backend: str) -> list[Array]:
        """Each scorer's descriptors; those that share theirs get one array."""
        outlines = Outlines.of(data, self.columns, self.closed, self.setting(backend).xp, self.markers)
        made = {describe: describe(outlines) for describe in {SCORERS[name].describe for name in self.names}}
        return [made[SCORERS[name].describe] for name in self.names]

    def _width(self, name: str, descriptors: Array) -> int:
        """The numbers that one pair needs at once."""
        scorer = SCORERS[name]
        if scorer.width:
            return scorer.width
        channels = descriptors.shape[1]
        variants = 2 * POINTS if self.closed else 1
        width = 4 * (channels // self.markers) ** 2 * variants
        if scorer.compare is sequences.warped_procrustes:
            return max(width, POINTS * channels)
        return width

    def _chunk(self, name: str, a: Array, b: Array, backend: str, paired: bool) -> tuple[int, int]:
        """The numbers of paths and of targets to compare at once."""
        pairs = max(_chunk_values(backend) // self._width(name, a), 1)
        if paired:  # each pair has its own variants of its target
            return max(pairs // (POINTS * self.markers if self.closed else 1), 1), 1
        most = max(_MOST_TARGETS_AT_ONCE // self.markers, 1) if self.closed else _MOST_TARGETS_AT_ONCE
        across = min(len(b), max(int(pairs**0.5), pairs // len(a)), most)
        return max(pairs // across, 1), across

    def compare(self, name: str, a: Array, b: Array, backend: str, paired: bool = False) -> np.ndarray:
        """Every path against every target; or if `paired`, each against its own, as one column."""
        scorer = SCORERS[name]
        setting = self.setting(backend)._replace(tangent=scorer.tangent)
        scores = np.empty((len(a), 1 if paired else len(b)))
        down, across = self._chunk(name, a, b, backend, paired)
        for left in range(0, scores.shape[1], across):
            columns = slice(left, left + across)
            for top in range(0, len(a), down):
                rows = slice(top, top + down)
                targets = b[rows, None] if paired else b[None, columns]
                scores[rows, columns] = to_host(scorer.compare(a[rows, None], targets, setting))
        return scores


def pair_scores(job: Job, targets: Trajectories, responses: Trajectories, backend: str) -> np.ndarray:
    """(pairs, scorers)."""
    described = zip(job.names, job.describe(responses, backend), job.describe(targets, backend), strict=True)
    return np.hstack([job.compare(name, own, theirs, backend, paired=True) for name, own, theirs in described])


def ignored_by(name: str, closed: bool, mirror: bool) -> set[str]:
    ignored = set(SCORERS[name].ignores)
    if closed:
        ignored.add("direction")
    if mirror and name in MIRRORING:
        ignored.add("mirror")
    return ignored
