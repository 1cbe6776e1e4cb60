"""What every reader gives: named signals over the same frames, with gaps as NaN."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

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

_AXIS = re.compile(r"(?:(.*?)[ ._:-]?)?([xyz])", re.IGNORECASE)


class Signal(NamedTuple):
    name: str
    values: np.ndarray  # (frames, channels)
    channels: tuple[str, ...]
    unit: str = ""
    kind: str = OTHER


def bare(name: str) -> str:
    """A name without its subject."""
    return name.rpartition(":")[2]


def folded(name: str) -> str:
    """A name as it is compared when it does not match exactly."""
    return re.sub(r"[\s._:-]+", "", name).casefold()


def point(name: str, values: np.ndarray, unit: str, kind: str) -> Signal:
    """A signal with x, y and z. Optical systems write a marker that they did not see as zeros."""
    if kind == MARKER and (unseen := values[:, 0] == 0).any():
        values = np.where((unseen & (values == 0).all(axis=1))[:, None], np.nan, values)
    return Signal(name, values, tuple(f"{bare(name)}.{axis}" for axis in "xyz"), standard(unit), kind)


def from_columns(names: Sequence[str], values: np.ndarray, units: Sequence[str]) -> list[Signal]:
    """Columns such as `heel_x, heel_y`, or plain `x, y`, become one signal; each other column is its own."""
    found: dict[Any, list[int]] = {}
    axes = [_AXIS.fullmatch(name) for name in names]
    for column, axis in enumerate(axes):
        found.setdefault((axis[1] or "position", units[column]) if axis else column, []).append(column)
    signals = []
    for key, columns in found.items():
        letters = {column: names[column][-1:].lower() for column in columns}
        if 1 < len(columns) == len(set(letters.values())):
            columns.sort(key=letters.__getitem__)
            channels = tuple(letters[k] if len(names[k]) == 1 else names[k] for k in columns)
            signals.append(
                Signal(key[0], values[:, columns], channels, key[1], DERIVED if key[1] in (*METRES, "") else OTHER)
            )
        else:
            signals += [Signal(names[k], values[:, k : k + 1], (names[k],), units[k]) for k in columns]
    return signals


def runs_of(mask: np.ndarray) -> np.ndarray:
    """(runs, 2): where each run of true values starts and stops."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def find_name(wanted: str, names: Iterable[str], what: str) -> str:
    """The one name that is meant: exactly, or without its subject, or in other case or punctuation."""
    names = list(names)
    if wanted in names:
        return wanted
    for spell in (bare, folded, lambda name: folded(bare(name))):
        matches = [name for name in names if spell(name) == (wanted if spell is bare else folded(wanted))]
        if len(matches) > 1:
            raise ValueError(f"{what} {wanted!r} is ambiguous: it could be {' or '.join(matches)}")
        if matches:
            return matches[0]
    raise ValueError(f"there is no {what} {wanted!r}; {checks.suggest(wanted, names)}")


@dataclass(eq=False, repr=False)
class Recording:
    """One file's content. `recording["RHEE"]` is a `(frames, 3)` array in the file's own unit, with gaps as NaN.

    Attributes
    ----------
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
    """

    signals: list[Signal]
    rate: float | None = None
    events: dict[str, np.ndarray] = field(default_factory=dict)
    first_frame: int = 0
    claimed_frames: int | None = None
    lengths: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    meta: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.signals or not self.frames:
            raise ValueError("it has no frames" if self.signals else "it has no markers or columns of numbers")
        if self.rate is not None and not 0 < self.rate < np.inf:
            raise ValueError(f"its rate is {self.rate}")
        if not len(self.lengths):
            self.lengths = np.array([self.frames])
        if self.claimed_frames not in (None, self.frames):
            self.notes.append(f"the header announces {self.claimed_frames} frames, and the file holds {self.frames}")
        self._by_name: dict[str, Signal] = {}
        for place, signal in enumerate(self.signals):
            name, copy = signal.name, 1
            while name in self._by_name:
                name = f"{signal.name}_{(copy := copy + 1)}"
            if copy > 1:
                channels = tuple(c.replace(bare(signal.name), bare(name), 1) for c in signal.channels)
                self.signals[place] = signal = signal._replace(name=name, channels=channels)
            self._by_name[name] = signal

    @property
    def frames(self) -> int:
        return len(self.signals[0].values)

    @property
    def names(self) -> list[str]:
        """The signals. The second of two with one name ends in `_2`."""
        return list(self._by_name)

    @property
    def unit(self) -> str:
        """The unit of the positions, or else the one that all signals share."""
        units = {s.unit for s in self.signals if s.kind in (MARKER, DERIVED)} or {s.unit for s in self.signals}
        return units.pop() if len(units) == 1 else ""

    def locate(self, name: str) -> tuple[Signal, list[int]]:
        """A signal with all its columns, or the one column of a channel such as `RHEE.z`."""
        if name in self._by_name:
            return self._by_name[name], list(range(len(self._by_name[name].channels)))
        options = {
            signal.name[: len(signal.name) - len(bare(signal.name))] + channel: (signal, [column])
            for signal in self.signals
            for column, channel in enumerate(signal.channels)
        }
        options |= {key: self.locate(key) for key in self._by_name}
        try:
            return options[find_name(name, options, "marker")]
        except ValueError:
            return self.locate(find_name(name, self._by_name, "marker"))

    def __getitem__(self, name: str) -> np.ndarray:
        signal, columns = self.locate(name)
        return signal.values[:, columns]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name or name in map(bare, self._by_name)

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
            found.setdefault(name, []).append((round(position) if on_frame else position) - first_sample)
    return {name: np.unique(np.array(samples, np.float64)) for name, samples in sorted(found.items())}
