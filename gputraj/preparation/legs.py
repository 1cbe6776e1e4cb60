"""The feet and the pelvis of a recording, found by the usual names of their markers."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import MARKER, NotFound, Recording, Signal, bare, folded
from gputraj.preparation.choosing import is_position
from gputraj.preparation.settings import USUAL_GAP, Preparation
from gputraj.preparation.signals import fill_gaps
from gputraj.preparation.twins import LEFT, RIGHT, left_marker

# Folded names without their side, the best first.
_HEELS = ("hee|heel(bottom)?|fcc|cal|calc|calcaneus", "heel.*", "ank|ankle|foot")
_TOES = ("toe|toes|toebase|(mt|mth|met|fm)[12]", "bigtoe|toetip|footindex|hallux|hlx")
_PELVIS = ("v?sacr(um|al)?|(l|r|left|right)(asis?|psis?|ias|ips)", "pelvis|hips|midhip|(l|r|left|right)hip|hip[lr]")
_HIPS = ("asis?|ias", "psis?|ips", "hip|upleg|upperleg|femur")
_STAND_INS = 6  # markers that show where the body goes, if its pelvis is not known
_MORE_GAPS = 0.05  # as a share of the frames, than the best-seen marker of the pelvis has


class Foot(NamedTuple):
    """(frames, 3) positions, with short gaps filled."""

    heel: np.ndarray
    toe: np.ndarray

    @property
    def length(self) -> float:
        return float(np.nanmedian(np.linalg.norm(self.toe - self.heel, axis=1)))


class Legs(NamedTuple):
    feet: dict[str, Foot]  # by side
    pelvis: np.ndarray

    @property
    def up(self) -> np.ndarray:
        """The lab's axis that points up, as a unit vector."""
        rise = np.nanmean(self.pelvis - (self.feet[RIGHT].heel + self.feet[LEFT].heel) / 2, axis=0)
        axis = np.abs(rise).argmax()
        return np.eye(3)[axis] * np.sign(rise[axis])

    @property
    def pointing(self) -> np.ndarray:
        """(frames, 3): where the feet point, along the floor."""
        along = np.nansum([foot.toe - foot.heel for foot in self.feet.values()], axis=0)
        return along * (1 - np.abs(self.up))


def _missing_share(signal: Signal) -> float:
    return float(np.isnan(signal.values[:, 0]).mean())


def _in_space(signal: Signal) -> bool:
    return is_position(signal) and len(signal.channels) == 3


@lru_cache(maxsize=256)  # the files of a study have the same names
def _fitting(names: tuple[str, ...], pattern: str) -> tuple[int, ...]:
    return tuple(place for place, name in enumerate(names) if re.fullmatch(pattern, folded(bare(name))))


def _recognised(recording: Recording, patterns: list[str]) -> list[Signal]:
    """The markers that fit the first pattern that any fits, the best seen first."""
    names = tuple(signal.name for signal in recording.signals)
    for pattern in patterns:
        fitting = (recording.signals[place] for place in _fitting(names, pattern))
        found = [signal for signal in fitting if _in_space(signal) and _missing_share(signal) < 1]
        subjects = {signal.name.removesuffix(bare(signal.name)) for signal in found}
        if len(subjects) == 1:
            return sorted(found, key=_missing_share)
    return []


def _named(recording: Recording, names: list[str]) -> list[Signal]:
    signals = [recording.locate(name)[0] for name in names]
    for signal in signals:
        if not _in_space(signal):
            raise ValueError(f"{signal.name} is not a position with x, y and z")
        if _missing_share(signal) == 1:
            raise NotFound(f"{signal.name} is missing throughout")
    return signals


def _on_side(side: str, stem: str) -> str:
    sided = f"({side}|{side[0]})"
    return f"{sided}({stem})|({stem}){sided}"


def foot_markers(recording: Recording, side: str, how: Preparation) -> list[Signal]:
    """The heel and the toe."""
    if how.feet:
        return _named(recording, [name if side == RIGHT else left_marker(recording, name) for name in how.feet])
    markers = []
    for stems in (_HEELS, _TOES):
        found = _recognised(recording, [_on_side(side, stem) for stem in stems])
        if not found:
            raise NotFound(
                f"no heel and toe markers of the {side} foot were recognised; name the right foot's (--feet HEEL,TOE)"
            )
        markers.append(found[0])
    return markers


def pelvis_markers(recording: Recording, how: Preparation) -> list[Signal]:
    if how.pelvis:
        return _named(recording, list(how.pelvis))
    found = _recognised(recording, list(_PELVIS))
    if not found:
        raise NotFound("no marker of the pelvis was recognised; name one (--pelvis)")
    return [signal for signal in found if _missing_share(signal) <= _missing_share(found[0]) + _MORE_GAPS]


def hip_markers(recording: Recording, how: Preparation) -> list[Signal]:
    """A left one and its right twin, or none. Those that the user has named come first, since all files have them."""
    named = {folded(bare(name)) for name in how.relative_to}
    for stem in _HIPS:
        left, right = (_recognised(recording, [_on_side(side, stem)]) for side in (LEFT, RIGHT))
        if left and right:
            return [max(side, key=lambda signal: folded(bare(signal.name)) in named) for side in (left, right)]
    return []


def _filled(signal: Signal, rate: float) -> np.ndarray:
    return fill_gaps(signal.values, int(USUAL_GAP * rate))


def feet_of(recording: Recording, how: Preparation, rate: float) -> dict[str, Foot]:
    """Raises NotFound unless both are there."""
    return {
        side: Foot(*(_filled(signal, rate) for signal in foot_markers(recording, side, how))) for side in (RIGHT, LEFT)
    }


def _middle(markers: np.ndarray) -> np.ndarray:
    """Of (markers, frames, 3). Where some are hidden, the others keep the offsets that they have around that gap."""
    middle = markers.mean(axis=0)
    known = np.flatnonzero(~np.isnan(middle[:, 0]))
    if len(known) in (0, len(middle)):
        return middle
    from scipy.interpolate import make_interp_spline

    offsets = make_interp_spline(known, (markers - middle)[:, known], k=min(len(known) - 1, 1), axis=1)
    guesses = markers - offsets(np.clip(np.arange(len(middle)), known[0], known[-1]))
    seen = (~np.isnan(guesses)).sum(axis=0)
    return np.nansum(guesses, axis=0) / np.where(seen > 0, seen, np.nan)


def legs_of(recording: Recording, how: Preparation, rate: float) -> Legs:
    pelvis = _middle(np.array([_filled(signal, rate) for signal in pelvis_markers(recording, how)]))
    return Legs(feet_of(recording, how, rate), pelvis)


class Body(NamedTuple):
    """Markers that show where the body goes, and how large it is."""

    trunk: list[Signal]
    feet: list[Signal]


def body_of(recording: Recording, how: Preparation) -> Body:
    feet = []
    with suppress(NotFound):
        feet = foot_markers(recording, RIGHT, how) + foot_markers(recording, LEFT, how)
    try:
        return Body(pelvis_markers(recording, how), feet)
    except NotFound:
        if how.pelvis:
            raise
    # The best seen may well be fixed to the room, so those that move the most stand in.
    seen = [signal for signal in recording.signals if signal.kind == MARKER and _missing_share(signal) < 0.5]
    seen.sort(key=lambda signal: -np.nanvar(signal.values, axis=0).sum())
    return Body(seen[:_STAND_INS], feet)
