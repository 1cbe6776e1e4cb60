"""A reader for each file format; all give a `Recording`."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from gputraj.data.names import CONFIDENCE
from gputraj.data.recording import Recording, find_name
from gputraj.support import checks


class Hints(NamedTuple):
    """What users can say about a file that it does not say itself."""

    id: tuple[str, ...] = ()
    time: str | None = None
    channels: tuple[str, ...] = ()  # columns that are channels, whatever they look like
    rate: float | None = None  # settles a contradiction between two rates in a file
    sheet: str | None = None  # of a workbook
    array: str | None = None  # of a MATLAB or NPZ file
    confidence: float | None = None  # a point with less is a gap

    @property
    def names_columns(self) -> bool:
        return bool(self.id or self.time or self.channels)


# Modules are imported on first use, each with its own library.
_READERS = {
    "c3d": ("c3d", "read_c3d"),
    "trc": ("trc", "read_trc"),
    "mot": ("opensim", "read_storage"),
    "bvh": ("bvh", "read_bvh"),
    "amc": ("amc", "read_amc"),
    "vicon": ("exports", "read_vicon"),
    "motive": ("exports", "read_motive"),
    "qualisys": ("exports", "read_qualisys"),
    "table": ("tables", "read_table"),
    "excel": ("workbooks", "read_workbook"),
    "parquet": ("tables", "read_parquet"),
    "numpy": ("arrays", "read_numpy"),
    "numpy-trials": ("arrays", "read_trials"),
    "numpy-channels": ("arrays", "read_channels_first"),
    "numpy-joints": ("arrays", "read_joints"),
    "numpy-rows": ("arrays", "read_rows"),
    "numpy-columns": ("arrays", "read_columns"),
    "numpy-pages": ("arrays", "read_pages"),
    "ucr": ("series", "read_ucr"),
    "ts": ("series", "read_ts"),
}
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
BUNDLES = (".npz", ".mat")  # of named arrays
SUFFIXES = {
    **{f".{name}": name for name in ("c3d", "trc", "mot", "bvh", "amc", "parquet", "ts")},
    ".sto": "mot",
    ".npy": "numpy",
    ".npz": "numpy",
    ".mat": "numpy",
    **dict.fromkeys(WORKBOOKS, "excel"),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat"], "table"),
}
# The word with which a line of each header starts, and what follows it.
_SIGNATURES = {
    "motive": (b"format version", rb'"?[,;\t]'),
    "qualisys": (b"no_of_frames", b""),
    "trc": (b"pathfiletype", b""),
    "vicon": (b"frame", rb'"?[,;\t] *"?sub frame'),
    "mot": (b"endheader", b""),
}
_ALWAYS_ALLOWED = 128e6  # bytes
_MOST_EXPANSION = 100


def require_proportionate(size: float, path: Path, advice: str = "split it, or save it uncompressed") -> None:
    """Refuses a small file that would fill memory with so many bytes. Measurements do not compress so well."""
    stored = path.stat().st_size
    if size > max(_ALWAYS_ALLOWED, _MOST_EXPANSION * stored):
        raise ValueError(
            f"its {stored / 1e6:,.1f} MB would expand to {size / 1e6:,.0f} MB, over the limit of {_MOST_EXPANSION} "
            f"times a file's size; {advice}"
        )


def first_bytes(path: Path, count: int) -> bytes:
    """With no buffer, which costs as much as reading a small file does."""
    content = b""
    with open(path, "rb", buffering=0) as file:
        while block := file.read(count - len(content)):
            content += block
    return content


def header_bytes(path: Path, count: int = 2**16) -> bytes:
    """The start of a text in lower case, to look for English words in; UTF-16 has a zero beside each letter."""
    return first_bytes(path, count).lower().replace(b"\0", b"")


def without_numbers(head: bytes) -> bytes:
    """What is left to search for words in, which is little in a file of numbers."""
    return head.translate(None, b"0123456789+-.")


def _is_named_as_ucr(path: Path) -> bool:
    return path.name.endswith(("_TRAIN.tsv", "_TEST.tsv", "_TRAIN.txt", "_TEST.txt"))


def format_of(path: Path) -> str:
    suffix = path.suffix.lower()
    kind = SUFFIXES.get(suffix)
    if suffix == ".asf":
        raise ValueError("it is a skeleton, with no movement; give the AMC files that go with it")
    if kind is None:
        raise ValueError(f"its ending is not one of {', '.join(sorted(SUFFIXES))}; name its format")
    if kind != "table":
        return kind
    kind = format_in(header_bytes(path))
    return "ucr" if kind == "table" and _is_named_as_ucr(path) else kind


def format_in(head: bytes) -> str:
    """That of a text which starts so, in lower case."""
    letters = without_numbers(head)
    for name, (word, rest) in _SIGNATURES.items():
        if word in letters and re.search(rb"(?m)^[^\w\n]*" + word + rest, head):
            return name
    return "table"


def chosen_parts(wanted: str, names: list[str], what: str) -> list[str]:
    """The sheets or arrays that a name stands for, in which `*` stands for any text."""
    if wanted in names or "*" not in wanted:
        return [find_name(wanted, names, what)]
    pattern = ".*".join(map(re.escape, wanted.split("*")))
    matches = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
    if not matches:
        raise ValueError(f"no {what} fits {wanted!r}; it has {', '.join(names[:20])}")
    return matches


def check_hints(hints: Hints, paths: Iterable[Path]) -> None:
    if hints.confidence is not None and not 0 <= hints.confidence <= 1:
        raise ValueError(f"confidence must be from 0 to 1, not {hints.confidence!r}")
    suffixes = {path.suffix.lower() for path in paths} if hints.sheet or hints.array else set()
    if hints.sheet and suffixes.isdisjoint(WORKBOOKS):
        raise ValueError("a sheet is named, which has no effect: no recording is an Excel workbook")
    if hints.array and suffixes.isdisjoint(BUNDLES):
        raise ValueError("an array is named, which has no effect: no recording is a MATLAB or NPZ file")


def require_confidences(hints: Hints, roles: dict[str, str]) -> None:
    if hints.confidence is not None and CONFIDENCE not in roles.values():
        raise ValueError("a least confidence is given, which has no effect: no column is a point's confidence")


def _is_text(path: Path) -> bool:
    """Some instruments give their text the ending .xls. A workbook is a ZIP or an OLE file."""
    return not first_bytes(path, 4).startswith((b"PK", b"\xd0\xcf"))


def read_file(path: Path, format: str | None, hints: Hints) -> Recording:
    """Its errors give the cause without the file's name."""
    if not path.stat().st_size:
        raise ValueError("it is empty")
    recording = _read_as(path, format, hints)
    require_confidences(hints, recording.roles)
    return recording


