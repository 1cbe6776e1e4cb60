"""The `gputraj` command: its subcommands, and how a failure is shown."""

import gc
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from gputraj import __version__
from gputraj.commands import (
    average,
    cluster,
    compare,
    demo,
    doctor,
    export,
    find,
    info,
    ingest,
    norm,
    outliers,
    score,
    similarity,
    stream,
    sweep,
    verify,
)

INTERRUPTED = 130

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for _command in (
    demo.demo,
    info.info,
    ingest.ingest,
    average.average,
    compare.compare,
    norm.norm,
    score.score,
    sweep.sweep,
    cluster.cluster,
    outliers.outliers,
    export.export,
    find.find,
    similarity.similarity,
    stream.stream,
    verify.verify,
    doctor.doctor,
):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Mean curves, variance, clustering and similarity of trajectories. Start with: gputraj demo"""
    if version or context.invoked_subcommand is None:
        typer.echo(f"gputraj {__version__}" if version else context.get_help())
        raise typer.Exit


def _fail(status: int, message: str) -> int:
    typer.echo(f"gputraj: {' '.join(message.split())}", err=True)
    return status


def run(arguments: Sequence[str] | None = None) -> int:
    """Gives the exit status: 1 for bad input or storage, 2 for bad usage, 130 after Ctrl-C."""
    try:
        status = app(arguments, prog_name="gputraj", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(2, error.format_message())
    except OSError as error:
        return _fail(1, f"{error.filename}: {error.strerror}" if error.filename and error.strerror else str(error))
    except ValueError as error:
        return _fail(1, str(error))
    except MemoryError:
        return _fail(1, "there is not enough memory; ingest the files into an archive, and set --memory-limit")
    if status == INTERRUPTED:
        return _fail(status, "interrupted; the same command goes on from its last saved iteration, if it has one")
    return status


def main() -> None:
    # Importing the libraries makes many lasting objects, which the collector need not keep searching.
    gc.set_threshold(500_000)
    status = run()
    gc.freeze()
    sys.exit(status)
