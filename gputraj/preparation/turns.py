"""A body that turns as it travels, and so does not repeat itself along the room's axes."""

import numpy as np

from gputraj.data.units import METRES
from gputraj.preparation.settings import Preparation, Unsuitable
from gputraj.preparation.signals import turned
from gputraj.preparation.tracks import Track

_STRETCHES = 8  # of a take, in each of which its direction is measured
_WIDEST_TURN = 90  # degrees
# A squat or a rower's slide goes to and fro, and is no journey.
_LEAST_RADII = 3  # of the body
_LEAST_METRES = 2


def _turn_in(track: Track, take: int) -> float:
    """The widest angle, in degrees, between the directions in which the body travels."""
    if track.origin is None or not len(track.points):
        return 0.0
    frames = slice(*track.takes[take])
    path = track.origin[frames]
    extent = np.linalg.norm(np.fmax.reduce(path) - np.fmin.reduce(path))
    if extent * METRES.get(track.units[track.placed[0]], np.inf) < _LEAST_METRES:
        return 0.0
    radius = np.fmax.reduce(np.abs(track.values[frames, track.placed]), axis=None)
    if not extent > _LEAST_RADII * radius:
        return 0.0
    steps = np.array([np.nansum(each, axis=0) for each in np.array_split(np.diff(path, axis=0), _STRETCHES)])
    distances = np.linalg.norm(steps, axis=1)
    is_far = distances > extent / _STRETCHES
    directions = steps[is_far] / distances[is_far, None]
    return float(np.degrees(np.arccos(np.clip((directions @ directions.T).min(initial=1), -1, 1))))


def in_own_heading(track: Track, take: int) -> np.ndarray:
    """A take's values to cut on. If the body turns far, each frame is turned by the heading of that moment."""
    frames = slice(*track.takes[take])
    if track.forward is None or _turn_in(track, take) <= _WIDEST_TURN:
        return track.values[frames]
    from scipy.ndimage import uniform_filter1d

    steady = uniform_filter1d(np.nan_to_num(track.forward[frames]), track.steadying, axis=0, mode="nearest")
    values = track.values[frames].copy()
    values[:, track.points] = turned(values[:, track.points], steady.T[..., None], track.up)
    return values


def require_straight(track: Track, how: Preparation) -> None:
    """Without a heading, an automatic cut would find only the few cycles that face as its pattern does."""
    if how.heading or how.absolute:
        return
    angle = max(_turn_in(track, take) for take in range(len(track.takes)))
    if angle > _WIDEST_TURN and track.origin is not None:
        flattest = int(np.nanvar(track.origin, axis=0).argmin())
        raise Unsuitable(
            f"the body turns by {angle:.0f} degrees as it travels, so its cycles do not look alike; turn them to face "
            f"one way ({track.posture.heading_options(True, flattest)})"
        )
