"""The labelled series of the UCR and UEA archives: label-first rows, and `.ts`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gputraj.data.recording import Recording
from gputraj.io.formats import Hints
from gputraj.io.formats.arrays import from_series
from gputraj.io.formats.cells import is_number, text_of
from gputraj.io.formats.columns import typed
from gputraj.io.formats.sheets import Sheet


def read_ucr(path: Path, _: Hints) -> Recording:
    sheet = Sheet.of(path)
    width = max(
        len(line.split()) if sheet.separator == " " else line.count(sheet.separator) + 1 for line in sheet.lines
    )
    if width < 2:
        raise ValueError("its rows have a label and no values")
    start = next((row for row in range(len(sheet.lines)) if sum(map(is_number, sheet.cells(row)[1:])) > 1), 0)
    labels, *columns = sheet.columns(start, len(sheet.lines), width, texts=[0], ragged=sheet.whole)
    if all(re.fullmatch(r"-?\d\.\d+e[-+]\d\d", str(label)) for label in labels):  # as the older archive spells them
        labels = np.array([f"{float(label):g}" for label in labels], object)
    meta = pd.DataFrame({"label": typed(labels, is_id=True)})
    if meta["label"].dtype.kind == "f" and 2 * meta["label"].nunique() > len(meta):
        raise ValueError("it is named as UCR files are, but its first column holds no classes; give the format table")
    return from_series(np.array(columns).T.reshape(-1, 1), np.full(len(labels), width - 1), meta)


def read_ts(path: Path, _: Hints) -> Recording:
    head, *rest = re.split(r"(?im)^\s*@data\s*$", text_of(path), maxsplit=1)
    about = {key.lower(): value.split() for key, value in re.findall(r"(?m)^\s*@(\w+)[ \t]+(\S.*)", head)}
    flags = {key for key, value in about.items() if value[0].lower() == "true"}
    classes = {name.lower() for name in about["classlabel"][1:]} if "classlabel" in flags else set()
    lines = [line.strip() for line in "".join(rest).splitlines() if line.strip()[:1] not in ("", "#")]
    if not lines:
        raise ValueError("it has no series after an @data line")
    if "timestamps" in flags:
        raise ValueError("series with time stamps are not read")
    series: list[np.ndarray] = []
    labels = []
    for number, line in enumerate(lines, 1):
        parts = line.split(":")
        if flags & {"classlabel", "targetlabel"}:
            labels.append(parts.pop().strip())
        channels = [part.replace("?", "nan").split(",") for part in parts]
        has_known_class = not classes or labels[-1].lower() in classes
        is_even = len(set(map(len, channels))) == 1
        is_like_the_first = not series or len(channels) == series[0].shape[1]
        if not (has_known_class and is_even and is_like_the_first):
            raise ValueError(f"series {number} is cut off, or its channels differ in number or length")
        series.append(np.array(channels, np.float64).T)
    meta = pd.DataFrame({"label": typed(np.array(labels, object), is_id=True)}) if labels else None
    return from_series(np.concatenate(series), np.array([len(each) for each in series]), meta)
