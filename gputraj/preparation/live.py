"""Cycles as they end. The latest few periods are cut again and again, just as a whole file would be."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from gputraj.data.recording import Recording
from gputraj.preparation.cuts import Aperiodic, Pattern
from gputraj.preparation.cycles import UNCUT, cycles_of, pattern_of
from gputraj.preparation.guards import refuse_travel
from gputraj.preparation.settings import Preparation
from gputraj.preparation.tracks import track_of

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


def _cycles_in(window: Recording, first: int, how: Preparation, pattern: Pattern | None) -> list[LiveCycle]:
    (found,) = cycles_of(window, how, pattern)
    about, pieces = (how.rate or window.rate, found.units[0]), np.split(found.points, np.cumsum(found.lengths))
    kept = zip(found.columns["start"].tolist(), found.columns["stop"].tolist(), pieces, strict=False)
    cycles = [LiveCycle(first + a, first + b, samples, "", *about) for a, b, samples in kept if _is_movement(samples)]
    lost = [
        LiveCycle(first + a, first + b, pieces[-1], why, *about) for a, b, kind, why in found.dropped if kind != UNCUT
    ]
    return sorted(cycles + (lost if cycles else []), key=lambda cycle: cycle.start)


def live_cycles(feed: Feed, how: Preparation) -> Iterator[LiveCycle]:
    """Time and memory for each sample do not grow with the stream."""
    first, last_stop, period, pattern = 0, -1.0, 0.0, None
    anywhere = replace(how, absolute=True)  # noise between movements would look like travel
    while feed.advance(max(int(period / _LOOKS if period else (feed.count - first) / (2 * _LOOKS)), 4)):
        if period and feed.count > last_stop + _LOST_PERIODS * period:
            first, period = int(last_stop + period), 0.0
        first = max(first, feed.count - _LONGEST_WINDOW)
        if feed.count < last_stop + period / 2:
            continue
        window, cycles = feed.since(first), []
        with suppress(Aperiodic):
            if how.cut.kind == "auto":
                earlier = pattern._replace(period=period) if pattern and period else None
                pattern = pattern_of(window, how, earlier)._replace(period=period)
            cycles = _cycles_in(window, first, anywhere, pattern)
        if cycles and last_stop < 0:
            track, whole = track_of(window, how), [cycle for cycle in cycles if not cycle.fault]
            refuse_travel(track, [track.values[round(c.start) - first : round(c.stop) - first + 1] for c in whole], how)
        for cycle in cycles:
            if cycle.start + (cycle.stop - cycle.start) / 4 > last_stop:  # a cut moves a little as the window does
                last_stop, period = (
                    cycle.stop,
                    float(np.median([each.stop - each.start for each in cycles if not each.fault])),
                )
                first = max(first, int(last_stop - _KEPT_PERIODS * period))
                yield cycle
