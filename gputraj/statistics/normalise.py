"""Trajectories on one time base, as pointwise statistics need them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.alignment.warping import FREE, Warping
from gputraj.averaging.linear import linear_means
from gputraj.averaging.recipe import MOST_NODES
from gputraj.backends.engine import Engine
from gputraj.data.curves import evenly, stretch_all
from gputraj.data.forms import CurveLike, Grouping, TrajectoriesLike
from gputraj.data.groups import Groups, group_labels
from gputraj.data.mixing import Mix
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.data.uncut import require_cut
from gputraj.io.inputs import as_curves, as_data
from gputraj.statistics.moments import moments
from gputraj.statistics.pairing import pair_up
from gputraj.statistics.readings import values_and_phases
from gputraj.support import checks
from gputraj.support.checks import require_memory
from gputraj.support.columns import apart, beside, key_table, numbered, spelt
from gputraj.support.options import Backend, MemoryLimit, Precision

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_USUAL_POINTS = 101
_DRAWN = 200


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
    channels, units
        Those of the data.
    timed
        Whether the points are evenly spaced in time. Those of a template made by DTW are not.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.normalise([[0, 2], [0, 1, 4]], points=3).values[..., 0]
    array([[0., 1., 2.],
           [0., 1., 4.]])
    """

    values: np.ndarray
    warps: np.ndarray
    meta: pd.DataFrame
    channels: tuple[str, ...]
    units: tuple[str, ...]
    timed: bool = True

    def __repr__(self) -> str:
        return "<Normalised: {:,} observations, {} points, {} channels>".format(*self.values.shape)

    def to_frame(self, rows: slice = slice(None)) -> pd.DataFrame:
        """A row for each observation (of `rows`) and point."""
        import pandas as pd

        count, points, width = self.values[rows].shape
        observations = np.repeat(np.arange(len(self.meta))[rows], points)
        point = np.tile(np.arange(points), count)
        values = pd.DataFrame(self.values[rows].reshape(-1, width), columns=list(self.channels))
        axis = pd.DataFrame(
            {"point": point, "percent": point * 100 / max(points - 1, 1), "warp": self.warps[rows].ravel()}
        )
        table = beside(self.meta.iloc[observations], axis.join(apart(values, axis, "_value")))
        return numbered("observation", observations, table)

    def plot(self, ax: Axes | None = None, channel: int | str = 0, by: str | None = None, **style: Any) -> Axes:
        """Draw one channel of up to 200 observations from 0 to 100%, coloured `by` a column. Returns the axes."""
        from gputraj import plotting

        if by is not None and by not in self.meta:
            raise ValueError(f"the observations have no column {by!r}; {checks.suggest(by, self.meta)}")
        warped = not np.allclose(self.warps[:_DRAWN], np.linspace(0, 1, self.warps.shape[1]), atol=1e-6)
        view = plotting.View.in_time(self.channels, self.units, channel, aligned=warped)
        if not self.timed:
            view = view._replace(labels=[plotting.ALONG, view.labels[1]])
        ax = plotting.axes(ax)
        groups = self.meta.groupby(by, dropna=False, observed=True).indices if by else {"": np.arange(len(self.values))}
        for number, (key, rows) in enumerate(groups.items()):
            chosen = rows[evenly(len(rows), max(_DRAWN // len(groups), 1))]
            own: dict[str, Any] = {"linewidth": 0.7, "alpha": 0.8, "color": plotting.colour(number)} | style
            own.setdefault("label", plotting.literal(f"{by} {spelt(key)}") if by else "")
            view.curves(ax, self.values[chosen], **own)
        return ax


def stretched_blocks(data: Trajectories, points: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some rows at a time, and their (rows, points, channels) values at points evenly spaced in time."""
    for rows in data.blocks(2**20 // len(data.channels)):
        block = data.take(rows)
        yield rows, stretch_all(np.array(block.points, np.float64), offsets_of(block.lengths), block.lengths, points)


def _stretched(data: Trajectories, points: int) -> np.ndarray:
    values = np.empty((len(data), points, len(data.channels)))
    for rows, block in stretched_blocks(data, points):
        values[rows] = block
    return values


def _group_meta(data: Trajectories, labels: np.ndarray, keys: list[Any], names: list[str]) -> pd.DataFrame:
    """The keys, the other columns that are constant within every group, and the groups' sizes."""
    import pandas as pd

    table = key_table(keys, names)
    grouped = data.meta.groupby(labels)
    constant = [name for name in data.meta if name not in names and grouped[name].nunique(dropna=False).max() == 1]
    firsts = data.meta[constant].iloc[np.unique(labels, return_index=True)[1]].reset_index(drop=True)
    return beside(table.join(firsts), pd.DataFrame({"trajectories": np.bincount(labels)}))


def _group_means(data: Trajectories, groups: Groups, points: int, engine: Engine) -> np.ndarray:
    mix = Mix.of(data)
    aligner = engine.aligner(mix.view(data), 0)
    return mix.leave(aligner.frame.leave(linear_means(aligner, groups, [points])[points]))


def normalise(
    data: TrajectoriesLike,
    template: CurveLike | None = None,
    *,
    points: int | None = None,
    by: Grouping = None,
    band: float | None = None,
    itakura: float | None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> Normalised:
    """Warp trajectories onto one template, or stretch them to points evenly spaced in time.

    Parameters
    ----------
    data
        As in `average`.
    template
        A `Mean`; the trajectories are aligned as its own were. With an elastic one, each is read at the moment when
        it passes each node. With one made by DTW, or plain nodes, a point is the mean of the samples matched to a node.
    points
        101 by default, or as many as the template has nodes.
    by
        Average the trajectories of each group, such as each subject, into one observation.
    band, itakura, backend, dtype, n_jobs, memory_limit
        As in `variance`.

    Examples
    --------
    >>> import gputraj as gt
    >>> data = gt.rowing_strokes(5)
    >>> warped = gt.normalise(data, gt.average(data, nodes=101))
    >>> warped.values.shape, warped.warps.shape
    ((5, 101, 3), (5, 101))
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    warping = Warping(band, itakura)
    data = as_data(data)
    require_cut(data)
    labels, keys, names = group_labels(data, by)
    if template is None:
        if warping != FREE:
            raise ValueError("with no template nothing is warped, so limits on a warp would have no effect")
        points = checks.whole("points", _USUAL_POINTS if points is None else points, 2, MOST_NODES)
    else:
        nodes = int(as_curves([template], data, "the template").lengths[0])
        if points not in (None, nodes):
            raise ValueError(f"the template has {nodes} nodes, but points is {points}; make it with nodes={points}")
        points = nodes
    count = len(keys) if names else len(data)
    width = len(data.channels)
    needed = 16 * count * points * (width + 1)
    require_memory(f"{count:,} observations", needed, engine.memory_limit, "average them by subject, or select fewer")
    meta = _group_meta(data, labels, keys, names) if names else data.meta.copy()

    if template is None:
        if names:
            values = _group_means(data, Groups.of(labels, np.ones(len(data)), keys), points, engine)
        else:
            values = _stretched(data, points)
        warps = np.broadcast_to(np.linspace(0, 1, points), (count, points))
        return Normalised(values, warps, meta, data.channels, data.units)

    pairing = pair_up(data, dict.fromkeys(keys, template), by, engine, warping=warping)
    if names:
        found = moments(pairing.comparison)
        values = pairing.leave(found.aligned)
        warps = found.phase
    else:
        read = partial(values_and_phases, pairing.comparison.aligner.frame, pairing.mix)
        both = pairing.comparison.each_member(read, points, width + 1)
        values = both[..., :-1]
        warps = both[..., -1].copy()
    timed = any(mean.timed for mean in pairing.means)
    return Normalised(values, warps, meta, data.channels, data.units, timed)
