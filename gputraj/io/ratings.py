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
    keys = [meta["id"]] if "id" in meta else []
    if not keys and "file" in meta and meta["file"].is_unique:
        keys = [
            meta["file"],
            meta["file"].map(lambda file: Path(file).name),
            meta["file"].map(lambda file: Path(file).stem),
        ]
    options = [key for key in map(_spelt, keys or [pd.Series(range(len(data)))]) if key.is_unique]
    if not options:
        raise ValueError("ratings need trajectories with different ids")
    rows = max((key.get_indexer(_spelt(names)) for key in options), key=lambda found: (found >= 0).sum())
    if rows.min() < 0:
        raise ValueError(
            f"its column {names.name} has {_spelt(names)[rows.argmin()]!r}, which is no trajectory's "
            f"{keys[0].name if keys else 'row'}"
        )
    return rows


def read_ratings(path: Path, columns: list[str], targets: Trajectories, responses: Trajectories) -> pd.DataFrame:
    """The rows of each pair's `target` and `response`, and its `rating`."""
    try:
        table = read_columns(path, tuple(columns[:2])).rename(columns=str)
        table = table.drop(columns="", errors="ignore")
        names = [find_name(name, table, "column") for name in columns] or list(table)[:3]
        if len(names) != 3 or table[names[2]].dtype.kind not in "iuf" or table[names[2]].hasnans:
            raise ValueError(
                "it needs a column of targets, one of responses, and one with a number for each pair; name them"
            )
        return pd.DataFrame(
            {
                "target": _rows(table[names[0]], targets),
                "response": _rows(table[names[1]], responses),
                "rating": table[names[2]],
            }
        )
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
