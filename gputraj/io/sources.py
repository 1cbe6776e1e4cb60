"""Which files users mean, and what their paths and study tables say about each."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gputraj.data.names import FRAME, TIME, name_role
from gputraj.io.formats import SUFFIXES, WORKBOOKS, format_of, header_bytes, without_numbers
from gputraj.io.formats.cells import natural
from gputraj.io.formats.columns import table_of, typed
from gputraj.io.formats.headers import HEADER_ROWS, Header, is_units
from gputraj.io.formats.sheets import Sheet

_FILE_TITLES = ("file", "filename", "file_name", "file name", "filepath", "file_path", "file path", "path")
_NOT_DATA = re.compile(r"readme|licen[sc]e|copying|\.|~\$", re.IGNORECASE)
_CAPTURES = ("c3d", "trc", "mot", "bvh", "amc")
_FILE_WORDS = (b"file", b"path")
_HEAD = 4096  # bytes in which a study table has its titles


class Source(NamedTuple):
    path: Path
    meta: dict[str, Any]


def _file_column(sheet: Sheet) -> tuple[int, int] | None:
    """The row of titles and the column that lists files, unless the table holds samples or lists none."""
    for row in range(min(len(sheet.lines) - 1, HEADER_ROWS)):
        titles = [cell.casefold() for cell in sheet.cells(row)]
        columns = [titles.index(title) for title in _FILE_TITLES if title in titles]
        if not columns:
            continue
        column = min(columns)
        if is_units(sheet.cells(row + 1)) and row + 2 < len(sheet.lines):
            del sheet.lines[row + 1]
        names = ["".join(sheet.cells(k)[column : column + 1]) for k in range(row + 1, len(sheet.lines))[:3]]
        has_samples = any(name_role(title) in (TIME, FRAME) or title == "x" for title in titles)
        if Path(names[0]).suffix.strip(".0123456789") and not (has_samples and names[0] in names[1:]):
            return row, column
    return None


def _sheets_that_may_list_files(path: Path) -> list[Sheet]:
    kind = SUFFIXES.get(path.suffix.lower())
    if kind == "excel":
        from gputraj.io.formats.workbooks import mentioning

        return list(mentioning(path, re.compile(b"|".join(_FILE_WORDS), re.IGNORECASE)))
    if kind == "table":
        head = without_numbers(header_bytes(path, 2 * _HEAD)[:_HEAD])  # UTF-16 has two bytes a letter
        if any(word in head for word in _FILE_WORDS) and format_of(path) == "table":
            return [Sheet.of(path)]
    return []


def _study(path: Path) -> list[Source] | None:
    """The rows of a table that lists files, with paths taken from its own folder. None for any other file."""
    try:
        lists = [(sheet, found) for sheet in _sheets_that_may_list_files(path) if (found := _file_column(sheet))]
    except ValueError:  # the reader of recordings will name the fault, and go on to the other files
        return None
    if not lists:
        return None
    if len(lists) > 1:
        raise ValueError(f"{len(lists)} sheets of {path} list files; put the list on one, or hide the others")
    sheet, (row, column) = lists[0]
    titles = sheet.cells(row)
    try:
        table = table_of(sheet, Header(titles, start=row + 1, numeric=set()))
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    files = table.columns.pop(list(table.titles)[column])
    if files.hasnans:
        raise ValueError(f"{sheet.place(row + 1 + files.isna().argmax())} of {path} names no file")
    meta = {}
    for name, cells in table.columns.items():
        title = table.titles[name]
        if title or cells.dtype.kind != "i":  # not the index that pandas writes
            meta[title if table.units[name] else name] = cells.tolist()
    return [
        Source(path.parent / str(file).replace("\\", "/"), {name: values[k] for name, values in meta.items()})
        for k, file in enumerate(files)
    ]


def _in_folder(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        # Archives and our own results are not recordings.
        if "zarr.json" in names or {"report.html", "summary.json"} <= set(names):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        parent = Path(place)
        for name in names:
            if os.path.splitext(name)[1].lower() in SUFFIXES and not _NOT_DATA.match(name):
                yield parent / name


def _without_side_files(files: list[Path]) -> list[Path]:
    """Beside motion capture, workbooks and MATLAB files hold notes and results; beside a text of their name, a copy."""
    is_side = [file.suffix.lower() in (*WORKBOOKS, ".mat") for file in files]
    if not any(is_side):
        return files
    others = [file for file, side in zip(files, is_side, strict=True) if not side]
    if any(SUFFIXES[file.suffix.lower()] in _CAPTURES for file in others):
        return others + [file for file in compress(files, is_side) if _study(file)]
    stems = {file.with_suffix("") for file in others}
    return others + [file for file in compress(files, is_side) if file.with_suffix("") not in stems]


def _recordings_in(match: Path) -> list[Path]:
    return _without_side_files(list(_in_folder(match))) if match.is_dir() else [match]


def _expand(text: str) -> list[Path]:
    path = Path(text).expanduser()
    if path.is_file():
        return [path]
    matches = [path] if path.is_dir() else [Path(match) for match in glob.glob(str(path), recursive=True)]
    if not matches:
        raise FileNotFoundError(f"there is no file or folder {text}")
    files = [file for match in matches for file in _recordings_in(match)]
    if not files:
        raise ValueError(f"{text} holds no recordings ({', '.join(sorted(SUFFIXES))})")
    return sorted(files, key=natural)


def _from_paths(sources: list[Source], pattern: str) -> list[Source]:
    """`{name}` captures part of one folder's or file's name, and `*` skips such a part."""
    parts = re.split(r"\{(\w+)\}", pattern)
    pieces = []
    for place, part in enumerate(parts):
        is_name = place % 2
        pieces.append(f"(?P<{part}>[^/]+?)" if is_name else re.escape(part).replace(r"\*", "[^/]*?"))
    try:
        compiled = re.compile(r"(?:^|/)" + "".join(pieces) + r"(?:\.[^./]+)?$", re.IGNORECASE)
    except re.error as error:
        raise ValueError(f"the pattern {pattern!r} cannot be used: {error}") from None
    if not compiled.groupindex:
        raise ValueError(f"the pattern {pattern!r} names no column; write it like {{subject}}_{{trial}}.c3d")
    matches = [compiled.search(source.path.absolute().as_posix()) for source in sources]
    if None in matches:
        raise ValueError(f"{sources[matches.index(None)].path} does not fit the pattern {pattern!r}")
    columns = {
        name: typed(np.array([match[name] for match in matches if match], object), is_id=True).tolist()
        for name in compiled.groupindex
    }
    return [
        Source(path, {name: values[k] for name, values in columns.items()} | meta)
        for k, (path, meta) in enumerate(sources)
    ]


def _named(paths: Iterable[str | os.PathLike[str]], is_other: Callable[[Path], bool] | None) -> Iterator[Source]:
    for text in paths:
        for path in _expand(os.fspath(text)):
            if not (is_other and is_other(path)):
                yield from _study(path) or [Source(path, {})]


def find_sources(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | pd.DataFrame,
    pattern: str | None = None,
    is_other: Callable[[Path], bool] | None = None,
) -> list[Source]:
    """Files, folders, globs and study tables, or a DataFrame with a `file` column. Each file comes once.

    `is_other` tells the files that serve another purpose, and are passed over.
    """
    if isinstance(paths, pd.DataFrame):
        if "file" not in paths:
            raise ValueError("a study table needs a file column")
        sources = [Source(Path(row.pop("file")), row) for row in paths.to_dict("records")]
    else:
        sources = list(_named([paths] if isinstance(paths, str | os.PathLike) else paths, is_other))
    unique: dict[tuple[str, str], Source] = {}
    # Once a folder, since a collection has thousands of files.
    resolved = cache(lambda folder: os.path.normcase(os.path.realpath(folder)))
    for source in sources:
        folder, name = os.path.split(source.path.resolve() if source.path.is_symlink() else source.path)
        key = (resolved(folder), name)
        earlier = unique.setdefault(key, source)
        if earlier.meta and source.meta and repr(earlier.meta) != repr(source.meta):
            raise ValueError(f"{source.path} is listed twice, with different metadata")
        unique[key] = source if source.meta else earlier
    if not unique:
        raise ValueError("no files were given")
    return _from_paths(list(unique.values()), pattern) if pattern else list(unique.values())
