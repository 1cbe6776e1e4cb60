"""NPY and NPZ: (samples, channels) is one trajectory, and (trajectories, samples, channels) many."""

import zipfile
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from gputraj.data.recording import Recording, from_columns
from gputraj.data.trajectories import default_channels
from gputraj.io.formats import Hints


def without_padding(values: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Series that lie end to end, without the NaN rows at the end of each. An empty one keeps one, as a gap."""
    if not np.isnan(values.sum()):
        return values, lengths
    starts, places = np.cumsum(lengths) - lengths, np.arange(len(values))
    lasts = np.maximum.reduceat(np.where(np.isnan(values).all(axis=1), 0, places), starts)
    lasts = np.maximum(lasts, starts)
    return values[places <= np.repeat(lasts, lengths)], lasts - starts + 1


def from_series(values: np.ndarray, lengths: np.ndarray, meta: pd.DataFrame | None) -> Recording:
    if len(lengths) > 1:
        values, lengths = without_padding(values, lengths)
    width = values.shape[1]
    return Recording(from_columns(default_channels(width), values, [""] * width), lengths=lengths, meta=meta)


def _array(file: IO[bytes], size: int) -> np.ndarray:
    """NumPy would allocate whatever the header claims."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError(
            "it holds Python objects, which are unsafe to load; save an NPZ with an array for each trajectory"
        )
    if prod(shape) * dtype.itemsize > size - file.tell():
        raise ValueError(f"it is cut off: its header announces an array of shape {shape}")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        if path.suffix.lower() != ".npz":
            with path.open("rb") as file:
                return {"": _array(file, path.stat().st_size)}
        with zipfile.ZipFile(path) as bundle:
            return {e.filename.removesuffix(".npy"): _array(bundle.open(e), e.file_size) for e in bundle.infolist()}
    except (zipfile.BadZipFile, EOFError, SyntaxError, TokenError) as error:
        raise ValueError(f"it is cut off or damaged ({error})") from None


def read_numpy(path: Path, _: Hints) -> Recording:
    """Beside one 3-D array, an NPZ's 1-D arrays with an entry for each trajectory are metadata."""
    arrays, meta = _arrays(path), None
    stacks = [name for name, array in arrays.items() if array.ndim == 3]
    if len(stacks) == 1 and len(arrays) > 1:
        stack = arrays.pop(stacks[0])
        if odd := [name for name, array in arrays.items() if array.shape != stack.shape[:1]]:
            raise ValueError(f"{odd[0]!r} is not metadata for {stacks[0]!r}: it has shape {arrays[odd[0]].shape}")
        arrays, meta = {"": stack}, pd.DataFrame(arrays)
    blocks = []
    for name, array in arrays.items():
        if array.dtype.kind not in "fiub" or not 1 <= array.ndim <= 3 or not array.size:
            raise ValueError(
                f"{name or 'its array'} has shape {array.shape} and type {array.dtype}, which is no trajectory"
            )
        blocks.append(array if array.ndim == 3 else array.reshape(1, len(array), -1))
    if len({block.shape[2] for block in blocks}) != 1:
        raise ValueError("it must hold arrays that have the same number of channels")
    if len(blocks) > 1:
        meta = pd.DataFrame({"id": np.repeat(list(arrays), [len(block) for block in blocks])})
    values = np.concatenate([block.reshape(-1, block.shape[2]) for block in blocks])
    lengths = np.concatenate([np.full(len(block), block.shape[1]) for block in blocks])
    return from_series(values if values.dtype == np.float32 else values.astype(np.float64, copy=False), lengths, meta)
