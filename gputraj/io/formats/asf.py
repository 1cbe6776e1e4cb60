"""Acclaim skeletons (ASF), and which of them belongs to a motion."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gputraj.data.units import METRES, standard
from gputraj.io.formats.cells import header_number, text_of

ROOT = "root"
MOVES = ("tx", "ty", "tz")
TURNS = ("rx", "ry", "rz")
_MOST_BONES = 2_000
_INCH_MULTIPLIER = 0.45  # the CMU and HDM05 archives store inches times this

_Fields = dict[str, list[str]]  # the words that follow each line's first


@dataclass(frozen=True)
class Bone:
    name: str
    parent: str | None
    offset: np.ndarray  # from its start to its end, at rest and along the lab's axes
    axis_order: str  # such as "xyz"
    axis_angles: np.ndarray  # radians about x, y and z; they turn the lab's axes into the bone's own
    freedoms: list[str]  # what each of its numbers in a frame is, such as "rx"


@dataclass(frozen=True)
class Skeleton:
    bones: list[Bone]  # parents first
    in_degrees: bool
    scale: float  # from the files' lengths to the unit
    unit: str


def _fields(text: str) -> _Fields:
    lines = filter(None, map(str.split, text.splitlines()))
    return {words[0].lower(): words[1:] for words in lines}


def _numbers(fields: _Fields, key: str, count: int, owner: str) -> list[float]:
    words = fields.get(key, [])
    if len(words) < count:
        raise ValueError(f"{owner} has no {key}")
    return [header_number(word, f"{key} of {owner}") for word in words[:count]]


def _axis_order(fields: _Fields, owner: str) -> str:
    order = "".join(fields.get("axis", [])[-1:]).lower()
    if sorted(order) != list("xyz"):
        raise ValueError(f"{owner} has no order of axes, such as XYZ")
    return order


def _freedoms(words: list[str], allowed: tuple[str, ...], owner: str) -> list[str]:
    freedoms = [word.lower() for word in words]
    if not set(freedoms) <= set(allowed) or len(set(freedoms)) < len(freedoms):
        raise ValueError(f"{owner} moves by {' '.join(freedoms)}, and only {' '.join(allowed)} are read")
    return freedoms


def _root(fields: _Fields, radians: float) -> Bone:
    return Bone(
        name=ROOT,
        parent=None,
        offset=np.array(_numbers(fields, "position", 3, ROOT)),
        axis_order=_axis_order(fields, ROOT),
        axis_angles=radians * np.array(_numbers(fields, "orientation", 3, ROOT)),
        freedoms=_freedoms(fields.get("order", []), MOVES + TURNS, ROOT),
    )


def _bone(name: str, parent: str, fields: _Fields, radians: float) -> Bone:
    direction = np.array(_numbers(fields, "direction", 3, name))
    length = _numbers(fields, "length", 1, name)[0]
    return Bone(
        name=name,
        parent=parent,
        offset=length * direction / (np.linalg.norm(direction) or 1),
        axis_order=_axis_order(fields, name),
        axis_angles=radians * np.array(_numbers(fields, "axis", 3, name)),
        freedoms=_freedoms(fields.get("dof", []), TURNS, name),
    )


def _bones(sections: dict[str, str], radians: float) -> list[Bone]:
    """`radians` is the size of the file's unit of angle."""
    blocks = [_fields(block) for block in re.split(r"(?im)^[ \t]*begin\b", sections["bonedata"])[1:]]
    if len(blocks) > _MOST_BONES:
        raise ValueError(f"it has {len(blocks):,} bones, over the limit of {_MOST_BONES:,}")
    unplaced = {"".join(fields.get("name", [])).lower(): fields for fields in blocks}
    children: _Fields = {}
    for words in filter(None, map(str.split, sections["hierarchy"].lower().splitlines())):
        children.setdefault(words[0], []).extend(words[1:])
    bones = [_root(_fields(sections[ROOT]), radians)]
    for parent in bones:  # which grows
        for name in children.get(parent.name, []):
            if name not in unplaced:
                raise ValueError(f"its hierarchy names {name} twice, or names it without describing it")
            bones.append(_bone(name, parent.name, unplaced.pop(name), radians))
    if unplaced:
        raise ValueError(f"its hierarchy does not join {min(unplaced)} to the root")
    return bones


def read_skeleton(path: Path) -> Skeleton:
    _, *parts = re.split(r"(?m)^[ \t]*:(\w+)", re.sub("#.*", "", text_of(path)))
    sections = dict(zip(map(str.lower, parts[::2]), parts[1::2], strict=True))
    for name in (ROOT, "bonedata", "hierarchy"):
        if name not in sections:
            raise ValueError(f"it has no :{name} section")
    units = {"length": ["1"], "angle": ["deg"]} | _fields(sections.get("units", ""))
    multiplier = _numbers(units, "length", 1, ":units")[0]
    if multiplier <= 0:
        raise ValueError(f"its unit of length is {multiplier:g}")
    is_in_inches = multiplier == _INCH_MULTIPLIER
    in_degrees = standard("".join(units["angle"])) != "rad"
    return Skeleton(
        bones=_bones(sections, np.pi / 180 if in_degrees else 1.0),
        in_degrees=in_degrees,
        scale=(METRES["in"] if is_in_inches else 1) / multiplier,
        unit="m" if is_in_inches else "",
    )


def _files_in(folder: Path, ending: str) -> list[Path]:
    any_case = "".join(f"[{letter}{letter.upper()}]" for letter in ending)
    return sorted(folder.glob(f"[!.]*.{any_case}"))


def _is_named_after(motion: Path, skeleton: Path) -> bool:
    """As 02_01.amc is after 02.asf; but not 021.amc."""
    return bool(re.match(re.escape(skeleton.stem) + r"($|[\W_]|(?<=\d)\D|(?<=\D)\d)", motion.stem, re.IGNORECASE))


def _is_anothers(skeleton: Path, motion: Path) -> bool:
    """Whether the folder's names say whose each skeleton is. All subjects of an archive have the same bones."""
    if skeleton.stem[0].isdigit() and motion.stem[0].isdigit():
        return True
    return any(_is_named_after(other, skeleton) for other in _files_in(motion.parent, "amc"))


def skeleton_of(motion: Path, header: str) -> Path:
    """The one that the motion is named after, or that its header names; or else the only one beside it."""
    folder = motion.absolute().parent
    beside = _files_in(folder, "asf")
    stated = re.findall(r"(?im)(?:ASF[ \t]+|[\\/])([^\\/\n]+\.asf)[ \t]*$", header.lower())
    for skeletons in (beside, _files_in(folder.parent, "asf")):
        named = [path for path in skeletons if _is_named_after(motion, path)]
        named = named or [path for path in skeletons if path.name.lower() in stated]
        if named:
            return max(named, key=lambda path: len(path.stem))
    if len(beside) == 1 and not _is_anothers(beside[0], motion):
        return beside[0]
    found = f"it is not named after {', '.join(path.name for path in beside[:5])}" if beside else "its folder has none"
    subject = motion.stem.partition("_")[0]
    raise ValueError(f"it needs its subject's skeleton, an ASF file, and {found}; put that beside it as {subject}.asf")
