"""Scorers that compare two paths point by point, in any dimension.

A comparison takes (..., paths, ...) descriptors whose leading axes broadcast: (n, 1) against (1, m) for all
pairs, or (n, 1) against (n, 1) for given pairs. A closed target is tried from every start and in both directions.
"""

from typing import Any, NamedTuple

import numpy as np

from gputraj.alignment.protocol import to_host
from gputraj.alignment.warping import FREE
from gputraj.backends.engine import Engine
from gputraj.data.trajectories import Trajectories
from gputraj.retrieval.pairwise import references_of
from gputraj.scoring.outlines import POINTS, TINY, Outlines, by_axis
from gputraj.scoring.products import Array, dots

_FLAT = 1e-8  # of the largest variance; a thinner direction is rounding


class Setting(NamedTuple):
    xp: Any
    backend: str
    closed: bool
    mirror: bool
    tangent: bool = False  # the sequences are directions or turns, which change sign when a path is run backward
    markers: int = 1  # they are all turned together


def _orders(count: int, setting: Setting) -> Array:
    """(variants, count): the orders in which a target's points are tried."""
    turns = np.arange(count)[:, None] + np.arange(count)
    return setting.xp.asarray(np.concatenate([turns, -turns]) % count if setting.closed else turns[:1])


def _cross(a: Array, b: Array, setting: Setting) -> Array:
    """(n, m, variants, axes, axes): the mean products of two sequences' coordinates."""
    variants = b[..., _orders(b.shape[3], setting)].transpose(0, 1, 3, 2, 4) / b.shape[3]
    if setting.tangent and setting.closed:
        variants[:, :, b.shape[3] :] *= -1
    paths = by_axis(a, setting.markers)
    axes, terms = paths.shape[2:]
    products = dots(paths, variants.reshape(*b.shape[:2], -1, terms))
    return products.reshape(*products.shape[:3], -1, axes).transpose(0, 1, 3, 2, 4)


def _fit(cross: Array, mirror: bool, xp: Any) -> Array:
    """The greatest trace under a rotation: the sum of the singular values, the last negated if it would mirror."""
    size = cross.shape[-1]
    if size == 1:
        return xp.abs(cross[..., 0, 0]) if mirror else cross[..., 0, 0]
    if size == 2:
        a, b, c, d = (cross[..., i, j] for i in range(2) for j in range(2))
        turned = (a + d) ** 2 + (b - c) ** 2
        return xp.sqrt(xp.maximum(turned, (a - d) ** 2 + (b + c) ** 2) if mirror else turned)
    if size == 3:
        return _fit_in_space([[xp.ascontiguousarray(cross[..., i, j]) for j in range(3)] for i in range(3)], mirror, xp)
    values = xp.linalg.svd(cross, compute_uv=False)
    if mirror:
        return values.sum(axis=-1)
    return values.sum(axis=-1) - xp.where(xp.linalg.det(cross) < 0, 2 * values[..., -1], 0)


def _fit_in_space(m: list[list[Array]], mirror: bool, xp: Any) -> Array:
    """In closed form, some twenty times quicker than an SVD: the largest singular value from the cubic, and the sum
    of the other two from the cofactors, which stay accurate for lines and planes."""
    cofactors = [
        [m[i - 2][j - 2] * m[i - 1][j - 1] - m[i - 2][j - 1] * m[i - 1][j - 2] for j in range(3)] for i in range(3)
    ]
    squares = sum(entry * entry for row in m for entry in row)
    pairs = sum(entry * entry for row in cofactors for entry in row)
    determinant = sum(m[0][j] * cofactors[0][j] for j in range(3))
    radius = xp.sqrt(xp.maximum(squares * squares - 3 * pairs, 0)) / 3
    cubic = squares * (2 * squares * squares - 9 * pairs) + 27 * determinant**2
    cosine = cubic / (54 * radius * radius * radius + TINY)
    top = squares / 3 + 2 * radius * xp.cos(xp.arccos(xp.clip(cosine, -1, 1)) / 3) + TINY
    product = (xp.abs(determinant) if mirror else determinant) / xp.sqrt(top)
    return xp.sqrt(top) + xp.sqrt(xp.maximum((pairs - product * product) / top + 2 * product, 0))


def points(outlines: Outlines) -> Array:
    return outlines.points


def tangents(outlines: Outlines, harmonics: float = 0) -> Array:
    """Unit directions of travel; they shrink to 0 where a path doubles back."""
    steps = outlines.steps(outlines.smoothed(harmonics) if harmonics else outlines.points)
    squares = (steps * steps).sum(axis=1, keepdims=True)
    units = steps / outlines.xp.sqrt(squares + 0.05 * squares.mean(axis=2, keepdims=True) + TINY)
    return units / outlines.xp.sqrt((units * units).sum(axis=1, keepdims=True).mean(axis=2, keepdims=True) + TINY)


