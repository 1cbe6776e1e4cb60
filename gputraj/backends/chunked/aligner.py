"""An aligner for data that is too large for one machine's memory, or is spread over a cluster.

The data is cut into blocks, and runs of blocks form shards, one for each slot of the workers. A shard loads
its own blocks, keeps as many as its process's budget allows, and runs an ordinary aligner on each.
"""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial, reduce
from itertools import zip_longest
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.protocol import (
    Aligner,
    Assignment,
    Batch,
    Digest,
    LabelSums,
    Matching,
    Onto,
    References,
    Sums,
    to_host,
)
from gputraj.backends.choice import Machine, Reply, named
from gputraj.backends.chunked.workers import Handle, Slot, Workers
from gputraj.backends.cuda import device
from gputraj.data.trajectories import Trajectories
from gputraj.support import reporting

BLOCK_BYTES = {"cpu": 2**24, "cuda": 2**28}
"""Enough for 30 ms of a core's work, or to fill a GPU."""


class _Budget:
    """The bytes that one aligner's shards may still keep in this process."""

    _all: ClassVar[WeakValueDictionary[str, "_Budget"]] = WeakValueDictionary()
    _lock = threading.Lock()
    remaining: int

    @classmethod
    def of(cls, name: str, size: int) -> "_Budget":
        fresh = cls()
        fresh.remaining = size
        with cls._lock:
            return cls._all.setdefault(name, fresh)

    def claim(self, size: int) -> bool:
        with self._lock:
            granted = size <= self.remaining
            if granted:
                self.remaining -= size
            return granted


class Shard:
    def __init__(self, blocks: list[Trajectories], frame: Frame, machine: Machine, name: str) -> None:
        self.recipe = blocks, frame, machine, name
        self.blocks = blocks
        self.frame = frame
        self.machine = machine.here()
        self.budgets = {
            each.backend: _Budget.of(f"{name} {each.backend}", each.resident)
            for each in (self.machine.on_cpu(), self.machine)
        }
        self.kept = dict[tuple[int, str], Aligner]()  # by block and backend

    def __reduce__(self) -> tuple[Any, ...]:
        """A shard travels without its samples."""
        return Shard, self.recipe

    def aligner(self, block: int, machine: Machine) -> Aligner:
        key = (block, machine.backend)
        if key in self.kept:
            return self.kept[key]
        data = self.blocks[block]
        aligner = machine.aligner(data, self.frame, 1)
        if self.budgets[machine.backend].claim(prepared_bytes(data, self.frame)):
            self.kept[key] = aligner
        return aligner


class ShardMatching:
    """A shard with its part of an assignment."""

    def __init__(self, shard: Shard, parts: dict[int, Assignment]) -> None:
        self.shard = shard
        self.parts = parts
        self.kept = dict[tuple[int, str], Matching]()

    def __reduce__(self) -> tuple[Any, ...]:
        return ShardMatching, (self.shard, self.parts)

    def _ask(self, block: int, question: Callable[[Matching], Any]) -> Reply:
        def ask_on(machine: Machine) -> Any:
            key = (block, machine.backend)
            with device.own_stream() if machine.backend == "cuda" else nullcontext():
                matching = self.kept.get(key) or self.shard.aligner(block, machine).match(self.parts[block])
                if key in self.shard.kept:
                    self.kept[key] = matching
                return question(matching)

        return self.shard.machine.reply(ask_on)

    def costs(self, block: int, references: References, digest: Digest | None) -> Reply:
        return self._ask(block, lambda matching: matching.costs(references, digest))

    def map(self, block: int, function: Callable[[Batch], Any], references: Onto) -> Reply:
        return self._ask(block, lambda matching: list(matching.map(function, references)))

    def total(self, function: Callable[[Batch], LabelSums], references: Onto) -> Reply:
        return reduce(Reply.plus, (self._ask(block, lambda m: m.total(function, references)) for block in self.parts))

    def sums(self, references: References, active: np.ndarray | None) -> Reply:
        """Blocks with no active reference are not even read; a shard with none gives 0."""
        channels = len(self.shard.frame.origin)

        def fetched(matching: Matching) -> Sums:
            samples, counts, limbs = matching.sums(references, active)
            return Sums(to_host(samples)[:, :channels], to_host(counts), limbs)

        busy = [
            block
            for block, part in self.parts.items()
            if active is None or active.reshape(-1, part.copies).max(axis=1)[part.labels].any()
        ]
        return reduce(Reply.plus, (self._ask(block, fetched) for block in busy), Reply(0, frozenset()))


def prepared_bytes(data: Trajectories, frame: Frame) -> int:
    return int(data.lengths.sum()) * len(data.channels) * frame.dtype.itemsize


