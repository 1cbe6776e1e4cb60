"""Learning how to refine each group's warps.

An aligned curve is taken as the mean, grown or shrunk, plus the mean's slope times the warp's error, plus a residual.
The residuals' spectrum and the warps' own are estimated from the sample. The error that is then most probable is linear
in the curve, so a Gauss-Newton step is one matrix product, whose matrix is worked out here.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gputraj.alignment.templates import Registration, sine_waves
from gputraj.alignment.warping import Warping
from gputraj.averaging.elastic.sample import Sample, read_at, standardised
from gputraj.averaging.elastic.velocities import Searched, warped_velocities

_ROUNDS = 3
_CAUTION = 1.25  # on the prior: real residuals are not as independent as the model has them
_LEAST_POWER = 1e-7  # of a residual, in squared RMS radii
_LEAST_WAVE = 1e-6  # the variance of a wave's size, in squared cells
_UNSEEN_WAVE = 0.3  # the SD, in cells, of a first wave that the search would miss
# Two ramps from no trust to full trust; either is enough.
_LOSS_OF_MATCH = (0.004, 0.002)  # in the match of velocities, where 1 is perfect
_FALL_OF_RESIDUALS = (0.25, 0.6)  # in the mean log power of their slower waves


class _Steps(NamedTuple):
    gains: np.ndarray
    pulls: np.ndarray
    doubt: np.ndarray  # (groups, waves): the share of each wave's prior variance that a curve leaves unsettled


@cache
def _cosines(grid: int) -> np.ndarray:
    """(frequencies, grid): the orthonormal cosine transform, without its constant, since place does not count."""
    return np.cos(np.pi * np.outer(np.arange(1, grid), np.arange(grid) + 0.5) / grid) * np.sqrt(2 / grid)


@cache
def _blur(size: int, width: float) -> np.ndarray:
    weights = np.exp(-0.5 * (np.subtract.outer(np.arange(size), np.arange(size)) / width) ** 2)
    return weights / weights.sum(axis=0)


def _steadied(spectra: np.ndarray, width: float) -> np.ndarray:
    """A few curves give a ragged spectrum, so neighbouring frequencies are pooled on a log scale."""
    return np.exp(np.log(spectra)[:, None] @ _blur(spectra.shape[1], width))[:, 0]


class _Aligned(NamedTuple):
    """Each group's sample, read at its warps."""

    means: np.ndarray  # (groups, grid, channels)
    shapes: np.ndarray  # the same, of unit norm
    power: np.ndarray  # (groups, frequencies): of what is left of the curves after their share of the shape

    @staticmethod
    def of(sample: Sample, warps: np.ndarray) -> "_Aligned":
        curves = standardised(read_at(sample.curves, warps))
        means = sample.groups.mean(curves)
        norms = np.sqrt((means**2).sum(axis=(1, 2), keepdims=True))
        shapes = means / np.where(norms > 0, norms, 1)
        own_shapes = shapes.astype(curves.dtype)[sample.labels]
        own_shapes *= np.einsum("ngc,ngc->n", curves, own_shapes)[:, None, None]
        curves -= own_shapes
        spectra = _cosines(curves.shape[1]).astype(curves.dtype) @ curves
        power = sample.groups.mean(np.einsum("nfc,nfc->nf", spectra, spectra)) / curves.shape[2]
        return _Aligned(means, shapes, power + _LEAST_POWER)


def _prior(sample: Sample, warps: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """(groups, waves): the variance of each wave of the warps."""
    grid = warps.shape[1]
    sizes = np.einsum("ng,gw->nw", warps - np.arange(grid), sine_waves(grid)) * (2 / (grid - 1))
    # Fitted sizes are shrunk by the prior that they were fitted with (MacKay's update).
    variances = sample.groups.mean(sizes**2) / np.maximum(1 - doubt, 0.05) + _LEAST_WAVE
    # Timing may vary in a single wave, which its quiet neighbours must not pull down.
    return np.maximum(variances, _steadied(variances, 1.5))


def _steps(aligned: _Aligned, prior: np.ndarray, moves: np.ndarray) -> _Steps:
    groups, grid, channels = aligned.means.shape
    waves = sine_waves(grid)
    count = waves.shape[1]
    cosines = _cosines(grid)
    precision = (cosines.T / _steadied(aligned.power, 1.0)[:, None]) @ cosines

    # How an aligned curve changes with each wave of its warp, and last with its size.
    effects = np.empty((groups, grid, channels, count + 1))
    effects[..., :count] = (np.gradient(aligned.means, axis=1) * moves[..., None])[..., None] * waves[:, None]
    effects[..., count] = aligned.shapes
    weighted = (precision @ effects.reshape(groups, grid, -1)).reshape(groups, -1, count + 1).transpose(0, 2, 1)
    normal = weighted @ effects.reshape(groups, -1, count + 1)
    stiffness = _CAUTION / prior
    normal[:, range(count), range(count)] += stiffness
    normal[:, count, count] += 1e-9  # constant curves have no shape
    posterior = np.linalg.inv(normal)[:, :count]
    doubt = posterior[:, range(count), range(count)] / prior
    return _Steps(gains=posterior @ weighted, pulls=posterior[..., :count] * stiffness[:, None], doubt=doubt)


def _match(sample: Sample, searched: Searched, warps: np.ndarray) -> np.ndarray:
    """How well each group's warped velocities match its template."""
    means = sample.groups.mean(warped_velocities(searched.velocities, warps))
    return (means * searched.registration.velocities).sum(axis=2).mean(axis=1)


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)


def learn_refinement(sample: Sample, searched: Searched, warping: Warping) -> Registration:
    """Where people differ much in shape, the steps can explain shape as timing.

    The velocities then match worse, and the residuals hardly fall. Such a group's refinement is trusted less, or not
    at all.
    """
    dtype = sample.curves.dtype
    registration = searched.registration._replace(trust=np.ones(sample.groups.count))
    warps = searched.warps
    before = aligned = _Aligned.of(sample, warps)
    doubt = np.zeros(1)
    moves = np.count_nonzero(registration.velocities, axis=2) > 0  # in a rest, the mean's slope is noise
    # The search misses timing that differs by less than a cell, and a prior that starts at 0 would stay there.
    unseen = (_UNSEEN_WAVE / np.arange(1, sine_waves(warps.shape[1]).shape[1] + 1)) ** 2
    for _ in range(_ROUNDS):
        steps = _steps(aligned, _prior(sample, warps, doubt) + unseen, moves)
        unseen[:] = 0
        doubt = steps.doubt
        registration = registration._replace(gains=steps.gains.astype(dtype), pulls=steps.pulls.astype(dtype))
        warps = sample.warp(registration.templates(warping, dtype)).positions.astype(np.float64)
        aligned = _Aligned.of(sample, warps)
    loss = _match(sample, searched, searched.warps) - _match(sample, searched, warps)
    fall = np.log(before.power / aligned.power)[:, : sine_waves(warps.shape[1]).shape[1]].mean(axis=1)
    return registration._replace(trust=np.maximum(_ramp(loss, _LOSS_OF_MATCH), _ramp(fall, _FALL_OF_RESIDUALS)))
