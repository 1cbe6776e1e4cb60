"""The averaging loop, for all groups and plans in the same passes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner, Native, to_host
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.step import Plan, Step
from gputraj.data.groups import Groups
from gputraj.support import reporting
from gputraj.support.compiled.jit import jit
from gputraj.support.resuming import NO_CHECKPOINT, Checkpoint, section


class State(NamedTuple):
    """Where the loop stands. The references go group by group, and within a group plan by plan."""

    nodes: Native  # of all references, end to end, in the aligner's frame
    history: list[np.ndarray]  # each iteration's objectives; NaN once a mean has stopped
    converged: np.ndarray

    @staticmethod
    def at_start(plans: Sequence[Plan], starts: Sequence[np.ndarray]) -> "State":
        """From each plan's (groups, nodes, channels) start."""
        nodes = np.concatenate(starts, axis=1)
        finished = [not plan.iterates for plan in plans]
        return State(nodes.reshape(-1, nodes.shape[2]), [], np.tile(finished, len(nodes)))

    @staticmethod
    def recall(checkpoint: Checkpoint, plans: Sequence[Plan]) -> "State | None":
        """The plans get back what they had learnt."""
        saved = checkpoint.recall()
        if not saved:
            return None
        for place, plan in enumerate(plans):
            plan.learnt = section(saved, f"{place}/")
        return State(saved["nodes"], list(saved["history"]), saved["converged"])

    def keep(self, checkpoint: Checkpoint, plans: Sequence[Plan]) -> None:
        learnt = {f"{place}/{name}": array for place, plan in enumerate(plans) for name, array in plan.learnt.items()}
        checkpoint.keep(**self._asdict(), **learnt)


class Fits(NamedTuple):
    """The finished means, in the order and the frame of `State`."""

    plans: Sequence[Plan]
    nodes: np.ndarray
    layout: Layout
    inertia: np.ndarray
    history: np.ndarray  # (iterations, references)
    converged: np.ndarray


def plain_inertia(aligner: Aligner, groups: Groups, nodes: np.ndarray, layout: Layout) -> np.ndarray:
    """Each reference's weighted sum of squared DTW distances from its group."""
    matching = aligner.match(aligner.assign_groups(groups, len(layout) // groups.count))
    return groups.total(matching.costs(aligner.references(nodes, layout.plain()))).ravel()


@jit
def _per_step(costs: np.ndarray, rows: np.ndarray, lengths: np.ndarray, nodes: int, out: np.ndarray) -> None:
    for member in range(len(rows)):
        out[member] = np.float64(costs[member, 0]) / max(lengths[rows[member]], nodes)


def trimmed(aligner: Aligner, groups: Groups, costs: np.ndarray, recipe: Recipe) -> Groups:
    """Without each group's worst-fitting share. Costs are per step, or slow cycles would always go first."""
    kept = np.maximum(groups.sizes - np.ceil(recipe.trim * groups.sizes - 1e-9), 1)
    misfit = np.empty(len(costs))
    _per_step(costs, groups.rows, aligner.lengths, recipe.nodes, misfit)
    return groups.least(misfit, kept)


def iterate(
    aligner: Aligner, groups: Groups, plans: Sequence[Plan], state: State, checkpoint: Checkpoint = NO_CHECKPOINT
) -> Fits:
    """Step until each mean has settled. A plan that trims must come alone."""
    layout = Layout.of([plan.recipe.shape for plan in plans], groups.count)
    most = np.tile([plan.recipe.max_iter for plan in plans], groups.count)
    tol = np.tile([plan.tol for plan in plans], groups.count)
    assignment = aligner.assign_groups(groups, len(plans))
    everyone = aligner.match(assignment)
    with checkpoint:
        state.keep(checkpoint, plans)
        while (active := ~state.converged & (len(state.history) < most)).any():
            if plans[0].recipe.trim:
                costs = everyone.costs(aligner.references(state.nodes, layout))
                kept = trimmed(aligner, groups, costs, plans[0].recipe)
                step = Step(aligner, kept, plans, layout, state.nodes, active)
            else:
                step = Step(aligner, groups, plans, layout, state.nodes, active, matched=(assignment, everyone))
            objective = np.where(active, step.sums.objective, np.nan)
            converged = state.converged
            if state.history:
                before = state.history[-1]
                converged = converged | (np.abs(before - objective) <= tol * before)
            state = State(step.advance(), [*state.history, objective], converged)
            state.keep(checkpoint, plans)
            reporting.report("Iterations", len(state.history))
    inertia = groups.total(everyone.costs(aligner.references(state.nodes, layout.plain()))).ravel()
    history = np.reshape(state.history, (-1, len(layout)))
    return Fits(plans, to_host(state.nodes), layout, inertia, history, state.converged)
