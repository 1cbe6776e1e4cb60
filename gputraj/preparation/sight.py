"""What is usable of recordings with long gaps: the frames that are whole, and the markers that are mostly seen."""

import numpy as np

from gputraj.data.recording import Recording, runs_of
from gputraj.preparation.choosing import is_position, usual_signals
from gputraj.preparation.outcome import TRIMMED, Dropped
from gputraj.preparation.tracks import Track

_LEAST_POINTS = 3  # with fewer, a hidden point cannot be told from an absent body
_SELDOM = 0.5
_LEAST_OF_ALL = 0.95
_LEAST_OF_THE_PASSAGE = 0.5
_WORTHWHILE = 1.25  # times as many frames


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


def _costly_points(recording: Recording, gaps: dict[str, np.ndarray], kept: int) -> tuple[list[str], int]:
    """The points without which many more frames than `kept` are usable, and that number. At least half must stay."""
    costly: list[str] = []
    if _WORTHWHILE * kept > _in_view(recording).sum():
        return costly, kept
    names = sorted(gaps, key=lambda name: -gaps[name].sum())
    for count in range(1, len(names) // 2 + 1):
        part = usable_part(recording, np.any([gaps[name] for name in names[count:]], axis=0))
        if part and part[1] - part[0] + 1 > _WORTHWHILE * kept:
            costly = names[:count]
            kept = part[1] - part[0] + 1
    return costly, kept


def trimmed_ends(recording: Recording, track: Track, part: tuple[int, int]) -> list[Dropped]:
    """A row for what lies before the usable part, and for what lies after it."""
    gaps: dict[str, np.ndarray] = {}
    for column in track.needed:
        owner = track.owners[column]
        gaps[owner] = np.isnan(track.values[:, column]) | gaps.get(owner, False)
    rows = []
    for first, last in ((0, part[0] - 1), (part[1] + 1, recording.frames - 1)):
        if first > last:
            continue
        counts = {name: int(gap[first : last + 1].sum()) for name, gap in gaps.items()}
        name = max(counts, key=counts.__getitem__)
        reason = f"{name} is missing for {counts[name]} frames"
        if len(counts) > 1 and 2 * min(counts.values()) > last - first:
            reason = "all the chosen points are missing in most of these"
        elif track.origin is not None and np.isnan(track.origin[first : last + 1]).any():
            reason = "what the positions are relative to is missing"
        rows.append(Dropped(start=first, stop=last, kind=TRIMMED, reason=f"{reason}; the rest is kept"))
    kept = part[1] - part[0] + 1
    costly, more = _costly_points(recording, gaps, kept)
    if rows and costly:
        advice = f". That is {kept} frames, and --exclude {','.join(costly)} keeps {more}"
        rows[-1] = rows[-1]._replace(reason=rows[-1].reason + advice)
    return rows
