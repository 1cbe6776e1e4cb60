"""Tables as Zarr arrays, a column each, with their names, types and missing values."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

Write = Callable[[str, np.ndarray], object]
Read = Callable[[str], np.ndarray]


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """With text for names, and each column in the type that its values have."""
    columns = {}
    for name, column in table.items():
        if str(name) in columns:
            raise ValueError(f"the metadata has two columns of one name: {list(table)}")
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        if column.dtype == object:
            column = column.convert_dtypes() if column.hasnans else column.infer_objects()
        columns[str(name)] = column
    return pd.DataFrame(columns, index=table.index)


def stored_type(column: pd.Series) -> str:
    return str(column.dtype) if column.dtype.kind in "mMbiuf" else "text"


def _values(column: pd.Series, missing: np.ndarray) -> np.ndarray:
    kind = column.dtype.kind
    if kind in "mM":
        return pd.Index(column).asi8
    if kind in "biuf":
        dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
        return column.to_numpy(dtype, na_value=np.nan if kind == "f" else 0)
    values = column.astype(str).to_numpy(object, na_value="", copy=True)
    values[missing] = ""
    return values


def write_table(table: pd.DataFrame, prefix: str, write: Write) -> list[dict[str, str]]:
    """Gives the description that `read_table` needs. Users' names never become paths unchanged."""
    entries = []
    for number, (name, column) in enumerate(storable(table).items()):
        array = f"{prefix}{number}_{re.sub('[^A-Za-z0-9]+', '_', name)[:40]}"
        entry = {"name": name, "array": array, "dtype": stored_type(column)}
        missing = column.isna().to_numpy()
        write(array, _values(column, missing))
        if missing.any():
            entry["missing"] = f"{array}_missing"
            write(entry["missing"], missing)
        entries.append(entry)
    return entries


def read_table(columns: list[dict[str, str]], rows: int, read: Read) -> pd.DataFrame:
    table = {}
    for entry in columns:
        values = read(entry["array"])
        if entry["dtype"] == "text":
            column = pd.Series(values.astype(object))
        else:
            column = pd.Series(values).astype(entry["dtype"])
        table[entry["name"]] = column.mask(read(entry["missing"])) if "missing" in entry else column
    return pd.DataFrame(table, index=pd.RangeIndex(rows))