def bends(outlines: Outlines) -> Array:
    """The root of the turn to the left at each point of a planar path, so that gentle bends count beside corners."""
    units = tangents(outlines, 8)
    ahead = outlines.steps(units)
    x, y = units[:, :1, : ahead.shape[2]], units[:, 1:, : ahead.shape[2]]
    turns = x * ahead[:, 1:] - y * ahead[:, :1]
    return 2 * turns / (turns * turns + 0.01**2) ** 0.25


def whitened(outlines: Outlines) -> Array:
    """Of unit total variance, shared equally among the directions in which the path has any."""
    xp = outlines.xp
    variances, axes = outlines.principal
    real = variances > _FLAT * variances[:, -1:]
    gains = real / xp.sqrt(variances * real.sum(axis=1, keepdims=True) + TINY)
    along_axes = axes.transpose(0, 2, 1) @ by_axis(outlines.points, outlines.markers)
    return (gains[..., None] * along_axes).reshape(outlines.points.shape)


def correlation(a: Array, b: Array, setting: Setting) -> Array:
    cross = _cross(a, b, setting)
    trace = cross[..., 0, 0]
    for axis in range(1, cross.shape[-1]):
        trace = trace + cross[..., axis, axis]
    return trace.max(axis=2)


def procrustes(a: Array, b: Array, setting: Setting) -> Array:
    return _fit(_cross(a, b, setting), setting.mirror, setting.xp).max(axis=2)


def canonical(a: Array, b: Array, setting: Setting) -> Array:
    return procrustes(a, b, setting._replace(mirror=True))


def _rotations(cross: Array, mirror: bool, xp: Any) -> Array:
    """The matrices that turn the first sequence onto the second."""
    if cross.shape[-1] == 1:
        return xp.where(mirror & (cross < 0), -1.0, 1.0)
    if cross.shape[-1] == 2:
        a, b, c, d = (cross[..., i, j] for i in range(2) for j in range(2))
        flip = xp.where(mirror & (a * d < b * c), -1.0, 1.0)
        angle = xp.arctan2(b - flip * c, a + flip * d)
        cosine, sine = xp.cos(angle), xp.sin(angle)
        return xp.stack([cosine, -flip * sine, sine, flip * cosine], axis=-1).reshape(cross.shape)
    left, _, right = xp.linalg.svd(cross)
    if not mirror:
        left[..., -1] *= xp.sign(xp.linalg.det(left @ right))[..., None]
    return (left @ right).transpose(0, 1, 3, 2)


def _turned(paths: Array, cross: Array, setting: Setting) -> Array:
    turned = _rotations(cross, setting.mirror, setting.xp) @ by_axis(paths, setting.markers)
    return turned.reshape(*turned.shape[:2], *paths.shape[2:])


def superpose(a: Array, b: Array, setting: Setting) -> Array:
    """(n, m, channels, points): each of `a` turned onto each target, its points in the target's order."""
    xp = setting.xp
    cross = _cross(a, b, setting)
    if not setting.closed:
        return _turned(a, cross[:, :, 0], setting)
    fits = _fit(cross, setting.mirror, xp)
    best = (fits >= fits.max(axis=2, keepdims=True) - 1e-11).argmax(axis=2)  # rounding must not settle a tie
    best_cross = xp.take_along_axis(cross, best[..., None, None, None], 2)[:, :, 0]
    turned = _turned(a, best_cross, setting)
    if setting.tangent:
        turned *= xp.where(best < POINTS, 1.0, -1.0)[..., None, None]
    order = xp.argsort(_orders(POINTS, setting), axis=1)[best]
    return xp.take_along_axis(turned, order[:, :, None], 3)


def _as_set(sequences: Array) -> Trajectories:
    """(n, m, channels, points) sequences as trajectories on the host, row by row."""
    n, m, channels, length = sequences.shape
    values = to_host(sequences)
    if 1 < channels <= 3:  # NumPy copies a channel at a time faster than it copies a transposed array so narrow
        samples = np.stack(list(np.moveaxis(values, 2, 0)), axis=-1)
    else:
        samples = np.ascontiguousarray(values.transpose(0, 1, 3, 2))
    return Trajectories.from_points(samples.reshape(-1, channels), np.full(n * m, length))


def warped_procrustes(a: Array, b: Array, setting: Setting) -> Array:
    """1 less the mean squared distance along the DTW path, halved so that it reads as a correlation does."""
    turned = superpose(a, b, setting)
    n, m, channels, length = turned.shape
    pairs = _as_set(turned)
    targets = _as_set(b)
    # With the origin held at 0, two batches' frames differ by a power of two, which changes no bit of a score.
    engine = Engine(setting.backend, "float64", n_jobs=1)
    frame = engine.frame(pairs, [targets], origin=np.zeros(channels))
    # The block is already in memory, perhaps on a cluster's worker, so it is aligned here and on one thread.
    aligner = engine.machine(channels, n * m * length**2).aligner(pairs, frame, 1)
    rows = np.arange(len(pairs))
    matching = aligner.match(aligner.assign(rows, labels=rows % len(targets), groups=len(targets)))
    costs = frame.squared(matching.costs(references_of(aligner, targets, FREE)))
    return setting.xp.asarray(1 - costs.reshape(n, m) / (2 * length))
