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
from gputraj.alignment.protocol import to_host
from gputraj.alignment.warping import Warping
from gputraj.backends.cuda import device
from gputraj.backends.engine import Engine
from gputraj.data.curves import stretch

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
    iteration: bool = True
    dtype: str = "float32"
    band: float = 1.0
    target: float | None = None


TABLE = [
    Work("SOT iteration, 3 channels", target=1.2e12),
    Work("Costs only, 3 channels", iteration=False, target=1.8e12),
    Work("Costs only, 1 channel, 256 x 256", channels=1, lengths=(256, 256), nodes=256, iteration=False, target=4e12),
    Work("SOT iteration, 60 channels", channels=60, target=1.3e11),
    Work("SOT iteration, 12 channels", channels=12),
    Work("SOT iteration, 300 channels, 20,000", 20_000, 300),
    Work("SOT iteration, float64", dtype="float64"),
    Work("SOT iteration, 10% band (all cells counted)", band=0.1),
    Work("SOT iteration, 1,000,000 of 48 samples", 1_000_000, 1, (48, 48), 48),
    Work("SOT iteration, 200 by 100 settings", 200, copies=100),
    Work("SOT iteration, 20 of 20,000 samples", 20, lengths=(20_000, 20_000), nodes=20_000),
    Work("SOT iteration, 5 to 20,000 samples", 20_000, lengths=(5, 20_000)),
    Work("Costs only, 4,000 by 4,000", 4000, nodes=275, copies=4000, iteration=False),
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


def cell_rate(work: Work, backend: str = "cuda") -> float:
    """With the data resident: blending, matrices, traceback, sums, the update, and the objective on the host."""
    data = data_for(work)
    aligner = Engine(backend, work.dtype).aligner(data, work.nodes)
    assignment = aligner.assign(np.arange(len(data)), copies=work.copies)
    matching = aligner.match(assignment)
    layout = Layout.of([Shape(work.nodes, (1.0, 0.5), warping=Warping(work.band))], work.copies)
    nodes = np.tile(aligner.frame.enter(stretch(data[0], work.nodes)), (work.copies, 1))

    def iterate() -> None:
        sums = matching.sums(aligner.references(nodes, layout))
        to_host(aligner.update(nodes, sums, layout, assignment)[:1])
        assert sums.objective.all()

    call = iterate if work.iteration else partial(matching.costs, aligner.references(nodes, layout))
    return float(data.lengths.sum()) * work.nodes * work.copies / seconds(call, 0.5)


def speed() -> None:
    print_head("Work", "Cells/s", "Target on an H100")
    for work in map(shrunk, TABLE) if HOST else TABLE:
        print_row(
            work.name, f"{cell_rate(work):.2e}" if time.monotonic() < DEADLINE - 200 else "out of time", work.target
        )


def crossover() -> None:
    """Whole calls, to check the size below which backend="auto" stays on the CPU."""
    print_head("Trajectories", "CPU (s)", "GPU (s)", "auto takes")
    for count in (5,) if HOST else (20, 200, 2000, 20_000):
        call = partial(gt.average, data_for(Work("", count)), "sot", max_iter=10, tol=0)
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
    run_tests(120, "bits" if HOST else "test_")


def sanitizer() -> None:
    if HOST or not shutil.which("compute-sanitizer"):
        print("compute-sanitizer was not run: it needs a GPU, and the CUDA toolkit on the PATH")
        return
    for tool in ("memcheck", "racecheck"):
        run_tests(60, "long_pairs or sweeps_and_clusters", "compute-sanitizer", "--tool", tool, "--error-exitcode", "1")


def attempt(part: Callable[[], None]) -> bool:
    print(f"\n## {part.__name__}", flush=True)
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
    failed = [part.__name__ for part in (identity, speed, crossover, sanitizer, peer) if not attempt(part)]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
