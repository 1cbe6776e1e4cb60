"""Keeps samples, nodes and sums on the device, and launches the kernels over them."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy import float64, int32, int64

from gputraj.alignment.frame import SPARE_SAMPLES, Frame
from gputraj.alignment.neighbourhoods import Layout, record_width
from gputraj.alignment.protocol import (
    Aligner,
    Assignment,
    Batch,
    Digest,
    Matching,
    Native,
    References,
    Sums,
    require_feasible,
)
from gputraj.backends.cuda import device
from gputraj.backends.cuda.plan import plan
from gputraj.backends.members import member_table, place_blocks
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.support import threads
from gputraj.support.compiled.exact import LIMBS

MOST_SCRATCH = 2**33
_MAPPED_MEMBERS = 2**11
_BLOCK = 256
_RUN = 32  # jobs that a thread adds up between atomics


class _DeviceLayout(NamedTuple):
    starts: Native
    bands: Native
    rules: Native
    profiles: Native
    steps: Native
    all_active: Native


class _Launched(NamedTuple):
    """One launch of the alignment kernel, whose outputs last until the next."""

    members: slice
    first: int
    size: int
    jobs: tuple[Any, ...]  # the arguments that every kernel over these jobs starts with
    costs: Native
    paths: Native


class CudaAligner(Aligner):
    backend = "cuda"

    def __init__(self, data: Trajectories, frame: Frame, jobs: int = 1) -> None:
        self.frame, self.lengths, self.reach, self.jobs = frame, data.lengths, frame.reach(data.bounds), jobs
        self.cupy, self.channels, self.data = device.arrays(), len(frame.origin), data
        self.samples = self.cupy.zeros((int(data.lengths.sum()) + SPARE_SAMPLES, self.channels), frame.dtype)
        self._layouts = WeakKeyDictionary[Layout, _DeviceLayout]()
        # Block by block, so that the host never holds a second copy; threads read ahead of the upload.
        blocks, self.starts = place_blocks(data)
        prepared = threads.stream(lambda block: frame.prepare(data.take(block[0])), blocks, min(jobs, 4))
        for (_, place), samples in zip(blocks, prepared, strict=True):
            self.samples[place].set(samples[:-SPARE_SAMPLES])

    def match(self, assignment: Assignment) -> Matching:
        return CudaMatching(self, assignment)

    def kernel(self, name: str, variant: device.Variant | None = None) -> Any:
        return device.kernel(name, self.frame.dtype, self.channels, variant)

    def upload(self, layout: Layout) -> _DeviceLayout:
        if layout not in self._layouts:
            parts = (
                layout.starts,
                layout.limits,
                layout.rules,
                layout.profiles,
                layout.steps,
                np.ones(len(layout), bool),
            )
            self._layouts[layout] = _DeviceLayout(*map(self.cupy.asarray, parts))
        return self._layouts[layout]

    def _curves(self, nodes: Native, layout: Layout) -> tuple[Any, ...]:
        """The arguments that both kernels in nodes.cu start with."""
        shapes, resident = self.upload(layout), self.cupy.asarray(nodes, float64, order="C")
        return resident, int64(len(nodes)), shapes.starts, int32(len(layout)), shapes.rules, shapes.profiles

    def references(self, nodes: Native, layout: Layout) -> References:
        records = self.cupy.zeros((len(nodes), record_width(self.channels)), self.frame.dtype)
        curves = self._curves(nodes, layout)
        device.launch(self.kernel("blend"), len(nodes), _BLOCK, *curves, float64(self.frame.grid), records)
        return References(records, layout)

    def update(self, nodes: Native, sums: Sums, layout: Layout, assignment: Assignment) -> Native:
        moved, ratios = self.cupy.empty(nodes.shape, float64), self.cupy.asarray(assignment.ratios)
        totals = self.upload(layout).steps, sums.samples, sums.counts, ratios
        curves = self._curves(nodes, layout)
        device.launch(self.kernel("move_nodes"), len(nodes) * self.channels, _BLOCK, *curves, *totals, moved)
        return moved


class CudaMatching(Matching):
    def __init__(self, aligner: CudaAligner, assignment: Assignment) -> None:
        self.aligner, self.assignment, self.cupy = aligner, assignment, aligner.cupy
        lengths = aligner.lengths[assignment.rows]
        # Lengths within a factor of 8 share a kernel and a scratch size. Within such a class, a warp's threads
        # should share a reference and have like lengths, and the longest should start first.
        classes = np.frexp(lengths)[1] // 3
        self.order = np.lexsort((-lengths, assignment.labels, -classes))
        cuts = [0, *(np.flatnonzero(np.diff(classes[self.order])) + 1).tolist(), len(lengths)]
        self.classes = [(slice(a, b), int(lengths[self.order[a:b]].max())) for a, b in pairwise(cuts)]
        self.members = self.cupy.asarray(member_table(assignment, aligner.starts, aligner.lengths, self.order))
        self.weights, self.units = (
            self.cupy.asarray(assignment.weights[self.order]),
            self.cupy.asarray(assignment.units),
        )
        # Up to three threads hold scratch at once, beside the half of the card that keeps samples.
        self.memory, self.processors = min(device.free_bytes() // 8, MOST_SCRATCH), device.processors()

    def _align(self, references: References, flags: Native, placed: Native = None) -> Iterator[_Launched]:
        """Launch batch after batch. Costs go to `placed` if it is given; if not, paths are traced too."""
        aligner, layout, cupy, dtype = self.aligner, references.layout, self.cupy, self.aligner.frame.dtype
        shapes, records, copies = aligner.upload(layout), cupy.asarray(references.records), self.assignment.copies
        traced, banded = placed is None, bool((layout.limits != (1, 0)).any())
        for members, longest in self.classes:
            require_feasible(longest, layout.largest, layout.widest_band, traced)
            count = members.stop - members.start
            work = count * copies, longest, layout.largest, aligner.channels, dtype.itemsize
            chosen = plan(*work, traced, banded, self.processors, self.memory)
            rows = cupy.empty(chosen.blocks(chosen.jobs) * chosen.block_rows, dtype)
            bits = cupy.empty(chosen.blocks(chosen.jobs) * chosen.block_bits, np.uint32)
            costs = cupy.empty(chosen.jobs, dtype) if traced else placed
            paths = cupy.empty((chosen.jobs * traced, layout.largest), int32)
            for first in range(0, count * copies, chosen.jobs):
                size = min(chosen.jobs, count * copies - first)
                jobs = self.members[members], int32(count), int32(copies), int64(first), int32(size)
                device.launch(
                    aligner.kernel("align", chosen.variant), size * chosen.variant.team, chosen.block, *jobs,
                    shapes.starts, flags, int32(layout.largest), aligner.samples, records, shapes.bands,
                    rows, bits, int64(chosen.block_bits), int32(not traced), costs, paths,
                )  # fmt: skip
                yield _Launched(members, first, size, jobs, costs, paths)

    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        costs = self.cupy.empty((len(self.order), self.assignment.copies), self.aligner.frame.dtype)
        for _ in self._align(references, self.aligner.upload(references.layout).all_active, costs):
            pass
        return digest(costs.get()) if digest else costs.get()

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        aligner, layout, nodes = self.aligner, references.layout, len(references.records)
        shapes = aligner.upload(layout)
        flags = shapes.all_active if active is None or active.all() else self.cupy.asarray(active)
        sums, counts, limbs = (
            self.cupy.zeros(s, int64) for s in ((nodes, aligner.channels), nodes, (len(layout), LIMBS))
        )
        for batch in self._align(references, flags):
            runs, weights = -(-batch.size // _RUN), self.weights[batch.members]
            device.launch(
                aligner.kernel("add_samples"), runs * layout.largest * (aligner.channels + 1), _BLOCK, *batch.jobs,
                shapes.starts, flags, int32(layout.largest), int32(_RUN), weights, self.units, aligner.samples,
                batch.paths, sums, counts,
            )  # fmt: skip
            device.launch(
                aligner.kernel("add_costs"), runs, 32, *batch.jobs, flags, int32(_RUN), weights, batch.costs, limbs
            )
        return Sums(sums, counts, limbs.get())

    def map(
        self, function: Callable[[Batch], Any], references: References | None = None
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """Paths are found on the device; the function runs on the host's threads."""
        aligner, assignment = self.aligner, self.assignment

        def run_on(places: np.ndarray, costs: np.ndarray, paths: np.ndarray) -> tuple[np.ndarray, Any]:
            part = aligner.data.take(assignment.rows[places])
            samples, starts = aligner.frame.prepare(part), offsets_of(part.lengths)[:-1]
            labels, weights = assignment.labels[places], assignment.weights[places]
            return places, function(Batch(samples, starts, part.lengths, labels, weights, costs, paths))

        def run_all(places: np.ndarray, costs: np.ndarray, paths: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
            # In the order of their rows, so that an archive's chunks are read once.
            runs = np.array_split(np.argsort(assignment.rows[places]), -(-len(places) // _MAPPED_MEMBERS))
            found = [run if references else run[:0] for run in runs]
            parts = [(places[run], costs[some], paths[some]) for run, some in zip(runs, found, strict=True)]
            return threads.stream(lambda part: run_on(*part), parts, aligner.jobs)

        if references is None:
            yield from run_all(self.order, np.empty(0, aligner.frame.dtype), np.empty((0, 0), int32))
            return
        for batch in self._align(references, aligner.upload(references.layout).all_active):
            places = self.order[batch.members][batch.first : batch.first + batch.size]
            yield from run_all(places, batch.costs[: batch.size].get(), batch.paths[: batch.size].get())
