"""Everything that needs a GPU, in under 8 minutes: identity with the CPU, compute-sanitizer, and the speed table.

    python scripts/benchmark_gpu.py           # needs the "test" extra; ddtw is timed too if it is installed
    python scripts/benchmark_gpu.py --host    # a rehearsal at toy sizes, with the kernels built for the CPU

A part that fails or runs out of time is reported, and the others still run.
"""

import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from timing import print_head, print_row, seconds

import gputraj as gt
from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.protocol import Aligner, to_host
from gputraj.alignment.tallies import WarpSums
from gputraj.alignment.warping import Warping
from gputraj.averaging.methods import fit_means, recipe_for
from gputraj.averaging.step import Job
from gputraj.backends.cuda import device
from gputraj.backends.engine import Engine
from gputraj.commands.main import run
from gputraj.data.curves import stretch
from gputraj.data.groups import Groups
from gputraj.support.resuming import NO_CHECKPOINT, Chapters

TESTS = Path(__file__).parents[1] / "tests"
HOST = "--host" in sys.argv
DEADLINE = time.monotonic() + 450


class Work(NamedTuple):
    name: str
    count: int = 200_000
    channels: int = 3
    lengths: tuple[int, int] = (150, 400)
    nodes: int = 100
    copies: int = 1
    question: str = "iteration"  # or "costs", "elastic" or "search"
    carried: int = 0
    dtype: str = "float32"
    band: float = 1.0
    target: float | None = None


TABLE = [
    Work("SOT iteration, 3 channels", target=1.2e12),
    Work("Costs only, 3 channels", question="costs", target=1.8e12),
    Work("Costs only, 1 channel, 256 x 256", channels=1, lengths=(256, 256), nodes=256, question="costs", target=4e12),
    Work("SOT iteration, 60 channels", channels=60, target=1.3e11),
    Work("SOT iteration, 12 channels", channels=12),
    Work("SOT iteration, 300 channels, 20,000", 20_000, 300),
    Work("SOT iteration, float64", dtype="float64"),
    Work("SOT iteration, 10% band (all cells counted)", band=0.1),
    Work("SOT iteration, 1,000,000 of 48 samples", 1_000_000, 1, (48, 48), 48),
    Work("SOT iteration, 200 by 100 settings", 200, copies=100),
    Work("SOT iteration, 20 of 20,000 samples", 20, lengths=(20_000, 20_000), nodes=20_000),
    Work("SOT iteration, 5 to 20,000 samples", 20_000, lengths=(5, 20_000)),
    Work("Costs only, 4,000 by 4,000", 4000, nodes=275, copies=4000, question="costs"),
    Work("SOT iteration, 12 channels of which 9 are carried", channels=12, carried=9),
    Work("Elastic warps, 3 channels (100 x 100 cells each)", question="elastic"),
    Work("Elastic warps, 12 channels of which 9 are carried", channels=12, carried=9, question="elastic"),
    Work("Search, 3 channels, with its copies and its hits", 40_000, nodes=240, question="search"),
]


def data_for(work: Work) -> gt.Trajectories:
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
    return gt.Trajectories.from_points(np.resize(signal, (lengths.sum(), work.channels)), lengths)


def shrunk(work: Work) -> Work:
    sizes = {"count": min(work.count, 12), "nodes": min(work.nodes, 40), "copies": min(work.copies, 3)}
    return work._replace(lengths=(min(work.lengths[0], 60), min(work.lengths[1], 90)), **sizes)


def search_rate(work: Work) -> float:
    recording = data_for(work).points
    call = partial(gt.find, recording, recording[: work.nodes], top=10, backend="cuda")
    return len(recording) * work.nodes / seconds(call, 0.5)


def elastic_rate(data: gt.Trajectories, aligner: Aligner) -> float:
    """The search for each warp, its refinement, and the sum of all warps."""
    steering = aligner.frame.steering
    mean = gt.average([data[row][:, :steering] for row in range(10)], backend="cpu")
    templates = mean.registration.templates(Warping(), aligner.frame.dtype)
    matching = aligner.match(aligner.assign(np.arange(len(data))))
    call = partial(matching.total, WarpSums(np.ones(1), templates.grid), templates)
    return len(data) * templates.grid**2 / seconds(call, 0.5)


def cell_rate(work: Work) -> float:
    """With the data resident: blending, matrices, traceback, sums, the update, and the objective on the host."""
    if work.question == "search":
        return search_rate(work)
    data = data_for(work)
    aligner = Engine("cuda", work.dtype).aligner(data, work.nodes, carried=work.carried)
    if work.question == "elastic":
        return elastic_rate(data, aligner)
    assignment = aligner.assign(np.arange(len(data)), copies=work.copies)
    matching = aligner.match(assignment)
    layout = Layout.of([Shape(work.nodes, (1.0, 0.5), warping=Warping(work.band))], work.copies)
    nodes = np.tile(aligner.frame.enter(stretch(data[0], work.nodes)), (work.copies, 1))

    def iterate() -> None:
        sums = matching.sums(aligner.references(nodes, layout))
        to_host(aligner.update(nodes, sums, layout, assignment)[:1])
        assert sums.objective.all()

    call = iterate if work.question == "iteration" else partial(matching.costs, aligner.references(nodes, layout))
    return float(data.lengths.sum()) * work.nodes * work.copies / seconds(call, 0.5)


