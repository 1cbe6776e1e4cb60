"""Where a mean starts."""

from collections.abc import Sequence

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.data.curves import stretch_all
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories, offsets_of

_CANDIDATES = 256
_CHANNELS = 8


def typical(data: Trajectories, groups: Groups) -> Groups:
    """Some members of each group whose length, extent and place are like the rest's."""
    groups = groups.thinned(_CANDIDATES)
    lengths, (low, high, _) = data.lengths[groups.rows], data.bounds.take(groups.rows)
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


def seeded_starts(
    data: Trajectories, groups: Groups, frame: Frame, wanted: Sequence[tuple[int, int]]
) -> list[np.ndarray]:
    """For each (seed, nodes): a typical trajectory of each group, stretched to (groups, nodes, channels)."""
    candidates = typical(data, groups)
    rows = candidates.rows[np.argsort(candidates.labels, kind="stable")]
    firsts, loaded = offsets_of(candidates.sizes)[:-1], {}
    for seed in {seed for seed, _ in wanted}:
        draw = np.random.default_rng(seed).random()
        chosen = data.take(rows[firsts + (draw * candidates.sizes).astype(np.int64)])
        loaded[seed] = frame.enter(chosen.points), offsets_of(chosen.lengths), chosen.lengths
    return [stretch_all(*loaded[seed], nodes) for seed, nodes in wanted]
