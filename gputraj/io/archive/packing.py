"""Writing one part of an archive."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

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
from gputraj.io.durable import sync_tree
from gputraj.support.columns import stacked

BATCH_VALUES = 2**21
_CHUNK_BYTES = 2**21
_BUFFERED_CHUNKS = 4


def _even_chunk(rows: int, size: int) -> int:
    """The rows in a chunk of an array of so many bytes. The last chunk is padded, so all should be equally full."""
    chunks = max(-(-size // _CHUNK_BYTES), 1)
    return max(-(-rows // chunks), 1)


def _create(
    group: zarr.Group, name: str, shape: tuple[int, ...], dtype: np.dtype, dimensions: tuple[str, ...], chunk: int
) -> zarr.Array:
    is_text = dtype.kind == "O"
    return group.create_array(
        name,
        shape=shape,
        dtype=str if is_text else dtype,
        chunks=(chunk, *shape[1:]),
        serializer="auto" if is_text else BytesCodec(endian="little"),
        compressors=[ZstdCodec(), Crc32cCodec()] if is_text else [Crc32cCodec()],
        dimension_names=dimensions,
        config={"write_empty_chunks": True},
    )


def _write_array(group: zarr.Group, dimensions: tuple[str, ...], name: str, values: np.ndarray) -> zarr.Array:
    array = _create(group, name, values.shape, values.dtype, dimensions, _even_chunk(len(values), values.nbytes))
    array[:] = values
    return array


class _Samples:
    """Writes runs of samples as whole chunks, so that no chunk is written twice."""

    def __init__(self, group: zarr.Group, channels: int, dtype: np.dtype, chunk_samples: int | None) -> None:
        self.group = group
        self.is_chunk_given = chunk_samples is not None
        self.chunk = chunk_samples or max(_CHUNK_BYTES // (channels * dtype.itemsize), 1)
        self.buffer = np.empty((_BUFFERED_CHUNKS * self.chunk, channels), dtype)
        self.filled = 0
        self.array: zarr.Array | None = None

    def add(self, samples: np.ndarray) -> None:
        while len(samples):
            taken = min(len(samples), len(self.buffer) - self.filled)
            self.buffer[self.filled : self.filled + taken] = samples[:taken]
            self.filled += taken
            samples = samples[taken:]
            if self.filled == len(self.buffer):
                self.flush()

    def flush(self) -> zarr.Array:
        samples = self.buffer[: self.filled]
        self.filled = 0
        if self.array is None:
            chunk = min(self.chunk, len(samples))
            if not self.is_chunk_given and len(samples) < len(self.buffer):
                chunk = _even_chunk(len(samples), samples.nbytes)
            self.array = _create(self.group, "points", samples.shape, samples.dtype, ("sample", "channel"), chunk)
            self.array[:] = samples
        elif len(samples):
            self.array.append(samples)
        return self.array


def _digests_of_files(folder: Path) -> dict[str, str]:
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and path != folder / ROOT]
    return {path.relative_to(folder).as_posix(): digest(path.read_bytes()) for path in files}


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
    group = zarr.create_group(folder, zarr_format=3)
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
    points = samples.flush()

    by_trajectory = partial(_write_array, group, ("trajectory",))
    by_trajectory("row_size", np.concatenate(lengths)).attrs["sample_dimension"] = "sample"
    by_trajectory("gap", np.concatenate([each.gap for each in bounds]))
    _write_array(group, ("trajectory", "channel"), "low", np.concatenate([each.low for each in bounds]))
    _write_array(group, ("trajectory", "channel"), "high", np.concatenate([each.high for each in bounds]))
    _write_array(group, ("channel",), "channel", np.array(like.channels, object))
    _write_array(group, ("channel",), "unit", np.array(like.units, object))

    meta = stacked(metas)
    left_out = pd.concat(dropped, ignore_index=True) if dropped else pd.DataFrame()
    about = {
        "trajectories": len(meta),
        "samples": points.shape[0],
        "chunk": points.chunks[0],
        "dtype": dtype.newbyteorder("<").str,
        "meta": write_table(meta, "meta", by_trajectory),
        "dropped": write_table(left_out, "dropped", partial(_write_array, group, ("dropped",))),
        "dropped_rows": len(left_out),
        "uncut": strongest(uncut),
    }
    if bones:
        about["bones"] = list(bones)
    if ingest:
        about["ingest"] = ingest | {"files": [source.split()[0] for source in meta[SOURCE].dropna().unique() if source]}
    about["files"] = _digests_of_files(folder)
    group.attrs.update({"featureType": "trajectory", "gputraj": json.dumps(about)})
    sync_tree(folder)
    return digest((folder / ROOT).read_bytes())
