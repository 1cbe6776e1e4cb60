"""A change to an archive. It writes new parts beside the old, and takes effect when the manifest is replaced."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from gputraj.data.matching import in_order_of
from gputraj.data.trajectories import Trajectories
from gputraj.io.archive.manifest import ROOT, Location, Manifest
from gputraj.io.archive.merging import look_ahead, parts_to_merge
from gputraj.io.archive.packing import write_part
from gputraj.io.archive.parts import SOURCE, Part
from gputraj.io.archive.reader import Archive, Contents
from gputraj.io.durable import clear_drafts, replacing, sync
from gputraj.support.options import FilePath

_LOCK = "write.lock"
_UNFINISHED = "unfinished"
_PART = re.compile(r"part-\d{6,}-[0-9a-f]{8}")


def existing(path: FilePath, append: bool, overwrite: bool) -> Manifest | None:
    """The archive at a path, if there is one. Raises if the path may not be written to in this way."""
    if "://" in os.fspath(path):
        raise ValueError("archives are written to local folders, where a write can be atomic; upload the folder after")
    if append and overwrite:
        raise ValueError("choose append or overwrite, not both")
    folder = Path(path).expanduser()
    names = set(os.listdir(folder)) if folder.is_dir() else set()
    if (folder / ROOT).exists():
        manifest = Manifest.read(Location.of(folder))
        if not (append or overwrite):
            raise FileExistsError(f"the archive {folder} exists; ask to append to it or to overwrite it")
        return manifest
    # Only a first write that was killed, or is running, has this mark. Parts without it have lost their manifest.
    if folder.is_file() or not (_UNFINISHED in names or names <= {_LOCK}):
        raise FileExistsError(f"{folder} exists and is not a whole gputraj archive, so it is left alone")
    return None


def started(batches: Iterator[Trajectories]) -> Iterator[Trajectories]:
    """The same batches, read as far as the first trajectory, which comes first. Bad input then leaves no folder."""
    empty: list[Trajectories] = []
    for batch in batches:
        if len(batch):
            return chain([batch], empty, batches)
        empty.append(batch)
    raise ValueError("there are no trajectories")


def _spelt_out(channels: Iterable[str], units: Iterable[str]) -> str:
    return ", ".join(f"{name} ({unit})" if unit else name for name, unit in zip(channels, units, strict=True))


class Edit:
    """`parts` are those that the archive will have. `old` is the archive as it was."""

    def __init__(self, location: Location, old: Manifest | None, append: bool) -> None:
        self.location = location
        self.old = old
        self.parts: list[Part] = []
        self._channels: tuple[str, ...] = ()
        self._units: tuple[str, ...] = ()
        self._origin = uuid.uuid4().hex
        self._orphans: list[Trajectories] = []  # empty batches, with the dropped rows of parts that are gone
        if old and append:
            self.parts = Contents.open(location, old).parts
            self._channels = tuple(old.channels)
            self._units = tuple(old.units)
            self._origin = old.origin

    def manifest(self) -> Manifest:
        parts = {part.name: part.digest for part in self.parts}
        return Manifest(list(self._channels), list(self._units), parts, self._origin)

    def _checked(self, batches: Iterable[Trajectories]) -> Iterator[Trajectories]:
        for batch in batches:
            if not self._channels:
                self._channels = batch.channels
                self._units = batch.units
            if set(batch.channels) == set(self._channels):
                batch = in_order_of(batch, self._channels)
            if len(batch) and (batch.channels, batch.units) != (self._channels, self._units):
                raise ValueError(
                    f"the archive has channels {_spelt_out(self._channels, self._units)}, but the new trajectories "
                    f"have {_spelt_out(batch.channels, batch.units)}"
                )
            yield batch

    def _as_batch(self, part: Part) -> Trajectories:
        """All that a part holds, to be written again."""
        batch = Archive.of(Contents(self.location, self.old or self.manifest(), [part]))
        if part.ingest:
            batch.meta[SOURCE] = part.sources()[SOURCE]
        batch.dropped = part.dropped()
        return batch

    def _write(
        self,
        batches: Iterator[Trajectories],
        dtype: np.dtype,
        ingest: dict[str, Any] | None,
        chunk_samples: int | None = None,
    ) -> Part:
        name = f"part-{len(self.parts):06}-{uuid.uuid4().hex[:8]}"
        first = next(batches)
        digest = write_part(Path(self.location.url, name), chain([first], batches), first, dtype, chunk_samples, ingest)
        return Part.open(self.location, name, digest)

    def add(
        self, batches: Iterator[Trajectories], ingest: dict[str, Any] | None = None, chunk_samples: int | None = None
    ) -> None:
        """`batches` come from `started`. `ingest` is recorded as it is when they end."""
        batches = self._checked(chain(batches, self._orphans))
        if self.parts and chunk_samples is None:
            seen, is_all = look_ahead(batches)
            if is_all and (merged := parts_to_merge(self.parts, seen, ingest)):
                self._merge(merged, seen, ingest)
                return
            batches = chain(seen, batches)
        dtype = np.dtype(np.float64)

        def dtype_of(batch: Trajectories) -> np.dtype:
            nonlocal dtype
            if len(batch):
                dtype = batch.dtype
            return dtype

        for shared, run in groupby(batches, dtype_of):
            self.parts.append(self._write(run, shared, ingest, chunk_samples))

    def _merge(self, parts: list[Part], new: list[Trajectories], ingest: dict[str, Any] | None) -> None:
        batches = [*map(self._as_batch, parts), *new]
        dtype = np.result_type(*{batch.dtype for batch in batches if len(batch)})
        for part in reversed(parts):
            ingest = ingest or part.ingest
        del self.parts[-len(parts) :]
        self.parts.append(self._write(iter(batches), dtype, ingest))

    def remove(self, part: Part, rows: np.ndarray) -> None:
        """Take out the trajectories of some files, given as a mask, and what was dropped of those files."""
        whole = self._as_batch(part)
        rest = whole[~rows]
        rest.dropped = whole.dropped
        if len(whole.dropped):
            rest.dropped = whole.dropped[~whole.dropped["file"].isin(whole.meta["file"][rows])]
        place = self.parts.index(part)
        if len(rest):
            self.parts[place] = self._write(iter([rest]), rest.dtype, part.ingest)
        else:
            del self.parts[place]
            self._orphans.append(rest)
        self._origin = uuid.uuid4().hex


def _tidy(folder: Path) -> None:
    """Remove whatever of ours the manifest does not list. What a reader holds open on Windows goes the next time."""
    listed = Manifest.read(Location.of(folder)).parts if (folder / ROOT).exists() else {}
    for path in folder.iterdir():
        if _PART.fullmatch(path.name) and path.name not in listed:
            shutil.rmtree(path, ignore_errors=True)
    clear_drafts(folder / ROOT)
    (folder / _UNFINISHED).unlink(missing_ok=True)


@contextmanager
def editing(path: FilePath, append: bool, overwrite: bool) -> Iterator[Edit]:
    """The change takes effect if the block ends well. Other writers wait for their turn."""
    folder = Path(path).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / _LOCK):
        edit = Edit(Location.of(folder), existing(folder, append, overwrite), append)
        if edit.old is None:
            (folder / _UNFINISHED).touch()
        try:
            yield edit
            sync(folder)
            with replacing(folder / ROOT) as file:
                file.write(edit.manifest().encode())
        finally:
            _tidy(folder)
