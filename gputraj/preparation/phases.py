"""When the other events of a recording, such as toe-off, fall within each of its cycles."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import Recording, bare, find_name
from gputraj.data.trajectories import NO_EVENT
from gputraj.preparation.cuts import CONTACT, STRIDE, Cut
from gputraj.support.columns import PHASE_PREFIX, STANCE_SHARE

_SIDES = {"r": "right", "right": "right", "l": "left", "left": "left"}
_STRIKES = ("foot_strike", "heel_strike", "heel_contact", "foot_contact", "initial_contact", "strike", "hs", "fs", "ic")
_OFFS = ("foot_off", "toe_off", "off", "to", "fo")
_CROPPED = 0.9  # of a recording; a stride that fills so much of it is all that it holds
_ABBREVIATED = re.compile(r"^([RL])(HS|FS|IC|TO|FO|ON|OFF)$")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class _Event(NamedTuple):
    side: str
    what: str

    @staticmethod
    def of(name: str) -> "_Event":
        """`Right Foot Off`, `RightFootOff` and `foot_off_r` are one event."""
        spaced = _HUMP.sub(" ", _ABBREVIATED.sub(r"\1 \2", bare(name)))
        words = re.findall(r"[^\W_]+", spaced.lower())
        side = next((_SIDES[word] for word in words if word in _SIDES), "")
        return _Event(side, "_".join(word for word in words if word not in _SIDES))

    def seen_from(self, side: str) -> str:
        """Its name in a cycle of this side, so that left and right cycles share their columns."""
        if side and self.side:
            return self.what if self.side == side else f"opposite_{self.what}"
        return f"{self.side}_{self.what}".strip("_")


def is_part_of_stride(cut: Cut) -> bool:
    """Whether the cut gives stances, swings or the like."""
    return cut.kind == CONTACT or (bool(cut.until) and _Event.of(cut.name).what in _STRIKES + _OFFS)


def repeated_gait_event(events: Mapping[str, np.ndarray], frames: int) -> str:
    """The foot strike, or else the foot off, that a recording repeats; unless it is cropped to that one stride."""
    repeated = {}
    for name, samples in events.items():
        inside = samples[(samples > -1) & (samples < frames)]
        if len(inside) > 1 and _Event.of(name).what in _STRIKES + _OFFS:
            repeated[name] = inside
    if any(len(samples) == 2 and np.ptp(samples) >= _CROPPED * (frames - 1) for samples in repeated.values()):
        return ""

    def rank(name: str) -> tuple[bool, bool]:
        event = _Event.of(name)
        return event.what in _STRIKES, event.side == "right"

    return max(repeated, key=rank, default="")


def sign_of_uncut(recording: Recording) -> str:
    """The `uncut` of a recording that is taken whole.

    A file of many trajectories has been cut already. A skeleton's takes are clips, whose mean is judged by its bones.
    """
    if event := repeated_gait_event(recording.events, recording.frames):
        return event
    return NO_EVENT if len(recording.lengths) == 1 and not recording.bones else ""


def _phases(samples: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """NaN for a cycle in which the event does not happen exactly once."""
    first, after = np.searchsorted(samples, ends).T
    happens = np.append(samples, np.nan)[first]
    return np.where(after - first == 1, (happens - ends[:, 0]) / (ends[:, 1] - ends[:, 0]), np.nan)


def phases_in(events: Mapping[str, np.ndarray], cut: Cut, side: str, ends: np.ndarray) -> dict[str, np.ndarray]:
    """Columns of metadata, from 0 to 1. `ends` is (cycles, 2), in samples; `side` is empty if it is not known."""
    cuts = [find_name(name, events, "event") for name in (cut.name, cut.until) if name and cut.kind == "event"]
    start = _Event.of(cuts[0]) if cuts else _Event(side, "")
    is_stride = cut.kind == STRIDE or (start.what in _STRIKES and not cut.until)
    own_ends = _STRIKES if is_stride else _STRIKES + _OFFS
    columns = {}
    for name, samples in events.items():
        phases = _phases(samples, ends)
        if name in cuts or np.isnan(phases).all():
            continue
        event = _Event.of(name)
        if cut.is_on_plates and event.side == side and event.what in own_ends:  # the plate has placed it anew
            continue
        columns[PHASE_PREFIX + event.seen_from(start.side or side)] = phases
        if is_stride and event.side == start.side and event.what in _OFFS:
            columns[STANCE_SHARE] = phases
    return dict(sorted(columns.items()))


def phases_by_foot(
    events: Mapping[str, np.ndarray], cut: Cut, feet: np.ndarray, ends: np.ndarray
) -> dict[str, np.ndarray]:
    """`phases_in` for cycles of either foot, each as seen from its own."""
    columns: dict[str, np.ndarray] = {}
    for side in ("right", "left"):
        own = feet == side
        for name, phases in phases_in(events, cut, side, ends[own]).items():
            columns.setdefault(name, np.full(len(ends), np.nan))[own] = phases
    return dict(sorted(columns.items()))
