"""The trajectories from which an iterated mean starts."""

from collections.abc import Sequence

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.data.curves import stretch_all
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories, offsets_of

_CANDIDATES = 256
_CHANNELS = 8


def typical(data: Trajectories, groups: Groups, steering: int) -> Groups:
    """Some members of each group whose length, extent and place are like the rest's."""
    groups = groups.thinned(_CANDIDATES)
    lengths = data.lengths[groups.rows]
    low = data.bounds.low[groups.rows, :steering]
    high = data.bounds.high[groups.rows, :steering]
    edges = np.concatenate([low, high], axis=1)
    if edges.shape[1] > _CHANNELS:
        edges = edges[:, np.argsort(-np.ptp(edges, axis=0), kind="stable")[:_CHANNELS]]
    oddness = np.max([np.abs(edge - groups.median(edge)) for edge in edges.T], axis=0)
    # Thresholds, not ranks: a rank can turn on rounding, and the start would then depend on the unit.
    usual = groups.median(lengths)
    fitting = (2 * lengths >= usual) & (lengths <= 2 * usual)
    plain = oddness <= 2.1 * groups.median(oddness) + 1e-3 * groups.median((high - low).max(axis=1))
    merit = 2 * plain + fitting + 4 * (lengths > 1)
    best = np.zeros(groups.count, np.int64)
    np.maximum.at(best, groups.labels, merit)
    return groups.take(merit == best[groups.labels])


def draws(seed: int, count: int) -> list[float]:
    """Numbers from 0 to 1, each of which picks one of a group's typical trajectories."""
    return np.random.default_rng(seed).random(count).tolist()


def drawn_starts(
    data: Trajectories, groups: Groups, frame: Frame, wanted: Sequence[tuple[float, int]]
) -> list[np.ndarray]:
    """For each draw and node count, the trajectory that it picks in each group, stretched to so many nodes."""
    candidates = typical(data, groups, frame.steering)
    rows = candidates.rows[np.argsort(candidates.labels, kind="stable")]
    firsts = offsets_of(candidates.sizes)[:-1]
    starts = {}
    for draw in {draw for draw, _ in wanted}:
        chosen = data.take(rows[firsts + (draw * candidates.sizes).astype(np.int64)])
        points = frame.enter(chosen.points)
        for nodes in {nodes for other, nodes in wanted if other == draw}:
            starts[draw, nodes] = stretch_all(points, offsets_of(chosen.lengths), chosen.lengths, nodes)
    return [starts[each] for each in wanted]
