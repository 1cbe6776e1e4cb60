"""Sorts an assignment's members, cuts a pass into tasks, and runs them on threads."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import (
    Aligner,
    Assignment,
    Batch,
    Digest,
    Matching,
    Onto,
    References,
    Sums,
    add,
    require_feasible,
)
from gputraj.alignment.templates import Templates
from gputraj.backends.cpu.elastic.kernel import Series, Warps, find_warps
from gputraj.backends.cpu.kernel import (
    COSTS,
    LABEL,
    LEAST_COSTS,
    LENGTH,
    PATHS,
    PLACE,
    SUMS,
    Members,
    Outputs,
    Targets,
    Task,
)
from gputraj.backends.cpu.running import LEAST_TASK, MOST_TASK, is_long, new_stop, run_task
from gputraj.backends.cpu.sums import zero_sums
from gputraj.backends.cpu.workspace import Extent, longest_traced_in_lanes
from gputraj.backends.members import Block, member_table, place_blocks
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.support import threads
from gputraj.support.compiled.exact import LIMBS, padded
from gputraj.support.compiled.simd import VECTOR_BYTES

_CACHED_VALUES = 2**17  # a task's samples should stay in the cache while it goes through its copies
_MAPPED_VALUES = 2**21
_LARGE_GROUP = 64


class CpuAligner(Aligner):
    backend = "cpu"

    def __init__(self, data: Trajectories, frame: Frame, jobs: int = 1) -> None:
        self.frame = frame
        self.lengths = data.lengths
        self.reach = frame.reach(data.bounds)
        self.jobs = jobs
        self.samples = frame.room(data.lengths.sum())
        if jobs == 1 or self.samples.size <= _MAPPED_VALUES:
            self.starts = offsets_of(data.lengths)
            frame.prepare(data, self.samples)
            return

        def prepare(blocks: Iterator[Block]) -> None:
            for block in blocks:
                frame.prepare(data.take(block.rows), self.samples[block.place])

        blocks, self.starts = place_blocks(data)
        threads.share(prepare, blocks, jobs)

    def match(self, assignment: Assignment) -> Matching:
        return CpuMatching(self, assignment)


def _targets(frame: Frame, references: References, active: np.ndarray | None = None) -> Targets:
    layout = references.layout
    if active is None:
        active = np.ones(len(layout), bool)
    return Targets(references.records, layout.starts, layout.limits_in(frame), active)


class CpuMatching(Matching):
    def __init__(self, aligner: CpuAligner, assignment: Assignment) -> None:
        self.aligner = aligner
        self.assignment = assignment
        lengths = aligner.lengths[assignment.rows]
        # Members with one guess give up at like places, so they count as a group.
        groups = assignment.labels if assignment.guesses is None else assignment.guesses[:, 0]
        # Lanes are fullest when neighbours have like lengths. Large groups also stay together, so that their
        # reference is laid out once.
        large = np.bincount(groups)[groups] >= _LARGE_GROUP
        order = np.argsort((np.where(large, groups + 1, 0) << 32) - lengths)
        self.table = member_table(assignment, aligner.starts, aligner.lengths, order)
        self.weights = assignment.weights[order]
        self.longest = int(lengths.max())
        self._unused = np.empty((0, 0), aligner.samples.dtype)
        self._last_costs = self._unused  # as guesses; they are only kept if given, or once sums have been asked for
        if assignment.last_costs is not None:
            self._last_costs = assignment.last_costs.astype(aligner.samples.dtype, order="C")
        self._warped: Templates | None = None
        self._warps: dict[int, Warps] = {}

    def _members(self, run: slice) -> Members:
        return Members(self.aligner.samples, self.table[run], self.weights[run], self.assignment.units)

    def _extent(self, layout: Layout, traced: bool) -> Extent:
        require_feasible(self.longest, layout.largest, layout.widest_band, traced)
        samples = self.aligner.samples
        lane_length = self.longest
        if traced and self.longest > longest_traced_in_lanes(layout.largest, samples.itemsize):
            # A trajectory that is too long for a lane against any reference must not size the lanes' memory.
            lengths = self.table[:, LENGTH]
            fits = lengths <= longest_traced_in_lanes(int(layout.sizes.min()), samples.itemsize)
            lane_length = int(lengths[fits].max(initial=0))
        return Extent(
            length=self.longest,
            lane_length=lane_length,
            nodes=layout.largest,
            band=layout.widest_band,
            channels=samples.shape[1],
            itemsize=samples.itemsize,
            traced=traced,
            carried=self.aligner.frame.carried,
            charged=layout.charged,
        )

    def _cut(self, work: np.ndarray, target: float) -> list[slice]:
        """Runs of members with about `target` work each, in whole batches unless a batch alone is too much."""
        done = np.cumsum(work)
        if done[-1] <= target:
            return [slice(0, len(work))]
        lanes = VECTOR_BYTES // self.aligner.samples.itemsize
        cuts = np.searchsorted(done, np.arange(target, done[-1], target)) + 1
        heavy = self.table[cuts - 1, LENGTH] * work[cuts - 1] > 1e10 * self.assignment.copies
        cuts = np.unique(np.minimum(np.where(heavy, cuts, -(-cuts // lanes) * lanes), len(work)))
        return [slice(start, stop) for start, stop in pairwise([0, *cuts[cuts < len(work)].tolist(), len(work)])]

    def _tasks(self, question: int, layout: Layout, active: np.ndarray) -> list[tuple[slice, Task]]:
        """Runs of members, each with a run of copies."""
        copies = self.assignment.copies
        channels = self.aligner.samples.shape[1]
        by_label = active.reshape(-1, copies)
        in_step = copies > 1 and question != LEAST_COSTS and bool((by_label == by_label[0]).all())
        all_copies = Task(question, 0, copies, copies, in_step)
        if len(self.table) * self.longest * copies * layout.largest * (channels + 3.0) <= LEAST_TASK:
            return [(slice(None), all_copies)]
        nodes = np.where(active, layout.sizes, 0).reshape(-1, copies).sum(axis=1) * (channels + 3.0)
        work = self.table[:, LENGTH] * nodes[self.table[:, LABEL]]
        total = work.sum()
        target = MOST_TASK
        if self.aligner.jobs > 1:
            target = min(max(total / (8 * self.aligner.jobs), LEAST_TASK), MOST_TASK)
        if copies == 1 or total <= target:
            return [(run, all_copies) for run in self._cut(work, target)]
        cached = total * _CACHED_VALUES / (self.table[:, LENGTH].sum() * channels)
        tasks = []
        for run in self._cut(work, min(cached, target * copies)):
            step = int(np.clip(target * copies / max(work[run].sum(), 1), 1, copies))
            for first in range(0, copies, step):
                tasks.append((run, all_copies._replace(first_copy=first, stop_copy=min(first + step, copies))))
        return tasks

    def _pass(
        self, question: int, references: References, outputs: Callable[[], Outputs], active: np.ndarray | None = None
    ) -> list[Outputs]:
        """Run all tasks. Each thread writes to what `outputs` gives it."""
        targets = _targets(self.aligner.frame, references, active)
        extent = self._extent(references.layout, traced=question == SUMS)
        stop = new_stop()

        def worker(tasks: Iterator[tuple[slice, Task]]) -> Outputs:
            mine = outputs()
            for run, task in tasks:
                run_task(self._members(run), targets, task, mine, extent, stop)
            return mine

        tasks = self._tasks(question, references.layout, targets.active)
        run_all = partial(threads.share, worker, tasks, self.aligner.jobs)
        return threads.stoppable(run_all, stop) if is_long(extent) else run_all()

    def _first_bounds(self, references: References, costs: np.ndarray) -> np.ndarray:
        """Work out the costs of the guesses, and mark the others as unknown."""
        assignment = self.assignment
        costs[:] = -1
        runs = assignment.copies // assignment.rivals
        if assignment.guesses is None:
            return np.full((len(costs), runs), np.inf, costs.dtype)
        places = assignment.guesses + np.arange(runs) * assignment.rivals
        labels = (assignment.labels[:, None] * assignment.copies + places).ravel()
        guessed = self.aligner.assign(np.repeat(assignment.rows, runs), labels, groups=len(references.layout))
        if assignment.last_costs is not None:
            guessed = replace(guessed, last_costs=assignment.last_costs.reshape(-1, 1))
        bounds = self.aligner.match(guessed).costs(references).reshape(-1, runs)
        np.put_along_axis(costs, places, bounds, 1)
        return bounds

    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        costs = np.empty((len(self.table), self.assignment.copies), self.aligner.frame.dtype)
        if self.assignment.rivals > 1:
            bounds = self._first_bounds(references, costs)
            self._pass(LEAST_COSTS, references, lambda: Outputs(costs, bounds))
        elif references.ceilings is not None:
            costs[:] = -1
            ceilings = np.tile(references.ceilings.astype(costs.dtype), (len(costs), 1))
            self._pass(LEAST_COSTS, references, lambda: Outputs(costs, ceilings))
        else:
            guesses = self._unused if self.assignment.last_costs is None else self._last_costs
            self._pass(COSTS, references, lambda: Outputs(costs, bounds=guesses))
        return digest(costs) if digest else costs

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        nodes = len(references.records)
        channels = self.aligner.samples.shape[1]
        if not len(self._last_costs):
            self._last_costs = np.full((len(self.table), self.assignment.copies), np.inf, self._unused.dtype)

        def zeros() -> Outputs:
            return Outputs(
                costs=self._unused,
                bounds=self._last_costs,
                sums=zero_sums(nodes, channels),
                counts=np.zeros(nodes, np.int64),
                limbs=np.zeros((len(references.layout), LIMBS), np.int64),
            )

        parts = self._pass(SUMS, references, zeros, active)
        total = reduce(add, (Sums(part.sums[:, : padded(channels)], part.counts, part.limbs) for part in parts))
        total.samples[:, channels:] = 0
        return total

    def _trace(
        self, run: slice, references: References, extent: Extent, stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The costs and the paths of a run of members, in its order."""
        table = self.table[run].copy()
        table[:, PLACE] = np.arange(len(table))
        members = self._members(run)._replace(table=table)
        outputs = Outputs(
            costs=np.empty((len(table), 1), members.samples.dtype),
            bounds=self._unused,
            paths=np.zeros((len(table), extent.nodes), np.int32),
        )
        targets = _targets(self.aligner.frame, references)
        call = partial(run_task, members, targets, Task(PATHS), outputs, extent, stop)
        if is_long(extent):
            threads.stoppable(call, stop)
        else:
            call()
        return outputs.costs[:, 0], outputs.paths

    def _batch(self, members: slice | np.ndarray) -> tuple[np.ndarray, Batch]:
        """Some members' places in the assignment, and the members, not yet aligned."""
        starts, lengths, labels, places = self.table[members].T.copy()
        return places, Batch(self.aligner.samples, starts, lengths, labels, self.weights[members])

    def _runs(self, lengths: np.ndarray, nodes: int) -> list[slice]:
        """The members of each call of a mapped function."""
        values = (lengths + nodes) * float(self.aligner.samples.shape[1])
        return self._cut(values, min(max(values.sum() / (2 * self.aligner.jobs), _CACHED_VALUES), _MAPPED_VALUES))

    def _map_traced(self, function: Callable[[Batch], Any], references: References) -> Iterator[tuple[np.ndarray, Any]]:
        extent = self._extent(references.layout, traced=True)
        stop = new_stop()

        def run_on(run: slice) -> tuple[np.ndarray, Any]:
            places, batch = self._batch(run)
            costs, paths = self._trace(run, references, extent, stop)
            return places, function(batch._replace(costs=costs, paths=paths))

        try:
            yield from threads.stream(run_on, self._runs(self.table[:, LENGTH], extent.nodes), self.aligner.jobs)
        finally:
            stop[0] = 1  # nobody waits for what the threads may still be tracing

    def _map_warped(self, function: Callable[[Batch], Any], templates: Templates) -> Iterator[tuple[np.ndarray, Any]]:
        labels = self.table[:, LABEL]
        order = np.lexsort((labels, templates.of_label[labels]))  # so that a batch has sums for few labels
        # A mean asks for the same warps twice. They are kept where they are small beside the samples.
        if self._warped is not templates:
            self._warped = templates
            self._warps = {}
        known = self._warps
        worth_keeping = 2 * len(order) * templates.grid <= self.aligner.samples.size

        def run_on(run: slice) -> tuple[np.ndarray, Any]:
            places, batch = self._batch(order[run])
            found = known.get(run.start)
            if found is None:
                found = find_warps(Series(batch.samples, batch.starts, batch.lengths, batch.labels), templates)
            if worth_keeping:
                known[run.start] = found
            return places, function(batch._replace(costs=found.misfits, warps=found.positions))

        return threads.stream(run_on, self._runs(self.table[order, LENGTH], templates.grid), self.aligner.jobs)

    def map(self, function: Callable[[Batch], Any], references: Onto = None) -> Iterator[tuple[np.ndarray, Any]]:
        if isinstance(references, References):
            return self._map_traced(function, references)
        if isinstance(references, Templates):
            return self._map_warped(function, references)

        def run_on(run: slice) -> tuple[np.ndarray, Any]:
            places, batch = self._batch(run)
            return places, function(batch)

        return threads.stream(run_on, self._runs(self.table[:, LENGTH], 0), self.aligner.jobs)
