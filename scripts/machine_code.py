"""Compile the kernels with NVRTC, with no GPU, and count the instructions in their hot loops.

python scripts/machine_code.py
"""

import re
import subprocess
import tempfile
from importlib import metadata
from typing import NamedTuple

import numpy as np
from cuda.bindings import nvrtc
from timing import print_head, print_row

from gputraj.backends.cuda import device
from gputraj.backends.cuda.plan import strip_height

SLANT_WEIGHT = "0.7071"  # as the listing shows this constant, which a cell of the elastic kernel uses twice


class Compiled(NamedTuple):
    binary: bytes
    registers: int
    spilled: int


def build(source: str, architecture: int) -> Compiled:
    """Compile as CuPy does, which adds -ftz=true."""
    words = [*device.OPTIONS, "-ftz=true", f"-arch=sm_{architecture}", "--ptxas-options=-v", "--no-cache"]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"gputraj.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(words), [word.encode() for word in words])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(log.decode())
    binary = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, binary)
    registers = max(map(int, re.findall(rb"Used (\d+) registers", log)))
    return Compiled(bytes(binary), registers, sum(map(int, re.findall(rb"(\d+) bytes spill", log))))


def disassembled(binary: bytes) -> str:
    tool = next(path for path in metadata.files("nvidia-cuda-nvdisasm") or [] if path.name == "nvdisasm")
    with tempfile.NamedTemporaryFile() as file:
        file.write(binary)
        file.flush()
        return subprocess.run([tool.locate(), "-c", file.name], capture_output=True, text=True, check=True).stdout


def hot_loop(binary: bytes, mark: str, marks_per_cell: int) -> float:
    """The length of the loop that covers the most cells, over those cells. A cell is known by its instructions."""
    code: list[str] = []
    labels = {}
    loops = []
    for line in disassembled(binary).splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(code)
        elif instruction := re.match(r"\s+/\*[0-9a-f]{4,}\*/\s+(.*);", line):
            code.append(instruction[1])
            if (jump := re.search(r"BRA.*`\((\.L_x_\d+)\)", line)) and jump[1] in labels:
                loops.append((labels[jump[1]], len(code)))
    cells = {loop: sum(mark in text for text in code[slice(*loop)]) // marks_per_cell for loop in loops}
    busy = [loop for loop in loops if cells[loop]]
    inner = [a for a in busy if not any(b != a and a[0] <= b[0] and b[1] <= a[1] for b in busy)]
    start, stop = max(inner, key=lambda loop: cells[loop])
    return (stop - start) / cells[start, stop]


def instructions_per_cell(binary: bytes, steering: int) -> float:
    """Of a float32 alignment kernel, whose cells have a multiply-add for each channel that steers, and one more."""
    return hot_loop(binary, "FFMA", steering + 1)


def align_kernel(
    channels: int,
    traced: bool,
    team: int = 1,
    banded: bool = False,
    dtype: str = "float32",
    charged: bool = False,
    open_ends: bool = False,
    carried: int = 0,
    skipping: bool = False,
) -> str:
    kind = np.dtype(dtype)
    height = strip_height(channels, kind.itemsize)
    variant = device.Variant(height, team, traced, banded, charged, open_ends, skipping)
    return device.source("align", kind, channels, variant, carried)


class Row(NamedTuple):
    name: str
    channels: int = 3
    team: int = 1
    banded: bool = False
    charged: bool = False
    carried: int = 0
    skipping: bool = False


DTW_ROWS = [
    *(Row("DTW", channels) for channels in (1, 3, 12, 60, 150)),
    *(Row("DTW that skips cells", channels, skipping=True) for channels in (3, 12, 60)),
    Row("DTW in a band", banded=True),
    Row("DTW with a charge", charged=True),
    Row("DTW, 9 channels carried", 12, carried=9),
    Row("DTW, 32 threads a pair", team=32),
    Row("DTW, 256 threads a pair", team=256),
]
ELASTIC_ROWS = [
    Row("Elastic", 1),
    Row("Elastic"),
    Row("Elastic", 12),
    Row("Elastic, 9 channels carried", 12, carried=9),
]


def main() -> None:
    print_head("Kernel", "Channels", "Instructions a cell", "With its path", "Registers", "Spilled bytes")
    for row in DTW_ROWS:
        options = row._asdict()
        del options["name"]
        both = [build(align_kernel(traced=traced, **options), 90) for traced in (False, True)]
        counts = [f"{instructions_per_cell(built.binary, row.channels - row.carried):.1f}" for built in both]
        registers = max(built.registers for built in both)
        print_row(row.name, row.channels, *counts, registers, max(built.spilled for built in both))
    for channels in (1, 3, 60):
        built = build(align_kernel(channels, traced=False, charged=True, open_ends=True), 90)
        count = instructions_per_cell(built.binary, channels)
        print_row("Search", channels, f"{count:.1f}", "", built.registers, built.spilled)
    for row in ELASTIC_ROWS:
        built = build(device.source("warp_members", np.dtype(np.float32), row.channels, carried=row.carried), 90)
        count = hot_loop(built.binary, SLANT_WEIGHT, 2)
        print_row(row.name, row.channels, "", f"{count:.1f}", built.registers, built.spilled)


if __name__ == "__main__":
    main()
