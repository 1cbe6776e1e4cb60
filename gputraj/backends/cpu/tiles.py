"""The DTW_N recurrence for the CPU, on tiles of 4 samples by 4 nodes that stay in vector registers.

Every lane is a matrix of its own, or a part of one. kernels/recurrence.cu does the same operations in the
same order on each cell.
"""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros

from gputraj.support.compiled.bands import LIMIT_FIELDS, Limits, allowed, read_limits, sakoe_chiba
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import (
    REGISTER_BITS,
    Flags,
    Pointer,
    Value,
    Vectors,
    advance,
    carve,
    emit_aligned_stack,
    emit_prefetch,
    index,
    instruction,
    keep_rolled,
    lanes_of,
)

TILE = 4
SPARE_STRIPS = 3
"""Room before a batch's direction bits: its traceback reads so many strips above the one that it is in."""
_AT_ONCE = 2
"""Columns whose costs are summed together. The next two are then summed while the recurrence waits for its results."""
_STAGED_AT_ONCE = 4 if REGISTER_BITS == 512 else 2  # with 16 registers a whole tile would spill
_FIRST_SAMPLE, _LAST_SAMPLE, _LAST_NODE, _FIRST_COLUMN, _LIMITS = range(5)
SHAPE_FIELDS = _LIMITS + LIMIT_FIELDS


class Tiles(NamedTuple):
    """The tiles that a strip crosses. Those from `clear_start` up to `clear_stop` lie wholly inside the band."""

    start: int
    clear_start: int
    clear_stop: int
    stop: int


class Strip(NamedTuple):
    """TILE samples of each lane, and what they meet."""

    samples: Pointer  # [sample][channel][lane]
    bits: Pointer  # [tile][lane]: two bits a cell
    channels: int
    shared: bool  # whether all lanes have the same nodes, which then stand once
    upcoming: Pointer  # with shared nodes, each lane's next samples are fetched meanwhile, from its offset after this
    offsets: Pointer


class Sweeps(NamedTuple):
    """The addresses of the compiled sweeps that suit a task; see sweeps.py."""

    costs: int
    traced: int


class Variant(NamedTuple):
    """What a sweep is compiled for."""

    traced: bool = False
    charged: bool = False  # whether any lane may have a charge
    open_ends: bool = False  # it then carries the start of each cell's path
    shared: bool = False
    staged: bool = False  # whether the cells' own costs stand ready; see staging.py


class Scratch(NamedTuple):
    """One thread's working memory. The last index of each is the lane, unless it is shown."""

    samples: Pointer  # [sample][channel]
    nodes: Pointer  # [column][channel..., offset, weight]; there is no lane if they are shared
    row: Pointer  # [column]: the costs in the row above the strip; column -1 exists
    edge: Pointer  # [TILE + 1]: the costs in the column left of the sweep, from the row above downwards
    row_starts: Pointer  # with open ends: the sample at which the path to each cell of `row` started
    edge_starts: Pointer  # and of `edge`
    bits: Pointer  # [strip][tile]: two bits a cell
    ranges: Pointer  # [sample][first, last]: the columns that the band allows
    shapes: Pointer  # [lane][SHAPE_FIELDS], float64: what `set_ranges` needs to know
    charges: Pointer  # what a step off the diagonal costs
    stage: Pointer  # [column][sample]: a strip's own costs
    notes: Pointer  # [strip][column][sample]: those of the corridor
    stop: Pointer  # one byte, which another thread sets to have the work given up
    carried: int  # so many channels at the end take no part in the cost
    sweeps: Sweeps


class _Node(NamedTuple):
    """Emits loads of one column's record."""

    vectors: Vectors
    record: Value
    is_shared: bool  # by all lanes, so that it holds numbers rather than vectors

    @staticmethod
    def at(vectors: Vectors, nodes: Value, place: Value, is_shared: bool) -> "_Node":
        record = vectors.builder.gep(nodes, [place]) if is_shared else vectors.at(nodes, place)
        return _Node(vectors, record, is_shared)

    def load(self, field: Value) -> Value:
        builder = self.vectors.builder
        if self.is_shared:
            return self.vectors.splat(builder.load(builder.gep(self.record, [field])))
        return self.vectors.load(self.record, field)


