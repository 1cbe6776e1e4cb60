"""Reading an archive lazily, also while it is written to."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gputraj.data.recording import Bone
from gputraj.data.trajectories import DROPPED_COLUMNS, Bounds, Trajectories, offsets_of
from gputraj.data.uncut import strongest
from gputraj.io.archive.manifest import Location, Manifest, StorageOptions, digest
from gputraj.io.archive.parts import Part
from gputraj.support import reporting
from gputraj.support.columns import stacked
from gputraj.support.options import FilePath

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

_ITERATED_VALUES = 2**21
_SHOWN_FAULTS = 20


@dataclass(frozen=True, eq=False)
class Contents:
    """An archive at one moment."""

    location: Location
    manifest: Manifest
    parts: list[Part]

    @staticmethod
    def open(location: Location, manifest: Manifest) -> Contents:
        return Contents(location, manifest, [Part.open(location, *entry) for entry in manifest.parts.items()])

    @cached_property
    def _firsts(self) -> np.ndarray:
        """Each part's first sample."""
        return offsets_of(np.array([part.about["samples"] for part in self.parts]))

    def chunk_at(self, sample: int) -> tuple[int, np.ndarray]:
        """The chunk that holds a sample, after the number of its own first sample."""
        place = int(np.searchsorted(self._firsts, sample, "right")) - 1
        part = self.parts[place]
        number, within = divmod(sample - int(self._firsts[place]), part.about["chunk"])
        return sample - within, part.chunk(number, len(self.manifest.channels))

    @cached_property
    def bones(self) -> tuple[Bone, ...]:
        return tuple(dict.fromkeys(bone for part in self.parts for bone in part.bones))

    @cached_property
    def ingest(self) -> dict[str, Any] | None:
        """The last record. A rate or a file unit describes its own files, and says nothing of others if they vary."""
        records = [part.ingest for part in self.parts if part.ingest]
        if not records:
            return None
        varied = [name for name in ("rate", "file_unit") if len({each["settings"].get(name) for each in records}) > 1]
        settings = {name: value for name, value in records[-1]["settings"].items() if name not in varied}
        return records[-1] | {"settings": settings}

    @cached_property
    def uncut(self) -> str:
        return strongest([part.uncut for part in self.parts])

    def meta_numbers(self, name: str) -> np.ndarray:
        return np.concatenate([part.meta_numbers(name) for part in self.parts])

    def meta(self) -> pd.DataFrame:
        return stacked([part.meta() for part in self.parts])

    def dropped(self) -> pd.DataFrame:
        import pandas as pd

        tables = [part.dropped() for part in self.parts if part.about["dropped_rows"]]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=DROPPED_COLUMNS)


def _read_latest(location: Location, read: Callable[[Contents], Result]) -> Result:
    """A writer may remove a part between our reading of the manifest and of the part; that is no damage."""
    manifest = Manifest.read(location)
    while True:
        try:
            return read(Contents.open(location, manifest))
        except OSError:
            latest = Manifest.read(location)
            if latest == manifest:
                raise
            manifest = latest


class _Follower:
    """Finds an open archive's trajectories again after an append has merged their parts, which keeps their order."""

    def __init__(self, contents: Contents) -> None:
        self.opened = contents
        self._latest = contents

    def read(self, read: Callable[[Contents], Result]) -> Result:
        contents = self._latest
        try:
            return read(contents)
        except OSError:
            if Manifest.read(contents.location) == contents.manifest:
                raise
            return _read_latest(self.opened.location, partial(self._read_again, read))

    def _read_again(self, read: Callable[[Contents], Result], contents: Contents) -> Result:
        if contents.manifest.origin != self.opened.manifest.origin:
            raise OSError(f"archive {contents.location.url} was replaced after it was opened; open it again") from None
        self._latest = contents
        return read(contents)


