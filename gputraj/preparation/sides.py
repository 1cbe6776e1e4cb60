"""The left side of the body, found by the right side's names and reflected onto it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import NotFound, Recording, bare, find_name
from gputraj.preparation.choosing import is_position
from gputraj.preparation.cuts import Cut
from gputraj.preparation.guards import require_mirror_axis, require_sideways_axis
from gputraj.preparation.legs import Legs, legs_of
from gputraj.preparation.loads import nature_of, reflected
from gputraj.preparation.outcome import MISSING, SILENT, Dropped
from gputraj.preparation.settings import AXES, Preparation, Unsuitable
from gputraj.preparation.tracks import Track, facing_track_of
from gputraj.preparation.twins import LEFT, RIGHT, as_spelt, left_marker, left_name, side_of, signals_named

_SILENT = 1 / 25  # of the peak of the other side's envelope


class Side(NamedTuple):
    name: str  # empty if nothing is mirrored
    track: Track
    how: Preparation  # with this side's markers and events
    subframes: int = 1  # the track's samples in each of the file's frames


def _left_cut(recording: Recording, cut: Cut) -> Cut:
    if cut.is_on_plates:
        return cut._replace(foot=LEFT)
    if cut.kind == "event":
        find = partial(find_name, names=recording.events, what="event")
        name = left_name(cut.name, find, "event")
        with suppress(NotFound):
            if find(cut.name) == name:
                raise ValueError(f"no left counterpart of the event {name!r} was found; name the right side's event")
        until = left_name(cut.until, find, "event") if cut.until else ""
        return cut._replace(name=name, until=until)
    if cut.channel and cut.channel.lower() not in AXES:
        return cut._replace(name=left_marker(recording, cut.name))
    return cut


def _left_settings(recording: Recording, how: Preparation) -> Preparation:
    """The same settings, with each name of the right side swapped for the left's."""
    markers = tuple(left_marker(recording, name) for name in how.markers)
    with suppress(NotFound):
        is_same = markers == tuple(as_spelt(recording, name) for name in how.markers)
        # One plate serves both feet, if the cut tells them apart.
        if is_same and not (
            how.cut and how.cut.is_marked and any(nature_of(recording.locate(name)[0]) for name in markers)
        ):
            raise ValueError(f"no left counterpart of {', '.join(markers)} was found; name the right side's markers")
    if lefts := [name for name in how.markers if side_of(recording, name) == LEFT]:
        raise Unsuitable(
            f"mirroring takes the left side by itself, so name only the right side's markers, without {lefts[0]}; "
            "or leave the mirror out, to have both sides as channels of one cycle"
        )
    origins = tuple(left_marker(recording, name) for name in how.relative_to)
    if len(set(origins)) < len(origins):  # both sides were named
        origins = how.relative_to
    cut = _left_cut(recording, how.cut) if how.cut else None
    return replace(how, markers=markers, relative_to=origins, cut=cut)


def _right_names(recording: Recording, right: Preparation, left: Preparation) -> list[str]:
    """What the channels would be called if the file had the right side's markers."""
    names = []
    for asked, found in zip(right.markers, left.markers, strict=True):
        signal, columns = recording.locate(found)
        if len(columns) < len(signal.channels):
            names.append(bare(asked))
        else:
            names += [channel.replace(bare(signal.name), bare(asked), 1) for channel in signal.channels]
    return list(dict.fromkeys(names))


def _is_seen(track: Track) -> bool:
    """Whether each position is known in some frame."""
    return not np.isnan(track.values[:, track.points]).all(axis=0).any()


def _mean_place(track: Track, axis: int) -> float:
    return float(np.nanmean(track.values[:, track.points[:, axis]]))


def _pairs(recording: Recording, how: Preparation) -> Iterator[Track]:
    """Each right marker of the recording together with its left twin."""
    for signal in recording.signals:
        if is_position(signal) and len(signal.channels) == 3:
            with suppress(NotFound):
                twin = left_marker(recording, signal.name)
                if twin != signal.name:
                    yield facing_track_of(recording, replace(how, markers=(signal.name, twin), cut=None))


