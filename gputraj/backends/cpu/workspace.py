"""One thread's working memory: how large each part must be, and where it lies in one block of bytes."""

from typing import Any, NamedTuple

import numpy as np

from gputraj.backends.cpu.lanes import Lanes
from gputraj.backends.cpu.staging import NOTED_TILES, STAGED_CHANNELS
from gputraj.backends.cpu.sums import spare_bytes
from gputraj.backends.cpu.tiles import SHAPE_FIELDS, SPARE_STRIPS, TILE, Scratch, Sweeps
from gputraj.backends.cpu.wavefront import WIDEST_BLOCK, checkpoint_room
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import VECTOR_BYTES, Pointer, advance, carve, lanes_of

BATCH_BYTES = 2**24
"""Alignments whose nodes or direction bits would need more than this in the lanes run one at a time."""
_KEPT_BYTES = 2**20  # beyond this, a batch's samples would have left the cache before they were used again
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
    paths: Pointer  # [column + 1][lane], or the one path of a wavefront
    column: Pointer  # a wavefront's costs between two panels
    checkpoints: Pointer  # what it keeps of them for the way back
    spare: Pointer  # for adding one trajectory to the sums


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
    stage: int
    notes: int
    lane_integers: int
    lane_costs: int
    paths: int
    column: int
    checkpoints: int
    spare: int


def longest_traced_in_lanes(nodes: int, itemsize: int) -> int:
    """The most samples whose direction bits, against so many nodes, fit a batch."""
    lanes = VECTOR_BYTES // itemsize
    return 4 * BATCH_BYTES // (nodes * lanes)


@helper
def most_kept(extent: Extent) -> int:
    """The longest trajectories of a batch whose samples can stay in the scratch."""
    return min(extent.lane_length, _KEPT_BYTES // (extent.channels * VECTOR_BYTES))


@helper
def _measure(extent: Extent) -> _Parts:
    lanes = VECTOR_BYTES // extent.itemsize
    tiles = extent.nodes // TILE + 1
    node_bytes = (extent.channels + 2) * VECTOR_BYTES
    columns = max(min(tiles * TILE, BATCH_BYTES // node_bytes), WIDEST_BLOCK)
    bits = paths = checkpoints = spare = 0
    if extent.traced:
        # A tile has a 32-bit word in each lane.
        strip_bits = columns // TILE * lanes * 4
        batch_bits = min((extent.lane_length // TILE + 1) * strip_bits, BATCH_BYTES) + SPARE_STRIPS * strip_bits
        panel_tiles = min(extent.nodes // (lanes * TILE) + 1, WIDEST_BLOCK // TILE)
        panel_bits = (extent.length // TILE + 1 + lanes) * panel_tiles * lanes * 4
        bits = max(batch_bits, panel_bits)
        paths = max(lanes * (columns + 1), extent.nodes) * 4
        checkpoints = checkpoint_room(extent.length, extent.nodes, lanes, extent.band) * extent.itemsize
        spare = spare_bytes(extent.length, extent.nodes)
    stage = notes = 0
    if extent.channels >= STAGED_CHANNELS:
        stage = columns * TILE * VECTOR_BYTES
        notes = (most_kept(extent) + TILE) * NOTED_TILES * TILE * VECTOR_BYTES
    return _Parts(
        samples=((most_kept(extent) + lanes) * extent.channels + lanes) * VECTOR_BYTES,
        nodes=columns * node_bytes,
        row=(columns + 1) * VECTOR_BYTES,
        edge=(TILE + 1) * VECTOR_BYTES,
        bits=bits,
        ranges=2 * TILE * lanes * 4,
        shapes=SHAPE_FIELDS * lanes * 8,
        charges=VECTOR_BYTES,
        stage=stage,
        notes=notes,
        lane_integers=(7 * lanes + 2) * 8,
        lane_costs=3 * VECTOR_BYTES,
        paths=paths,
        column=(extent.length + 2 * TILE) * extent.itemsize,
        checkpoints=checkpoints,
        spare=spare,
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
def lay_out(memory: Pointer, extent: Extent, real: float, stop: Pointer, sweeps: Sweeps) -> Workspace:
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
    stage, free = _take(free, size.stage, real)
    notes, free = _take(free, size.notes, real)
    integers, free = _take(free, size.lane_integers, np.int64(0))
    costs, free = _take(free, size.lane_costs, real)
    paths, free = _take(free, size.paths, np.int32(0))
    column, free = _take(free, size.column, real)
    checkpoints, free = _take(free, size.checkpoints, real)
    spare, free = _take(free, size.spare, np.int64(0))
    count = lanes_of(samples)
    lanes = Lanes(
        member=integers,
        reference=advance(integers, count),
        start=advance(integers, 2 * count),
        length=advance(integers, 3 * count),
        record=advance(integers, 4 * count),
        size=advance(integers, 5 * count),
        cursor=advance(integers, 6 * count),
        packed=advance(integers, 7 * count),
        cost=costs,
        last_cost=advance(costs, count),
        bound=advance(costs, 2 * count),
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
        stage=stage,
        notes=notes,
        stop=stop,
        carried=extent.carried,
        sweeps=sweeps,
    )
    return Workspace(scratch, lanes, paths, advance(column, 1), checkpoints, spare)
