"""Where a movement rests. A warp there only joins up the timing on either side, and says nothing of its own."""

import numpy as np

from gputraj.averaging.mean import Mean
from gputraj.data.recording import runs_of

_OF_PEAK_SPEED = 0.1  # the usual mark for the onset of a movement
_OF_MEAN_SPEED = 0.5  # lest one sharp impact make all the rest seem slow
_LEAST_REST = 0.1  # of the cycle; a turning point is passed in less


def moving_nodes(mean: Mean) -> np.ndarray:
    """A mask of the nodes that have a timing: not the two ends, which all warps share, and none inside a rest."""
    steering = mean.mix.enter(mean.nodes)[:, : len(mean.mix.steering)]
    speeds = np.linalg.norm(np.diff(steering, axis=0), axis=1)
    least = max(round(_LEAST_REST * len(speeds)), 1)
    slow = speeds < min(_OF_PEAK_SPEED * speeds.max(), _OF_MEAN_SPEED * speeds.mean())
    resting = np.zeros_like(slow)
    for start, stop in runs_of(slow):
        resting[start:stop] = stop - start >= least
    return np.pad(~(resting[:-1] & resting[1:]), 1)
