"""The two text formats that OpenSim takes: TRC for markers, and MOT for any channels."""

import math

import numpy as np

from gputraj.data.units import METRES, is_per_body, moment_length
from gputraj.io.writers.motion import Motion, as_text, cell


def trc_bytes(motion: Motion) -> bytes:
    markers = motion.markers()
    frames = len(motion.values)
    rate = f"{motion.rate:.12g}"
    settings = {
        "DataRate": rate,
        "CameraRate": rate,
        "NumFrames": str(frames),
        "NumMarkers": str(len(markers.names)),
        "Units": markers.unit,
        "OrigDataRate": rate,
        "OrigDataStartFrame": "1",
        "OrigNumFrames": str(frames),
    }
    header = [
        "PathFileType\t4\t(X/Y/Z)\tmean.trc",
        "\t".join(settings),
        "\t".join(settings.values()),
        "Frame#\tTime" + "".join(f"\t{cell(name)}\t\t" for name in markers.names),
        "\t" + "".join(f"\tX{number}\tY{number}\tZ{number}" for number in range(1, len(markers.names) + 1)),
        "",
    ]
    table = np.column_stack([np.arange(1, frames + 1), motion.times, markers.positions.reshape(frames, -1)])
    return as_text(header, table)


def _in_opensims_units(motion: Motion) -> Motion:
    """OpenSim takes lengths as metres and moments as newton metres, and a file has one unit for all its angles."""
    conversions = {unit: ("m", metres) for unit, metres in METRES.items()}
    for unit in motion.units:
        if length := moment_length(unit):
            conversions[unit] = ("Nm/kg" if is_per_body(unit) else "Nm", METRES[length])
    if "deg" in motion.units:
        conversions["rad"] = ("deg", math.degrees(1))
    units, gains = zip(*(conversions.get(unit, (unit, 1.0)) for unit in motion.units), strict=True)
    return motion._replace(values=motion.values * gains, units=units)


def mot_bytes(motion: Motion) -> bytes:
    motion = _in_opensims_units(motion)
    header = [
        "mean",
        "version=1",
        f"nRows={len(motion.values)}",
        f"nColumns={1 + len(motion.channels)}",
        f"inDegrees={'yes' if 'deg' in motion.units else 'no'}",
        # The format has no place for the other units. OpenSim passes over a setting that it does not know.
        "columnUnits=" + "|".join(cell(unit).replace("|", "/") for unit in ("s", *motion.units)),
        "endheader",
        "\t".join(["time", *map(cell, motion.channels)]),
    ]
    return as_text(header, np.column_stack([motion.times, motion.values]))
