"""A folder of results. It changes from one whole run to the next, and nothing that we did not write is replaced.

On Linux the whole folder is swapped in one step, if the disk allows it, it has no subfolders, and the command does not
run inside it. Otherwise the old files are moved out before the new ones come in. If one cannot be moved, as on Windows
while Excel has it open, the old results are put back. After a kill at that moment, the next run puts them back.
"""

import glob
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gputraj.io.durable import clear_drafts, drafting, exchange, sync, sync_tree

SUMMARY = "summary.json"
_NEW = "new"
_OLD = "old"


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()} if folder.is_dir() else set()


def _listed_in(folder: Path, command: str | None = None) -> set[str]:
    """The files that a run's summary says it wrote; none if it was a run of another command than this."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        if "gputraj" in summary["versions"] and command in (None, summary["command"]):
            return {name for name in summary["files"] if Path(name).name == name}
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return set()


def _summary_last(names: Iterable[str]) -> list[str]:
    """A folder has its summary only while it has all the other files."""
    return sorted(names, key=lambda name: (name == SUMMARY, name))


def _put_back(draft: Path) -> None:
    """Undo a replacement, file by file, that stopped before the new summary was in place."""
    folder = draft.parent
    new = draft / _NEW
    old = draft / _OLD
    if not old.is_dir() or not (new / SUMMARY).exists():
        return
    for name in (_listed_in(new) - _names_in(new)) & _names_in(folder):
        os.replace(folder / name, new / name)
    for name in _summary_last(_names_in(old)):
        os.replace(old / name, folder / name)
    old.rmdir()


class Folder:
    """Files are written to `draft` while it is `writing`. With `only`, no other command's results are replaced."""

    draft: Path

    def __init__(self, path: Path, overwrite: bool, only: str | None = None) -> None:
        self.path = path.expanduser().resolve()
        self.shown = path
        self.overwrite = overwrite
        self.only = only
        if self.path.is_file():
            raise FileExistsError(f"{path} is a file; name a folder for the results")
        # Working inside a folder that exists needs no right to write beside it.
        self._place = self.path / self.path.name if self.path.is_dir() else self.path
        self.checkpoint = self._place.with_name(f".{self.path.name}.checkpoint.npz")
        clear_drafts(self.path, _put_back)
        clear_drafts(self._place, _put_back)
        clear_drafts(self.checkpoint)
        self._earlier_results()

    def _earlier_results(self) -> set[str]:
        """The files that this run may replace."""
        present = _names_in(self.path)
        earlier = _listed_in(self.path, self.only) & present
        if earlier and not self.overwrite:
            raise FileExistsError(f"{self.shown} holds earlier results; add --overwrite to replace them")
        if not earlier and not all(name.startswith(".") for name in present):
            raise FileExistsError(
                f"{self.shown} holds files that this command did not write, so it is left alone; name another folder"
            )
        return earlier

    def spare(self, inputs: Iterable[str | Path]) -> None:
        """Refuse to go on if one of these paths or globs is among the files that would be replaced."""
        earlier = [os.stat(self.path / name) for name in self._earlier_results()]
        if not earlier:
            return
        for each in inputs:
            text = os.path.expanduser(each)
            for path in [text] if os.path.exists(text) else glob.glob(text, recursive=True):
                if os.path.isfile(path) and any(os.path.samestat(os.stat(path), other) for other in earlier):
                    raise FileExistsError(
                        f"{path} is an input, and replacing the results in {self.shown} would delete it; "
                        "name another folder for the results"
                    )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """What is in `draft` when the block ends well becomes the folder's content."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with drafting(self._place, _put_back) as room:
            self.draft = room / _NEW
            self.draft.mkdir()
            yield
            self._publish()
            self.checkpoint.unlink(missing_ok=True)

    def _publish(self) -> None:
        sync_tree(self.draft)
        if not self.path.exists():
            self.draft.rename(self.path)
            sync(self.path.parent)
            return
        if self._place != self.path:
            self._replace()
            return
        # Another run has made the folder in the meantime, and `_put_back` needs the draft inside it.
        with drafting(self.path / self.path.name, _put_back) as room:
            self.draft = self.draft.rename(room / _NEW)
            self._replace()

    def _replace(self) -> None:
        old = self._earlier_results()
        new = _names_in(self.draft)
        if theirs := (new & _names_in(self.path)) - old:
            raise FileExistsError(
                f"{self.shown / min(theirs)} was not written by gputraj, so it is left alone; move it"
            )
        if not (old and self._replace_at_once(old, new)):
            self._replace_one_by_one(old, new)

    def _replace_at_once(self, old: set[str], new: set[str]) -> bool:
        """Swap the folder for a twin that has the new results beside the user's own files. False if that fails."""
        if Path.cwd().is_relative_to(self.path):  # the user's shell would be left in the old folder
            return False
        ours = old | {self.draft.parent.name}
        with suppress(OSError), drafting(self.path) as room:
            twin = room / _NEW
            twin.mkdir()
            shutil.copymode(self.path, twin)
            for name in new:
                os.link(self.draft / name, twin / name)
            for name in _names_in(self.path) - ours:
                os.link(self.path / name, twin / name, follow_symlinks=False)  # fails for a folder
            sync(twin)
            exchange(twin, self.path)
            with suppress(OSError):
                for name in _names_in(twin) - ours - _names_in(self.path):  # saved in the meantime
                    os.replace(twin / name, self.path / name)
                sync(self.path.parent)
            return True
        return False

    def _replace_one_by_one(self, old: set[str], new: set[str]) -> None:
        """All old files leave before a new one comes, so the two runs are never mixed. `_put_back` undoes it."""
        aside = self.draft.with_name(_OLD)
        aside.mkdir()
        for name in reversed(_summary_last(old)):
            try:
                os.replace(self.path / name, aside / name)
            except PermissionError:
                raise PermissionError(
                    f"{self.shown / name} cannot be replaced, so the earlier results stay; "
                    "if another program has it open, close it and run again"
                ) from None
        for name in _summary_last(new):
            os.replace(self.draft / name, self.path / name)
        sync(self.path)
