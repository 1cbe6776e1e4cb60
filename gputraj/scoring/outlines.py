"""The preprocessing: every path becomes the same number of smooth points, evenly spaced along its length."""

from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType

import numpy as np

from gputraj.data.trajectories import Trajectories
from gputraj.scoring.products import Array, times
from gputraj.support.compiled.jit import helper, jit

POINTS = 64
_DENSE = 192
_HARMONICS = 20  # a sharp corner keeps its place to about 1% of the length
TINY = 1e-150


@helper
def _farthest(samples: np.ndarray, steps: np.ndarray) -> int:
    """The first of an outline's corners that lie farthest from its centre. `steps` are its sides' lengths."""
    count, channels = samples.shape
    centre = np.zeros(channels)
    reach = np.zeros(count)
    for i in range(count):
        for channel in range(channels):
            centre[channel] += samples[i, channel] * (steps[i] + steps[i - 1 if i else count - 1])
    total = 2 * steps[:count].sum()
    for i in range(count):
        for channel in range(channels):
            reach[i] += (samples[i, channel] - centre[channel] / total) ** 2
    top = reach.max()
    first = 0
    while reach[first] < top * (1 - 1e-7):
        first += 1
    return first


@helper
def _next(corner: int, count: int) -> int:
    """Round an outline."""
    return corner + 1 if corner + 1 < count else 0


@jit
def _resample(samples: np.ndarray, lengths: np.ndarray, longest: int, closed: bool, out: np.ndarray) -> None:
    """`out` is (paths, channels, points), measured from each path's first sample, in units of its length; the
    length and that sample follow in two more points."""
    channels = samples.shape[1]
    points = out.shape[2] - 2
    steps = np.empty(longest)
    start = 0
    for row in range(len(lengths)):
        count = lengths[row]
        path = samples[start : start + count]
        sides = count if closed else count - 1
        total = 0.0
        for side in range(sides):
            square = 0.0
            for channel in range(channels):
                square += (np.float64(path[_next(side, count), channel]) - path[side, channel]) ** 2
            steps[side] = np.sqrt(square)
            total += steps[side]

        side = _farthest(path, steps) if closed else 0
        sides_left = sides - 1
        passed = 0.0  # the length before this side
        spacing = total / (points if closed else points - 1)
        for point in range(points):
            while sides_left and passed + steps[side] < point * spacing:
                passed += steps[side]
                side = _next(side, count)
                sides_left -= 1
            share = (point * spacing - passed) / steps[side] if steps[side] > 0 else 0.0
            after = _next(side, count)
            for channel in range(channels):
                here = np.float64(path[side, channel])
                place = here - path[0, channel] + share * (path[after, channel] - here)
                out[row, channel, point] = place * (1 / total)
        for channel in range(channels):
            out[row, channel, points] = total
            out[row, channel, points + 1] = path[0, channel]
        start += count


@cache
def low_pass(given: int, harmonics: float, closed: bool) -> np.ndarray:
    """(given, POINTS): keep so many waves per length, then average each point with its neighbours.

    An open path is mirrored through its ends, after taking out the line between them, so its ends do not wrap.
    """
    here = np.linspace(0, 1, given, endpoint=not closed)[:, None]
    there = np.linspace(0, 1, POINTS, endpoint=not closed)[:, None]
    waves = np.arange(1, int(harmonics if closed else 2 * harmonics) + 1) * np.pi * (2 if closed else 1)
    gains = 0.5 + 0.5 * np.cos(waves / (2 * POINTS))  # the sliding average, over one spacing
    if closed:
        return (1 + 2 * (np.cos((here - there.T)[..., None] * waves) * gains).sum(axis=2)) / given
    line = np.zeros((given, 2))
    line[0, 0] = line[-1, 1] = 1
    rest = np.eye(given) - line @ np.hstack([1 - here, here]).T
    return (
        line @ np.hstack([1 - there, there]).T
        + rest @ (np.sin(here * waves) * gains * 2 / (given - 1)) @ np.sin(there * waves).T
    )


def by_axis(sequences: Array, markers: int) -> Array:
    """(..., channels, points) as (..., axes, markers * points): the markers' paths end to end, in their own space."""
    return sequences.reshape(*sequences.shape[:-2], -1, markers * sequences.shape[-1])


@dataclass(eq=False)
class Outlines:
    """Paths as (paths, channels, POINTS) `points`, centred and of unit RMS radius; and their centres and radii.

    A body's channels go axis by axis. Its markers share one centre, so its posture is part of its shape.
    """

    points: Array
    centres: Array
    radii: Array
    closed: bool
    xp: ModuleType
    markers: int

    @staticmethod
    def of(data: Trajectories, columns: list[int] | None, closed: bool, xp: ModuleType, markers: int = 1) -> "Outlines":
        chosen = data.points if columns is None else data.points.take(columns, axis=1)
        samples = np.array(chosen, np.float64, order="C")
        dense = np.empty((len(data), samples.shape[1], _DENSE + 2))
        _resample(samples, data.lengths, int(data.lengths.max()), closed, dense)
        dense = xp.asarray(dense)
        lengths = dense[..., _DENSE]
        firsts = dense[..., _DENSE + 1]
        smoothing = xp.asarray(low_pass(_DENSE, _HARMONICS, closed))
        points = times(dense[..., :_DENSE], smoothing)
        if markers > 1:
            leading = xp.repeat(firsts[:, ::markers], markers, axis=1)
            points += ((firsts - leading) / lengths)[..., None]
            firsts = leading
        centres = xp.repeat(by_axis(points, markers).mean(axis=2), markers, axis=1)
        points -= centres[..., None]
        radii = xp.sqrt(xp.einsum("ncp,ncp->n", points, points) / POINTS) + TINY
        points *= (1 / radii)[:, None, None]
        return Outlines(points, centres * lengths + firsts, radii * lengths[:, 0], closed, xp, markers)

    def __len__(self) -> int:
        return len(self.radii)

    def smoothed(self, harmonics: float) -> Array:
        return times(self.points, self.xp.asarray(low_pass(POINTS, harmonics, self.closed)))

    def steps(self, points: Array) -> Array:
        """From each point to the next."""
        return self.xp.roll(points, -1, axis=2) - points if self.closed else points[..., 1:] - points[..., :-1]

    @cached_property
    def principal(self) -> tuple[Array, Array]:
        """The variances along the principal axes, smallest first, and the axes as columns."""
        cloud = by_axis(self.points, self.markers)
        values, vectors = self.xp.linalg.eigh(cloud @ cloud.transpose(0, 2, 1) / POINTS)
        return self.xp.maximum(values, 0), vectors
