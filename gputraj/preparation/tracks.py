"""The chosen channels of a recording: converted, filled, filtered, and in the body's frame."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import DERIVED, MARKER, OTHER, Recording, Signal, bare, find_name
from gputraj.data.units import METRES
from gputraj.preparation.settings import AXES, Preparation, Unsuitable
from gputraj.preparation.signals import fill_gaps, low_pass, turned

_USUAL_GAP = 0.1  # seconds
_USUAL_GAP_FRAMES = 10
_TO_LEFT = [
    ("Right", "Left"),
    ("right", "left"),
    ("RIGHT", "LEFT"),
    (r"(?<![^:])R", "L"),
    (r"(?<![^:])r", "l"),
    ("R(?![a-zA-Z])", "L"),
    ("r(?![a-zA-Z])", "l"),
]


class Track(NamedTuple):
    """Whole signals side by side; `wanted` picks the channels to keep."""

    values: np.ndarray
    owners: list[str]  # each column's signal
    units: list[str]
    wanted: list[int]
    names: list[str]  # of the wanted columns
    points: np.ndarray  # (positions, 3): the columns of each position in space
    placed: list[int]  # the columns of all positions, in space or in a plane
    trigger: int  # the column that is cut on
    forward: np.ndarray | None  # (frames, 3), where a heading is asked for
    origin: np.ndarray | None  # (frames, axes): what the positions are relative to

    @property
    def wanted_units(self) -> tuple[str, ...]:
        return tuple(self.units[column] for column in self.wanted)

    def turn(self, values: np.ndarray, forward: np.ndarray, up: str) -> np.ndarray:
        values = values.copy()
        values[:, self.points] = turned(values[:, self.points], forward, AXES.index(up))
        return values


def _left_name(name: str, known: list[str], what: str) -> str:
    right = find_name(name, known, what)
    for pattern, left in _TO_LEFT:
        if (other := re.sub(pattern, left, right)) != right and other in known:
            return other
    return right


def left_side(recording: Recording, how: Preparation) -> Preparation:
    """The same settings, with each name of the right side swapped for the left's. Midline markers stay."""

    def swap(name: str) -> str:
        signal, columns = recording.locate(name)
        left = recording.locate(_left_name(signal.name, recording.names, "marker"))[0]
        return (
            left.name
            if len(columns) == len(signal.channels)
            else left.name.removesuffix(bare(left.name)) + left.channels[columns[0]]
        )

    markers, cut = tuple(map(swap, how.markers)), how.cut
    if all(recording.locate(a)[0] is recording.locate(b)[0] for a, b in zip(markers, how.markers, strict=True)):
        raise ValueError(f"no left counterpart of {', '.join(how.markers)} was found; name the right side's markers")
    if cut and cut.kind == "event":
        name, until = (
            _left_name(each, list(recording.events), "event") if each else "" for each in (cut.name, cut.until)
        )
        if name == find_name(cut.name, recording.events, "event"):
            raise ValueError(f"no left counterpart of the event {name!r} was found")
        cut = cut._replace(name=name, until=until)
    elif cut and cut.channel and cut.channel.lower() not in AXES:
        cut = cut._replace(name=swap(cut.name))
    origins = tuple(map(swap, how.relative_to))
    if len({recording.locate(name)[0].name for name in origins}) < len(origins):  # both sides were named
        origins = how.relative_to
    return replace(how, markers=markers, relative_to=origins, cut=cut)


def _unit_of(signal: Signal, how: Preparation) -> str:
    if signal.kind in (MARKER, DERIVED) and signal.unit and signal.unit not in METRES:
        if not how.file_unit:
            raise ValueError(f"its unit of length, {signal.unit!r}, is not known; give the true one (--file-unit)")
        return how.file_unit
    return signal.unit or how.file_unit or ""


def _cleaned(recording: Recording, signals: list[Signal], how: Preparation) -> np.ndarray:
    values = signals[0].values if len(signals) == 1 else np.concatenate([signal.values for signal in signals], axis=1)
    gains = [
        METRES[unit] / METRES[how.unit] if (unit := _unit_of(s, how)) in METRES else 1.0
        for s in signals
        for _ in s.channels
    ]
    values = values * gains if set(gains) != {1.0} else values
    rate, gaps = how.rate or recording.rate, not np.isfinite(values.sum())
    if gaps and np.isinf(values).any():
        raise ValueError(f"sample {np.argwhere(np.isinf(values))[0, 0]} is infinite")
    if (how.lowpass or how.max_gap or how.duration) and not rate:
        raise ValueError("it has no even rate, which settings in seconds or hertz need; give the rate")
    if not gaps and not how.lowpass:
        return values
    longest = int((_USUAL_GAP if how.max_gap is None else how.max_gap) * (rate or 0) + 1e-6)
    longest = _USUAL_GAP_FRAMES if how.max_gap is None and not rate else longest
    takes = [fill_gaps(take, longest) for take in np.split(values, np.cumsum(recording.lengths)[:-1])]
    return np.concatenate([low_pass(take, how.lowpass, rate) for take in takes] if how.lowpass and rate else takes)


