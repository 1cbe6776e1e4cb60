"""Sorts an assignment's members, cuts a pass into tasks, and runs them on threads."""

import threading
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.protocol import (
    Aligner,
    Assignment,
    Batch,
    Digest,
    Matching,
    References,
    Sums,
    add,
    require_traceable,
)
from gputraj.alignment.warping import Warping
from gputraj.backends.cpu.kernel import LABEL, LENGTH, PARTS, PLACE, align_members, plan_memory
from gputraj.backends.members import member_table, place_blocks
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.support import threads
from gputraj.support.compiled.exact import LIMBS, padded
from gputraj.support.compiled.simd import VECTOR_BYTES

# Work is counted in cells times (channels + 3); a core does some 5e10 a second.
LEAST_TASK = 1e7
MOST_TASK = 1e9
_CACHED_VALUES = 2**17  # a task's samples should stay in the cache while it goes through its copies
_MAPPED_VALUES = 2**21
_LARGE_GROUP = 256
_KEPT_BYTES = 2**25

_NO_PATHS = np.empty((0, 0), np.int32)
_NO_SUMS = Sums(np.empty((0, 0), np.int64), np.empty(0, np.int64), np.empty((0, 0), np.int64))
_ONE_WEIGHT, _ONE_ACTIVE = np.ones(1), np.ones(1, bool)
_local = threading.local()


def _working_memory(length: int, size: int, samples: np.ndarray, traced: bool) -> tuple[np.ndarray, np.ndarray]:
    """This thread's memory, kept between calls because fresh pages cost as much as a small pass."""
    if traced:
        require_traceable(length, size)
    parts = np.empty(PARTS, np.int64)
    needed = plan_memory(length, size, samples.shape[1], samples.itemsize, traced, parts)
    memory = getattr(_local, "memory", None)
    if memory is None or len(memory) < needed:
        memory = np.empty(needed, np.uint8)
        if needed <= _KEPT_BYTES:
            _local.memory = memory
    return memory, parts


def align_one(samples: np.ndarray, length: int, records: np.ndarray, warping: Warping) -> tuple[float, np.ndarray]:
    """The cost and path of the first `length` prepared samples against one reference."""
    costs, paths = np.empty((1, 1), samples.dtype), np.empty((1, len(records)), np.int32)
    member, starts, bands = np.array([[0, length, 0, 0]]), np.array([0, len(records)]), np.array([warping.limits])
    align_members(
        samples, member, _ONE_WEIGHT, bands, records, starts, bands, _ONE_ACTIVE, (0, 1, 1),
        *_working_memory(length, len(records), samples, True), costs[:0], costs, paths, *_NO_SUMS,
    )  # fmt: skip
    return float(costs[0, 0]), paths[0]


class CpuAligner(Aligner):
    backend = "cpu"

    def __init__(self, data: Trajectories, frame: Frame, jobs: int = 1) -> None:
        self.frame, self.lengths, self.reach, self.jobs = frame, data.lengths, frame.reach(data.bounds), jobs
        self.samples = frame.room(data.lengths.sum())
        if jobs == 1 or self.samples.size <= _MAPPED_VALUES:
            self.starts = offsets_of(data.lengths)
            frame.prepare(data, self.samples)
        else:
            blocks, self.starts = place_blocks(data)
            threads.share(lambda some: [frame.prepare(data.take(r), self.samples[at]) for r, at in some], blocks, jobs)

    def match(self, assignment: Assignment) -> Matching:
        return CpuMatching(self, assignment)


