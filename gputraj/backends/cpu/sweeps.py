"""The sweeps, each compiled when a job first needs it, and called by its address.

Numba compiles a function anew into every caller above it, which would take many seconds for each of them.
"""

from functools import cache
from typing import Any

from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock

from gputraj.backends.cpu.staging import STAGED_CHANNELS
from gputraj.backends.cpu.tiles import Scratch, Strip, Sweeps, Tiles, Variant, emit_sweep
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import REGISTER_BITS, Value, Vectors, index, instruction

SHARED_CHANNELS = 5
"""From so many channels on, it is quicker to lay out one reference once than in each lane."""
_MOST_FIXED = SHARED_CHANNELS - 1 if REGISTER_BITS == 512 else 0
"""Each count of channels up to this has a sweep of its own. With 16 registers, such a sweep would spill more."""
_ANY_COUNT = 0


def _argument_types(real: types.Float) -> tuple[Any, ...]:
    reals = types.CPointer(real)
    words = types.CPointer(types.uint32)
    scratch = dict.fromkeys(Scratch._fields, reals) | {
        "bits": words,
        "ranges": types.CPointer(types.int32),
        "shapes": types.CPointer(types.float64),
        "stop": types.CPointer(types.uint8),
        "carried": types.int64,
        "sweeps": types.NamedUniTuple(types.int64, len(Sweeps._fields), Sweeps),
    }
    return (
        types.NamedTuple(list(scratch.values()), Scratch),
        types.NamedTuple([reals, words, types.int64, types.boolean, reals, types.CPointer(types.int64)], Strip),
        types.NamedUniTuple(types.int64, len(Tiles._fields), Tiles),
    )


def _unpacked(builder: Any, arguments: list[Value]) -> tuple[Scratch, Strip, Tiles]:
    scratch, strip, tiles = (cgutils.unpack_tuple(builder, each) for each in arguments[:3])
    return Scratch(*scratch), Strip(*strip), Tiles(*tiles)


@instruction
def _sweep_as(
    _: Any, scratch_type: Any, strip_type: Any, tiles_type: Any, traced: Any, charged: Any, count: Any
) -> Any:
    """The last three are constants. `count` is that of the channels: exact, `_ANY_COUNT` or `STAGED_CHANNELS`."""
    if not all(isinstance(each, types.Literal) for each in (traced, charged, count)):
        return None

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        scratch, strip, tiles = _unpacked(builder, arguments)
        vectors = Vectors(builder, strip_type[0].dtype)
        variant = Variant(traced.literal_value, charged.literal_value)
        if 0 < count.literal_value <= _MOST_FIXED:
            strip = strip._replace(channels=index(count.literal_value))
            emit_sweep(vectors, scratch._replace(carried=index(0)), strip, tiles, variant)
            return
        with builder.if_else(strip.shared) as (shared, in_each_lane):
            with shared:
                staged = count.literal_value == STAGED_CHANNELS
                emit_sweep(vectors, scratch, strip, tiles, variant._replace(shared=True, staged=staged))
            with in_each_lane:
                emit_sweep(vectors, scratch, strip, tiles, variant)

    return types.void(scratch_type, strip_type, tiles_type, traced, charged, count), emit


@cache
def _compiled(itemsize: int, traced: bool, charged: bool, count: int) -> Any:
    def one_sweep(scratch: Scratch, strip: Strip, tiles: Tiles) -> None:
        _sweep_as(scratch, strip, tiles, traced, charged, count)

    # Code from Numba's cache is found by its name, so two variants must never share one.
    one_sweep.__qualname__ = f"sweep_{itemsize}_{traced}_{charged}_{count}"
    dispatcher: Any = jit(one_sweep)
    arguments = _argument_types(types.float32 if itemsize == 4 else types.float64)
    dispatcher.compile(arguments)
    return dispatcher.overloads[arguments]


def _address(itemsize: int, traced: bool, charged: bool, count: int) -> int:
    compiled = _compiled(itemsize, traced, charged, count)
    with global_compiler_lock:
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@cache
def _sweeps(itemsize: int, traced: bool, charged: bool, count: int) -> Sweeps:
    return Sweeps(_address(itemsize, False, charged, count), _address(itemsize, True, charged, count) if traced else 0)


def sweeps_for(itemsize: int, channels: int, carried: int, traced: bool, charged: bool) -> Sweeps:
    """They hold in this process only. If not `traced`, there is no traced sweep."""
    count = _ANY_COUNT
    if channels >= STAGED_CHANNELS:
        count = STAGED_CHANNELS
    elif channels <= _MOST_FIXED and not carried:
        count = channels
    return _sweeps(itemsize, traced, charged, count)


def general_sweeps(itemsize: int, traced: bool, charged: bool) -> Sweeps:
    """For any count of channels, if the nodes are not shared. They can be loaded before the data is seen."""
    return _sweeps(itemsize, traced, charged, _ANY_COUNT)


@instruction
def _call(_: Any, address_type: Any, scratch_type: Any, strip_type: Any, tiles_type: Any) -> Any:
    expected = _argument_types(strip_type[0].dtype)
    if (scratch_type, strip_type, tiles_type) != expected:
        raise TypeError(f"a sweep takes {expected}")

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        kind = context.call_conv.get_function_type(types.none, expected)
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        context.call_conv.call_function(builder, function, types.none, expected, arguments[1:])

    return types.void(types.int64, *expected), emit


@helper
def sweep(scratch: Scratch, strip: Strip, tiles: Tiles, traced: bool) -> None:
    """Take a strip of samples across some tiles."""
    _call(scratch.sweeps.traced if traced else scratch.sweeps.costs, scratch, strip, tiles)


@instruction
def sweep_open(_: Any, scratch_type: Any, strip_type: Any, tiles_type: Any) -> Any:
    """`sweep` with open ends, compiled in place."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        vectors = Vectors(builder, strip_type[0].dtype)
        emit_sweep(vectors, *_unpacked(builder, arguments), Variant(charged=True, open_ends=True, shared=True))

    return types.void(scratch_type, strip_type, tiles_type), emit
