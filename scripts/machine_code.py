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

from gputraj.backends.cuda import device
from gputraj.backends.cuda.plan import strip_height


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


def instructions_per_cell(binary: bytes, channels: int) -> float:
    """The length of the float32 loop that covers the most cells, over those cells."""
    tool = next(path for path in metadata.files("nvidia-cuda-nvdisasm") or [] if path.name == "nvdisasm")
    with tempfile.NamedTemporaryFile() as file:
        file.write(binary)
        file.flush()
        listing = subprocess.run([tool.locate(), "-c", file.name], capture_output=True, text=True, check=True).stdout
    code: list[str] = []
    labels = {}
    loops = []
    for line in listing.splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(code)
        elif instruction := re.match(r"\s+/\*[0-9a-f]{4,}\*/\s+(.*);", line):
            code.append(instruction[1])
            if (jump := re.search(r"BRA.*`\((\.L_x_\d+)\)", line)) and jump[1] in labels:
                loops.append((labels[jump[1]], len(code)))
    cells = {loop: sum("FFMA" in text for text in code[slice(*loop)]) // (channels + 1) for loop in loops}
    busy = [loop for loop in loops if cells[loop]]
    inner = [a for a in busy if not any(b != a and a[0] <= b[0] and b[1] <= a[1] for b in busy)]
    start, stop = max(inner, key=lambda loop: cells[loop])
    return (stop - start) / cells[start, stop]


def align_kernel(
    channels: int,
    traced: bool,
    team: int = 1,
    banded: bool = False,
    dtype: str = "float32",
    charged: bool = False,
    open_ends: bool = False,
) -> str:
    kind = np.dtype(dtype)
    variant = device.Variant(strip_height(channels, kind.itemsize), team, traced, banded, charged, open_ends)
    return device.source("align", kind, channels, variant)


def main() -> None:
    print("| Channels | Threads a pair | Band | Direction bits | Registers | Spilled bytes | Instructions a cell |")
    print("|---|---|---|---|---|---|---|")
    shapes = [(channels, 1, False) for channels in (1, 3, 12, 60, 150)]
    shapes += [(3, 1, True), (3, 32, False), (3, 256, False)]
    for channels, team, banded in shapes:
        for traced in (False, True):
            built = build(align_kernel(channels, traced, team, banded), 90)
            flags = " | ".join("yes" if flag else "no" for flag in (banded, traced))
            count = instructions_per_cell(built.binary, channels)
            print(f"| {channels} | {team} | {flags} | {built.registers} | {built.spilled} | {count:.1f} |")

    print("\n| Channels | With a charge | Registers | Spilled bytes | Instructions a cell |")
    print("|---|---|---|---|---|")
    for channels in (1, 3, 60):
        for title, open_ends in (("whole trajectories", False), ("open ends", True)):
            built = build(align_kernel(channels, traced=False, charged=True, open_ends=open_ends), 90)
            count = instructions_per_cell(built.binary, channels)
            print(f"| {channels} | {title} | {built.registers} | {built.spilled} | {count:.1f} |")


if __name__ == "__main__":
    main()
