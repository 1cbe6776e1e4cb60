"""`gputraj ingest`."""

from pathlib import Path
from typing import Annotated

import typer

from gputraj.commands import options
from gputraj.commands.options import Keywords, grouped, option

_SHOWN = 20


@grouped(reading=options.reading)
def ingest(
    inputs: Annotated[list[str], typer.Argument(help="Files, folders, globs or study tables.")],
    out: Annotated[Path, option("The archive, such as study.zarr.", "--out", "-o")],
    reading: Keywords,
    append: Annotated[bool, option("Add to an existing archive.", "--append")] = False,
    overwrite: Annotated[bool, option("Replace an existing archive.", "--overwrite")] = False,
    changed: Annotated[
        str | None,
        option("With --append, for a file that has changed since it was ingested: replace, skip or add."),
    ] = None,
    report: Annotated[
        Path | None,
        option(
            "The folder for the picture of the cuts and the table of what was dropped; by default NAME_ingest, beside "
            "the archive."
        ),
    ] = None,
    jobs: Annotated[int | None, option("Files read at once.", "--jobs", "--n-jobs", "-j")] = None,
) -> None:
    """Read recordings, prepare them, cut them into cycles, and store them in an archive."""
    from gputraj.commands.html.folder import Folder
    from gputraj.commands.html.page import Report
    from gputraj.commands.running import is_archive, say, working
    from gputraj.preparation.ingesting import ingest_into

    if archives := [text for text in inputs if is_archive(text)]:
        raise ValueError(f"{archives[0]} is an archive; ingest takes recordings")
    # The default folder is never more than a log of the latest ingest: the archive keeps every dropped row.
    place = report or out.resolve().with_name(f"{out.resolve().stem}_ingest")
    folder = Folder(place, overwrite or append or report is None, only="ingest")
    folder.spare(inputs)
    writing: Keywords = {"append": append, "overwrite": overwrite, "changed": changed}
    with working():
        outcome = ingest_into(inputs, out, check=folder.spare, n_jobs=jobs, **writing, **reading)
    for remark in outcome.remarks(_SHOWN):
        say(remark)
    if report or outcome.previews or outcome.left_out or outcome.roles or place.exists():
        from gputraj.commands.ingest_report import report_ingest

        with folder.writing():
            page = Report(folder, "ingest", {"inputs": inputs, **reading})
            report_ingest(page, outcome)
            page.finish()
        say(f"Report: {place / 'report.html'}")
    typer.echo(str(outcome))
    raise typer.Exit(1 if outcome.faults else 0)
