"""Many means of the same data, for comparing methods and settings."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.warping import FREE, Warping
from gputraj.averaging.faithfulness import Usual, usual_in
from gputraj.averaging.iteration import Fits, plain_inertia
from gputraj.averaging.mean import Mean, means_of
from gputraj.averaging.methods import METHODS, fit_means, recipe_for, require_option, working_bytes
from gputraj.averaging.recipe import USUAL_NODES, MatchingName, MethodName, Recipe
from gputraj.averaging.step import Job
from gputraj.averaging.verdict import SETTINGS, summarise, verdict
from gputraj.backends.engine import Engine
from gputraj.data.forms import Grouping, TrajectoriesLike, Weights
from gputraj.data.groups import Groups, group_labels, require_closed
from gputraj.data.mixing import Mix
from gputraj.data.uncut import require_cut
from gputraj.io.checkpoint import checkpoint_at
from gputraj.io.inputs import as_data, member_weights
from gputraj.support import checks, reporting
from gputraj.support.columns import beside, key_table
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision
from gputraj.support.resuming import NO_CHECKPOINT, Chapters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SETTINGS = 10_000
USUAL_SEEDS = range(5)


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `run_sweep` gives.

    Attributes
    ----------
    table
        That of `sweep`.
    means, groups
        The `Mean` and the group of each row.
    lengths
        The path lengths of each group's trajectories, or of 5,000 of them.

    Examples
    --------
    >>> import gputraj as gt
    >>> found = gt.run_sweep(gt.rowing_strokes(8), nodes=10, seeds=0)
    >>> [mean.method for mean in found.means]
    ['sot', 'dba']
    """

    table: pd.DataFrame
    means: list[Mean]
    groups: list[Any]
    lengths: dict[Any, np.ndarray]

    def __repr__(self) -> str:
        return f"<Sweep: {len(self.table) // len(self.lengths)} settings in {len(self.lengths)} groups>"

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def summary(self) -> pd.DataFrame:
        """A row for each group and setting: how many seeds converged, the range of their inertia, and medians."""
        return summarise(self.table)

    def verdict(self) -> str:
        """The methods compared in words. A winner is named only if the seeds' ranges lie apart."""
        return verdict(self.table)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each mean's turning angle against its inertia; lower left is better. Returns the axes."""
        from gputraj import plotting

        ax = plotting.axes(ax)
        groups = np.arange(len(self.table)) * len(self.lengths) // len(self.table)
        relative = self.table["inertia"] / self.table["inertia"].groupby(groups).transform("min")
        for method, rows in self.table.groupby("method", sort=False):
            ax.scatter(
                relative[rows.index],
                rows["turning_angle"],
                s=8 + 50 * rows["nodes"] / self.table["nodes"].max(),
                label=method,
                color=plotting.METHOD_COLOURS[method],
            )
        ax.set(xlabel="inertia over the group's least", ylabel="mean turning angle (degrees)")
        ax.legend()
        return ax


def _listed(values: Any) -> list[Any]:
    return list(values) if np.iterable(values) and not isinstance(values, str) else [values]


def _grid(axes: dict[str, Any], itakura: float | None, shared: dict[str, Any]) -> list[Recipe]:
    """Every combination. An option goes only to the methods that have it, and the others are not repeated over it."""
    lists = {name: _listed(values) for name, values in axes.items()}
    if axes["seed"] is None:
        lists["seed"] = list(USUAL_SEEDS)
    if not 0 < math.prod(map(len, lists.values())) <= MOST_SETTINGS:
        raise ValueError(f"a sweep takes from 1 to {MOST_SETTINGS:,} settings, and each list needs a value")
    methods = [checks.one_of("method", method, METHODS) for method in lists["method"]]
    owned = {option for method in METHODS.values() for option in method.options}
    in_use = {option for method in methods for option in METHODS[method].options}
    for name, value in (axes | shared).items():
        if value is not None and name in owned - in_use:
            require_option(methods[0], name)
    recipes = []
    for values in product(*lists.values()):
        settings = dict(zip(lists, values, strict=True)) | shared
        method = settings.pop("method")
        if axes["seed"] is None and "starts" not in METHODS[method].options:
            settings["seed"] = 0
        warping = Warping(settings.pop("band"), itakura)
        own = {name: value for name, value in settings.items() if name not in owned or name in METHODS[method].options}
        recipes.append(recipe_for(method, warping=warping, **own))
    return list(dict.fromkeys(recipes))


def _held_out(groups: Groups, share: float) -> np.ndarray:
    """The same members for every setting; none from a group of one."""
    counts = np.minimum(np.ceil(share * groups.sizes), groups.sizes - 1)
    return groups.ranks(np.random.default_rng(0).random(len(groups.rows))) < counts[groups.labels]


def _free_layout(fits: Fits, groups: int) -> Layout:
    """Whatever limits made a mean, all are measured without any."""
    return Layout.of([Shape(plan.recipe.nodes) for plan in fits.plans], groups)


