"""How recordings are to be prepared."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gputraj.data.units import METRES, standard
from gputraj.preparation.cuts import Cut
from gputraj.support import checks

AXES = ("x", "y", "z")
SCALES = ("rms", "z")


class Unsuitable(ValueError):
    """The settings would give a misleading result, so the whole job stops rather than one file."""


@dataclass(frozen=True)
class Preparation:
    """See `gputraj.load` for each field."""

    markers: Any = None
    relative_to: Any = None
    cut: Any = None
    unit: str = "m"
    file_unit: str | None = None
    rate: float | None = None
    max_gap: float | None = None
    lowpass: float | None = None
    centre: bool = False
    absolute: bool = False
    scale: str | None = None
    factors: Mapping[str, float] | None = None
    heading: Any = None
    up: str | None = None
    mirror: str | None = None
    duration: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {
            name: checks.names(getattr(self, name)) for name in ("markers", "relative_to", "heading")
        }
        tidy["cut"] = self.cut if isinstance(self.cut, Cut | None) else Cut.parse(self.cut)
        for name in ("unit", "file_unit"):
            if getattr(self, name) is not None:
                tidy[name] = checks.one_of(name, standard(str(getattr(self, name))), METRES)
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        for name, least in (("rate", 1e-12), ("max_gap", 0), ("lowpass", 1e-12)):
            if getattr(self, name) is not None:
                checks.number(name, getattr(self, name), least)
        for name, choices in (("scale", SCALES), ("up", AXES), ("mirror", AXES)):
            if getattr(self, name) is not None:
                checks.one_of(name, getattr(self, name), choices)
        for unit, factor in (self.factors or {}).items():
            checks.number(f"the factor for {unit}", factor)
        if self.duration is not None:
            if len(self.duration) != 2:
                raise ValueError("duration must be the shortest and the longest, in seconds")
            checks.number(
                "the longest duration", self.duration[1], checks.number("the shortest duration", self.duration[0])
            )
        if self.heading and len(self.heading) != 2 and self.heading != ("travel",):
            raise ValueError('heading must be "travel", or a marker on the left and one on the right')
        if self.heading and not self.up:
            raise ValueError("a heading needs the axis that points up: x, y or z")
        if self.mirror and not self.markers:
            raise ValueError("mirroring needs the right side's markers to be named")
        if self.mirror and self.mirror == self.up:
            raise ValueError("the axis to mirror runs from left to right, so it cannot be the one that points up")

    def describe(self) -> dict[str, Any]:
        """The settings that were given, as JSON holds them."""
        given = {name: value for name, value in vars(self).items() if value} | (
            {"cut": str(self.cut)} if self.cut else {}
        )
        return json.loads(json.dumps(given, default=float))
