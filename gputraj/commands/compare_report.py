"""The report of `compare`."""

from functools import partial
from typing import Any

import numpy as np

from gputraj import plotting
from gputraj.commands.html.figures import legend, panels, some_of
from gputraj.commands.html.grid import draw_grid
from gputraj.commands.html.page import Report
from gputraj.commands.html.tables import curve_columns, node_table
from gputraj.commands.study_report import add_notes, write_peaks
from gputraj.data.trajectories import Trajectories
from gputraj.statistics.compare import GroupComparison
from gputraj.statistics.effects import Effects
from gputraj.statistics.people import some_names

_MOST_CONTRASTS = 6
_NAMED_CHANNELS = 6


def _draw_differences(test: Effects, view: plotting.View, ax: Any) -> None:
    column = view.columns[0]
    ax.axhline(0, color="0.3", linewidth=0.7)
    for number, contrast in enumerate(test.contrasts[:_MOST_CONTRASTS]):
        colour = plotting.colour(len(test.means) + number)  # not those of the groups
        view.curve(ax, contrast.difference, color=colour, label=plotting.literal(contrast.name))
        margins = np.where(np.isfinite(contrast.margin), contrast.margin, np.nan)
        view.band_in_time(ax, contrast.difference, margins**2, colour, "")
    plotting.shade(ax, test.spans(column), len(test.percent))


def _draw_difference_in_shape(result: GroupComparison, ax: Any, column: int) -> None:
    shape = result.shape
    _draw_differences(shape, plotting.View.in_time(shape.channels, shape.units, column, result.mean is not None), ax)


def _draw_timing(report: Report, result: GroupComparison, timing: Effects, confidence: str) -> None:
    figure, (left, right) = panels(["Each group", "Difference"], 2, 3.4)
    view = plotting.View([0], [plotting.ALIGNED, "lag (% of the duration)"])
    left.axhline(0, color="0.3", linewidth=0.7)
    result.draw_groups(left, timing, view)
    _draw_differences(timing, view, right)
    for ax in (left, right):
        ax.set_xlim(0, 100)
    legend(figure)
    report.picture(
        "timing.png",
        figure,
        "Timing: how much later than the pooled mean each point of the movement is passed. Left, each group's mean "
        f"and SD over its people. Right, the difference with its {confidence}. Where the movement rests it has no "
        "timing, and is not tested.",
    )


def _p(value: float) -> str:
    return f"p = {np.format_float_positional(value, 2, fractional=False, trim='-')}"


def _verdict(result: GroupComparison, test: Effects) -> str:
    what = test.name if result.timing else "the curves, with no warping"
    if test.p > test.alpha:
        return f"No difference was found in {what} ({_p(test.p)})."
    regions = result.regions[result.regions["test"] == test.name]
    channels = regions["channel"].unique().tolist()
    largest = regions.iloc[int(np.argmax(np.nan_to_num(regions["effect_size"].abs())))]
    where = f", in {some_names(channels, _NAMED_CHANNELS)}" if len(test.channels) > 1 else ""
    channel = f"in {largest['channel']} " if len(channels) > 1 else ""
    amount = f"{largest['difference']:.3g} {largest['unit']}".strip()
    if test is result.timing:
        amount = f"{largest['difference']:.3g}% of the duration"
    return (
        f"They differ in {what} ({_p(test.p)}){where}; most clearly {channel}at {largest['peak']:.0f}%, where "
        f"{largest['contrast']} is {amount}."
    )


def _finding(result: GroupComparison) -> str:
    groups = result.groups
    if result.paired:
        who = f"{some_names(groups['group'].tolist())}: the same {groups['people'].iloc[0]:,} people in each."
    else:
        who = some_names([f"{row.group} ({row.people:,} people)" for row in groups.itertuples()]) + "."
    if np.isinf(result.shape.threshold):
        return f"Compared {who} That is too few for any difference to be significant, so nothing can be concluded."
    return " ".join([f"Compared {who}", *(_verdict(result, test) for test in result.tests)])


def _methods(result: GroupComparison) -> str:
    """What a paper's section on methods has to say."""
    statistic = "|t|" if len(result.groups) == 2 else "F"
    aligned = "aligned to their pooled elastic mean" if result.mean else "normalised in time"
    arrangements = f"all {result.permutations:,}" if result.exact else f"{result.permutations:,} random"
    thresholds = [f"{test.threshold:.3g} for {test.name}" for test in result.tests if np.isfinite(test.threshold)]
    text = (
        f"Trajectories were {aligned} ({len(result.shape.percent)} nodes) and averaged within each person and group. "
        f"{'Paired' if result.paired else 'Independent'} groups were compared over {arrangements} permutations, with "
        f"the greatest {statistic} of all nodes and channels as the statistic, at an error rate of "
        f"{result.shape.alpha:g}{' for each test' if result.timing else ''}."
    )
    return f"{text} The critical {statistic} was {' and '.join(thresholds)}." if thresholds else text


def _write_means(report: Report, result: GroupComparison) -> None:
    shape = result.shape
    blocks = [np.column_stack([shape.percent, mean, sd]) for mean, sd in zip(shape.means, shape.sds, strict=True)]
    report.csv("means.csv", [node_table(result.groups[["group"]], blocks, curve_columns(shape.channels))])


def report_comparison(report: Report, data: Trajectories, result: GroupComparison) -> None:
    shape = result.shape
    add_notes(report, result.notes)
    report.methods = _methods(result)
    after = " after alignment" if result.mean else ""
    shading = f" Grey marks where the groups differ (p ≤ {shape.alpha:g}, adjusted for all nodes and channels)."
    events = " Upright lines are the groups' mean events." if result.events.notna().any(axis=None) else ""
    caption = f"Each group's mean and SD over its n people{after}.{events}{shading}"
    draw_grid(report, "groups.png", shape.channels, result.plot, caption)
    confidence = f"simultaneous {100 * (1 - shape.alpha):g}% confidence band"
    caption = f"The difference{after}, with its {confidence}."
    if not np.isfinite(shape.contrasts[0].margin).any():
        caption = f"The difference{after}. There are too few people for a {confidence}."
    caption += some_of(_MOST_CONTRASTS, len(shape.contrasts), "pairs")
    draw_grid(report, "differences.png", shape.channels, partial(_draw_difference_in_shape, result), caption)
    if result.timing:
        _draw_timing(report, result, result.timing, confidence)

    effect = "the SD of the people's differences (d_z)" if result.paired else "the pooled SD (Cohen's d)"
    report.table(
        "regions.csv",
        result.regions,
        "Regions that differ",
        "start, stop and peak are in percent of the duration. The rest is at the peak: low and high are the "
        f"confidence band, and effect_size is the difference over {effect}.",
    )
    report.table("groups.csv", result.groups, "Groups")
    if len(result.left_out):
        report.table("left_out.csv", result.left_out, "Left out")
    report.csv("people.csv", [result.observations.meta])
    report.csv("differences.csv", [result.to_frame()])
    _write_means(report, result)
    write_peaks(report, data)
    if result.mean:
        report.backend = result.mean.backend
    report.figures |= {
        "p_shape": result.p_shape,
        "p_timing": result.p_timing,
        "paired": result.paired,
        "permutations": result.permutations,
        "groups": result.groups,
        "left_out": result.left_out,
        "regions": result.regions,
    }
    report.finding = _finding(result)
