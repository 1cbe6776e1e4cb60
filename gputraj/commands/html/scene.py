"""Curves for the page's 3-D view."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gputraj.data.curves import evenly
from gputraj.data.trajectories import Trajectories
from gputraj.plotting import View, colour, thinned

_MOST_MEANS = 10
_MOST_SAMPLES = 30
_MOST_MARKERS = 20
_MOST_POINTS = 120


class _Curve(NamedTuple):
    name: str
    samples: np.ndarray
    colour: str
    width: float


def _markers(channels: Sequence[str]) -> list[list[int]]:
    """The columns of each x, y, z."""
    stems = [name[:-1] for name in channels]
    return [
        [k, k + 1, k + 2]
        for k in range(len(channels) - 2)
        if len(set(stems[k : k + 3])) == 1 and "".join(name[-1:] for name in channels[k : k + 3]).lower() == "xyz"
    ]


def scene_of(data: Trajectories, means: dict[str, np.ndarray]) -> dict[str, Any] | None:
    """Named means over a sample of the data, first seen nearly in their widest plane. None if they are not in space."""
    markers = _markers(data.channels)[:_MOST_MARKERS]
    if not markers:
        return None
    shown = list(means.items())[:_MOST_MEANS]
    sample = data.take(evenly(len(data), _MOST_SAMPLES // len(markers)))
    curves = [_Curve("", each, "#b4bac2", 0.6) for each in sample]
    curves += [_Curve(name, nodes, colour(k), 2.5) for k, (name, nodes) in enumerate(shown)]
    right, up = View.of(np.concatenate([nodes[:, markers[0]] for _, nodes in shown]), tuple("xyz"), ("",) * 3).columns
    basis = np.eye(3)[[right, up]]
    basis = np.vstack([basis, np.cross(*basis)])  # a rotation, never a mirror
    paths = [[thinned(curve.samples[:, columns], _MOST_POINTS) @ basis.T for columns in markers] for curve in curves]
    points = np.concatenate([path for own in paths for path in own])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = float(np.linalg.norm(points - centre, axis=1).max()) or 1.0
    arm = float(f"{radius / 4:.1g}")
    return {
        "curves": [
            {
                "name": curve.name[:60] if k == 0 else "",
                "colour": curve.colour,
                "width": curve.width,
                "points": ((path - centre) / radius).round(3).tolist(),
            }
            for curve, own in zip(curves, paths, strict=True)
            for k, path in enumerate(own)
        ],
        "axes": [
            {"name": name, "direction": direction.tolist()} for name, direction in zip("xyz", basis.T, strict=True)
        ],
        "arm": arm / radius,
        "scale": f"each axis is {arm:g} {data.units[markers[0][0]]}".strip() + " long",
    }
