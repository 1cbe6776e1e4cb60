"""Which trajectories go into which mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gputraj.data.trajectories import Trajectories
from gputraj.support.compiled.jit import jit


class _Columns(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


@jit
def _add_rows(rows: np.ndarray, labels: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    for member in range(len(rows)):
        for column in range(rows.shape[1]):
            out[labels[member], column] += shares[member] * rows[member, column]


@jit
def _by_group(values: np.ndarray, labels: np.ndarray, cursors: np.ndarray, out: np.ndarray) -> None:
    for member in range(len(labels)):
        out[cursors[labels[member]]] = values[member]
        cursors[labels[member]] += 1


@jit
def _keep_up_to(values: np.ndarray, cuts: np.ndarray, ties: np.ndarray, members: _Columns, out: _Columns) -> None:
    """Copy the members under their group's cut, and the first `ties` of those at it. `out` needs one spare place."""
    kept = 0
    for member in range(len(values)):
        label = members.labels[member]
        out.rows[kept] = members.rows[member]
        out.labels[kept] = label
        out.weights[kept] = members.weights[member]
        kept += values[member] < cuts[label]
        if values[member] == cuts[label] and ties[label] > 0:
            ties[label] -= 1
            kept += 1


@dataclass(frozen=True, eq=False)
class Groups:
    """Members, each with a trajectory's row, a label under `count`, and a weight above 0."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    count: int

    @staticmethod
    def of(labels: np.ndarray, weights: np.ndarray, names: list[Any]) -> "Groups":
        """From a label and a weight for every trajectory; those of weight 0 are left out."""
        rows = np.flatnonzero(weights)
        groups = Groups(rows, labels[rows].astype(np.int64), weights[rows], len(names))
        if not groups.sizes.all():
            raise ValueError(f"all weights in group {names[groups.sizes.argmin()]!r} are 0")
        return groups

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=self.count)

    @cached_property
    def mass(self) -> np.ndarray:
        """Each group's total weight."""
        return np.bincount(self.labels, self.weights, self.count)

    def only(self, chosen: np.ndarray) -> "Groups":
        """The groups that a mask picks, numbered anew."""
        kept = chosen[self.labels]
        numbers = np.cumsum(chosen) - 1
        return Groups(self.rows[kept], numbers[self.labels[kept]], self.weights[kept], int(chosen.sum()))

    def take(self, members: np.ndarray) -> "Groups":
        return Groups(self.rows[members], self.labels[members], self.weights[members], self.count)

    def beside(self, other: "Groups") -> "Groups":
        """These groups, and then the others."""
        labels = np.append(self.labels, other.labels + self.count)
        return Groups(
            np.append(self.rows, other.rows), labels, np.append(self.weights, other.weights), self.count + other.count
        )

    def members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.labels, kind="stable"), np.cumsum(self.sizes)[:-1])

    def ranks(self, keys: np.ndarray | None = None) -> np.ndarray:
        """Each member's place in its group, from 0, by rising key or as they stand."""
        order = np.argsort(self.labels, kind="stable") if keys is None else np.lexsort((keys, self.labels))
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        return ranks

    def least(self, values: np.ndarray, counts: np.ndarray) -> "Groups":
        """So many members of each group, those with the least values, with no sorting. A tie goes to the first."""
        counts = np.minimum(counts, self.sizes).astype(np.int64)
        firsts = np.cumsum(self.sizes) - self.sizes
        grouped = np.empty_like(values)
        _by_group(values, self.labels, firsts.copy(), grouped)
        cuts = np.full(self.count, -np.inf)
        ties = np.zeros(self.count, np.int64)
        for group in np.flatnonzero(counts):
            own = grouped[firsts[group] : firsts[group] + self.sizes[group]]
            own.partition(counts[group] - 1)
            cuts[group] = own[counts[group] - 1]
            ties[group] = np.count_nonzero(own[: counts[group]] == cuts[group])
        room = counts.sum() + 1
        kept = _Columns(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
        _keep_up_to(values, cuts, ties, _Columns(self.rows, self.labels, self.weights), kept)
        return Groups(kept.rows[:-1], kept.labels[:-1], kept.weights[:-1], self.count)

    def thinned(self, most: int | np.ndarray) -> "Groups":
        """At most so many evenly spaced members of each group. Each group may have its own limit."""
        if (self.sizes <= most).all():
            return self
        limits = np.broadcast_to(most, self.count)[self.labels]
        return self.take(self.ranks() * limits % self.sizes[self.labels] < limits)

    def median(self, values: np.ndarray) -> np.ndarray:
        """The lower median of the members' values in each group, for each member."""
        order = np.lexsort((values, self.labels))
        return values[order[(np.cumsum(self.sizes) - self.sizes // 2 - 1)[self.labels]]]

    def weighted_median(self, values: np.ndarray) -> np.ndarray:
        """For each group, the least of its members' values at which half of its weight is reached."""
        order = np.lexsort((values, self.labels))
        reached = np.cumsum((self.weights / self.mass[self.labels])[order])
        return values[order[np.searchsorted(reached, np.arange(self.count) + 0.5 - 1e-9)]]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean, in each group, of an array with a row for each member."""
        means = np.zeros((self.count, *values.shape[1:]))
        shares = self.weights / self.mass[self.labels]
        _add_rows(values.reshape(len(values), -1), self.labels, shares, means.reshape(self.count, -1))
        return means

    def total(self, values: np.ndarray) -> np.ndarray:
        """(groups, copies): the weighted sums of (members, copies) values."""
        return np.stack([np.bincount(self.labels, self.weights * column, self.count) for column in values.T], axis=1)


def group_labels(data: Trajectories, by: Any) -> tuple[np.ndarray, list[Any], list[str]]:
    """Each trajectory's group, the groups' sorted keys, and the names of the columns.

    `by` is None, a column name, a list of them, or a label for each trajectory. A key is a plain value for one
    column and a tuple for several; missing values form a group whose key is None.
    """
    if by is None or (isinstance(by, list | tuple) and not by):
        return np.zeros(len(data), np.int64), [None], []
    import pandas as pd

    if isinstance(by, np.ndarray) and by.dtype.kind in "iu" and by.shape == data.shape:
        numbers, labels = np.unique(by, return_inverse=True)
        return labels, numbers.tolist(), ["group"]
    names = [by] if isinstance(by, str) else list(by)
    named = all(isinstance(name, str) for name in names)
    if named and (isinstance(by, str) or len(names) != len(data) or set(names) <= set(data.meta)):
        names = list(dict.fromkeys(names))
        columns = [data.column(name) for name in names]
    elif len(names) == len(data):
        columns = [pd.Series(names)]
        names = ["group"]
    else:
        raise ValueError(f"by must name metadata columns, or give {len(data)} labels, not {len(names)}")
    table = pd.DataFrame(dict(enumerate(columns)))
    labels = table.groupby(list(table), dropna=False, observed=True).ngroup().to_numpy()
    firsts = table.iloc[np.unique(labels, return_index=True)[1]].astype(object)
    keys = list(firsts.where(firsts.notna(), None).itertuples(index=False, name=None))
    return labels, [key[0] for key in keys] if len(names) == 1 else keys, names


def require_closed(data: Trajectories, groups: Groups) -> None:
    """A ring neighbourhood would drag the two ends of open curves together."""
    open_ended = (data.bounds.gap > data.bounds.size / 4)[groups.rows]
    counts = np.bincount(groups.labels, open_ended, groups.count)
    if (failing := 2 * counts > groups.sizes).any():
        group = failing.argmax()
        raise ValueError(
            f"closed needs curves that end where they start, but {counts[group]:.0f} of {groups.sizes[group]} end "
            f"over a quarter of their range away (trajectory {groups.rows[open_ended & (groups.labels == group)][0]} "
            "is one); leave it off, or cut whole cycles of positions relative to the body"
        )
