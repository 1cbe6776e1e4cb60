"""What a command needs round its work: its data, a cluster, progress bars and a folder for the results."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import typer
from numba.core import event

from gputraj.commands.html.folder import Folder
from gputraj.commands.html.page import Report
from gputraj.commands.options import Keywords, listed
from gputraj.data.trajectories import Trajectories
from gputraj.io.archive.manifest import ROOT
from gputraj.io.archive.reader import open_archive
from gputraj.support import reporting

_SHOWN_REMARKS = 10
_results: ContextVar[Folder] = ContextVar("results")  # the folder of the command that is running


def say(text: str) -> None:
    typer.echo(text, err=True)


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, _: Any) -> None:
        if not _CompileNotice.said:
            _CompileNotice.said = True
            say("Compiling kernels for this processor; later runs reuse them.")

    def on_end(self, _: Any) -> None:
        return None


@contextmanager
def working(scheduler: str | None = None) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _CompileNotice()))
        stack.enter_context(reporting.progress())
        if scheduler:
            try:
                from distributed import Client
            except ImportError:
                raise ValueError('--scheduler needs the "cluster" extra: pip install "dask[distributed]"') from None
            stack.enter_context(Client(scheduler, timeout=10))
        yield


def _possible_paths(settings: Keywords) -> Iterator[str | Path]:
    for value in settings.values():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str | Path):
                yield each


@contextmanager
def reported(command: str, out: Path, overwrite: bool, computing: Keywords, **settings: Any) -> Iterator[Report]:
    """A report that reaches `out` when the block ends well. The scheduler is taken out of `computing`."""
    folder = Folder(out, overwrite)
    folder.spare(_possible_paths(settings))
    with ExitStack() as stack:
        stack.callback(_results.reset, _results.set(folder))
        stack.enter_context(folder.writing())
        stack.enter_context(working(computing.pop("scheduler", None)))
        report = Report(folder, command, settings | computing)
        yield report
        report.finish()
    typer.echo(f"{report.finding}\nReport: {out / 'report.html'}")


def is_archive(text: str) -> bool:
    path = Path(text).expanduser()
    return "://" in text or path.suffix.lower() == ".zarr" or (path / ROOT).exists()


def _selected(data: Trajectories, conditions: list[str]) -> Trajectories:
    for condition in conditions:
        name, _, values = (part.strip() for part in condition.partition("="))
        if not listed(values):
            raise ValueError(f"--where takes COLUMN=VALUE, not {condition!r}")
        data = data.select(**{name: listed(values)})
    return data


def data_from(
    inputs: list[str], reading: Keywords, where: list[str] | None = None, load: Callable[..., Any] | None = None
) -> Trajectories:
    """`load` makes the `Loader` of plain files, in place of that class."""
    if any(map(is_archive, inputs)):
        if len(inputs) > 1:
            raise ValueError("give one archive, or plain files; ingest --append adds files to an archive")
        if reading and reading != {"cut": "none"}:
            raise ValueError(
                f"{inputs[0]} is an archive, and options for reading files ({', '.join(reading)}) apply when it is "
                "ingested"
            )
        archive = open_archive(inputs[0])
        if reading:
            archive.uncut = ""
        return _selected(archive, where or [])
    from gputraj.preparation.loader import Loader

    loader = (load or Loader)(inputs, **reading)
    if folder := _results.get(None):
        folder.spare(source.path for source in loader.sources)
    data = loader.whole()
    outcome = loader.outcome
    if outcome.faults:
        raise ValueError(f"{outcome.faults[0]} ({outcome}); gputraj ingest goes on past such files")
    for remark in outcome.remarks(_SHOWN_REMARKS):
        say(remark)
    say(str(outcome))
    return _selected(data, where or [])
