"""The text exports of Vicon Nexus, OptiTrack Motive and Qualisys Track Manager."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from gputraj.data.recording import DERIVED, MARKER, OTHER, Recording, Signal, bare, event_samples, point
from gputraj.data.units import METRES, standard
from gputraj.io.formats import Hints
from gputraj.io.formats.sheets import MISSING, Sheet, header_number, is_number, on_frames, padded

_VICON_BLOCKS = ("trajectories", "model outputs", "segments", "joints", "devices", "events")


def _signals(columns: list[tuple[tuple[str, str, str, str], str]], values: np.ndarray) -> Iterator[Signal]:
    """Each column has a (name, unit, kind, identity) and an axis; neighbours that share the first form a signal."""
    for (name, unit, kind, _), run in groupby(range(len(columns)), lambda k: columns[k][0]):
        places = list(run)
        axes, own = [columns[k][1].lower() for k in places], values[:, places[0] : places[-1] + 1]
        if axes == ["x", "y", "z"]:
            yield point(name, own, unit, kind)
        elif name:
            yield Signal(name, own, tuple(f"{bare(name)}.{axis}".rstrip(".") for axis in axes), standard(unit))


def _vicon_block(
    sheet: Sheet, title: str, row: int, stop: int
) -> tuple[list[tuple[tuple[str, str, str, str], str]], np.ndarray]:
    axes = sheet.cells(row + 3)
    names, units = (padded(sheet.cells(row + k), len(axes))[2:] for k in (2, 4))
    columns, name, identity = [], "", 0
    for cell, axis, unit in zip(names, axes[2:], units, strict=True):
        name, identity = cell or name, identity + bool(cell)
        # A segment has rotations (RX), translations (TX) and scales (SX); a marker may have velocities (X').
        parts = re.fullmatch(r"(.*?)([xyz]?)('*)", axis, re.IGNORECASE)
        assert parts
        suffix = (parts[1] + parts[3]).upper()
        placed = suffix in ("", "T") and standard(unit) in METRES
        kind = OTHER if not placed else MARKER if title == "trajectories" else DERIVED
        columns.append(
            (((f"{name}_{suffix}" if suffix else name) if axis else "", unit, kind, str(identity)), parts[2])
        )
    return columns, sheet.numbers(row + 5, stop, len(axes))


def _vicon_events(sheet: Sheet, row: int, stop: int) -> Iterator[tuple[str, float]]:
    rows = [padded(sheet.cells(k), 4) for k in range(row + 3, stop)]
    several = len({cells[0] for cells in rows} - {""}) > 1
    for subject, context, name, seconds in rows:
        label = f"{'' if context == 'General' else context} {name}".strip()
        yield f"{subject}:{label}" if several and subject else label, header_number(seconds, "event time")


def read_vicon(path: Path, _: Hints) -> Recording:
    """All blocks at the cameras' rate. Devices are read only from a file that has nothing else."""
    sheet = Sheet(path, "replace")
    titles = ((row, line.strip(' \t,;"').casefold()) for row, line in enumerate(sheet.lines) if not line[0].isdigit())
    found = [(row, title) for row, title in titles if title in _VICON_BLOCKS]
    stops = [row for row, _ in found[1:]] + [len(sheet.lines)]
    blocks = {title: (row, stop) for (row, title), stop in zip(found, stops, strict=False)}
    wanted = [title for title in _VICON_BLOCKS[:4] if title in blocks] or ["devices"]
    if wanted[0] not in blocks:
        raise ValueError("it has no Trajectories, Model Outputs, Segments, Joints or Devices block")
    signals, extents = list[Signal](), set()
    for title in wanted:
        rate = header_number(sheet.cells(blocks[title][0] + 1)[0], "rate")
        columns, table = _vicon_block(sheet, title, *blocks[title])
        parts = np.nan_to_num(table[:, 1])
        values, first = on_frames((table[:, 0] - 1) * (parts.max() + 1) + parts + 1, table[:, 2:])
        signals += _signals(columns, values)
        extents.add((rate, first, len(values)))
    if len(extents) > 1:
        raise ValueError("its blocks cover different frames")
    events = event_samples(_vicon_events(sheet, *blocks["events"]), rate, first - 1) if "events" in blocks else {}
    notes = ["the Devices block is not read"] * ("devices" in blocks and "devices" not in wanted)
    return Recording(signals, rate, events, first, notes=notes)


