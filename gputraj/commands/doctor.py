"""What this machine has, and whether it computes rightly."""

from importlib import metadata, util
from typing import TYPE_CHECKING, Any

import typer

import gputraj as gt

if TYPE_CHECKING:
    from gputraj.support.options import Backend

_CHANNELS = 3
_EXTRAS = {"distributed": ("cluster", "Dask clusters"), "s3fs": ("s3", "archives on S3")}


def _whole_results(backend: "Backend") -> list[Any]:
    data = gt.rowing_strokes(40)
    elastic = gt.average(data, "elastic", backend=backend)
    sot = gt.average(data, "sot", closed=True, max_iter=5, backend=backend)
    return [gt.distances(data, backend=backend), elastic.nodes, sot.nodes, sot.history]


def _try_kernels() -> None:
    """Each team size, whichever of them small jobs would get, and each option of the alignment kernel."""
    import numpy as np

    from gputraj.backends.cuda.device import Variant
    from gputraj.backends.cuda.plan import TEAMS, strip_height
    from gputraj.backends.cuda.trust import trusted_kernel

    single: np.dtype = np.dtype(np.float32)
    double = np.dtype(np.float64)
    plain = Variant(strip_height(_CHANNELS, single.itemsize), team=1, traced=False, banded=False)
    variants = [(single, plain._replace(team=team, traced=traced)) for team in TEAMS for traced in (False, True)]
    variants.append((single, plain._replace(charged=True, open_ends=True)))
    variants += [(single, plain._replace(traced=traced, skipping=True)) for traced in (False, True)]
    variants.append((double, Variant(strip_height(_CHANNELS, double.itemsize), team=1, traced=True, banded=True)))
    for dtype, variant in variants:
        trusted_kernel("align", dtype, _CHANNELS, variant, 0)
    if not all(map(np.array_equal, _whole_results("cpu"), _whole_results("cuda"))):
        raise ValueError("the GPU does not give the CPU's bits; use --backend cpu, and please report this")
    typer.echo(f"GPU check: the same bits as the CPU, with {', '.join(map(str, TEAMS))} threads to an alignment")


def _try_scorers() -> None:
    """A scorer is tried against the CPU when it is first used."""
    paths = [stroke[:, :2] for stroke in gt.rowing_strokes(2)]
    scores = gt.score_pairs(paths, paths, backend="cuda")
    typer.echo(f"GPU check: the CPU's scores, from {len(scores.columns)} scorers")


def _time_gpu() -> None:
    from gputraj.backends.cuda.timing import cells_per_second, time_card

    for team, speed in time_card().speeds.items():
        typer.echo(f"GPU speed with {team} to an alignment: {cells_per_second(speed):.1e} cells/s")


def _check_gpu() -> None:
    from gputraj.backends.cuda import device, failures

    if reason := device.missing():
        typer.echo(f"GPU: none, so everything runs on the CPU. {reason}")
        return
    with failures.explained():
        free = device.free_bytes() / 1e9
        typer.echo(f"GPU: {', '.join(device.names())}; {free:.1f} GB free; CuPy {device.arrays().__version__}")
        _try_kernels()
        _try_scorers()
        _time_gpu()


def doctor() -> None:
    """Report the CPU, the GPUs and the versions, check that a GPU gives the CPU's bits, and time it."""
    from llvmlite import binding

    from gputraj.backends.choice import default_memory_limit
    from gputraj.backends.engine import count_jobs
    from gputraj.commands.html.page import versions
    from gputraj.commands.running import working
    from gputraj.support.compiled.jit import CACHE_FOLDER
    from gputraj.support.compiled.simd import REGISTER_BITS

    typer.echo("Versions: " + ", ".join(f"{name} {version}" for name, version in versions().items()))
    typer.echo(f"CPU: {binding.get_host_cpu_name()}, {count_jobs(None)} threads, {REGISTER_BITS}-bit vectors")
    typer.echo(f"Memory limit: {default_memory_limit() / 1e9:.1f} GB")
    typer.echo(f"Compiled kernels: {CACHE_FOLDER or 'not kept, since no folder can be written; set NUMBA_CACHE_DIR'}")
    for package, (extra, purpose) in _EXTRAS.items():
        if util.find_spec(package):
            typer.echo(f"For {purpose}: {package} {metadata.version(package)}")
        else:
            typer.echo(f'For {purpose}: missing; install the "{extra}" extra')
    with working():
        if gt.align([0, 0], [3, 4], backend="cpu").distance != 5:
            raise ValueError("the CPU kernel gives a wrong distance; please report this, with the lines above")
        typer.echo("CPU check: passed")
        _check_gpu()
