"""What this machine has, and whether it computes rightly."""

from importlib import metadata, util
from typing import TYPE_CHECKING, Any

import typer

import gputraj as gt

if TYPE_CHECKING:
    from gputraj.support.options import Backend

_EXTRAS = {"distributed": ("cluster", "Dask clusters"), "s3fs": ("s3", "archives on S3")}


def _results_on(backend: "Backend") -> list[Any]:
    data = gt.rowing_strokes(40)
    results = [gt.distances(data, backend=backend), gt.align(data[0], data[1], band=0.2, backend=backend).path]
    for dtype in ("float32", "float64"):
        results.append(gt.average(data, "elastic", backend=backend, dtype=dtype).nodes)
        mean = gt.average(data, "sot", closed=True, max_iter=5, backend=backend, dtype=dtype)
        results += [mean.nodes, mean.history]
    return results


def _same_bits() -> bool:
    import numpy as np

    return all(map(np.array_equal, _results_on("cpu"), _results_on("cuda")))


def doctor() -> None:
    """Report the CPU, the GPUs and the versions, and check that a GPU gives the CPU's bits."""
    from llvmlite import binding

    from gputraj.backends.choice import default_memory_limit
    from gputraj.backends.cuda import device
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
        if reason := device.missing():
            typer.echo(f"GPU: none, so everything runs on the CPU. {reason}")
            return
        typer.echo(
            f"GPU: {', '.join(device.names())}; {device.free_bytes() / 1e9:.1f} GB free; CuPy "
            f"{device.arrays().__version__}"
        )
        if not _same_bits():
            raise ValueError("the GPU does not give the CPU's bits; use --backend cpu, and please report this")
        typer.echo("GPU check: the same bits as the CPU")
