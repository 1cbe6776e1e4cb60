"""The period with which a signal repeats itself."""

import numpy as np

from gputraj.support.compiled.jit import jit

LEAST_LIKENESS = 0.4


@jit
def maxima(values: np.ndarray, drop: float, first_rise: float) -> np.ndarray:
    """Maxima with a fall of `drop` on both sides; at the start, `first_rise` will do. NaN is passed over."""
    found = np.empty(len(values) // 2 + 1)
    count = 0
    rising = True
    low = np.inf
    best = 0
    high = -np.inf
    floor = np.inf  # the lowest value before the best
    for i in range(len(values)):
        value = values[i]
        if rising:
            if value < low:
                low = value
            if value > high:
                best = i
                high = value
                floor = low
            elif value < high - drop:
                if high - floor > first_rise:
                    before = values[best - 1]
                    after = values[best + 1]
                    found[count] = best
                    if before < high and after <= high:  # the top of the parabola through three samples
                        found[count] += 0.5 * (before - after) / (before - 2 * high + after)
                    count += 1
                rising = False
                low = value
        elif value < low:
            low = value
        elif value > low + drop:
            rising = True
            best = i
            high = value
            floor = low
    return found[:count]


class Aperiodic(ValueError):
    """No period was found; more samples may show one."""


def detrended(values: np.ndarray, fitted: slice = slice(None)) -> np.ndarray:
    """Less the line that fits a stretch of them."""
    known = np.zeros(len(values), bool)
    known[fitted] = ~np.isnan(values[fitted]).any(axis=1)
    if known.sum() < 8:
        raise Aperiodic("it has too few samples to find a period in")
    time = np.linspace(-1, 1, len(values))
    slope, centre = np.polyfit(time[known], values[known], 1)
    rest = values - centre - time[:, None] * slope
    # What is left of a constant channel is rounding, which a weight must not scale up.
    rest[np.ix_(known, np.ptp(values[known], axis=0) == 0)] = 0
    return rest


def period_of(values: np.ndarray) -> float:
    """In samples: the first lag that matches nearly as well as the best one."""
    filled = np.nan_to_num(values)
    size = 2 ** int(2 * len(values) - 1).bit_length()
    power = (np.abs(np.fft.rfft(filled, size, axis=0)) ** 2).sum(axis=1)
    products = np.fft.irfft(power)[: len(values) * 2 // 3]
    energy = np.cumsum((filled * filled).sum(axis=1))
    overlap = (energy[::-1] + energy[-1] - np.append(0, energy[:-1]))[: len(products)] / 2
    likeness = products / np.maximum(overlap, 1e-300)
    lags = maxima(likeness, 0.15, 0.15)
    heights = np.interp(lags, np.arange(len(likeness)), likeness)
    if not len(lags) or heights.max() < LEAST_LIKENESS or lags[0] < 4:
        raise Aperiodic(
            "it does not repeat itself, so no period was found; name a marker that does, or cut at events or peaks"
        )
    return float(lags[np.argmax(heights >= 0.85 * heights.max())])
