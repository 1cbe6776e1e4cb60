"""Where a group rests. Its template gets no velocity there, so that warps do not follow noise or sway."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gputraj.alignment.warping import Warping
from gputraj.averaging.elastic.sample import Sample, read_at
from gputraj.averaging.elastic.velocities import Searched

_WINDOW = 0.1  # of the cycle
_STILL = 0.035  # of the mean's extent: how far it may move in a window
_LONGEST_SHOULDER = 0.22  # of the cycle; a shorter flat between two movements is part of their shape
_SHARED = 0.4  # of the members' small motions; with more in common, these are a feature and have a timing
_SHARED_IF_ALIGNED = 0.9


def _windows(values: np.ndarray, width: int) -> np.ndarray:
    return sliding_window_view(values, width, axis=1)


def _covered(chosen: np.ndarray, width: int) -> np.ndarray:
    """(groups, grid): the points that lie in any of the windows that a mask picks."""
    return _windows(np.pad(chosen, ((0, 0), (width - 1, width - 1))), width).max(axis=2)


def _still(means: np.ndarray, width: int) -> np.ndarray:
    """(groups, grid): where the mean hardly moves, for long or at one of its ends."""
    spans = np.linalg.norm(np.ptp(_windows(means, width), axis=3), axis=2)
    extents = np.linalg.norm(np.ptp(means, axis=1), axis=1)
    still = _covered(spans < _STILL * extents[:, None], width)
    long = round(_LONGEST_SHOULDER * means.shape[1])
    beyond_ends = np.pad(still, ((0, 0), (long, long)), "edge")
    return _covered(_windows(beyond_ends, long).min(axis=2), long)[:, long:-long]


def _resting(sample: Sample, searched: Searched, rests: np.ndarray, warping: Warping) -> Searched:
    velocities = np.where(rests[..., None], 0, searched.registration.velocities)
    registration = searched.registration._replace(velocities=velocities)
    warps = sample.warp(registration.templates(warping, sample.curves.dtype)).positions
    return searched._replace(registration=registration, warps=warps.astype(np.float64))


def _is_chance(sample: Sample, searched: Searched, width: int, share: float) -> np.ndarray:
    """For each window, whether the members' velocities have less than this share in common, beyond what noise has."""
    groups = sample.groups
    velocities = read_at(searched.velocities, searched.warps)
    common = (groups.mean(velocities) ** 2).sum(axis=2)
    total = groups.mean(np.einsum("ngc,ngc->ng", velocities, velocities))
    by_chance = (np.bincount(groups.labels, groups.weights**2) / groups.mass**2)[:, None]
    allowed = (by_chance + share * (1 - by_chance)) * total
    return _windows(allowed - common, width).sum(axis=2) > 0


def with_rests(sample: Sample, searched: Searched, warping: Warping) -> Searched:
    """Noise that has been aligned looks like a feature, so each still stretch is judged with even warps across it."""
    width = round(_WINDOW * searched.warps.shape[1])
    still = _still(sample.groups.mean(read_at(sample.curves, searched.warps)), width)
    still &= (sample.groups.sizes > 1)[:, None]
    if not still.any():
        return searched
    bridged = _resting(sample, searched, still, warping)
    is_chance = _is_chance(sample, bridged, width, _SHARED) & _is_chance(sample, searched, width, _SHARED_IF_ALIGNED)
    rests = _covered(_windows(still, width).all(axis=2) & is_chance, width)
    if np.array_equal(rests, still):
        return bridged
    return _resting(sample, searched, rests, warping) if rests.any() else searched
