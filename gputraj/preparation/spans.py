"""The stretches of a track that are cycles, and the reason for each that is left out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import Recording, find_name, runs_of
from gputraj.data.repetition import Aperiodic
from gputraj.preparation.cuts import LIKE, Cut, on_channel
from gputraj.preparation.likeness import Likeness
from gputraj.preparation.outcome import DURATION, GAP, PLATE, UNCUT, Dropped
from gputraj.preparation.periods import Pattern
from gputraj.preparation.settings import Preparation
from gputraj.preparation.sides import Side, sides_of
from gputraj.preparation.sight import trimmed_ends, usable_part
from gputraj.preparation.tracks import Track
from gputraj.preparation.trial import Trial
from gputraj.preparation.turns import in_own_heading, require_straight
from gputraj.preparation.twins import LEFT, RIGHT, side_of_event

SHORTEST = 0.6  # of the usual duration; beyond these, a cut was doubled or missed
LONGEST = 1.6
_LEAST_LOADED = 0.15  # of a cycle; with less, the plate has only the end of another step
ENOUGH_CYCLES = 3  # to tell what is usual


class Spans(NamedTuple):
    """Each field has a row for each cycle."""

    takes: np.ndarray  # which of the file's trajectories it is in
    numbers: np.ndarray  # its place among that take's cycles
    ends: np.ndarray  # (cycles, 2): its first and last position in the take
    places: np.ndarray  # the same in the whole track
    feet: np.ndarray | None = None  # right or left, where a cut on the plates can tell

    @staticmethod
    def of(takes: np.ndarray, ends: np.ndarray, track: Track) -> Spans:
        numbers = np.arange(len(takes)) - np.searchsorted(takes, takes)
        return Spans(takes, numbers, ends, ends + track.takes[takes, :1])

    def take(self, rows: np.ndarray) -> Spans:
        feet = None if self.feet is None else self.feet[rows]
        return Spans(self.takes[rows], self.numbers[rows], self.ends[rows], self.places[rows], feet)

    @property
    def durations(self) -> np.ndarray:
        """In samples."""
        return self.ends[:, 1] - self.ends[:, 0]

    @property
    def frames(self) -> np.ndarray:
        """(cycles, 2): the first and the last frame that each is interpolated from."""
        return np.column_stack([np.floor(self.places[:, 0]), np.ceil(self.places[:, 1])]).astype(np.int64)


def lasting(samples: float, rate: float | None) -> str:
    return f"{samples / rate:.3g} s" if rate else f"{samples:.0f} samples"


def _repeating(track: Track, take: int) -> np.ndarray:
    """A take's values to cut on. An angle that goes round and round repeats itself only as the file wrote it."""
    values = in_own_heading(track, take)
    spinning = [seam for seam in track.seams if seam.is_spinning(values)]
    if spinning:
        values = values.copy()
    for seam in spinning:
        values[:, seam.column] = seam.rewrapped(values)
    return values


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
    """Of the first side that repeats itself."""
    sides, lacks = sides_of(recording, how)
    errors = [ValueError(lack.reason) for lack in lacks]
    for side in sides:
        require_straight(side.track, how)
        values = _repeating(side.track, 0)[:, side.track.wanted]
        try:
            with _naming_gaps(side.track):
                return earlier.renewed(values) if earlier else Pattern.of(values, side.track.wanted_units)
        except Aperiodic as error:
            errors.append(error)
    raise errors[0]


def _event(recording: Recording, name: str) -> np.ndarray:
    return recording.events[find_name(name, recording.events, "event")]


def _starts_on_channel(track: Track, cut: Cut, values: np.ndarray) -> np.ndarray:
    trigger = values[:, track.trigger]
    for seam in track.seams:
        if seam.column == track.trigger and not np.isnan(trigger).all():
            middle = (np.nanmin(trigger) + np.nanmax(trigger)) / 2
            cut = cut._replace(level=cut.level + seam.turn * round((middle - cut.level) / seam.turn))
    return on_channel(cut, trigger)


