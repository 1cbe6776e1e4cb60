"""Where tasks run: on this machine's threads, or on a cluster's workers."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from gputraj.backends.choice import Machine, Reply, describe_machine
from gputraj.support import threads

Handle = Any
"""An object that tasks can be run on: itself on threads, a future on a cluster."""

_GPU_SHARE = 100  # a GPU is given as much data as so many cores; a rough guess, which only affects speed


class Slot(NamedTuple):
    """A place for one share of the data."""

    address: str
    machine: Machine
    share: float


class Workers(Protocol):
    slots: list[Slot]

    def place(self, slot: Slot, function: Callable[..., Any], *arguments: Any) -> Handle:
        """Keep a function's result at a slot. It is made again if the slot's worker dies."""

    def total(self, function: Callable[..., Reply], handles: Sequence[tuple[Slot, Handle]], *arguments: Any) -> Reply:
        """The sum, taken as a tree, of a function of each handle."""

    def stream(self, function: Callable[..., Any], calls: Iterable[tuple[Slot, Any, Any]], *shared: Any) -> Iterator:
        """`function(a, b, *shared)` for each call's slot, a and b, in order, a few at a time."""


def _tree(items: list[Any], combine: Callable[[Any, Any], Any]) -> Any:
    while len(items) > 1:
        pairs = [combine(*items[k : k + 2]) for k in range(0, len(items) - 1, 2)]
        items = pairs + items[2 * len(pairs) :]
    return items[0]


class Threads:
    """Dask's threaded scheduler: nothing is started, and nothing listens."""

    def __init__(self, machine: Machine) -> None:
        if machine.backend == "cuda":
            self.count = shards = 3  # one thread can read and one copy while the third computes
        else:
            self.count = machine.jobs
            shards = 8 * machine.jobs  # several each, so that the threads finish together
        self.slots = [Slot("", machine, 1.0)] * shards

    def place(self, slot: Slot, function: Callable[..., Any], *arguments: Any) -> Handle:
        return function(*arguments)

    def total(self, function: Callable[..., Reply], handles: Sequence[tuple[Slot, Handle]], *arguments: Any) -> Reply:
        import dask.threaded

        graph: dict[str, tuple[Any, ...]] = {}

        def task(*call: Any) -> str:
            key = f"task-{len(graph)}"
            graph[key] = call
            return key

        root = _tree([task(partial(function, handle, *arguments)) for _, handle in handles], partial(task, Reply.plus))
        return dask.threaded.get(graph, root, pool=threads.pool(self.count))

    def stream(self, function: Callable[..., Any], calls: Iterable[tuple[Slot, Any, Any]], *shared: Any) -> Iterator:
        if self.count == 1:
            return (function(*call[1:], *shared) for call in calls)
        pool = threads.pool(self.count)
        return threads.in_order(lambda call: pool.submit(function, *call[1:], *shared), calls, 2 * self.count)


class Cluster:
    """A `distributed.Client`'s workers, each with its own GPU or its cores."""

    def __init__(self, client: Any, backend: str, channels: int, memory_limit: int | None) -> None:
        self.client = client
        self.slots = []
        client.wait_for_workers(1, timeout=60)
        for address, machine in sorted(client.run(_describe_worker, backend, channels, memory_limit).items()):
            if machine.backend == "cuda":
                self.slots += [Slot(address, machine, _GPU_SHARE / 2)] * 2
            else:
                self.slots += [Slot(address, machine, 1.0)] * machine.jobs

    def place(self, slot: Slot, function: Callable[..., Any], *arguments: Any) -> Handle:
        # Nothing is scattered: scattered data would die with its worker.
        return self.client.submit(function, *arguments, workers=[slot.address], allow_other_workers=True, pure=False)

    def total(self, function: Callable[..., Reply], handles: Sequence[tuple[Slot, Handle]], *arguments: Any) -> Reply:
        call = _Call(function, arguments)
        parts = [self.place(slot, call, handle) for slot, handle in handles]
        if len(parts) <= 4:  # a round through the scheduler costs more than adding a few here
            return _tree(self.client.gather(parts), Reply.plus)
        return _tree(parts, partial(self.client.submit, Reply.plus, pure=False)).result()

    def stream(self, function: Callable[..., Any], calls: Iterable[tuple[Slot, Any, Any]], *shared: Any) -> Iterator:
        call = _Call(function, shared)
        return threads.in_order(lambda each: self.place(each[0], call, *each[1:]), calls, 2 * len(self.slots))


class _Call:
    """A function with its last arguments, which Dask passes on as they are instead of searching them for keys."""

    def __init__(self, function: Callable[..., Any], last: tuple[Any, ...]) -> None:
        self.function = function
        self.last = last
        self.__name__ = function.__name__

    def __call__(self, *first: Any) -> Any:
        return self.function(*first, *self.last)


def _describe_worker(backend: str, channels: int, memory_limit: int | None, dask_worker: Any = None) -> Machine:
    limit = memory_limit or dask_worker.memory_manager.memory_limit
    return describe_machine(backend, channels, dask_worker.state.nthreads, limit)


def active_client() -> Any:
    """The user's Dask client, unless this is itself a task on a worker."""
    distributed = sys.modules.get("distributed")
    if distributed is None or hasattr(distributed.worker.thread_state, "execution_state"):
        return None
    try:
        client = distributed.default_client()
    except ValueError:
        return None
    return None if client.status == "closed" else client
