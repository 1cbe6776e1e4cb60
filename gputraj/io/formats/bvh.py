"""BVH skeletons, as the positions of their joints. The format has no unit.

No kept library reads position channels on inner joints, which common exporters write.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gputraj.data.recording import DERIVED, Recording, point
from gputraj.io.formats import Hints
from gputraj.io.formats.sheets import header_number, text_of


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    channels: list[tuple[int, bool, int]] = field(default_factory=list)  # axis, whether it turns, and column


def _skeleton(text: str) -> tuple[list[_Joint], int]:
    """The joints, parents first, and the number of channels."""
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
                joints[inside[-1]].channels.append(("xyz".index(channel[0]), channel[1] == "r", columns))
                columns += 1
        elif word != "HIERARCHY":
            raise ValueError(f"its skeleton has a line that does not belong there: {line.strip()[:60]!r}")
    if inside or not columns:
        raise ValueError("its skeleton is not whole")
    return joints, columns


def _positions(joints: list[_Joint], motion: np.ndarray) -> list[np.ndarray]:
    """`motion` is (channels, frames). A position channel takes the place of that part of the offset."""
    frames = motion.shape[1]
    cosines, sines = np.cos(np.radians(motion)), np.sin(np.radians(motion))
    places, bases = {-1: np.zeros((3, frames))}, {-1: [np.repeat(axis[:, None], frames, 1) for axis in np.eye(3)]}
    for number, joint in enumerate(joints):
        offset, basis = list[float | np.ndarray](joint.offset), list(bases[joint.parent])
        for axis, turns, column in joint.channels:
            if turns:
                a, b, cosine, sine = (axis + 1) % 3, (axis + 2) % 3, cosines[column], sines[column]
                basis[a], basis[b] = cosine * basis[a] + sine * basis[b], cosine * basis[b] - sine * basis[a]
            else:
                offset[axis] = motion[column]
        places[number] = places[joint.parent] + sum(o * v for o, v in zip(offset, bases[joint.parent], strict=True))
        bases[number] = basis
    return [places[number].T for number in range(len(joints))]


def read_bvh(path: Path, _: Hints) -> Recording:
    text = text_of(path, "replace")
    header = re.search(r"MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", text, re.IGNORECASE)
    if not header:
        raise ValueError("it has no MOTION section with Frames and Frame Time")
    joints, columns = _skeleton(text[: header.start()])
    lines, claimed = text[header.end() :].strip().splitlines(), int(header[1])
    if not lines:
        raise ValueError("it has no frames")
    if len(lines[-1].split()) < columns or (len(lines) < claimed and not text.endswith("\n")):
        raise ValueError(f"it is cut off in the middle of frame {len(lines)} of {claimed}")
    motion = np.loadtxt(lines, ndmin=2, comments=None)
    if motion.shape[1] != columns or np.isinf(motion).any():
        raise ValueError(f"its frames do not have a finite value for each of its {columns} channels")
    seconds = header_number(header[2], "Frame Time")
    rate = 1 / seconds if seconds > 1e-9 else 0.0
    signals = [
        point(joint.name, place, "", DERIVED)
        for joint, place in zip(joints, _positions(joints, motion.T.copy()), strict=True)
    ]
    return Recording(signals, round(rate) if abs(rate - round(rate)) < 2e-4 * rate else rate, claimed_frames=claimed)
