"""One alignment spread over the lanes, for few or long series.

The nodes are cut into panels, and a panel into one block a lane. Each lane runs a strip behind its left
neighbour and takes over its samples and its edge. Only the column between two panels is kept, so a path needs
direction bits for one panel at a time: the others are worked out again on the way back.
"""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.lanes import pack_lane
from gputraj.backends.cpu.sweeps import sweep
from gputraj.backends.cpu.tiles import TILE, Scratch, Tiles, plain_strip, set_ranges, set_shape, step_back
from gputraj.support.compiled.bands import Limits, allowed, excludes_cells
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, advance, fill, is_set, lanes_of, shift_in

WIDEST_BLOCK = 64
_NARROWEST_BLOCK = 2 * TILE


class Pair(NamedTuple):
    """One trajectory and one reference."""

    samples: Pointer
    length: int
    records: Pointer
    size: int
    width: int  # of a record
    channels: int
    limits: Limits


@helper
def plan_panels(size: int, lanes: int, band: float) -> tuple[int, int]:
    """The nodes in a block, and the number of panels. Narrow panels skip more of what a band excludes."""
    widest = WIDEST_BLOCK
    if band < 1:
        widest = min(max(int(band * size) // (2 * lanes * TILE) * TILE, _NARROWEST_BLOCK), WIDEST_BLOCK)
    panels = (size + widest * lanes - 1) // (widest * lanes)
    return (size + panels * lanes * TILE - 1) // (panels * lanes * TILE) * TILE, panels


@helper
def checkpoint_room(length: int, size: int, lanes: int, band: float) -> int:
    """The most numbers that `align_pair` keeps for the way back, for pairs up to these sizes and this band.

    Each panel but the last keeps the rows that it crosses. The diagonal's descent and the thinnest corridor take
    under two columns in all, and whole strips under `size` numbers. A band adds up to `2 * band` of a column to each
    panel; where it makes the panels narrow there are under `3 / band` of them, which is six columns.
    """
    height = length + 2 * TILE
    wide_panels = size // (WIDEST_BLOCK * lanes)
    most_panels = size // (_NARROWEST_BLOCK * lanes)
    in_band = int(wide_panels * height * min(2 * band, 1.0))
    return min(most_panels * height, in_band + 8 * height + size)


@helper
def _strips(pair: Pair, first: int, nodes: int, last: int) -> tuple[int, int]:
    """The first strip, and how many, in which the band meets so many nodes from `first` on, down to sample `last`."""
    last_i = float(pair.length - 1)
    last_j = float(pair.size - 1)
    top = int(allowed(float(max(first, 0)), last_j, last_i, pair.limits)[0]) // TILE
    bottom = int(allowed(float(first + nodes - 1), last_j, last_i, pair.limits)[1])
    return top, min(bottom, last) // TILE + 1 - top


@helper
def _fill_panel(scratch: Scratch, pair: Pair, first: int, block: int, last: int, column: Pointer, traced: bool) -> int:
    """Carry `column` across the panel that starts at node `first`, down to sample `last`.

    Gives the strip that it started from.
    """
    lanes = lanes_of(column)
    channels = pair.channels
    tiles = block // TILE
    top, strips = _strips(pair, first, block * lanes, last)
    for lane in range(lanes):
        nodes = advance(scratch.nodes, lane)
        pack_lane(nodes, lanes, pair.records, pair.width, channels, first + lane * block, block)
        set_shape(scratch, lane, pair.length, pair.size, pair.limits, -lane * TILE, -first - lane * block)
    for position in range(block):
        fill(advance(scratch.row, position * lanes), np.inf)
    for s in range(TILE + 1):
        fill(advance(scratch.edge, s * lanes), np.inf)
    for value in range(TILE * channels):
        fill(advance(scratch.samples, value * lanes), 0.0)
    opening_lane = -first // block
    for step in range(strips + lanes - 1):
        if is_set(scratch.stop):
            break
        i = (top + min(step, strips - 1)) * TILE
        for value in range(TILE * channels):
            shift_in(advance(scratch.samples, value * lanes), pair.samples[i * channels + value])
        for s in range(TILE + 1):
            shift_in(advance(scratch.edge, s * lanes), column[i + s - 1])
        if step == opening_lane:
            place = -first - step * block
            corner = advance(scratch.row, (place - 1) * lanes) if place else scratch.edge
            corner[step] = 0
        reach = Tiles(0, 0, tiles, tiles)
        if excludes_cells(pair.limits):
            inside = set_ranges(scratch, top + step, tiles)
            reach = Tiles(0, inside.clear_start, inside.clear_stop, tiles)
        bits = advance(scratch.bits, step * tiles * lanes if traced else 0)
        sweep(scratch, plain_strip(scratch.samples, bits, channels), reach, traced)
        if step >= lanes - 1:
            for s in range(TILE):
                column[(top + step - lanes + 1) * TILE + s] = scratch.edge[(s + 2) * lanes - 1]
    column[top * TILE - 1] = np.inf
    return top


@helper
def align_pair(
    scratch: Scratch, pair: Pair, column: Pointer, checkpoints: Pointer, traced: bool, path: Pointer
) -> float:
    """The cost of one pair, and its path if `traced`. `column` has room for length + 2 TILE numbers, from -1 on."""
    lanes = lanes_of(column)
    block, panels = plan_panels(pair.size, lanes, pair.limits.band)
    span = block * lanes
    pad = panels * span - pair.size
    last = pair.length - 1
    for sample in range(-1, pair.length + 2 * TILE - 1):
        column[sample] = np.inf
    top = kept = 0
    for panel in range(pad // span, panels):
        first = panel * span - pad
        final = panel == panels - 1
        if traced and not final:
            top, strips = _strips(pair, first, span, last)
            for position in range(strips * TILE + 1):
                checkpoints[kept + position] = column[top * TILE - 1 + position]
            kept += strips * TILE + 1
        top = _fill_panel(scratch, pair, first, block, last, column, traced and final)
        if is_set(scratch.stop):
            return column[last]
    cost = column[last]
    i = last
    node = pair.size - 1
    while traced and node >= 0:
        panel = (node + pad) // span
        first = panel * span - pad
        if panel < panels - 1:
            top, strips = _strips(pair, first, span, last)
            kept -= strips * TILE + 1
            _fill_panel(scratch, pair, first, block, i, advance(checkpoints, kept + 1 - top * TILE), traced)
            if is_set(scratch.stop):
                break
        for lane in range(lanes - 1, -1, -1):
            start = first + lane * block
            while node >= max(start, 0):
                tile = ((i >> 2) - top + lane) * (block // TILE) + ((node - start) >> 2)
                entry, i, position = step_back(scratch.bits[tile * lanes + lane], i, node - start)
                path[node] = entry
                node = start + position
    return cost