def _cycles_in(recording: Recording, track: Track, take: int, cut: Cut, pattern: Pattern | None) -> np.ndarray:
    """(cycles, 2): the first and the last position of each."""
    values = _repeating(track, take)
    if cut.kind == "event":
        starts = _event(recording, cut.name)
    elif pattern is not None:
        with _naming_gaps(track):
            starts = pattern.cuts(values[:, track.wanted])
    else:
        starts = _starts_on_channel(track, cut, values)
    ends = _event(recording, cut.until) if cut.until else starts
    stops = np.append(ends, np.inf)[np.searchsorted(ends, starts, "right")]
    next_starts = np.append(starts[1:], np.inf)
    is_whole = (starts >= 0) & (stops <= len(values) - 1) & (stops <= next_starts)
    return np.column_stack([starts, stops])[is_whole]


def _gap_reason(side: Side, first: int, last: int, what: str) -> str:
    track = side.track
    missing = np.isnan(track.values[first : last + 1, track.needed])
    frames = np.flatnonzero(missing.any(axis=1))
    owner = track.owners[track.needed[missing.sum(axis=0).argmax()]]
    if track.origin is not None and np.isnan(track.origin[first + frames]).any():
        owner = " or ".join(side.how.relative_to)
    begins, ends = frames[[0, -1]] / max(last - first, 1)
    count = -(-len(frames) // side.subframes)
    return f"{owner} is missing for {count} frames, from {begins:.0%} to {ends:.0%} of the {what}"


def _why_uncut(track: Track, take: int, cut: Cut) -> str:
    reason = "no whole cycle was found"
    if cut.kind == "auto":
        return f"{reason}; try a peak or an event"
    if cut.kind == LIKE:
        return "nothing in it stands out as like the example; gputraj find --top 10 shows the nearest matches"
    if not cut.channel:
        return reason
    values = _repeating(track, take)[:, track.trigger]
    if np.isnan(values).all():
        return f"{reason}; {track.owners[track.trigger]} is missing throughout"
    extent = f"{np.nanmin(values):.3g} to {np.nanmax(values):.3g} {track.units[track.trigger]}"
    return f"{reason}; {cut.channel} runs from {extent}".rstrip()


def _hint_of_travel(track: Track) -> str:
    posture = track.posture
    if track.placed and track.origin is None and posture.up is not None and posture.travels:
        return f". Travel can hide the cycles, so try --relative-to {posture.pelvis}"
    return ""


def _hidden_ends(side: Side, take: int, cycles: np.ndarray) -> Iterator[Dropped]:
    """The stretches before a take's first cycle and after its last in which gaps hide more cycles."""
    start, stop = side.track.takes[take]
    usual = median(np.diff(cycles)[:, 0].tolist())
    for first, last in ((0, int(cycles[0, 0])), (int(cycles[-1, 1]), stop - start - 1)):
        stretch = side.track.values[start + first : start + last]
        if last - first > 2 * usual and np.isnan(stretch[:, side.track.needed]).any():
            reason = _gap_reason(side, start + first, start + last, "stretch")
            yield Dropped(start=first, stop=last, kind=GAP, reason=reason)


def _why_no_steps(trial: Trial, cut: Cut) -> str:
    whose = f" of the {cut.foot} foot" if cut.foot in (RIGHT, LEFT) else ""
    reason = f"no whole {cut.kind}{whose} was found on {cut.name or 'the plates'}"
    if not trial.steps:
        return f"{reason}; the load never stays over {cut.level:g} N"
    if whose and (others := {step.foot for step in trial.steps} - {cut.foot, ""}):
        return f"{reason}, which the {others.pop()} foot lands on"
    if all(np.isinf([step.start, step.stop]).all() for step in trial.steps):
        return f"{reason}; the load never falls to {cut.level:g} N, so give a higher threshold, as in {cut.kind}:FP1=50"
    return reason


def _on_plates(trial: Trial, side: Side, cut: Cut) -> tuple[Spans, list[Dropped]]:
    last = trial.recording.frames - 1
    is_one_foot = cut.foot in (RIGHT, LEFT)
    good = []
    dropped = []
    for step in trial.steps:
        if step.start < 0 or step.stop > last or (is_one_foot and step.foot not in (cut.foot, "")):
            continue
        fault = step.fault
        if is_one_foot and not step.foot:
            fault = "no foot is seen on the plate, so the side is not known"
        if fault:
            dropped.append(Dropped(start=step.start, stop=step.stop, kind=PLATE, reason=fault))
        else:
            good.append(step)
    if not good and not dropped:
        dropped.append(Dropped(start=0, stop=last, kind=UNCUT, reason=_why_no_steps(trial, cut)))
    ends = np.array([(step.start, step.stop) for step in good]).reshape(-1, 2)
    spans = Spans.of(np.zeros(len(good), np.int64), ends, side.track)
    if any(step.foot for step in good):
        spans = spans._replace(feet=np.array([step.foot or None for step in good], object))
    return spans, dropped


def _while_loaded(spans: Spans, loaded: np.ndarray, foot: str) -> tuple[Spans, list[Dropped]]:
    """Without the cycles that miss the chosen plates, whose force would be zeros, or the other foot's."""
    is_on = np.array([loaded[first : last + 1].mean() >= _LEAST_LOADED for first, last in spans.frames], bool)
    reason = f"the {foot} foot misses the plate" if foot else "the plate bears next to no load in it"
    return spans.take(is_on), [
        Dropped(start=start, stop=stop, kind=PLATE, reason=reason) for start, stop in spans.ends[~is_on]
    ]


def _gaps(side: Side, take: int) -> tuple[np.ndarray, list[Dropped]]:
    """(stretches, 2): the first and the last frame of each that lies between a take's gaps; and a row for each gap."""
    start, stop = side.track.takes[take]
    is_missing = np.isnan(side.track.values[start:stop, side.track.needed]).any(axis=1)
    dropped = []
    for first, after in runs_of(is_missing).tolist():
        reason = _gap_reason(side, start + first, start + after - 1, "gap").partition(", from")[0]
        reason = _in_take(take, len(side.track.takes), reason)
        dropped.append(Dropped(start=first, stop=after - 1, kind=GAP, reason=reason))
    return runs_of(~is_missing) - [0.0, 1.0], dropped


def _between_gaps(side: Side) -> tuple[Spans, list[Dropped]]:
    stretches, dropped = zip(*(_gaps(side, take) for take in range(len(side.track.takes))), strict=True)
    takes = np.repeat(np.arange(len(stretches)), [len(own) for own in stretches])
    return Spans.of(takes, np.concatenate(stretches), side.track), [row for own in dropped for row in own]


def _whole(recording: Recording, side: Side) -> tuple[Spans, list[Dropped]]:
    """Each take; of a file's only one, the usable part."""
    track = side.track
    ends = (recording.lengths - 1)[:, None] * np.array([0.0, 1.0])
    dropped = []
    if len(ends) == 1 and np.isnan(track.values.sum()):
        part = usable_part(recording, np.isnan(track.values[:, track.needed]).any(axis=1))
        if part:
            dropped = trimmed_ends(recording, track, part)
            ends[0] = part
    return Spans.of(np.arange(len(ends)), ends, track), dropped


def find_spans(trial: Trial, side: Side, pattern: Pattern | Likeness | None) -> tuple[Spans, list[Dropped]]:
    """All cycles, good or not, and what is lost outside them. With no cut, each take is one."""
    recording = trial.recording
    track = side.track
    cut = side.how.cut
    if cut and cut.is_on_plates:
        return _on_plates(trial, side, cut)
    takes = np.arange(len(track.takes))
    lasts = recording.lengths - 1
    if side.how.split and np.isnan(track.values.sum()):
        return _between_gaps(side)
    if not cut:
        return _whole(recording, side)
    if cut.kind == "auto":
        require_straight(track, side.how)
    found = []
    dropped = []
    for take, last in enumerate(lasts):
        reason = ""
        try:
            if isinstance(pattern, Likeness):
                cycles = pattern.cycles(_repeating(track, take), track, side.how, side.how.rate or recording.rate)
            else:
                cycles = _cycles_in(recording, track, take, cut, pattern)
        except Aperiodic as error:
            cycles = np.empty((0, 2))
            reason = str(error)
        if not len(cycles):
            reason = _in_take(take, len(takes), reason or _why_uncut(track, take, cut))
            if cut.kind == "auto":
                reason += _hint_of_travel(track)
            dropped.append(Dropped(start=0, stop=last, kind=UNCUT, reason=reason))
        elif cut.kind == LIKE:
            dropped += _gaps(side, take)[1]  # each may hide a repetition
        elif cut.kind != "event":
            dropped += _hidden_ends(side, take, cycles)
        found.append(cycles)
    spans = Spans.of(np.repeat(takes, [len(cycles) for cycles in found]), np.concatenate(found), track)
    if not trial.loaded:
        return spans, dropped
    foot = side_of_event(recording, cut.name)
    spans, missed = _while_loaded(spans, trial.loaded[foot], foot)
    return spans, dropped + missed


def _in_take(take: int, takes: int, reason: str) -> str:
    return f"trajectory {take}: {reason}" if takes > 1 else reason


def _has_gap(track: Track, spans: Spans) -> np.ndarray:
    if not np.isnan(track.values.sum()):
        return np.zeros(len(spans.takes), bool)
    missing_before = np.append(0, np.cumsum(np.isnan(track.values[:, track.needed]).any(axis=1)))
    firsts, lasts = spans.frames.T
    return missing_before[lasts + 1] > missing_before[firsts]


def _is_odd(spans: Spans, has_gap: np.ndarray, how: Preparation, rate: float | None) -> np.ndarray:
    """Whether each duration is outside the given limits, or else far from the median of its take."""
    if how.duration and rate:
        shortest, longest = how.duration
        return (spans.durations < shortest * rate) | (spans.durations > longest * rate)
    odd = np.zeros(len(spans.takes), bool)
    if not how.cut:
        return odd
    for rows in np.split(np.arange(len(odd)), np.flatnonzero(np.diff(spans.takes)) + 1):
        durations = np.diff(spans.ends[rows])[:, 0]
        # A gap can hide peaks, though not events.
        whole = durations if how.cut.is_marked else durations[~has_gap[rows]]
        if len(whole) >= ENOUGH_CYCLES:
            usual = np.median(whole)
            odd[rows] = (durations < SHORTEST * usual) | (durations > LONGEST * usual)
    return odd


def judge_spans(spans: Spans, side: Side, rate: float | None) -> tuple[np.ndarray, list[Dropped]]:
    """Which cycles are good, and a row for each of the others."""
    has_gap = _has_gap(side.track, spans)
    bad = has_gap | _is_odd(spans, has_gap, side.how, rate)
    if not bad.any():
        return ~bad, []
    lost = spans.take(bad)
    dropped = []
    for take, (start, stop), (first, last), is_gap in zip(
        lost.takes, lost.ends, lost.frames, has_gap[bad], strict=True
    ):
        if is_gap:
            reason = _gap_reason(side, first, last, "cycle" if side.how.cut else "recording")
            if not side.how.cut:
                reason += '; the cut "gaps" keeps the rest, or leave that marker out (--exclude, exclude=)'
        else:
            where = "outside the limits" if side.how.duration else "far from the median"
            reason = f"it lasts {lasting(stop - start, rate)}, {where}"
        reason = _in_take(take, len(side.track.takes), reason)
        dropped.append(Dropped(start=start, stop=stop, kind=GAP if is_gap else DURATION, reason=reason))
    return ~bad, dropped
