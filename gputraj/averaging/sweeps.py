"""Many means of the same data, for comparing methods and settings."""

import os
import time
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gputraj.averaging.average import Mean, means_of
from gputraj.averaging.iteration import fit_means
from gputraj.averaging.recipe import Recipe
from gputraj.backends.engine import Engine
from gputraj.data.curves import path_length, path_lengths, turning
from gputraj.data.groups import Groups, group_labels
from gputraj.io.checkpoint import memory_at
from gputraj.io.inputs import as_data, member_weights
from gputraj.support import checks
from gputraj.support.columns import beside, key_table

MOST_SETTINGS = 10_000
SETTINGS = ["method", "nodes", "radius", "matching", "band", "seed"]
_MEASURED_LENGTHS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """A sweep's `table`, the `means` of its rows, the rows' `groups`, and the path `lengths` in each group."""

    table: pd.DataFrame
    means: list[Mean]
    groups: list[Any]
    lengths: dict[Any, np.ndarray]

    def __repr__(self) -> str:
        return f"<Sweep: {len(self.table) // len(self.lengths)} settings in {len(self.lengths)} groups>"

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def plot(self, ax: Any = None) -> Any:
        """Draw each mean's turning angle against its inertia; lower left is better. Returns the axes."""
        from gputraj import plotting

        ax = plotting.axes(ax)
        relative = self.table["inertia"] / self.table["inertia"].groupby(
            np.arange(len(self.table)) * len(self.lengths) // len(self.table)
        ).transform("min")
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


def _grid(axes: dict[str, Any], options: dict[str, Any]) -> list[Recipe]:
    """Settings that a method ignores are not repeated."""
    lists = [[values] if np.ndim(values) == 0 else list(values) for values in axes.values()]
    if not 0 < np.prod([float(len(values)) for values in lists]) <= MOST_SETTINGS:
        raise ValueError(f"a sweep takes from 1 to {MOST_SETTINGS:,} settings, and each list needs a value")
    recipes = []
    for values in product(*lists):
        recipe = Recipe(**dict(zip(axes, values, strict=True)), **options)
        if recipe.trim:
            raise ValueError("a sweep cannot trim, since its means share their passes")
        if recipe.method != "sot":
            recipe = replace(recipe, radius=0, matching=Recipe.matching)
        recipes.append(recipe)
    return list(dict.fromkeys(recipes))


def _held_out(groups: Groups, share: float) -> np.ndarray:
    """The same members for every setting; none from a group of one."""
    counts = np.minimum(np.ceil(share * groups.sizes), groups.sizes - 1)
    return groups.ranks(np.random.default_rng(0).random(len(groups.rows))) < counts[groups.labels]


def run_sweep(
    data: Any,
    methods: Any = ("sot", "dba"),
    nodes: Any = 100,
    radii: Any = 1,
    seeds: Any = 0,
    by: Any = None,
    *,
    matchings: Any = "neighbourhood",
    bands: Any = None,
    holdout: float = 0.2,
    weights: Any = None,
    balance: Any = None,
    checkpoint: str | os.PathLike | None = None,
    **options: Any,
) -> Sweep:
    """`sweep`, with the means as well as the table."""
    engine, options = Engine.split(options, Recipe)
    axes = dict(zip(SETTINGS, (methods, nodes, radii, matchings, bands, seeds), strict=True))
    recipes = _grid(axes | {name: options.pop(name) for name in axes if name in options}, options)
    data, started = as_data(data), time.perf_counter()
    labels, keys, names = group_labels(data, by)
    groups = Groups.of(labels, member_weights(data, weights, balance, labels), keys)
    held = _held_out(groups, checks.number("holdout", holdout, 0, 0.9))
    fitted = groups.beside(groups.take(~held)) if held.any() else groups
    aligner = engine.aligner(data, sum(recipe.nodes for recipe in recipes))
    memory = memory_at(checkpoint, data, recipes, engine.dtype, fitted.rows, fitted.labels, fitted.weights)
    fits = fit_means(data, aligner, fitted, recipes, None, memory)
    rows, unseen = groups.count * len(recipes), np.full((groups.count, len(recipes)), np.nan)
    if held.any():
        tested = groups.take(held)
        matching = aligner.match(
            aligner.assign(tested.rows, tested.labels + groups.count, None, fitted.count, len(recipes))
        )
        costs = tested.total(matching.costs(aligner.references(fits.nodes, fits.layout.plain())))
        shares = np.bincount(tested.labels, tested.weights, groups.count) / np.bincount(groups.labels, groups.weights)
        unseen[shares > 0] = aligner.frame.squared(costs)[shares > 0] / shares[shares > 0, None]
    seconds, means = time.perf_counter() - started, list(means_of(fits, data, aligner, fitted, recipes))

    samples = np.repeat(np.bincount(fitted.labels, data.lengths[fitted.rows]), len(recipes))
    cells = (samples * fits.layout.sizes * [len(mean.history) + 1 for mean in means]).reshape(-1, rows).sum(axis=0)
    sample = groups.thinned(_MEASURED_LENGTHS)
    measured, members = path_lengths(data.take(sample.rows)), sample.members()
    ranges = np.linalg.norm(data.bounds.high[sample.rows] - data.bounds.low[sample.rows], axis=1)
    usual = [(np.median(measured[own]) or np.nan, np.median(ranges[own]) or np.nan) for own in members]
    records = []
    for row, mean in enumerate(means[:rows]):
        (length, reach), (angle, reversals) = usual[row // len(recipes)], turning(mean.nodes, mean.closed)
        records.append(
            {
                **{name: getattr(mean.settings, name) for name in SETTINGS},
                "count": mean.count,
                "inertia": mean.inertia,
                "heldout_inertia": unseen.flat[row],
                "objective": mean.history[-1] if len(mean.history) else np.nan,
                "length_ratio": path_length(mean.nodes) / length,
                "turning_angle": np.degrees(angle),
                "reversals": reversals,
                "range_kept": np.linalg.norm(np.ptp(mean.nodes, axis=0)) / reach,
                "iterations": len(mean.history),
                "converged": mean.converged,
                "seconds": seconds * cells[row] / cells.sum(),
                "backend": mean.backend,
            }
        )
    table, row_keys = pd.DataFrame(records), [key for key in keys for _ in recipes]
    if names:
        table = beside(key_table(row_keys, names), table)
    return Sweep(table, means[:rows], row_keys, {key: measured[own] for key, own in zip(keys, members, strict=True)})


def sweep(data: Any, *grid: Any, **options: Any) -> pd.DataFrame:
    """Average by every combination of settings, in shared passes over the data.

    Parameters
    ----------
    methods, nodes, radii, seeds, matchings, bands
        Lists, or single values, of the settings of `average`. Radius and matching apply to "sot" only.
    by
        As in `average_by`.
    holdout
        Each mean is also fitted without this share (0.2) of its group. 0 saves that work.
    options
        The other options of `average`, for all means.

    Returns
    -------
    DataFrame
        A row for each group and setting. `inertia` is plain, so methods can be compared; `heldout_inertia` is that
        of the held-out share, scaled up to the group; `objective` is the method's own; `length_ratio` and
        `range_kept` are over the median trajectory's; `turning_angle` is the mean, in degrees; `reversals` counts
        turns of over 90 degrees; `seconds` is the row's share of the time, by cells. `run_sweep` gives the means too.
    """
    return run_sweep(data, *grid, **options).table
