"""Where cycles begin: at events, peaks or thresholds, or at one phase of a period found from the data."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gputraj.support.compiled.jit import jit

_WINDOW = np.linspace(-0.5, 0.5, 33)  # in periods: where a candidate cut is compared with the pattern
_LEAST_LIKENESS = 0.4


class Aperiodic(ValueError):
    """No period was found; more samples may show one."""


class Cut(NamedTuple):
    kind: str
    name: str = ""  # of the event or the channel
    until: str = ""  # another event, which ends the cycle
    level: float = 0.0

    @staticmethod
    def parse(text: str) -> "Cut":
        kind, _, rest = (part.strip() for part in str(text).partition(":"))
        kind = kind.lower()
        if kind == "auto" and not rest:
            return Cut(kind)
        if kind == "event" and rest:
            return Cut(kind, *(part.strip() for part in rest.partition("..")[::2]))  # type: ignore[arg-type]
        if kind in ("peak", "trough") and rest:
            return Cut(kind, rest)
        if kind in ("rise", "fall") and (match := re.fullmatch(r"(.+?)\s*=\s*([-+]?\d*\.?\d+(e[-+]?\d+)?)", rest)):
            return Cut(kind, match[1], level=float(match[2]))
        raise ValueError(
            "cut must be event:NAME, event:NAME..NAME, peak:CHANNEL, trough:CHANNEL, rise:CHANNEL=VALUE, "
            f"fall:CHANNEL=VALUE or auto; got {text!r}"
        )

    def __str__(self) -> str:
        rest = f"..{self.until}" if self.until else f"={self.level:g}" * (self.kind in ("rise", "fall"))
        return f"{self.kind}:{self.name}{rest}".removesuffix(":")

    @property
    def channel(self) -> str:
        return "" if self.kind in ("auto", "event") else self.name


@jit
def _peaks(values: np.ndarray, drop: float, first_rise: float) -> np.ndarray:
    """Maxima with a fall of `drop` on both sides; at the start, `first_rise` will do. NaN is passed over."""
    found, count, rising, low, best, high = np.empty(len(values) // 2 + 1), 0, True, np.inf, 0, -np.inf
    floor = np.inf
    for i in range(len(values)):
        value = values[i]
        if rising:
            low = value if value < low else low
            if value > high:
                best, high, floor = i, value, low
            elif value < high - drop:
                if high - floor > first_rise:
                    before, after, shift = values[best - 1], values[best + 1], 0.0
                    if before < high and after <= high:  # the top of the parabola through three samples
                        shift = 0.5 * (before - after) / (before - 2 * high + after)
                    found[count], count = best + shift, count + 1
                rising, low = False, value
        elif value < low:
            low = value
        elif value > low + drop:
            rising, best, high, floor = True, i, value, low
    return found[:count]


def _spread(values: np.ndarray) -> float:
    """The range, without spikes; unless the movement itself is as brief as a spike."""
    known = values[~np.isnan(values)]
    return float(np.ptp(np.percentile(known, [1, 99])) or np.ptp(known)) if len(known) else 0.0


def peaks(values: np.ndarray, share: float = 0.5, first_share: float = 0.125) -> np.ndarray:
    spread = _spread(values)
    return _peaks(np.array(values, np.float64), share * spread, first_share * spread)


def rises(values: np.ndarray, level: float) -> np.ndarray:
    """Where the values pass a level upward. Jitter about the level counts once."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.empty(0)
    heights, (low, high) = values[known] - level, np.percentile(values[known], [1, 99]) - level
    clear = np.flatnonzero((heights <= min(0.3 * low, -1e-300)) | (heights >= max(0.3 * high, 0)))
    lasts = clear[1:][np.diff((heights[clear] >= 0).astype(np.int8)) > 0]
    below = np.flatnonzero(heights < 0)
    before = below[np.searchsorted(below, lasts) - 1]
    return known[before] + (known[before + 1] - known[before]) * heights[before] / (
        heights[before] - heights[before + 1]
    )


def on_channel(cut: Cut, values: np.ndarray) -> np.ndarray:
    sign = 1 if cut.kind in ("peak", "rise") else -1
    return peaks(sign * values) if cut.kind in ("peak", "trough") else rises(sign * values, sign * cut.level)