class _Border:
    """A number for each cell above and left of some columns: their costs, or their paths' starts.

    `before` is the previous column and `after` the current one, each from the row above the strip downwards.
    """

    def __init__(self, vectors: Vectors, row: Value, edge: Value) -> None:
        self.vectors = vectors
        self.row = row
        self.edge = edge
        self.held = [cgutils.alloca_once_value(vectors.builder, vectors.load(edge, s)) for s in range(TILE + 1)]
        self.before: list[Value] = []
        self.after: list[Value] = []

    def open_column(self, column: Value) -> None:
        self.before = [self.vectors.builder.load(cell) for cell in self.held]
        self.after = [self.vectors.load(self.row, column)]

    def neighbours(self, s: int) -> tuple[Value, Value, Value]:
        """Of the strip's sample `s`: the diagonal, the previous node, and the previous sample."""
        return self.before[s], self.before[s + 1], self.after[s]

    def close_column(self, column: Value) -> None:
        self.vectors.store(self.after[-1], self.row, column)
        for value, cell in zip(self.after, self.held, strict=True):
            self.vectors.builder.store(value, cell)

    def store_edge(self) -> None:
        for s, cell in enumerate(self.held):
            self.vectors.store(self.vectors.builder.load(cell), self.edge, s)


def _emit_local_costs(
    vectors: Vectors,
    costs: Any,
    samples: Value,
    nodes: list[_Node],
    channels: Value,
    steering: Value,
    upcoming: list[Value],
) -> None:
    """costs[r][s] = offset of node r + its squared distance from sample s, in the steering channels.

    A strip's worth of numbers is fetched from each `upcoming` address meanwhile.
    """
    builder = vectors.builder
    rows = [vectors.at(samples, builder.mul(channels, index(s))) for s in range(TILE)]
    for node, column in zip(nodes, costs, strict=True):
        offset = node.load(channels)
        for cost in column:
            builder.store(offset, cost)
    builder.assume(builder.icmp_signed(">", steering, index(0)))
    with cgutils.for_range(builder, steering) as loop:
        for address in upcoming:
            emit_prefetch(builder, builder.gep(address, [builder.mul(loop.index, index(TILE))]))
        centres = [node.load(loop.index) for node in nodes]
        for s, row in enumerate(rows):
            value = vectors.load(row, loop.index)
            for centre, column in zip(centres, costs, strict=True):
                difference = builder.fsub(value, centre)
                builder.store(vectors.call("fma", difference, difference, builder.load(column[s])), column[s])
        body = builder.block
    if REGISTER_BITS < 512:
        keep_rolled(body.terminator)


def _emit_mask(vectors: Vectors, costs: Any, ranges: Value, first_column: Value) -> None:
    """Make the cells outside the band infinite."""
    builder = vectors.builder
    integers = vectors.integers(32)
    infinity = ir.Constant(vectors.real, [float("inf")] * vectors.lanes)
    for r, column in enumerate(costs):
        position = vectors.splat(builder.trunc(builder.add(first_column, index(r)), ir.IntType(32)))
        for s, cost in enumerate(column):
            low, high = (vectors.load(ranges, 2 * s + end, integers) for end in (0, 1))
            inside = builder.icmp_unsigned("<=", builder.sub(position, low), builder.sub(high, low))
            builder.store(builder.select(inside, builder.load(cost), infinity), cost)


def _emit_recurrence(
    costs: Any, weight: Value, charge: Value | None, totals: _Border, starts: _Border | None, flags: Flags
) -> None:
    """Work out one column. The flags are, per cell: dearer diagonal, dearer previous sample."""
    vectors = totals.vectors
    builder = vectors.builder
    for s, cost in enumerate(costs):
        diagonal, left, above = totals.neighbours(s)
        if charge is not None:  # LLVM adds it once to each cell, though two neighbours use the sum
            left = builder.fadd(left, charge)
            above = builder.fadd(above, charge)
        best = vectors.minimum(vectors.minimum(diagonal, left), above)
        flags.append_less(best, diagonal)
        flags.append_less(best, above)
        totals.after.append(vectors.call("fma", weight, builder.load(cost), best))
        if starts is not None:
            by_diagonal, by_left, by_above = starts.neighbours(s)
            aside = builder.select(builder.fcmp_ordered("<", best, above), by_left, by_above)
            starts.after.append(builder.select(builder.fcmp_ordered("<", best, diagonal), aside, by_diagonal))


