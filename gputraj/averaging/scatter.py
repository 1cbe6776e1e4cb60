"""How far a mean's own trajectories usually lie from it. Other trajectories are scored against that."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputraj.alignment.comparison import Comparison, Target
from gputraj.alignment.misfits import MISFITS, SHAPE
from gputraj.alignment.protocol import Batch
from gputraj.data.groups import Groups

SAMPLE_MEMBERS = 256
LEAST_MEMBERS = 3
"""Fewer trajectories say nothing of what is usual."""
_LEAST_TIMING_SD = 0.002  # of the duration: about what a warp can resolve
_LEAST_SHAPE_SD = 1e-3  # of the curve's RMS radius


class Scatter(NamedTuple):
    """Medians and robust SDs. Shape is in the unit of the mean's mixed channels, and timing a share of the duration.

    Each field has an entry for each group, until `of_group` takes one.
    """

    phase: np.ndarray  # (nodes,): when each node is passed, on average
    shape: np.ndarray
    shape_sd: np.ndarray
    timing: np.ndarray
    timing_sd: np.ndarray

    @staticmethod
    def of(comparison: Comparison, phase: np.ndarray, shape: np.ndarray, timing: np.ndarray) -> "Scatter":
        """From each member's misfit in shape, in the aligner's frame, and in timing."""
        groups = comparison.groups
        scale = comparison.aligner.frame.scale
        radii = np.sqrt(comparison.target.curves.nodes.var(axis=1).sum(axis=1)) / scale
        usual_shape, shape_sd = _median_and_sd(groups, shape / scale)
        usual_timing, timing_sd = _median_and_sd(groups, timing)
        least_shape_sd = np.maximum(_LEAST_SHAPE_SD * radii, 1 / scale)
        return Scatter(
            phase=phase,
            shape=usual_shape,
            shape_sd=np.maximum(shape_sd, least_shape_sd),
            timing=usual_timing,
            timing_sd=np.maximum(timing_sd, _LEAST_TIMING_SD),
        )

    def of_group(self, group: int) -> "Scatter":
        return Scatter(*(field[group] for field in self))


def _median_and_sd(groups: Groups, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The SD is that which the median absolute deviation implies.

    Its floor is higher in a small group, whose mean lies close to the few that made it.
    """
    median = groups.weighted_median(values)
    deviation = groups.weighted_median(np.abs(values - median[groups.labels]))
    floor = np.maximum(0.05, 3 / np.maximum(groups.sizes - 2, 1)) * median
    return median, np.where(groups.sizes >= LEAST_MEMBERS, np.maximum(1.4826 * deviation, floor), np.nan)


def lags(phases: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The RMS difference of each row of phases from its usual ones."""
    return np.sqrt(((phases - usual) ** 2).mean(axis=1))


def _misfits_and_lags(batch: Batch, target: Target, phase: np.ndarray) -> np.ndarray:
    return np.column_stack([target.misfits(batch), lags(target.phases(batch), phase[batch.labels])])


def misfits_and_lags(comparison: Comparison, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each member's `MISFITS`, and its lag behind its group's (groups, nodes) phases."""
    both = comparison.each_member(partial(_misfits_and_lags, phase=phase), len(MISFITS) + 1)
    return both[:, :-1], both[:, -1]


def _shape_and_phases(batch: Batch, target: Target) -> np.ndarray:
    return np.column_stack([target.misfits(batch)[:, SHAPE], target.phases(batch)])


def scatter_of_sample(comparison: Comparison) -> Scatter:
    """In one pass, for groups small enough that all their phases can be held."""
    groups = comparison.groups
    both = comparison.each_member(_shape_and_phases, comparison.target.curves.nodes.shape[1] + 1)
    phases = both[:, 1:]
    usual = groups.mean(phases)
    return Scatter.of(comparison, usual, both[:, 0], lags(phases, usual[groups.labels]))
