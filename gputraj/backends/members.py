"""Where both backends keep the trajectories, and the table in which their kernels get the members."""

import numpy as np

from gputraj.alignment.protocol import Assignment
from gputraj.data.trajectories import Trajectories, offsets_of

_BLOCK_VALUES = 2**22


def place_blocks(data: Trajectories) -> tuple[list[tuple[np.ndarray, slice]], np.ndarray]:
    """The blocks in which to load data, each with its rows and its samples' place; and each row's start."""
    starts, blocks, place = np.empty(len(data), np.int64), [], 0
    for rows in data.blocks(_BLOCK_VALUES // len(data.channels)):
        offsets = place + offsets_of(data.lengths[rows])
        starts[rows] = offsets[:-1]
        blocks.append((rows, slice(place, place := int(offsets[-1]))))
    return blocks, starts


def member_table(assignment: Assignment, starts: np.ndarray, lengths: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A row for each member, in this order: first sample, length, label, and place in the assignment."""
    rows = assignment.rows[order]
    return np.stack([starts[rows], lengths[rows], assignment.labels[order], order], axis=1)
