"""A recording made ready to be cut: its names resolved, its events found, and its signals on one clock."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gputraj.data.recording import NotFound, Recording, folded
from gputraj.io.event_tables import Listed
from gputraj.preparation.choosing import expanded, without
from gputraj.preparation.clock import on_one_clock, with_envelopes, with_signals
from gputraj.preparation.cuts import BOTH, Cut
from gputraj.preparation.footfalls import footfalls
from gputraj.preparation.legs import legs_of
from gputraj.preparation.loads import masses_of, per_kg, relabelled
from gputraj.preparation.settings import FEET, PLATES, Preparation, Unsuitable
from gputraj.preparation.steps import Footwork, Step
from gputraj.preparation.twins import LEFT, RIGHT, side_of, signals_named

_UNDER_A_FOOT = ("rightgrf", "leftgrf", "rightcop", "leftcop")


class Trial(NamedTuple):
    """Positions count the samples of this `recording`, whose clock may be faster than the file's frames."""

    recording: Recording
    how: Preparation  # with names in place of patterns
    steps: tuple[Step, ...] = ()  # where the cut is on the plates
    loaded: dict[str, np.ndarray] | None = None  # where it is at events: when a chosen plate is under each foot, or any
    excluded: frozenset[str] = frozenset()  # the exclusions that took anything away
    subframes: int = 1  # its samples in each of the file's frames


def _with_events(recording: Recording, how: Preparation, listed: Listed | None) -> Recording:
    rate = how.rate or recording.rate
    if listed:
        events = listed.in_samples(recording, rate)
    elif how.events_from == PLATES:
        events = Footwork(recording, how).events
    elif how.events_from == FEET:
        if not rate or len(recording.lengths) > 1:
            raise ValueError("events from the feet need one long recording with an even rate")
        events = footfalls(legs_of(recording, how, rate), rate)
    else:
        return recording
    changed = with_signals(recording, recording.signals)
    changed.events = events
    return changed


def _with_forces_of_feet(recording: Recording, how: Preparation, footwork: Footwork) -> Recording:
    asked = [name for name in (*how.markers, *how.trigger_markers) if folded(name).startswith(_UNDER_A_FOOT)]
    if not asked or signals_named(recording, tuple(asked), with_left=False):
        return recording
    analog = recording.analog
    signals = (*analog.signals, *footwork.under(RIGHT), *footwork.under(LEFT))
    return with_signals(recording, recording.signals, analog._replace(signals=signals))


def _chosen_plates(recording: Recording, how: Preparation) -> list[str]:
    chosen = signals_named(recording, how.markers, with_left=False)
    if not any(name.startswith("FP") for name in chosen):  # the plates need not be decoded
        return []
    return [plate.name for plate in recording.analog.plates if any(each.name in chosen for each in plate.signals)]


def _completed(cut: Cut, recording: Recording, how: Preparation, footwork: Footwork) -> Cut:
    """What a cut on the plates leaves open is settled by the chosen signals: their first plate, and their side.

    Cycles that start with different feet, or on different ones of the chosen plates, are out of step with each other.
    """
    plates = _chosen_plates(recording, how)
    if not cut.plates:
        cut = cut._replace(name=",".join(plates[:1]))
    if how.mirror:
        cut = cut._replace(foot=RIGHT)
    if cut.foot in (RIGHT, LEFT):
        footwork.require_feet()
    elif cut.foot != BOTH and footwork.knows_feet:
        sides = {side_of(recording, name) for name in how.markers} - {""}
        if len(sides) == 1:
            cut = cut._replace(foot=sides.pop())
        elif not plates:
            cut = cut._replace(foot=RIGHT)
    return cut


def _loaded(recording: Recording, how: Preparation, footwork: Footwork) -> dict[str, np.ndarray]:
    """On the plates' clock."""
    if not (recording.has_analog and how.cut and how.cut.kind == "event"):
        return {}
    plates = _chosen_plates(recording, how)
    return {side: footwork.loaded(plates, side) for side in (RIGHT, LEFT, "")} if plates else {}


def _in_their_units(recording: Recording, how: Preparation) -> Recording:
    units: dict[str, str] = {}
    for pattern, unit in (how.relabel or {}).items():
        named = signals_named(recording, expanded(recording, [pattern]), bool(how.mirror))
        if not named:
            raise NotFound(f"there is no {pattern!r} among its chosen signals to relabel")
        if not set(named) <= set(recording.names):
            raise Unsuitable(f"relabelling {pattern} has no effect, since it is not chosen")
        units |= dict.fromkeys(named, unit)
    if not units:
        return recording
    signals = [relabelled(each, units[each.name]) if each.name in units else each for each in recording.signals]
    return with_signals(recording, signals)


def resolved(recording: Recording, how: Preparation) -> tuple[Preparation, set[str]]:
    """The settings with names in place of patterns, and the exclusions that took anything away."""
    if not (how.markers or how.envelope or how.exclude or how.relative_to):
        return how, set()
    muscles = expanded(recording, how.envelope)
    markers = tuple(dict.fromkeys([*expanded(recording, how.markers), *muscles]))
    effective: set[str] = set()
    if how.exclude:
        markers, effective = without(recording, markers, how.exclude)
    origins = expanded(recording, how.relative_to)
    return replace(how, markers=markers, exclude=(), envelope=muscles, relative_to=origins), effective


def trial_of(
    file: Recording, how: Preparation, meta: Mapping[str, Any] | None = None, listed: Listed | None = None
) -> Trial:
    """`meta` is the file's row of the study table, and `listed` are its events from a table."""
    recording = _with_events(file, how, listed)
    footwork = Footwork(recording, how)
    recording = _with_forces_of_feet(recording, how, footwork)
    how, excluded = resolved(recording, how)
    steps = []
    if how.cut and how.cut.is_on_plates:
        footwork.require_plates()
        cut = _completed(how.cut, recording, how, footwork)
        steps = footwork.steps(cut)
        how = replace(how, cut=cut)
    loaded = _loaded(recording, how, footwork)
    if how.envelope:
        recording = with_envelopes(recording, how)

    recording = on_one_clock(recording, how)
    subframes = recording.frames // file.frames
    if subframes > 1:
        how = replace(how, rate=None)  # the faster clock has taken it into account
    steps = [step._replace(start=step.start * subframes, stop=step.stop * subframes) for step in steps]
    loaded = {side: samples[:: len(samples) // recording.frames] for side, samples in loaded.items()}

    recording = _in_their_units(recording, how)
    if how.mass:
        masses = masses_of(recording, how.mass, meta or {})
        recording = with_signals(recording, [per_kg(signal, masses) for signal in recording.signals])
    return Trial(recording, how, tuple(steps), loaded, frozenset(excluded), subframes)
