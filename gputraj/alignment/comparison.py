"""Trajectories laid onto finished curves, in the way of the method that made the curves."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gputraj.alignment.deviations import Curves, measure
from gputraj.alignment.misfits import matched_misfits, timed_misfits
from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.protocol import Aligner, Batch, Matching, Onto
from gputraj.alignment.templates import Templates
from gputraj.alignment.timed import matched_positions, measure_at, read_warps
from gputraj.alignment.warping import Warping
from gputraj.data.groups import Groups


def even_positions(lengths: np.ndarray, points: int) -> np.ndarray:
    """(members, points), in samples: evenly spaced from the first to the last. A single point is in the middle."""
    lasts = lengths[:, None] - 1
    return lasts / 2 if points == 1 else np.arange(points) * lasts / (points - 1)


def warped_positions(batch: Batch, nodes: np.ndarray) -> np.ndarray:
    """(members, nodes), in samples. `nodes` has the place of each label's nodes on its template's grid."""
    positions = np.empty((len(batch.labels), nodes.shape[1]))
    read_warps(batch.warps, batch.labels, batch.lengths, nodes, positions)
    return positions


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """A curve for each label. Its methods run beside the data, on a batch at a time."""

    curves: Curves
    closed: bool

    @abstractmethod
    def positions(self, batch: Batch) -> np.ndarray:
        """(members, nodes): where, in its own samples, each passes each node."""

    @abstractmethod
    def deviations(self, batch: Batch) -> np.ndarray:
        """A row for each member, which `deviations.parts` takes apart."""

    @abstractmethod
    def misfits(self, batch: Batch) -> np.ndarray:
        """A row for each member, with the columns of `misfits.MISFITS`."""

    def phases(self, batch: Batch) -> np.ndarray:
        """The positions, from 0 to 1."""
        return self.positions(batch) / np.maximum(batch.lengths - 1, 1)[:, None]


class Matched(Target):
    """By DTW: a node stands for the samples that the path matches to it."""

    def positions(self, batch: Batch) -> np.ndarray:
        return matched_positions(batch.paths, batch.lengths)

    def deviations(self, batch: Batch) -> np.ndarray:
        return measure(batch.samples, batch.starts, batch.lengths, batch.labels, batch.paths, self.curves, self.closed)

    def misfits(self, batch: Batch) -> np.ndarray:
        return matched_misfits(batch, self.curves.nodes)


@dataclass(frozen=True, eq=False)
class Timed(Target):
    """Each trajectory is read once at each node: at its elastic warp, or evenly if there are no `nodes_on_grid`."""

    nodes_on_grid: np.ndarray | None

    def positions(self, batch: Batch) -> np.ndarray:
        if self.nodes_on_grid is None:
            return even_positions(batch.lengths, self.curves.nodes.shape[1])
        return warped_positions(batch, self.nodes_on_grid)

    def phases(self, batch: Batch) -> np.ndarray:
        """A single sample has no timing of its own, so it counts as keeping an even pace."""
        phases = super().phases(batch)
        phases[batch.lengths == 1] = np.linspace(0, 1, phases.shape[1])
        return phases

    def deviations(self, batch: Batch) -> np.ndarray:
        return measure_at(batch, self.positions(batch), self.curves)

    def misfits(self, batch: Batch) -> np.ndarray:
        return timed_misfits(batch, self.positions(batch), self.curves.nodes)


class Comparison(NamedTuple):
    """Groups, each laid onto its own of some equally long curves."""

    aligner: Aligner
    groups: Groups
    target: Target
    matching: Matching
    references: Onto

    @staticmethod
    def matched(aligner: Aligner, groups: Groups, nodes: np.ndarray, closed: bool, warping: Warping) -> "Comparison":
        """By plain DTW. `nodes` is (groups, nodes, channels), in the aligner's frame."""
        layout = Layout.of([Shape(nodes.shape[1], warping=warping)], groups.count)
        references = aligner.references(nodes.reshape(-1, nodes.shape[2]), layout)
        target = Matched(Curves.of(nodes, closed), closed)
        return Comparison(aligner, groups, target, aligner.match(aligner.assign_groups(groups)), references)

    @staticmethod
    def timed(
        aligner: Aligner,
        groups: Groups,
        nodes: np.ndarray,
        closed: bool,
        templates: Templates | None = None,
        nodes_on_grid: np.ndarray | None = None,
    ) -> "Comparison":
        """By elastic warps onto the templates; with none, evenly in time."""
        target = Timed(Curves.in_time(nodes, closed), closed, nodes_on_grid)
        return Comparison(aligner, groups, target, aligner.match(aligner.assign_groups(groups)), templates)

    def each_member(self, function: Callable[[Batch, Target], np.ndarray], *shape: int) -> np.ndarray:
        """The answers of a picklable function, which gives one of this shape for each member of a batch."""
        answers = np.empty((len(self.groups.rows), *shape))
        for members, answer in self.matching.map(partial(_in_runs, function, self.target, shape), self.references):
            answers[members] = answer
        return answers


def _in_runs(
    function: Callable[[Batch, Target], np.ndarray], target: Target, shape: tuple[int, ...], batch: Batch
) -> np.ndarray:
    answers = np.empty((len(batch.labels), *shape))
    for run, part in batch.runs(2 * target.curves.nodes[0].size):
        answers[run] = function(part, target)
    return answers
