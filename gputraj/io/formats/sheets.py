"""Delimited text, however a spreadsheet saved it. PyArrow parses the rows."""

import csv
import re
from collections.abc import Collection, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from gputraj.io.formats.cells import GROUPED, MISSING, decimal_mark_in, is_number, text_of

_BLANK = ' \t,;|"\x1a'
_STRETCH = 2**16
LONG_FILE = 32 * _STRETCH
MOST_COLUMNS = 20_000
_QUOTED = re.compile(r'"[^"]*"')
_QUOTED_CELL = re.compile(r'(?<![^,;\t\n])"(?:[^"]|""){0,2000}+"(?![^,;\t\n])')
COMMENT = re.compile(r"#(\s|#|[^,;\t]*$)")  # not an id such as #3


def trimmed(cells: pa.ChunkedArray, empty: list[str]) -> pa.ChunkedArray:
    cells = compute.utf8_trim(cells, ' \t\u00a0"')
    return compute.if_else(compute.is_in(cells, pa.array(empty)), None, cells)


def separator_of(lines: Sequence[str]) -> str:
    """The mark that most of the later lines hold."""
    step = max(len(lines) // 40, 1)
    sample = [_QUOTED.sub("", line).strip(" ") for line in lines[len(lines) // 2 :: step]]
    for mark in "\t;|, ":
        if sum(mark in line for line in sample) > 0.6 * len(sample):
            return mark
    if len(lines) == 2 and "," in lines[0]:  # too few to tell a short row from decimal commas
        return ","
    return ";"


def is_blank(line: str) -> bool:
    return not line.strip(_BLANK)


def require_few_columns(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"it has {width:,} columns, over the limit of {MOST_COLUMNS:,}; if each row is a series, save it as a "
            "NumPy array, or give the format ucr"
        )


class Sheet:
    """A text's rows, without the empty ones and the comments at its end."""

    line_word = "line"

    def __init__(self, text: str, first_line: int = 1) -> None:
        self.whole = text.endswith("\n")
        self._all = text.split("\n")
        if '"' in text and any(line.count('"') % 2 for line in self._all):  # a quoted cell may hold line breaks
            self._all = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text).split("\n")
        self._first_line = first_line
        self.lines: list[Any] = [line for line in self._all if line.strip(_BLANK)]
        while self.lines and COMMENT.match(self.lines[-1]):
            self.lines.pop()
        if not self.lines:
            raise ValueError("it is empty")
        self.separator = separator_of(self.lines)
        self.decimal: str | None = None  # known once a cell has shown it

    @classmethod
    def of(cls, path: Path) -> "Sheet":
        return cls(text_of(path))

    def continued(self, text: str, first_line: int) -> "Sheet":
        """More rows of the same table, which start at that line."""
        sheet = Sheet(text, first_line)
        sheet.separator = self.separator
        sheet.decimal = self.decimal
        return sheet

    def line_number(self, row: int) -> int:
        wanted = self.lines[row]
        numbered = enumerate(self._all, self._first_line)
        return next((number for number, line in numbered if line.startswith(wanted)), self._first_line + row)

    def place(self, row: int) -> str:
        """Where users find a row, such as "line 12"."""
        return f"{self.line_word} {self.line_number(row)}"

    def blank_run(self, start: int) -> int:
        """The most rows of nothing but separators that follow one another between the rows from `start` on."""
        if len(self._all) - len(self.lines) < 3:
            return 0
        longest = 0
        run = 0
        for line in self._all[self.line_number(start) :]:
            if line.strip(_BLANK):
                longest = max(longest, run)
                run = 0
            elif line.strip(" "):
                run += 1
        return longest

    def _split(self, row: int) -> list[str]:
        line = self.lines[row].strip(" ")
        quote = "'" if line.startswith("'") and line.endswith("'") else '"'
        try:
            return next(csv.reader([line], delimiter=self.separator, quotechar=quote, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(f"line {self.line_number(row)}: {error}") from None

    def cells(self, row: int) -> list[str]:
        """A row's cells, trimmed, without the empty ones at its end."""
        if row >= len(self.lines):
            raise ValueError("it ends within its header")
        cells = [cell.strip() for cell in self._split(row)]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def find(self, first_cell: str, within: int = 60) -> int:
        """The first row that starts with this text, in any case."""
        for row, line in enumerate(self.lines[:within]):
            if line.lstrip(' \t,;"').casefold().startswith(first_cell.casefold()):
                return row
        raise ValueError(f"its header has no {first_cell} row")

    def _fitted(self, start: int, stop: int, width: int, ragged: bool) -> list[str]:
        """The rows, each with `width` fields. Writers may leave out empty fields at the end, or add some."""
        mark = self.separator
        lines = self.lines[start:stop]
        if mark == " ":
            lines = [" ".join(line.split()) for line in lines]
        counts = np.array([(_QUOTED.sub("", line) if '"' in line else line).count(mark) + 1 for line in lines])
        expected = counts[:-1].min(initial=width) if self.whole else width
        if counts[-1] < expected and stop == len(self.lines) and not ragged:
            raise ValueError(f"it is cut off: line {self.line_number(stop - 1)} has {counts[-1]} of {width} values")
        if np.maximum(width - counts, 0).sum() > 2**24 + 20 * counts.sum():
            raise ValueError(f"its rows have far fewer than the {width} values that its header announces")
        for row in np.flatnonzero(counts != width).tolist():
            if counts[row] > width:
                lines[row], *extra = lines[row].rsplit(mark, counts[row] - width)
                fits = not "".join(extra).strip(' "')
            else:
                lines[row] += mark * (width - counts[row])
                fits = ragged or mark != " "  # spaces do not show which field is the empty one
            if not fits:
                raise ValueError(
                    f"line {self.line_number(start + row)} has {counts[row]} values, but there are {width} columns"
                )
        return lines

    def _require_closed_quotes(self, start: int, stop: int) -> None:
        """An open one would swallow the rows after it. A quote within a cell, as for inches, opens nothing."""
        for row in range(start, stop):
            line = self.lines[row]
            if line.count('"') % 2 and self.separator + '"' in _QUOTED.sub("", self.separator + line):
                raise ValueError(f"line {self.line_number(row)} opens a quotation mark and does not close it")

    def _decimal_mark(self, body: str, start: int, stop: int, texts: Collection[int]) -> str:
        if self.decimal:
            return self.decimal
        if "," not in body or (self.separator == "," and '"' not in body):
            return "."
        rows: Sequence[int] = range(start, stop)
        if self.separator != ",":  # decimals may be rare
            rows = [row for row in rows if re.search(r"\d,\d", self.lines[row])] or rows
        cells = [
            cell
            for row in rows[:: max(len(rows) // 200, 1)]
            for k, cell in enumerate(self.cells(row))
            if k not in texts and is_number(cell)
        ]
        return self._mark_among(cells)

    def _mark_among(self, cells: list[str]) -> str:
        """The decimal mark of these numbers."""
        votes = set(filter(None, map(decimal_mark_in, cells)))
        if len(votes) == 1:
            self.decimal = votes.pop()
            return self.decimal
        commas = [cell for cell in cells if "," in cell]
        if not commas or votes:
            return "."
        if self.decimal:
            return self.decimal
        if self.separator == ";":
            return ","
        raise ValueError(f"in {commas[0]!r}, the comma could mark decimals or thousands; save it with decimal points")

    def _parse(self, source: Any, width: int, texts: Collection[int], decimal: str, **reading: Any) -> pa.Table:
        types = {str(k): pa.string() if k in texts else pa.float64() for k in range(width)}
        return arrow_csv.read_csv(
            source,
            arrow_csv.ReadOptions(column_names=list(types), **reading),
            arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=width > 1),
            arrow_csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=decimal),
        )

    def arrays(
        self, start: int, stop: int, width: int, texts: Collection[int] = (), ragged: bool = False
    ) -> list[pa.ChunkedArray]:
        """Rows as columns of float64, with nulls where empty; those numbered in `texts` as untrimmed strings."""
        if start >= stop:
            raise ValueError("it has no rows of numbers")
        body = "\n".join(self._fitted(start, stop, width, ragged))
        if '"' in body:
            self._require_closed_quotes(start, stop)
        decimal = self._decimal_mark(body, start, stop, texts)
        content = pa.py_buffer(body.encode() + b"\n")
        reading = {"use_threads": False, "block_size": min(len(content) + 1, 2**30)}
        try:
            table = self._parse(content, width, texts, decimal, **reading)
        except pa.ArrowInvalid:
            table = self._parse(content, width, range(width), decimal, **reading)
        columns = []
        for k, column in enumerate(table.columns):
            if k not in texts and column.type == pa.string():
                column = self._as_numbers(trimmed(column, MISSING), decimal, start, k)
            columns.append(column)
        return columns

    def columns(
        self, start: int, stop: int, width: int, texts: Collection[int] = (), ragged: bool = False
    ) -> list[np.ndarray]:
        """`arrays`, with NaN or None where empty."""
        arrays = self.arrays(start, stop, width, texts, ragged)
        return [(trimmed(array, [""]) if k in texts else array).to_numpy() for k, array in enumerate(arrays)]

    def _as_numbers(self, cells: pa.ChunkedArray, decimal: str, start: int, column: int) -> pa.ChunkedArray:
        plain = compute.replace_substring(cells, "\u2212", "-")
        ungrouped = compute.replace_substring_regex(plain, rf"[^-+\d{decimal}]", "")
        plain = compute.if_else(compute.match_substring_regex(plain, GROUPED[decimal]), ungrouped, plain)
        good = compute.match_substring_regex(
            plain, rf"(?i)^[-+]?((\d+[{decimal}]?\d*|[{decimal}]\d+)(e[-+]?\d+)?|inf)$"
        )
        row = compute.index(good, False).as_py()
        if row >= 0:
            raise ValueError(
                f"{self.place(start + row)}, column {column + 1} has {cells[row].as_py()!r} where a number belongs"
            )
        return compute.replace_substring(plain, decimal, ".").cast(pa.float64())

    def numbers(self, start: int, stop: int, width: int, ragged: bool = False) -> np.ndarray:
        require_few_columns(width)
        return np.array(self.columns(start, stop, width, (), ragged)).T

    def require_whole(self, found: int, claimed: int | None) -> None:
        """Too few rows, and no end to the last one: its last number may have lost digits."""
        if claimed is not None and found < claimed and not self.whole:
            raise ValueError(f"it is cut off in the middle of frame {found} of {claimed}")


class LongSheet(Sheet):
    """Some stretches of a large UTF-8 file. Its rows go straight to PyArrow, which raises if any is irregular."""

    def __init__(self, path: Path) -> None:
        self.path = path
        stretches = []
        with path.open("rb") as file:
            for place in np.linspace(0, path.stat().st_size - _STRETCH, 16).astype(np.int64):
                file.seek(place)
                stretch = file.read(_STRETCH)
                first_whole_line = stretch.find(b"\n") + 1 if place else 0
                stretches.append(stretch[first_whole_line : stretch.rfind(b"\n") + 1])
        if not all(stretches):
            raise ValueError("its rows are longer than a stretch")
        super().__init__(b"".join(stretches).decode("utf-8-sig").replace("\r\n", "\n"))

    def arrays(
        self, start: int, stop: int, width: int, texts: Collection[int] = (), ragged: bool = False
    ) -> list[pa.ChunkedArray]:
        decimal = self._decimal_mark("\n".join(self.lines[start:]), start, stop, texts)
        table = self._parse(self.path, width, texts, decimal, skip_rows=self.line_number(start) - 1)
        if all(column.null_count for k, column in enumerate(table.columns) if k not in texts):
            cells = [trimmed(column, [""]) if k in texts else column for k, column in enumerate(table.columns)]
            empty = reduce(compute.and_, map(compute.is_null, cells))
            if compute.any(empty).as_py():
                raise ValueError("a row is empty, or all gaps")
        return table.columns
