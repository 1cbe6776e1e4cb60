"""The report of `norm`."""

from typing import Any

import numpy as np
import pandas as pd

from gputraj.commands.html.figures import legend, panels
from gputraj.commands.html.grid import draw_grid
from gputraj.commands.html.page import Report
from gputraj.commands.html.tables import curve_columns, node_table
from gputraj.commands.study_report import add_notes
from gputraj.data.curves import evenly
from gputraj.plotting import literal
from gputraj.statistics.deviations import GPS, SCORE
from gputraj.statistics.norms import Norm

_MOST_SCORES = 40
_MOST_DOTS = 200
SCORES_NOTE = (
    "A channel's score is the RMS of its deviation from the controls' mean, in their SDs. score is the RMS over the "
    "channels, timing is the same for the warp, and gps, if it is there, is the Gait Profile Score in degrees."
)


def profile_panel(norm: Norm, scores: pd.DataFrame) -> tuple[Any, Any, list[str]]:
    """A figure with the thresholds and the controls' scores, its axes, and the columns that it has room for.

    Those are the ones in which `scores` come nearest to their thresholds, or pass them furthest.
    """
    thresholds = norm.thresholds.drop(GPS, errors="ignore")
    excess = scores[thresholds.index].max() / thresholds
    excess[SCORE] = np.inf
    chosen = set(excess.nlargest(_MOST_SCORES).index)
    names = [name for name in thresholds.index if name in chosen]
    figure, (ax,) = panels([""], 1, 4.2)
    left, bottom, width, height = ax.get_position().bounds
    ax.set_position((left, bottom + 0.08, width, height - 0.05))  # room for slanted names
    places = np.arange(len(names))
    controls = norm.controls[names].iloc[evenly(len(norm.controls), _MOST_DOTS)]
    beside = places + np.linspace(-0.3, 0.3, len(controls))[:, None]
    ax.scatter(beside, controls, s=9, color="0.55", linewidths=0, zorder=3, label="a control, left out")
    ax.hlines(thresholds[names], places - 0.42, places + 0.42, color="black", zorder=4, label="threshold")
    labels = ["overall" if name == SCORE else literal(name[-22:]) for name in names]
    ax.set_xticks(places, labels, rotation=30, ha="right", rotation_mode="anchor")
    ax.set_ylabel("RMS deviation (SD)")
    return figure, ax, names


def describe_norm(norm: Norm) -> str:
    how = "after elastic alignment" if norm.reference.aligned else "at each percent of the duration"
    return (
        f"The norm is the mean and SD, {how}, of {norm.mean.count:,} trajectories of {len(norm.controls):,} controls, "
        "each person having one share. Thresholds come from scoring each control against the others. Each is set to "
        f"flag {100 * norm.reference.alpha:g}% of healthy people's trajectories, so among many channels one is often "
        "flagged by chance: the overall score is the verdict, and the channels say where."
    )


def report_norm(report: Report, norm: Norm) -> None:
    mean = norm.mean
    norm.save(report.folder.draft / "norm.npz")
    add_notes(report, norm.notes)
    report.methods = describe_norm(norm)
    draw_grid(
        report, "norm.png", mean.channels, norm.plot, "The controls' mean, with 1 and 2 SD of single trajectories."
    )
    figure, ax, _ = profile_panel(norm, norm.controls)
    ax.set_ylim(0)
    legend(figure)
    report.picture("controls.png", figure, "Each control's mean scores against the others, and the thresholds.")
    curves = np.column_stack([np.linspace(0, 100, len(mean.nodes)), norm.reference.centre[:, :-1], norm.sd])
    report.csv("norm.csv", [node_table(pd.DataFrame(index=[0]), [curves], curve_columns(mean.channels))])
    report.table("thresholds.csv", norm.thresholds.to_frame().T, "Thresholds", SCORES_NOTE)
    controls = norm.controls.sort_values(SCORE, ascending=False)
    report.table("controls.csv", controls, "Controls", "The least typical first. Check that those belong in the norm.")
    report.backend = mean.backend
    report.figures |= {"people": len(controls), "trajectories": mean.count, "thresholds": norm.thresholds.to_dict()}
    report.finding = (
        f"A norm of {len(controls):,} people and {mean.count:,} trajectories, saved as norm.npz. An overall score "
        f"above {norm.thresholds[SCORE]:.2f} SD is outside the normal range."
    )
