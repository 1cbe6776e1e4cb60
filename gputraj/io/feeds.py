"""Samples that arrive one by one: lines of text, or a recording played back."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from gputraj.data.recording import Recording
from gputraj.io.formats import Hints
from gputraj.io.formats.clocks import SteadyClock, even_rate, readings, spread
from gputraj.io.formats.columns import Table, parse_columns, text_columns, width_of
from gputraj.io.formats.headers import HEADER_ROWS, find_header
from gputraj.io.formats.names import FRAME, ID, LABEL, PART_OF_ID, TIME
from gputraj.io.formats.roles import CHANNEL, EMPTY, assign_roles, having, hide_lost_points, signals_of
from gputraj.io.formats.sheets import Sheet, is_blank
from gputraj.io.formats.tables import channel_values, tick_of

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
        self._lines = (line.strip("\r\n\ufeff") for line in lines)
        first_lines = self._first_lines()
        self._next_line = len(first_lines) + 1
        self._first = Sheet("\n".join(first_lines) + "\n")
        self._header = find_header(self._first)
        self._width = width_of(self._first, self._header)
        self._texts = text_columns(self._first, self._header, self._width, ())
        self._table = self._parsed(self._first, self._header.start)
        self._roles = self._assign_roles(hints)
        self._keep_names = bool(hints.channels)
        self._time = next(iter(having(self._roles, TIME)), None)
        self._tick = tick_of(self._table, self._time) if self._time else None
        self._counter = next(iter(having(self._roles, FRAME)), self._time)
        self._clock = SteadyClock(self._readings(self._table, self._counter)) if self._counter else None
        self._held = [self._samples(self._table)]  # the channels, and then the time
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

    @staticmethod
    def _readings(table: Table, name: str) -> np.ndarray:
        return readings(table.columns[name], name)

    def _samples(self, table: Table) -> np.ndarray:
        channels = having(self._roles, CHANNEL)
        values = channel_values(table, channels)
        hide_lost_points(table, self._roles, channels, values)
        times = self._readings(table, self._time) if self._time else np.zeros(len(values))
        values = np.column_stack([values, times])
        if self._clock and self._counter:
            return spread(values, self._clock.places(self._readings(table, self._counter)))
        return values

    def _read(self, count: int) -> bool:
        """Up to so many more lines. False if there are none."""
        lines = list(islice(self._lines, count))
        rows = ["" if line.startswith("#") else line for line in lines]
        if not all(map(is_blank, rows)):
            sheet = self._first.continued("\n".join(rows) + "\n", self._next_line)
            self._held.append(self._samples(self._parsed(sheet, 0)))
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
        known = np.flatnonzero(np.isfinite(times))
        if self._tick is None or not len(known):
            return self._header.rate
        bridged = np.interp(np.arange(known[0], known[-1] + 1), known, times[known] - times[known[0]])
        return even_rate(bridged * self._tick)
