"""NumPy and MATLAB arrays: (samples, channels) is one trajectory, and (trajectories, samples, channels) many."""

import zipfile
import zlib
from dataclasses import replace
from functools import partial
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
from gputraj.io.formats.bundles import chosen_arrays, context_of, parts_of
from gputraj.io.formats.sheets import require_few_columns

# What the axes of an array are, by the format that says so.
_TRIALS = "numpy-trials"
_CHANNELS_FIRST = "numpy-channels"
_JOINTS = "numpy-joints"
_ROWS = "numpy-rows"
_COLUMNS = "numpy-columns"
_PAGES = "numpy-pages"
_AXES = {
    _TRIALS: ("trajectories", "samples", "channels"),
    _CHANNELS_FIRST: ("trajectories", "channels", "samples"),
    _JOINTS: ("frames", "joints", "axes"),
    _ROWS: ("trajectories", "samples"),
    _COLUMNS: ("samples", "trajectories"),
    _PAGES: ("samples", "channels", "trajectories"),
}
_SAY_ROWS = (
    f"give the format {_ROWS} if each row is a curve, {_CHANNELS_FIRST} if it is a channel, or {_TRIALS} if a sample"
)
_PERCENTAGES = 101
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


def _holds_objects(file: IO[bytes]) -> bool:
    return b"'|O'" in file.readline(2**16)


def _arrays(path: Path, skip_objects: bool = False) -> dict[str, np.ndarray]:
    try:
        if path.suffix.lower() != ".npz":
            with path.open("rb") as file:
                _size_in_memory(file, path.stat().st_size)
            return {"its array": np.load(path)}
        with zipfile.ZipFile(path) as bundle:
            entries = bundle.infolist()
            if skip_objects:
                entries = [each for each in entries if not _holds_objects(bundle.open(each))]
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
            raise ValueError(f"{key!r} is not metadata for {name!r}: it has shape {array.shape}; name one (--array)")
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


def _refuse_trials_last(name: str, array: np.ndarray) -> None:
    """MATLAB's users mostly stack trials along the last axis."""
    if array.ndim == 2 and len(array) == _PERCENTAGES and array.shape[1] > 3:
        raise ValueError(
            f"{name} has shape {array.shape}, as curves from 0 to 100% have. Give the format {_COLUMNS} if each column "
            f"is a curve, or {_TRIALS} if it is a channel"
        )
    if array.ndim != 3:
        return
    if len(array) > max(array.shape[1:]) and _roughness(array, 0) < min(_roughness(array, 1), _roughness(array, 2)):
        raise ValueError(
            f"{name} has shape {array.shape}, and time seems to run along its first axis. Give the format {_PAGES} for "
            f"({', '.join(_AXES[_PAGES])}), or {_JOINTS} for ({', '.join(_AXES[_JOINTS])}); if not, {_TRIALS}"
        )


def _guessed_layout(name: str, array: np.ndarray, meta: pd.DataFrame | None) -> str | None:
    is_numbers = array.size and array.dtype.kind in "fiub"
    if array.ndim == 3 and is_numbers:
        _refuse_other_axes(name, array)
    if array.ndim != 2 or not is_numbers:
        return None
    if meta is None:
        require_samples_first([array], _SAY_ROWS)
        return None
    has_labels = any(column.dtype.kind != "f" and not column.is_unique for _, column in meta.items())
    if has_labels and array.shape[1] >= _LEAST_CURVE:
        return _ROWS
    raise ValueError(
        f"{name} has shape {array.shape}, and {', '.join(meta)} has an entry for each of its rows. If each row is a "
        f"curve, give the format {_ROWS}; if the rows are samples, name the array (--array {name})"
    )


