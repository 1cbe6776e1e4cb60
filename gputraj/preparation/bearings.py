"""Which way each trajectory goes or faces, since those that differ have no mean along the room's axes."""

from collections.abc import Sequence

import numpy as np

from gputraj.data.facing import WHOLE_BODY_POINTS
from gputraj.preparation.guards import has_level_loads, is_partial, reach_of
from gputraj.preparation.posture import Posture
from gputraj.preparation.settings import Preparation
from gputraj.preparation.tracks import Track, path_of

_WIDEST = 60  # degrees
# The least travel that shows a direction, as a multiple of the movement's size:
_OF_A_CYCLE = 0.5
_OF_A_TAKE = 3


def _depends_on_heading(track: Track) -> bool:
    """A height does not."""
    if has_level_loads(track):
        return True
    axes = np.flatnonzero(np.isin(track.points, track.needed).any(axis=0)).tolist()
    return len(axes) > 1 or (len(axes) == 1 and axes[0] != track.posture.up)


def _directions(track: Track, pieces: list[np.ndarray], frames: np.ndarray, how: Preparation) -> np.ndarray:
    """Of travel."""
    body = path_of(track)
    if body is None:
        if is_partial(how) or not len(track.points):  # part of a cycle may go anywhere, unless the body goes there
            return np.full((len(frames), 3), np.nan)
        body = track.values[:, track.points[0]]
    steps = body[frames[:, 1]] - body[frames[:, 0]]
    distances = np.linalg.norm(steps, axis=1, keepdims=True)
    least = reach_of(track, pieces) * (_OF_A_CYCLE if how.cut else _OF_A_TAKE)
    return steps / np.where(distances > least, distances, np.nan)


def bearings_of_cycles(
    track: Track, cycles: list[np.ndarray], frames: np.ndarray, how: Preparation
) -> np.ndarray | None:
    """(cycles, 3): the way that each travels, or else faces; NaN if neither is plain."""
    if how.heading or how.absolute or not cycles or not _depends_on_heading(track):
        return None
    directions = _directions(track, cycles, frames, how)
    if np.isnan(directions).all():
        return track.posture.facings(frames)
    return directions


def bearings_of_takes(track: Track, frames: np.ndarray, how: Preparation) -> np.ndarray | None:
    """Of a few points relative to the body. A whole body's mean, or a path in the room, shows such a fault itself."""
    is_whole_body = np.isin(track.points, track.wanted).all(axis=1).sum() >= WHOLE_BODY_POINTS
    if how.heading or how.absolute or not how.relative_to or is_whole_body or not len(frames):
        return None
    if how.split:  # such pieces are searched, not averaged
        return None
    if not len(track.points) or not _depends_on_heading(track):
        return None
    facings = track.posture.facings(frames)  # a take may well step back or sideways
    if np.isnan(facings).all():
        return _directions(track, [track.values[first : last + 1] for first, last in frames], frames, how)
    return facings


def stray_angle(bearings: np.ndarray, first: Sequence[float]) -> float:
    """In degrees, the widest from the first; or 0 if all go about the same way."""
    angle = float(np.degrees(np.arccos(np.clip((bearings @ first).min(), -1, 1))))
    return angle if angle > _WIDEST else 0.0


def other_way(angle: float, posture: Posture, how: Preparation, has_controls: bool) -> str:
    """The fault and its cure."""
    options = posture.heading_options(posture.travels)
    if has_controls:
        return (
            f"it heads {angle:.0f} degrees away from the controls, who were not turned to face one way; ingest the "
            f"controls again with a heading ({options}), and make the norm again"
        )
    fault = f"it heads {angle:.0f} degrees away from the first trajectory; turn them to face one way ({options})"
    if how.cut and how.cut.kind == "auto":  # it would start the others' cycles at another phase
        return fault
    return f"{fault}, or keep their directions (--absolute, absolute=True)"
