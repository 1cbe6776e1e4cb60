"""Where a plain table's header is, and one title for each column from all of its rows."""

import re
from itertools import islice
from typing import NamedTuple

from gputraj.data.names import name_role, split_unit
from gputraj.data.recording import stem_and_axis
from gputraj.data.units import is_unit, standard
from gputraj.io.formats.cells import MISSING, header_number, is_number, is_word, padded
from gputraj.io.formats.sheets import Sheet, require_few_columns

HEADER_ROWS = 100
_AXES = ("x", "y", "z")
_COMMENT_MARK = re.compile(r"^(#+|%|//)\s*")
_COORDINATE = re.compile(r"(.*[ ._:-])?[xyz]", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"[\[(].*[\])]|\S{1,4}/\S{1,4}|N|N\.?mm?|W|[mµu]?V|k?g|%|px|-")
_STATED_RATE = re.compile(
    r"(?:sampl\w*|update|output|frame|data)[ _]?(?:rate|freq\w*)(?:\W+hz)?\W+(\d+(?:[.,]\d+)?) ?(k?)", re.IGNORECASE
)


class Header(NamedTuple):
    titles: list[str]  # none if the table has no header
    start: int  # the first row of data
    numeric: set[int]  # the columns that hold numbers
    stacked: bool = False  # whether several rows of titles were joined
    rate: float | None = None  # if a line above the titles states it
    caption: str = ""  # the lines above the data


def _are_mostly_numbers(cells: list[str]) -> bool:
    half = (len(cells) + 1) // 2
    return len(list(islice(filter(is_number, cells), half))) == half


def _numeric_columns(sample: list[list[str]]) -> tuple[set[int], set[int]]:
    """The columns that hold mostly numbers, and those that hold nothing."""
    numeric = set()
    empty = set()
    missing = set(MISSING)
    for column, cells in enumerate(zip(*sample, strict=True)):
        filled = [cell for cell in cells if cell not in missing]
        if not filled:
            empty.add(column)
        elif _are_mostly_numbers(filled):
            numeric.add(column)
    return numeric, empty


def is_units(cells: list[str]) -> bool:
    """Whether a row gives units, with a dash for none."""
    filled = [cell for cell in cells if cell]
    units = [cell for cell in filled if is_unit(cell) or _OTHER_UNIT.fullmatch(cell)]
    if any(map(is_number, filled)):
        return False
    return 2 * len(units) >= len(filled) > 0 and not any(cell.lower() in _AXES for cell in filled)


def _are_distinct(titles: list[str], numeric: set[int]) -> bool:
    """Only the first title may be empty, as over the index that pandas writes."""
    filled = [title for title in titles if title]
    return all(titles[column] for column in numeric if column) and len(set(filled)) == len(filled)


def _spread(upper: list[str], lower: list[str], separator: str) -> list[str]:
    """A row of group names, with a name over each column of its group; merged cells name only the first."""
    filled = [cell for cell in upper if cell]
    if separator == " " and len(filled) < len(lower):  # spaces keep no empty cells, so the axes must tell
        starts = [k for k, title in enumerate(lower) if title.lower() not in ("y", "z")]
        if len(starts) >= len(filled):
            placed = dict(zip(reversed(starts), reversed(filled), strict=False))
            upper = [placed.get(k, "") for k in range(len(lower))]
    names = list(upper)
    for k in range(1, len(names)):
        if not names[k] and lower[k] and not name_role(lower[k]) and not name_role(names[k - 1]):
            names[k] = names[k - 1]
    return names


def _names_the_axes(upper: list[str], lower: list[str]) -> bool:
    """Whether a row says whose x and y the titles below it are, and is not merely the table's caption."""
    axes = [title.lower() for title in lower]
    if "x" not in axes or "y" not in axes:
        return False
    over_x = upper[axes.index("x")]
    over_y = upper[axes.index("y")]
    is_merged = not over_y and not upper[0] and sum(map(bool, upper)) == 1
    return bool(over_x) and (over_x == over_y or is_merged)


def _joined_title(upper: str, lower: str) -> str:
    if upper and lower and name_role(upper) and not stem_and_axis(lower)[1]:
        return f"{upper} ({lower})"
    return "_".join(part for part in (upper, lower) if part)


def _joined(rows: list[list[str]], numeric: set[int], separator: str) -> tuple[list[str], bool]:
    """The last row's titles, with as many of the rows above as it takes to tell them apart; and whether any."""
    *above, titles = rows
    if len(above) >= 4 and titles[0].upper() == "ITEM":  # Visual3D has the file, signal, type and folder
        file, signal, kind, folder = above[-4:]
        above = [kind, folder, file, signal]
    stacked = False
    for upper in reversed(above):
        if _are_distinct(titles, numeric):
            if not _names_the_axes(upper, titles):
                break
        elif not any(upper[1:]):  # a caption
            break
        titles = list(map(_joined_title, _spread(upper, titles, separator), titles))
        stacked = True
    return titles, stacked


def _with_unit(title: str, unit: str) -> str:
    is_repeated = split_unit(title)[1] == standard(unit)
    return f"{title} ({unit})" if unit and not is_repeated else title


