"""Small recordings, written as their makers' programs would."""

import struct

import numpy as np
import pytest


def write_c3d(path, markers, unit="m", rate=100, first=1, events=(), parameters=()):
    """`events` are (context, label, minutes, seconds); `parameters` are (group, name, value)."""
    markers = list(markers.items() if isinstance(markers, dict) else markers)
    file = pytest.importorskip("ezc3d").c3d()
    point = file["parameters"]["POINT"]
    point["RATE"]["value"] = [rate]
    point["UNITS"]["value"] = [unit]
    point["LABELS"]["value"] = [name for name, _ in markers]
    values = np.array([values for _, values in markers]).transpose(2, 0, 1)
    file["data"]["points"] = np.concatenate([values, np.ones_like(values[:1])])
    file["header"]["points"]["first_frame"] = first - 1
    for context, label, minutes, seconds in events:
        file.add_event([minutes, seconds], context, label)
    for parameter in parameters:
        file.add_parameter(*parameter)
    file.write(str(path))
    return path


def _record(group, name, body):
    return struct.pack("bb", len(name), group) + name.encode() + struct.pack("<H", len(body) + 3) + body + b"\0"


def raw_c3d(point, analogs=0, header_analogs=None, last=None, parameters=None):
    """The bytes of one point at 100 Hz, with a header and parameters (such as "POINT:USED") that may be wrong."""
    section = bytes([1, 0x50, 1, 84])
    groups = {}
    for full_name, value in (parameters or {}).items():
        group, name = full_name.split(":")
        if group not in groups:
            groups[group] = len(groups) + 1
            section += _record(-groups[group], group, b"")
        values = np.array(value, "<f4" if isinstance(value, float) else "<u2")
        section += _record(groups[group], name, bytes([values.itemsize, values.ndim, *values.shape]) + values.tobytes())
    counts = (1, analogs if header_analogs is None else header_analogs, 1, last or len(point), 0)
    header = struct.pack("<BB5HfHHf", 2, 0x50, *counts, -1, 3, 1, 100)
    frames = np.hstack([point, np.zeros((len(point), 1)), np.full((len(point), analogs), -7)]).astype("<f4").tobytes()
    return header.ljust(512, b"\0") + section.ljust(512, b"\0") + frames + bytes(-len(frames) % 512)


def strikes(cycles=6):
    return [
        (side, "Foot Strike", 0, start + k)
        for side, start in (("Right", 0.25), ("Left", 0.75))
        for k in range(cycles + (side == "Right"))
    ]


def rows(values, separator=",", leading=lambda k: []):
    return "".join(
        separator.join([*map(str, leading(k)), *("" if np.isnan(v) else repr(float(v)) for v in row)]) + "\n"
        for k, row in enumerate(values)
    )


def trc(values, names, claimed=None, rate=60):
    return (
        "PathFileType\t4\t(X/Y/Z)\ttrial.trc\n"
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\n"
        f"{rate}\t{rate}\t{claimed or len(values)}\t{len(names)}\tmm\n"
        "Frame#\tTime\t" + "".join(f"{name}\t\t\t" for name in names) + "\n"
        "\t\t" + "\t".join(f"{axis}{k + 1}" for k in range(len(names)) for axis in "XYZ") + "\n\n"
    ) + rows(values, "\t", lambda k: [k + 1, f"{k / rate:.3f}"])


def mot(values):
    titles = "time\tknee\tpelvis_tx\thip\tankle\tlumbar\tmtp"
    return f"Coordinates\nnRows={len(values)}\ninDegrees=yes\nendheader\n{titles}\n" + rows(
        values, "\t", lambda k: [k / 50]
    )


def vicon(values):
    header = "Trajectories\n100\n,,Ann:RHEE,,,Ann:RTOE,,\nFrame,Sub Frame,X,Y,Z,X,Y,Z\n,,mm,mm,mm,mm,mm,mm\n"
    events = "Events\n100\nSubject,Context,Name,Time (s),Description\nAnn,Right,Foot Strike,0.12,\n\n"
    return events + header + rows(values, ",", lambda k: [k + 11, 0])


def motive(values):
    return (
        f"Format Version,1.23,Export Frame Rate,120,Total Exported Frames,{len(values)},Length Units,Meters\n\n"
        ",Type" + ",Marker" * 6 + "\n,Name" + ",RHEE" * 3 + ",RTOE" * 3 + "\n,ID" + ",1" * 3 + ",2" * 3 + "\n"
        "," + ",Position" * 6 + "\nFrame,Time (Seconds),X,Y,Z,X,Y,Z\n"
    ) + rows(values, ",", lambda k: [k, k / 120])


def qualisys(values):
    return (
        f"NO_OF_FRAMES\t{len(values)}\nNO_OF_MARKERS\t2\nFREQUENCY\t200\nDATA_INCLUDED\t3D\nMARKER_NAMES\tRHEE\tRTOE\n"
        + rows(values, "\t")
    )


def bvh(motion, root="Zrotation Xrotation Yrotation", inner="3 Xrotation Yrotation Zrotation"):
    return (
        f"HIERARCHY\nROOT Hips\n{{\nOFFSET 0 0 0\nCHANNELS 6 Xposition Yposition Zposition {root}\n"
        f"JOINT Knee\n{{\nOFFSET 0 -2 0\nCHANNELS {inner}\nEnd Site\n{{\nOFFSET 1 0 0\n}}\n}}\n}}\n"
        f"MOTION\nFrames: {len(motion)}\nFrame Time: 0.033333\n"
    ) + rows(motion, " ")


def long_table(arrays, **columns):
    import pandas as pd

    parts = [
        pd.DataFrame(
            {
                "id": k,
                **{name: values[k] for name, values in columns.items()},
                "time": np.arange(len(a)) / 100,
                **dict(zip("xyz", a.T, strict=False)),
            }
        )
        for k, a in enumerate(arrays)
    ]
    return pd.concat(parts, ignore_index=True)
