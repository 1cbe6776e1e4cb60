"""Grids of panels. Their margins are fixed, since Matplotlib's layout engines draw everything twice."""

import io
import warnings
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gputraj.plotting import literal

MOST_PANELS = 24
_WIDTH = 10.0  # inches, as are the margins
_LEFT = 0.8
_BELOW = 0.52
_ABOVE = 0.32
_LEGEND = 0.5


def panels(titles: list[str], columns: int = 4, height: float | None = None) -> tuple[Figure, list[Any]]:
    if len(titles) == 4 and columns == 3:
        columns = 2  # a square, rather than one panel alone in its row
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    width = _WIDTH / columns
    height = height or min(0.8 * width + 0.4, 5.0)
    total = rows * height + _LEGEND
    figure = Figure((_WIDTH, total))
    axes = []
    for k, title in enumerate(titles):
        left, bottom = k % columns * width + _LEFT, total - _LEGEND - (k // columns + 1) * height + _BELOW
        ax = figure.add_axes(
            (left / _WIDTH, bottom / total, (width - _LEFT - 0.15) / _WIDTH, (height - _BELOW - _ABOVE) / total)
        )
        letters = int(13.5 * width)
        ax.set_title(
            literal(title if len(title) <= letters else "…" + title[1 - letters :]),
            fontsize=9,
            x=0.5 - 0.25 / width,
            y=1,
        )
        ax.spines[["top", "right"]].set_visible(False)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(4 if columns > 1 else 6, steps=[1, 2, 2.5, 5, 10]))
            axis.label.set_fontsize(9)
        ax.tick_params(labelsize=8)
        axes.append(ax)
    return figure, axes


def legend(figure: Figure) -> None:
    """One entry for each label, above all panels."""
    entries = {
        label: handle for ax in figure.axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(
            entries.values(),
            [label[:60] for label in entries],
            loc="upper center",
            ncols=6 if max(map(len, entries)) < 24 else 3,
            frameon=False,
            fontsize=8,
        )


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # the tables show such names
        figure.savefig(buffer, format="png", dpi=105, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def some_of(shown: int, count: int, noun: str) -> str:
    """The end of a caption, if some were left out."""
    return f" The first {shown} of {count:,} {noun}." if shown < count else ""
