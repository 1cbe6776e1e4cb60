"""From whatever users hold in memory to `(samples, channels)` arrays. `Trajectories` states the rules."""

import sys
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gputraj.data.channels import column_order, mismatch
from gputraj.data.conversion.arrays import (
    Gathered,
    flattened,
    is_cupy,
    joint_channels,
    real_array,
    require_samples_first,
    require_series,
)
from gputraj.data.conversion.frames import from_frame, is_frame, require_no_held_column
from gputraj.data.conversion.xarrays import from_xarray, has_named_dimensions, is_xarray
from gputraj.support import checks

AxisLayout: TypeAlias = Literal["samples_first", "channels_first"]
_LAYOUT_UNUSED = "layout is for plain arrays; DataFrames and xarrays go by their names"


class Single(NamedTuple):
    """One trajectory, with whatever it said of itself."""

    samples: np.ndarray  # (samples, channels), on the host
    channels: tuple[str, ...] | None = None
    units: str = ""
    meta: dict[str, Any] | None = None

    def in_order_of(self, channels: Sequence[str] | None) -> np.ndarray:
        """The samples, with their columns matched by name to these channels."""
        order = column_order(self.channels, channels)
        return self.samples if order is None else self.samples.take(order, axis=1)


def _is_plain(array: Any, kind: Any = np.ndarray) -> bool:
    """The usual case, which needs no converting."""
    return type(array) is kind and array.ndim in (1, 2) and array.size > 0 and array.dtype.kind in "fiub"


def _is_block(array: Any) -> bool:
    return array.size > 0 and (array.ndim in (2, 3) or array.shape[3:] in ((2,), (3,)))


def _columns(plain: np.ndarray) -> np.ndarray:
    return plain if plain.ndim == 2 else plain[:, None]


def _by_names(given: Any, single: bool, chosen: Sequence[str] | None) -> Gathered | None:
    """None for anything that has no names to go by."""
    if is_xarray(given):
        return from_xarray(given, single) if has_named_dimensions(given) else None
    if getattr(getattr(given, "index", None), "nlevels", 1) > 1 and not is_frame(given) and given.dtype.kind != "O":
        given = given.to_frame()  # a Series of numbers, indexed by trajectory and time
    return from_frame(given, single, chosen) if is_frame(given) else None


def as_single(given: Any, name: str, chosen: Sequence[str] | None = None) -> Single:
    """One trajectory in any form. `name` is for messages, and `chosen` may pick a DataFrame's columns."""
    if _is_plain(given):
        return Single(_columns(given))
    try:
        named = _by_names(given, True, chosen)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if named is None:
        array = real_array(given, name)
        return Single(flattened(array, name), joint_channels(array.shape))
    if len(named.lengths) > 1:
        raise ValueError(f"{name} holds {len(named.lengths)} trajectories, where one is expected")
    meta = {column: values[0] for column, values in (named.meta or {}).items()}
    return Single(named.runs[0], named.channels, named.units, meta)