def doctor() -> None:
    """The trial of each team size, and their timing, by which the later parts are planned."""
    if status := run(["doctor"]):
        raise RuntimeError(f"gputraj doctor ended with status {status}")


def _results(data: gt.Trajectories, backend: str) -> dict[str, np.ndarray]:
    elastic = gt.average(data, align_on=data.channels[:2], backend=backend)
    sot = gt.average(data, "sot", starts=1, max_iter=2, trim=0.1, backend=backend)
    clusters = gt.KMeans(4, method="sot", n_init=1, max_iter=2, backend=backend).fit(data)
    hits = gt.find(data.points[:2_000_000], data[0], top=100, backend=backend)
    return {
        "The elastic mean, with a channel carried": elastic.nodes,
        "Its variance": gt.variance(data, elastic, backend=backend).by_node(),
        "A trimmed SOT mean": sot.nodes,
        "The variance about that": gt.variance(data, sot, backend=backend).by_node(),
        "Distances in a band": gt.distances(data, [data[0]], band=0.1, backend=backend),
        "The labels of k-means": clusters.labels_,
        "The hits of a search": hits[["start", "stop", "distance"]].to_numpy(),
    }


def full_size() -> None:
    """The tests are small. Races, and indices that overflow, would show only in work that fills the GPU."""
    work = Work("")
    data = data_for(shrunk(work) if HOST else work)
    expected = _results(data, "cpu")
    same = {
        name: np.array_equal(found, expected[name], equal_nan=True) for name, found in _results(data, "cuda").items()
    }
    print_head(f"Of {len(data):,} trajectories", "The CPU's bits")
    for name, agrees in same.items():
        print_row(name, "yes" if agrees else "NO")
    if not all(same.values()):
        raise RuntimeError("the GPU does not give the CPU's bits")


def whole_mean() -> None:
    """The default mean. With the trajectories resident, the target on an H100 is one second."""
    work = Work("", 1_000_000)
    data = data_for(shrunk(work) if HOST else work)
    engine = Engine("cuda")
    groups = Groups.of(np.zeros(len(data), np.int64), np.ones(len(data)), [None])
    job = Job(data, engine.aligner(data, work.nodes), groups, None, engine.in_frame, Chapters(NO_CHECKPOINT))
    print_head(f"The default mean of {len(data):,}", "Seconds")
    print_row("Resident", seconds(partial(fit_means, job, [recipe_for(None, nodes=work.nodes)]), 0.5))
    print_row("The whole call, with the upload", seconds(partial(gt.average, data, backend="cuda"), 0.5))


def start_up() -> None:
    """What `choice.START_WORK` estimates: how much longer a new process's first small mean takes on the GPU."""
    if HOST:
        print("The start-up was not timed: it needs a GPU")
        return
    print_head("A new process's first mean", "Seconds")
    for backend in ("cpu", "cuda"):
        code = f"import gputraj as gt; gt.average(gt.rowing_strokes(20), backend={backend!r})"
        print_row(backend, seconds(partial(subprocess.run, [sys.executable, "-c", code], check=True, timeout=30)))


def speed() -> None:
    print_head("Work", "Cells/s", "Target on an H100")
    for work in map(shrunk, TABLE) if HOST else TABLE:
        print_row(
            work.name, f"{cell_rate(work):.2e}" if time.monotonic() < DEADLINE - 110 else "out of time", work.target
        )


def crossover() -> None:
    """Whole calls, to check the size below which backend="auto" stays on the CPU once the GPU has been started."""
    print_head("Trajectories", "CPU (s)", "GPU (s)", "auto takes")
    for count in (5,) if HOST else (20, 200, 2000, 20_000):
        call = partial(gt.average, data_for(Work("", count)), "sot", starts=1, max_iter=10, tol=0)
        print_row(count, *(seconds(partial(call, backend=each), 0.3) for each in ("cpu", "cuda")), call().backend)


def peer() -> None:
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


def run_tests(limit: float, selection: str, *before: str) -> None:
    marks = ["-k", f"host and ({selection})"] if HOST else ["-m", "gpu", "-k", selection]
    words = [*before, sys.executable, "-m", "pytest", "-q", "--tb=short", *marks, str(TESTS)]
    if not before:
        words += ["-n", "auto"]
    subprocess.run(words, check=True, timeout=min(limit, DEADLINE - time.monotonic()))


def identity() -> None:
    run_tests(100, "bits" if HOST else "test_")


def sanitizer() -> None:
    if HOST or not shutil.which("compute-sanitizer"):
        print("compute-sanitizer was not run: it needs a GPU, and the CUDA toolkit on the PATH")
        return
    for tool in ("memcheck", "racecheck"):
        run_tests(40, "long_pairs or sweeps_and_clusters", "compute-sanitizer", "--tool", tool, "--error-exitcode", "1")


def attempt(part: Callable[[], None]) -> bool:
    print(f"\n## {part.__name__}", flush=True)
    if time.monotonic() > DEADLINE - 20:
        print("Out of time")
        return False
    try:
        part()
    except Exception:
        traceback.print_exc()
        return False
    return True


if __name__ == "__main__":
    if HOST:
        sys.path.append(str(TESTS))
        import host_cuda

        host_cuda.install()
    if reason := device.missing():
        sys.exit(reason)
    print(", ".join(device.names()))
    parts = (doctor, full_size, identity, whole_mean, speed, crossover, start_up, sanitizer, peer)
    failed = [part.__name__ for part in parts if not attempt(part)]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
