"""A folder of results. It appears when it is whole, and nothing that we did not write is ever replaced."""

import json
import os
import shutil
from pathlib import Path
from typing import Self

from gputraj.io.durable import draft_of, sync

SUMMARY = "summary.json"


class Folder:
    """Files are written to `draft` inside a `with` block. With `only`, no other command's results are replaced."""

    def __init__(self, path: Path, overwrite: bool, only: str | None = None) -> None:
        self.path, self.shown, self.only = path.expanduser().resolve(), path, only
        if self.path.is_file():
            raise FileExistsError(f"{path} is a file; name a folder for the results")
        if self._ours():
            if not overwrite:
                raise FileExistsError(f"{path} holds earlier results; add --overwrite to replace them")
        elif self.path.exists() and not all(each.name.startswith(".") for each in self.path.iterdir()):
            raise FileExistsError(
                f"{path} holds files that this command did not write, so it is left alone; name another folder"
            )
        inside = self.path / self.path.name if self.path.is_dir() else self.path
        self.draft, self.checkpoint = draft_of(inside), inside.with_name(f".{self.path.name}.checkpoint.npz")

    def _ours(self) -> set[str]:
        """The files that an earlier run says it wrote."""
        try:
            summary = json.loads((self.path / SUMMARY).read_bytes())
            return (
                set(summary["files"])
                if "gputraj" in summary["versions"] and self.only in (None, summary["command"])
                else set()
            )
        except (OSError, ValueError, KeyError, TypeError):
            return set()

    def __enter__(self) -> Self:
        self.draft.mkdir(parents=True)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._publish()
                self.checkpoint.unlink(missing_ok=True)
        finally:
            shutil.rmtree(self.draft, ignore_errors=True)

    def _publish(self) -> None:
        new = {path.name for path in self.draft.iterdir()}
        for name in new:
            sync(self.draft / name)
        if not self.path.exists():
            self.draft.rename(self.path)
            sync(self.path.parent)
            return
        present = {path.name for path in self.path.iterdir()}
        old = self._ours() & present
        if theirs := (new & present) - old:
            raise FileExistsError(
                f"{self.shown / min(theirs)} was not written by gputraj, so it is left alone; move it"
            )
        for name in [*sorted(new - {SUMMARY}), SUMMARY]:
            os.replace(self.draft / name, self.path / name)
        for name in old - new:
            (self.path / name).unlink()
        sync(self.path)