def _as_trials(name: str, array: np.ndarray, layout: str | None) -> np.ndarray:
    """(trajectories, samples, channels), or (trajectories, frames, joints, axes)."""
    is_skeletons = array.ndim == 4 and array.shape[3] in (2, 3)
    if array.dtype.kind not in "fiub" or not array.size or not (1 <= array.ndim <= 3 or is_skeletons):
        raise ValueError(f"{name} has shape {array.shape} and type {array.dtype}, which is no trajectory")
    if layout is None or (is_skeletons and layout == _JOINTS):
        return array if array.ndim > 2 else array.reshape(1, len(array), -1)
    axes = _AXES[layout]
    if array.ndim == 2 and layout in (_TRIALS, _CHANNELS_FIRST, _PAGES):  # one trajectory needs no axis to count them
        array = np.expand_dims(array, axes.index("trajectories"))
    if array.ndim != len(axes) or (layout == _JOINTS and array.shape[2] not in (2, 3)):
        raise ValueError(f"{name} has shape {array.shape}, which is not ({', '.join(axes)})")
    if layout == _JOINTS:
        return array[None]
    ordered = array.transpose([axes.index(axis) for axis in _AXES[_TRIALS] if axis in axes])
    return ordered if ordered.ndim == 3 else ordered[..., None]


def _end_to_end(blocks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All samples, and the length of each trajectory."""
    if len({block.shape[2:] for block in blocks}) != 1:
        raise ValueError("it must hold arrays that have the same number of channels, or name one of them (--array)")
    width = prod(blocks[0].shape[2:])
    require_few_columns(width)
    rows = [block.reshape(-1, width) for block in blocks]
    values = rows[0] if len(rows) == 1 else np.concatenate(rows)
    if values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    return values, np.concatenate([np.full(len(block), block.shape[1]) for block in blocks])


def _read_all(path: Path, layout: str | None) -> Recording:
    arrays, meta = _without_metadata(_arrays(path))
    blocks = [_as_trials(name, array, layout or _guessed_layout(name, array, meta)) for name, array in arrays.items()]
    values, lengths = _end_to_end(blocks)
    if meta is not None and len(meta) != len(blocks[0]):
        raise ValueError(
            f"{', '.join(meta)} has an entry for each frame, so it is not metadata; name the array (--array)"
        )
    if len(blocks) > 1:
        meta = pd.DataFrame({"id": np.repeat(list(arrays), [len(block) for block in blocks])})
    return from_series(values, lengths, meta, joint_channels(blocks[0].shape[1:]))


def _read_named(path: Path, wanted: str | None, layout: str | None) -> Recording:
    is_matlab = path.suffix.lower() == ".mat"
    if is_matlab:
        from gputraj.io.formats.matlab import matlab_arrays

        bundle = matlab_arrays(path)
    else:
        bundle = dict(_arrays(path, skip_objects=True))
    chosen = chosen_arrays(bundle, wanted)
    parts = [(name, array) for name in chosen for array in parts_of(bundle[name])]
    require_proportionate(sum(array.size * (4 if array.dtype == np.float32 else 8) for _, array in parts), path)
    blocks = []
    for name, array in parts:
        if is_matlab and not layout and not isinstance(bundle[name], list) and array.dtype.kind in "fiu":
            _refuse_trials_last(name, array)
        blocks.append(_as_trials(name, array, layout or _guessed_layout(name, array, None)))
    values, lengths = _end_to_end(blocks)
    context = context_of(bundle, chosen, lengths, values.shape[1])
    meta = context.meta
    if len(chosen) > 1:
        ids = np.repeat([name for name, _ in parts], [len(block) for block in blocks])
        meta = pd.DataFrame({"id": ids}) if meta is None else meta.assign(array=ids)
    channels = context.channels or joint_channels(blocks[0].shape[1:])
    return replace(from_series(values, lengths, meta, channels), rate=context.rate)


def read_numpy(path: Path, hints: Hints, layout: str | None = None) -> Recording:
    suffix = path.suffix.lower()
    if suffix == ".mat" or (suffix == ".npz" and hints.array):
        return _read_named(path, hints.array, layout)
    return _read_all(path, layout)


read_trials = partial(read_numpy, layout=_TRIALS)
read_channels_first = partial(read_numpy, layout=_CHANNELS_FIRST)
read_pages = partial(read_numpy, layout=_PAGES)
read_joints = partial(read_numpy, layout=_JOINTS)
read_rows = partial(read_numpy, layout=_ROWS)
read_columns = partial(read_numpy, layout=_COLUMNS)
