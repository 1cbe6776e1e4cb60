"""A SIMD vector as a value in compiled code, so that a kernel with a trajectory in each lane reads as scalar code.

Vectors add, subtract, multiply and divide with each other and with numbers. A number is first rounded to the vector's
own precision, and nothing is fused but by `fused`, so a CUDA thread that does the same steps gets the same bits.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import models, overload, register_model

from gputraj.support.compiled.simd import VECTOR_BYTES, Value, Vectors, index, instruction

Vector = Any
"""Inside compiled code: one number for each lane."""
VectorPointer = Any
"""Inside compiled code: the address of a vector, indexed with no checks."""


class _VectorType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"vector({self.lanes} x {dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, kind.lanes))


def _lanewise(kinds: tuple[Any, ...], operation: Callable[..., Value]) -> Any:
    """The signature and the code of an operation on vectors and numbers, of which one at least is a vector."""
    vector = next(kind for kind in kinds if isinstance(kind, _VectorType))
    operands = [kind if isinstance(kind, _VectorType) else vector.dtype for kind in kinds]

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Value:
        vectors = Vectors(builder, vector.dtype)
        values = [each if each.type == vectors.real else vectors.splat(each) for each in arguments]
        return operation(vectors, *values)

    return vector(*operands), emit


def _define_operator(symbol: Callable[..., Any], name: str) -> None:
    @instruction
    def apply(_: Any, first: Any, second: Any) -> Any:
        return _lanewise((first, second), lambda vectors, a, b: getattr(vectors.builder, name)(a, b))

    @overload(symbol)
    def choose(first, second):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        if isinstance(first, _VectorType) or isinstance(second, _VectorType):
            return lambda first, second: apply(first, second)
        return None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@instruction
def fused(_: Any, first: Any, second: Any, addend: Any) -> Any:
    """`first * second + addend`, rounded once."""
    return _lanewise((first, second, addend), lambda vectors, *values: vectors.call("fma", *values))


@instruction
def root(_: Any, values: Any) -> Any:
    return _lanewise((values,), lambda vectors, value: vectors.call("sqrt", value))


@instruction
def rounded_down(_: Any, values: Any) -> Any:
    return _lanewise((values,), lambda vectors, value: vectors.call("floor", value))


def _emit_choice(vectors: Vectors, first: Value, second: Value, then: Value, otherwise: Value) -> Value:
    return vectors.builder.select(vectors.builder.fcmp_ordered(">", first, second), then, otherwise)


@instruction
def if_above(_: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    """`then if first > second else otherwise`."""
    return _lanewise((first, second, then, otherwise), _emit_choice)


@instruction
def larger(_: Any, first: Any, second: Any) -> Any:
    return _lanewise((first, second), lambda vectors, a, b: _emit_choice(vectors, a, b, a, b))


@instruction
def smaller(_: Any, first: Any, second: Any) -> Any:
    return _lanewise((first, second), lambda vectors, a, b: _emit_choice(vectors, b, a, a, b))


@instruction
def uniform(_: Any, like: Any, number: Any) -> Any:
    """A vector of the kind at the address `like`, with one number in every lane."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Value:
        return Vectors(builder, like.dtype.dtype).splat(arguments[1])

    return like.dtype(like, like.dtype.dtype), emit


def _recast(address: Any, result: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Value:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(address), emit


@instruction
def as_vectors(_: Any, address: Any) -> Any:
    """The numbers at a 64-byte boundary, as vectors."""
    return _recast(address, types.CPointer(_VectorType(address.dtype)))


@instruction
def as_numbers(_: Any, address: Any) -> Any:
    """Vectors as numbers, indexed by `vector * lanes + lane`."""
    return _recast(address, types.CPointer(address.dtype.dtype))


@instruction
def gather(_: Any, address: Any, places: Any) -> Any:
    """Each lane's own number from the vector at its place. The places are whole, and under 2^24."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Value:
        vectors = Vectors(builder, places.dtype)
        rows = builder.fptosi(arguments[1], vectors.integers(32))
        result = vectors.real(None)
        for lane in range(vectors.lanes):
            vector = builder.gep(arguments[0], [builder.extract_element(rows, index(lane))])
            numbers = builder.bitcast(vector, vectors.real.element.as_pointer())
            result = builder.insert_element(result, builder.load(builder.gep(numbers, [index(lane)])), index(lane))
        return result

    return places(address, places), emit
