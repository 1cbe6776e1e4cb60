"""The nearest references of each trajectory, with no matrix of all pairs."""

from functools import partial

import numpy as np

from gputraj.alignment.protocol import Aligner
from gputraj.alignment.warping import Warping
from gputraj.data.trajectories import Trajectories
from gputraj.retrieval.pairwise import cost_panels


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the smallest values in each row, in order. A tie goes to the first."""
    if count == 1:
        return values.argmin(axis=1)[:, None]
    if values.shape[1] < 8 * count:
        return np.argsort(values, axis=1, kind="stable")[:, :count]
    rows, places = np.nonzero(values <= np.partition(values, count - 1, axis=1)[:, count - 1, None])
    order = np.lexsort((values[rows, places], rows))
    return places[order][np.searchsorted(rows, np.arange(len(values)))[:, None] + np.arange(count)]


def cheapest(costs: np.ndarray, count: int) -> np.ndarray:
    """(rows, 2, count): the places and the values of the smallest."""
    places = _smallest(costs, count)
    return np.stack([places, np.take_along_axis(costs, places, 1)], axis=1)


def merged(kept: np.ndarray, found: np.ndarray, count: int) -> np.ndarray:
    """The best of two (rows, 2, some) tables of places and values. A tie goes to the lower place."""
    both = np.concatenate([kept, found], axis=2)
    return np.take_along_axis(both, np.lexsort((both[:, 0], both[:, 1]))[:, None, :count], 2)


def neighbours(aligner: Aligner, other: Trajectories, count: int, warping: Warping) -> tuple[np.ndarray, np.ndarray]:
    """For each of the aligner's trajectories, the distances and the rows of its nearest in `other`."""
    kept = np.empty((len(aligner.lengths), 2, 0))
    digest = partial(cheapest, count=count)
    for _, panel, found in cost_panels(aligner, other, warping, digest=digest, least=count == 1):
        found[:, 0] = panel[found[:, 0].astype(np.int64)]
        kept = merged(kept, found, count)
    return np.sqrt(kept[:, 1]) / aligner.frame.scale, kept[:, 0].astype(np.int64)


def neighbours_among(
    aligner: Aligner, queries: Trajectories, count: int, warping: Warping
) -> tuple[np.ndarray, np.ndarray]:
    """`neighbours` the other way round: for each query, its nearest among the aligner's, which fill the lanes."""
    kept = np.empty((len(queries), 2, count))
    for _, panel, costs in cost_panels(aligner, queries, warping):
        kept[panel] = cheapest(costs.T, count)
    return np.sqrt(kept[:, 1]) / aligner.frame.scale, kept[:, 0].astype(np.int64)
