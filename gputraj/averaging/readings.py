"""Means in which each trajectory has one vote at each node."""

import numpy as np

from gputraj.alignment.protocol import Assignment, Matching
from gputraj.alignment.tallies import ReadingSums
from gputraj.alignment.templates import Templates


def mean_readings(
    matching: Matching,
    assignment: Assignment,
    sizes: list[int],
    templates: Templates | None = None,
    nodes_on_grid: np.ndarray | None = None,
) -> np.ndarray:
    """(labels, nodes, channels): the weighted means of the members, read as `ReadingSums` describes."""
    units = assignment.units[:, 0]
    sums = matching.total(ReadingSums(units, sizes, nodes_on_grid), templates)
    mass = np.bincount(assignment.labels, assignment.weights, len(units))
    return sums / (units * mass)[:, None, None]
