"""What came of reading some files: how much was kept, and why the rest was not."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from gputraj.data.trajectories import DROPPED_COLUMNS

# Why a cycle, or a stretch of a file, is left out.
GAP = "gap"
DURATION = "duration"
STILL = "still"
PLATE = "plate"
UNCUT = "no cycles"
TRIMMED = "trimmed"  # an end of a recording that is kept
# Why a whole file, or one side of it, is.
MISSING = "missing"
SILENT = "silent"
OTHER_CHANNELS = "other channels"
UNREADABLE = "unreadable"

_SINGULARS = {"cycles": "cycle", "trajectories": "trajectory"}
_PLURALS = {GAP: "gaps", PLATE: "not cleanly on a plate"}
_ABOUT_FILES = {
    MISSING: "without a marker or event",
    SILENT: "with one side's EMG silent",
    OTHER_CHANNELS: "with other channels",
    UNREADABLE: "unreadable",
}


class Dropped(NamedTuple):
    """`start` and `stop` count the file's frames from 0. A whole file has neither."""

    file: str = ""
    start: float = np.nan
    stop: float = np.nan
    kind: str = ""
    reason: str = ""

    def in_frames(self, subframes: int) -> "Dropped":
        """From the samples of a clock that is so many times faster."""
        return self._replace(start=self.start / subframes, stop=self.stop / subframes)

    def __str__(self) -> str:
        if self.kind in _ABOUT_FILES:
            return f"{self.file}: {self.reason}"
        return f"{self.file}, frames {self.start:.0f} to {self.stop:.0f}: {self.reason}"


class Preview(NamedTuple):
    """What a picture of the cuts needs; positions are in samples."""

    channel: str
    positions: np.ndarray
    values: np.ndarray
    kept: np.ndarray  # (cycles, 2)
    dropped: np.ndarray


@dataclass(eq=False, repr=False)
class Ingest:
    """What came of reading some files. `str()` gives it in a line.

    Attributes
    ----------
    kept
        The number of trajectories.
    notes
        What the readers noticed, by file.
    previews
        The cuts of the first few files, for a picture.
    roles
        For each column of the plain tables and each role that it was given, the number of files.
    """

    noun: str
    kept: int = 0
    left_out: list[Dropped] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    previews: list[tuple[str, Preview]] = field(default_factory=list)
    roles: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def dropped(self) -> pd.DataFrame:
        """A row for each cycle or file that was left out; `start` and `stop` count its frames from 0."""
        return pd.DataFrame(self.left_out, columns=DROPPED_COLUMNS)

    @property
    def unreadable(self) -> list[str]:
        """The files that could not be read, each with the cause."""
        return [str(row) for row in self.left_out if row.kind == UNREADABLE]

    @property
    def faults(self) -> list[str]:
        """The files that need the user's attention: the unreadable, and those whose channels do not fit the rest."""
        return [str(row) for row in self.left_out if row.kind in (UNREADABLE, OTHER_CHANNELS)]

    def remarks(self, most: int) -> list[str]:
        """The first notes and losses, a line each. Whole files come before single cycles."""
        losses = sorted(self.left_out, key=lambda row: row.kind not in _ABOUT_FILES)
        lines = [f"{file}: {note}" for file, note in self.notes[:most]]
        if len(self.notes) > most:
            lines.append(f"and {len(self.notes) - most:,} more notes")
        lines += map(str, losses[:most])
        if len(losses) > most:
            lines.append(f"and {len(losses) - most:,} more left out")
        return lines

    def __repr__(self) -> str:
        kinds = Counter(row.kind for row in self.left_out if row.kind not in _ABOUT_FILES)
        del kinds[TRIMMED]
        noun = _SINGULARS[self.noun] if self.kept == 1 else self.noun
        text = f"{self.kept:,} {noun} kept, {kinds.total():,} dropped"
        if kinds:
            causes = (f"{count} {_PLURALS.get(kind, kind)}" for kind, count in kinds.most_common())
            text += f" ({', '.join(causes)})"
        for kind, words in {TRIMMED: "trimmed at a gap", **_ABOUT_FILES}.items():
            count = len({row.file for row in self.left_out if row.kind == kind})
            if count:
                text += f", {count} {'file' if count == 1 else 'files'} {words}"
        return text
