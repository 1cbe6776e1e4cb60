"""The means and variances of groups about their curves, from exact sums."""

from typing import NamedTuple

import numpy as np

from gputraj.alignment.comparison import Comparison
from gputraj.alignment.deviations import parts
from gputraj.alignment.tallies import OF_LENGTHS, OF_PHASES, OF_SQUARES, MomentSums
from gputraj.data.groups import Groups
from gputraj.support.compiled.exact import from_words, units_for

NO_PAIRS = np.empty((0, 2), np.int64)


class Moments(NamedTuple):
    """For each group, in the aligner's frame. A residual is an offset at right angles to a segment."""

    aligned: np.ndarray  # (groups, nodes, channels): the mean after alignment
    phase: np.ndarray  # (groups, nodes): the mean phase
    channels: np.ndarray  # (groups, nodes, channels): the variance after alignment
    timing: np.ndarray  # (groups, nodes): the variance of the phase
    residuals: np.ndarray  # (groups, nodes, channels): the variance of the residuals
    covariances: np.ndarray  # (groups, pairs, nodes): of the residuals, for the pairs of channels that were asked for


def _freedom(groups: Groups) -> np.ndarray:
    """(groups, 1): n - 1 over n, or NaN. Weights count as repeats, and the lightest member at least once."""
    one = np.ones(groups.count)
    np.minimum.at(one, groups.labels, groups.weights)
    freedom = 1 - one / groups.mass
    return np.where(freedom > 0, freedom, np.nan)[:, None]


def moments(comparison: Comparison, pairs: np.ndarray = NO_PAIRS) -> Moments:
    """In one pass."""
    groups = comparison.groups
    nodes = comparison.target.curves.nodes
    size, channels = nodes.shape[1:]
    reach = comparison.aligner.reach[groups.rows] + np.abs(nodes).max(axis=(1, 2))[groups.labels]
    units = units_for(groups.total((reach * channels**0.5)[:, None] ** np.arange(3)))
    add_up = MomentSums(units, comparison.target, pairs)
    sums = from_words(comparison.matching.total(add_up, comparison.references))

    width = size * (2 * channels + 1)
    is_length = np.arange(width) < 2 * size * channels
    mass = groups.mass[:, None]
    of_phases = units[:, OF_PHASES, None]
    of_squares = units[:, OF_SQUARES, None]
    mean = sums[:, :width] / np.where(is_length, units[:, OF_LENGTHS, None], of_phases) / mass
    square = sums[:, width : 2 * width] / np.where(is_length, of_squares, of_phases) / mass
    products = (sums[:, 2 * width :] / of_squares / mass).reshape(groups.count, len(pairs), size)

    freedom = _freedom(groups)
    offsets, residuals, phase = parts(mean, channels)
    aligned, residual_variances, timing = parts(np.maximum(square - mean * mean, 0) / freedom, channels)
    of_means = (residuals[..., pairs[:, 0]] * residuals[..., pairs[:, 1]]).transpose(0, 2, 1)
    covariances = (products - of_means) / freedom[..., None]
    return Moments(nodes + offsets, phase, aligned, timing, residual_variances, covariances)
