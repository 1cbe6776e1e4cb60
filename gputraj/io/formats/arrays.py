"""NPY and NPZ: (samples, channels) is one trajectory, and (trajectories, samples, channels) many."""

import zipfile
import zlib
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from gputraj.data.conversion.arrays import joint_channels, require_samples_first
from gputraj.data.recording import Recording, from_columns
from gputraj.data.trajectories import default_channels
from gputraj.io.formats import Hints, require_proportionate
from gputraj.io.formats.sheets import require_few_columns

# What the axes of an array are, by the format that says so.
_TRIALS = "numpy-trials"
_CHANNELS_FIRST = "numpy-channels"
_JOINTS = "numpy-joints"
_ROWS = "numpy-rows"
_AXES = {
    _TRIALS: ("trajectories", "samples", "channels"),
    _CHANNELS_FIRST: ("trajectories", "channels", "samples"),
    _JOINTS: ("frames", "joints", "axes"),
    _ROWS: ("trajectories", "samples"),
}
_LEAST_CURVE = 10  # samples; with fewer, the rows of a labelled matrix may as well be samples


def without_padding(values: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Series that lie end to end, without the NaN rows at the end of each. An empty one keeps one, as a gap."""
    if not np.isnan(values.sum()):
        return values, lengths
    starts = np.cumsum(lengths) - lengths
    places = np.arange(len(values))
    lasts = np.maximum.reduceat(np.where(np.isnan(values).all(axis=1), 0, places), starts)
    lasts = np.maximum(lasts, starts)
    return values[places <= np.repeat(lasts, lengths)], lasts - starts + 1


def from_series(
    values: np.ndarray, lengths: np.ndarray, meta: pd.DataFrame | None, names: tuple[str, ...] | None = None
) -> Recording:
    if len(lengths) > 1:
        values, lengths = without_padding(values, lengths)
    width = values.shape[1]
    return Recording(from_columns(names or default_channels(width), values, [""] * width), lengths=lengths, meta=meta)


def _size_in_memory(file: IO[bytes], stored: int) -> int:
    """From an array's header. NumPy would allocate whatever that claims."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, _, dtype = read_header(file)
    except ValueError as error:
        raise ValueError(f"its header is damaged ({error})") from None
    if dtype.hasobject:
        raise ValueError(
            "it holds Python objects, which are unsafe to load; save an NPZ with an array for each trajectory"
        )
    if prod(shape) * dtype.itemsize > stored - file.tell():
        raise ValueError(f"it is cut off: its header announces an array of shape {shape}")
    return prod(shape) * (4 if dtype == np.float32 else max(dtype.itemsize, 8))


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        if path.suffix.lower() != ".npz":
            with path.open("rb") as file:
                _size_in_memory(file, path.stat().st_size)
            return {"its array": np.load(path)}
        with zipfile.ZipFile(path) as bundle:
            entries = bundle.infolist()
            require_proportionate(sum(_size_in_memory(bundle.open(each), each.file_size) for each in entries), path)
            return {each.filename.removesuffix(".npy"): npy.read_array(bundle.open(each)) for each in entries}
    except (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, TokenError) as error:
        raise ValueError(f"it is cut off or damaged ({error})") from None


def _without_metadata(arrays: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], pd.DataFrame | None]:
    """Beside one array of many trajectories, the 1-D arrays with an entry for each are metadata."""
    stacks = [name for name, array in arrays.items() if array.ndim > 2]
    stacks = stacks or [name for name, array in arrays.items() if array.ndim == 2]
    if len(stacks) != 1 or len(arrays) == 1:
        return arrays, None
    name = stacks[0]
    others = {key: array for key, array in arrays.items() if key != name}
    for key, array in others.items():
        if array.shape != arrays[name].shape[:1]:
            raise ValueError(f"{key!r} is not metadata for {name!r}: it has shape {array.shape}")
    return {name: arrays[name]}, pd.DataFrame(others)


def _roughness(array: np.ndarray, axis: int) -> float:
    """The size of the steps along an axis, at the array's start."""
    steps = np.abs(np.diff(array[:200, :200, :200].astype(np.float64), axis=axis))
    steps = steps[np.isfinite(steps)]
    return float(steps.mean()) if len(steps) else np.inf


