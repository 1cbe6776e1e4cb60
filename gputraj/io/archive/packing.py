"""Writing one part of an archive."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gputraj.data.recording import Bone
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import strongest
from gputraj.io.archive.group import CHUNK_BYTES, Group, even_chunk
from gputraj.io.archive.parts import SOURCE
from gputraj.io.archive.tables import storable, write_table
from gputraj.support.columns import stacked

BATCH_VALUES = 2**21
_BUFFERED_CHUNKS = 4
_SYNCING_THREADS = 4  # they only wait for the disk


class _Samples:
    """Writes runs of samples as whole chunks, so that no chunk is written twice."""

    def __init__(self, group: Group, channels: int, dtype: np.dtype, chunk_samples: int | None) -> None:
        self.group = group
        self.is_chunk_given = chunk_samples is not None
        self.chunk = chunk_samples or max(CHUNK_BYTES // (channels * dtype.itemsize), 1)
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
            self.chunk = even_chunk(self.filled, self.buffer[: self.filled].nbytes)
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
    with ThreadPoolExecutor(_SYNCING_THREADS) as background:
        group = Group(folder, background)
        about = _fill(group, batches, like, dtype, chunk_samples, ingest)
        about["files"] = dict(sorted(group.digests.items()))
        return group.finish({"featureType": "trajectory", "gputraj": json.dumps(about)})


def _fill(
    group: Group,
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
    by_trajectory("row_size", np.concatenate(lengths), {"sample_dimension": "sample"})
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
