"""The text exports of Vicon Nexus, OptiTrack Motive and Qualisys Track Manager."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import DERIVED, MARKER, OTHER, QUATERNION, Recording, Signal, bare, event_samples, point
from gputraj.data.units import METRES, standard
from gputraj.io.formats import Hints
from gputraj.io.formats.cells import header_number, is_word, padded
from gputraj.io.formats.clocks import on_frames
from gputraj.io.formats.sheets import Sheet

_CAMERA_BLOCKS = ("trajectories", "model outputs", "segments", "joints")
_VICON_BLOCKS = (*_CAMERA_BLOCKS, "devices", "events")
# A segment has rotations (RX), translations (TX) and scales (SX); a marker may have velocities (X').
_VICON_AXIS = re.compile(r"(?P<quantity>.*?)(?P<axis>[xyz]?)(?P<primes>'*)", re.IGNORECASE | re.DOTALL)


class _Owner(NamedTuple):
    """The signal that a column belongs to. One with no name is not read."""

    name: str
    unit: str
    kind: str
    identity: str  # tells neighbours with one name apart


class _Column(NamedTuple):
    owner: _Owner
    axis: str


def _signals(columns: list[_Column], values: np.ndarray) -> Iterator[Signal]:
    for owner, run in groupby(range(len(columns)), lambda k: columns[k].owner):
        places = list(run)
        axes = [columns[k].axis.lower() for k in places]
        own = values[:, places[0] : places[-1] + 1]
        if axes == ["x", "y", "z"]:
            yield point(owner.name, own, owner.unit, owner.kind)
        elif owner.name:
            channels = tuple(f"{bare(owner.name)}.{axis}".rstrip(".") for axis in axes)
            kind = QUATERNION if sorted(axes) == list("wxyz") else OTHER
            yield Signal(owner.name, own, channels, standard(owner.unit), kind)


def _vicon_columns(sheet: Sheet, title: str, row: int) -> list[_Column]:
    """Those after the frame and the sub frame. Under the block's title are its rate, names, axes and units."""
    axes = sheet.cells(row + 3)
    names = padded(sheet.cells(row + 2), len(axes))
    units = padded(sheet.cells(row + 4), len(axes))
    columns = []
    name = ""
    identity = 0
    for cell, axis, unit in zip(names[2:], axes[2:], units[2:], strict=True):
        if cell:
            name = cell
            identity += 1
        parts = _VICON_AXIS.fullmatch(axis)
        assert parts
        suffix = (parts["quantity"] + parts["primes"]).upper()
        kind = OTHER
        if suffix in ("", "T") and standard(unit) in METRES:
            kind = MARKER if title == "trajectories" else DERIVED
        full_name = f"{name}_{suffix}" if suffix else name
        columns.append(_Column(_Owner(full_name if axis else "", unit, kind, str(identity)), parts["axis"]))
    return columns


def _vicon_events(sheet: Sheet, row: int, stop: int) -> Iterator[tuple[str, float]]:
    rows = [padded(sheet.cells(k), 4) for k in range(row + 3, stop)]
    several = len({cells[0] for cells in rows} - {""}) > 1
    for subject, context, name, seconds in rows:
        label = f"{'' if context == 'General' else context} {name}".strip()
        yield f"{subject}:{label}" if several and subject else label, header_number(seconds, "event time")


def read_vicon(path: Path, _: Hints) -> Recording:
    """All blocks at the cameras' rate. Devices are read only from a file that has nothing else."""
    sheet = Sheet.of(path)
    titles = ((row, line.strip(' \t,;"').casefold()) for row, line in enumerate(sheet.lines) if not line[0].isdigit())
    found = [(row, title) for row, title in titles if title in _VICON_BLOCKS]
    stops = [row for row, _ in found[1:]] + [len(sheet.lines)]
    blocks = {title: (row, stop) for (row, title), stop in zip(found, stops, strict=False)}
    wanted = [title for title in _CAMERA_BLOCKS if title in blocks] or ["devices"]
    if wanted[0] not in blocks:
        raise ValueError("it has no Trajectories, Model Outputs, Segments, Joints or Devices block")
    signals: list[Signal] = []
    extents = set()
    for title in wanted:
        row, stop = blocks[title]
        rate = header_number(sheet.cells(row + 1)[0], "rate")
        columns = _vicon_columns(sheet, title, row)
        table = sheet.numbers(row + 5, stop, 2 + len(columns))
        subframes = np.nan_to_num(table[:, 1])
        values, first = on_frames((table[:, 0] - 1) * (subframes.max() + 1) + subframes + 1, table[:, 2:])
        signals += _signals(columns, values)
        extents.add((rate, first, len(values)))
    if len(extents) > 1:
        raise ValueError("its blocks cover different frames")
    events = event_samples(_vicon_events(sheet, *blocks["events"]), rate, first - 1) if "events" in blocks else {}
    notes = []
    if "devices" in blocks and "devices" not in wanted:
        notes.append("the Devices block is not read")
    return Recording(signals, rate, events, first, notes=notes)


