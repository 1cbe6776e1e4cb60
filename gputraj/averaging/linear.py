"""The ordinary mean of trajectories stretched to 0-100%, with no warping."""

from functools import partial

import numpy as np

from gputraj.alignment.protocol import Aligner, Batch
from gputraj.data.groups import Groups
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.measures import even_position, sample_at


@jit
def _add_stretched(
    samples: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    gains: np.ndarray,
    sums: np.ndarray,
) -> None:
    for member in range(len(labels)):
        for point in range(sums.shape[1]):
            position = even_position(point, sums.shape[1], lengths[member])
            for channel in range(sums.shape[2]):
                value = sample_at(samples, starts[member], lengths[member], position, channel)
                sums[labels[member], point, channel] += np.int64(np.rint(value * gains[member]))


def _sums(batch: Batch, units: np.ndarray, sizes: list[int]) -> np.ndarray:
    parts = [np.zeros((len(units), size, batch.samples.shape[1]), np.int64) for size in sizes]
    for part in parts:
        _add_stretched(
            batch.samples, batch.starts, batch.lengths, batch.labels, batch.weights * units[batch.labels], part
        )
    return np.concatenate(parts, axis=1)


def linear_means(aligner: Aligner, groups: Groups, sizes: list[int]) -> dict[int, np.ndarray]:
    """For each node count, the (groups, nodes, channels) means, from one pass."""
    sizes, assignment = sorted(set(sizes)), aligner.assign_groups(groups)
    units = assignment.units[:, 0]
    sums = aligner.match(assignment).total(partial(_sums, units=units, sizes=sizes))
    mass = np.bincount(groups.labels, groups.weights, groups.count)
    means = sums / (units * np.where(mass > 0, mass, 1))[:, None, None]
    return dict(zip(sizes, np.split(means, np.cumsum(sizes)[:-1], axis=1), strict=True))
