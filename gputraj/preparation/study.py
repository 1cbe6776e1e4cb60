"""Judging a file's cycles by those of the other files, where it has too few to judge them by itself.

A static trial's stray events, or the one cycle of a short walk that lacks an event, look fine in their own file. But a
slow walker is no fault: a file with steady cycles of its own is believed, and so are durations that other files share.

Cycles that hardly move, beside the study's, are dropped. So is a cycle whose duration is far from the study's median
and which no other file vouches for. The study is up to `REMEMBERED_FILES` on each side, earlier appends included.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from statistics import median
from typing import NamedTuple

import numpy as np

from gputraj.preparation.cycles import Cycles
from gputraj.preparation.outcome import DURATION, STILL, Dropped
from gputraj.preparation.spans import ENOUGH_CYCLES, LONGEST, SHORTEST, lasting

REMEMBERED_FILES = 100
"""A file is judged by so many files before it, and by up to so many after it."""
_STILL_SHARE = 1 / 20  # of the study's range of movement
_NEIGHBOURS = 10  # on each side
_LEAST_ALIKE = 2  # of those


class Pace(NamedTuple):
    """What one file's cycles are like."""

    duration: float  # the median, in seconds; or in samples if there is no rate
    is_timed: bool  # whether there is a rate
    cycles: int
    is_steady: bool
    ranges: dict[str, float]  # for each unit, the median range of a cycle's widest channel


def _durations(cycles: Cycles) -> np.ndarray:
    return cycles.spans.durations / (cycles.rate or 1)


def _ranges(cycles: Cycles) -> np.ndarray:
    """(cycles, channels)."""
    starts = np.cumsum(cycles.lengths) - cycles.lengths
    return np.maximum.reduceat(cycles.points, starts) - np.minimum.reduceat(cycles.points, starts)


def _is_steady(cycles: Cycles) -> bool:
    odd = sum(row.kind == DURATION for row in cycles.dropped)
    return len(cycles.lengths) >= max(ENOUGH_CYCLES, 3 * odd)


def pace_of(sides: list[Cycles]) -> Pace | None:
    sides = [cycles for cycles in sides if len(cycles.lengths)]
    if not sides:
        return None
    durations = np.concatenate([_durations(cycles) for cycles in sides])
    ranges = np.concatenate([_ranges(cycles) for cycles in sides])
    units = np.array(sides[0].units)
    return Pace(
        duration=median(durations.tolist()),
        is_timed=bool(sides[0].rate),
        cycles=len(durations),
        is_steady=any(map(_is_steady, sides)),
        ranges={unit: median(ranges[:, units == unit].max(axis=1).tolist()) for unit in set(sides[0].units)},
    )


def _quantile(paces: Sequence[Pace], values: list[float], share: float) -> float:
    """A long file counts no more than one that just has enough cycles."""
    weights = [min(pace.cycles, ENOUGH_CYCLES) for pace in paces]
    return float(np.quantile(np.repeat(values, weights), share, method="higher"))


def _is_near(durations: np.ndarray | float, usual: np.ndarray | float) -> np.ndarray:
    return np.logical_and(durations >= SHORTEST * usual, durations <= LONGEST * usual)


def _alike(durations: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each duration, the number of other files' that are near it."""
    return _is_near(durations[:, None], others).sum(axis=1)


class Study:
    """Some files in their order. Durations in seconds and in samples cannot be compared, so it goes by one of them."""

    def __init__(self, paces: Sequence[Pace], is_timed: bool) -> None:
        self._paces = paces
        self._still_ranges = {}
        for unit in {unit for pace in paces for unit in pace.ranges}:
            having = [pace for pace in paces if unit in pace.ranges]
            self._still_ranges[unit] = _STILL_SHARE * _quantile(having, [pace.ranges[unit] for pace in having], 0.75)
        is_evidence = [pace.is_timed == is_timed and not self._is_still(pace) for pace in paces]
        moving = list(compress(paces, is_evidence))
        self._durations = np.where(is_evidence, [pace.duration for pace in paces], np.nan)
        self._steady = np.array([pace.duration for pace in moving if pace.is_steady])
        self._usual = _quantile(moving, [pace.duration for pace in moving], 0.5) if moving else np.nan
        usual_cycles = np.array([pace.cycles for pace in paces]) @ _is_near(self._durations, self._usual)
        self._is_telling = usual_cycles >= ENOUGH_CYCLES

    def _is_still(self, pace: Pace) -> bool:
        telling = [unit for unit in pace.ranges if self._still_ranges[unit] > 0]
        return bool(telling) and all(pace.ranges[unit] <= self._still_ranges[unit] for unit in telling)

    def _is_unshared(self, place: int, durations: np.ndarray) -> np.ndarray:
        before = self._durations[max(place - _NEIGHBOURS, 0) : place]
        after = self._durations[place + 1 : place + 1 + _NEIGHBOURS]
        is_rare = _alike(durations, np.concatenate([before, after])) < _LEAST_ALIKE
        return is_rare & (_alike(durations, self._steady) == 0)

    def judged(self, place: int, cycles: Cycles) -> Cycles:
        """Some cycles of the file at this place, without those that the study shows to be none."""
        own = self._paces[place]
        is_still = self._is_still(own)
        if own.is_steady and (not is_still or _is_near(own.duration, self._usual)):
            return cycles
        durations = _durations(cycles)
        odd = ~_is_near(durations, self._usual) & self._is_telling
        if is_still:
            lost = np.ones(len(durations), bool)
        elif odd.any():
            lost = odd & self._is_unshared(place, durations)
        else:
            return cycles
        rows = []
        for (start, stop), is_odd in zip(cycles.spans.ends[lost], odd[lost], strict=True):
            if is_odd:
                usual = lasting(self._usual * (cycles.rate or 1), cycles.rate)
                reason = f"it lasts {lasting(stop - start, cycles.rate)}, and the study's cycles about {usual}"
            else:
                reason = "it hardly moves beside the study's cycles, as in a static trial"
            rows.append(Dropped(start=start, stop=stop, kind=DURATION if is_odd else STILL, reason=reason))
        return cycles.without(lost, rows)
