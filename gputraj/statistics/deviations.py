"""How trajectories lie against a normal reference, node by node."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gputraj.data.curves import evenly
from gputraj.statistics.normalise import Normalised
from gputraj.statistics.reference import Reference
from gputraj.support.columns import apart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SCORE = "score"
TIMING = "timing"
GPS = "gps"
FLAGGED = "flagged"
FLAGGED_IN = "flagged_in"
_OURS = (SCORE, TIMING, GPS, FLAGGED, FLAGGED_IN, "subject", "trajectories")
_DRAWN = 40


def channel_columns(channels: tuple[str, ...]) -> list[str]:
    """What the channels are called in a table of scores."""
    return list(apart(pd.DataFrame(columns=list(channels)), _OURS, "_value"))


def rms(values: np.ndarray) -> np.ndarray:
    """Over the second axis."""
    return np.sqrt(np.einsum("ij...,ij...->i...", values, values) / values.shape[1])


def scores_of(
    by_channel: np.ndarray, timing: np.ndarray | None, differences: np.ndarray, channels: tuple[str, ...]
) -> pd.DataFrame:
    """From RMS deviations in SDs, and the RMS unwarped differences of the gait profile's angles, if there are any."""
    table = pd.DataFrame(by_channel, columns=channel_columns(channels))
    table.insert(0, SCORE, rms(by_channel))
    if timing is not None:
        table[TIMING] = timing
    if differences.shape[1]:
        table[GPS] = rms(differences)
    return table


def with_flags(scores: pd.DataFrame, thresholds: dict[str, float]) -> pd.DataFrame:
    """The scores, whether the overall one is above its threshold, and the names of the others that are."""
    above = scores > pd.Series(thresholds)[scores.columns]
    parts = above.drop(columns=[SCORE, GPS], errors="ignore")
    names = parts.columns.to_numpy()
    flags = parts.to_numpy()
    listed = [""] * len(flags)
    for row in np.flatnonzero(flags.any(axis=1)).tolist():
        listed[row] = ", ".join(names[flags[row]])
    return scores.assign(**{FLAGGED: above[SCORE], FLAGGED_IN: listed})


@dataclass(frozen=True, eq=False, repr=False)
class Deviations:
    """Trajectories laid onto a `Norm`, as its `deviations` gives them.

    Attributes
    ----------
    sds
        `(trajectories, nodes, channels)`: how far each lies above the controls' mean after alignment, in their SDs.
    timing
        `(trajectories, nodes)`: how much later than the controls each passes each node, in their SDs.
    differences
        `(trajectories, channels)`: the RMS difference from the controls' mean with no warping, in each channel's
        unit. For joint angles, these are the Gait Variable Scores.
    aligned
        The curves and warps themselves, with the metadata.
    events
        For each trajectory, the phases from 0 to 1 at which its events lie on the aligned curves.
    reference
        What the norm holds.

    Examples
    --------
    >>> import gputraj as gt
    >>> norm = gt.Norm(gt.rowing_strokes(20), subject="trajectory")
    >>> norm.deviations(gt.rowing_strokes(2, seed=1)).sds.shape
    (2, 101, 3)
    """

    sds: np.ndarray
    timing: np.ndarray
    differences: np.ndarray
    aligned: Normalised
    events: pd.DataFrame
    reference: Reference

    def __repr__(self) -> str:
        return "<Deviations: {:,} trajectories, {} nodes, {} channels>".format(*self.sds.shape)

    def scores(self) -> pd.DataFrame:
        """Those of `Norm.score`, without metadata or flags."""
        timed = self.reference.timed
        timing = rms(self.timing[:, timed]) if timed.any() else None
        return scores_of(rms(self.sds), timing, self.differences[:, self.reference.profile], self.aligned.channels)

    def take(self, rows: np.ndarray) -> Deviations:
        """Some of the trajectories."""
        whole = self.aligned
        aligned = replace(whole, values=whole.values[rows], warps=whole.warps[rows], meta=whole.meta.iloc[rows])
        events = self.events.iloc[rows]
        return Deviations(self.sds[rows], self.timing[rows], self.differences[rows], aligned, events, self.reference)

    def to_frame(self) -> pd.DataFrame:
        """A row for each trajectory and node, with each channel's deviation in SDs."""
        return replace(self.aligned, values=self.sds).to_frame().rename(columns={"observation": "trajectory"})

    def plot(self, ax: Axes | None = None, channel: int | str = 0, colour: str = "#d55e00", label: str = "") -> Axes:
        """Draw one channel of up to 40 trajectories, and the mean of all, over the normal band. Returns the axes."""
        from gputraj import plotting

        ax = plotting.axes(ax)
        reference = self.reference
        view = plotting.View.in_time(self.aligned.channels, self.aligned.units, channel, reference.aligned)
        if not ax.collections:
            view.normal_band(ax, reference.centre, reference.sd)
            plotting.event_lines(ax, reference.events, "0.45")
        view.curves(ax, self.aligned.values[evenly(len(self.sds), _DRAWN)], color=colour, linewidth=0.5, alpha=0.4)
        view.curve(ax, self.aligned.values.mean(axis=0), color=colour, label=plotting.literal(label))
        plotting.event_lines(ax, self.events.mean().reindex(list(reference.events)), colour)
        return ax
