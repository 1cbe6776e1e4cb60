"""The ordinary mean of trajectories stretched to 0-100%, with no warping."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gputraj.alignment.protocol import Aligner
from gputraj.averaging.readings import mean_readings
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.step import Estimate, Job, Method, refit
from gputraj.data.groups import Groups


def linear_means(aligner: Aligner, groups: Groups, sizes: list[int]) -> dict[int, np.ndarray]:
    """For each node count, the (groups, nodes, channels) means, from one pass."""
    sizes = sorted(set(sizes))
    assignment = aligner.assign_groups(groups)
    means = mean_readings(aligner.match(assignment), assignment, sizes)
    return dict(zip(sizes, np.split(means, np.cumsum(sizes)[:-1], axis=1), strict=True))


def _start(job: Job, recipes: Sequence[Recipe]) -> list[Estimate]:
    means = linear_means(job.aligner, job.groups, [recipe.nodes for recipe in recipes])
    return [Estimate(means[recipe.nodes], {}) for recipe in recipes]


def _fit(aligner: Aligner, groups: Groups, recipe: Recipe) -> Estimate:
    return Estimate(linear_means(aligner, groups, [recipe.nodes])[recipe.nodes], {})


LINEAR = Method(start=_start, update=partial(refit, _fit), matches=False, options=())
