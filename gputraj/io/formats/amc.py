"""Acclaim motions (AMC), as the positions of their bones' far ends. No kept library reads them."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from gputraj.data.recording import DERIVED, Recording, Signal, point
from gputraj.data.recording import Bone as Link
from gputraj.io.formats import Hints, require_proportionate
from gputraj.io.formats.asf import MOVES, TURNS, Bone, Skeleton, read_skeleton, skeleton_of
from gputraj.io.formats.cells import header_number, text_of
from gputraj.io.formats.clocks import on_frames

_FRAME_LINE = re.compile(r"\n[ \t]*(\d+)[ \t]*(?=\n|$)")


def _rows_by_bone(frames: list[str], numbers: list[str]) -> dict[str, list[str]]:
    """The text of each bone's values in each frame."""
    rows: dict[str, list[str]] = defaultdict(list)
    for done, (frame, number) in enumerate(zip(frames, numbers, strict=True), 1):
        for line in frame.split("\n"):
            name, _, values = line.strip().partition(" ")
            if values:
                rows[name].append(values)
        if set(map(len, rows.values())) != {done}:
            if done == len(frames):
                raise ValueError(f"it is cut off in the middle of frame {number}")
            raise ValueError(f"frame {number} does not list the same bones as the others, once each")
    return dict(rows)


def _values(bone: Bone, rows: list[str], numbers: list[str]) -> np.ndarray:
    """(frames, freedoms)."""
    try:
        values = np.loadtxt(rows, ndmin=2, comments=None)
        if values.shape[1] == len(bone.freedoms) and not np.isinf(values).any():
            return values
    except ValueError:
        pass
    for row, number in zip(rows, numbers, strict=True):
        if len(row.split()) != len(bone.freedoms):
            raise ValueError(
                f"{bone.name} has {len(row.split())} values in frame {number}, and its skeleton gives it "
                f"{len(bone.freedoms)}"
            )
    raise ValueError(f"{bone.name} has a value that is not a finite number")


def _motion(skeleton: Skeleton, frames: list[str], numbers: list[str]) -> dict[str, dict[str, np.ndarray]]:
    """For each bone, the course of each of its freedoms."""
    rows = _rows_by_bone(frames, numbers)
    moving = [bone for bone in skeleton.bones if bone.freedoms]
    if odd := set(rows) ^ {bone.name for bone in moving}:
        raise ValueError(f"it does not fit its skeleton: only one of them moves {', '.join(sorted(odd)[:5])}")
    motion: dict[str, dict[str, np.ndarray]] = {bone.name: {} for bone in skeleton.bones}
    for bone in moving:
        values, _ = on_frames(np.array(numbers, np.float64), _values(bone, rows[bone.name], numbers))
        motion[bone.name] = dict(zip(bone.freedoms, values.T, strict=True))
    return motion


def _own_turn(bone: Bone, courses: dict[str, np.ndarray], in_degrees: bool) -> np.ndarray:
    """Rotation matrices along the lab's axes. A bone turns about its own axes, in the order of its freedoms."""
    turns = [name for name in bone.freedoms if name in TURNS]
    if not turns:
        return np.eye(3)
    axis_angles = [bone.axis_angles["xyz".index(axis)] for axis in bone.axis_order]
    axes = Rotation.from_euler(bone.axis_order, axis_angles).as_matrix()
    angles = np.column_stack([courses[name] for name in turns])
    matrices = Rotation.from_euler("".join(name[1] for name in turns), np.nan_to_num(angles), in_degrees).as_matrix()
    matrices[np.isnan(angles).any(axis=1)] = np.nan
    return axes @ matrices @ axes.T


def _positions(skeleton: Skeleton, motion: dict[str, dict[str, np.ndarray]], in_degrees: bool) -> list[Signal]:
    frames = max(len(course) for courses in motion.values() for course in courses.values())
    turns: dict[str, np.ndarray] = {}
    ends: dict[str, np.ndarray] = {}
    for bone in skeleton.bones:
        courses = motion[bone.name]
        turn = _own_turn(bone, courses, in_degrees)
        if bone.parent is None:
            turns[bone.name] = turn
            ends[bone.name] = bone.offset + np.column_stack([courses.get(name, np.zeros(frames)) for name in MOVES])
        else:
            turns[bone.name] = turns[bone.parent] @ turn
            ends[bone.name] = ends[bone.parent] + turns[bone.name] @ bone.offset
    return [point(name, end * skeleton.scale, skeleton.unit, DERIVED) for name, end in ends.items()]


def _angles(motion: dict[str, dict[str, np.ndarray]], in_degrees: bool) -> list[Signal]:
    signals = []
    for bone, courses in motion.items():
        if turns := [name for name in courses if name in TURNS]:
            values = np.column_stack([courses[name] for name in turns])
            channels = tuple(f"{bone}.{name}" for name in turns)
            signals.append(Signal(f"{bone}_rotation", values, channels, "deg" if in_degrees else "rad", spare=True))
    return signals


def _lowered(path: Path) -> str:
    return "\n" + text_of(path).lower().replace("\t", " ")


def skeleton_file(path: Path) -> Path:
    """The ASF file with which a motion is read."""
    return skeleton_of(path, _FRAME_LINE.split(_lowered(path), maxsplit=1)[0])


def read_amc(path: Path, _: Hints) -> Recording:
    header, *parts = _FRAME_LINE.split(_lowered(path))
    if not parts:
        raise ValueError("it has no frames, each of which starts with its number on a line of its own")
    numbers = parts[::2]
    frames = [re.sub("#.*", "", frame) for frame in parts[1::2]]
    skeleton_path = skeleton_of(path, header)
    try:
        skeleton = read_skeleton(skeleton_path)
    except ValueError as error:
        raise ValueError(f"its skeleton {skeleton_path.name} cannot be read: {error}") from None
    in_degrees = ":degrees" in header or (skeleton.in_degrees and ":radians" not in header)
    counted = list(map(int, numbers))
    require_proportionate(12 * 8 * len(skeleton.bones) * (max(counted) - min(counted)), path)
    motion = _motion(skeleton, frames, numbers)
    stated_rate = re.search(r":samples-per-second +(\S+)", header)
    return Recording(
        _positions(skeleton, motion, in_degrees) + _angles(motion, in_degrees),
        rate=header_number(stated_rate[1], "rate") if stated_rate else None,
        first_frame=min(counted),
        bones=tuple(Link(bone.parent, bone.name) for bone in skeleton.bones if bone.parent is not None),
    )
