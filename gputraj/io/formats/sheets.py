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

MISSING = ["", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "na", "#N/A", "null", "NULL", "None", "?", "-"]
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf", re.IGNORECASE)
_GROUPED = {
    ".": r"^[-+]?[1-9]\d{0,2}([,' \x{a0}\x{202f}]\d{3})+(\.\d*)?$",
    ",": r"^[-+]?[1-9]\d{0,2}([.' \x{a0}\x{202f}]\d{3})+(,\d*)?$",
}
_BLANK = ' \t,;|"\x1a'
_STRETCH = 2**16
LONG_FILE = 32 * _STRETCH
_QUOTED = re.compile(r'"[^"]*"')


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def header_number(cell: str, what: str) -> float:
    try:
        if np.isfinite(value := float(cell.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f"its {what} is {cell!r}, not a number")


def text_of(path: Path, errors: str = "strict") -> str:
    try:
        return path.read_text("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def _trimmed(cells: pa.ChunkedArray, empty: list[str]) -> pa.ChunkedArray:
    cells = compute.utf8_trim(cells, ' \t\u00a0"')
    return compute.if_else(compute.is_in(cells, pa.array(empty)), None, cells)


class Sheet:
    """A file's rows, without the empty ones and the comments.

    Makers' exports are read with `errors="replace"`, since their headers hold paths in any encoding.
    """

    def __init__(self, path: Path, errors: str = "strict") -> None:
        self._take(text_of(path, errors))

    def _take(self, text: str) -> None:
        self.whole = text.endswith("\n")
        self._all = text.split("\n")
        self.lines = [line for line in self._all if line.strip(_BLANK)]
        while self.lines and re.match(r"#(\s|#|[^,;\t]*$)", self.lines[-1]):  # a comment, not an id such as #3
            self.lines.pop()
        if not self.lines:
            raise ValueError("it is empty")
        step = max(len(self.lines) // 40, 1)
        sample = [_QUOTED.sub("", line).strip(" ") for line in self.lines[len(self.lines) // 2 :: step]]
        shares = {mark: sum(mark in line for line in sample) / len(sample) for mark in "\t;|, "}
        self.separator = next((mark for mark, share in shares.items() if share > 0.6), ";")

    def line_number(self, row: int) -> int:
        return next(k for k, line in enumerate(self._all, 1) if line.startswith(self.lines[row]))

    def blank_run(self, start: int) -> int:
        """The most rows of nothing but separators that follow one another between the rows from `start` on."""
        if len(self._all) - len(self.lines) < 3:
            return 0
        marks = "".join(
            "d" if line.strip(_BLANK) else "b" * bool(line.strip(" ")) for line in self._all[self.line_number(start) :]
        )
        return max(map(len, marks.rstrip("b").split("d")))

    def cells(self, row: int) -> list[str]:
        """A row's cells, trimmed, without the empty ones at its end."""
        if row >= len(self.lines):
            raise ValueError("it ends within its header")
        try:
            cells = [
                cell.strip()
                for cell in next(
                    csv.reader([self.lines[row].strip(" ")], delimiter=self.separator, skipinitialspace=True)
                )
            ]
        except csv.Error as error:
            raise ValueError(f"line {self.line_number(row)}: {error}") from None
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
        mark, lines = self.separator, self.lines[start:stop]
        if mark == " ":
            lines = [" ".join(line.split()) for line in lines]
        counts = np.array([(_QUOTED.sub("", line) if '"' in line else line).count(mark) + 1 for line in lines])
        last_is_short = counts[-1] < min(width, counts[:-1].min(initial=width) if self.whole else width)
        if last_is_short and stop == len(self.lines) and not ragged:
            raise ValueError(f"it is cut off in the middle of its last row, which has {counts[-1]} of {width} values")
        if np.maximum(width - counts, 0).sum() > 2**24 + 20 * counts.sum():
            raise ValueError(f"its rows have far fewer than the {width} values that its header announces")
        for row in np.flatnonzero(counts != width).tolist():
            if counts[row] > width:
                lines[row], *extra = lines[row].rsplit(mark, counts[row] - width)
                if "".join(extra).strip(' "'):
                    raise ValueError(
                        f"line {self.line_number(start + row)} has {counts[row]} values, but there are {width} columns"
                    )
            elif mark == " " and not ragged:
                raise ValueError(
                    f"line {self.line_number(start + row)} has {counts[row]} values, but there are {width} columns"
                )
            else:
                lines[row] += mark * (width - counts[row])
        return lines

    def _decimal_mark(self, body: str, start: int, stop: int, texts: Collection[int]) -> str:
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
        votes = {
            max(".,", key=cell.rfind)
            for cell in cells
            if re.search("[.,]", cell) and not re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,]\d{3}|(,\d{3})+|(\.\d{3})+)", cell)
        }
        if len(votes) == 1:
            return votes.pop()
        commas = [cell for cell in cells if "," in cell]
        if not commas or votes:
            return "."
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
        """Rows as columns of float64, with nulls where empty; those numbered in `texts` as strings."""
        if start >= stop:
            raise ValueError("it has no rows of numbers")
        body = "\n".join(self._fitted(start, stop, width, ragged))
        decimal, content = self._decimal_mark(body, start, stop, texts), pa.py_buffer(body.encode() + b"\n")
        reading = {"use_threads": False, "block_size": min(len(content) + 1, 2**30)}
        try:
            table = self._parse(content, width, texts, decimal, **reading)
        except pa.ArrowInvalid:
            table = self._parse(content, width, range(width), decimal, **reading)
        columns = []
        for k, column in enumerate(table.columns):
            if k in texts:
                column = _trimmed(column, [""])
            elif column.type == pa.string():
                column = self._as_numbers(_trimmed(column, MISSING), decimal, start, k)
            columns.append(column)
        return columns

    def columns(
        self, start: int, stop: int, width: int, texts: Collection[int] = (), ragged: bool = False
    ) -> list[np.ndarray]:
        """`arrays`, with NaN or None where empty."""
        return [column.to_numpy() for column in self.arrays(start, stop, width, texts, ragged)]

    def _as_numbers(self, cells: pa.ChunkedArray, decimal: str, start: int, column: int) -> pa.ChunkedArray:
        plain = compute.replace_substring(cells, "\u2212", "-")
        ungrouped = compute.replace_substring_regex(plain, rf"[^-+\d{decimal}]", "")
        plain = compute.if_else(compute.match_substring_regex(plain, _GROUPED[decimal]), ungrouped, plain)
        good = compute.match_substring_regex(
            plain, rf"(?i)^[-+]?((\d+[{decimal}]?\d*|[{decimal}]\d+)(e[-+]?\d+)?|inf)$"
        )
        if (row := compute.index(good, False).as_py()) >= 0:
            raise ValueError(
                f"line {self.line_number(start + row)}, column {column + 1} has {cells[row].as_py()!r} where a number "
                "belongs"
            )
        return compute.replace_substring(plain, decimal, ".").cast(pa.float64())

    def numbers(self, start: int, stop: int, width: int, ragged: bool = False) -> np.ndarray:
        return np.array(self.columns(start, stop, width, (), ragged)).T

    def require_whole(self, found: int, claimed: int | None) -> None:
        """Too few rows, and no end to the last one: its last number may have lost digits."""
        if claimed is not None and found < claimed and not self.whole:
            raise ValueError(f"it is cut off in the middle of frame {found} of {claimed}")


class LongSheet(Sheet):
    """Some stretches of a large file. Its rows go straight to PyArrow, which raises if any is irregular."""

    def __init__(self, path: Path) -> None:
        self.path, stretches = path, []
        with path.open("rb") as file:
            for place in np.linspace(0, path.stat().st_size - _STRETCH, 16).astype(np.int64):
                file.seek(place)
                stretch = file.read(_STRETCH)
                stretches.append(stretch[stretch.find(b"\n") + 1 if place else 0 : stretch.rfind(b"\n") + 1])
        self._take(b"".join(stretches).decode("utf-8-sig").replace("\r\n", "\n"))

    def arrays(
        self, start: int, stop: int, width: int, texts: Collection[int] = (), ragged: bool = False
    ) -> list[pa.ChunkedArray]:
        decimal = self._decimal_mark("\n".join(self.lines[start:]), start, stop, texts)
        table = self._parse(self.path, width, texts, decimal, skip_rows=self.line_number(start) - 1)
        columns = [_trimmed(column, [""]) if k in texts else column for k, column in enumerate(table.columns)]
        if (
            all(column.null_count for column in columns)
            and compute.any(reduce(compute.and_, map(compute.is_null, columns))).as_py()
        ):
            raise ValueError("a row is empty, or all gaps")
        return columns


def on_frames(frames: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, int]:
    """Rows placed by their frame numbers, so that a missing row is a gap. Also gives the first number."""
    if not (np.abs(frames) < 2**53).all() or (frames % 1).any():
        raise ValueError("a row has no whole frame number")
    order = np.argsort(frames, kind="stable")
    steps = np.diff(frames[order]).astype(np.int64)
    if not steps.all():
        raise ValueError(f"frame {frames[order][steps.argmin()]:.0f} comes twice")
    places = np.append(0, np.cumsum(steps // max(np.gcd.reduce(steps), 1)))
    if (places[order] == np.arange(len(order))).all() and places[-1] == len(order) - 1:
        return values, int(frames[0])
    if places[-1] > max(10 * len(frames), 2**24 // max(values.shape[1], 1)):
        raise ValueError(f"its {len(frames)} rows are spread over {places[-1] + 1:,} frames")
    placed = np.full((places[-1] + 1, values.shape[1]), np.nan)
    placed[places] = values[order]
    return placed, int(frames[order[0]])


def even_rate(times: np.ndarray) -> float | None:
    """The rate of times that are evenly spaced but for rounding."""
    if len(times) < 2 or not times[-1] > times[0] or not np.isfinite(times).all():
        return None
    step = (times[-1] - times[0]) / (len(times) - 1)
    return float(f"{1 / step:.6g}") if np.abs(np.diff(times) - step).max() <= 0.26 * step else None


def padded(cells: Sequence[str], width: int) -> list[str]:
    return [*cells, *[""] * width][:width]
