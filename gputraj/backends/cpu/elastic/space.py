"""One thread's working memory, and the two steps that the search and the refinement share."""

from typing import NamedTuple

from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import Pointer, advance
from gputraj.support.compiled.vectors import Vector, VectorPointer, fused, uniform

CODES_IN_WORD = 8
"""A step's code has three bits, and a float32 holds 24 exactly."""
TINY = 1e-30


class Space(NamedTuple):
    grid: int
    channels: int
    curve: VectorPointer  # [point][channel]: the trajectory, centred and of unit RMS
    velocities: VectorPointer  # [point][channel]; after the search, the aligned curve
    rows: VectorPointer  # [8][point], which each step puts to its own use
    codes: VectorPointer  # [template's point][word]: the step into each cell
    found: VectorPointer  # [point]: the warp


@helper
def words_in_row(grid: int) -> int:
    return (grid + CODES_IN_WORD - 1) // CODES_IN_WORD


@jit
def numbers_needed(grid: int, channels: int) -> int:
    """For each lane."""
    return grid * (2 * channels + 9 + words_in_row(grid))


@helper
def lay_out(memory: VectorPointer, grid: int, channels: int) -> Space:
    velocities = advance(memory, grid * channels)
    rows = advance(velocities, grid * channels)
    found = advance(rows, 8 * grid)
    return Space(grid, channels, memory, velocities, rows, advance(found, grid), found)


@helper
def smooth(values: VectorPointer, points: int, channels: int) -> None:
    """One pass of a (1, 2, 1) filter, which keeps the ends."""
    for channel in range(channels):
        before = values[channel]
        for place in range(channels + channel, (points - 1) * channels, channels):
            here = values[place]
            values[place] = fused(before + values[place + channels], 0.25, here * 0.5)
            before = here


@helper
def four_products(matrix: Pointer, width: int, values: VectorPointer) -> tuple[Vector, Vector, Vector, Vector]:
    """The products of `values` with four rows of a matrix. Four sums at once hide each other's latency."""
    first = second = third = fourth = uniform(values, 0)
    for column in range(width):
        value = values[column]
        first = fused(value, matrix[column], first)
        second = fused(value, matrix[width + column], second)
        third = fused(value, matrix[2 * width + column], third)
        fourth = fused(value, matrix[3 * width + column], fourth)
    return first, second, third, fourth
