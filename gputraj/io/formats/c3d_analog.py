"""A C3D file's analog channels, in their physical units."""

import numpy as np

from gputraj.data.recording import Analog, Signal
from gputraj.data.units import standard
from gputraj.io.formats.c3d_parameters import Parameters
from gputraj.io.formats.c3d_plates import Mounting, calibrated


def _for_each_channel(parameters: Parameters, name: str, channels: int, default: float) -> np.ndarray:
    """A list of over 255 entries goes on in NAME2."""
    stated = np.concatenate([parameters.numbers(f"ANALOG:{name}"), parameters.numbers(f"ANALOG:{name}2")])[:channels]
    return np.append(stated, np.full(channels - len(stated), default))


def _scaled(cells: np.ndarray, are_floats: bool, channels: int, parameters: Parameters) -> np.ndarray:
    """(samples, channels)."""
    encoding = parameters.encoding
    cells = np.ascontiguousarray(cells)
    is_unsigned = parameters.text("ANALOG:FORMAT").upper() == "UNSIGNED"
    if are_floats:
        stored = encoding.floats(cells)
    elif is_unsigned:
        stored = cells.view(encoding.integer).astype(np.uint16)
    else:
        stored = cells.view(encoding.integer)
    offsets = _for_each_channel(parameters, "OFFSET", channels, 0)
    if not is_unsigned:
        offsets[offsets >= 2**15] -= 2**16
    scales = _for_each_channel(parameters, "SCALE", channels, 1) * parameters.number("ANALOG:GEN_SCALE", 1)
    with np.errstate(invalid="ignore"):
        values = (stored.reshape(-1, channels) - offsets) * scales
    values[np.isinf(values)] = np.nan
    return values


def _baseline(parameters: Parameters, subframes: int) -> slice:
    """The samples in which, by the file's word, nobody is on the plates."""
    frames = np.nan_to_num(parameters.numbers("FORCE_PLATFORM:ZERO")).astype(np.int64)
    if len(frames) != 2:
        return slice(0)
    return slice(max(frames[0] - 1, 0) * subframes, max(frames[1], 0) * subframes)


def read_analog(cells: np.ndarray, are_floats: bool, parameters: Parameters) -> Analog:
    """`cells` has a row for each frame, with the bytes of its analog samples."""
    in_frame = cells.shape[1] // (4 if are_floats else 2)
    channels = int(parameters.number("ANALOG:USED"))
    if not in_frame or channels < 1:
        return Analog()
    subframes, rest = divmod(in_frame, channels)
    if rest:
        return Analog(notes=(f"a frame's {in_frame} analog samples do not fit its {channels} analog channels",))
    values = _scaled(cells, are_floats, channels, parameters)
    labels = dict(enumerate(parameters.texts("ANALOG:LABELS")))
    units = dict(enumerate(parameters.texts("ANALOG:UNITS")))

    plates = []
    notes = []
    of_plates: set[int] = set()
    for number in range(min(int(parameters.number("FORCE_PLATFORM:USED")), channels)):
        try:
            mounting = Mounting.of(parameters, number, channels)
        except ValueError as error:
            notes.append(f"the force plate FP{number + 1} is not read, since {error}")
            continue
        moment_unit = units.get(mounting.columns[3], "")
        plates.append(calibrated(mounting, values[:, mounting.columns], moment_unit, _baseline(parameters, subframes)))
        of_plates.update(mounting.columns)
        if mounting.holds_voltages:  # though they are often labelled with the units that calibration will give them
            units |= dict.fromkeys(mounting.columns, "V")

    signals = [signal for plate in plates for signal in plate.signals]
    for column in range(channels):
        name = labels.get(column) or f"analog{column + 1}"
        unit = standard(units.get(column, ""))
        signals.append(Signal(name, values[:, column : column + 1], (name,), unit, spare=column in of_plates))
    return Analog(tuple(signals), subframes, tuple(plates), tuple(notes))
