"""DataFrames with a row for each sample, read by the names of their columns and index levels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gputraj.data import names
from gputraj.data.conversion.arrays import Gathered

if TYPE_CHECKING:
    import pandas as pd

CHOOSE_CHANNELS = "drop it, or name the channels with gt.Trajectories(data, channels=[...])"


class _Roles(NamedTuple):
    """Each column has one."""

    clocks: list[str]  # the surest first
    identities: list[str]
    channels: list[str]
    descriptions: list[str]  # such as a label; they tell trajectories apart only where the identities do not


def is_frame(given: Any) -> bool:
    return hasattr(given, "columns")


def _flat(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """With text for names, and the index as columns where it has a role. Also the levels that group the rows."""
    titles = [
        ".".join(filter(None, map(str, each))) if isinstance(each, tuple) else str(each) for each in frame.columns
    ]
    levels = [f"level_{k}" if name is None else str(name) for k, name in enumerate(frame.index.names)]
    if len(set(titles)) < len(titles):
        raise ValueError("the DataFrame has two columns of one name")
    flat = frame.set_axis(titles, axis=1).reset_index(drop=True).infer_objects()
    if len(levels) == 1:
        levels = [name for name in levels if names.is_identity(name) or names.clock_rank(name) is not None]
    elif all(names.clock_rank(name) is None for name in [*levels, *titles]) and not names.is_identity(levels[-1]):
        levels[-1] = "time"  # as in sktime's tables, whatever it is called
    elif frame.index.names[-1] is None:
        levels.pop()  # it numbers the rows, as after pd.concat with keys
    for k, name in enumerate(levels):
        if name not in titles:
            flat[name] = frame.index.get_level_values(k)
    return flat, [name for name in levels if names.clock_rank(name) is None]


def _roles(frame: pd.DataFrame, levels: list[str], chosen: Sequence[str] | None) -> _Roles:
    """A role needs both its name and fitting values: a column of fractions called "stride" is a channel."""
    roles = _Roles([], [], list(chosen or []), [])
    for name, column in frame.items():
        if chosen and name in chosen:
            continue
        is_number = column.dtype.kind in "fiub"
        if names.clock_rank(name) is not None and column.dtype.kind in "fiumM":
            roles.clocks.append(name)
        elif name in levels or (names.is_identity(name) and _is_discrete(column)):
            roles.identities.append(name)
        elif chosen or not is_number or ((names.is_label(name) or names.is_channel(name)) and _is_discrete(column)):
            roles.descriptions.append(name)
        else:
            roles.channels.append(name)
    roles.clocks.sort(key=lambda name: names.clock_rank(name) or 0)
    return roles


def _is_discrete(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())


def _widened(frame: pd.DataFrame, roles: _Roles) -> tuple[pd.DataFrame, _Roles]:
    """A melted table has a row for each marker or variable at each time. Give each of those a column instead."""
    grouping = [*roles.identities, *roles.descriptions]
    melted = [name for name in grouping if names.is_channel(name) and frame[name].nunique() > 1]
    if not melted:
        return frame, roles
    kept = [name for name in grouping if name not in melted and _is_discrete(frame[name])]
    if not roles.clocks or frame.duplicated([*kept, roles.clocks[0], *melted]).any():
        raise ValueError(f"column {melted[0]!r} names channels, so each needs one row for each trajectory and time")
    rows = [*kept, roles.clocks[0]]
    melted.sort(key=names.is_axis)
    parts = frame[melted].astype(str).agg(".".join, axis=1) if len(melted) > 1 else frame[melted[0]].astype(str)
    wide = frame.set_index([*rows, parts])[roles.channels].unstack()
    wide = wide.reindex(frame.set_index(rows).index.unique())  # unstacking sorts the rows
    pairs = [(value, part) for part in parts.unique() for value in roles.channels]
    channels = [part if len(roles.channels) == 1 else f"{part}.{value}" for value, part in pairs]
    identities = [name for name in roles.identities if name in kept]
    descriptions = [name for name in roles.descriptions if name in kept]
    return wide[pairs].set_axis(channels, axis=1).reset_index(), _Roles(rows[-1:], identities, channels, descriptions)


def _trajectory_codes(frame: pd.DataFrame, roles: _Roles) -> np.ndarray:
    """Each row's trajectory, numbered in the order of their first rows."""
    keys = list(roles.identities)
    if roles.clocks and frame.duplicated([*keys, roles.clocks[0]]).any():
        keys += [name for name in roles.descriptions if _is_discrete(frame[name])]
        if frame.duplicated([*keys, roles.clocks[0]]).any():
            raise ValueError(
                f"column {roles.clocks[0]!r} repeats a value within one trajectory; if the DataFrame holds several, "
                'tell them apart with a column called "id" or "trial"'
            )
    for name in roles.identities:
        if frame[name].isna().any():
            raise ValueError(f"column {name!r} tells the trajectories apart, but some rows have no value in it")
    if not keys:
        return np.zeros(len(frame), np.int64)
    return frame.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()


