"""What the writers are given."""

import re
from typing import NamedTuple

import numpy as np

from gputraj.data.skeleton import points_in
from gputraj.data.units import METRES

_BESIDE_ORIGIN = 1e-12


class Markers(NamedTuple):
    """A motion's points in space."""

    names: list[str]
    positions: np.ndarray  # (frames, markers, 3)
    unit: str
    columns: list[int]  # of the motion, that these were taken from


def marker_columns(channels: tuple[str, ...], units: tuple[str, ...]) -> dict[str, list[int]]:
    """A file's markers share one unit. Beside true lengths, an x, y and z with no unit is not taken for a marker."""
    points = points_in(channels, units)
    with_unit = {name: columns for name, columns in points.items() if units[columns[0]]}
    return with_unit or points


class Motion(NamedTuple):
    """Channels at an even rate."""

    values: np.ndarray  # (frames, channels)
    channels: tuple[str, ...]
    units: tuple[str, ...]
    rate: float

    @property
    def times(self) -> np.ndarray:
        return np.arange(len(self.values)) / self.rate

    def markers(self) -> Markers:
        points = marker_columns(self.channels, self.units)
        columns = [column for own in points.values() for column in own]
        unit = self.units[columns[0]] if columns else ""
        gains = [METRES[self.units[column]] / METRES[unit] if unit else 1.0 for column in columns]
        positions = (self.values[:, columns] * gains).reshape(len(self.values), len(points), 3)
        # Readers take (0, 0, 0) for a marker that was not seen, but that is where a body's own origin lies.
        positions[~positions.any(axis=2), 0] = _BESIDE_ORIGIN
        return Markers(list(points), positions, unit, columns)


def cell(text: str) -> str:
    """Users' text for one cell of a file with tabs. An apostrophe stops a spreadsheet from running it as a formula."""
    text = " ".join(text.replace('"', "'").split())
    return f"'{text}" if re.match(r"[=+\-@]", text) else text


def as_text(header: list[str], table: np.ndarray) -> bytes:
    """Lines, and then rows of numbers with tabs between them."""
    rows = ["\t".join(f"{value:.12g}" for value in row) for row in table.tolist()]
    return "\n".join([*header, *rows, ""]).encode()
