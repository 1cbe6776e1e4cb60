"""Times and frame numbers: their unit, their rate, and the samples that they show to be lost."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gputraj.data.names import words_of
from gputraj.data.recording import folded
from gputraj.data.units import SECONDS, standard

_TIME_OF_DAY = r"(\d+:)?\d+:\d\d([.,]\d+)?"
_DATE_AND_TIME = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]\d\d?[:.]\d\d.*"
_UNIX_TIMES = (0.9e9, 2.6e9)  # seconds, in the years 1998 to 2052
_ROUNDING = 0.26  # how far, in steps, a step of an even clock may be off
_FIRST_STEPS = 10_000  # are enough to show that a clock is uneven
_LARGEST_READING = 1e30
_DAY = 86_400


def is_dated(column: pd.Series) -> bool:
    """Whether a column holds dates with times, or times of day."""
    if column.dtype.kind in "mM":
        return True
    first = column.iloc[:20].dropna().astype(str)
    return len(first) > 0 and bool(first.str.fullmatch(f"{_TIME_OF_DAY}|{_DATE_AND_TIME}").all())


def unix_tick(reading: float) -> float | None:
    """The seconds in one unit, if a clock's reading counts from 1970."""
    for tick in (1, 1e-3, 1e-6, 1e-9):
        if _UNIX_TIMES[0] < reading * tick < _UNIX_TIMES[1]:
            return tick
    return None


def stated_tick(column: pd.Series, name: str, unit: str) -> float | None:
    """The seconds in one unit of a numeric clock, if its title or its size tells."""
    for word in (unit, *words_of(name)):
        if standard(word) in SECONDS:
            return SECONDS[standard(word)]
    if folded(name) == "sampletimefine":  # Xsens DOT counts microseconds, and the other Xsens sensors 10 kHz ticks
        return 1e-6 if column.iloc[:100].diff().median() > 4000 else 1e-4
    return None if pd.isna(column.iloc[0]) else unix_tick(column.iloc[0])


def guessed_tick(column: pd.Series) -> float | None:
    """A clock with no unit is in seconds, unless it moves in whole steps of 2 or more, as milliseconds would."""
    first = np.unique(column.iloc[:1000].dropna().to_numpy(np.float64))
    if len(first) > 1 and np.isfinite(first).all() and not (first % 1).any() and np.median(np.diff(first)) >= 2:
        return None
    return 1.0


def _unwrapped(counts: np.ndarray, period: float) -> np.ndarray:
    """A counter that runs over and starts again goes on counting."""
    margin = period / 100
    if not len(counts) or not period - margin <= counts.max() < period:
        return counts
    steps = np.diff(counts, prepend=counts[0])
    if steps.max() > period / 2:  # rows out of order, where a fall says nothing
        return counts
    return counts + period * np.cumsum(steps < margin - period)


def readings(column: pd.Series, name: str) -> np.ndarray:
    """A clock or counter as numbers: dates and times of day in seconds, and numbers as they are."""
    if column.hasnans:
        raise ValueError(f"row {column.isna().argmax() + 1} of the data has no {name}")
    if column.dtype.kind in "fiu":
        values = column.to_numpy(np.float64)
        if max(values.max(), -values.min()) > _LARGEST_READING:
            row = np.abs(values).argmax()
            raise ValueError(f"row {row + 1} of the data has a {name} of {values[row]:g}")
        return _unwrapped(_unwrapped(values, 2**16), 2**32)
    try:
        if column.dtype.kind == "m":
            return column.dt.total_seconds().to_numpy()
        if column.dtype.kind != "M" and column.astype(str).str.fullmatch(_TIME_OF_DAY).all():
            with_hours = column.str.replace(r"^(\d+:[^:]+)$", r"0:\1", regex=True).str.replace(",", ".")
            return _unwrapped(pd.to_timedelta(with_hours).dt.total_seconds().to_numpy(), _DAY)
        dates = pd.to_datetime(column, format="ISO8601", utc=True)
        return (dates - pd.Timestamp("1970", tz="UTC")).dt.total_seconds().to_numpy()
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"column {name} has times such as {column.iloc[0]!r}; use seconds or ISO 8601") from None


def even_rate(times: np.ndarray) -> float | None:
    """The rate of times that are evenly spaced but for rounding."""
    if len(times) < 2 or not times[-1] > times[0] or not np.isfinite(times).all():
        return None
    return rate_of_steps(np.diff(times))


def rate_of_steps(steps: np.ndarray) -> float | None:
    if not len(steps):
        return None
    step = steps.mean()
    if step > 0 and max(steps.max() - step, step - steps.min()) <= _ROUNDING * step:
        return float(f"{1 / step:.6g}")
    return None


def _is_rounding(multiples: np.ndarray) -> bool:
    """80 Hz written with two decimals has a double step too, but it comes again and again, evenly."""
    doubles = np.flatnonzero(multiples > 1)
    return len(doubles) > 2 and multiples.max() == 2 and np.ptp(np.diff(doubles)) <= 2


