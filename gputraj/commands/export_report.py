"""The files of `export`."""

from functools import partial

import numpy as np
import pandas as pd

from gputraj.averaging.mean import Mean
from gputraj.commands.average_report import note_means
from gputraj.commands.html.grid import draw_grid
from gputraj.commands.html.page import Report
from gputraj.commands.html.tables import node_table
from gputraj.commands.study_report import counted
from gputraj.plotting import COLOURS
from gputraj.statistics.normalise import Normalised
from gputraj.support.columns import numbered

_BLOCK_VALUES = 2**21


def _column_to_colour(meta: pd.DataFrame, by: list[str]) -> str | None:
    """Of the columns that were averaged by, or else of those that hold text, the one with the fewest groups."""
    texts = [name for name, column in meta.items() if column.dtype.kind == "O" or name in ("label", "group")]
    for names in (by, texts):
        counts = meta[[name for name in names if name in meta]].nunique()
        usable = counts[counts.between(2, len(COLOURS))]
        if len(usable):
            return min(usable.index, key=lambda name: (name in ("file", "side"), usable[name]))
    return None


def report_export(
    report: Report, normalised: Normalised, template: Mean | None, by: list[str], colour: str | None
) -> None:
    count, points, width = normalised.values.shape
    step = max(_BLOCK_VALUES // (points * (width + len(normalised.meta.columns))), 1)
    report.csv("values.csv", (normalised.to_frame(slice(first, first + step)) for first in range(0, count, step)))
    arrays = {
        "values": normalised.values,
        "warps": normalised.warps,
        "channels": normalised.channels,
        "units": normalised.units,
    }
    np.savez(report.folder.draft / "arrays.npz", **arrays)  # type: ignore[arg-type]
    if template is not None:
        report.csv("template.csv", [node_table(pd.DataFrame(index=[0]), [template.nodes], template.channels)])
        note_means(report, template)
    colour = colour or _column_to_colour(normalised.meta, by)
    caption = "Up to 200 observations" + (f", coloured by {colour}." if colour else ".")
    draw_grid(report, "values.png", normalised.channels, partial(normalised.plot, by=colour), caption)
    observations = numbered("observation", range(count), normalised.meta)
    report.table(
        "observations.csv", observations, "Observations", "In the order of the first axis of the arrays in arrays.npz."
    )
    report.figures |= {
        "observations": count,
        "points": points,
        "channels": normalised.channels,
        "units": normalised.units,
    }
    how = "evenly spaced in time" if template is None else f"warped onto their {template.method} mean"
    longest = np.diff(normalised.warps).max(initial=0)
    if template is not None and longest > 0.05:
        how += f" (where one differs most from it, {longest:.0%} of its duration falls within one step)"
    report.finding = (
        f"{counted(count, 'observation', 'observations')} of {points} points and "
        f"{counted(width, 'channel', 'channels')}, {how}: values.csv is the long table, and arrays.npz is for spm1d."
    )
