"""`gputraj verify`."""

from typing import Annotated

import typer

import gputraj as gt


def verify(archive: Annotated[str, typer.Argument(help="A folder, or an fsspec URL.")]) -> None:
    """Check every file of an archive against what was written."""
    with gt.progress():
        count = gt.verify_archive(archive)
    typer.echo(f"{archive} is whole: {count:,} files checked")
