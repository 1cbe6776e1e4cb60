"""A look into a workbook's file before its cells are read, for what the library would not tell or survive."""

import re
import zipfile
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from gputraj.io.formats import require_proportionate

_HEAD = 2**16  # bytes of a sheet's XML
_CELL_BYTES = 32  # in memory, for each cell up to the last row and column that hold anything
_XML_PER_VALUE = 5  # XML is about so many times as long as the values in it
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_FORMULA_RESULT = re.compile(rb'<c r="(\w+)"[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


class Package:
    """The ZIP file of XML that an .xlsx workbook is."""

    def __init__(self, path: Path, bundle: zipfile.ZipFile) -> None:
        self._path = path
        self._bundle = bundle
        require_proportionate(sum(entry.file_size for entry in bundle.infolist()) / _XML_PER_VALUE, path)
        book = bundle.read("xl/workbook.xml")
        self._awaits_calculation = b'fullCalcOnLoad="1"' in book
        links = ElementTree.fromstring(bundle.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): str(PurePosixPath("/xl", link.get("Target", "")))[1:] for link in links}
        self._entries = {
            sheet.get("name"): targets[link]
            for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }

    def _head(self, entry: str) -> bytes:
        with self._bundle.open(entry) as file:
            return file.read(_HEAD)

    def mentions(self, word: re.Pattern[bytes]) -> bool:
        """Whether a text near the start of a sheet may match."""
        shared = [name for name in self._bundle.namelist() if name.lower().endswith("sharedstrings.xml")]
        parts = [*map(self._bundle.read, shared), *map(self._head, self._entries.values())]
        return any(word.search(text) for part in parts for text in re.findall(rb"t[^<>]*>([^<]{4,20})</\w*:?t>", part))

    def require_compact(self, sheet: str) -> None:
        """One stray cell far from the table would have memory set aside for all the cells before it."""
        entry = self._entries[sheet]
        corners = _DIMENSION.findall(self._head(entry))
        try:
            if corners:
                return self._require_room(corners)
        except ValueError:  # the stated size also counts cells that are only formatted
            pass
        self._require_room(_FILLED_CELL.findall(self._bundle.read(entry)))

    def _require_room(self, cells: list[tuple[bytes, bytes]]) -> None:
        column = max({letters for letters, _ in cells}, key=_column_number, default=b"A")
        row = max(map(int, {digits for _, digits in cells}), default=1)
        advice = f"its cells reach column {column.decode()} and row {row:,}, so delete any that lie outside the table"
        require_proportionate(_CELL_BYTES * _column_number(column) * row, self._path, advice)

    def require_calculated(self, sheet: str) -> None:
        """A script writes formulas with no results, or with zeros, and leaves the calculation to Excel."""
        results = _FORMULA_RESULT.findall(self._head(self._entries[sheet])) if self._awaits_calculation else []
        if results and all(value in (b"", b"0") for _, value in results):
            raise ValueError(
                f"its formulas, as in cell {results[0][0].decode()}, have never been calculated; open it in Excel "
                "and save it"
            )
