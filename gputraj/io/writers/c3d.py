"""C3D files of little-endian floats. Markers become points, and all other channels become analog channels.

Of the libraries that write C3D, ezc3d does not install on every platform, and c3d stops at 255 names.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputraj.io.writers.motion import Motion

_BLOCK = 512
_KEY = 0x50
_INTEL = 84
_FLOATS = -1.0  # a negative scale says that the data are floats
_LONGEST_LIST = 255
_LONGEST_NAME = 120  # bytes; the record of a full list must stay under 32 kB
_MOST_BLOCKS = 255
_MOST_FRAMES = 2**15 - 1


class _Value(NamedTuple):
    """A parameter as it is stored."""

    kind: int  # the bytes of a number, or -1 for text
    dimensions: tuple[int, ...]
    content: bytes


def _numbers(values: float | Sequence[float], dtype: str) -> _Value:
    array = np.asarray(values, dtype)
    return _Value(array.itemsize, array.shape, array.tobytes())


def _text(text: str) -> _Value:
    content = text.encode() or b" "
    return _Value(-1, (len(content),), content)


def _texts(texts: Sequence[str]) -> _Value:
    encoded = [text.encode() for text in texts]
    longest = max(encoded, key=len, default=b"")
    if len(longest) > _LONGEST_NAME:
        raise ValueError(f"a name in a C3D file has at most {_LONGEST_NAME} bytes, and {longest.decode()!r} has more")
    width = max(len(longest), 1)
    return _Value(-1, (width, len(encoded)), b"".join(text.ljust(width) for text in encoded))


def _in_lists(count: int) -> dict[str, slice]:
    """A list of over 255 entries, such as LABELS, goes on in LABELS2 and so on. Gives each ending its entries."""
    starts = range(0, max(count, 1), _LONGEST_LIST)
    return {
        str(number) if number > 1 else "": slice(start, start + _LONGEST_LIST) for number, start in enumerate(starts, 1)
    }


def _point_group(names: list[str], unit: str, motion: Motion) -> dict[str, _Value]:
    group = {
        "USED": _numbers(len(names), "<u2"),
        "FRAMES": _numbers(len(motion.values), "<u2"),
        "RATE": _numbers(motion.rate, "<f4"),
        "SCALE": _numbers(_FLOATS, "<f4"),
        "UNITS": _text(unit),
        "DATA_START": _numbers(0, "<u2"),  # known once the parameters have been measured
    }
    for ending, entries in _in_lists(len(names)).items():
        group[f"LABELS{ending}"] = _texts(names[entries])
        group[f"DESCRIPTIONS{ending}"] = _texts([""] * len(names[entries]))
    return group


def _analog_group(columns: list[int], motion: Motion) -> dict[str, _Value]:
    group = {
        "USED": _numbers(len(columns), "<u2"),
        "RATE": _numbers(motion.rate, "<f4"),
        "GEN_SCALE": _numbers(1, "<f4"),
    }
    for ending, entries in _in_lists(len(columns)).items():
        own = columns[entries]
        group[f"LABELS{ending}"] = _texts([motion.channels[column] for column in own])
        group[f"DESCRIPTIONS{ending}"] = _texts([""] * len(own))
        group[f"UNITS{ending}"] = _texts([motion.units[column] for column in own])
        group[f"SCALE{ending}"] = _numbers([1] * len(own), "<f4")
        group[f"OFFSET{ending}"] = _numbers([0] * len(own), "<i2")
    return group


def _record(name: str, group: int, body: bytes) -> bytes:
    """A name, the distance to the next record, the body, and an empty description."""
    return struct.pack("bb", len(name), group) + name.encode() + struct.pack("<h", len(body) + 3) + body + b"\0"


def _padded(content: bytes) -> bytes:
    return content + bytes(-len(content) % _BLOCK)


def _parameter_section(groups: dict[str, dict[str, _Value]]) -> bytes:
    records = b""
    for number, (title, parameters) in enumerate(groups.items(), 1):
        records += _record(title, -number, b"")
        for name, value in parameters.items():
            shape = struct.pack("bB", value.kind, len(value.dimensions)) + bytes(value.dimensions)
            records += _record(name, number, shape + value.content)
    records += bytes(4)  # a record with no name ends them
    blocks = -(-(4 + len(records)) // _BLOCK)
    if blocks > _MOST_BLOCKS:
        raise ValueError("the names of its channels take more room than a C3D file has; take fewer channels")
    return _padded(bytes([1, _KEY, blocks, _INTEL]) + records)


def c3d_bytes(motion: Motion) -> bytes:
    frames = len(motion.values)
    if frames > _MOST_FRAMES:
        raise ValueError(f"a C3D file takes a mean of up to {_MOST_FRAMES:,} nodes, and this has {frames:,}")
    markers = motion.markers()
    others = sorted(set(range(len(motion.channels))) - set(markers.columns))
    groups = {
        "POINT": _point_group(markers.names, markers.unit, motion),
        "ANALOG": _analog_group(others, motion),
        "FORCE_PLATFORM": {"USED": _numbers(0, "<u2")},
    }
    data_block = 2 + len(_parameter_section(groups)) // _BLOCK
    groups["POINT"]["DATA_START"] = _numbers(data_block, "<u2")

    header = struct.pack("<BB", 2, _KEY)  # the parameters start in the second block
    header += struct.pack("<HH", len(markers.names), len(others))
    header += struct.pack("<HHH", 1, frames, 0)  # the first frame, the last, and the longest gap that was filled
    header += struct.pack("<fH", _FLOATS, data_block)
    header += struct.pack("<Hf", 1, motion.rate)  # one analog sample in each frame

    with_residuals = np.pad(markers.positions, [(0, 0), (0, 0), (0, 1)])
    data = np.hstack([with_residuals.reshape(frames, -1), motion.values[:, others]]).astype("<f4")
    return _padded(header) + _parameter_section(groups) + _padded(data.tobytes())
