"""Whether the tests and the norms keep their error rates, and how they compare with spm1d.

    python scripts/benchmark_statistics.py [NAME ...]

The names are those in PARTS. "spm1d" and "speed" need that package. "published" and "crouch" need GPUTRAJ_DATA to name
the folder of real recordings. "million" needs 4 GB of temporary disk. Times are CPU times, on one thread.

False findings, in % of 1,000 studies with no effect, 3 to 12 cycles for each person and group, and 1,000 permutations.
Sampling alone moves them from 5 by up to about 1.4. The last column counts cycles as people, with no warping.

    People                  No warping  Shape  Timing  Cycles as people
    10 and 14, independent  5.2         5.5    4.9     100
    10 in two conditions    6.1         6.1    3.6     50
    8 in three conditions   4.9         4.5    5.2     71

The true effects in docs/statistics.md have 4 cycles a person. The crouch's 95% band holds the true difference
everywhere in 94% of the independent studies, and in 95% of the paired ones.

Published data, with p for each test. The rule that leaves rests out of the timing test was settled on set A. Without
it, warps that follow the noise before the peak give a p of 0.009 for timing.

    Data                                                                 People     No warping  Shape   Timing
    Set A of Pataky and others (2022): the peak differs in height        6 and 6    0.10        0.006   0.28
    Their set B: the peak differs in time                                10 and 10  0.003       0.66    0.002
    Vertical force at three running speeds (Fukuchi and others, 2017)    8, paired  0.0001      0.0001  0.0001
    Joint angles in straight walking and in turning (McGill MOTION Lab)  6, paired  0.13        0.56    0.16

One simulated channel with no warping, against the nonparametric tests of spm1d 0.4.55. The t and F curves agree to
1e-12. For 10,000 permutations of 40 people and 9 channels on an AMD EPYC, spm1d takes 4.7 s. `compare` takes 0.066 s
with no warping, and 0.089 s with alignment and both tests.

    People              Threshold  spm1d's  Significant nodes, the same in both
    7 and 7             3.34       3.33     17
    20 and 15           3.02       3.03     40
    16, paired          3.55       3.52     57
    Three groups of 10  6.53       6.53     15

Cycles flagged by a norm, in %. Each simulated row is 200 norms, each tried on 40 new people. In the last row, each of
12 people is in turn scored against the other 11.

    Controls      Healthy: overall  A channel  Timing  Crouch: overall  Hip  Knee  Ankle
    6 simulated   2.5               4.0        3.4     93               54   96    85
    12 simulated  3.9               5.0        4.3     100              80   100   99
    25 simulated  5.3               6.0        5.3     100              88   100   100
    50 simulated  3.5               3.6        3.8     100              82   100   99
    11 real       7.7               5.7        3.6     100              46   100   100

A million cycles of 9 channels, from 200 people, with a memory limit of 500 MB. Their bounds and metadata come on top of
that limit.

    Task                   Seconds  Peak memory, GB
    compare                57       1.4
    Norm                   58       1.4
    score, of every cycle  54       0.8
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
