"""Explicit LLVM vectors and raw pointers for Numba, whose own vectoriser stops at 256 bits."""

import os
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from gputraj.support import checks

Pointer = Any
"""Inside compiled code: the address of a number, indexed with no checks."""
Value = Any
"""An LLVM value."""


def _register_bits() -> int:
    """The processor's, unless GPUTRAJ_VECTOR_BITS asks for the code of another, which any processor can run."""
    if forced := os.environ.get("GPUTRAJ_VECTOR_BITS"):
        return int(checks.one_of("GPUTRAJ_VECTOR_BITS", forced, ("128", "256", "512")))
    features = numba.config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    if "+avx512f" in features:
        return 512
    return 256 if "+avx" in features else 128


REGISTER_BITS = _register_bits()
VECTOR_BYTES = 64 if REGISTER_BITS == 512 else 32
"""The width of our vectors. LLVM splits them where registers are narrower."""


def index(number: int) -> Value:
    return ir.Constant(ir.IntType(64), number)


class Vectors:
    """Emits operations on vectors of one scalar type."""

    def __init__(self, builder: ir.IRBuilder, scalar: types.Float, lanes: int | None = None) -> None:
        self.builder = builder
        self.bits = scalar.bitwidth
        self.lanes = lanes or VECTOR_BYTES * 8 // self.bits
        self.real = ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes)
        self.integer = self.integers(self.bits)

    def integers(self, bits: int) -> ir.VectorType:
        return ir.VectorType(ir.IntType(bits), self.lanes)

    def at(self, pointer: Value, vectors: Value | int) -> Value:
        """The address so many whole vectors further on."""
        count = index(vectors) if isinstance(vectors, int) else vectors
        return self.builder.gep(pointer, [self.builder.mul(count, index(self.lanes))])

    def load(self, pointer: Value, vectors: Value | int = 0, kind: ir.VectorType | None = None) -> Value:
        address = self.builder.bitcast(self.at(pointer, vectors), (kind or self.real).as_pointer())
        return self.builder.load(address, align=4)

    def store(self, value: Value, pointer: Value, vectors: Value | int = 0) -> None:
        self.builder.store(value, self.builder.bitcast(self.at(pointer, vectors), value.type.as_pointer()), 4)

    def shuffle(self, first: Value, second: Value, picks: Sequence[int]) -> Value:
        return self.builder.shuffle_vector(first, second, ir.Constant(self.integers(32), list(picks)))

    def splat(self, scalar: Value) -> Value:
        blank = ir.Constant(ir.VectorType(scalar.type, self.lanes), None)
        return self.shuffle(self.builder.insert_element(blank, scalar, index(0)), blank, [0] * self.lanes)

    def call(self, name: str, *arguments: Value) -> Value:
        """An LLVM intrinsic whose arguments and result have one type."""
        kind = arguments[0].type
        suffix = (
            f"v{self.lanes}{'f' if kind == self.real else 'i'}{self.bits if kind == self.real else kind.element.width}"
        )
        signature = ir.FunctionType(kind, [kind] * len(arguments))
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return self.builder.call(function, arguments)

    def gather(self, pointer: Value, places: Value) -> Value:
        """The 32-bit integers at a vector of places."""
        builder = self.builder
        found = self.integers(32)(None)
        for lane in map(index, range(self.lanes)):
            place = builder.zext(builder.extract_element(places, lane), ir.IntType(64))
            found = builder.insert_element(found, builder.load(builder.gep(pointer, [place])), lane)
        return found

    def minimum(self, first: Value, second: Value) -> Value:
        return self.builder.select(self.builder.fcmp_ordered("<", first, second), first, second)


