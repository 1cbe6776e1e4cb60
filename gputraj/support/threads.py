"""The thread pool for work that releases the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@cache
def pool(threads: int) -> ThreadPoolExecutor:
    """Threads are kept between calls: starting them would cost more than a small pass."""
    return ThreadPoolExecutor(threads, thread_name_prefix="gputraj")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)


def share(worker: Callable[[Iterator[Item]], Answer], items: list[Item], threads: int) -> list[Answer]:
    """Run `worker` once on each thread, this one included; they draw from one queue of items."""
    if len(items) == 1:
        return [worker(iter(items))]
    waiting = deque(items)

    def draw() -> Iterator[Item]:
        while True:
            try:
                yield waiting.popleft()
            except IndexError:
                return

    others = [pool(threads - 1).submit(worker, draw()) for _ in range(min(threads, len(items)) - 1)]
    try:
        mine = worker(draw())
    finally:
        waiting.clear()  # after Ctrl-C, the others stop at their next item
    return [mine, *(other.result() for other in others if not other.cancel())]


def stoppable(call: Callable[[], Answer], stop: np.ndarray) -> Answer:
    """Make a long call into compiled code, which watches `stop[0]`, so that Ctrl-C ends it.

    Python handles signals only on the main thread, and only between its own steps. So that thread just waits.
    """
    if threading.current_thread() is not threading.main_thread():
        return call()
    with ThreadPoolExecutor(1, thread_name_prefix="gputraj") as executor:
        try:
            running = executor.submit(call)
            while not wait([running], timeout=0.1).done:  # on Windows, a wait with no end ignores Ctrl-C
                pass
        except BaseException:
            stop[0] = 1
            raise
    return running.result()


def in_order(submit: Callable[[Item], Future], items: Iterable[Item], ahead: int) -> Iterator:
    """The results of submitting each item, in order, with only so many under way."""
    pending: deque[Future] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def stream(function: Callable[[Item], Answer], items: list[Item], threads: int) -> Iterator[Answer]:
    """`map` on threads."""
    if threads == 1 or len(items) == 1:
        return map(function, items)
    return in_order(lambda item: pool(threads).submit(function, item), items, 2 * threads)


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def alone() -> Any:
    """A context in which BLAS starts no threads to compete with ours."""
    return _libraries().limit(limits=1, user_api="blas")
