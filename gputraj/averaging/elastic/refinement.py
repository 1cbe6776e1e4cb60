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
_CAUTION = 1.5  # on the prior: real residuals are not as independent as the model has them
_LEAST_POWER = 1e-7  # of a residual, in squared RMS radii
_LEAST_WAVE = 1e-6  # the variance of a wave's size, in squared cells
_HARMLESS_LOSS, _WORST_LOSS = 0.002, 0.005  # in the match of velocities, where 1 is perfect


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


def _residual_power(sample: Sample, aligned: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """(groups, frequencies): of what is left of the curves after their share of the group's shape."""
    own_shapes = shapes.astype(aligned.dtype)[sample.labels]
    residuals = aligned - np.einsum("ngc,ngc->n", aligned, own_shapes)[:, None, None] * own_shapes
    spectra = _cosines(aligned.shape[1]).astype(aligned.dtype) @ residuals
    power = sample.groups.mean(np.einsum("nfc,nfc->nf", spectra, spectra)) / aligned.shape[2]
    return _steadied(power + _LEAST_POWER, 1.0)


def _steps(sample: Sample, warps: np.ndarray, prior: np.ndarray) -> _Steps:
    aligned = standardised(read_at(sample.curves, warps))
    means = sample.groups.mean(aligned)
    groups, grid, channels = means.shape
    waves = sine_waves(grid)
    count = waves.shape[1]
    norms = np.sqrt((means**2).sum(axis=(1, 2), keepdims=True))
    shapes = means / np.where(norms > 0, norms, 1)
    cosines = _cosines(grid)
    precision = (cosines.T / _residual_power(sample, aligned, shapes)[:, None]) @ cosines

    # How an aligned curve changes with each wave of its warp, and last with its size.
    effects = np.empty((groups, grid, channels, count + 1))
    effects[..., :count] = np.gradient(means, axis=1)[..., None] * waves[:, None]
    effects[..., count] = shapes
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


def learn_refinement(sample: Sample, searched: Searched, warping: Warping) -> Registration:
    """Where curves differ much in shape, the steps explain shape as timing. That shows as a worse match of the
    velocities, and the group's refinement is then trusted less, or not at all.
    """
    warps = searched.warps
    grid = warps.shape[1]
    dtype = sample.curves.dtype
    registration = searched.registration._replace(trust=np.ones(sample.groups.count))
    doubt = np.zeros(1)
    for _ in range(_ROUNDS):
        sizes = np.einsum("ng,gw->nw", warps - np.arange(grid), sine_waves(grid)) * (2 / (grid - 1))
        # Fitted sizes are shrunk by the prior that they were fitted with (MacKay's update).
        prior = _steadied(sample.groups.mean(sizes**2) / np.maximum(1 - doubt, 0.05) + _LEAST_WAVE, 1.5)
        steps = _steps(sample, warps, prior)
        doubt = steps.doubt
        registration = registration._replace(gains=steps.gains.astype(dtype), pulls=steps.pulls.astype(dtype))
        warps = sample.warp(registration.templates(warping, dtype)).positions.astype(np.float64)
    loss = _match(sample, searched, searched.warps) - _match(sample, searched, warps)
    return registration._replace(trust=np.clip((_WORST_LOSS - loss) / (_WORST_LOSS - _HARMLESS_LOSS), 0, 1))