def _midline(recording: Recording, left: Track, right: Track | None, how: Preparation) -> float:
    if how.relative_to:
        return 0.0
    if right:
        return (_mean_place(left, how.mirror_axis) + _mean_place(right, how.mirror_axis)) / 2
    if how.centre or how.scale:
        return 0.0
    for pair in filter(_is_seen, _pairs(recording, how)):
        return _mean_place(pair, how.mirror_axis)
    raise NotFound("no marker of the right side shows where the midline is; take positions relative to the body")


def _legs(recording: Recording, how: Preparation) -> Legs | None:
    with suppress(NotFound):
        return legs_of(recording, how, how.rate or recording.rate or 0)
    return None


def _reflected(recording: Recording, left: Track, right: Track | None, how: Preparation) -> Track:
    """The left side's track, laid onto the right's."""
    if right and len(right.points) != len(left.points):
        raise ValueError("a signal that is a position on one side is none on the other, so they cannot be mirrored")
    if len(left.vectors) or (len(left.points) and (left.loads or how.heading)):
        require_sideways_axis(left, _legs(recording, how), how)
    values = reflected(left.values, left.loads, how.mirror_axis)
    if len(left.points) and _is_seen(left):
        if right and _is_seen(right):
            require_mirror_axis(left, right, how)
        else:
            right = None
        columns = left.points[:, how.mirror_axis]
        values[:, columns] = 2 * _midline(recording, left, right, how) - values[:, columns]
    if left.forward is None:
        return left._replace(values=values)
    forward = left.forward.copy()
    forward[:, how.mirror_axis] *= -1
    return left._replace(values=values, forward=forward)


def _with_events(recording: Recording, side: Side) -> Side:
    """Raises if the recording lacks an event that the side is cut at."""
    cut = side.how.cut
    if cut and cut.kind == "event":
        for name in filter(None, (cut.name, cut.until)):
            if not recording.events:
                raise NotFound(
                    f"there is no event {name!r}; there are none. They can come from the feet, the plates or a table "
                    "(--events-from, events_from=)"
                )
            find_name(name, recording.events, "event")
    return side


def _silence(side: Side, other: Side, muscles: list[int]) -> str:
    """Labs often record the muscles of one leg, and leave the other's channels open. `muscles` are among the wanted."""
    for place in muscles:
        own, theirs = (np.fmax.reduce(each.track.values[:, each.track.wanted[place]]) for each in (side, other))
        if own < _SILENT * theirs:
            name = side.track.owners[side.track.wanted[place]]
            return f"{name} reaches {own / theirs:.1%} of the {other.name} side's envelope, as if it were not connected"
    return ""


def _with_live_muscles(recording: Recording, right: Side, left: Side) -> tuple[list[Side], list[Dropped]]:
    names = signals_named(recording, right.how.envelope, with_left=False)
    muscles = [place for place, column in enumerate(right.track.wanted) if right.track.owners[column] in names]
    lacks = {RIGHT: _silence(right, left, muscles), LEFT: _silence(left, right, muscles)}
    live = [side for side in (right, left) if not lacks[side.name]]
    return live, [Dropped(kind=SILENT, reason=lack) for lack in lacks.values() if lack]


def sides_of(recording: Recording, how: Preparation) -> tuple[list[Side], list[Dropped]]:
    """The right side, or the only one, and then the left; and for each that cannot be had, what it lacks."""
    sides = []
    lacks = []
    right = None
    try:
        right = facing_track_of(recording, how)
        sides.append(_with_events(recording, Side(RIGHT if how.mirror else "", right, how)))
    except NotFound as error:
        lacks.append(Dropped(kind=MISSING, reason=str(error)))
    if how.mirror:
        try:
            own = _left_settings(recording, how)
            left = _reflected(recording, facing_track_of(recording, own), right, how)
            names = right.names if right else _right_names(recording, how, own)
            sides.append(_with_events(recording, Side(LEFT, left._replace(names=names), own)))
        except NotFound as error:
            lacks.append(Dropped(kind=MISSING, reason=f"on the left, {error}"))
    if len(sides) == 2 and how.envelope:
        return _with_live_muscles(recording, *sides)
    return sides, lacks
