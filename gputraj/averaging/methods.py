"""The table of methods, and running any of them."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gputraj.alignment.neighbourhoods import check_profile
from gputraj.alignment.templates import grid_for
from gputraj.averaging.elastic.mean import ELASTIC
from gputraj.averaging.iteration import Fits, State, iterate
from gputraj.averaging.linear import LINEAR
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.smooth import SMOOTH
from gputraj.averaging.sot import DBA, SOT, USUAL_RADIUS, USUAL_STARTS
from gputraj.averaging.step import Estimate, Job, Method, Plan
from gputraj.support import checks

METHODS: dict[str, Method] = {"elastic": ELASTIC, "sot": SOT, "dba": DBA, "smooth": SMOOTH, "linear": LINEAR}
_SOTS_OWN = ("radius", "neighbourhood", "matching", "step", "starts")
_AS_WITHOUT = {"radius": 0, "matching": "neighbourhood", "step": 1, "starts": 1}
"""The values that describe a method which lacks the option, so that a mean's settings can be passed again."""


def require_option(method: str, option: str) -> None:
    if option not in METHODS[method].options:
        owners = " or ".join(f'"{name}"' for name, each in METHODS.items() if option in each.options)
        raise ValueError(f'{option} goes with method {owners}, and would have no effect on "{method}"')


def recipe_for(method: str | None, **options: Any) -> Recipe:
    """From users' options, of which None means not given. One of SOT's own selects SOT, if no method is named."""
    given = {name: value for name, value in options.items() if value is not None}
    own = [name for name in _SOTS_OWN if name in given]
    if method is None:
        method = "sot" if own else "elastic"
    checks.one_of("method", method, METHODS)
    for name in own:
        if name not in _AS_WITHOUT or given[name] != _AS_WITHOUT[name]:
            require_option(method, name)
    if "neighbourhood" in given:
        if "radius" in given:
            raise ValueError("a neighbourhood takes the place of the radius; give one of them")
        given["neighbourhood"] = check_profile(given["neighbourhood"])
    elif "radius" in METHODS[method].options:
        given.setdefault("radius", USUAL_RADIUS)
    if "starts" in METHODS[method].options:
        given.setdefault("starts", USUAL_STARTS)
    return Recipe(method, **given)


def plan_for(recipe: Recipe) -> Plan:
    return Plan(recipe, METHODS[recipe.method])


def lead_of(recipe: Recipe) -> Recipe:
    """The recipe with which k-means looks for its clusters."""
    lead = METHODS[recipe.method].lead
    return recipe if lead is None else replace(recipe, method=lead, radius=USUAL_RADIUS)


def working_bytes(recipes: Sequence[Recipe], groups: int, members: int, channels: int, threads: int) -> float:
    """About what a job needs beside its samples: copies of the nodes, each thread's sums, templates and costs."""
    total = 12.0 * members * (len(recipes) - 1)
    for recipe in recipes:
        each = 8 * recipe.nodes * (channels + 4) * (4 + threads) + 600 * (1 + threads) + 16 * min(recipe.max_iter, 100)
        if recipe.method == "elastic":
            each += 3 * grid_for(recipe.nodes) ** 2 * channels
        total += float(groups) * each * recipe.starts
    return total


def _starts(job: Job, plans: Sequence[Plan]) -> list[Estimate]:
    """Plans of one method share that work, and its time in proportion to their nodes."""
    starts: dict[int, Estimate] = {}
    for name in dict.fromkeys(plan.recipe.method for plan in plans):
        own = {place: plan for place, plan in enumerate(plans) if plan.recipe.method == name}
        recipes = [plan.recipe for plan in own.values()]
        started = time.perf_counter()
        starts.update(zip(own, METHODS[name].start(job, recipes), strict=True))
        per_node = (time.perf_counter() - started) / sum(recipe.nodes for recipe in recipes)
        for plan in own.values():
            plan.seconds += per_node * plan.recipe.nodes
    return [starts[place] for place in range(len(plans))]


def fit_means(job: Job, recipes: Sequence[Recipe]) -> Fits:
    """Average every group by every recipe, in shared passes. A recipe that trims must come alone."""
    plans = [plan_for(recipe) for recipe in recipes]
    checkpoint = job.chapters.open("means")
    state = State.recall(checkpoint, plans)
    if state is None:
        starts = _starts(job, plans)
        state = State.at_start(plans, [start.nodes for start in starts])
        for place, start in enumerate(starts):
            plans[place].learnt = start.learnt
            if start.finished is not None:
                state.converged[place :: len(plans)] = start.finished
    fits = iterate(job.aligner, job.groups, plans, state, checkpoint)
    job.chapters.checkpoint.flush()
    return fits
