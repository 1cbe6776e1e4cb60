"""Calling the kernel: with the thread's own memory, and so that Ctrl-C ends a long alignment."""

import threading
from concurrent.futures import CancelledError
from functools import lru_cache

import numpy as np

from gputraj.alignment.protocol import cells_within
from gputraj.backends.cpu.kernel import Members, Outputs, Targets, Task, align_members
from gputraj.backends.cpu.sweeps import sweeps_for
from gputraj.backends.cpu.workspace import Extent, bytes_needed

# Work is counted in cells times (channels + 3); a core does some 5e10 a second.
LEAST_TASK = 1e7
MOST_TASK = 1e9
_KEPT_BYTES = 2**25

_local = threading.local()
bytes_for = lru_cache(256)(bytes_needed)


def new_stop() -> np.ndarray:
    """A flag that ends every task which was given it."""
    return np.zeros(1, np.uint8)


def is_long(extent: Extent) -> bool:
    """Whether one alignment may be more than a task's work, so that Ctrl-C cannot wait for the task's end."""
    return cells_within(extent.length, extent.nodes, extent.band) * (extent.channels + 3) > MOST_TASK


def working_memory(extent: Extent) -> np.ndarray:
    """This thread's memory, kept between calls because fresh pages cost as much as a small pass."""
    needed = bytes_for(extent)
    memory = getattr(_local, "memory", None)
    if memory is None or len(memory) < needed:
        memory = np.empty(needed, np.uint8)
        if needed <= _KEPT_BYTES:
            _local.memory = memory
    return memory


def run_task(
    members: Members, targets: Targets, task: Task, outputs: Outputs, extent: Extent, stop: np.ndarray
) -> None:
    sweeps = sweeps_for(extent.itemsize, extent.channels, extent.carried, extent.traced, extent.charged)
    align_members(members, targets, task, outputs, extent, working_memory(extent), stop, sweeps)
    if stop[0]:
        raise CancelledError
