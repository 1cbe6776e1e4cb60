"""Reading trajectories at given positions, and how they then differ from a curve."""

import numpy as np

from gputraj.alignment.deviations import Curves
from gputraj.alignment.protocol import Batch
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.measures import sample_at
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import advance, pointer


@jit
def read_warps(warps: np.ndarray, labels: np.ndarray, lengths: np.ndarray, nodes: np.ndarray, out: np.ndarray) -> None:
    """From warps in cells of the grid to each node's position in samples."""
    grid = warps.shape[1]
    column = warps.reshape(-1, 1)
    for member in range(len(labels)):
        for node in range(nodes.shape[1]):
            cell = sample_at(column, member * grid, grid, nodes[labels[member], node], 0)
            out[member, node] = cell * (lengths[member] - 1) / (grid - 1)


@jit
def _middles(paths: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    size = paths.shape[1]
    for member in range(len(lengths)):
        for node in range(size):
            start, stop = span(advance(pointer(paths), member * size), node, size, lengths[member])
            out[member, node] = (start + stop - 1) / 2


def matched_positions(paths: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The middle of the samples that DTW matches to each node."""
    positions = np.empty(paths.shape)
    _middles(paths, lengths, positions)
    return positions


@jit
def _measure_at(
    samples: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    positions: np.ndarray,
    nodes: np.ndarray,
    directions: np.ndarray,
    out: np.ndarray,
) -> None:
    size, channels = nodes.shape[1:]
    for member in range(len(labels)):
        start, length = starts[member], lengths[member]
        curve = nodes[labels[member]]
        forward = directions[labels[member]]
        offsets = advance(pointer(out), member * out.shape[1])
        residuals = advance(offsets, size * channels)
        phases = advance(residuals, size * channels)
        for node in range(size):
            after = min(node + 1, size - 1)
            here = positions[member, node]
            middle = (here + positions[member, after]) / 2
            phases[node] = here / (length - 1) if length > 1 else node / max(size - 1, 1)
            along = 0.0
            for channel in range(channels):
                place = node * channels + channel
                offsets[place] = sample_at(samples, start, length, here, channel) - curve[node, channel]
                centre = (curve[node, channel] + curve[after, channel]) / 2
                residuals[place] = sample_at(samples, start, length, middle, channel) - centre
                along += residuals[place] * forward[node, channel]
            for channel in range(channels):
                residuals[node * channels + channel] -= along * forward[node, channel]


def measure_at(batch: Batch, positions: np.ndarray, curves: Curves) -> np.ndarray:
    """As `deviations.measure`. A segment's residual is that of the reading halfway between its ends' positions."""
    size, channels = curves.nodes.shape[1:]
    rows = np.empty((len(batch.labels), size * (2 * channels + 1)))
    _measure_at(
        batch.samples, batch.starts, batch.lengths, batch.labels, positions, curves.nodes, curves.directions, rows
    )
    return rows
