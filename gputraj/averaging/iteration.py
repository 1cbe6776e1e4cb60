"""The averaging loop. SOT, DBA and "smooth" differ only in their neighbourhood and their update."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner, to_host
from gputraj.averaging.linear import linear_means
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.smooth import ceiling, smooth_update
from gputraj.averaging.starts import seeded_starts
from gputraj.data.groups import Groups, require_closed
from gputraj.data.trajectories import Trajectories
from gputraj.support import reporting
from gputraj.support.resuming import FORGETFUL, Memory

_PILOT_SEEDS = 5
_PILOT_MEMBERS = 1000


class Fits(NamedTuple):
    """The means of every group by every recipe, in the aligner's frame. Recipes vary fastest."""

    nodes: np.ndarray
    layout: Layout
    inertia: np.ndarray
    history: np.ndarray  # (iterations, references); NaN once a mean has stopped
    converged: np.ndarray


def plain_inertia(aligner: Aligner, groups: Groups, nodes: np.ndarray, layout: Layout) -> np.ndarray:
    """Each reference's weighted sum of squared DTW distances from its group."""
    matching = aligner.match(aligner.assign_groups(groups, len(layout) // groups.count))
    return groups.total(matching.costs(aligner.references(nodes, layout.plain()))).ravel()


def _trimmed(aligner: Aligner, groups: Groups, costs: np.ndarray, recipe: Recipe) -> Groups:
    """Without each group's worst-fitting share. Costs are per step, or slow cycles would always go first."""
    kept = np.maximum(groups.sizes - np.ceil(recipe.trim * groups.sizes - 1e-9), 1)
    misfit = costs[:, 0] / np.maximum(aligner.lengths[groups.rows], recipe.nodes)
    return groups.take(groups.ranks(misfit) < kept[groups.labels])


def _smooth_start(
    data: Trajectories, aligner: Aligner, groups: Groups, recipe: Recipe, init: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's start and ceiling for "smooth", from SOT means of a sample.

    SOT lets nodes travel along the curve to where they are needed, which plain matching does not. Its starts
    are the same for every seed, and so is the result.
    """
    sample = groups.thinned(_PILOT_MEMBERS)
    sot = Recipe(nodes=recipe.nodes, closed=recipe.closed, band=recipe.band, itakura=recipe.itakura)
    examples = seeded_starts(data, sample, aligner.frame, [(seed, recipe.nodes) for seed in range(_PILOT_SEEDS)])
    if recipe.trim:
        first = fit_means(data, aligner, sample, [replace(sot, trim=recipe.trim)])
        costs = aligner.match(aligner.assign_groups(sample)).costs(aligner.references(first.nodes, first.layout))
        sample = _trimmed(aligner, sample, costs, recipe)
    starts = [*examples, linear_means(aligner, sample, [recipe.nodes])[recipe.nodes]] if init is None else [init]
    pilots = _iterate(aligner, sample, [sot] * len(starts), starts, np.zeros((groups.count, len(starts))), FORGETFUL)
    means = pilots.nodes.reshape(groups.count, len(starts), recipe.nodes, -1)
    ceilings = [
        ceiling(list(own[:_PILOT_SEEDS]), [each[g] for each in examples], recipe.closed) for g, own in enumerate(means)
    ]
    best = means[np.arange(groups.count), pilots.inertia.reshape(groups.count, -1).argmin(axis=1)]
    return best if init is None else init, np.array(ceilings)


def _starts(
    data: Trajectories, aligner: Aligner, groups: Groups, recipes: Sequence[Recipe], init: np.ndarray | None
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each recipe's (groups, nodes, channels) start, and the (groups, recipes) ceilings of "smooth"."""
    if init is None:
        starts = seeded_starts(data, groups, aligner.frame, [(recipe.seed, recipe.nodes) for recipe in recipes])
    else:
        init = np.repeat(aligner.frame.enter(init)[None], groups.count, axis=0)
        starts = [init] * len(recipes)
    sizes = [recipe.nodes for recipe in recipes if recipe.method == "linear"]
    linear = linear_means(aligner, groups, sizes) if sizes else {}
    ceilings, smooth = np.zeros((groups.count, len(recipes))), {}
    for k, recipe in enumerate(recipes):
        if recipe.method == "linear":
            starts[k] = linear[recipe.nodes]
        elif recipe.method == "smooth":
            if (alike := replace(recipe, seed=0)) not in smooth:
                smooth[alike] = _smooth_start(data, aligner, groups, recipe, init)
            starts[k], ceilings[:, k] = smooth[alike]
    return starts, ceilings


def _iterate(
    aligner: Aligner,
    groups: Groups,
    recipes: Sequence[Recipe],
    starts: list[np.ndarray],
    ceilings: np.ndarray,
    memory: Memory,
) -> Fits:
    layout = Layout.of([recipe.shape for recipe in recipes], groups.count)
    warped = np.tile([recipe.iterates for recipe in recipes], groups.count)
    most, tol = (np.tile([getattr(recipe, name) for recipe in recipes], groups.count) for name in ("max_iter", "tol"))
    nodes, history, converged = np.concatenate(starts, axis=1).reshape(layout.starts[-1], -1), [], ~warped
    if saved := memory.recall():
        nodes, history, converged = saved["nodes"], list(saved["history"]), saved["converged"]
    assignment = aligner.assign_groups(groups, len(recipes))
    everyone = matching = aligner.match(assignment)
    with memory:
        while (active := ~converged & (len(history) < most)).any():
            references = aligner.references(nodes, layout)
            if recipes[0].trim:
                kept = _trimmed(aligner, groups, everyone.costs(references), recipes[0])
                matching = aligner.match(assignment := aligner.assign_groups(kept))
            sums = matching.sums(references, active)
            if recipes[0].trim and recipes[0].method == "linear":
                nodes = linear_means(aligner, kept, [recipes[0].nodes])[recipes[0].nodes].reshape(nodes.shape)
            else:
                moved = aligner.update(nodes, sums, layout, assignment)
                nodes = smooth_update(moved, nodes, sums, layout, assignment, ceilings.ravel())
            objective = np.where(active, sums.objective, np.nan)
            if history:
                converged = converged | (np.abs(history[-1] - objective) <= tol * history[-1])
            history = [*history, objective]
            memory.keep(nodes=nodes, history=history, converged=converged, ceilings=ceilings)
            reporting.report("Iterations", len(history))
    inertia = groups.total(everyone.costs(aligner.references(nodes, layout.plain()))).ravel()
    return Fits(to_host(nodes), layout, inertia, np.reshape(history, (-1, len(layout))), converged)


def fit_means(
    data: Trajectories,
    aligner: Aligner,
    groups: Groups,
    recipes: Sequence[Recipe],
    init: np.ndarray | None = None,
    memory: Memory = FORGETFUL,
) -> Fits:
    """Average every group by every recipe, in shared passes. A recipe that trims must come alone."""
    if any(recipe.closed for recipe in recipes):
        require_closed(data, groups)
    if saved := memory.recall():
        return _iterate(aligner, groups, recipes, [saved["nodes"][None]], saved["ceilings"], memory)
    return _iterate(aligner, groups, recipes, *_starts(data, aligner, groups, recipes, init), memory)