def _motive_owner(name: str, type_: str, quantity: str, identity: str, about: dict[str, str]) -> _Owner:
    if quantity == "position":
        if type_.endswith(" marker"):  # where a body's model puts its marker
            name += "_solved"
        return _Owner(name, about.get("length units", ""), MARKER if type_ == "marker" else DERIVED, identity)
    unit = "" if about.get("rotation type", "").casefold() == "quaternion" else "deg"
    return _Owner(f"{name}_rotation" if quantity == "rotation" else "", unit, OTHER, identity)


def read_motive(path: Path, _: Hints) -> Recording:
    sheet = Sheet.of(path)
    top = sheet.find("Format Version")
    row = sheet.find("Frame")
    pairs = sheet.cells(top)
    about = dict(zip(map(str.casefold, pairs[::2]), pairs[1::2], strict=False))
    axes = sheet.cells(row)
    header = [padded(sheet.cells(k), max(len(axes), 2)) for k in range(top + 1, row)]
    rows = {cells[1].casefold(): cells for cells in header}
    if not {"type", "name"} <= set(rows):
        raise ValueError("its header has no Type and Name rows")
    identities = rows.get("id", rows["type"])
    columns = []
    for k in range(2, len(axes)):
        quantity = header[-1][k].casefold()
        owner = _motive_owner(rows["name"][k], rows["type"][k].casefold(), quantity, identities[k], about)
        columns.append(_Column(owner, axes[k]))
    table = sheet.numbers(row + 1, len(sheet.lines), max(len(axes), len(sheet.cells(row - 1))))
    total = about.get("total exported frames")
    claimed = int(header_number(total, "frame count")) if total else None
    sheet.require_whole(len(table), claimed)
    values, first = on_frames(table[:, 0], table[:, 2:])
    rate = header_number(about.get("export frame rate", about.get("capture frame rate", "")), "frame rate")
    start_time = float(np.nan_to_num(table[0, 1]))
    return Recording(
        list(_signals(columns, values)), rate, first_frame=first, claimed_frames=claimed, start_time=start_time
    )


def read_qualisys(path: Path, _: Hints) -> Recording:
    sheet = Sheet.of(path)
    start = sheet.find("MARKER_NAMES", 2000)
    while re.fullmatch(r"\w+", word := sheet.cells(start)[0]) and is_word(word):
        start += 1
    header = [sheet.cells(row) for row in range(start)]
    about = {cells[0].upper(): cells[1:] for cells in header if cells}
    names = about.get("MARKER_NAMES", [])
    if about.get("DATA_INCLUDED", ["3D"]) != ["3D"]:
        raise ValueError("it is not a 3D export")
    widest = max((len(sheet.cells(row)) for row in range(start, len(sheet.lines))[:50]), default=0)
    has_frame_and_time = header[-1][0].casefold() == "frame" or widest % 3 == 2
    leading = 2 if has_frame_and_time else 0
    table = sheet.numbers(start, len(sheet.lines), leading + 3 * len(names))
    claimed = int(header_number("".join(about.get("NO_OF_FRAMES", [])), "NO_OF_FRAMES"))
    sheet.require_whole(len(table), claimed)
    values, first = on_frames(table[:, 0], table[:, 2:]) if has_frame_and_time else (table, 1)
    rate = header_number("".join(about.get("FREQUENCY", [])), "FREQUENCY")
    marks = [cells for cells in header if len(cells) > 3 and cells[0].upper() == "EVENT"]
    events = event_samples(((cells[1], header_number(cells[3], "event time")) for cells in marks), rate, first - 1)
    signals = [point(name, values[:, 3 * k : 3 * k + 3], "mm", MARKER) for k, name in enumerate(names)]
    return Recording(signals, rate, events, first, claimed)
