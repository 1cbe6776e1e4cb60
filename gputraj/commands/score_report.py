"""The report of `score`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gputraj import plotting
from gputraj.commands.html.figures import legend
from gputraj.commands.html.grid import draw_grid
from gputraj.commands.html.page import Report
from gputraj.commands.html.tables import trajectory_table
from gputraj.commands.norm_report import SCORES_NOTE, describe_norm, profile_panel
from gputraj.commands.options import Keywords
from gputraj.commands.study_report import add_notes, counted, write_peaks
from gputraj.data.curves import evenly
from gputraj.data.groups import group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.statistics.deviations import FLAGGED, FLAGGED_IN, GPS, SCORE, Deviations, channel_columns, with_flags
from gputraj.statistics.norms import Norm
from gputraj.statistics.people import key_name, person_column, some_names
from gputraj.support.columns import beside, key_table, numbered

_MOST_DRAWN = 4
_MOST_SPELT_OUT = 2
_MOST_CURVES = 2000


def _titles(keys: pd.DataFrame) -> list[str]:
    """By the columns that tell the groups apart."""
    if "file" in keys and keys["file"].map(lambda path: Path(str(path)).name).nunique() == keys["file"].nunique():
        keys = keys.assign(file=keys["file"].map(lambda path: Path(str(path)).name))
    telling = [name for name in keys if keys[name].nunique(dropna=False) > 1] or list(keys)[:1]
    return [key_name(tuple(row)) or "all" for row in keys[telling].to_numpy(object)]


def _colour(number: int) -> str:
    return plotting.colour((1, 0, 2, 3)[number])


def _draw_profile(report: Report, norm: Norm, summary: pd.DataFrame, titles: list[str], more: str) -> None:
    figure, ax, names = profile_panel(norm, summary)
    width = 0.76 / len(summary)
    for number, (title, scores) in enumerate(zip(titles, summary[names].to_numpy(), strict=True)):
        places = np.arange(len(names)) + (number + 0.5) * width - 0.38
        ax.bar(places, scores, width, color=_colour(number), alpha=0.6, label=plotting.literal(title))
    legend(figure)
    report.picture("scores.png", figure, f"The mean scores, beside those of the controls and the thresholds.{more}")


def _draw_curves(report: Report, groups: list[Deviations], titles: list[str], more: str) -> None:
    channels = groups[0].aligned.channels
    aligned = groups[0].reference.aligned
    reach = max(3, *(1.05 * np.abs(group.sds.mean(axis=0)).max() for group in groups))

    def over_band(ax: Any, column: int) -> None:
        for number, (title, group) in enumerate(zip(titles, groups, strict=True)):
            group.plot(ax, column, _colour(number), title)

    def in_sds(ax: Any, column: int) -> None:
        view = plotting.View.in_time(channels, ("SD",) * len(channels), column, aligned)
        zeros = np.zeros(groups[0].sds.shape[1:])
        view.normal_band(ax, zeros, zeros + 1)
        for number, (title, group) in enumerate(zip(titles, groups, strict=True)):
            view.curve(ax, group.sds.mean(axis=0), color=_colour(number), label=plotting.literal(title))
        ax.set_ylim(-reach, reach)

    after = ", after alignment" if aligned else ""
    events = " Upright lines are events, the controls' in grey." if groups[0].reference.events else ""
    caption = f"Single trajectories and their mean over the normal band{after}.{events}{more}"
    draw_grid(report, "curves.png", channels, over_band, caption)
    draw_grid(report, "deviations.png", channels, in_sds, f"The mean deviation from the controls, in their SDs.{more}")


def _beyond_chance(norm: Norm, summary: pd.DataFrame) -> pd.DataFrame:
    """Which channels, and timing, of each group lie too far out to be one of many scores' flukes.

    The overall score dilutes a fault of one joint among all the healthy ones.
    """
    names = [name for name in norm.thresholds.index if name not in (SCORE, GPS)]
    return summary[names] > pd.Series(norm.reference.strict_thresholds(names))


def _with_scores(norm: Norm, row: pd.Series, names: list[str]) -> str:
    return some_names([f"{name} ({row[name]:.2f} against {norm.thresholds[name]:.2f})" for name in names])


def _verdict(norm: Norm, title: str, row: pd.Series, clear: list[str]) -> str:
    thresholds = norm.thresholds
    place = "Outside the normal range"
    if not row[FLAGGED]:
        place = f"{place} in {some_names(clear)}, though not overall" if clear else "Within the normal range overall"
    text = (
        f"{place}: {title} ({counted(row['trajectories'], 'trajectory', 'trajectories')}), with a "
        f"score of {row[SCORE]:.2f} SD against a threshold of {thresholds[SCORE]:.2f}."
    )
    if above := [name for name in thresholds.index if name not in (SCORE, GPS) and row[name] > thresholds[name]]:
        text += f" It stands out in {_with_scores(norm, row, above)}."
        if not (row[FLAGGED] or clear):
            text += " So does a healthy person now and then, among several scores; judge it by the curves."
    if GPS in thresholds:
        text += f" Its Gait Profile Score is {row[GPS]:.1f}° (normal up to {thresholds[GPS]:.1f}°)."
    return text


def _finding(norm: Norm, summary: pd.DataFrame, titles: list[str]) -> str:
    clear = _beyond_chance(norm, summary)
    if len(summary) <= _MOST_SPELT_OUT:
        return " ".join(
            _verdict(norm, title, summary.iloc[group], clear.columns[clear.iloc[group]].tolist())
            for group, title in enumerate(titles)
        )
    flagged = summary[summary[FLAGGED]].sort_values(SCORE, ascending=False)
    text = (
        f"Outside the normal range (a score over {norm.thresholds[SCORE]:.2f} SD): {len(flagged):,} of {len(summary):,}"
    )
    text += f", led by {'; '.join(titles[group] for group in flagged.index[:4])}." if len(flagged) else "."
    if partly := [titles[group] for group in np.flatnonzero(clear.any(axis=1) & ~summary[FLAGGED])]:
        text += f" Outside it only in single channels: {len(partly):,} more, such as {'; '.join(partly[:4])}."
    return text


def report_scores(
    report: Report, norm: Norm, data: Trajectories, by: list[str], events: list[str] | None, computing: Keywords
) -> None:
    """Each group's verdict is on the mean of its trajectories' scores."""
    by = by or [name for name in ("file", person_column(data), "side") if name and name in data.meta]
    labels, keys, by = group_labels(data, by)
    table = norm.score(data, **computing)
    summary = with_flags(table[norm.thresholds.index].groupby(labels).mean(), norm.thresholds.to_dict())
    summary.insert(0, "trajectories", np.bincount(labels))
    groups = key_table(keys, by)
    titles = _titles(groups)

    drawn = np.sort(summary[SCORE].nlargest(_MOST_DRAWN).index)
    more = f" The {len(drawn)} highest of {len(summary):,}." if len(drawn) < len(summary) else ""
    rows = np.arange(len(data))
    if len(data) > _MOST_CURVES:
        members = [np.flatnonzero(labels == group) for group in drawn]
        rows = np.concatenate([own[evenly(len(own), _MOST_CURVES // len(drawn))] for own in members])
        report.notes.append(
            f"deviations.csv and differences.csv hold {len(rows):,} of the trajectories that are drawn."
        )
    deviations = norm.deviations(data[rows], events=events, **computing)
    drawn_titles = [titles[group] for group in drawn]
    _draw_profile(report, norm, summary.iloc[drawn], drawn_titles, more)
    _draw_curves(
        report, [deviations.take(np.flatnonzero(labels[rows] == group)) for group in drawn], drawn_titles, more
    )

    add_notes(report, norm.reference.cautions_about(data) + norm.notes)
    report.methods = describe_norm(norm)
    verdicts = beside(groups, summary[["trajectories", FLAGGED, FLAGGED_IN, *norm.thresholds.index]])
    report.table("verdicts.csv", verdicts.sort_values(SCORE, ascending=False), "Mean scores", SCORES_NOTE)
    report.table("thresholds.csv", norm.thresholds.to_frame().T, "Thresholds")
    report.csv("scores.csv", [numbered("trajectory", range(len(data)), table)])
    differences = pd.DataFrame(deviations.differences, columns=channel_columns(norm.mean.channels))
    report.csv("differences.csv", [trajectory_table(data, rows, differences)])
    curves = deviations.to_frame()
    report.csv("deviations.csv", [curves.assign(trajectory=rows[curves["trajectory"]])])
    write_peaks(report, data)
    report.figures |= {"trajectories": len(data), "flagged": table[FLAGGED].sum(), "verdicts": verdicts[:10_000]}
    report.finding = _finding(norm, summary, titles)
