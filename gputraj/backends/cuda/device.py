"""Finding the GPU, compiling kernels/ for it, and launching."""

import re
import sys
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from gputraj.backends.cuda import failures

MOST_CHANNELS = 1024
OPTIONS = ("--std=c++17", "--fmad=false")
ALIGN_FILES = ("common.cu", "bands.cu", "recurrence.cu", "skipping.cu", "align.cu")
NODE_FILES = ("common.cu", "sums.cu", "nodes.cu")
ELASTIC_FILES = ("common.cu", "elastic.cu")
TALLY_FILES = ("common.cu", "tallies.cu", "deviations.cu")
TALLY_KERNELS = ("add_warps", "add_readings", "add_moments", "measure_timed", "measure_matched")
_FILES = {"align": ALIGN_FILES, "warp_members": ELASTIC_FILES, **dict.fromkeys(TALLY_KERNELS, TALLY_FILES)}
_SCALARS = {"int": np.int32, "int64": np.int64, "double": np.float64}
_OLDEST_CUDA = 12
INSTALL = (
    'install the "cuda12" or "cuda13" extra to match the driver that nvidia-smi shows, '
    'or pip install "cupy-cuda12x[ctk]" or "cupy-cuda13x[ctk]"'
)


def _driver_advice() -> str | None:
    """If the driver is too old for the CuPy that is installed. CUDA's versions are 1000 * major + 10 * minor."""
    try:
        cuda = arrays().cuda
        driver = cuda.runtime.driverGetVersion() // 1000
        needed = cuda.driver.get_build_version() // 1000
    except Exception:  # then something else is wrong
        return None
    if not 0 < driver < needed:
        return None
    advice = f"the NVIDIA driver supports CUDA {driver}, but the installed CuPy needs CUDA {needed}; update the driver"
    if driver < _OLDEST_CUDA:
        return advice
    return f'{advice}, or pip uninstall cupy-cuda{needed}x and install the "cuda{driver}" extra'


@cache
def missing() -> str | None:
    """Why this process has no GPU, if it has none. One that is there but cannot be used raises `CardError` later."""
    try:
        import cupy

        if not cupy.cuda.is_available():
            reason = "CuPy finds no GPU; install an NVIDIA driver, and check nvidia-smi and CUDA_VISIBLE_DEVICES"
            return _driver_advice() or reason
        kernel("blend", np.dtype(np.float32), 3)
    except Exception as error:  # a broken install raises anything, and must not stop work on the CPU
        if failures.passing_cause(error):
            return None
        return _driver_advice() or f"CuPy is missing or does not work ({failures.last_line(error)}); {INSTALL}"
    failures.note_use()
    return None


def started() -> bool:
    """Whether this process has already paid for importing CuPy."""
    return sys.modules.get("cupy") is not None


def arrays() -> Any:
    """CuPy."""
    import cupy

    return cupy


def free_bytes() -> int:
    cupy = arrays()
    return int(cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes())


def processors() -> int:
    return int(arrays().cuda.Device().attributes["MultiProcessorCount"])


def double_cost() -> float:
    """How many times as long float64 takes as float32: 2 on a data centre's GPU, and up to 64 on a desktop's."""
    return float(arrays().cuda.Device().attributes.get("SingleToDoublePrecisionPerfRatio", 64))


def name() -> str:
    """Of the GPU in use."""
    cuda = arrays().cuda
    return cuda.runtime.getDeviceProperties(cuda.Device().id)["name"].decode()


def wait() -> None:
    """Until this thread's launches have ended."""
    arrays().cuda.get_current_stream().synchronize()


def names() -> list[str]:
    runtime = arrays().cuda.runtime
    return [runtime.getDeviceProperties(k)["name"].decode() for k in range(runtime.getDeviceCount())]


def own_stream() -> Any:
    """A context in which this thread's copies and kernels overlap those of other threads."""
    return arrays().cuda.Stream.ptds


class Variant(NamedTuple):
    """One instance of the alignment kernel."""

    height: int
    team: int
    traced: bool
    banded: bool
    charged: bool = False
    open_ends: bool = False
    skipping: bool = False


def source(name: str, dtype: np.dtype, channels: int, variant: Variant | None = None, carried: int = 0) -> str:
    """The text of a kernel's module. CuPy's cache ignores included headers, so the files are concatenated."""
    macros: dict[str, Any] = {
        "REAL": "float" if dtype == np.float32 else "double",
        "CHANNELS": channels,
        "STEERING": channels - carried,
    }
    if variant:
        macros |= {field.upper(): int(value) for field, value in variant._asdict().items()}
    folder = resources.files("gputraj") / "kernels"
    texts = [(folder / file).read_text("utf-8") for file in _FILES.get(name, NODE_FILES)]
    return "".join(f"#define {macro} {value}\n" for macro, value in macros.items()) + "\n".join(texts)


class Kernel:
    """A compiled kernel that takes its arguments by the names in its source.

    CuPy takes them by position and checks nothing, so numbers are given the declared types here. Arrays must be
    contiguous.
    """

    def __init__(self, name: str, code: str) -> None:
        self.function = arrays().RawModule(code=code, options=OPTIONS).get_function(name)
        (signature,) = re.findall(rf"__global__ void (?:\S+\) )?{name}\(([^)]*)\)", code)
        self.parameters = {}
        for declaration in signature.split(","):
            kind, parameter = declaration.strip().rsplit(" ", 1)
            self.parameters[parameter] = None if "*" in kind else _SCALARS[kind]

    def launch(self, threads: int, block: int, **arguments: Any) -> None:
        """Run at least so many threads, in blocks of `block`."""
        ordered = tuple(
            arguments[name] if scalar is None else scalar(arguments[name]) for name, scalar in self.parameters.items()
        )
        self.function((-(-int(threads) // block),), (block,), ordered)


@cache
def kernel(name: str, dtype: np.dtype, channels: int, variant: Variant | None = None, carried: int = 0) -> Kernel:
    return Kernel(name, source(name, dtype, channels, variant, carried))
