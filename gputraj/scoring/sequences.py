"""Scorers that compare two paths point by point, in any dimension.

A comparison takes (..., paths, ...) descriptors whose leading axes broadcast: (n, 1) against (1, m) for all
pairs, or (n, 1) against (n, 1) for given pairs. A closed target is tried from every start and in both directions.
"""

from typing import Any, NamedTuple

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.protocol import to_host
from gputraj.backends.choice import describe_machine
from gputraj.data.trajectories import Bounds, Trajectories
from gputraj.scoring.outlines import POINTS, TINY, Array, Outlines

_FLAT = 1e-8  # of the largest variance; a thinner direction is rounding
_UNIT = 2.0**20


class Setting(NamedTuple):
    xp: Any
    backend: str
    closed: bool
    mirror: bool
    tangent: bool = False  # the sequences are directions or turns, which change sign when a path is run backward


def dots(a: Array, b: Array) -> Array:
    """(n, m, i, j): the products of (n, 1, i, k) and (1 or n, m, j, k) along k, as one matrix product if it can be."""
    if len(b) > 1:
        return a @ b.transpose(0, 1, 3, 2)
    flat = a.reshape(-1, a.shape[3]) @ b.reshape(-1, b.shape[3]).T
    return flat.reshape(len(a), a.shape[2], b.shape[1], b.shape[2]).transpose(0, 2, 1, 3)


def _orders(count: int, setting: Setting) -> Array:
    """(variants, count): the orders in which a target's points are tried."""
    turns = np.arange(count)[:, None] + np.arange(count)
    return setting.xp.asarray(np.concatenate([turns, -turns]) % count if setting.closed else turns[:1])


def _cross(a: Array, b: Array, setting: Setting) -> Array:
    """(n, m, variants, channels, channels): the mean products of two sequences' channels."""
    variants = b[..., _orders(b.shape[3], setting)].transpose(0, 1, 3, 2, 4) / b.shape[3]
    if setting.tangent and setting.closed:
        variants[:, :, b.shape[3] :] *= -1
    products = dots(a, variants.reshape(*b.shape[:2], -1, b.shape[3]))
    return products.reshape(*products.shape[:3], -1, b.shape[2]).transpose(0, 1, 3, 2, 4)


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
    return values.sum(axis=-1) - (0 if mirror else 2 * values[..., -1] * (xp.linalg.det(cross) < 0))


def _fit_in_space(m: list[list[Array]], mirror: bool, xp: Any) -> Array:
    """In closed form, some twenty times quicker than an SVD: the largest singular value from the cubic, and the sum
    of the other two from the cofactors, which stay accurate for lines and planes."""
    cofactors = [
        [m[i - 2][j - 2] * m[i - 1][j - 1] - m[i - 2][j - 1] * m[i - 1][j - 2] for j in range(3)] for i in range(3)
    ]
    squares, pairs = (sum(entry * entry for row in matrix for entry in row) for matrix in (m, cofactors))
    determinant = sum(m[0][j] * cofactors[0][j] for j in range(3))
    radius = xp.sqrt(xp.maximum(squares * squares - 3 * pairs, 0)) / 3
    cosine = (squares * (2 * squares * squares - 9 * pairs) + 27 * determinant**2) / (
        54 * radius * radius * radius + TINY
    )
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
    xp, (variances, axes) = outlines.xp, outlines.principal
    real = variances > _FLAT * variances[:, -1:]
    gains = real / xp.sqrt(variances * real.sum(axis=1, keepdims=True) + TINY)
    return gains[..., None] * (axes.transpose(0, 2, 1) @ outlines.points)


def correlation(a: Array, b: Array, setting: Setting) -> Array:
    return setting.xp.einsum("nmvcc->nmv", _cross(a, b, setting)).max(axis=2)


def procrustes(a: Array, b: Array, setting: Setting) -> Array:
    return _fit(_cross(a, b, setting), setting.mirror, setting.xp).max(axis=2)


def canonical(a: Array, b: Array, setting: Setting) -> Array:
    return procrustes(a, b, setting._replace(mirror=True))


def _rotations(cross: Array, mirror: bool, xp: Any) -> Array:
    """The matrices that turn the first sequence onto the second."""
    if cross.shape[-1] == 1:
        return 1 - 2.0 * (mirror & (cross < 0))
    if cross.shape[-1] == 2:
        a, b, c, d = (cross[..., i, j] for i in range(2) for j in range(2))
        flip = 1 - 2.0 * (mirror & (a * d < b * c))
        angle = xp.arctan2(b - flip * c, a + flip * d)
        cosine, sine = xp.cos(angle), xp.sin(angle)
        return xp.stack([cosine, -flip * sine, sine, flip * cosine], axis=-1).reshape(cross.shape)
    left, _, right = xp.linalg.svd(cross)
    if not mirror:
        left[..., -1] *= xp.sign(xp.linalg.det(left @ right))[..., None]
    return (left @ right).transpose(0, 1, 3, 2)


def superpose(a: Array, b: Array, setting: Setting) -> Array:
    """(n, m, channels, points): each of `a` turned onto each target, its points in the target's order."""
    xp, cross = setting.xp, _cross(a, b, setting)
    if not setting.closed:
        return _rotations(cross[:, :, 0], setting.mirror, xp) @ a
    fits = _fit(cross, setting.mirror, xp)
    best = (fits >= fits.max(axis=2, keepdims=True) - 1e-11).argmax(axis=2)  # rounding must not settle a tie
    turned = _rotations(xp.take_along_axis(cross, best[..., None, None, None], 2)[:, :, 0], setting.mirror, xp) @ a
    if setting.tangent:
        turned *= xp.where(best < POINTS, 1.0, -1.0)[..., None, None]
    return xp.take_along_axis(turned, xp.argsort(_orders(POINTS, setting), axis=1)[best][:, :, None], 3)


def warped_procrustes(a: Array, b: Array, setting: Setting) -> Array:
    """1 less the mean squared distance along the DTW path, halved so that it reads as a correlation does."""
    turned, targets = to_host(superpose(a, b, setting).transpose(0, 1, 3, 2)), to_host(b)
    (n, m, length, channels), count = turned.shape, targets.shape[0] * targets.shape[1]
    # A fixed frame, so that no score depends on its batch. No point lies farther out than the root of POINTS.
    edge = np.broadcast_to(np.sqrt(POINTS), (n * m, channels))
    pairs = Trajectories.from_points(
        turned.reshape(-1, channels), np.full(n * m, length), bounds=Bounds(-edge + 0, edge + 0, np.zeros(n * m))
    )
    frame = Frame(np.zeros(channels), _UNIT, np.dtype(np.float64))
    aligner = describe_machine(setting.backend, channels, 1, None).aligner(pairs, frame, 1)
    nodes = frame.enter(targets.transpose(0, 1, 3, 2).reshape(-1, channels))
    matching = aligner.match(aligner.assign(np.arange(n * m), np.arange(n * m) % count, None, count))
    costs = matching.costs(aligner.references(nodes, Layout.of([Shape(length)], count)))
    return setting.xp.asarray(1 - frame.squared(costs).reshape(n, m) / (2 * length))
