"""From templates to the mean: centre the warps, and read each trajectory at its own."""

from functools import partial

import numpy as np

from gputraj.alignment.comparison import even_positions
from gputraj.alignment.protocol import Aligner, Matching
from gputraj.alignment.tallies import WarpSums
from gputraj.alignment.templates import Registration, Templates, grid_for
from gputraj.averaging.elastic.refinement import learn_refinement
from gputraj.averaging.elastic.rests import with_rests
from gputraj.averaging.elastic.sample import Sample, standardised
from gputraj.averaging.elastic.velocities import LEAST_FALL, inverse, learn_velocities
from gputraj.averaging.readings import mean_readings
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.step import Estimate, Job, Learnt, Method, once_for_all_seeds, refit
from gputraj.data.curves import stretch
from gputraj.data.groups import Groups
from gputraj.support import reporting, threads
from gputraj.support.compiled.exact import units_for

SAMPLE_MEMBERS = 128
"""A template only has to be like the mean. Every trajectory still has its vote."""
_SLAB_VALUES = 2**21  # groups are learnt together, so many at a time that their arrays stay about this size
_MOST_SLABS_AT_ONCE = 4  # each takes some 100 MB


def _learn(curves: Sample, recipe: Recipe, init: np.ndarray | None) -> Learnt:
    _, grid, steering = curves.curves.shape
    count = curves.groups.count
    start = None
    if init is not None:
        own = standardised(stretch(init[:, :steering], grid)[None]).astype(curves.curves.dtype)
        labels = np.arange(count)
        singles = Groups(labels, labels, np.ones(count), count)
        start = Sample(np.repeat(own, count, axis=0), np.zeros(count), singles)
    searched = with_rests(curves, learn_velocities(curves, recipe, start), recipe.warping)
    registration = learn_refinement(curves, searched, recipe.warping)
    return registration._asdict() | {"history": searched.history, "converged": searched.converged}


def _learn_in_slabs(aligner: Aligner, groups: Groups, recipe: Recipe, init: np.ndarray | None) -> Learnt:
    sample = groups.thinned(SAMPLE_MEMBERS)
    grid = grid_for(recipe.nodes)
    values = grid * ((sample.sizes + grid // 4) * aligner.frame.steering + grid)
    slabs = np.cumsum(values) // _SLAB_VALUES
    jobs = min(aligner.jobs, _MOST_SLABS_AT_ONCE)
    numbers = np.unique(slabs)
    parts: list[Learnt] = []
    with threads.alone():
        for some in np.split(numbers, range(jobs, len(numbers), jobs)):
            samples = [Sample.of(aligner, sample.only(slabs == slab), grid) for slab in some]
            parts += threads.stream(partial(_learn, recipe=recipe, init=init), samples, jobs)
            reporting.report("Templates", int((slabs <= some[-1]).sum()), groups.count)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _mean_clocks(matching: Matching, groups: Groups, templates: Templates) -> np.ndarray:
    """(groups, grid): the weighted mean of all members' warps."""
    units = units_for(groups.mass * templates.grid)
    sums = matching.total(WarpSums(units, templates.grid), templates)
    return sums / (units * groups.mass)[:, None]


def _fit(aligner: Aligner, groups: Groups, recipe: Recipe, init: np.ndarray | None = None) -> Estimate:
    learnt = _learn_in_slabs(aligner, groups, recipe, init)
    templates = Registration.of(learnt).templates(recipe.warping, aligner.frame.dtype)
    times = even_positions(np.array([templates.grid]), recipe.nodes)[0]
    assignment = aligner.assign_groups(groups)
    matching = aligner.match(assignment)
    positions = inverse(_mean_clocks(matching, groups, templates), times)
    nodes = mean_readings(matching, assignment, [recipe.nodes], templates, positions)
    return Estimate(nodes, learnt | {"positions": positions})


def _start(job: Job, recipe: Recipe) -> Estimate:
    return _fit(job.aligner, job.groups, recipe, job.init)


ELASTIC = Method(
    start=once_for_all_seeds(_start),
    update=partial(refit, _fit),
    matches=False,
    options=("init",),
    least_tol=LEAST_FALL,
    lead="sot",
)