def _variables(vectors: Vectors, columns: int) -> list[list[Value]]:
    """For the own costs of the columns that are summed together."""
    return [[cgutils.alloca_once(vectors.builder, vectors.real) for _ in range(TILE)] for _ in range(columns)]


def _upcoming(vectors: Vectors, strip: Strip, columns: list[Value]) -> list[Value]:
    """Every second column fetches for one lane. Asking for all of them at once would stall the processor."""
    builder = vectors.builder
    lanes = [builder.and_(builder.lshr(column, index(1)), index(vectors.lanes - 1)) for column in columns[::2]]
    return [builder.gep(strip.upcoming, [builder.load(builder.gep(strip.offsets, [lane]))]) for lane in lanes]


@instruction
def stage_tile(_: Any, scratch_type: Any, strip_type: Any, tile_type: Any) -> Any:
    """Put a tile's own costs on the stage."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        scratch = Scratch(*cgutils.unpack_tuple(builder, arguments[0]))
        strip = Strip(*cgutils.unpack_tuple(builder, arguments[1]))
        tile = arguments[2]
        vectors = Vectors(builder, strip_type[0].dtype)
        costs = _variables(vectors, _STAGED_AT_ONCE)
        record = builder.add(strip.channels, index(2))
        steering = builder.sub(strip.channels, scratch.carried)
        for part in range(0, TILE, _STAGED_AT_ONCE):
            columns = [builder.add(builder.mul(tile, index(TILE)), index(part + r)) for r in range(_STAGED_AT_ONCE)]
            nodes = [_Node.at(vectors, scratch.nodes, builder.mul(each, record), True) for each in columns]
            upcoming = _upcoming(vectors, strip, columns)
            _emit_local_costs(vectors, costs, strip.samples, nodes, strip.channels, steering, upcoming)
            for column, own in zip(columns, costs, strict=True):
                for s, cost in enumerate(own):
                    vectors.store(builder.load(cost), vectors.at(scratch.stage, builder.mul(column, index(TILE))), s)

    return types.void(scratch_type, strip_type, types.int64), emit


def _emit_staged_costs(vectors: Vectors, costs: Any, stage: Value, first_column: Value) -> None:
    builder = vectors.builder
    first = vectors.at(stage, builder.mul(first_column, index(TILE)))
    for place, cost in enumerate(chain(*costs)):
        builder.store(vectors.load(first, place), cost)


def emit_sweep(vectors: Vectors, scratch: Scratch, strip: Strip, tiles: Tiles, variant: Variant) -> None:
    """Take a strip of samples across some tiles."""
    builder = vectors.builder
    emit_aligned_stack(builder)
    totals = _Border(vectors, scratch.row, scratch.edge)
    starts = _Border(vectors, scratch.row_starts, scratch.edge_starts) if variant.open_ends else None
    borders = [border for border in (totals, starts) if border is not None]
    costs = _variables(vectors, _AT_ONCE)
    charge = vectors.load(scratch.charges) if variant.charged else None
    record = builder.add(strip.channels, index(2))
    steering = builder.sub(strip.channels, scratch.carried)
    with cgutils.for_range(builder, tiles.stop, start=tiles.start) as loop:
        early = builder.icmp_signed("<", loop.index, tiles.clear_start)
        late = builder.icmp_signed(">=", loop.index, tiles.clear_stop)
        flags = Flags(vectors)
        for part in range(0, TILE, _AT_ONCE):
            first = builder.add(builder.mul(loop.index, index(TILE)), index(part))
            columns = [builder.add(first, index(r)) for r in range(_AT_ONCE)]
            nodes = [_Node.at(vectors, scratch.nodes, builder.mul(each, record), variant.shared) for each in columns]
            if variant.staged:
                _emit_staged_costs(vectors, costs, scratch.stage, first)
            else:
                upcoming = _upcoming(vectors, strip, columns) if variant.shared and not variant.open_ends else []
                _emit_local_costs(vectors, costs, strip.samples, nodes, strip.channels, steering, upcoming)
            if not variant.open_ends:
                with builder.if_then(builder.or_(early, late), likely=False):
                    _emit_mask(vectors, costs, scratch.ranges, first)
            for column, node, own in zip(columns, nodes, costs, strict=True):
                for border in borders:
                    border.open_column(column)
                weight = node.load(builder.add(strip.channels, index(1)))
                _emit_recurrence(own, weight, charge, totals, starts, flags)
                for border in borders:
                    border.close_column(column)
            if variant.traced:  # after each part, or LLVM would put off the comparisons and spill their operands
                vectors.store(flags.word(), strip.bits, loop.index)
    for border in borders:
        border.store_edge()


@helper
def plain_strip(samples: Pointer, bits: Pointer, channels: int) -> Strip:
    """One for which nothing is fetched."""
    return Strip(samples, bits, channels, False, samples, carve(samples, np.int64(0)))


@helper
def set_shape(
    scratch: Scratch, lane: int, length: int, size: int, limits: Limits, first_sample: int, first_column: int
) -> None:
    """Describe a lane's matrix. Its strip 0 starts at `first_sample`, and its node 0 lies in `first_column`."""
    shape = advance(scratch.shapes, lane * SHAPE_FIELDS)
    shape[_FIRST_SAMPLE] = first_sample
    shape[_LAST_SAMPLE] = length - 1
    shape[_LAST_NODE] = size - 1
    shape[_FIRST_COLUMN] = first_column
    for field in range(LIMIT_FIELDS):
        shape[_LIMITS + field] = limits[field]
    scratch.charges[lane] = limits.charge


