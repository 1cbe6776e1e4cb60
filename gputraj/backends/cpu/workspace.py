"""One thread's working memory: how large each part must be, and where it lies in one block of bytes."""

from typing import Any, NamedTuple

import numpy as np

from gputraj.backends.cpu.lanes import Lanes
from gputraj.backends.cpu.tiles import SHAPE_FIELDS, TILE, Scratch
from gputraj.backends.cpu.wavefront import WIDEST_BLOCK, checkpoint_room
from gputraj.support.compiled.exact import GROUP
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import VECTOR_BYTES, Pointer, advance, carve, lanes_of

BATCH_BYTES = 2**24
"""Alignments whose nodes or direction bits would need more than this in the lanes run one at a time."""
_LINE = 64  # each part starts on a cache line


class Extent(NamedTuple):
    """The largest alignments that the memory must hold."""

    length: int
    lane_length: int  # the longest trajectory that may be given a lane
    nodes: int
    band: float  # the widest
    channels: int
    itemsize: int
    traced: bool
    carried: int = 0
    charged: bool = False


class Workspace(NamedTuple):
    scratch: Scratch
    lanes: Lanes
    paths: Pointer  # [lane][column], or the one path of a wavefront
    entries: Pointer  # [column + 1][lane]: the same, while they are traced
    column: Pointer  # a wavefront's costs between two panels
    checkpoints: Pointer  # what it keeps of them for the way back
    running: Pointer  # the running sums of one trajectory


class _Parts(NamedTuple):
    """The bytes of each part. They are described where they are used: in `Scratch`, `Lanes` and `Workspace`."""

    samples: int
    nodes: int
    row: int
    edge: int
    bits: int
    ranges: int
    shapes: int
    charges: int
    lane_integers: int
    lane_costs: int
    paths: int
    entries: int
    column: int
    checkpoints: int
    running: int


def longest_traced_in_lanes(nodes: int, itemsize: int) -> int:
    """The most samples whose direction bits, against so many nodes, fit a batch."""
    lanes = VECTOR_BYTES // itemsize
    return 4 * BATCH_BYTES // (nodes * lanes)


@helper
def _measure(extent: Extent) -> _Parts:
    lanes = VECTOR_BYTES // extent.itemsize
    tiles = extent.nodes // TILE + 1
    node_bytes = (extent.channels + 2) * VECTOR_BYTES
    columns = max(min(tiles * TILE, BATCH_BYTES // node_bytes), WIDEST_BLOCK)
    bits = paths = entries = checkpoints = running = 0
    if extent.traced:
        # A tile has a 32-bit word in each lane.
        batch_bits = min((extent.lane_length // TILE + 1) * tiles * lanes * 4, BATCH_BYTES)
        panel_tiles = min(extent.nodes // (lanes * TILE) + 1, WIDEST_BLOCK // TILE)
        panel_bits = (extent.length // TILE + 1 + lanes) * panel_tiles * lanes * 4
        bits = max(batch_bits, panel_bits)
        paths = max(lanes * columns, extent.nodes) * 4
        entries = lanes * (columns + 1) * 4
        checkpoints = checkpoint_room(extent.length, extent.nodes, lanes, extent.band) * extent.itemsize
        running = (extent.length + 1) * GROUP * 8
    return _Parts(
        samples=lanes * extent.channels * VECTOR_BYTES,
        nodes=columns * node_bytes,
        row=(columns + 1) * VECTOR_BYTES,
        edge=(TILE + 1) * VECTOR_BYTES,
        bits=bits,
        ranges=2 * TILE * lanes * 4,
        shapes=SHAPE_FIELDS * lanes * 8,
        charges=VECTOR_BYTES,
        lane_integers=8 * lanes * 8,
        lane_costs=2 * VECTOR_BYTES,
        paths=paths,
        entries=entries,
        column=(extent.length + 2 * TILE) * extent.itemsize,
        checkpoints=checkpoints,
        running=running,
    )


@jit
def bytes_needed(extent: Extent) -> int:
    total = _LINE
    for size in _measure(extent):
        total += size + _LINE
    return total


@helper
def _take(free: Pointer, size: int, example: Any) -> tuple[Pointer, Pointer]:
    """The next part, as numbers of the example's type, and the free memory after it."""
    return carve(free, example), advance(carve(free, np.uint8(0)), size)


@helper
def lay_out(memory: Pointer, extent: Extent, real: float, stop: Pointer) -> Workspace:
    """Cut `bytes_needed(extent)` bytes into their parts. `real` is any number of the samples' type."""
    size = _measure(extent)
    samples, free = _take(memory, size.samples, real)
    nodes, free = _take(free, size.nodes, real)
    row, free = _take(free, size.row, real)
    edge, free = _take(free, size.edge, real)
    bits, free = _take(free, size.bits, np.uint32(0))
    ranges, free = _take(free, size.ranges, np.int32(0))
    shapes, free = _take(free, size.shapes, np.float64(0))
    charges, free = _take(free, size.charges, real)
    integers, free = _take(free, size.lane_integers, np.int64(0))
    costs, free = _take(free, size.lane_costs, real)
    paths, free = _take(free, size.paths, np.int32(0))
    entries, free = _take(free, size.entries, np.int32(0))
    column, free = _take(free, size.column, real)
    checkpoints, free = _take(free, size.checkpoints, real)
    running, free = _take(free, size.running, np.int64(0))
    count = lanes_of(samples)
    lanes = Lanes(
        member=integers,
        reference=advance(integers, count),
        start=advance(integers, 2 * count),
        length=advance(integers, 3 * count),
        record=advance(integers, 4 * count),
        size=advance(integers, 5 * count),
        cursor=advance(integers, 6 * count),
        cost=costs,
        bound=advance(costs, count),
    )
    # The row and the column each have an entry before their first.
    scratch = Scratch(
        samples=samples,
        nodes=nodes,
        row=advance(row, count),
        edge=edge,
        row_starts=row,  # these two are never touched, since the ends are not open
        edge_starts=edge,
        bits=bits,
        ranges=ranges,
        shapes=shapes,
        charges=charges,
        stop=stop,
        carried=extent.carried,
        charged=extent.charged,
    )
    return Workspace(scratch, lanes, paths, entries, advance(column, 1), checkpoints, running)
