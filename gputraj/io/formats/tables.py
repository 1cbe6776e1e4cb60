"""Plain tables: one trajectory, or many told apart by id columns."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gputraj.data.recording import Recording, find_name, from_columns
from gputraj.data.trajectories import default_channels
from gputraj.io.formats import Hints
from gputraj.io.formats.columns import read_columns
from gputraj.io.formats.roles import FRAME, ID, INDEX, LABEL, PART_OF_ID, TIME, natural, role_of, seconds_in, split_unit
from gputraj.io.formats.sheets import even_rate, on_frames

_NONE = "none"
_SMALL_FILE = 2**18


def _bare_numbers(path: Path) -> np.ndarray | None:
    """A small file with only full rows of numbers. Collections hold thousands, and the general way costs 2 ms each."""
    with path.open("rb") as file:
        content = file.read(_SMALL_FILE)
    marks = set(content.translate(None, b"0123456789+-.eE\r\n"))
    if (
        len(content) == _SMALL_FILE
        or len(marks) != 1
        or not marks < set(b" ,\t")
        or re.match(rb"0\W1\s|0\W1\W2", content)
        or not content.strip()
    ):
        return None
    try:
        return np.loadtxt(content.splitlines(), delimiter=chr(*marks).strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None


def read_table(path: Path, hints: Hints) -> Recording:
    values = None if any(hints) else _bare_numbers(path)
    if values is None:
        return _recording(read_columns(path, hints.id), hints)
    _refuse_counter(values, "c0")
    return Recording(from_columns(default_channels(values.shape[1]), values, [""] * values.shape[1]))


def read_parquet(path: Path, hints: Hints) -> Recording:
    table = pd.read_parquet(path)
    return _recording(table.reset_index(drop=table.index.names == [None]), hints)


def _changes(column: pd.Series) -> np.ndarray:
    """Whether each row after the first differs from the one before."""
    values = column.to_numpy() if column.dtype.kind in "fiub" and not column.hasnans else pd.factorize(column)[0]
    return values[1:] != values[:-1]


def _numbered(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """Each row's trajectory, numbered in the natural order of its ids, whatever the order of the rows."""
    changes = np.arange(len(table)) == 0
    for name in columns:
        changes[1:] |= _changes(table[name])
    firsts = np.flatnonzero(changes)
    table, numbers = table[columns].iloc[firsts], np.zeros(len(firsts), np.int64)
    for name in columns:
        codes, values = pd.factorize(table[name], sort=True)
        if codes.min() < 0 and role_of(name) == ID:
            raise ValueError(f"row {firsts[codes.argmin()] + 1} of the data has no {name}")
        if not pd.api.types.is_numeric_dtype(values):
            codes = np.append(np.argsort(sorted(range(len(values)), key=lambda k: natural(values[k]))), -1)[codes]
        numbers = pd.factorize(numbers * (len(values) + 1) + codes + 1, sort=True)[0]
    return np.repeat(numbers, np.diff(firsts, append=len(changes)))


def _clock(column: pd.Series, unit: str) -> np.ndarray:
    """Seconds, or frames as they are."""
    if not pd.api.types.is_numeric_dtype(column):
        try:
            clock_only = column.astype(str).str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?").all()
            column = (
                pd.to_timedelta(column)
                if clock_only or column.dtype.kind == "m"
                else pd.to_datetime(column, format="ISO8601", utc=True)
            )
        except (ValueError, TypeError):
            raise ValueError(
                f"column {column.name} has times such as {column.iloc[0]!r}; use seconds or ISO 8601"
            ) from None
        column, unit = (column - column.min()).dt.total_seconds(), "s"
    if column.hasnans:
        raise ValueError(f"row {column.isna().argmax() + 1} of the data has no {column.name}")
    return column.to_numpy(np.float64) * seconds_in(str(column.name), unit)


def _refuse_counter(values: np.ndarray, name: str) -> None:
    """A first column that only counts may be a time, an id or a label with no telling name."""
    if (
        values.shape[1] < 2
        or len(values) < 10
        or (not (values[1:, 0] >= values[:-1, 0]).all() and values.shape[1] <= 15)
        or np.isinf(values).any()
    ):
        return
    first, last = values[:, 0].astype(np.float64), values[:, -1].astype(np.float64)
    steps, whole = np.diff(first), not (first % 1).any()
    even = first[0] in (0, 1) or whole or abs(first[0] - steps[0]) < 1e-9
    if even and even_rate(first) and np.ptp(steps) < 0.07 * steps.mean() and not even_rate(np.sort(last)):
        kind = "the time, name it as the time column"
    elif (
        whole
        and (last % 1).any()
        and 1 < len(np.unique(first)) <= len(first) // 3
        and (set(steps) <= {0, 1} or values.shape[1] > 15)
    ):
        kind = "an id, name it as the id column; if a label before a series, give the format ucr"
    else:
        return
    raise ValueError(
        f'its first column, {name}, only counts. If it is {kind}; if it is a channel, give "none" as the time column'
    )


def _roles(table: pd.DataFrame, hints: Hints) -> dict[str, str | None]:
    roles = {name: None if name in hints.channels else role_of(name) for name in table}
    for name in table:
        if (roles[name] is None and (table[name].dtype.kind not in "fiu")) or (
            hints.id and roles[name] in (ID, PART_OF_ID)
        ):
            roles[name] = LABEL
        elif hints.time and roles[name] in (TIME, FRAME):
            roles[name] = INDEX
    for wanted, role in [*((name, ID) for name in hints.id), (hints.time or _NONE, TIME)]:
        if wanted != _NONE:
            roles[find_name(wanted, table, "column")] = role
    return roles