@cache
def _function(module: str, name: str) -> Callable[[Path, Hints], Any]:
    return getattr(import_module(f"{__name__}.{module}"), name)


def _read_as(path: Path, format: str | None, hints: Hints) -> Recording:
    suffix = path.suffix.lower()
    if format is None and SUFFIXES.get(suffix) == "table" and not _is_named_as_ucr(path):
        # Such a file has no header to tell a format by, so it is opened only once.
        recording = _function("tables", "read_bare_numbers")(path, hints)
        if recording:
            return recording
    if format not in (None, "excel") and suffix in WORKBOOKS and not _is_text(path):
        from gputraj.io.formats.workbooks import read_workbook

        return read_workbook(path, hints, format)
    return _function(*_READERS[format or format_of(path)])(path, hints)


def check_format(format: str | None) -> None:
    if format is not None:
        checks.one_of("format", format, _READERS)


def read(
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    id: str | Sequence[str] | None = None,
    time: str | None = None,
    sheet: str | None = None,
    array: str | None = None,
    confidence: float | None = None,
) -> Recording:
    """Read one file as it is, with nothing converted or filled.

    Parameters
    ----------
    path
        The file.
    format
        c3d, trc, mot, bvh, amc, vicon, motive, qualisys, table, excel, parquet, numpy, ucr or ts; by default the
        file's ending and header tell. For a NumPy or MATLAB array, these also say what its axes are: numpy-trials is
        (trajectories, samples, channels), numpy-channels is (trajectories, channels, samples), numpy-pages is (samples,
        channels, trajectories), numpy-joints is (frames, joints, axes), numpy-rows is (trajectories, samples), and
        numpy-columns is (samples, trajectories).
    id
        The columns of a plain table that tell its trajectories apart, if their names are not usual ones. "none" says
        that the table is one trajectory.
    time
        The column of a plain table that orders its rows, if its name is not a usual one. "none" keeps the rows in
        their order.
    sheet
        The sheet of an Excel workbook, if several hold tables. With a pattern such as "trial*", each sheet that fits
        gives trajectories.
    array
        The array of a MATLAB or NPZ file, such as "angles" or "walk.angles"; or a pattern, as for sheets.
    confidence
        In a table with a confidence for each point, as DeepLabCut writes, a point with less than this is a gap; 0.5 by
        default.

    Returns
    -------
    Recording
        The signals, with gaps as NaN, and the file's rate and events.

    Raises
    ------
    ValueError
        If the file is damaged, contradicts itself, or could be read in two ways. The message says which.

    Notes
    -----
    A file that ends on a whole frame, earlier than its header says, is read with a note. One that ends within a frame
    is refused. In optical markers, (0, 0, 0) or a negative residual is a gap. A marker's subject may be left out of its
    name: "RHEE" finds "Ann:RHEE", unless two subjects have one.

    - Plain tables may be in UTF-8, Windows-1252 or UTF-16, with commas, semicolons, tabs or spaces. Several header rows
      are joined, so `heel` above `x` is `heel_x`. An empty cell, NaN, n/a or an error such as #DIV/0! is a gap; other
      text among numbers is an error. Where there is no id column, labels tell trajectories apart. Four columns such as
      `q_w` to `q_z` are a quaternion if their length is 1.
    - Times are in seconds, unless their title names another unit or they are Unix times. Whole numbers with no unit
      that advance by 2 or more give no rate, since they could be milliseconds. With no times, a caption such as "Sample
      rate: 50 Hz" gives the rate.
    - Pose trackers' tables have a signal for each point. DeepLabCut's animals share one trajectory, and SLEAP's tracks
      have one each. A table with a row for each landmark is one body, unless `id` names that column. A tracking state
      of 0 is a gap.
    - Xsens exports get the units that they leave out. Keep the lines above their titles, which alone tell MT Manager's
      rad/s from DOT's deg/s.
    - An Excel formula gives the result that Excel last saved, and a merged cell counts for each of its rows. Hidden
      sheets are passed over, and so are notes with under ten rows of numbers.
    - In a MATLAB or NPZ file, a cell array gives a trajectory for each element. Beside the chosen array, a number such
      as `fs` or `rate` gives the rate, texts such as `ChannelNames` name the channels, and an array with an entry for
      each trajectory is metadata.
    - OpenSim states only the unit of its angles. Positions and loads are known by their names, and are in m, N and Nm.
    - An AMC file takes the ASF skeleton that it is named after (02_01.amc takes 02.asf) or that its header names, from
      its folder or the one above; or else the only one beside it. Each bone gives its far end, so `lfemur` is the left
      knee, and `lfemur_rotation` has its angles. Positions are in metres for the CMU and HDM05 archives, and otherwise
      have no unit. Most of CMU's trials are at 120 Hz, and some at 60.
    - In the UCR and UEA archives, NaN at the end of a series is padding.

    Examples
    --------
    >>> import gputraj as gt
    >>> from pathlib import Path
    >>> _ = Path("pens.csv").write_text("pen,x (mm),y (mm)\\n1,0,0\\n1,3,4\\n2,0,1\\n2,5,5\\n2,6,8\\n")
    >>> recording = gt.read("pens.csv", id="pen")
    >>> recording.lengths.tolist(), recording.unit
    ([2, 3], 'mm')
    """
    check_format(format)
    hints = Hints(checks.names(id), time, sheet=sheet, array=array, confidence=confidence)
    check_hints(hints, [Path(path)])
    try:
        return read_file(Path(path).expanduser(), format, hints)
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
