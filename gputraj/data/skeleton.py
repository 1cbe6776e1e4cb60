"""Points in space among some channels, and the bones between them."""

from collections.abc import Container, Iterable, Sequence

from gputraj.data.recording import Bone, bare, find_name, folded, stem_and_axis
from gputraj.data.units import METRES

_SEGMENT_ENDINGS = ("O", "A", "L", "P")


def is_of_segment(name: str, names: Container[str]) -> bool:
    """Vicon's models store a segment as its origin and the tips of its axes, such as PELO, PELA, PELL and PELP."""
    return name.endswith(_SEGMENT_ENDINGS) and all(name[:-1] + ending in names for ending in _SEGMENT_ENDINGS)


def points_in(channels: Sequence[str], units: Sequence[str]) -> dict[str, list[int]]:
    """The x, y and z columns of each marker or joint. The three share a unit of length, or have no unit."""
    columns_by_stem: dict[tuple[str, str], dict[str, int]] = {}
    for column, (channel, unit) in enumerate(zip(channels, units, strict=True)):
        stem, axis = stem_and_axis(channel)
        if axis and unit in (*METRES, ""):
            columns_by_stem.setdefault((stem, unit), {})[axis] = column
    return {
        stem: [columns["x"], columns["y"], columns["z"]]
        for (stem, _), columns in columns_by_stem.items()
        if set(columns) == {"x", "y", "z"}
    }


def bones_among(bones: Iterable[Bone], channels: Sequence[str], units: Sequence[str]) -> tuple[Bone, ...]:
    """Those whose two joints are both among the channels. Each is given once, with its joints named as there."""
    distinct = dict.fromkeys(bones)
    if not distinct:
        return ()
    joints = points_in(channels, units)
    spellings = {folded(joint): joint for joint in joints}

    def named(joint: str) -> str | None:
        for spelling in (joint, bare(joint)):
            stem = stem_and_axis(f"{spelling}.x")[0]
            if stem in joints:
                return stem
            if folded(stem) in spellings:
                return spellings[folded(stem)]
        return None

    kept = []
    for bone in distinct:
        parent = named(bone.parent)
        child = named(bone.child)
        if parent and child and parent != child:
            kept.append(Bone(parent, child))
    return tuple(dict.fromkeys(kept))


def checked_bones(pairs: Iterable[tuple[str, str]], channels: Sequence[str], units: Sequence[str]) -> tuple[Bone, ...]:
    """Bones that users name."""
    joints = points_in(channels, units)
    bones = []
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2:
            raise ValueError(f'a bone is a pair of joints, such as ("hip", "knee"), not {pair!r}')
        parent, child = (find_name(str(joint), joints, "joint") for joint in pair)
        bones.append(Bone(parent, child))
    return bones_among(bones, channels, units)
