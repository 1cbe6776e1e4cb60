"""Writing an archive. A write adds one new part, and takes effect when the manifest is replaced."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import zarr
from zarr.codecs import BytesCodec, Crc32cCodec, ZstdCodec

from gputraj.data.trajectories import Trajectories, as_samples, as_trajectories
from gputraj.io.archive.manifest import ROOT, Location, Manifest, digest
from gputraj.io.archive.tables import write_table
from gputraj.io.durable import clear_drafts, replacing, sync
from gputraj.support import checks
from gputraj.support.columns import stacked

CHUNK_BYTES = 2**21
_LOCK = "write.lock"
_UNFINISHED = "unfinished"
_PART = re.compile(r"part-\d{6,}-[0-9a-f]{8}")
_BATCH_VALUES = 2**21


def _create(
    group: zarr.Group, name: str, shape: tuple[int, ...], dtype: Any, dimensions: list[str], rows: int
) -> zarr.Array:
    text = np.dtype(dtype) == object
    return group.create_array(
        name,
        shape=shape,
        dtype=str if text else dtype,
        chunks=(max(rows, 1), *shape[1:]),
        serializer="auto" if text else BytesCodec(endian="little"),
        compressors=[ZstdCodec(), Crc32cCodec()] if text else [Crc32cCodec()],
        dimension_names=dimensions,
        config={"write_empty_chunks": True},
    )


def _write_array(group: zarr.Group, name: str, values: np.ndarray, *dimensions: str) -> zarr.Array:
    pieces = -(-values.nbytes // CHUNK_BYTES) or 1
    array = _create(group, name, values.shape, values.dtype, list(dimensions), -(-len(values) // pieces))
    array[:] = values
    return array


class _Samples:
    """Writes runs of samples as whole chunks, so that no chunk is written twice."""

    def __init__(self, group: zarr.Group, chunk_samples: int | None) -> None:
        self.group, self.chunk_samples = group, chunk_samples
        self.array: zarr.Array | None = None
        self.buffer, self.filled = np.empty((0, 0)), 0

    def add(self, samples: np.ndarray) -> None:
        if not self.buffer.size:
            self.chunk_samples = self.chunk_samples or max(CHUNK_BYTES // samples[0].nbytes, 1)
            self.buffer = np.empty((4 * self.chunk_samples, samples.shape[1]), samples.dtype)
        while len(samples):
            taken = min(len(samples), len(self.buffer) - self.filled)
            self.buffer[self.filled : self.filled + taken] = samples[:taken]
            samples, self.filled = samples[taken:], self.filled + taken
            if self.filled == len(self.buffer):
                self.flush()

    def flush(self) -> zarr.Array:
        if self.array is None:
            rows = min(self.chunk_samples or 1, self.filled)
            self.array = _create(
                self.group, "points", (0, self.buffer.shape[1]), self.buffer.dtype, ["sample", "channel"], rows
            )
        if self.filled:
            self.array.append(self.buffer[: self.filled])
        self.filled = 0
        return self.array


def _write_part(
    folder: Path, batches: Iterable[Trajectories], chunk_samples: int | None, ingest: dict[str, Any] | None
) -> str:
    """Write batches of one dtype as a Zarr group, and push it to the disk. Gives the digest of its zarr.json."""
    group = zarr.create_group(folder, zarr_format=3)
    samples, index, metas, dropped = _Samples(group, chunk_samples), [], [], []
    for batch in batches:
        if len(batch):
            for rows in batch.blocks(_BATCH_VALUES // len(batch.channels), np.arange(len(batch))):
                samples.add(batch.take(rows).points)
            index.append((batch.lengths, *batch.bounds))
            metas.append(batch.meta)
            names = batch.channels, batch.units
        if len(batch.dropped):
            dropped.append(batch.dropped)
    points = samples.flush()
    lengths, low, high, gap = (np.concatenate(column) for column in zip(*index, strict=True))
    _write_array(group, "row_size", lengths, "trajectory").attrs["sample_dimension"] = "sample"
    _write_array(group, "low", low, "trajectory", "channel")
    _write_array(group, "high", high, "trajectory", "channel")
    _write_array(group, "gap", gap, "trajectory")
    _write_array(group, "channel", np.array(names[0], object), "channel")
    _write_array(group, "unit", np.array(names[1], object), "channel")
    left_out = pd.concat(dropped, ignore_index=True) if dropped else pd.DataFrame()
    about = {
        "trajectories": len(lengths),
        "samples": points.shape[0],
        "chunk": points.chunks[0],
        "dtype": np.dtype(points.dtype).newbyteorder("<").str,
        "meta": write_table(stacked(metas), "meta", lambda n, v: _write_array(group, n, v, "trajectory")),
        "dropped": write_table(left_out, "dropped", lambda n, v: _write_array(group, n, v, "dropped")),
        "dropped_rows": len(left_out),
    }
    about |= {"ingest": ingest} if ingest else {}
    written = sorted(folder.rglob("*"))
    files = [path for path in written if path.is_file() and path != folder / ROOT]
    about["files"] = {path.relative_to(folder).as_posix(): digest(path.read_bytes()) for path in files}
    group.attrs.update({"featureType": "trajectory", "gputraj": json.dumps(about)})
    for path in [*written, folder]:
        sync(path)
    return digest((folder / ROOT).read_bytes())


def _batches(data: Any) -> Iterator[Trajectories]:
    """Users' data as batches: an iterator may give `Trajectories`, or single arrays."""
    if isinstance(data, Trajectories) or not (
        isinstance(data, Iterator) or (isinstance(data, list) and data and isinstance(data[0], Trajectories))
    ):
        yield as_trajectories(data)
        return
    pending, values = [], 0
    for item in data:
        if not isinstance(item, Trajectories):
            pending.append(np.array(as_samples(item, "a trajectory")))
            values += pending[-1].size
        if pending and (values >= _BATCH_VALUES or isinstance(item, Trajectories)):
            yield as_trajectories(pending)
            pending, values = [], 0
        if isinstance(item, Trajectories):
            yield item
    if pending:
        yield as_trajectories(pending)


