"""Sums in 64-bit integers, whose result does not depend on the order of the terms."""

import math
from typing import Any

import numpy as np
from numba.core import cgutils, types

from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import REGISTER_BITS, Pointer, Value, Vectors, index, instruction, keep_rolled

LIMBS = 66
"""Words of 32 bits that cover every float64; the upper half of each takes the carries of 2^31 terms."""
GROUP = 4
"""Channels that `running_sums` and `add_difference` handle at once."""
WIDE_GROUP = 8
"""Channels that `add_terms` handles at once: a cache line of words."""
_FINE = 2.0**30


def padded(channels: int) -> int:
    """The channel count, rounded up to whole groups."""
    return -(-channels // GROUP) * GROUP


def units_for(bounds: np.ndarray) -> np.ndarray:
    """The largest powers of two by which sums up to `bounds` can be scaled and still fit a word."""
    return np.ldexp(1.0, 61 - np.frexp(bounds)[1])


@helper
def add_to_limbs(limbs: Pointer, value: float) -> None:
    """Add a finite float64 of 0 or more, with no rounding. kernels/sums.cu does the same."""
    bits = np.float64(value).view(np.int64)
    position = (bits >> 52) - 1
    if position >= 0:
        mantissa = (bits & (2**52 - 1)) | 2**52
        limb = position >> 5
        shift = position & 31
        upper = mantissa >> (32 - shift)
        limbs[limb] += (mantissa << shift) & 0xFFFFFFFF
        limbs[limb + 1] += upper & 0xFFFFFFFF
        limbs[limb + 2] += upper >> 32


@jit
def from_limbs(limbs: np.ndarray) -> np.ndarray:
    """The values of (count, LIMBS) sums."""
    total = np.empty(len(limbs))
    for row in range(len(limbs)):
        total[row] = 0.0
        for limb in range(LIMBS):
            if limbs[row, limb]:
                total[row] += math.ldexp(float(limbs[row, limb]), 32 * limb - 1074)
    return total


@helper
def add_to_words(words: Pointer, position: int, width: int, value: float) -> None:
    """Add a value, already in its unit, to two rows of words: its whole part, and 30 bits of the rest."""
    whole = np.floor(value)
    words[position] += np.int64(whole)
    words[width + position] += np.int64((value - whole) * _FINE)


def from_words(words: np.ndarray) -> np.ndarray:
    """The values of (..., 2, width) sums."""
    return words[..., 0, :] + words[..., 1, :] / _FINE


def _emit_rounded(vectors: Vectors, values: Value) -> Value:
    """The nearest int64. AVX2 cannot convert vectors, but adding a large constant leaves a half in the low bits."""
    builder = vectors.builder
    words = vectors.integers(64)
    if REGISTER_BITS == 512:
        return builder.fptosi(vectors.call("rint", values), words)
    doubles = Vectors(builder, types.float64, vectors.lanes).real
    values = builder.fpext(values, doubles)
    coarse, fine = (doubles([1.5 * 2.0**power] * vectors.lanes) for power in (84, 52))
    high = builder.fadd(values, coarse)
    low = builder.fadd(builder.fsub(values, builder.fsub(high, coarse)), fine)
    upper = builder.shl(builder.bitcast(high, words), words([32] * vectors.lanes))
    return builder.add(upper, builder.sub(builder.bitcast(low, words), builder.bitcast(fine, words)))


@instruction
def running_sums(_: Any, target: Any, samples: Any, length: Any, stride: Any, gain: Any) -> Any:
    """Set the target's group `i` to the sum of `rint(gain * sample)` over the samples before `i`."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        out, source, count, step, factor = arguments
        vectors = Vectors(builder, samples.dtype, GROUP)
        words = vectors.integers(64)
        factor = vectors.splat(factor)
        total = cgutils.alloca_once_value(builder, words(None))
        vectors.store(words(None), out)
        with cgutils.for_range(builder, count) as loop:
            sample = vectors.load(builder.gep(source, [builder.mul(loop.index, step)]))
            term = _emit_rounded(vectors, builder.fmul(sample, factor))
            builder.store(builder.add(builder.load(total), term), total)
            vectors.store(builder.load(total), out, builder.add(loop.index, index(1)))

    return types.void(target, samples, types.int64, types.int64, samples.dtype), emit


@instruction
def add_terms(_: Any, target: Any, sample: Any, width: Any, gain: Any) -> Any:
    """Add `rint(gain * value)` of one sample's values to a row of whole wide groups of words."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        out, source, count, factor = arguments
        vectors = Vectors(builder, sample.dtype, WIDE_GROUP)
        factor = vectors.splat(factor)
        with cgutils.for_range(builder, builder.udiv(count, index(WIDE_GROUP))) as loop:
            terms = _emit_rounded(vectors, builder.fmul(vectors.load(source, loop.index), factor))
            before = vectors.load(out, loop.index, vectors.integers(64))
            vectors.store(builder.add(before, terms), out, loop.index)
            body = builder.block
        keep_rolled(body.terminator)

    return types.void(target, sample, types.int64, sample.dtype), emit


@instruction
def add_difference(_: Any, target: Any, sums: Any, start: Any, stop: Any) -> Any:
    """Add the samples from `start` up to `stop`, out of their running sums, to one group of words."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        vectors = Vectors(builder, types.float64, GROUP)
        before, after = (vectors.load(arguments[1], end, vectors.integer) for end in arguments[2:])
        total = builder.add(vectors.load(arguments[0], 0, vectors.integer), builder.sub(after, before))
        vectors.store(total, arguments[0])

    return types.void(target, sums, types.int64, types.int64), emit
