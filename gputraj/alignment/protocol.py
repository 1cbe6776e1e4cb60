"""The narrow protocol that every algorithm is written over.

An `Aligner` holds a set of trajectories. Given an `Assignment` of them to reference curves, it makes a
`Matching`, which answers three questions about those curves: `costs`, `sums` and `map`. All coordinates are in
the aligner's frame. An array called *native* may live on a GPU; `to_host` brings it to the host.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout, blend, move, record_width
from gputraj.alignment.selection import Selection
from gputraj.alignment.templates import Templates
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories
from gputraj.support.compiled.exact import LIMBS, add_to_limbs, from_limbs, units_for
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.simd import advance, pointer

Native = Any
Digest = Callable[[np.ndarray], np.ndarray]

_CACHED_VALUES = 2**16
MOST_CELLS = 2**40
"""The most cells inside the band, about a million squared, in one alignment."""
MOST_PATH_CELLS = 2**37
"""The largest matrix, about 370,000 squared, through which a path is traced."""
MOST_WINDOW_SAMPLES = 2**24 - 2**16
"""The kernels carry a path's start as a float, so it must be a whole number that float32 holds."""


@dataclass(frozen=True, eq=False)
class Assignment:
    """Who is matched with what. A member with label `g` meets references `g * copies` up to `(g + 1) * copies`.

    A trajectory may be a member many times, or not at all.

    With `rivals`, the copies form runs of so many, and only the least cost in each run is wanted: an aligner may
    give the others as infinite. `guesses` only make that quicker, and `last_costs` any pass.
    """

    rows: np.ndarray  # (members,) the trajectory
    labels: np.ndarray  # (members,)
    weights: np.ndarray  # (members,)
    units: np.ndarray  # (labels, 2): the powers of two that scale a label's sums and its counts to integers
    copies: int = 1
    rivals: int = 0
    guesses: np.ndarray | None = None  # (members, runs): the place in each run that is likely to be cheapest
    last_costs: np.ndarray | None = None  # (members, runs): about what those will cost; without rivals, each copy

    def take(self, members: np.ndarray, renumbered: np.ndarray) -> "Assignment":
        """Some members, for an aligner in which the trajectories have other rows."""
        rows = renumbered[self.rows[members]]
        guesses = None if self.guesses is None else self.guesses[members]
        last_costs = None if self.last_costs is None else self.last_costs[members]
        labels = self.labels[members]
        weights = self.weights[members]
        return replace(self, rows=rows, labels=labels, weights=weights, guesses=guesses, last_costs=last_costs)

    @cached_property
    def ratios(self) -> np.ndarray:
        """For each reference, what turns its sums over its counts into coordinates."""
        return np.repeat(self.units[:, 1] / self.units[:, 0], self.copies)


class References(NamedTuple):
    """Curves as the kernels take them: they know nothing of neighbourhoods."""

    records: Native  # (nodes, record width): centre, offset, weight
    layout: Layout
    nodes: Native = None  # what was blended, if the CPU may have to do that again
    ceilings: np.ndarray | None = None  # (copies,): an aligner may give a cost above its copy's as infinite


Onto = References | Templates | None
"""What the members are aligned with before a function is mapped over them: by DTW, elastically, or not at all."""


class Sums(NamedTuple):
    """Integer totals of one pass; any two add up exactly."""

    samples: Native  # (nodes, channels or more), weighted
    counts: Native  # (nodes,), weighted
    limbs: np.ndarray  # (references, LIMBS)

    @property
    def objective(self) -> np.ndarray:
        """The weighted cost of each reference."""
        return from_limbs(self.limbs)


class Windows(NamedTuple):
    """Runs of prepared samples in which to look for one reference that has open ends. They may overlap."""

    starts: np.ndarray
    lengths: np.ndarray  # under `MOST_WINDOW_SAMPLES`


class Ends(NamedTuple):
    """For each sample of some windows, end to end: the cheapest path within its window that ends there."""

    costs: np.ndarray
    starts: np.ndarray  # int32: the path's first sample, counted from the start of the window


