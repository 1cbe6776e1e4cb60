"""The report of `ingest`."""

import numpy as np
import pandas as pd

from gputraj.commands.html.page import Report
from gputraj.preparation.outcome import Ingest


def _draw_cuts(report: Report, outcome: Ingest) -> None:
    """An ingest with no cut need not wait for Matplotlib."""
    from gputraj.commands.html.figures import panels
    from gputraj.plotting import colour, literal

    figure, axes = panels([name for name, _ in outcome.previews], 1, 2)
    for ax, (_, preview) in zip(axes, outcome.previews, strict=True):
        height = {"transform": ax.get_xaxis_transform()}
        ax.plot(preview.positions, preview.values, color="0.25", linewidth=0.8)
        ax.vlines(np.unique(preview.kept), 0, 1, colors=colour(0), linewidths=0.7, **height)
        ax.broken_barh(
            [(start, stop - start) for start, stop in preview.dropped],
            (0, 1),
            color=colour(1),
            alpha=0.25,
            **height,
        )
        ax.set(xlabel="sample", ylabel=literal(preview.channel))
    report.picture("cuts.png", figure, "The cuts in the first files. Dropped cycles are shaded.")


def report_ingest(report: Report, outcome: Ingest) -> None:
    if outcome.previews:
        _draw_cuts(report, outcome)
    if outcome.roles:
        rows = [(column, role, files) for (column, role), files in outcome.roles.items()]
        roles = pd.DataFrame(rows, columns=["column", "role", "files"])
        report.table("columns.csv", roles, "Columns", "What each column of the tables was taken for.")
    report.table("dropped.csv", outcome.dropped, "Left out", "start and stop count the file's frames from 0.")
    report.finding = f"{outcome}."
    report.figures = {"kept": outcome.kept, "left_out": len(outcome.left_out), "notes": outcome.notes[:1000]}
