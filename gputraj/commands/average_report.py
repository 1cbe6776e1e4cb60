"""The report of `average`; clusters' centres are shown in the same way."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from gputraj.averaging.mean import Mean
from gputraj.commands.html.figures import MOST_PANELS, legend, panels, some_of
from gputraj.commands.html.page import Report
from gputraj.commands.html.scene import scene_of
from gputraj.commands.html.tables import group_title, node_table
from gputraj.data.groups import group_labels
from gputraj.data.mixing import stem_of
from gputraj.data.trajectories import Trajectories
from gputraj.plotting import COLOURS, View, colour, evenly, literal
from gputraj.statistics.variance import Variance, describe_spread
from gputraj.support.columns import apart, beside, key_table

_SAMPLE = 40
_MOST_CHANNELS = 12
_MOST_SUMMARISED = 10_000
_ANGLES = ("deg", "rad")


def samples_of(data: Trajectories, labels: np.ndarray, count: int) -> list[Trajectories]:
    """A few trajectories of each of the first groups, in memory."""
    members = [np.flatnonzero(labels == group) for group in range(count)]
    return [data.take(rows[evenly(len(rows), _SAMPLE)]).load_samples() for rows in members]


def _draw_groups(
    report: Report, name: str, view: View, titles: list[str], variances: list[Variance], samples: list[Trajectories]
) -> None:
    """A panel for each group."""
    shown = variances[: len(samples)]
    figure, axes = panels([f"{title or 'all'} (n = {each.count:,})" for title, each in zip(titles, shown, strict=True)])
    for k, (ax, variance, sample) in enumerate(zip(axes, shown, samples, strict=True)):
        view.sample(ax, sample)
        variance.plot(ax, view.columns, color=colour(k if len(shown) <= len(COLOURS) else 0))
    band = "at right angles to the curve, in this plane" if len(view.columns) == 2 else _band_in_time(shown[0])
    more = some_of(len(shown), len(variances), "groups")
    report.picture(name, figure, f"The mean over up to {_SAMPLE} of its trajectories. The band is one SD {band}.{more}")


def _band_in_time(variance: Variance) -> str:
    return "after alignment" if variance.warped else "at each percent of the duration"


def _widest_channels(nodes: np.ndarray, units: tuple[str, ...]) -> list[int]:
    """Those that move most, for their unit."""
    ranges = np.ptp(nodes, axis=0)
    widest = {unit: ranges[np.array(units) == unit].max() or 1.0 for unit in set(units)}
    shares = ranges / [widest[unit] for unit in units]
    return sorted(np.argsort(-shares, kind="stable")[:_MOST_CHANNELS].tolist())


def _draw_channels(
    report: Report, name: str, nodes: np.ndarray, titles: list[str], variances: list[Variance], sample: Trajectories
) -> None:
    """A panel for each channel, with the groups over one another."""
    columns = _widest_channels(nodes, sample.units)
    figure, axes = panels([""] * len(columns), 3, 2.6)
    for ax, column in zip(axes, columns, strict=True):
        if len(variances) == 1:
            View.of(nodes, sample.channels, sample.units, column).sample(ax, sample)
        for k, variance in enumerate(variances[: len(COLOURS)]):
            variance.plot(ax, column, color=colour(k), label=literal(titles[k]) or "mean")
    legend(figure)
    caption = f"Each channel's mean, on the group's mean clock. Bands are one SD {_band_in_time(variances[0])}."
    if len(columns) < len(sample.channels):
        caption += f" The {len(columns)} widest of {len(sample.channels)} channels."
    report.picture(name, figure, caption + some_of(len(COLOURS), len(variances), "groups"))


def is_path(view: View, data: Trajectories) -> bool:
    """Whether the view's plane is a place in which something moves. Joint angles are read against time."""
    if len(view.columns) < 2 or data.unit in _ANGLES or len(set(data.units)) > 1:
        return False
    first, second = (stem_of(data.channels[column]) for column in view.columns)
    return first == second


def draw_spreads(
    report: Report, name: str, data: Trajectories, labels: np.ndarray, titles: list[str], variances: list[Variance]
) -> None:
    """Each group's curve and band over a sample of its trajectories: in a plane, channel by channel, and in space."""
    shown = variances[:MOST_PANELS]
    samples = samples_of(data, labels, len(shown))
    nodes = np.concatenate([each.nodes - each.nodes.mean(axis=0) for each in shown])
    view = View.of(nodes, data.channels, data.units)
    if len(data.channels) == 1:
        _draw_groups(report, name, view, titles, variances, samples)
    elif is_path(view, data):
        _draw_groups(report, name, view, titles, variances, samples)
        _draw_channels(report, "channels.png", nodes, titles, variances, samples[0])
        report.scene = scene_of(data, {title or "mean": each.nodes for title, each in zip(titles, shown, strict=True)})
    else:
        _draw_channels(report, name, nodes, titles, variances, samples[0])


def write_curves(report: Report, name: str, keys: pd.DataFrame, variances: list[Variance]) -> pd.DataFrame:
    """Write the curves with their SDs, and variance.csv. Gives each group's typical SDs."""
    channels = variances[0].names
    values = apart(pd.DataFrame(columns=list(channels)), ["percent", *(f"sd_{each}" for each in channels)], "_value")
    columns = ["percent", *values, *(f"sd_{each}" for each in channels)]
    blocks = [np.column_stack([100 * each.phase, each.nodes, np.sqrt(each.channels)]) for each in variances]
    report.csv(name, [node_table(keys, blocks, columns)])
    measures = list(variances[0].to_frame())
    report.csv("variance.csv", [node_table(keys, [each.by_node() for each in variances], measures)])
    typical = pd.DataFrame([each.typical() for each in variances])
    typical = typical.set_axis(["sd_across", "sd_aligned", "sd_timing"], axis=1)
    by_channel = pd.DataFrame([each.typical_by_channel() for each in variances]).add_prefix("sd_")
    return typical.join(apart(by_channel, typical, "_value"))


def spread_note(unit: str) -> str:
    return (
        "Each SD is the RMS along the curve. sd_across is at right angles to the mean, and sd_aligned is of all "
        f"channels together after alignment, in {unit or 'their unit, if they share one'}. sd_timing is a share of the "
        "duration. The rest are each channel's own, in its unit."
    )


def note_means(report: Report, mean: Mean) -> None:
    report.settings |= mean.settings.describe()
    if mean.mix.carried:
        report.settings["align_on"] = mean.align_on
    report.backend = mean.backend
    report.figures |= {"channels": mean.channels, "units": mean.units}


def method_title(method: str) -> str:
    return method.upper() if len(method) == 3 else method


def _finding(means: list[Mean], variances: list[Variance]) -> str:
    method = method_title(means[0].method)
    what = f"The {method} mean" if len(means) == 1 else f"{len(means):,} {method} means"
    text = f"{what} of {sum(mean.count for mean in means):,} trajectories."
    if any(mean.count > 1 for mean in means):
        whose = "Their" if len(means) == 1 else "In the median group, the"
        text += f" {whose} SD is {describe_spread(variances)}."
    stopped = [mean for mean in means if not mean.converged]
    if stopped:
        text += f" {len(stopped):,} had not converged after {len(stopped[0].history)} iterations."
    return text


def report_means(
    report: Report, data: Trajectories, by: list[str], means: dict[Any, Mean], variances: dict[Any, Variance]
) -> None:
    keys = key_table(means, by)
    fits = list(means.values())
    spreads = list(variances.values())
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
    report.finding = _finding(fits, spreads)
