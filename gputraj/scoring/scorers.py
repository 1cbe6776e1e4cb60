"""The table of scorers, and running some of them over blocks of paths."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gputraj.alignment.protocol import to_host
from gputraj.backends.cuda import device
from gputraj.data.trajectories import Trajectories
from gputraj.scoring import features, rasters, sequences
from gputraj.scoring.outlines import POINTS, Array, Outlines
from gputraj.scoring.sequences import Setting

INVARIANCES = ("shift", "scale", "rotation", "mirror", "direction")
_PLACE = ("shift", "scale", "rotation")
_BLIND = (*_PLACE, "direction")
_ALL = INVARIANCES
_CHUNK_VALUES = {"cpu": 2**19, "cuda": 2**26}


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
    return Scorer(describe, features.difference, ignores, planar, 0.0, 8)


SCORERS = {
    "grid": Scorer(rasters.placed, rasters.on_shared_grid, ("direction",), True, width=4096),
    "centred": Scorer(
        partial(rasters.placed, centred=True), rasters.on_shared_grid, ("shift", "direction"), True, width=4096
    ),
    "normalised": Scorer(rasters.normalised, rasters.product, ("shift", "scale", "direction"), True, width=4),
    "vector": Scorer(sequences.points, sequences.correlation, ("shift", "scale")),
    "log_polar": Scorer(rasters.log_polar, rasters.best_circular_shift, _BLIND, True, width=256, exact=False),
    "fourier_mellin": Scorer(rasters.fourier_mellin, rasters.product, _BLIND, True, width=4, exact=False),
    "casasent": Scorer(rasters.casasent, rasters.product, _BLIND, True, width=4, exact=False),
    "hu": _feature(features.hu_moments, _BLIND, True),
    "eigenvector": Scorer(rasters.levelled, rasters.product, _BLIND, True, width=4),
    "eigenvector4": Scorer(rasters.levelled, rasters.best_quarter_turn, _BLIND, True, width=8),
    "canonical": Scorer(sequences.whitened, sequences.canonical, (*_PLACE, "mirror")),
    "aspect": _feature(features.aspect_ratio, _ALL),
    "slenderness": _feature(features.slenderness, _ALL),
    "turning": Scorer(sequences.tangents, sequences.procrustes, _PLACE, tangent=True),
    "turning_smooth": Scorer(partial(sequences.tangents, harmonics=4), sequences.procrustes, _PLACE, tangent=True),
    "turning_dtw": Scorer(sequences.tangents, sequences.warped_procrustes, _PLACE, tangent=True),
    "bends": Scorer(sequences.bends, sequences.warped_procrustes, _PLACE, True, tangent=True),
    "fourier": _feature(features.fourier_descriptors, _ALL),
    "features": _feature(features.corners_and_lengths, _ALL),
    "procrustes": Scorer(sequences.points, sequences.procrustes, _PLACE),
    "procrustes_dtw": Scorer(sequences.points, sequences.warped_procrustes, _PLACE),
    "size": Scorer(features.size, features.size_ratio, ("shift", "rotation", "mirror", "direction"), width=4),
}
MIRRORING = ("turning", "turning_smooth", "turning_dtw", "bends", "procrustes", "procrustes_dtw")
"""The scorers that follow the order of two paths. They ignore a mirror too if asked."""


class Job(NamedTuple):
    names: tuple[str, ...]
    plane: list[int] | None
    closed: bool
    mirror: bool

    def setting(self, backend: str) -> Setting:
        return Setting(device.arrays() if backend == "cuda" else np, backend, self.closed, self.mirror)

    def describe(self, data: Trajectories, backend: str) -> list[Array]:
        """Each scorer's descriptors; those that share theirs get one array."""
        outlines = Outlines.of(data, self.plane, self.closed, self.setting(backend).xp)
        made = {describe: describe(outlines) for describe in {SCORERS[name].describe for name in self.names}}
        return [made[SCORERS[name].describe] for name in self.names]

    def _width(self, name: str, descriptors: Array) -> int:
        channels = descriptors.shape[1]
        own = 4 * channels * channels * (2 * POINTS if self.closed else 1)
        return SCORERS[name].width or max(
            own, POINTS * channels * (SCORERS[name].compare is sequences.warped_procrustes)
        )

    def compare(self, name: str, a: Array, b: Array, backend: str, paired: bool = False) -> np.ndarray:
        """Every path against every target; or if `paired`, each against its own, as one column."""
        setting = self.setting(backend)._replace(tangent=SCORERS[name].tangent)
        compare, scores = SCORERS[name].compare, np.empty((len(a), 1 if paired else len(b)))
        pairs = max(_CHUNK_VALUES[backend] // self._width(name, a), 1)
        if paired:  # each pair has its own variants of its target
            pairs = max(pairs // (POINTS if self.closed else 1), 1)
        across = 1 if paired else min(len(b), max(int(pairs**0.5), pairs // len(a)), 256)
        for left in range(0, scores.shape[1], across):
            for top in range(0, len(a), step := max(pairs // across, 1)):
                targets = b[top : top + step, None] if paired else b[None, left : left + across]
                scores[top : top + step, left : left + across] = to_host(
                    compare(a[top : top + step, None], targets, setting)
                )
        return scores


def pair_scores(job: Job, targets: Trajectories, responses: Trajectories, backend: str) -> np.ndarray:
    """(pairs, scorers)."""
    both = zip(job.names, job.describe(responses, backend), job.describe(targets, backend), strict=True)
    return np.hstack([job.compare(*each, backend, paired=True) for each in both])


def ignored_by(name: str, closed: bool, mirror: bool) -> Sequence[str]:
    return [*SCORERS[name].ignores, *["direction"] * closed, *["mirror"] * (mirror and name in MIRRORING)]
