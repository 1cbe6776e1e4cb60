"""The coordinates in which every backend computes.

Samples are moved to a robust origin in float64, scaled by a power of two, and rounded to a grid so fine that
only values next to 0 change. So float32 is accurate far from the origin and in any unit, and no squared
difference is subnormal, which a GPU would flush to 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable

from gputraj.data.trajectories import Bounds, Trajectories
from gputraj.support import checks
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import advance, pointer

DTYPES = ("auto", "float32", "float64")
SPARE_SAMPLES = 16
"""Zeros after the last trajectory: the kernels read whole vectors and strips."""

_TOP = 24  # the farthest sample lands just under 2^_TOP
_WILDEST = {4: 2.0**48, 8: 2.0**360}  # beyond this, the farthest sample would push the others onto the grid
_FARTHEST_SINGLE = 2.0**10  # ranges from the origin at which float32 keeps under 14 bits of a movement
_LARGEST = 1e140  # squared distances must fit float64


@register_jitable
def grid_of(itemsize: int) -> float:
    return 2.0**-50 if itemsize == 4 else 2.0**-400


@jit
def _enter(points: np.ndarray, origin: np.ndarray, scale: float, grid: float, out: np.ndarray) -> None:
    channels = len(origin)
    gain = scale / grid
    width = channels * (1 if channels % 16 == 0 else 16)
    origins = np.empty(width)
    for k in range(width):
        origins[k] = origin[k % channels]
    shift = pointer(origins)
    for start in range(0, points.size, width):
        source = advance(pointer(points), start)
        target = advance(pointer(out), start)
        for k in range(min(width, points.size - start)):
            target[k] = np.rint((source[k] - shift[k]) * gain) * grid


@jit
def _measure(low: np.ndarray, high: np.ndarray, origin: np.ndarray, reach: np.ndarray) -> float:
    """Fill in each trajectory's farthest value. Gives the most ranges that a moving one lies from the origin."""
    farthest = 0.0
    for row in range(len(reach)):
        size = reach[row] = 0.0
        for channel in range(len(origin)):
            reach[row] = max(reach[row], high[row, channel] - origin[channel], origin[channel] - low[row, channel])
            size = max(size, high[row, channel] - low[row, channel])
        if size > 0:
            farthest = max(farthest, reach[row] / size)
    return farthest


@jit
def _remoteness(samples: np.ndarray, origin: np.ndarray) -> float:
    """How many of its own ranges a movement lies from the origin, not counting a jump between two levels.

    A number that stands for missing samples, such as -9999999, makes a trajectory's range huge, and draws the origin
    away if all hold it. So the lower and the upper half of each channel's range are measured apart.
    """
    distance = size = 0.0
    for channel in range(len(origin)):
        values = samples[:, channel]
        low = high = values[0]
        for value in values:
            low = min(low, value)
            high = max(high, value)
        middle = 0.5 * low + 0.5 * high
        below = low  # the highest value of the lower half
        above = high
        for value in values:
            below = max(below, value if value <= middle else low)
            above = min(above, value if value > middle else high)
        for start, stop in ((low, below), (above, high)):
            if stop > start:
                size = max(size, stop - start)
                distance = max(distance, stop - origin[channel], origin[channel] - start)
    return distance / size if size > 0 else 0.0


@helper
def _survey_pair(x: np.ndarray, y: np.ndarray, origin: np.ndarray) -> float:
    """Find the origin that `Frame.fit` would. Gives the farthest value, or infinity if float32 might not do."""
    top = x_size = y_size = 0.0
    check = 0.0  # stays 0 while the values are finite
    for channel in range(len(origin)):
        x_low = x_high = x[0, channel]
        y_low = y_high = y[0, channel]
        for value in x[:, channel]:
            x_low = min(x_low, value)
            x_high = max(x_high, value)
            check += 0 * value
        for value in y[:, channel]:
            y_low = min(y_low, value)
            y_high = max(y_high, value)
            check += 0 * value
        centre = min(0.5 * x_low + 0.5 * x_high, 0.5 * y_low + 0.5 * y_high)
        origin[channel] = centre
        top = max(top, max(x_high, y_high) - centre, centre - min(x_low, y_low))
        x_size = max(x_size, x_high - x_low)
        y_size = max(y_size, y_high - y_low)
    if check != 0 or top > min(x_size, y_size) * _FARTHEST_SINGLE:
        return np.inf
    if max(_remoteness(x, origin), _remoteness(y, origin)) > _FARTHEST_SINGLE:
        return np.inf
    return top


def _samples_of(sets: Sequence[Trajectories], row: int) -> np.ndarray:
    """One trajectory, counting through all the sets."""
    for data in sets:
        if row < len(data):
            break
        row -= len(data)
    return np.array(data[row], np.float64, order="C")


