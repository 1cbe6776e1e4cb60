"""Excel workbooks. Calamine reads the cells, and each sheet is then a table like any other."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from gputraj.data.recording import Recording
from gputraj.io.formats import Hints, chosen_parts, format_in, read_file
from gputraj.io.formats.cells import is_number
from gputraj.io.formats.columns import table_of
from gputraj.io.formats.grids import Grid, Merge
from gputraj.io.formats.headers import HEADER_ROWS, find_header
from gputraj.io.formats.packages import Package
from gputraj.io.formats.tables import recording_of
from gputraj.support.columns import stacked

_LEAST_ROWS = 10  # of numbers; beside a longer sheet, one with fewer holds notes


class Workbook:
    def __init__(self, book: CalamineWorkbook, package: Package | None) -> None:
        self._book = book
        self.package = package  # the older .xls has none
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]

    def grid(self, name: str) -> Grid:
        if self.package:
            self.package.require_compact(name)
        sheet = self._book.get_sheet_by_name(name, load_merged_cells=True)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        merges = [
            Merge(left, top, bottom)
            for (top, left), (bottom, right) in sheet.merged_cell_ranges or []
            if rows and left == right < len(rows[0])
        ]
        return Grid(rows, merges)

    def require_calculated(self, name: str) -> None:
        if self.package:
            self.package.require_calculated(name)


@contextmanager
def opened(path: Path) -> Iterator[Workbook]:
    try:
        with ExitStack() as stack:
            package = Package(path, stack.enter_context(zipfile.ZipFile(path))) if zipfile.is_zipfile(path) else None
            file = stack.enter_context(path.open("rb"))  # so that its content tells its kind, and not its ending
            yield Workbook(stack.enter_context(CalamineWorkbook.from_filelike(file)), package)
    except PasswordError:
        raise ValueError("it is protected by a password; save a copy without one") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, ParseError, KeyError) as error:
        raise ValueError(
            f"it is damaged, locked by a password, or no Excel workbook ({error}); if it is text, give the format table"
        ) from None


def mentioning(path: Path, word: re.Pattern[bytes]) -> Iterator[Grid]:
    """The sheets of a workbook that may hold this word. Most do not, and their cells are not read."""
    with opened(path) as book:
        if book.package.mentions(word) if book.package else word.search(path.read_bytes().replace(b"\0", b"")):
            yield from map(book.grid, book.visible)


def _rows_of_numbers(grid: Grid) -> int:
    """Counted only as far as it matters."""
    rows = range(len(grid.lines))
    sample = rows[:: max(len(rows) // HEADER_ROWS, 1)]
    return sum(any(map(is_number, grid.cells(row))) for row in sample)


def _only_table(book: Workbook) -> tuple[dict[str, Grid], list[str]]:
    """The one sheet that holds measurements, and the names of the others that hold any numbers."""
    grids = {name: book.grid(name) for name in book.visible}
    counts = {name: _rows_of_numbers(grid) for name, grid in grids.items()}
    with_numbers = [name for name in grids if counts[name]]
    tables = [name for name in grids if counts[name] >= _LEAST_ROWS] or with_numbers
    if len(tables) > 1:
        raise ValueError(
            f"it has tables on {len(tables)} sheets ({', '.join(tables[:10])}); name one (--sheet), or take each as "
            'trajectories with a pattern such as --sheet "*"'
        )
    name = tables[0] if tables else max(grids, key=lambda name: len(grids[name].lines))
    return {name: grids[name]}, [other for other in with_numbers if other != name]


def _read_sheet(grid: Grid, format: str | None, hints: Hints) -> Recording:
    if not grid.lines:
        raise ValueError("it is empty")
    format = format or format_in(grid.text(HEADER_ROWS).lower().encode())
    is_pasted_text = len(grid.lines[-1]) == 1 and isinstance(grid.lines[-1][0], str)
    if format == "table" and not is_pasted_text:
        return recording_of(table_of(grid, find_header(grid), hints.id), hints)
    with tempfile.TemporaryDirectory() as folder:  # a text, such as Vicon's, that was opened in Excel and saved
        text = Path(folder, "sheet.txt")
        text.write_text(grid.text(), "utf-8")
        return read_file(text, format, hints)


def _joined(sheets: dict[str, Recording]) -> Recording:
    """End to end, with the sheet's name as metadata."""
    first_name, first = next(iter(sheets.items()))
    layout = {(signal.name, signal.channels, signal.unit) for signal in first.signals}
    tables = []
    for name, recording in sheets.items():
        if {(signal.name, signal.channels, signal.unit) for signal in recording.signals} != layout:
            raise ValueError(f"its sheets {first_name!r} and {name!r} have different columns or units")
        if recording.events or not np.isclose(recording.rate or 0, first.rate or 0, rtol=0.01):
            raise ValueError(f"its sheet {name!r} has events or a rate of its own; read it by itself (--sheet)")
        meta = pd.DataFrame(index=range(len(recording.lengths))) if recording.meta is None else recording.meta
        tables.append(meta.assign(sheet=name))
    signals = [
        signal._replace(values=np.concatenate([recording[signal.name] for recording in sheets.values()]))
        for signal in first.signals
    ]
    return Recording(
        signals,
        first.rate,
        lengths=np.concatenate([recording.lengths for recording in sheets.values()]),
        meta=stacked(tables),
        notes=list(dict.fromkeys(note for recording in sheets.values() for note in recording.notes)),
        roles=first.roles,
    )


def read_workbook(path: Path, hints: Hints, format: str | None = None) -> Recording:
    """`format` is that of the sheets, if they are no plain tables."""
    passed_over: list[str] = []
    sheets = {}
    with opened(path) as book:
        if hints.sheet:
            grids = {name: book.grid(name) for name in chosen_parts(hints.sheet, book.names, "sheet")}
            if len(grids) > 1:
                grids = {name: grid for name, grid in grids.items() if name in book.visible and _rows_of_numbers(grid)}
        else:
            grids, passed_over = _only_table(book)
        for name in grids:
            book.require_calculated(name)
    for name, grid in grids.items():
        try:
            sheets[name] = _read_sheet(grid, format, hints)
        except ValueError as error:
            raise ValueError(f"sheet {name!r}: {error}") from None
    if not sheets:
        raise ValueError(f"no visible sheet like {hints.sheet!r} holds numbers")
    is_pattern = hints.sheet and hints.sheet not in sheets and "*" in hints.sheet
    recording = _joined(sheets) if is_pattern else sheets[name]
    if passed_over:
        recording.notes.append(f"sheet {name!r} is read, and not the few numbers on {', '.join(passed_over)}")
    return recording