class Flags:
    """Gathers 32 comparisons into a word for each lane, the first in its top bit."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self.builder = vectors.builder
        self.count = 0
        self.halves = [vectors.integer(None)] * 2

    def append_less(self, first: Value, second: Value) -> None:
        vectors = self.vectors
        builder = self.builder
        half = self.count // 16  # two chains of instructions, which run side by side
        self.count += 1
        # Floats of 0 or more order as their bits do.
        first, second = (builder.bitcast(value, vectors.integer) for value in (first, second))
        if REGISTER_BITS == 512:  # a funnel shift takes in the sign
            difference = builder.sub(first, second)
            self.halves[half] = vectors.call(
                "fshl", self.halves[half], difference, vectors.integer([1] * vectors.lanes)
            )
            return
        # The rounded mean of 16-bit words is one instruction, and shifts a mask in from the top.
        narrow, wide = (ir.VectorType(ir.IntType(bits), VECTOR_BYTES // 2) for bits in (16, 32))
        less = builder.sext(builder.icmp_signed("<", first, second), vectors.integer)
        total = builder.add(*(builder.zext(builder.bitcast(each, narrow), wide) for each in (self.halves[half], less)))
        one = wide([1] * wide.count)
        self.halves[half] = builder.bitcast(
            builder.trunc(builder.lshr(builder.add(total, one), one), narrow), vectors.integer
        )

    def word(self) -> Value:
        vectors = self.vectors
        builder = self.builder
        kind = self.vectors.integers(32)
        early, late = (each if vectors.bits == 32 else builder.trunc(each, kind) for each in self.halves)
        if REGISTER_BITS == 512:
            return builder.or_(builder.shl(early, kind([16] * kind.count)), late)
        joined = builder.or_(
            builder.and_(early, kind([0xFFFF] * kind.count)), builder.shl(late, kind([16] * kind.count))
        )
        return vectors.call("bitreverse", joined)


def emit_prefetch(builder: ir.IRBuilder, address: Value) -> None:
    """Ask for a cache line that will soon be read. Any address will do."""
    word = ir.IntType(32)
    line = builder.bitcast(address, cgutils.voidptr_t)
    signature = ir.FunctionType(ir.VoidType(), [line.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [line, word(0), word(2), word(1)])  # to be read, into the second cache, as data


def emit_aligned_stack(builder: ir.IRBuilder) -> None:
    """Have vectors spill to whole cache lines. LLVM aligns the stack only for a variable that it cannot remove."""
    variable = cgutils.alloca_once(builder, ir.IntType(8))
    variable.align = VECTOR_BYTES
    emit_prefetch(builder, variable)


def keep_rolled(back_edge: Value) -> None:
    """Stop LLVM from unrolling a loop whose values already fill the registers."""
    module = back_edge.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, hint)
    back_edge.set_metadata("llvm.loop", loop)


def instruction(function: Callable[..., Any]) -> Any:
    """Define an operation for compiled code by the LLVM that it emits."""
    return intrinsic(function)


@instruction
def pointer(_: Any, array: Any) -> Any:
    """The address of a contiguous array's first number. The caller keeps the array alive."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Value:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), emit


@instruction
def advance(_: Any, address: Any, count: Any) -> Any:
    """The address `count` numbers further on."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Value:
        return builder.gep(arguments[0], [arguments[1]])

    return address(address, types.int64), emit


@instruction
def carve(_: Any, memory: Any, example: Any) -> Any:
    """The bytes from the first 64-byte boundary of `memory` on, as numbers of the example's type."""
    result = types.CPointer(example)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Value:
        skip = builder.and_(builder.neg(builder.ptrtoint(arguments[0], ir.IntType(64))), index(63))
        return builder.bitcast(builder.gep(arguments[0], [skip]), context.get_value_type(result))

    return result(memory, example), emit


@instruction
def is_set(_: Any, flag: Any) -> Any:
    """Whether a byte that another thread may write is set. It is read afresh each time."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Value:
        byte = builder.load_atomic(arguments[0], "monotonic", 1)
        return builder.icmp_unsigned("!=", byte, byte.type(0))

    return types.boolean(flag), emit


@instruction
def lanes_of(_: Any, address: Any) -> Any:
    """How many of the numbers at `address` make a vector: a compile-time constant."""

    def emit(*_: Any) -> Value:
        return index(VECTOR_BYTES * 8 // address.dtype.bitwidth)

    return types.int64(address), emit


@instruction
def fill(_: Any, target: Any, number: Any) -> Any:
    """Set every lane of one vector."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        vectors = Vectors(builder, target.dtype)
        vectors.store(vectors.splat(arguments[1]), arguments[0])

    return types.void(target, target.dtype), emit


@instruction
def any_at_most(_: Any, values: Any, limits: Any) -> Any:
    """Whether some lane of four vectors is at most its limit."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Value:
        vectors = Vectors(builder, values.dtype)
        least = reduce(vectors.minimum, (vectors.load(arguments[0], k) for k in range(4)))
        flags = builder.bitcast(
            builder.fcmp_ordered("<=", least, vectors.load(arguments[1])), ir.IntType(vectors.lanes)
        )
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(values, limits), emit


@instruction
def shift_in(_: Any, target: Any, number: Any) -> Any:
    """Move each lane of one vector up by one, and put `number` in the first."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        vectors = Vectors(builder, target.dtype)
        picks = [vectors.lanes, *range(vectors.lanes - 1)]
        shifted = vectors.shuffle(vectors.load(arguments[0]), vectors.splat(arguments[1]), picks)
        vectors.store(shifted, arguments[0])

    return types.void(target, target.dtype), emit


@instruction
def transpose(_: Any, target: Any, source: Any, offsets: Any) -> Any:
    """Transpose a square: lane `l` of the target's vector `k` becomes `source[offsets[l] + k]`."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        vectors = Vectors(builder, target.dtype)
        lanes = vectors.lanes
        half = vectors.lanes // 2
        starts = [builder.load(builder.gep(arguments[2], [index(lane)])) for lane in range(lanes)]
        rows = [vectors.load(builder.gep(arguments[1], [start])) for start in starts]
        zips = [[base + k // 2 + k % 2 * lanes for k in range(lanes)] for base in (0, half)]
        for _round in range(lanes.bit_length() - 1):
            rows = [vectors.shuffle(rows[k], rows[k + half], picks) for k in range(half) for picks in zips]
        for position, row in enumerate(rows):
            vectors.store(row, arguments[0], position)

    return types.void(target, source, offsets), emit
