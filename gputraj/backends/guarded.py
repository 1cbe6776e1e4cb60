"""An aligner that starts on a GPU and, if that cannot be used, goes on with the CPU or raises a clear error."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import (
    Aligner,
    Assignment,
    Batch,
    Digest,
    Matching,
    Native,
    Onto,
    References,
    Sums,
    host_references,
    to_host,
)
from gputraj.backends.choice import Machine

Answer = TypeVar("Answer")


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

    def references(self, nodes: Native, layout: Layout) -> References:
        blended = self.ask(lambda aligner: aligner.references(nodes, layout))
        if self._machine.optional and not isinstance(blended.records, np.ndarray):
            return blended._replace(nodes=nodes.copy())
        return blended

    def update(self, nodes: Native, sums: Sums, layout: Layout, assignment: Assignment) -> Native:
        return self.ask(lambda aligner: self.rescued(aligner.update(nodes, sums, layout, assignment)))

    def rescued(self, array: Native) -> Native:
        """On the host, if the CPU may need it."""
        return to_host(array) if self._machine.optional else array


class _GuardedMatching(Matching):
    def __init__(self, aligner: GuardedAligner, assignment: Assignment) -> None:
        self.aligner = aligner
        self.assignment = assignment
        self._matchings: dict[str, Matching] = {}

    def _usable(self, references: Onto) -> Any:
        """References that were blended on a GPU which has since been left are blended again."""
        if self.aligner.backend == "cpu" and isinstance(references, References) and references.nodes is not None:
            return host_references(self.aligner.frame, references.nodes, references.layout)
        return references

    def _ask(self, references: Onto, question: Callable[[Matching, Any], Answer]) -> Answer:
        def ask_of(aligner: Aligner) -> Answer:
            if aligner.backend not in self._matchings:
                self._matchings = {aligner.backend: aligner.match(self.assignment)}
            return question(self._matchings[aligner.backend], self._usable(references))

        return self.aligner.ask(ask_of)

    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        return self._ask(references, lambda matching, usable: matching.costs(usable, digest))

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        def sums_of(matching: Matching, usable: References) -> Sums:
            sums = matching.sums(usable, active)
            return Sums(self.aligner.rescued(sums.samples), self.aligner.rescued(sums.counts), sums.limbs)

        return self._ask(references, sums_of)

    def total(self, function: Callable[[Batch], np.ndarray], references: Onto = None) -> np.ndarray:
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
