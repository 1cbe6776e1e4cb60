"""A matrix too large for memory, as a Zarr array that appears only when it is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec

from gputraj.io.durable import drafting, sync, sync_tree
from gputraj.support.options import FilePath


@contextmanager
def new_matrix(path: FilePath, shape: tuple[int, int], side: int) -> Iterator[zarr.Array]:
    """A lost chunk reads as NaN, and a damaged one fails its checksum."""
    target = Path(path).expanduser().absolute()
    if target.exists():
        raise FileExistsError(f"{path} exists; name a new folder for the matrix")
    target.parent.mkdir(parents=True, exist_ok=True)
    with drafting(target) as draft:
        size = 8 * shape[0] * shape[1]
        free = shutil.disk_usage(target.parent).free
        if size > free:
            raise ValueError(f"the matrix needs {size / 1e9:,.1f} GB, and the disk has {free / 1e9:,.1f} GB free")
        new = draft / "new"
        chunks = (min(side, shape[0]), min(side, shape[1]))
        yield zarr.create_array(
            new, shape=shape, chunks=chunks, dtype="f8", fill_value=np.nan, compressors=[Crc32cCodec()]
        )
        sync_tree(new)
        new.rename(target)
        sync(target.parent)
