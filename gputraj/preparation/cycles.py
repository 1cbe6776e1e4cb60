"""One recording's cycles: their samples, and all that is known of each."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from gputraj.data.trajectories import ranges
from gputraj.preparation.bearings import bearings_of_cycles, bearings_of_takes
from gputraj.preparation.cuts import at
from gputraj.preparation.guards import refuse_travel, require_travel
from gputraj.preparation.likeness import Likeness
from gputraj.preparation.outcome import DURATION, Dropped, Preview
from gputraj.preparation.periods import Pattern
from gputraj.preparation.phases import phases_by_foot, phases_in
from gputraj.preparation.rotations import Agreement, Quaternion
from gputraj.preparation.settings import Preparation, Unsuitable
from gputraj.preparation.sides import Side
from gputraj.preparation.signals import normalised
from gputraj.preparation.spans import Spans, find_spans, judge_spans
from gputraj.preparation.tracks import Track
from gputraj.preparation.trial import Trial
from gputraj.preparation.twins import LEFT

_PREVIEW_POINTS = 2000


@dataclass(frozen=True)
class Cycles:
    """Those of one side of one recording, end to end. With no cut, each take counts as a cycle."""

    points: np.ndarray
    lengths: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str, ...]
    spans: Spans
    side: str
    rate: float | None
    dropped: list[Dropped]
    quaternions: list[Quaternion] = field(default_factory=list)
    bearings: np.ndarray | None = None
    preview: Preview | None = None
    phases: dict[str, np.ndarray] = field(default_factory=dict)  # of the other events, as columns of metadata
    objection: str = ""  # why the settings do not suit them; it stops the job only if any is kept in the end

    @property
    def mistimed_share(self) -> float:
        """Of the time in all cycles, the share in those that were dropped for their duration."""
        lost = sum(row.stop - row.start for row in self.dropped if row.kind == DURATION)
        return lost and lost / (lost + self.spans.durations.sum())

    def without(self, lost: np.ndarray, rows: list[Dropped]) -> Cycles:
        """`lost` is a mask, and `rows` give the reasons."""
        kept = ~lost
        preview = self.preview
        if preview:
            preview = preview._replace(
                kept=preview.kept[kept], dropped=np.vstack([preview.dropped, preview.kept[lost]])
            )
        return replace(
            self,
            points=self.points[np.repeat(kept, self.lengths)],
            lengths=self.lengths[kept],
            spans=self.spans.take(kept),
            dropped=[*self.dropped, *_on_side(self.side, rows)],
            quaternions=[each._replace(starts=each.starts[kept]) for each in self.quaternions],
            bearings=None if self.bearings is None else self.bearings[kept],
            preview=preview,
            phases={name: column[kept] for name, column in self.phases.items()},
        )

    def finished(self, how: Preparation, agreement: Agreement) -> Cycles:
        """With angles and quaternions that agree with all earlier cycles', and then centred and scaled."""
        if self.objection and len(self.lengths):
            raise Unsuitable(self.objection)
        points = agreement.applied(self.points, self.lengths, self.channels, self.units, self.quaternions)
        if how.factors:
            points = points * [how.factors[unit] for unit in self.units]
        if (how.centre or how.scale) and len(points):
            points = normalised(points, self.lengths, how.scale)
        if points is self.points and not how.scale:
            return self
        units = ("",) * len(self.units) if how.factors or how.scale else self.units
        return replace(self, points=points, units=units)


def _on_side(side: str, rows: list[Dropped]) -> list[Dropped]:
    if side != LEFT:
        return rows
    return [row._replace(reason=f"on the left, {row.reason}") for row in rows]


def _headings(track: Track, spans: Spans) -> list[np.ndarray]:
    if track.forward is None:
        return []
    return [np.nansum(track.forward[first + 1 : last + 1], axis=0) for first, last in spans.frames]


def _objection(side: Side, spans: Spans, pieces: list[np.ndarray], headings: list[np.ndarray]) -> str:
    try:
        if side.how.cut:
            refuse_travel(side.track, pieces, spans.frames, side.how)
        require_travel(side.track, pieces, headings, side.how)
    except Unsuitable as error:
        return str(error)
    return ""


