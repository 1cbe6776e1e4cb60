"""How far each aligned trajectory lies from a curve, over all of its samples."""

import numpy as np

from gputraj.alignment.protocol import Batch
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.measures import sample_at
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import advance, pointer

MISFITS = ("shape", "worst", "sample", "node")
"""The RMS distance; the greatest; and the sample and the node that have it."""
SHAPE, WORST, SAMPLE, NODE = range(4)


@jit
def _along_paths(
    samples: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    paths: np.ndarray,
    nodes: np.ndarray,
    out: np.ndarray,
) -> None:
    size, channels = nodes.shape[1:]
    for member in range(len(labels)):
        curve = nodes[labels[member]]
        path = advance(pointer(paths), member * paths.shape[1])
        total = 0.0
        steps = 0
        worst = -1.0
        for node in range(size):
            start, stop = span(path, node, size, lengths[member])
            steps += stop - start
            for sample in range(start, stop):
                square = 0.0
                for channel in range(channels):
                    square += (samples[starts[member] + sample, channel] - curve[node, channel]) ** 2
                total += square
                if square > worst:
                    worst = square
                    out[member, SAMPLE] = sample
                    out[member, NODE] = node
        out[member, SHAPE] = np.sqrt(total / steps)
        out[member, WORST] = np.sqrt(worst)


def matched_misfits(batch: Batch, nodes: np.ndarray) -> np.ndarray:
    """Over the steps of each DTW path."""
    out = np.empty((len(batch.labels), len(MISFITS)))
    _along_paths(batch.samples, batch.starts, batch.lengths, batch.labels, batch.paths, nodes, out)
    return out


@jit
def _along_warps(
    samples: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    positions: np.ndarray,
    nodes: np.ndarray,
    out: np.ndarray,
) -> None:
    size, channels = nodes.shape[1:]
    for member in range(len(labels)):
        curve = nodes[labels[member]]
        own = positions[member]
        total = 0.0
        worst = -1.0
        node = 0
        for sample in range(lengths[member]):
            while node < size - 2 and own[node + 1] < sample:
                node += 1
            gap = own[min(node + 1, size - 1)] - own[node]
            place = node + min(max((sample - own[node]) / gap, 0.0), 1.0) if gap > 0 else node
            square = 0.0
            for channel in range(channels):
                square += (samples[starts[member] + sample, channel] - sample_at(curve, 0, size, place, channel)) ** 2
            total += square
            if square > worst:
                worst = square
                out[member, SAMPLE] = sample
                out[member, NODE] = np.rint(place)
        out[member, SHAPE] = np.sqrt(total / lengths[member])
        out[member, WORST] = np.sqrt(worst)


def timed_misfits(batch: Batch, positions: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Each sample against the curve at the same moment of its warp, so that a spike between two nodes counts too."""
    out = np.empty((len(batch.labels), len(MISFITS)))
    _along_warps(batch.samples, batch.starts, batch.lengths, batch.labels, positions, nodes, out)
    return out
