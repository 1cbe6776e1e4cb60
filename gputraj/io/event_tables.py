"""Tables that list events, such as foot strikes, for one recording or for many."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from gputraj.data.names import split_unit
from gputraj.data.recording import NotFound, Recording, event_samples, folded
from gputraj.data.units import SECONDS
from gputraj.io.formats import SUFFIXES
from gputraj.io.formats.cells import MISSING, header_number, padded
from gputraj.io.formats.headers import HEADER_ROWS
from gputraj.io.formats.sheets import Sheet

_STEM = "{stem}"
_TIME = "time"
_FRAME = "frame"
_SAMPLE = "sample"
# For each column, the titles that it may have, the best first.
_TITLES = {
    "event": ("event", "eventname", "label", "name", "type"),
    "side": ("side", "context", "foot"),
    "file": ("file", "filename", "path", "trial"),
    "when": (_TIME, "seconds", _FRAME, _SAMPLE),
}
_SIDES = {"r": "Right", "right": "Right", "l": "Left", "left": "Left", "general": ""}


class Listed(NamedTuple):
    """One recording's events."""

    clock: str  # time, frame or sample
    moments: list[tuple[str, float]]  # a name, and its seconds or number

    def in_samples(self, recording: Recording, rate: float | None) -> dict[str, np.ndarray]:
        if len(recording.lengths) > 1:
            raise ValueError("it holds several trajectories, and a table of events is for one long recording")
        if self.clock != _TIME:
            return event_samples(self.moments, 1, recording.first_frame if self.clock == _FRAME else 0)
        if not rate:
            raise ValueError("it has no even rate, which events in seconds need; give the rate")
        start = max(recording.first_frame - 1, 0) / rate if recording.start_time is None else recording.start_time
        return event_samples([(name, seconds - start) for name, seconds in self.moments], rate, 0)


def _columns(sheet: Sheet) -> tuple[int, dict[str, int]]:
    """The row of titles, and the place of each column that it has."""
    for row in range(min(len(sheet.lines), HEADER_ROWS)):
        titles = [folded(split_unit(cell)[0]) for cell in sheet.cells(row)]
        columns = {}
        for role, known in _TITLES.items():
            if places := [titles.index(title) for title in known if title in titles]:
                columns[role] = places[0]
        if "event" in columns and "when" in columns:
            return row, columns
    raise ValueError("it needs a column titled event, and one titled time, frame or sample")


def _by_file(sheet: Sheet) -> dict[str, Listed]:
    """A table with no column of files has its events under ""."""
    top, columns = _columns(sheet)
    title, unit = split_unit(sheet.cells(top)[columns["when"]])
    clock = folded(title) if folded(title) in (_FRAME, _SAMPLE) else _TIME
    if clock == _TIME and unit and unit not in SECONDS:
        raise ValueError(f"its times are in {unit}, which is no known unit of time")
    tick = SECONDS[unit] if clock == _TIME and unit else 1.0
    listed: dict[str, Listed] = {}
    for row in range(top + 1, len(sheet.lines)):
        cells = padded(sheet.cells(row), max(columns.values()) + 1)
        own = {role: cells[column] for role, column in columns.items()}
        if own["when"] in MISSING:
            continue
        if not own["event"] or own.get("file") == "":
            raise ValueError(f"line {sheet.line_number(row)} names no event, or no file")
        side = own.get("side", "")
        name = f"{_SIDES.get(side.casefold(), side)} {own['event']}".strip()
        moment = header_number(own["when"], title) * tick
        listed.setdefault(own.get("file", ""), Listed(clock, [])).moments.append((name, moment))
    return listed


def _first_sheet(path: Path) -> Sheet:
    if SUFFIXES.get(path.suffix.lower()) != "excel":
        return Sheet.of(path)
    from gputraj.io.formats.workbooks import opened

    with opened(path) as book:
        return book.grid(book.visible[0])


def _read(path: Path) -> dict[str, Listed]:
    try:
        return _by_file(_first_sheet(path))
    except ValueError as error:
        raise ValueError(f"cannot read the events in {path}: {error}") from None


def _endings(path: Path) -> list[tuple[str, ...]]:
    """Each way to name a file by the end of its path, with or without its suffix."""
    whole = PurePosixPath(path.resolve().as_posix().casefold())
    return [parts[first:] for parts in (whole.parts, whole.with_suffix("").parts) for first in range(len(parts))]


def _assigned(table: Path, recordings: Sequence[Path]) -> dict[Path, Listed]:
    listed = _read(table)
    if "" in listed:
        if len(recordings) > 1:
            raise ValueError(f"{table} needs a file column, to say which recording each event belongs to")
        return dict.fromkeys(recordings, listed[""])
    by_ending: dict[tuple[str, ...], set[Path]] = {}
    for path in recordings:
        for ending in _endings(path):
            by_ending.setdefault(ending, set()).add(path)
    assigned: dict[Path, Listed] = {}
    for file, events in listed.items():
        parts = PurePosixPath(file.replace("\\", "/").casefold()).parts
        meant = sorted(by_ending.get(tuple(part for part in parts if part != ".."), ()))
        if len(meant) > 1:
            raise ValueError(f"{file} in {table} could be {meant[0]} or {meant[1]}; give its folder too")
        for path in meant:
            assigned.setdefault(path, Listed(events.clock, [])).moments.extend(events.moments)
    return assigned


def is_beside_each(name: str) -> bool:
    """Whether a table's name stands for one table beside each recording."""
    return _STEM in name


class EventTables:
    """One table for all recordings; or, if its name has `{stem}` in it, a table beside each."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._assigned: dict[Path, Listed] = {}
        self._only = Path(name).expanduser().resolve()

    def holds(self, path: Path) -> bool:
        """Whether a file is such a table, and so no recording."""
        if is_beside_each(self._name):
            return path.match(self._name.replace(_STEM, "*"))
        return path.name == self._only.name and path.resolve() == self._only

    def assign(self, recordings: Sequence[Path]) -> None:
        if not is_beside_each(self._name):
            if not self._only.is_file():
                raise FileNotFoundError(f"events come from feet, plates or a table, and there is no file {self._name}")
            self._assigned = _assigned(self._only, [path.absolute() for path in recordings])

    def of(self, recording: Path) -> Listed:
        recording = recording.absolute()
        table = self._only
        assigned = self._assigned
        if is_beside_each(self._name):
            table = recording.parent / self._name.replace(_STEM, recording.stem)
            if not table.is_file():
                raise NotFound(f"there is no table of events {table}")
            assigned = _assigned(table, [recording])
        if recording not in assigned:
            raise NotFound(f"{table} lists no events for it")
        return assigned[recording]