def _positions(recording: Recording, names: tuple[str, ...], how: Preparation) -> np.ndarray:
    """(markers, frames, axes)."""
    signals = [recording.locate(name)[0] for name in names]
    if odd := [
        signal.name for signal in signals if signal.kind == OTHER or len(signal.channels) != len(signals[0].channels)
    ]:
        raise ValueError(f"{odd[0]} is not a position like the others")
    return np.array(np.split(_cleaned(recording, signals, how), len(signals), axis=1), np.float64)


def _usual_signals(recording: Recording) -> list[Signal]:
    """The measured markers; or else the computed positions, unless the file is one of joint angles; or else all."""
    markers = [signal for signal in recording.signals if signal.kind == MARKER]
    if markers:
        return markers
    positions = [signal for signal in recording.signals if signal.kind == DERIVED and signal.unit]
    orientations = {f"{signal.name}_rotation" for signal in positions}  # of rigid bodies
    has_angles = any(signal.unit in ("deg", "rad") and signal.name not in orientations for signal in recording.signals)
    is_one_take = recording.meta is None and len(recording.lengths) == 1
    if positions and is_one_take and not has_angles:
        return positions
    return [signal for signal in recording.signals if not signal.spare]


def _chosen(recording: Recording, how: Preparation) -> list[tuple[Signal, list[int]]]:
    if how.markers:
        return [recording.locate(name) for name in how.markers]
    return [(signal, list(range(len(signal.channels)))) for signal in _usual_signals(recording)]


def _require_addable(units: set[str], how: Preparation) -> None:
    """Channels keep their own units, unless a setting would add them up or give them all one."""
    if len(units) == 1 or how.scale == "z" or units <= set(how.factors or ()):
        return
    mixed = f"the channels are in different units ({', '.join(sorted(unit or 'none' for unit in units))})"
    if how.factors:
        raise Unsuitable(f"{mixed}, and factors are given for only some; give a factor for each (--factor)")
    if how.scale:
        raise Unsuitable(f'{mixed}, so they have no RMS radius; scale by "z", or give a factor for each (--factor)')


def _trigger(recording: Recording, name: str, first: Signal) -> tuple[Signal, list[int]]:
    if name.lower() in AXES[: len(first.channels)] and first.kind != OTHER:
        return first, [AXES.index(name.lower())]
    signal, columns = recording.locate(name)
    if len(columns) != 1:
        raise ValueError(f"a cut needs one channel of {signal.name}: {', '.join(signal.channels)}")
    return signal, columns


def track_of(recording: Recording, how: Preparation) -> Track:
    chosen = _chosen(recording, how)
    trigger = _trigger(recording, how.cut.channel, chosen[0][0]) if how.cut and how.cut.channel else chosen[0]
    signals = list({signal.name: signal for signal, _ in [*chosen, trigger]}.values())
    owners = [signal.name for signal in signals for _ in signal.channels]
    firsts = {name: column for column, name in reversed(list(enumerate(owners)))}
    units = [how.unit if _unit_of(s, how) in METRES else s.unit for s in signals for _ in s.channels]
    wanted = {firsts[signal.name] + k: (signal, k) for signal, columns in chosen for k in columns}
    names = [signal.channels[k] for signal, k in wanted.values()]
    if len(set(names)) < len(names):
        names = [signal.name.removesuffix(bare(signal.name)) + signal.channels[k] for signal, k in wanted.values()]
    _require_addable({units[column] for column in wanted}, how)
    places = [firsts[s.name] + np.arange(len(s.channels)) for s in signals if s.kind != OTHER]
    points = np.array([columns for columns in places if len(columns) == 3], np.int64).reshape(-1, 3)
    values, forward, origin = _cleaned(recording, signals, how), None, None
    if how.relative_to:
        origin = _positions(recording, how.relative_to, how).mean(axis=0)
    if how.heading:
        if not len(points) or len(points) != len(places):
            raise ValueError("a heading needs positions with x, y and z")
        if how.heading == ("travel",):
            body = values[:, points].mean(axis=1) if origin is None else origin
            forward = np.diff(body, axis=0, prepend=body[:1])
        else:
            left, right = _positions(recording, how.heading, how)
            across = np.nansum(np.abs(right - left), axis=0)
            if AXES[across.argmax()] == how.up:
                raise Unsuitable(
                    f"{' and '.join(how.heading)} lie along {how.up}, so that is not the axis that points up"
                )
            forward = np.cross(np.eye(3)[AXES.index(str(how.up))], right - left)
    if origin is not None:
        if not places or any(len(columns) != origin.shape[1] for columns in places):
            raise ValueError(
                f"only positions with {origin.shape[1]} axes can be taken relative to {', '.join(how.relative_to)}"
            )
        values = np.array(values, np.float64)
        values[:, places] -= origin[:, None]
    placed, column = [int(k) for columns in places for k in columns], firsts[trigger[0].name] + trigger[1][0]
    return Track(values, owners, units, list(wanted), names, points, placed, column, forward, origin)
