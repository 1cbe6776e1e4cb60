"""Keeps samples and nodes on the device."""

from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gputraj.alignment.frame import SPARE_SAMPLES
from gputraj.alignment.neighbourhoods import Layout, record_width
from gputraj.alignment.protocol import (
    Aligner,
    Assignment,
    Matching,
    Native,
    References,
    Sums,
)
from gputraj.alignment.selection import Selection
from gputraj.backends.cuda import device
from gputraj.backends.cuda.launcher import Launcher
from gputraj.backends.cuda.matching import CudaMatching
from gputraj.backends.cuda.members import Catalogue, SortedMembers
from gputraj.backends.cuda.selection import CudaSelection
from gputraj.backends.members import Block, place_blocks
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories
from gputraj.support import threads

_BLOCK = 256


class _DeviceLayout(NamedTuple):
    starts: Native
    limits: Native
    rules: Native
    profiles: Native
    steps: Native
    all_active: Native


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
        blocks, starts = place_blocks(data)
        self.catalogue = Catalogue.of(starts, data.lengths)
        if data.on_device:
            self._prepare_here(blocks)
        else:
            self._upload_samples(blocks)

    def _upload_samples(self, blocks: list[Block]) -> None:
        """Block by block, so that the host never holds a second copy. Threads read ahead of the upload."""
        reading = min(self.jobs, 4)
        prepared = threads.stream(lambda block: self.frame.prepare(self.data.take(block.rows)), blocks, reading)
        for block, samples in zip(blocks, prepared, strict=True):
            self.samples[block.place].set(samples[:-SPARE_SAMPLES])

    def _prepare_here(self, blocks: list[Block]) -> None:
        """As `Frame.prepare` does. The scale and the grid are powers of two, so their order changes no bit."""
        grid = self.frame.grid
        for block in blocks:
            self.samples[block.place] = self.cupy.rint(self.entered(self.data.take(block.rows)) / grid) * grid

    def entered(self, curves: Trajectories) -> Native:
        if not curves.on_device:
            return super().entered(curves)
        return (curves.device_points() - self.cupy.asarray(self.frame.origin)) * self.frame.scale

    def match(self, assignment: Assignment) -> Matching:
        return CudaMatching(self, assignment, SortedMembers(self.catalogue, assignment))

    def select(self, groups: Groups, copies: int = 1) -> Selection:
        return CudaSelection(self, groups, copies)

    @cached_property
    def uploaded_reach(self) -> Native:
        return self.cupy.asarray(self.reach)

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
