"""The chosen channels of a recording: converted, made continuous, filled, filtered, and in the body's frame."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import QUATERNION, Recording, Signal
from gputraj.data.units import METRES, is_per_body
from gputraj.preparation.choosing import is_position, usual_signals
from gputraj.preparation.legs import body_of
from gputraj.preparation.loads import FORCE, MOMENT, PRESSURE_CENTRE, Load, nature_of, with_edges
from gputraj.preparation.phases import is_part_of_stride
from gputraj.preparation.posture import Posture
from gputraj.preparation.rotations import TURNS, Seam, unflipped, unwrapped
from gputraj.preparation.settings import AXES, TRAVEL, USUAL_GAP, Preparation, Unsuitable
from gputraj.preparation.signals import fill_gaps, low_pass, turned
from gputraj.preparation.twins import full_name

_USUAL_GAP_FRAMES = 10


class Choice(NamedTuple):
    """Some columns of a signal."""

    signal: Signal
    columns: list[int]


class Travel(NamedTuple):
    """Where the body goes, for signals that do not show it themselves."""

    path: np.ndarray  # (frames, 3), from any origin
    size: float  # of the body


class Track(NamedTuple):
    """Whole signals side by side; `wanted` picks the channels to keep."""

    values: np.ndarray
    takes: np.ndarray  # (takes, 2): the frames at which each of the file's trajectories starts and stops
    owners: list[str]  # each column's signal
    units: list[str]
    wanted: list[int]
    names: list[str]  # of the wanted columns
    points: np.ndarray  # (positions, 3): the columns of each position in space
    placed: list[int]  # the columns of all positions, in space or in a plane
    trigger: int  # the column that is cut on
    seams: list[Seam]
    quaternions: list[list[int]]  # the columns of each
    loads: list[Load]
    posture: Posture
    travel: Travel | None = None  # where there are vectors or lone stances, and markers to tell by
    forward: np.ndarray | None = None  # (frames, 3), where a heading is asked for
    up: int = 2  # the axis that the heading turns about
    steadying: int = 1  # the frames of about a second, over which a heading's sway evens out
    origin: np.ndarray | None = None  # (frames, axes): what the positions are relative to

    @property
    def wanted_units(self) -> tuple[str, ...]:
        return tuple(self.units[column] for column in self.wanted)

    @property
    def needed(self) -> list[int]:
        """The columns in which a gap spoils a cycle."""
        return [*self.wanted, self.trigger]

    @property
    def vectors(self) -> np.ndarray:
        """(vectors, 3): the columns of each force and moment that lies along the lab's axes."""
        columns = [load.columns for load in self.loads if load.nature in (FORCE, MOMENT)]
        return np.array(columns, np.int64).reshape(-1, 3)

    def turn(self, values: np.ndarray, forward: np.ndarray, up: int) -> np.ndarray:
        values = values.copy()
        columns = np.vstack([self.points, self.vectors])
        values[:, columns] = turned(values[:, columns], forward, up)
        return values


def _unit_in_file(signal: Signal, how: Preparation) -> str:
    if signal.kind == QUATERNION or signal.unit in METRES:
        return signal.unit
    if is_position(signal) and signal.unit and not how.file_unit:
        raise ValueError(f"its unit of length, {signal.unit!r}, is not known; give the true one (--file-unit)")
    if how.file_unit and (is_position(signal) or not signal.unit):
        return how.file_unit
    return signal.unit


def _converted(signals: list[Signal], how: Preparation) -> np.ndarray:
    values = signals[0].values if len(signals) == 1 else np.concatenate([signal.values for signal in signals], axis=1)
    gains = []
    for signal in signals:
        unit = _unit_in_file(signal, how)
        gain = METRES[unit] / METRES[how.unit] if unit in METRES else 1.0
        gains += [gain] * len(signal.channels)
    if set(gains) != {1.0}:
        values = values * gains
    if np.isinf(values).any():
        raise ValueError(f"sample {np.argwhere(np.isinf(values))[0, 0]} is infinite")
    return values


def _continuous(track: Track) -> Track:
    """With no wrap in an angle and no flip in a quaternion, which filling and filtering would smear."""
    angles = [column for column, unit in enumerate(track.units) if unit in TURNS]
    if not angles and not track.quaternions:
        return track
    values = track.values.copy()
    seams = {}
    for start, stop in track.takes:
        take = values[start:stop]
        for columns in track.quaternions:
            take[:, columns] = unflipped(take[:, columns])
        ranges = np.fmax.reduce(take) - np.fmin.reduce(take)
        for column in angles:
            turn = TURNS[track.units[column]]
            smooth = unwrapped(take[:, column], turn) if ranges[column] > turn / 2 else None
            if smooth is not None:
                is_signed = np.nanmin(take[:, column]) < -turn / 8
                seams[column] = Seam(column, turn, -turn / 2 if is_signed else 0.0)
                take[:, column] = smooth
    return track._replace(values=values, seams=list(seams.values()))


