"""Which channels steer a warp, and how channels in different units are weighed against each other."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gputraj.data.recording import bare, folded
from gputraj.data.trajectories import Bounds, Trajectories
from gputraj.support import checks

Channels: TypeAlias = str | int | Sequence[str | int] | None
"""Channels by name or number. A marker's name stands for all of its channels."""


def stem_of(channel: str) -> str:
    """The marker or joint that a channel belongs to: `knee` for `knee_x`, and nothing for a plain `x`."""
    return re.sub(r"(^|[ ._:-])[xyzwXYZW]$|(?<=[a-z0-9])[XYZ]$", "", channel)


def columns_of(wanted: Channels, channels: Sequence[str]) -> list[int]:
    """The sorted columns that some names or numbers stand for."""
    columns: set[int] = set()
    for each in [wanted] if isinstance(wanted, str | int) else [] if wanted is None else list(wanted):
        if not isinstance(each, str):
            columns.add(checks.whole("a channel's number", each, 0, len(channels) - 1))
            continue
        for spell in (str, folded, lambda name: folded(bare(name))):
            found = [k for k, name in enumerate(channels) if spell(each) in (spell(name), spell(stem_of(name)))]
            if found:
                break
        else:
            raise ValueError(f"there is no channel {each!r}; {checks.suggest(each, channels)}")
        columns.update(found)
    return sorted(columns)


@dataclass(frozen=True)
class Mix:
    """Channels as the kernels take them: those that steer come first, and all are on one scale."""

    order: tuple[int, ...]  # the users' column at each place
    gains: tuple[float, ...]  # what each of the users' columns is multiplied by
    carried: int  # so many channels at the end only ride along

    @staticmethod
    def of(data: Trajectories, align_on: Channels = None) -> "Mix":
        """Each unit gets the same typical range. Steering channels that share a unit keep their own scale."""
        everything = list(range(len(data.channels)))
        steering = everything if align_on is None else columns_of(align_on, data.channels)
        if not steering:
            raise ValueError("align_on names no channel")
        carried = [column for column in everything if column not in steering]
        gains = np.ones(len(everything))
        if len(set(data.units)) > 1:
            spreads = _spreads_of_units(data, steering)
            leading = {data.units[column] for column in steering}
            scale = spreads[leading.pop()] if len(leading) == 1 else 1.0
            gains = np.array([scale / spreads[unit] for unit in data.units])
        return Mix(tuple(steering + carried), tuple(gains.tolist()), len(carried))

    def rearranged(self, columns: Sequence[int]) -> "Mix":
        """For data whose column `k` is the one that was at `columns[k]`."""
        order = np.argsort(columns)[list(self.order)]
        return Mix(tuple(order.tolist()), tuple(self.gains[column] for column in columns), self.carried)

    @property
    def steering(self) -> tuple[int, ...]:
        return self.order[: len(self.order) - self.carried]

    @property
    def changes_nothing(self) -> bool:
        return set(self.gains) == {1.0} and self.order == tuple(range(len(self.order)))

    def enter(self, values: np.ndarray) -> np.ndarray:
        """From the users' (..., channels) values."""
        return values if self.changes_nothing else np.take(values * self.gains, self.order, axis=-1)

    def leave(self, values: np.ndarray, power: int = 1) -> np.ndarray:
        """Back to the users' channels and units; variances have a `power` of 2."""
        if self.changes_nothing:
            return values
        return np.take(values, np.argsort(self.order), axis=-1) / np.power(self.gains, power)

    def view(self, data: Trajectories) -> Trajectories:
        """The data as the kernels take it. Nothing is copied, and an archive stays on disk."""
        return data if self.changes_nothing and len(set(data.units)) == 1 else _Mixed(data, self)


def _spreads_of_units(data: Trajectories, steering: list[int]) -> dict[str, float]:
    """The typical extent of a trajectory in each unit: in its steering channels, if it has any."""
    ranges = data.bounds.high - data.bounds.low
    spreads = {}
    for unit in dict.fromkeys(data.units):
        own = [column for column, each in enumerate(data.units) if each == unit]
        extents = np.linalg.norm(ranges[:, [column for column in own if column in steering] or own], axis=1)
        spreads[unit] = float(np.median(extents[extents > 0])) if extents.any() else 1.0
    return spreads


class _Mixed(Trajectories):
    def __init__(self, source: Trajectories, mix: Mix) -> None:
        self._source = source
        self._mix = mix
        self.on_device = source.on_device
        self.lengths = source.lengths
        self.channels = tuple(source.channels[column] for column in mix.order)
        self.units = ("",) * len(mix.order)
        self.bounds = Bounds(mix.enter(source.bounds.low), mix.enter(source.bounds.high), source.bounds.gap)

    @property
    def points(self) -> np.ndarray:
        return self._mix.enter(self._source.points)

    def device_points(self) -> Any:
        import cupy

        scaled = self._source.device_points() * cupy.asarray(self._mix.gains)
        return scaled.take(cupy.asarray(self._mix.order), axis=1)

    def _samples(self, row: int) -> np.ndarray:
        return self._mix.enter(self._source[row])

    def take(self, rows: np.ndarray) -> Trajectories:
        return _Mixed(self._source.take(rows), self._mix)

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        step = max(2**20 // len(self.channels), 1)
        for place, piece in self._source.pieces():
            for first in range(0, len(piece), step):
                yield place + first, self._mix.enter(piece[first : first + step])

    def reading_order(self) -> np.ndarray:
        return self._source.reading_order()
