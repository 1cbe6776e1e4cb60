"""Finding a plain table's header, and reading its columns."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from gputraj.data.units import is_unit
from gputraj.io.formats.roles import ID, LABEL, PART_OF_ID, role_of, typed
from gputraj.io.formats.sheets import LONG_FILE, MISSING, LongSheet, Sheet, is_number, padded

_HEADER_ROWS = 100


def _layout(sheet: Sheet) -> tuple[list[str], int, set[int]]:
    """The titles (none if there is no header), the first row of data, and the columns of numbers."""
    count = len(sheet.lines)
    sample = [sheet.cells(row) for row in range(count // 2, count, max(count // 100, 1))]
    width = max(map(len, sample))
    columns = zip(*(padded(cells, width) for cells in sample), strict=True)
    numeric = {
        k
        for k, cells in enumerate(columns)
        if 2 * sum(map(is_number, cells)) >= sum(c not in MISSING for c in cells) > 0
    }
    if not numeric:
        raise ValueError("it has no columns of numbers")
    head = [padded(cells := sheet.cells(row), max(width, len(cells))) for row in range(min(count, _HEADER_ROWS))]
    words = [sum(cells[k] not in MISSING and not is_number(cells[k]) for k in numeric) for cells in head]
    numbers = [sum(is_number(cells[k]) for k in numeric) for cells in head]
    # Only the first title may be empty, as over the index that pandas writes.
    headers = [row for row in range(len(head)) if words[row] and words[row] >= len(numeric) - (not head[row][0])]
    if not headers:
        counted = [str(k) for k in range(width)]
        if width > 1 and head[0] in (counted, ["", *counted[:-1]]) and any("." in cell for cell in sample[-1]):
            return ["" if not cell else f"c{cell}" for cell in head[0]], 1, numeric
        start = next((row for row in range(len(head)) if numbers[row] and not words[row]), 0)
        if start and all(head[start - 1][1:]) and width > 2:
            if any("." in cell and len(cell) > 5 for cell in head[start - 1] if is_number(cell)):
                return [], start - 1, numeric  # measurements with a bad cell, not titles such as label, 1, 2, 3
            return head[start - 1], start, numeric
        above = [cell for cell in head[start - 1] if cell] if start else []
        if len(above) == width - 1 > 1 and not any(map(is_number, above)):
            raise ValueError(
                f"its header has {len(above)} titles, but there are rows of {width} values; give each column a title"
            )
        return [], start, numeric
    row = headers[0]

    def units(row: int) -> bool:
        return not numbers[row] and any(map(is_unit, head[row])) and all(len(c) < 9 or is_unit(c) for c in head[row])

    while row + 1 in headers and not units(row + 1) and head[row + 1] != head[row]:
        if len(set(head[row])) < len(head[row]):
            raise ValueError("it has two rows of titles; join them into one, such as heel_x")
        row += 1
    if row + 1 < len(head) and units(row + 1) and sum(map(is_unit, head[row + 1])) > sum(map(is_unit, head[row])):
        pairs = zip(head[row], padded(head[row + 1], len(head[row])), strict=True)
        return [f"{title} ({unit.strip('[]()')})" if unit else title for title, unit in pairs], row + 2, numeric
    return head[row], row + 1, numeric


def read_columns(path: Path, as_text: tuple[str, ...] = ()) -> pd.DataFrame:
    """A table whose titles are its header's, or numbers if it has none. Ids and labels are read as text first."""
    if path.stat().st_size > LONG_FILE:
        with suppress(ValueError):  # the line-by-line way mends what is irregular, or names it
            return _columns(LongSheet(path), as_text)
    return _columns(Sheet(path), as_text)


def _typed(texts: Any) -> pd.Series:
    coded = texts.dictionary_encode(null_encoding="encode").combine_chunks()
    return typed(coded.dictionary.to_numpy(zero_copy_only=False)).take(coded.indices.to_numpy()).reset_index(drop=True)


def _columns(sheet: Sheet, as_text: tuple[str, ...]) -> pd.DataFrame:
    titles, start, numeric = _layout(sheet)
    before, last = ("".join(sheet.cells(row)[:1]).casefold() for row in (len(sheet.lines) - 2, -1))
    if last != before and last.strip(": ") in ("total", "totals", "sum", "mean", "average"):
        raise ValueError(f"its last row, {last!r}, sums up the others; remove it")
    if titles:  # a value with no field above it is an error, and files that were joined repeat their header
        header = sheet.lines[start - 1]
        titles = titles[: len(header.split()) if sheet.separator == " " else header.count(sheet.separator) + 1]
        sheet.lines[start:] = [line for line in sheet.lines[start:] if line != header]
    width = len(titles) or max(len(sheet.cells(row)) for row in range(start, len(sheet.lines))[:_HEADER_ROWS])
    named = {k for k, title in enumerate(titles) if title in as_text or role_of(title) in (ID, PART_OF_ID, LABEL)}
    texts = set(range(width)) - numeric | named
    columns = sheet.arrays(start, len(sheet.lines), width, texts)
    table = pd.DataFrame(
        {k: _typed(column) if k in texts else column.to_numpy() for k, column in enumerate(columns)}, copy=False
    )
    table = table.set_axis(titles, axis=1) if titles else table
    table.attrs["blank_run"] = sheet.blank_run(start)
    return table.loc[:, [title != "" or table.iloc[:, k].notna().any() for k, title in enumerate(table)]]