def _cleaned(values: np.ndarray, loads: list[Load], recording: Recording, how: Preparation) -> np.ndarray:
    """With short gaps filled, and filtered."""
    rate = how.rate or recording.rate
    if (how.lowpass or how.max_gap or how.duration) and not rate:
        raise ValueError("it has no even rate, which settings in seconds or hertz need; give the rate")
    if not how.lowpass and not np.isnan(values.sum()):
        return values
    seconds = USUAL_GAP if how.max_gap is None else how.max_gap
    longest = _USUAL_GAP_FRAMES if seconds else 0
    if rate:
        longest = int(seconds * rate + 1e-6)
    takes = [fill_gaps(take, longest) for take in np.split(values, np.cumsum(recording.lengths)[:-1])]
    if loads and how.cut and seconds:
        takes = [with_edges(take, loads, rate) for take in takes]
    if how.lowpass and rate:
        takes = [low_pass(take, how.lowpass, rate) for take in takes]
    return np.concatenate(takes)


def _positions(recording: Recording, names: tuple[str, ...], how: Preparation) -> np.ndarray:
    """(markers, frames, axes)."""
    signals = [recording.locate(name)[0] for name in names]
    for signal in signals:
        if not is_position(signal) or len(signal.channels) != len(signals[0].channels):
            raise ValueError(f"{signal.name} is not a position like the others")
    values = _cleaned(_converted(signals, how), [], recording, how)
    return np.array(np.split(values, len(signals), axis=1), np.float64)


def _chosen(recording: Recording, how: Preparation) -> list[Choice]:
    if how.markers:
        return [Choice(*recording.locate(name)) for name in how.markers]
    return [Choice(signal, list(range(len(signal.channels)))) for signal in usual_signals(recording)]


def _trigger(recording: Recording, first: Choice, how: Preparation) -> Choice:
    if not how.cut or not how.cut.channel:
        return first
    name = how.cut.channel
    if name.lower() in AXES[: len(first.signal.channels)] and is_position(first.signal):
        return Choice(first.signal, [AXES.index(name.lower())])
    signal, columns = recording.locate(name)
    if len(columns) != 1:
        raise ValueError(f"a cut needs one channel of {signal.name}: {', '.join(signal.channels)}")
    return Choice(signal, columns)


def _require_suited_units(track: Track, how: Preparation) -> None:
    """Channels keep their own units, unless a setting would add them up or give them all one."""
    if how.unit != "m" and not set(track.units) & set(METRES):
        raise Unsuitable(
            f"no channel has a unit of length, so none can be converted to {how.unit}; if the file's lengths state no "
            "unit, give it (--file-unit)"
        )
    units = set(track.wanted_units)
    listed = ", ".join(sorted(unit or "none" for unit in units))
    if how.mass and not any(map(is_per_body, units)):
        raise Unsuitable(
            f"the mass has no effect, since no channel is a force, moment or power (their units are: {listed}); if "
            "one is, give its unit (--relabel)"
        )
    if how.factors and not units <= set(how.factors) and len(units) > 1:
        raise Unsuitable(f"the channels are in different units ({listed}); give a factor for each (--factor)")
    if how.factors and (unused := set(how.factors) - units):
        raise Unsuitable(f"the factor for {min(unused)} has no effect, since the channels' units are: {listed}")
    if how.scale == "rms" and len(units) > 1 and not how.factors:
        raise Unsuitable(
            f'the channels are in different units ({listed}), so they have no RMS radius; scale by "z", or give a '
            "factor for each (--factor)"
        )


def _laid_out(recording: Recording, how: Preparation) -> Track:
    """The chosen signals and the one that is cut on, converted to the unit."""
    chosen = _chosen(recording, how)
    trigger = _trigger(recording, chosen[0], how)
    signals = list({choice.signal.name: choice.signal for choice in [*chosen, trigger]}.values())
    owners: list[str] = []
    units = []
    columns = {}
    for signal in signals:
        width = len(signal.channels)
        columns[signal.name] = list(range(len(owners), len(owners) + width))
        owners += [signal.name] * width
        units += [how.unit if _unit_in_file(signal, how) in METRES else signal.unit] * width
    wanted = {columns[signal.name][k]: (signal, k) for signal, own in chosen for k in own}
    names = [signal.channels[k] for signal, k in wanted.values()]
    if len(set(names)) < len(names):
        names = [full_name(signal, k) for signal, k in wanted.values()]
    places = [columns[signal.name] for signal in signals if is_position(signal)]
    stops = recording.lengths.cumsum()
    return Track(
        values=_converted(signals, how),
        takes=np.array([stops - recording.lengths, stops]).T,
        owners=owners,
        units=units,
        wanted=list(wanted),
        names=names,
        points=np.array([place for place in places if len(place) == 3], np.int64).reshape(-1, 3),
        placed=[column for place in places for column in place],
        trigger=columns[trigger.signal.name][trigger.columns[0]],
        seams=[],
        quaternions=[columns[signal.name] for signal in signals if signal.kind == QUATERNION],
        loads=[Load(nature, columns[signal.name]) for signal in signals if (nature := nature_of(signal))],
        posture=Posture(recording, how),
    )


