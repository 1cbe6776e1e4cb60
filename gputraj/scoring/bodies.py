"""Telling a body of several markers from a single path with many channels."""

from collections.abc import Sequence
from typing import NamedTuple

from gputraj.data.channels import default_channels
from gputraj.data.recording import stem_and_axis


class Body(NamedTuple):
    markers: int
    columns: list[int]  # every marker's first axis, then every marker's second, and so on


def _by_names(channels: Sequence[str]) -> Body | None:
    columns_by_marker: dict[str, dict[str, int]] = {}
    for column, channel in enumerate(channels):
        marker, axis = stem_and_axis(channel)
        columns_by_marker.setdefault(marker, {})[axis] = column
    markers = list(columns_by_marker.values())
    axes = sorted(markers[0])
    if len(markers) < 2 or len(axes) < 2 or not set(axes) <= set("xyz"):
        return None
    if any(sorted(marker) != axes for marker in markers) or len(markers) * len(axes) != len(channels):
        return None
    return Body(len(markers), [marker[axis] for axis in axes for marker in markers])


def body_of(channels: Sequence[str], others: Sequence[str]) -> Body | None:
    """The markers of two sets with like channels. Unnamed channels are markers if they come in threes."""
    count = len(channels)
    for names in (channels, others):
        if tuple(names) != default_channels(count):
            return _by_names(names)
    if count == 3 or count % 3:
        return None
    return Body(count // 3, [column for axis in range(3) for column in range(axis, count, 3)])
