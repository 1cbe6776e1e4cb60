"""The report of `average`; clusters' centres are shown in the same way."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gputraj.averaging.mean import Mean
from gputraj.commands.html.figures import MOST_PANELS, legend, panels, some_of
from gputraj.commands.html.grid import draw_grid
from gputraj.commands.html.page import Report
from gputraj.commands.html.scene import scene_of
from gputraj.commands.html.tables import curve_columns, group_title, node_table
from gputraj.commands.options import Keywords
from gputraj.commands.study_report import add_notes, counted, write_peaks
from gputraj.data.curves import evenly
from gputraj.data.forms import Grouping
from gputraj.data.groups import group_labels
from gputraj.data.mixing import stem_of
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import member_weights
from gputraj.plotting import COLOURS, View, colour, event_lines, literal
from gputraj.statistics.events import EventColumns, event_phases, mean_phases
from gputraj.statistics.people import people_of, person_column
from gputraj.statistics.variance import Variance, describe_spread
from gputraj.support.columns import apart, beside, key_table

_SAMPLE = 40
_MOST_SUMMARISED = 10_000
_MOST_FIGURES = 3
_ANGLES = ("deg", "rad")


def samples_of(data: Trajectories, labels: np.ndarray, count: int) -> list[Trajectories]:
    """A few trajectories of each of the first groups, in memory."""
    members = [np.flatnonzero(labels == group) for group in range(count)]
    return [data.take(rows[evenly(len(rows), _SAMPLE)]).load_samples() for rows in members]


def _draw_groups(
    report: Report,
    name: str,
    view: View,
    titles: list[str],
    variances: list[Variance],
    samples: list[Trajectories],
    events: pd.DataFrame,
) -> None:
    """A panel for each group."""
    shown = variances[: len(samples)]
    figure, axes = panels(titles)
    for k, (ax, variance, sample) in enumerate(zip(axes, shown, samples, strict=True)):
        view.sample(ax, sample)
        variance.plot(ax, view.columns, color=colour(k if len(shown) <= len(COLOURS) else 0))
        if len(view.columns) == 1:
            event_lines(ax, events.iloc[k], "0.2")
    if len(view.columns) == 1 and len(events.columns):
        legend(figure)
    band = "at right angles to the curve, in this plane" if len(view.columns) == 2 else _band_in_time(shown[0])
    more = some_of(len(shown), len(variances), "groups")
    report.picture(name, figure, f"The mean over up to {_SAMPLE} of its trajectories. The band is one SD {band}.{more}")


def _band_in_time(variance: Variance) -> str:
    return "after alignment" if variance.warped else "at each percent of the duration"


def _draw_channels(
    report: Report, name: str, titles: list[str], variances: list[Variance], sample: Trajectories, events: pd.DataFrame
) -> None:
    """A panel for each channel, with the groups over one another."""

    def draw(ax: Any, column: int) -> None:
        if len(variances) == 1:
            View.in_time(sample.channels, sample.units, column, aligned=False).sample(ax, sample)
        for k, variance in enumerate(variances[: len(COLOURS)]):
            variance.plot(ax, column, color=colour(k), label=literal(titles[k]) or "mean")
        for band in ax.collections:
            band.set_label("")  # the caption says what they are
        for k in range(min(len(variances), len(COLOURS))):
            event_lines(ax, events.iloc[k], colour(k))

    caption = f"Each channel's mean, on the group's mean clock. Bands are one SD {_band_in_time(variances[0])}."
    caption += some_of(len(COLOURS), len(variances), "groups")
    draw_grid(report, name, sample.channels, draw, caption, _MOST_FIGURES)


def is_path(view: View, data: Trajectories) -> bool:
    """Whether the view's plane is a place in which something moves. Joint angles are read against time."""
    if len(view.columns) < 2 or data.unit in _ANGLES or len(set(data.units)) > 1:
        return False
    first, second = (stem_of(data.channels[column]) for column in view.columns)
    return first == second