def deal(data: Trajectories, slots: list[Slot], itemsize: int) -> list[tuple[Slot, list[np.ndarray]]]:
    """Each slot's blocks of rows: its share of the samples, in the order in which they are stored."""
    order = data.reading_order()
    ends = np.cumsum(data.lengths[order])
    shares = np.cumsum([slot.share for slot in slots])
    cuts = np.searchsorted(ends, ends[-1] * shares[:-1] / shares[-1])
    dealt = []
    for slot, rows in zip(slots, np.split(order, cuts), strict=True):
        size = min(BLOCK_BYTES[slot.machine.backend], slot.machine.memory_limit // (8 * max(slot.machine.jobs, 2)))
        if len(rows):
            dealt.append((slot, data.blocks(size // (itemsize * len(data.channels)), rows)))
    return dealt


class ChunkedAligner(Aligner):
    def __init__(self, data: Trajectories, frame: Frame, workers: Workers) -> None:
        self.frame = frame
        self.lengths = data.lengths
        self.reach = frame.reach(data.bounds)
        self.workers = workers
        dealt = deal(data, workers.slots, frame.dtype.itemsize)
        name = uuid.uuid4().hex
        self.backend = named(slot.machine.backend for slot, _ in dealt)  # until some have answered
        self._ran = set[str]()
        self.block_of = np.empty(len(data), np.int32)
        self.row_in_block = np.empty(len(data), np.int32)
        self.shards = list[tuple[Slot, Handle]]()
        self.blocks = list[tuple[int, int]]()
        for slot, blocks in dealt:
            for block, rows in enumerate(blocks):
                self.block_of[rows] = len(self.blocks)
                self.row_in_block[rows] = np.arange(len(rows))
                self.blocks.append((len(self.shards), block))
            shard = Shard([data.take(rows) for rows in blocks], frame, slot.machine, name)
            self.shards.append((slot, workers.place(slot, _itself, shard)))

    def match(self, assignment: Assignment) -> Matching:
        return ChunkedMatching(self, assignment)

    def answer_in(self, reply: Reply) -> Any:
        """Note where it was worked out."""
        self._ran |= reply.backends
        self.backend = named(self._ran) or self.backend
        return reply.answer


def _itself(shard: Shard) -> Shard:
    return shard


class _BlockCall(NamedTuple):
    """Where to ask about one block, and which members the answer is for."""

    slot: Slot
    matching: Handle
    block: int
    members: np.ndarray


class ChunkedMatching(Matching):
    def __init__(self, aligner: ChunkedAligner, assignment: Assignment) -> None:
        self.aligner = aligner
        self.workers = aligner.workers
        self.count = len(assignment.rows)
        blocks = aligner.block_of[assignment.rows]
        order = np.argsort(blocks, kind="stable")
        places: dict[int, dict[int, np.ndarray]] = {}
        for members in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
            shard, block = aligner.blocks[blocks[members[0]]]
            places.setdefault(shard, {})[block] = members
        self.handles = []
        queues = []
        for shard, own in places.items():
            slot, handle = aligner.shards[shard]
            parts = {block: assignment.take(members, aligner.row_in_block) for block, members in own.items()}
            matching = self.workers.place(slot, partial(ShardMatching, parts=parts), handle)
            self.handles.append((slot, matching))
            queues.append([_BlockCall(slot, matching, block, members) for block, members in own.items()])
        # The shards take turns, so that a few calls at a time keep every worker busy.
        self.calls = [call for turn in zip_longest(*queues) for call in turn if call]

    def _each_block(self, function: Callable[..., Any], *shared: Any) -> Iterator[tuple[np.ndarray, Any]]:
        calls = [(call.slot, call.matching, call.block) for call in self.calls]
        answers = map(self.aligner.answer_in, self.workers.stream(function, calls, *shared))
        for done, (call, answer) in enumerate(zip(self.calls, answers, strict=True), 1):
            reporting.report("Blocks", done, len(self.calls))
            yield call.members, answer

    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        costs = None
        for members, answer in self._each_block(ShardMatching.costs, references, digest):
            if costs is None:
                costs = np.empty((self.count, *answer.shape[1:]), answer.dtype)
            costs[members] = answer
        assert costs is not None
        return costs

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        return self.aligner.answer_in(self.workers.total(ShardMatching.sums, self.handles, references, active))

    def map(self, function: Callable[[Batch], Any], references: Onto = None) -> Iterator[tuple[np.ndarray, Any]]:
        for members, answers in self._each_block(ShardMatching.map, function, references):
            for places, answer in answers:
                yield members[places], answer

    def total(self, function: Callable[[Batch], LabelSums], references: Onto = None) -> np.ndarray:
        return self.aligner.answer_in(self.workers.total(ShardMatching.total, self.handles, function, references))
