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