def _split_by_dtype(batches: Iterator[Trajectories], manifest: Manifest | None) -> Iterator[Iterator[Trajectories]]:
    """Runs of batches that can share a part, each checked against the archive's channels."""
    expected = manifest and (tuple(manifest.channels), tuple(manifest.units))
    current = None

    def kind(batch: Trajectories) -> np.dtype | None:
        nonlocal expected, current
        if len(batch):
            expected, current = expected or (batch.channels, batch.units), batch.dtype
            if (batch.channels, batch.units) != expected:
                found, wanted = (
                    ", ".join(f"{n} ({u})" if u else n for n, u in zip(*e, strict=True))
                    for e in ((batch.channels, batch.units), expected)
                )
                raise ValueError(f"the archive has channels {wanted}, but the new trajectories have {found}")
        return current

    return (run for _, run in groupby(batches, kind))


def _existing(folder: Path, append: bool, overwrite: bool) -> Manifest | None:
    """The archive at a path that may be written to, if there is one."""
    if (folder / ROOT).exists():
        manifest = Manifest.read(Location.of(folder))
        if not (append or overwrite):
            raise FileExistsError(f"the archive {folder} exists; ask to append to it or to overwrite it")
        return manifest
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    # Only a first write that was killed leaves this mark. Parts without it have lost their manifest.
    if folder.is_file() or not ((folder / _UNFINISHED).exists() or set(names) <= {_LOCK}):
        raise FileExistsError(f"{folder} exists and is not a whole gputraj archive, so it is left alone")
    return None


def _tidy(folder: Path) -> None:
    """Remove whatever of ours the manifest does not list."""
    listed = Manifest.read(Location.of(folder)).parts if (folder / ROOT).exists() else {}
    for path in folder.iterdir():
        if _PART.fullmatch(path.name) and path.name not in listed:
            shutil.rmtree(path)
    clear_drafts(folder / ROOT)
    (folder / _UNFINISHED).unlink(missing_ok=True)


def write_archive(
    path: str | os.PathLike,
    data: Any,
    append: bool = False,
    overwrite: bool = False,
    chunk_samples: int | None = None,
    *,
    ingest: dict[str, Any] | None = None,
) -> None:
    """Store trajectories, with their metadata, as they are. The write is atomic.

    Parameters
    ----------
    path
        A local folder. One that holds anything but a gputraj archive is never touched.
    data
        Trajectories in any form, or an iterator of `Trajectories` or of arrays, which is written as it comes.
    append, overwrite
        What to do if the archive exists. With neither, that is an error.
    chunk_samples
        Samples in a chunk; 2 MB of them by default.
    ingest
        How the data was made, as `ingest` records it.
    """
    if "://" in os.fspath(path):
        raise ValueError("archives are written to local folders, where a write can be atomic; upload the folder after")
    if append and overwrite:
        raise ValueError("choose append or overwrite, not both")
    if chunk_samples is not None:
        checks.whole("chunk_samples", chunk_samples, 1, 2**26)
    folder, batches = Path(path).expanduser(), _batches(data)
    _existing(folder, append, overwrite)
    opening: list[Trajectories] = []
    for first in batches:
        if len(first):
            break
        opening.append(first)
    else:
        raise ValueError("there are no trajectories")
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / _LOCK):
        old = _existing(folder, append, overwrite)
        if old is None:
            (folder / _UNFINISHED).touch()
        parts = dict(old.parts) if old and append else {}
        try:
            for run in _split_by_dtype(chain([first], opening, batches), old if append else None):
                name = f"part-{len(parts):06}-{uuid.uuid4().hex[:8]}"
                parts[name] = _write_part(folder / name, run, chunk_samples, ingest)
            sync(folder)
            with replacing(folder / ROOT) as file:
                file.write(Manifest(list(first.channels), list(first.units), parts).encode())
        finally:
            _tidy(folder)
