"""What the reports about people share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gputraj.commands.html.page import Report
from gputraj.commands.running import say
from gputraj.data.trajectories import Trajectories
from gputraj.statistics.peaks import peaks
from gputraj.statistics.people import StudyWarning
from gputraj.support.columns import numbered

_MOST_TABULATED = 100_000


@contextmanager
def without_study_warnings() -> Iterator[None]:
    """A report has notes in their place."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StudyWarning)
        yield


def add_notes(report: Report, notes: list[str]) -> None:
    report.notes += notes
    for note in notes:
        say(note)


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def write_peaks(report: Report, data: Trajectories, always: bool = False) -> None:
    """For a large archive the table would take longer than the result that was asked for."""
    if always or len(data) <= _MOST_TABULATED:
        report.csv("peaks.csv", [numbered("trajectory", range(len(data)), peaks(data))])
    else:
        report.notes.append("gputraj export writes the table of each trajectory's peaks, which is left out here.")
