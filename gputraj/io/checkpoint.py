"""A loop's state in a file, tied to the data and the settings that made it."""

import os
import sys
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from gputraj.alignment.protocol import to_host
from gputraj.data.trajectories import Trajectories
from gputraj.io.durable import replacing
from gputraj.support.resuming import NO_CHECKPOINT, Checkpoint

_FORMAT = 2
_MARK = "gputraj_checkpoint"
SECONDS_BETWEEN_SAVES = 1.0


class FileCheckpoint(Checkpoint):
    """Saved after each iteration, but at most once a second, and when the loop ends or is interrupted."""

    def __init__(self, path: Path, job: str) -> None:
        self.path = path
        self.job = job
        self.saved_at = time.monotonic()
        self.recalled: dict[str, np.ndarray] = {}
        self.unsaved: dict[str, Any] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            try:
                with np.load(path, allow_pickle=False) as file:
                    self.recalled = dict(file) if file[_MARK] == job else {}
            except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
                raise OSError(f"{path} is not a gputraj checkpoint, or is damaged; remove it or name another") from None

    def recall(self) -> dict[str, np.ndarray]:
        return self.recalled

    def keep(self, **state: Any) -> None:
        self.unsaved = state
        if time.monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES:
            self._save()

    def flush(self) -> None:
        if self.unsaved:
            self._save()

    def _save(self) -> None:
        arrays: dict[str, Any] = {
            k: to_host(v) if hasattr(v, "get") else np.asarray(v) for k, v in self.unsaved.items()
        }
        arrays[_MARK] = self.job
        with replacing(self.path) as file:
            np.savez(file, **arrays)
        self.unsaved = {}
        self.saved_at = time.monotonic()


def checkpoint_at(path: str | os.PathLike | None, data: Trajectories, *settings: Any) -> Checkpoint:
    """The checkpoint of a job. `settings` are arrays, or values whose repr says all about them."""
    if path is None:
        return NO_CHECKPOINT
    digest = xxhash.xxh3_128(f"{_FORMAT} {data.fingerprint()}".encode())
    for setting in settings:
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            digest.update(setting.tobytes() if isinstance(setting, np.ndarray) else repr(setting).encode())
        digest.update(b"\0")
    return FileCheckpoint(Path(path).expanduser(), digest.hexdigest())
