"""Resampling and measuring curves."""

import numpy as np

from gputraj.data.trajectories import Trajectories
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.measures import even_position, sample_at, turns


@jit
def _stretch(samples: np.ndarray, starts: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(lengths)):
        for point in range(out.shape[1]):
            position = even_position(point, out.shape[1], lengths[row])
            for channel in range(out.shape[2]):
                out[row, point, channel] = sample_at(samples, starts[row], lengths[row], position, channel)


def stretch_all(samples: np.ndarray, starts: np.ndarray, lengths: np.ndarray, points: int) -> np.ndarray:
    """(trajectories, points, channels): each interpolated at points evenly spaced in time."""
    out = np.empty((len(lengths), points, samples.shape[1]))
    _stretch(samples, starts, lengths, out)
    return out


def stretch(curve: np.ndarray, points: int) -> np.ndarray:
    samples = np.array(curve, np.float64, order="C")
    return stretch_all(samples, np.zeros(1, np.int64), np.array([len(curve)]), points)[0]


@jit
def turning(curve: np.ndarray, closed: bool) -> tuple[float, int]:
    """The mean turning angle in radians, and the number of reversals: turns of over 90 degrees."""
    return turns(curve, closed)


def path_length(curve: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(curve, axis=0), axis=1).sum())


def path_lengths(data: Trajectories) -> np.ndarray:
    lengths = np.empty(len(data))
    for rows in data.blocks(2**20 // len(data.channels)):
        steps = np.diff(data.take(rows).points.astype(np.float64), axis=0)
        along = np.append(0, np.cumsum(np.sqrt(np.einsum("ij,ij->i", steps, steps))))
        ends = np.cumsum(data.lengths[rows])
        lengths[rows] = along[ends - 1] - along[ends - data.lengths[rows]]
    return lengths