def _quaternions(track: Track, points: np.ndarray, lengths: np.ndarray) -> list[Quaternion]:
    """`points` have all of the track's columns."""
    found = []
    places = {column: place for place, column in enumerate(track.wanted)}
    for columns in track.quaternions:
        held = [places[column] for column in columns if column in places]
        if held:
            names = tuple(
                track.names[places[column]] if column in places else f"{track.names[held[0]]} beside {k}"
                for k, column in enumerate(columns)
            )
            found.append(Quaternion(names, held, points[np.cumsum(lengths) - lengths][:, columns]))
    return found


def _preview(side: Side, kept: Spans, dropped: Spans) -> Preview:
    track = side.track
    step = len(track.values) // _PREVIEW_POINTS + 1
    values = track.values[::step]
    if side.how.cut and side.how.cut.channel:
        column = track.trigger
        name = side.how.cut.channel
    else:
        widest = np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))[track.wanted].argmax()
        column = track.wanted[widest]
        name = track.names[widest]
    return Preview(
        channel=f"{name} ({track.units[column]})" if track.units[column] else name,
        positions=np.arange(len(values)) * step,
        values=values[:, column].copy(),
        kept=kept.places,
        dropped=dropped.places,
    )


def _resampled(track: Track, spans: Spans) -> list[np.ndarray]:
    """Each cycle at about the file's own rate, with both of its ends."""
    lengths = np.maximum(np.rint(spans.durations).astype(np.int64), 1) + 1
    positions = (np.linspace(first, last, length) for (first, last), length in zip(spans.places, lengths, strict=True))
    return [at(track.values, each) for each in positions]


def _phases(trial: Trial, side: Side, spans: Spans) -> dict[str, np.ndarray]:
    cut = side.how.cut
    if not cut:
        return {}
    if spans.feet is None:
        return phases_in(trial.recording.events, cut, side.name, spans.ends)
    return phases_by_foot(trial.recording.events, cut, spans.feet, spans.ends)


def cycles_of(trial: Trial, side: Side, pattern: Pattern | Likeness | None) -> Cycles:
    """The cycles that are good as far as this recording alone can tell. They are yet to be `finished`."""
    recording = trial.recording
    side = side._replace(subframes=trial.subframes)
    track = side.track
    how = side.how
    rate = how.rate or recording.rate
    found, uncut = find_spans(trial, side, pattern)
    is_good, rejected = judge_spans(found, side, rate)
    spans = found.take(is_good) if rejected else found
    headings = _headings(track, spans)
    objection = ""
    preview = None
    if how.cut:
        pieces = _resampled(track, spans)
        objection = _objection(side, spans, pieces, headings)
        bearings = bearings_of_cycles(track, pieces, spans.frames, how)
        preview = _preview(side, spans, found.take(~is_good))
        if headings:
            pieces = [track.turn(piece, heading, how.up_axis) for piece, heading in zip(pieces, headings, strict=True)]
        lengths = np.array([len(piece) for piece in pieces], np.int64)
        points = np.concatenate([track.values[:0], *pieces])
    else:
        if headings:
            takes = [track.values[first : last + 1] for first, last in spans.frames]
            objection = _objection(side, spans, takes, headings)
        bearings = bearings_of_takes(track, spans.frames, how)
        lengths = spans.durations.astype(np.int64) + 1
        is_all_kept = lengths.sum() == len(track.values)
        points = track.values if is_all_kept else track.values[ranges(spans.frames[:, 0], lengths)]
    is_all_wanted = track.wanted == list(range(points.shape[1]))
    return Cycles(
        points=points if is_all_wanted else points[:, track.wanted],
        lengths=lengths,
        channels=tuple(track.names),
        units=track.wanted_units,
        spans=spans,
        side=side.name,
        rate=rate,
        dropped=_on_side(side.name, uncut + rejected),
        quaternions=_quaternions(track, points, lengths),
        bearings=bearings,
        preview=preview,
        phases=_phases(trial, side, spans),
        objection=objection,
    )
