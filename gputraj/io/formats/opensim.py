"""TRC marker files, and OpenSim's MOT and STO tables."""

import re
from pathlib import Path

import numpy as np

from gputraj.data.recording import MARKER, Recording, from_columns, point
from gputraj.io.formats import Hints
from gputraj.io.formats.sheets import Sheet, even_rate, header_number, is_number, on_frames


def read_trc(path: Path, _: Hints) -> Recording:
    sheet = Sheet(path, "replace")
    keys, row = sheet.find("DataRate"), sheet.find("Frame#")
    about = dict(zip(map(str.casefold, sheet.cells(keys)), sheet.cells(keys + 1), strict=False))
    cells = sheet.cells(row)[2:]
    names = [name for name in cells if name]
    if len(cells) > len(names):  # laid out over their columns, where a marker may have no name
        names = (
            [name or f"marker{k + 1}" for k, name in enumerate(cells[::3])]
            if not any(cells[1::3] + cells[2::3])
            else names
        )
    start = row + 1 if is_number(sheet.cells(row + 1)[0]) else row + 2
    names += [
        f"marker{k + 1}"
        for k in range(len(names), len([c for c in sheet.cells(start - 1) if c]) // 3 * (start > row + 1))
    ]
    width, notes = 2 + 3 * len(names), []
    if header_number(about.get("nummarkers", "0"), "NumMarkers") > len(names):  # unlabelled ones follow the others
        mark = sheet.separator
        sheet.lines[start:] = [mark.join(line.split(mark)[:width]) for line in sheet.lines[start:]]
        notes = ["markers that have no name are not read"]
    table = sheet.numbers(start, len(sheet.lines), width)
    claimed = int(header_number(about["numframes"], "NumFrames")) if "numframes" in about else None
    sheet.require_whole(len(table), claimed)
    values, first = on_frames(table[:, 0], table[:, 2:])
    signals = [
        point(name, values[:, 3 * k : 3 * k + 3], about.get("units", ""), MARKER) for k, name in enumerate(names)
    ]
    return Recording(signals, header_number(about.get("datarate", ""), "DataRate"), {}, first, claimed, notes=notes)


def _storage_unit(name: str, angle: str) -> str:
    """OpenSim gives no units but for its angles; its lengths and loads are in SI."""
    if name.endswith("/speed"):
        return {"m": "m/s", "": ""}.get(unit := _storage_unit(name[:-6], angle), f"{unit}/s")
    name = name.removesuffix("/value")
    for pattern, unit in (
        (r"_[tp][xyz]$", "m"),
        (r"force", "N"),
        (r"torque|moment", "Nm"),
        (r"activation|fiber_length", ""),
    ):
        if re.search(pattern, name):
            return unit
    return angle


def read_storage(path: Path, _: Hints) -> Recording:
    sheet = Sheet(path, "replace")
    end = sheet.find("endheader", 1000)
    header = "\n".join(sheet.lines[:end]).casefold()
    degrees, rows = (
        re.search(r"indegrees\W+(\w+)|angles are in (\w+)", header),
        re.search(r"(?:nrows|datarows)\W+(\d+)", header),
    )
    angle = "" if not degrees else "deg" if degrees[degrees.lastindex or 0] in ("yes", "degrees") else "rad"
    names = sheet.cells(end + 1)
    if not names or names[0].casefold() != "time":
        raise ValueError("its first column is not time")
    table, claimed = sheet.numbers(end + 2, len(sheet.lines), len(names)), int(rows[1]) if rows else None
    sheet.require_whole(len(table), claimed)
    table = table[np.argsort(table[:, 0], kind="stable")]
    signals = from_columns(names[1:], table[:, 1:], [_storage_unit(name, angle) for name in names[1:]])
    return Recording(signals, even_rate(table[:, 0]), claimed_frames=claimed)
