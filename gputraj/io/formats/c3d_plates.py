"""A C3D file's force plates: from their channels to the ground's push on the body, along the lab's axes.

If the file names frames in which to zero the plates, and a plate is empty in them, its offset there is removed.
"""

from typing import NamedTuple

import numpy as np

from gputraj.data.recording import DERIVED, OTHER, Plate, Signal, point
from gputraj.data.units import METRES, moment_length, standard
from gputraj.io.formats.c3d_parameters import Parameters

# The types of plate, by what their channels hold.
_PRESSURE_CENTRE = 1  # Fx, Fy, Fz, the centre of pressure's x and y, and the free moment
_SIX_LOADS = 2  # Fx, Fy, Fz, Mx, My, Mz
_FOUR_SENSORS = 3  # eight forces, from a sensor near each corner
_VOLTAGES = 4  # six, which a calibration matrix turns into the loads
_WIDTHS = {_PRESSURE_CENTRE: 6, _SIX_LOADS: 6, _FOUR_SENSORS: 8, _VOLTAGES: 6}

_LEAST_LOAD = 20.0  # newtons; under less, noise decides where the centre of pressure is
_MOST_OFFSET = 50.0  # newtons; more than this is someone standing on the plate
_LONGEST_PLATE = 20.0  # metres


class Mounting(NamedTuple):
    """What the parameters say about one plate."""

    name: str
    type: int
    columns: np.ndarray  # of its analog channels
    corners: np.ndarray  # (4, 3), in the lab
    origin: np.ndarray  # from the sensors to the middle of the surface, in the plate's own axes
    calibration: np.ndarray
    unit: str  # of length

    @staticmethod
    def of(parameters: Parameters, number: int, channels: int) -> "Mounting":
        """Raises ValueError if the plate cannot be used."""
        types = parameters.numbers("FORCE_PLATFORM:TYPE")
        kind = int(types[number]) if number < len(types) else 0
        if kind not in _WIDTHS:
            raise ValueError(f"it is of type {kind}, and types 1 to 4 are known")
        listed = parameters.numbers("FORCE_PLATFORM:CHANNEL").astype(np.int64)
        first = number * parameters.rows("FORCE_PLATFORM:CHANNEL")
        columns = listed[first : first + _WIDTHS[kind]] - 1
        if len(columns) < _WIDTHS[kind] or columns.min() < 0 or columns.max() >= channels:
            raise ValueError("its analog channels are not in the file")
        corners = _own(parameters, "CORNERS", number, 12).reshape(4, 3)
        if not np.cross(corners[0] - corners[1], corners[0] - corners[3]).any():
            raise ValueError("the file does not say where its corners are")
        calibration = _own(parameters, "CAL_MATRIX", number, 36).reshape(6, 6)
        if kind == _VOLTAGES and not calibration.any():
            raise ValueError("its calibration matrix is missing")
        unit = standard(parameters.text("POINT:UNITS"))
        if unit not in METRES:
            unit = "mm" if np.ptp(corners, axis=0).max() > _LONGEST_PLATE else "m"
        return Mounting(
            f"FP{number + 1}", kind, columns, corners, _own(parameters, "ORIGIN", number, 3), calibration, unit
        )

    @property
    def holds_voltages(self) -> bool:
        return self.type == _VOLTAGES

    @property
    def axes(self) -> np.ndarray:
        """A row for each of the plate's own axes. The corners are numbered by its quadrants."""
        x = self.corners[0] - self.corners[1]
        z = np.cross(x, self.corners[0] - self.corners[3])
        axes = np.array([x, np.cross(z, x), z])
        return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _own(parameters: Parameters, name: str, number: int, size: int) -> np.ndarray:
    """One plate's share of a parameter; zeros if it is absent."""
    values = parameters.numbers(f"FORCE_PLATFORM:{name}")[number * size : (number + 1) * size]
    return np.nan_to_num(values.astype(np.float64)) if len(values) == size else np.zeros(size)


