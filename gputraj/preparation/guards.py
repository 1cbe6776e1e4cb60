"""Settings that would run, and give cycles whose mean means nothing."""

import numpy as np

from gputraj.preparation.settings import AXES, Preparation, Unsuitable
from gputraj.preparation.tracks import Track


def _size(cycles: list[np.ndarray], columns: list[int]) -> float:
    return float(np.median([(np.fmax.reduce(each) - np.fmin.reduce(each))[columns].max() for each in cycles]))


def refuse_travel(track: Track, cycles: list[np.ndarray], how: Preparation) -> None:
    placed = [column for column in track.wanted if column in track.placed]
    if how.relative_to or how.centre or how.scale or how.absolute or not placed or not cycles:
        return
    ends = [cycle[0] for cycle in cycles[1:]] if how.cut.until else [cycle[-1] for cycle in cycles]
    steps = np.array([np.abs(end - cycle[0])[placed].max() for cycle, end in zip(cycles, ends, strict=False)])
    if len(steps) and np.median(steps) > _size(cycles, placed) / 2:
        raise Unsuitable(
            f"{track.owners[placed[0]]} travels {np.median(steps):.3g} {track.units[placed[0]] or 'units'} a cycle, so "
            "the cycles lie in different places and their mean would mean nothing; take positions relative to the body "
            "(--relative-to, relative_to=), centred (--centre, centre=True), or absolute (--absolute, absolute=True)"
        )


def require_travel(track: Track, cycles: list[np.ndarray], headings: list[np.ndarray], how: Preparation) -> None:
    if how.heading == ("travel",) and cycles:
        level = np.delete(headings, AXES.index(str(how.up)), axis=1)
        if np.median(np.linalg.norm(level, axis=1)) < _size(cycles, track.placed) / 5:
            raise Unsuitable(
                "the body hardly travels, as on a treadmill, so travel gives no heading; leave the heading out, or "
                "name a left and a right marker"
            )


def bearings_of(track: Track, cycles: list[np.ndarray], ends: np.ndarray, how: Preparation) -> np.ndarray:
    """The direction of each cycle that travels, where that is hidden by taking out its place. `ends` are frames."""
    if how.heading or how.absolute or not len(track.points) or not cycles:
        return np.empty((0, 3))
    body = track.values[:, track.points[0]] if track.origin is None else track.origin
    steps = body[ends[:, 1]] - body[ends[:, 0]]
    distances = np.linalg.norm(steps, axis=1)
    far = distances > _size(cycles, track.placed) / 2
    # Part of a cycle may go anywhere, unless it is the body that goes there.
    return (steps[far] / distances[far, None])[: 0 if how.cut.until and track.origin is None else None]


def require_one_way(file: str, bearings: np.ndarray, first: list[float]) -> None:
    angle = np.degrees(np.arccos(np.clip((bearings @ first).min(initial=1), -1, 1)))
    if angle > 60:
        raise Unsuitable(
            f"{file}: a cycle travels {angle:.0f} degrees away from the first one's direction; turn them to face one "
            'way (--heading travel --up z, heading="travel"), or keep their directions (--absolute, absolute=True)'
        )


def require_mirror_axis(left: Track, right: Track, how: Preparation) -> None:
    """The two sides should differ along the axis that is to be mirrored, and not along another."""
    own, other = (
        np.nan_to_num(np.ma.masked_invalid(t.values[:, t.points]).mean(axis=0).filled(np.nan)) for t in (left, right)
    )
    reflected = [np.where(np.eye(3)[axis], -own if how.relative_to else other, own) for axis in range(3)]
    misses = np.abs(np.array(reflected) - other).max(axis=(1, 2))
    asked = misses[AXES.index(str(how.mirror))]
    if asked > max(3 * misses.min(), _size([right.values], right.placed) / 10):
        raise Unsuitable(
            f"the left side lies opposite the right along {AXES[misses.argmin()]}, not {how.mirror}; mirror that axis"
        )
