"""Skipping the cells that cannot lie on a best path, with no change in any result.

Costs only grow along a path, so a cell whose total passes a bound on the whole cost cannot matter. The bound is first a
guess, from what the alignment cost in the last pass. If there is none, or it proves too low, the best path through a
narrow corridor gives one that holds.
"""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.lanes import BOUNDED, CORRIDOR, WHOLE, WIDENED, Lanes, Matrices, fill_matrices
from gputraj.backends.cpu.tiles import TILE, Scratch
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, lanes_of

_LEAST_TILES = 8  # along each side; a smaller matrix is nearly all corridor
_SWEEP_TILES = 3  # what a sweep's own work on a strip costs, in tiles
# Shares of the work of one whole batch:
_ALLOWANCE = 0.02  # what may be lost, for each batch, in finding that nothing can be skipped
_MOST_CREDIT = 1.0
_LEAST_MARGIN = 0.01
_MOST_MARGIN = 0.5
_MARGIN_FADING = 0.8  # from one batch to the next


class Experience(NamedTuple):
    """What the batches so far have shown."""

    credit: float  # the work that skipping has saved lately; while it is negative, as with random walks, none is tried
    margin: float  # the share by which a guess exceeds the last cost


NO_EXPERIENCE = Experience(credit=0.0, margin=0.1)


@helper
def _all_finite(values: Pointer, count: int) -> bool:
    finite = True
    for lane in range(count):
        finite &= values[lane] < np.inf
    return finite


@helper
def _next_margin(batch: Lanes, margin: float) -> float:
    """Twice the steepest rise of a cost lately, since a guess that fails costs far more than a loose one."""
    margin = max(_MARGIN_FADING * margin, _LEAST_MARGIN)
    for lane in range(lanes_of(batch.cost)):
        if batch.cost[lane] > batch.last_cost[lane]:
            margin = max(margin, 2.0 * (batch.cost[lane] / batch.last_cost[lane] - 1.0))
    return min(margin, _MOST_MARGIN)


@helper
def fill_sparingly(scratch: Scratch, batch: Lanes, matrices: Matrices, past: Experience) -> Experience:
    """As `fill_matrices`, over as few tiles as can be proved enough."""
    lanes = lanes_of(batch.cost)
    strips = (batch.length[0] + TILE - 1) // TILE
    across = matrices.columns // TILE
    if past.credit < 0 or min(strips, across) < _LEAST_TILES:
        fill_matrices(scratch, batch, matrices, WHOLE)
        return Experience(min(past.credit + _ALLOWANCE, _MOST_CREDIT), past.margin)
    overhead = _SWEEP_TILES * strips
    spent = 0
    guessed = _all_finite(batch.last_cost, lanes)
    if guessed:
        for lane in range(lanes):
            batch.bound[lane] = (1 + past.margin) * batch.last_cost[lane]
        spent += fill_matrices(scratch, batch, matrices, BOUNDED) + overhead
    if not guessed or not _all_finite(batch.cost, lanes):
        spent += fill_matrices(scratch, batch, matrices, CORRIDOR) + overhead
        for lane in range(lanes):
            batch.bound[lane] = batch.cost[lane]
        spent += fill_matrices(scratch, batch, matrices, WIDENED) + overhead
    credit = min(past.credit + 1 - spent / (strips * across), _MOST_CREDIT)
    return Experience(credit, _next_margin(batch, past.margin))
