"""Whole jobs through Python, an archive and the command line; start-up; and ingest beside the reading library alone.

    python scripts/benchmark_commands.py [features] [readers] [ingest] [startup] [commands]

"features" and "readers" give CPU seconds, summed over threads. They multiply real recordings if GPUTRAJ_DATA names
their folder, and else use made-up ones.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ezc3d
import numpy as np
import pandas as pd
import workloads
from timing import cpu_seconds, print_head, print_row, seconds, walks

import gputraj as gt
from gputraj.support.compiled.simd import REGISTER_BITS

STUDIES = {"tiny": (6, 4), "usual": (40, 50), "large": (400, 50)}  # people, and the cycles of each
FILE_COUNTS = {"tiny": 1, "usual": 20, "large": 200}


def python(*words: str, **environment: str) -> None:
    subprocess.run([sys.executable, *words], check=True, capture_output=True, env=os.environ | environment)


def command(text: str, **environment: str) -> None:
    python("-m", "gputraj", *shlex.split(text), **environment)


def command_seconds(text: str, repeats: int = 1) -> float:
    """The least CPU time of so many runs."""
    times = []
    for _ in range(repeats):
        before = os.times()
        command(text)
        after = os.times()
        times.append(after.children_user + after.children_system - before.children_user - before.children_system)
    return min(times)


class Feature(NamedTuple):
    title: str
    kind: str  # of data: the name of the function that makes it
    call: Callable[[Any], object]  # is given trajectories, or the path of an archive
    command: str = ""


def _saved_and_restored(fitted: gt.Mean | gt.Norm) -> None:
    fitted.save("saved.npz")
    gt.restore("saved.npz")


def _exported(data: Any) -> None:
    mean = gt.average(data)
    for ending in ("trc", "c3d", "mot"):
        mean.export(f"mean.{ending}", overwrite=True)


def _features() -> Iterator[Feature]:
    controls = workloads.angles(30, 10)
    mean = gt.average(controls)
    mean.save("mean.npz")
    norm = gt.Norm(controls, "subject")
    norm.save("norm.npz")
    people = "--subject subject"
    yield Feature("Elastic mean", "angles", gt.average, "average")
    yield Feature("A mean of each person", "angles", partial(gt.average_by, by="subject"), "average --by subject")
    yield Feature("Carried channels", "angles", partial(gt.average, align_on="knee_x"), "average --align-on knee_x")
    yield Feature("Variance", "angles", partial(gt.variance, mean=mean))
    yield Feature("Outliers", "angles", gt.outliers, "outliers")
    yield Feature("Normalise in time", "angles", gt.normalise, "export")
    yield Feature("Normalise by warping", "angles", partial(gt.normalise, template=mean), "export --warp")
    yield Feature("Peaks", "angles", gt.peaks)
    yield Feature("Prepare", "angles", partial(gt.prepare, centre=True, scale="z", lowpass=6, derivative=1))
    yield Feature(
        "Compare", "angles", partial(gt.compare, by="group", subject="subject"), f"compare --by group {people}"
    )
    yield Feature("Norm", "angles", partial(gt.Norm, subject="subject"), f"norm {people}")
    yield Feature("Score", "angles", norm.score, "score --norm norm.npz")
    yield Feature(
        "Save and restore a mean and a norm", "angles", lambda _: list(map(_saved_and_restored, [mean, norm]))
    )
    yield Feature("Find", "takes", partial(gt.find, example=mean), "find --like mean.npz")
    yield Feature("Whole bodies: player and exports", "bodies", _exported, "average --export trc,c3d,mot")


def features() -> None:
    """Each study is tiny, usual (2,000 cycles) or ten times that."""
    data = {}
    for kind in ("angles", "takes", "bodies"):
        for size, counts in STUDIES.items():
            data[kind, size] = getattr(workloads, kind)(*counts)
            gt.write_archive(f"{kind}_{size}.zarr", data[kind, size])
    print_head(
        "Feature",
        *(f"Python, {size}" for size in STUDIES),
        "Large over usual",
        "Archive over memory, large",
        *(f"Command, {size}" for size in STUDIES),
        "Command over Python, large",
    )
    for feature in _features():
        python = {size: cpu_seconds(partial(feature.call, data[feature.kind, size])) for size in STUDIES}
        stored = cpu_seconds(partial(feature.call, f"{feature.kind}_large.zarr"))
        commands = dict.fromkeys(STUDIES, np.nan)
        if feature.command:
            for size in STUDIES:
                text = f"{feature.command} {feature.kind}_{size}.zarr -o {feature.command.split()[0]} --overwrite"
                commands[size] = command_seconds(text, 2 if size == "tiny" else 1)  # the first run may compile
        large = python["large"]
        ratios = [large / python["usual"], stored / large]
        print_row(feature.title, *python.values(), *ratios, *commands.values(), commands["large"] / large)


def _flags(options: dict[str, Any]) -> str:
    words = []
    for name, value in options.items():
        words.append("--marker" if name == "markers" else f"--{name.replace('_', '-')}")
        words.append(",".join(value) if isinstance(value, list) else str(value))
    return shlex.join(words)


def readers() -> None:
    """`load`, `ingest` and the command that ingests, on copies of one recording, and on one core."""
    print_head(
        "Files",
        *(f"Load {count}" for count in FILE_COUNTS.values()),
        "Large over usual",
        "Ingest over load, large",
        "Command, 1",
        f"Command, {FILE_COUNTS['large']}",
        "Command over load, large",
    )
    for files in workloads.FILES:
        if not (workloads.REAL or files.make_up):
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            loads = {}
            for size, count in FILE_COUNTS.items():
                files.copies(Path(size), count)
                loads[size] = cpu_seconds(
                    partial(gt.load, size, n_jobs=1, **files.options), 1 if size == "large" else 3
                )
            stored = cpu_seconds(partial(gt.ingest, "large", "a.zarr", n_jobs=1, **files.options), 1)
            flags = f"-o b.zarr --overwrite --jobs 1 {_flags(files.options)}"
            commands = [command_seconds(f"ingest {size} {flags}") for size in ("tiny", "large")]
        large = loads["large"]
        print_row(files.title, *loads.values(), large / loads["usual"], stored / large, *commands, commands[1] / large)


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


def _read_each(read: Callable[[str], object], pattern: str) -> None:
    for path in Path().glob(pattern):
        read(str(path))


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
    print_head("Ingest", "Seconds", "Library", "Over the library alone", "The same in CPU time")
    for name, pattern, settings, library, read in cases:
        ours = partial(gt.ingest, pattern, "a.zarr", overwrite=True, n_jobs=1, **settings)
        theirs = partial(_read_each, read, pattern)
        taken = seconds(ours, 3)
        print_row(name, taken, library, taken / seconds(theirs, 3), cpu_seconds(ours) / cpu_seconds(theirs))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"Vectors of {REGISTER_BITS} bits; {'real' if workloads.REAL else 'made-up'} recordings.")
    parts = {part.__name__: part for part in (features, readers, ingest, startup, commands)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            parts[name]()