def _inertia(job: Job, fits: Fits, groups: Groups) -> np.ndarray:
    """For each row of the table."""
    layout = _free_layout(fits, groups.count)
    inertia = fits.inertia[: len(layout)]
    if any(plan.recipe.warping != FREE for plan in fits.plans):
        inertia = plain_inertia(job.aligner, groups, fits.nodes[: layout.starts[-1]], layout)
    return job.aligner.frame.squared(inertia)


def _heldout_inertia(job: Job, fits: Fits, groups: Groups, held: np.ndarray) -> np.ndarray:
    """(groups, settings): of the held-out members about the means fitted without them, scaled up to the group."""
    inertia = np.full((groups.count, len(fits.plans)), np.nan)
    if not held.any():
        return inertia
    aligner = job.aligner
    tested = groups.take(held)
    assignment = aligner.assign(tested.rows, tested.labels + groups.count, None, job.groups.count, len(fits.plans))
    references = aligner.references(fits.nodes, _free_layout(fits, job.groups.count))
    costs = tested.total(aligner.match(assignment).costs(references))
    shares = tested.mass / groups.mass
    inertia[shares > 0] = aligner.frame.squared(costs)[shares > 0] / shares[shares > 0, None]
    return inertia


def _warm_up(job: Job, recipes: list[Recipe]) -> None:
    """Load each method's compiled code, so that the first to run is not charged for it."""
    rows = job.groups.rows[:1]
    single = job.within(Groups(rows, np.zeros(1, np.int64), np.ones(1), 1))._replace(chapters=Chapters(NO_CHECKPOINT))
    each_method = {recipe.method: replace(recipe, nodes=4, max_iter=1) for recipe in recipes}
    with reporting.progress(lambda stage, done, total: None):
        fit_means(single, list(each_method.values()))


def _seconds(job: Job, fits: Fits, elapsed: float, rows: int) -> np.ndarray:
    """Each row's time, with that of its second, held-out mean. The passes that all share are divided by cells."""
    samples = np.bincount(job.groups.labels, job.data.lengths[job.groups.rows])
    own = np.outer(samples / samples.sum(), [plan.seconds for plan in fits.plans]).ravel()
    passes = np.isfinite(fits.history).sum(axis=0) + 1
    cells = np.repeat(samples, len(fits.plans)) * fits.layout.sizes * passes
    seconds = own + (elapsed - own.sum()) * cells / cells.sum()
    return seconds.reshape(-1, rows).sum(axis=0)


def _row(mean: Mean, usual: Usual, inertia: float, heldout: float, seconds: float) -> dict[str, Any]:
    return {
        **{name: getattr(mean.settings, name) for name in SETTINGS},
        "count": mean.count,
        "inertia": inertia,
        "heldout_inertia": heldout,
        "objective": mean.history[-1] if len(mean.history) else np.nan,
        **usual.beside(mean),
        "iterations": len(mean.history),
        "converged": mean.converged,
        "seconds": seconds,
        "backend": mean.backend,
    }


