"""The extremes of each trajectory, found in the one pass that also checks its values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.simd import advance, pointer


class Bounds(NamedTuple):
    """What can be known of each trajectory without reading it again."""

    low: np.ndarray  # (trajectories, channels)
    high: np.ndarray
    gap: np.ndarray  # the widest step from the last sample back to the first, over the channels

    def take(self, rows: Any) -> Bounds:
        return Bounds(self.low[rows], self.high[rows], self.gap[rows])

    @property
    def size(self) -> np.ndarray:
        """The range of each trajectory's widest channel."""
        return (self.high - self.low).max(axis=1)


@jit
def survey(
    points: np.ndarray, lengths: np.ndarray, first: int, low: np.ndarray, high: np.ndarray, gap: np.ndarray
) -> int:
    """Fill in the bounds from row `first` on. Gives the first row with a value that is not finite, or -1."""
    channels = points.shape[1]
    values = pointer(points)
    row = first
    # Several samples are taken as one wide row, so that the inner loop vectorises at any channel count.
    # That row is folded one value at a time, so a short trajectory gets a narrower one.
    wide = channels * max(1, 96 // channels)
    narrow = channels * max(1, 32 // channels)
    room = np.empty(2 * wide, points.dtype)
    least = pointer(room)
    most = advance(pointer(room), wide)
    remaining = points.size
    while remaining:
        count = lengths[row] * channels
        width = narrow if count < 8 * wide else wide
        finite = True
        for k in range(min(width, count)):
            least[k] = np.inf
            most[k] = -np.inf
        for start in range(0, count, width):
            for k in range(min(width, count - start)):
                value = values[start + k]
                finite &= abs(value) < np.inf
                least[k] = value if value < least[k] else least[k]
                most[k] = value if value > most[k] else most[k]
        if not finite:
            return row
        gap[row] = 0
        for channel in range(channels):
            for k in range(channel + channels, min(width, count), channels):
                least[channel] = min(least[channel], least[k])
                most[channel] = max(most[channel], most[k])
            low[row, channel] = least[channel]
            high[row, channel] = most[channel]
            gap[row] = max(gap[row], abs(np.float64(values[count - channels + channel]) - values[channel]))
        values = advance(values, count)
        remaining -= count
        row += 1
    return -1
