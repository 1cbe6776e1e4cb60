"""How long loops say where they are, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str, done: int, total: int | None = None) -> None:
    if listener := _listener.get():
        listener(stage, done, total)


@contextmanager
def progress(listener: Listener | None = None) -> Iterator[None]:
    """Show progress bars, on standard error, for the calls made inside a `with` block.

    Parameters
    ----------
    listener
        Called instead with the stage, the steps done, and their number (None if unknown).

    Examples
    --------
    >>> import gputraj as gt
    >>> stages = set()
    >>> with gt.progress(lambda stage, done, total: stages.add(stage)):
    ...     matrix = gt.distances(gt.rowing_strokes(5))
    >>> stages
    {'Distances'}
    """
    if listener is not None:
        token = _listener.set(listener)
        try:
            yield
        finally:
            _listener.reset(token)
        return

    from rich import console
    from rich import progress as bars

    screen = console.Console(stderr=True)
    columns = "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    with bars.Progress(
        *columns, console=screen, transient=True, redirect_stdout=False, disable=not screen.is_terminal
    ) as display:
        tasks: dict[str, bars.TaskID] = {}

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, total=total)
            display.update(tasks[stage], completed=done, total=total, visible=done != total)

        with progress(show):
            yield
