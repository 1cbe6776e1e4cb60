"""From data and the users' choice of hardware to an `Aligner`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numba
import numpy as np

from gputraj.alignment.frame import DTYPES, Frame
from gputraj.alignment.protocol import Aligner
from gputraj.backends.choice import BACKENDS, Machine, default_memory_limit, describe_machine
from gputraj.backends.chunked.aligner import ChunkedAligner, prepared_bytes
from gputraj.backends.chunked.workers import Cluster, Slot, Threads, Workers, active_client
from gputraj.backends.guarded import GuardedAligner
from gputraj.data.trajectories import Trajectories
from gputraj.support import checks, reporting, threads
from gputraj.support.options import MemoryLimit, Precision

_LEAST_ROOM = 2**26  # bytes of working memory that any job may have; Python itself takes more


def parse_bytes(size: int | str | None) -> int | None:
    if isinstance(size, str):
        from dask.utils import parse_bytes as parse

        try:
            size = parse(size)
        except (ValueError, OverflowError):
            raise ValueError(f'memory_limit must be a number of bytes or a size such as "2GB", not {size!r}') from None
    return None if size is None else int(checks.number("memory_limit", size, 1))


def count_jobs(n_jobs: int | None) -> int:
    return numba.config.NUMBA_DEFAULT_NUM_THREADS if n_jobs in (None, -1) else checks.whole("n_jobs", n_jobs, 1, 4096)


def _run_block(block: Trajectories, machine: Machine, function: Callable[..., Any], *shared: Any) -> Any:
    return machine.here().run(lambda chosen: function(block, chosen.backend, *shared))


def precision_named(dtype: Precision | str) -> str:
    if isinstance(dtype, str) and dtype in DTYPES:
        return dtype
    return checks.one_of("dtype", np.dtype(dtype).name if dtype in (np.float32, np.float64) else dtype, DTYPES)


class Engine:
    """The options that everything which aligns takes.

    Parameters
    ----------
    backend
        "auto" takes a GPU if there is one and the job outlasts its start-up. All give the same bits.
    dtype
        "auto" is "float32", unless some movement lies so far from the centre of the data that float32 would blur it:
        over a thousand times its own range, as when a placeholder such as -9999999 is in the data.
    n_jobs
        Threads; all cores by default.
    memory_limit
        Bytes, or a size such as "2GB", for each process; three quarters of the machine's by default.
    """

    def __init__(
        self,
        backend: str = "auto",
        dtype: Precision | str = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        self.backend = checks.one_of("backend", backend, BACKENDS)
        self.dtype = precision_named(dtype)
        self.jobs = count_jobs(n_jobs)
        self._limit = parse_bytes(memory_limit)
        self.memory_limit = self._limit or default_memory_limit()

    def require_room(self, what: str, size: float, advice: str) -> None:
        """Refuse a job whose working memory, beside its samples, would pass the limit."""
        checks.require_memory(what, size, max(self.memory_limit, _LEAST_ROOM), advice)

    def frame(self, data: Trajectories, others: Sequence[Trajectories] = (), origin: np.ndarray | None = None) -> Frame:
        if len(set(data.units)) > 1:
            raise ValueError(
                f"the channels are in different units ({', '.join(sorted({u or 'none' for u in data.units}))}), "
                "so their distances cannot be added; take channels of one unit, or scale them "
                "(--scale z or --factor; scale= or factors= in load)"
            )
        return Frame.fit([data, *others], self.dtype, origin)

    def machine(self, channels: int, cells: float, passes: int = 1) -> Machine:
        return describe_machine(self.backend, channels, self.jobs, self._limit, cells * (channels + 3), passes)

    def aligner(
        self,
        data: Trajectories,
        nodes: float,
        others: Sequence[Trajectories] = (),
        origin: np.ndarray | None = None,
        carried: int = 0,
        passes: int = 1,
    ) -> Aligner:
        """An aligner for `data`, each trajectory of which will meet about so many nodes in each of some passes.

        `others` are the curves from outside the data that it will be aligned with. The last `carried` channels steer
        no warp.
        """
        return self.in_frame(data, nodes, replace(self.frame(data, others, origin), carried=carried), passes)

    def in_frame(self, data: Trajectories, nodes: float, frame: Frame, passes: int = 1) -> Aligner:
        channels = len(data.channels)
        if client := active_client():
            return ChunkedAligner(data, frame, Cluster(client, self.backend, channels, self._limit))
        # Any job suits the GPU that already holds its samples.
        cells = math.inf if data.on_device else float(data.lengths.sum()) * nodes
        machine = self.machine(channels, cells, passes)
        aligner_on = partial(self._aligner_on, data, frame)
        return GuardedAligner(machine, aligner_on) if machine.backend == "cuda" else aligner_on(machine)

    def _aligner_on(self, data: Trajectories, frame: Frame, machine: Machine) -> Aligner:
        if prepared_bytes(data, frame) <= machine.resident:
            return machine.aligner(data, frame, self.jobs)
        return ChunkedAligner(data, frame, Threads(machine))

    def workers(self, channels: int, cells: float) -> Workers:
        """The user's cluster if there is one, or else this machine's threads."""
        if client := active_client():
            return Cluster(client, self.backend, channels, self._limit)
        return Threads(self.machine(channels, cells))

    def each_block(
        self, data: Trajectories, rows: dict[str, int], work: float, function: Callable[..., Any], *shared: Any
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """Yield each block's rows and `function(block, backend, *shared)`, for work that needs no frame.

        `rows` is the size of a block on each backend.
        """
        workers = self.workers(len(data.channels), work)
        order = data.reading_order()
        size = min(rows[slot.machine.backend] for slot in workers.slots)
        if isinstance(workers, Cluster):
            size *= 8  # a task costs more on a cluster
        size = min(size, max(-(-len(order) // self.jobs), 16))
        blocks = np.split(order, range(size, len(order), size))
        slots: list[Slot] = [workers.slots[k % len(workers.slots)] for k in range(len(blocks))]
        calls = ((slot, data.take(block), slot.machine) for slot, block in zip(slots, blocks, strict=True))
        with threads.alone():
            answers = workers.stream(_run_block, calls, function, *shared)
            for done, pair in enumerate(zip(blocks, answers, strict=True), 1):
                reporting.report("Blocks", done, len(blocks))
                yield pair
