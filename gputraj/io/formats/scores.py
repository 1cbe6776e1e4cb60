"""What a tracker says of each point beside its coordinates: a confidence, a state or an error."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from gputraj.data.names import CONFIDENCE
from gputraj.data.recording import POSITION, folded, stem_and_axis

STATE = "tracking state"
QUALITY = "quality figure, not used"

USUAL_CONFIDENCE = 0.5
_MANY_POINTS = 10  # a `v` beside each of so many points in space is MediaPipe's visibility, and not a speed
_FIGURE = (
    r"(?:(?P<confidence>likelihood|confidence|conf|score|visibility|vis|presence|probability|prob)|(?P<letter>v)"
    r"|(?P<state>trackingstate|tracked|validity|valid|visible)|(?P<any_state>state|status)"
    r"|error|err|residual|ncams|accuracy|quality)"
)
_FIGURE_LAST = re.compile(r"(?P<stem>.*?)" + _FIGURE)
_FIGURE_FIRST = re.compile(_FIGURE + r"(?:[ ._:-]|(?=\d+$))(?P<stem>.+)", re.IGNORECASE)


class _About(NamedTuple):
    point: str  # folded
    word: str | None  # the name of its group in `_FIGURE`


@lru_cache(4096)
def _about(name: str) -> _About | None:
    """`heel_score`, `score_heel` and `v1` are figures about a heel, or about the point of `x1`."""
    match = _FIGURE_LAST.fullmatch(folded(name)) or _FIGURE_FIRST.fullmatch(name)
    if not match:
        return None
    word = next((group for group in ("confidence", "letter", "state", "any_state") if match[group]), None)
    stem = folded(match["stem"]) or POSITION
    return _About(f"point{stem}" if stem.isdigit() else stem, word)


def points_among(names: Sequence[str]) -> dict[str, list[str]]:
    """For each stem that has two or more of x, y and z, those columns."""
    points: dict[str, list[str]] = {}
    for name in names:
        stem, axis = stem_and_axis(name)
        if axis in ("x", "y", "z"):
            points.setdefault(folded(stem), []).append(name)
    return {stem: columns for stem, columns in points.items() if len(columns) > 1}


def _could_be_confidences(values: np.ndarray) -> bool:
    """SLEAP's go a little over 1, and DeepLabCut writes -1 where it found nothing."""
    return not ((values >= 2) | ((values < 0) & (values != -1))).any()


def _is_whole(values: np.ndarray) -> bool:
    return not (values[np.isfinite(values)] % 1).any()


def _role_beside_point(name: str, about: _About, values: np.ndarray, coordinates: list[pd.Series]) -> str:
    is_bare_score = folded(name) == "score" and _is_whole(values)  # as of a game
    if about.word == "confidence" and _could_be_confidences(values) and not is_bare_score:
        return CONFIDENCE
    if not _is_whole(values) or not (np.abs(values) > 0).any():
        return QUALITY
    # A plain "state" may be a phase of the movement, unless the point is nowhere when it is 0.
    is_nowhere = about.word == "any_state" and not any(axis[values == 0].any() for axis in coordinates)
    return STATE if about.word == "state" or is_nowhere else QUALITY


def score_roles(columns: Mapping[str, pd.Series], channels: list[str]) -> dict[str, str]:
    """Of those channels of a table with points that are figures about them."""
    points = points_among(channels)
    abouts = {name: about for name in channels if (about := _about(name))}
    values = {name: columns[name].to_numpy(np.float64, na_value=np.nan) for name in abouts}
    roles = {}
    letters = []
    for name, about in abouts.items():
        coordinates = [columns[axis] for axis in points.get(about.point, [])]
        if about.word == "letter":
            if len(coordinates) == 3:
                letters.append(name)
        elif coordinates:
            roles[name] = _role_beside_point(name, about, values[name], coordinates)
        elif _FIGURE_LAST.fullmatch(folded(name)) and not folded(name).endswith("vis"):  # as a pelvis does
            roles[name] = QUALITY
    if len(letters) >= _MANY_POINTS and all(_could_be_confidences(values[name]) for name in letters):
        roles |= dict.fromkeys(letters, CONFIDENCE)
    confidences = [name for name, role in roles.items() if role == CONFIDENCE]
    if not any((values[name] > 0).any() for name in confidences):  # MediaPipe's hands have nothing but zeros
        roles |= dict.fromkeys(confidences, QUALITY)
    return roles


class Judge(NamedTuple):
    """A column that says when a point is lost."""

    column: str
    is_confidence: bool  # or else a state
    places: list[int]  # of the point's coordinates among the channels


def judges_of(roles: dict[str, str], channels: list[str]) -> list[Judge]:
    abouts = {name: _about(name) for name, role in roles.items() if role in (CONFIDENCE, STATE)}
    points = points_among(channels) if abouts else {}
    places = {name: place for place, name in enumerate(channels)}
    return [
        Judge(name, roles[name] == CONFIDENCE, [places[axis] for axis in points.get(about.point, [])])
        for name, about in abouts.items()
        if about
    ]


def hide_lost_points(
    columns: Mapping[str, pd.Series | np.ndarray], judges: list[Judge], values: np.ndarray, least: float | None
) -> list[str]:
    """Puts NaN into `values`, the channels, where the tracker says that it lost a point; and gives a note of it."""
    least = USUAL_CONFIDENCE if least is None else least
    hidden = 0
    for judge in judges:
        scores = np.asarray(columns[judge.column], np.float64)
        lost = np.flatnonzero(scores < least if judge.is_confidence else scores == 0)
        for place in judge.places:
            values[:, place][lost] = np.nan
        hidden += len(lost)
    if not hidden:
        return []
    return [f"{hidden:,} positions with a confidence under {least:g} (--confidence) or a tracking state of 0 are gaps"]
