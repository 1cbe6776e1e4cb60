"""How a loop hands over its state, so that a later run can go on from it."""

from typing import Any

import numpy as np


class Memory:
    """Keeps nothing; `gputraj.io.checkpoint` keeps it in a file. Loops run inside `with memory:`."""

    def recall(self) -> dict[str, np.ndarray]:
        """The state that an earlier run of the same job left, if any."""
        return {}

    def keep(self, **state: Any) -> None:
        """Take the state after an iteration. The loop must not change these arrays afterwards."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        return None


FORGETFUL = Memory()


class Chapters:
    """Shares one memory among loops that run one after another."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.state = memory, dict(memory.recall())

    def open(self, name: str) -> Memory:
        return _Chapter(self, f"{name}/")


class _Chapter(Memory):
    def __init__(self, book: Chapters, prefix: str) -> None:
        self.book, self.prefix = book, prefix

    def recall(self) -> dict[str, np.ndarray]:
        return {
            key.removeprefix(self.prefix): value
            for key, value in self.book.state.items()
            if key.startswith(self.prefix)
        }

    def keep(self, **state: Any) -> None:
        self.book.state |= {self.prefix + key: value for key, value in state.items()}
        self.book.memory.keep(**self.book.state)

    def __exit__(self, failure: object, *_: object) -> None:  # type: ignore[override]
        if failure:
            self.book.memory.__exit__()