def periods_in(steps: np.ndarray, owners: np.ndarray) -> np.ndarray | None:
    """How many sampling periods each step of a steady clock spans; None if the clock is uneven, as a pen's is.

    `owners` numbers each step's trajectory, since each may have a rate of its own.
    """
    if len(steps) < 3:
        return None
    if len(steps) > _FIRST_STEPS and periods_in(steps[:_FIRST_STEPS], owners[:_FIRST_STEPS]) is None:
        return None
    usual = pd.Series(steps).groupby(owners).transform("median").to_numpy()
    if not usual.min() > 0:
        return None
    ratios = steps / usual
    multiples = np.maximum(np.rint(ratios), 1)
    irregular = np.count_nonzero(np.abs(ratios - 1) > _ROUNDING)
    on_a_grid = np.abs(ratios - multiples).max() < 0.01
    allowed = max((0.4 if on_a_grid else 0.1) * len(steps), 1)
    if irregular > allowed or np.mean(ratios < 0.6) > 0.01 or _is_rounding(multiples):
        return None
    # The median of rounded steps is rounded too, which would miscount a long hole.
    single = pd.Series(np.where(multiples == 1, steps, np.nan)).groupby(owners).transform("mean").to_numpy()
    return np.where(multiples > 1, np.maximum(np.rint(steps / single), 2), 1)


class SteadyClock:
    """Finds the lost samples in readings that arrive block by block, if the first block shows a steady clock."""

    def __init__(self, first_block: np.ndarray) -> None:
        steps = np.diff(first_block)
        periods = periods_in(steps, np.zeros(len(steps)))
        self.step = None if periods is None else float(steps.sum() / periods.sum())
        self.last = float(first_block[0])

    def places(self, block: np.ndarray) -> np.ndarray:
        """Each reading's sample, where 0 is the one after the last block."""
        if self.step is None:
            return np.arange(len(block))
        places = []
        place = -1
        for reading in block.tolist():  # a block is a few samples, for which NumPy's calls would cost more
            place += max(round((reading - self.last) / self.step), 1)
            places.append(place)
            self.last = reading
        return np.array(places, np.float64)


def spread(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Rows at these rising places, with NaN rows between."""
    if places[-1] == len(places) - 1:
        return values
    if places[-1] > max(10 * len(places), 2**24 // max(values.shape[1], 1)):
        raise ValueError(f"its {len(places):,} rows are spread over {places[-1] + 1:,.0f} frames")
    placed = np.full((int(places[-1]) + 1, values.shape[1]), np.nan, values.dtype)
    placed[places.astype(np.int64)] = values
    return placed


def on_frames(frames: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, int]:
    """Rows placed by their frame numbers, so that a missing row is a gap. Also gives the first number."""
    if not (np.abs(frames) < 2**53).all() or (frames % 1).any():
        raise ValueError("a row has no whole frame number")
    if (np.diff(frames) < 0).any():
        order = np.argsort(frames, kind="stable")
        frames = frames[order]
        values = values[order]
    steps = np.diff(frames).astype(np.int64)
    if not steps.all():
        raise ValueError(f"frame {frames[steps.argmin()]:.0f} comes twice")
    places = np.append(0, np.cumsum(steps // max(np.gcd.reduce(steps), 1)))
    return spread(values, places), int(frames[0])


def _periods_between_frames(steps: np.ndarray) -> np.ndarray:
    """Numbers that mostly rise by one step count frames; any others only give an order."""
    periods = steps / steps.min()
    if np.mean(periods == 1) < 0.5 or (periods % 1).any():
        return np.ones(len(steps))
    return periods


class Clocked(NamedTuple):
    """Trajectories that lie end to end, with NaN rows where samples were lost."""

    values: np.ndarray
    lengths: np.ndarray
    rate: float | None  # if their clock is even


def with_gaps(
    values: np.ndarray, lengths: np.ndarray, frames: np.ndarray | None, seconds: np.ndarray | None
) -> Clocked:
    """Places rows by their frame numbers, their times, or both."""
    ends = np.cumsum(lengths) - 1
    if len(values) == len(lengths) or (frames is None and seconds is None):
        return Clocked(values, lengths, None)
    inside = np.ones(len(values) - 1, bool)  # the steps that stay within a trajectory
    inside[ends[:-1]] = False
    periods: np.ndarray | float = 1.0 if frames is None else _periods_between_frames(np.diff(frames)[inside])
    rate = None
    if seconds is not None:
        steps = np.diff(seconds)[inside]
        rate = rate_of_steps(steps if frames is None else steps / periods)
        if rate is None:
            by_clock = periods_in(steps, np.repeat(np.arange(len(lengths)), lengths - 1))
            if by_clock is not None:
                periods = np.maximum(periods, by_clock)
                rate = rate_of_steps(steps / periods)
        if rate and np.max(periods) > 1:
            rate = float(f"{np.sum(periods) / steps.sum():.6g}")
    if np.max(periods) == 1:
        return Clocked(values, lengths, rate)
    advances = np.ones(len(inside))
    advances[inside] = periods
    places = np.append(0, np.cumsum(advances))
    return Clocked(spread(values, places), np.diff(places[ends], prepend=-1).astype(np.int64), rate)
