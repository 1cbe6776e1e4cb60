"""A reader for each file format; all give a `Recording`."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from gputraj.data.recording import Recording
from gputraj.support import checks


class Hints(NamedTuple):
    """What users can say about a plain table that it does not say itself."""

    id: tuple[str, ...] = ()
    time: str | None = None
    channels: tuple[str, ...] = ()  # columns that are channels, whatever they look like
    rate: float | None = None  # settles a contradiction between two rates in a file


# Modules are imported on first use, each with its own library.
_READERS = {
    "c3d": ("c3d", "read_c3d"),
    "trc": ("opensim", "read_trc"),
    "mot": ("opensim", "read_storage"),
    "bvh": ("bvh", "read_bvh"),
    "vicon": ("exports", "read_vicon"),
    "motive": ("exports", "read_motive"),
    "qualisys": ("exports", "read_qualisys"),
    "table": ("tables", "read_table"),
    "parquet": ("tables", "read_parquet"),
    "numpy": ("arrays", "read_numpy"),
    "ucr": ("series", "read_ucr"),
    "ts": ("series", "read_ts"),
}
SUFFIXES = {
    **{f".{name}": name for name in ("c3d", "trc", "mot", "bvh", "parquet", "ts")},
    ".sto": "mot",
    ".npy": "numpy",
    ".npz": "numpy",
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat"], "table"),
}
_SIGNATURES = {
    "motive": (b"format version", rb'"?[,;\t]'),
    "qualisys": (b"no_of_frames", b""),
    "trc": (b"pathfiletype", b""),
    "vicon": (b"frame", rb'"?[,;\t] *"?sub frame'),
}
"""The word with which a line of each header starts, and what follows it."""


def format_of(path: Path) -> str:
    kind = SUFFIXES.get(path.suffix.lower())
    if kind is None:
        raise ValueError(f"its ending is not one of {', '.join(sorted(SUFFIXES))}; name its format")
    if kind != "table":
        return kind
    with path.open("rb") as file:
        head = file.read(2**16).lower()
    signed = (
        name
        for name, (word, rest) in _SIGNATURES.items()
        if word in head and re.search(rb"(?m)^[^\w\n]*" + word + rest, head)
    )
    return next(signed, "ucr" if re.search(r"_(TRAIN|TEST)\.(tsv|txt)$", path.name) else "table")


def read_file(path: Path, format: str | None, hints: Hints) -> Recording:
    """Its errors give the cause without the file's name."""
    if not path.stat().st_size:
        raise ValueError("it is empty")
    module, function = _READERS[format or format_of(path)]
    return getattr(import_module(f"{__name__}.{module}"), function)(path, hints)


def check_format(format: str | None) -> None:
    if format is not None:
        checks.one_of("format", format, _READERS)


def read(
    path: str | os.PathLike, format: str | None = None, *, id: str | list[str] | None = None, time: str | None = None
) -> Recording:
    """Read one file as it is, with nothing converted or filled.

    Parameters
    ----------
    format
        c3d, trc, mot, bvh, vicon, motive, qualisys, table, parquet, numpy, ucr or ts; by default the file's
        ending and header tell.
    id, time
        The columns of a plain table that tell its trajectories apart, and the one that orders their rows, if
        their names are not usual ones. "none" says that there is no such column.
    """
    check_format(format)
    try:
        return read_file(Path(path).expanduser(), format, Hints(checks.names(id), time))
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
