"""Plain tables as recordings: one trajectory, or many told apart by id columns.

A table that could be read in two ways is refused, with the option that settles it. The usual cases are a clock that
starts again with no new id; a column that only counts; a label that keeps coming back while time runs on; trajectories
of one sample; and three or more empty rows with no time or id to show whether they are a gap. Latitude and longitude
are refused too, since a degree has no fixed length.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from gputraj.data.names import FRAME, ID, INDEX, LABEL, PART_OF_ID, TIME, name_role
from gputraj.data.recording import Recording, folded, from_columns, stem_and_axis
from gputraj.data.trajectories import default_channels
from gputraj.io.formats import Hints, first_bytes, require_proportionate
from gputraj.io.formats.clocks import even_rate, guessed_tick, readings, stated_tick, unix_tick, with_gaps
from gputraj.io.formats.columns import Table, read_columns
from gputraj.io.formats.melted import point_columns, widened
from gputraj.io.formats.roles import (
    CHANNEL,
    EMPTY,
    LEFT_OUT,
    METADATA,
    SPARE,
    assign_roles,
    changes,
    having,
    signals_of,
)
from gputraj.io.formats.rows import Rows, arrange
from gputraj.io.formats.scores import hide_lost_points, judges_of, points_among
from gputraj.io.formats.sensors import add_known_units
from gputraj.io.formats.sheets import require_few_columns

_AXES = ("x", "y", "z")
_SMALL_FILE = 2**18
_LISTED = 8  # names in a note
_LEAST_ROWS = 10  # with fewer, a column may count by chance
_COUNTED_ROWS = 1000
_CACHED_ROWS = 4096  # so many stay in the processor's cache while their columns are filled in
_WIDE = 15  # with more columns than this, each row may be a series


def _bare_numbers(path: Path) -> np.ndarray | None:
    """A small file with only full rows of numbers. Collections hold thousands, and the general way costs 2 ms each."""
    content = first_bytes(path, _SMALL_FILE)
    has_numbered_titles = re.match(rb"0\W1\s|0\W1\W2", content)
    if len(content) == _SMALL_FILE or has_numbered_titles or not content.strip():
        return None
    marks = content.translate(None, b"0123456789+-.eE\r\n")
    mark = marks[:1]
    if mark not in (b" ", b",", b"\t") or marks.count(mark) < len(marks):
        return None
    lines = content.decode().splitlines()
    try:
        return np.loadtxt(lines, delimiter=mark.decode().strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None


def read_table(path: Path, hints: Hints) -> Recording:
    return read_bare_numbers(path, hints) or recording_of(read_columns(path, hints.id), hints)


def read_bare_numbers(path: Path, hints: Hints) -> Recording | None:
    """None for any table that needs the general way."""
    values = None if hints.names_columns else _bare_numbers(path)
    if values is None or unix_tick(values[0, 0]):
        return None
    width = values.shape[1]
    require_few_columns(width)
    _refuse_counter(values, "c0")
    roles = {f"c{k}": CHANNEL for k in range(width)}
    return Recording(from_columns(default_channels(width), values, [""] * width), roles=roles)


def read_parquet(path: Path, hints: Hints) -> Recording:
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    require_few_columns(about.num_columns)
    require_proportionate(8 * about.num_rows * about.num_columns, path)
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=frame.index.names == [None])
    titles = ["_".join(filter(None, map(str, title))) if isinstance(title, tuple) else title for title in frame]
    is_titled = any(isinstance(title, str) for title in titles)
    columns = [column for _, column in frame.items()]
    return recording_of(Table.of([str(title).strip() for title in titles] if is_titled else [], columns), hints)


def _refuse_counter(values: np.ndarray, name: str) -> None:
    """A first column that only counts may be a time, an id or a label with no telling name."""
    rows, width = values.shape
    if width < 2 or rows < _LEAST_ROWS:
        return
    if width <= _WIDE and not (values[1:, 0] >= values[:-1, 0]).all():
        return
    if np.isinf(values).any():
        return
    first = values[:, 0].astype(np.float64)
    last = values[:, -1].astype(np.float64)
    steps = np.diff(first)
    is_whole = not (first % 1).any()
    starts_as_a_clock = first[0] in (0, 1) or is_whole or abs(first[0] - steps[0]) < 1e-9
    step = np.median(steps)
    ticks_evenly = steps.min() > 0 and np.mean(np.abs(steps - step) < 0.07 * step) > 0.95  # but for a few holes
    repeats = is_whole and (last % 1).any() and 1 < len(np.unique(first)) <= rows // 3
    if starts_as_a_clock and ticks_evenly and not even_rate(np.sort(last)):
        advice = "the time, name it as the time column (--time)"
    elif repeats and (set(steps) <= {0, 1} or width > _WIDE):
        advice = "an id, name it as the id column (--id); if a label before a series, give the format ucr"
    else:
        return
    raise ValueError(
        f'its first column, {name}, only counts. If it is {advice}; if it is a channel, give "none" as the time column'
    )


def _refuse_unordered(table: Table, roles: dict[str, str], rows: Rows, values: np.ndarray, hints: Hints) -> None:
    """What can be read two ways in a table that has no clock."""
    channels = having(roles, CHANNEL)
    if table.blank_run > 2 and not rows.keys:
        raise ValueError(
            f"it has {table.blank_run} empty rows in a run, and no time column to tell if they are a gap; fill them "
            "with NaN, or remove them"
        )
    if hints.names_columns or not channels:
        return
    for name in having(roles, INDEX):
        column = table.columns[name]
        if not rows.keys and (column.iloc[1:] == column.iloc[0]).any():
            raise ValueError(
                f"its row numbers, in {name}, start again, so it may hold several trials; add a column that tells them "
                "apart, or give --id none"
            )
    row_names = [name for name in having(roles, INDEX) if table.titles[name] and name_role(name) != INDEX]
    if row_names and not points_among(channels):
        raise ValueError(
            f"its column {row_names[0]} is different in each row, so each row may be a whole series. If so, put one "
            "label before each and give the format ucr; if the rows are samples, give --id none"
        )
    if not rows.keys and channels[0] not in _AXES:
        _refuse_counter(values, channels[0])


def _refuse_hidden_counter(channels: list[str], values: np.ndarray) -> None:
    """In any place and under any title, 1, 2, 3, ... is more likely a count than a measurement."""
    if len(values) < _LEAST_ROWS or len(channels) < 2 or points_among(channels):
        return
    counts = (np.diff(values[:_COUNTED_ROWS], axis=0) == 1).all(axis=0)
    counts &= [name not in _AXES for name in channels]
    if counts.any() and not counts.all():
        raise ValueError(
            f"its column {channels[counts.argmax()]} only counts. If it is the time, name it as the time column "
            "(--time); otherwise name the channels to take (--marker), or give --id none to take them all"
        )


def _is_constant(column: pd.Series, lengths: np.ndarray) -> bool:
    """Within each trajectory. Cells may be left empty where they would only repeat the value."""
    if not column.hasnans:
        if lengths[0] > 1 and column.iloc[0] != column.iloc[lengths[0] - 1]:
            return False
        changed = changes(column)
        changed[np.cumsum(lengths)[:-1] - 1] = False
        return not changed.any()
    return column.groupby(np.repeat(np.arange(len(lengths)), lengths)).nunique().max() <= 1


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ("column " if len(names) == 1 else "columns ") + ", ".join(names[:_LISTED]) + more


def _settle_metadata(table: Table, roles: dict[str, str], rows: Rows, hints: Hints) -> list[str]:
    """Gives ids, labels and constant numbers their final roles. Returns notes on what users may not expect."""
    notes = []
    changing = []
    for name in having(roles, ID, PART_OF_ID, LABEL):
        if name in rows.keys:
            roles[name] = ID
        elif _is_constant(table.columns[name], rows.lengths):
            roles[name] = METADATA
        else:
            roles[name] = LEFT_OUT
            changing.append(name)
    if changing:
        notes.append(f"left out for changing within a trajectory: {_listed(changing)}")
    # A number that never changes within a trajectory, such as an age, describes it.
    channels = having(roles, CHANNEL)
    asked = set(map(folded, hints.channels))
    describing = []
    if len(rows.lengths) > 1:
        stems = Counter(stem_and_axis(name)[0] for name in channels)
        alone = [name for name in channels if stems[stem_and_axis(name)[0]] == 1 and name not in _AXES]
        free = [name for name in alone if folded(name) not in asked]
        describing = [name for name in free if _is_constant(table.columns[name], rows.lengths)]
    if 0 < len(describing) < len(channels):
        roles |= dict.fromkeys(describing, METADATA)
        notes.append(f"taken as metadata for being constant within each trajectory: {_listed(describing)}")
    return notes


def _metadata(table: Table, roles: dict[str, str], lengths: np.ndarray) -> pd.DataFrame | None:
    names = having(roles, ID, METADATA)
    if not names:
        return None
    firsts = np.cumsum(lengths) - lengths
    meta = pd.DataFrame({name: table.columns[name].iloc[firsts].reset_index(drop=True) for name in names})
    for name in meta.columns[meta.isna().any()]:
        meta[name] = table.columns[name].groupby(np.repeat(np.arange(len(lengths)), lengths)).first()
    return meta


def _plain_numbers(column: pd.Series) -> np.ndarray:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.to_numpy(float, na_value=np.nan)


def _channel_values(table: Table, names: list[str]) -> np.ndarray:
    """(rows, channels), with NaN where a cell is empty."""
    is_single = all(table.columns[name].dtype == np.float32 for name in names)
    values = np.empty((len(table), len(names)), np.float32 if is_single else np.float64)
    columns = [_plain_numbers(table.columns[name]) for name in names]
    for start in range(0, len(values), _CACHED_ROWS):
        block = values[start : start + _CACHED_ROWS]
        for place, column in enumerate(columns):
            block[:, place] = column[start : start + _CACHED_ROWS]
    return values


def tick_of(table: Table, name: str) -> float | None:
    """The seconds in one unit of a time column's readings, unless that cannot be known."""
    column = table.columns[name]
    if column.dtype.kind not in "fiu":
        return 1.0
    return stated_tick(column, name, table.units[name]) or guessed_tick(column)


