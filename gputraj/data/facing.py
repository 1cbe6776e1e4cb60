"""Which way the bodies in some trajectories face, and turning them to face one way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputraj.data.skeleton import points_in
from gputraj.data.trajectories import Trajectories, offsets_of

WHOLE_BODY_POINTS = 8
_FRAMES = 24
_BLOCK_VALUES = 2**21
_LEAST_POINTS = 3
_CLEAR_LIKENESS = 0.8  # the cosine between two poses, seen from above, once one is turned onto the other
_WIDEST_ALIKE = 30  # degrees


def point_columns(data: Trajectories) -> np.ndarray:
    """(points, 3), if every channel is the x, y or z of a point; and otherwise no rows."""
    columns = np.array(list(points_in(data.channels, data.units).values()), np.int64).reshape(-1, 3)
    return columns if columns.size == len(data.channels) and len(set(data.units)) == 1 else columns[:0]


def poses_in(data: Trajectories, rows: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
    """For each of these rows, (frames, points, 3): a few frames, evenly spaced."""
    shares = np.linspace(0, 1, _FRAMES)
    for block in data.blocks(_BLOCK_VALUES // len(data.channels), rows):
        for samples in data.take(block):
            yield samples[np.rint(shares * (len(samples) - 1)).astype(np.int64)][:, columns].astype(np.float64)


class Facing(NamedTuple):
    """How some upright bodies stand. Places on the floor are complex numbers, so that a turn is a product."""

    up: int  # the axis
    height: float
    turns: np.ndarray  # of size 1: what turns each to face as the first does
    middles: np.ndarray  # where each is on average

    @staticmethod
    def of(data: Trajectories, rows: np.ndarray, columns: np.ndarray) -> Facing | None:
        """None unless the bodies are longest along y or z, and plainly alike once they are turned about that axis."""
        if len(columns) < _LEAST_POINTS:
            return None
        outlines = [(poses.mean(axis=0), poses.mean(axis=1)) for poses in poses_in(data, rows, columns)]
        poses, paths = map(np.array, zip(*outlines, strict=True))
        extents = np.ptp(poses, axis=1).mean(axis=0)
        up = 1 + int(extents[1:].argmax())
        middles = _on_floor(paths, up).mean(axis=1)
        shapes = _on_floor(poses, up) - middles[:, None]
        ways = _on_floor(paths, up) - middles[:, None]
        # The turn that fits best by least squares. A body that travels shows its direction best by its path.
        fits = shapes.conj() @ shapes[0]
        turns = np.exp(1j * np.angle(fits + len(columns) / _FRAMES * (ways.conj() @ ways[0])))
        sizes = np.linalg.norm(shapes, axis=1)
        if not ((fits * turns.conj()).real > _CLEAR_LIKENESS * sizes * sizes[0]).all():
            return None
        return Facing(up, float(extents[up]), turns, middles)

    @property
    def widest_angle(self) -> float:
        """In degrees, from the first."""
        return float(np.abs(np.angle(self.turns, deg=True)).max())

    @property
    def differs(self) -> bool:
        return self.widest_angle > _WIDEST_ALIKE


def _on_floor(points: np.ndarray, up: int) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 3 - up]


def turned_alike(data: Trajectories, groups: list[tuple[np.ndarray, Facing]]) -> Trajectories:
    """A copy in which each group's rows face as its first does, and lie where that one does.

    Positions that are relative to the body turn about their origin.
    """
    columns = point_columns(data)
    is_relative = "relative_to" in (data.ingest or {}).get("settings", {})
    points = np.array(data.points)
    offsets = offsets_of(data.lengths)
    for rows, facing in groups:
        middles = np.zeros(len(rows)) if is_relative else facing.middles
        for row, turn, middle in zip(rows, facing.turns, middles, strict=True):
            samples = points[offsets[row] : offsets[row + 1]]
            places = (_on_floor(samples[:, columns], facing.up) - middle) * turn + middles[0]
            samples[:, columns[:, 0]] = places.real
            samples[:, columns[:, 3 - facing.up]] = places.imag
    return data.with_points(points, data.channels, data.units)
