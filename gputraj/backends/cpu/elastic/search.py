"""The warp whose root velocities best match a template's, by dynamic programming."""

import numpy as np

from gputraj.backends.cpu.elastic.space import CODES_IN_WORD, TINY, Space, four_products, smooth, words_in_row
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, advance, lanes_of
from gputraj.support.compiled.vectors import Vector, VectorPointer, as_numbers, fused, if_above, larger, root, uniform

# A cell of a perfect match gains about 1. Small charges keep a path straight where nothing moves.
_SLANT_CHARGE = 0.01
_STALL_CHARGE = 0.05
_SLANT_WEIGHT = 0.5**0.5  # for each end of a step over two cells by one
_SPEED_FLOOR = 0.03  # of the mean speed; a root would magnify the jitter of a rest
_UNREACHED = -1e30
_STRAIGHT, _FASTER, _SLOWER, _PAUSE, _SKIP = range(5)
"""The steps, in cells of the trajectory and the template: (1, 1), (1, 2), (2, 1), (1, 0), (0, 1). Ties go leftward."""


@helper
def standardise(space: Space) -> None:
    """Take the place and the size out of the curve."""
    curve, channels = space.curve, space.channels
    count = space.grid * channels
    squares = uniform(curve, 0)
    for channel in range(channels):
        total = uniform(curve, 0)
        for place in range(channel, count, channels):
            total = total + curve[place]
        centre = total / space.grid
        for place in range(channel, count, channels):
            curve[place] = curve[place] - centre
            squares = fused(curve[place], curve[place], squares)
    gain = 1 / root(squares / space.grid + TINY)
    for place in range(count):
        curve[place] = curve[place] * gain


@helper
def take_root_velocities(space: Space, smoothing: int) -> None:
    """Each velocity over the root of its speed, scaled so that the mean square is about 1."""
    grid, channels = space.grid, space.channels
    velocities = space.velocities
    speeds = space.rows
    for place in range(grid * channels):
        velocities[place] = space.curve[place]
    for _ in range(smoothing):
        smooth(velocities, grid, channels)
    for point in range(grid):
        speeds[point] = uniform(speeds, TINY)
    for channel in range(channels):
        before = velocities[channel]
        for point in range(grid):
            here = velocities[point * channels + channel]
            after = velocities[min(point + 1, grid - 1) * channels + channel]
            velocity = (after - before) * (0.5 if 0 < point < grid - 1 else 1.0)
            velocities[point * channels + channel] = velocity
            speeds[point] = fused(velocity, velocity, speeds[point])
            before = here
    total = uniform(speeds, 0)
    for point in range(grid):
        speeds[point] = root(speeds[point])
        total = total + speeds[point]
    usual = total / grid
    for point in range(grid):
        gain = 1 / root(fused(usual, _SPEED_FLOOR, speeds[point]) * usual)
        for place in range(point * channels, (point + 1) * channels):
            velocities[place] = velocities[place] * gain


@helper
def _fill_row(space: Space, row: int, products: VectorPointer, first: int, last: int) -> None:
    """Advance the totals to a point of the template. A step gains the products at its two ends.

    So each cell is kept three times: as it is, and with its share of a straight and of a slanted step out of it.
    """
    grid = space.grid
    totals = space.rows
    straight = advance(totals, grid)
    slanted_above = advance(totals, (2 + row % 2) * grid)
    slanted_two_above = advance(totals, (3 - row % 2) * grid)  # this row's take their place
    codes = advance(space.codes, row * words_in_row(grid))
    unreached = uniform(totals, _UNREACHED)
    from_straight = from_faster = from_slower = next_slower = left = unreached
    word = uniform(totals, 0)
    for cell in range(grid):
        product = products[cell]
        by_straight = fused(product, 0.5, from_straight)
        by_slant = fused(product, _SLANT_WEIGHT, larger(from_slower, from_faster))
        by_stall = larger(totals[cell], left) - _STALL_CHARGE
        moving = larger(by_slant, by_straight)
        best = larger(by_stall, moving)
        slant_code = if_above(from_slower, from_faster, _SLOWER, _FASTER)
        stall_code = if_above(totals[cell], left, _SKIP, _PAUSE)
        code = if_above(by_stall, moving, stall_code, if_above(by_slant, by_straight, slant_code, _STRAIGHT))
        word = fused(code, 1 << 3 * (cell % CODES_IN_WORD), word)
        codes[cell // CODES_IN_WORD] = word
        if (cell + 1) % CODES_IN_WORD == 0:
            word = uniform(totals, 0)
        if not first <= cell <= last:
            best = unreached
        if row == 0 and cell == 0:
            best = uniform(totals, 0)
        from_straight = straight[cell]
        from_faster = slanted_two_above[cell]
        from_slower = next_slower
        next_slower = slanted_above[cell]
        left = totals[cell] = best
        straight[cell] = fused(product, 0.5, best)
        slanted_two_above[cell] = fused(product, _SLANT_WEIGHT, best) - _SLANT_CHARGE


@helper
def _trace(space: Space, lane: int) -> None:
    """Follow one lane's path back. A point at which the trajectory pauses gets the middle of the pause."""
    codes = as_numbers(space.codes)
    warp = as_numbers(space.found)
    lanes = lanes_of(warp)
    words = words_in_row(space.grid)
    row = cell = pause_end = space.grid - 1
    while row > 0:
        word = np.int64(codes[(row * words + cell // CODES_IN_WORD) * lanes + lane])
        code = word >> 3 * (cell % CODES_IN_WORD) & 7
        if code == _PAUSE:
            cell -= 1
            continue
        warp[row * lanes + lane] = 0.5 * (cell + pause_end)
        if code == _FASTER:
            row -= 1
            warp[row * lanes + lane] = cell - 0.5
        row -= 1
        cell -= 2 if code == _SLOWER else 0 if code == _SKIP else 1
        pause_end = cell
    warp[lane] = 0
    warp[(space.grid - 1) * lanes + lane] = space.grid - 1


@helper
def _bridge_rests(space: Space, template: Pointer) -> None:
    """Where the template has no velocity, any path is as good as another, so the warp keeps an even pace."""
    warp = space.found
    before = 0
    for point in range(1, space.grid):
        moves = point == space.grid - 1
        for channel in range(space.channels):
            moves |= template[point * space.channels + channel] != 0
        if moves:
            pace = (warp[point] - warp[before]) / (point - before)
            for inner in range(before + 1, point):
                warp[inner] = fused(pace, inner - before, warp[before])
            before = point


@helper
def search(space: Space, template: Pointer, corridor: np.ndarray) -> Vector:
    """Put each lane's warp in `found`. Gives how far it falls short of a perfect match, from 0 to about 1."""
    grid, channels = space.grid, space.channels
    products = advance(space.rows, 4 * grid)
    for place in range(4 * grid):
        space.rows[place] = uniform(products, _UNREACHED)
    for top in range(0, grid, 4):
        for cell in range(grid):
            found = four_products(
                advance(template, top * channels), channels, advance(space.velocities, cell * channels)
            )
            for k in range(4):
                products[k * grid + cell] = found[k]
        for row in range(top, top + 4):
            _fill_row(space, row, advance(products, (row - top) * grid), corridor[row, 0], corridor[row, 1])
    for lane in range(lanes_of(template)):
        _trace(space, lane)
    _bridge_rests(space, template)
    smooth(space.found, grid, 1)
    return larger(1 - space.rows[grid - 1] / grid, 0)
