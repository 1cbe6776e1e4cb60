"""Writing one part of an archive."""

import json
from collections.abc import Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import pandas as pd
import zarr
from zarr.codecs import BytesCodec, Crc32cCodec, ZstdCodec

from gputraj.data.recording import Bone
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import strongest
from gputraj.io.archive.manifest import ROOT, digest
from gputraj.io.archive.parts import SOURCE
from gputraj.io.archive.tables import storable, write_table
from gputraj.io.durable import sync, sync_tree
from gputraj.support.columns import stacked

BATCH_VALUES = 2**21
_CHUNK_BYTES = 2**21
_BUFFERED_CHUNKS = 4


def _even_chunk(rows: int, size: int) -> int:
    """The rows in a chunk of an array of so many bytes. The last chunk is padded, so all should be equally full."""
    chunks = max(-(-size // _CHUNK_BYTES), 1)
    return max(-(-rows // chunks), 1)


class _Group:
    """A part while it is written. Zarr describes the arrays, and encodes text.

    A chunk of numbers is only its bytes and their checksum, so it goes straight from memory to its file.
    """

    def __init__(self, folder: Path, background: Executor) -> None:
        self.folder = folder
        self.zarr = zarr.create_group(folder, zarr_format=3)
        self._background = background
        self._syncing: list[Future[None]] = []
        self._digests: dict[str, str] = {}  # of the files that need not be read again

    def describe(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype, dimensions: tuple[str, ...], chunk: int
    ) -> zarr.Array:
        is_text = dtype.kind == "O"
        return self.zarr.create_array(
            name,
            shape=shape,
            dtype=str if is_text else dtype,
            chunks=(chunk, *shape[1:]),
            serializer="auto" if is_text else BytesCodec(endian="little"),
            compressors=[ZstdCodec(), Crc32cCodec()] if is_text else [Crc32cCodec()],
            dimension_names=dimensions,
            config={"write_empty_chunks": True},
        )

    def write_chunks(self, name: str, values: np.ndarray, chunk: int, first: int = 0) -> None:
        """Rows of numbers, as the chunks from number `first` on. The last is padded with zeros."""
        values = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
        for number, start in enumerate(range(0, len(values), chunk), first):
            rows = values[start : start + chunk]
            if len(rows) < chunk:
                rows = np.concatenate([rows, np.zeros((chunk - len(rows), *rows.shape[1:]), rows.dtype)])
            content = rows.reshape(-1).view(np.uint8)
            checksum = google_crc32c.value(content).to_bytes(4, "little")
            key = f"{name}/c/{number}" if values.ndim == 1 else f"{name}/c/{number}/0"
            path = self.folder / key
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.writelines([content.data, checksum])
            self._syncing.append(self._background.submit(sync, path))  # the disk works while the next is made
            self._digests[key] = digest(content.data, checksum)

    def write_array(self, dimensions: tuple[str, ...], name: str, values: np.ndarray) -> zarr.Array:
        chunk = _even_chunk(len(values), values.nbytes)
        array = self.describe(name, values.shape, values.dtype, dimensions, chunk)
        if values.dtype.kind == "O":
            array[:] = values
        else:
            self.write_chunks(name, values, chunk)
        return array

    def sync(self) -> None:
        """Returns once all is on the disk."""
        for syncing in self._syncing:
            syncing.result()
        sync_tree(self.folder)

    def digests(self) -> dict[str, str]:
        """Of all files but the group's own description, which will hold them."""
        files = [path for path in sorted(self.folder.rglob("*")) if path.is_file() and path != self.folder / ROOT]
        keys = [path.relative_to(self.folder).as_posix() for path in files]
        return {key: self._digests.get(key) or digest((self.folder / key).read_bytes()) for key in keys}


class _Samples:
    """Writes runs of samples as whole chunks, so that no chunk is written twice."""

    def __init__(self, group: _Group, channels: int, dtype: np.dtype, chunk_samples: int | None) -> None:
        self.group = group
        self.is_chunk_given = chunk_samples is not None
        self.chunk = chunk_samples or max(_CHUNK_BYTES // (channels * dtype.itemsize), 1)
        self.buffer = np.empty((_BUFFERED_CHUNKS * self.chunk, channels), dtype)
        self.filled = 0
        self.written = 0

    def add(self, samples: np.ndarray) -> None:
        while len(samples):
            taken = min(len(samples), len(self.buffer) - self.filled)
            self.buffer[self.filled : self.filled + taken] = samples[:taken]
            self.filled += taken
            samples = samples[taken:]
            if self.filled == len(self.buffer):
                self._flush()

    def _flush(self) -> None:
        self.group.write_chunks("points", self.buffer[: self.filled], self.chunk, self.written // self.chunk)
        self.written += self.filled
        self.filled = 0

    def finish(self) -> None:
        if not self.written and self.is_chunk_given:
            self.chunk = min(self.chunk, self.filled)
        elif not self.written:
            self.chunk = _even_chunk(self.filled, self.buffer[: self.filled].nbytes)
        self._flush()
        shape = (self.written, self.buffer.shape[1])
        self.group.describe("points", shape, self.buffer.dtype, ("sample", "channel"), self.chunk)


def write_part(
    folder: Path,
    batches: Iterable[Trajectories],
    like: Trajectories,
    dtype: np.dtype,
    chunk_samples: int | None,
    ingest: dict[str, Any] | None,
) -> str:
    """Write batches with the channels of `like` as a Zarr group, and push it to the disk.

    A batch may be empty, and only carry what was dropped. Gives the digest of the group's zarr.json.
    """
    with ThreadPoolExecutor(1) as background:
        group = _Group(folder, background)
        about = _fill(group, batches, like, dtype, chunk_samples, ingest)
        about["files"] = group.digests()
        group.zarr.attrs.update({"featureType": "trajectory", "gputraj": json.dumps(about)})
        group.sync()
    return digest((folder / ROOT).read_bytes())


def _fill(
    group: _Group,
    batches: Iterable[Trajectories],
    like: Trajectories,
    dtype: np.dtype,
    chunk_samples: int | None,
    ingest: dict[str, Any] | None,
) -> dict[str, Any]:
    """Gives the description of what it has written."""
    samples = _Samples(group, len(like.channels), dtype, chunk_samples)
    lengths = []
    bounds = []
    metas = []
    dropped = []
    bones: dict[Bone, None] = {}  # each once, in order
    uncut = []
    for batch in batches:
        if len(batch):
            for rows in batch.blocks(BATCH_VALUES // len(batch.channels), np.arange(len(batch))):
                samples.add(batch.take(rows).points)
            lengths.append(batch.lengths)
            bounds.append(batch.bounds)
            metas.append(storable(batch.meta))
            bones |= dict.fromkeys(batch.bones)
            uncut.append(batch.uncut)
        if len(batch.dropped):
            dropped.append(batch.dropped)
    samples.finish()

    by_trajectory = partial(group.write_array, ("trajectory",))
    by_trajectory("row_size", np.concatenate(lengths)).attrs["sample_dimension"] = "sample"
    by_trajectory("gap", np.concatenate([each.gap for each in bounds]))
    group.write_array(("trajectory", "channel"), "low", np.concatenate([each.low for each in bounds]))
    group.write_array(("trajectory", "channel"), "high", np.concatenate([each.high for each in bounds]))
    group.write_array(("channel",), "channel", np.array(like.channels, object))
    group.write_array(("channel",), "unit", np.array(like.units, object))

    meta = stacked(metas)
    left_out = pd.concat(dropped, ignore_index=True) if dropped else pd.DataFrame()
    about = {
        "trajectories": len(meta),
        "samples": samples.written,
        "chunk": samples.chunk,
        "dtype": dtype.newbyteorder("<").str,
        "meta": write_table(meta, "meta", by_trajectory),
        "dropped": write_table(left_out, "dropped", partial(group.write_array, ("dropped",))),
        "dropped_rows": len(left_out),
        "uncut": strongest(uncut),
    }
    if bones:
        about["bones"] = list(bones)
    if ingest:
        about["ingest"] = ingest | {"files": [source.split()[0] for source in meta[SOURCE].dropna().unique() if source]}
    return about
