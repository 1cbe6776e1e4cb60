"""Tables with a row for each point in each frame, as scripts around MediaPipe often write them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gputraj.data.names import CONFIDENCE, FRAME, ID, LABEL, PART_OF_ID, TIME, is_channel
from gputraj.data.recording import folded
from gputraj.io.formats import Hints
from gputraj.io.formats.columns import Table
from gputraj.io.formats.roles import CHANNEL, having
from gputraj.io.formats.scores import STATE
from gputraj.io.formats.sheets import require_few_columns

_MOST_SPARSENESS = 20  # places for each row; with more, the points are passing tracks and no body


def point_columns(table: Table, roles: dict[str, str], hints: Hints) -> list[str]:
    """Those that say which point a row's plain x and y belong to, such as `landmark`; the names before the numbers."""
    if not {"x", "y"} <= set(having(roles, CHANNEL)) or not having(roles, FRAME, TIME):
        return []
    ids = set(map(folded, hints.id))
    names = [name for name in table.columns if is_channel(name) or folded(name) == "node"]
    if not ids.isdisjoint(map(folded, names)):
        return []
    columns = {name: table.columns[name] for name in names}
    discrete = [name for name, column in columns.items() if column.dtype.kind != "f" or not (column % 1).any()]
    varying = [name for name in discrete if not columns[name].hasnans and columns[name].nunique() > 1]
    return sorted(varying, key=lambda name: columns[name].dtype.kind in "fiu")


def widened(table: Table, roles: dict[str, str], naming: list[str]) -> Table | None:
    """With columns such as `nose_x`; or None if the rows are not one for each point and frame."""
    roles = {name: role for name, role in roles.items() if name not in naming}
    clocks = having(roles, FRAME) + having(roles, TIME)
    kept = having(roles, ID, PART_OF_ID, LABEL) + clocks
    keys = pd.DataFrame({name: table.columns[name] for name in kept if name not in clocks[1:]})
    rows = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    _, firsts = np.unique(rows, return_index=True)
    codes, points = pd.factorize(table.columns[naming[0]])
    size = len(firsts) * len(points)
    is_once_each = pd.Index(rows * len(points) + codes).is_unique
    if not clocks or not is_once_each or len(firsts) == len(table) or size > _MOST_SPARSENESS * len(table):
        return None
    measured = having(roles, CHANNEL, CONFIDENCE, STATE)
    require_few_columns(len(points) * len(measured))
    wide = {name: np.full((len(points), len(firsts)), np.nan) for name in measured}
    for name in measured:
        wide[name][codes, rows] = table.columns[name].to_numpy(np.float64, na_value=np.nan)
    titles = [table.titles[name] for name in kept]
    columns = [table.columns[name].iloc[firsts].reset_index(drop=True) for name in kept]
    for place, point in enumerate(points):
        stem = point if isinstance(point, str) else f"point{point:g}"
        titles += [f"{stem}_{table.titles[name]}" for name in measured]
        columns += [pd.Series(wide[name][place]) for name in measured]
    return replace(Table.of(titles, columns), rate=table.rate)