class Archive(Trajectories):
    """Trajectories in an archive. Lengths and bounds are in memory; samples are read when they are needed."""

    def __init__(
        self, follower: _Follower, rows: np.ndarray, starts: np.ndarray, lengths: np.ndarray, bounds: Bounds
    ) -> None:
        """`rows` and `starts` count trajectories and samples through all the parts."""
        self._follower = follower
        self._rows = rows
        self._starts = starts
        self.lengths = lengths
        self.bounds = bounds
        self.channels = tuple(follower.opened.manifest.channels)
        self.units = tuple(follower.opened.manifest.units)
        self.bones = follower.opened.bones
        self.ingest = follower.opened.ingest

    @staticmethod
    def of(contents: Contents) -> Archive:
        channels = len(contents.manifest.channels)
        lengths = np.concatenate([part.lengths() for part in contents.parts])
        each_part = [part.bounds(channels) for part in contents.parts]
        bounds = Bounds(*(np.concatenate(arrays) for arrays in zip(*each_part, strict=True)))
        return Archive(_Follower(contents), np.arange(len(lengths)), offsets_of(lengths)[:-1], lengths, bounds)

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(part.about["dtype"] for part in self._follower.opened.parts))

    def _load_meta(self) -> pd.DataFrame:
        names = dict.fromkeys(name for part in self._follower.opened.parts for name in part.columns)
        return self._follower.read(Contents.meta)[list(names)].iloc[self._rows].reset_index(drop=True)

    def _numbers(self, name: str) -> np.ndarray:
        if "_meta" in vars(self):
            return super()._numbers(name)
        return self._follower.read(partial(Contents.meta_numbers, name=name))[self._rows]

    @cached_property
    def dropped(self) -> pd.DataFrame:
        count = sum(part.about["dropped_rows"] for part in self._follower.opened.parts)
        # A file that gives nothing is tried again, and listed again, by each append that names it.
        return self._follower.read(Contents.dropped).head(count).drop_duplicates(ignore_index=True)

    @cached_property
    def uncut(self) -> str:  # type: ignore[override]
        return self._follower.read(lambda contents: contents.uncut)

    def take(self, rows: np.ndarray) -> Archive:
        bounds = self.bounds.take(rows)
        subset = Archive(self._follower, self._rows[rows], self._starts[rows], self.lengths[rows], bounds)
        if "uncut" in vars(self):  # it has been read, or the user has set it
            subset.uncut = self.uncut
        return subset

    def excerpts(self, rows: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Archive:
        """Parts of these rows, to be read without the rest. Their bounds are those of the whole trajectories."""
        return Archive(self._follower, self._rows[rows], self._starts[rows] + starts, lengths, self.bounds.take(rows))

    def reading_order(self) -> np.ndarray:
        return np.argsort(self._starts, kind="stable")

    def _runs_in_storage(self) -> list[tuple[int, int, int]]:
        """Of trajectories that follow one another both here and in storage: start there, samples, and start here."""
        stops = self._starts + self.lengths
        firsts = np.flatnonzero(np.append(True, self._starts[1:] != stops[:-1]))
        places = offsets_of(self.lengths)[np.append(firsts, len(self))]
        return sorted(zip(self._starts[firsts].tolist(), np.diff(places).tolist(), places[:-1].tolist(), strict=True))

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        if not len(self):
            return
        dtype = self.dtype
        chunk = np.empty(0)
        chunk_start = 0
        for start, count, place in self._runs_in_storage():
            done = 0
            while done < count:
                sample = start + done
                if not chunk_start <= sample < chunk_start + len(chunk):
                    chunk_start, chunk = self._follower.read(partial(Contents.chunk_at, sample=sample))
                piece = chunk[sample - chunk_start :][: count - done]
                yield place + done, piece.astype(dtype, copy=False)
                done += len(piece)

    def load(self) -> Trajectories:
        loaded = self.load_samples()
        loaded.meta = self.meta
        loaded.dropped = self.dropped
        loaded.ingest = self.ingest
        return loaded

    @property
    def points(self) -> np.ndarray:
        points = np.empty((self.lengths.sum(), len(self.channels)), self.dtype)
        for place, piece in self.pieces():
            points[place : place + len(piece)] = piece
        points.setflags(write=False)
        return points

    def _samples(self, row: int) -> np.ndarray:
        return self.take(np.array([row])).points

    def __iter__(self) -> Iterator[np.ndarray]:
        for rows in self.blocks(_ITERATED_VALUES // len(self.channels), np.arange(len(self))):
            yield from np.split(self.take(rows).points, np.cumsum(self.lengths[rows])[:-1])

    def fingerprint(self) -> str:
        return digest(json.dumps(self._follower.opened.manifest.parts).encode() + self._rows.tobytes())


def ingests_of(path: FilePath) -> list[dict[str, Any]]:
    """What the ingests into an archive recorded of themselves."""
    return _read_latest(Location.of(path), lambda contents: [part.ingest for part in contents.parts if part.ingest])


def open_archive(path: FilePath, storage_options: StorageOptions | None = None) -> Archive:
    """Open an archive without reading its samples.

    Parameters
    ----------
    path
        A folder, or an fsspec URL such as `s3://bucket/study.zarr`.
    storage_options
        For a URL: credentials and endpoints, which are passed to fsspec.

    Returns
    -------
    Trajectories
        Those that the archive holds now. They stay readable while others are appended.

    Raises
    ------
    OSError
        Now or on a later read, if a file is missing or differs from what was written, or if the archive has been
        overwritten since it was opened.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.write_archive("strokes.zarr", gt.rowing_strokes(20))
    >>> data = gt.open_archive("strokes.zarr")
    >>> len(data), len(data.select(cycle=[0, 1]))
    (20, 2)
    """
    return _read_latest(Location.of(path, storage_options), Archive.of)


def _verify(contents: Contents) -> int:
    files = [(part, name) for part in contents.parts for name in part.about["files"]]
    faults = []
    for done, (part, name) in enumerate(files, 1):
        try:
            part.file(name)
        except OSError as error:
            faults.append(str(error).rpartition("is damaged: ")[2])
        reporting.report("Files", done, len(files))
    if len(faults) > _SHOWN_FAULTS:
        faults[_SHOWN_FAULTS:] = [f"and {len(faults) - _SHOWN_FAULTS} more"]
    if faults:
        raise OSError(f"archive {contents.location.url} is damaged: {'; '.join(faults)}")
    return len(files)


def verify_archive(path: FilePath, storage_options: StorageOptions | None = None) -> int:
    """Check that every file of an archive has the content that was written.

    Parameters
    ----------
    path
        A folder, or an fsspec URL such as `s3://bucket/study.zarr`.
    storage_options
        For a URL: credentials and endpoints, which are passed to fsspec.

    Returns
    -------
    int
        The number of files that were checked.

    Raises
    ------
    OSError
        If any is damaged or missing. The message names them.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.write_archive("checked.zarr", gt.rowing_strokes(20))
    >>> gt.verify_archive("checked.zarr") > 0
    True
    """
    return _read_latest(Location.of(path, storage_options), _verify)
