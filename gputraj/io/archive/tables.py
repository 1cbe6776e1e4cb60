"""Tables as Zarr arrays, a column each, with their names, types and missing values."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Write = Callable[[str, np.ndarray], object]
Read = Callable[[str], np.ndarray]


def write_table(table: pd.DataFrame, prefix: str, write: Write) -> list[dict[str, Any]]:
    """Gives the description that `read_table` needs. Users' names never become paths unchanged."""
    if len(set(map(str, table))) < table.shape[1]:
        raise ValueError(f"the metadata has two columns of one name: {list(table)}")
    columns = []
    for number, (name, column) in enumerate(table.items()):
        entry: dict[str, Any] = {
            "name": str(name),
            "array": f"{prefix}{number}_{re.sub('[^A-Za-z0-9]+', '_', str(name))[:40]}",
        }
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        if column.dtype == object:
            column = column.convert_dtypes() if column.hasnans else column.infer_objects()
        kind, missing = column.dtype.kind, column.isna().to_numpy()
        if kind in "mM":
            times = pd.Index(column)
            values, entry["dtype"] = times.asi8, str(column.dtype)
        elif kind in "biuf":
            values, entry["dtype"] = (
                column.to_numpy(
                    getattr(column.dtype, "numpy_dtype", column.dtype), na_value=np.nan if kind == "f" else 0
                ),
                str(column.dtype),
            )
        else:
            values, entry["dtype"] = column.astype(str).to_numpy(object, na_value="", copy=True), "text"
            values[missing] = ""
        write(entry["array"], values)
        if missing.any():
            entry["missing"] = entry["array"] + "_missing"
            write(entry["missing"], missing)
        columns.append(entry)
    return columns


def read_table(columns: list[dict[str, Any]], rows: int, read: Read) -> pd.DataFrame:
    table = {}
    for entry in columns:
        values = read(entry["array"])
        if entry["dtype"] == "text":
            column = pd.Series(values.astype(object))
        else:
            column = pd.Series(values).astype(entry["dtype"])
        table[entry["name"]] = column.mask(read(entry["missing"])) if "missing" in entry else column
    return pd.DataFrame(table, index=pd.RangeIndex(rows))
