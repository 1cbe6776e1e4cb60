"""Poses that do not depend on where a body stands, which way it faces, or how large it is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from gputraj.data.channels import Unnamed
from gputraj.data.mixing import stem_of
from gputraj.data.units import METRES
from gputraj.support import checks
from gputraj.support.compiled.jit import jit

Invariance: TypeAlias = Literal["place", "heading", "size"]
Ignored: TypeAlias = Invariance | Sequence[Invariance] | None
Up: TypeAlias = Literal["x", "y", "z"]
LEAST_POINTS = 3


@jit
def _pose(samples: np.ndarray, points: np.ndarray, facing: np.ndarray, size: float) -> None:
    """Centre each frame's points in place; turn them to fit `facing` if it has rows; scale them to a `size` over 0."""
    count = len(points)
    for frame in samples:
        squares = 0.0
        for axis in range(3):
            centre = 0.0
            for point in range(count):
                centre += frame[points[point, axis]]
            centre /= count
            for point in range(count):
                frame[points[point, axis]] -= centre
                squares += frame[points[point, axis]] ** 2
        gain = size / math.sqrt(squares / count) if size > 0 and squares > 0 else 1.0
        # The turn about the vertical that fits best, by least squares.
        along = across = 0.0
        for point in range(len(facing)):
            first = frame[points[point, 0]]
            second = frame[points[point, 1]]
            along += first * facing[point, 0] + second * facing[point, 1]
            across += first * facing[point, 1] - second * facing[point, 0]
        norm = math.sqrt(along * along + across * across)
        cosine = gain * along / norm if norm > 0 else gain
        sine = gain * across / norm if norm > 0 else 0.0
        for point in range(count):
            first = frame[points[point, 0]]
            second = frame[points[point, 1]]
            frame[points[point, 0]] = cosine * first - sine * second
            frame[points[point, 1]] = sine * first + cosine * second
            frame[points[point, 2]] *= gain


def points_among(channels: Sequence[str], units: Sequence[str]) -> np.ndarray:
    """(points, 3): the columns of each position. Unnamed channels are taken three by three."""
    if isinstance(channels, Unnamed):
        is_whole = len(channels) % 3 == 0
        return np.arange(len(channels) if is_whole else 0).reshape(-1, 3)
    axes: dict[str, dict[str, int]] = {}
    for column, (name, unit) in enumerate(zip(channels, units, strict=True)):
        if stem_of(name) != name and (not unit or unit in METRES):
            axes.setdefault(stem_of(name), {})[name[-1].lower()] = column
    found = [[own[axis] for axis in "xyz"] for own in axes.values() if set(own) == set("xyz")]
    return np.array(found, np.int64).reshape(-1, 3)


def checked(ignore: str | Sequence[str] | None, up: str | None) -> frozenset[str]:
    ignored = frozenset(checks.one_of("ignore", each, get_args(Invariance)) for each in checks.names(ignore))
    if up is not None:
        checks.one_of("up", up, get_args(Up))
    if "heading" in ignored and up is None:
        raise ValueError("ignoring the heading needs the axis that points up: x, y or z (up=, --up)")
    if "heading" not in ignored and up is not None:
        raise ValueError("up has no effect unless the heading is ignored")
    return ignored


class Body(NamedTuple):
    """How each frame is brought to the example's place, heading and size. Other channels than positions stay."""

    points: np.ndarray  # (points, 3): their columns, with the vertical last
    facing: np.ndarray  # (points, 2): the example's mean pose, seen from above; no rows if the heading counts
    size: float  # the example's mean RMS radius; 0 if size counts

    @staticmethod
    def of(
        example: np.ndarray, channels: Sequence[str], units: Sequence[str], ignored: frozenset[str], up: str | None
    ) -> Body:
        points = points_among(channels, units)
        if len(points) < LEAST_POINTS:
            raise ValueError(
                f"ignoring a body's {' and '.join(sorted(ignored))} needs at least {LEAST_POINTS} markers with x, y "
                f"and z, and there are {len(points)}"
            )
        points = np.roll(points, 2 - "xyz".index(up or "z"), axis=1)
        body = Body(points, np.empty((0, 2)), 0.0)
        centred = body.posed(example)[:, points]
        if "heading" in ignored:
            like_first = body._replace(facing=centred[0, :, :2].copy()).posed(example)
            body = body._replace(facing=like_first[:, points[:, :2]].mean(axis=0))
        if "size" in ignored:
            body = body._replace(size=float(np.sqrt((centred**2).sum(axis=2).mean(axis=1)).mean()))
        return body

    def posed(self, samples: np.ndarray) -> np.ndarray:
        posed = np.array(samples, np.float64, order="C")
        _pose(posed, self.points, np.ascontiguousarray(self.facing), self.size)
        return posed
