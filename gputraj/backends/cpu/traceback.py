"""From the direction bits of a batch to its paths, for all lanes at once."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from gputraj.backends.cpu.lanes import Lanes
from gputraj.backends.cpu.tiles import SPARE_STRIPS, TILE, Scratch
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, Value, Vectors, advance, index, instruction, lanes_of

_WINDOW = (SPARE_STRIPS + 1) * TILE
"""The samples whose direction bits, in one column, fill a word. The last of them has the lowest two bits."""


class _Words:
    """Emits the steps of a path through a window. The sample at which it stands is a word with one bit set."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self.builder = vectors.builder
        self.kind = vectors.integers(32)

    def every(self, number: int) -> Value:
        return self.kind([number] * self.vectors.lanes)

    def is_set(self, words: Value) -> Value:
        return self.builder.icmp_unsigned("!=", words, self.every(0))

    def place_of(self, bit: Value) -> Value:
        """How far up the one set bit is: its exponent as a float."""
        builder = self.builder
        real = builder.sitofp(bit, ir.VectorType(ir.FloatType(), self.vectors.lanes))
        return builder.sub(builder.lshr(builder.bitcast(real, self.kind), self.every(23)), self.every(127))

    def window(self, tiles: list[Value], column: int) -> Value:
        """One column's bytes of some tiles, each of which lies above the one before."""
        builder = self.builder
        codes = self.every(0)
        for place, tile in enumerate(tiles):
            own = builder.and_(builder.lshr(tile, self.every(24 - 8 * column)), self.every(0xFF))
            codes = builder.or_(codes, builder.shl(own, self.every(8 * place)))
        return codes

    def climb(self, codes: Value, sample: Value) -> tuple[Value, Value]:
        """The sample at which a path leaves a column, or 0 if that is past the window; and whether it goes diagonally.

        A carry runs through the samples from which the path goes to the previous one.
        """
        builder = self.builder
        dearer_diagonal = builder.lshr(codes, self.every(1))
        climbs = builder.and_(builder.and_(dearer_diagonal, builder.not_(codes)), self.every(0x55555555))
        climbs = builder.or_(climbs, builder.shl(climbs, self.every(1)))
        reached = builder.and_(builder.add(climbs, sample), builder.not_(climbs))
        return reached, self.is_set(builder.and_(reached, builder.not_(dearer_diagonal)))


@instruction
def _leave_tile(_: Any, like: Any, bits: Any, stride: Any, samples: Any, entries: Any) -> Any:
    """Take each lane's path through a tile's columns, from the sample at which it stands. A lane under 0 has arrived.

    `bits` are those of the tile in the first strip, and `like` points to numbers of the lanes' precision.
    """

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        _, first_strip, step, cursors, out = arguments
        vectors = Vectors(builder, like.dtype)
        words = _Words(vectors)
        every = words.every
        above = [builder.gep(first_strip, [builder.mul(step, index(-k))]) for k in range(SPARE_STRIPS + 1)]
        steps = vectors.splat(builder.trunc(step, words.kind.element))
        cursor = cgutils.alloca_once_value(builder, vectors.load(cursors, 0, words.kind))
        columns = cgutils.alloca_once_value(builder, every(TILE - 1))
        found = [cgutils.alloca_once_value(builder, every(0)) for _ in range(TILE)]
        again = builder.append_basic_block("again")
        done = builder.append_basic_block("done")
        builder.branch(again)

        builder.position_at_end(again)
        i = builder.load(cursor)
        column = builder.load(columns)
        under_way = builder.icmp_signed(">=", i, every(0))
        strips = builder.lshr(builder.select(under_way, i, every(0)), every(2))
        places = builder.add(builder.mul(strips, steps), words.kind(list(range(vectors.lanes))))
        tiles = [vectors.gather(strip, places) for strip in above]
        last = builder.or_(i, every(TILE - 1))  # of the window
        sample = builder.shl(every(1), builder.shl(builder.sub(last, i), every(1)))
        for r in reversed(range(TILE)):
            here = builder.icmp_signed("==", column, every(r))
            reached, diagonal = words.climb(words.window(tiles, r), sample)
            entry = builder.sub(builder.shl(last, every(1)), words.place_of(reached))
            entry = builder.add(entry, builder.zext(diagonal, words.kind))
            builder.store(builder.select(here, entry, builder.load(found[r])), found[r])
            sample = builder.select(here, builder.select(diagonal, builder.shl(reached, every(2)), reached), sample)
            column = builder.select(builder.and_(here, words.is_set(reached)), every(r - 1), column)
        climbed = builder.select(words.is_set(sample), builder.lshr(words.place_of(sample), every(1)), every(_WINDOW))
        i = builder.select(under_way, builder.sub(last, climbed), i)
        builder.store(i, cursor)
        builder.store(column, columns)
        staying = builder.icmp_signed(">=", builder.or_(i, column), every(0))
        flags = builder.bitcast(staying, ir.IntType(vectors.lanes))
        builder.cbranch(builder.icmp_unsigned("!=", flags, flags.type(0)), again, done)

        builder.position_at_end(done)
        vectors.store(builder.load(cursor), cursors)
        for r, entry in enumerate(found):
            vectors.store(builder.load(entry), out, r)

    return types.void(like, bits, types.int64, samples, entries), emit


@helper
def trace_matrices(scratch: Scratch, batch: Lanes, columns: int, paths: Pointer) -> None:
    """Write each lane's path to paths[column][lane]. There must be room for one column more."""
    lanes = lanes_of(scratch.row)
    samples = advance(paths, columns * lanes)
    tiles = columns // TILE
    for lane in range(lanes):
        samples[lane] = batch.length[lane] - 1
    for tile in range(tiles - 1, -1, -1):
        bits = advance(scratch.bits, (SPARE_STRIPS * tiles + tile) * lanes)
        _leave_tile(scratch.row, bits, tiles * lanes, samples, advance(paths, tile * TILE * lanes))