def at(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Rows of (frames, channels) values, interpolated; a whole position gives its own row untouched."""
    before = np.floor(positions).astype(np.int64)
    share = (positions - before)[..., None]
    return values[before] + share * (values[np.ceil(positions).astype(np.int64)] - values[before])


def _detrended(values: np.ndarray) -> np.ndarray:
    known, time = ~np.isnan(values).any(axis=1), np.linspace(-1, 1, len(values))
    if known.sum() < 8:
        raise Aperiodic("it has too few samples to find a period in")
    slope, centre = np.polyfit(time[known], values[known], 1)
    is_constant = np.ptp(values[known], axis=0) == 0  # what is left of it is rounding, which must not be scaled up
    return (values - centre - time[:, None] * slope) * ~is_constant


def _period(values: np.ndarray) -> float:
    """In samples: the first lag that matches nearly as well as the best one."""
    count, filled = len(values), np.nan_to_num(values)
    size = 2 ** int(2 * count - 1).bit_length()
    products = np.fft.irfft((np.abs(np.fft.rfft(filled, size, axis=0)) ** 2).sum(axis=1))[: count * 2 // 3]
    energy = np.cumsum((filled * filled).sum(axis=1))
    overlap = (energy[::-1] + energy[-1] - np.append(0, energy[:-1]))[: len(products)] / 2
    likeness = products / np.maximum(overlap, 1e-300)
    lags = _peaks(likeness, 0.15, 0.15)
    heights = np.interp(lags, np.arange(len(likeness)), likeness)
    if not len(lags) or heights.max() < _LEAST_LIKENESS or lags[0] < 4:
        raise Aperiodic(
            "it does not repeat itself, so no period was found; name a marker that does, or cut at events or peaks"
        )
    return float(lags[np.argmax(heights >= 0.85 * heights.max())])


def _weights(values: np.ndarray, units: Sequence[str]) -> np.ndarray:
    """For each channel, what gives every unit that repeats itself the same spread. The others get no say."""
    if len(set(units)) == 1:
        return np.ones(len(units))
    weights = np.zeros(len(units))
    for unit in set(units):
        own = np.equal(units, unit)
        spread = np.sqrt(np.nanmean(values[:, own] ** 2) * own.sum())
        with suppress(Aperiodic):
            _period(values[:, own])
            weights[own] = 1 / spread
    return weights


def _windows(values: np.ndarray, centres: np.ndarray, period: float) -> np.ndarray:
    """(centres, points, channels), NaN beyond the ends."""
    positions = centres[:, None] + _WINDOW * period
    inside = np.clip(positions, 0, len(values) - 1)
    return np.where((inside == positions)[..., None], at(values, inside), np.nan)


def _spaced(candidates: np.ndarray, merits: np.ndarray, distance: float) -> np.ndarray:
    """The best candidates, no two of them closer than a distance."""
    kept = np.ones(len(candidates), bool)
    firsts, stops = np.searchsorted(candidates, [candidates - distance, candidates + distance])
    for k in np.argsort(-merits, kind="stable"):
        if kept[k]:
            kept[firsts[k] : stops[k]] = False
            kept[k] = True
    return candidates[kept]


class Pattern(NamedTuple):
    """One period of a movement, centred on its farthest reach along its main direction.

    Of the two ends, it is the one that the quicker stroke leads to: for a foot, just before it lands.
    """

    direction: np.ndarray
    shape: np.ndarray
    weights: np.ndarray | float = 1.0  # of the channels, so that no unit swamps another
    period: float = 0.0  # in samples, where it is known; by default each recording has its own

    @staticmethod
    def of(values: np.ndarray, units: Sequence[str]) -> "Pattern":
        values = _detrended(values)
        weights = _weights(values, units)
        values = values * weights
        period, filled = _period(values), np.nan_to_num(values)
        direction = np.linalg.eigh(filled.T @ filled)[1][:, -1]
        direction = direction * np.sign(direction[np.abs(direction).argmax()])
        lag = int(period / 20) + 1
        speed = (values[lag:] - values[:-lag]) @ direction
        if np.nanmean(speed**3) < -0.15 * np.nanmean(speed**2) ** 1.5:
            direction = -direction
        return Pattern._along(values, direction, period, weights)

    def renewed(self, values: np.ndarray) -> "Pattern":
        """From later samples, at the same phase."""
        return Pattern._along(_detrended(values) * self.weights, self.direction, self.period, self.weights)

    @staticmethod
    def _along(values: np.ndarray, direction: np.ndarray, period: float, weights: np.ndarray | float) -> "Pattern":
        reach = values @ direction
        tops = peaks(reach, 0.15)
        windows = _windows(values, _spaced(tops, at(reach[:, None], tops)[:, 0], 0.6 * period), period)
        windows = windows[~np.isnan(windows).any(axis=(1, 2))]
        if not len(windows):
            raise Aperiodic("it has no whole period without a gap")
        typical = np.abs(windows - np.median(windows, axis=0)).sum(axis=(1, 2)).argmin()
        return Pattern(direction, windows[typical], weights)

    def cuts(self, values: np.ndarray) -> np.ndarray:
        """The peaks along the main direction round which another recording looks like this pattern."""
        if values.shape[1] != len(self.direction):
            raise ValueError("its channels differ from those of the first file")
        values = _detrended(values) * self.weights
        period, tops = self.period or _period(values), peaks(values @ self.direction, 0.15, 0)
        windows = _windows(values, tops, period)
        shapes, windows = np.where(np.isnan(windows), 0, self.shape), np.nan_to_num(windows)
        products = [(a * b).sum(axis=(1, 2)) for a, b in ((windows, shapes), (windows, windows), (shapes, shapes))]
        likeness = products[0] / np.sqrt(np.maximum(products[1] * products[2], 1e-300))
        alike = likeness > max(_LEAST_LIKENESS, 0.7 * np.percentile(likeness, 90) if len(tops) else 0)
        return _spaced(tops[alike], likeness[alike], 0.6 * period)
