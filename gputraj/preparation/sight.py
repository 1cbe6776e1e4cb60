"""What is usable of recordings with long gaps: the frames that are whole, and the markers that are mostly seen."""

import numpy as np

from gputraj.data.recording import Recording, runs_of
from gputraj.preparation.choosing import is_position, usual_signals

_LEAST_POINTS = 3  # with fewer, a hidden point cannot be told from an absent body
_SELDOM = 0.5
_LEAST_OF_ALL = 0.95
_LEAST_OF_THE_PASSAGE = 0.5


def _sightings(recording: Recording) -> dict[str, np.ndarray]:
    """For each of the usual points, the frames in which it is seen."""
    return {each.name: ~np.isnan(each.values[:, 0]) for each in usual_signals(recording) if is_position(each)}


def _in_view(recording: Recording) -> np.ndarray:
    """The frames in which at least half of the points are seen."""
    seen = [frames for frames in _sightings(recording).values() if frames.any()]
    if len(seen) < _LEAST_POINTS:
        return np.ones(recording.frames, bool)
    return 2 * np.sum(seen, axis=0) >= len(seen)


def seldom_seen(recordings: list[Recording]) -> list[str]:
    """The points that most of these recordings lack for most of the time in which the body is in view.

    Such are the markers of a static trial, and strays. Each would cost nearly all cycles.
    """
    shares: dict[str, list[float]] = {}
    for recording in recordings:
        in_view = _in_view(recording)
        for name, frames in _sightings(recording).items():
            shares.setdefault(name, []).append(frames[in_view].sum() / max(in_view.sum(), 1))
    seldom = [name for name, own in shares.items() if np.median(own) < _SELDOM]
    return seldom if len(shares) - len(seldom) >= _LEAST_POINTS else []


def usable_part(recording: Recording, is_missing: np.ndarray) -> tuple[int, int] | None:
    """The first and the last frame of the longest stretch with no gap, if it can stand for the recording.

    A file may be cropped to one movement, and then it can spare only a few frames at its ends. But where the body comes
    into view or leaves it, the ends are chance anyway, and most of that passage will do.
    """
    stretches = runs_of(~is_missing)
    if not len(stretches):
        return None
    start, stop = stretches[np.diff(stretches).argmax()].tolist()
    in_view = _in_view(recording)
    is_passage = not (in_view[0] and in_view[-1])
    if len(stretches) > 1 and not is_passage:
        return None
    needed = _LEAST_OF_THE_PASSAGE * in_view.sum() if is_passage else _LEAST_OF_ALL * len(is_missing)
    return (start, stop - 1) if stop - start >= max(needed, 2) else None