def _titles(rows: list[list[str]], numeric: set[int], separator: str) -> tuple[list[str], bool]:
    units = [""] * len(rows[-1])
    if len(rows) > 1 and is_units(rows[-1]) and sum(map(bool, rows[-2])) >= len(numeric) - 1:
        *rows, units = rows
    titles, stacked = _joined(rows, numeric, separator)
    units = [unit.strip("[]()-") for unit in units]
    return list(map(_with_unit, titles, units)), stacked


def _without_header(head: list[list[str]], numeric: set[int], has_decimals: bool) -> Header:
    """No row is all words. The titles may still be numbers, as pandas writes them, or as in `label, 1, 2, 3`."""
    width = len(head[0])
    counted = [str(k) for k in range(width)]
    if width > 1 and head[0] in (counted, ["", *counted[:-1]]) and has_decimals:
        return Header([f"c{cell}" if cell else "" for cell in head[0]], 1, numeric)
    plain = (
        row
        for row, cells in enumerate(head)
        if any(is_number(cells[k]) for k in numeric) and not any(is_word(cells[k]) for k in numeric)
    )
    start = next(plain, 0)
    if not start:
        return Header([], 0, numeric)
    above = head[start - 1]
    if all(above[1:]) and width > 2:
        if any(is_number(cell) and "." in cell and len(cell) > 5 for cell in above):
            return Header([], start - 1, numeric)  # measurements, with a bad cell
        return Header(above, start, numeric)
    filled = [cell for cell in above if cell]
    if len(filled) == width - 1 > 1 and not any(map(is_number, filled)):
        raise ValueError(
            f"its header has {len(filled)} titles, but there are rows of {width} values; give each column a title"
        )
    return Header([], start, numeric)


def _head_row(sheet: Sheet, row: int) -> list[str]:
    """Its cells, without the mark that makes a header a comment. `#` as a title of its own is left."""
    cells = sheet.cells(row)
    if cells and cells[0] not in MISSING and (first := _COMMENT_MARK.sub("", cells[0])) != cells[0]:
        if first:
            return [first, *cells[1:]]
        if sheet.separator == " ":
            return cells[1:]
    return cells


def _is_titles(head: list[list[str]], row: int, numeric: set[int]) -> bool:
    """Whether a row has a word over each column of numbers, but for the first and any that the row above names."""
    untitled = [k for k in numeric if not is_word(head[row][k])]
    if 2 * len(untitled) > len(numeric) or any(head[row][k] for k in untitled):
        return False
    return all(k == 0 or (row > 0 and is_word(head[row - 1][k])) for k in untitled)


def _last_header_row(head: list[list[str]], numeric: set[int], empty: set[int]) -> int | None:
    """From the first row of titles, down through any more titles and units."""
    textual = set(range(len(head[0]))) - numeric - empty
    last = next((row for row in range(len(head)) if _is_titles(head, row, numeric)), None)
    while last is not None and last + 1 < len(head) and head[last + 1] != head[last]:
        below = head[last + 1]
        if any(is_number(below[k]) for k in numeric):
            break
        # Beside a lone column of numbers, a row of words may as well be data with a bad cell.
        may_be_data = len(numeric) == 1 and textual and all(head[last][k] for k in textual)
        if not is_units(below) and (may_be_data or not _is_titles(head, last + 1, numeric)):
            break
        last += 1
    return last


def _stated_rate(caption: str) -> float | None:
    match = _STATED_RATE.search(caption)
    if not match:
        return None
    return header_number(match[1], "rate") * (1000 if match[2] else 1) or None


def find_header(sheet: Sheet) -> Header:
    count = len(sheet.lines)
    require_few_columns(len(sheet.cells(count // 2)))
    first_sampled = min((count - 1) // 2, HEADER_ROWS)
    sample = [sheet.cells(row) for row in range(first_sampled, count, max(count // 50, 1))]
    head = [_head_row(sheet, row) for row in range(min(count, HEADER_ROWS))]
    width = max(map(len, sample + head))
    require_few_columns(width)
    data_width = max(map(len, sample))
    numeric, empty = _numeric_columns([padded(cells, width) for cells in sample])
    if not numeric:
        raise ValueError("it has no columns of numbers")
    head = [padded(cells, width) for cells in head]
    last = _last_header_row(head, numeric, empty)
    if last is None:
        has_decimals = any("." in cell for cell in sample[-1])
        header = _without_header([cells[:data_width] for cells in head], numeric, has_decimals)
    else:
        titles, stacked = _titles(head[: last + 1], numeric, sheet.separator)
        start = last + 1
        if stacked and start < len(head) and is_word(head[start][0]) and not any(head[start][1:]):
            titles[0] = head[start][0]  # pandas names its index on a row of its own
            start += 1
        fields = max(data_width, len(_head_row(sheet, last)))
        # A coordinate that holds much text is a damaged coordinate, and not a label.
        coordinates = {k for k, title in enumerate(titles) if _COORDINATE.fullmatch(split_unit(title)[0])}
        header = Header(titles[:fields], start, numeric | coordinates, stacked)
    caption = "\n".join(sheet.separator.join(sheet.cells(row)) for row in range(header.start))
    return header._replace(rate=_stated_rate(caption), caption=caption)