def run_sweep(
    data: TrajectoriesLike,
    methods: MethodName | Iterable[MethodName] = ("sot", "dba"),
    nodes: int | Iterable[int] = USUAL_NODES,
    radii: float | Iterable[float] | None = None,
    seeds: int | Iterable[int] | None = None,
    by: Grouping = None,
    *,
    matchings: MatchingName | Iterable[MatchingName] | None = None,
    bands: float | Iterable[float | None] | None = None,
    holdout: float = 0.2,
    weights: Weights = None,
    balance: Grouping = None,
    closed: bool = False,
    itakura: float | None = None,
    neighbourhood: Sequence[float] | None = None,
    step: float | None = None,
    starts: int | None = None,
    max_iter: int = 100,
    tol: float = 1e-4,
    checkpoint: FilePath | None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> Sweep:
    """`sweep`, with the means as well as the table.

    Parameters
    ----------
    data, methods, nodes, radii, seeds, by, matchings, bands, holdout, weights, balance, closed, itakura
        As in `sweep`.
    neighbourhood, step, starts, max_iter, tol, checkpoint, backend, dtype, n_jobs, memory_limit
        As in `sweep`.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.run_sweep(gt.rowing_strokes(8), "sot", nodes=[10, 20], seeds=0).means[1].nodes.shape
    (20, 3)
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    axes = {"method": methods, "nodes": nodes, "radius": radii, "matching": matchings, "band": bands, "seed": seeds}
    shared = {
        "closed": closed,
        "neighbourhood": neighbourhood,
        "step": step,
        "starts": starts,
        "max_iter": max_iter,
        "tol": tol,
    }
    recipes = _grid(axes, itakura, shared)
    data = as_data(data)
    require_cut(data)
    labels, keys, names = group_labels(data, by)
    groups = Groups.of(labels, member_weights(data, weights, balance, labels), keys)
    if closed:
        require_closed(data, groups)
    held = _held_out(groups, checks.number("holdout", holdout, 0, 0.9))
    fitted = groups.beside(groups.take(~held)) if held.any() else groups
    needed = working_bytes(recipes, fitted.count, len(fitted.rows), len(data.channels), engine.jobs)
    engine.require_room(f"a sweep of {len(recipes):,} settings in {groups.count:,} groups", needed, "sweep in parts")

    aligner = engine.aligner(data, sum(recipe.nodes for recipe in recipes), passes=recipes[0].passes)
    saved = checkpoint_at(checkpoint, data, recipes, engine.dtype, fitted.rows, fitted.labels, fitted.weights)
    job = Job(data, aligner, fitted, None, engine.in_frame, Chapters(saved))
    _warm_up(job, recipes)
    started = time.perf_counter()
    fits = fit_means(job, recipes)
    seconds = _seconds(job, fits, time.perf_counter() - started, groups.count * len(recipes))
    inertia = _inertia(job, fits, groups)
    heldout = _heldout_inertia(job, fits, groups, held).ravel()
    means = list(means_of(fits, job, data, Mix.of(data)))[: len(inertia)]

    usual = usual_in(data, groups)
    records = [
        _row(mean, usual[row // len(recipes)], inertia[row], heldout[row], seconds[row])
        for row, mean in enumerate(means)
    ]
    table = pd.DataFrame(records)
    row_keys = [key for key in keys for _ in recipes]
    if names:
        table = beside(key_table(row_keys, names), table)
    return Sweep(table, means, row_keys, {key: own.lengths for key, own in zip(keys, usual, strict=True)})


def sweep(
    data: TrajectoriesLike,
    methods: MethodName | Iterable[MethodName] = ("sot", "dba"),
    nodes: int | Iterable[int] = USUAL_NODES,
    radii: float | Iterable[float] | None = None,
    seeds: int | Iterable[int] | None = None,
    by: Grouping = None,
    *,
    matchings: MatchingName | Iterable[MatchingName] | None = None,
    bands: float | Iterable[float | None] | None = None,
    holdout: float = 0.2,
    weights: Weights = None,
    balance: Grouping = None,
    closed: bool = False,
    itakura: float | None = None,
    neighbourhood: Sequence[float] | None = None,
    step: float | None = None,
    starts: int | None = None,
    max_iter: int = 100,
    tol: float = 1e-4,
    checkpoint: FilePath | None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> pd.DataFrame:
    """Average by every combination of settings, in shared passes over the data.

    Parameters
    ----------
    data, by
        As in `average_by`. The channels must share a unit.
    methods, nodes, radii, seeds, matchings, bands
        Lists, or single values, of the settings of `average`. Radius and matching apply to "sot" only. By
        default "sot" and "dba" run from five seeds, and the other methods once.
    holdout
        Each mean is also fitted without this share of its group. 0 saves that work.
    weights, balance, closed, itakura, neighbourhood, step, starts, max_iter, tol
        As in `average`, for all means that have them.
    checkpoint, backend, dtype, n_jobs, memory_limit
        As in `average`.

    Returns
    -------
    DataFrame
        A row for each group, setting and seed. `run_sweep` gives the means too, and a summary over the seeds.

        - `inertia` is by plain DTW with no band, so all rows can be compared. `heldout_inertia` is that of the
          held-out share, scaled up to the group. `objective` is the method's own.
        - `length_ratio` and `range_kept` are over the median trajectory's.
        - `turning_angle` is the mean, in degrees. `reversals` counts turns of over 90 degrees.
        - `travel_ratio` is a channel's rises and falls over the mean of the trajectories' own, and `overshoot` how far
          it passes their mean peak or trough, as a share of their range. Both are for the worst channel. Above 1 and
          above 0, the mean shows something that the trajectories do not.
        - `seconds` is the row's own work, and its share of the passes that all rows make together.

    Examples
    --------
    >>> import gputraj as gt
    >>> table = gt.sweep(gt.rowing_strokes(8), ["sot", "dba"], nodes=20, radii=[1, 3], seeds=0)
    >>> table[["method", "radius"]].values.tolist()
    [['sot', 1], ['sot', 3], ['dba', 0]]
    """
    found = run_sweep(
        data=data,
        methods=methods,
        nodes=nodes,
        radii=radii,
        seeds=seeds,
        by=by,
        matchings=matchings,
        bands=bands,
        holdout=holdout,
        weights=weights,
        balance=balance,
        closed=closed,
        itakura=itakura,
        neighbourhood=neighbourhood,
        step=step,
        starts=starts,
        max_iter=max_iter,
        tol=tol,
        checkpoint=checkpoint,
        backend=backend,
        dtype=dtype,
        n_jobs=n_jobs,
        memory_limit=memory_limit,
    )
    return found.table
