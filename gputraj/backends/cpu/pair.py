"""One pair on one thread, in the usual frame and through the usual kernel, but with no `Aligner`.

At 100 samples, making `Trajectories`, an assignment and a matching would cost several times the alignment.
"""

import math
from functools import partial

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import record_width
from gputraj.alignment.protocol import require_feasible
from gputraj.alignment.warping import Warping
from gputraj.backends.cpu.kernel import PATHS, Members, Outputs, Targets, Task
from gputraj.backends.cpu.running import is_long, new_stop, run_task
from gputraj.backends.cpu.workspace import Extent, longest_traced_in_lanes
from gputraj.support import threads
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import pointer

_TASK = Task(PATHS)
_WEIGHTS = np.ones(1)
_UNITS = np.ones((1, 2))
_ACTIVE = np.ones(1, bool)


def align_one(samples: np.ndarray, length: int, records: np.ndarray, warping: Warping) -> tuple[float, np.ndarray]:
    """The cost and path of the first `length` prepared samples against one reference."""
    nodes = len(records)
    limits = warping.limits
    require_feasible(length, nodes, limits.band, traced=True)
    lane_length = length if length <= longest_traced_in_lanes(nodes, samples.itemsize) else 0
    extent = Extent(length, lane_length, nodes, limits.band, samples.shape[1], samples.itemsize, traced=True)
    members = Members(samples, np.array([[0, length, 0, 0]]), _WEIGHTS, _UNITS)
    targets = Targets(records, np.array([0, nodes]), np.array(limits, ndmin=2), _ACTIVE)
    costs = np.empty((1, 1), samples.dtype)
    outputs = Outputs(costs, costs, np.empty((1, nodes), np.int32))
    stop = new_stop()
    if is_long(extent):
        threads.stoppable(partial(run_task, members, targets, _TASK, outputs, extent, stop), stop)
    else:
        run_task(members, targets, _TASK, outputs, extent, stop)
    return costs.item(), outputs.paths[0]


@jit
def unfold(path: np.ndarray, samples: int) -> np.ndarray:
    """A path as (steps, 2) pairs of sample and node."""
    pairs = np.empty((samples + len(path), 2), np.int64)
    steps = 0
    for node in range(len(path)):
        start, stop = span(pointer(path), node, len(path), samples)
        for sample in range(start, stop):
            pairs[steps, 0] = sample
            pairs[steps, 1] = node
            steps += 1
    return pairs[:steps]


def align_arrays(x: np.ndarray, y: np.ndarray, warping: Warping, dtype: str) -> tuple[float, np.ndarray] | None:
    """The distance and the path; or None if the values are unusual, and need the general route's checks."""
    x = np.array(x, np.float64, order="C")
    y = np.array(y, np.float64, order="C")
    frame = Frame.of_pair(x, y, dtype)
    if frame is None:
        return None
    channels = x.shape[1]
    records = np.zeros((len(y), record_width(channels)), frame.dtype)
    records[:, :channels] = frame.prepare_one(y)[: len(y)]
    records[:, channels + 1] = 1  # the weight; the offset stays 0
    cost, path = align_one(frame.prepare_one(x), len(x), records, warping)
    return math.sqrt(cost) / frame.scale, unfold(path, len(x))
