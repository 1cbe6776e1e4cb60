"""How recordings are to be prepared."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeAlias

from gputraj.data.recording import folded
from gputraj.data.units import METRES, standard
from gputraj.preparation.cuts import GAPS, NONE, STRIDE, Cut
from gputraj.support import checks

Axis: TypeAlias = Literal["x", "y", "z"]
Changed: TypeAlias = Literal["replace", "skip", "add"]
Scale: TypeAlias = Literal["rms", "z"]

AXES = ("x", "y", "z")
SCALES = ("rms", "z")
TRAVEL = ("travel",)
USUAL_GAP = 0.1  # seconds
USUAL_ENVELOPE_CUTOFF = 6.0  # Hz
FEET = "feet"  # the sources of events, besides a table
PLATES = "plates"
FROM_FILE = "file"  # the source of the body's mass, besides a column
# These may differ between appends: the first four are checked as channels and units, and the others describe the files.
_FREE = ("markers", "exclude", "mass", "relabel", "file_unit", "rate", "feet", "pelvis")


class Unsuitable(ValueError):
    """The settings would give a misleading result, so the whole job stops rather than one file."""


@dataclass(frozen=True)
class Preparation:
    """See `gputraj.load` for each field. `Preparation.of` makes one from users' values."""

    markers: tuple[str, ...] = ()
    relative_to: tuple[str, ...] = ()
    cut: Cut | None = None
    split: bool = False  # at long gaps, which is the cut "gaps"
    whole: bool = False  # on purpose, which is the cut "none"
    unit: str = "m"
    file_unit: str | None = None
    rate: float | None = None
    max_gap: float | None = None
    lowpass: float | None = None
    centre: bool = False
    absolute: bool = False
    scale: Scale | None = None
    factors: Mapping[str, float] | None = None
    heading: tuple[str, ...] = ()
    up: Axis | None = None
    mirror: Axis | None = None
    duration: tuple[float, float] | None = None
    exclude: tuple[str, ...] = ()
    events_from: str | None = None
    feet: tuple[str, ...] = ()
    pelvis: tuple[str, ...] = ()
    envelope: tuple[str, ...] = ()
    envelope_cutoff: float | None = None
    mass: float | str | None = None
    relabel: Mapping[str, str] | None = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> Preparation:
        checks.known_options(options, [each.name for each in fields(Preparation)])
        how = _parsed(options)
        _require_consistent(how)
        _require_effect(how)
        return how

    @property
    def up_axis(self) -> int:
        return AXES.index(str(self.up))

    @property
    def mirror_axis(self) -> int:
        return AXES.index(str(self.mirror))

    @property
    def is_in_the_room(self) -> bool:
        """Whether positions stay where they were measured, though nobody has asked for that."""
        return not (self.relative_to or self.centre or self.scale or self.absolute)

    @property
    def heading_markers(self) -> tuple[str, ...]:
        return () if self.heading == TRAVEL else self.heading

    @property
    def trigger_markers(self) -> tuple[str, ...]:
        """The channel that is cut on, unless it is just an axis of the first marker."""
        channel = self.cut.channel if self.cut else ""
        return (channel,) if channel and channel.lower() not in AXES else ()

    @property
    def event_table(self) -> str | None:
        return None if self.events_from in (FEET, PLATES) else self.events_from

    def describe(self) -> dict[str, Any]:
        """The settings that were given, as JSON holds them."""
        given = {name: value for name, value in vars(self).items() if value not in (None, ()) and value is not False}
        if self.cut:
            given["cut"] = str(self.cut)
        return json.loads(json.dumps(given, default=float))

    def require_like(self, described: Mapping[str, Any]) -> None:
        """Raise unless an archive with these settings was prepared as we would prepare it."""
        theirs = _by_effect(_parsed(described))
        ours = _by_effect(_parsed(self.describe()))
        for name in (each.name for each in fields(self) if each.name not in _FREE):
            if getattr(ours, name) != getattr(theirs, name):
                raise ValueError(
                    f"the archive was ingested with {name} {described.get(name, 'not set')}, and now it is "
                    f"{self.describe().get(name, 'not set')}; such trajectories cannot be compared, "
                    "so use the same setting or another archive"
                )


def _by_effect(how: Preparation) -> Preparation:
    """One spelling for all settings that do the same."""
    cut = how.cut and how.cut._replace(name=folded(how.cut.name), until=folded(how.cut.until))
    return replace(
        how,
        relative_to=tuple(sorted(map(folded, how.relative_to))),
        cut=cut,
        split=False,  # these two change no sample
        whole=False,
        max_gap=USUAL_GAP if how.max_gap is None else how.max_gap,
        centre=bool(how.centre or how.scale),
        absolute=how.absolute and _is_place_checked(how),
        factors=None if how.scale == "z" else how.factors,
        heading=tuple(map(folded, how.heading)),
        up=how.up if how.heading else None,
        events_from=None if how.event_table else how.events_from,  # a table stands in for the file's own
        envelope=tuple(sorted(map(folded, how.envelope))),
        envelope_cutoff=how.envelope_cutoff or USUAL_ENVELOPE_CUTOFF,
    )


