"""Cycles as they end. The latest few periods are cut again and again, just as a whole file would be."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from gputraj.data.recording import Recording
from gputraj.data.repetition import Aperiodic
from gputraj.preparation.cuts import LIKE
from gputraj.preparation.cycles import cycles_of
from gputraj.preparation.guards import refuse_travel
from gputraj.preparation.outcome import UNCUT
from gputraj.preparation.periods import Pattern
from gputraj.preparation.rotations import Agreement
from gputraj.preparation.settings import Preparation
from gputraj.preparation.sides import Side
from gputraj.preparation.spans import pattern_of
from gputraj.preparation.tracks import facing_track_of, track_of
from gputraj.preparation.trial import Trial, resolved

_LONGEST_WINDOW = 30_000  # samples
_LEAST_SAMPLES = 12
_LOOKS = 20  # in a period; so a cut is seen at most 5% of a cycle after it is certain
_KEPT_PERIODS = 3
_LOST_PERIODS = 4  # with no cycle for so long, the movement has changed


class Feed(Protocol):
    count: int

    def advance(self, samples: int) -> bool:
        """Wait for so many more samples. False if none came, at the end."""

    def since(self, start: int) -> Recording:
        """The samples from `start` on; earlier ones will not be asked for again."""


class LiveCycle(NamedTuple):
    start: float
    stop: float
    samples: np.ndarray
    fault: str  # why it is dropped, if it is
    rate: float | None
    unit: str


def _is_movement(samples: np.ndarray) -> bool:
    """Noise about a resting marker has peaks too, but its steps are as large as its spread."""
    return len(samples) >= _LEAST_SAMPLES and (np.diff(samples, axis=0) ** 2).mean() < 0.3 * samples.var(axis=0).mean()


def _cycles_in(
    window: Recording, first: int, how: Preparation, pattern: Pattern | None, agreement: Agreement
) -> list[LiveCycle]:
    """`first` is the window's first sample in the stream."""
    anywhere = replace(how, absolute=True)  # noise between movements would look like travel
    side = Side("", facing_track_of(window, anywhere), anywhere)
    found = cycles_of(Trial(window, anywhere), side, pattern).finished(anywhere, agreement)
    unit = found.units[0] if len(set(found.units)) == 1 else ""
    cycles = []
    pieces = np.split(found.points, np.cumsum(found.lengths))[:-1]
    for (start, stop), samples in zip(found.spans.ends.tolist(), pieces, strict=True):
        if _is_movement(samples):
            cycles.append(LiveCycle(first + start, first + stop, samples, "", found.rate, unit))
    if not cycles:
        return []
    for row in found.dropped:
        if row.kind != UNCUT:
            cycles.append(
                LiveCycle(first + row.start, first + row.stop, found.points[:0], row.reason, found.rate, unit)
            )
    return sorted(cycles, key=lambda cycle: cycle.start)


def _require_one_place(window: Recording, first: int, cycles: list[LiveCycle], how: Preparation) -> None:
    track = track_of(window, how)
    frames = np.array([(round(cycle.start), round(cycle.stop)) for cycle in cycles]) - first
    refuse_travel(track, [track.values[start : stop + 1] for start, stop in frames], frames, how)


def _samples_to_wait(period: float, window: int) -> int:
    return max(int((period or window / 2) / _LOOKS), 4)


def live_cycles(feed: Feed, how: Preparation) -> Iterator[LiveCycle]:
    """Time and memory for each sample do not grow with the stream."""
    if how.split or (how.cut and how.cut.kind == LIKE):
        raise ValueError("a stream cannot be cut at its gaps or by an example; try --cut auto, or a peak")
    if how.whole:
        raise ValueError("a stream gives feedback on each cycle, so it must be cut; try --cut auto, or a peak")
    first = 0
    last_stop = -1.0
    period = 0.0
    pattern = None
    is_resolved = False
    agreement = Agreement({})
    while feed.advance(_samples_to_wait(period, feed.count - first)):
        if period and feed.count > last_stop + _LOST_PERIODS * period:
            first = int(last_stop + period)
            period = 0.0
        first = max(first, feed.count - _LONGEST_WINDOW)
        if feed.count < last_stop + period / 2:
            continue
        window = feed.since(first)
        if not is_resolved:
            how = resolved(window, how)[0]
            is_resolved = True
        cycles = []
        with suppress(Aperiodic):
            if how.cut and how.cut.kind == "auto":
                earlier = pattern._replace(period=period) if pattern and period else None
                pattern = pattern_of(window, how, earlier)._replace(period=period)
            cycles = _cycles_in(window, first, how, pattern, agreement)
        whole = [cycle for cycle in cycles if not cycle.fault]
        if whole and last_stop < 0:
            _require_one_place(window, first, whole, how)
        for cycle in cycles:
            if cycle.start + (cycle.stop - cycle.start) / 4 > last_stop:  # a cut moves a little as the window does
                last_stop = cycle.stop
                period = float(np.median([each.stop - each.start for each in whole]))
                first = max(first, int(last_stop - _KEPT_PERIODS * period))
                yield cycle
