"""TRC marker files."""

from pathlib import Path

import numpy as np

from gputraj.data.recording import MARKER, Recording, point
from gputraj.io.formats import Hints
from gputraj.io.formats.cells import header_number, is_number
from gputraj.io.formats.clocks import on_frames
from gputraj.io.formats.sheets import Sheet

_LEADING = 2  # the frame number and the time


def _settings(sheet: Sheet) -> dict[str, str]:
    row = sheet.find("DataRate")
    keys = [key.casefold() for key in sheet.cells(row) if key]
    values = sheet.cells(row + 1)
    if len(values) > len(keys) or sum(map(bool, values)) == len(keys):  # lined up with extra tabs
        values = [value for value in values if value]
    return dict(zip(keys, values, strict=False))


def _marker_names(cells: list[str], announced: int, with_axes: int) -> list[str]:
    """From the cells of the names' row. The header announces a count, and another row has X, Y, Z for each."""
    names = [cell for cell in cells if cell]
    words = " ".join(names).split()
    if len(names) < len(words) == (with_axes or announced) and "" not in cells:  # spaces in place of tabs
        return words
    if "" in cells and not any(cells[1::3] + cells[2::3]):  # each stands over its X, and may be missing
        names = cells[::3]
    names += [""] * (with_axes - len(names))
    return [name or f"marker{number}" for number, name in enumerate(names, 1)]


def _rate(stated: float, times: np.ndarray, hints: Hints) -> float:
    """The header's, since the times are often rounded; but the two must agree."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < 2 or not times[known[-1]] > times[known[0]]:
        return stated or hints.rate or 0
    frames = known[-1] - known[0]
    seconds = times[known[-1]] - times[known[0]]
    by_times = float(f"{frames / seconds:.5g}")
    if not stated:
        return by_times
    if abs(seconds - frames / stated) > 0.01 + 0.025 * seconds and not hints.rate:
        raise ValueError(
            f"its header gives a rate of {stated:g} Hz, but its times advance at {by_times:g} Hz; give the true one "
            "(--rate)"
        )
    return stated


def read_trc(path: Path, hints: Hints) -> Recording:
    sheet = Sheet.of(path)
    settings = _settings(sheet)
    row = sheet.find("Frame#")
    has_axes = not is_number(sheet.cells(row + 1)[0])
    start = row + 2 if has_axes else row + 1
    with_axes = len(" ".join(sheet.cells(row + 1)).split()) // 3 if has_axes else 0
    announced = int(header_number(settings.get("nummarkers", "0"), "NumMarkers"))
    names = _marker_names(sheet.cells(row)[_LEADING:], announced, with_axes)
    width = _LEADING + 3 * len(names)

    notes = []
    mark = sheet.separator
    fields = [line.rstrip(f"{mark} ").count(mark) + 1 for line in sheet.lines[start:]] if mark != " " else []
    extra = {count - width for count in fields if count > width}
    if extra and (announced > len(names) or not any(count % 3 for count in extra)):
        sheet.lines[start:] = [mark.join(line.split(mark)[:width]) for line in sheet.lines[start:]]
        notes.append("markers that have no name are not read")

    table = sheet.numbers(start, len(sheet.lines), width)
    claimed = int(header_number(settings["numframes"], "NumFrames")) if "numframes" in settings else None
    sheet.require_whole(len(table), claimed)
    placed, first = on_frames(table[:, 0], table[:, 1:])
    rate = _rate(header_number(settings.get("datarate", ""), "DataRate"), placed[:, 0], hints)
    unit = settings.get("units", "")
    signals = [point(name, placed[:, 1 + 3 * k : 4 + 3 * k], unit, MARKER) for k, name in enumerate(names)]
    start_time = float(placed[0, 0]) if np.isfinite(placed[0, 0]) else None
    return Recording(signals, rate, first_frame=first, claimed_frames=claimed, notes=notes, start_time=start_time)
