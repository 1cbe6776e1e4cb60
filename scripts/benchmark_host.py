"""The host's share of work on a GPU, measured with a device that takes no time. It needs no GPU.

    python scripts/benchmark_host.py [trajectories]

Whatever the host spends here, a real GPU spends waiting. The device is the tests' stand-in for CuPy: its kernels are
skipped, and its clock is taken off the host's. Copies are counted in bytes instead. The figures are the least CPU
time of three runs on one thread, with the samples already on the device. Short trajectories serve, to save memory.
Only the whole call of `average` gets 275 samples each, as a CuPy array, so the script needs 10 GB. That call also
checks and prepares the samples, and learns its template on the CPU.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from timing import print_head, print_row

import gputraj as gt
from gputraj.alignment.protocol import Aligner
from gputraj.averaging.iteration import State, iterate
from gputraj.averaging.laying import lay_onto
from gputraj.averaging.methods import METHODS, plan_for, recipe_for
from gputraj.averaging.recipe import Recipe
from gputraj.backends.cuda import device, trust
from gputraj.backends.cuda.aligner import CudaAligner
from gputraj.backends.cuda.launcher import Launcher, estimated_card
from gputraj.backends.engine import Engine
from gputraj.data.groups import Groups
from gputraj.learning.lloyd import Lloyd
from gputraj.statistics.moments import moments

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import host_cuda
from host_cuda import card

NODES = 100
CLUSTERS = 8
PLANES = np.array([[0, 1], [0, 2], [1, 2]])
RANDOM = np.random.default_rng(0)


class Share(NamedTuple):
    seconds: float
    copied: float  # bytes, to the device and back


def skip_kernel(name: str, launch: host_cuda.Launch) -> bool:
    """Where the host may read a kernel's answers, leave some that are possible."""
    if name == "align":
        costs, paths = (array._values for array in launch.arguments[-2:])
        costs[...] = RANDOM.random(costs.shape, costs.dtype)
        paths[...] = 0
    elif name == "warp_members":
        positions, misfits = (array._values for array in launch.arguments[-2:])
        positions[...] = np.arange(positions.shape[1])
        misfits[...] = 0
    elif name == "move_nodes":
        launch.arguments[-1]._values[...] = 0
    return True


def share_of(call: Callable[[], Any]) -> Share:
    shares = []
    for _ in range(3):
        card.seconds = card.sent = card.fetched = 0
        started = time.thread_time()
        call()
        shares.append(Share(time.thread_time() - started - card.seconds, card.sent + card.fetched))
    return min(shares)


def share_of_iteration(run: Callable[[int], Any]) -> Share:
    """From runs of one iteration and of eleven."""
    short = share_of(lambda: run(1))
    long = share_of(lambda: run(11))
    return Share((long.seconds - short.seconds) / 10, (long.copied - short.copied) / 10)


def shares(data: gt.Trajectories, block: Any, aligner: Aligner) -> dict[str, tuple[Share, float | None]]:
    """Each with its target in seconds, for a million trajectories."""
    weights = np.ones(len(data))
    groups = Groups.of(np.zeros(len(data), np.int64), weights, [None])
    centres = RANDOM.normal(size=(1, CLUSTERS, NODES, 3))

    def never_settling(iterations: int, trim: float | None = None) -> Recipe:
        recipe = recipe_for("sot", nodes=NODES, max_iter=iterations, trim=trim)
        object.__setattr__(recipe, "tol", np.nan)  # an idle device's objective is always 0
        return recipe

    def sot(iterations: int, trim: float | None = None) -> None:
        plans = [plan_for(never_settling(iterations, trim))]
        fits = iterate(aligner, groups, plans, State.at_start(plans, [centres[:, 0]]))
        assert len(fits.history) == iterations

    def k_means(iterations: int) -> None:
        (run,) = Lloyd(aligner, weights, never_settling(iterations), METHODS["sot"]).run(centres)
        assert len(run.history) == iterations + 1

    def elastic() -> None:
        gt.average(block, backend="cuda", n_jobs=1)

    def variance(method: str) -> Callable[[], Any]:
        mean = gt.average(data.take(np.arange(20)), method, NODES, backend="cpu", n_jobs=1)
        nodes = aligner.frame.enter(mean.nodes)[None]
        return lambda: moments(lay_onto(aligner, groups, nodes, [mean], False, mean.settings.warping), PLANES)

    return {
        "Setting up a SOT mean, and its inertia": (share_of(lambda: sot(0)), 0.2),
        "A plain iteration": (share_of_iteration(sot), None),
        "A trimmed iteration": (share_of_iteration(lambda count: sot(count, trim=0.1)), 0.01),
        f"A k-means iteration, k = {CLUSTERS}": (share_of_iteration(k_means), 0.015),
        "The whole call of a default `average`": (share_of(elastic), None),
        "The variance about an elastic mean": (share_of(variance("elastic")), 0.3),
        "The variance about a SOT mean": (share_of(variance("sot")), 0.3),
    }


def main(count: int) -> None:
    lengths = RANDOM.integers(32, 64, count)
    signal = RANDOM.normal(size=(100_003, 3)).cumsum(axis=0).astype(np.float32)
    data = gt.Trajectories.from_points(np.resize(signal, (lengths.sum(), 3)), lengths)
    host_cuda.install()
    block = host_cuda.asarray(np.resize(signal, (count, 275, 3)))
    card.processors = 132
    card.free = 2**33
    card.idle = True
    card.on_launch = skip_kernel
    # A process times its card and tries its kernels once, and an idle device would fail at both.
    trust.WORTH_TIMING = np.inf
    trust.trusted_kernel = device.kernel
    aligner = CudaAligner(data, Launcher(Engine("cpu", "float32").frame(data), estimated_card()))
    print_head(f"Work on {count:,} trajectories", "Host time (ms)", "Target for a million (ms)", "Copied (MB)")
    for name, (share, target) in shares(data, block, aligner).items():
        print_row(name, 1e3 * share.seconds, target and 1e3 * target, share.copied / 1e6)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