class Batch(NamedTuple):
    """Some members, as a mapped function gets them."""

    samples: np.ndarray  # (samples, channels)
    starts: np.ndarray  # of each member in `samples`
    lengths: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    costs: np.ndarray = np.empty(0)  # (members,), after either kind of alignment
    paths: np.ndarray = np.empty((0, 0), np.int32)  # (members, most nodes), after DTW; see support.compiled.paths
    warps: np.ndarray = np.empty((0, 0))  # (members, grid), after elastic alignment

    def runs(self, values_each: int) -> "Iterator[tuple[slice, Batch]]":
        """A few members at a time, so that what is worked out for them stays in the cache."""
        step = max(_CACHED_VALUES // values_each, 1)
        for first in range(0, len(self.labels), step):
            run = slice(first, first + step)
            yield run, Batch(self.samples, *(field[run] for field in self[1:]))


class LabelSums(NamedTuple):
    """Integer sums for only the labels in one batch, which holds few of a large study's people."""

    all_labels: int
    labels: np.ndarray  # each once
    sums: np.ndarray  # a row for each of those


def add(first: Any, second: Any) -> Any:
    """Add integer arrays or `Sums`, leaving both as they were. Either may be 0."""
    if isinstance(first, int) or isinstance(second, int):
        return second if isinstance(first, int) else first
    return Sums(*map(np.add, first, second)) if isinstance(first, Sums) else first + second


def to_host(array: Native) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.get()


class Matching(ABC):
    """An aligner's trajectories, sorted and placed for one assignment."""

    @abstractmethod
    def costs(self, references: References, digest: Digest | None = None) -> np.ndarray:
        """The (members, copies) costs, or what a picklable function makes of each row, beside the data."""

    @abstractmethod
    def sums(self, references: References, active: np.ndarray | None = None) -> Sums:
        """The totals of the samples matched to each node. References that are not `active` get zeros."""

    @abstractmethod
    def map(self, function: Callable[[Batch], Any], references: Onto = None) -> Iterator[tuple[np.ndarray, Any]]:
        """Run a picklable function beside the data. Yields which members it got, and its answer. One copy only."""

    def total(self, function: Callable[[Batch], LabelSums], references: Onto = None) -> np.ndarray:
        """The sums that a mapped function gives, added up: a row for each label."""
        total = np.empty(0, np.int64)
        for _, part in self.map(function, references):
            if not len(total):
                total = np.zeros((part.all_labels, *part.sums.shape[1:]), np.int64)
            total[part.labels] += part.sums
        return total


@jit
def _add_bounds(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, lengths: np.ndarray, reach: np.ndarray, out: np.ndarray
) -> None:
    """For each label, the most that its weighted samples, and its weighted counts, can add up to, in limbs."""
    for member in range(len(rows)):
        label = labels[member]
        if not 0 <= label < len(out):
            raise IndexError("a label is not among the groups")
        length = lengths[rows[member]]
        largest_sum = length * reach[rows[member]]
        limbs = advance(pointer(out), 2 * label * LIMBS)
        add_to_limbs(limbs, weights[member] * largest_sum)
        add_to_limbs(advance(limbs, LIMBS), weights[member] * length)


class Aligner(ABC):
    """Trajectories, ready to be aligned. The node steps here run on the host; a GPU overrides them."""

    backend: str
    frame: Frame
    lengths: np.ndarray
    reach: np.ndarray
    jobs = 1  # the threads that a method's own work on the host may use

    @abstractmethod
    def match(self, assignment: Assignment) -> Matching: ...

    def assign(
        self,
        rows: np.ndarray,
        labels: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        groups: int = 1,
        copies: int = 1,
    ) -> Assignment:
        """Labels run up to `groups`. A label's units depend on its own members alone."""
        labels = np.zeros(len(rows), np.int64) if labels is None else labels.astype(np.int64, copy=False)
        weights = np.ones(len(rows)) if weights is None else weights
        limbs = np.zeros((groups, 2, LIMBS), np.int64)
        _add_bounds(rows, labels, weights, self.lengths, self.reach, limbs)
        bounds = from_limbs(limbs.reshape(-1, LIMBS)).reshape(groups, 2)
        return Assignment(rows, labels, weights, units_for(bounds), copies)

    def assign_groups(self, groups: Groups, copies: int = 1) -> Assignment:
        return self.assign(groups.rows, groups.labels, groups.weights, groups.count, copies)

    def select(self, groups: Groups, copies: int = 1) -> Selection:
        return Selection(self, groups, copies)

    def entered(self, curves: Trajectories) -> Native:
        """Their samples as nodes in the frame."""
        return self.frame.enter(curves.points)

    def references(self, nodes: Native, layout: Layout) -> References:
        return host_references(self.frame, to_host(nodes), layout)

    def update(self, nodes: Native, sums: Sums, layout: Layout, assignment: Assignment) -> Native:
        """The nodes after one neighbourhood update."""
        moved = nodes.copy()
        samples = np.ascontiguousarray(sums.samples)
        move(moved, samples, sums.counts, assignment.ratios, layout.starts, layout.rules, layout.profiles, layout.steps)
        return moved


def host_references(frame: Frame, nodes: np.ndarray, layout: Layout) -> References:
    records = np.zeros((len(nodes), record_width(nodes.shape[1])), frame.dtype)
    blend(nodes, layout.starts, layout.rules, layout.profiles, frame.grid, frame.steering, records)
    return References(records, layout)


def cells_within(length: int, nodes: int, band: float) -> float:
    """About how many cells of a matrix lie inside a band."""
    return float(length) * float(nodes) * band * (2 - band)


def require_feasible(length: int, nodes: int, band: float, traced: bool) -> None:
    """Refuse an alignment that would take many minutes, or whose path would need too much memory."""
    if traced and int(length) * int(nodes) > MOST_PATH_CELLS:
        raise ValueError(
            f"a path between {length:,} and {nodes:,} samples passes the limit of {MOST_PATH_CELLS:.1e} cells; "
            "cut the recordings or lower their rate"
        )
    cells = cells_within(length, nodes, band)
    if cells > MOST_CELLS:
        raise ValueError(
            f"aligning {length:,} samples with {nodes:,} takes {cells:.1e} cells, over the limit of {MOST_CELLS:.1e} "
            "for one pair; set a narrow band, cut the recordings or lower their rate"
        )
