"""Keeping a script within a time limit on hardware of any speed."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import psutil

Answer = TypeVar("Answer")
_GROWTH = 4
_TRIFLE = 1.0  # seconds that any step may take, so that compiling cannot keep quick hardware at small sizes


class Budget:
    """So many seconds from now."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def shares(self, weights: list[float]) -> Iterator["Budget"]:
        """One after another. What one does not use goes to the rest."""
        for place, weight in enumerate(weights):
            yield Budget(self.left * weight / sum(weights[place:]))

    def _fits(self, seconds: float) -> bool:
        return seconds <= max(self.left, _TRIFLE)

    def largest(self, run: Callable[[int], Answer], most: int, steps: int) -> tuple[int, Answer]:
        """Run at sizes that grow to `most` in so many steps, while the next fits. Gives the last, and its answer."""
        expected = 0.0
        for size in sorted({max(most // _GROWTH**step, min(most, 5)) for step in range(steps + 1)}):
            answer, seconds = _timed(run, size)
            if size < most and seconds > 2 * expected and not self._fits(_GROWTH * seconds):
                answer, seconds = _timed(run, size)  # the time may have gone on compiling
            expected = _GROWTH * seconds
            if not self._fits(expected):
                break
        return size, answer

    def status_of(self, command: list[str]) -> int | None:
        """None if the time ran out. The process and its children are then ended, even if a GPU hangs."""
        process = subprocess.Popen(command)
        try:
            return process.wait(self.left)
        except subprocess.TimeoutExpired:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            return None


def _timed(run: Callable[[int], Answer], size: int) -> tuple[Answer, float]:
    started = time.monotonic()
    return run(size), time.monotonic() - started
