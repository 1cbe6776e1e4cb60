"""Many alignments at once, one in each lane.

References are padded in front with infinite columns, so that all of them end in the last column.
"""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.staging import NOTED_TILES, STAGED_CHANNELS, Notes, stage
from gputraj.backends.cpu.sweeps import sweep
from gputraj.backends.cpu.tiles import (
    SPARE_STRIPS,
    TILE,
    Scratch,
    Strip,
    Tiles,
    set_ranges,
    set_shape,
)
from gputraj.support.compiled.bands import LIMIT_FIELDS, excludes_cells, read_limits
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, advance, any_at_most, fill, is_set, lanes_of, transpose
from gputraj.support.compiled.vectors import as_vectors

WHOLE, CORRIDOR, BOUNDED, WIDENED = np.arange(4)  # Numba would compile `fill_matrices` anew for each plain int
"""The tiles to cross: all that the band allows, those along the diagonal, or those within some lane's bound.

WIDENED is BOUNDED straight after CORRIDOR, whose tiles' own costs it may recall.
"""
SAMPLES, NODES = range(2)


class Lanes(NamedTuple):
    """A batch of alignments; each field has an entry a lane. Spare lanes repeat the first."""

    member: Pointer
    reference: Pointer
    start: Pointer  # of the trajectory, in numbers
    length: Pointer
    record: Pointer  # of the reference's first node, in numbers
    size: Pointer
    cursor: Pointer  # working space
    packed: Pointer  # not by lane: how many SAMPLES and NODES of each lane the scratch holds for the next sweep
    cost: Pointer
    last_cost: Pointer  # in an earlier pass, or infinite
    bound: Pointer  # when BOUNDED, a dearer cost comes out as infinite


class Matrices(NamedTuple):
    """What the lanes of a batch share."""

    samples: Pointer
    limits: Pointer
    channels: int
    columns: int
    traced: bool
    shared: bool  # whether their one reference is laid out once for all
    kept: bool  # whether the samples stay in the scratch for a later sweep, rather than give way to the next


@helper
def pack_nodes(scratch: Scratch, batch: Lanes, records: Pointer, width: int, matrices: Matrices) -> None:
    """Lay out each lane's reference."""
    lanes = lanes_of(records)
    nodes = scratch.nodes
    channels = matrices.channels
    columns = matrices.columns
    fields = channels + 2
    pad = columns - batch.size[0]
    batch.packed[NODES] = columns
    if matrices.shared:
        pack_lane(nodes, 1, advance(records, batch.record[0]), width, channels, -pad, columns)
        return
    for column in range(columns):
        record = advance(records, batch.record[0] + max(column - pad, 0) * width)
        for field in range(fields):
            fill(advance(nodes, (column * fields + field) * lanes), record[field])
        if column < pad:
            fill(advance(nodes, (column * fields + channels) * lanes), np.inf)
    for lane in range(1, lanes):
        if batch.record[lane] != batch.record[0]:
            own = advance(records, batch.record[lane])
            pack_lane(advance(nodes, lane), lanes, own, width, channels, batch.size[lane] - columns, columns)


@helper
def pack_lane(
    nodes: Pointer, lanes: int, records: Pointer, width: int, channels: int, first: int, columns: int
) -> None:
    """Lay out one lane's nodes from `first` on; those before node 0 cost infinity."""
    fields = channels + 2
    for column in range(columns):
        record = advance(records, max(first + column, 0) * width)
        for field in range(fields):
            nodes[(column * fields + field) * lanes] = record[field]
        if first + column < 0:
            nodes[(column * fields + channels) * lanes] = np.inf


@helper
def pack_samples(
    target: Pointer,
    samples: Pointer,
    starts: Pointer,
    lengths: Pointer,
    cursor: Pointer,
    i: int,
    count: int,
    channels: int,
) -> None:
    """Lay out `count` samples, from each lane's sample `i` on. Up to a square of numbers after them is overwritten.

    Past its end a lane reads its neighbour's samples; those rows are never used.
    """
    lanes = lanes_of(samples)
    for lane in range(lanes):
        cursor[lane] = starts[lane] + min(i, lengths[lane]) * channels
    for first in range(0, count * channels, lanes):
        transpose(advance(target, first * lanes), advance(samples, first), cursor)


class _Outline(NamedTuple):
    """How the lanes of a batch differ."""

    shortest: int
    longest: int
    last_start: int  # the last tile in which a lane's nodes begin
    banded: bool  # whether any has a band


