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


@jit
def _travels(samples: np.ndarray, lengths: np.ndarray, paths: np.ndarray, by_channel: np.ndarray) -> None:
    start = 0
    for row in range(len(lengths)):
        for sample in range(start + 1, start + lengths[row]):
            squares = 0.0
            for channel in range(samples.shape[1]):
                step = np.float64(samples[sample, channel]) - samples[sample - 1, channel]
                by_channel[row, channel] += abs(step)
                squares += step * step
            paths[row] += np.sqrt(squares)
        start += lengths[row]


def travels(data: Trajectories) -> tuple[np.ndarray, np.ndarray]:
    """Each trajectory's path length, and the sum of each channel's rises and falls."""
    paths = np.empty(len(data))
    by_channel = np.empty((len(data), len(data.channels)))
    for rows in data.blocks(2**20 // len(data.channels)):
        own_paths = np.zeros(len(rows))
        own_channels = np.zeros((len(rows), len(data.channels)))
        _travels(data.take(rows).points, data.lengths[rows], own_paths, own_channels)
        paths[rows] = own_paths
        by_channel[rows] = own_channels
    return paths, by_channel


def evenly(count: int, most: int) -> np.ndarray:
    """Up to `most` of so many places, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