def read_motive(path: Path, _: Hints) -> Recording:
    sheet = Sheet(path, "replace")
    top, row = sheet.find("Format Version"), sheet.find("Frame")
    cells, axes = sheet.cells(top), sheet.cells(row)
    about = dict(zip(map(str.casefold, cells[::2]), cells[1::2], strict=False))
    header = [padded(sheet.cells(k), max(len(axes), 2)) for k in range(top + 1, row)]
    rows = {cells[1].casefold(): cells for cells in header}
    if not {"type", "name"} <= set(rows):
        raise ValueError("its header has no Type and Name rows")
    columns = []
    for k in range(2, len(axes)):
        name, quantity, identity = rows["name"][k], header[-1][k].casefold(), rows.get("id", rows["type"])[k]
        if quantity == "position":
            kind = MARKER if rows["type"][k].casefold() == "marker" else DERIVED
            solved = rows["type"][k].casefold().endswith(" marker")  # where a body's model puts its marker
            columns.append(((name + "_solved" * solved, about.get("length units", ""), kind, identity), axes[k]))
        else:
            unit = "" if about.get("rotation type", "").casefold() == "quaternion" else "deg"
            columns.append(((f"{name}_rotation" * (quantity == "rotation"), unit, OTHER, identity), axes[k]))
    table = sheet.numbers(row + 1, len(sheet.lines), max(len(axes), len(sheet.cells(row - 1))))
    total = about.get("total exported frames")
    claimed = int(header_number(total, "frame count")) if total else None
    sheet.require_whole(len(table), claimed)
    values, first = on_frames(table[:, 0], table[:, 2:])
    rate = header_number(about.get("export frame rate", about.get("capture frame rate", "")), "frame rate")
    return Recording(list(_signals(columns, values)), rate, {}, first, claimed)


def read_qualisys(path: Path, _: Hints) -> Recording:
    sheet = Sheet(path, "replace")
    start = sheet.find("MARKER_NAMES", 2000)
    while re.fullmatch(r"\w+", word := sheet.cells(start)[0]) and not (is_number(word) or word in MISSING):
        start += 1
    header = [sheet.cells(row) for row in range(start)]
    about = {cells[0].upper(): cells[1:] for cells in header if cells}
    names, titles = about.get("MARKER_NAMES", []), header[-1] if header[-1][0].casefold() == "frame" else []
    if about.get("DATA_INCLUDED", ["3D"]) != ["3D"]:
        raise ValueError("it is not a 3D export")
    leading = 2 if titles or max(len(sheet.cells(row)) for row in range(start, len(sheet.lines))[:50]) % 3 == 2 else 0
    table = sheet.numbers(start, len(sheet.lines), leading + 3 * len(names))
    claimed = int(header_number("".join(about.get("NO_OF_FRAMES", [])), "NO_OF_FRAMES"))
    sheet.require_whole(len(table), claimed)
    values, first = on_frames(table[:, 0], table[:, 2:]) if leading else (table, 1)
    rate = header_number("".join(about.get("FREQUENCY", [])), "FREQUENCY")
    marks = [cells for cells in header if len(cells) > 3 and cells[0].upper() == "EVENT"]
    events = event_samples(((cells[1], header_number(cells[3], "event time")) for cells in marks), rate, first - 1)
    signals = [point(name, values[:, 3 * k : 3 * k + 3], "mm", MARKER) for k, name in enumerate(names)]
    return Recording(signals, rate, events, first, claimed)
