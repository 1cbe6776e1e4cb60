"""Small measures of one curve, for compiled code."""

import numpy as np

from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, advance, pointer


@helper
def sample_at(samples: np.ndarray, start: int, length: int, position: float, channel: int) -> float:
    """A channel of the trajectory at `start`, interpolated at a position from 0 to length - 1."""
    before = min(int(position), length - 1)
    value = np.float64(samples[start + before, channel])
    return value + (position - before) * (samples[start + min(before + 1, length - 1), channel] - value)


@helper
def even_position(point: int, points: int, length: int) -> float:
    """Where one of so many evenly spaced points falls on a trajectory; a single one falls in the middle."""
    return point * (length - 1) / (points - 1) if points > 1 else (length - 1) / 2


@helper
def turns(curve: np.ndarray, closed: bool) -> tuple[float, int]:
    """The mean angle in radians between consecutive segments of non-zero length, and how many pass 90 degrees."""
    size, channels = curve.shape
    segments = size if closed else size - 1
    total = 0.0
    count = 0
    reversals = 0
    previous = -1
    previous_square = 0.0
    opening = -1
    for step in range(segments + (1 if closed else 0)):
        j = step if step < segments else opening
        if j < 0:
            break
        after = j + 1 if j + 1 < size else 0
        square = 0.0
        dot = 0.0
        for channel in range(channels):
            difference = curve[after, channel] - curve[j, channel]
            square += difference * difference
            if previous >= 0:
                dot += difference * (
                    curve[previous + 1 if previous + 1 < size else 0, channel] - curve[previous, channel]
                )
        if square > 0:
            if previous >= 0:
                total += np.arccos(min(max(dot / (np.sqrt(square) * np.sqrt(previous_square)), -1.0), 1.0))
                count += 1
                reversals += dot < 0
            else:
                opening = j
            previous = j
            previous_square = square
    return total / max(count, 1), reversals


@helper
def onto_grid(samples: np.ndarray, start: int, length: int, grid: int, channels: int, out: Pointer, step: int) -> None:
    """Resample a trajectory's first channels at so many evenly spaced points, measured from its first sample.

    Where samples lie closer than the points, an inner point is the mean of readings spread over its cell. Channel `c`
    of point `p` goes to `out[(p * channels + c) * step]`. kernels/elastic.cu does the same.
    """
    first = advance(pointer(samples), start * samples.shape[1])
    spacing = (length - 1) / (grid - 1)
    for point in range(grid):
        readings = max(int(np.ceil(spacing)), 1) if 0 < point < grid - 1 else 1
        weight = 1 / readings
        for channel in range(channels):
            out[(point * channels + channel) * step] = 0
        for reading in range(readings):
            position = (point + ((reading + 0.5) * weight - 0.5)) * spacing
            before = min(int(position), length - 1)
            share = position - before
            low = advance(first, before * samples.shape[1])
            high = advance(first, min(before + 1, length - 1) * samples.shape[1])
            for channel in range(channels):
                value = np.float64(low[channel])
                value += share * (high[channel] - value)
                out[(point * channels + channel) * step] += (value - first[channel]) * weight
