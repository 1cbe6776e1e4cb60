"""The reports of `sweep` and `demo`. The pictures follow figures 2 and 4 to 7 of Johard and Ruffaldi (2016)."""

from typing import Any

import numpy as np
import pandas as pd

from gputraj.averaging.sweeps import Sweep
from gputraj.averaging.verdict import SETTINGS
from gputraj.commands.average_report import method_title, samples_of, write_curves
from gputraj.commands.html.figures import legend, panels, some_of
from gputraj.commands.html.page import Report
from gputraj.commands.html.scene import scene_of
from gputraj.commands.html.tables import group_title, node_table
from gputraj.data.curves import path_length
from gputraj.data.groups import group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.plotting import METHOD_COLOURS, View
from gputraj.statistics.variance import Variance
from gputraj.support import checks

_MOST_GROUPS = 8
_MOST_ROWS = 4
_MOST_SIZES = 4
_MOST_LINES = 40
_NOTE = (
    "inertia is the sum of squared DTW distances, the same measure for all rows; heldout_inertia is that of unseen "
    "trajectories, scaled to the group. turning_angle is in degrees. A travel_ratio over 1, or an overshoot over 0, "
    "means that some channel of the mean moves farther, or peaks higher, than the trajectories themselves do."
)


def _draw_lengths(report: Report, sweep: Sweep, unit: str, titles: list[str], rows: list[np.ndarray]) -> None:
    figure, axes = panels(titles, 4 if len(titles) > 1 else 1, 3)
    for ax, lengths, own in zip(axes, sweep.lengths.values(), rows, strict=False):
        ax.hist(
            lengths,
            30,
            range=(0.95 * lengths.min(), 1.05 * lengths.max()),
            color="0.75",
            histtype="stepfilled",
            label="trajectories",
        )
        most = max(len(sweep.means[row].nodes) for row in own)
        for mean in [sweep.means[row] for row in own if len(sweep.means[row].nodes) == most][:_MOST_LINES]:
            ax.axvline(path_length(mean.nodes), color=METHOD_COLOURS[mean.method], label=mean.method)
        ax.set(xlabel=f"path length ({unit})" if unit else "path length", ylabel="trajectories")
    legend(figure)
    more = some_of(len(titles), len(sweep.lengths), "groups")
    report.picture(
        "lengths.png",
        figure,
        f"The trajectories' lengths, and that of each mean with the most nodes. A mean that zigzags is too long.{more}",
    )


def _draw_growth(
    report: Report,
    sweep: Sweep,
    data: Trajectories,
    samples: list[Trajectories],
    titles: list[str],
    rows: list[np.ndarray],
) -> None:
    sizes = sorted(set(sweep.table["nodes"]))
    sizes = sizes[: _MOST_SIZES - 1] + sizes[_MOST_SIZES - 1 :][-1:]
    figure, axes = panels(
        [f"{title}: {size} nodes".lstrip(": ") for title in titles[: len(samples)] for size in sizes],
        len(sizes) if len(sizes) > 1 else 4,
    )
    for k, ax in enumerate(axes):
        means = [sweep.means[row] for row in rows[k // len(sizes)]]
        view = View.of(means[0].nodes, data.channels, data.units)
        view.sample(ax, samples[k // len(sizes)])
        for mean in {
            mean.method: mean for mean in reversed(means) if len(mean.nodes) == sizes[k % len(sizes)]
        }.values():
            mean.plot(ax, view.columns, color=METHOD_COLOURS[mean.method], linewidth=1.3)
    legend(figure)
    more = some_of(len(samples), len(sweep.lengths), "groups")
    report.picture(
        "means.png",
        figure,
        f"Each method's first setting over a sample of the trajectories, as the nodes grow in number.{more}",
    )


def _draw_histories(report: Report, sweep: Sweep, unit: str, titles: list[str], rows: list[np.ndarray]) -> None:
    figure, axes = panels(titles, 4 if len(titles) > 1 else 1, 3)
    for ax, own in zip(axes, rows, strict=True):
        for mean in (sweep.means[row] for row in own[:: -(-len(own) // _MOST_LINES)]):
            ax.plot(
                mean.history,
                color=METHOD_COLOURS[mean.method],
                linewidth=1,
                marker="." if len(mean.history) == 1 else None,
                label=mean.method,
            )
        ax.set(xlabel="iteration", ylabel=f"objective ({unit}²)" if unit else "objective", ylim=(0, None))
    legend(figure)
    report.picture(
        "inertia.png",
        figure,
        "Each method's own objective by iteration. SOT's counts the neighbours too, and the elastic mean's has no "
        "unit, so compare shapes, not heights.",
    )


def _write_tables(report: Report, data: Trajectories, sweep: Sweep) -> pd.DataFrame:
    """Gives the columns that tell the rows apart."""
    keys = sweep.table.iloc[:, : list(sweep.table).index(SETTINGS[-1]) + 1]
    report.table("summary.csv", sweep.summary(), "Settings compared, over their seeds", _NOTE)
    report.csv("sweep.csv", [sweep.table])
    report.csv(
        "history.csv", [node_table(keys, [mean.history[:, None] for mean in sweep.means], ["objective"], "iteration")]
    )
    report.backend = sweep.means[0].backend
    report.figures = {"trajectories": len(data), "units": data.units, "rows": sweep.table[:1000]}
    return keys


def report_sweep(report: Report, data: Trajectories, by: Any, sweep: Sweep) -> None:
    count = len(sweep.lengths)
    names = checks.names(by)
    rows = list(np.arange(len(sweep.table)).reshape(count, -1)[:_MOST_GROUPS])
    titles = [group_title(sweep.groups[own[0]], names) for own in rows]
    labels = group_labels(data, by)[0]
    _draw_growth(report, sweep, data, samples_of(data, labels, min(count, _MOST_ROWS)), titles, rows)
    _draw_lengths(report, sweep, data.unit, titles, rows)
    _draw_histories(report, sweep, data.unit, titles, rows)
    figure, (ax,) = panels([""], height=3.6)
    sweep.plot(ax)
    report.picture(
        "tradeoff.png",
        figure,
        "Fit against smoothness, for every row. Lower left is better; larger dots have more nodes.",
    )
    report.csv(
        "means.csv",
        [node_table(_write_tables(report, data, sweep), [mean.nodes for mean in sweep.means], data.channels)],
    )
    finest = sorted((sweep.means[row] for row in rows[0]), key=lambda mean: len(mean.nodes))
    report.scene = scene_of(data.take(np.flatnonzero(labels == 0)), {mean.method: mean.nodes for mean in finest})
    groups = f" in each of {count:,} groups" if count > 1 else ""
    report.finding = f"{len(rows[0])} means{groups}, of {len(data):,} trajectories. {sweep.verdict()}"


def report_demo(report: Report, data: Trajectories, sweep: Sweep, variances: list[Variance]) -> None:
    figure, axes = panels([method_title(mean.method) for mean in sweep.means], 1, 2.8)
    for ax, mean, variance in zip(axes, sweep.means, variances, strict=True):
        View.of(mean.nodes, data.channels, data.units).sample(ax, data)
        variance.plot(ax, color=METHOD_COLOURS[mean.method])
    report.picture("mean.png", figure, "The means over the synthetic strokes, each with one SD across it.")
    _write_tables(report, data, sweep)
    write_curves(report, "mean.csv", sweep.table[["method"]], variances)
    report.scene = scene_of(data, {mean.method: mean.nodes for mean in sweep.means})
    report.finding = f"SOT and DBA beside the elastic mean, on {len(data)} synthetic rowing strokes. {sweep.verdict()}"
