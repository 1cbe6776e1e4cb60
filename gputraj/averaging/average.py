"""Mean curves."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.alignment.protocol import Aligner
from gputraj.averaging.iteration import Fits, fit_means
from gputraj.averaging.recipe import Recipe
from gputraj.backends.engine import Engine
from gputraj.data.groups import Groups, group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.io.checkpoint import memory_at
from gputraj.io.inputs import as_curves, as_data, member_weights

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Mean:
    """A mean curve.

    Attributes
    ----------
    nodes
        `(nodes, channels)`, in the data's units.
    inertia
        The weighted sum of squared DTW distances to the nodes, over all trajectories, whatever the method.
    history
        The method's own objective at the start of each iteration; for "linear", the inertia alone.
    converged
        Whether the objective settled within `max_iter`.
    count
        The trajectories that have a weight above 0.
    settings
        The method and its options.
    backend
        "cpu" or "cuda"; "cpu+cuda" on a mixed cluster.
    """

    nodes: np.ndarray
    inertia: float
    history: np.ndarray
    converged: bool
    count: int
    settings: Recipe
    backend: str
    channels: tuple[str, ...]
    units: tuple[str, ...]

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def closed(self) -> bool:
        return self.settings.closed

    def __repr__(self) -> str:
        state = f"{'converged' if self.converged else 'stopped'} after {len(self.history)} iterations"
        return (
            f"<Mean: {self.method} of {self.count:,} trajectories, {len(self.nodes)} nodes of "
            f"{len(self.channels)} channels; inertia {self.inertia:.6g}, {state} on {self.backend}>"
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each node, and a column for each channel."""
        import pandas as pd

        return pd.DataFrame(self.nodes, columns=list(self.channels)).rename_axis("node")

    def plot(self, ax: Any = None, channels: Any = None, data: Any = None, **style: Any) -> Any:
        """Draw the path in the plane of two channels (by default the widest), or one channel from 0 to 100%.

        A sample of `data` is drawn behind it. `style` goes to Matplotlib's `plot`. Returns the axes.
        """
        from gputraj import plotting

        view = plotting.View.of(self.nodes, self.channels, self.units, channels)
        ax = plotting.axes(ax)
        if data is not None:
            view.sample(ax, as_data(data))
        view.curve(ax, self.nodes, self.closed, **{"label": self.method, **style})
        return ax


def means_of(fits: Fits, data: Trajectories, aligner: Aligner, groups: Groups, recipes: list[Recipe]) -> Iterator[Mean]:
    """Each group's mean by each recipe, in the users' coordinates."""
    frame, about = aligner.frame, (aligner.backend, data.channels, data.units)
    inertia, history = frame.squared(fits.inertia), frame.squared(fits.history).T
    for k, nodes in enumerate(fits.layout.split(frame.leave(fits.nodes))):
        recipe, count = recipes[k % len(recipes)], int(groups.sizes[k // len(recipes)])
        steps = history[k][~np.isnan(history[k])] if recipe.iterates else inertia[k : k + 1]
        yield Mean(nodes, float(inertia[k]), steps, bool(fits.converged[k]), count, recipe, *about)


def average_by(
    data: Any,
    by: Any,
    method: str = "sot",
    nodes: int | None = None,
    radius: float = 1,
    closed: bool = False,
    *,
    init: Any = None,
    weights: Any = None,
    balance: Any = None,
    checkpoint: str | os.PathLike | None = None,
    **options: Any,
) -> dict[Any, Mean]:
    """The mean of each group, all in the same passes over the data.

    Parameters
    ----------
    by
        A metadata column, a list of them, or a label for each trajectory. The rest is as in `average`.

    Returns
    -------
    dict
        From group to `Mean`, sorted. A key is a plain value for one column and a tuple for several.
    """
    engine, options = Engine.split(options, Recipe)
    data = as_data(data)
    starts = [] if init is None else [as_curves([init], data, "init")]
    if starts and nodes not in (None, starts[0].lengths[0]):
        raise ValueError(f"init has {starts[0].lengths[0]} nodes, but nodes is {nodes}")
    if nodes is None:
        nodes = int(starts[0].lengths[0]) if starts else Recipe.nodes
    recipe = Recipe(method, nodes, radius, closed=closed, **options)
    labels, keys, _ = group_labels(data, by)
    groups = Groups.of(labels, member_weights(data, weights, balance, labels), keys)
    aligner, start = engine.aligner(data, nodes, starts), starts[0][0] if starts else None
    memory = memory_at(checkpoint, data, recipe, engine.dtype, groups.rows, groups.labels, groups.weights, start)
    fits = fit_means(data, aligner, groups, [recipe], start, memory)
    return dict(zip(keys, means_of(fits, data, aligner, groups, [recipe]), strict=True))


def average(
    data: Any, method: str = "sot", nodes: int | None = None, radius: float = 1, closed: bool = False, **options: Any
) -> Mean:
    """The mean curve of trajectories of any lengths.

    Parameters
    ----------
    data
        A list of `(samples, channels)` arrays, a 3-D array, `Trajectories`, or an archive or its path.
    method
        "sot" (Johard and Ruffaldi, 2016); "dba", which is SOT at radius 0; "smooth", which has a curvature
        prior; or "linear", the mean from 0 to 100% of the time, with no warping.
    nodes
        Points on the mean: 100, or as many as `init` has.
    radius
        Of SOT's triangular neighbourhood, in nodes.
    closed
        Whether the last node neighbours the first, as for cycles.
    init : array or Mean, optional
        Where to start. By default, from a typical trajectory that `seed` (0) picks.
    weights : array or column name, optional
        A weight of 2 counts as the trajectory twice.
    balance : column name, optional
        Give each value of this column, such as each subject, the same total weight.
    neighbourhood : list, optional
        Your own weights at 0, 1, 2, ... nodes' distance, in place of `radius`.
    matching : {"neighbourhood", "simplified"}
        "simplified" matches by plain distances, and may not converge.
    step : float
        The share of the way that the nodes move in an iteration; 1 by default.
    trim : float
        The worst-fitting share, up to 0.5, that each iteration leaves out.
    band, itakura : float, optional
        A Sakoe-Chiba band as a fraction from 0 to 1, and a greatest slope.
    max_iter, tol
        Stop after 100 iterations, or when the objective changes by less than 1e-4 of itself.
    checkpoint : path, optional
        A file from which an interrupted run of the same data and settings goes on.
    backend, dtype, n_jobs, memory_limit
        See `gputraj.engine.Engine`.

    Examples
    --------
    >>> average([[0, 0, 0], [4, 4, 4]], nodes=3, weights=[3, 1]).nodes.ravel()
    array([1., 1., 1.])
    """
    return average_by(data, None, method, nodes, radius, closed, **options)[None]
