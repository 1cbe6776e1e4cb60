"""Judging a file's cycles by those of the other files, where it has too few to judge them by itself.

A static trial's stray events, or the one cycle of a short walk that lacks an event, look fine in their own file. But a
slow walker is no fault: a file with steady cycles of its own is believed, and so are durations that other files share.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputraj.preparation.cycles import Cycles
from gputraj.preparation.outcome import DURATION, STILL, Dropped
from gputraj.preparation.spans import ENOUGH_CYCLES, LONGEST, SHORTEST, lasting

REMEMBERED_FILES = 100
"""How many files before one, and after it, make up the study that it is judged by."""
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
        duration=float(np.median(durations)),
        is_timed=bool(sides[0].rate),
        cycles=len(durations),
        is_steady=any(map(_is_steady, sides)),
        ranges={unit: float(np.median(ranges[:, units == unit].max(axis=1))) for unit in set(sides[0].units)},
    )


def _quantile(paces: Sequence[Pace], values: list[float], share: float) -> float:
    """A long file counts no more than one that just has enough cycles."""
    weights = [min(pace.cycles, ENOUGH_CYCLES) for pace in paces]
    return float(np.quantile(np.repeat(values, weights), share, method="higher"))


def _is_near(durations: np.ndarray | float, usual: np.ndarray | float) -> np.ndarray:
    return np.logical_and(durations >= SHORTEST * usual, durations <= LONGEST * usual)


def _alike(durations: np.ndarray, paces: list[Pace]) -> np.ndarray:
    """For each duration, the number of these files whose own is near it."""
    return _is_near(durations[:, None], np.array([pace.duration for pace in paces])).sum(axis=1)


class Study:
    """The files round one file, whose pace is `own`."""

    def __init__(self, before: Sequence[Pace], own: Pace, after: Sequence[Pace]) -> None:
        self.own = own
        paces = [pace for pace in (*before, own, *after) if pace.ranges.keys() == own.ranges.keys()]
        self._still = {
            unit: _STILL_SHARE * _quantile(paces, [pace.ranges[unit] for pace in paces], 0.75) for unit in own.ranges
        }
        self._moving = [pace for pace in paces if self._is_evidence(pace)]
        nearest = (*before[-_NEIGHBOURS:], *after[:_NEIGHBOURS])
        self._neighbours = [pace for pace in nearest if self._is_evidence(pace)]
        self._usual = np.nan
        if self._moving:
            self._usual = _quantile(self._moving, [pace.duration for pace in self._moving], 0.5)

    def _is_still(self, pace: Pace) -> bool:
        return all(pace.ranges.get(unit, 0) <= least for unit, least in self._still.items()) and any(
            self._still.values()
        )

    def _is_evidence(self, pace: Pace) -> bool:
        return pace.is_timed == self.own.is_timed and not self._is_still(pace)

    def _is_odd(self, durations: np.ndarray) -> np.ndarray:
        agreeing = sum(pace.cycles for pace in self._moving if _is_near(pace.duration, self._usual))
        if agreeing < ENOUGH_CYCLES:
            return np.zeros(len(durations), bool)
        steady = [pace for pace in self._moving if pace.is_steady]
        is_known = _is_near(durations, self._usual) | (_alike(durations, steady) > 0)
        return ~is_known & (_alike(durations, self._neighbours) < _LEAST_ALIKE)

    def judged(self, cycles: Cycles) -> Cycles:
        """Without those that the study shows to be no cycles."""
        is_still = self._is_still(self.own)
        if self.own.is_steady and (not is_still or _is_near(self.own.duration, self._usual)):
            return cycles
        lost = np.ones(len(cycles.lengths), bool) if is_still else self._is_odd(_durations(cycles))
        odd = ~_is_near(_durations(cycles), self._usual) & ~np.isnan(self._usual)
        rows = []
        for (start, stop), is_odd in zip(cycles.spans.ends[lost], odd[lost], strict=True):
            if is_odd:
                usual = lasting(self._usual * (cycles.rate or 1), cycles.rate)
                reason = f"it lasts {lasting(stop - start, cycles.rate)}, and the study's cycles about {usual}"
            else:
                reason = "it hardly moves beside the study's cycles, as in a static trial"
            rows.append(Dropped(start=start, stop=stop, kind=DURATION if is_odd else STILL, reason=reason))
        return cycles.without(lost, rows) if rows else cycles
