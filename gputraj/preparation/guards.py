"""Settings that would run, and give cycles whose mean means nothing."""

from statistics import median

import numpy as np

from gputraj.preparation.legs import Legs
from gputraj.preparation.loads import FORCE, MOMENT, PRESSURE_CENTRE
from gputraj.preparation.settings import AXES, TRAVEL, Preparation, Unsuitable
from gputraj.preparation.tracks import Track

_STEP = 0.4  # a short one, as a share of the height from the feet to the pelvis


def size_of(cycles: list[np.ndarray], columns: list[int]) -> float:
    """The usual range of a cycle's widest column."""
    return median(float((np.fmax.reduce(each) - np.fmin.reduce(each))[columns].max()) for each in cycles)


def is_partial(how: Preparation) -> bool:
    return bool(how.cut and how.cut.is_partial)


def reach_of(track: Track, cycles: list[np.ndarray]) -> float:
    """The size of the movement, beside which travel counts as much or little."""
    return _STEP * track.travel.size if track.travel else size_of(cycles, track.placed)


def _pressure_centres(track: Track) -> list[int]:
    return [column for load in track.loads if load.nature == PRESSURE_CENTRE for column in load.columns]


def _ways_to_one_place(track: Track, column: int, how: Preparation) -> str:
    pelvis = track.posture.pelvis
    origin = f"the body (--relative-to {pelvis}".rstrip()
    if column in _pressure_centres(track):
        origin = "the foot (--relative-to RHEE"
    advice = f"take positions relative to {origin}, relative_to=)"
    if pelvis and how.cut and how.cut.kind == "auto":  # it searches before centring, and travel hides the period
        return advice
    return f"{advice}, centred (--centre, centre=True), or absolute (--absolute, absolute=True)"


def refuse_travel(track: Track, cycles: list[np.ndarray], frames: np.ndarray, how: Preparation) -> None:
    placed = sorted(set(track.wanted) & set(track.placed))
    if not how.is_in_the_room or not placed or not cycles:
        return
    owner = track.owners[placed[0]]
    unit = track.units[placed[0]] or "units"
    ends = [cycle[0] for cycle in cycles[1:]] if is_partial(how) else [cycle[-1] for cycle in cycles]
    steps = [np.abs(end - cycle[0])[placed].max() for cycle, end in zip(cycles, ends, strict=False)]
    if steps and median(steps) > size_of(cycles, placed) / 2:
        raise Unsuitable(
            f"{owner} travels {np.median(steps):.3g} {unit} a cycle, so the cycles lie in different places and their "
            f"mean would mean nothing; {_ways_to_one_place(track, placed[0], how)}"
        )
    if not steps and track.travel:  # a lone stance has no next one to be compared with
        first, last = track.travel.path[frames[0]]
        distance = np.linalg.norm(last - first)
        if distance > reach_of(track, cycles):
            raise Unsuitable(
                f"the body travels {distance:.3g} {unit} in a cycle, so {owner} lies wherever in the room the step "
                f"falls, and a mean of such places would mean nothing; {_ways_to_one_place(track, placed[0], how)}"
            )


def require_travel(track: Track, cycles: list[np.ndarray], headings: list[np.ndarray], how: Preparation) -> None:
    if how.heading != TRAVEL or not cycles:
        return
    level = np.delete(headings, how.up_axis, axis=1)
    least = reach_of(track, cycles) / 5
    if np.median(np.linalg.norm(level, axis=1)) >= least:
        return
    if np.median(np.linalg.norm(headings, axis=1)) >= 2 * least:
        raise Unsuitable(
            f"the body travels along {how.up}, which was given as the axis that points up; travel gives a heading only "
            "along the floor, so check that axis (--up, up=)"
        )
    raise Unsuitable(
        "the body hardly travels, as on a treadmill, so travel gives no heading; name a left and a right marker "
        f"in its place ({track.posture.heading_options(False, how.up_axis)})"
    )


def _vertical(track: Track, columns: list[int]) -> int:
    """The axis along which a force bears the body's weight."""
    return int(np.abs(np.nansum(track.values[:, columns], axis=0)).argmax())


def has_level_loads(track: Track) -> bool:
    """Whether a wanted channel of a force or moment depends on the way that the body faces."""
    for nature, columns in track.loads:
        level = set(columns) - {columns[_vertical(track, columns)]} if nature == FORCE else set(columns)
        if nature in (FORCE, MOMENT) and not level.isdisjoint(track.wanted):
            return True
    return False


def require_mirror_axis(left: Track, right: Track, how: Preparation) -> None:
    """The two sides should differ along the axis that is to be mirrored, and not along another."""
    # A pressure centre is where its step falls, which is a step's length from the other side's.
    is_marker = ~np.isin(right.points[:, 0], _pressure_centres(right))
    lefts = left.values[:, left.points[is_marker]]
    rights = right.values[:, right.points[is_marker]]
    is_seen = ~np.isnan(lefts + rights)
    if how.heading or not is_marker.any() or not is_seen.any(axis=0).all():
        return
    left_places = np.mean(lefts, axis=0, where=is_seen)
    right_places = np.mean(rights, axis=0, where=is_seen)
    misses = np.empty(3)
    for axis in range(3):
        reflected = left_places.copy()
        reflected[:, axis] = -left_places[:, axis] if how.relative_to else right_places[:, axis]
        misses[axis] = np.abs(reflected - right_places).max()
    if misses[how.mirror_axis] > max(3 * misses.min(), size_of([right.values], right.placed) / 10):
        raise Unsuitable(
            f"the left side lies opposite the right along {AXES[misses.argmin()]}, not {how.mirror}; mirror that axis"
        )


def require_sideways_axis(track: Track, legs: Legs | None, how: Preparation) -> None:
    """Mirroring along another axis would reverse the walk, a force's push-off, or the body's weight."""
    others = {}
    if legs:
        others[int(np.abs(legs.pointing).sum(axis=0).argmax())] = "the feet point"
    if how.heading:
        others = {min({0, 1, 2} - {how.up_axis}): "the heading lays each cycle"}
    if legs:
        others[int(np.abs(legs.up).argmax())] = "the body stands"
    has_sides = has_level_loads(track) or _pressure_centres(track) or (how.heading and len(track.points))
    if has_sides and how.mirror_axis in others:
        rest = [name for axis, name in enumerate(AXES) if axis not in others and name != how.up]
        which = f", which is {rest[0]}" if len(rest) == 1 else ""
        raise Unsuitable(
            f"{others[how.mirror_axis]} along {how.mirror}, so mirror the axis that runs from left to right{which}"
        )
