"""Which rows of a plain table form each trajectory, and in what order."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gputraj.data.names import FRAME, ID, LABEL, PART_OF_ID
from gputraj.io.formats import Hints
from gputraj.io.formats.cells import natural
from gputraj.io.formats.columns import Table
from gputraj.io.formats.roles import CHANNEL, changes, having


class Rows(NamedTuple):
    keys: list[str]  # the columns that tell trajectories apart
    order: np.ndarray | slice  # puts the rows trajectory by trajectory, each in time
    lengths: np.ndarray


def _numbered(table: Table, roles: dict[str, str], keys: list[str]) -> np.ndarray:
    """Each row's trajectory, numbered in the natural order of its ids, whatever the order of the rows."""
    is_first = np.zeros(len(table), bool)
    is_first[0] = True
    for name in keys:
        is_first[1:] |= changes(table.columns[name])
    firsts = np.flatnonzero(is_first)
    numbers = np.zeros(len(firsts), np.int64)
    for name in keys:
        codes, values = pd.factorize(table.columns[name].iloc[firsts], sort=True)
        if codes.min() < 0 and roles[name] == ID:
            raise ValueError(f"row {firsts[codes.argmin()] + 1} of the data has no {name}")
        if not pd.api.types.is_numeric_dtype(values):
            ranks = np.argsort(sorted(range(len(values)), key=lambda k: natural(values[k])))
            codes = np.append(ranks, -1)[codes]
        numbers = pd.factorize(numbers * (len(values) + 1) + codes + 1, sort=True)[0]
    return np.repeat(numbers, np.diff(firsts, append=len(table)))


def _lie_together(owners: np.ndarray) -> bool:
    return np.count_nonzero(owners[1:] != owners[:-1]) == owners.max()


def _rise_within(owners: np.ndarray, clocks: dict[str, np.ndarray]) -> bool:
    borders = owners[1:] != owners[:-1]
    return all(((clock[1:] > clock[:-1]) | borders).all() for clock in clocks.values())


def _keys(table: Table, roles: dict[str, str], has_clock: bool, hints: Hints) -> list[str]:
    """Labels tell trajectories apart only where no id does; and not labels that mark a row here and there."""
    if having(roles, ID) or hints.id:
        return having(roles, ID, PART_OF_ID)
    return [
        name
        for name in having(roles, PART_OF_ID, LABEL)
        if not (has_clock and roles[name] == LABEL and table.columns[name].isna().mean() > 0.5)
    ]


def _refuse_doubtful_keys(table: Table, roles: dict[str, str], keys: list[str], clocks: dict[str, np.ndarray]) -> None:
    """A column scatters the rows of each trajectory, and without it they are in order: it may be no id at all."""
    doubtful = [name for name in keys if roles[name] != ID and not table.titles[name].lower().endswith("id")]
    for suspects in [*([name] for name in doubtful), doubtful]:
        others = [name for name in keys if name not in suspects]
        owners = _numbered(table, roles, others)
        if suspects and _lie_together(owners) and _rise_within(owners, clocks):
            raise ValueError(
                f"rows of one {', '.join(suspects)} lie apart, so it is unclear whether that tells trajectories apart. "
                f"If it does, give --id {','.join(keys)}; if not, give --id {','.join(others) or 'none'}"
            )


def _refuse_mixed_clocks(name: str, clock: np.ndarray, owners: np.ndarray, order: np.ndarray, is_frame: bool) -> None:
    """Sorting mends rows that were shuffled or moved. It must not fold two recordings into one."""
    inside = np.diff(owners[order]) == 0
    repeated = inside & (np.diff(clock[order]) == 0)
    if repeated.any() and (is_frame or (np.diff(order)[inside] < 0).any()):
        raise ValueError(
            f"{name} {clock[order][repeated.argmax()]:g} comes twice in one trajectory; name the id columns that "
            "tell them apart (--id)"
        )
    # Shuffled rows turn back at most steps. A clock that starts again turns seldom, and yet sorting parts its rows.
    stored = np.argsort(owners, kind="stable")
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))
    moves = np.diff(ranks[stored])[inside]
    turns = np.count_nonzero(np.diff(moves > 0))
    if np.count_nonzero(np.abs(moves) > 1) > 2 * turns + 1:
        row = stored[1:][inside][np.argmax(moves < 0)]
        raise ValueError(
            f"{name} goes back to {clock[row]:g} in row {row + 1} of the data, over times that earlier rows cover. If "
            "another trial starts there, add a column that tells them apart (--id); to keep the rows in their order, "
            "give --time none"
        )


def _refuse_unnamed_tracks(table: Table, roles: dict[str, str], name: str, clock: np.ndarray) -> None:
    """A coarse clock repeats its times too; but not with a column of few values that is different in each repeat."""
    repeats = np.diff(clock) == 0
    if repeats.mean() < 0.3:
        return
    rows_at_once = len(clock) / (len(clock) - repeats.sum())
    for channel in having(roles, CHANNEL):
        column = table.columns[channel]
        if changes(column)[repeats].all() and column.nunique() <= 2 * rows_at_once:
            raise ValueError(
                f"each {name} comes several times, with a different {channel}. If that tells trajectories apart, give "
                f"--id {channel}; if not, give --id none"
            )


def arrange(table: Table, roles: dict[str, str], clocks: dict[str, np.ndarray], hints: Hints) -> Rows:
    """`clocks` has the frame numbers, the times, both in that order, or neither."""
    keys = _keys(table, roles, bool(clocks), hints)
    owners = _numbered(table, roles, keys)
    lengths = np.bincount(owners)
    if not _lie_together(owners):
        _refuse_doubtful_keys(table, roles, keys, clocks)
    if len(lengths) > 1 and np.median(lengths) == 1:
        raise ValueError(
            f"going by {', '.join(keys)}, most of its {len(lengths):,} trajectories have one sample; name the columns "
            "that tell trajectories apart (--id), or give --id none"
        )
    if (owners[1:] >= owners[:-1]).all() and _rise_within(owners, clocks):
        return Rows(keys, slice(None), lengths)
    order = np.lexsort((*reversed(clocks.values()), owners))
    if clocks:
        name = next(iter(clocks))
        _refuse_mixed_clocks(name, clocks[name], owners, order, roles[name] == FRAME)
        if not keys and not hints.id:
            _refuse_unnamed_tracks(table, roles, name, clocks[name])
    return Rows(keys, order, lengths)
