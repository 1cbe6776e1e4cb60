"""Gauss-Newton steps that take the grid's error out of a warp. The template's `gains` hold all their algebra."""

import numpy as np

from gputraj.alignment.templates import Templates
from gputraj.backends.cpu.elastic.space import TINY, Space, four_products
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, advance, pointer
from gputraj.support.compiled.vectors import (
    Vector,
    VectorPointer,
    fused,
    gather,
    larger,
    root,
    rounded_down,
    smaller,
    uniform,
)

_STEPS = 4
_ROUGHEST = 1.5  # cells; a warp whose waves miss it by more has a pause or a skip, and keeps that detail
_SLOWEST, _FASTEST = 0.2, 3.0  # the slopes by which a step is scaled
_FARTHEST = 0.03  # of the cycle, RMS; a refinement that moves a warp farther has lost its way, and fades out


@helper
def _clipped(values: Vector, low: float, high: float) -> Vector:
    return smaller(larger(values, low), high)


@helper
def _multiply(matrix: Pointer, rows: int, columns: int, values: VectorPointer, out: VectorPointer) -> None:
    for top in range(0, rows, 4):
        found = four_products(advance(matrix, top * columns), columns, values)
        for k in range(4):
            out[top + k] = found[k]


@helper
def _make_valid(warp: VectorPointer, grid: int, corridor: np.ndarray, spare: VectorPointer) -> None:
    """Pin the ends, keep within the band, and level any stretch that runs backward."""
    highest = spare[0] = warp[0] = uniform(warp, 0)
    lowest = warp[grid - 1] = uniform(warp, grid - 1)
    for point in range(1, grid - 1):
        warp[point] = _clipped(warp[point], corridor[point, 0], corridor[point, 1])
        highest = spare[point] = larger(warp[point], highest)
    for point in range(grid - 2, 0, -1):
        lowest = smaller(warp[point], lowest)
        warp[point] = (spare[point] + lowest) * 0.5


@helper
def _read_aligned(space: Space, warp: VectorPointer) -> Vector:
    """Put the curve, read at the warp, in `velocities`. Gives its RMS radius."""
    grid, channels = space.grid, space.channels
    aligned = space.velocities
    for point in range(grid):
        before = smaller(rounded_down(warp[point]), grid - 2)
        share = warp[point] - before
        places = before * channels
        for channel in range(channels):
            low = gather(advance(space.curve, channel), places)
            high = gather(advance(space.curve, channels + channel), places)
            aligned[point * channels + channel] = fused(share, high - low, low)
    variance = uniform(warp, 0)
    for channel in range(channels):
        total = squares = uniform(warp, 0)
        for place in range(channel, grid * channels, channels):
            total = total + aligned[place]
            squares = fused(aligned[place], aligned[place], squares)
        variance = variance + (squares - total * total / grid)
    return root(larger(variance / grid, TINY))


@helper
def refine(space: Space, templates: Templates, template: int) -> None:
    """Improve the warps in `found`. A warp is `base` plus some sine waves, whose `sizes` are fitted."""
    grid, count = templates.waves.shape
    waves = pointer(templates.waves)
    projection = pointer(templates.projection)
    gains = advance(pointer(templates.gains), template * count * grid * space.channels)
    pulls = advance(pointer(templates.pulls), template * count * count)
    found = space.found
    base = space.rows
    warp = advance(base, grid)
    change = advance(base, 2 * grid)
    sizes = advance(base, 3 * grid)
    errors = advance(base, 4 * grid)
    pulled = advance(base, 5 * grid)

    for point in range(grid):
        base[point] = found[point] - point
    _multiply(projection, count, grid, base, sizes)
    _multiply(waves, grid, count, sizes, warp)
    roughness = uniform(base, 0)
    for point in range(grid):
        base[point] = base[point] - warp[point]
        roughness = larger(larger(base[point], 0 - base[point]), roughness)
    detail = _clipped(roughness / _ROUGHEST - 1, 0, 1)
    for point in range(grid):
        base[point] = fused(base[point], detail, point)

    for step in range(_STEPS + 1):
        _multiply(waves, grid, count, sizes, warp)
        for point in range(grid):
            warp[point] = warp[point] + base[point]
        _make_valid(warp, grid, templates.corridor, change)
        if step == _STEPS:
            break
        radius = _read_aligned(space, warp)
        _multiply(gains, count, grid * space.channels, space.velocities, errors)
        _multiply(waves, grid, count, errors, change)
        for point in range(1, grid - 1):
            slope = _clipped((warp[point + 1] - warp[point - 1]) * 0.5, _SLOWEST, _FASTEST)
            change[point] = change[point] * slope
        _multiply(projection, count, grid, change, errors)
        _multiply(pulls, count, count, sizes, pulled)
        for wave in range(count):
            sizes[wave] = sizes[wave] - (errors[wave] / radius + pulled[wave])

    squares = uniform(base, 0)
    for point in range(grid):
        moved = warp[point] - found[point]
        squares = fused(moved, moved, squares)
    kept = _clipped(2 - root(squares / grid) / (_FARTHEST * grid), 0, 1) * templates.trust[template]
    for point in range(grid):
        found[point] = fused(warp[point] - found[point], kept, found[point])
    _make_valid(found, grid, templates.corridor, change)  # rounding may have left a step backward
