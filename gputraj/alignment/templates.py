"""What elastic alignment lays trajectories onto. docs/methods.md describes the method.

A warp is found on a grid of evenly spaced points. For each point of the template it gives the position, in grid
cells, at which the trajectory passes it. Templates know nothing of place, size or unit, so they suit any frame.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gputraj.alignment.warping import Warping
from gputraj.support.compiled.bands import Limits, allowed
from gputraj.support.compiled.jit import jit

_LEAST_GRID = 100
_MOST_GRID = 500
_MOST_WAVES = 48


class Templates(NamedTuple):
    """The arrays that the kernels take; the first five have an entry for each template."""

    velocities: np.ndarray  # (templates, grid, steering channels): root velocities, of unit RMS
    smoothing: np.ndarray  # int64: the passes of a (1, 2, 1) filter before velocities are taken
    trust: np.ndarray  # from 0 to 1: the share of the refinement that is kept
    gains: np.ndarray  # (templates, waves, grid * steering channels): from an aligned curve to its warp's error
    pulls: np.ndarray  # (templates, waves, waves): how far a step draws the warp toward the identity
    of_label: np.ndarray  # (labels,) int64: the template that each label meets
    waves: np.ndarray  # (grid, waves): the sine waves in which a warp is refined
    projection: np.ndarray  # (waves, grid): from a warp to the sizes of its waves
    corridor: np.ndarray  # (grid, 2) int64: the first and last cell that the band allows at each point

    @property
    def grid(self) -> int:
        return len(self.waves)

    def in_precision(self, dtype: np.dtype) -> "Templates":
        """Ready for a kernel. Tiny values become 0, since a GPU would flush their subnormal products."""

        def converted(array: np.ndarray) -> np.ndarray:
            if array.dtype.kind == "f":
                array = np.where(np.abs(array) < 1e-15, 0, array).astype(dtype, copy=False)
            return np.ascontiguousarray(array)

        return Templates(*map(converted, self))


class Registration(NamedTuple):
    """All that some elastic means have learnt of how to align a trajectory; each field has an entry for each mean."""

    velocities: np.ndarray
    smoothing: np.ndarray
    trust: np.ndarray
    gains: np.ndarray
    pulls: np.ndarray
    positions: np.ndarray  # (means, nodes): where on the template's grid each node lies

    @staticmethod
    def of(arrays: dict[str, np.ndarray]) -> "Registration":
        return Registration(*(arrays[name] for name in Registration._fields))

    @staticmethod
    def joined(parts: "list[Registration]") -> "Registration":
        return Registration(*(np.concatenate(field) for field in zip(*parts, strict=True)))

    def take(self, means: slice) -> "Registration":
        return Registration(*(field[means] for field in self))

    def templates(self, warping: Warping, dtype: np.dtype, of_label: np.ndarray | None = None) -> Templates:
        """By default each label meets the template of its own number."""
        count, grid = self.velocities.shape[:2]
        waves = sine_waves(grid)
        corridor = np.empty((grid, 2), np.int64)
        _fill_corridor(warping.limits, corridor)
        return Templates(
            velocities=self.velocities,
            smoothing=self.smoothing,
            trust=self.trust,
            gains=self.gains,
            pulls=self.pulls,
            of_label=np.arange(count) if of_label is None else of_label,
            waves=waves,
            projection=waves.T * (2 / (grid - 1)),
            corridor=corridor,
        ).in_precision(dtype)


def grid_for(nodes: int) -> int:
    """About as many points as the mean has nodes. The CPU kernel takes points, and waves, four at a time."""
    return min(max(nodes // 4 * 4, _LEAST_GRID), _MOST_GRID)


@cache
def sine_waves(grid: int) -> np.ndarray:
    count = min(grid // 16 * 4, _MOST_WAVES)
    return np.sin(np.pi * np.outer(np.linspace(0, 1, grid), np.arange(1, count + 1)))


@jit
def _fill_corridor(limits: Limits, corridor: np.ndarray) -> None:
    last = len(corridor) - 1.0
    for point in range(len(corridor)):
        corridor[point, 0], corridor[point, 1] = allowed(float(point), last, last, limits)
