"""A mean as a movement in time.

The nodes of a mean made by DTW are resampled, by when each is passed on average.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gputraj.io.writers.motion import Motion
from gputraj.support import checks

if TYPE_CHECKING:
    from gputraj.averaging.mean import Mean


def at_even_times(values: np.ndarray, phase: np.ndarray, frames: int) -> np.ndarray:
    """(frames, columns), from a row for each node and the share of the duration at which each node is passed."""
    times = np.linspace(0, 1, frames)
    phase = np.maximum.accumulate(phase)
    return np.column_stack([np.interp(times, phase, column) for column in values.T])


def phase_of(mean: Mean) -> np.ndarray:
    """When each node is passed, from 0 to 1. The nodes of a DTW mean are not evenly spaced in time."""
    if mean.timed:
        return np.linspace(0, 1, len(mean.nodes))
    if mean.scatter is None:
        raise ValueError(f'this "{mean.method}" mean does not know when its nodes are passed; make it with `average`')
    return mean.scatter.phase


def motion_of(mean: Mean, duration: float | None = None) -> Motion:
    """A frame for each node, evenly spaced over so many seconds: by default the mean duration."""
    frames = len(mean.nodes)
    if duration is None:
        duration = mean.duration
    if duration is None:
        raise ValueError("the trajectories have no rate, so the mean has no duration; give one in seconds (duration=)")
    if frames < 2:
        raise ValueError("a motion needs a mean of 2 or more nodes")
    checks.number("duration", duration, 1e-9)
    values = at_even_times(mean.nodes, phase_of(mean), frames)
    return Motion(values, mean.channels, mean.units, (frames - 1) / duration)
