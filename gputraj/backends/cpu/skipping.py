"""Skipping the cells that cannot lie on a best path, with no change in any result.

Costs only grow along a path, so a cell whose total passes a bound on the whole cost cannot matter. The bound is first a
guess, from what the alignment cost in the last pass. If there is none, or it proves too low, the best path through a
narrow corridor gives one that holds.
"""

import numpy as np

from gputraj.backends.cpu.lanes import BOUNDED, CORRIDOR, WHOLE, WIDENED, Lanes, Matrices, fill_matrices
from gputraj.backends.cpu.tiles import TILE, Scratch
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, lanes_of

GUESS_MARGIN = 1.1
"""A guess is so many times the last cost."""
_LEAST_TILES = 8  # along each side; a smaller matrix is nearly all corridor
_SWEEP_TILES = 3  # what a sweep's own work on a strip costs, in tiles
# Shares of the work of one whole batch:
_ALLOWANCE = 0.02  # what may be lost, for each batch, in finding that nothing can be skipped
_MOST_CREDIT = 1.0


@helper
def _all_finite(values: Pointer, count: int) -> bool:
    finite = True
    for lane in range(count):
        finite &= values[lane] < np.inf
    return finite


@helper
def fill_sparingly(scratch: Scratch, batch: Lanes, matrices: Matrices, credit: float) -> float:
    """As `fill_matrices`, with each lane's guess in `batch.bound`; an infinite one means none.

    `credit` is the work that skipping has saved lately, and the new credit is given back. While it is negative, as with
    random walks, whole matrices are filled.
    """
    lanes = lanes_of(batch.cost)
    strips = (batch.length[0] + TILE - 1) // TILE
    across = matrices.columns // TILE
    if credit < 0 or min(strips, across) < _LEAST_TILES:
        fill_matrices(scratch, batch, matrices, WHOLE)
        return min(credit + _ALLOWANCE, _MOST_CREDIT)
    overhead = _SWEEP_TILES * strips
    spent = 0
    guessed = _all_finite(batch.bound, lanes)
    if guessed:
        spent += fill_matrices(scratch, batch, matrices, BOUNDED) + overhead
    if not guessed or not _all_finite(batch.cost, lanes):
        spent += fill_matrices(scratch, batch, matrices, CORRIDOR) + overhead
        for lane in range(lanes):
            batch.bound[lane] = batch.cost[lane]
        spent += fill_matrices(scratch, batch, matrices, WIDENED) + overhead
    return min(credit + 1 - spent / (strips * across), _MOST_CREDIT)
