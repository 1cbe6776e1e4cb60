"""What every reader gives: named signals over the same frames, with gaps as NaN."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gputraj.data.units import METRES, standard
from gputraj.support import checks

if TYPE_CHECKING:
    import pandas as pd

# The kinds of signal.
MARKER = "marker"  # a measured position
DERIVED = "derived"  # a computed position, such as a joint centre
QUATERNION = "quaternion"  # a rotation as four channels, in the file's order; q and -q are the same rotation
OTHER = "other"

_AXIS_LAST = re.compile(r"(?P<stem>.*?)[ ._:-]?(?P<axis>[wxyz])(?:[ _-]?axis)?", re.IGNORECASE)
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])(?:[ ._:-]|(?=\d+$))(?P<stem>.+)", re.IGNORECASE)
_NUMBERED_PART = re.compile(r"(?P<stem>(?:.*[ ._:-])?(?:q|quat|quaternion))[ ._:-]?(?P<axis>[0-4])", re.IGNORECASE)
_QUATERNION_AXES = (set("wxyz"), set("0123"), set("1234"))
POSITION = "position"  # the signal of plain x, y and z


class NotFound(ValueError):
    """There is no marker, event or column of the name that was asked for."""


class Signal(NamedTuple):
    """Channels that belong together, such as a marker's x, y and z."""

    name: str
    values: np.ndarray  # (frames, channels)
    channels: tuple[str, ...]
    unit: str = ""
    kind: str = OTHER
    spare: bool = False  # taken only when it is asked for by name


class Bone(NamedTuple):
    """The names of two joints that a skeleton holds at a fixed distance."""

    parent: str
    child: str


class Plate(NamedTuple):
    """A force plate. Its vectors lie along the lab's axes."""

    force: Signal  # of the ground on the body
    moment: Signal  # about the middle of the plate's surface
    cop: Signal  # the centre of pressure
    torque: Signal  # the free moment, about the vertical through the centre of pressure
    load: np.ndarray  # the force at right angles to the surface, in newtons
    corners: np.ndarray  # (4, 3), in the unit of `cop`

    @property
    def name(self) -> str:
        return self.force.name

    @property
    def signals(self) -> tuple[Signal, ...]:
        return self.force, self.moment, self.cop, self.torque


class Analog(NamedTuple):
    """Signals with a faster clock than the markers', such as force plates and EMG. Both clocks start together."""

    signals: tuple[Signal, ...] = ()
    subframes: int = 1  # samples in each frame
    plates: tuple[Plate, ...] = ()
    notes: tuple[str, ...] = ()


def bare(name: str) -> str:
    """A name without its subject."""
    return name.rpartition(":")[2]


@lru_cache(16384)  # each search folds all of a file's names, and a study's files have the same ones
def folded(name: str) -> str:
    """A name as it is compared when it does not match exactly."""
    return re.sub(r"[\s._:-]+", "", name).casefold()


@lru_cache(4096)
def _point_channels(name: str) -> tuple[str, ...]:
    return tuple(f"{bare(name)}.{axis}" for axis in "xyz")


def point(name: str, values: np.ndarray, unit: str, kind: str) -> Signal:
    """A signal with x, y and z. Optical systems write a marker that they did not see as zeros."""
    if kind == MARKER and (values[:, 0] == 0).any():
        unseen = (values == 0).all(axis=1, keepdims=True)
        values = np.where(unseen, np.nan, values)
    return Signal(name, values, _point_channels(name), standard(unit), kind)


@lru_cache(4096)  # thousands of small files have the same few names
def stem_and_axis(name: str) -> tuple[str, str]:
    """`heel_x`, `HeelX` and `x_heel` are the x of a heel. A name with no axis gives itself and ""."""
    match = _AXIS_LAST.fullmatch(name) or _AXIS_FIRST.fullmatch(name) or _NUMBERED_PART.fullmatch(name)
    if not match:
        return name, ""
    stem = match["stem"] or POSITION
    return f"point{stem}" if stem.isdigit() else stem, match["axis"].lower()


def _has_unit_length(values: np.ndarray) -> bool:
    lengths = np.linalg.norm(np.clip(values, -2, 2), axis=1)
    lengths = lengths[lengths > 0]
    return len(lengths) > 0 and abs(np.median(lengths) - 1) < 0.05


def _columns(values: np.ndarray, columns: list[int]) -> np.ndarray:
    """With no copy if they lie side by side."""
    first = columns[0]
    if columns == list(range(first, first + len(columns))):
        return values[:, first : first + len(columns)]
    return values[:, columns]


