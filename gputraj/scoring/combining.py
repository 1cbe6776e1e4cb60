"""Putting scorers on one scale, and weighing them."""

import json
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from gputraj.data.trajectories import Trajectories
from gputraj.scoring.scorers import MIRRORING, SCORERS, Job, pair_scores

_CALIBRATION_PAIRS = 2000
_FAMILY_SHARES = {"unordered": 0.3, "ordered": 0.5, "bends": 0.2}


class Blend(NamedTuple):
    """`offset + sum(gain * levelled(score))` over some scorers."""

    names: tuple[str, ...]
    gains: tuple[float, ...]
    offset: float


def levelled(name: str, scores: np.ndarray) -> np.ndarray:
    """Minus the root of the shortfall from a perfect score.

    Correlations and squared differences are both flat near a perfect match, where rankings are decided. Their roots
    behave as distances do. The small constant keeps rounding from being magnified at 0.
    """
    if name not in SCORERS or name == "size":  # a user's own column, or a ratio, which is not flat at 1
        return scores
    return -np.sqrt(np.maximum(SCORERS[name].best - scores, 0) + 1e-4)


def polylines(count: int, channels: int, random: np.random.Generator) -> list[np.ndarray]:
    """Random shapes of 3 to 9 corners, of various sizes and places."""
    return [
        random.normal(size=(random.integers(3, 10), channels)) * random.lognormal(0, 0.4)
        + random.normal(0, 0.5, channels)
        for _ in range(count)
    ]


def calibration_key(closed: bool, channels: int) -> str:
    return f"{'closed' if closed else 'open'} {'planar' if channels <= 2 else 'spatial'}"


def measure_calibration() -> dict[str, dict[str, list[float]]]:
    """Each scorer's mean and SD over seeded pairs of shapes, half of them distorted copies: calibration.json."""
    table = {}
    for closed, channels in ((False, 2), (True, 2), (False, 3), (True, 3)):
        random = np.random.default_rng(0)
        targets = polylines(_CALIBRATION_PAIRS, channels, random)
        others = polylines(_CALIBRATION_PAIRS, channels, random)
        others[::2] = [
            shape + random.normal(0, random.uniform(0, 0.5) * shape.std(), shape.shape) for shape in targets[::2]
        ]
        names = tuple(name for name, scorer in SCORERS.items() if channels == 2 or not scorer.planar)
        job = Job(names, columns=None, closed=closed, mirror=False)
        scores = pair_scores(job, Trajectories(targets), Trajectories(others), "cpu")
        columns = {name: levelled(name, column) for name, column in zip(names, scores.T, strict=True)}
        table[calibration_key(closed, channels)] = {
            name: [round(column.mean(), 5), round(column.std(), 5)] for name, column in columns.items()
        }
    return table


@cache
def stored_calibration() -> dict[str, dict[str, list[float]]]:
    return json.loads((resources.files(__package__) / "calibration.json").read_text("utf-8"))


def blend_of(
    names: tuple[str, ...], centres: np.ndarray, spreads: np.ndarray, weights: np.ndarray, intercept: float = 0.0
) -> Blend:
    gains = weights / spreads
    return Blend(names, tuple(gains.tolist()), intercept - float((gains * centres).sum()))


def _family(name: str) -> str:
    """Whether a scorer follows the order of the points. `bends` sees what no other does, so it stands alone."""
    if name == "bends":
        return "bends"
    return "ordered" if name in (*MIRRORING, "vector") else "unordered"


def average_blend(names: tuple[str, ...], closed: bool, channels: int) -> Blend:
    """Each family of scorers has its share, whatever its size."""
    calibration = stored_calibration()[calibration_key(closed, channels)]
    centres, spreads = np.transpose([calibration[name] for name in names])
    families = [_family(name) for name in names]
    weights = np.array([_FAMILY_SHARES[family] / families.count(family) for family in families])
    return blend_of(names, centres, spreads, weights / weights.sum())


def fit_weights(kind: str, z: np.ndarray, ratings: np.ndarray) -> tuple[np.ndarray, float]:
    """The coefficients of centred z-scores; for "constrained" and "average", as weights that sum to 1 and a slope."""
    from scipy.optimize import nnls

    centred = ratings - ratings.mean()
    even = np.full(z.shape[1], 1 / z.shape[1])
    if kind == "stack":
        return np.linalg.lstsq(z, centred, rcond=1e-8)[0], 1.0
    if kind == "average":
        slope = np.linalg.lstsq(z @ even[:, None], centred)[0][0]
        return even, max(float(slope), 0.0)
    coefficients = nnls(z, centred, maxiter=100 * z.shape[1])[0]
    if not coefficients.any():
        return even, 0.0
    return coefficients / coefficients.sum(), float(coefficients.sum())