@helper
def _repeats_previous(shape: Pointer) -> bool:
    previous = advance(shape, -SHAPE_FIELDS)
    alike = True
    for field in range(SHAPE_FIELDS):
        alike &= shape[field] == previous[field]
    return alike


@helper
def set_ranges(scratch: Scratch, strip: int, tiles: int) -> Tiles:
    """Work out which columns each lane's band allows in a strip, and so which tiles to cross."""
    lanes = lanes_of(scratch.row)
    ranges = scratch.ranges
    for lane in range(lanes):
        shape = advance(scratch.shapes, lane * SHAPE_FIELDS)
        if lane > 0 and _repeats_previous(shape):  # neighbours often have one length, since they are sorted
            for end in range(2 * TILE):
                ranges[end * lanes + lane] = ranges[end * lanes + lane - 1]
            continue
        last_i = shape[_LAST_SAMPLE]
        last_j = shape[_LAST_NODE]
        limits = read_limits(advance(shape, _LIMITS))
        for s in range(TILE):
            i = min(max(shape[_FIRST_SAMPLE] + (strip * TILE + s), 0.0), last_i)
            if limits.slope > 0:
                low, high = allowed(i, last_i, last_j, limits)
            else:  # small enough to be inlined
                low, high = sakoe_chiba(i, last_i, last_j, limits.band)
            ranges[2 * s * lanes + lane] = np.int32(low + shape[_FIRST_COLUMN])
            ranges[(2 * s + 1) * lanes + lane] = np.int32(high + shape[_FIRST_COLUMN])
    start = clear_stop = tiles * TILE
    clear_start = stop = 0
    for lane in range(lanes):
        start = min(start, ranges[lane])
        clear_stop = min(clear_stop, ranges[lanes + lane] + 1)
        clear_start = max(clear_start, ranges[(2 * TILE - 2) * lanes + lane])
        stop = max(stop, ranges[(2 * TILE - 1) * lanes + lane])
    return Tiles(start >> 2, (clear_start + TILE - 1) >> 2, clear_stop >> 2, (stop >> 2) + 1)


@helper
def step_back(word: int, i: int, column: int) -> tuple[int, int, Any]:
    """Follow a path from a cell until it leaves its node or its tile.

    Gives the node's path entry (final once the node is left), and the next cell. A tie goes to the
    diagonal, then to the previous sample.
    """
    s = i & 3
    codes = np.int64(word) >> (30 - 8 * (column & 3) - 2 * s)
    leaves = (~(codes >> 1) | codes) & 0x55
    run = trailing_zeros(leaves | (4 << 2 * s)) >> 1
    left = np.int64(run <= s)
    diagonal = left & ~(codes >> (2 * run + 1))
    return 2 * (i - run) + diagonal, i - run - diagonal, column - left
