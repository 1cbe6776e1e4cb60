"""From the direction bits of a batch to its paths, for all lanes at once."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from gputraj.backends.cpu.lanes import Lanes
from gputraj.backends.cpu.tiles import TILE, Scratch
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, Value, Vectors, advance, instruction, lanes_of


def _emit_step_back(vectors: Vectors, words: Value, i: Value, column: Value) -> tuple[Value, Value, Value]:
    """`tiles.step_back` in every lane. Gives the path entries, the next samples, and which lanes left their node."""
    builder = vectors.builder

    def every(number: int) -> Value:
        return i.type([number] * vectors.lanes)

    s = builder.and_(i, every(TILE - 1))
    twice = builder.add(s, s)
    first_bit = builder.sub(every(30), builder.shl(builder.and_(column, every(TILE - 1)), every(3)))
    codes = builder.lshr(words, builder.sub(first_bit, twice))
    leaves = builder.and_(builder.or_(builder.not_(builder.lshr(codes, every(1))), codes), every(0x55))
    ends = builder.or_(leaves, builder.shl(every(4), twice))
    skipped = vectors.call("ctpop", builder.and_(builder.not_(ends), builder.sub(ends, every(1))))
    run = builder.lshr(skipped, every(1))
    left = builder.icmp_signed("<=", run, s)
    dearer_diagonal = builder.lshr(codes, builder.add(skipped, every(1)))
    diagonal = builder.and_(builder.not_(dearer_diagonal), builder.zext(left, i.type))
    reached = builder.sub(i, run)
    return builder.add(builder.add(reached, reached), diagonal), builder.sub(reached, diagonal), left


@instruction
def _leave_column(_: Any, like: Any, bits: Any, stride: Any, column: Any, samples: Any, entries: Any) -> Any:
    """Take each lane's path out of a column, from the sample at which it stands. A lane under 0 has arrived.

    `bits` are those of the column's tile in the first strip, and `like` points to numbers of the lanes' precision.
    """

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        _, words, step, position, cursors, out = arguments
        vectors = Vectors(builder, like.dtype)
        kind = vectors.integers(32)
        step = vectors.splat(builder.trunc(step, kind.element))
        position = vectors.splat(builder.trunc(position, kind.element))
        start = vectors.load(cursors, 0, kind)
        cursor = cgutils.alloca_once_value(builder, start)
        entry = cgutils.alloca_once_value(builder, kind(None))
        pending = cgutils.alloca_once_value(builder, builder.icmp_signed(">=", start, kind(None)))
        again = builder.append_basic_block("again")
        done = builder.append_basic_block("done")
        builder.branch(again)

        builder.position_at_end(again)
        i = builder.load(cursor)
        moving = builder.load(pending)
        strips = builder.lshr(builder.select(moving, i, kind(None)), kind([2] * vectors.lanes))
        places = builder.add(builder.mul(strips, step), kind(list(range(vectors.lanes))))
        found, after, left = _emit_step_back(vectors, vectors.gather(words, places), i, position)
        builder.store(builder.select(moving, found, builder.load(entry)), entry)
        builder.store(builder.select(moving, after, i), cursor)
        staying = builder.and_(builder.and_(moving, builder.not_(left)), builder.icmp_signed(">=", after, kind(None)))
        builder.store(staying, pending)
        flags = builder.bitcast(staying, ir.IntType(vectors.lanes))
        builder.cbranch(builder.icmp_unsigned("!=", flags, flags.type(0)), again, done)

        builder.position_at_end(done)
        vectors.store(builder.load(cursor), cursors)
        vectors.store(builder.load(entry), out)

    return types.void(like, bits, types.int64, types.int64, samples, entries), emit


@helper
def trace_matrices(scratch: Scratch, batch: Lanes, count: int, columns: int, entries: Pointer, paths: Pointer) -> None:
    """Write each lane's path to paths[lane][column], by way of entries[column][lane]."""
    lanes = lanes_of(scratch.row)
    samples = advance(entries, columns * lanes)
    stride = columns // TILE * lanes
    for lane in range(lanes):
        samples[lane] = batch.length[lane] - 1
    for column in range(columns - 1, -1, -1):
        bits = advance(scratch.bits, column // TILE * lanes)
        _leave_column(scratch.row, bits, stride, column, samples, advance(entries, column * lanes))
    for lane in range(count):
        for column in range(columns):
            paths[lane * columns + column] = entries[column * lanes + lane]
