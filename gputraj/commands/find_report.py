"""The report of `find`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from gputraj.commands.html.figures import legend, panels, some_of
from gputraj.commands.html.page import Report
from gputraj.commands.html.tables import trajectory_title
from gputraj.data.curves import evenly
from gputraj.data.trajectories import Trajectories
from gputraj.plotting import View, colour, literal, thinned
from gputraj.preparation.outcome import GAP
from gputraj.retrieval.finding.examples import first_frames, numbers_in
from gputraj.retrieval.finding.find import Found, Search

_RECORDINGS = 8
_EXAMPLES = 6
_CHANNELS = 3
_OVERLAID = 40
_DOTS = 2000
_BINS = 1500  # along a recording
_BLOCK_VALUES = 2**21
_GREY = "#8a929c"
_NOTE = (
    "start and stop count samples in the trajectory from 0, and stop is one past the last. time is seconds into the "
    "file. relative is the distance as a share of that of standing still. shared counts the samples that a hit gave up "
    "to a better one beside it."
)


def _widest(found: Found, count: int) -> list[int]:
    """The example's channels that move most, as they are weighed."""
    ranges = np.ptp(found.sought.example.samples, axis=0) * found.sought.view.gains
    return np.argsort(-ranges, kind="stable")[:count].tolist()


def _label(found: Found, channel: int) -> str:
    example = found.sought.example
    return View.of(example.samples, example.channels, example.units, channel).labels[1]


