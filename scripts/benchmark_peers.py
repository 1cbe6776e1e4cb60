"""Whole public calls beside dtaidistance, tslearn and aeon, all on one thread.

    pip install dtaidistance tslearn aeon
    python scripts/benchmark_peers.py [WORD]

With a word, only the jobs whose names hold it. Each peer first gets a small part of a large job; the fastest
then runs it whole. If RUNNING names a folder of the running trials of Fukuchi, Fukuchi and Duarte (2017), the first
jobs take their strides, and otherwise made-up cycles.
"""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import peers
from threadpoolctl import threadpool_limits
from timing import print_head, print_row, seconds, walks
from truths import repetitions

import gputraj as gt
from gputraj.data.curves import stretch

ITERATIONS = 10
ONE_CORE = {"n_jobs": 1, "backend": "cpu"}


class Job(NamedTuple):
    ours: Callable[[], Any]
    theirs: Callable[[int], peers.Calls]  # for the job cut down by this factor
    inertia: Callable[[Any], float] | None = None


def mean(count: int, channels: int, shortest: int = 150, longest: int = 400, nodes: int = 100, **options: Any) -> Job:
    return mean_of(walks(count, channels, shortest, longest), nodes, **options)


def mean_of(data: list[np.ndarray], nodes: int = 100, **options: Any) -> Job:
    start = stretch(data[0], nodes)
    ours = partial(gt.average, data, "sot", init=start, max_iter=ITERATIONS, tol=0, **ONE_CORE, **options)
    return Job(ours, lambda cut: peers.dba([data[: max(len(data) // cut, 8)]], start, ITERATIONS))


def small_groups() -> Job:
    data = walks(25_000, 3, 40, 60)
    labels = np.arange(25_000) // 5
    start = stretch(data[0], 50)
    ours = partial(gt.average_by, data, labels, "sot", init=start, max_iter=ITERATIONS, tol=0, **ONE_CORE)
    return Job(ours, lambda cut: peers.dba([data[k : k + 5] for k in range(0, len(data) // cut, 5)], start, ITERATIONS))


def matrix(count: int, channels: int, shortest: int = 150, longest: int = 400, band: float | None = None) -> Job:
    return matrix_of(walks(count, channels, shortest, longest), band)


def matrix_of(data: list[np.ndarray], band: float | None = None) -> Job:
    return Job(
        partial(gt.distances, data, band=band, **ONE_CORE),
        lambda cut: peers.matrix(data[: max(int(len(data) / cut**0.5), 3)], band),
    )


@cache
def _bodies() -> list[np.ndarray]:
    """Strides of twenty markers, the right heel first."""
    if "RUNNING" not in os.environ:
        return repetitions(60, count=120).curves
    files = sorted(Path(os.environ["RUNNING"]).glob("*.c3d"))
    whole = [
        {
            each.name
            for each in gt.read(file).signals
            if each.values.shape[1] == 3 and np.isnan(each.values).mean() < 0.01
        }
        for file in files
    ]
    heel = "R.Heel.Top"
    markers = [heel, *sorted(set.intersection(*whole) - {heel})[:19]]
    return list(gt.load(files, markers, cut=f"peak:{heel}.y"))


def strides(count: int, channels: int) -> list[np.ndarray]:
    """The strides in turn, each time with fresh noise of 0.1 mm."""
    random = np.random.default_rng(0)
    chosen = [_bodies()[k % len(_bodies())][:, :channels] for k in range(count)]
    return [each + random.normal(0, 1e-4, each.shape) for each in chosen]


def pair(length: int, channels: int) -> Job:
    x, y = walks(2, channels, length, length)
    return Job(
        partial(gt.align, x, y, **ONE_CORE),
        lambda cut: peers.path(x[: max(length // cut, 100)], y[: max(length // cut, 100)]),
    )


def shapes(count: int, channels: int, length: int, classes: int = 8) -> tuple[list[np.ndarray], np.ndarray]:
    """Warped, noisy copies of a few random walks."""
    random = np.random.default_rng(1)
    models = walks(classes, channels, 20, 20)
    labels = random.integers(classes, size=count)
    times = np.cumsum(random.gamma(2, size=(count, 6)), axis=1)
    places = [stretch((own[:, None] - own[0]) / (own[-1] - own[0]) * 999, length)[:, 0].astype(int) for own in times]
    return [
        stretch(models[k], 1000)[own] + random.normal(0, 0.3, (length, channels)) + random.normal(0, 0.5, channels)
        for k, own in zip(labels, places, strict=True)
    ], labels


def k_means(count: int, channels: int, **options: Any) -> Job:
    data = shapes(count, channels, 100)[0]
    return Job(
        lambda: gt.KMeans(8, **ONE_CORE, **options).fit(data).cluster_centers_,
        lambda cut: peers.k_means(data[: count // min(cut, 10)], 8),
        lambda centres: float((gt.distances(data, list(centres)).min(axis=1) ** 2).sum()),
    )


def nearest(channels: int) -> Job:
    data, labels = shapes(1200, channels, 150)
    known = data[:1000]
    new = data[1000:]
    return Job(
        lambda: gt.KNeighborsClassifier(**ONE_CORE).fit(known, labels[:1000]).predict(new),
        lambda cut: peers.nearest(known, labels[:1000], new[: 200 // cut]),
    )


def jobs() -> Iterator[tuple[str, Callable[[], Job]]]:
    for channels in (3, 12, 60):
        yield f"Mean of 2,000 strides, {channels} channels", lambda own=channels: mean_of(strides(2000, own))
    for channels in (3, 60):
        yield f"Matrix of 300 strides, {channels} channels", lambda own=channels: matrix_of(strides(300, own))
    for channels in (3, 12, 60, 1, 2, 6, 30, 150):
        count = 2000 if channels <= 60 else 500
        yield f"Mean of {count:,}, {channels} channels", partial(mean, count, channels)
    yield "Mean of 2,000, 3 channels, float64", partial(mean, 2000, 3, dtype="float64")
    yield "Mean of 20,000, 3 channels", partial(mean, 20_000, 3)
    yield "Mean of 2,000 of 100 samples", partial(mean, 2000, 3, 100, 100)
    yield "Mean of 18 cycles of 90-120 samples", partial(mean, 18, 3, 90, 120)
    yield "Mean of 200 with 1,000 nodes", partial(mean, 200, 3, 800, 1200, 1000)
    yield (
        "Mean of 500 of 5-20,000 samples",
        lambda: mean_of(
            [
                walks(1, 3, n, n, n)[0]
                for n in np.random.default_rng(0).permutation(np.geomspace(5, 20_000, 500).astype(int))
            ]
        ),
    )
    yield "Means of 5,000 groups of 5", small_groups
    for channels in (3, 1):
        yield f"Matrix of 300, {channels} channels", partial(matrix, 300, channels)
    yield "Matrix of 5, 3 channels", partial(matrix, 5, 3, 90, 120)
    yield "Matrix of 100 of 1,000 samples, 10% band", partial(matrix, 100, 3, 1000, 1000, 0.1)
    for length, channels in ((100, 3), (100, 1), (20_000, 3)):
        yield f"Path of one pair of {length:,}, {channels} channels", partial(pair, length, channels)
    for channels in (3, 1):
        yield f"1-NN of 200 among 1,000, {channels} channels", partial(nearest, channels)
    yield "k-means of 2,000, DBA centres, one start", partial(k_means, 2000, 3, method="dba", n_init=1)
    yield "k-means of 2,000, defaults (SOT, ten starts)", partial(k_means, 2000, 3)


def main(word: str = "") -> None:
    print_head("Job", "gputraj (s)", "Fastest peer", "Its time (s)", "Ratio", "Our inertia over its")
    for name, make in jobs():
        if word in name:
            job = make()
            trials = {peer: seconds(call, 0.2) for peer, call in job.theirs(20).items()}
            fastest = min(trials, key=trials.__getitem__)
            answers = []
            whole = job.theirs(1)[fastest]
            ours = seconds(job.ours, 2)
            theirs = seconds(lambda: answers.append(whole()))  # noqa: B023
            print_row(
                name,
                ours,
                fastest,
                theirs,
                f"{theirs / ours:.1f}",
                job.inertia and job.inertia(job.ours()) / job.inertia(answers[0]),
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(*sys.argv[1:])
