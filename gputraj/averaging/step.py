"""What a method is, and the one step by which both averaging and k-means move their curves."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner, Native, Sums, to_host
from gputraj.alignment.selection import Selection
from gputraj.alignment.templates import Registration
from gputraj.averaging.recipe import Recipe
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories
from gputraj.support.resuming import Chapters

Learnt = dict[str, np.ndarray]
"""What a method keeps beside its nodes. Each array has an entry for each group, and goes into checkpoints."""
_SAMPLE_NODES = 400  # about how many a member of a sample meets in a pass


class Job(NamedTuple):
    data: Trajectories
    aligner: Aligner
    groups: Groups
    init: np.ndarray | None  # (nodes, channels) in the aligner's frame: the users' own start
    aligner_for: Callable[[Trajectories, float, Frame], Aligner]  # some data, the nodes that each meets, and a frame
    chapters: Chapters  # of the checkpoint

    def within(self, sample: Groups) -> "Job":
        """The job of a sample. A small one is read once and kept, so that passes over it leave an archive alone."""
        rows, places = np.unique(sample.rows, return_inverse=True)
        if 2 * len(rows) > len(self.data):
            return self._replace(groups=sample)
        data = self.data.take(rows)
        aligner = self.aligner_for(data, _SAMPLE_NODES, self.aligner.frame)
        return self._replace(data=data, aligner=aligner, groups=replace(sample, rows=places))

    def own_start(self) -> np.ndarray:
        """The users' start, for each group."""
        assert self.init is not None
        return np.repeat(self.init[None], self.groups.count, axis=0)


class Estimate(NamedTuple):
    nodes: np.ndarray  # (groups, nodes, channels), in the aligner's frame
    learnt: Learnt
    finished: np.ndarray | None = None  # the groups that need no iteration


def _nothing(centres: np.ndarray, recipe: Recipe) -> Learnt:
    return {}


class Method(NamedTuple):
    """A way to average. `methods.METHODS` lists them.

    Attributes
    ----------
    start
        The first estimate for each of some recipes.
    update
        From a step, a plan's place in it, and its (groups, nodes, channels) nodes to its next ones. With none, the
        aligner's neighbourhood update is all, and the nodes never leave a GPU.
    matches
        Whether a node is the mean of the samples that DTW matches to it. If not, each trajectory is read once at each
        node, `start` gives the finished mean, and `update` is only needed when the members change.
    options
        Those of `average`'s options that only some methods have.
    least_tol
        A method that does not descend smoothly has settled when its objective changes by less than this.
    lead
        The method with which k-means looks for its clusters, before this one finishes them.
    adopt
        What `update` needs to know of centres that k-means hands over.
    """

    start: Callable[[Job, Sequence[Recipe]], list[Estimate]]
    update: "Callable[[Step, int, np.ndarray], np.ndarray] | None"
    matches: bool
    options: tuple[str, ...]
    least_tol: float = 0.0
    lead: str | None = None
    adopt: Callable[[np.ndarray, Recipe], Learnt] = _nothing


@dataclass
class Plan:
    """One recipe under way, for all groups."""

    recipe: Recipe
    method: Method
    learnt: Learnt = field(default_factory=dict)
    seconds: float = 0.0  # of its own start and updates, beside the passes that all plans share

    @property
    def iterates(self) -> bool:
        return self.method.matches or self.recipe.trim > 0

    @property
    def tol(self) -> float:
        return max(self.recipe.tol, self.method.least_tol)

    @property
    def registration(self) -> Registration | None:
        """How an elastic mean aligns."""
        return Registration.of(self.learnt) if "velocities" in self.learnt else None


@dataclass(eq=False)
class Step:
    """One update of each group's curve by each plan. In `nodes` and `layout`, the plans vary fastest."""

    members: Selection  # with a copy for each plan
    plans: Sequence[Plan]
    layout: Layout
    nodes: Native
    active: np.ndarray  # (references,): the others stay as they are
    shares: np.ndarray | None = None  # (references,): how much of its usual way each goes

    def __post_init__(self) -> None:
        if self.shares is not None:
            self.layout = replace(self.layout, steps=self.shares * self.layout.steps)

    @property
    def aligner(self) -> Aligner:
        return self.members.aligner

    @cached_property
    def sums(self) -> Sums:
        """One pass of DTW over the data."""
        return self.members.sums(self.aligner.references(self.nodes, self.layout), self.active)

    def references_of(self, place: int) -> np.ndarray:
        """One plan's references, a group after another."""
        return np.arange(place, len(self.layout), len(self.plans))

    def advance(self) -> Native:
        """The next nodes."""
        moved = self.nodes
        if any(plan.method.matches for plan in self.plans):
            moved = self.aligner.update(self.nodes, self.sums, self.layout, self.members.assignment)
        for place, plan in enumerate(self.plans):
            if plan.method.update is None or not self.active[place :: len(self.plans)].any():
                continue
            moved = moved.copy() if moved is self.nodes else to_host(moved)
            rows = self.layout.starts[self.references_of(place), None] + np.arange(plan.recipe.nodes)
            started = time.perf_counter()
            moved[rows] = plan.method.update(self, place, moved[rows])
            plan.seconds += time.perf_counter() - started
        return moved


def once_for_all_seeds(start: Callable[[Job, Recipe], Estimate]) -> Callable[[Job, Sequence[Recipe]], list[Estimate]]:
    """The `start` of a method that makes no random choice."""

    def start_each(job: Job, recipes: Sequence[Recipe]) -> list[Estimate]:
        unseeded = [replace(recipe, seed=0) for recipe in recipes]
        found = {recipe: start(job, recipe) for recipe in dict.fromkeys(unseeded)}
        return [found[recipe] for recipe in unseeded]

    return start_each


def refit(fit: Callable[[Aligner, Groups, Recipe], Estimate], step: Step, place: int, nodes: np.ndarray) -> np.ndarray:
    """The update of a method whose mean follows from the members alone."""
    plan = step.plans[place]
    references = step.references_of(place)
    chosen = step.active[references] & (step.members.sizes > 0)
    found = fit(step.aligner, step.members.groups.only(chosen), plan.recipe)
    plan.learnt = {name: _with_rows(old, chosen, found.learnt[name]) for name, old in plan.learnt.items()}
    if step.shares is None:
        nodes[chosen] = found.nodes
    else:
        nodes[chosen] += step.shares[references][chosen, None, None] * (found.nodes - nodes[chosen])
    return nodes


def _with_rows(array: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    changed = array.copy()
    changed[rows] = values
    return changed
