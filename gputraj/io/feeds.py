"""Samples that arrive one by one: lines of text, or a recording played back."""

import math
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from gputraj.data.names import CONFIDENCE, FRAME, ID, LABEL, PART_OF_ID, TIME
from gputraj.data.recording import Recording
from gputraj.io.formats import Hints, check_hints, require_confidences
from gputraj.io.formats.clocks import SteadyClock, rate_of_steps, readings, spread
from gputraj.io.formats.columns import Table, parse_columns, text_columns, width_of
from gputraj.io.formats.headers import HEADER_ROWS, find_header
from gputraj.io.formats.roles import (
    CHANNEL,
    EMPTY,
    assign_roles,
    having,
    signals_of,
)
from gputraj.io.formats.scores import STATE, hide_lost_points, judges_of
from gputraj.io.formats.sensors import add_known_units
from gputraj.io.formats.sheets import Sheet, is_blank
from gputraj.io.formats.tables import tick_of

_FIRST_SAMPLES = 24  # settle the columns' roles; no cycle can be found in fewer
_A_NUMBER = re.compile(r'(?:^|[\s,;|"])[-+]?\.?\d')


class Replay:
    """A recording's samples, at `speed` times their own pace; with a speed of 0, at once."""

    def __init__(self, recording: Recording, speed: float, rate: float | None) -> None:
        if len(recording.lengths) > 1:
            raise ValueError(f"it holds {len(recording.lengths)} trajectories, and a replay takes one long recording")
        rate = rate or recording.rate
        if speed and not rate:
            raise ValueError("it has no even rate to be replayed at; give the rate")
        self.recording = recording
        self.pace = speed * (rate or 0)  # samples a second
        self.count = 0
        self.started: float | None = None

    def advance(self, samples: int) -> bool:
        before = self.count
        self.count = min(before + samples, self.recording.frames)
        self.started = self.started or time.monotonic()
        if self.pace:
            time.sleep(max(self.started + self.count / self.pace - time.monotonic(), 0))
        return self.count > before

    def since(self, start: int) -> Recording:
        signals = [signal._replace(values=signal.values[start : self.count]) for signal in self.recording.signals]
        events = {name: samples - start for name, samples in self.recording.events.items()}
        return replace(
            self.recording, signals=signals, events=events, lengths=np.array([self.count - start]), claimed_frames=None
        )


