"""Dot products whose terms are always added in the same order.

BLAS picks its order by the shape of a matrix and a row's place in it. A score would then change in its last bits with
the number of threads or the order of the paths, and ties would change rank.
"""

from typing import Any

import numpy as np

from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import VECTOR_BYTES, Pointer, advance, carve, pointer
from gputraj.support.compiled.vectors import VectorPointer, as_vectors, fused, uniform

Array = Any
"""From NumPy or CuPy."""

_ROWS = 4
_COLUMNS = 2 * VECTOR_BYTES // 8  # a tile is four rows of two vectors, whose eight sums hide each other's latency


@helper
def _fill_tile(rows: np.ndarray, top: int, packed: VectorPointer, tile: VectorPointer) -> None:
    """Multiply four rows, from `top` on, with the packed columns. The last row stands in for any that are lacking."""
    last = len(rows) - 1
    first = pointer(rows[top])
    second = pointer(rows[min(top + 1, last)])
    third = pointer(rows[min(top + 2, last)])
    fourth = pointer(rows[min(top + 3, last)])
    left_1 = left_2 = left_3 = left_4 = uniform(packed, 0)
    right_1 = right_2 = right_3 = right_4 = uniform(packed, 0)
    for term in range(rows.shape[1]):
        left = packed[2 * term]
        right = packed[2 * term + 1]
        left_1 = fused(left, first[term], left_1)
        right_1 = fused(right, first[term], right_1)
        left_2 = fused(left, second[term], left_2)
        right_2 = fused(right, second[term], right_2)
        left_3 = fused(left, third[term], left_3)
        right_3 = fused(right, third[term], right_3)
        left_4 = fused(left, fourth[term], left_4)
        right_4 = fused(right, fourth[term], right_4)
    for place, total in enumerate((left_1, right_1, left_2, right_2, left_3, right_3, left_4, right_4)):
        tile[place] = total


@helper
def _pack(rows: np.ndarray, packed: Pointer) -> None:
    for row in range(len(rows)):
        for term in range(rows.shape[1]):
            packed[term * _COLUMNS + row] = rows[row, term]


@jit
def _multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, memory: np.ndarray) -> None:
    """`out[n] = a[n] @ b[n].T`."""
    tile = carve(pointer(memory), 0.0)
    packed = advance(tile, _ROWS * _COLUMNS)
    for batch in range(len(a)):
        for left in range(0, b.shape[1], _COLUMNS):
            columns = min(_COLUMNS, b.shape[1] - left)
            _pack(b[batch, left : left + columns], packed)
            for top in range(0, a.shape[1], _ROWS):
                _fill_tile(a[batch], top, as_vectors(packed), as_vectors(tile))
                for row in range(min(_ROWS, a.shape[1] - top)):
                    target = advance(pointer(out[batch, top + row]), left)
                    for column in range(columns):
                        target[column] = tile[row * _COLUMNS + column]


def _products(a: Array, b: Array) -> Array:
    """(n, i, j), from (n, i, k) and (n, j, k)."""
    if not isinstance(a, np.ndarray):  # on a GPU
        return a @ b.transpose(0, 2, 1)
    out = np.empty((len(a), a.shape[1], b.shape[1]))
    memory = np.zeros(64 + 8 * _COLUMNS * (_ROWS + a.shape[2]), np.uint8)
    _multiply(np.ascontiguousarray(a), np.ascontiguousarray(b), out, memory)
    return out


def times(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, for (..., k) rows and a (k, j) matrix."""
    flat = _products(rows.reshape(1, -1, len(matrix)), matrix.T[None])
    return flat.reshape(*rows.shape[:-1], -1)


def dots(a: Array, b: Array) -> Array:
    """(n, m, i, j): the products of (n, 1, i, k) and (1, m, j, k) along k. Or `b` is (n, 1, j, k), one for each."""
    if len(b) > 1:
        return _products(a[:, 0], b[:, 0])[:, None]
    terms = a.shape[3]
    flat = _products(a.reshape(1, -1, terms), b.reshape(1, -1, terms))
    return flat.reshape(len(a), a.shape[2], b.shape[1], b.shape[2]).transpose(0, 2, 1, 3)
