"""Arrays that compute as NumPy's do but, like CuPy's, refuse to mix with them."""

import functools
import math
import time
from types import SimpleNamespace

import numpy as np

card = SimpleNamespace()


def reset_card():
    card.free = 2**28  # what it reports
    card.largest = math.inf  # the most bytes that it really gives at once
    card.processors = 1
    card.fetched = 0
    card.launches = []
    card.on_launch = None  # called with each kernel's name and arguments; if it gives True, the kernel is not run
    card.crashed = False
    card.idle = False  # then nobody reads what kernels write, so memory need not be filled
    card.seconds = 0.0  # of CPU time, spent on what a real card would do
    card.sent = 0


def on_card(function):
    @functools.wraps(function)
    def timed(*values, **named):
        before = card.seconds  # so that a call within another is not counted twice
        started = time.thread_time()
        try:
            return function(*values, **named)
        finally:
            card.seconds = before + time.thread_time() - started

    return timed


class OutOfMemoryError(MemoryError):
    __module__ = "cupy.cuda.memory"


class CUDARuntimeError(RuntimeError):
    __module__ = "cupy_backends.cuda.api.runtime"


def require_alive():
    if card.crashed:
        raise CUDARuntimeError("cudaErrorIllegalAddress: an illegal memory access was encountered")


def _allocated(values):
    require_alive()
    if values.nbytes > card.largest:
        raise OutOfMemoryError(f"Out of memory allocating {values.nbytes:,} bytes")
    return ndarray(values)


def _inward(value):
    assert not isinstance(value, np.ndarray), "a host array met a device array"
    if isinstance(value, list | tuple):
        return type(value)(map(_inward, value))
    return value._values if isinstance(value, ndarray) else value


def _outward(value):
    if isinstance(value, tuple):
        return tuple(map(_outward, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def forwarded(function):
    def call(*values, **named):
        require_alive()
        return _outward(function(*_inward(values), **{name: _inward(value) for name, value in named.items()}))

    return on_card(call)


class ndarray:
    __array_ufunc__ = None

    def __init__(self, values):
        self._values = values
        self.shape = values.shape
        self.dtype = values.dtype
        self.ndim = values.ndim
        self.size = values.size
        self.__cuda_array_interface__ = values.__array_interface__

    def __del__(self):
        """CuPy hands memory back to its pool at once; NumPy's unmapping is no work of the host's."""
        if card.idle:
            on_card(vars(self).clear)()

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._values, name)
        return forwarded(found) if callable(found) else _outward(found)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __bool__(self):
        raise TypeError("CuPy would wait for the device and copy; say so with get()")

    @on_card
    def get(self):
        require_alive()
        card.fetched += self._values.nbytes
        return self._values.copy()

    @on_card
    def set(self, values):
        card.sent += values.nbytes
        assert (values.shape, values.dtype) == (self.shape, self.dtype)
        self._values[...] = values


_BINARY = ["add", "sub", "mul", "truediv", "mod", "pow", "matmul", "and", "floordiv"]
for _name in [
    *(side + name for name in _BINARY for side in ("", "r", "i")),
    "neg",
    "lt",
    "gt",
    "ge",
    "len",
    "getitem",
    "setitem",
]:
    setattr(ndarray, f"__{_name}__", forwarded(getattr(np.ndarray, f"__{_name}__")))


@on_card
def asarray(values, dtype=None, order=None):
    if isinstance(values, ndarray):
        return ndarray(np.asarray(values._values, dtype, order))
    card.sent += np.asarray(values).nbytes
    return _allocated(np.array(values, dtype, order=order or "K"))


@on_card
def zeros(shape, dtype):
    return _allocated(np.zeros(shape, dtype))


@on_card
def empty(shape, dtype):
    values = np.empty(shape, dtype)
    if not card.idle:
        values.view(np.uint8).fill(0xAB)
    return _allocated(values)
