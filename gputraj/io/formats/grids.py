"""A worksheet's cells, offered to the table reader as a text's would be. Its numbers never pass through text."""

import datetime
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import compute

from gputraj.io.formats.cells import MISSING, is_number
from gputraj.io.formats.sheets import COMMENT, Sheet, trimmed


class Merge(NamedTuple):
    """Cells of one column that show one value. All count from 0."""

    column: int
    top: int
    bottom: int


def spelt(cell: object) -> str:
    """A cell as Excel would save it in a CSV file, but with dates in ISO 8601."""
    if isinstance(cell, str):
        return " ".join(cell.split())
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float | int):
        return f"{cell:.0f}" if cell % 1 == 0 else f"{cell:.15g}"
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(cell, datetime.date | datetime.time):
        return str(cell)
    return "#N/A"  # one of Excel's errors


def _is_filled(row: list[Any]) -> bool:
    return type(row[-1]) is float or any(map(spelt, row))


def _texts(cells: Sequence[object]) -> pa.ChunkedArray:
    if datetime.datetime in set(map(type, cells)):  # midnight comes as a plain date
        cells = [f"{cell} 00:00:00" if type(cell) is datetime.date else cell for cell in cells]
    return pa.chunked_array([list(map(spelt, cells))], pa.string())


class Grid(Sheet):
    """Its `lines` are rows of cells, all of one length."""

    line_word = "row"

    def __init__(self, rows: list[list[Any]], merges: Sequence[Merge] = ()) -> None:
        self._rows = rows
        self._merges = merges
        self.lines = list(filter(_is_filled, rows))
        while self.lines and COMMENT.match("\t".join(self.cells(-1))):
            self.lines.pop()
        self.separator = "\t"
        self.decimal = None

    def text(self, rows: int | None = None) -> str:
        """All of it, or so many rows, as tab-separated text."""
        return "".join("\t".join(map(spelt, row)) + "\n" for row in self._rows[:rows])

    def line_number(self, row: int) -> int:
        return next(number for number, cells in enumerate(self._rows, 1) if cells is self.lines[row])

    def blank_run(self, start: int) -> int:
        if len(self._rows) - len(self.lines) < 3:
            return 0
        filled = [k for k, row in enumerate(self._rows[self.line_number(start) - 1 :]) if _is_filled(row)]
        return max((below - above - 1 for above, below in pairwise(filled)), default=0)

    def _split(self, row: int) -> list[str]:
        return list(map(spelt, self.lines[row]))

    def _fill_merges(self, start: int) -> None:
        """Below the header, a subject's name may be merged over all of its rows."""
        first = self.line_number(start) - 1
        for column, top, bottom in self._merges:
            if top >= first:
                for row in self._rows[top + 1 : bottom + 1]:
                    row[column] = self._rows[top][column]

    def _numbers(self, cells: Sequence[object], start: int, column: int) -> pa.ChunkedArray:
        try:
            return pa.chunked_array([cells], pa.float64())
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            pass
        # Only numbers that are stored as text have a decimal mark.
        numbers = [cell if isinstance(cell, float | int) else None for cell in cells]
        texts = [spelt(cell) if number is None else "" for cell, number in zip(cells, numbers, strict=True)]
        sample = list(filter(None, texts))
        decimal = self._mark_among(list(filter(is_number, sample[:: max(len(sample) // 200, 1)])))
        parsed = self._as_numbers(trimmed(pa.chunked_array([texts]), MISSING), decimal, start, column)
        return compute.coalesce(pa.chunked_array([numbers], pa.float64()), parsed)

    def arrays(
        self, start: int, stop: int, width: int, texts: Collection[int] = (), ragged: bool = False
    ) -> list[pa.ChunkedArray]:
        if start >= stop:
            raise ValueError("it has no rows of numbers")
        self._fill_merges(start)
        rows = self.lines[start:stop]
        columns = [[row[k] for row in rows] for k in range(len(rows[0]))]
        for k, cells in enumerate(columns[width:], width):
            if filled := [row for row, cell in enumerate(cells) if spelt(cell)]:
                raise ValueError(f"{self.place(start + filled[0])} has a value in column {k + 1}, which has no title")
        return [
            _texts(cells) if k in texts else self._numbers(cells, start, k) for k, cells in enumerate(columns[:width])
        ]
