"""Some members of each group, in memory and on one grid, from which the templates are learnt."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gputraj.alignment.protocol import Aligner, Batch
from gputraj.alignment.templates import Templates
from gputraj.backends.cpu.elastic.kernel import Series, Warps, find_warps
from gputraj.data.groups import Groups
from gputraj.data.trajectories import offsets_of
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.measures import onto_grid, sample_at
from gputraj.support.compiled.simd import advance, pointer

_NOISE_IN_SPEED = 0.1  # the share of the mean speed that noise may make up after smoothing
_WIDEST_SMOOTHING = 0.05  # of the cycle
_LEAST_SAMPLES = 8
_MOST_DIFFERENCES = 64


@dataclass(frozen=True, eq=False)
class Sample:
    """The members stand group after group."""

    curves: np.ndarray  # (members, grid, steering channels), centred and of unit RMS
    widths: np.ndarray  # (members,): the Gaussian smoothing that each needs, as a share of the cycle
    groups: Groups

    @staticmethod
    def of(aligner: Aligner, groups: Groups, grid: int) -> "Sample":
        groups = groups.take(np.argsort(groups.labels, kind="stable"))
        channels = aligner.frame.steering
        curves = np.empty((len(groups.rows), grid, channels))
        widths = np.empty(len(groups.rows))
        describe = partial(_describe, grid=grid, channels=channels)
        for members, answer in aligner.match(aligner.assign_groups(groups)).map(describe):
            curves[members], widths[members] = answer
        return Sample(standardised(curves).astype(aligner.frame.dtype), widths, groups)

    @property
    def labels(self) -> np.ndarray:
        return self.groups.labels

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each group starts."""
        return offsets_of(self.groups.sizes)[:-1]

    def smoothing(self) -> np.ndarray:
        """For each group, the passes of a (1, 2, 1) filter; each adds half a squared cell to its variance."""
        cells = self.groups.mean(self.widths) * (self.curves.shape[1] - 1)
        return np.maximum(np.rint(2 * cells**2), 1).astype(np.int64)

    def warp(self, templates: Templates, members: np.ndarray | None = None, with_velocities: bool = False) -> Warps:
        """A sample is too small to be worth a GPU or a cluster, so this machine's CPU aligns it."""
        count, grid, channels = self.curves.shape
        members = np.arange(count) if members is None else members
        samples = self.curves.reshape(-1, channels)
        chosen = Series(samples, members * grid, np.full(len(members), grid), self.labels[members])
        return find_warps(chosen, templates, with_velocities)


def standardised(curves: np.ndarray) -> np.ndarray:
    """Centre each curve and scale it to unit RMS, in place. A constant one becomes 0."""
    curves -= np.einsum("ngc->nc", curves)[:, None] / curves.shape[1]
    radii = np.sqrt(np.einsum("ngc,ngc->n", curves, curves) / curves.shape[1])
    curves /= np.where(radii > 0, radii, 1)[:, None, None]
    return curves


@jit
def _read(curves: np.ndarray, positions: np.ndarray, out: np.ndarray) -> None:
    for member in range(len(curves)):
        curve = curves[member]
        for point in range(out.shape[1]):
            for channel in range(out.shape[2]):
                out[member, point, channel] = sample_at(curve, 0, len(curve), positions[member, point], channel)


def read_at(curves: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each of some (members, grid, channels) curves, interpolated at its own positions."""
    out = np.empty((*positions.shape, curves.shape[2]), curves.dtype)
    _read(curves, positions.astype(np.float64, copy=False), out)
    return out


@helper
def _noise_variance(samples: np.ndarray, channels: int, sizes: np.ndarray) -> float:
    """Summed over the channels. Third differences hold little of a movement, and their median ignores its corners."""
    step = (len(samples) - 4) // len(sizes) + 1
    count = (len(samples) - 4) // step + 1
    for k in range(count):
        square = 0.0
        for channel in range(channels):
            outer = np.float64(samples[k * step + 3, channel]) - samples[k * step, channel]
            inner = np.float64(samples[k * step + 2, channel]) - samples[k * step + 1, channel]
            square += (outer - 3 * inner) ** 2
        place = k
        while place and sizes[place - 1] > square:
            sizes[place] = sizes[place - 1]
            place -= 1
        sizes[place] = square
    median_over_mean = (1 - 2 / (9 * channels)) ** 3  # of a chi-squared distribution
    return sizes[count // 2] / (20 * median_over_mean)


@helper
def _coarse_travel(curve: np.ndarray) -> float:
    """The length of a path in twenty chords, to which noise adds little."""
    total = 0.0
    for chord in range(20):
        before = chord * (len(curve) - 1) // 20
        after = (chord + 1) * (len(curve) - 1) // 20
        square = 0.0
        for channel in range(curve.shape[1]):
            square += (curve[after, channel] - curve[before, channel]) ** 2
        total += np.sqrt(square)
    return total


@jit
def _grid_and_measure(
    samples: np.ndarray, starts: np.ndarray, lengths: np.ndarray, curves: np.ndarray, widths: np.ndarray
) -> None:
    grid, channels = curves.shape[1:]
    sizes = np.empty(_MOST_DIFFERENCES)
    for member in range(len(starts)):
        start, length = starts[member], lengths[member]
        onto_grid(samples, start, length, grid, channels, advance(pointer(curves), member * grid * channels), 1)
        tolerated = _NOISE_IN_SPEED * _coarse_travel(curves[member])
        if length >= _LEAST_SAMPLES and tolerated > 0:
            # After a Gaussian filter of width h, noise adds `variance / (4 sqrt(pi) h^3 length)` to the squared speed.
            variance = _noise_variance(samples[start : start + length], channels, sizes)
            width = (variance / (4 * np.sqrt(np.pi) * length * tolerated**2)) ** (1 / 3)
            widths[member] = min(width, _WIDEST_SMOOTHING)


def _describe(batch: Batch, grid: int, channels: int) -> tuple[np.ndarray, np.ndarray]:
    curves = np.empty((len(batch.labels), grid, channels))
    widths = np.zeros(len(batch.labels))
    _grid_and_measure(batch.samples, batch.starts, batch.lengths, curves, widths)
    return curves, widths
