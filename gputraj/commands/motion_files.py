"""The motion files of `average --export`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gputraj.averaging.mean import Mean
from gputraj.averaging.motion import motion_of
from gputraj.commands.html.page import Report
from gputraj.commands.html.tables import group_title
from gputraj.commands.study_report import add_notes
from gputraj.data.trajectories import Trajectories
from gputraj.io.writers import ENCODERS, left_out, write_motion
from gputraj.support import checks
from gputraj.support.columns import beside, key_table

_NAME_LETTERS = 50
_LISTED = 6


def export_formats(asked: list[str]) -> list[str]:
    """As users spell them, checked."""
    formats = [format.lower().removeprefix(".") for format in asked]
    for format in formats:
        checks.one_of("--export", format, ENCODERS)
    return list(dict.fromkeys(formats))


def require_exportable(report: Report, data: Trajectories, formats: list[str]) -> None:
    """To be called before the work of averaging."""
    if formats and np.isnan(data.durations).any():
        raise ValueError("--export needs the trajectories' durations, but some have no rate; give it (--rate)")
    for format in formats:
        if missing := left_out(format, data.channels, data.units):
            more = ", ..." if len(missing) > _LISTED else ""
            names = ", ".join(missing[:_LISTED]) + more
            add_notes(report, [f"{format.upper()} files hold only markers, and so lack {names}."])


def _file_stems(titles: list[str]) -> Iterator[str]:
    """Names that any system allows, and that differ even where letter case does not count."""
    taken = set()
    for title in titles:
        wanted = "_".join(["mean", *re.findall(r"[\w.-]+", title[:_NAME_LETTERS])])
        stem = wanted
        copy = 1
        while stem.casefold() in taken:
            copy += 1
            stem = f"{wanted}_{copy}"
        taken.add(stem.casefold())
        yield stem


def export_means(report: Report, by: list[str], means: dict[Any, Mean], formats: list[str]) -> None:
    """A file for each group in each format, and motions.csv, which tells whose each is."""
    if not formats:
        return
    stems = list(_file_stems([group_title(key, by) for key in means]))
    rows = []
    for stem, mean in zip(stems, means.values(), strict=True):
        motion = motion_of(mean)
        names = [f"{stem}.{format}" for format in formats]
        for name in names:
            write_motion(report.folder.draft / name, motion, overwrite=False)
        rows.append({"files": ", ".join(names), "duration": mean.duration, "rate": motion.rate})
    table = beside(key_table(means, by), pd.DataFrame(rows))
    report.table("motions.csv", table, "Motion files", "The duration is in seconds, and the rate in frames a second.")
