"""BVH skeletons, as the positions of their joints. The format has no unit.

No kept library reads position channels on inner joints, which common exporters write.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import DERIVED, Bone, Recording, point
from gputraj.io.formats import Hints, require_proportionate
from gputraj.io.formats.cells import header_number, text_of

_MOST_JOINTS = 2_000
_MOST_STRETCH = 0.1  # of a bone's length
_JOINT_LINE = re.compile(r"(?im)(?:^|[{}])[ \t]*(?:ROOT|JOINT|END)\b")


class _Channel(NamedTuple):
    axis: int
    turns: bool  # or else it moves along the axis
    column: int


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channels: list[_Channel] = field(default_factory=list)


@lru_cache(8)  # the takes of one performer share it
def _skeleton(text: str) -> tuple[list[_Joint], int]:
    """The joints, parents first, and the number of channels."""
    count = len(_JOINT_LINE.findall(text))
    if count > _MOST_JOINTS:
        raise ValueError(f"its skeleton has {count:,} joints, over the limit of {_MOST_JOINTS:,}")
    joints: list[_Joint] = []
    inside: list[int] = []
    columns = 0
    for line in re.sub(r"[{}]", r"\n\g<0>\n", text).splitlines():
        word, *rest = line.split() or ["HIERARCHY"]
        word = word.upper()
        if word == "ROOT" or (inside and word in ("JOINT", "END")):
            name = f"{joints[inside[-1]].name}_End" if word == "END" else " ".join(rest)
            joints.append(_Joint(name, inside[-1] if inside else -1))
        elif word == "{" and joints:
            inside.append(len(joints) - 1)
        elif word == "}" and inside:
            inside.pop()
        elif word == "OFFSET" and inside and len(rest) == 3:
            joints[inside[-1]].offset = [header_number(cell, "offset") for cell in rest]
        elif word == "CHANNELS" and inside and rest[:1] == [str(len(rest) - 1)]:
            for channel in map(str.lower, rest[1:]):
                if not re.fullmatch("[xyz](position|rotation)", channel):
                    raise ValueError(f"it has a channel {channel!r}")
                joints[inside[-1]].channels.append(_Channel("xyz".index(channel[0]), channel[1] == "r", columns))
                columns += 1
        elif word != "HIERARCHY":
            raise ValueError(f"its skeleton has a line that does not belong there: {line.strip()[:60]!r}")
    if inside or not columns:
        raise ValueError("its skeleton is not whole")
    return joints, columns


def _positions(joints: list[_Joint], motion: np.ndarray) -> list[np.ndarray]:
    """`motion` is (channels, frames). A position channel takes the place of that part of the offset."""
    frames = motion.shape[1]
    turning = [channel.column for joint in joints for channel in joint.channels if channel.turns]
    radians = np.radians(motion[turning])
    cosines = dict(zip(turning, np.cos(radians), strict=True))
    sines = dict(zip(turning, np.sin(radians), strict=True))
    places = {-1: np.zeros((3, frames))}
    bases = {-1: [np.repeat(axis[:, None], frames, 1) for axis in np.eye(3)]}
    for number, joint in enumerate(joints):
        offset = list[float | np.ndarray](joint.offset)
        basis = list(bases[joint.parent])
        for axis, turns, column in joint.channels:
            if turns:
                a = (axis + 1) % 3
                b = (axis + 2) % 3
                turned = cosines[column] * basis[a] + sines[column] * basis[b]
                basis[b] = cosines[column] * basis[b] - sines[column] * basis[a]
                basis[a] = turned
            else:
                offset[axis] = motion[column]
        x, y, z = bases[joint.parent]
        places[number] = places[joint.parent] + (offset[0] * x + offset[1] * y + offset[2] * z)
        bases[number] = basis
    return [places[number].T for number in range(len(joints))]


def _moves(place: np.ndarray) -> bool:
    return bool(np.ptp(place, axis=0).any())


def _is_bone(joint: _Joint, joints: list[_Joint], place: np.ndarray, parent_place: np.ndarray) -> bool:
    """Some files hang the body from a root on the floor, and move it about with position channels."""
    if joints[joint.parent].parent >= 0 or all(channel.turns for channel in joint.channels):
        return True
    if not _moves(parent_place) and _moves(place):
        return False
    lengths = np.linalg.norm(place - parent_place, axis=1)
    return bool(np.ptp(lengths) <= _MOST_STRETCH * lengths.max())


def _bones(joints: list[_Joint], places: list[np.ndarray], names: list[str]) -> tuple[Bone, ...]:
    return tuple(
        Bone(names[joint.parent], names[number])
        for number, joint in enumerate(joints)
        if joint.parent >= 0 and _is_bone(joint, joints, places[number], places[joint.parent])
    )


def read_bvh(path: Path, _: Hints) -> Recording:
    text = text_of(path)
    header = re.search(r"MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", text, re.IGNORECASE)
    if not header:
        raise ValueError("it has no MOTION section with Frames and Frame Time")
    joints, columns = _skeleton(text[: header.start()])
    lines = text[header.end() :].strip().split("\n")
    claimed = int(header[1])
    require_proportionate(3 * 8 * len(joints) * len(lines), path)
    if not lines[0]:
        raise ValueError("it has no frames")
    if len(lines[-1].split()) < columns or (len(lines) < claimed and not text.endswith("\n")):
        raise ValueError(f"it is cut off in the middle of frame {len(lines)} of {claimed}")
    motion = np.loadtxt(lines, ndmin=2, comments=None)
    if motion.shape[1] != columns or np.isinf(motion).any():
        raise ValueError(f"its frames do not have a finite value for each of its {columns} channels")
    seconds = header_number(header[2], "Frame Time")
    rate = 1 / seconds if seconds > 1e-9 else 0.0
    if abs(rate - round(rate)) < 2e-4 * rate:  # a frame time of 0.033333 means 30 Hz
        rate = round(rate)
    places = _positions(joints, motion.T.copy())
    signals = [point(joint.name, place, "", DERIVED) for joint, place in zip(joints, places, strict=True)]
    for number, joint in enumerate(joints):
        # A still root is a point on the floor that the body hangs from.
        if joint.parent < 0 and not _moves(places[number]) and any(map(_moves, places)):
            signals[number] = signals[number]._replace(spare=True)
    recording = Recording(signals, rate, claimed_frames=claimed)
    recording.bones = _bones(joints, places, recording.names)  # which tell joints of one name apart
    return recording