@helper
def _set_out(scratch: Scratch, batch: Lanes, matrices: Matrices) -> _Outline:
    """Set the row above the matrices, and describe each lane's."""
    lanes = lanes_of(batch.cost)
    columns = matrices.columns
    for column in range(-1, columns):
        fill(advance(scratch.row, column * lanes), np.inf)
    fill(batch.cost, np.inf)
    shortest = batch.length[0]
    longest = 0
    widest_pad = 0
    banded = False
    for lane in range(lanes):
        pad = columns - batch.size[lane]
        shortest = min(shortest, batch.length[lane])
        longest = max(longest, batch.length[lane])
        widest_pad = max(widest_pad, pad)
        scratch.row[(pad - 1) * lanes + lane] = 0
        own = read_limits(advance(matrices.limits, batch.reference[lane] * LIMIT_FIELDS))
        set_shape(scratch, lane, batch.length[lane], batch.size[lane], own, 0, pad)
        banded |= excludes_cells(own)
    return _Outline(shortest, longest, widest_pad // TILE, banded)


@helper
def _enter_strip(scratch: Scratch, batch: Lanes, matrices: Matrices, i: int, first_tile: int) -> Pointer:
    """Set the edge left of a strip's first tile. Gives the strip's samples."""
    lanes = lanes_of(batch.cost)
    channels = matrices.channels
    count = TILE if channels * TILE >= 2 * lanes else lanes  # few channels need more samples to fill a square
    place = i if matrices.kept else i & (count - 1)
    samples = advance(scratch.samples, place * channels * lanes)
    if i & (count - 1) == 0 and i >= batch.packed[SAMPLES]:
        pack_samples(samples, matrices.samples, batch.start, batch.length, batch.cursor, i, count, channels)
        batch.packed[SAMPLES] = i + count if matrices.kept else 0
    corner = advance(scratch.row, (first_tile * TILE - 1) * lanes)
    as_vectors(scratch.edge)[0] = as_vectors(corner)[0]
    fill(corner, np.inf)
    for s in range(1, TILE + 1):
        fill(advance(scratch.edge, s * lanes), np.inf)
    return samples


@helper
def fill_matrices(scratch: Scratch, batch: Lanes, matrices: Matrices, extent: np.integer) -> int:
    """Find each lane's cost, and its direction bits if traced. The nodes must be packed. Gives the tiles crossed.

    When BOUNDED, a strip goes only as far as some lane stays within its bound. The cells that are left out, and the
    stale ones that stay in the row, are all beyond the bounds, so they change no cost or path that is within them.
    """
    lanes = lanes_of(batch.cost)
    row = scratch.row
    bounds = batch.bound
    tiles = matrices.columns // TILE
    traced = matrices.traced and extent != CORRIDOR
    bounded = extent in (BOUNDED, WIDENED)
    most_noted = NOTED_TILES if matrices.kept and extent in (CORRIDOR, WIDENED) else 0
    upcoming = advance(matrices.samples, TILE * matrices.channels + lanes)
    outline = _set_out(scratch, batch, matrices)
    last_start = outline.last_start
    crossed = 0
    # In the row above, only the tiles from `first` up to `live` are within some bound.
    first = 0
    live = last_start
    for strip in range((outline.longest + TILE - 1) // TILE):
        if is_set(scratch.stop):
            break
        i = strip * TILE
        reach = set_ranges(scratch, strip, tiles) if outline.banded else Tiles(0, 0, tiles, tiles)
        corridor_start = max(reach.start, i * tiles // outline.longest)
        corridor_stop = min(reach.stop, last_start + (i + TILE) * (tiles - last_start) // outline.shortest + 1)
        start = max(reach.start, first)
        stop = reach.stop
        if extent == CORRIDOR:
            start = corridor_start
            stop = corridor_stop
        elif bounded:
            stop = min(stop, max(live, start) + 1)
        notes = Notes(strip, corridor_start, min(corridor_stop, corridor_start + most_noted), extent == WIDENED)
        samples = _enter_strip(scratch, batch, matrices, i, start)
        bits = advance(scratch.bits, (SPARE_STRIPS + strip) * tiles * lanes if traced else 0)
        own = Strip(samples, bits, matrices.channels, matrices.shared, upcoming, batch.cursor)
        done = start
        while done < stop:
            part = Tiles(done, reach.clear_start, reach.clear_stop, stop)
            if matrices.shared and matrices.channels >= STAGED_CHANNELS:
                stage(scratch, own, part, notes)
            sweep(scratch, own, part, traced)
            done = stop
            if bounded and any_at_most(advance(scratch.edge, lanes), bounds):
                stop = min(stop + 1, reach.stop)
        crossed += done - start
        if i + TILE >= outline.shortest:
            for lane in range(lanes):
                if i < batch.length[lane] <= i + TILE:
                    cost = scratch.edge[(batch.length[lane] - i) * lanes + lane]
                    if done == tiles and (not bounded or cost <= bounds[lane]):
                        batch.cost[lane] = cost
                    bounds[lane] = -1
        if bounded:
            first = start
            live = done
            while first < live and not any_at_most(advance(row, first * TILE * lanes), bounds):
                first += 1
            while live > first and not any_at_most(advance(row, (live - 1) * TILE * lanes), bounds):
                live -= 1
            if live <= first:
                break
    return crossed
