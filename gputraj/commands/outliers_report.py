"""The report of `outliers`."""

from typing import Any

import numpy as np
import pandas as pd

from gputraj.averaging.mean import Mean
from gputraj.commands.average_report import is_path, note_means
from gputraj.commands.html.figures import legend, panels
from gputraj.commands.html.page import Report
from gputraj.commands.html.scene import scene_of
from gputraj.commands.html.tables import trajectory_title
from gputraj.data.curves import evenly
from gputraj.data.groups import group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.plotting import View, colour, thinned
from gputraj.statistics.outliers import FLAG_SCORE

_DRAWN = 6
_DOTS = 3000
_NOTE = (
    "shape is the RMS distance from the group's trimmed mean, and timing the RMS difference in phase; their scores "
    "are robust SDs above the group's median. worst, sample, phase and time (seconds into the file) describe the "
    "farthest sample."
)


def _draw_worst(report: Report, data: Trajectories, worst: pd.DataFrame, means: list[Mean]) -> None:
    figure, axes = panels([trajectory_title(data, row) for row in worst.index], 3)
    for ax, (row, found), mean in zip(axes, worst.iterrows(), means, strict=True):
        curve = data[int(row)]
        sample = int(found["sample"])
        view = View.of(np.concatenate([mean.nodes, curve]), data.channels, data.units)
        if not is_path(view, data):
            offsets = np.abs(curve[sample] - mean.nodes[int(found["node"])]) * mean.mix.gains
            view = View.of(curve, data.channels, data.units, int(offsets.argmax()))
        if mean.timed:
            view = view.timed()
        view.curve(ax, mean.nodes, mean.closed, color=colour(0), label="trimmed mean")
        view.curve(ax, thinned(curve, 5000), color=colour(1), linewidth=1, label="trajectory")
        ax.plot(*view.points(curve)[sample], "o", color="k", fillstyle="none", label="farthest sample")
    legend(figure)
    report.picture("worst.png", figure, "The trajectories that fit worst, each over its group's mean.")


def report_outliers(
    report: Report, data: Trajectories, by: list[str], means: dict[Any, Mean], table: pd.DataFrame
) -> None:
    labels, keys, _ = group_labels(data, by)
    own = [means[keys[label]] for label in labels[table.index[:_DRAWN]]]
    _draw_worst(report, data, table[:_DRAWN], own)
    figure, (ax,) = panels([""], height=4)
    dots = table.iloc[np.union1d(evenly(len(table), _DOTS), evenly(min(len(table), _DOTS), _DOTS))]
    ax.scatter(dots["shape_score"], dots["timing_score"], s=12, c=np.where(dots["flagged"], colour(1), "#8a929c"))
    ax.set(xlabel="shape (robust SDs above the median)", ylabel="timing (robust SDs above the median)")
    report.picture("scores.png", figure, f"Shape against timing. Orange is flagged: together they pass {FLAG_SCORE:g}.")
    report.scene = scene_of(
        data.take(np.flatnonzero(labels == labels[table.index[0]])),
        {"trimmed mean": own[0].nodes, "worst": data[int(table.index[0])]},
    )
    ours = table.columns[len(data.meta.columns) :]
    first = [name for name in ("file", "id", "cycle") if name in table] + ["score", "flagged"]
    ordered = table[list(dict.fromkeys([*first, *ours, *table]))]
    report.table("outliers.csv", ordered.reset_index(), "All trajectories, worst first", _NOTE)
    note_means(report, own[0])
    top = table.iloc[0]
    flagged = int(table["flagged"].sum())
    report.figures |= {"trajectories": len(table), "flagged": flagged}
    if pd.isna(top["score"]):
        report.finding = "No group has the three trajectories that it takes to tell which are unusual."
        return
    when = f"{top['time']:.2f} s into its file, " if "time" in ours and pd.notna(top["time"]) else ""
    report.finding = (
        f"{flagged:,} of {len(table):,} trajectories are flagged; none was deleted. The least typical is "
        f"{trajectory_title(data, table.index[0])}, "
        f"with a score of {top['score']:.1f}; it is farthest from the mean {when}at {top['phase']:.0%} of its duration."
    )
