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
    for row, length in enumerate(lengths):
        percent = 100 / max(length - 1, 1)
        for channel in range(samples.shape[1]):
            values = samples[start : start + length, channel]
            top = values.argmax()
            bottom = values.argmin()
            out[row, channel, 0] = values[top]
            out[row, channel, 1] = top * percent
            out[row, channel, 2] = values[bottom]
            out[row, channel, 3] = bottom * percent
            out[row, channel, 4] = values[top] - values[bottom]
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
        _measure(np.array(data.take(rows).points, np.float64), data.lengths[rows], block)
        values[rows] = block
    names = [f"{channel}_{measure}" for channel in data.channels for measure in _MEASURES]
    table = pd.DataFrame(values.reshape(len(data), -1), columns=names, copy=False)
    seconds = data.durations
    if not np.isnan(seconds).all():
        table.insert(0, "duration", seconds)
    return beside(data.meta, table)