def as_pair(x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Two trajectories, with the channels of the second in the order of the first's."""
    if _is_plain(x) and _is_plain(y) and (x.ndim == 1 or len(x) >= x.shape[1]):
        return _columns(x), _columns(y)
    first = as_single(x, "x")
    second = as_single(y, "y")
    if first.units and second.units and first.units != second.units:
        raise ValueError(f"cannot compare x in {first.units} with y in {second.units}")
    pair = first.samples, second.in_order_of(first.channels)
    if first.channels is None and pair[0].shape == pair[1].shape:
        require_samples_first(pair, "pass x.T and y.T for the second, or DataFrames for the first")
    return pair


def _from_singles(singles: list[Single]) -> Gathered:
    """The first that has names for its channels sets their order."""
    channels = next((each.channels for each in singles if each.channels), None)
    for row, each in enumerate(singles):
        if channels and each.channels and set(each.channels) != set(channels):
            raise ValueError(f"trajectory {row}: {mismatch(each.channels, channels)}")
    units = {each.units for each in singles} - {""}
    if len(units) > 1:
        raise ValueError(f"the trajectories are in different units ({', '.join(sorted(units))})")
    columns = dict.fromkeys(column for each in singles for column in each.meta or {})
    meta = {column: [(each.meta or {}).get(column) for each in singles] for column in columns}
    runs = [each.in_order_of(channels) for each in singles]
    return Gathered(runs, np.array([len(run) for run in runs], np.int64), channels, max(units, default=""), meta)


def _require_one_width(runs: list[np.ndarray]) -> None:
    width = runs[0].shape[1]
    for row, run in enumerate(runs):
        if run.shape[1] != width:
            raise ValueError(
                f"trajectory {row} has {run.shape[1]} channels, but trajectory 0 has {width}; each must be (samples, "
                "channels). If they are (channels, samples), as in aeon, say so with "
                'gt.Trajectories(data, layout="channels_first")'
            )


def _from_list(
    items: list[Any], layout: AxisLayout | None, chosen: Sequence[str] | None, kind: type = np.ndarray
) -> Gathered:
    """Plain arrays of this `kind` stay where they are."""
    if not items:
        raise ValueError("there are no trajectories")
    if layout and any(is_frame(item) or is_xarray(item) for item in items):
        raise ValueError(_LAYOUT_UNUSED)
    if layout == "channels_first":
        items = [np.moveaxis(real_array(item, f"trajectory {row}"), -1, 0) for row, item in enumerate(items)]
    if all(map(_is_plain, items, repeat(kind))):
        gathered = Gathered(list(map(_columns, items)), np.array([len(item) for item in items], np.int64))
    else:
        gathered = _from_singles([as_single(item, f"trajectory {row}", chosen) for row, item in enumerate(items)])
    _require_one_width(gathered.runs)
    if is_frame(items[0]) and chosen is None:
        require_no_held_column(gathered)
    length, width = gathered.runs[0].shape
    if layout is None and isinstance(items[0], list | tuple) and np.ndim(items[0]) == 1:
        require_series(len(items), int(gathered.lengths.max()))
    is_stated = layout or gathered.channels or len(chosen or ()) == width
    if length < width and not is_stated and (gathered.lengths == length).all():
        require_samples_first(gathered.runs)
    return gathered


def _from_block(block: np.ndarray, layout: AxisLayout | None, chosen: Sequence[str] | None) -> Gathered:
    """One array with a trajectory along each step of its first axis."""
    if layout == "channels_first":
        block = np.moveaxis(block, -1, 1)
    elif block.ndim == 2 and layout is None:
        require_series(*block.shape)
    elif block.ndim == 3 and layout is None and len(chosen or ()) != block.shape[2]:
        require_samples_first(block)
    count, length = block.shape[:2]
    samples = flattened(block.reshape(count * length, *block.shape[2:]), "the data")
    return Gathered([samples], np.full(count, length), joint_channels(block.shape[1:]))


def gather(given: Any, layout: AxisLayout | None = None, chosen: Sequence[str] | None = None) -> Gathered:
    """A set of trajectories in any form. Plain arrays are not copied.

    `chosen` are the user's names for the channels. They pick a DataFrame's columns, and settle an array's layout.
    """
    if layout is not None:
        checks.one_of("layout", layout, ["samples_first", "channels_first"])
    if type(given) is list:
        return _from_list(given, layout, chosen)
    if named := _by_names(given, False, chosen):
        if layout:
            raise ValueError(_LAYOUT_UNUSED)
        if is_frame(given) and chosen is None:
            require_no_held_column(named)
        return named
    if is_cupy(given) or is_xarray(given):
        given = real_array(given, "the data")
    if isinstance(given, str | bytes | Mapping) or not np.iterable(given):
        raise ValueError(f"expected a list of (samples, channels) arrays, not a {type(given).__name__}")
    if isinstance(given, np.ndarray) and _is_block(given):
        return _from_block(real_array(given, "the data"), layout, chosen)
    return _from_list(list(given), layout, chosen)


def gather_on_device(given: Any) -> Gathered | None:
    """A CuPy block, or a list of plain CuPy arrays of one type, with no copy. None for anything else."""
    kind = getattr(sys.modules.get("cupy"), "ndarray", None)
    if kind is None:
        return None
    if type(given) is kind and _is_block(given) and given.dtype.kind in "fiub":
        return _from_block(given, None, None)
    is_list = isinstance(given, list | tuple) and len(given) > 0
    if is_list and all(_is_plain(item, kind) and item.dtype == given[0].dtype for item in given):
        return _from_list(list(given), None, None, kind)
    return None
