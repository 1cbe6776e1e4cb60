"""How a loop hands over its state, so that a later run can go on from it."""

from typing import Any

import numpy as np


class Checkpoint:
    """This one keeps nothing; `gputraj.io.checkpoint` has one in a file. Loops run inside `with checkpoint:`."""

    def recall(self) -> dict[str, np.ndarray]:
        """The state that an earlier run of the same job left, if any."""
        return {}

    def keep(self, **state: Any) -> None:
        """Take the state after an iteration. The loop must not change these arrays afterwards."""

    def flush(self) -> None:
        """Save whatever has been kept since the last save."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, failure: object, *_: object) -> None:
        self.flush()


NO_CHECKPOINT = Checkpoint()


def section(state: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The entries whose names start with a prefix, without it."""
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}


class Chapters:
    """Shares one checkpoint among loops that run one after another."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.state = dict(checkpoint.recall())

    def open(self, name: str) -> Checkpoint:
        return _Chapter(self, f"{name}/")


class _Chapter(Checkpoint):
    def __init__(self, book: Chapters, prefix: str) -> None:
        self.book = book
        self.prefix = prefix

    def recall(self) -> dict[str, np.ndarray]:
        return section(self.book.state, self.prefix)

    def keep(self, **state: Any) -> None:
        self.book.state |= {self.prefix + name: value for name, value in state.items()}
        self.book.checkpoint.keep(**self.book.state)

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.book.checkpoint.flush()