def _moment_gain(mounting: Mounting, force: np.ndarray, moment: np.ndarray, stated: str) -> float:
    """Moments should be in the points' unit of length. Their label is believed if it keeps the load on the plate."""
    length = moment_length(stated)
    if mounting.type != _SIX_LOADS or length in (None, mounting.unit):
        return 1.0
    gain = METRES[str(length)] / METRES[mounting.unit]
    hardest = np.abs(np.nan_to_num(force[:, 2])).argmax()
    reach = np.ptp(mounting.corners, axis=0).max() * abs(force[hardest, 2])
    return gain if gain * np.linalg.norm(moment[hardest]) < reach else 1.0


def _loads(mounting: Mounting, channels: np.ndarray, moment_unit: str) -> tuple[np.ndarray, np.ndarray]:
    """The force, and the moment about the middle of the surface, in the plate's own axes."""
    if mounting.type == _FOUR_SENSORS:
        x12, x34, y14, y23, z1, z2, z3, z4 = channels.T
        a, b, depth = np.abs(mounting.origin)
        force = np.column_stack([x12 + x34, y14 + y23, z1 + z2 + z3 + z4])
        moment = np.column_stack([b * (z1 + z2 - z3 - z4), a * (z2 + z3 - z1 - z4), b * (x34 - x12) + a * (y14 - y23)])
        return force, moment + np.cross(force, [0, 0, -depth])
    # The plate's z points down, so the surface is at a negative z. Many writers store the opposite vector.
    origin = -mounting.origin if mounting.origin[2] > 0 else mounting.origin
    if mounting.type == _VOLTAGES:
        channels = channels @ mounting.calibration
    force = channels[:, :3]
    if mounting.type == _PRESSURE_CENTRE:
        place = np.nan_to_num(channels[:, 3:] - origin) * [1, 1, 0]
        return force, np.cross(place, force) + channels[:, 5:] * [0, 0, 1]
    moment = channels[:, 3:] * _moment_gain(mounting, force, channels[:, 3:], moment_unit)
    return force, moment + np.cross(force, origin)


def calibrated(mounting: Mounting, channels: np.ndarray, moment_unit: str, baseline: slice) -> Plate:
    """`channels` are the plate's own. In the `baseline` samples it should be empty; its offset is taken from them."""
    force, moment = _loads(mounting, channels, moment_unit)
    if len(force[baseline]) and np.abs(force[baseline]).max() < _MOST_OFFSET:
        force = force - force[baseline].mean(axis=0)
        if mounting.type != _PRESSURE_CENTRE:
            moment = moment - moment[baseline].mean(axis=0)
    pressing = force[:, 2]
    is_loaded = np.abs(pressing) >= _LEAST_LOAD
    place = np.column_stack([-moment[:, 1], moment[:, 0], np.zeros(len(force))])
    place /= np.where(is_loaded, pressing, np.nan)[:, None]
    twist = moment[:, 2] - place[:, 0] * force[:, 1] + place[:, 1] * force[:, 0]
    twist[np.abs(pressing) < _LEAST_LOAD] = 0
    axes = mounting.axes
    metres = METRES[mounting.unit]
    name = mounting.name
    return Plate(
        force=point(name, force @ axes, "N", OTHER),
        moment=_spare(point(f"{name}_moment", moment @ axes * metres, "Nm", OTHER)),
        cop=_spare(point(f"{name}_cop", place @ axes + mounting.corners.mean(axis=0), mounting.unit, DERIVED)),
        torque=_spare(point(f"{name}_torque", np.outer(twist * metres, axes[2]), "Nm", OTHER)),
        load=pressing if np.nansum(pressing * pressing**2) > 0 else -pressing,
        corners=mounting.corners,
    )


def _spare(signal: Signal) -> Signal:
    return signal._replace(spare=True)
