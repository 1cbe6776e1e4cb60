"""Everything that needs a GPU, in under 8 minutes: identity with the CPU, compute-sanitizer, and the speed table.

    python scripts/benchmark_gpu.py           # needs the "test" extra; ddtw is timed too if it is installed
    python scripts/benchmark_gpu.py --host    # a rehearsal, with the kernels built for the CPU

The most important parts come first, and each result is printed as it comes. Work starts small, and grows to its full
size while time and memory allow. Each part is a process of its own, which is ended when its share of the time is up.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from budget import Budget
from timing import print_head, print_row, seconds

import gputraj as gt
from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.protocol import Aligner, to_host
from gputraj.alignment.tallies import WarpSums
from gputraj.alignment.warping import Warping
from gputraj.backends.cuda import device
from gputraj.backends.engine import Engine
from gputraj.commands.main import run
from gputraj.data.conversion import Gathered
from gputraj.data.curves import stretch
from gputraj.data.groups import Groups
from gputraj.data.on_device import OnDevice

TESTS = Path(__file__).parents[1] / "tests"
HOST = "--host" in sys.argv
STEPS = 7 if HOST else 2  # by which work grows to its full size
BRIEFLY = 0.1  # seconds for which a call is repeated


class Work(NamedTuple):
    name: str
    count: int = 200_000
    channels: int = 3
    lengths: tuple[int, int] = (150, 400)
    nodes: int = 100
    copies: int = 1
    question: str = "iteration"  # or "costs", "nearest", "elastic" or "search"
    carried: int = 0
    dtype: str = "float32"
    band: float = 1.0
    target: float | None = None


TABLE = [
    Work("SOT iteration, 3 channels", target=1.2e12),
    Work("Costs only, 3 channels", question="costs", target=1.8e12),
    Work("Costs only, 1 channel, 256 x 256", channels=1, lengths=(256, 256), nodes=256, question="costs", target=4e12),
    Work("SOT iteration, 60 channels", channels=60, target=1.3e11),
    Work("Elastic warps, 3 channels (100 x 100 cells each)", question="elastic"),
    Work("The nearest of 8 centres", copies=8, question="nearest"),
    Work("SOT iteration, 12 channels", channels=12),
    Work("SOT iteration, 300 channels", 20_000, 300),
    Work("SOT iteration, float64", dtype="float64"),
    Work("SOT iteration, 10% band", band=0.1),
    Work("SOT iteration, 1 channel, 48 x 48", 1_000_000, 1, (48, 48), 48),
    Work("SOT iteration, 100 settings", 200, copies=100),
    Work("SOT iteration, 5 to 20,000 samples", 20_000, lengths=(5, 20_000)),
    Work("Costs only, 4,000 references", 4000, nodes=275, copies=4000, question="costs"),
    Work("SOT iteration, 12 channels of which 9 are carried", channels=12, carried=9),
    Work("Elastic warps, 12 channels of which 9 are carried", channels=12, carried=9, question="elastic"),
    Work("Search, 3 channels, with its copies and its hits", 40_000, nodes=240, question="search"),
    Work("SOT iteration, 20,000 x 20,000", 20, lengths=(20_000, 20_000), nodes=20_000),
]


def data_for(work: Work, on_device: bool = False) -> gt.Trajectories:
    """Overlapping stretches of one noisy signal, since drawing 3e9 random numbers would take a minute."""
    random = np.random.default_rng(0)
    lengths = (
        np.exp(random.uniform(*np.log(work.lengths), work.count))
        if work.lengths[1] > 10 * work.lengths[0]
        else random.integers(work.lengths[0], work.lengths[1] + 1, work.count)
    )
    signal = (
        np.sin(np.arange(100_003)[:, None] / random.uniform(10, 60, work.channels))
        + random.normal(0, 0.05, (100_003, work.channels))
    ).astype(np.float32)
    lengths = lengths.astype(np.int64)
    shape = (int(lengths.sum()), work.channels)
    if on_device:
        cupy = device.arrays()
        return OnDevice.surveyed(Gathered([cupy.resize(cupy.asarray(signal), shape)], lengths))
    return gt.Trajectories.from_points(np.resize(signal, shape), lengths)


def largest(work: Work, measure: Callable[[Work], Any], budget: Budget) -> tuple[int, Any]:
    """The most trajectories of this work that fit the time and the memory, and what was measured with them."""
    if HOST:
        lengths = (min(work.lengths[0] // 4 + 1, 90), min(work.lengths[1] // 4 + 1, 90))
        work = work._replace(lengths=lengths, nodes=min(work.nodes, 40), copies=min(work.copies, 3))
    each = (4 + np.dtype(work.dtype).itemsize) * work.channels * sum(work.lengths) / 2  # as given, and as prepared
    room = min(device.free_bytes(), psutil.virtual_memory().available) / 2
    return budget.largest(lambda count: measure(work._replace(count=count)), min(work.count, int(room / each)), STEPS)


def search_rate(work: Work) -> float:
    recording = data_for(work).points
    call = partial(gt.find, recording, recording[: work.nodes], top=10, backend="cuda")
    return len(recording) * work.nodes / seconds(call, BRIEFLY)


def elastic_rate(data: gt.Trajectories, aligner: Aligner) -> float:
    """The search for each warp, its refinement, and the sum of all warps."""
    steering = aligner.frame.steering
    mean = gt.average([data[row][:, :steering] for row in range(5)], backend="cpu")
    templates = mean.registration.templates(Warping(), aligner.frame.dtype)
    matching = aligner.match(aligner.assign(np.arange(len(data))))

    def call() -> None:
        matching.total(WarpSums(np.ones(1), templates.grid), templates._replace())  # a copy, or the warps are kept

    return len(data) * templates.grid**2 / seconds(call, BRIEFLY)


def cell_rate(work: Work) -> float:
    """With the data resident: blending, matrices, traceback, sums, the update, and the objective on the host."""
    if work.question == "search":
        return search_rate(work)
    data = data_for(work, on_device=True)
    aligner = Engine("cuda", work.dtype).aligner(data, work.nodes, carried=work.carried)
    if work.question == "elastic":
        return elastic_rate(data, aligner)
    assignment = aligner.assign(np.arange(len(data)), copies=work.copies)
    matching = aligner.match(assignment)
    everyone = aligner.select(Groups(assignment.rows, assignment.labels, assignment.weights, 1))
    layout = Layout.of([Shape(work.nodes, (1.0, 0.5), warping=Warping(work.band))], work.copies)
    curves = [stretch(data[row], work.nodes) for row in range(min(len(data), work.copies, 8))]
    nodes = np.resize(aligner.frame.enter(np.array(curves)), (work.copies * work.nodes, work.channels))
    references = aligner.references(nodes, layout)

    def iterate() -> None:
        sums = matching.sums(aligner.references(nodes, layout))
        to_host(aligner.update(nodes, sums, layout, assignment)[:1])
        assert sums.objective.all()

    call = {
        "iteration": iterate,
        "costs": partial(matching.costs, references),
        "nearest": lambda: everyone.nearest(references, runs=1).objective,
    }[work.question]
    return float(data.lengths.sum()) * work.nodes * work.copies / seconds(call, BRIEFLY)


def doctor(budget: Budget) -> None:
    """The trial of each team size, and their timing, by which the later parts are planned."""
    if status := run(["doctor"]):
        raise RuntimeError(f"gputraj doctor ended with status {status}")


def _elastic(data: gt.Trajectories, backend: str) -> list[np.ndarray]:
    mean = gt.average(data, align_on=data.channels[:2], backend=backend)
    return [mean.nodes, gt.variance(data, mean, backend=backend).by_node()]


def _trimmed(data: gt.Trajectories, backend: str) -> list[np.ndarray]:
    mean = gt.average(data, "sot", starts=1, max_iter=2, trim=0.1, backend=backend)
    return [mean.nodes, gt.variance(data, mean, backend=backend).by_node()]


def _clusters(data: gt.Trajectories, backend: str) -> list[np.ndarray]:
    model = gt.KMeans(4, "sot", 100, n_init=1, max_iter=2, backend=backend).fit(data)
    return [model.labels_, model.history_]


def _banded(data: gt.Trajectories, backend: str) -> list[np.ndarray]:
    return [gt.distances(data, [data[0]], band=0.1, backend=backend)]


def _hits(data: gt.Trajectories, backend: str) -> list[np.ndarray]:
    return [gt.find(data.points, data[0], top=100, backend=backend)[["start", "stop", "distance"]].to_numpy()]


class Differs(Exception):
    """At so many trajectories."""


def _compare(results: Callable[[gt.Trajectories, str], list[np.ndarray]], on_device: bool, work: Work) -> None:
    data = data_for(work)
    found = results(data_for(work, on_device=True) if on_device else data, "cuda")
    if not all(map(partial(np.array_equal, equal_nan=True), found, results(data, "cpu"))):
        raise Differs(work.count)


def full_size(budget: Budget) -> None:
    """The tests are small. Races, and indices that overflow, would show only in work that fills the GPU."""
    checks = {
        Work("The elastic mean with a channel carried, and its variance"): partial(_compare, _elastic, False),
        Work("A trimmed SOT mean, and its variance, from CuPy input"): partial(_compare, _trimmed, True),
        Work("The labels of k-means"): partial(_compare, _clusters, False),
        Work("A trimmed SOT mean of 12 channels, which skips cells", channels=12): partial(_compare, _trimmed, True),
        Work("Distances in a band"): partial(_compare, _banded, False),
        Work("The hits of a search", 8000): partial(_compare, _hits, False),
    }
    print_head("Result", "Trajectories", "The CPU's bits")
    wrong = []
    for (work, check), share in zip(checks.items(), budget.shares([1] * len(checks)), strict=True):
        try:
            count, _ = largest(work, check, share)
            print_row(work.name, count, "yes")
        except Differs as error:
            print_row(work.name, str(error), "NO")
            wrong.append(work.name)
    if wrong:
        raise RuntimeError("the GPU does not give the CPU's bits")


def _seconds_of_mean(on_device: bool, work: Work) -> float:
    data = data_for(work, on_device)
    block = (data.device_points() if on_device else data.points).reshape(work.count, -1, work.channels)
    return seconds(partial(gt.average, block, backend="cuda"), BRIEFLY)


def whole_mean(budget: Budget) -> None:
    """The whole call. For a million resident trajectories, the target on an H100 is one second."""
    print_head("The default mean", "Trajectories", "Seconds")
    for on_device, share in zip((True, False), budget.shares([1, 1]), strict=True):
        work = Work("Of a CuPy array" if on_device else "Of a NumPy array", 1_000_000, lengths=(275, 275))
        print_row(work.name, *largest(work, partial(_seconds_of_mean, on_device), share))


def start_up(budget: Budget) -> None:
    """What `choice.START_WORK` estimates: how much longer a new process's first small mean takes on the GPU."""
    if HOST:
        print("The start-up was not timed: it needs a GPU")
        return
    print_head("A new process's first mean", "Seconds")
    for backend in ("cpu", "cuda"):
        code = f"import gputraj as gt; gt.average(gt.rowing_strokes(20), backend={backend!r})"
        print_row(backend, seconds(partial(subprocess.run, [sys.executable, "-c", code], check=True), BRIEFLY))


