"""Which files users mean, and what their paths and study tables say about each."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gputraj.io.formats import SUFFIXES, format_of
from gputraj.io.formats.roles import FRAME, TIME, natural, role_of, split_unit, typed

_FILE_TITLES = ("file", "filename", "path")
_NOT_DATA = re.compile(r"readme|licen[sc]e|copying|\.|~\$", re.IGNORECASE)


class Source(NamedTuple):
    path: Path
    meta: dict[str, Any]


def _study(path: Path) -> list[Source] | None:
    """The rows of a table that lists files, with paths taken from its own folder. None for any other file."""
    if SUFFIXES.get(path.suffix.lower()) != "table":
        return None
    with path.open("rb") as file:
        head = file.read(4096).lower()
    if not (b"file" in head or b"path" in head) or format_of(path) != "table":
        return None
    from gputraj.io.formats.sheets import Sheet

    sheet = Sheet(path, "replace")
    rows = ([cell.casefold() for cell in sheet.cells(row)] for row in range(min(len(sheet.lines) - 1, 20)))
    found = [(row, cells) for row, cells in enumerate(rows) if set(cells) & set(_FILE_TITLES)]
    if not found:
        return None
    row, titles = found[0]
    column = min(titles.index(title) for title in _FILE_TITLES if title in titles)
    sample = [sheet.cells(k)[column : column + 1] for k in range(row + 1, len(sheet.lines))[:3]]
    samples_here = any(role_of(split_unit(title)[0]) in (TIME, FRAME) or title == "x" for title in titles)
    if not Path("".join(sample[0])).suffix or (samples_here and sample[0] in sample[1:]):
        return None
    sheet = Sheet(path)
    columns = sheet.columns(row + 1, len(sheet.lines), len(titles), range(len(titles)))
    names = [name.lower() if role_of(name) else name for name in sheet.cells(row)]
    if None in columns[column]:
        raise ValueError(
            f"line {sheet.line_number(row + 1 + list(columns[column]).index(None))} of {path} names no file"
        )
    if sheet.separator == ";":
        columns = [
            np.array([re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", c) if c else c for c in cells], object) for cells in columns
        ]
    meta = {
        name: typed(cells).tolist()
        for k, (name, cells) in enumerate(zip(names, columns, strict=True))
        if k != column and name
    }
    files = [path.parent / str(name).replace("\\", "/") for name in columns[column]]
    return [Source(file, {name: values[k] for name, values in meta.items()}) for k, file in enumerate(files)]


def _in_folder(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        # Archives and our own results are not recordings.
        if "zarr.json" in names or {"report.html", "summary.json"} <= set(names):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        yield from (
            Path(place, name) for name in names if Path(name).suffix.lower() in SUFFIXES and not _NOT_DATA.match(name)
        )


def _expand(text: str) -> list[Path]:
    path = Path(text).expanduser()
    if path.is_file():
        return [path]
    matches = [path] if path.is_dir() else [Path(match) for match in glob.glob(str(path), recursive=True)]
    if not matches:
        raise FileNotFoundError(f"there is no file or folder {text}")
    files = [file for match in matches for file in (_in_folder(match) if match.is_dir() else [match])]
    if not files:
        raise ValueError(f"{text} holds no recordings ({', '.join(sorted(SUFFIXES))})")
    return sorted(files, key=natural)


def _from_paths(sources: list[Source], pattern: str) -> list[Source]:
    """`{name}` captures part of one folder's or file's name, and `*` skips such a part."""
    parts = re.split(r"\{(\w+)\}", pattern)
    pieces = [
        f"(?P<{part}>[^/]+?)" if k % 2 else re.escape(part).replace(r"\*", "[^/]*?") for k, part in enumerate(parts)
    ]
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
        name: typed(np.array([match[name] for match in matches if match], object)).tolist()
        for name in compiled.groupindex
    }
    return [
        Source(path, {name: values[k] for name, values in columns.items()} | meta)
        for k, (path, meta) in enumerate(sources)
    ]


def find_sources(paths: Any, pattern: str | None = None) -> list[Source]:
    """Files, folders, globs and study tables, or a DataFrame with a `file` column. Each file comes once."""
    if hasattr(paths, "columns"):
        if "file" not in paths:
            raise ValueError("a study table needs a file column")
        sources = [Source(Path(row.pop("file")), row) for row in paths.to_dict("records")]
    else:
        texts = [paths] if isinstance(paths, str | os.PathLike) else paths
        sources = [
            each for text in texts for path in _expand(os.fspath(text)) for each in _study(path) or [Source(path, {})]
        ]
    unique: dict[tuple[Path, str], Source] = {}
    resolved = cache(lambda folder: Path(folder).resolve())  # once a folder, since a collection has thousands of files
    for source in sources:
        folder, name = os.path.split(source.path.resolve() if source.path.is_symlink() else source.path)
        earlier = unique.setdefault(key := (resolved(folder), name), source)
        if earlier.meta and source.meta and repr(earlier.meta) != repr(source.meta):
            raise ValueError(f"{source.path} is listed twice, with different metadata")
        unique[key] = source if source.meta else earlier
    if not unique:
        raise ValueError("no files were given")
    return _from_paths(list(unique.values()), pattern) if pattern else list(unique.values())
