"""Members in groups, from which one pass chooses those of the next: by trimming, or by the nearest reference."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gputraj.data.groups import Groups
from gputraj.support.compiled.exact import LIMBS, add_to_limbs, from_limbs
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.simd import advance, pointer

if TYPE_CHECKING:
    from gputraj.alignment.protocol import Aligner, Assignment, Matching, Native, References, Sums


class Likely(NamedTuple):
    """`Assignment.guesses` and `Assignment.last_costs`."""

    places: np.ndarray | None = None
    costs: np.ndarray | None = None


Guesses = Callable[[], Likely]
"""It is only called where guesses help, since they may have to come from a GPU."""


def no_guesses() -> Likely:
    return Likely()


@dataclass(frozen=True, eq=False)
class Cheapest:
    """From (members, copies) costs to the (members, 2, runs) place and cost of the least in each run of copies."""

    runs: int

    def __call__(self, costs: Native, xp: ModuleType = np) -> Native:
        by_run = costs.reshape(len(costs), self.runs, -1)
        places = by_run.argmin(axis=2)  # a tie goes to the first
        return xp.stack([places, xp.take_along_axis(by_run, places[..., None], 2)[..., 0]], axis=1)


@jit
def _add_exactly(labels: np.ndarray, weights: np.ndarray, values: np.ndarray, limbs: np.ndarray) -> None:
    for member in range(len(labels)):
        add_to_limbs(advance(pointer(limbs), labels[member] * LIMBS), weights[member] * values[member])


class Selection:
    """This one is held on the host. A GPU's keeps its members on the device until `groups` or `paid` is asked for."""

    xp: ModuleType = np

    def __init__(self, aligner: Aligner, members: Groups, copies: int = 1, paid: Native = None) -> None:
        self.aligner = aligner
        self.copies = copies
        self._members = members  # of native arrays
        self._paid = paid

    @property
    def groups(self) -> Groups:
        return self._members

    @property
    def sizes(self) -> np.ndarray:
        return self._members.sizes

    @property
    def paid(self) -> np.ndarray:
        """After `nearest`: each member's cost with the reference that it chose."""
        return self._paid

    @property
    def objective(self) -> np.ndarray:
        """After `nearest`: each group's weighted sum of those."""
        return self.totals(self._paid)

    @cached_property
    def assignment(self) -> Assignment:
        """Only its units are sure to be on the host."""
        assignment = self.aligner.assign_groups(self._members, self.copies)
        return assignment if self._paid is None else replace(assignment, last_costs=self._paid[:, None])

    @cached_property
    def _matching(self) -> Matching:
        return self.aligner.match(self.assignment)

    def costs(self, references: References) -> np.ndarray:
        return self._matching.costs(references)

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        return self._matching.sums(references, active)

    def totals(self, values: Native) -> np.ndarray:
        """Each group's weighted sum of float64 values of 0 or more. The order of the members cannot change it."""
        members = self._members
        limbs = np.zeros((members.count, LIMBS), np.int64)
        _add_exactly(members.labels, members.weights, values, limbs)
        return from_limbs(limbs)

    def trimmed(self, references: References, share: float) -> Selection:
        """Without each group's worst-fitting share. Costs are per step, or slow cycles would always go first."""
        counts = np.maximum(self.sizes - np.ceil(share * self.sizes - 1e-9), 1).astype(np.int64)
        return type(self)(self.aligner, self._best_fitting(references, counts))

    def _best_fitting(self, references: References, counts: np.ndarray) -> Groups:
        steps = np.maximum(self.aligner.lengths[self._members.rows], references.layout.largest)
        return self._members.least(self.costs(references)[:, 0] / steps, counts)

    def nearest(self, references: References, runs: int, guesses: Guesses = no_guesses) -> Selection:
        """Of one group: each member once for each run of references, labelled by the cheapest in that run."""
        xp = self.xp
        copies = len(references.layout)
        assignment = replace(self.assignment, copies=copies, rivals=copies // runs)
        found = self._cheapest(assignment, references, Cheapest(runs), guesses)
        labels = found[:, 0].astype(np.int64) + xp.arange(runs) * assignment.rivals
        chosen = Groups(xp.repeat(assignment.rows, runs), labels.ravel(), xp.repeat(assignment.weights, runs), copies)
        return type(self)(self.aligner, chosen, paid=found[:, 1].ravel())

    def _cheapest(self, assignment: Assignment, references: References, digest: Cheapest, guesses: Guesses) -> Native:
        likely = guesses()
        return self.aligner.match(replace(assignment, guesses=likely.places, last_costs=likely.costs)).costs(
            references, digest
        )
