"""One alignment spread over the lanes, for few or long series.

The nodes are cut into panels, and a panel into one block a lane. Each lane runs a strip behind its left
neighbour and takes over its samples and its edge. Only the column between two panels is kept, so a path needs
direction bits for one panel at a time: the others are worked out again on the way back.
"""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.lanes import pack_lane
from gputraj.backends.cpu.tiles import (
    BAND,
    FIRST_COLUMN,
    LAST_NODE,
    LAST_SAMPLE,
    SAMPLE,
    SLOPE,
    TILE,
    Scratch,
    set_limits,
    step_back,
    sweep,
)
from gputraj.support.compiled.bands import allowed
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, advance, fill, lanes_of, shift_in

WIDEST_BLOCK = 64


class Pair(NamedTuple):
    samples: Pointer
    length: int
    records: Pointer
    size: int
    width: int
    channels: int
    band: float
    slope: float


@helper
def plan_panels(size: int, lanes: int, band: float) -> tuple[int, int]:
    """The nodes in a block, and the number of panels. Narrow panels skip more of what a band excludes."""
    widest = min(max(int(band * size) // (2 * lanes * TILE), 2) * TILE, WIDEST_BLOCK) if band < 1 else WIDEST_BLOCK
    panels = (size + widest * lanes - 1) // (widest * lanes)
    return (size + panels * lanes * TILE - 1) // (panels * lanes * TILE) * TILE, panels


@helper
def _fill_panel(scratch: Scratch, pair: Pair, first: int, block: int, last: int, column: Pointer, traced: bool) -> int:
    """Carry `column` across the panel that starts at node `first`, down to sample `last`.

    Gives the strip that it started from.
    """
    lanes, channels, tiles, shapes = lanes_of(column), pair.channels, block // TILE, scratch.shapes
    last_i, last_j = float(pair.length - 1), float(pair.size - 1)
    top = int(allowed(float(max(first, 0)), last_j, last_i, pair.band, pair.slope)[0]) // TILE
    bottom = int(allowed(float(first + block * lanes - 1), last_j, last_i, pair.band, pair.slope)[1])
    strips = min(bottom, last) // TILE + 1 - top
    for lane in range(lanes):
        pack_lane(advance(scratch.nodes, lane), pair.records, pair.width, channels, first + lane * block, block)
        shapes[SAMPLE * lanes + lane] = -lane * TILE
        shapes[LAST_SAMPLE * lanes + lane], shapes[LAST_NODE * lanes + lane] = last_i, last_j
        shapes[FIRST_COLUMN * lanes + lane] = -first - lane * block
        shapes[BAND * lanes + lane], shapes[SLOPE * lanes + lane] = pair.band, pair.slope
    for position in range(block):
        fill(advance(scratch.row, position * lanes), np.inf)
    for s in range(TILE + 1):
        fill(advance(scratch.edge, s * lanes), np.inf)
    for value in range(TILE * channels):
        fill(advance(scratch.samples, value * lanes), 0.0)
    opening_lane = -first // block
    for step in range(strips + lanes - 1):
        i = (top + min(step, strips - 1)) * TILE
        for value in range(TILE * channels):
            shift_in(advance(scratch.samples, value * lanes), pair.samples[i * channels + value])
        for s in range(TILE + 1):
            shift_in(advance(scratch.edge, s * lanes), column[i + s - 1])
        if step == opening_lane:
            place = -first - step * block
            corner = advance(scratch.row, (place - 1) * lanes) if place else scratch.edge
            corner[step] = 0
        clear = (0, 0, tiles, tiles)
        if pair.band < 1 or pair.slope > 0:
            clear = set_limits(scratch, top + step, tiles)
        bits = advance(scratch.bits, traced * step * tiles * lanes)
        sweep(scratch, scratch.samples, bits, channels, (0, clear[1], clear[2], tiles), traced)
        if step >= lanes - 1:
            for s in range(TILE):
                column[(top + step - lanes + 1) * TILE + s] = scratch.edge[(s + 2) * lanes - 1]
    column[top * TILE - 1] = np.inf
    return top


@helper
def align_pair(scratch: Scratch, pair: Pair, columns: Pointer, traced: bool, path: Pointer) -> float:
    """The cost of one pair, and its path if `traced`.

    `columns` has room for length + 2 TILE numbers, times the number of panels if `traced`.
    """
    lanes = lanes_of(columns)
    block, panels = plan_panels(pair.size, lanes, pair.band)
    height, span = pair.length + 2 * TILE, block * lanes
    pad = panels * span - pair.size
    for position in range(height):
        columns[position] = np.inf
    column, i, top = advance(columns, 1), pair.length - 1, 0
    for panel in range(panels):
        final = panel == panels - 1
        if traced and not final:
            for position in range(height):
                columns[(panel + 1) * height + position] = columns[position]
        if (panel + 1) * span > pad:
            top = _fill_panel(scratch, pair, panel * span - pad, block, i, column, traced and final)
    cost, node = column[i], pair.size - 1
    while traced and node >= 0:
        panel = (node + pad) // span
        first = panel * span - pad
        if panel < panels - 1:
            top = _fill_panel(scratch, pair, first, block, i, advance(column, (panel + 1) * height), traced)
        for lane in range(lanes - 1, -1, -1):
            start = first + lane * block
            while node >= max(start, 0):
                tile = ((i >> 2) - top + lane) * (block // TILE) + ((node - start) >> 2)
                entry, i, position = step_back(scratch.bits[tile * lanes + lane], i, node - start)
                path[node] = entry
                node = start + position
    return cost
