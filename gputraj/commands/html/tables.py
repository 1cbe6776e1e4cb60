"""Tables for results, and CSV in which text stays text."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from gputraj.data.trajectories import Trajectories
from gputraj.support import threads
from gputraj.support.columns import apart, beside, numbered

_BOOKKEEPING = ("file", "first_frame", "start", "stop", "rate")
_BLOCK_CELLS = 2**19
_LONGEST_NUMBER = 5  # letters; a longer one is a measurement rather than a name, such as a speed of 2.5


def _is_risky(texts: Any) -> Any:
    return compute.and_not(
        compute.match_substring_regex(texts, r"^(\s*[=+\-@]|[\t\r])"),
        compute.match_substring_regex(texts, r"^[-+]?\d+(\.\d+)?$"),
    )


def _inert(texts: Any) -> Any:
    """A spreadsheet would run text that starts as a formula does; an apostrophe stops that. Numbers are safe."""
    if not compute.any(_is_risky(compute.unique(texts))).as_py():
        return texts
    return compute.if_else(_is_risky(texts), compute.replace_substring_regex(texts, r"(?s)^(.*)$", r"'\1"), texts)


def _arrow(table: pd.DataFrame) -> pa.Table:
    columns = []
    for _, column in table.items():
        if column.dtype.kind in "biuf":
            columns.append(pa.array(column))
        else:
            columns.append(_inert(pa.array(column.astype("string"))))
    names = _inert(pa.array(list(map(str, table))))
    return pa.table(columns, names.to_pylist())


def _blocks(tables: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """A table with no rows is a block too, for its header."""
    for table in tables:
        step = max(_BLOCK_CELLS // max(table.shape[1], 1), 1)
        for first in range(0, max(len(table), 1), step):
            yield table.iloc[first : first + step]


def _as_text(number: int, block: pa.Table) -> pa.Buffer:
    text = pa.BufferOutputStream()
    csv.write_csv(block, text, csv.WriteOptions(include_header=not number))
    return text.getvalue()


def write_csv(path: Path, tables: Iterable[pd.DataFrame], jobs: int = 1) -> None:
    """The tables one under another. Spelling numbers out is slow, so threads share it."""
    blocks = enumerate(map(_arrow, _blocks(tables)))
    with path.open("wb") as file, ThreadPoolExecutor(jobs) as pool:
        file.writelines(threads.in_order(lambda block: pool.submit(_as_text, *block), blocks, jobs))


def node_table(
    keys: pd.DataFrame, blocks: Sequence[np.ndarray], columns: Sequence[str], counter: str = "node"
) -> pd.DataFrame:
    """A row for each node of each group's (nodes, columns) block."""
    sizes = [len(block) for block in blocks]
    nodes = pd.DataFrame({counter: np.concatenate([np.arange(size) for size in sizes])})
    table = nodes.join(apart(pd.DataFrame(np.concatenate(blocks), columns=list(columns)), nodes, "_value"))
    return beside(keys.iloc[np.repeat(np.arange(len(keys)), sizes)], table)


def curve_columns(channels: Sequence[str]) -> list[str]:
    """The titles of a table of percent, each channel's mean, and each one's SD."""
    sds = [f"sd_{channel}" for channel in channels]
    return ["percent", *apart(pd.DataFrame(columns=list(channels)), ["percent", *sds], "_value"), *sds]


def trajectory_table(data: Trajectories, rows: np.ndarray, table: pd.DataFrame) -> pd.DataFrame:
    """These rows' numbers and metadata, and then the table."""
    return numbered("trajectory", rows, beside(data.meta.iloc[rows], table))


def group_title(key: Any, names: Sequence[str]) -> str:
    return ", ".join(
        Path(str(value)).name if name == "file" else f"{name} {value}"
        for name, value in zip(names, key if isinstance(key, tuple) else (key,), strict=False)
    )


def _telling_apart(meta: pd.DataFrame, row: int, shown: list[str]) -> list[str]:
    """What must be said besides the shown columns, so that no other trajectory fits."""

    def sharing(table: pd.DataFrame, name: str) -> pd.DataFrame:
        return table[table[name].isin([meta[name].iloc[row]])]

    alike = meta
    for name in shown:
        alike = sharing(alike, name)
    parts = []
    for name in meta.columns:
        if len(alike) == 1:
            break
        value = meta[name].iloc[row]
        is_measured = isinstance(value, float) and len(f"{value}") > _LONGEST_NUMBER
        if name in _BOOKKEEPING or is_measured or pd.isna(value):
            continue
        fewer = sharing(alike, name)
        if len(fewer) < len(alike):
            parts.append(f"{name} {value}")
            alike = fewer
    return parts if len(alike) == 1 else [*parts, f"trajectory {row}"]


def _file_title(files: pd.Series, own: str) -> str:
    """The file's name, with as many folders as tell it from its namesakes."""
    parts = Path(own).parts
    namesakes = [Path(file).parts for file in map(str, files.unique()) if file.endswith(parts[-1]) and file != own]
    count = 1
    while count < len(parts) and any(other[-count:] == parts[-count:] for other in namesakes):
        count += 1
    return Path(*parts[-count:]).as_posix()


def _is_known_by_id(meta: pd.DataFrame, about: dict[Any, Any]) -> bool:
    """Whether it has an id that no other file uses."""
    return "id" in about and meta["file"][meta["id"].isin([about["id"]])].nunique() == 1


def trajectory_title(data: Trajectories, row: int) -> str:
    """What users know a trajectory by. No other has the same title."""
    about = data.meta.iloc[[row]].dropna(axis=1).to_dict("records")[0] if len(data.meta.columns) else {}
    shown = [name for name in ("id", "side", "cycle") if name in about]
    parts = [f"{name} {about[name]}" for name in shown]
    if "file" in about and (parts or "start" in about) and not _is_known_by_id(data.meta, about):
        shown.append("file")
    if shown:
        parts = _telling_apart(data.meta, row, [*shown, "label"] if "label" in about else shown) + parts
    if "file" in shown:
        parts.insert(0, _file_title(data.meta["file"], str(about["file"])))
    label = f" ({about['label']})" if "label" in about else ""
    return (", ".join(parts) or f"trajectory {row}") + label
