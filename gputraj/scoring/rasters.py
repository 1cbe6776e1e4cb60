"""Scorers that draw planar paths on a grid, and so cannot tell which way they were travelled.

The points lie closer together than the blur is wide, so drawing each as a Gaussian is the same as drawing the
segments and blurring them, without the jagged edges that would depend on rotation.
"""

from typing import Any

import numpy as np

from gputraj.scoring.outlines import POINTS, TINY, Outlines
from gputraj.scoring.products import Array, dots
from gputraj.scoring.sequences import Setting

_CELLS = 24
_REACH = 2.4  # RMS radii from the centre to the grid's edge
_BLUR = 0.2  # RMS radii
_RINGS = np.linspace(np.log(0.3), np.log(2.4), 10)
_SECTOR_WAVES = 12
_SECTOR_BLUR = 0.2  # radians
_TURNS = 180
_FREQUENCIES = np.geomspace(1.0, 6.0, 6)  # radians per RMS radius
_DIRECTIONS = 24


def standardised(values: Array) -> Array:
    """Flattened after the first axis so that a dot product is Pearson's correlation."""
    flat = values.reshape(len(values), -1)
    flat = flat - flat.mean(axis=1, keepdims=True)
    return flat / ((flat * flat).sum(axis=1, keepdims=True) ** 0.5 + TINY)


def _drawn(points: Array, xp: Any) -> Array:
    """(paths, 2, points) on the grid, as standardised (paths, cells)."""
    lines = xp.asarray(np.linspace(-_REACH, _REACH, _CELLS)[:, None] / (_BLUR * 2**0.5))
    apart = (points / (_BLUR * 2**0.5))[:, :, None] - lines
    apart *= -apart
    blots = xp.exp(xp.maximum(apart, -100, out=apart), out=apart)
    return standardised(blots[:, 0] @ blots[:, 1].transpose(0, 2, 1))


def product(a: Array, b: Array, _: Setting) -> Array:
    return dots(a[:, :, None], b[:, :, None])[..., 0, 0]


def placed(outlines: Outlines, centred: bool = False) -> Array:
    """The points in their own size and place, and then the centre and the radius."""
    xp = outlines.xp
    centres = outlines.centres[..., None]
    if centred:
        centres = xp.zeros_like(centres)
    radii = outlines.radii[:, None, None]
    return xp.concatenate([outlines.points * radii + centres, centres, radii * xp.ones_like(centres)], axis=2)


def on_shared_grid(a: Array, b: Array, setting: Setting) -> Array:
    """Each pair gets the one square grid that holds them both."""
    xp = setting.xp
    middle = (a[..., -2:-1] + b[..., -2:-1]) / 2
    size = xp.maximum(a[..., -1:], b[..., -1:]) + xp.abs(a[..., -2:-1] - middle).max(axis=2, keepdims=True) / _REACH
    first, second = (_drawn(((each[..., :-2] - middle) / size).reshape(-1, 2, POINTS), xp) for each in (a, b))
    return (first * second).sum(axis=1).reshape(middle.shape[:2])


def normalised(outlines: Outlines) -> Array:
    return _drawn(outlines.points, outlines.xp)


def levelled(outlines: Outlines) -> Array:
    """Drawn with the principal axis horizontal, and the half turn chosen by skew."""
    xp = outlines.xp
    axis = outlines.principal[1][:, :, -1]
    turned = xp.stack([axis, axis[:, ::-1] * xp.asarray([-1.0, 1.0])], axis=1) @ outlines.points
    skews = (turned * (turned * turned).sum(axis=1, keepdims=True)).mean(axis=2)
    leading = xp.where(xp.abs(skews[:, 0]) >= xp.abs(skews[:, 1]), skews[:, 0], skews[:, 1])
    return _drawn(turned * xp.where(leading < 0, -1.0, 1.0)[:, None, None], xp)


def best_quarter_turn(a: Array, b: Array, setting: Setting) -> Array:
    grids = b.reshape(*b.shape[:2], _CELLS, _CELLS)
    turns = setting.xp.stack([setting.xp.rot90(grids, k, (2, 3)).reshape(b.shape) for k in range(4)], axis=2)
    return dots(a[:, :, None], turns)[:, :, 0].max(axis=2)