def _outline(search: Search, found: Found, row: int, length: int, channel: int) -> tuple[np.ndarray, np.ndarray]:
    """A line through the least and greatest of each run of samples, which are read in blocks."""
    run = -(-length // _BINS)
    block = run * max(_BLOCK_VALUES // (run * len(search.recordings.channels)), 1)
    extremes = []
    for start in range(0, length, block):
        values = found.sought.view.chosen(search.recordings.excerpt(row, start, min(start + block, length)))[:, channel]
        firsts = np.arange(0, len(values), run)
        extremes.append(np.column_stack([np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts)]))
    return np.repeat(np.arange(0, length, run), 2), np.concatenate(extremes).ravel()


def _recordings(data: Trajectories, hits: pd.DataFrame) -> list[np.ndarray]:
    """The rows of each recording, which its gaps may have split. Those with the best hits come first."""
    meta = data.meta.drop(columns=["start", "stop"], errors="ignore")
    numbers = np.arange(len(data))
    if "file" in meta:
        numbers = meta.groupby(list(meta), dropna=False, sort=False).ngroup().to_numpy()
    order = pd.unique(np.append(numbers[hits["trajectory"]], numbers))
    return [np.flatnonzero(numbers == number) for number in order[: _RECORDINGS + 1]]


def _draw_recordings(report: Report, data: Trajectories, search: Search, hits: pd.DataFrame) -> None:
    recordings = _recordings(data, hits)
    shown = recordings[:_RECORDINGS]
    first = next(iter(search.found.values()))
    (channel,) = _widest(first, 1)
    origins = first_frames(data.meta)
    rates = numbers_in(data.meta, "rate", 0.0)
    figure, axes = panels([trajectory_title(data, int(rows[0])) for rows in shown], 1, 2.0)
    for ax, rows in zip(axes, shown, strict=True):
        rate = rates[rows[0]]
        for row in rows.tolist():
            positions, values = _outline(search, first, row, int(data.lengths[row]), channel)
            ax.plot((origins[row] + positions) / (rate or 1), values, color="0.25", linewidth=0.6)
        for number, name in enumerate(search.found):
            own = hits[hits["trajectory"].isin(rows)]
            if name is not None:
                own = own[own["example"] == name]
            spans = np.column_stack([origins[own["trajectory"]] + own["start"], own["stop"] - own["start"]])
            ax.broken_barh(
                spans / (rate or 1),
                (0, 1),
                transform=ax.get_xaxis_transform(),
                facecolor=(colour(number), 0.2),
                edgecolor=(colour(number), 0.7),
                linewidth=0.6,
                label="hit" if name is None else literal(f"like {name}"),
            )
        ax.set(xlabel="time (s)" if rate else "sample", ylabel=_label(first, channel))
    legend(figure)
    more = f" These are the {_RECORDINGS} with the best hits." if len(recordings) > len(shown) else ""
    report.picture("recordings.png", figure, f"The recordings, in the example's widest channel, and their hits.{more}")


def _draw_distances(report: Report, search: Search) -> None:
    shown = list(search.found.items())[:_EXAMPLES]
    figure, axes = panels(["" if name is None else str(name) for name, _ in shown], 3, 3.4)
    for ax, (_, found) in zip(axes, shown, strict=True):
        distances = found.matches.distance[: 3 * found.hits + 50]
        ranks = evenly(len(distances), _DOTS)
        for chosen, shade, label in (
            (ranks[ranks < found.hits], colour(0), "hit"),
            (ranks[ranks >= found.hits], _GREY, "no hit"),
        ):
            ax.scatter(chosen + 1, distances[chosen], s=12, color=shade, clip_on=False, label=label)
        if np.isfinite(found.threshold):
            ax.axhline(found.threshold, color=colour(1), linewidth=1, label="threshold")
        ax.axhline(found.sought.still, color=_GREY, linewidth=1, linestyle=":", label="standing still")
        ax.set(xlabel="rank", ylabel="distance", ylim=(0, None), xlim=(0, len(distances) + 1))
    legend(figure)
    caption = (
        "The distances of the best matches that do not overlap. Real repetitions form a group below the rest. The "
        "dotted line is the distance of standing still in the example's mean pose; matches far above it are left out."
    )
    report.picture("distances.png", figure, caption + some_of(len(shown), len(search.found), "examples"))


def _draw_hits(report: Report, search: Search) -> None:
    fruitful = [(name, found) for name, found in search.found.items() if found.hits][:_EXAMPLES]
    if not fruitful:
        return
    count = min(_CHANNELS, *(len(found.sought.example.channels) for _, found in fruitful))
    titles = ["" if name is None else str(name) for name, _ in fruitful for _ in range(count)]
    figure, axes = panels(titles, count, 3.2)
    waiting = iter(axes)
    for _, found in fruitful:
        example = found.sought.example
        whole = found.matches.take(evenly(found.hits, _OVERLAID))
        stretches = search.recordings.stretches
        firsts = stretches.firsts[whole.stretch]
        spans = zip(stretches.rows[whole.stretch], firsts + whole.start, firsts + whole.stop, strict=True)
        curves = [thinned(found.sought.view.chosen(search.recordings.excerpt(*span))) for span in spans]
        for channel in _widest(found, count):
            ax = next(waiting)
            view = View.of(example.samples, example.channels, example.units, channel).timed()
            lines = [view.points(curve) for curve in curves]
            ax.add_collection(LineCollection(lines, colors=colour(0), linewidths=0.6, alpha=0.5, label="hits"))
            view.curve(ax, thinned(example.samples), color="k", label="example")
    legend(figure)
    caption = f"Up to {_OVERLAID} hits, from the best to the worst, over the example. They are stretched, not warped."
    report.picture("hits.png", figure, caption)


def _place(data: Trajectories, hit: Any) -> str:
    row = int(hit["trajectory"])
    where = Path(str(data.meta["file"][row])).name if "file" in data.meta else f"trajectory {row}"
    if pd.notna(hit.get("time")):
        return f"{hit['time']:.2f} s into {where}"
    return f"at sample {first_frames(data.meta)[row] + hit['start']:.0f} of {where}"


def _finding(data: Trajectories, search: Search, hits: pd.DataFrame) -> str:
    if hits.empty:
        return "No hit: nothing stands out as like the example. To see the nearest matches anyway, give --top."
    counts = ", ".join(f"{found.hits:,} like {name}" for name, found in search.found.items() if name is not None)
    among = f" ({counts})" if counts else ""
    return (
        f"{len(hits):,} {'hit' if len(hits) == 1 else 'hits'}{among} in {hits['trajectory'].nunique():,} of "
        f"{len(data):,} trajectories. The best lies {_place(data, hits.iloc[0])}. Relative distances run from "
        f"{hits['relative'].min():.2f} to {hits['relative'].max():.2f}, where standing still has 1."
    )


def _unsearched(data: Trajectories) -> str:
    gaps = data.dropped[data.dropped["kind"] == GAP]
    lost = float((gaps["stop"] - gaps["start"] + 1).sum())
    searched = (data.lengths / numbers_in(data.meta, "subframes", 1.0)).sum()  # analog samples are no frames
    share = lost / (lost + searched)
    if share < 0.01:
        return ""
    return f" Gaps hid {share:.0%} of the frames from the search; taking fewer markers may leave more of them."


def report_hits(report: Report, data: Trajectories, search: Search) -> None:
    hits = search.to_frame()
    _draw_recordings(report, data, search, hits)
    _draw_distances(report, search)
    _draw_hits(report, search)
    leading = [name for name in ("example", "file") if name in hits]
    report.table("hits.csv", hits[list(dict.fromkeys([*leading, *hits]))], "The hits, best first", _NOTE)
    report.backend = search.backend
    report.figures |= {"hits": len(hits), **hits.attrs}
    report.finding = _finding(data, search, hits) + _unsearched(data)
