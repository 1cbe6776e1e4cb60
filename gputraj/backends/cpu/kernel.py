"""One thread's share of a pass: gather alignments into batches, run them, and record what was asked."""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.lanes import Batch, fill_matrices, pack_nodes, trace_matrices
from gputraj.backends.cpu.tiles import BAND, SHAPE_ROWS, SLOPE, TILE, Scratch
from gputraj.backends.cpu.wavefront import WIDEST_BLOCK, Pair, align_pair, plan_panels
from gputraj.support.compiled.exact import GROUP, LIMBS, add_difference, add_to_limbs, running_sums
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import VECTOR_BYTES, Pointer, advance, carve, lanes_of, pointer

START, LENGTH, LABEL, PLACE = range(4)
"""The columns of `members`. PLACE is the row of the outputs that belongs to the member."""

PARTS = 12
_BATCH_BYTES = 2**24
"""A batch whose nodes or direction bits need more than this runs one alignment at a time."""


class _Totals(NamedTuple):
    sums: Pointer  # [node][padded channel]
    counts: Pointer
    running: Pointer


@helper
def _add_path(totals: _Totals, pair: Pair, path: Pointer, node: int, gain: float, count: np.int64) -> None:
    """Add a trajectory's samples to the sums of the nodes that they are matched to."""
    width = (pair.channels + GROUP - 1) // GROUP * GROUP
    for channel in range(0, width, GROUP):
        running_sums(totals.running, advance(pair.samples, channel), pair.length, pair.channels, gain)
        for j in range(pair.size):
            start, stop = span(path, j, pair.size, pair.length)
            add_difference(advance(totals.sums, (node + j) * width + channel), totals.running, start, stop)
            if channel == 0:
                totals.counts[node + j] += (stop - start) * count


