"""`--cut like:`, which makes a cycle of each place where an example occurs.

The example is read with the same options as the recordings, and each recording gets its own threshold. A cycle is a
whole match, so neighbours may share a few samples.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gputraj.backends.engine import Engine
from gputraj.preparation.settings import Preparation
from gputraj.preparation.tracks import Track
from gputraj.retrieval.finding.bodies import LEAST_POINTS, points_among
from gputraj.retrieval.finding.examples import Example
from gputraj.retrieval.finding.find import Wanted, search
from gputraj.retrieval.finding.queries import Settings
from gputraj.retrieval.finding.recordings import Recordings

_LAG = 0.1  # of the example's duration: long enough for a change to stand out from noise


class Likeness(NamedTuple):
    """The example. An archive keeps it, so that later appends are cut alike even if its file is gone."""

    example: Example

    def to_lists(self) -> dict[str, Any]:
        return self.example._asdict() | {"samples": self.example.samples.tolist()}

    @staticmethod
    def from_lists(kept: dict[str, Any]) -> Likeness:
        return Likeness(Example(np.array(kept["samples"]), tuple(kept["channels"]), tuple(kept["units"]), kept["rate"]))

    def cycles(self, values: np.ndarray, track: Track, how: Preparation, rate: float | None) -> np.ndarray:
        """(cycles, 2): the first and the last sample of each hit in one take's values, in order.

        What the settings take out of each cycle afterwards must not hide it from the search: so a body's heading is
        ignored, and where cycles are to be centred, changes are compared in place of values.
        """
        example = self.example
        values = values[:, track.wanted]
        settings = Settings()
        lag = 0
        if how.heading and len(points_among(example.channels, example.units)) >= LEAST_POINTS:
            settings = Settings(ignored=frozenset({"heading"}), up=how.up)
        elif how.centre or how.scale:
            own_lag = max(round(_LAG * len(example.samples)), 1)
            lag = max(round(own_lag * rate / example.rate), 1) if rate and example.rate else own_lag
            example = example._replace(samples=example.samples[own_lag:] - example.samples[:-own_lag])
            values = values[lag:] - values[:-lag]
        if np.isnan(values).any(axis=1).all():
            return np.empty((0, 2))
        recordings = Recordings.of_arrays([values], tuple(track.names), track.wanted_units, {"rate": rate or np.nan})
        (found,) = search(recordings, {None: example}, settings, Wanted(), Engine("cpu", n_jobs=1)).found.values()
        # Whole matches, which may share a few samples: each cycle then holds all of the movement.
        starts = recordings.stretches.firsts[found.matches.stretch] + found.matches.start
        lasts = starts + (found.matches.stop - found.matches.start) - 1 + lag
        return np.column_stack([starts, lasts])[np.argsort(starts)].astype(np.float64)
