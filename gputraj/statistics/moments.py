"""The means and variances of groups about their curves, from exact sums."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputraj.alignment.comparison import Comparison, Target
from gputraj.alignment.deviations import parts
from gputraj.alignment.protocol import Batch
from gputraj.data.groups import Groups
from gputraj.support.compiled.exact import add_to_words, from_words, units_for
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.simd import advance, pointer

NO_PAIRS = np.empty((0, 2), np.int64)
_OF_PHASES, _OF_LENGTHS, _OF_SQUARES = range(3)
"""The columns of a group's units."""


class Moments(NamedTuple):
    """For each group, in the aligner's frame. A residual is an offset at right angles to a segment."""

    aligned: np.ndarray  # (groups, nodes, channels): the mean after alignment
    phase: np.ndarray  # (groups, nodes): the mean phase
    channels: np.ndarray  # (groups, nodes, channels): the variance after alignment
    timing: np.ndarray  # (groups, nodes): the variance of the phase
    residuals: np.ndarray  # (groups, nodes, channels): the variance of the residuals
    covariances: np.ndarray  # (groups, pairs, nodes): of the residuals, for the pairs of channels that were asked for


@jit
def _add_moments(
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    channels: int,
    pairs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A group's words hold each row's values, then their squares, then the products of its pairs of residuals."""
    width = rows.shape[1]
    size = width // (2 * channels + 1)
    lengths = 2 * size * channels  # the rest of a row are phases
    total = sums.shape[2]
    for member in range(len(labels)):
        label = labels[member]
        row = advance(pointer(rows), member * width)
        words = advance(pointer(sums), label * 2 * total)
        of_phases = weights[member] * units[label, _OF_PHASES]
        of_lengths = weights[member] * units[label, _OF_LENGTHS]
        of_squares = weights[member] * units[label, _OF_SQUARES]
        for k in range(lengths):
            add_to_words(words, k, total, row[k] * of_lengths)
        for k in range(lengths):
            add_to_words(words, width + k, total, row[k] * row[k] * of_squares)
        for k in range(lengths, width):
            add_to_words(words, k, total, row[k] * of_phases)
            add_to_words(words, width + k, total, row[k] * row[k] * of_phases)
        for pair in range(len(pairs)):
            first = advance(row, size * channels + pairs[pair, 0])
            second = advance(row, size * channels + pairs[pair, 1])
            for node in range(size):
                product = first[node * channels] * second[node * channels]
                add_to_words(words, 2 * width + pair * size + node, total, product * of_squares)


def _moment_sums(batch: Batch, target: Target, pairs: np.ndarray, units: np.ndarray) -> np.ndarray:
    count, size, channels = target.curves.nodes.shape
    sums = np.zeros((count, 2, size * (4 * channels + 2 + len(pairs))), np.int64)
    for _, part in batch.runs(2 * size * channels):
        _add_moments(target.deviations(part), part.labels, part.weights, units, channels, pairs, sums)
    return sums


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
    add_up = partial(_moment_sums, target=comparison.target, pairs=pairs, units=units)
    sums = from_words(comparison.matching.total(add_up, comparison.references))

    width = size * (2 * channels + 1)
    is_length = np.arange(width) < 2 * size * channels
    mass = groups.mass[:, None]
    of_phases = units[:, _OF_PHASES, None]
    of_squares = units[:, _OF_SQUARES, None]
    mean = sums[:, :width] / np.where(is_length, units[:, _OF_LENGTHS, None], of_phases) / mass
    square = sums[:, width : 2 * width] / np.where(is_length, of_squares, of_phases) / mass
    products = (sums[:, 2 * width :] / of_squares / mass).reshape(groups.count, len(pairs), size)

    freedom = _freedom(groups)
    offsets, residuals, phase = parts(mean, channels)
    aligned, residual_variances, timing = parts(np.maximum(square - mean * mean, 0) / freedom, channels)
    of_means = (residuals[..., pairs[:, 0]] * residuals[..., pairs[:, 1]]).transpose(0, 2, 1)
    covariances = (products - of_means) / freedom[..., None]
    return Moments(nodes + offsets, phase, aligned, timing, residual_variances, covariances)
