"""The curvature prior of method "smooth".

The nodes minimise `sum n_j |c_j - S_j / n_j|^2 + strength * sum |c_(j-1) - 2 c_j + c_(j+1)|^2`. The strength is
the least that keeps the curve's mean turning angle under a ceiling, which comes from SOT and from the
trajectories themselves.
"""

from collections.abc import Iterable

import numpy as np

from gputraj.data.curves import turning
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.measures import turns

_ABOVE_DATA = 2.5  # how much more than a typical trajectory, without its jitter, a mean may turn
_STRAIGHT = 1e-5  # radians; a ceiling is never lower
_EXCESS_PRICE = 2.0  # passing the ceiling by 1% counts as much as 2% more inertia
_WEAKEST = -8.0  # log2 of the strength, in units of the mean count
_BAND = 4  # folding a ring flat doubles the band of its matrix


def _steadied(curve: np.ndarray) -> np.ndarray:
    for _ in range(2):
        curve = np.concatenate([curve[:1], (curve[:-2] + 2 * curve[1:-1] + curve[2:]) / 4, curve[1:][-1:]])
    return curve


def ceiling(sot_means: Iterable[np.ndarray], examples: Iterable[np.ndarray], closed: bool) -> float:
    """The most that a mean may turn: no more than SOT's does, nor far more than the trajectories do."""
    angles = sorted(turning(_steadied(curve), closed)[0] for curve in examples)
    sot = min(turning(np.ascontiguousarray(curve), closed)[0] for curve in sot_means)
    return max(min(_ABOVE_DATA * angles[len(angles) // 2], sot), _STRAIGHT)


@helper
def _place(node: int, size: int) -> int:
    """Nodes in the order 0, last, 1, last but one, ..., in which neighbours on a ring stay close."""
    return 2 * node if 2 * node < size else 2 * (size - 1 - node) + 1


@helper
def _solve(
    means: np.ndarray, counts: np.ndarray, strength: float, closed: bool, work: np.ndarray, out: np.ndarray
) -> float:
    """Put the best nodes for a strength in `out`, by banded elimination. Gives the inertia that they add."""
    size, channels = means.shape
    side = _BAND + 1  # work[p] holds row p of the matrix from its diagonal on, then the right-hand sides
    for j in range(size):
        for k in range(side):
            work[_place(j, size), k] = counts[j] if k == 0 else 0.0
        for channel in range(channels):
            work[_place(j, size), side + channel] = counts[j] * (means[j, channel] - means[0, channel])
    for j in range(0 if closed else 1, size if closed else size - 1):
        for a in range(-1, 2):
            for b in range(-1, 2):
                p = _place((j + a) % size, size)
                q = _place((j + b) % size, size)
                if p <= q:
                    work[p, q - p] += strength * (1.0 if a else -2.0) * (1.0 if b else -2.0)
    for p in range(size):
        for k in range(1, min(side, size - p)):
            factor = work[p, k] / work[p, 0]
            for column in range(k, side):
                work[p + k, column - k] -= factor * work[p, column]
            for channel in range(side, side + channels):
                work[p + k, channel] -= factor * work[p, channel]
    for p in range(size - 1, -1, -1):
        for channel in range(side, side + channels):
            for k in range(1, min(side, size - p)):
                work[p, channel] -= work[p, k] * work[p + k, channel]
            work[p, channel] /= work[p, 0]
    added = 0.0
    for j in range(size):
        for channel in range(channels):
            out[j, channel] = work[_place(j, size), side + channel] + means[0, channel]
            added += counts[j] * (out[j, channel] - means[j, channel]) ** 2
    return added


@jit
def fit_under_ceiling(
    means: np.ndarray,
    counts: np.ndarray,
    inertia: float,
    most_turning: float,
    closed: bool,
    steering: int,
    out: np.ndarray,
) -> None:
    """`counts` have a mean of 1, and `inertia` is on their scale. The steering channels settle the strength."""
    work = np.empty((len(means), _BAND + 1 + means.shape[1]))
    guides = means[:, :steering].copy()
    trial = np.empty_like(guides)
    low = _WEAKEST
    high = min(4 * np.log2(len(means)), 40.0)
    for _ in range(11):
        middle = (low + high) / 2
        _solve(guides, counts, 2.0**middle, closed, work, trial)
        if turns(trial, closed)[0] > most_turning:
            low = middle
        else:
            high = middle
    # The ceiling may be met only by flattening the curve, as with a clean corner or circle: then pass it.
    best = level = high
    least = np.inf
    while level > _WEAKEST - 2:
        added = _solve(guides, counts, 2.0**level, closed, work, trial)
        excess = _EXCESS_PRICE * inertia * max(turns(trial, closed)[0] / most_turning - 1, 0.0)
        if added + excess < least:
            best = level
            least = added + excess
        elif excess > least:
            break
        level -= 2
    _solve(means, counts, 2.0**best, closed, work, out)
