"""Self-organizing trajectories, and DBA, which is SOT at radius 0. Their update is the aligner's own.

Both descend to a local optimum, slowly. So several starts are followed on a sample, and the best is carried through
ever larger samples before it meets the whole group.

SOT weighs nodes j and k by `N = max(0, 1 - |j-k| / (radius + 1))`, measured round the ring if the curve is closed. The
cost `sum_k N(j,k) |x - c_k|^2` equals `W_j |x - m_j|^2 + C_j`, with a total weight, a weighted centre and a constant
for each node, so a cell costs the same at any radius. The update is `c_k = sum_j N(j,k) S_j / sum_j N(j,k) n_j`, where
`S_j` and `n_j` are the sum and the count of the samples matched to node j.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputraj.averaging.iteration import State, iterate
from gputraj.averaging.linear import linear_means
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.starts import drawn_starts, draws
from gputraj.averaging.step import Estimate, Job, Method, Plan
from gputraj.data.groups import Groups

USUAL_RADIUS = 1
USUAL_STARTS = 4
PILOT_MEMBERS = 256
_LARGER_SAMPLES = (1024, 4096, 16384)
_LEAD_TOL = 1e-3
_AS_GOOD = 1 + 1e-4  # rounding must not choose between starts that end equally well


class _Trial(NamedTuple):
    """One start to follow."""

    recipe: Recipe
    draw: float | None  # picks a trajectory; with none, the start is the fixed one


class _Descent(NamedTuple):
    """Where one start has led, in each group."""

    nodes: np.ndarray  # (groups, nodes, channels)
    history: np.ndarray  # (groups, iterations), with NaN after a group's last
    converged: np.ndarray


def _descend(job: Job, groups: Groups, recipes: list[Recipe], starts: list[np.ndarray], name: str) -> list[_Descent]:
    if recipes[0].trim and len(recipes) > 1:
        alone = enumerate(zip(recipes, starts, strict=True))
        return [_descend(job, groups, [recipe], [start], f"{name} {k}")[0] for k, (recipe, start) in alone]
    plans = [Plan(recipe, SOT) for recipe in recipes]
    checkpoint = job.chapters.open(f"{recipes[0].method} {name}")
    state = State.recall(checkpoint, plans) or State.at_start(plans, starts)
    fits = iterate(job.aligner, groups, plans, state, checkpoint)
    curves = fits.layout.split(fits.nodes)
    count = len(plans)
    return [
        _Descent(np.array(curves[place::count]), fits.history[:, place::count].T, fits.converged[place::count])
        for place in range(count)
    ]


def _best(descents: list[_Descent]) -> _Descent:
    """For each group, the first that ends as low as any."""
    nodes = np.array([descent.nodes for descent in descents])
    converged = np.array([descent.converged for descent in descents])
    longest = max(descent.history.shape[1] for descent in descents)
    history = np.full((*converged.shape, longest), np.nan)
    for own, descent in zip(history, descents, strict=True):
        own[:, : descent.history.shape[1]] = descent.history
    last = np.isfinite(history).sum(axis=2, keepdims=True) - 1
    ends = np.take_along_axis(history, last, axis=2)[..., 0]
    chosen = np.argmax(ends <= _AS_GOOD * ends.min(axis=0), axis=0)
    groups = np.arange(len(chosen))
    return _Descent(nodes[chosen, groups], history[chosen, groups], converged[chosen, groups])


def _fixed_starts(job: Job, sample: Groups, recipes: list[Recipe]) -> dict[Recipe, np.ndarray]:
    """The linear mean. Without a neighbourhood, nodes cannot travel to where they are needed, so SOT places them."""
    linear = linear_means(job.aligner, sample, [recipe.nodes for recipe in recipes])
    starts = {recipe: linear[recipe.nodes] for recipe in recipes}
    plain = [recipe for recipe in recipes if len(recipe.shape.profile) == 1]
    if plain:
        leads = [replace(recipe, radius=USUAL_RADIUS, neighbourhood=None, tol=_LEAD_TOL) for recipe in plain]
        led = _descend(job, sample, leads, [starts[recipe] for recipe in plain], "leads")
        starts.update(zip(plain, (descent.nodes for descent in led), strict=True))
    return starts


def _starts_of(job: Job, sample: Groups, trials: list[_Trial]) -> list[np.ndarray]:
    fixed = _fixed_starts(job, sample, [trial.recipe for trial in trials if trial.draw is None])
    wanted = [(trial.draw, trial.recipe.nodes) for trial in trials if trial.draw is not None]
    drawn = iter(drawn_starts(job.data, sample, job.aligner.frame, wanted))
    return [fixed[trial.recipe] if trial.draw is None else next(drawn) for trial in trials]


def _pilots(job: Job, recipes: list[Recipe]) -> list[_Descent]:
    """The best of each recipe's starts: its seed's draws, and a fixed one, which all seeds share."""
    sample = job.groups.thinned(PILOT_MEMBERS)
    own = []
    for recipe in recipes:
        unseeded = replace(recipe, seed=0)
        own.append([_Trial(unseeded, draw) for draw in [*draws(recipe.seed, recipe.starts - 1), None]])
    trials = list(dict.fromkeys(trial for each in own for trial in each))
    starts = _starts_of(job, sample, trials)
    descents = _descend(job, sample, [trial.recipe for trial in trials], starts, "pilots")
    found = dict(zip(trials, descents, strict=True))
    return [_best([found[trial] for trial in each]) for each in own]


def _from_pilots(job: Job, recipes: list[Recipe]) -> list[Estimate]:
    sizes = job.groups.sizes
    most = np.full(len(sizes), PILOT_MEMBERS)
    for size in _LARGER_SAMPLES:
        most[sizes >= 4 * size] = size
    samples = job.within(job.groups.thinned(most))
    pilots = _pilots(samples, recipes)
    for size in _LARGER_SAMPLES:
        large = most >= size
        if not large.any():
            break
        starts = [pilot.nodes[large] for pilot in pilots]
        further = _descend(samples, samples.groups.only(large).thinned(size), recipes, starts, f"sample of {size}")
        for pilot, descent in zip(pilots, further, strict=True):
            pilot.nodes[large] = descent.nodes

    # A group that was its own sample has its mean already.
    whole = sizes <= PILOT_MEMBERS
    estimates = []
    for pilot in pilots:
        history = np.where(whole[:, None], pilot.history, np.nan)
        estimates.append(Estimate(pilot.nodes, {"history": history, "converged": pilot.converged | ~whole}, whole))
    return estimates


def _start(job: Job, recipes: Sequence[Recipe]) -> list[Estimate]:
    if job.init is not None:
        return [Estimate(job.own_start(), {}) for _ in recipes]
    if recipes[0].starts > 1 and recipes[0].max_iter > 0:
        return _from_pilots(job, list(recipes))
    wanted = [(draws(recipe.seed, 1)[0], recipe.nodes) for recipe in recipes]
    return [Estimate(nodes, {}) for nodes in drawn_starts(job.data, job.groups, job.aligner.frame, wanted)]


_SHARED = ("step", "init", "starts")
SOT = Method(start=_start, update=None, matches=True, options=("radius", "neighbourhood", "matching", *_SHARED))
DBA = Method(start=_start, update=None, matches=True, options=_SHARED)
