"""Joining users' columns with each other and with ours."""

from collections.abc import Iterable
from typing import Any


def apart(theirs: Any, ours: Iterable[Any], suffix: str = "_meta") -> Any:
    """Their table, with a suffix on each column that has the name of one of ours."""
    ours, names = set(ours), {}
    for name in ours.intersection(theirs):
        names[name] = f"{name}{suffix}"
        while names[name] in ours or names[name] in theirs:
            names[name] += suffix
    return theirs.rename(columns=names) if names else theirs


def beside(theirs: Any, ours: Any) -> Any:
    """Their columns and then ours, row by row."""
    return apart(theirs, ours).reset_index(drop=True).join(ours.reset_index(drop=True))


def numbered(name: str, numbers: Any, table: Any) -> Any:
    """A table with a new first column."""
    table = apart(table, [name]).reset_index(drop=True)
    table.insert(0, name, numbers)
    return table


def spelt(value: Any) -> str:
    """A value as a file would spell it: 3, not 3.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def stacked(tables: list[Any]) -> Any:
    """Tables one under another. A column is text if any has it as text, and whole numbers stay exact beside gaps."""
    import pandas as pd

    kinds: dict[Any, list[str]] = {}
    for table in tables if len(tables) > 1 else ():
        for name, column in table.items():
            kinds.setdefault(name, []).extend(column.dtype.kind * bool(column.notna().any()))
    for name, found in kinds.items():
        if "O" in found and set(found) & set("iuf"):
            tables = [
                t if name not in t else _with(t, name, t[name].astype(object).map(spelt, "ignore")) for t in tables
            ]
        elif set(found) == {"i"} and len(found) < len(tables):
            tables = [t if name not in t else t.astype({name: "Int64"}) for t in tables]
    return pd.concat(tables, ignore_index=True)


def _with(table: Any, name: Any, column: Any) -> Any:
    table = table.copy(deep=False)
    table[name] = column
    return table


def key_table(keys: Iterable[Any], names: Iterable[str]) -> Any:
    """A row for each group of `average_by`."""
    import pandas as pd

    keys, names = list(keys), list(dict.fromkeys(names))
    rows = keys if len(names) > 1 else [[key] * len(names) for key in keys]
    return pd.DataFrame(rows, columns=names)
