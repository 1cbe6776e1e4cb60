"""A set of trajectories of unequal lengths, with a row of metadata for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xxhash

from gputraj.support import checks
from gputraj.support.columns import spelt
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.simd import advance, pointer

if TYPE_CHECKING:
    import pandas as pd

DROPPED_COLUMNS = ["file", "start", "stop", "kind", "reason"]
_BORROWED_VALUES = 512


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
def _survey(
    points: np.ndarray, lengths: np.ndarray, first: int, low: np.ndarray, high: np.ndarray, gap: np.ndarray
) -> int:
    """Fill in the bounds from row `first` on. Gives the first row with a value that is not finite, or -1."""
    channels = points.shape[1]
    values = pointer(points)
    row = first
    # Several samples are taken as one wide row, so that the inner loop vectorises at any channel count.
    width = channels * max(1, 96 // channels)
    room = np.empty(2 * width, points.dtype)
    least = pointer(room)
    most = advance(pointer(room), width)
    remaining = points.size
    while remaining:
        count = lengths[row] * channels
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
        remaining = remaining - count
        row = row + 1
    return -1


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each trajectory starts when they lie end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The runs `start, start + 1, ...` of the given lengths, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def default_channels(count: int) -> tuple[str, ...]:
    return tuple("xyz"[:count]) if count <= 3 else tuple(f"c{k}" for k in range(count))


def _is_cupy(array: Any) -> bool:
    return hasattr(array, "__cuda_array_interface__") and hasattr(array, "get")


def as_samples(array: Any, name: str | int) -> np.ndarray:
    """One trajectory as a (samples, channels) array on the host."""
    if type(array) is np.ndarray and array.ndim == 2 and array.size and array.dtype.kind == "f":
        return array
    name = f"trajectory {name}" if isinstance(name, int) else name
    if type(array) is not np.ndarray:
        if _is_cupy(array):
            array = array.get()
        elif isinstance(array, np.ma.MaskedArray):
            array = np.ma.filled(array.astype(float), np.nan)
        try:
            array = np.asarray(array)
        except ValueError:
            raise ValueError(f"{name} has rows of different lengths") from None
    if array.dtype.kind not in "fiub":
        try:
            if array.dtype.kind != "O":
                raise TypeError
            array = array.astype(float)
        except (TypeError, ValueError):
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}") from None
    if array.ndim not in (1, 2):
        hint = "; to pass one trajectory, put it in a list" if array.ndim == 0 else ""
        raise ValueError(f"{name} must have shape (samples, channels) or (samples,), not {array.shape}{hint}")
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    return array if array.ndim == 2 else array[:, None]


def _gather(arrays: Any) -> tuple[list[np.ndarray], np.ndarray, np.dtype]:
    """Users' arrays as runs of whole trajectories, not copied; their lengths; and the type that holds them."""
    if _is_cupy(arrays):
        arrays = arrays.get()
    if isinstance(arrays, str | bytes | Mapping) or hasattr(arrays, "columns") or not np.iterable(arrays):
        raise ValueError(f"expected a list of (samples, channels) arrays, not a {type(arrays).__name__}")
    if type(arrays) is np.ndarray and arrays.ndim in (2, 3) and arrays.size:
        runs = [as_samples(arrays.reshape(arrays.shape[0] * arrays.shape[1], -1), "the data")]
        lengths = np.full(len(arrays), arrays.shape[1])
    else:
        runs = [as_samples(array, row) for row, array in enumerate(arrays)]
        lengths = np.array([len(run) for run in runs], np.int64)
    if not runs:
        raise ValueError("there are no trajectories")
    width = runs[0].shape[1]
    for row, run in enumerate(runs):
        if run.shape[1] != width:
            raise ValueError(
                f"trajectory {row} has {run.shape[1]} channels, but trajectory 0 has {width}; "
                "each must be (samples, channels)"
            )
    return runs, lengths, np.dtype(np.float32 if all(run.dtype == np.float32 for run in runs) else np.float64)


