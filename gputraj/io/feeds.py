"""Samples that arrive one by one: lines of text, or a recording played back."""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from gputraj.data.recording import Recording, find_name, from_columns
from gputraj.data.trajectories import default_channels
from gputraj.io.formats.roles import TIME, role_of, seconds_in, split_unit
from gputraj.io.formats.sheets import MISSING, even_rate, is_number


class Replay:
    def __init__(self, recording: Recording, speed: float, rate: float | None) -> None:
        if len(recording.lengths) > 1:
            raise ValueError(f"it holds {len(recording.lengths)} trajectories, and a replay takes one long recording")
        if speed and not (rate or recording.rate):
            raise ValueError("it has no even rate to be replayed at; give the rate")
        self.recording, self.pace, self.count = recording, speed * (rate or recording.rate or 0), 0
        self.started: float | None = None

    def advance(self, samples: int) -> bool:
        before, self.count = self.count, min(self.count + samples, self.recording.frames)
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
    """A sample a line, with an optional first line of titles. An empty field is a gap."""

    def __init__(self, lines: Iterable[str], clock: str | None) -> None:
        rows = self._rows(lines)
        number, cells = next(rows, (0, []))
        if not cells:
            raise ValueError("there are no samples on standard input")
        titled = not all(is_number(cell) or cell in MISSING for cell in cells)
        titles = (
            [split_unit(cell) for cell in cells] if titled else [(name, "") for name in default_channels(len(cells))]
        )
        names = [name.lower() if len(name) == 1 else name for name, _ in titles]
        roles = [role_of(name) for name in names]
        if clock not in (None, "none"):
            roles[names.index(find_name(str(clock), names, "column"))] = TIME
        self.rows, self.width = rows if titled else chain([(number, cells)], rows), len(cells)
        self.columns = [k for k, role in enumerate(roles) if role is None]
        self.names, self.units = [names[k] for k in self.columns], [titles[k][1] for k in self.columns]
        self.clock = [roles.index(TIME)] if TIME in roles else []
        self.second = seconds_in(*titles[self.clock[0]]) if self.clock else 0.0
        self.held, self.count = deque[np.ndarray](), 0

    @staticmethod
    def _rows(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        for number, line in enumerate(lines, 1):
            line = line.strip(" \r\n\ufeff")
            if line and not line.startswith("#"):
                cells = (
                    re.split("[;\t]", line.replace(",", "."))
                    if re.search("[;\t]", line)
                    else line.split("," if "," in line else None)
                )
                yield number, [cell.strip(' "') for cell in cells]

    def _values(self, number: int, cells: list[str]) -> list[float]:
        if len(cells) != self.width:
            raise ValueError(f"line {number} has {len(cells)} values, but the first has {self.width}")
        try:
            return [np.nan if cells[k] in MISSING else float(cells[k]) for k in self.columns + self.clock]
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None

    def advance(self, samples: int) -> bool:
        block = [self._values(*row) for _, row in zip(range(samples), self.rows, strict=False)]
        if block:
            self.held.append(np.array(block))
        self.count += len(block)
        return bool(block)

    def since(self, start: int) -> Recording:
        values = np.concatenate(self.held)[start - self.count :]
        self.held = deque([values])
        rate = even_rate(values[:, -1] * self.second) if self.clock else None
        return Recording(from_columns(self.names, values, self.units), rate)
