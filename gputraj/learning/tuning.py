"""Settings taken from the data: the nodes of a centre, and how freely trajectories may warp."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from gputraj.alignment.warping import Warping
from gputraj.data.curves import stretch_all
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.support import checks, reporting

Tunable: TypeAlias = float | Literal["auto"]
"""A number, or "auto" to have it chosen by cross-validation."""

_MOST_NODES = 2000
_SPREAD_MEMBERS = 512
_SPREAD_POINTS = 256
_CHARGES = (0, 0.05, 0.25, 1, 4, 16, 100)  # times the spread within the classes
_BANDS = (None, 0.2, 0.1, 0.05, 0.025, 0.01, 0)
_CLEAR_MARGIN = 0.1


def usual_nodes(data: Trajectories) -> int:
    """The median length. With fewer nodes than samples, DTW's cost is mostly that of the coarseness."""
    return int(min(np.median(data.lengths), _MOST_NODES))


def spread_within(data: Trajectories, groups: Groups) -> float:
    """The typical squared distance of a sample from its group's mean, with no warping and with place left out."""
    groups = groups.thinned(max(_SPREAD_MEMBERS // groups.count, 4))
    sample = data.take(groups.rows)
    points = min(usual_nodes(sample), _SPREAD_POINTS)
    curves = stretch_all(sample.points.astype(np.float64), offsets_of(sample.lengths), sample.lengths, points)
    curves -= curves.mean(axis=1, keepdims=True)
    curves -= groups.mean(curves)[groups.labels]
    squares = (curves * curves).sum(axis=2).mean(axis=1)
    telling = groups.sizes[groups.labels] > 1
    if not telling.any():
        return 0.0
    pooled = Groups(groups.rows, np.zeros_like(groups.labels), groups.weights, 1).take(telling)
    return float(pooled.weighted_median(squares[telling])[0])


def is_auto(name: str, value: Tunable | None) -> bool:
    return isinstance(value, str) and bool(checks.one_of(f"{name}, if it is no number,", value, ["auto"]))


def candidates(
    data: Trajectories, classes: Groups, band: Tunable | None, itakura: float | None, charge: Tunable
) -> list[Warping]:
    """The warpings that these settings leave open, the freest first."""
    if is_auto("band", band) and is_auto("charge", charge):
        raise ValueError('band and charge both hold a warp back, so let only one of them be "auto"')
    if isinstance(band, str):
        return [Warping(each, itakura, float(charge)) for each in _BANDS]
    if isinstance(charge, str) and is_auto("charge", charge):
        spread = spread_within(data, classes)
        return list(dict.fromkeys(Warping(band, itakura, share * spread) for share in _CHARGES))
    return [Warping(band, itakura, charge)]  # type: ignore[arg-type]  # neither is "auto"


def merit(own: np.ndarray, rival: np.ndarray, weights: np.ndarray) -> float:
    """How well held-out trajectories are classified, from their distances to their own class and the nearest other.

    A narrow win or loss counts for less than a clear one. A plain count of errors would tie on small sets.
    """
    margins = (rival - own) / np.maximum(rival + own, np.finfo(float).tiny)
    return float(np.average(np.tanh(margins / _CLEAR_MARGIN), weights=weights))


def best_warping(warpings: list[Warping], merit_of: Callable[[Warping], float]) -> Warping:
    merits = []
    for warping in warpings:
        merits.append(merit_of(warping))
        reporting.report("Settings tried", len(merits), len(warpings))
    return warpings[int(np.argmax(merits))]
