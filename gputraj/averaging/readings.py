"""Means in which each trajectory has one vote at each node."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gputraj.alignment.protocol import Assignment, Batch, Matching
from gputraj.alignment.templates import Templates
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.simd import advance, pointer

Positions = Callable[[Batch], np.ndarray]
"""A picklable function that gives the (members, points) positions, in samples, at which a batch is read."""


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


def _sums(batch: Batch, positions_of: Positions, points: int, units: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(units), points, batch.samples.shape[1]), np.int64)
    for _, part in batch.runs(points):
        gains = part.weights * units[part.labels]
        _add_readings(part.samples, part.starts, part.lengths, part.labels, gains, positions_of(part), sums)
    return sums


def mean_readings(
    matching: Matching, assignment: Assignment, positions_of: Positions, points: int, templates: Templates | None = None
) -> np.ndarray:
    """(labels, points, channels): the weighted means of the members, each interpolated at its own positions."""
    units = assignment.units[:, 0]
    sums = matching.total(partial(_sums, positions_of=positions_of, points=points, units=units), templates)
    mass = np.bincount(assignment.labels, assignment.weights, len(units))
    return sums / (units * mass)[:, None, None]
