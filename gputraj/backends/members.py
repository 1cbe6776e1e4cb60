"""Where both backends keep the trajectories, and the table in which their kernels get the members."""

from typing import NamedTuple

import numpy as np

from gputraj.alignment.protocol import Assignment
from gputraj.data.trajectories import Trajectories, offsets_of

_BLOCK_VALUES = 2**22


class Block(NamedTuple):
    """Trajectories that are loaded together."""

    rows: np.ndarray
    place: slice  # of their samples among all


def place_blocks(data: Trajectories) -> tuple[list[Block], np.ndarray]:
    """The blocks in which to load data, and each row's first sample."""
    starts = np.empty(len(data), np.int64)
    blocks = []
    placed = 0
    for rows in data.blocks(_BLOCK_VALUES // len(data.channels)):
        offsets = placed + offsets_of(data.lengths[rows])
        starts[rows] = offsets[:-1]
        blocks.append(Block(rows, slice(placed, int(offsets[-1]))))
        placed = int(offsets[-1])
    return blocks, starts


def member_table(assignment: Assignment, starts: np.ndarray, lengths: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A row for each member, in this order: first sample, length, label, and place in the assignment."""
    rows = assignment.rows[order]
    return np.stack([starts[rows], lengths[rows], assignment.labels[order], order], axis=1)
