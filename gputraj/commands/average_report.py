"""The report of `average`; clusters' centres are shown in the same way."""

from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from gputraj.averaging.average import Mean
from gputraj.commands.html.figures import MOST_PANELS, legend, panels, some_of
from gputraj.commands.html.page import Report
from gputraj.commands.html.scene import scene_of
from gputraj.commands.html.tables import group_title, node_table
from gputraj.data.groups import group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.plotting import COLOURS, View, colour, evenly, literal
from gputraj.statistics.variance import Variance
from gputraj.support.columns import beside, key_table

_SAMPLE = 40
_MOST_CHANNELS = 6
_MOST_SUMMARISED = 10_000


def samples_of(data: Trajectories, labels: np.ndarray, count: int) -> list[Trajectories]:
    """A few trajectories of each of the first groups, in memory."""
    members = [np.flatnonzero(labels == group) for group in range(count)]
    return [data.take(rows[evenly(len(rows), _SAMPLE)]).load_samples() for rows in members]


def draw_spreads(
    report: Report, name: str, data: Trajectories, labels: np.ndarray, titles: list[str], variances: list[Variance]
) -> None:
    """Each group's curve and band over a sample of its trajectories: in a plane, channel by channel, and in space."""
    shown = variances[:MOST_PANELS]
    samples, nodes = (
        samples_of(data, labels, len(shown)),
        np.concatenate([each.nodes - each.nodes.mean(axis=0) for each in shown]),
    )
    view = View.of(nodes, data.channels, data.units)
    figure, axes = panels(
        [f"{title or 'all'} (n = {each.count:,})" for title, each in zip(titles, shown, strict=False)]
    )
    for k, (ax, variance, sample) in enumerate(zip(axes, shown, samples, strict=True)):
        view.sample(ax, sample)
        variance.plot(ax, view.columns, color=colour(k if len(shown) <= len(COLOURS) else 0))
    band = "at right angles to the curve, in all channels" if len(view.columns) == 2 else "after alignment"
    more = some_of(len(shown), len(variances), "groups")
    report.picture(name, figure, f"The mean over up to {_SAMPLE} of its trajectories. The band is one SD {band}.{more}")
    if len(data.channels) > 1:
        columns = sorted(np.argsort(-np.ptp(nodes, axis=0), kind="stable")[:_MOST_CHANNELS].tolist())
        figure, axes = panels([""] * len(columns), 3, 2.6)
        for ax, column in zip(axes, columns, strict=True):
            if len(shown) == 1:
                View.of(nodes, data.channels, data.units, column).sample(ax, samples[0])
            for k, variance in enumerate(shown[: len(COLOURS)]):
                variance.plot(ax, column, color=colour(k), label=literal(titles[k]) or "mean")
        legend(figure)
        widest = f" The {len(columns)} widest of {len(data.channels)} channels." * (len(columns) < len(data.channels))
        more = some_of(len(COLOURS), len(variances), "groups")
        report.picture(
            "channels.png",
            figure,
            f"Each node at the mean time at which it is passed. Bands are one SD after alignment.{widest}{more}",
        )
    report.scene = scene_of(data, {title or "mean": each.nodes for title, each in zip(titles, shown, strict=False)})


def write_curves(report: Report, name: str, keys: pd.DataFrame, variances: list[Variance]) -> pd.DataFrame:
    """Write the curves and variance.csv. Gives each group's typical SDs."""
    first = variances[0]
    report.csv(name, [node_table(keys, [each.nodes for each in variances], first.names)])
    report.csv("variance.csv", [node_table(keys, [each.by_node() for each in variances], list(first.to_frame()))])
    return pd.DataFrame([each.typical() for each in variances]).set_axis(
        ["sd_across", "sd_aligned", "sd_timing"], axis=1
    )


def spread_note(unit: str) -> str:
    return (
        "sd_across is at right angles to the mean, and sd_aligned of all channels after alignment, in "
        f"{unit or 'the unit of the data'}; "
        "sd_timing is a share of the duration. Each is the RMS along the curve."
    )


def note_means(report: Report, mean: Mean) -> None:
    report.settings |= asdict(mean.settings)
    report.backend = mean.backend
    report.figures |= {"channels": mean.channels, "units": mean.units}


def _finding(data: Trajectories, means: list[Mean], table: pd.DataFrame) -> str:
    method, unit = (
        means[0].method if means[0].method in ("smooth", "linear") else means[0].method.upper(),
        f" {data.unit}".rstrip(),
    )
    what = f"The {method} mean" if len(means) == 1 else f"{len(means):,} {method} means"
    text = f"{what} of {table['count'].sum():,} trajectories."
    across, aligned, timing = (table[name].dropna() for name in ("sd_across", "sd_aligned", "sd_timing"))
    if len(aligned):
        spread = (
            f"{across.median():.3g}{unit} across the mean"
            if len(across)
            else f"{aligned.median():.3g}{unit} after alignment"
        )
        text += (
            f" {'Their' if len(means) == 1 else 'In the median group, the'} SD is {spread}, and {timing.median():.1%} "
            "of the duration in timing."
        )
    stopped = sum(not mean.converged for mean in means)
    return text + f" {stopped:,} had not converged after {means[0].settings.max_iter} iterations." * bool(stopped)


def report_means(
    report: Report, data: Trajectories, by: list[str], means: dict[Any, Mean], variances: dict[Any, Variance]
) -> None:
    keys, fits, spreads = key_table(means, by), list(means.values()), list(variances.values())
    table = pd.DataFrame(
        [{"count": m.count, "inertia": m.inertia, "iterations": len(m.history), "converged": m.converged} for m in fits]
    )
    table = table.join(write_curves(report, "mean.csv", keys, spreads))
    titles = [group_title(key, by) for key in islice(means, MOST_PANELS)]
    draw_spreads(report, "mean.png", data, group_labels(data, by)[0], titles, spreads)
    groups = beside(keys, table)
    report.table("groups.csv", groups, "Groups", spread_note(data.unit))
    note_means(report, fits[0])
    report.figures |= {"trajectories": len(data), "groups": groups[:_MOST_SUMMARISED]}
    report.finding = _finding(data, fits, table)
