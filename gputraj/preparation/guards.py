"""Settings that would run, and give cycles whose mean means nothing."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from gputraj.preparation.settings import AXES, TRAVEL, Preparation, Unsuitable
from gputraj.preparation.tracks import Track

_WIDEST_BEARING = 60  # degrees


def _size(cycles: list[np.ndarray], columns: list[int]) -> float:
    """The usual range of a cycle's widest column."""
    return median(float((np.fmax.reduce(each) - np.fmin.reduce(each))[columns].max()) for each in cycles)


def _is_partial(how: Preparation) -> bool:
    """Whether only a part of each cycle is kept."""
    return bool(how.cut and how.cut.until)


def refuse_travel(track: Track, cycles: list[np.ndarray], how: Preparation) -> None:
    placed = sorted(set(track.wanted) & set(track.placed))
    if how.relative_to or how.centre or how.scale or how.absolute or not placed or not cycles:
        return
    ends = [cycle[0] for cycle in cycles[1:]] if _is_partial(how) else [cycle[-1] for cycle in cycles]
    steps = [np.abs(end - cycle[0])[placed].max() for cycle, end in zip(cycles, ends, strict=False)]
    if steps and median(steps) > _size(cycles, placed) / 2:
        raise Unsuitable(
            f"{track.owners[placed[0]]} travels {np.median(steps):.3g} {track.units[placed[0]] or 'units'} a cycle, so "
            "the cycles lie in different places and their mean would mean nothing; take positions relative to the body "
            "(--relative-to, relative_to=), centred (--centre, centre=True), or absolute (--absolute, absolute=True)"
        )


def require_travel(track: Track, cycles: list[np.ndarray], headings: list[np.ndarray], how: Preparation) -> None:
    if how.heading != TRAVEL or not cycles:
        return
    level = np.delete(headings, how.up_axis, axis=1)
    if np.median(np.linalg.norm(level, axis=1)) < _size(cycles, track.placed) / 5:
        raise Unsuitable(
            "the body hardly travels, as on a treadmill, so travel gives no heading; leave the heading out, or "
            "name a left and a right marker"
        )


def bearings_of(track: Track, cycles: list[np.ndarray], frames: np.ndarray, how: Preparation) -> np.ndarray | None:
    """(cycles, 3): the direction of each that travels, where taking out its place hides that; NaN for the others."""
    if how.heading or how.absolute or not len(track.points) or not cycles:
        return None
    if _is_partial(how) and track.origin is None:  # part of a cycle may go anywhere, unless the body goes there
        return None
    body = track.values[:, track.points[0]] if track.origin is None else track.origin
    steps = body[frames[:, 1]] - body[frames[:, 0]]
    distances = np.linalg.norm(steps, axis=1, keepdims=True)
    return steps / np.where(distances > _size(cycles, track.placed) / 2, distances, np.nan)


def require_one_way(bearings: np.ndarray, first: Sequence[float]) -> None:
    angle = np.degrees(np.arccos(np.clip((bearings @ first).min(), -1, 1)))
    if angle > _WIDEST_BEARING:
        raise Unsuitable(
            f"a cycle travels {angle:.0f} degrees away from the first one's direction; turn them to face one way "
            '(--heading travel --up z, heading="travel"), or keep their directions (--absolute, absolute=True)'
        )


def require_mirror_axis(left: Track, right: Track, how: Preparation) -> None:
    """The two sides should differ along the axis that is to be mirrored, and not along another."""
    left_places = np.nanmean(left.values[:, left.points], axis=0)
    right_places = np.nanmean(right.values[:, right.points], axis=0)
    misses = np.empty(3)
    for axis in range(3):
        reflected = left_places.copy()
        reflected[:, axis] = -left_places[:, axis] if how.relative_to else right_places[:, axis]
        misses[axis] = np.abs(reflected - right_places).max()
    if misses[how.mirror_axis] > max(3 * misses.min(), _size([right.values], right.placed) / 10):
        raise Unsuitable(
            f"the left side lies opposite the right along {AXES[misses.argmin()]}, not {how.mirror}; mirror that axis"
        )
