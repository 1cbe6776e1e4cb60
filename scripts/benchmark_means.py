"""How true each kind of mean is, and how quick, beside fdasrsf if that is installed.

python scripts/benchmark_means.py [TABLE_OF_CYCLES ...]

The constants of the elastic mean were settled on other movements than those of `SEEDS`.

Each cell has the RMS error of the mean, in % of the movement's RMS radius, and then that of the warps, in % of the
cycle. Noise is 0.3% of the radius unless stated. fdasrsf is version 2.7.5.

    Repetitions                 elastic      fdasrsf      linear       sot         dba
    Drifting pace, 1 channel    0.50 / 0.28  0.64 / 0.38  22.1 / 4.0   25.4 / 6.3  25.4 / 6.0
    The same with 3% noise      0.71 / 0.33  0.90 / 0.52  22.1 / 4.0   25.8 / 6.1  25.0 / 5.8
    Drifting pace, 3 channels   0.23 / 0.14  0.24 / 0.21  22.2 / 4.4   8.8 / 2.2   10.9 / 2.2
    The same with 3% noise      0.83 / 0.17  0.82 / 0.26  22.3 / 4.4   8.6 / 2.2   11.0 / 2.3
    No difference in timing     0.16 / 0.04               0.14 / 0     7.6 / 2.0   10.0 / 2.0
    A threefold change of pace  0.44 / 0.21               83.9 / 13.2  9.6 / 2.6   12.0 / 2.7
    Pauses in a third of them   1.36 / 0.67               20.0 / 4.7   9.2 / 2.6   11.1 / 2.7
"""

import os
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec
from io import StringIO

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import truths
from joblib import parallel_config
from scipy.ndimage import gaussian_filter1d
from timing import print_head, print_row, seconds
from truths import PERCENT, read, repetitions

import gputraj as gt

SEEDS = range(100, 108)
CYCLES = 2000
PEER_CASES = 4  # it takes minutes for each
PEER_CYCLES = 30
"""fdasrsf aligns each curve by itself, so its time for `CYCLES` is taken in proportion."""

Fit = Callable[[list[np.ndarray]], tuple[np.ndarray, np.ndarray]]
"""From curves to their mean and their warps, at `PERCENT`."""


def ours(method: str, curves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of a DTW mean are not evenly spaced in time, so every mean is read on its own mean clock."""
    mean = gt.average(curves, method, nodes=len(PERCENT))
    warps = gt.normalise(curves, mean).warps
    nodes = np.interp(PERCENT, warps.mean(axis=0), PERCENT)
    return read(mean.nodes, nodes), read(warps.T, nodes).T


def peer_warps(curves: list[np.ndarray], smoothing: float = 0) -> np.ndarray:
    """fdasrsf aligns functions, or else open curves, here without rotating them. `smoothing` is in % of the cycle."""
    import fdasrsf

    even = np.stack([read(curve, PERCENT) for curve in curves], axis=2)
    if smoothing:
        even = gaussian_filter1d(even, smoothing, axis=0, mode="nearest")
    with redirect_stdout(StringIO()), parallel_config("sequential"):
        if even.shape[1] == 1:
            functions = fdasrsf.fdawarp(even[:, 0], PERCENT)
            functions.srsf_align(parallel=False, cores=1, verbose=False)
            return functions.gam.T
        paths = fdasrsf.fdacurve(even.transpose(1, 0, 2), mode="O", N=len(PERCENT))
        paths.srvf_align(rotation=False, cores=1)
        return paths.gams.T


def peer(smoothing: float, curves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    warps = peer_warps(curves, smoothing)
    warps = read(warps.T, np.interp(PERCENT, warps.mean(axis=0), PERCENT)).T
    return np.mean([read(curve, warp) for curve, warp in zip(curves, warps, strict=True)], axis=0), warps


def accuracy(fits: dict[str, Fit]) -> None:
    """Mean errors over the seeds: of the mean, in % of the RMS radius, and of the warps, in % of the duration."""
    cases = {
        "drifting, 1 channel": partial(repetitions, 1),
        "the same, 3% noise": partial(repetitions, 1, noise=0.03),
        "drifting, 3 channels": partial(repetitions, 3),
        "the same again, 3% noise": partial(repetitions, 3, noise=0.03),
        "no difference in timing": partial(repetitions, 3, truths.steady),
        "threefold change of pace": partial(repetitions, 3, truths.threefold),
        "pauses": partial(repetitions, 3, truths.pausing),
    }
    print_head("Repetitions", *fits)
    for row, (title, make) in enumerate(cases.items()):
        movements = [make(seed=seed) for seed in SEEDS]
        cells = []
        for name, fit in fits.items():
            if name.startswith("fdasrsf") and row >= PEER_CASES:
                cells.append("")
                continue
            mean, warps = 100 * np.mean([truth.errors(*fit(truth.curves)) for truth in movements], axis=0)
            cells.append(f"{mean:.2f} / {warps:.2f}")
        print_row(title, *cells)


def speed(sets: dict[str, list[np.ndarray]], with_peer: bool) -> None:
    print_head(f"{CYCLES:,} cycles, one thread", "Channels", "elastic, s", "sot, s", "fdasrsf / elastic")
    random = np.random.default_rng(0)
    for title, cycles in sets.items():
        drawn = [cycles[row] for row in random.integers(len(cycles), size=CYCLES)]
        curves = [cycle + random.normal(0, 1e-4 * np.ptp(cycle), cycle.shape) for cycle in drawn]
        elastic = seconds(partial(gt.average, curves, n_jobs=1))
        sot = seconds(partial(gt.average, curves, "sot", n_jobs=1))
        ratio = None
        if with_peer:
            started = time.process_time()
            peer_warps(curves[:PEER_CYCLES])
            ratio = (time.process_time() - started) * CYCLES / PEER_CYCLES / elastic
        print_row(title, curves[0].shape[1], elastic, sot, ratio)


def main(tables: list[str]) -> None:
    warnings.simplefilter("ignore")
    with_peer = find_spec("fdasrsf") is not None
    fits: dict[str, Fit] = {method: partial(ours, method) for method in ("elastic", "linear", "sot", "dba")}
    if with_peer:
        fits["fdasrsf"] = partial(peer, 0)
        fits["fdasrsf, smoothed"] = partial(peer, 1.5)
    sets = {"one channel": repetitions(1, count=CYCLES).curves, "rowing": list(gt.rowing_strokes(CYCLES))}
    sets |= {os.path.basename(table): list(gt.load(table)) for table in tables}
    speed(sets, with_peer)
    accuracy(fits)


if __name__ == "__main__":
    main(sys.argv[1:])