def _read_only(array: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


class Trajectories:
    """Trajectories of any lengths that share their channels.

    Parameters
    ----------
    arrays
        `(samples, channels)` arrays or a 3-D array, from NumPy or CuPy. A 1-D array has one channel, so a 2-D
        array is a set of one-channel series. The samples are copied: as float32 if they all are, else float64.
    meta
        A table with one row for each trajectory.
    channels, units
        The name and the unit of each channel; one unit may stand for all.
    rate
        Samples a second, kept as the `rate` column of `meta`.

    Notes
    -----
    `data[i]` is a read-only `(samples, channels)` array. A mask, a slice or a list of rows gives a subset.
    """

    lengths: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str, ...]
    bounds: Bounds

    def __init__(
        self,
        arrays: Any,
        meta: Any = None,
        *,
        channels: Sequence[str] | None = None,
        units: str | Sequence[str] = "",
        rate: float | None = None,
    ) -> None:
        if isinstance(arrays, Trajectories):
            meta = arrays.meta if meta is None else meta
            channels = arrays.channels if channels is None else channels
            units = units or arrays.units
        runs, lengths, dtype = _gather(arrays)
        self._hold([_read_only(np.concatenate(runs, dtype=dtype, casting="unsafe"))], lengths, channels, units)
        if meta is not None:
            self.meta = meta
        if rate is not None:
            self.meta["rate"] = checks.number("rate", rate, 1e-12)

    @staticmethod
    def from_points(
        points: np.ndarray,
        lengths: np.ndarray,
        channels: Sequence[str] | None = None,
        units: str | Sequence[str] = "",
        bounds: Bounds | None = None,
    ) -> Trajectories:
        """Take over, with no copy, a float array in which trajectories of these lengths lie end to end."""
        data = Trajectories.__new__(Trajectories)
        data._hold([_read_only(points)], np.asarray(lengths, np.int64), channels, units, bounds)
        return data

    def _hold(
        self,
        runs: list[np.ndarray],
        lengths: np.ndarray,
        channels: Sequence[str] | None = None,
        units: str | Sequence[str] = "",
        bounds: Bounds | None = None,
    ) -> None:
        """`runs` is one array of all samples, or an array for each trajectory."""
        count = len(lengths)
        width = runs[0].shape[1]
        self._runs = runs
        self.lengths = lengths
        self._offsets = offsets_of(lengths)
        self.channels = default_channels(width) if channels is None else tuple(map(str, channels))
        self.units = (units,) * width if isinstance(units, str) else tuple(units)
        if not len(set(self.channels)) == len(self.channels) == len(self.units) == width:
            raise ValueError(f"the {width} channels need {width} different names, and one unit or {width}")
        if bounds is None and (self._offsets[-1] != sum(map(len, runs)) or (count and lengths.min() < 1)):
            raise ValueError("the lengths must be 1 or more, and add up to the number of samples")
        self.bounds = bounds or Bounds(np.empty((count, width)), np.empty((count, width)), np.empty(count))
        for first, run in enumerate(() if bounds else runs):
            if (row := _survey(run, lengths, first, *self.bounds)) >= 0:
                sample, channel = np.argwhere(~np.isfinite(self[row]))[0]
                raise ValueError(
                    f"trajectory {row}, sample {sample}, channel {self.channels[channel]} is "
                    f"{self[row][sample, channel]}; fill or cut gaps, and pass unequal lengths as a list, unpadded"
                )

    @property
    def meta(self) -> pd.DataFrame:
        """One row for each trajectory. Columns can be added."""
        if "_meta" not in vars(self):
            self._meta = self._load_meta()
        return self._meta

    @meta.setter
    def meta(self, table: Any) -> None:
        import pandas as pd

        frame = pd.DataFrame(table)
        frame = frame.reset_index(drop=frame.index.names == [None] or any(n in frame for n in frame.index.names))
        if len(frame) != len(self):
            raise ValueError(f"meta has {len(frame)} rows for {len(self)} trajectories")
        self._meta = frame

    def _load_meta(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(index=pd.RangeIndex(len(self)))

    @cached_property
    def dropped(self) -> pd.DataFrame:
        """The cycles and files that were left out on the way in: file, start, stop, kind and reason."""
        import pandas as pd

        return pd.DataFrame(columns=DROPPED_COLUMNS)

    @property
    def dtype(self) -> np.dtype:
        return self._runs[0].dtype

    @property
    def shape(self) -> tuple[int]:
        """The number of trajectories; scikit-learn splits whatever has a shape by indexing it."""
        return (len(self),)

    @property
    def points(self) -> np.ndarray:
        """All samples, end to end, read-only."""
        return self._runs[0] if len(self._runs) == 1 else _read_only(np.concatenate(self._runs))

    @property
    def unit(self) -> str:
        """The unit that all channels share, or nothing."""
        return self.units[0] if len(set(self.units)) == 1 else ""

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self._samples(row) for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]
        if isinstance(key, int | np.integer):
            return self._samples(range(len(self))[key])
        if not isinstance(key, slice):
            key = np.asarray(key) if len(key) else np.empty(0, np.int64)
            if key.dtype == bool and key.shape != self.shape:
                raise ValueError(f"the mask has {len(key)} entries for {len(self)} trajectories")
        rows = np.arange(len(self))[key]
        subset = self.take(rows)
        if "_meta" in vars(self):
            subset._meta = self._meta.iloc[rows].reset_index(drop=True)
        return subset

    def __repr__(self) -> str:
        span = f" of {self.lengths.min()} to {self.lengths.max()} samples" if len(self) else ""
        names = ", ".join(self.channels[:6]) + (", ..." if len(self.channels) > 6 else "")
        return f"<{type(self).__name__}: {len(self):,}{span}; channels {names}{f' in {self.unit}' * bool(self.unit)}>"

    def column(self, name: str) -> pd.Series:
        """A column of `meta`."""
        if name not in self.meta:
            raise ValueError(f"there is no metadata column {name!r}; {checks.suggest(name, self.meta)}")
        return self.meta[name]

    def select(self, **wanted: Any) -> Trajectories:
        """The trajectories whose metadata has these values, such as `select(side="left", subject=[1, 2])`."""
        mask = np.ones(len(self), bool)
        for name, value in wanted.items():
            column = self.column(name)
            values = value if isinstance(value, list | tuple | set) else [value]
            known = {spelt(each): each for each in column.dropna().unique().tolist()}
            for each in values:
                if spelt(each) not in known and not column.isin([each]).any():
                    raise ValueError(f"no trajectory has {name} {each!r}; {checks.suggest(each, known)}")
            mask &= column.isin([known.get(spelt(each), each) for each in values]).to_numpy()
        return self[mask]

    def _samples(self, row: int) -> np.ndarray:
        return self._runs[row] if len(self._runs) > 1 else self._runs[0][self._offsets[row] : self._offsets[row + 1]]

    def take(self, rows: np.ndarray) -> Trajectories:
        """These rows' samples, without their metadata."""
        lengths = self.lengths[rows]
        subset = Trajectories.__new__(Trajectories)
        if len(rows) and len(self._runs) > 1:
            runs = [self._runs[row] for row in rows.tolist()]
        elif len(rows) and (np.diff(rows) == 1).all():
            runs = [self._runs[0][self._offsets[rows[0]] : self._offsets[rows[-1] + 1]]]
        else:
            runs = [_read_only(self._runs[0].take(ranges(self._offsets[rows], lengths), axis=0))]
        subset._hold(runs, lengths, self.channels, self.units, self.bounds.take(rows))
        return subset

    def load(self) -> Trajectories:
        """The same trajectories, in memory."""
        return self

    def load_samples(self) -> Trajectories:
        """The same samples in memory, without their metadata."""
        return Trajectories.from_points(self.points, self.lengths, self.channels, self.units, self.bounds)

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        """All samples, in runs that are read one at a time: each run's place end to end, and the run."""
        return zip(self._offsets[: len(self._runs)].tolist(), self._runs, strict=True)

    def reading_order(self) -> np.ndarray:
        """The rows, in the order in which they are quickest to read."""
        return np.arange(len(self))

    def blocks(self, samples: int, rows: np.ndarray | None = None) -> list[np.ndarray]:
        """These rows, or all in reading order, cut into blocks of about so many samples."""
        rows = self.reading_order() if rows is None else rows
        starts = offsets_of(self.lengths[rows])[:-1]
        return np.split(rows, np.flatnonzero(np.diff(starts // max(samples, 1))) + 1)

    def fingerprint(self) -> str:
        """Changes whenever the samples do."""
        digest = xxhash.xxh3_128(self.lengths.tobytes())
        for run in self._runs:
            digest.update(run.data)
        return digest.hexdigest()


def as_trajectories(data: Any) -> Trajectories:
    """Any form of data, for the length of one call. Large arrays are borrowed, since a copy costs several passes."""
    if not isinstance(data, Trajectories):
        runs, lengths, dtype = _gather(data)
        if len(runs) > 8 and lengths.sum() * runs[0].shape[1] < _BORROWED_VALUES * len(runs):
            runs = [np.concatenate(runs)]
        data = Trajectories.__new__(Trajectories)
        data._hold([_read_only(run, dtype) for run in runs], lengths)
    if not len(data):
        raise ValueError("there are no trajectories")
    return data


def require_same_channels(first: Trajectories, second: Any) -> None:
    """The second may be a mean."""
    if len(first.channels) != len(second.channels):
        raise ValueError(f"cannot compare {len(first.channels)} channels with {len(second.channels)}")
    for name, one, other in zip(first.channels, first.units, second.units, strict=True):
        if one and other and one != other:
            raise ValueError(f"cannot compare channel {name} in {one} with one in {other}")
    if first.channels != second.channels and set(first.channels) == set(second.channels):
        raise ValueError(f"the channels are in different orders: {first.channels} and {second.channels}")
