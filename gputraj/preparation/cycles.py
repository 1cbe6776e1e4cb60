"""One recording's cycles, with the reason for each that is left out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from gputraj.data.recording import Recording, find_name
from gputraj.preparation.cuts import Aperiodic, Pattern, at, on_channel
from gputraj.preparation.guards import bearings_of, refuse_travel, require_mirror_axis, require_travel
from gputraj.preparation.settings import AXES, Preparation
from gputraj.preparation.signals import normalised, turned
from gputraj.preparation.tracks import Track, left_side, track_of

GAP, DURATION, UNREADABLE, UNCUT = "gap", "duration", "unreadable", "no cycles"
_USUAL_DURATION = 0.6, 1.6  # of the median; beyond, a cut was missed or doubled
_PREVIEW_POINTS = 2000


class Preview(NamedTuple):
    """What a picture of the cuts needs; positions are in samples."""

    channel: str
    positions: np.ndarray
    values: np.ndarray
    kept: np.ndarray  # (cycles, 2)
    dropped: np.ndarray


class Cycles(NamedTuple):
    points: np.ndarray
    lengths: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str, ...]
    takes: np.ndarray  # which of the file's trajectories each comes from
    columns: dict[str, Any]  # metadata that preparation adds
    dropped: list[tuple[float, float, str, str]]
    preview: Preview | None
    bearings: np.ndarray


def _facing(recording: Recording, how: Preparation) -> Track:
    """The track, with each take turned to face forward if that is asked for."""
    track = track_of(recording, how)
    if track.forward is None:
        return track
    parts = []
    for start, stop in _extents(recording):
        forward = np.nansum(track.forward[start:stop], axis=0)
        values = track.turn(track.values[start:stop], forward, str(how.up))
        parts.append((values, turned(track.forward[start:stop], forward, AXES.index(str(how.up)))))
    values, forward = map(np.concatenate, zip(*parts, strict=True))
    return track._replace(values=values, forward=forward)


def _reflected(left: Track, right: Track, how: Preparation) -> Track:
    """The left side's track, laid onto the right's."""
    if not len(left.points):
        return left
    require_mirror_axis(left, right, how)
    axis, values = AXES.index(str(how.mirror)), left.values.copy()
    columns, midline = left.points[:, axis], 0.0
    if not how.relative_to:
        midline = (np.nanmean(values[:, columns]) + np.nanmean(right.values[:, right.points[:, axis]])) / 2
    values[:, columns] = 2 * midline - values[:, columns]
    forward = None if left.forward is None else left.forward * (1 - 2 * np.eye(3)[axis])
    return left._replace(values=values, forward=forward)


def _extents(recording: Recording) -> np.ndarray:
    stops = np.cumsum(recording.lengths)
    return np.stack([stops - recording.lengths, stops], axis=1)


@contextmanager
def _naming_gaps(track: Track) -> Iterator[None]:
    """One marker with long gaps hides the period of all the others."""
    try:
        yield
    except Aperiodic:
        shares = np.isnan(track.values[:, track.wanted]).mean(axis=0)
        if shares.max() < 0.2:
            raise
        owner = track.owners[track.wanted[shares.argmax()]]
        raise Aperiodic(
            f"no period was found, since {owner} is missing in {shares.max():.0%} of it; name the markers to take"
        ) from None


def pattern_of(recording: Recording, how: Preparation, earlier: Pattern | None = None) -> Pattern:
    track = _facing(recording, how)
    with _naming_gaps(track):
        values = track.values[: recording.lengths[0], track.wanted]
        return earlier.renewed(values) if earlier else Pattern.of(values, track.wanted_units)


def _spans(
    recording: Recording, track: Track, values: np.ndarray, how: Preparation, pattern: Pattern | None
) -> np.ndarray:
    """(cycles, 2): the first and the last position of each in one take."""
    if how.cut.kind == "event":
        starts = recording.events[find_name(how.cut.name, recording.events, "event")]
    elif pattern is not None:
        with _naming_gaps(track):
            starts = pattern.cuts(values[:, track.wanted])
    else:
        starts = on_channel(how.cut, values[:, track.trigger])
    ends = recording.events[find_name(how.cut.until, recording.events, "event")] if how.cut.until else starts
    stops = np.append(ends, np.inf)[np.searchsorted(ends, starts, "right")]
    spans = np.stack([starts, stops], axis=1)
    return spans[(starts >= 0) & (stops <= len(values) - 1) & (stops <= np.append(starts[1:], np.inf))]


def _gap_reason(track: Track, first: int, last: int, how: Preparation, what: str) -> str:
    missing = np.isnan(track.values[first : last + 1, [*track.wanted, track.trigger]])
    frames, owner = (
        np.flatnonzero(missing.any(axis=1)),
        track.owners[[*track.wanted, track.trigger][missing.sum(axis=0).argmax()]],
    )
    if track.origin is not None and np.isnan(track.origin[first + frames]).any():
        owner = " or ".join(how.relative_to)
    phases = frames[[0, -1]] / max(last - first, 1)
    return f"{owner} is missing for {len(frames)} frames, from {phases[0]:.0%} to {phases[1]:.0%} of the {what}"


def _uncut(
    track: Track, start: int, stop: int, spans: np.ndarray, how: Preparation
) -> list[tuple[float, float, str, str]]:
    """What is lost of a take outside its cycles: all of it, or the stretches at its ends that gaps hide."""
    last, values = stop - start - 1, track.values[start:stop]
    if not len(spans):
        advice = "; try a peak or an event" * (how.cut.kind == "auto")
        if how.cut.channel:
            low, high = np.fmin.reduce(values[:, track.trigger]), np.fmax.reduce(values[:, track.trigger])
            advice = f"; {how.cut.channel} runs from {low:.3g} to {high:.3g} {track.units[track.trigger]}".rstrip()
        return [(0, last, UNCUT, f"no whole cycle was found{advice}")]
    missing, usual = np.isnan(values[:, [*track.wanted, track.trigger]]).any(axis=1), np.median(np.diff(spans))
    ends = [] if how.cut.kind == "event" else [(0, int(spans[0, 0])), (int(spans[-1, 1]), last)]
    return [
        (a, b, GAP, _gap_reason(track, start + a, start + b, how, "stretch"))
        for a, b in ends
        if b - a > 2 * usual and missing[a:b].any()
    ]


def _one_side(recording: Recording, track: Track, how: Preparation, pattern: Pattern | None, left: bool) -> Cycles:
    extents, rate = _extents(recording), how.rate or recording.rate
    takes, spans = np.arange(len(extents)), (extents - extents[:, :1] - [0, 1]).astype(np.float64)
    dropped: list[tuple[float, float, str, str]] = []
    if how.cut:
        found = [_spans(recording, track, track.values[start:stop], how, pattern) for start, stop in extents]
        dropped = [row for (a, b), own in zip(extents, found, strict=True) for row in _uncut(track, a, b, own, how)]
        takes, spans = np.repeat(takes, list(map(len, found))), np.concatenate(found)
    places = spans + extents[takes, :1]
    firsts, lasts = np.floor(places[:, 0]).astype(np.int64), np.ceil(places[:, 1]).astype(np.int64)
    gappy = np.zeros(len(takes), bool)
    if np.isnan(track.values.sum()):
        missing = np.append(0, np.cumsum(np.isnan(track.values[:, [*track.wanted, track.trigger]]).any(axis=1)))
        gappy = missing[lasts + 1] > missing[firsts]
    durations, limits = spans[:, 1] - spans[:, 0], np.array([[0, np.inf]])
    if how.duration:
        limits = np.array([how.duration]) * rate
    elif how.cut:
        usual = [np.median(np.diff(own)) if len(own) > 2 else np.nan for own in found]
        limits = np.array(usual)[takes, None] * _USUAL_DURATION
    odd = ~gappy & ((durations < limits[:, 0]) | (durations > limits[:, 1]))
    for k in np.flatnonzero(gappy | odd):
        lasting = f"{durations[k] / rate:.3g} s" if rate else f"{durations[k]:.0f} samples"
        reason = (
            _gap_reason(track, firsts[k], lasts[k], how, "cycle" if how.cut else "recording")
            if gappy[k]
            else f"it lasts {lasting}, {'outside the limits' if how.duration else 'far from the median'}"
        )
        which = f"trajectory {takes[k]}: " * (len(extents) > 1)
        dropped.append((spans[k, 0], spans[k, 1], GAP if gappy[k] else DURATION, which + reason))
    kept, lengths = ~(gappy | odd), np.maximum(np.rint(durations).astype(np.int64), 1 if how.cut else 0) + 1
    if how.cut:
        cycles = [at(track.values, np.linspace(places[k, 0], places[k, 1], lengths[k])) for k in np.flatnonzero(kept)]
        refuse_travel(track, cycles, how)
        ends = np.column_stack([firsts, lasts])[kept]
        bearings = bearings_of(track, cycles, ends, how)
        if track.forward is not None:
            headings = [np.nansum(track.forward[a + 1 : b + 1], axis=0) for a, b in ends]
            require_travel(track, cycles, headings, how)
            cycles = [track.turn(cycle, forward, str(how.up)) for cycle, forward in zip(cycles, headings, strict=True)]
        points = np.concatenate([track.values[:0], *cycles])
    else:
        if track.forward is not None:
            headings = [np.nansum(track.forward[a:b], axis=0) for a, b in extents]
            require_travel(track, [track.values[a:b] for a, b in extents], headings, how)
        bearings = np.empty((0, 3))
        points = track.values if kept.all() else track.values[np.repeat(kept, lengths)]
    columns: dict[str, Any] = {"first_frame": recording.first_frame} if recording.first_frame else {}
    if how.cut:
        numbers = np.arange(len(takes)) - np.searchsorted(takes, takes)
        columns |= {"cycle": numbers[kept]}
    if how.cut or recording.meta is None:
        columns |= {"start": spans[kept, 0], "stop": spans[kept, 1]}
    columns |= ({"rate": float(rate)} if rate else {}) | ({"side": "left" if left else "right"} if how.mirror else {})
    preview = _preview(track, how, places[kept], places[~kept]) if how.cut else None
    points = points if track.wanted == list(range(points.shape[1])) else points[:, track.wanted]
    units = tuple(track.units[column] for column in track.wanted)
    dropped = [(*row[:3], f"on the left, {row[3]}") for row in dropped] if left else dropped
    return Cycles(points, lengths[kept], tuple(track.names), units, takes[kept], columns, dropped, preview, bearings)


def _preview(track: Track, how: Preparation, kept: np.ndarray, dropped: np.ndarray) -> Preview:
    step = len(track.values) // _PREVIEW_POINTS + 1
    values = track.values[::step]
    widest = np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))[track.wanted].argmax()
    column, name = (track.trigger, how.cut.channel) if how.cut.channel else (track.wanted[widest], track.names[widest])
    return Preview(
        f"{name} ({track.units[column]})".removesuffix(" ()"),
        np.arange(len(values)) * step,
        values[:, column].copy(),
        kept,
        dropped,
    )


def cycles_of(recording: Recording, how: Preparation, pattern: Pattern | None) -> list[Cycles]:
    """The right side's, or the only one's; then the left's, if it is mirrored."""
    sides: list[Cycles] = []
    right = _facing(recording, how)
    for left in (False, True) if how.mirror else (False,):
        own = left_side(recording, how) if left else how
        track = _reflected(_facing(recording, own), right, how) if left else right
        found = _one_side(recording, track, own, pattern, left)
        points, units = found.points, found.units
        if how.factors:
            points, units = points * [how.factors.get(unit, 1.0) for unit in units], ("",) * len(units)
        if (how.centre or how.scale) and len(points):
            points = normalised(points, found.lengths, how.scale)
        names = sides[0].channels if sides else found.channels
        sides.append(found._replace(points=points, channels=names, units=("",) * len(units) if how.scale else units))
    return sides