def _refuse_other_axes(name: str, array: np.ndarray) -> None:
    """Movement is smooth in time. An array that is far smoother along another axis may have its time there."""
    first, second, third = array.shape
    if third in (2, 3) and first > second and 3 * _roughness(array, 0) < _roughness(array, 1):
        raise ValueError(
            f"{name} has shape {array.shape}, which could be ({', '.join(_AXES[_TRIALS])}) or "
            f"({', '.join(_AXES[_JOINTS])}); give the format {_TRIALS} or {_JOINTS}"
        )
    require_samples_first(array, f"give the format {_TRIALS} or {_CHANNELS_FIRST}")


def _guessed_layout(name: str, array: np.ndarray, meta: pd.DataFrame | None) -> str | None:
    if array.ndim == 3 and array.size and array.dtype.kind in "fiub":
        _refuse_other_axes(name, array)
    if array.ndim != 2 or meta is None:
        return None
    has_labels = any(column.dtype.kind != "f" and not column.is_unique for _, column in meta.items())
    if has_labels and array.shape[1] >= _LEAST_CURVE:
        return _ROWS
    raise ValueError(
        f"{name} has shape {array.shape}, and {', '.join(meta)} has an entry for each of its rows. If each row is a "
        f"curve, give the format {_ROWS}; if the rows are samples, save them as a table, or {name} by itself"
    )


def _as_trials(name: str, array: np.ndarray, layout: str | None) -> np.ndarray:
    """(trajectories, samples, channels), or (trajectories, frames, joints, axes)."""
    is_skeletons = array.ndim == 4 and array.shape[3] in (2, 3)
    if array.dtype.kind not in "fiub" or not array.size or not (1 <= array.ndim <= 3 or is_skeletons):
        raise ValueError(f"{name} has shape {array.shape} and type {array.dtype}, which is no trajectory")
    if layout is None or (is_skeletons and layout == _JOINTS):
        return array if array.ndim > 2 else array.reshape(1, len(array), -1)
    if array.ndim != len(_AXES[layout]) or (layout == _JOINTS and array.shape[2] not in (2, 3)):
        raise ValueError(f"{name} has shape {array.shape}, which is not ({', '.join(_AXES[layout])})")
    if layout == _JOINTS:
        return array[None]
    if layout == _ROWS:
        return array[..., None]
    return array.swapaxes(1, 2) if layout == _CHANNELS_FIRST else array


def _read(path: Path, layout: str | None) -> Recording:
    arrays, meta = _without_metadata(_arrays(path))
    blocks = [_as_trials(name, array, layout or _guessed_layout(name, array, meta)) for name, array in arrays.items()]
    if len({block.shape[2:] for block in blocks}) != 1:
        raise ValueError("it must hold arrays that have the same number of channels")
    if meta is not None and len(meta) != len(blocks[0]):
        raise ValueError(f"{', '.join(meta)} has an entry for each frame, so it is not metadata")
    if len(blocks) > 1:
        meta = pd.DataFrame({"id": np.repeat(list(arrays), [len(block) for block in blocks])})
    width = prod(blocks[0].shape[2:])
    require_few_columns(width)
    rows = [block.reshape(-1, width) for block in blocks]
    values = rows[0] if len(rows) == 1 else np.concatenate(rows)
    if values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    lengths = np.concatenate([np.full(len(block), block.shape[1]) for block in blocks])
    return from_series(values, lengths, meta, joint_channels(blocks[0].shape[1:]))


def read_numpy(path: Path, _: Hints) -> Recording:
    return _read(path, None)


def read_trials(path: Path, _: Hints) -> Recording:
    return _read(path, _TRIALS)


def read_channels_first(path: Path, _: Hints) -> Recording:
    return _read(path, _CHANNELS_FIRST)


def read_joints(path: Path, _: Hints) -> Recording:
    return _read(path, _JOINTS)


def read_rows(path: Path, _: Hints) -> Recording:
    return _read(path, _ROWS)
