"""Launches the alignment kernels over the members of an assignment."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gputraj.alignment.protocol import (
    Assignment,
    Batch,
    Digest,
    LabelSums,
    Matching,
    Native,
    Onto,
    References,
    Sums,
    require_feasible,
)
from gputraj.alignment.selection import Cheapest
from gputraj.alignment.tallies import Tally
from gputraj.alignment.templates import Templates
from gputraj.backends.cpu.elastic.space import numbers_needed
from gputraj.backends.cuda.failures import CardError
from gputraj.backends.cuda.members import SortedMembers
from gputraj.backends.cuda.plan import WARP, Work, skipping_pays
from gputraj.backends.cuda.tallies import Aligned, add_up
from gputraj.data.trajectories import offsets_of
from gputraj.support import threads
from gputraj.support.compiled.exact import LIMBS

if TYPE_CHECKING:
    from gputraj.backends.cuda.aligner import CudaAligner

_MAPPED_MEMBERS = 2**11
_MOST_SLOPED_CELLS = 9e12  # beyond, the CPU's float64 rounds a slope's edge, and the GPU's integers do not
_BLOCK = 256
_RUN = 32  # jobs that a thread adds up between atomics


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


class _Bounds(NamedTuple):
    """Above which costs are not wanted, as the kernel takes them."""

    rivals: int  # the copies that share one; 0 if all costs are wanted
    bounds: Native  # (members, copies / rivals)


class CudaMatching(Matching):
    def __init__(self, aligner: CudaAligner, assignment: Assignment, members: SortedMembers) -> None:
        self.aligner = aligner
        self.assignment = assignment
        self.cupy = aligner.cupy
        self.launcher = aligner.launcher
        self.members = members
        self.units = self.cupy.asarray(assignment.units)
        self._kept_warps: tuple[Templates, Aligned] | None = None

    def _bounds(self, references: References, traced: bool) -> _Bounds:
        dtype = self.aligner.frame.dtype
        count = len(self.members)
        rivals = self.assignment.rivals
        if rivals > 1 and not traced:
            return _Bounds(rivals, self.cupy.full((count, self.assignment.copies // rivals), np.inf, dtype))
        if references.ceilings is not None and not traced:
            return _Bounds(1, self.cupy.tile(self.cupy.asarray(references.ceilings, dtype), count))
        return _Bounds(0, self.cupy.empty(0, dtype))

    def _align(self, references: References, active: Native, placed: Native = None) -> Iterator[_Launched]:
        """Launch batch after batch. Costs go to `placed` if it is given; if not, paths are traced too."""
        aligner = self.aligner
        layout = references.layout
        dtype = aligner.frame.dtype
        uploaded = aligner.upload(layout)
        records = self.cupy.asarray(references.records)
        copies = self.assignment.copies
        traced = placed is None
        bounds = self._bounds(references, traced)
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
                skipping=skipping_pays(aligner.frame.steering, layout.largest, bounded=bounds.rivals > 0),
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
                    **bounds._asdict(),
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

    def costs_on_device(self, references: References) -> Native:
        costs = self.cupy.empty((len(self.members), self.assignment.copies), self.aligner.frame.dtype)
        for _ in self._align(references, self.aligner.upload(references.layout).all_active, costs):
            pass
        return costs

    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        costs = self.costs_on_device(references)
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
        if self._kept_warps and self._kept_warps[0] is templates:
            yield self._kept_warps[1]
            return
        own_scratch = numbers_needed(grid, frame.steering)  # a thread's numbers are laid out as a lane's are
        own_bytes = (own_scratch + grid + 1) * frame.dtype.itemsize
        at_once = min(self.launcher.elastic_members(grid, own_bytes), -(-len(self.members) // WARP) * WARP)
        uploaded = {name: self.cupy.asarray(array) for name, array in templates._asdict().items()}
        scratch = self.cupy.empty(at_once * own_scratch, frame.dtype)
        # A mean asks for the same warps twice. They are kept where they are small beside the samples.
        keeps = 4 * len(self.members) * grid <= self.aligner.samples.size
        positions = self.cupy.empty((len(self.members) if keeps else at_once, grid), frame.dtype)
        misfits = self.cupy.empty(len(positions), frame.dtype)
        for first in range(0, len(self.members), at_once):
            count = min(at_once, len(self.members) - first)
            run = slice(first, first + count)
            written = run if keeps else slice(0, count)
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
                positions=positions[written],
                misfits=misfits[written],
            )
            yield Aligned(run, misfits[written], positions[written])
        if keeps:
            self._kept_warps = templates, Aligned(slice(0, len(self.members)), misfits, positions)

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

    def total(self, function: Callable[[Batch], LabelSums], references: Onto = None) -> np.ndarray:
        if isinstance(function, Tally):
            return add_up(function, self._aligned(references), self.members, self.aligner.samples, self.launcher)
        return super().total(function, references)
