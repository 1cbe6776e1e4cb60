"""One pair on one thread. At 100 samples, the general route's bookkeeping would cost more than the alignment."""

import math

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import record_width
from gputraj.alignment.warping import Warping
from gputraj.backends.cpu.aligner import align_one
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import pointer


@jit
def _survey(x: np.ndarray, y: np.ndarray, origin: np.ndarray) -> tuple[float, float]:
    """Find the origin that `Frame.fit` would. Gives the farthest value, infinite if any is not finite, and the
    smaller of the two ranges."""
    top, x_size, y_size, check = 0.0, 0.0, 0.0, 0.0
    for channel in range(len(origin)):
        x_low = x_high = x[0, channel]
        y_low = y_high = y[0, channel]
        for value in x[:, channel]:
            x_low, x_high, check = min(x_low, value), max(x_high, value), check + 0 * value
        for value in y[:, channel]:
            y_low, y_high, check = min(y_low, value), max(y_high, value), check + 0 * value
        origin[channel] = centre = min(0.5 * x_low + 0.5 * x_high, 0.5 * y_low + 0.5 * y_high)
        top = max(top, max(x_high, y_high) - centre, centre - min(x_low, y_low))
        x_size, y_size = max(x_size, x_high - x_low), max(y_size, y_high - y_low)
    return top if check == 0 else np.inf, min(x_size, y_size)


@jit
def unfold(path: np.ndarray, samples: int) -> np.ndarray:
    """A path as (steps, 2) pairs of sample and node."""
    pairs, steps = np.empty((samples + len(path), 2), np.int64), 0
    for node in range(len(path)):
        start, stop = span(pointer(path), node, len(path), samples)
        for sample in range(start, stop):
            pairs[steps, 0], pairs[steps, 1] = sample, node
            steps += 1
    return pairs[:steps]


def align_arrays(x: np.ndarray, y: np.ndarray, warping: Warping, dtype: str) -> tuple[float, np.ndarray] | None:
    """The distance and the path; or None if the values are unusual, and need the general route's checks."""
    x, y, channels = np.array(x, np.float64, order="C"), np.array(y, np.float64, order="C"), x.shape[1]
    origin = np.empty(channels)
    frame = Frame.usual(origin, *_survey(x, y, origin), dtype)
    if frame is None:
        return None
    records = np.zeros((len(y), record_width(channels)), frame.dtype)
    records[:, :channels], records[:, channels + 1] = frame.prepare_one(y)[: len(y)], 1
    cost, path = align_one(frame.prepare_one(x), len(x), records, warping)
    return math.sqrt(cost) / frame.scale, unfold(path, len(x))
