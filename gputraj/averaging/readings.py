"""Means in which each trajectory has one vote at each node."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gputraj.alignment.protocol import Aligner, Batch
from gputraj.alignment.templates import Templates
from gputraj.data.groups import Groups
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.measures import sample_at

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
    for member in range(len(labels)):
        for point in range(sums.shape[1]):
            for channel in range(sums.shape[2]):
                value = sample_at(samples, starts[member], lengths[member], positions[member, point], channel)
                sums[labels[member], point, channel] += np.int64(np.rint(value * gains[member]))


def _sums(batch: Batch, positions_of: Positions, points: int, units: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(units), points, batch.samples.shape[1]), np.int64)
    for _, part in batch.runs(points):
        gains = part.weights * units[part.labels]
        _add_readings(part.samples, part.starts, part.lengths, part.labels, gains, positions_of(part), sums)
    return sums


def mean_readings(
    aligner: Aligner, groups: Groups, positions_of: Positions, points: int, templates: Templates | None = None
) -> np.ndarray:
    """(groups, points, channels): the weighted means of the members, each interpolated at its own positions."""
    assignment = aligner.assign_groups(groups)
    units = assignment.units[:, 0]
    sums = aligner.match(assignment).total(
        partial(_sums, positions_of=positions_of, points=points, units=units), templates
    )
    return sums / (units * groups.mass)[:, None, None]