def _polar_spectrum(outlines: Outlines) -> Array:
    """(paths, waves, rings): the log-polar raster's Fourier series round each ring. The radius has a floor."""
    xp = outlines.xp
    places = outlines.points[:, 0] + 1j * outlines.points[:, 1]
    radii = xp.sqrt(xp.abs(places) ** 2 + 0.2**2)
    rings = xp.exp(-0.5 * ((xp.log(radii)[..., None] - xp.asarray(_RINGS)) / (_RINGS[1] - _RINGS[0]) / 0.7) ** 2)
    waves = [xp.ones_like(places)]
    for _ in range(_SECTOR_WAVES):  # near the centre, where the angle means little, the waves fade
        waves.append(waves[-1] * places / radii)
    blur = np.exp(-0.5 * (np.arange(_SECTOR_WAVES + 1) * _SECTOR_BLUR) ** 2)[:, None]
    return (xp.stack(waves, axis=1) @ (rings + 0j)) * xp.asarray(blur)


def log_polar(outlines: Outlines) -> Array:
    spectrum = _polar_spectrum(outlines)
    spectrum[:, 0] -= spectrum[:, 0].mean(axis=1, keepdims=True)
    energy = (outlines.xp.abs(spectrum) ** 2).sum(axis=2)
    return spectrum / (outlines.xp.sqrt(2 * energy.sum(axis=1) - energy[:, 0]) + TINY)[:, None, None]


def best_circular_shift(a: Array, b: Array, setting: Setting) -> Array:
    """The top of the parabola through the best three of the turns that one inverse FFT tries."""
    xp = setting.xp
    # A complex product with a conjugate is two real ones.
    paths = xp.concatenate([a.real, a.imag], axis=3)
    targets = xp.stack([xp.concatenate([b.real, b.imag], axis=3), xp.concatenate([-b.imag, b.real], axis=3)], axis=3)
    waves = [dots(paths[:, :, wave, None], targets[:, :, wave])[:, :, 0] for wave in range(a.shape[2])]
    parts = xp.stack(waves, axis=2)
    products = parts[..., 0] + 1j * parts[..., 1]
    turns = xp.fft.irfft(products, _TURNS, axis=2) * _TURNS
    around = (turns.argmax(axis=2)[..., None] + xp.arange(-1, 2)) % _TURNS
    before, top, after = xp.take_along_axis(turns, around, 2).transpose(2, 0, 1)
    return top + (before - after) ** 2 / (8 * xp.maximum(2 * top - before - after, 1e-12))


def _magnitudes(spectrum: Array, xp: Any) -> Array:
    """Of the 2-D transform, given the one round the rings; the constant term is left out."""
    magnitudes = xp.abs(xp.fft.fft(spectrum, axis=2))
    return standardised(magnitudes.reshape(len(magnitudes), -1)[:, 1:])


def fourier_mellin(outlines: Outlines) -> Array:
    return _magnitudes(_polar_spectrum(outlines), outlines.xp)


def casasent(outlines: Outlines) -> Array:
    """The drawing's Fourier magnitude is worked out on the log-polar grid itself, so nothing is interpolated."""
    xp = outlines.xp
    angles = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
    waves = (_FREQUENCIES[:, None] * np.stack([np.cos(angles), np.sin(angles)])[:, None]).reshape(2, -1).T
    phases = (xp.asarray(waves) @ outlines.points).astype(np.float32)
    power = xp.cos(phases).sum(axis=2).astype(np.float64) ** 2 + xp.sin(phases).sum(axis=2).astype(np.float64) ** 2
    rings = xp.sqrt(power / POINTS**2 + 0.1**2).reshape(len(power), len(_FREQUENCIES), _DIRECTIONS)
    spectrum = xp.fft.rfft(rings, axis=2)[..., :8].transpose(0, 2, 1)
    spectrum[:, 0] *= 0.3  # every drawing's spectrum falls with frequency, which would swamp what tells them apart
    return _magnitudes(spectrum, xp)
