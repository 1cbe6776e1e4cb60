"""A table of people's ratings of pairs of trajectories."""

from pathlib import Path

import numpy as np
import pandas as pd

from gputraj.data.recording import find_name
from gputraj.data.trajectories import Trajectories
from gputraj.io.formats.columns import read_columns
from gputraj.support.columns import spelt


def _spelt(values: pd.Series) -> pd.Index:
    return pd.Index(list(map(spelt, values)))


def _rows(names: pd.Series, data: Trajectories) -> np.ndarray:
    """Trajectories go by their id; with none, by their file's name, with or without its ending; or else by row."""
    meta = data.meta
    if "id" in meta:
        by = "id"
        keys = [meta["id"]]
    elif "file" in meta and meta["file"].is_unique:
        by = "file"
        paths = meta["file"].map(Path)
        keys = [meta["file"], paths.map(lambda path: path.name), paths.map(lambda path: path.stem)]
    else:
        by = "row"
        keys = [pd.Series(range(len(data)))]
    options = [key for key in map(_spelt, keys) if key.is_unique]
    if not options:
        raise ValueError("ratings need trajectories with different ids")
    wanted = _spelt(names)
    rows = max((key.get_indexer(wanted) for key in options), key=lambda found: (found >= 0).sum())
    if rows.min() < 0:
        raise ValueError(f"its column {names.name} has {wanted[rows.argmin()]!r}, which is no trajectory's {by}")
    return rows


def _three_columns(path: Path, wanted: list[str]) -> list[pd.Series]:
    """The targets, the responses and the ratings: those named, or else the first three."""
    table = read_columns(path, wanted[:2])
    titled = {table.titles[name]: column for name, column in table.columns.items() if table.titles[name]}
    names = [find_name(name, titled, "column") for name in wanted] or list(titled)[:3]
    if len(names) != 3 or titled[names[2]].dtype.kind not in "iuf":
        raise ValueError(
            "it needs a column of targets, one of responses, and one with a number for each pair; name them"
        )
    ratings = titled[names[2]]
    if ratings.hasnans:
        raise ValueError(f"row {ratings.isna().argmax() + 1} of the data has no {names[2]}; remove that row")
    return [titled[name].rename(name) for name in names]


def read_ratings(path: Path, columns: list[str], targets: Trajectories, responses: Trajectories) -> pd.DataFrame:
    """The rows of each pair's `target` and `response`, and its `rating`."""
    try:
        target, response, rating = _three_columns(path, columns)
        return pd.DataFrame(
            {"target": _rows(target, targets), "response": _rows(response, responses), "rating": rating}
        )
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
