"""One pair on one thread, in the usual frame and by the usual wavefront, but with no `Aligner`.

At 100 samples, making `Trajectories`, an assignment and a matching would cost several times the alignment.
"""

import math
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from gputraj.alignment.frame import SPARE_SAMPLES, Frame, prepare_pair
from gputraj.alignment.neighbourhoods import record_width
from gputraj.alignment.protocol import require_feasible
from gputraj.alignment.warping import Warping, charge_in
from gputraj.backends.cpu.running import bytes_for, is_long, new_stop, working_memory
from gputraj.backends.cpu.sweeps import general_sweeps, sweeps_for
from gputraj.backends.cpu.tiles import Sweeps
from gputraj.backends.cpu.wavefront import Pair, align_pair
from gputraj.backends.cpu.workspace import Extent, lay_out
from gputraj.support import threads
from gputraj.support.compiled.bands import Limits, read_limits
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import pointer

_SMALL_CELLS = 10**7  # up to here, loading a sweep for the count of channels would take longer than it saves
_NEVER = new_stop()
_NO_PATH = np.empty(0, np.int32)


@jit
def _align(
    samples: np.ndarray,
    length: int,
    records: np.ndarray,
    limits: np.ndarray,
    memory: np.ndarray,
    path: np.ndarray,
    costs_sweep: int,
    traced_sweep: int,
    stop: np.ndarray,
) -> float:
    """With an empty `path`, only the cost is found."""
    nodes, width = records.shape
    channels = samples.shape[1]
    pair = Pair(pointer(samples), length, pointer(records), nodes, width, channels, read_limits(pointer(limits)))
    # The named tuples are made here, since Numba takes a microsecond to recognise one that Python passes.
    extent = Extent(length, 0, nodes, pair.limits.band, channels, samples.itemsize, len(path) > 0, 0, False)
    space = lay_out(pointer(memory), extent, samples[0, 0], pointer(stop), Sweeps(costs_sweep, traced_sweep))
    return align_pair(space.scratch, pair, space.column, space.checkpoints, extent.traced, pointer(path))


class _Plan(NamedTuple):
    """What all pairs of one shape share."""

    extent: Extent
    limits: np.ndarray
    sweeps: Sweeps
    is_long: bool


@lru_cache(1024)
def _plan(length: int, nodes: int, channels: int, itemsize: int, limits: Limits, traced: bool) -> _Plan:
    require_feasible(length, nodes, limits.band, traced)
    extent = Extent(length, 0, nodes, limits.band, channels, itemsize, traced)
    if length * nodes <= _SMALL_CELLS:
        sweeps = general_sweeps(itemsize, traced, limits.charge > 0)
    else:
        sweeps = sweeps_for(itemsize, channels, 0, traced, limits.charge > 0)
    return _Plan(extent, np.array(limits), sweeps, is_long(extent))


def path_bytes(length: int, nodes: int, channels: int, warping: Warping, dtype: str) -> int:
    """The working memory in which a pair's path is traced. "auto" is taken as float32, which it nearly always is."""
    itemsize = 8 if dtype == "float64" else 4
    return bytes_for(Extent(length, 0, nodes, warping.limits.band, channels, itemsize, traced=True))


def align_one(
    samples: np.ndarray, length: int, records: np.ndarray, warping: Warping, traced: bool = True
) -> tuple[float, np.ndarray]:
    """The cost and path of the first `length` prepared samples against one reference. All are in one frame."""
    plan = _plan(length, len(records), samples.shape[1], samples.itemsize, warping.limits, traced)
    path = np.empty(len(records), np.int32) if traced else _NO_PATH
    arguments = (samples, length, records, plan.limits, working_memory(plan.extent), path, *plan.sweeps)
    if plan.is_long:
        stop = new_stop()
        return threads.stoppable(partial(_align, *arguments, stop), stop), path
    return _align(*arguments, _NEVER), path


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


def align_arrays(
    x: np.ndarray, y: np.ndarray, warping: Warping, dtype: str, traced: bool
) -> tuple[float, np.ndarray] | None:
    """The distance, and the path if `traced`; or None if the values are unusual, and need the general route."""
    kind = np.float64 if dtype == "float64" else np.float32
    channels = x.shape[1]
    samples = np.zeros((len(x) + SPARE_SAMPLES, channels), kind)
    records = np.zeros((len(y), record_width(channels)), kind)
    scale = prepare_pair(np.array(x, np.float64, order="C"), np.array(y, np.float64, order="C"), samples, records)
    if not scale:
        return None
    if warping.charge:
        frame = Frame(np.zeros(channels), scale, samples.dtype)  # the origin does not matter to a charge
        warping = replace(warping, charge=float(charge_in(frame, warping.charge)))
    cost, path = align_one(samples, len(x), records, warping, traced)
    return math.sqrt(cost) / scale, path
