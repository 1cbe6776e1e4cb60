"""One pass over the recordings, which gives every query's matches: the cheapest path near each place.

A stretch is cut into windows, which are aligned side by side. Each window starts early enough to hold the longest match
that ends in its own part. The windows depend only on the query and the stretch, so the matches are bit-identical for
any backend, section size and number of threads.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputraj.alignment.protocol import MOST_WINDOW_SAMPLES, Windows
from gputraj.backends.choice import Machine, Reply, named
from gputraj.backends.chunked.workers import Slot, Threads
from gputraj.backends.engine import Engine
from gputraj.data.trajectories import offsets_of, ranges
from gputraj.retrieval.finding.queries import Query
from gputraj.retrieval.finding.recordings import Pieces, Recordings, Section
from gputraj.support import reporting
from gputraj.support.compiled.jit import helper, jit

_LANES = 16  # windows that fill the widest vectors
_SECTION_VALUES = {"cpu": 2**19, "cuda": 2**26}


class Matches(NamedTuple):
    """In the order of their stretches, and then of their ends. They may overlap."""

    stretch: np.ndarray
    start: np.ndarray  # in the stretch
    stop: np.ndarray
    distance: np.ndarray

    @staticmethod
    def joined(parts: Sequence["Matches"]) -> "Matches":
        return Matches(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Matches":
        return Matches(*(field[rows] for field in self))


_NONE = Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class Cutoff:
    """The distance beyond which a query's matches are not wanted. The CPU gives up the paths that pass it.

    It starts at `most`. With a `top`, it falls as matches are found, though never below `least`.
    """

    def __init__(self, query: Query, least: float, most: float, top: int | None) -> None:
        self.query = query
        self.distance = max(least, most)
        self._least = least
        self._top = top
        self._best = np.empty(0)

    def learn(self, matches: Matches) -> None:
        """Matches that lie too far apart for one hit to overlap two of them vouch for a hit each, as good or better."""
        if self._top is None:
            return
        # A stride is a whole number of pairs of zones, so no zone lies in two sections.
        width = 1 << (2 * self.query.longest - 1).bit_length()
        zones = (matches.stop - 1) // width
        firsts = np.flatnonzero(np.diff(zones, prepend=-1) | np.diff(matches.stretch, prepend=-1))
        if not len(firsts):
            return
        bests = np.minimum.reduceat(matches.distance, firsts)[zones[firsts] % 2 == 0]
        self._best = np.sort(np.append(self._best, bests))[: self._top]
        if len(self._best) == self._top:
            self.distance = max(min(self.distance, float(self._best[-1])), self._least)


class _Placed(NamedTuple):
    """The windows of some pieces. Positions count from the start of the stretch."""

    piece: np.ndarray
    first: np.ndarray  # of its samples
    length: np.ndarray
    start: np.ndarray  # of the ends that it answers for
    stop: np.ndarray


def _windows(pieces: Pieces, query: Query) -> _Placed:
    counts = -(-(pieces.stop - pieces.start) // query.stride)
    if query.rows is not None:
        counts *= query.rows[pieces.row]
    piece = np.repeat(np.arange(len(counts)), counts)
    start = pieces.start[piece] + ranges(np.zeros_like(counts), counts) * query.stride
    stop = np.minimum(start + query.stride, pieces.stop[piece])
    first = np.maximum(start - query.reach - query.longest, 0)
    length = np.minimum(stop + query.reach, pieces.read_stop[piece]) - first
    return _Placed(piece, first, length, start, stop)


@helper
def _is_cheapest(costs: np.ndarray, end: int, first: int, stop: int, reach: int) -> bool:
    """Among the ends within `reach`. A tie goes to the earliest."""
    for step in range(1, reach + 1):
        if end - step >= first and costs[end - step] <= costs[end]:
            return False
        if end + step < stop and costs[end + step] < costs[end]:
            return False
    return True


@jit
def _cheapest_ends(
    costs: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    own_starts: np.ndarray,
    own_stops: np.ndarray,
    shortest: int,
    longest: int,
    reach: int,
    bound: float,
) -> np.ndarray:
    """The entries of `Ends` that are matches. The costs of paths that are too short, long or dear become infinite."""
    found = np.empty(len(costs) // (reach + 1) + len(places), np.int64)
    count = 0
    for window in range(len(own_starts)):
        first = places[window]
        stop = places[window + 1]
        window_costs = costs[first:stop]
        window_starts = starts[first:stop]
        for end in range(stop - first):
            length = end + 1 - window_starts[end]
            is_wanted = (shortest <= length) & (length <= longest) & (window_costs[end] <= bound)
            window_costs[end] = window_costs[end] if is_wanted else np.inf
        for end in range(first + own_starts[window], first + own_stops[window]):
            if costs[end] < np.inf and _is_cheapest(costs, end, first, stop, reach):
                found[count] = end
                count += 1
    return found[:count]


def _matches_in(samples: np.ndarray, pieces: Pieces, query: Query, bound: float, machine: Machine) -> Matches:
    placed = _windows(pieces, query)
    if not len(placed.piece):
        return _NONE
    origins = offsets_of(pieces.read_stop - pieces.read_start)[:-1] - pieces.read_start
    windows = Windows(origins[placed.piece] + placed.first, placed.length)
    ends = machine.ends(query.prepare(samples), windows, query.reference, query.frame, bound)
    places = offsets_of(placed.length)
    own = (placed.start - placed.first, placed.stop - placed.first)
    found = _cheapest_ends(ends.costs, ends.starts, places, *own, query.shortest, query.longest, query.reach, bound)
    window = np.searchsorted(places, found, "right") - 1
    return Matches(
        stretch=pieces.stretch[placed.piece[window]],
        start=placed.first[window] + ends.starts[found],
        stop=placed.first[window] + found - places[window] + 1,
        distance=np.sqrt(ends.costs[found].astype(np.float64) * query.weight) / query.frame.scale,
    )


@dataclass(frozen=True)
class _Task:
    section: Section
    bounds: list[float]  # a cost for each query


def _scan(task: _Task, machine: Machine, queries: Sequence[Query]) -> Reply:
    """The answer has each query's `Matches`."""
    samples = task.section.read()
    pieces = task.section.pieces
    wanted = list(zip(queries, task.bounds, strict=True))
    return machine.reply(lambda chosen: [_matches_in(samples, pieces, *own, chosen) for own in wanted])


