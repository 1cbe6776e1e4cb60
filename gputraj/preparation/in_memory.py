"""Filtering, differentiating, centring and scaling data that is already in memory."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gputraj.data.facing import Facing, point_columns, turned_alike
from gputraj.data.forms import TrajectoriesLike
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.io.inputs import as_data
from gputraj.preparation.settings import SCALES, Scale
from gputraj.preparation.signals import low_pass, normalised
from gputraj.support import checks

_BLOCK_VALUES = 2**20


def _apply(step: Callable[[np.ndarray], np.ndarray], points: np.ndarray, lengths: np.ndarray, rows: np.ndarray) -> None:
    """Change these trajectories in place. Those of one length go through the step together, as its columns."""
    starts = offsets_of(lengths)
    for length in np.unique(lengths[rows]):
        alike = rows[lengths[rows] == length]
        at_once = max(_BLOCK_VALUES // (length * points.shape[1]), 1)
        for first in range(0, len(alike), at_once):
            places = np.arange(length)[:, None] + starts[alike[first : first + at_once]]
            block = points[places]
            points[places] = step(block.reshape(length, -1)).reshape(block.shape)


def _filter(points: np.ndarray, data: Trajectories, cutoff: float) -> None:
    if np.isnan(data.durations).any():
        raise ValueError("lowpass is in hertz, so every trajectory needs a rate; give rate=, in samples a second")
    rates = data.meta["rate"].to_numpy(np.float64)
    for rate in np.unique(rates):
        _apply(partial(low_pass, cutoff=cutoff, rate=rate), points, data.lengths, np.flatnonzero(rates == rate))


def _slopes(values: np.ndarray) -> np.ndarray:
    return np.gradient(values, axis=0, edge_order=2 if len(values) > 2 else 1)


def _differentiate(points: np.ndarray, data: Trajectories, order: int) -> str:
    """In place. Gives the unit of time."""
    if data.lengths.min() <= order:
        row = data.lengths.argmin()
        raise ValueError(f"derivative={order} needs {order + 1} samples, but trajectory {row} has {data.lengths[row]}")
    untimed = np.isnan(data.durations)
    if untimed.any() and not untimed.all():
        raise ValueError(f"trajectory {untimed.argmax()} has no rate, though others do; give rate=")
    for _ in range(order):
        _apply(_slopes, points, data.lengths, np.arange(len(data)))
    if untimed.all():
        return "sample"
    rates = (data.lengths - 1) / data.durations
    points *= np.repeat(rates**order, data.lengths)[:, None]
    return "s"


def _per(unit: str, time: str, order: int) -> str:
    if not unit:
        return ""
    return f"{unit}/{time}" if order == 1 else f"{unit}/{time}^{order}"


def _turned(data: Trajectories) -> Trajectories:
    rows = np.arange(len(data))
    facing = Facing.of(data, rows, point_columns(data))
    if facing is None:
        raise ValueError(
            "turn needs channels that are all the x, y and z of three or more points, and bodies that stand alike "
            "with y or z up; read the files with a heading instead (heading=, up=)"
        )
    return turned_alike(data, [(rows, facing)])


def prepare(
    data: TrajectoriesLike,
    *,
    centre: bool = False,
    scale: Scale | None = None,
    lowpass: float | None = None,
    derivative: int = 0,
    rate: float | None = None,
    turn: bool = False,
) -> Trajectories:
    """Turn, filter, differentiate, centre and scale each trajectory, in that order. The data is left as it is.

    Parameters
    ----------
    data
        As in `average`. An archive is read into memory.
    centre, scale, lowpass
        As in `load`.
    derivative
        1 for velocities and 2 for accelerations, by central differences. They are per second, or per sample if there
        is no rate. A derivative magnifies noise, so measured data usually needs `lowpass` too.
    rate
        Samples a second, in place of the `rate` column of the metadata.
    turn
        Turn each body about the vertical, and move it, so that it faces and lies as the first does. The channels must
        be the x, y and z of three or more points, with y or z up.

    Returns
    -------
    Trajectories
        With the same lengths, channels and metadata.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.prepare([[1, 3], [0, 10, 0, 10]], scale="z")[1].ravel()
    array([-1.,  1., -1.,  1.])
    >>> gt.prepare([[0, 1, 4, 9]], derivative=1, rate=10)[0].ravel()
    array([ 0., 20., 40., 60.])
    """
    order = checks.whole("derivative", int(derivative) if isinstance(derivative, bool) else derivative, 0, 3)
    if scale is not None:
        checks.one_of("scale", scale, SCALES)
    given = as_data(data).load()
    if turn:
        given = _turned(given)
    if scale == "rms" and len(set(given.units)) > 1:
        raise ValueError('the channels are in different units, so they have no RMS radius; scale by "z"')
    source = given.load_samples()
    source.meta = given.meta.copy()
    if rate is not None:
        source.meta["rate"] = checks.number("rate", rate, 1e-12)

    points = source.points.astype(np.float64)
    units = source.units
    if lowpass is not None:
        _filter(points, source, checks.number("lowpass", lowpass, 1e-12))
    if order:
        time = _differentiate(points, source, order)
        units = tuple(_per(unit, time, order) for unit in units)
    if centre or scale:
        points = normalised(points, source.lengths, scale)
    points = points.astype(source.dtype, copy=False)

    prepared = Trajectories.from_points(points, source.lengths, source.channels, "" if scale else units)
    prepared.meta = source.meta
    prepared.dropped = given.dropped
    prepared.uncut = given.uncut
    if not (order or centre or scale):  # otherwise the channels are no longer the places of joints
        prepared.bones = given.bones
    return prepared