def from_columns(names: Sequence[str], values: np.ndarray, units: Sequence[str]) -> list[Signal]:
    """Columns such as `heel_x, heel_y`, or plain `x, y`, become one signal; each other column is its own.

    Four columns such as `q_w, q_x, q_y, q_z` or `q0` to `q3` are a quaternion if their length is 1.
    """
    groups: dict[tuple[str, str, bool], list[tuple[str, int]]] = {}
    for column, name in enumerate(names):
        stem, axis = stem_and_axis(name)
        groups.setdefault((stem, units[column], bool(axis)), []).append((axis, column))
    signals = []
    for (stem, unit, _), members in groups.items():
        columns = [column for _, column in members]
        axes = {axis for axis, _ in members}
        spatial = sorted((axis, column) for axis, column in members if axis in ("x", "y", "z"))
        if len(columns) == 4 and axes in _QUATERNION_AXES and _has_unit_length(values[:, columns]):
            kind = QUATERNION
            together = columns
        elif 1 < len(spatial) == len(axes & set("xyz")):
            kind = DERIVED if unit in (*METRES, "") else OTHER
            together = [column for _, column in spatial]
        else:
            kind = OTHER
            together = []
        if together:
            channels = tuple(names[k].lower() if len(names[k]) == 1 else names[k] for k in together)
            signals.append(Signal(stem, _columns(values, together), channels, unit, kind))
        for column in columns:
            if column not in together:
                signals.append(Signal(names[column], values[:, column : column + 1], (names[column],), unit))
    return signals