def speed(budget: Budget) -> None:
    """Cells that a band or a bound skips are counted too."""
    print_head("Work", "Trajectories", "Cells/s", "Target on an H100")
    for work, share in zip(TABLE, budget.shares([2 if work.target else 1 for work in TABLE]), strict=True):
        if not budget.left:
            print_row(work.name, "", "out of time", work.target)
            continue
        count, rate = largest(work, cell_rate, share)
        print_row(work.name, count, f"{rate:.2e}", work.target)


def crossover(budget: Budget) -> None:
    """Whole calls, to check the size below which backend="auto" stays on the CPU once the GPU has been started."""
    print_head("Trajectories", "CPU (s)", "GPU (s)", "auto takes")

    def compare(count: int) -> None:
        call = partial(gt.average, data_for(Work("", count)), "sot", starts=1, max_iter=10, tol=0)
        print_row(count, *(seconds(partial(call, backend=each), BRIEFLY) for each in ("cpu", "cuda")), call().backend)

    budget.largest(compare, 20_480, steps=5)


def peer(budget: Budget) -> None:
    """ddtw's hard DTW with its backward pass, which is the work of a DBA iteration, on one batch of equal lengths."""
    try:
        import ddtw
        import torch
    except ImportError as error:
        print(f"ddtw was not timed: {error}")
        return
    work = Work("", 4 if HOST else 8192, lengths=(275, 275))
    samples = torch.tensor(data_for(work).points.reshape(work.count, 275, 3), device="cpu" if HOST else "cuda")
    loss = ddtw.DTW(backend="torch" if HOST else "cuda_cpp", cuda_device="cpu" if HOST else None)

    def step() -> None:
        nodes = samples[0, :100].clone().requires_grad_()
        loss(X=nodes.expand(work.count, -1, -1).contiguous(), Y=samples).backward()
        nodes.grad.cpu()

    theirs = work.count * 275 * 100 / seconds(step)
    print(f"ddtw: {theirs:.2e} cells/s; gputraj on the same batch is {cell_rate(work) / theirs:.1f} times as fast")


