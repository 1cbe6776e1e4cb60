"""Scorers that sum a path up in a few numbers, and compare those."""

import numpy as np

from gputraj.scoring.outlines import POINTS, Outlines
from gputraj.scoring.products import Array
from gputraj.scoring.sequences import Setting

_HU_ORDERS = np.array([2, 2, 2, 4, 3, 4])
_FOURIER_WAVES = 8


def difference(a: Array, b: Array, setting: Setting) -> Array:
    """Minus the squared difference."""
    apart = a - b
    return -setting.xp.einsum("nmk,nmk->nm", apart, apart)


def hu_moments(outlines: Outlines) -> Array:
    """Hu's invariants from the complex moments; the first is always 1 at unit radius.

    Each is brought back to the scale of one moment by a signed root that is smooth at 0.
    """
    xp = outlines.xp
    places = outlines.points[:, 0] + 1j * outlines.points[:, 1]
    c20, c30, c21 = ((places * places * factor).mean(axis=1) for factor in (1, places, places.conj()))
    twisted = c30 * c21.conj() ** 3
    squares = [xp.abs(moment) ** 2 for moment in (c20, c30, c21)]
    hu = xp.stack([*squares, twisted.real, (c20 * c21.conj() ** 2).real, twisted.imag], axis=1)
    orders = xp.asarray(_HU_ORDERS)
    return hu * (xp.abs(hu) + 0.25**orders) ** (1 / orders - 1)


def aspect_ratio(outlines: Outlines) -> Array:
    """Each smaller variance over the largest."""
    variances = outlines.principal[0]
    return variances[:, :-1] / variances[:, -1:]


def slenderness(outlines: Outlines) -> Array:
    """Width over length on a log scale, on which thin shapes differ as much as they look to."""
    return outlines.xp.log(outlines.xp.sqrt(aspect_ratio(outlines) + 0.03**2) + 0.03)


def size(outlines: Outlines) -> Array:
    return outlines.xp.log(outlines.radii)[:, None]


def size_ratio(a: Array, b: Array, setting: Setting) -> Array:
    """The smaller RMS radius over the larger."""
    return setting.xp.exp(-setting.xp.abs(a - b))[..., 0]


def fourier_descriptors(outlines: Outlines) -> Array:
    """The size of each of the first waves along the path; an open one is taken there and back."""
    xp = outlines.xp
    points = outlines.points
    loop = points if outlines.closed else xp.concatenate([points, points[..., -2:0:-1]], axis=2)
    waves = xp.fft.rfft(loop, axis=2)[..., 1 : _FOURIER_WAVES + 1] / loop.shape[2]
    return xp.sqrt(2 * (xp.abs(waves) ** 2).sum(axis=1) + 0.02**2)


def corners_and_lengths(outlines: Outlines) -> Array:
    """The length, the gap between the ends, the total and the sharp turning, and the spread of the radius."""
    xp = outlines.xp
    steps = outlines.steps(outlines.smoothed(8))
    strides = xp.sqrt((steps * steps).sum(axis=1))
    length = strides.sum(axis=1)
    bends = outlines.steps(steps)
    turns = xp.sqrt((bends * bends).sum(axis=1)) * (POINTS / length)[:, None]
    last = 0 if outlines.closed else -1  # an outline ends where it starts
    ends = outlines.points[..., last] - outlines.points[..., 0]
    radii = xp.sqrt((outlines.points * outlines.points).sum(axis=1))
    corners = (turns**4 / (turns**4 + 0.4**4)).sum(axis=1)
    parts = (
        2 * xp.log(length),
        xp.sqrt((ends * ends).sum(axis=1)) / 2,
        xp.log1p(turns.sum(axis=1)),
        xp.log1p(corners) / 2,
        3 * radii.mean(axis=1),
    )
    return xp.stack(parts, axis=1)
