"""A plain table's columns, with their names, units and types: for recordings, study tables, ratings and streams."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from gputraj.data.names import ID, LABEL, PART_OF_ID, name_role, split_unit
from gputraj.data.recording import folded
from gputraj.io.formats.cells import GROUPED, MISSING, decimal_mark_in, is_number
from gputraj.io.formats.headers import HEADER_ROWS, Header, find_header
from gputraj.io.formats.sheets import LONG_FILE, LongSheet, Sheet, trimmed

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d{1,2})?")
_SUMMARIES = ("total", "totals", "sum", "mean", "average")


@dataclass
class Table:
    """Columns by name. A column with no title is named by its place, such as `column 1`."""

    columns: dict[str, pd.Series]
    titles: dict[str, str]  # as the file spells them
    units: dict[str, str]
    headerless: bool = False
    stacked: bool = False  # whether several rows of titles were joined
    rate: float | None = None  # if the header states it
    caption: str = ""  # the lines above the data
    blank_run: int = 0  # the most empty rows that follow one another

    @classmethod
    def of(cls, titles: Sequence[str], columns: Sequence[pd.Series]) -> "Table":
        """With no titles, the columns are c0, c1, ... Names that have a role are put in lower case."""
        table = cls({}, {}, {}, headerless=not titles)
        titles = titles or [f"c{k}" for k in range(len(columns))]
        stems = Counter(split_unit(title)[0].lower() for title in titles)
        for place, (title, column) in enumerate(zip(titles, columns, strict=True), 1):
            name, unit = split_unit(title)
            if stems[name.lower()] > 1:
                name = title
            if name_role(title) or len(name) == 1:
                name = name.lower()
            name = name or f"column {place}"
            if name in table.columns:
                raise ValueError(f"it has two columns named {name!r}")
            table.columns[name] = column
            table.titles[name] = title
            table.units[name] = unit
        return table

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))


def _with_decimal_points(texts: list[str], separator: str) -> list[str]:
    """Numbers without their thousands marks. A column whose commas could be either, as in `1,071`, is left as it is."""
    marked = [text for text in texts if re.search("[,' \u00a0\u202f]", text)]
    if not marked:
        return texts
    marks = set(filter(None, map(decimal_mark_in, texts)))
    if not marks and separator == ";":
        marks = {","}
    if len(marks) != 1:
        return texts
    decimal = marks.pop()
    plain = [re.sub(rf"[^-+\d{decimal}]", "", text) if re.match(GROUPED[decimal], text) else text for text in texts]
    return [text.replace(",", ".") for text in plain] if decimal == "," else plain


def typed(texts: np.ndarray, is_id: bool = False, separator: str = ",") -> pd.Series:
    """Text as numbers if that loses nothing. `007` stays text, and so do ids such as `1.1` and `1.10`, or `NA`."""
    known = [text for text in dict.fromkeys(texts) if text is not None and (is_id or text not in MISSING)]
    if known and all(map(_WHOLE.fullmatch, known)):
        wholes = list(map(dict(zip(known, map(int, known), strict=True)).get, texts))
        return pd.Series(wholes, dtype="Int64" if None in wholes else "int64")
    if known and all(map(is_number, known)):
        spellings = _with_decimal_points(known, separator)
        if all(map(_DECIMAL.fullmatch, spellings)):
            values = dict(zip(known, map(float, spellings), strict=True))
            if not is_id or len(set(values.values())) == len(values):
                return pd.Series([values.get(text, np.nan) for text in texts])
    return pd.Series(texts)


def _typed_column(texts: pa.ChunkedArray, title: str, separator: str) -> pd.Series:
    """Each different text is looked at once. Ids and labels come in long runs, which are quick to find."""
    runs = compute.run_end_encode(texts).chunks
    counts = np.concatenate([np.diff(chunk.run_ends.to_numpy(), prepend=0) for chunk in runs])
    firsts = trimmed(pa.chunked_array([chunk.values for chunk in runs]), [""])
    coded = firsts.dictionary_encode(null_encoding="encode").combine_chunks()
    is_id = name_role(title) in (ID, PART_OF_ID)
    values = typed(coded.dictionary.to_numpy(zero_copy_only=False), is_id, separator)
    by_run = values.array.take(coded.indices.to_numpy())
    return pd.Series(by_run.repeat(counts), dtype=values.dtype, copy=False)


def _refuse_summary(sheet: Sheet) -> None:
    before, last = ("".join(sheet.cells(row)[:1]).casefold() for row in (len(sheet.lines) - 2, -1))
    if last != before and last.strip(": ") in _SUMMARIES:
        raise ValueError(f"its last row, {last!r}, sums up the others; remove it")


def parse_columns(sheet: Sheet, header: Header, width: int, texts: Collection[int]) -> list[pd.Series]:
    """The rows from the header's start on. The columns numbered in `texts` are read as text first."""
    arrays = sheet.arrays(header.start, len(sheet.lines), width, texts)
    return [
        _typed_column(array, "".join(header.titles[k : k + 1]), sheet.separator)
        if k in texts
        else pd.Series(array.to_numpy(), copy=False)
        for k, array in enumerate(arrays)
    ]


def text_columns(sheet: Sheet, header: Header, width: int, as_text: Collection[str]) -> set[int]:
    """Ids are read as text first, so that `007` stays apart from `7`; but not measurements with an id's name."""
    texts = set(range(width)) - header.numeric
    asked = set(map(folded, as_text))
    first_rows = None
    for column, title in enumerate(header.titles):
        if folded(title) in asked:
            texts.add(column)
        elif name_role(title) in (ID, PART_OF_ID, LABEL):
            first_rows = first_rows or [sheet.cells(row) for row in range(header.start, len(sheet.lines))[:HEADER_ROWS]]
            fractions = {cell for cells in first_rows for cell in cells[column : column + 1] if re.search("[.,]", cell)}
            if 4 * len(fractions) <= len(first_rows):
                texts.add(column)
    return texts


def width_of(sheet: Sheet, header: Header) -> int:
    if header.titles:
        return len(header.titles)
    return max(len(sheet.cells(row)) for row in range(header.start, len(sheet.lines))[:HEADER_ROWS])


def table_of(sheet: Sheet, header: Header, as_text: Collection[str] = ()) -> Table:
    _refuse_summary(sheet)
    if header.titles:  # files that were joined repeat their header
        last_titles = sheet.lines[header.start - 1]
        sheet.lines[header.start :] = [line for line in sheet.lines[header.start :] if line != last_titles]
    width = width_of(sheet, header)
    columns = parse_columns(sheet, header, width, text_columns(sheet, header, width, as_text))
    table = Table.of(header.titles, columns)
    table.stacked = header.stacked
    table.rate = header.rate
    table.caption = header.caption
    table.blank_run = sheet.blank_run(header.start)
    for name, title in table.titles.items():
        if (not title or table.headerless) and table.columns[name].isna().all():
            del table.columns[name]
    return table


def read_columns(path: Path, as_text: Collection[str] = ()) -> Table:
    if path.stat().st_size > LONG_FILE:
        with suppress(ValueError):  # the line-by-line way mends what is irregular, or names it
            long = LongSheet(path)
            return table_of(long, find_header(long), as_text)
    sheet = Sheet.of(path)
    return table_of(sheet, find_header(sheet), as_text)
