"""The figure that gait reports use: a row of panels for each joint, and a column for each plane."""

from collections.abc import Callable, Sequence
from typing import Any

from gputraj.commands.html.figures import legend, panels
from gputraj.commands.html.page import Report
from gputraj.plotting import is_virtual, joint_rows

_ROWS_IN_A_FIGURE = 6
_MOST_FIGURES = 20


def draw_grid(
    report: Report,
    name: str,
    channels: Sequence[str],
    draw: Callable[[Any, int], object],
    caption: str,
    most: int = _MOST_FIGURES,
) -> None:
    """`draw` is given each channel's axes and column. Many joints take several figures, up to `most`."""
    rows = joint_rows(channels)
    rows.sort(key=lambda row: all(column is None or is_virtual(channels[column]) for column in row))
    width = len(rows[0])
    pages = [rows[first : first + _ROWS_IN_A_FIGURE] for first in range(0, len(rows), _ROWS_IN_A_FIGURE)]
    if len(pages) > most:
        caption += (
            f" Of {len(channels):,} channels, those that fit {most} figures; the tables have all, and --marker chooses."
        )
    for number, page in enumerate(pages[:most], 1):
        columns = [column for row in page for column in row]
        figure, axes = panels([""] * len(columns), width, 2.4 if len(columns) > 2 else 3.6)
        for place, (ax, column) in enumerate(zip(axes, columns, strict=True)):
            if column is None:
                ax.remove()
            else:
                draw(ax, column)
                ax.set(xlim=(0, 100), xticks=range(0, 101, 25))
                if any(below is not None for below in columns[place + width :: width]):
                    ax.set_xlabel("")
        legend(figure)
        if number == 1:
            report.picture(name, figure, caption)
        else:
            report.picture(name.replace(".png", f"_{number}.png"), figure, "Continued.")
