"""An example as a search takes it: the channels that count, its frame, its charge and the lengths of its matches."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import References, host_references
from gputraj.alignment.warping import Warping, charge_in
from gputraj.data.channels import Unnamed, default_channels, mismatch
from gputraj.data.curves import stretch
from gputraj.data.mixing import Channels, Mix, columns_of
from gputraj.data.trajectories import Trajectories
from gputraj.retrieval.finding.bodies import Body
from gputraj.retrieval.finding.examples import Example, numbers_in
from gputraj.retrieval.finding.recordings import Recordings
from gputraj.support import checks

USUAL_CHARGE = 0.1
"""As a share of the example's variance."""
USUAL_PACE = 2.0
MOST_EXAMPLE_SAMPLES = 20_000
_LEAST_STRIDE = 12  # longest matches; so under a tenth of a window repeats the one before
_FARTHEST = 2.0**52  # in the frame; a sample beyond this is as good as infinitely far, and its square must be finite


@dataclass(frozen=True)
class Settings:
    """The options of `find` that shape a query."""

    charge: float | None = None
    pace: float = USUAL_PACE
    align_on: Channels = None
    ignored: frozenset[str] = frozenset()
    up: str | None = None

    def __post_init__(self) -> None:
        checks.number("pace", self.pace, 1, 1000)
        if self.charge is not None:
            checks.number("charge", self.charge)


class View(NamedTuple):
    """From the data's samples to the values that are compared."""

    columns: list[int]  # of the data
    body: Body | None
    gains: np.ndarray  # which put different units on one scale

    def chosen(self, samples: np.ndarray) -> np.ndarray:
        """The channels that count, in their own units."""
        if self.columns != list(range(samples.shape[1])):
            samples = samples.take(self.columns, axis=1)
        return self.body.posed(samples) if self.body else samples

    def values(self, samples: np.ndarray) -> np.ndarray:
        values = self.chosen(samples)
        if (self.gains != 1).any():
            values = values * self.gains
        return np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)