class LineFeed:
    """A plain table that arrives line by line. Its first lines are read as a file's would be, and the rest likewise."""

    def __init__(self, lines: Iterable[str], hints: Hints) -> None:
        check_hints(hints, [])
        self._lines = (line.strip("\r\n\ufeff") for line in lines)
        first_lines = self._first_lines()
        self._next_line = len(first_lines) + 1
        self._first = Sheet("\n".join(first_lines) + "\n")
        self._header = find_header(self._first)
        self._width = width_of(self._first, self._header)
        self._texts = text_columns(self._first, self._header, self._width, ())
        self._table = self._parsed(self._first, self._header.start)
        self._table.caption = self._header.caption
        add_known_units(self._table)
        self._roles = self._assign_roles(hints)
        require_confidences(hints, self._roles)
        self._channels = having(self._roles, CHANNEL)
        self._judges = judges_of(self._roles, self._channels)
        self._confidence = hints.confidence
        self._keep_names = bool(hints.channels)
        self._time = next(iter(having(self._roles, TIME)), None)
        self._tick = tick_of(self._table, self._time) if self._time else None
        self._counter = next(iter(having(self._roles, FRAME)), self._time)
        if not self._channels:
            raise ValueError("no column on standard input is a channel; name them (--marker)")
        needed = set(having(self._roles, CHANNEL, CONFIDENCE, STATE, TIME, FRAME))
        self._places = {name: place for place, name in enumerate(self._table.columns) if name in needed}
        numbers = self._numbers(self._table)
        if not self._counter:  # its empty rows are gaps, which the first look at it left out
            line = self._first.line_number(self._header.start)
            numbers = self._block(first_lines[line - 1 :], line) or numbers
        self._clock = SteadyClock(numbers[self._counter]) if self._counter else None
        self._held = [self._samples(numbers)]  # the channels, and then the time
        self._arrived = len(self._held[0])
        self.count = 0

    @property
    def unused(self) -> dict[str, str]:
        """The columns that are neither channels nor the clock, with their roles."""
        return {name: role for name, role in self._roles.items() if role not in (CHANNEL, TIME, FRAME)}

    def _first_lines(self) -> list[str]:
        lines = []
        samples = 0
        others = 0
        for line in self._lines:
            lines.append(line)
            if _A_NUMBER.search(line):
                samples += 1
            elif not is_blank(line):
                others += 1
            if samples >= _FIRST_SAMPLES + others or others > HEADER_ROWS:
                break
        if not samples:
            raise ValueError("there are no samples on standard input")
        return lines

    def _assign_roles(self, hints: Hints) -> dict[str, str]:
        """A stream is one take, so it has no ids. A column that is empty so far may yet be a channel."""
        roles = assign_roles(self._table, hints)
        roles |= dict.fromkeys(having(roles, ID, PART_OF_ID), LABEL)
        for name in having(roles, EMPTY):
            if self._table.titles[name] and self._table.columns[name].dtype.kind == "f":
                roles[name] = CHANNEL
        return roles

    def _parsed(self, sheet: Sheet, start: int) -> Table:
        columns = parse_columns(sheet, self._header._replace(start=start), self._width, self._texts)
        return Table.of(self._header.titles, columns)

    def _numbers(self, table: Table) -> dict[str, np.ndarray]:
        numbers = {}
        for name in self._places:
            if self._roles[name] in (TIME, FRAME):
                numbers[name] = readings(table.columns[name], name)
            else:
                numbers[name] = table.columns[name].to_numpy(np.float64, na_value=np.nan)
        return numbers

    def _plain_numbers(self, rows: list[str]) -> dict[str, np.ndarray] | None:
        """Full rows of plain numbers, as most are. The general way costs 0.5 ms a block, which a live stream feels."""
        separator = self._first.separator.strip(" ") or None
        cells = [row.split(separator) for row in rows]
        if self._first.decimal == "," or set(map(len, cells)) != {self._width} or "#" in "".join(rows):
            return None
        try:
            values = [float(row[place]) for place in self._places.values() for row in cells]
        except ValueError:
            return None
        if not math.isfinite(sum(values)):
            return None
        return dict(zip(self._places, np.array(values).reshape(-1, len(rows)), strict=True))

    def _samples(self, numbers: dict[str, np.ndarray]) -> np.ndarray:
        columns = [numbers[name] for name in self._channels]
        times = numbers[self._time] if self._time else np.zeros(len(columns[0]))
        values = np.array([*columns, times]).T
        hide_lost_points(numbers, self._judges, values, self._confidence)
        if self._clock and self._counter:
            return spread(values, self._clock.places(numbers[self._counter]))
        return values

    def _row(self, line: str) -> str:
        """Where no clock shows what was lost, a row of nothing but separators is a gap."""
        if line.startswith("#"):
            return ""
        if not self._counter and line.strip(" ") and is_blank(line):
            return self._first.separator.join(["NaN"] * self._width)
        return line

    def _block(self, lines: list[str], first_line: int) -> dict[str, np.ndarray]:
        """The numbers of each needed column; nothing if the lines hold no rows."""
        if numbers := self._plain_numbers(lines):
            return numbers
        rows = list(map(self._row, lines))
        if all(map(is_blank, rows)):
            return {}
        sheet = self._first.continued("\n".join(rows) + "\n", first_line)
        return self._numbers(self._parsed(sheet, 0))

    def _read(self, count: int) -> bool:
        """Up to so many more lines. False if there are none."""
        lines = list(islice(self._lines, count))
        if numbers := self._block(lines, self._next_line):
            self._held.append(self._samples(numbers))
            self._arrived += len(self._held[-1])
        self._next_line += len(lines)
        return bool(lines)

    def advance(self, samples: int) -> bool:
        before = self.count
        wanted = before + samples
        while self._arrived < wanted and self._read(wanted - self._arrived):
            pass
        self.count = min(wanted, self._arrived)
        return self.count > before

    def since(self, start: int) -> Recording:
        held = np.concatenate(self._held)[start - self._arrived :]
        self._held = [held]
        values = held[: self.count - start, :-1]
        signals = signals_of(self._table, self._roles, values, self._keep_names)
        return Recording(signals, self._rate(held[: len(values), -1]))

    def _rate(self, times: np.ndarray) -> float | None:
        if self._tick is None:
            return self._header.rate
        steps = times[1:] - times[:-1]
        if math.isnan(steps.sum()):  # samples were lost
            known = np.flatnonzero(np.isfinite(times))
            steps = np.diff(times[known]) / np.diff(known)
        return rate_of_steps(steps * self._tick)
