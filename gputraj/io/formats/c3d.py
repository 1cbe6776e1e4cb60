"""C3D, through ezc3d, after checking the sizes that it would take on trust."""

import struct
import tempfile
from collections.abc import Iterator
from itertools import count, takewhile
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import ezc3d
import numpy as np

from gputraj.data.recording import DERIVED, MARKER, OTHER, Recording, event_samples, point
from gputraj.io.formats import Hints

_BLOCK = 512
_INTEL, _DEC, _SGI = 84, 85, 86
_QUANTITIES = {"ANGLE": "deg", "FORCE": "N", "MOMENT": "Nmm", "POWER": "W", "SCALAR": "", "REACTION": "N"}
_DAMAGED = "its parameter section is damaged"


class _Record(NamedTuple):
    """A group (with a negative number) or a parameter, without its description."""

    group: int
    name: bytes
    body: bytes
    fatal: bool  # ezc3d crashes on a long description, a missing one, and a letter with no dimension

    def encode(self) -> bytes:
        return (
            struct.pack("bb", len(self.name), self.group)
            + self.name
            + struct.pack("<H", len(self.body) + 3)
            + self.body
            + b"\0"
        )


def _parameter_records(section: bytes) -> Iterator[_Record]:
    at = 4
    while at + 4 <= len(section) and section[at]:
        letters, group = struct.unpack_from("bb", section, at)
        link = at + 2 + abs(letters)
        (step,) = struct.unpack_from("<H", section, link)
        end = link + 2
        if group > 0:
            kind, rank = struct.unpack_from("bB", section, end)
            sizes = section[end + 2 : end + 2 + rank]
            if kind not in (-1, 1, 2, 4) or rank > 7 or prod(max(size, 1) for size in sizes) > 2**16:
                raise ValueError(_DAMAGED)
            end += 2 + rank + abs(kind) * prod(sizes)
        if end > (link + step if step else len(section)) or not group:
            raise ValueError(_DAMAGED)
        body = section[link + 2 : end]
        letter = body.startswith(b"\xff\0")
        fatal = letter or end == link + step or section[end] > 127
        yield _Record(group, section[at + 2 : link], b"\xff\1\1" + body[2:] if letter else body, fatal)
        if not step:
            return
        at = link + step


def _require_fitting_counts(records: list[_Record], dec: bool, frames: int, size: int) -> None:
    """ezc3d makes room for all the subframes that the rates imply, even of no channel."""
    groups = {-each.group: each.name.upper() for each in records if each.group < 0}
    bodies = {(groups.get(each.group, b"") + b":" + each.name.upper()): each.body for each in records if each.group > 0}

    def number(name: bytes) -> float:
        body = bodies.get(name, b"\0\0")
        value = body[2 + body[1] :][:4]
        if body[0] == 4 and len(value) == 4:
            return abs(struct.unpack("<f", value[2:] + value[:2])[0] / 4 if dec else struct.unpack("<f", value)[0])
        return int.from_bytes(value[:2], "little")

    rate = number(b"POINT:RATE")
    analog, rotation = (number(group + b":RATE") / rate if rate else 0 for group in (b"ANALOG", b"ROTATION"))
    claims = (
        analog * (2 * number(b"ANALOG:USED") or 0.1),
        (number(b"ROTATION:RATIO") or rotation) * (68 * number(b"ROTATION:USED") or 0.1),
    )
    if not all(claim * frames <= 2 * size for claim in claims):
        raise ValueError("its parameters announce far more samples than it holds")


