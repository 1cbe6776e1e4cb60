"""What each column of a plain table is. A role needs both a title that suggests it and values that fit it."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from gputraj.data.names import (
    FRAME,
    ID,
    INDEX,
    LABEL,
    PART_OF_ID,
    TIME,
    hints_at_clock,
    hints_at_counter,
    hints_at_share_of_cycle,
    name_role,
    words_of,
)
from gputraj.data.recording import DERIVED, OTHER, Signal, find_name, folded, from_columns, stem_and_axis
from gputraj.data.trajectories import default_channels
from gputraj.io.formats import Hints
from gputraj.io.formats.clocks import guessed_tick, is_dated, stated_tick, unix_tick
from gputraj.io.formats.columns import Table
from gputraj.io.formats.scores import points_among, score_roles

# The roles beside those that a title can name.
CHANNEL = "channel"
SPARE = "channel, taken only if named"
METADATA = "metadata"
OTHER_CLOCK = "clock or counter, not used"
EMPTY = "empty"
LEFT_OUT = "left out"

NONE = "none"  # as the name of a column, says that there is no such column
_SHORTEST_RUN = 3  # rows
_LOOKED_AT = 10_000  # rows
_EXPORTED = ["point", "percent", "warp"]
_ROTATION_WORDS = {"rot", "rotation", "euler", "orientation"}
_LATITUDE = re.compile(r"(gps|location|position)?lat(itude)?(deg)?")
_LONGITUDE = re.compile(r"(gps|location|position)?(lon|lng|long|longitude)(deg)?")


def changes(column: pd.Series) -> np.ndarray:
    """Whether each row after the first differs from the one before."""
    is_plain = column.dtype.kind in "fiub" and not column.hasnans
    values = column.to_numpy() if is_plain else pd.factorize(column)[0]
    return values[1:] != values[:-1]


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def _numbers(column: pd.Series) -> np.ndarray:
    """The finite ones among the first."""
    values = column.array[:_LOOKED_AT].to_numpy(np.float64, na_value=np.nan)
    return values[np.isfinite(values)]


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind in "iu" or (_is_numeric(column) and not (column.dropna() % 1).any())


def _rises(column: pd.Series) -> bool:
    """As a clock does, though it may start again, or stand still over the rows of several tracks."""
    steps = np.diff(_numbers(column))
    return bool(len(steps) and np.mean(steps >= 0) >= 0.8 and np.mean(steps > 0) >= 0.3)


def _counts(column: pd.Series) -> bool:
    return _is_whole(column) and _rises(column) and np.mean(np.diff(_numbers(column)) == 1) >= 0.5


def _share_changing(column: pd.Series) -> float:
    return float(changes(column).sum()) / len(column)


def _is_different_in_each_row(column: pd.Series) -> bool:
    return len(column) > 2 and column.iloc[:_LOOKED_AT].is_unique and column.is_unique


def _role_of_text(column: pd.Series, named: str | None) -> str:
    if named == TIME and _share_changing(column) > 0.3:
        return TIME
    if is_dated(column) and (named == TIME or _share_changing(column) > 0.5):
        return TIME
    if _is_different_in_each_row(column):
        return INDEX
    return named if named in (ID, PART_OF_ID) else LABEL


def _comes_in_runs(column: pd.Series) -> bool:
    borders = np.flatnonzero(changes(column))
    return bool(np.diff(borders, prepend=-1, append=len(column) - 1).min() >= _SHORTEST_RUN)


def _is_percent_of_cycle(column: pd.Series, title: str) -> bool:
    if not hints_at_share_of_cycle(title) or not _rises(column):
        return False
    steps = np.diff(_numbers(column))
    return bool(np.isclose(steps, np.median(steps), rtol=0.05).mean() >= 0.8)


def _role_of_numbers(column: pd.Series, title: str, named: str | None, hints: Hints) -> str:
    if _is_percent_of_cycle(column, title):
        return OTHER_CLOCK
    if named == TIME:
        return TIME
    if named == FRAME and _is_whole(column):
        return FRAME
    if named == INDEX and _is_whole(column):
        return INDEX if _rises(column) or column.is_unique else PART_OF_ID
    if named in (ID, PART_OF_ID, LABEL):
        # Fractions, such as a speed, can name a trajectory only if they hold still. So can what the user passed over.
        must_hold_still = not _is_whole(column) or bool(hints.id)
        if must_hold_still and not _comes_in_runs(column):
            return CHANNEL
        is_row_number = _is_different_in_each_row(column) and (named == ID or _counts(column))
        return INDEX if is_row_number else named
    if hints_at_counter(title) and _counts(column):
        return FRAME
    values = _numbers(column)
    if len(values) and (hints_at_clock(title) or unix_tick(values[0])) and _rises(column):
        return TIME
    return CHANNEL


def _role_of_index(column: pd.Series, stacked: bool) -> str | None:
    """The first column, where it has no title of its own. Under several rows of titles, it numbers the frames."""
    if not _is_numeric(column):
        return None
    if _is_whole(column):
        if stacked:
            return FRAME if _counts(column) else None
        return INDEX
    return TIME if (np.diff(_numbers(column)) > 0).all() else None


def _first_roles(table: Table, hints: Hints) -> dict[str, str]:
    """Each column by itself."""
    roles = {}
    for place, (name, column) in enumerate(table.columns.items()):
        title = table.titles[name]
        named = name_role(title)
        is_coordinate = bool(stem_and_axis(name)[1])
        is_index = place == 0 and not named and not is_coordinate and (not title or table.stacked)
        if pd.isna(column.array[0]) and column.isna().all():
            roles[name] = CHANNEL if is_coordinate and _is_numeric(column) else EMPTY
        elif is_index and (role := _role_of_index(column, table.stacked)):
            roles[name] = role
        elif _is_numeric(column):
            roles[name] = _role_of_numbers(column, title, named, hints)
        else:
            roles[name] = _role_of_text(column, named)
    return roles


def _exported_roles(names: list[str]) -> dict[str, str] | None:
    """The table that `export` writes has its metadata before `point, percent, warp`, and its channels after."""
    if "point" not in names or names[0] != "observation":
        return None
    place = names.index("point")
    if names[place : place + 3] != _EXPORTED:
        return None
    roles = {"observation": ID} | dict.fromkeys(names[1:place], LABEL)
    roles |= {"point": FRAME, "percent": OTHER_CLOCK, "warp": OTHER_CLOCK}
    return roles | dict.fromkeys(names[place + 3 :], CHANNEL)


def _refuse_the_globe(table: Table, roles: dict[str, str]) -> None:
    channels = having(roles, CHANNEL)
    latitude = [name for name in channels if _LATITUDE.fullmatch(folded(name))]
    longitude = [name for name in channels if _LONGITUDE.fullmatch(folded(name))]
    if latitude and longitude and (np.abs(_numbers(table.columns[latitude[0]])) <= 90).all():
        raise ValueError(
            f"its columns {latitude[0]} and {longitude[0]} are angles on a globe, where a degree has no fixed length; "
            "project them to x and y in metres first, for example with pyproj. If they are something else, name them "
            "(--marker)"
        )


def _keep_one_clock(table: Table, roles: dict[str, str]) -> None:
    """Of several clocks, the first with numbers and a known unit; and the first counter."""

    def doubt(name: str) -> int:
        column = table.columns[name]
        if not _is_numeric(column):
            return 2
        if stated_tick(column, name, table.units[name]):
            return 0
        return 1 if guessed_tick(column) else 3

    numeric = [name for name in having(roles, TIME) if _is_numeric(table.columns[name])]
    wandering = [name for name in numeric if not _rises(table.columns[name])]
    if len(wandering) < len(numeric):  # such as T for a temperature, beside a time
        roles |= dict.fromkeys(wandering, CHANNEL)
    roles |= dict.fromkeys(sorted(having(roles, TIME), key=doubt)[1:], OTHER_CLOCK)
    roles |= dict.fromkeys(having(roles, FRAME)[1:], OTHER_CLOCK)


def _follow_hints(table: Table, roles: dict[str, str], hints: Hints) -> None:
    if hints.id:
        roles |= dict.fromkeys(having(roles, ID, PART_OF_ID), LABEL)
    if hints.time:
        roles |= dict.fromkeys(having(roles, TIME, FRAME), OTHER_CLOCK)
    asked = set(map(folded, hints.channels))
    for name, column in table.columns.items():
        if folded(name) in asked and _is_numeric(column):
            roles[name] = CHANNEL
    for name in hints.id:
        if name != NONE:
            roles[_column_named(name, table)] = ID
    if hints.time and hints.time != NONE:
        name = _column_named(hints.time, table)
        roles[name] = FRAME if name_role(name) == FRAME and _is_whole(table.columns[name]) else TIME


def _column_named(wanted: str, table: Table) -> str:
    """A column goes by its name, or by its whole title."""
    by_title = {title: name for name, title in table.titles.items() if name in table.columns}
    return by_title.get(wanted) or find_name(wanted, table.columns, "column")


def having(roles: dict[str, str], *wanted: str) -> list[str]:
    return [name for name, role in roles.items() if role in wanted]


def assign_roles(table: Table, hints: Hints) -> dict[str, str]:
    roles = _exported_roles(list(table.columns))
    if roles is None:
        roles = _first_roles(table, hints)
        if points_among(having(roles, CHANNEL)):
            roles |= score_roles(table.columns, having(roles, CHANNEL))
        elif not hints.channels:
            _refuse_the_globe(table, roles)
        _keep_one_clock(table, roles)
    _follow_hints(table, roles, hints)
    return roles


@lru_cache(4096)  # a stream asks again and again
def _is_rotation(name: str) -> bool:
    """Angles with no unit, such as `pelvis_rotx`, would otherwise pass for a position."""
    return not _ROTATION_WORDS.isdisjoint(words_of(name))


def signals_of(table: Table, roles: dict[str, str], values: np.ndarray, keep_names: bool) -> list[Signal]:
    """`values` holds the channels, in the table's order. Where some form x, y, z groups, the others are spare.

    Up to three channels with no titles become x, y and z, unless the user has asked for them by their names.
    """
    names = having(roles, CHANNEL)
    units = [table.units[name] for name in names]
    if table.headerless and not keep_names:
        names = list(default_channels(len(names)))
    signals = from_columns(names, values, units)
    has_groups = any(len(signal.channels) > 1 for signal in signals)
    if not has_groups or _exported_roles(list(table.columns)):
        return signals
    has_positions = any(signal.kind == DERIVED and not _is_rotation(signal.name) for signal in signals)
    for place, signal in enumerate(signals):
        if len(signal.channels) == 1:
            signals[place] = signal._replace(spare=True)
        elif signal.kind == DERIVED and not signal.unit and _is_rotation(signal.name):
            signals[place] = signal._replace(kind=OTHER, spare=has_positions)
    return signals
