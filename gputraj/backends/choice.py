"""What a machine has, and which backend it should use."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from gputraj.alignment.frame import Frame
from gputraj.alignment.protocol import Aligner, Ends, References, Windows
from gputraj.backends.cpu import scan as cpu_scan
from gputraj.backends.cpu.aligner import CpuAligner
from gputraj.backends.cuda import device
from gputraj.backends.cuda import scan as cuda_scan
from gputraj.backends.cuda.aligner import CudaAligner
from gputraj.data.trajectories import Trajectories

BACKENDS = ("auto", "cpu", "cuda")
LEAST_GPU_WORK = 2e8
"""Cells times (channels + 3), per core, in a pass: some 4 ms. Less is over before a GPU has been set up."""


class Machine(NamedTuple):
    backend: str
    jobs: int
    memory_limit: int
    resident: int  # bytes of prepared samples that may stay, on the host or on the GPU

    def aligner(self, data: Trajectories, frame: Frame, jobs: int) -> Aligner:
        return (CudaAligner if self.backend == "cuda" else CpuAligner)(data, frame, jobs)

    def ends(self, samples: np.ndarray, windows: Windows, reference: References, frame: Frame, bound: float) -> Ends:
        """Align one reference, whose ends are open, with windows of prepared samples. It takes one thread.

        A cost over `bound` may come out as any other that is over it.
        """
        if self.backend == "cuda" and not device.missing():  # a task may have moved to a worker with no GPU
            return cuda_scan.ends(samples, windows, reference, frame)
        return cpu_scan.ends(samples, windows, reference, frame, bound)


@cache
def default_memory_limit() -> int:
    """Three quarters of the machine's memory, or of its container's."""
    total = psutil.virtual_memory().total
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        total = min(total, int(text))
    return int(total * 3 // 4)


def describe_machine(
    backend: str, channels: int, jobs: int, memory_limit: int | None, work: float = math.inf
) -> Machine:
    """Settle the backend here. Half of the memory is for samples that stay; the rest is working space."""
    limit = memory_limit or default_memory_limit()
    if backend == "auto":
        suits = channels <= device.MOST_CHANNELS and work >= LEAST_GPU_WORK * jobs
        backend = "cuda" if suits and device.missing() is None else "cpu"
    if backend == "cpu":
        return Machine(backend, jobs, limit, limit // 2)
    if reason := device.missing():
        raise ValueError(f'backend "cuda" needs a GPU, but {reason}')
    if channels > device.MOST_CHANNELS:
        raise ValueError(f'backend "cuda" takes up to {device.MOST_CHANNELS} channels, not {channels}')
    return Machine(backend, jobs, limit, device.free_bytes() // 2)
