"""A stand-in for the part of CuPy that gputraj uses. It builds the real kernels with g++ and runs them here.

Its arrays are not NumPy's, and launches check their arguments, so that mixing up host and device fails here too.
"""

import contextlib
import ctypes
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import platformdirs

from gputraj.backends.cuda import device

SHIM = (Path(__file__).parent / "shim.h").read_text()
FLAGS = ["-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-gnu-unique", "-shared", "-fPIC"]
if os.environ.get("HOST_CUDA_SANITIZE"):
    FLAGS += ["-g", "-fsanitize=address,alignment,bounds", "-fno-sanitize-recover=all"]

card = SimpleNamespace(free=2**28, processors=1, fetched=0, launches=[])
_one_launch = threading.Lock()


class ndarray:
    def __init__(self, values):
        self._values = values
        self.shape, self.dtype = values.shape, values.dtype
        self.__cuda_array_interface__ = values.__array_interface__

    def __len__(self):
        return len(self._values)

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        return ndarray(self._values[rows])

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def get(self):
        card.fetched += self._values.nbytes
        return self._values.copy()

    def set(self, values):
        assert (values.shape, values.dtype) == (self.shape, self.dtype)
        self._values[...] = values


def asarray(values, dtype=None, order=None):
    return values if isinstance(values, ndarray) else ndarray(np.array(values, dtype, order=order or "K"))


def zeros(shape, dtype):
    return ndarray(np.zeros(shape, dtype))


def empty(shape, dtype):
    values = np.empty(shape, dtype)
    values.view(np.uint8).fill(0xAB)
    return ndarray(values)


class RawModule:
    def __init__(self, code, options):
        assert "--fmad=false" in options
        exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"__global__ void (?:\S+\) )?(\w+)\(\n", code))
        text = f"{SHIM}\n{code}\n{exports}"
        folder = platformdirs.user_cache_path("gputraj-tests", ensure_exists=True)
        library = folder / (hashlib.sha256((text + str(FLAGS)).encode()).hexdigest()[:24] + ".so")
        if not library.exists():
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                command = ["g++", *FLAGS, "-x", "c++", "-", "-o", f"{scratch}/out"]
                subprocess.run(command, input=text, text=True, check=True, env={"PATH": os.environ["PATH"]})
                os.replace(f"{scratch}/out", library)
        self.library = ctypes.CDLL(str(library))
        self.team = int(found[1]) if (found := re.search(r"#define TEAM (\d+)", code)) else 1

    def get_function(self, name):
        def launch(grid, block, arguments):
            assert 0 < grid[0] < 2**31 and 0 < block[0] <= 256
            kinds, cells = [], []
            for argument in arguments:
                if isinstance(argument, ndarray):
                    assert argument._values.flags.c_contiguous
                    cells.append(np.array(argument._values.ctypes.data, np.uintp))
                else:
                    assert isinstance(argument, np.generic), f"{name} got a host {type(argument)}"
                    cells.append(np.array(argument))
                kind = "p" if isinstance(argument, ndarray) else argument.dtype.kind
                kinds.append(ord(kind) << 8 | argument.dtype.itemsize)
            count = len(cells)
            described = (ctypes.c_int * count)(*kinds), (ctypes.c_void_p * count)(*(c.ctypes.data for c in cells))
            with _one_launch:
                wrong = self.library[f"launch_{name}"](grid[0], block[0], self.team > 1, count, *described)
            assert not wrong, f"argument {wrong} of {name} has the wrong type"
            card.launches.append((name, self.team))

        return launch


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    is_available=lambda: True,
    Device=lambda: SimpleNamespace(attributes={"MultiProcessorCount": card.processors}),
    Stream=SimpleNamespace(ptds=contextlib.nullcontext()),
    runtime=SimpleNamespace(
        memGetInfo=lambda: (card.free, card.free),
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda _: {"name": b"the host, standing in for a GPU"},
    ),
)
__version__ = "host"


def _use(module):
    sys.modules.pop("cupy", None)
    if module:
        sys.modules["cupy"] = module
    device.missing.cache_clear()
    device.kernel.cache_clear()


def install():
    """Make this module the CuPy of the process."""
    card.free, card.processors, card.fetched, card.launches = 2**28, 1, 0, []
    _use(sys.modules[__name__])


@contextlib.contextmanager
def installed():
    real = sys.modules.get("cupy")
    install()
    try:
        yield card
    finally:
        _use(real)
