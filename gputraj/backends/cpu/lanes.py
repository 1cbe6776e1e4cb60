"""Many alignments at once, one in each lane.

References are padded in front with infinite columns, so that all of them end in the last column.
"""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.tiles import TILE, Scratch, Tiles, set_ranges, set_shape, step_back, sweep
from gputraj.support.compiled.bands import LIMIT_FIELDS, excludes_cells, read_limits
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, advance, any_at_most, fill, is_set, lanes_of, transpose


class Lanes(NamedTuple):
    """A batch of alignments; each field has an entry a lane. Spare lanes repeat the first."""

    member: Pointer
    reference: Pointer
    start: Pointer  # of the trajectory, in numbers
    length: Pointer
    record: Pointer  # of the reference's first node, in numbers
    size: Pointer
    cursor: Pointer  # working space: two entries a lane
    cost: Pointer
    bound: Pointer  # when pruning, a dearer cost comes out as infinite


@helper
def pack_nodes(scratch: Scratch, batch: Lanes, records: Pointer, width: int, channels: int, columns: int) -> None:
    """Lay out each lane's reference."""
    lanes = lanes_of(records)
    nodes = scratch.nodes
    fields = channels + 2
    pad = columns - batch.size[0]
    for column in range(columns):
        record = advance(records, batch.record[0] + max(column - pad, 0) * width)
        for field in range(fields):
            fill(advance(nodes, (column * fields + field) * lanes), record[field])
        if column < pad:
            fill(advance(nodes, (column * fields + channels) * lanes), np.inf)
    for lane in range(1, lanes):
        if batch.record[lane] != batch.record[0]:
            own = advance(records, batch.record[lane])
            pack_lane(advance(nodes, lane), own, width, channels, batch.size[lane] - columns, columns)


@helper
def pack_lane(nodes: Pointer, records: Pointer, width: int, channels: int, first: int, columns: int) -> None:
    """Lay out one lane's nodes from `first` on; those before node 0 cost infinity."""
    lanes = lanes_of(records)
    fields = channels + 2
    for column in range(columns):
        record = advance(records, max(first + column, 0) * width)
        for field in range(fields):
            nodes[(column * fields + field) * lanes] = record[field]
        if first + column < 0:
            nodes[(column * fields + channels) * lanes] = np.inf


@helper
def pack_samples(
    target: Pointer, samples: Pointer, starts: Pointer, lengths: Pointer, cursor: Pointer, i: int, channels: int
) -> None:
    """Lay out as many samples as there are lanes, from each lane's sample `i` on.

    Past its end a lane reads its neighbour's samples; those rows are never used.
    """
    lanes = lanes_of(samples)
    for lane in range(lanes):
        cursor[lane] = starts[lane] + min(i, lengths[lane]) * channels
    for block in range(channels):
        transpose(advance(target, block * lanes * lanes), advance(samples, block * lanes), cursor)


@helper
def _sweep_within(
    scratch: Scratch, samples: Pointer, channels: int, reach: Tiles, live: int, bounds: Pointer
) -> tuple[int, int]:
    """Take a strip only as far as some lane stays within its bound.

    Gives the first tile of its last row in which one does, and the tile that it stopped at.
    In the row above, none from tile `live` on did. Costs only grow along a path, so the cells that are left out, and
    the stale ones that stay in the row, change no cost that is within its bound.
    """
    lanes = lanes_of(samples)
    start = done = reach.start
    stop = min(max(live, start) + 2, reach.stop)
    while done < stop:
        sweep(scratch, samples, scratch.bits, channels, Tiles(done, reach.clear_start, reach.clear_stop, stop), False)
        done = stop
        if any_at_most(advance(scratch.edge, lanes), bounds):
            stop = min(stop + 2, reach.stop)
    while start < done and not any_at_most(advance(scratch.row, start * TILE * lanes), bounds):
        start += 1
    return start, done


@helper
def fill_matrices(
    scratch: Scratch,
    batch: Lanes,
    samples: Pointer,
    limits: Pointer,
    channels: int,
    columns: int,
    traced: bool,
    pruned: bool,
) -> None:
    """Find each lane's cost, and its direction bits if `traced`. The nodes must be packed."""
    lanes = lanes_of(samples)
    row = scratch.row
    tiles = columns // TILE
    for column in range(-1, columns):
        fill(advance(row, column * lanes), np.inf)
    shortest = batch.length[0]
    longest = 0
    banded = False
    costs = batch.cost
    bounds = batch.bound
    first = live = 0  # when pruning, only the tiles between these are still within some bound
    fill(costs, np.inf)
    for lane in range(lanes):
        shortest = min(shortest, batch.length[lane])
        longest = max(longest, batch.length[lane])
        row[(columns - batch.size[lane] - 1) * lanes + lane] = 0
        own = read_limits(advance(limits, batch.reference[lane] * LIMIT_FIELDS))
        set_shape(scratch, lane, batch.length[lane], batch.size[lane], own, 0, columns - batch.size[lane])
        live = max(live, (columns - batch.size[lane]) // TILE)
        banded |= excludes_cells(own)
    for strip in range((longest + TILE - 1) // TILE):
        if is_set(scratch.stop):
            return
        i = strip * TILE
        if i & (lanes - 1) == 0:
            pack_samples(scratch.samples, samples, batch.start, batch.length, batch.cursor, i, channels)
        reach = set_ranges(scratch, strip, tiles) if banded else Tiles(0, 0, tiles, tiles)
        reach = Tiles(max(reach.start, first), reach.clear_start, reach.clear_stop, reach.stop)
        corner = advance(row, (reach.start * TILE - 1) * lanes)
        for lane in range(lanes):
            scratch.edge[lane] = corner[lane]
        fill(corner, np.inf)
        for s in range(1, TILE + 1):
            fill(advance(scratch.edge, s * lanes), np.inf)
        strip_samples = advance(scratch.samples, (i & (lanes - 1)) * channels * lanes)
        if pruned:
            first, live = _sweep_within(scratch, strip_samples, channels, reach, live, bounds)
        else:
            bits = advance(scratch.bits, strip * tiles * lanes if traced else 0)
            sweep(scratch, strip_samples, bits, channels, reach, traced)
        if i + TILE >= shortest:
            for lane in range(lanes):
                if i < batch.length[lane] <= i + TILE:
                    cost = scratch.edge[(batch.length[lane] - i) * lanes + lane]
                    if not pruned or (live == tiles and cost <= bounds[lane]):
                        costs[lane] = cost
                    bounds[lane] = -1
        if pruned:
            while live > first and not any_at_most(advance(row, (live - 1) * TILE * lanes), bounds):
                live -= 1
            if live <= first:
                return


@helper
def trace_matrices(scratch: Scratch, batch: Lanes, count: int, columns: int, paths: Pointer) -> None:
    """Write each lane's path to paths[lane][column]. The lanes take turns, which hides the latency."""
    lanes = lanes_of(scratch.row)
    cursor = batch.cursor
    stride = columns // TILE * lanes
    for lane in range(count):
        cursor[2 * lane] = batch.length[lane] - 1
        cursor[2 * lane + 1] = columns - 1
    moving = True
    while moving:
        moving = False
        for lane in range(count):
            i = cursor[2 * lane]
            column = cursor[2 * lane + 1]
            if i >= 0:
                word = scratch.bits[(i >> 2) * stride + (column >> 2) * lanes + lane]
                entry, cursor[2 * lane], cursor[2 * lane + 1] = step_back(word, i, column)
                paths[lane * columns + column] = entry
                moving = True