def run_tests(selection: str, *before: str) -> None:
    marks = ["-k", f"host and ({selection})"] if HOST else ["-m", "gpu", "-k", selection]
    words = [*before, sys.executable, "-m", "pytest", "-q", "--tb=short", "--maxfail=5", *marks, str(TESTS)]
    if not before and not HOST:
        words += ["-n", "4"]
    subprocess.run(words, check=True)


def identity(budget: Budget) -> None:
    run_tests("edge or trimming_breaks" if HOST else "test_")


def sanitizer(budget: Budget) -> None:
    if HOST or not shutil.which("compute-sanitizer"):
        print("compute-sanitizer was not run: it needs a GPU, and the CUDA toolkit on the PATH")
        return
    for tool in ("memcheck", "racecheck"):
        run_tests("long_pairs or sweeps_and_clusters", "compute-sanitizer", "--tool", tool, "--error-exitcode", "1")


PARTS = {
    doctor: 8,
    full_size: 6,
    whole_mean: 2,
    speed: 8,
    identity: 5,
    sanitizer: 3,
    crossover: 1,
    start_up: 1,
    peer: 1,
}
"""Each with its share of the time."""


def run_parts(budget: Budget) -> dict[str, int | None]:
    """Each part's exit status, or None if it ran out of time. A part plans for three quarters of what it gets."""
    statuses = {}
    for part, share in zip(PARTS, budget.shares(list(PARTS.values())), strict=True):
        name = part.__name__
        print(f"\n## {name}, in at most {share.left:.0f} s", flush=True)
        command = [sys.executable, "-u", __file__, *sys.argv[1:], "--part", name, "--seconds", str(0.75 * share.left)]
        statuses[name] = share.status_of(command)
    return statuses


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--host", action="store_true", help="rehearse with no GPU")
    parser.add_argument("--seconds", type=float, default=450, help="the time for all parts")
    parser.add_argument("--part", choices=parts, help="run only this part, and do not end it")
    options = parser.parse_args()
    budget = Budget(options.seconds)
    if HOST:
        sys.path.append(str(TESTS))
        import host_cuda

        host_cuda.install()
    if options.part:
        parts[options.part](budget)
        return
    if reason := device.missing():
        sys.exit(reason)
    statuses = run_parts(budget)
    print_head("Part", "Outcome")
    for name, status in statuses.items():
        print_row(name, {0: "done", None: "out of time"}.get(status, "FAILED"))
    sys.exit(any(status != 0 for status in statuses.values()))


if __name__ == "__main__":
    main()