def _row_order(frame: pd.DataFrame, codes: np.ndarray, clocks: list[str]) -> np.ndarray:
    """By trajectory and then by time. Rows are only sorted if that gives a steady clock, and so mixes no two trials."""
    order = np.argsort(codes, kind="stable")
    within = np.diff(codes[order]) == 0
    if not clocks:
        return order
    times = frame[clocks[0]]
    if times.dtype.kind in "mM":
        times = (times - times.min()).dt.total_seconds()
    clock = times.to_numpy(np.float64, na_value=np.nan)
    if (np.diff(clock[order])[within] >= 0).all():
        return order
    order = np.lexsort((clock, codes))
    steps = np.diff(clock[order])
    neighbours = within[1:] & within[:-1]
    if not np.isclose(steps[1:], steps[:-1], rtol=0.05, atol=0)[neighbours].all():
        raise ValueError(
            f"column {clocks[0]!r} does not rise within each trajectory; sort the rows, tell the trajectories apart "
            'with a column called "id" or "trial", or rename the column if it is a channel'
        )
    return order


def _rises(column: pd.Series, codes: np.ndarray) -> bool:
    """Whether a second column with a clock's name is one too. A stride's "contact_time" is not."""
    if names.is_row_counter(column.name):
        return True
    values = column.to_numpy()
    within = np.diff(codes) == 0
    return bool((values[1:] >= values[:-1])[within].all() and (values[1:] > values[:-1])[within].any())


def _require_rows_of_samples(roles: _Roles, codes: np.ndarray, lengths: np.ndarray) -> None:
    """A table with a row for each trajectory and a column for each time has identities too."""
    if lengths.max() == 1:
        reason = 'each trajectory would have one sample (a column that counts samples should be called "time")'
    elif not roles.clocks and ((np.diff(codes) < 0).any() or lengths.max() <= len(roles.channels)):
        reason = 'it has no column called "time" to show that its rows are samples'
    else:
        return
    raise ValueError(f"cannot read the DataFrame, since {reason}; if each row is a series, pass its values as an array")


def from_frame(given: Any, single: bool, chosen: Sequence[str] | None = None) -> Gathered:
    """With `single`, one trajectory is expected. `chosen` picks the channels, if it names columns."""
    original = given.to_pandas() if hasattr(given, "to_pandas") else given  # Polars, Arrow or cuDF
    if not original.size:
        raise ValueError("the DataFrame is empty")
    frame, levels = _flat(original)
    if chosen is not None and not set(chosen) <= set(frame):
        chosen = None
    frame, roles = _widened(frame, _roles(frame, levels, chosen))
    if not roles.channels or any(frame[name].dtype.kind not in "fiub" for name in roles.channels):
        raise ValueError("the channels of a DataFrame must be columns of real numbers")
    codes = _trajectory_codes(frame, roles)
    lengths = np.bincount(codes)
    if not single:
        if not roles.identities and len(lengths) == 1:
            raise ValueError(
                'this DataFrame has no column such as "id" or "trial" that tells trajectories apart; put it in a list '
                "if it is one trajectory, or pass its values as an array if each row is a series"
            )
        _require_rows_of_samples(roles, codes, lengths)

    order = _row_order(frame, codes, roles.clocks)
    first_rows = order[np.cumsum(lengths) - lengths]
    meta = {}
    unsteady = [name for name in roles.clocks[1:] if not _rises(frame[name].iloc[order], codes[order])]
    for name in [*roles.identities, *roles.descriptions, *unsteady]:
        values = frame[name].factorize()[0]
        if (values == values[first_rows][codes]).all():
            meta[name] = frame[name].to_numpy()[first_rows]
        elif not chosen:
            raise ValueError(f"column {name!r} seems no channel, but changes within a trajectory; {CHOOSE_CHANNELS}")

    columns = frame[roles.channels]
    dtype = np.float32 if (columns.dtypes == np.float32).all() else np.float64
    samples = columns.to_numpy(dtype, na_value=np.nan)[order]
    is_numbered = roles.channels == [str(k) for k in range(len(roles.channels))]  # pandas' stand-in for no names
    return Gathered([samples], lengths, None if is_numbered else tuple(roles.channels), meta=meta)


def require_no_held_column(gathered: Gathered) -> None:
    """A column of numbers that differs between trajectories but never within one may be metadata, such as an age."""
    if gathered.channels is None or gathered.lengths.min() < 2:
        return
    samples = np.concatenate(gathered.runs)
    firsts = samples[np.cumsum(gathered.lengths) - gathered.lengths]
    held = (samples == np.repeat(firsts, gathered.lengths, axis=0)).all(axis=0)
    doubtful = held & (firsts != firsts[0]).any(axis=0)
    if doubtful.any() and not held.all():
        name = gathered.channels[doubtful.argmax()]
        raise ValueError(f"column {name!r} never changes within a trajectory, so it may be metadata; {CHOOSE_CHANNELS}")
