"""The labelled series of the UCR and UEA archives: label-first rows, and `.ts`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gputraj.data.recording import Recording
from gputraj.io.formats import Hints
from gputraj.io.formats.arrays import from_series
from gputraj.io.formats.roles import typed
from gputraj.io.formats.sheets import Sheet, is_number, text_of


def read_ucr(path: Path, _: Hints) -> Recording:
    sheet = Sheet(path)
    width = max(
        len(line.split()) if sheet.separator == " " else line.count(sheet.separator) + 1 for line in sheet.lines
    )
    if width < 2:
        raise ValueError("its rows have a label and no values")
    start = next((row for row in range(len(sheet.lines)) if sum(map(is_number, sheet.cells(row)[1:])) > 1), 0)
    labels, *columns = sheet.columns(start, len(sheet.lines), width, texts=[0], ragged=sheet.whole)
    if all(re.fullmatch(r"-?\d\.\d+e[-+]\d\d", str(label)) for label in labels):  # as the older archive spells them
        labels = np.array([f"{float(label):g}" for label in labels], object)
    meta = pd.DataFrame({"label": typed(labels)})
    if meta["label"].dtype.kind == "f" and 2 * meta["label"].nunique() > len(meta):
        raise ValueError("it is named as UCR files are, but its first column holds no classes; give the format table")
    return from_series(np.array(columns).T.reshape(-1, 1), np.full(len(labels), width - 1), meta)


def read_ts(path: Path, _: Hints) -> Recording:
    head, *rest = re.split(r"(?im)^\s*@data\s*$", text_of(path, "replace"), maxsplit=1)
    about = {key.lower(): value.split() for key, value in re.findall(r"(?m)^\s*@(\w+)[ \t]+(\S.*)", head)}
    on = {key for key, value in about.items() if value[0].lower() == "true"}
    lines = [line.strip() for line in "".join(rest).splitlines() if line.strip()[:1] not in ("", "#")]
    if not lines or "timestamps" in on:
        raise ValueError("series with time stamps are not read" if lines else "it has no series after an @data line")
    series, labels = list[np.ndarray](), []
    for number, line in enumerate(lines, 1):
        parts = line.split(":")
        if on & {"classlabel", "targetlabel"}:
            labels.append(parts.pop().strip())
        channels = [part.replace("?", "nan").split(",") for part in parts]
        known = "classlabel" not in on or labels[-1].lower() in map(str.lower, about["classlabel"][1:] or labels[-1:])
        if len({len(c) for c in channels}) != 1 or not known or (series and len(channels) != series[0].shape[1]):
            raise ValueError(f"series {number} is cut off, or its channels differ in number or length")
        series.append(np.array(channels, np.float64).T)
    meta = pd.DataFrame({"label": typed(np.array(labels, object))}) if labels else None
    return from_series(np.concatenate(series), np.array([len(each) for each in series]), meta)
