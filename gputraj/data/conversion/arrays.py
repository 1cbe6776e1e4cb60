"""Plain arrays: their numbers, and which of their axes is time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_FEW_SAMPLES = 10  # a shorter trajectory is no movement
_WIDE = 4  # channels for each sample, from which a layout is doubted unless the values vouch for it
_CLEARLY = 0.7  # the ratio of mean steps under which one axis is the smoother
_INSPECTED = 8  # trajectories
_LEAST_SERIES = 8  # samples; fewer columns than this are taken for channels
_SAY_LAYOUT = 'say which with gt.Trajectories(data, layout="samples_first") or layout="channels_first"'


class Gathered(NamedTuple):
    """Users' data as samples, with whatever it said of itself."""

    runs: list[np.ndarray]  # (samples, channels): one for each trajectory, or one for all, end to end
    lengths: np.ndarray
    channels: tuple[str, ...] | None = None
    units: str = ""
    meta: dict[str, Any] | None = None  # columns with a value for each trajectory

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if all(run.dtype == np.float32 for run in self.runs) else np.float64)


def is_cupy(array: Any) -> bool:
    return hasattr(array, "__cuda_array_interface__") and hasattr(array, "get")


def real_array(array: Any, name: str) -> np.ndarray:
    """An array of real numbers on the host."""
    if is_cupy(array):
        array = array.get()
    elif isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    try:
        array = np.asarray(array)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.dtype.kind in "fiub":
        return array
    refusal = ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype.kind != "O":
        raise refusal
    try:
        return array.astype(float)
    except (TypeError, ValueError):
        raise refusal from None


def flattened(array: np.ndarray, name: str) -> np.ndarray:
    """One trajectory as (samples, channels)."""
    is_joints = array.ndim == 3 and array.shape[2] in (2, 3)
    if array.ndim not in (1, 2) and not is_joints:
        hint = "; to pass one trajectory, put it in a list" if array.ndim == 0 else ""
        raise ValueError(
            f"{name} must have shape (samples, channels), (samples,) or (frames, joints, 3), not {array.shape}{hint}"
        )
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    return array.reshape(len(array), -1)


def joint_channels(shape: tuple[int, ...]) -> tuple[str, ...] | None:
    """The names of a (frames, joints, 3) trajectory's channels."""
    if len(shape) != 3:
        return None
    return tuple(f"joint{joint}.{axis}" for joint in range(shape[1]) for axis in "xyz"[: shape[2]])


def _mean_step(arrays: Sequence[np.ndarray], axis: int) -> float:
    with np.errstate(all="ignore"):  # values that are not finite get their own message later
        return sum(float(np.abs(np.diff(array.astype(np.float64), axis=axis)).mean()) for array in arrays)


def _looks_channels_first(arrays: Sequence[np.ndarray]) -> bool:
    """For arrays of one shape with more columns than rows. A movement changes less in time than between channels."""
    rows, columns = arrays[0].shape
    wide = columns >= _WIDE * rows
    if columns < _LEAST_SERIES:
        return False
    if rows < _FEW_SAMPLES and wide:
        return True
    inspected = [real_array(array, "the data") for array in arrays[:: -(-len(arrays) // _INSPECTED)]]
    down = _mean_step(inspected, 0)
    across = _mean_step(inspected, 1)
    if down <= _CLEARLY * across:
        return False
    return wide or across < _CLEARLY * down


def require_samples_first(arrays: Any, advice: str = _SAY_LAYOUT) -> None:
    """Refuse 2-D arrays of one shape that may be (channels, samples), as aeon and sktime have them."""
    rows, columns = arrays[0].shape
    if rows < columns and _looks_channels_first(arrays):
        raise ValueError(
            f"arrays of shape ({rows}, {columns}) could be {rows} samples of {columns} channels, or {rows} channels "
            f"of {columns} samples, as in aeon; {advice}"
        )


def require_series(rows: int, columns: int) -> None:
    """The rows of a 2-D array are series of one channel. Refuse one that is more likely to be a single path."""
    if columns <= 3 and rows >= _FEW_SAMPLES:
        raise ValueError(
            f"an array of shape ({rows}, {columns}) could be one trajectory of {rows} samples, or {rows} series of "
            f"{columns}; pass [x] for one trajectory, or x[:, :, None] for series"
        )
