"""Trajectories on one time base, as pointwise statistics need them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.averaging.linear import linear_means
from gputraj.averaging.recipe import MOST_NODES
from gputraj.backends.engine import Engine
from gputraj.data.curves import stretch_all
from gputraj.data.groups import Groups, group_labels
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.io.inputs import as_data, require_memory
from gputraj.statistics.moments import moments, warped
from gputraj.statistics.variance import compare
from gputraj.support import checks
from gputraj.support.columns import apart, beside, key_table, numbered

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Normalised:
    """Observations that share their points.

    Attributes
    ----------
    values
        `(observations, points, channels)`, as spm1d takes them.
    warps
        `(observations, points)`: the phase, from 0 to 1 of its own duration, at which each passes each point.
    meta
        A row for each observation.
    """

    values: np.ndarray
    warps: np.ndarray
    meta: pd.DataFrame
    channels: tuple[str, ...]
    units: tuple[str, ...]

    def __repr__(self) -> str:
        return "<Normalised: {:,} observations, {} points, {} channels>".format(*self.values.shape)

    def to_frame(self, rows: slice = slice(None)) -> pd.DataFrame:
        """A row for each observation (of `rows`) and point."""
        import pandas as pd

        count, points, width = self.values[rows].shape
        observations, point = np.repeat(np.arange(len(self.meta))[rows], points), np.tile(np.arange(points), count)
        table = pd.DataFrame(self.values[rows].reshape(-1, width), columns=list(self.channels))
        own = pd.DataFrame(
            {"point": point, "percent": point * 100 / max(points - 1, 1), "warp": self.warps[rows].ravel()}
        )
        return numbered(
            "observation", observations, beside(self.meta.iloc[observations], own.join(apart(table, own, "_value")))
        )

    def plot(self, ax: Any = None, channel: int | str = 0, **style: Any) -> Any:
        """Draw one channel of up to 200 observations from 0 to 100%. Returns the axes."""
        from gputraj import plotting

        view, ax = plotting.View.of(self.values[0], self.channels, self.units, channel), plotting.axes(ax)
        for row in plotting.evenly(len(self.values), 200):
            view.curve(ax, self.values[row], **{"linewidth": 0.7, **style})
        return ax


def _stretched(data: Trajectories, points: int) -> np.ndarray:
    values = np.empty((len(data), points, len(data.channels)))
    for rows in data.blocks(2**21 // len(data.channels)):
        block = data.take(rows)
        values[rows] = stretch_all(np.array(block.points, np.float64), offsets_of(block.lengths), block.lengths, points)
    return values


def _group_meta(data: Trajectories, labels: np.ndarray, keys: list[Any], names: list[str]) -> pd.DataFrame:
    """The keys, the other columns that are constant within every group, and the groups' sizes."""
    import pandas as pd

    table, grouped = key_table(keys, names), data.meta.groupby(labels)
    constant = [name for name in data.meta if name not in names and grouped[name].nunique(dropna=False).max() == 1]
    firsts = data.meta[constant].iloc[np.unique(labels, return_index=True)[1]].reset_index(drop=True)
    return beside(table.join(firsts), pd.DataFrame({"trajectories": np.bincount(labels)}))


def normalise(data: Any, template: Any = None, *, points: int = 101, by: Any = None, **options: Any) -> Normalised:
    """Warp trajectories onto one template, or stretch them to `points` evenly spaced in time.

    Parameters
    ----------
    template
        A `Mean` or its nodes. Each point is then the mean of the samples that DTW matches to a node.
    by
        Average the trajectories of each group, such as each subject, into one observation.
    band, itakura, backend, dtype, n_jobs, memory_limit
        As in `variance`.
    """
    data = as_data(data)
    labels, keys, names = group_labels(data, by)
    checks.known_options(options, ["band", "itakura", *Engine.OPTIONS])
    engine = Engine.split(options if template is None else {k: v for k, v in options.items() if k in Engine.OPTIONS})[0]
    points = (
        checks.whole("points", points, 2, MOST_NODES) if template is None else len(getattr(template, "nodes", template))
    )
    count, width = len(keys) if names else len(data), len(data.channels)
    require_memory(
        f"{count:,} observations",
        16 * count * points * (width + 1),
        engine.memory_limit,
        "average them by subject, or select fewer",
    )
    if template is None:
        warps = np.broadcast_to(np.linspace(0, 1, points), (count, points))
        if names:
            aligner, groups = engine.aligner(data, 0), Groups.of(labels, np.ones(len(data)), keys)
            values = aligner.frame.leave(linear_means(aligner, groups, [points])[points])
        else:
            values = _stretched(data, points)
    else:
        comparison = compare(data, dict.fromkeys(keys, template), by, **options)[0]
        if names:
            values, warps = moments(comparison)[:2]
        else:
            both = comparison.each_member(warped, points, width + 1)
            values, warps = both[..., :-1], both[..., -1].copy()
        values = comparison.aligner.frame.leave(values)
    meta = _group_meta(data, labels, keys, names) if names else data.meta.copy()
    return Normalised(values, warps, meta, data.channels, data.units)
