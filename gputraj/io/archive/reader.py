"""Reading an archive lazily, with every file checked against its digest."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.data.trajectories import DROPPED_COLUMNS, Bounds, Trajectories, offsets_of
from gputraj.io.archive.manifest import ROOT, Location, Manifest, digest
from gputraj.support import reporting
from gputraj.support.columns import stacked

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Part:
    """One write's trajectories: a Zarr group that never changes."""

    location: Location
    name: str
    about: dict[str, Any]

    @staticmethod
    def open(location: Location, name: str, expected: str) -> Part:
        group = json.loads(location.read_checked(f"{name}/{ROOT}", expected))
        return Part(location, name, json.loads(group["attributes"]["gputraj"]))

    def file(self, name: str) -> bytes:
        return self.location.read_checked(f"{self.name}/{name}", self.about["files"][name])

    def _files_of(self, array: str) -> list[str]:
        return [name for name in self.about["files"] if name.startswith(array + "/")]

    def numbers(self, array: str, dtype: str, width: int = 1) -> np.ndarray:
        """One of the index's arrays. Numbers are stored uncompressed, so they need no decoding."""
        chunks = sorted(
            (name for name in self._files_of(array) if not name.endswith(ROOT)), key=lambda n: int(n.split("/")[2])
        )
        values = np.concatenate([np.frombuffer(memoryview(self.file(name))[:-4], dtype) for name in chunks])
        return values.reshape(-1, width)[: self.about["trajectories"]]

    def chunk(self, number: int, channels: int) -> np.ndarray:
        content = self.file(f"points/c/{number}/0")
        return np.frombuffer(content, self.about["dtype"], self.about["chunk"] * channels).reshape(-1, channels)

    def column(self, array: str) -> np.ndarray:
        import zarr
        from zarr.core.buffer.cpu import Buffer

        files: Any = {name.partition("/")[2]: Buffer.from_bytes(self.file(name)) for name in self._files_of(array)}
        return np.asarray(zarr.open_array(zarr.storage.MemoryStore(files, read_only=True), mode="r", zarr_format=3)[:])

    def table(self, which: str, rows: str) -> pd.DataFrame:
        from gputraj.io.archive.tables import read_table

        return read_table(self.about[which], self.about[rows], self.column)


class Archive(Trajectories):
    """Trajectories in an archive. Lengths and bounds are in memory; samples are read when they are needed."""

    def __init__(
        self,
        parts: list[Part],
        manifest: Manifest,
        rows: np.ndarray,
        starts: np.ndarray,
        lengths: np.ndarray,
        bounds: Bounds,
    ) -> None:
        """`rows` and `starts` count trajectories and samples through all the parts."""
        self._parts, self._manifest, self._rows, self._starts = parts, manifest, rows, starts
        self.lengths, self.bounds = lengths, bounds
        self.channels, self.units = tuple(manifest.channels), tuple(manifest.units)

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(part.about["dtype"] for part in self._parts))

    def _load_meta(self) -> pd.DataFrame:
        whole = stacked([part.table("meta", "trajectories") for part in self._parts])
        return whole.iloc[self._rows].reset_index(drop=True)

    @cached_property
    def dropped(self) -> pd.DataFrame:
        import pandas as pd

        tables = [part.table("dropped", "dropped_rows") for part in self._parts if part.about["dropped_rows"]]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=DROPPED_COLUMNS)

    def take(self, rows: np.ndarray) -> Archive:
        index = self._rows[rows], self._starts[rows], self.lengths[rows], self.bounds.take(rows)
        return Archive(self._parts, self._manifest, *index)

    def reading_order(self) -> np.ndarray:
        return np.argsort(self._starts, kind="stable")

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        if not len(self):
            return
        # Trajectories that follow one another both here and in storage are read as one run.
        firsts = np.flatnonzero(np.append(True, self._starts[1:] != (self._starts + self.lengths)[:-1]))
        places = offsets_of(self.lengths)[np.append(firsts, len(self))]
        runs = zip(self._starts[firsts].tolist(), np.diff(places).tolist(), places[:-1].tolist(), strict=True)
        bases = offsets_of(np.array([part.about["samples"] for part in self._parts]))
        chunk, chunk_start, chunk_stop = np.empty(0), 0, 0
        for start, count, place in sorted(runs):
            while count:
                if not chunk_start <= start < chunk_stop:
                    number = int(np.searchsorted(bases, start, "right")) - 1
                    part, base = self._parts[number], int(bases[number])
                    position = (start - base) // part.about["chunk"]
                    chunk, chunk_start = part.chunk(position, len(self.channels)), base + position * part.about["chunk"]
                    chunk_stop = min(chunk_start + len(chunk), int(bases[number + 1]))
                taken = min(count, chunk_stop - start)
                yield place, chunk[start - chunk_start :][:taken]
                start, count, place = start + taken, count - taken, place + taken

    def load(self) -> Trajectories:
        loaded = self.load_samples()
        loaded.meta, loaded.dropped = self.meta, self.dropped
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
        for rows in self.blocks(2**21 // len(self.channels), np.arange(len(self))):
            yield from np.split(self.take(rows).points, np.cumsum(self.lengths[rows])[:-1])

    def fingerprint(self) -> str:
        return digest(json.dumps(self._manifest.parts).encode() + self._rows.tobytes())


def _open_parts(location: Location) -> tuple[Manifest, list[Part]]:
    manifest = Manifest.read(location)
    return manifest, [Part.open(location, name, expected) for name, expected in manifest.parts.items()]


def ingests_of(path: str | os.PathLike) -> list[dict[str, Any]]:
    """What each ingest recorded of itself; nothing if there is no archive yet."""
    try:
        return [part.about["ingest"] for part in _open_parts(Location.of(path))[1] if "ingest" in part.about]
    except FileNotFoundError:
        return []


def open_archive(path: str | os.PathLike, storage_options: dict[str, Any] | None = None) -> Archive:
    """Open an archive without reading its samples.

    Parameters
    ----------
    path
        A folder, or an fsspec URL such as `s3://bucket/study.zarr`.
    storage_options
        Passed to fsspec, for credentials and endpoints.

    Raises
    ------
    OSError
        Now or on a later read, if a file is missing or differs from what was written.
    """
    manifest, parts = _open_parts(Location.of(path, storage_options))

    def index(array: str, dtype: str, width: int = 1) -> np.ndarray:
        return np.concatenate([part.numbers(array, dtype, width) for part in parts])

    lengths, width = index("row_size", "<i8")[:, 0], len(manifest.channels)
    bounds = Bounds(index("low", "<f8", width), index("high", "<f8", width), index("gap", "<f8")[:, 0])
    return Archive(parts, manifest, np.arange(len(lengths)), offsets_of(lengths)[:-1], lengths, bounds)


def verify_archive(path: str | os.PathLike, storage_options: dict[str, Any] | None = None) -> int:
    """Check every file of an archive. Gives their number, or raises `OSError` naming the damaged ones."""
    location = Location.of(path, storage_options)
    files = [(part, name) for part in _open_parts(location)[1] for name in part.about["files"]]
    faults = []
    for done, (part, name) in enumerate(files, 1):
        try:
            part.file(name)
        except OSError as error:
            faults.append(str(error).rpartition("is damaged: ")[2])
        reporting.report("Files", done, len(files))
    if faults:
        more = f"; and {len(faults) - 20} more" if len(faults) > 20 else ""
        raise OSError(f"archive {location.url} is damaged: {'; '.join(faults[:20])}{more}")
    return len(files)