def _checked(path: Path) -> tuple[int, int, bytes | None]:
    """The first frame, the frames announced, and the mended start of the file if it needs mending."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_BLOCK)
        if len(head) < _BLOCK or head[1] != 0x50 or head[0] < 2:
            raise ValueError("it does not start as a C3D file does")
        points, analogs, first, last, _, scale, data_block = struct.unpack_from("<5H4sH", head, 2)
        start, data = (head[0] - 1) * _BLOCK, (data_block - 1) * _BLOCK
        head += file.read(max(min(data, size), start + 4) - _BLOCK)
    processor = head[start + 3 : start + 4]
    if processor == bytes([_SGI]):
        raise ValueError("it is in the byte order of SGI machines; save it again as an Intel C3D")
    if not points:
        raise ValueError("it has no points")
    if not start < data <= size:
        raise ValueError("it ends before its first frame")
    floats = scale[1 if processor == bytes([_DEC]) else 3] >= 128
    claimed, frame = (last - first) % 2**16 + 1, (4 * points + analogs) * (4 if floats else 2)
    whole, rest = divmod(size - data, frame)
    if whole < claimed and rest:
        raise ValueError(f"it is cut off in the middle of frame {whole + 1} of {claimed}")
    try:
        records = list(_parameter_records(head[start:]))
    except (struct.error, IndexError):
        raise ValueError(_DAMAGED) from None
    _require_fitting_counts(records, processor == bytes([_DEC]), min(whole, claimed), size)
    if not any(record.fatal for record in records):
        return first, claimed, None
    mended = head[: start + 4] + b"".join(record.encode() for record in records)
    if len(mended) >= data:
        raise ValueError(_DAMAGED)
    return first, claimed, mended.ljust(data, b"\0")


def _open(path: Path, mended: bytes | None) -> Any:
    if mended:
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "mended.c3d")).write_bytes(mended + path.read_bytes()[len(mended) :])
            return _open(copy, None)
    try:
        return ezc3d.c3d(str(path))
    except (OSError, RuntimeError, ValueError, IndexError, TypeError, MemoryError) as error:
        raise ValueError(f"its parameters break the C3D standard ({error})") from None


def _texts(group: Any, name: str) -> list[str]:
    """A list of over 255 entries goes on in NAME2, NAME3, ..."""
    keys = takewhile(group.__contains__, (name + (str(k) if k > 1 else "") for k in count(1)))
    texts = (
        str(text).encode(errors="surrogateescape").decode(errors="replace")
        for key in keys
        for text in group[key]["value"]
    )
    return [text.strip(" \0") for text in texts]


def _events(file: Any) -> Iterator[tuple[str, float]]:
    group = file["parameters"].get("EVENT", {})
    labels, contexts, subjects = (_texts(group, name) for name in ("LABELS", "CONTEXTS", "SUBJECTS"))
    times = np.ravel(group["TIMES"]["value"], order="F").astype(np.float64) if "TIMES" in group else np.empty(0)
    used = int(np.ravel(group["USED"]["value"])[0]) if "USED" in group else len(labels)
    several = len(set(subjects[:used]) - {""}) > 1
    for k in range(used := min(used, len(labels), len(times) // 2)):
        context = contexts[k] if k < len(contexts) and contexts[k] != "General" else ""
        subject = f"{subjects[k]}:" if several and k < len(subjects) and subjects[k] else ""
        yield subject + f"{context} {labels[k]}".strip(), 60 * times[2 * k] + times[2 * k + 1]
    header = file["header"]["events"]
    for label, seconds in zip(header["events_label"], header["events_time"], strict=False):
        if label.strip(" \0") and not used:
            yield label.strip(" \0"), seconds


def read_c3d(path: Path, _: Hints) -> Recording:
    first, claimed, mended = _checked(path)
    file = _open(path, mended)
    group, values = file["parameters"]["POINT"], file["data"]["points"][:3]
    if not values.size:
        raise ValueError("its parameters describe no points or no frames")
    labels, unit = _texts(group, "LABELS"), "".join(_texts(group, "UNITS")[:1])
    kinds = dict.fromkeys(_texts(group, "MODELED_MARKERS"), (unit, DERIVED))
    for quantity, usual in _QUANTITIES.items():
        own = "".join(_texts(group, f"{quantity}_UNITS")[:1]) or usual
        # A scalar is often marked as mm whatever it holds; converting it would be a guess.
        kinds |= dict.fromkeys(_texts(group, f"{quantity}S"), (usual if quantity == "SCALAR" else own, OTHER))
    np.copyto(values, np.nan, where=file["data"]["meta_points"]["residuals"] < 0)
    names = [labels[k] if k < len(labels) and labels[k] else f"point{k + 1}" for k in range(values.shape[1])]
    signals = [point(name, values[:, k].T, *kinds.get(name, (unit, MARKER))) for k, name in enumerate(names)]
    field = np.ravel(file["parameters"].get("TRIAL", {}).get("ACTUAL_START_FIELD", {"value": []})["value"])
    if len(field) == 2 and field[1] > 0:  # the header has only 16 bits
        first = int(field[0]) % 2**16 + 2**16 * int(field[1])
    rate = float(str(np.float32(file["header"]["points"]["frame_rate"])))
    events = event_samples(_events(file), rate, max(first - 1, 0))
    return Recording(signals, rate, events, first, None if claimed >= 2**16 - 1 else claimed)
