"""One pair on one thread, in the usual frame and by the usual wavefront, but with no `Aligner`.

At 100 samples, making `Trajectories`, an assignment and a matching would cost several times the alignment.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import record_width
from gputraj.alignment.protocol import require_feasible
from gputraj.alignment.warping import Warping, charge_in
from gputraj.backends.cpu.running import bytes_for, is_long, new_stop, working_memory
from gputraj.backends.cpu.sweeps import sweeps_for
from gputraj.backends.cpu.tiles import Sweeps
from gputraj.backends.cpu.wavefront import Pair, align_pair
from gputraj.backends.cpu.workspace import Extent, lay_out
from gputraj.support import threads
from gputraj.support.compiled.bands import read_limits
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import pointer

_NEVER = new_stop()


@jit
def _trace(
    samples: np.ndarray,
    length: int,
    records: np.ndarray,
    limits: np.ndarray,
    memory: np.ndarray,
    path: np.ndarray,
    sweeps: tuple[int, int],
    stop: np.ndarray,
) -> float:
    nodes, width = records.shape
    channels = samples.shape[1]
    pair = Pair(pointer(samples), length, pointer(records), nodes, width, channels, read_limits(pointer(limits)))
    # Made again here, since Numba takes a microsecond to recognise a named tuple that Python passes.
    extent = Extent(length, 0, nodes, pair.limits.band, channels, samples.itemsize, True, 0, pair.limits.charge > 0)
    space = lay_out(pointer(memory), extent, samples[0, 0], pointer(stop), Sweeps(*sweeps))
    return align_pair(space.scratch, pair, space.column, space.checkpoints, extent.traced, pointer(path))


def path_bytes(length: int, nodes: int, channels: int, warping: Warping, dtype: str) -> int:
    """The working memory in which a pair's path is traced. "auto" is taken as float32, which it nearly always is."""
    itemsize = 8 if dtype == "float64" else 4
    return bytes_for(Extent(length, 0, nodes, warping.limits.band, channels, itemsize, traced=True))


def align_one(samples: np.ndarray, length: int, records: np.ndarray, warping: Warping) -> tuple[float, np.ndarray]:
    """The cost and path of the first `length` prepared samples against one reference. All are in one frame."""
    nodes = len(records)
    limits = warping.limits
    extent = Extent(length, 0, nodes, limits.band, samples.shape[1], samples.itemsize, traced=True)
    require_feasible(length, nodes, limits.band, traced=True)
    path = np.empty(nodes, np.int32)
    sweeps = sweeps_for(samples.itemsize, samples.shape[1], 0, True, limits.charge > 0)
    trace = partial(_trace, samples, length, records, np.array(limits[:]), working_memory(extent), path, sweeps[:])
    if is_long(extent):
        stop = new_stop()
        return threads.stoppable(partial(trace, stop), stop), path
    return trace(_NEVER), path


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
    if warping.charge:
        warping = replace(warping, charge=float(charge_in(frame, warping.charge)))
    cost, path = align_one(frame.prepare_one(x), len(x), records, warping)
    return math.sqrt(cost) / frame.scale, unfold(path, len(x))
