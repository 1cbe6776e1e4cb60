"""What the page's moving figure is given."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

_STEPS = 5000  # whole numbers keep the page small; so many of them span the radius of the largest figure
_SHADES = 32
_SHADED = 0.98  # the share of the spreads that the scale of colours covers
_FAR = 2.5  # times the distance from the body's middle that three quarters of its points stay within
_TITLE_LETTERS = 60
_BRIGHTEST = 0.85  # of the colour map; beyond it, colours are too pale for a white page


class Body(NamedTuple):
    """One group's mean, at evenly spaced times."""

    title: str
    trajectories: int
    duration: float | None
    positions: np.ndarray  # (frames, points, 3)
    spread: np.ndarray  # (frames, points): the RMS distance from the mean; NaN for a single trajectory


def _followed(bodies: list[Body]) -> np.ndarray:
    """The points that the view keeps in sight: all but those that the body leaves far behind, as on the floor."""
    offsets = [body.positions - np.median(body.positions, axis=1, keepdims=True) for body in bodies]
    reaches = np.linalg.norm(np.concatenate(offsets), axis=2).max(axis=0)
    return np.flatnonzero(reaches <= _FAR * np.quantile(reaches, 0.75))


def _up_axis(movements: list[np.ndarray]) -> str:
    """Labs have y or z up, and a body is usually taller than it is wide."""
    extents = np.mean([np.ptp(each.mean(axis=0), axis=0) for each in movements], axis=0)
    return "y" if extents[1] > extents[2] else "z"


def _top_of_scale(spreads: list[np.ndarray]) -> float:
    """The spread that gets the brightest colour. One stray point should not leave all others the darkest."""
    known = np.concatenate([each[each > 0] for each in spreads])
    return float(f"{np.quantile(known, _SHADED):.2g}") if len(known) else 0.0


def _shades(spread: np.ndarray, widest: float) -> list[list[int]]:
    """Places in the list of colours; -1 where the spread is not known."""
    shades = np.rint(np.minimum(spread / (widest or 1), 1) * (_SHADES - 1))
    return np.nan_to_num(shades, nan=-1).astype(np.int64).tolist()


def player_of(
    bodies: list[Body], names: list[str], links: np.ndarray, is_short: np.ndarray, unit: str, caption: str
) -> dict[str, Any]:
    """All bodies share one scale of length, and one of colour. `is_short` is (bodies, frames, links)."""
    followed = _followed(bodies)
    movements = [body.positions[:, followed] for body in bodies]
    offsets = [each - each.mean(axis=1, keepdims=True) for each in movements]
    radius = max(float(np.linalg.norm(each, axis=2).max()) for each in offsets) or 1.0
    step = radius / _STEPS
    origin = bodies[0].positions[0].mean(axis=0)
    widest = _top_of_scale([body.spread[:, followed] for body in bodies])
    square = float(f"{radius / 4:.1g}")
    return {
        "caption": f"{caption} The floor's squares are {square:g} {unit or 'units'} wide.",
        "names": names,
        "links": links.tolist(),
        "followed": followed.tolist(),
        "unit": unit,
        "up": _up_axis(movements),
        "radius": _STEPS,
        "square": square / step,
        "widest": widest,
        "colours": [to_hex(colour) for colour in colormaps["plasma"](np.linspace(0, _BRIGHTEST, _SHADES))],
        "bodies": [
            {
                "title": body.title[:_TITLE_LETTERS] or "all",
                "count": f"{body.trajectories:,}",
                "duration": body.duration,
                "frames": np.rint((body.positions - origin) / step).astype(np.int64).tolist(),
                "shades": _shades(body.spread, widest),
                "short": [np.flatnonzero(frame).tolist() for frame in short],
            }
            for body, short in zip(bodies, is_short, strict=True)
        ],
    }