@jit
def plan_memory(length: int, size: int, channels: int, itemsize: int, traced: bool, starts: np.ndarray) -> int:
    """The bytes of working memory for alignments up to these sizes. `starts` gets the place of each part."""
    lanes, tiles, strips = VECTOR_BYTES // itemsize, size // TILE + 1, length // TILE + 1
    columns = max(min(tiles * TILE, _BATCH_BYTES // ((channels + 2) * VECTOR_BYTES)), WIDEST_BLOCK)
    panel_tiles = min(size // (lanes * TILE) + 1, WIDEST_BLOCK // TILE)
    sizes = (
        lanes * channels * VECTOR_BYTES,
        columns * (channels + 2) * VECTOR_BYTES,
        (columns + 1) * VECTOR_BYTES,
        (TILE + 1) * VECTOR_BYTES,
        traced * 4 * lanes * max(min(strips * tiles, _BATCH_BYTES // lanes), (strips + lanes) * panel_tiles),
        2 * TILE * lanes * 4,
        SHAPE_ROWS * lanes * 8,
        8 * lanes * 8,
        2 * lanes * itemsize,
        traced * max(lanes * columns, size) * 4,
        (length + 2 * TILE) * itemsize * (1 + traced * (size // (2 * TILE * lanes))),
        traced * (length + 1) * GROUP * 8,
    )
    total = 0
    for part in range(PARTS):
        starts[part] = total
        total += (sizes[part] + 63) // 64 * 64
    return total + 64


@helper
def _suits_lanes(batch: Batch, count: int, columns: int, channels: int, lanes: int, traced: bool, band: float) -> bool:
    """Whether a batch is quicker with a lane each than with one wavefront after another."""
    longest, steps = 0, 0
    for lane in range(count):
        block, panels = plan_panels(batch.size[lane], lanes, 1.0)
        steps += panels * (batch.length[lane] // TILE + lanes) * (block // TILE + 1)
        longest = max(longest, batch.length[lane])
    needed = max(columns * (channels + 2) * VECTOR_BYTES, traced * (longest + TILE) * columns * lanes // 4)
    steps *= 2 if band < 0.25 else 1  # a wavefront skips about half as much of what a narrow band excludes
    return needed <= _BATCH_BYTES and (longest // TILE + 1) * (columns // TILE) <= steps


@jit
def align_members(
    samples: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    records: np.ndarray,
    starts: np.ndarray,
    bands: np.ndarray,
    active: np.ndarray,
    copies: tuple[int, int, int],
    memory: np.ndarray,
    parts: np.ndarray,
    bounds: np.ndarray,
    costs: np.ndarray,
    paths: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    limbs: np.ndarray,
) -> None:
    """Align each member with its references copies[0] up to copies[1], out of copies[2].

    Members of like size should be neighbours. An empty `costs`, `paths` or `sums` is not wanted.
    Unless `bounds` is empty, it holds each member's least cost so far in each run of copies. Dearer alignments are
    then given up, and only the costs that are negative are worked out.
    """
    data, table, block = pointer(samples), pointer(records), pointer(memory)
    real, lanes, channels, width = data[0], lanes_of(data), samples.shape[1], records.shape[1]
    traced = paths.size > 0 or sums.size > 0
    scratch = Scratch(
        carve(block, parts[0], real),
        carve(block, parts[1], real),
        advance(carve(block, parts[2], real), lanes),
        carve(block, parts[3], real),
        carve(block, parts[4], np.uint32(0)),
        carve(block, parts[5], np.int32(0)),
        carve(block, parts[6], np.float64(0)),
    )
    fields = carve(block, parts[7], np.int64(0))
    batch = Batch(
        fields,
        advance(fields, lanes),
        advance(fields, 2 * lanes),
        advance(fields, 3 * lanes),
        advance(fields, 4 * lanes),
    )
    chosen, packed = advance(fields, 6 * lanes), advance(fields, 7 * lanes)
    lane_costs, lane_paths = carve(block, parts[8], real), carve(block, parts[9], np.int32(0))
    totals = _Totals(pointer(sums), pointer(counts), carve(block, parts[11], np.int64(0)))
    packed[0] = -1
    pruned = bounds.size > 0
    for copy in range(copies[0], copies[1]):
        member, run = 0, copy * bounds.shape[1] // copies[2]
        while member < members.shape[0]:
            count = 0
            while member < members.shape[0] and count < lanes:
                chosen[count] = member
                count += (
                    costs[members[member, PLACE], copy] < 0
                    if pruned
                    else active[members[member, LABEL] * copies[2] + copy]
                )
                member += 1
            if count == 0:
                break
            columns, stale = 0, False
            for lane in range(lanes):
                row = chosen[lane if lane < count else 0]
                reference = members[row, LABEL] * copies[2] + copy
                batch.start[lane], batch.length[lane] = members[row, START] * channels, members[row, LENGTH]
                batch.record[lane] = starts[reference] * width
                batch.size[lane] = starts[reference + 1] - starts[reference]
                scratch.shapes[BAND * lanes + lane] = bands[reference, 0]
                scratch.shapes[SLOPE * lanes + lane] = bands[reference, 1]
                columns = max(columns, (batch.size[lane] + TILE - 1) // TILE * TILE)
                lane_costs[lanes + lane] = bounds[members[row, PLACE], run] if pruned else 0
                stale |= packed[lane] != reference
                packed[lane] = reference
            together = _suits_lanes(batch, count, columns, channels, lanes, traced, bands[packed[0], 0])
            if together:
                if stale:
                    pack_nodes(scratch, batch, table, width, channels, columns)
                fill_matrices(scratch, batch, data, channels, columns, traced, pruned, lane_costs)
                if traced:
                    trace_matrices(scratch, batch, count, columns, lane_paths)
            for lane in range(count):
                row, reference, size = chosen[lane], packed[lane], batch.size[lane]
                pair = Pair(
                    advance(data, batch.start[lane]),
                    batch.length[lane],
                    advance(table, batch.record[lane]),
                    size,
                    width,
                    channels,
                    bands[reference, 0],
                    bands[reference, 1],
                )
                path = advance(lane_paths, (lane + 1) * columns - size if together else 0)
                if not together:
                    lane_costs[lane] = align_pair(scratch, pair, carve(block, parts[10], real), traced, path)
                if pruned and lane_costs[lane] < bounds[members[row, PLACE], run]:
                    bounds[members[row, PLACE], run] = lane_costs[lane]  # if threads race here, either value is a bound
                if costs.size:
                    costs[members[row, PLACE], copy] = lane_costs[lane]
                if paths.size:
                    for node in range(size):
                        paths[members[row, PLACE], node] = path[node]
                if sums.size:
                    label, weight = members[row, LABEL], weights[row]
                    count_term = np.int64(np.rint(weight * units[label, 1]))
                    _add_path(totals, pair, path, starts[reference], weight * units[label, 0], count_term)
                    add_to_limbs(advance(pointer(limbs), reference * LIMBS), weight * lane_costs[lane])
            if not together:
                packed[0] = -1
