"""The units that inertial sensors' exports leave out."""

import re

import numpy as np

from gputraj.data.recording import folded
from gputraj.io.formats.columns import Table

_XSENS_UNITS = {
    r"(free)?acc[xyzenu]": "m/s²",
    r"mag[xyz]": "a.u.",  # about 1 in the Earth's field
    r"euler[xyz]|roll|pitch|yaw": "deg",
    r"dv\[\d]|velinc[xyz]": "m/s",
}
_DOT_UNITS = {r"gyr[xyz]": "deg/s", "sampletimefine": "us"}
_MT_UNITS = {r"gyr[xyz]": "rad/s"}
_DOT_CAPTION = re.compile(r"device ?tag|app ?version", re.IGNORECASE)
_MT_CAPTION = re.compile(r"//\s*(MT Manager|Firmware Version|Scenario|Filter Profile)", re.IGNORECASE)


def _known_units(table: Table, names: set[str]) -> dict[str, str]:
    """The two families of Xsens differ in their unit of turning, so that is only given where the caption tells."""
    if "packetcounter" in names and _DOT_CAPTION.search(table.caption):
        return _XSENS_UNITS | _DOT_UNITS
    if _MT_CAPTION.search(table.caption):
        return _XSENS_UNITS | _MT_UNITS
    return _XSENS_UNITS if "sampletimefine" in names else {}


def add_known_units(table: Table) -> None:
    """To the columns that state none."""
    names = {name: folded(name) for name in table.columns if not table.units[name]}
    for pattern, unit in _known_units(table, set(names.values())).items():
        table.units |= {name: unit for name, plain in names.items() if re.fullmatch(pattern, plain)}
    eulers = [name for name, plain in names.items() if re.fullmatch("euler[xyz]", plain) and not table.units[name]]
    columns = [table.columns[name] for name in eulers]
    if any(column.dtype.kind == "f" and 2 * np.pi < column.abs().max() <= 360 for column in columns):
        table.units |= dict.fromkeys(eulers, "deg")
