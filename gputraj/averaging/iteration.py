"""The averaging loop, for all groups and plans in the same passes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner, Native, to_host
from gputraj.averaging.step import Plan, Step
from gputraj.data.groups import Groups
from gputraj.support import reporting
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


def iterate(
    aligner: Aligner, groups: Groups, plans: Sequence[Plan], state: State, checkpoint: Checkpoint = NO_CHECKPOINT
) -> Fits:
    """Step until each mean has settled. A plan that trims must come alone."""
    layout = Layout.of([plan.recipe.shape for plan in plans], groups.count)
    most = np.tile([plan.recipe.max_iter for plan in plans], groups.count)
    tol = np.tile([plan.tol for plan in plans], groups.count)
    everyone = aligner.select(groups, len(plans))
    with checkpoint:
        state.keep(checkpoint, plans)
        while (active := ~state.converged & (len(state.history) < most)).any():
            members = everyone
            if trim := plans[0].recipe.trim:
                members = everyone.trimmed(aligner.references(state.nodes, layout), trim)
            step = Step(members, plans, layout, state.nodes, active)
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
