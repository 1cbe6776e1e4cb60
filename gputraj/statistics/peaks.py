"""The numbers that a report quotes of each cycle."""

import numpy as np
import pandas as pd

from gputraj.data.forms import TrajectoriesLike
from gputraj.io.inputs import as_data
from gputraj.support.columns import beside
from gputraj.support.compiled.jit import jit

_MEASURES = ("max", "max_at", "min", "min_at", "range")
_BLOCK_VALUES = 2**21


@jit
def _measure(samples: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    start = 0
    for row in range(len(lengths)):
        length = lengths[row]
        percent = 100 / max(length - 1, 1)
        for channel in range(samples.shape[1]):
            highest = samples[start, channel]
            lowest = highest
            top = 0
            bottom = 0
            for sample in range(1, length):
                value = samples[start + sample, channel]
                top = sample if value > highest else top
                bottom = sample if value < lowest else bottom
                highest = value if value > highest else highest
                lowest = value if value < lowest else lowest
            out[row, channel, 0] = highest
            out[row, channel, 1] = top * percent
            out[row, channel, 2] = lowest
            out[row, channel, 3] = bottom * percent
            out[row, channel, 4] = np.float64(highest) - lowest
        start += length


def peaks(data: TrajectoriesLike) -> pd.DataFrame:
    """A table of each trajectory's peaks, ranges and their times, taken from its own samples with no warping.

    Parameters
    ----------
    data
        As in `average`.

    Returns
    -------
    DataFrame
        A row for each trajectory: its metadata, which has `stance_share` if `load` found foot events; `duration` in
        seconds, if the rate is known; and for each channel, such as knee, `knee_max`, `knee_min` and `knee_range` in
        its unit, with `knee_max_at` and `knee_min_at` in percent of the duration.

    Examples
    --------
    >>> import gputraj as gt
    >>> data = gt.Trajectories([[5, 60, 20, 0, 5]], channels=["knee"], rate=4)
    >>> gt.peaks(data)[["duration", "knee_max", "knee_max_at", "knee_range"]].values.tolist()
    [[1.0, 60.0, 25.0, 60.0]]
    """
    data = as_data(data)
    values = np.empty((len(data), len(data.channels), len(_MEASURES)))
    for rows in data.blocks(_BLOCK_VALUES // len(data.channels)):
        block = np.empty((len(rows), *values.shape[1:]))
        _measure(data.take(rows).points, data.lengths[rows], block)
        values[rows] = block
    names = [f"{channel}_{measure}" for channel in data.channels for measure in _MEASURES]
    table = pd.DataFrame(values.reshape(len(data), -1), columns=names, copy=False)
    seconds = data.durations
    if not np.isnan(seconds).all():
        table.insert(0, "duration", seconds)
    return beside(data.meta, table)
