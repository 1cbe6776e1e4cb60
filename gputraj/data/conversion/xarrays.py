"""xarray's arrays and datasets, read by the names of their dimensions."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gputraj.data import names
from gputraj.data.conversion.arrays import Gathered, real_array


class _Roles(NamedTuple):
    trials: list[Any]
    time: Any
    channels: list[Any]


def is_xarray(given: Any) -> bool:
    return hasattr(given, "dims") and hasattr(given, "coords")


def has_named_dimensions(array: Any) -> bool:
    return any(dimension != f"dim_{k}" for k, dimension in enumerate(array.dims))


def _counts_trials(dimension: Any) -> bool:
    return names.is_identity(dimension) or names.is_label(dimension) or names.may_count_trajectories(dimension)


def _roles(dimensions: tuple[Any, ...], single: bool) -> _Roles:
    """One dimension of an unknown name is allowed, if just one role is left for it."""
    ranks = {each: rank for each in dimensions if (rank := names.clock_rank(each)) is not None}
    time = [min(ranks, key=ranks.__getitem__)] if ranks else []
    others = [each for each in dimensions if each not in time]
    channels = sorted(filter(names.is_channel, others), key=names.is_axis)
    trials = [each for each in others if _counts_trials(each) and each not in channels]
    unknown = [each for each in others if each not in trials and each not in channels]
    vacant = [role for role in ([time, channels] if single else [time, trials, channels]) if not role]
    if len(unknown) == 1 and len(vacant) == 1:
        vacant[0].append(unknown.pop())
    if unknown or not time:
        raise ValueError(
            f"cannot tell which of the dimensions {', '.join(map(str, dimensions))} holds the trajectories, the "
            'samples and the channels; rename them to "trial", "time" and "channel"'
        )
    return _Roles(trials, time[0], channels)


def _channel_names(array: Any, dimensions: list[Any]) -> tuple[str, ...] | None:
    if not any(each in array.coords for each in dimensions):
        return None
    labels = [array[each].to_numpy().tolist() for each in dimensions]
    return tuple(".".join(map(str, parts)) for parts in product(*labels))


def _metadata(array: Any, trials: list[Any]) -> dict[str, Any]:
    """The coordinates that run along the trajectories."""
    sizes = {each: array.sizes[each] for each in trials}
    return {
        str(name): coordinate.variable.set_dims(sizes).transpose(*trials).to_numpy().ravel()
        for name, coordinate in array.coords.items()
        if coordinate.dims and set(coordinate.dims) <= set(trials)
    }


def _as_one_array(dataset: Any) -> Any:
    """A dataset's variables are channels."""
    if len({frozenset(variable.dims) for variable in dataset.data_vars.values()}) != 1:
        raise ValueError("the dataset's variables have different dimensions; pick those that are channels")
    units = {str(variable.attrs.get("units", "")) for variable in dataset.data_vars.values()}
    if len(units - {""}) > 1:
        raise ValueError(f"the dataset's variables are in different units ({', '.join(sorted(units))}); pick one kind")
    return dataset.to_dataarray("variable").assign_attrs(units=max(units))


def from_xarray(array: Any, single: bool) -> Gathered:
    """With `single`, one trajectory is expected, so no dimension need count them."""
    if hasattr(array, "data_vars"):
        array = _as_one_array(array)
    roles = _roles(array.dims, single)
    if not array.size:
        raise ValueError("the xarray is empty")
    values = real_array(array.transpose(*roles.trials, roles.time, *roles.channels).to_numpy(), "the xarray")
    count = int(np.prod([array.sizes[each] for each in roles.trials]))
    length = array.sizes[roles.time]
    return Gathered(
        [values.reshape(count * length, -1)],
        np.full(count, length),
        _channel_names(array, roles.channels),
        str(array.attrs.get("units", "")),
        _metadata(array, roles.trials),
    )
