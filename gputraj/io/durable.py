"""Writes that survive a crash or a full disk: whole, or not at all."""

import ctypes
import os
import re
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import filelock

Mend = Callable[[Path], None]
"""Given a draft that is about to be removed, undoes whatever its writer left half done."""

_LOCK = "lock"
_NO_LOCK = (OSError, NotImplementedError)  # it is taken, or the file system has none
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def sync(path: Path) -> None:
    """Push a file, or a folder's list of files, to the disk. Windows has no such call for folders."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_tree(folder: Path) -> None:
    for path in [*folder.rglob("*"), folder]:
        sync(path)


def exchange(first: Path, second: Path) -> None:
    """Swap two folders in one step. Raises `OSError` where the system cannot: only Linux can, and not on every disk."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None or rename(_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE):
        raise OSError(f"{first} and {second} cannot be exchanged in one step")


def _remove_draft(draft: Path, mend: Mend | None) -> None:
    if mend:
        mend(draft)
    shutil.rmtree(draft, ignore_errors=True)


def _is_abandoned(draft: Path) -> bool:
    try:
        with filelock.FileLock(draft / _LOCK, timeout=0):
            return True
    except _NO_LOCK:
        return False


def clear_drafts(path: Path, mend: Mend | None = None) -> None:
    """Remove the drafts of a path that killed processes left. Those of running processes stay."""
    name = re.compile(rf"\.{re.escape(path.name)}\.[0-9a-f]{{8}}\.draft")
    for draft in path.parent.glob(".*.draft"):
        if not name.fullmatch(draft.name):
            continue
        if draft.is_file():
            draft.unlink(missing_ok=True)
        elif _is_abandoned(draft):
            _remove_draft(draft, mend)


@contextmanager
def drafting(path: Path, mend: Mend | None = None) -> Iterator[Path]:
    """A hidden folder beside a path, to prepare it in. A lock, which dies with the process, shows that it is in use."""
    clear_drafts(path, mend)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    draft.mkdir()
    lock = filelock.FileLock(draft / _LOCK)
    try:
        with suppress(*_NO_LOCK):
            lock.acquire()
        yield draft
    finally:
        lock.release()
        _remove_draft(draft, mend)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    with drafting(path) as draft:
        new = draft / "new"
        with new.open("xb") as file:
            yield file
        sync(new)
        os.replace(new, path)
        sync(path.parent)
