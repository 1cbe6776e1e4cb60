"""gputraj against itself: options, threads, archives, clusters and large jobs.

    python scripts/benchmark_scale.py [NAME ...]

The names are those in PARTS. "million" needs 4 GB of temporary disk.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import print_head, print_row, seconds, walks

import gputraj as gt
from gputraj.data.curves import stretch

Rows = Iterator[tuple[str, str]]


def iteration(data: Any, count: int = 10, method: str = "sot", **options: Any) -> float:
    """The seconds that one more iteration takes."""
    few, more = (
        seconds(partial(gt.average, data, method, starts=1, max_iter=n, tol=0, backend="cpu", **options))
        for n in (2, 2 + count)
    )
    return (more - few) / count


def options() -> Rows:
    data = gt.Trajectories(walks(2000, 3))
    dba = iteration(data, method="dba", n_jobs=1)
    yield "One core, 3 channels: cells/s in an iteration", f"{data.lengths.sum() * 100 / dba:.2g}"
    for radius in (1, 5, 50):
        yield f"SOT at radius {radius} over DBA", f"{iteration(data, radius=radius, n_jobs=1) / dba:.2f}"
    large = gt.Trajectories(walks(20_000, 3))
    yield "Two threads' speed over one's", f"{iteration(large, n_jobs=1) / iteration(large, n_jobs=2):.2f}"
    long = walks(100, 3, 1000, 1000)
    free, banded = (seconds(partial(gt.distances, long, band=band, n_jobs=1)) for band in (None, 0.1))
    yield "Speed with a 10% band over none, 1,000 samples", f"{free / banded:.1f}"
    for name, own in (("random walks", data), ("rowing strokes", gt.rowing_strokes(2000))):
        yield (
            f"Variance of {name}, in iterations",
            f"{seconds(partial(gt.variance, own, gt.average(own, 'sot'), n_jobs=1)) / iteration(own, n_jobs=1):.1f}",
        )
    few = data[:200]
    grid = {"methods": "sot", "nodes": [60, 80, 100, 120, 140], "radii": [1, 2, 3, 5], "seeds": range(5)}
    for own in (few, data):
        sweep, single = (
            seconds(partial(call, own, starts=1, max_iter=10, tol=0))
            for call in (partial(gt.sweep, holdout=0, **grid), partial(gt.average, method="sot"))
        )
        yield (
            f"Cell rate of a 100-setting sweep over one mean's, {len(own):,} trajectories",
            f"{100 * single / sweep:.2f}",
        )


def online() -> Rows:
    cycles = [stretch(each, 400) for each in gt.rowing_strokes(100)]
    live = gt.OnlineSOT()
    times = np.empty(20_000)
    held = []
    for k in range(len(times)):
        started = time.perf_counter()
        live.add(cycles[k % 100])
        times[k] = 1e3 * (time.perf_counter() - started)
    yield (
        "Feedback on 400 samples: first, median, 99th percentile (ms)",
        f"{times[0]:.2f}, {np.median(times):.2f}, {np.percentile(times, 99):.2f}",
    )
    tracemalloc.start()
    for count in (1000, 100_000):
        for k in range(count):
            live.add(cycles[k % 100])
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    yield "Growth of memory over 100,000 cycles (kB)", f"{(held[1] - held[0]) / 1e3:.0f}"


def batches(count: int) -> Iterator[gt.Trajectories]:
    random = np.random.default_rng(0)
    for _ in range(count // 2000):
        lengths = random.integers(150, 401, 2000)
        points = random.standard_normal((lengths.sum(), 3), np.float32).cumsum(axis=0)
        yield gt.Trajectories.from_points(
            points - np.repeat(points[np.cumsum(lengths) - lengths], lengths, axis=0), lengths
        )


def archive() -> Rows:
    from distributed import Client
    from local_cluster import loopback_cluster

    with tempfile.TemporaryDirectory() as folder:
        gt.write_archive(path := Path(folder, "a.zarr"), batches(100_000))
        run = partial(gt.average, method="sot", starts=1, max_iter=10, tol=0, n_jobs=2)
        memory = seconds(partial(run, gt.open_archive(path).load()))
        stored = seconds(partial(run, path))
        yield "Speed of an archive that fits, over memory's", f"{memory / stored:.2f}"
        yield (
            "Speed of a streamed archive (330 MB, 100 MB limit), over memory's",
            f"{memory / seconds(partial(run, path, memory_limit='100MB')):.2f}",
        )
        with loopback_cluster(2) as cluster, Client(cluster):
            yield "Speed of two worker processes over two threads'", f"{stored / seconds(partial(run, path)):.2f}"


def _ingest_and_average(count: int, limit: str) -> tuple[float, float, float, float]:
    gt.average(walks(20, 3))
    with tempfile.TemporaryDirectory() as folder:
        for k, batch in enumerate(batches(count)):
            np.savez(Path(folder, f"{k}.npz"), *batch)
        marks = [time.perf_counter()]
        gt.ingest(folder, Path(folder, "a.zarr"))
        marks.append(time.perf_counter())
        gt.average(Path(folder, "a.zarr"), memory_limit=limit)
        marks.append(time.perf_counter())
        size = sum(path.stat().st_size for path in Path(folder, "a.zarr").rglob("*"))
    return size / 1e9, *(1e6 * np.diff(marks) / count), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def million() -> Rows:
    for count, limit in ((100_000, "100MB"), (1_000_000, "1GB")):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            size, *figures = pool.apply(_ingest_and_average, (count, limit))
        yield (
            f"{count:,} trajectories ({size:.1f} GB), {limit} limit: ingest and a default mean (µs each), peak (GB)",
            "{:.0f}, {:.0f}, {:.2f}".format(*figures),
        )


def k_means() -> Rows:
    data = np.random.default_rng(0).normal(size=(300_000, 48, 1)).cumsum(axis=1)
    yield "k-means of 300,000 series of 48 samples, k = 10 (s)", f"{seconds(lambda: gt.KMeans(10).fit(data), 0):.0f}"


def similarity() -> Rows:
    from scipy.spatial import procrustes

    data = gt.Trajectories(walks(100_000, 2, 50, 150))
    targets = walks(16, 2, 64, 64)
    for closed in (False, True):
        gt.similarity(data[:9], targets, closed=closed)
        taken = seconds(partial(gt.similarity, data, targets, closed=closed), 0)
        yield f"Default ensemble, 100,000 {'closed' if closed else 'open'} paths against 16 (s)", f"{taken:.0f}"
    even = [stretch(each, 64) for each in data[:500]]
    loop = seconds(lambda: [procrustes(a, b) for a in even for b in targets]) * len(data) / len(even)
    yield (
        "Procrustes' speed over a loop of SciPy's",
        f"{loop / seconds(lambda: gt.similarity(data, targets, 'procrustes')):.0f}",
    )


PARTS = {part.__name__: part for part in (options, online, archive, million, k_means, similarity)}

if __name__ == "__main__":
    print_head("Measure", "Figure")
    for name in sys.argv[1:] or PARTS:
        for row in PARTS[name]():
            print_row(*row)
