"""Bringing two sets of trajectories to the same channels, in the same order."""

from collections.abc import Sequence
from typing import Any

from gputraj.data.channels import column_order
from gputraj.data.trajectories import Trajectories


def in_order_of(data: Trajectories, channels: Sequence[str]) -> Trajectories:
    """The data with its channels matched by name to these. An archive stays on disk, and so stays as it is."""
    order = column_order(data.channels, channels) if len(channels) == len(data.channels) else None
    if order is None or not (type(data) is Trajectories or data.on_device):
        return data
    units = [data.units[column] for column in order]
    return data.with_points(data.points.take(order, axis=1), channels, units)


def matched(first: Trajectories, second: Trajectories) -> tuple[Trajectories, Trajectories]:
    """Two sets with their channels in one order: that of the first, unless the second is an archive."""
    second = in_order_of(second, first.channels)
    first = in_order_of(first, second.channels)
    require_same_channels(first, second)
    return first, second


def require_same_channels(first: Trajectories, second: Any) -> None:
    """The second may be a mean."""
    if len(first.channels) != len(second.channels):
        raise ValueError(f"cannot compare {len(first.channels)} channels with {len(second.channels)}")
    for name, one, other in zip(first.channels, first.units, second.units, strict=True):
        if one and other and one != other:
            raise ValueError(f"cannot compare channel {name} in {one} with one in {other}")
    if column_order(first.channels, second.channels):
        raise ValueError(f"the channels are in different orders: {first.channels} and {second.channels}")
