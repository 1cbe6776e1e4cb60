"""Keeps samples, nodes and sums on the device, and launches the kernels over them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gputraj.alignment.frame import SPARE_SAMPLES
from gputraj.alignment.neighbourhoods import Layout, record_width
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
    require_feasible,
)
from gputraj.alignment.tallies import Cheapest, Tally
from gputraj.alignment.templates import Templates
from gputraj.backends.cpu.elastic.space import numbers_needed
from gputraj.backends.cuda import device
from gputraj.backends.cuda.failures import CardError
from gputraj.backends.cuda.launcher import Launcher
from gputraj.backends.cuda.members import Catalogue, SortedMembers
from gputraj.backends.cuda.plan import WARP, Work
from gputraj.backends.cuda.tallies import Aligned, add_up
from gputraj.backends.members import place_blocks
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.support import threads
from gputraj.support.compiled.exact import LIMBS

_MAPPED_MEMBERS = 2**11
_MOST_SLOPED_CELLS = 9e12  # beyond, the CPU's float64 rounds a slope's edge, and the GPU's integers do not
_BLOCK = 256
_RUN = 32  # jobs that a thread adds up between atomics


class _DeviceLayout(NamedTuple):
    starts: Native
    limits: Native
    rules: Native
    profiles: Native
    steps: Native
    all_active: Native


class _Jobs(NamedTuple):
    """The alignments of one launch, under the names that the kernels give these arguments."""

    members: Native
    member_count: int
    copies: int
    first_job: int
    jobs: int
    starts: Native
    active: Native
    most_nodes: int


class _Launched(NamedTuple):
    """One launch of the alignment kernel, whose outputs last until the next."""

    members: slice
    jobs: _Jobs
    costs: Native
    paths: Native


class CudaAligner(Aligner):
    backend = "cuda"

    def __init__(self, data: Trajectories, launcher: Launcher, jobs: int = 1) -> None:
        frame = launcher.frame
        self.launcher = launcher
        self.frame = frame
        self.lengths = data.lengths
        self.reach = frame.reach(data.bounds)
        self.jobs = jobs
        self.cupy = device.arrays()
        self.channels = len(frame.origin)
        self.data = data
        self.samples = self.cupy.zeros((int(data.lengths.sum()) + SPARE_SAMPLES, self.channels), frame.dtype)
        self._layouts = WeakKeyDictionary[Layout, _DeviceLayout]()
        # Block by block, so that the host never holds a second copy; threads read ahead of the upload.
        blocks, starts = place_blocks(data)
        self.catalogue = Catalogue.of(starts, data.lengths)
        prepared = threads.stream(lambda block: frame.prepare(data.take(block.rows)), blocks, min(jobs, 4))
        for block, samples in zip(blocks, prepared, strict=True):
            self.samples[block.place].set(samples[:-SPARE_SAMPLES])

    def match(self, assignment: Assignment) -> Matching:
        return CudaMatching(self, assignment)

    def upload(self, layout: Layout) -> _DeviceLayout:
        if layout not in self._layouts:
            self._layouts[layout] = _DeviceLayout(
                starts=self.cupy.asarray(layout.starts),
                limits=self.cupy.asarray(layout.limits_in(self.frame)),
                rules=self.cupy.asarray(layout.rules),
                profiles=self.cupy.asarray(layout.profiles),
                steps=self.cupy.asarray(layout.steps),
                all_active=self.cupy.asarray(np.ones(len(layout), bool)),
            )
        return self._layouts[layout]

    def _curves(self, nodes: Native, layout: Layout) -> dict[str, Any]:
        """The arguments that both kernels in nodes.cu take."""
        uploaded = self.upload(layout)
        return {
            "nodes": self.cupy.asarray(nodes, np.float64, order="C"),
            "total": len(nodes),
            "starts": uploaded.starts,
            "references": len(layout),
            "rules": uploaded.rules,
            "profiles": uploaded.profiles,
        }

    def references(self, nodes: Native, layout: Layout) -> References:
        records = self.cupy.zeros((len(nodes), record_width(self.channels)), self.frame.dtype)
        curves = self._curves(nodes, layout)
        self.launcher.kernel("blend").launch(len(nodes), _BLOCK, **curves, grid=self.frame.grid, records=records)
        return References(records, layout)

    def update(self, nodes: Native, sums: Sums, layout: Layout, assignment: Assignment) -> Native:
        moved = self.cupy.empty(nodes.shape, np.float64)
        self.launcher.kernel("move_nodes").launch(
            threads=len(nodes) * self.channels,
            block=_BLOCK,
            **self._curves(nodes, layout),
            steps=self.upload(layout).steps,
            sums=self.cupy.asarray(sums.samples),
            counts=self.cupy.asarray(sums.counts),
            ratios=self.cupy.asarray(assignment.ratios),
            moved=moved,
        )
        return moved


class CudaMatching(Matching):
    def __init__(self, aligner: CudaAligner, assignment: Assignment) -> None:
        self.aligner = aligner
        self.assignment = assignment
        self.cupy = aligner.cupy
        self.launcher = aligner.launcher
        self.members = SortedMembers(aligner.catalogue, assignment)
        self.units = self.cupy.asarray(assignment.units)

    def _align(self, references: References, active: Native, placed: Native = None) -> Iterator[_Launched]:
        """Launch batch after batch. Costs go to `placed` if it is given; if not, paths are traced too."""
        aligner = self.aligner
        layout = references.layout
        dtype = aligner.frame.dtype
        uploaded = aligner.upload(layout)
        records = self.cupy.asarray(references.records)
        copies = self.assignment.copies
        traced = placed is None
        for members, longest in self.members.classes:
            require_feasible(longest, layout.largest, layout.widest_band, traced)
            if layout.sloped and longest * layout.largest > _MOST_SLOPED_CELLS:
                raise CardError(f"the GPU takes itakura only up to {_MOST_SLOPED_CELLS:.0e} cells in one alignment")
            count = members.stop - members.start
            work = Work(
                jobs=count * copies,
                length=longest,
                nodes=layout.largest,
                channels=aligner.channels,
                itemsize=dtype.itemsize,
                traced=traced,
                banded=layout.banded,
                charged=layout.charged,
            )
            chosen = self.launcher.plan(work)
            rows = self.cupy.empty(chosen.blocks(chosen.jobs) * chosen.block_rows, dtype)
            bits = self.cupy.empty(chosen.blocks(chosen.jobs) * chosen.block_bits, np.uint32)
            costs = self.cupy.empty(chosen.jobs, dtype) if traced else placed
            paths = self.cupy.empty((chosen.jobs if traced else 0, layout.largest), np.int32)
            for first in range(0, work.jobs, chosen.jobs):
                jobs = _Jobs(
                    members=self.members.table[members],
                    member_count=count,
                    copies=copies,
                    first_job=first,
                    jobs=min(chosen.jobs, work.jobs - first),
                    starts=uploaded.starts,
                    active=active,
                    most_nodes=layout.largest,
                )
                self.launcher.align(
                    chosen,
                    **jobs._asdict(),
                    samples=aligner.samples,
                    records=records,
                    limits=uploaded.limits,
                    rows=rows,
                    all_bits=bits,
                    placed=not traced,
                    costs=costs,
                    paths=paths,
                )
                yield _Launched(members, jobs, costs, paths)

    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        costs = self.cupy.empty((len(self.members), self.assignment.copies), self.aligner.frame.dtype)
        for _ in self._align(references, self.aligner.upload(references.layout).all_active, costs):
            pass
        if isinstance(digest, Cheapest):
            return digest(costs, self.cupy).get()
        return digest(costs.get()) if digest else costs.get()

    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        aligner = self.aligner
        layout = references.layout
        nodes = len(references.records)
        flags = aligner.upload(layout).all_active if active is None or active.all() else self.cupy.asarray(active)
        sums = self.cupy.zeros((nodes, aligner.channels), np.int64)
        counts = self.cupy.zeros(nodes, np.int64)
        limbs = self.cupy.zeros((len(layout), LIMBS), np.int64)
        for launched in self._align(references, flags):
            runs = -(-launched.jobs.jobs // _RUN)
            shared = {**launched.jobs._asdict(), "run": _RUN, "weights": self.members.weights[launched.members]}
            self.launcher.kernel("add_samples").launch(
                threads=runs * layout.largest * (aligner.channels + 1),
                block=_BLOCK,
                **shared,
                units=self.units,
                samples=aligner.samples,
                paths=launched.paths,
                sums=sums,
                counts=counts,
            )
            self.launcher.kernel("add_costs").launch(runs, WARP, **shared, costs=launched.costs, limbs=limbs)
        return Sums(sums, counts, limbs.get())

    def _map_on_host(
        self, function: Callable[[Batch], Any], places: np.ndarray, **found: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """Run the function over some members, with the fields of `Batch` that their alignment `found`."""
        aligner = self.aligner
        assignment = self.assignment

        def run_on(run: np.ndarray) -> tuple[np.ndarray, Any]:
            own = places[run]
            part = aligner.data.take(assignment.rows[own])
            batch = Batch(
                samples=aligner.frame.prepare(part),
                starts=offsets_of(part.lengths)[:-1],
                lengths=part.lengths,
                labels=assignment.labels[own],
                weights=assignment.weights[own],
                **{name: values[run] for name, values in found.items()},
            )
            return own, function(batch)

        # In the order of their rows, so that an archive's chunks are read once.
        runs = np.array_split(np.argsort(assignment.rows[places]), -(-len(places) // _MAPPED_MEMBERS))
        return threads.stream(run_on, runs, aligner.jobs)

    def _warped(self, templates: Templates) -> Iterator[Aligned]:
        frame = self.aligner.frame
        grid = templates.grid
        own_scratch = numbers_needed(grid, frame.steering)  # a thread's numbers are laid out as a lane's are
        own_bytes = (own_scratch + grid + 1) * frame.dtype.itemsize
        at_once = min(self.launcher.elastic_members(grid, own_bytes), -(-len(self.members) // WARP) * WARP)
        uploaded = {name: self.cupy.asarray(array) for name, array in templates._asdict().items()}
        scratch = self.cupy.empty(at_once * own_scratch, frame.dtype)
        positions = self.cupy.empty((at_once, grid), frame.dtype)
        misfits = self.cupy.empty(at_once, frame.dtype)
        for first in range(0, len(self.members), at_once):
            count = min(at_once, len(self.members) - first)
            run = slice(first, first + count)
            self.launcher.kernel("warp_members").launch(
                threads=count,
                block=WARP,
                members=self.members.table[run],
                count=count,
                samples=self.aligner.samples,
                grid=grid,
                wave_count=len(templates.projection),
                **uploaded,
                scratch=scratch,
                own_scratch=own_scratch,
                positions=positions,
                misfits=misfits,
            )
            yield Aligned(run, misfits[:count], positions[:count])

    def _traced(self, references: References) -> Iterator[Aligned]:
        for launched in self._align(references, self.aligner.upload(references.layout).all_active):
            first = launched.members.start + launched.jobs.first_job
            count = launched.jobs.jobs
            yield Aligned(slice(first, first + count), launched.costs[:count], launched.paths[:count])

    def _aligned(self, references: Onto) -> Iterator[Aligned]:
        if isinstance(references, Templates):
            return self._warped(references)
        if isinstance(references, References):
            return self._traced(references)
        nothing = self.cupy.empty((len(self.members), 0), self.aligner.frame.dtype)
        return iter([Aligned(slice(0, len(self.members)), nothing, nothing)])

    def map(self, function: Callable[[Batch], Any], references: Onto = None) -> Iterator[tuple[np.ndarray, Any]]:
        """Paths and warps are found on the device; the function runs on the host's threads."""
        if references is None:
            yield from self._map_on_host(function, self.members.places)
            return
        field = "warps" if isinstance(references, Templates) else "paths"
        for run in self._aligned(references):
            found = {"costs": run.costs.get(), field: run.found.get()}
            yield from self._map_on_host(function, self.members.places[run.members], **found)

    def total(self, function: Callable[[Batch], np.ndarray], references: Onto = None) -> np.ndarray:
        if isinstance(function, Tally):
            return add_up(function, self._aligned(references), self.members, self.aligner.samples, self.launcher)
        return super().total(function, references)