def runs_of(mask: np.ndarray) -> np.ndarray:
    """(runs, 2): where each run of true values starts and stops."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


@dataclass(frozen=True)
class _Absence:
    """A message that is worded only if it is shown, since most failed searches are mere tries."""

    wanted: str
    names: list[str]
    what: str

    def __str__(self) -> str:
        return f"there is no {self.what} {self.wanted!r}; {checks.suggest(self.wanted, self.names)}"


def _bare_and_folded(name: str) -> str:
    return folded(bare(name))


@lru_cache(64)  # a study's files have the same names, and each is searched many times
def _by_spelling(names: tuple[str, ...], spell: Callable[[str], str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(spell(name), []).append(name)
    return found


def find_name(wanted: str, names: Iterable[str], what: str) -> str:
    """The one name that is meant: exactly, or without its subject, or in other case or punctuation."""
    names = list(names)
    if wanted in names:
        return wanted
    for spell, spelt in ((bare, wanted), (folded, folded(wanted)), (_bare_and_folded, folded(wanted))):
        matches = _by_spelling(tuple(names), spell).get(spelt, [])
        if len(matches) > 1:
            raise ValueError(f"{what} {wanted!r} is ambiguous: it could be {' or '.join(matches)}")
        if matches:
            return matches[0]
    raise NotFound(_Absence(wanted, names, what))


def _named_apart(signals: list[Signal]) -> dict[str, Signal]:
    """The second of two signals with one name ends in `_2`, and so on."""
    by_name: dict[str, Signal] = {}
    copies: dict[str, int] = {}
    for signal in signals:
        name = signal.name
        while name in by_name:
            copies[signal.name] = copies.get(signal.name, 1) + 1
            name = f"{signal.name}_{copies[signal.name]}"
        if name != signal.name:
            channels = tuple(channel.replace(bare(signal.name), bare(name), 1) for channel in signal.channels)
            signal = signal._replace(name=name, channels=channels)
        by_name[name] = signal
    return by_name


class _Index:
    """Finds some signals, and their channels, by name."""

    def __init__(self, by_name: dict[str, Signal]) -> None:
        self._by_name = by_name

    @cached_property
    def _options(self) -> dict[str, tuple[Signal, int | None]]:
        options: dict[str, tuple[Signal, int | None]] = {}
        for signal in self._by_name.values():
            subject = signal.name.removesuffix(bare(signal.name))
            for column, channel in enumerate(signal.channels):
                options[subject + channel] = (signal, column)
        return options | {name: (signal, None) for name, signal in self._by_name.items()}

    def locate(self, name: str) -> tuple[Signal, list[int]]:
        if name in self._by_name:
            return self._by_name[name], list(range(len(self._by_name[name].channels)))
        try:
            signal, column = self._options[find_name(name, self._options, "marker")]
        except ValueError:
            return self.locate(find_name(name, self._by_name, "marker"))
        return self.locate(signal.name) if column is None else (signal, [column])


@dataclass(eq=False, repr=False)
class Recording:
    """One file's content, as `read` gives it.

    A signal is a set of channels that belong together, such as a marker's x, y and z. `recording["RHEE"]` is that
    signal's `(frames, channels)` array in the file's own unit, with gaps as NaN; `recording["RHEE.z"]` is one channel.

    Attributes
    ----------
    signals
        Each has a `name`, `values`, `channels`, `unit` and `kind`.
    rate
        Frames a second, or None if the file has no even rate.
    events
        For each name, the sorted samples, counted from 0, at which it happens; they can be fractions.
    first_frame
        The file's own number for sample 0.
    claimed_frames
        How many frames the file's header announces, if it does.
    lengths, meta
        A file that holds many trajectories has them end to end; these give each one's length and metadata.
    notes
        What the reader decided or noticed that users should know.
    roles
        For a plain table, what each column was taken for, such as "time" or "channel".
    bones
        For a skeleton, the `parent` and the `child` joint of each bone.
    analog
        A C3D file's force plates and analog channels: their `signals`, with `subframes` samples in each frame. They are
        decoded when first used. `recording["FP1"]` is the first plate's force, at that faster rate.
    mass
        The body's mass in kg, if the file states it.
    start_time
        The seconds on the file's own clock at sample 0, if it has a column of times.

    Examples
    --------
    >>> import gputraj as gt
    >>> from pathlib import Path
    >>> _ = Path("reach.csv").write_text("time,hand_x,hand_y\\n0,1.5,2\\n0.01,,\\n0.02,1.7,3\\n")
    >>> recording = gt.read("reach.csv")
    >>> recording.names, recording.frames, recording.rate
    (['hand'], 3, 100.0)
    >>> recording["hand_x"].ravel().tolist()
    [1.5, nan, 1.7]
    >>> recording.roles
    {'time': 'time', 'hand_x': 'channel', 'hand_y': 'channel'}
    """

    signals: list[Signal]
    rate: float | None = None
    events: dict[str, np.ndarray] = field(default_factory=dict)
    first_frame: int = 0
    claimed_frames: int | None = None
    lengths: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    meta: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    bones: tuple[Bone, ...] = ()
    mass: float | None = None
    start_time: float | None = None
    read_analog: Callable[[], Analog] = Analog

    def __post_init__(self) -> None:
        if not self.signals:
            raise ValueError("it has no markers or columns of numbers")
        if not self.frames:
            raise ValueError("it has no frames")
        if self.rate is not None and not 0 < self.rate < np.inf:
            raise ValueError(f"its rate is {self.rate}")
        if not len(self.lengths):
            self.lengths = np.array([self.frames])
        if self.claimed_frames not in (None, self.frames):
            self.notes.append(f"the header announces {self.claimed_frames} frames, and the file holds {self.frames}")
        self._by_name = _named_apart(self.signals)
        self.signals = list(self._by_name.values())
        self._index = _Index(self._by_name)

    @property
    def frames(self) -> int:
        """The number of samples in each signal."""
        return len(self.signals[0].values)

    @property
    def has_analog(self) -> bool:
        """Whether its format can hold analog channels. Asking does not decode them."""
        return self.read_analog is not Analog

    @cached_property
    def analog(self) -> Analog:
        """The force plates and analog channels."""
        analog = self.read_analog()
        named = list(_named_apart([*self.signals, *analog.signals]).values())
        return analog._replace(signals=tuple(named[len(self.signals) :]))

    @property
    def names(self) -> list[str]:
        """The signals. The second of two with one name ends in `_2`."""
        return list(self._by_name)

    @property
    def unit(self) -> str:
        """The unit of the positions, or else the one that all signals share."""
        units = {s.unit for s in self.signals if s.kind in (MARKER, DERIVED)} or {s.unit for s in self.signals}
        return units.pop() if len(units) == 1 else ""

    def locate(self, name: str, with_analog: bool = True) -> tuple[Signal, list[int]]:
        """A signal with all its columns, or the one column of a channel such as `RHEE.z`.

        The analog channels are searched only if no other signal has the name, and `with_analog` allows it.
        """
        try:
            return self._index.locate(name)
        except NotFound:
            if not (with_analog and self.analog.signals):
                raise
        return self._index_with_analog.locate(name)

    @cached_property
    def _index_with_analog(self) -> _Index:
        return _Index(self._by_name | {signal.name: signal for signal in self.analog.signals})

    def __getitem__(self, name: str) -> np.ndarray:
        signal, columns = self.locate(name)
        return signal.values[:, columns]

    def __contains__(self, name: str) -> bool:
        if name in self._by_name or name in map(bare, self._by_name):
            return True
        return any(signal.name == name for signal in self.analog.signals)

    def __repr__(self) -> str:
        rate = f" at {self.rate:g} Hz" if self.rate else ""
        return (
            f"<Recording: {len(self.signals)} signals, {self.frames:,} frames{rate}, {len(self.events)} kinds of event>"
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each signal: its kind, its unit and its gaps, in frames."""
        import pandas as pd

        rows = []
        for signal in self.signals:
            gaps = np.diff(runs_of(np.isnan(signal.values).any(axis=1))).ravel()
            rows.append((signal.name, signal.kind, signal.unit, len(gaps), gaps.sum(), gaps.max(initial=0)))
        return pd.DataFrame(rows, columns=["name", "kind", "unit", "gaps", "missing", "longest_gap"])


def event_samples(events: Iterable[tuple[str, float]], rate: float, first_sample: int) -> dict[str, np.ndarray]:
    """From names and seconds. Files store float32, so a time within its rounding of a frame is on that frame."""
    found: dict[str, list[float]] = {}
    for name, seconds in events:
        position = seconds * rate
        if np.isfinite(position):
            on_frame = abs(position - round(position)) < 1e-3 + 2e-7 * abs(position)
            if on_frame:
                position = round(position)
            found.setdefault(name, []).append(position - first_sample)
    return {name: np.unique(np.array(samples, np.float64)) for name, samples in sorted(found.items())}
