"""A set of trajectories of unequal lengths, with a row of metadata for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike

from gputraj.data.bounds import Bounds, survey
from gputraj.data.channels import Unnamed, column_order, default_channels
from gputraj.data.conversion import AxisLayout, gather
from gputraj.data.recording import Bone
from gputraj.data.skeleton import bones_among, checked_bones
from gputraj.support import checks
from gputraj.support.columns import spelt

if TYPE_CHECKING:
    import pandas as pd

DROPPED_COLUMNS = ["file", "start", "stop", "kind", "reason"]
NO_EVENT = "?"
"""The `uncut` of whole recordings in which no gait event is known to repeat."""
_BORROWED_VALUES = 512


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each trajectory starts when they lie end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The runs `start, start + 1, ...` of the given lengths, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def _read_only(array: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


class Trajectories:
    """Trajectories of any lengths that share their channels.

    Parameters
    ----------
    arrays
        A list of `(samples, channels)` arrays, or one `(trajectories, samples, channels)` array, from NumPy or CuPy.
        A 1-D array has one channel, and a `(frames, joints, 3)` array has three for each joint. DataFrames and
        xarrays are read by their names. The samples are copied to the CPU's memory: as float32 if they all are, else
        float64.
    meta
        A table with one row for each trajectory.
    channels
        The name of each channel. If these are columns of a DataFrame, they pick its channels.
    units
        The unit of each channel, or one for all.
    rate
        Samples a second, kept as the `rate` column of `meta`.
    layout
        "channels_first" for arrays that are `(channels, samples)`, as in aeon; or "samples_first". By default samples
        come first, and arrays that look as if they were the other way round are refused.
    bones
        Pairs of joints, such as `[("hip", "knee")]`, that the report's moving figure connects. Each joint needs x, y
        and z channels. Skeleton files bring their own.

    Notes
    -----
    `data[i]` is a read-only `(samples, channels)` array. A mask, a slice or a list of rows gives a subset.
    Whole trials that repeat a movement are refused by means and their like; `data.uncut = ""` lets them through.

    The rows of a bare 2-D array are series of one channel, but one with up to three columns and ten or more rows is
    refused, since it is probably a single path. Arrays with more rows than columns are never doubted, so give `layout`
    for data that has more channels than samples.

    In a DataFrame, index levels count as columns. One called `time`, `frame` or the like orders the samples. One called
    `id`, `trial`, `subject` or the like tells trajectories apart. Text called `marker`, `joint`, `channel`, `variable`
    or `axis` names the channels of a melted table. Other text is metadata, as are whole numbers called `label`,
    `class`, `condition` or `group`. Other numbers are channels, but one that never changes within a trajectory, such as
    an age, is refused until `channels` settles it.

    An xarray's dimensions go by the same names, in any order, and a Dataset's variables are channels. Coordinates along
    the trials become metadata, and the attribute `units` is kept.

    Examples
    --------
    >>> import numpy as np
    >>> import gputraj as gt
    >>> arrays = [np.zeros((50, 2)), np.ones((60, 2))]
    >>> data = gt.Trajectories(arrays, {"side": ["left", "right"]}, channels=["hip", "knee"], units="deg")
    >>> data
    <Trajectories: 2 of 50 to 60 samples; channels hip, knee in deg>
    >>> data.select(side="right")[0].shape
    (60, 2)
    """

    lengths: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str, ...]
    bounds: Bounds
    bones: tuple[Bone, ...] = ()
    ingest: dict[str, Any] | None = None  # how they were prepared, if they came from files; a norm keeps it
    on_device = False  # whether the samples are on a GPU, where `device_points` gives them
    uncut: str = ""  # if they are whole recordings for want of a cut: the gait event that they repeat, or NO_EVENT

    def __init__(
        self,
        arrays: Iterable[ArrayLike],
        meta: pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        channels: Sequence[str] | None = None,
        units: str | Sequence[str] = "",
        rate: float | None = None,
        layout: AxisLayout | None = None,
        bones: Iterable[tuple[str, str]] | None = None,
    ) -> None:
        units = units if isinstance(units, str) else checks.names(units)
        if isinstance(arrays, Trajectories):
            if layout == "channels_first":
                raise ValueError("layout is for plain arrays; Trajectories always have their samples first")
            meta = arrays.meta if meta is None else meta
            channels = arrays.channels if channels is None else channels
            units = units or arrays.units
            self.uncut = arrays.uncut
        chosen = None if channels is None else list(map(str, channels))
        given = gather(arrays, layout, chosen)
        points = np.concatenate(given.runs, dtype=given.dtype, casting="unsafe")
        if channels is None:
            channels = given.channels
        elif order := column_order(given.channels, chosen):
            points = points.take(order, axis=1)
        self._hold([_read_only(points)], given.lengths, channels, units or given.units)
        if bones is not None:
            self.bones = checked_bones(bones, self.channels, self.units)
        elif isinstance(arrays, Trajectories):
            self.bones = bones_among(arrays.bones, self.channels, self.units)
        if meta is not None:
            self.meta = meta
        for name, values in (given.meta or {}).items():
            if name not in self.meta:
                self.meta[name] = values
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
        width = runs[0].shape[1]
        self._runs = runs
        self.lengths = lengths
        self._offsets = offsets_of(lengths)
        if channels is None:
            channels = default_channels(width)
        self.channels = channels if isinstance(channels, Unnamed) else tuple(map(str, channels))
        self.units = (units,) * width if isinstance(units, str) else tuple(units)
        if not len(set(self.channels)) == len(self.channels) == len(self.units) == width:
            raise ValueError(f"the {width} channels need {width} different names, and one unit or {width}")
        self.bounds = self._survey() if bounds is None else bounds

    def _survey(self) -> Bounds:
        """Find the bounds, and refuse lengths and values that are not sound."""
        count = len(self)
        width = len(self.channels)
        if self._offsets[-1] != sum(map(len, self._runs)) or (count and self.lengths.min() < 1):
            raise ValueError("the lengths must be 1 or more, and add up to the number of samples")
        bounds = Bounds(low=np.empty((count, width)), high=np.empty((count, width)), gap=np.empty(count))
        for first, run in enumerate(self._runs):
            row = survey(run, self.lengths, first, *bounds)
            if row >= 0:
                raise self._not_finite(row)
        return bounds

    def _not_finite(self, row: int) -> ValueError:
        sample, channel = np.argwhere(~np.isfinite(self[row]))[0]
        return ValueError(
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
        index_adds_nothing = frame.index.names == [None] or any(name in frame for name in frame.index.names)
        frame = frame.reset_index(drop=index_adds_nothing)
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

    def device_points(self) -> Any:
        """`points` as a CuPy array, where these are `on_device`."""
        raise TypeError("these trajectories are not on a GPU")

    @property
    def unit(self) -> str:
        """The unit that all channels share, or nothing."""
        return self.units[0] if len(set(self.units)) == 1 else ""

    @property
    def durations(self) -> np.ndarray:
        """The seconds from each trajectory's first sample to its last; NaN for those that have no rate."""
        rates = self._numbers("rate")
        rates = np.where((rates > 0) & np.isfinite(rates), rates, np.nan)
        if np.isnan(rates).all():
            return rates
        # A cycle is cut between samples, so its ends tell its duration more exactly than its length does.
        steps = self.lengths - 1
        between_cuts = self._numbers("stop") - self._numbers("start")
        return np.where(np.abs(between_cuts - steps) <= 0.5, between_cuts, steps) / rates

    def _numbers(self, name: str) -> np.ndarray:
        """A column of `meta`; all NaN if there is no such column of numbers."""
        if "_meta" in vars(self) and name in self.meta and self.meta[name].dtype.kind in "iuf":
            return self.meta[name].to_numpy(np.float64, na_value=np.nan)
        return np.full(len(self), np.nan)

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
        subset.ingest = self.ingest
        if "_meta" in vars(self):
            subset._meta = self._meta.iloc[rows].reset_index(drop=True)
        return subset

    def __repr__(self) -> str:
        span = f" of {self.lengths.min()} to {self.lengths.max()} samples" if len(self) else ""
        names = ", ".join(self.channels[:6]) + (", ..." if len(self.channels) > 6 else "")
        unit = f" in {self.unit}" if self.unit else ""
        kinds = ", ".join(f"{kind}: {count:,}" for kind, count in self.dropped["kind"].value_counts().items())
        dropped = f"; {len(self.dropped):,} dropped ({kinds})" if kinds else ""
        return f"<{type(self).__name__}: {len(self):,}{span}; channels {names}{unit}{dropped}>"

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
        if len(self._runs) > 1:
            return self._runs[row]
        return self._runs[0][self._offsets[row] : self._offsets[row + 1]]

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
        subset.bones = self.bones
        subset.uncut = self.uncut
        return subset

    def load(self) -> Trajectories:
        """The same trajectories, in memory."""
        return self

    def load_samples(self) -> Trajectories:
        """The same samples in memory, without their metadata."""
        loaded = Trajectories.from_points(self.points, self.lengths, self.channels, self.units, self.bounds)
        loaded.bones = self.bones
        loaded.uncut = self.uncut
        return loaded

    def with_points(self, points: np.ndarray, channels: Sequence[str], units: Sequence[str]) -> Trajectories:
        """The same trajectories, turned or with their channels reordered, and all that is known about them."""
        changed = Trajectories.from_points(points, self.lengths, channels, units)
        changed.meta = self.meta
        changed.dropped = self.dropped
        changed.bones = self.bones
        changed.uncut = self.uncut
        return changed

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
        for _, run in self.pieces():
            digest.update(run.data)
        return digest.hexdigest()


def as_trajectories(data: Any, layout: AxisLayout | None = None) -> Trajectories:
    """Any form of data, for the length of one call. Large arrays are borrowed, since a copy costs several passes."""
    if not isinstance(data, Trajectories):
        given = gather(data, layout)
        runs = given.runs
        if len(runs) > 8 and given.lengths.sum() * runs[0].shape[1] < _BORROWED_VALUES * len(runs):
            runs = [np.concatenate(runs)]
        dtype = given.dtype
        data = Trajectories.__new__(Trajectories)
        data._hold([_read_only(run, dtype) for run in runs], given.lengths, given.channels, given.units)
        if given.meta:
            data.meta = given.meta
    if not len(data):
        raise ValueError("there are no trajectories")
    return data
