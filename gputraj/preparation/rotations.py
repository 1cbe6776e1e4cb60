"""Angles that wrap round and quaternions that flip their sign: the same rotation, written as other numbers."""

from typing import NamedTuple

import numpy as np

from gputraj.data.recording import folded

TURNS = {"deg": 360.0, "rad": 2 * np.pi}
_LEAST_JUMP = 2 / 3  # of a turn. A joint's own range can pass half a turn, so less than this is taken for movement.
_ROUNDING = 1.001


def _whole_turns(steps: np.ndarray, turn: float) -> np.ndarray:
    """The share of each step that is only a change of notation."""
    return np.where(np.abs(steps) > _LEAST_JUMP * turn, turn * np.rint(steps / turn), 0)


def unwrapped(angles: np.ndarray, turn: float) -> np.ndarray | None:
    """One channel without its jumps, also across gaps; or None if it does not wrap.

    It then starts between -90 and 270 degrees, so that movements about 0 and about 180 both keep their usual numbers.
    """
    known = np.flatnonzero(~np.isnan(angles))
    if len(known) < 2 or np.ptp(angles[known]) > _ROUNDING * turn:
        return None
    jumps = _whole_turns(np.diff(angles[known]), turn)
    if not jumps.any():
        return None
    first = turn * np.floor(angles[known[0]] / turn + 0.25)
    smooth = angles.copy()
    smooth[known] -= np.cumsum(np.append(first, jumps))
    return smooth


def unflipped(quaternions: np.ndarray) -> np.ndarray:
    """(frames, 4), each with the sign that is nearer to the one before it, also across gaps."""
    known = np.flatnonzero((quaternions**2).sum(axis=1) > 0)
    flips = (quaternions[known[1:]] * quaternions[known[:-1]]).sum(axis=1) < 0
    smooth = quaternions.copy()
    smooth[known[1:][np.cumsum(flips) % 2 == 1]] *= -1
    return smooth


class Seam(NamedTuple):
    """A column that was unwrapped."""

    column: int
    turn: float
    low: float  # where the file's own numbers start: at 0, or at minus half a turn

    def is_spinning(self, values: np.ndarray) -> bool:
        """Whether the angle goes round and round, as a crank's does, rather than to and fro."""
        angles = values[:, self.column]
        return bool(np.fmax.reduce(angles) - np.fmin.reduce(angles) > self.turn)

    def rewrapped(self, values: np.ndarray) -> np.ndarray:
        return (values[:, self.column] - self.low) % self.turn + self.low


class Quaternion(NamedTuple):
    """One quaternion of some trajectories, which may hold fewer than all four of its channels."""

    names: tuple[str, ...]  # of the four
    columns: list[int]  # of those that the trajectories hold
    starts: np.ndarray  # (trajectories, 4)


class Agreement:
    """Gives each trajectory the turn, or the sign, in which it starts nearest to the first trajectory of all."""

    def __init__(self, anchors: dict[str, float]) -> None:
        self.anchors = anchors  # where the first one starts, by folded channel name; filled in as channels are met

    def _anchor(self, name: str, start: float) -> float:
        return self.anchors.setdefault(folded(name), float(start))

    def applied(
        self,
        points: np.ndarray,
        lengths: np.ndarray,
        channels: tuple[str, ...],
        units: tuple[str, ...],
        quaternions: list[Quaternion],
    ) -> np.ndarray:
        angles = [column for column, unit in enumerate(units) if unit in TURNS]
        if not len(points) or not (angles or quaternions):
            return points
        points = points.copy()
        starts = points[np.cumsum(lengths) - lengths]
        for column in angles:
            anchor = self._anchor(channels[column], starts[0, column])
            shifts = _whole_turns(starts[:, column] - anchor, TURNS[units[column]])
            if shifts.any():
                points[:, column] -= np.repeat(shifts, lengths)
        for quaternion in quaternions:
            anchors = list(map(self._anchor, quaternion.names, quaternion.starts[0]))
            opposite = np.repeat(quaternion.starts @ anchors < 0, lengths)
            points[np.ix_(opposite, np.array(quaternion.columns))] *= -1
        return points
