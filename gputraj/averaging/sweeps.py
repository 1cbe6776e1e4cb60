"""Many means of the same data, for comparing methods and settings."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gputraj.alignment.warping import Warping
from gputraj.averaging.iteration import Fits
from gputraj.averaging.mean import Mean, means_of
from gputraj.averaging.methods import METHODS, fit_means, recipe_for, require_option, working_bytes
from gputraj.averaging.recipe import USUAL_NODES, MatchingName, MethodName, Recipe
from gputraj.averaging.step import Job
from gputraj.backends.engine import Engine
from gputraj.data.curves import path_length, path_lengths, turning
from gputraj.data.forms import Grouping, TrajectoriesLike, Weights
from gputraj.data.groups import Groups, group_labels, require_closed
from gputraj.data.mixing import Mix
from gputraj.io.checkpoint import checkpoint_at
from gputraj.io.inputs import as_data, member_weights
from gputraj.support import checks
from gputraj.support.columns import beside, key_table
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SETTINGS = 10_000
SETTINGS = ["method", "nodes", "radius", "matching", "band", "seed"]
_MEASURED_LENGTHS = 5000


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
    >>> found = gt.run_sweep(gt.rowing_strokes(8), nodes=10)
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
        warping = Warping(settings.pop("band"), itakura)
        own = {name: value for name, value in settings.items() if name not in owned or name in METHODS[method].options}
        recipes.append(recipe_for(method, warping=warping, **own))
    return list(dict.fromkeys(recipes))


def _held_out(groups: Groups, share: float) -> np.ndarray:
    """The same members for every setting; none from a group of one."""
    counts = np.minimum(np.ceil(share * groups.sizes), groups.sizes - 1)
    return groups.ranks(np.random.default_rng(0).random(len(groups.rows))) < counts[groups.labels]


def _heldout_inertia(job: Job, fits: Fits, groups: Groups, held: np.ndarray) -> np.ndarray:
    """(groups, settings): of the held-out members about the means fitted without them, scaled up to the group."""
    inertia = np.full((groups.count, len(fits.plans)), np.nan)
    if not held.any():
        return inertia
    aligner = job.aligner
    tested = groups.take(held)
    assignment = aligner.assign(tested.rows, tested.labels + groups.count, None, job.groups.count, len(fits.plans))
    costs = tested.total(aligner.match(assignment).costs(aligner.references(fits.nodes, fits.layout.plain())))
    shares = tested.mass / groups.mass
    inertia[shares > 0] = aligner.frame.squared(costs)[shares > 0] / shares[shares > 0, None]
    return inertia


def _shares_of_work(job: Job, fits: Fits, means: list[Mean], rows: int) -> np.ndarray:
    """Each row's share of the cells, with those of its second, held-out mean."""
    samples = np.repeat(np.bincount(job.groups.labels, job.data.lengths[job.groups.rows]), len(fits.plans))
    passes = [len(mean.history) + 1 for mean in means]
    cells = (samples * fits.layout.sizes * passes).reshape(-1, rows).sum(axis=0)
    return cells / cells.sum()


def _row(mean: Mean, usual_length: float, usual_range: float, heldout: float, seconds: float) -> dict[str, Any]:
    angle, reversals = turning(mean.nodes, mean.closed)
    return {
        **{name: getattr(mean.settings, name) for name in SETTINGS},
        "count": mean.count,
        "inertia": mean.inertia,
        "heldout_inertia": heldout,
        "objective": mean.history[-1] if len(mean.history) else np.nan,
        "length_ratio": path_length(mean.nodes) / usual_length,
        "turning_angle": np.degrees(angle),
        "reversals": reversals,
        "range_kept": np.linalg.norm(np.ptp(mean.nodes, axis=0)) / usual_range,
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
    neighbourhood, step, max_iter, tol, checkpoint, backend, dtype, n_jobs, memory_limit
        As in `sweep`.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.run_sweep(gt.rowing_strokes(8), "sot", nodes=[10, 20]).means[1].nodes.shape
    (20, 3)
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    axes = {"method": methods, "nodes": nodes, "radius": radii, "matching": matchings, "band": bands, "seed": seeds}
    shared = {"closed": closed, "neighbourhood": neighbourhood, "step": step, "max_iter": max_iter, "tol": tol}
    recipes = _grid(axes, itakura, shared)
    data = as_data(data)
    started = time.perf_counter()
    labels, keys, names = group_labels(data, by)
    groups = Groups.of(labels, member_weights(data, weights, balance, labels), keys)
    if closed:
        require_closed(data, groups)
    held = _held_out(groups, checks.number("holdout", holdout, 0, 0.9))
    fitted = groups.beside(groups.take(~held)) if held.any() else groups
    needed = working_bytes(recipes, fitted.count, len(fitted.rows), len(data.channels), engine.jobs)
    engine.require_room(f"a sweep of {len(recipes):,} settings in {groups.count:,} groups", needed, "sweep in parts")

    job = Job(data, engine.aligner(data, sum(recipe.nodes for recipe in recipes)), fitted, None)
    saved = checkpoint_at(checkpoint, data, recipes, engine.dtype, fitted.rows, fitted.labels, fitted.weights)
    fits = fit_means(job, recipes, saved)
    heldout = _heldout_inertia(job, fits, groups, held).ravel()
    elapsed = time.perf_counter() - started
    means = list(means_of(fits, job, data, Mix.of(data)))
    seconds = elapsed * _shares_of_work(job, fits, means, len(heldout))

    sample = groups.thinned(_MEASURED_LENGTHS)
    lengths = path_lengths(data.take(sample.rows))
    ranges = np.linalg.norm(data.bounds.high[sample.rows] - data.bounds.low[sample.rows], axis=1)
    members = sample.members()
    records = []
    for group, own in enumerate(members):
        usual_length = float(np.median(lengths[own]) or np.nan)
        usual_range = float(np.median(ranges[own]) or np.nan)
        for row in range(group * len(recipes), (group + 1) * len(recipes)):
            records.append(_row(means[row], usual_length, usual_range, heldout[row], seconds[row]))
    table = pd.DataFrame(records)
    row_keys = [key for key in keys for _ in recipes]
    if names:
        table = beside(key_table(row_keys, names), table)
    return Sweep(
        table, means[: len(table)], row_keys, {key: lengths[own] for key, own in zip(keys, members, strict=True)}
    )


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
        Lists, or single values, of the settings of `average`. Radius and matching apply to "sot" only.
    holdout
        Each mean is also fitted without this share of its group. 0 saves that work.
    weights, balance, closed, itakura, neighbourhood, step, max_iter, tol
        As in `average`, for all means that have them.
    checkpoint, backend, dtype, n_jobs, memory_limit
        As in `average`.

    Returns
    -------
    DataFrame
        A row for each group and setting. `inertia` is plain, so methods can be compared; `heldout_inertia` is that
        of the held-out share, scaled up to the group; `objective` is the method's own; `length_ratio` and
        `range_kept` are over the median trajectory's; `turning_angle` is the mean, in degrees; `reversals` counts
        turns of over 90 degrees; `seconds` is the row's share of the time, by cells. `run_sweep` gives the means too.

    Examples
    --------
    >>> import gputraj as gt
    >>> table = gt.sweep(gt.rowing_strokes(8), ["sot", "dba"], nodes=20, radii=[1, 3])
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
        max_iter=max_iter,
        tol=tol,
        checkpoint=checkpoint,
        backend=backend,
        dtype=dtype,
        n_jobs=n_jobs,
        memory_limit=memory_limit,
    )
    return found.table
