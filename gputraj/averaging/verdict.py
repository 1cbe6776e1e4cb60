"""What a sweep's table supports, once its seeds are taken into account."""

from typing import NamedTuple

import pandas as pd

from gputraj.averaging.methods import METHODS

SETTINGS = ["method", "nodes", "radius", "matching", "band", "seed"]
_LEAST_SEEDS = 3
_LEAST_GAP = 0.01  # of the inertia; other starts than these could close a smaller one
_CLEAR_OVERSHOOT = 0.01


class _Range(NamedTuple):
    """Of a method's inertia, summed over the groups, from seed to seed."""

    method: str
    least: float
    greatest: float
    enough_seeds: bool

    def __str__(self) -> str:
        ends = dict.fromkeys(f"{float(f'{end:.4g}'):,g}" for end in (self.least, self.greatest))
        return f"{self.method} {' to '.join(ends)}"


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    keys = list(table.columns[: table.columns.get_loc("seed")])
    summary = table.groupby(keys, dropna=False, sort=False).agg(
        seeds=("seed", "size"),
        converged=("converged", "sum"),
        least_inertia=("inertia", "min"),
        inertia=("inertia", "median"),
        greatest_inertia=("inertia", "max"),
        heldout_inertia=("heldout_inertia", "median"),
        turning_angle=("turning_angle", "median"),
        travel_ratio=("travel_ratio", "median"),
        overshoot=("overshoot", "median"),
    )
    return summary.reset_index()


def _range_of(method: str, rows: pd.DataFrame) -> _Range:
    """At the method's best setting."""
    settings = [own.groupby("seed")["inertia"].sum() for _, own in rows.groupby(SETTINGS[:-1], dropna=False)]
    totals = min(settings, key=pd.Series.median)
    seeded = "starts" in METHODS[method].options
    return _Range(method, totals.min(), totals.max(), len(totals) >= _LEAST_SEEDS or not seeded)


def _ranking(ranges: list[_Range]) -> str:
    first, *others = sorted(ranges, key=lambda each: each.greatest)
    rivals = [each.method for each in others if each.least <= (1 + _LEAST_GAP) * first.greatest]
    if not all(each.enough_seeds for each in ranges):
        return f"Fewer than {_LEAST_SEEDS} seeds cannot rank the methods."
    if rivals:
        return f"That does not separate {first.method} from {' or '.join(rivals)}."
    return f"{first.method} lies closest to the trajectories by DTW, at every seed."


def verdict(table: pd.DataFrame) -> str:
    finest = table[table["nodes"] == table["nodes"].max()]
    methods = finest.groupby("method", sort=False)
    ranges = [_range_of(str(method), rows) for method, rows in methods]
    sentences = [f"Inertia at {finest['nodes'].iloc[0]} nodes: {', '.join(map(str, ranges))}."]
    if len(ranges) > 1:
        sentences.append(_ranking(ranges))
    usual = methods[["turning_angle", "travel_ratio", "overshoot"]].median()
    for method, row in usual.iterrows():
        sentences.append(
            f"{method} turns {row.turning_angle:.1f}° a node, travels up to {row.travel_ratio:.2f} times as far as the "
            f"trajectories, and passes their peaks by {row.overshoot:.1%} of the range."
        )
    if "elastic" not in usual.index and (usual["overshoot"] > _CLEAR_OVERSHOOT).any():
        sentences.append('For a mean that invents no peaks, take method "elastic".')
    stopped = table.loc[~table["converged"], "method"].value_counts(sort=False)
    if len(stopped):
        counts = ", ".join(f"{count} by {method}" for method, count in stopped.items())
        sentences.append(f"Of {len(table)} means, some did not converge: {counts}.")
    return " ".join(sentences)
