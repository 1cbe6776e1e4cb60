"""Functions for `Matching.total` that a GPU knows, and so works out beside its data.

Any other function gives the same answer on a GPU, but has every warp or path fetched to the host. kernels/tallies.cu
does the same float64 operations in the same order.
"""

from dataclasses import dataclass

import numpy as np

from gputraj.alignment.comparison import Target, even_positions, warped_positions
from gputraj.alignment.protocol import Batch, LabelSums
from gputraj.support.compiled.exact import add_to_words
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.simd import advance, pointer

OF_PHASES, OF_LENGTHS, OF_SQUARES = range(3)
"""The columns of `MomentSums.units`."""


def _zeros_for(batch: Batch, shape: tuple[int, ...]) -> LabelSums:
    labels = np.unique(batch.labels)
    return LabelSums(shape[0], labels, np.zeros((len(labels), *shape[1:]), np.int64))


@dataclass(frozen=True, eq=False)
class WarpSums:
    """Each label's weighted sum of its members' elastic warps."""

    units: np.ndarray  # (labels,)
    grid: int

    def shape(self, channels: int) -> tuple[int, ...]:
        return len(self.units), self.grid

    def __call__(self, batch: Batch) -> LabelSums:
        own = _zeros_for(batch, self.shape(batch.samples.shape[1]))
        terms = np.rint(batch.warps * (batch.weights * self.units[batch.labels])[:, None]).astype(np.int64)
        firsts = np.flatnonzero(np.diff(batch.labels, prepend=-1))
        np.add.at(own.sums, own.labels.searchsorted(batch.labels[firsts]), np.add.reduceat(terms, firsts))
        return own


@jit
def _add_readings(
    samples: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    gains: np.ndarray,
    positions: np.ndarray,
    sums: np.ndarray,
) -> None:
    points, channels = sums.shape[1:]
    for member in range(len(labels)):
        first = advance(pointer(samples), starts[member] * channels)
        last = lengths[member] - 1
        gain = gains[member]
        for point in range(points):
            before = min(int(positions[member, point]), last)
            share = positions[member, point] - before
            low = advance(first, before * channels)
            high = advance(first, min(before + 1, last) * channels)
            total = advance(pointer(sums), (labels[member] * points + point) * channels)
            for channel in range(channels):
                value = np.float64(low[channel])
                total[channel] += np.int64(np.rint((value + share * (high[channel] - value)) * gain))


@dataclass(frozen=True, eq=False)
class ReadingSums:
    """Each label's weighted sum of its members, each interpolated at its own positions."""

    units: np.ndarray  # (labels,)
    sizes: list[int]  # the node counts of some curves, whose nodes lie end to end in the sums
    nodes_on_grid: np.ndarray | None = None  # (labels, nodes) for one elastic curve; with none, nodes are evenly spaced

    def shape(self, channels: int) -> tuple[int, ...]:
        return len(self.units), sum(self.sizes), channels

    def _positions(self, batch: Batch) -> np.ndarray:
        if self.nodes_on_grid is None:
            return np.concatenate([even_positions(batch.lengths, size) for size in self.sizes], axis=1)
        return warped_positions(batch, self.nodes_on_grid)

    def __call__(self, batch: Batch) -> LabelSums:
        own = _zeros_for(batch, self.shape(batch.samples.shape[1]))
        for _, part in batch.runs(sum(self.sizes)):
            gains = part.weights * self.units[part.labels]
            places = own.labels.searchsorted(part.labels)
            _add_readings(part.samples, part.starts, part.lengths, places, gains, self._positions(part), own.sums)
        return own


@jit
def _add_moments(
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    channels: int,
    pairs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A group's words hold each row's values, then their squares, then the products of its pairs of residuals."""
    width = rows.shape[1]
    size = width // (2 * channels + 1)
    lengths = 2 * size * channels  # the rest of a row are phases
    total = sums.shape[2]
    for member in range(len(labels)):
        label = labels[member]
        row = advance(pointer(rows), member * width)
        words = advance(pointer(sums), label * 2 * total)
        of_phases = weights[member] * units[label, OF_PHASES]
        of_lengths = weights[member] * units[label, OF_LENGTHS]
        of_squares = weights[member] * units[label, OF_SQUARES]
        for k in range(lengths):
            add_to_words(words, k, total, row[k] * of_lengths)
        for k in range(lengths):
            add_to_words(words, width + k, total, row[k] * row[k] * of_squares)
        for k in range(lengths, width):
            add_to_words(words, k, total, row[k] * of_phases)
            add_to_words(words, width + k, total, row[k] * row[k] * of_phases)
        for pair in range(len(pairs)):
            first = advance(row, size * channels + pairs[pair, 0])
            second = advance(row, size * channels + pairs[pair, 1])
            for node in range(size):
                product = first[node * channels] * second[node * channels]
                add_to_words(words, 2 * width + pair * size + node, total, product * of_squares)


@dataclass(frozen=True, eq=False)
class MomentSums:
    """Each label's weighted sums of its members' deviations from a target, and of their squares and products."""

    units: np.ndarray  # (labels, 3)
    target: Target
    pairs: np.ndarray  # (pairs, 2): the channels whose residuals are multiplied

    def shape(self, channels: int) -> tuple[int, ...]:
        size = self.target.curves.nodes.shape[1]
        return len(self.units), 2, size * (4 * channels + 2 + len(self.pairs))

    def __call__(self, batch: Batch) -> LabelSums:
        size, channels = self.target.curves.nodes.shape[1:]
        own = _zeros_for(batch, self.shape(channels))
        units = self.units[own.labels]
        for _, part in batch.runs(2 * size * channels):
            rows = self.target.deviations(part)
            places = own.labels.searchsorted(part.labels)
            _add_moments(rows, places, part.weights, units, channels, self.pairs, own.sums)
        return own


Tally = WarpSums | ReadingSums | MomentSums
