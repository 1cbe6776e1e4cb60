"""An aligner that starts on a GPU and, if that cannot be used, goes on with the CPU or raises a clear error."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import (
    Aligner,
    Assignment,
    Batch,
    Digest,
    LabelSums,
    Matching,
    Native,
    Onto,
    References,
    Sums,
    host_references,
    to_host,
)
from gputraj.alignment.selection import Guesses, Selection, no_guesses
from gputraj.backends.choice import Machine
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories

Answer = TypeVar("Answer")
Made = TypeVar("Made")


class GuardedAligner(Aligner):
    """Each step is asked of the GPU's aligner, and asked again of the CPU's if it fails there. Both give the same bits.

    A GPU that has crashed loses its memory. So where the CPU may take over, nodes and sums come to the host.
    """

    def __init__(self, machine: Machine, aligner_on: Callable[[Machine], Aligner]) -> None:
        self._machine = machine
        self._aligner_on = aligner_on
        self._inner: Aligner | None = None
        inner = self.ask(lambda aligner: aligner)
        self.frame = inner.frame
        self.lengths = inner.lengths
        self.reach = inner.reach

    def ask(self, question: Callable[[Aligner], Answer]) -> Answer:
        def ask_on(machine: Machine) -> Answer:
            if self._inner is None or machine.backend != self.backend:
                self._inner = self._aligner_on(machine._replace(optional=False))
                self._machine = machine
                self.backend = machine.backend
            return question(self._inner)

        return self._machine.run(ask_on)

    def match(self, assignment: Assignment) -> Matching:
        return _GuardedMatching(self, assignment)

    def select(self, groups: Groups, copies: int = 1) -> Selection:
        return _GuardedSelection(self, lambda aligner: aligner.select(groups, copies))

    def entered(self, curves: Trajectories) -> Native:
        return self.ask(lambda aligner: aligner.entered(curves))

    def references(self, nodes: Native, layout: Layout) -> References:
        def blended_by(aligner: Aligner) -> References:
            blended = aligner.references(nodes, layout)
            if self._machine.optional and not isinstance(blended.records, np.ndarray):
                return blended._replace(nodes=nodes.copy())
            return blended

        return self.ask(blended_by)

    def update(self, nodes: Native, sums: Sums, layout: Layout, assignment: Assignment) -> Native:
        return self.ask(lambda aligner: self.rescued(aligner.update(nodes, sums, layout, assignment)))

    def rescued(self, array: Native) -> Native:
        """On the host, if the CPU may need it."""
        return to_host(array) if self._machine.optional else array

    def rescued_sums(self, sums: Sums) -> Sums:
        return Sums(self.rescued(sums.samples), self.rescued(sums.counts), sums.limbs)

    def usable(self, references: Onto) -> Any:
        """References that were blended on a GPU which has since been left are blended again."""
        if self.backend == "cpu" and isinstance(references, References) and references.nodes is not None:
            return host_references(self.frame, to_host(references.nodes), references.layout)
        return references


class _Remade(Generic[Made]):
    """Something that the GPU's aligner makes, and that the CPU's makes again if it takes over."""

    def __init__(self, guard: GuardedAligner, make: Callable[[Aligner], Made]) -> None:
        self._guard = guard
        self._make = make
        self._made: dict[str, Made] = {}

    def by(self, aligner: Aligner) -> Made:
        if aligner.backend not in self._made:
            self._made = {aligner.backend: self._make(aligner)}
        return self._made[aligner.backend]

    def ask(self, question: Callable[[Made], Answer]) -> Answer:
        return self._guard.ask(lambda aligner: question(self.by(aligner)))


class _GuardedSelection(Selection):
    """The members that a pass has chosen stay on the GPU. If they are lost there, the CPU repeats that pass."""

    aligner: GuardedAligner

    def __init__(self, aligner: GuardedAligner, make: Callable[[Aligner], Selection]) -> None:
        self.aligner = aligner
        self._inner = _Remade(aligner, make)

    @property
    def groups(self) -> Groups:
        return self._inner.ask(lambda inner: inner.groups)

    @property
    def sizes(self) -> np.ndarray:
        return self._inner.ask(lambda inner: inner.sizes)

    @property
    def paid(self) -> np.ndarray:
        return self._inner.ask(lambda inner: inner.paid)

    @property
    def objective(self) -> np.ndarray:
        return self._inner.ask(lambda inner: inner.objective)

    @cached_property
    def assignment(self) -> Assignment:
        return self._inner.ask(lambda inner: inner.assignment)

    def costs(self, references: References) -> np.ndarray:
        return self._inner.ask(lambda inner: inner.costs(self.aligner.usable(references)))

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        guard = self.aligner
        return self._inner.ask(lambda inner: guard.rescued_sums(inner.sums(guard.usable(references), active)))

    def trimmed(self, references: References, share: float) -> Selection:
        guard = self.aligner
        return _GuardedSelection(guard, lambda inner: self._inner.by(inner).trimmed(guard.usable(references), share))

    def nearest(self, references: References, runs: int, guesses: Guesses = no_guesses) -> Selection:
        """A GPU needs no guesses. Kept for a repeat, they would hold on to every earlier selection."""
        guard = self.aligner
        if guard.backend == "cpu":
            return self._inner.ask(lambda inner: inner.nearest(guard.usable(references), runs, guesses))
        return _GuardedSelection(guard, lambda inner: self._inner.by(inner).nearest(guard.usable(references), runs))


class _GuardedMatching(Matching):
    def __init__(self, aligner: GuardedAligner, assignment: Assignment) -> None:
        self.aligner = aligner
        self.assignment = assignment
        self._inner = _Remade(aligner, lambda inner: inner.match(assignment))

    def _ask(self, references: Onto, question: Callable[[Matching, Any], Answer]) -> Answer:
        return self._inner.ask(lambda matching: question(matching, self.aligner.usable(references)))

    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        return self._ask(references, lambda matching, usable: matching.costs(usable, digest))

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        return self._ask(references, lambda matching, usable: self.aligner.rescued_sums(matching.sums(usable, active)))

    def total(self, function: Callable[[Batch], LabelSums], references: Onto = None) -> np.ndarray:
        return self._ask(references, lambda matching, usable: matching.total(function, usable))

    def map(self, function: Callable[[Batch], Any], references: Onto = None) -> Iterator[tuple[np.ndarray, Any]]:
        """If the GPU fails on the way, the CPU takes the members that have had no answer."""
        answers = self._ask(references, lambda matching, usable: matching.map(function, usable))
        if self.aligner.backend == "cpu":
            yield from answers
            return
        waiting = np.ones(len(self.assignment.rows), bool)
        while found := self.aligner.ask(partial(_next_from_gpu, answers)):
            places, _ = found
            waiting[places] = False
            yield found
        if waiting.any():
            rest = np.flatnonzero(waiting)
            matching = self.aligner.match(self.assignment.take(rest, np.arange(len(self.aligner.lengths))))
            for places, answer in matching.map(function, references):
                yield rest[places], answer


def _next_from_gpu(answers: Iterator[tuple[np.ndarray, Any]], aligner: Aligner) -> tuple[np.ndarray, Any] | None:
    return None if aligner.backend == "cpu" else next(answers, None)
