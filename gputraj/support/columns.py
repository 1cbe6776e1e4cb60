"""Joining users' columns with each other and with ours."""

from collections.abc import Iterable
from typing import Any

PHASE_PREFIX = "phase_"
"""Starts the name of each metadata column that holds an event's phase in its cycle."""
STANCE_SHARE = "stance_share"


def apart(theirs: Any, ours: Iterable[Any], suffix: str = "_meta") -> Any:
    """Their table, with a suffix on each column that has the name of one of ours."""
    ours = set(ours)
    names = {}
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

    if len(tables) == 1:
        return pd.concat(tables, ignore_index=True)
    kinds: dict[Any, list[str]] = {}  # of each column, in the tables that have a value in it
    for table in tables:
        for name, column in table.items():
            if column.notna().any():
                kinds.setdefault(name, []).append(column.dtype.kind)
    for name, found in kinds.items():
        if "O" in found and set(found) & set("iuf"):
            tables = [_as_text(table, name) if name in table else table for table in tables]
        elif set(found) == {"i"} and len(found) < len(tables):
            tables = [table.astype({name: "Int64"}) if name in table else table for table in tables]
    return pd.concat(tables, ignore_index=True)


def _as_text(table: Any, name: Any) -> Any:
    table = table.copy(deep=False)
    table[name] = table[name].astype(object).map(spelt, "ignore")
    return table


def key_table(keys: Iterable[Any], names: Iterable[str]) -> Any:
    """A row for each group of `average_by`."""
    import pandas as pd

    keys = list(keys)
    names = list(dict.fromkeys(names))
    rows = keys if len(names) > 1 else [[key] * len(names) for key in keys]
    return pd.DataFrame(rows, columns=names)
