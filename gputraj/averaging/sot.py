"""Self-organizing trajectories, and DBA, which is SOT at radius 0. Their update is the aligner's own."""

from collections.abc import Sequence

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.step import Estimate, Job, Method
from gputraj.data.curves import stretch_all
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories, offsets_of

USUAL_RADIUS = 1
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


def seeded_starts(data: Trajectories, groups: Groups, frame: Frame, recipes: Sequence[Recipe]) -> list[np.ndarray]:
    """For each recipe, the typical trajectory of each group that its seed picks, stretched to its nodes."""
    candidates = typical(data, groups, frame.steering)
    rows = candidates.rows[np.argsort(candidates.labels, kind="stable")]
    firsts = offsets_of(candidates.sizes)[:-1]
    starts = {}
    for seed in {recipe.seed for recipe in recipes}:
        draw = np.random.default_rng(seed).random()
        chosen = data.take(rows[firsts + (draw * candidates.sizes).astype(np.int64)])
        points = frame.enter(chosen.points)
        for nodes in {recipe.nodes for recipe in recipes if recipe.seed == seed}:
            starts[seed, nodes] = stretch_all(points, offsets_of(chosen.lengths), chosen.lengths, nodes)
    return [starts[recipe.seed, recipe.nodes] for recipe in recipes]


def _start(job: Job, recipes: Sequence[Recipe]) -> list[Estimate]:
    if job.init is not None:
        return [Estimate(job.own_start(), {}) for _ in recipes]
    return [Estimate(nodes, {}) for nodes in seeded_starts(job.data, job.groups, job.aligner.frame, recipes)]


SOT = Method(start=_start, update=None, matches=True, options=("radius", "neighbourhood", "matching", "step", "init"))
DBA = Method(start=_start, update=None, matches=True, options=("step", "init"))
