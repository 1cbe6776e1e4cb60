"""Putting users' columns beside ours."""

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