def _duration(limits: Any) -> tuple[float, float]:
    try:
        shortest, longest = limits
    except (TypeError, ValueError):
        raise ValueError("duration must be the shortest and the longest, in seconds") from None
    shortest = checks.number("the shortest duration", shortest)
    return shortest, checks.number("the longest duration", longest, shortest)


def _factors(factors: Any) -> dict[str, float] | None:
    if not isinstance(factors, Mapping):
        raise ValueError('factors must give a number for each unit, such as {"m": 1, "deg": 0.01}')
    checked = {standard(unit): checks.number(f"the factor for {unit}", factor) for unit, factor in factors.items()}
    return checked or None


def _relabel(units: Any) -> dict[str, str] | None:
    if not isinstance(units, Mapping) or not all(name and isinstance(unit, str) for name, unit in units.items()):
        raise ValueError('relabel must give a unit for each name, such as {"grf": "N"}')
    return {str(name): standard(unit) for name, unit in units.items()} or None


def _parsed(options: Mapping[str, Any]) -> Preparation:
    """With each value checked by itself."""
    values: dict[str, Any] = {}
    for name, value in options.items():
        if value is None:
            continue
        match name:
            case "markers" | "relative_to" | "heading" | "exclude" | "feet" | "pelvis" | "envelope":
                values[name] = checks.names(value)
            case "cut" if str(value).strip().lower() == GAPS:
                values["split"] = True
            case "cut" if str(value).strip().lower() == NONE:
                values["whole"] = True
            case "cut":
                values[name] = Cut.parse(value)
            case "unit" | "file_unit":
                values[name] = checks.one_of(name, standard(str(value)), METRES)
            case "rate" | "lowpass" | "envelope_cutoff":
                values[name] = checks.number(name, value, 1e-12)
            case "max_gap":
                values[name] = checks.number(name, value)
            case "centre" | "absolute" | "split" | "whole":
                values[name] = bool(value)
            case "scale":
                values[name] = checks.one_of(name, value, SCALES)
            case "up" | "mirror":
                values[name] = checks.one_of(name, value, AXES)
            case "factors":
                values[name] = _factors(value)
            case "events_from":
                values[name] = os.fspath(value)
            case "mass":
                if isinstance(value, bool):
                    raise ValueError('mass must be "file", a column of the study table, or a number of kg')
                values[name] = value if isinstance(value, str) else checks.number(name, value, 1e-12)
            case "relabel":
                values[name] = _relabel(value)
            case "duration":
                values[name] = _duration(value)
    return Preparation(**values)


def _require_consistent(how: Preparation) -> None:
    if how.heading and len(how.heading) != 2 and how.heading != TRAVEL:
        raise ValueError('heading must be "travel", or a marker on the left and one on the right')
    if how.heading and not how.up:
        raise ValueError("a heading needs the axis that points up: x, y or z")
    if how.feet and len(how.feet) != 2:
        raise ValueError("feet must be two markers of the right foot: its heel and its toe")
    if how.mirror and how.cut and how.cut.foot not in ("", "right"):
        raise ValueError("mirroring takes both feet and lays the left onto the right, so name no foot in the cut")
    if how.mirror and not (how.markers or how.envelope):
        raise ValueError("mirroring needs the right side's markers to be named")
    if how.mirror and how.mirror == how.up:
        raise ValueError("the axis to mirror runs from left to right, so it cannot be the one that points up")


def _is_place_checked(how: Preparation) -> bool:
    """Whether cycles could be refused for their places or directions."""
    return bool(how.cut or how.relative_to) and not (how.heading and (how.relative_to or how.centre or how.scale))


def _require_effect(how: Preparation) -> None:
    if how.envelope_cutoff and not how.envelope:
        raise ValueError("envelope_cutoff has no effect without channels to take the envelope of")
    if how.events_from and not (how.cut and how.cut.kind in ("event", STRIDE)):
        raise ValueError('events_from has no effect without a cut that uses events, such as "event:Right Foot Strike"')
    if (how.feet or how.pelvis) and not (how.cut or how.heading or how.mirror):
        raise ValueError("feet and pelvis have no effect without a cut, a heading or a mirror")
    if how.up and not (how.heading or how.mirror):
        raise ValueError("up has no effect without a heading to turn about it, or a mirror; leave it out")
    if how.absolute and not (how.cut or how.relative_to):
        raise ValueError("absolute has no effect without a cut, since only cycles are checked for their places")
    if how.absolute and not _is_place_checked(how):
        raise ValueError("absolute has no effect, since the cycles are already brought to one place and heading")
    if how.factors and how.scale == "z":
        raise ValueError('factors have no effect with scale "z", which gives every channel an SD of 1')
