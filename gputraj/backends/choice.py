"""What a machine has, and which backend it should use."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import psutil

from gputraj.alignment.frame import Frame
from gputraj.alignment.protocol import Aligner, Ends, References, Windows, add
from gputraj.backends.cpu import scan as cpu_scan
from gputraj.backends.cpu.aligner import CpuAligner
from gputraj.backends.cuda import device, failures
from gputraj.backends.cuda import scan as cuda_scan
from gputraj.backends.cuda.aligner import CudaAligner
from gputraj.backends.cuda.trust import TrustedLauncher
from gputraj.data.trajectories import Trajectories

Answer = TypeVar("Answer")

BACKENDS = ("auto", "cpu", "cuda")
LEAST_GPU_WORK = 2e8
"""Cells times (channels + 3), per core, in a pass: some 4 ms. Less is over before its data has reached a GPU."""
START_WORK = 1e11
"""In the same unit, an estimate of 2 s for importing CuPy, opening the GPU, and loading and trying the kernels.

On 8 cores that is a SOT mean of some 230,000 trajectories of 275 samples.
"""


class Reply(NamedTuple):
    """An answer, with the backends that worked it out. A worker may have had to leave its GPU."""

    answer: Any
    backends: frozenset[str]

    def plus(self, other: "Reply") -> "Reply":
        return Reply(add(self.answer, other.answer), self.backends | other.backends)


def named(backends: Iterable[str]) -> str:
    """As results give them."""
    return "+".join(sorted(set(backends)))


class Machine(NamedTuple):
    backend: str
    jobs: int
    memory_limit: int
    resident: int  # bytes of prepared samples that may stay, on the host or on the GPU
    optional: bool = False  # whether the CPU may take over from the GPU

    def on_cpu(self) -> "Machine":
        """Half of the memory is for samples that stay; the rest is working space."""
        return Machine("cpu", self.jobs, self.memory_limit, self.memory_limit // 2)

    def run(self, work: Callable[["Machine"], Answer]) -> Answer:
        """All use of a GPU goes through here. If it cannot do the work, that is done again on the CPU, or refused."""
        if self.backend == "cpu":
            return work(self)
        try:
            with failures.explained():
                return work(self)
        except failures.CardError as error:
            if not self.optional:
                raise
            failures.warn_once(error)
        return work(self.on_cpu())

    def reply(self, work: Callable[["Machine"], Any]) -> Reply:
        """`run`, for a task whose caller cannot see where it ran."""
        return self.here().run(lambda chosen: Reply(work(chosen), frozenset([chosen.backend])))

    def aligner(self, data: Trajectories, frame: Frame, jobs: int) -> Aligner:
        if self.backend == "cuda":
            return CudaAligner(data, TrustedLauncher(frame), jobs)
        return CpuAligner(data, frame, jobs)

    def ends(self, samples: np.ndarray, windows: Windows, reference: References, frame: Frame, bound: float) -> Ends:
        """Align one reference, whose ends are open, with windows of prepared samples. It takes one thread.

        A cost over `bound` may come out as any other that is over it.
        """
        if self.backend == "cuda":
            return cuda_scan.ends(samples, windows, reference, TrustedLauncher(frame))
        return cpu_scan.ends(samples, windows, reference, frame, bound)

    def here(self) -> "Machine":
        """For a task that may have been taken over from a worker that had a GPU."""
        return self.on_cpu() if self.backend == "cuda" and device.missing() else self


class _Start:
    """Decides when starting the GPU pays: once this job and those before it would have kept a core busy for as long."""

    work_done = 0.0  # by each core, in jobs that were large enough for a GPU

    @classmethod
    def pays_for(cls, work: float) -> bool:
        cls.work_done += work
        return device.started() or cls.work_done >= START_WORK


@cache
def default_memory_limit() -> int:
    """Three quarters of the machine's memory, or of its container's."""
    total = psutil.virtual_memory().total
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        total = min(total, int(text))
    return int(total * 3 // 4)


def _with_room_on_gpu(machine: Machine) -> Machine:
    return machine._replace(resident=device.free_bytes() // 2) if machine.backend == "cuda" else machine


def describe_machine(
    backend: str, channels: int, jobs: int, memory_limit: int | None, work: float = math.inf, passes: int = 1
) -> Machine:
    """Settle the backend here, for a job that makes about so many passes with this `work` in each."""
    machine = Machine("cuda", jobs, memory_limit or default_memory_limit(), resident=0, optional=backend == "auto")
    if backend == "cpu":
        return machine.on_cpu()
    if backend == "auto":
        suits = channels <= device.MOST_CHANNELS and work >= LEAST_GPU_WORK * jobs
        if not (suits and _Start.pays_for(passes * work / jobs)) or device.missing():
            return machine.on_cpu()
    if reason := device.missing():
        raise ValueError(f'backend "cuda" needs a GPU, but {reason}')
    if channels > device.MOST_CHANNELS:
        raise ValueError(f'backend "cuda" takes up to {device.MOST_CHANNELS} channels, not {channels}')
    return machine.run(_with_room_on_gpu)