def _sample_bytes(recordings: Recordings, queries: Sequence[Query]) -> int:
    """About what a task holds for each sample: as it was read, as it is compared, prepared, and its `Ends`."""
    compared = max(len(query.view.columns) for query in queries)
    return 8 * len(recordings.channels) + 20 * compared + 16


def _section_size(machine: Machine, stride: int, channels: int, sample_bytes: int) -> int:
    """Enough windows to fill the hardware, if they fit the memory. It is a whole number of strides."""
    size = _LANES * stride
    while 2 * size * channels <= _SECTION_VALUES[machine.backend]:
        size *= 2
    room = min(machine.memory_limit // 2, machine.resident)
    while size > stride and size * sample_bytes > (room // machine.jobs if size > _LANES * stride else room):
        size //= 2
    return size


def find_matches(recordings: Recordings, cutoffs: Sequence[Cutoff], engine: Engine) -> tuple[list[Matches], str]:
    """Each query's matches, at least up to its final cutoff; and the backend that found them."""
    queries = [cutoff.query for cutoff in cutoffs]
    channels = max(len(query.view.columns) for query in queries)
    stride = max(query.stride for query in queries)
    sample_bytes = _sample_bytes(recordings, queries)
    after = max(query.reach for query in queries)
    before = after + max(query.longest for query in queries)
    samples = int(recordings.stretches.lengths.sum())
    if min(stride + before + after, recordings.stretches.lengths.max()) > MOST_WINDOW_SAMPLES:
        raise ValueError(f"a match could last {before - after:,} samples, which is too many to follow; lower the pace")
    engine.require_room("this search", min(stride, samples) * sample_bytes, "lower the pace, or take fewer channels")
    workers = engine.workers(channels, float(samples) * sum(len(query.reference.records) for query in queries))
    size = min(_section_size(slot.machine, stride, channels, sample_bytes) for slot in workers.slots)
    if isinstance(workers, Threads):
        machine = workers.slots[0].machine
        affordable = max(machine.memory_limit // 2 // (size * sample_bytes), 1)
        workers = Threads(machine._replace(jobs=min(machine.jobs, affordable)))
    sections = recordings.sections(size, before, after)
    slots = [workers.slots[number % len(workers.slots)] for number in range(len(sections))]

    def calls() -> Iterator[tuple[Slot, _Task, Machine]]:
        for slot, section in zip(slots, sections, strict=True):
            bounds = [cutoff.query.cost_within(cutoff.distance) for cutoff in cutoffs]
            yield slot, _Task(section, bounds), slot.machine

    found = []
    ran = set[str]()
    for matches, backends in workers.stream(_scan, calls(), queries):
        ran |= backends
        found.append(matches)
        for cutoff, own in zip(cutoffs, matches, strict=True):
            cutoff.learn(own)
        reporting.report("Sections", len(found), len(sections))
    return [Matches.joined(own) for own in zip(*found, strict=True)], named(ran)