def recording_of(table: Table, hints: Hints) -> Recording:
    if not len(table):
        raise ValueError("it has no rows")
    add_known_units(table)
    roles = assign_roles(table, hints)
    naming = point_columns(table, roles, hints)
    if naming and (wide := widened(table, roles, naming)):
        recording = recording_of(wide, hints)
        recording.notes.append(f"each {naming[0]} is taken for a point of one body; --id would make it a trajectory")
        return recording
    frame = next(iter(having(roles, FRAME)), None)
    time = next(iter(having(roles, TIME)), None)
    clocks = {name: readings(table.columns[name], name) for name in (frame, time) if name}
    rows = arrange(table, roles, clocks, hints)
    if not isinstance(rows.order, slice):
        table.columns = {name: column.iloc[rows.order] for name, column in table.columns.items()}
    notes = _settle_metadata(table, roles, rows, hints)

    channels = having(roles, CHANNEL)
    values = _channel_values(table, channels)
    if not clocks:
        _refuse_unordered(table, roles, rows, values, hints)
    if not hints.names_columns and not table.headerless:
        _refuse_hidden_counter(channels, values)
    notes += hide_lost_points(table.columns, judges_of(roles, channels), values, hints.confidence)

    frames = clocks[frame][rows.order] if frame else None
    tick = tick_of(table, time) if time else None
    seconds = clocks[time][rows.order] if time else None
    start_time = float(seconds[0] * tick) if seconds is not None and tick else None
    if seconds is not None and tick not in (None, 1):
        seconds = (seconds - seconds[0]) * tick
    clocked = with_gaps(values, rows.lengths, frames, seconds)
    rate = clocked.rate
    if tick is None:
        if rate and not (table.rate or hints.rate):
            notes.append(f"column {time} has no unit, so the rate is not known; title it like '{time} (ms)'")
        rate = table.rate

    signals = signals_of(table, roles, clocked.values, keep_names=bool(hints.channels))
    meta = _metadata(table, roles, rows.lengths)
    spare = [channel for signal in signals if signal.spare for channel in signal.channels]
    roles |= dict.fromkeys(spare, SPARE)
    if spare and not hints.channels:
        notes.append(f"not in an x, y, z group of positions, and so taken only if named (--marker): {_listed(spare)}")
    if empty := [name for name in having(roles, EMPTY) if not name_role(name)]:
        notes.append(f"left out for being empty: {_listed(empty)}")
    first_frame = 0 if frames is None else int(frames[0])
    return Recording(
        signals,
        rate,
        first_frame=first_frame,
        lengths=clocked.lengths,
        meta=meta,
        notes=notes,
        roles=roles,
        start_time=start_time,
    )
