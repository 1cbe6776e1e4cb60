"""Start-up, each command at three sizes, and ingest beside the reading library alone.

python scripts/benchmark_commands.py [startup] [commands] [ingest]
"""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import ezc3d
import numpy as np
import pandas as pd
from timing import print_head, print_row, seconds, walks

import gputraj as gt


def python(*words: str, **environment: str) -> None:
    subprocess.run([sys.executable, *words], check=True, capture_output=True, env=os.environ | environment)


def command(text: str, **environment: str) -> None:
    python("-m", "gputraj", *text.split(), **environment)


def startup() -> None:
    gt.write_archive("small.zarr", gt.rowing_strokes(10))
    gt.write_archive("seven.zarr", walks(10, 7))
    print_head("Start", "Seconds")
    for name in ("numpy", "gputraj"):
        print_row(f"import {name}", seconds(partial(python, "-c", f"import {name}")))
    print_row("gputraj --help", seconds(partial(command, "--help")))
    fresh = partial(command, NUMBA_CACHE_DIR=str(Path("cache").absolute()))
    print_row("The very first average, which compiles", seconds(partial(fresh, "average small.zarr -o first"), 0))
    print_row("The first with another channel count", seconds(partial(fresh, "average seven.zarr -o seven"), 0))
    print_row("A small average", seconds(partial(fresh, "average small.zarr -o first --overwrite"), 4))


def commands() -> None:
    sizes = (20, 2000, 20_000)
    gt.write_archive("targets.zarr", gt.rowing_strokes(16, 1))
    for size in sizes:
        gt.write_archive(f"{size}.zarr", gt.rowing_strokes(size))
    print_head("Command", *(f"{size:,} strokes (s)" for size in sizes))
    for text in (
        "average",
        "outliers",
        "export",
        "sweep --nodes 25,50,100",
        "cluster -k 2:4",
        "similarity --targets targets.zarr",
    ):
        command(f"{text} 20.zarr -o out --overwrite")
        print_row(text, *(seconds(partial(command, f"{text} {size}.zarr -o out --overwrite"), 0) for size in sizes))


def _write_c3d(path: str, random: np.random.Generator) -> None:
    file = ezc3d.c3d()
    point = file["parameters"]["POINT"]
    point["RATE"]["value"] = [150]
    point["UNITS"]["value"] = ["mm"]
    point["LABELS"]["value"] = [f"M{k}" for k in range(30)]
    file["data"]["points"] = 300 * np.sin(np.arange(4500) / 20) + random.normal(size=(4, 30, 4500))
    file.write(path)


def ingest() -> None:
    random = np.random.default_rng(0)
    for k in range(30):
        _write_c3d(f"{k}.c3d", random)
    for k, walk in enumerate(walks(4000, 3, 50, 150)):
        np.savetxt(f"{k}.txt", walk, "%.6f")
    pd.DataFrame(
        {"id": np.arange(2_000_000) // 200, "time": np.arange(2_000_000) % 200 / 100}
        | dict(zip("xyz", random.normal(size=(3, 2_000_000)).round(4), strict=True))
    ).to_csv("long.csv", index=False)
    cases = [
        ("30 C3D files, one marker cut at peaks", "*.c3d", {"markers": "M3", "cut": "peak:x"}, "ezc3d", ezc3d.c3d),
        ("30 C3D files, all markers", "*.c3d", {}, "ezc3d", ezc3d.c3d),
        ("A CSV of 2,000,000 rows", "long.csv", {}, "pandas", pd.read_csv),
        ("4,000 text files of 100 rows", "*.txt", {}, "pandas", partial(pd.read_csv, sep=" ", header=None)),
        ("4,000 text files of 100 rows", "*.txt", {}, "NumPy", np.loadtxt),
    ]
    print_head("Ingest, on one core", "Seconds", "Library", "Over the library alone")
    for name, pattern, settings, library, read in cases:
        ours = seconds(partial(gt.ingest, pattern, "a.zarr", overwrite=True, n_jobs=1, **settings), 3)
        theirs = seconds(lambda: [read(str(path)) is None for path in Path().glob(pattern)], 3)  # noqa: B023
        print_row(name, ours, library, f"{ours / theirs:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (startup, commands, ingest)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            parts[name]()