def draw_spreads(
    report: Report,
    name: str,
    data: Trajectories,
    labels: np.ndarray,
    titles: list[str],
    variances: list[Variance],
    events: pd.DataFrame | None = None,
    people: np.ndarray | None = None,
) -> None:
    """Each group's curve and band over a sample of its trajectories: in a plane, channel by channel, and in space.

    `events` has each group's mean phases, and `people` its number of people.
    """
    shown = variances[:MOST_PANELS]
    samples = samples_of(data, labels, len(shown))
    nodes = np.concatenate([each.nodes - each.nodes.mean(axis=0) for each in shown])
    view = View.of(nodes, data.channels, data.units)
    if events is None:
        events = mean_phases(event_phases(data), labels)
    sizes = [f"n = {each.count:,}" for each in shown]
    if people is not None:
        sizes = [f"{counted(count, 'person', 'people')}, {size}" for size, count in zip(sizes, people, strict=False)]
    headings = [f"{title or 'all'} ({size})" for title, size in zip(titles, sizes, strict=True)]
    if len(data.channels) == 1:
        _draw_groups(report, name, view, headings, variances, samples, events)
        if len(variances) > 1:
            _draw_channels(report, "channels.png", headings, variances, samples[0], events)
    elif is_path(view, data):
        _draw_groups(report, name, view, headings, variances, samples, events)
        _draw_channels(report, "channels.png", titles, variances, samples[0], events)
        report.scene = scene_of(data, {title or "mean": each.nodes for title, each in zip(titles, shown, strict=True)})
    else:
        _draw_channels(report, name, headings, variances, samples[0], events)


def write_curves(report: Report, name: str, keys: pd.DataFrame, variances: list[Variance]) -> pd.DataFrame:
    """Write the curves with their SDs, and variance.csv. Gives each group's typical SDs."""
    columns = curve_columns(variances[0].names)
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


def _finding(means: list[Mean], variances: list[Variance], people: int) -> str:
    method = method_title(means[0].method)
    what = f"The {method} mean" if len(means) == 1 else f"{len(means):,} {method} means"
    whose = f" from {counted(people, 'person', 'people')}" if people else ""
    text = f"{what} of {counted(sum(mean.count for mean in means), 'trajectory', 'trajectories')}{whose}."
    if any(mean.count > 1 for mean in means):
        whose = "Their" if len(means) == 1 else "In the median group, the"
        text += f" {whose} SD is {describe_spread(variances)}."
    stopped = [mean for mean in means if not mean.converged]
    if stopped:
        text += f" {len(stopped):,} had not converged after {len(stopped[0].history)} iterations."
    return text


class Attendance(NamedTuple):
    """Who is in the groups."""

    in_groups: np.ndarray  # the number of people in each
    people: int
    in_all: int

    @staticmethod
    def of(data: Trajectories, subject: Grouping, labels: np.ndarray, weights: np.ndarray) -> "Attendance":
        persons = people_of(data, subject).labels
        cells = pd.DataFrame({"person": persons, "group": labels})[(persons >= 0) & (weights > 0)].drop_duplicates()
        count = labels.max() + 1
        groups_each = cells["person"].value_counts()
        return Attendance(np.bincount(cells["group"], minlength=count), len(groups_each), (groups_each == count).sum())

    def notes(self) -> list[str]:
        if not 0 < self.in_all < self.people:
            return []
        return [
            f"Only {self.in_all:,} of the {self.people:,} people are in every group, so the means may differ because "
            "the people do. gputraj compare pairs each person with themselves."
        ]


def report_means(
    report: Report,
    data: Trajectories,
    by: list[str],
    means: dict[Any, Mean],
    variances: dict[Any, Variance],
    shares: Keywords,
    subject: Grouping,
    events: EventColumns,
) -> None:
    """`shares` are the weights and the balance that the means were made with."""
    keys = key_table(means, by)
    fits = list(means.values())
    spreads = list(variances.values())
    labels = group_labels(data, by)[0]
    weights = member_weights(data, shares.get("weights"), shares.get("balance"), labels)
    table = pd.DataFrame(
        [{"count": m.count, "inertia": m.inertia, "iterations": len(m.history), "converged": m.converged} for m in fits]
    )
    subject = subject or person_column(data)
    attendance = Attendance.of(data, subject, labels, weights) if subject else None
    if attendance:
        table.insert(1, "people", attendance.in_groups)
        add_notes(report, attendance.notes())
    table = table.join(write_curves(report, "mean.csv", keys, spreads))
    titles = [group_title(key, by) for key in islice(means, MOST_PANELS)]
    phases = mean_phases(event_phases(data, events), labels, weights)
    draw_spreads(
        report, "mean.png", data, labels, titles, spreads, phases, attendance.in_groups if attendance else None
    )
    groups = beside(keys, table)
    report.table("groups.csv", groups, "Groups", spread_note(data.unit))
    write_peaks(report, data)
    if len(fits) == 1:
        fits[0].save(report.folder.draft / "mean.npz")
    note_means(report, fits[0])
    report.figures |= {"trajectories": len(data), "groups": groups[:_MOST_SUMMARISED]}
    report.finding = _finding(fits, spreads, attendance.people if attendance else 0)
