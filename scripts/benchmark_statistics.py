"""Whether the tests and the norms keep their error rates, and how they compare with spm1d.

    python scripts/benchmark_statistics.py [NAME ...]

The names are those in PARTS. "spm1d" and "speed" need that package. "published" and "crouch" need GPUTRAJ_DATA to name
the folder of real recordings. "million" needs 4 GB of temporary disk. Times are CPU times, on one thread.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from studies import CROUCH, FLEXED, changed, study
from timing import cpu_seconds, print_head, print_row

import gputraj as gt

STUDIES = 1000
compare = partial(gt.compare, by="group", subject="subject")


def real(name: str) -> Path:
    return Path(os.environ["GPUTRAJ_DATA"], name)


def spm1d_test(values: np.ndarray, labels: np.ndarray, paired: bool, iterations: int) -> Any:
    """Of (observations, nodes) values, ordered as `compare` orders them."""
    from spm1d.stats import nonparam

    groups = labels.max() + 1
    if groups == 2:
        test = (nonparam.ttest_paired if paired else nonparam.ttest2)(values[labels == 1], values[labels == 0])
        return test.inference(0.05, iterations=iterations, two_tailed=True, force_iterations=True)
    return nonparam.anova1(values, labels).inference(0.05, iterations=iterations, force_iterations=True)


def against_spm1d() -> None:
    print_head("People", "Paired", "Threshold", "spm1d's", "Greatest difference of t or F", "Nodes", "Disagreeing")
    for people, paired in (((7, 7), False), ((20, 15), False), ((16, 16), True), ((10,) * 3, False)):
        whole = study(people, paired=paired, delay=0.06)
        knee = gt.Trajectories([curve[:, 3] for curve in whole], whole.meta)
        ours = compare(knee, method="linear")
        labels = pd.factorize(ours.observations.meta["group"], sort=True)[0]
        theirs = spm1d_test(ours.observations.values[..., 0], labels, paired, -1 if ours.exact else 10_000)
        found = ours.shape.p_values[:, 0] <= 0.05
        error = np.abs(ours.shape.statistic[:, 0] - theirs.z).max()
        disagreeing = (found != (np.abs(theirs.z) > theirs.zstar)).sum()
        print_row(str(people), paired, ours.shape.threshold, float(theirs.zstar), error, found.sum(), disagreeing)


def speed() -> None:
    data = study((20, 20), cycles=(1, 1))
    values = gt.normalise(data).values
    labels = np.repeat([0, 1], 20)
    theirs = cpu_seconds(lambda: [spm1d_test(values[..., k], labels, False, 10_000) for k in range(9)], 1)
    print_head("10,000 permutations of 40 people and 9 channels", "Seconds", "Times as fast as spm1d")
    print_row("spm1d, a channel at a time", theirs, 1)
    for method in ("linear", "elastic"):
        ours = cpu_seconds(partial(compare, data, method=method))
        print_row(f"The whole of compare, {method}", ours, theirs / ours)


def published() -> None:
    sets = {}
    for name in ("SimulatedA", "SimulatedB"):
        table = np.loadtxt(real(f"studies/{name}.csv"), delimiter=",")
        sets[name] = gt.Trajectories(list(table[:, 1:]), {"condition": table[:, 0], "subject": range(len(table))})
    for name in ("running_force", "walking_angles"):
        sets[name] = gt.load(real(f"cycles/{name}.parquet"))
    print_head("Set", "People", "Paired", "p, no warping", "p, shape", "p, timing")
    for name, data in sets.items():
        plain = gt.compare(data, "condition", "subject", method="linear")
        result = gt.compare(data, "condition", "subject")
        people = str(result.groups["people"].tolist())
        print_row(name, people, result.paired, plain.p_shape, result.p_shape, result.p_timing)


def false_alarms() -> None:
    print_head(f"{STUDIES:,} studies with no effect", "No warping, %", "Shape, %", "Timing, %", "Cycles as people, %")
    for people, paired in (((10, 14), False), ((10, 10), True), ((8, 8, 8), True)):
        values = []
        for seed in range(STUDIES):
            data = study(people, seed, paired)
            test = partial(compare, data, permutations=1000, seed=seed)
            result = test()
            miscounted = test(method="linear", subject="trajectory", permutations=100)
            values.append([test(method="linear").p_shape, result.p_shape, result.p_timing, miscounted.p_shape])
        print_row(f"{people}, {'paired' if paired else 'independent'}", *100 * (np.array(values) <= 0.05).mean(axis=0))


def effects() -> None:
    count = 300
    print_head(f"{count} studies of 12 and 12 people", "Shape found, %", "Timing found, %", "Band holds the truth, %")
    for paired in (False, True):
        for name in ("crouch", "delay of 3%", "knee's range up by 20%"):
            found = []
            for seed in range(count):
                data = study((12, 12), seed, paired, (4, 4), 0.03 * ("delay" in name), CROUCH * (name == "crouch"))
                if "range" in name:
                    gains = np.ones((len(data), 9))
                    gains[data.meta["group"] == "b", 3] = 1.2
                    data = gt.Trajectories([a * b for a, b in zip(data, gains, strict=True)], data.meta)
                result = compare(data, permutations=1000, seed=seed)
                (contrast,) = result.shape.contrasts
                holds = (np.abs(contrast.difference - CROUCH) <= contrast.margin).all() if name == "crouch" else np.nan
                found.append([result.p_shape <= 0.05, result.p_timing <= 0.05, holds])
            print_row(f"{name}, {'paired' if paired else 'independent'}", *100 * np.mean(found, axis=0))


def flag_rates(norm: gt.Norm, data: gt.Trajectories) -> pd.Series:
    """The percentage of trajectories above each threshold; each person counts once."""
    above = norm.score(data)[norm.thresholds.index] > norm.thresholds
    return 100 * above.groupby(data.meta["subject"]).mean().mean()


def print_rates(title: str, healthy: list[pd.Series], crouched: list[pd.Series]) -> None:
    well = pd.DataFrame(healthy).mean()
    ill = pd.DataFrame(crouched).mean()
    channels = well.drop(["score", "timing"])
    print_row(title, well["score"], channels.mean(), well["timing"], *ill[["score", *FLEXED]])


_RATES = ("Healthy: overall, %", "A channel, %", "Timing, %", "Crouched: overall, %", "Hip, %", "Knee, %", "Ankle, %")


def norms() -> None:
    print_head("Controls", *_RATES)
    for people in (6, 12, 25, 50):
        healthy = []
        crouched = []
        for seed in range(200):
            norm = gt.Norm(study([people], seed), "subject")
            others = study([40], 10_000 + seed, cycles=(1, 1))
            healthy.append(flag_rates(norm, others))
            crouched.append(flag_rates(norm, changed(others, added=CROUCH)))
        print_rates(f"{people} simulated", healthy, crouched)


def crouch() -> None:
    """Each real control in turn is kept out of the whole fit, and then scored as they are and with a crouch."""
    data = gt.load(real("cycles/walking_angles.parquet")).select(condition="straight")
    healthy = []
    crouched = []
    for subject in data.meta["subject"].unique():
        norm = gt.Norm(data[data.meta["subject"] != subject], "subject")
        healthy.append(flag_rates(norm, data.select(subject=subject)))
        crouched.append(flag_rates(norm, changed(data.select(subject=subject), added=CROUCH)))
    print_head("Controls", *_RATES)
    print_rates(f"{len(healthy) - 1} real", healthy, crouched)
    print("SD at hip, knee and ankle:", np.sqrt((gt.Norm(data, "subject").sd[:, ::3] ** 2).mean(axis=0)).round(1))


def _million_cycles() -> Iterator[gt.Trajectories]:
    """200 people, each with 50 cycles that are recorded 100 times over with new noise."""
    data = study((100, 100), cycles=(50, 50), delay=0.02)
    random = np.random.default_rng(0)
    for _ in range(100):
        points = data.points.astype(np.float32) + 0.1 * random.standard_normal(data.points.shape, np.float32)
        batch = gt.Trajectories.from_points(points, data.lengths, data.channels, data.units)
        batch.meta = data.meta
        yield batch


def _streamed(task: str, path: str) -> tuple[str, float, float]:
    """In a process of its own, whose peak memory is then the task's."""
    compare(study((6, 6)), memory_limit="1MB")  # compiles
    started = time.process_time()
    if task == "compare":
        result = compare(path, memory_limit="500MB")
        outcome = f"p {result.p_shape:.2g} for shape, {result.p_timing:.2g} for timing"
    elif task == "Norm":
        gt.Norm(path, "subject", memory_limit="500MB").save(f"{path}.npz")
        outcome = ""
    else:
        outcome = f"{gt.restore(f'{path}.npz').score(path, memory_limit='500MB')['flagged'].mean():.1%} flagged"
    return outcome, time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def million() -> None:
    print_head("A million cycles of 9 channels, from an archive", "Outcome", "Seconds", "Peak memory, GB")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "million.zarr"))
        gt.write_archive(path, _million_cycles())
        for task in ("compare", "Norm", "score"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print_row(task, *pool.apply(_streamed, (task, path)))


PARTS = {
    "spm1d": against_spm1d,
    "speed": speed,
    "published": published,
    "false_alarms": false_alarms,
    "effects": effects,
    "norms": norms,
    "crouch": crouch,
    "million": million,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
