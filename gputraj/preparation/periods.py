"""Cuts at one phase of a period that is found from the data.

The first file sets the phase for all the others. Where a cut was missed, it is put where the usual cycle fits best.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gputraj.data.repetition import LEAST_LIKENESS, Aperiodic, detrended, maxima, period_of
from gputraj.preparation.cuts import at, peaks

_WINDOW = np.linspace(-0.5, 0.5, 33)  # in periods: where a candidate cut is compared with the pattern
_CANDIDATE_SHARE = 0.15  # of the range, by which a peak must stand out to be tried
_LEAST_SPACING = 0.6  # periods
_LONGEST = 1.6  # periods; between cuts that are further apart, one may have been missed
_LONGEST_SEARCHED = 20
_LEAD_IN = 0.15  # of a recording, at each end
_LEAST_IN_THE_MIDDLE = 3  # periods
_TRIES = 100  # places in a period at which a missed cut is sought


def _weights(values: np.ndarray, units: Sequence[str]) -> np.ndarray:
    """For each channel, what gives every unit that repeats itself the same spread. The others get no say."""
    if len(set(units)) == 1:
        return np.ones(len(units))
    weights = np.zeros(len(units))
    for unit in set(units):
        own = np.array(units) == unit
        with suppress(Aperiodic):
            period_of(values[:, own])
            weights[own] = 1 / np.sqrt(np.nanmean(values[:, own] ** 2, axis=0).sum())
    return weights


def _repeating_part(values: np.ndarray) -> tuple[np.ndarray, slice, float]:
    """Of detrended values: the same without that part's trend, the part, and its period.

    It is the middle, where a lead-in such as raising the arm to wave outweighs the repetitions.
    """
    try:
        return values, slice(None), period_of(values)
    except Aperiodic:
        margin = int(_LEAD_IN * len(values))
        middle = slice(margin, len(values) - margin)
        values = detrended(values, middle)
        period = period_of(values[middle])
        if _LEAST_IN_THE_MIDDLE * period > len(values[middle]):
            raise
        return values, middle, period


def _windows(values: np.ndarray, centres: np.ndarray, period: float) -> np.ndarray:
    """(centres, points, channels), NaN beyond the ends."""
    positions = centres[:, None] + _WINDOW * period
    inside = np.clip(positions, 0, len(values) - 1)
    return np.where((inside == positions)[..., None], at(values, inside), np.nan)


def _spaced(candidates: np.ndarray, merits: np.ndarray, distance: float) -> np.ndarray:
    """The best candidates, no two of them closer than a distance."""
    kept = np.ones(len(candidates), bool)
    firsts = np.searchsorted(candidates, candidates - distance)
    stops = np.searchsorted(candidates, candidates + distance)
    for k in np.argsort(-merits, kind="stable"):
        if kept[k]:
            kept[firsts[k] : stops[k]] = False
            kept[k] = True
    return candidates[kept]


def _typical_window(values: np.ndarray, direction: np.ndarray, period: float) -> np.ndarray:
    reach = values @ direction
    tops = peaks(reach, _CANDIDATE_SHARE)
    centres = _spaced(tops, at(reach[:, None], tops)[:, 0], _LEAST_SPACING * period)
    windows = _windows(values, centres, period)
    windows = windows[~np.isnan(windows).any(axis=(1, 2))]
    if not len(windows):
        raise Aperiodic("it has no whole period without a gap")
    return windows[np.abs(windows - np.median(windows, axis=0)).sum(axis=(1, 2)).argmin()]


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second).sum(axis=(1, 2))


class Pattern(NamedTuple):
    """One period of a movement, centred on its farthest reach along its main direction.

    Of the two ends, it is the one that the quicker stroke leads to: for a foot, just before it lands.
    """

    direction: np.ndarray
    shape: np.ndarray
    weights: np.ndarray  # of the channels, so that no unit swamps another
    period: float = 0.0  # in samples, where it is known; by default each recording has its own

    @staticmethod
    def of(values: np.ndarray, units: Sequence[str]) -> Pattern:
        values = detrended(values)
        weights = _weights(values, units)
        values, part, period = _repeating_part(values * weights)
        values = values[part]
        filled = np.nan_to_num(values)
        direction = np.linalg.eigh(filled.T @ filled).eigenvectors[:, -1]
        direction = direction * np.sign(direction[np.abs(direction).argmax()])
        lag = int(period / 20) + 1
        speed = (values[lag:] - values[:-lag]) @ direction
        if np.nanmean(speed**3) < -0.15 * np.nanmean(speed**2) ** 1.5:
            direction = -direction
        return Pattern(direction, _typical_window(values, direction, period), weights)

    @staticmethod
    def from_lists(lists: list[list]) -> Pattern:
        direction = np.array(lists[0])
        weights = np.array(lists[2]) if len(lists) > 2 else np.ones(len(direction))
        return Pattern(direction, np.array(lists[1]), weights)

    def to_lists(self) -> list[list]:
        """As an archive records it."""
        return [self.direction.tolist(), self.shape.tolist(), self.weights.tolist()]

    def renewed(self, values: np.ndarray) -> Pattern:
        """From later samples, at the same phase."""
        return self._replace(shape=_typical_window(detrended(values) * self.weights, self.direction, self.period))

    def cuts(self, values: np.ndarray) -> np.ndarray:
        """The peaks along the main direction round which another recording looks like this pattern."""
        if values.shape[1] != len(self.direction):
            raise ValueError("its channels differ from those of the first file")
        values = detrended(values) * self.weights
        period = self.period
        if not period:
            values, _, period = _repeating_part(values)
        tops = peaks(values @ self.direction, _CANDIDATE_SHARE, 0)
        if not len(tops):
            return tops
        likeness = self._likeness(values, tops, period)
        least = max(LEAST_LIKENESS, 0.7 * np.percentile(likeness, 90))
        alike = likeness > least
        cuts = _spaced(tops[alike], likeness[alike], _LEAST_SPACING * period)
        missed = [self._between(values, first, last, period, least) for first, last in pairwise(cuts)]
        return np.sort(np.concatenate([cuts, *missed]))

    def _likeness(self, values: np.ndarray, centres: np.ndarray, period: float) -> np.ndarray:
        """The cosine between this pattern and the period round each centre."""
        windows = _windows(values, centres, period)
        shapes = np.where(np.isnan(windows), 0, self.shape)
        windows = np.nan_to_num(windows)
        sizes = np.sqrt(np.maximum(_products(windows, windows) * _products(shapes, shapes), 1e-300))
        return _products(windows, shapes) / sizes

    def _between(self, values: np.ndarray, first: float, last: float, period: float, least: float) -> np.ndarray:
        """The cuts that were missed between two others, where the pattern fits though its peak is not the highest."""
        margin = _LEAST_SPACING * period
        if last - first < _LONGEST * period or last - first > _LONGEST_SEARCHED * period:
            return np.empty(0)
        stretch = values[int(first) : int(last)]
        if np.isnan(stretch).any():  # a gap hides the cut
            return np.empty(0)
        centres = np.arange(first + margin, last - margin, period / _TRIES)
        likeness = self._likeness(values, centres, period)
        tops = maxima(likeness, _CANDIDATE_SHARE, _CANDIDATE_SHARE)
        fits = at(np.column_stack([centres, likeness]), tops)
        # A cosine takes no notice of size, so a faint sway during a rest could pass for a cycle.
        sizes = np.nanstd(_windows(values, fits[:, 0], period), axis=1).sum(axis=1)
        fits = fits[(fits[:, 1] > least) & (sizes > self.shape.std(axis=0).sum() / 2)]
        return _spaced(fits[:, 0], fits[:, 1], margin)
