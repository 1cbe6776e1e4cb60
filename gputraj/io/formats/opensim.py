"""OpenSim's MOT and STO tables. Most state only the angles' unit; lengths and loads are in SI."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gputraj.data.recording import Recording, from_columns
from gputraj.io.formats import Hints
from gputraj.io.formats.clocks import readings, with_gaps
from gputraj.io.formats.sheets import Sheet, separator_of

_PARTS = {"quaternion": "wxyz", "vec3": "xyz"}  # of the values that one cell holds, by the header's DataType

# By a column's name, in lower case; the first that fits.
_UNITS_BY_NAME = [
    (r"activation|excitation|control|emg|norm|fiber|tendon_length|reserve|residual|actuator|power|error|arm$", ""),
    (r"(_t|_p|[._]p\.|point[._]?)[xyz]$", "m"),
    (r"torque|moment|_m[xyz]$", "Nm"),
    (r"force|_f[xyz]$", "N"),
    (r"translation|length", "m"),
]
_BODY_POSITION = re.compile(r"_[XYZ]$")  # its orientation is _Ox, _Oy, _Oz
_ANGLE_NAME = re.compile(
    r"angle|flexion|extension|duction|rotation|tilt|bending|deviation|pro_sup|heading|_o[xyz]$|_r[xyz]$"
    r"|^(hip|knee|ankle|subtalar|mtp|pelvis|lumbar|trunk|neck|shoulder|arm|elbow|wrist)(_|$)"
)
# By the header's first line.
_NOT_MOTION = re.compile(
    r"force|activation|control|moment|torque|length|power|reaction|excitation|emg|error|muscle|fiber"
)
_COORDINATES = re.compile(r"coordinates|kinematics")
_PER_TIME = [(r"acceleration", "/s^2"), (r"speed|velocit", "/s")]


def _angle_unit(header: list[str]) -> str:
    """Only a line that starts so counts: the usual header also explains inDegrees in a sentence."""
    said = {}
    for line in header:
        if flag := re.match(r"\W*indegrees\W+(yes|no|true|false)\W*$", line, re.IGNORECASE):
            said["deg" if flag[1].lower() in ("yes", "true") else "rad"] = flag[0]
        elif sentence := re.match(r"\W*angles are in (deg|rad)\w*", line, re.IGNORECASE):
            said[sentence[1].lower()] = sentence[0]
    if len(said) > 1:
        first, second = (text.strip(' \t,;"') for text in said.values())
        raise ValueError(f"its header says both {first!r} and {second!r}; remove the line that is wrong")
    return next(iter(said), "")


def _unit(name: str, angle: str, title: str) -> str:
    """A file has its inDegrees line whatever it holds, so the angle's unit goes only to what is an angle."""
    per_time = next((ending for pattern, ending in _PER_TIME if re.search(pattern, title)), "")
    is_coordinate = name.endswith(("/value", "/speed"))
    if name.endswith(("/speed", "_u")):
        per_time = "/s"
    own = re.sub(r"/value$|/speed$|_u$", "", name).rpartition("/")[2]
    by_name = next((unit for pattern, unit in _UNITS_BY_NAME if re.search(pattern, own.lower())), None)
    if by_name is not None and by_name != "m":
        return by_name
    if _NOT_MOTION.search(title) and not is_coordinate:
        return "m" if re.search(r"_p[xyz]$", own) else ""
    if by_name or _BODY_POSITION.search(own):
        return "m" + per_time
    if name.startswith("/") and not is_coordinate:
        return ""
    is_angle = is_coordinate or angle == "deg" or _COORDINATES.search(title) or _ANGLE_NAME.search(own.lower())
    return angle + per_time if angle and is_angle else ""


def _stated_units(header: list[str], count: int) -> list[str]:
    """Files that gputraj exports list the unit of each column, time's first."""
    for line in header:
        key, _, listed = line.rstrip("\t,; ").partition("=")
        units = listed.split("|")[1:]
        if key == "columnUnits" and len(units) == count:
            return units
    return []


def _split_cells(sheet: Sheet, start: int) -> None:
    """Gives each number of cells such as `1,0,0,0` or `~[1,2,3]` a field of its own."""
    sheet.lines[start:] = [re.sub(r'[~\[\]"]', "", line).replace(",", sheet.separator) for line in sheet.lines[start:]]


def read_storage(path: Path, _: Hints) -> Recording:
    sheet = Sheet.of(path)
    end = sheet.find("endheader", 1000)
    header = sheet.lines[:end]
    settings = dict(re.findall(r"(?m)^\W*(\w+)[ \t=]+(\w+)", "\n".join(header).casefold()))
    start = end + 2
    if start > len(sheet.lines):
        raise ValueError("it ends within its header")
    sheet.separator = separator_of([sheet.lines[end + 1]])
    clock, *names = sheet.cells(end + 1)
    if clock.casefold() != "time":
        raise ValueError("its first column is not time")

    if parts := _PARTS.get(settings.get("datatype", "")):
        _split_cells(sheet, start)
        names = [f"{name}_{part}" for name in names for part in parts]
        units = [""] * len(names)
    else:
        angle = _angle_unit(header)
        title = header[0].casefold() if header and "=" not in header[0] else ""
        if re.search(r"\.(mot|sto)\b|[/\\]", title):  # a file's name says little about its content
            title = ""
        units = _stated_units(header, len(names)) or [_unit(name, angle, title) for name in names]

    table = sheet.numbers(start, len(sheet.lines), 1 + len(names))
    rows = settings.get("nrows", settings.get("datarows", ""))
    claimed = int(rows) if rows.isdecimal() else None
    sheet.require_whole(len(table), claimed)
    times = readings(pd.Series(table[:, 0]), "time")
    order = np.argsort(times, kind="stable")
    clocked = with_gaps(table[order, 1:], np.array([len(table)]), None, times[order])
    if claimed == len(table):
        claimed = len(clocked.values)
    signals = from_columns(names, clocked.values, units)
    return Recording(signals, clocked.rate, claimed_frames=claimed, start_time=float(times.min()))
