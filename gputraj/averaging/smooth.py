"""Method "smooth": plain matching, then a curvature prior whose strength follows from the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gputraj.alignment.protocol import to_host
from gputraj.averaging.curvature import ceiling, fit_under_ceiling
from gputraj.averaging.iteration import Fits, State, iterate
from gputraj.averaging.linear import linear_means
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.sot import SOT, USUAL_RADIUS
from gputraj.averaging.starts import drawn_starts, draws
from gputraj.averaging.step import Estimate, Job, Learnt, Method, Plan, Step, once_for_all_seeds
from gputraj.data.groups import Groups

_PILOT_SEEDS = 5
_PILOT_MEMBERS = 1000


def _sot_means(job: Job, groups: Groups, recipe: Recipe, starts: Sequence[np.ndarray]) -> Fits:
    plans = [Plan(recipe, SOT) for _ in starts]
    return iterate(job.aligner, groups, plans, State.at_start(plans, starts))


def _start(job: Job, recipe: Recipe) -> Estimate:
    """Each group's start and ceiling, from SOT means of a sample.

    SOT lets nodes travel along the curve to where they are needed, which plain matching does not. Its starts
    are the same for every seed, and so is the result.
    """
    job = job.within(job.groups.thinned(_PILOT_MEMBERS))
    aligner = job.aligner
    steering = aligner.frame.steering
    sample = job.groups
    sot = Recipe("sot", recipe.nodes, USUAL_RADIUS, closed=recipe.closed, warping=recipe.warping)
    wanted = [(draws(seed, 1)[0], recipe.nodes) for seed in range(_PILOT_SEEDS)]
    examples = drawn_starts(job.data, sample, aligner.frame, wanted)
    if recipe.trim:
        first = _sot_means(job, sample, replace(sot, trim=recipe.trim), examples[:1])
        sample = aligner.select(sample).trimmed(aligner.references(first.nodes, first.layout), recipe.trim).groups
    if job.init is None:
        starts = [*examples, linear_means(aligner, sample, [recipe.nodes])[recipe.nodes]]
    else:
        starts = [job.own_start()]
    pilots = _sot_means(job, sample, sot, starts)
    means = pilots.nodes.reshape(sample.count, len(starts), recipe.nodes, -1)
    ceilings = [
        ceiling(own[:_PILOT_SEEDS, :, :steering], [each[group, :, :steering] for each in examples], recipe.closed)
        for group, own in enumerate(means)
    ]
    best = means[np.arange(sample.count), pilots.inertia.reshape(sample.count, -1).argmin(axis=1)]
    return Estimate(best if job.init is None else starts[0], {"ceilings": np.array(ceilings)})


def _adopt(centres: np.ndarray, recipe: Recipe) -> Learnt:
    """Centres may turn no more than those that they start from."""
    return {"ceilings": np.array([ceiling([centre], [centre], recipe.closed) for centre in centres])}


def _update(step: Step, place: int, moved: np.ndarray) -> np.ndarray:
    """Redo the plain update with the prior, for the groups that have a ceiling and have samples."""
    plan = step.plans[place]
    if "ceilings" not in plan.learnt or plan.recipe.nodes <= 2:
        return moved
    assignment = step.members.assignment
    before = to_host(step.nodes)
    samples = to_host(step.sums.samples)[:, : moved.shape[2]]
    counts = to_host(step.sums.counts)
    objective = step.sums.objective
    for group, reference in enumerate(step.references_of(place)):
        own = slice(*step.layout.starts[reference : reference + 2])
        if counts[own.start] <= 0:
            continue
        usual = counts[own].mean()
        fit_under_ceiling(
            means=samples[own] / counts[own, None] * assignment.ratios[reference],
            counts=counts[own] / usual,
            inertia=objective[reference] * assignment.units[group, 1] / usual,
            most_turning=plan.learnt["ceilings"][group],
            closed=bool(plan.recipe.closed),
            steering=step.aligner.frame.steering,
            out=moved[group],
        )
        share = step.layout.steps[reference]
        moved[group] = (1 - share) * before[own] + share * moved[group]
    return moved


SMOOTH = Method(
    start=once_for_all_seeds(_start), update=_update, matches=True, options=("step", "init"), lead="sot", adopt=_adopt
)
