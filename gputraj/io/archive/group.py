"""The files of one part: a Zarr 3 group, with the few codecs that the archive's format fixes.

The Zarr library reads them. It does not write them, since for all but large studies its import and its work on each
array take longer than the data does.
"""

import json
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, Zstd

from gputraj.io.archive.manifest import ROOT, digest
from gputraj.io.durable import sync

CHUNK_BYTES = 2**21
_TEXT_CODECS = [
    {"name": "vlen-utf8", "configuration": {}},
    {"name": "zstd", "configuration": {"level": 0, "checksum": False}},
]


def even_chunk(rows: int, size: int) -> int:
    """The rows in a chunk of an array of so many bytes. The last chunk is padded, so all should be equally full."""
    chunks = max(-(-size // CHUNK_BYTES), 1)
    return max(-(-rows // chunks), 1)


def _filler(dtype: np.dtype) -> Any:
    return "" if dtype.kind == "O" else dtype.type(0).item()


def _codecs(dtype: np.dtype) -> list[Any]:
    if dtype.kind == "O":
        return _TEXT_CODECS
    if dtype.itemsize == 1:
        return [{"name": "bytes"}]
    return [{"name": "bytes", "configuration": {"endian": "little"}}]


def _encoded(rows: np.ndarray) -> np.ndarray:
    """A chunk's bytes, before its checksum. Numbers are not copied."""
    if rows.dtype.kind == "O":
        return np.frombuffer(Zstd(level=0).encode(VLenUTF8().encode(rows)), np.uint8)
    return np.ascontiguousarray(rows, rows.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


class Group:
    """A part while it is written. Each file goes to the disk in the background, while the next is made."""

    def __init__(self, folder: Path, background: Executor) -> None:
        self._folder = folder
        self._background = background
        self._syncing: list[Future[None]] = []
        self.digests: dict[str, str] = {}  # of each file so far

    def _write(self, key: str, *pieces: bytes | memoryview) -> None:
        path = self._folder / key
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.writelines(pieces)
        self._syncing.append(self._background.submit(sync, path))
        self.digests[key] = digest(*pieces)

    def describe(
        self,
        name: str,
        shape: tuple[int, ...],
        dtype: np.dtype,
        dimensions: tuple[str, ...],
        chunk: int,
        attributes: dict[str, str] | None = None,
    ) -> None:
        """An array's zarr.json. Its chunks have so many rows."""
        about = {
            "shape": shape,
            "data_type": "string" if dtype.kind == "O" else dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [chunk, *shape[1:]]}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": _filler(dtype),
            "codecs": [*_codecs(dtype), {"name": "crc32c"}],
            "attributes": attributes or {},
            "dimension_names": dimensions,
            "zarr_format": 3,
            "node_type": "array",
            "storage_transformers": [],
        }
        self._write(f"{name}/{ROOT}", json.dumps(about, indent=2).encode())

    def write_chunks(self, name: str, values: np.ndarray, chunk: int, first: int = 0) -> None:
        """Rows, as the chunks from number `first` on."""
        for number, start in enumerate(range(0, len(values), chunk), first):
            rows = values[start : start + chunk]
            if len(rows) < chunk:
                padding = np.full((chunk - len(rows), *rows.shape[1:]), _filler(rows.dtype), rows.dtype)
                rows = np.concatenate([rows, padding])
            content = _encoded(rows)
            checksum = google_crc32c.value(content).to_bytes(4, "little")
            key = f"{name}/c/{number}" if values.ndim == 1 else f"{name}/c/{number}/0"
            self._write(key, content.data, checksum)

    def write_array(
        self, dimensions: tuple[str, ...], name: str, values: np.ndarray, attributes: dict[str, str] | None = None
    ) -> None:
        chunk = even_chunk(len(values), values.nbytes)
        self.describe(name, values.shape, values.dtype, dimensions, chunk, attributes)
        self.write_chunks(name, values, chunk)

    def finish(self, attributes: dict[str, str]) -> str:
        """Writes the group's own zarr.json, and gives its digest once all is on the disk."""
        about = {"attributes": attributes, "zarr_format": 3, "node_type": "group"}
        self._write(ROOT, json.dumps(about, indent=2).encode())
        folders = {folder for key in self.digests for folder in Path(key).parents}
        self._syncing += [self._background.submit(sync, self._folder / folder) for folder in folders]
        for syncing in self._syncing:
            syncing.result()
        return self.digests[ROOT]