class CpuMatching(Matching):
    def __init__(self, aligner: CpuAligner, assignment: Assignment) -> None:
        self.aligner, self.assignment = aligner, assignment
        labels, lengths = assignment.labels, aligner.lengths[assignment.rows]
        labels = labels if assignment.guesses is None else assignment.guesses[:, 0]  # these give up at like places
        # Lanes are fullest when neighbours have like lengths. Large groups also stay together, so that their
        # reference is laid out once.
        large = np.bincount(labels)[labels] >= _LARGE_GROUP
        order = np.argsort(((labels + 1) * large << 32) - lengths)
        self.members = member_table(assignment, aligner.starts, aligner.lengths, order)
        self.weights, self.longest = assignment.weights[order], int(lengths.max())

    def _cut(self, work: np.ndarray, target: float) -> list[slice]:
        """Runs of members with about `target` work each, in whole batches unless a batch alone is too much."""
        done = np.cumsum(work)
        if done[-1] <= target:
            return [slice(0, len(work))]
        lanes = VECTOR_BYTES // self.aligner.samples.itemsize
        cuts = np.searchsorted(done, np.arange(target, done[-1], target)) + 1
        heavy = self.members[cuts - 1, LENGTH] * work[cuts - 1] > 1e10 * self.assignment.copies
        cuts = np.unique(np.minimum(np.where(heavy, cuts, -(-cuts // lanes) * lanes), len(work)))
        return [slice(start, stop) for start, stop in pairwise([0, *cuts[cuts < len(work)].tolist(), len(work)])]

    def _tasks(self, references: References, active: np.ndarray) -> list[tuple[slice, int, int]]:
        """Runs of members, each with a run of copies."""
        copies, channels = self.assignment.copies, self.aligner.samples.shape[1]
        if len(self.members) * self.longest * copies * references.layout.largest * (channels + 3.0) <= LEAST_TASK:
            return [(slice(None), 0, copies)]
        nodes = (references.layout.sizes * active).reshape(-1, copies).sum(axis=1) * (channels + 3.0)
        work = self.members[:, LENGTH] * nodes[self.members[:, LABEL]]
        total = work.sum()
        target = (
            MOST_TASK if self.aligner.jobs == 1 else min(max(total / (8 * self.aligner.jobs), LEAST_TASK), MOST_TASK)
        )
        if copies == 1 or total <= target:
            return [(run, 0, copies) for run in self._cut(work, target)]
        cached = total * _CACHED_VALUES / (self.members[:, LENGTH].sum() * channels)
        tasks = []
        for run in self._cut(work, min(cached, target * copies)):
            step = int(np.clip(target * copies / max(work[run].sum(), 1), 1, copies))
            tasks += [(run, first, min(first + step, copies)) for first in range(0, copies, step)]
        return tasks

    def _run(
        self,
        members: np.ndarray,
        weights: np.ndarray,
        references: References,
        active: np.ndarray,
        copies: tuple[int, int],
        outputs: tuple[np.ndarray, ...],
        bounds: np.ndarray | None = None,
    ) -> None:
        samples, (records, layout) = self.aligner.samples, references
        traced = outputs[1].size > 0 or outputs[2].size > 0
        align_members(
            samples, members, weights, self.assignment.units, records, layout.starts, layout.limits, active,
            (*copies, self.assignment.copies), *_working_memory(self.longest, layout.largest, samples, traced),
            outputs[0][:0] if bounds is None else bounds, *outputs,
        )  # fmt: skip

    def _pass(
        self,
        references: References,
        active: np.ndarray | None,
        outputs: Callable[[], Any],
        bounds: np.ndarray | None = None,
    ) -> list[Any]:
        """Run all tasks. Each thread writes to what `outputs` gives it."""
        flags = np.ones(len(references.layout), bool) if active is None else active

        def worker(tasks: Iterator[tuple[slice, int, int]]) -> Any:
            mine = outputs()
            for run, first, last in tasks:
                self._run(self.members[run], self.weights[run], references, flags, (first, last), mine, bounds)
            return mine

        return threads.share(worker, self._tasks(references, flags), self.aligner.jobs)

    def _first_bounds(self, references: References, costs: np.ndarray) -> np.ndarray:
        """Work out the costs of the guesses, and mark the others as unknown."""
        assignment, costs[:] = self.assignment, -1
        runs = assignment.copies // assignment.rivals
        if assignment.guesses is None:
            return np.full((len(costs), runs), np.inf, costs.dtype)
        places = assignment.guesses + np.arange(runs) * assignment.rivals
        labels = (assignment.labels[:, None] * assignment.copies + places).ravel()
        guessed = self.aligner.assign(np.repeat(assignment.rows, runs), labels, groups=len(references.layout))
        bounds = self.aligner.match(guessed).costs(references).reshape(-1, runs)
        np.put_along_axis(costs, places, bounds, 1)
        return bounds

    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        costs = np.empty((len(self.members), self.assignment.copies), self.aligner.frame.dtype)
        bounds = self._first_bounds(references, costs) if self.assignment.rivals > 1 else None
        self._pass(references, None, lambda: (costs, _NO_PATHS, *_NO_SUMS), bounds)
        return digest(costs) if digest else costs

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        nodes, samples = len(references.records), self.aligner.samples
        shapes = (nodes, padded(samples.shape[1])), nodes, (len(references.layout), LIMBS)
        no_costs = np.empty((0, 0), samples.dtype)
        parts = self._pass(references, active, lambda: (no_costs, _NO_PATHS, *(np.zeros(s, np.int64) for s in shapes)))
        total = reduce(add, (Sums(*part[2:]) for part in parts))
        total.samples[:, samples.shape[1] :] = 0
        return total

    def map(
        self, function: Callable[[Batch], Any], references: References | None = None
    ) -> Iterator[tuple[np.ndarray, Any]]:
        samples, nodes = self.aligner.samples, references.layout.largest if references else 0

        def run_on(run: slice) -> tuple[np.ndarray, Any]:
            members, weights = self.members[run].copy(), self.weights[run]
            starts, lengths, labels, places = members.T.copy()
            count = len(members) if references else 0
            costs, paths = np.empty((count, 1), samples.dtype), np.zeros((count, nodes), np.int32)
            if references:
                members[:, PLACE] = np.arange(count)
                active = np.ones(len(references.layout), bool)
                self._run(members, weights, references, active, (0, 1), (costs, paths, *_NO_SUMS))
            return places, function(Batch(samples, starts, lengths, labels, weights, costs[:, 0], paths))

        values = (self.members[:, LENGTH] + nodes) * float(samples.shape[1])
        target = min(max(values.sum() / (2 * self.aligner.jobs), _CACHED_VALUES), _MAPPED_VALUES)
        return threads.stream(run_on, self._cut(values, target), self.aligner.jobs)