@dataclass(frozen=True, eq=False)
class Query:
    """One example, at the rate of some of the recordings."""

    view: View
    frame: Frame
    reference: References
    rows: np.ndarray | None  # a mask of the trajectories that have that rate; None for all
    weight: float  # what turns a cost into that of the example at its own rate
    shortest: int  # of a match, in samples
    longest: int

    @property
    def reach(self) -> int:
        """Matches that end within so many samples of each other are the same one."""
        return max(self.shortest // 2, 1)

    @property
    def stride(self) -> int:
        """The samples for which one window answers. A power of two, so that every query's divides a section."""
        return 1 << (_LEAST_STRIDE * self.longest - 1).bit_length()

    def cost_within(self, distance: float) -> float:
        """A cost, in the frame and its precision, that no match within this distance exceeds."""
        root = min(distance * self.frame.scale, _FARTHEST / 4)
        return float(self.frame.dtype.type(root * root / self.weight * (1 + 1e-6)))

    def prepare(self, samples: np.ndarray) -> np.ndarray:
        prepared = self.frame.prepare_one(self.view.values(samples))
        return np.clip(prepared, -_FARTHEST, _FARTHEST, out=prepared)


class Sought(NamedTuple):
    """One example, with a query for each rate of the recordings."""

    example: Example  # the channels that count, as they are compared but in their own units
    view: View
    charge: float
    still: float  # the distance of a recording that holds the example's mean pose throughout
    queries: list[Query]


def _go_by_name(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    return not (isinstance(ours, Unnamed) or isinstance(theirs, Unnamed) or set(ours).isdisjoint(theirs))


def _data_columns(example: Example, recordings: Recordings) -> list[int]:
    """The data's column for each of the example's."""
    ours = example.channels
    theirs = recordings.channels
    if not _go_by_name(ours, theirs):
        if len(ours) != len(theirs):
            raise ValueError(f"the example has {len(ours)} channels, and the data has {len(theirs)}")
        return list(range(len(ours)))
    if not set(ours) <= set(theirs):
        raise ValueError(mismatch([name for name in theirs if name in ours], ours))
    return [theirs.index(name) for name in ours]


def _counted(example: Example, recordings: Recordings, align_on: Channels) -> tuple[Example, list[int]]:
    """The example's channels that count, under the data's names if it has none; and their columns in the data."""
    if align_on is not None and _go_by_name(example.channels, recordings.channels):
        example = _with_columns(example, columns_of(align_on, example.channels))  # the data may lack the others
        align_on = None
    columns = _data_columns(example, recordings)
    names = recordings.channels if isinstance(example.channels, Unnamed) else example.channels
    units = []
    for name, own, column in zip(names, example.units, columns, strict=True):
        other = recordings.units[column]
        if own and other and own != other:
            raise ValueError(f"the example has {name} in {own}, and the data has it in {other}")
        units.append(own or other)
    example = example._replace(channels=names, units=tuple(units))
    if align_on is None:
        return example, columns
    columns = columns_of(align_on, names if isinstance(recordings.channels, Unnamed) else recordings.channels)
    return _with_columns(example, columns), columns


def _with_columns(example: Example, columns: list[int]) -> Example:
    if not columns:
        raise ValueError("align_on names no channel")
    names = tuple(example.channels[column] for column in columns)
    return example._replace(
        samples=example.samples[:, columns],
        channels=default_channels(len(columns)) if isinstance(example.channels, Unnamed) else names,
        units=tuple(example.units[column] for column in columns),
    )


def _lengths(example: Example, meta: Any) -> np.ndarray:
    """The example's number of samples at each trajectory's rate."""
    steps = len(example.samples) - 1
    if example.rate is None:
        return np.full(len(meta), steps + 1)
    rates = numbers_in(meta, "rate", example.rate)
    return np.maximum(np.rint(steps * rates / example.rate), 1).astype(np.int64) + 1


def _query(
    values: np.ndarray, length: int, rows: np.ndarray, view: View, charge: float, pace: float, dtype: str
) -> Query:
    if length > MOST_EXAMPLE_SAMPLES:
        raise ValueError(
            f"the example has {length:,} samples, over the limit of {MOST_EXAMPLE_SAMPLES:,}; take one repetition"
        )
    nodes = values if length == len(values) else stretch(values, length)
    # Matches lie near the example, so a frame round it is accurate just where that matters.
    frame = Frame.fit([Trajectories.from_points(values, np.array([len(values)]))], dtype)
    charge_in(frame, charge)  # refuses a wild one before any sample is read
    layout = Layout.of_trajectories(np.array([length]), Warping(charge=charge, open_ends=True))
    return Query(
        view=view,
        frame=frame,
        reference=host_references(frame, frame.enter(nodes), layout),
        rows=None if rows.all() else rows,
        weight=len(values) / length,
        shortest=math.ceil(length / pace),
        longest=math.floor(length * pace),
    )


def sought(example: Example, recordings: Recordings, settings: Settings, dtype: str) -> Sought:
    example, columns = _counted(example, recordings, settings.align_on)
    given_range = np.ptp(example.samples, axis=0).max()
    body = None
    if settings.ignored:
        body = Body.of(example.samples, example.channels, example.units, settings.ignored, settings.up)
        example = example._replace(samples=body.posed(example.samples))
    if np.ptp(example.samples, axis=0).max() <= 1e-9 * given_range:
        what = " once its place, heading or size is ignored" if body else ""
        raise ValueError(f"the example does not move{what}, so there is no movement to look for")
    whole = Trajectories.from_points(example.samples, np.array([len(example.samples)]), units=example.units)
    view = View(columns, body, np.array(Mix.of(whole).gains))
    values = example.samples * view.gains
    variance = float(values.var(axis=0).sum())
    charge = USUAL_CHARGE * variance if settings.charge is None else settings.charge
    lengths = _lengths(example, recordings.meta)
    queries = [
        _query(values, length, lengths == length, view, charge, settings.pace, dtype)
        for length in np.unique(lengths).tolist()
    ]
    return Sought(example, view, charge, math.sqrt(len(values) * variance), queries)