def _lower_median(values: np.ndarray) -> np.ndarray:
    """Along the first axis; reorders the values."""
    middle = (len(values) - 1) // 2
    values.partition(middle, axis=0)
    return values[middle].copy()


@register_jitable
def _scale(top: float) -> float:
    return math.ldexp(1.0, _TOP - math.frexp(top)[1])


@jit
def prepare_pair(x: np.ndarray, y: np.ndarray, samples: np.ndarray, records: np.ndarray) -> float:
    """Put two float64 arrays into the frame that `Frame.fit` would give, the second as plain nodes. Gives its scale.

    Gives 0 if one of the special cases of `fit` might arise. `samples` and `records` must be zeros.
    """
    channels = x.shape[1]
    origin = np.empty(channels)
    top = _survey_pair(x, y, origin)
    if not 1 / _LARGEST < top <= _LARGEST:
        return 0.0
    scale = _scale(top)
    grid = grid_of(samples.itemsize)
    _enter(x, origin, scale, grid, samples)
    nodes = np.empty(y.shape, samples.dtype)
    _enter(y, origin, scale, grid, nodes)
    for node in range(len(y)):
        for channel in range(channels):
            records[node, channel] = nodes[node, channel]
        records[node, channels + 1] = 1  # the weight; the offset stays 0
    return scale


@dataclass(frozen=True)
class Frame:
    origin: np.ndarray
    scale: float
    dtype: np.dtype
    carried: int = 0  # so many channels at the end ride along: they are averaged, but steer no warp

    @staticmethod
    def fit(sets: Sequence[Trajectories], dtype: str = "auto", origin: np.ndarray | None = None) -> "Frame":
        """The frame for all these sets of trajectories, whatever their order and chunking."""
        low = sets[0].bounds.low
        high = sets[0].bounds.high
        if len(sets) > 1:
            low = np.concatenate([data.bounds.low for data in sets])
            high = np.concatenate([data.bounds.high for data in sets])
        if origin is None:
            origin = _lower_median(0.5 * low + 0.5 * high)
        reach = np.empty(len(low))
        farthest = _measure(low, high, origin, reach)
        wildest = int(reach.argmax())
        top = float(reach[wildest])
        typical = float(_lower_median(reach[reach > 0])) if top > 0 else 1.0
        if checks.one_of("dtype", dtype, DTYPES) == "auto":
            # The bounds hide a remote movement only if every trajectory has a jump, so reading one will show it.
            single = (
                farthest <= _FARTHEST_SINGLE
                and top <= typical * _WILDEST[4]
                and _remoteness(_samples_of(sets, wildest), origin) <= _FARTHEST_SINGLE
            )
            dtype = "float32" if single else "float64"
        kind = np.dtype(dtype)
        if top > min(_LARGEST, typical * _WILDEST[kind.itemsize]):
            raise ValueError(
                f"trajectory {wildest} has values {top:.3g} from the centre of the data, which is too far for "
                f"{kind}; does a number stand for missing samples?"
            )
        if 0 < top < 1 / _LARGEST:
            raise ValueError(f"the data varies by only {top:.3g}; scale it to at least {1 / _LARGEST:g}")
        return Frame(origin, _scale(top), kind)

    @property
    def steering(self) -> int:
        return len(self.origin) - self.carried

    @property
    def grid(self) -> float:
        return grid_of(self.dtype.itemsize)

    def reach(self, bounds: Bounds) -> np.ndarray:
        """The farthest that each trajectory goes along any channel, in this frame."""
        reach = np.empty(len(bounds.gap))
        _measure(bounds.low, bounds.high, self.origin, reach)
        return reach * self.scale + self.grid

    def room(self, samples: int) -> np.ndarray:
        """An array for so many prepared samples."""
        room = np.empty((samples + SPARE_SAMPLES, len(self.origin)), self.dtype)
        room[samples:] = 0
        return room

    def prepare(self, data: Trajectories, out: np.ndarray | None = None) -> np.ndarray:
        """All samples, end to end, as the kernels take them."""
        out = self.room(data.lengths.sum()) if out is None else out
        grid = self.grid
        for place, piece in data.pieces():
            _enter(piece, self.origin, self.scale, grid, out[place:])
        return out

    def prepare_one(self, samples: np.ndarray) -> np.ndarray:
        out = self.room(len(samples))
        _enter(samples, self.origin, self.scale, self.grid, out)
        return out

    def enter(self, points: np.ndarray) -> np.ndarray:
        """Points in the users' coordinates, as float64 in this frame."""
        return (points - self.origin) * self.scale

    def leave(self, points: np.ndarray) -> np.ndarray:
        return points / self.scale + self.origin

    def squared(self, values: np.ndarray) -> np.ndarray:
        """Costs or variances in the users' squared unit, as float64."""
        return np.multiply(values, self.scale**-2, dtype=np.float64)
