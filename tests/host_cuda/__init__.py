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
from typing import NamedTuple

import numpy as np
import platformdirs

from gputraj.backends.cuda import device, failures, timing, trust
from gputraj.support.compiled.jit import CACHE_FOLDER

from .arrays import asarray, card, empty, forwarded, ndarray, on_card, require_alive, reset_card, zeros

__all__ = ["asarray", "empty", "zeros"]

SHIM = (Path(__file__).parent / "shim.h").read_text()
FLAGS = ["-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-gnu-unique", "-shared", "-fPIC"]
if os.environ.get("HOST_CUDA_SANITIZE"):
    FLAGS += ["-g", "-fsanitize=address,alignment,bounds", "-fno-sanitize-recover=all"]

_one_launch = threading.Lock()


class Launch(NamedTuple):
    team: int
    threads: int
    arguments: tuple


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
        @on_card
        def launch(grid, block, arguments):
            assert 0 < grid[0] < 2**31 and 0 < block[0] <= 256
            require_alive()
            if card.on_launch and card.on_launch(name, Launch(self.team, grid[0] * block[0], arguments)):
                return
            kinds = []
            cells = []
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


def __getattr__(name):
    if name in ("linalg", "fft"):
        return SimpleNamespace(
            **{each: forwarded(getattr(getattr(np, name), each)) for each in getattr(np, name).__all__}
        )
    if name.startswith("_"):
        raise AttributeError(name)
    return forwarded(getattr(np, name))


def _wait():
    require_alive()
    card.launches.append(("wait", 0))


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    is_available=lambda: True,
    Device=lambda: SimpleNamespace(
        id=0, attributes={"MultiProcessorCount": card.processors, "SingleToDoublePrecisionPerfRatio": 2}
    ),
    get_current_stream=lambda: SimpleNamespace(synchronize=_wait),
    driver=SimpleNamespace(get_build_version=lambda: 13000),
    Stream=SimpleNamespace(ptds=contextlib.nullcontext()),
    runtime=SimpleNamespace(
        memGetInfo=lambda: (card.free, card.free),
        driverGetVersion=lambda: 13000,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda _: {"name": b"the host, standing in for a GPU"},
    ),
)
__version__ = "host"


def _use(module):
    sys.modules.pop("cupy", None)
    if module:
        sys.modules["cupy"] = module
    # What is learnt of the stand-in's speed must not steer later runs.
    timing.CACHE_FOLDER = None if module is sys.modules[__name__] else CACHE_FOLDER
    failures.forget()
    for cached in (device.missing, device.kernel, trust.trusted_kernel, timing.remembered_card, timing.timed_card):
        cached.cache_clear()


def install():
    """Make this module the CuPy of the process."""
    reset_card()
    _use(sys.modules[__name__])


def uninstall():
    _use(None)


@contextlib.contextmanager
def installed():
    real = sys.modules.get("cupy")
    install()
    try:
        yield card
    finally:
        _use(real)