def _travel(recording: Recording, how: Preparation) -> Travel | None:
    """By the mean step of the markers that are seen, so that one marker's gap is no jump."""
    body = body_of(recording, how)
    if not body.trunk:
        return None
    signals = body.trunk + body.feet
    places = _converted(signals, how).reshape(recording.frames, len(signals), 3)
    steps = np.diff(places[:, : len(body.trunk)], axis=0, prepend=places[:1, : len(body.trunk)])
    seen = np.maximum((~np.isnan(steps)).sum(axis=1), 1)
    by_marker = np.ascontiguousarray(places.transpose(1, 0, 2))  # which NumPy reduces many times more quickly
    extents = np.fmax.reduce(by_marker) - np.fmin.reduce(by_marker)
    return Travel(np.cumsum(np.nansum(steps, axis=1) / seen, axis=0), float(np.nanmedian(extents.max(axis=1))))


def path_of(track: Track) -> np.ndarray | None:
    """Where the body goes, unless only the chosen positions could tell."""
    return track.travel.path if track.travel else track.origin


def _forward(track: Track, recording: Recording, how: Preparation) -> np.ndarray:
    if not (len(track.points) or len(track.vectors)) or track.points.size != len(track.placed):
        raise ValueError("a heading needs positions, forces or moments with x, y and z")
    if how.heading == TRAVEL:
        body = path_of(track)
        if body is None and not len(track.points):
            raise ValueError("it has no markers that show which way the body travels")
        if body is None:
            body = track.values[:, track.points].mean(axis=1)
        steps = np.diff(body, axis=0, prepend=body[:1])
        steps[track.takes[:, 0]] = 0  # from the end of the take before
        return steps
    left, right = _positions(recording, how.heading, how)
    if np.nansum(np.abs(right - left), axis=0).argmax() == how.up_axis:
        raise Unsuitable(f"{' and '.join(how.heading)} lie along {how.up}, so that is not the axis that points up")
    return np.cross(np.eye(3)[how.up_axis], right - left)


def _relative(track: Track, origin: np.ndarray, how: Preparation) -> Track:
    axes = origin.shape[1]
    widths = Counter(track.owners[column] for column in track.placed)
    if set(widths.values()) != {axes}:
        raise ValueError(f"only positions with {axes} axes can be taken relative to {', '.join(how.relative_to)}")
    values = np.array(track.values, np.float64)
    values[:, np.reshape(track.placed, (-1, axes))] -= origin[:, None]
    return track._replace(values=values)


def track_of(recording: Recording, how: Preparation) -> Track:
    track = _laid_out(recording, how)
    _require_suited_units(track, how)
    track = _continuous(track)
    track = track._replace(values=_cleaned(track.values, track.loads, recording, how))
    if how.relative_to:
        track = track._replace(origin=_positions(recording, how.relative_to, how).mean(axis=0))
    has_lab_loads = any(load.nature in (FORCE, MOMENT, PRESSURE_CENTRE) for load in track.loads)
    has_placed_steps = bool(track.placed) and how.is_in_the_room and how.cut is not None and is_part_of_stride(how.cut)
    if ((how.cut or how.heading) and has_lab_loads) or has_placed_steps:
        track = track._replace(travel=_travel(recording, how))
    track.posture.require_up()
    if how.heading:
        second = max(round(how.rate or recording.rate or recording.frames / 10), 1)
        track = track._replace(forward=_forward(track, recording, how), up=how.up_axis, steadying=second)
    if track.origin is not None:
        track = _relative(track, track.origin, how)
    return track


def facing_track_of(recording: Recording, how: Preparation) -> Track:
    """With each take turned to face forward, if a heading is asked for."""
    track = track_of(recording, how)
    if track.forward is None:
        return track
    values = []
    forwards = []
    for start, stop in track.takes:
        heading = np.nansum(track.forward[start:stop], axis=0)
        values.append(track.turn(track.values[start:stop], heading, how.up_axis))
        forwards.append(turned(track.forward[start:stop], heading, how.up_axis))
    return track._replace(values=np.concatenate(values), forward=np.concatenate(forwards))