def _recording(table: pd.DataFrame, hints: Hints) -> Recording:
    if not len(table):
        raise ValueError("it has no rows")
    headerless = not any(isinstance(title, str) for title in table)
    titles = (
        [(f"c{k}", "") for k in range(table.shape[1])]
        if headerless
        else [split_unit(str(title).strip()) for title in table]
    )
    names = [name.lower() if role_of(name) or len(name) == 1 else name for name, _ in titles]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"it has two columns named {twice[0]!r}")
    table, units = table.set_axis(names, axis=1), {name: unit for name, (_, unit) in zip(names, titles, strict=True)}
    roles = _roles(table, hints)

    def having(*wanted: str | None) -> list[str]:
        return [name for role in wanted for name in names if roles[name] == role]

    keys = having(ID, PART_OF_ID) if having(ID) or hints.id else having(PART_OF_ID, LABEL)
    takes = _numbered(table, sorted(keys, key=names.index))
    clocks = {name: _clock(table[name], units[name]) for name in having(FRAME)[:1] + having(TIME)[:1]}
    if not (keys or clocks) and (blanks := table.attrs.get("blank_run", 0)) > 2:
        raise ValueError(
            f"it has {blanks} empty rows in a run, and no time column to tell if they are a gap; fill them with NaN, "
            "or remove them"
        )
    steps = np.diff(takes)
    as_stored = (steps >= 0).all() and all(((np.diff(clock) > 0) | (steps > 0)).all() for clock in clocks.values())
    order = np.arange(len(takes)) if as_stored else np.lexsort((*reversed(clocks.values()), takes))
    inside = (steps if as_stored else np.diff(takes[order])) == 0
    for name, clock in list(clocks.items())[: not as_stored]:
        repeated = inside & (np.diff(clock[order]) == 0)
        if repeated.any() and (roles[name] == FRAME or (np.diff(order)[inside] < 0).any()):
            raise ValueError(
                f"{name} {clock[order][repeated.argmax()]:g} comes twice in one trajectory; name the id columns that "
                "tell them apart"
            )
    table, lengths = table if as_stored else table.iloc[order], np.bincount(takes)
    firsts = np.cumsum(lengths) - lengths
    scattered = (order[firsts + lengths - 1] - order[firsts] >= lengths).any()
    if scattered and not clocks and set(keys) & set(having(LABEL)):
        raise ValueError(
            f"rows of one {', '.join(keys)} lie apart, with no time or id column to join them by; name the id columns"
        )

    def constant(name: str) -> bool:
        """Cells may be left empty where they would only repeat the value."""
        if not (inside & _changes(table[name])).any():
            return True
        return table[name].hasnans and table[name].groupby(takes[order]).nunique().max() <= 1

    # A number that never changes within a trajectory, such as an age, describes it.
    described = [
        name
        for name in having(None)
        if len(lengths) > 1 and name not in hints.channels and name[-1].lower() not in "xyz" and constant(name)
    ]
    described = described if len(described) < len(having(None)) else []
    channels = [name for name in having(None) if name not in described]
    kept = [name for name in names if name in described or (roles[name] in (ID, PART_OF_ID, LABEL) and constant(name))]
    notes = [f"column {name} describes each trajectory, so it is metadata" for name in described]
    notes += [
        f"column {name} changes within a trajectory, and is left out"
        for name in having(LABEL, PART_OF_ID)
        if name not in kept
    ]
    single = all(table[name].dtype == np.float32 for name in channels)
    values, first_frame = table[channels].to_numpy(np.float32 if single else np.float64, na_value=np.nan), 0
    if not (keys or clocks or any(hints)) and channels and channels[0] not in ("x", "y", "z"):
        _refuse_counter(values, channels[0])
    meta = table[kept].iloc[firsts].reset_index(drop=True) if kept or len(lengths) > 1 else None
    if meta is not None and meta.isna().any(axis=None):
        meta = table[kept].groupby(takes[order]).first().reset_index(drop=True)
    times = clocks[having(TIME)[0]][order] if having(TIME) else None
    if having(FRAME):
        values, times, lengths, first_frame = _with_missing_frames(
            clocks[having(FRAME)[0]][order], values, times, firsts
        )
    rate = None if times is None else _rate(times, lengths)
    shown = default_channels(len(channels)) if headerless and not hints.channels else channels
    signals = from_columns(shown, values, [units[name] for name in channels])
    return Recording(signals, rate, first_frame=first_frame, lengths=lengths, meta=meta, notes=notes)


def _with_missing_frames(
    frames: np.ndarray, values: np.ndarray, times: np.ndarray | None, firsts: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, int]:
    """Rows of NaN where a trajectory's frame numbers jump."""
    steps = np.diff(frames, prepend=np.nan)
    steps[firsts] = np.nan
    usual = np.nanmin(steps) if len(frames) > len(firsts) else 1.0
    steps[firsts] = usual
    places = np.cumsum(steps / usual) - 1
    if (steps == usual).mean() < 0.5 or (places % 1).any():  # not a count of frames, but an order
        places = np.arange(len(frames))
    filled = on_frames(places.astype(np.float64), values)[0]
    times = None if times is None else np.interp(np.arange(len(filled)), places, times)
    return filled, times, np.diff(places[firsts], append=len(filled)).astype(np.int64), int(frames[0])


def _rate(times: np.ndarray, lengths: np.ndarray) -> float | None:
    """The rate that all trajectories share, if they do."""
    steps = np.delete(np.diff(times), np.cumsum(lengths)[:-1] - 1)
    return even_rate(np.append(0, np.cumsum(steps)))
