"""A walk whose every answer is known, written as a gait lab's C3D file: markers, two force plates and EMG.

The walker goes along x at 1 m/s with z up, on a long plate under each foot: FP1 on the right and FP2 on the left. The
right foot strikes at 0.5 s and each second after that, the left half a second later, and a stance lasts 0.6 s.
"""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

RATE = 100
SUBFRAMES = 10
SECONDS = 4
MASS = 60
STANCE = 0.6
FIRST_STRIKES = {"R": 0.5, "L": 0.0}
OUTWARD = {"R": -1, "L": 1}
PLATE_AXES = np.array([[1, 0, 0], [0, -1, 0], [0, 0, -1]])  # a plate's own z points down
DEPTH = 40  # mm, of the sensors under the surface


def _steps(time, side):
    """The number of each step, and the seconds since its strike."""
    return np.divmod(time - FIRST_STRIKES[side], 1)


def heel(time, side):
    """In mm. It rises fastest at foot off, and falls fastest at the strike."""
    number, phase = _steps(time, side)
    swung = np.clip((phase - STANCE) / (1 - STANCE), 0, 1)
    x = number + FIRST_STRIKES[side] + 0.2 + swung**2 * (3 - 2 * swung)
    lifted = np.tanh((phase - STANCE) / 0.04) - np.tanh((phase - 1) / 0.04) + 1 - np.tanh(phase / 0.04)
    return 1000 * np.column_stack([x, np.full(len(time), 0.1 * OUTWARD[side]), 0.02 + 0.04 * lifted])


def force(time, side):
    """In N: braking and then pushing off, inward, and up by the body's weight on the whole."""
    share = np.minimum(_steps(time, side)[1] / STANCE, 1)
    arch = np.sin(np.pi * share)
    up = MASS * 9.81 * np.pi / (4 * STANCE) * arch
    return np.column_stack([-100 * np.sin(2 * np.pi * share), -40 * OUTWARD[side] * arch, up])


def pressure_centre(time, side):
    """In mm: it rolls from the heel to the toe."""
    return heel(time, side) * [1, 1, 0] + np.outer(_steps(time, side)[1] / STANCE, [200, 0, 0])


def torque(time, side):
    """In Nmm, about z. The two sides twist opposite ways."""
    return force(time, side)[:, 2] * 5 * OUTWARD[side]


def activity(time, side):
    """The true envelope, in V."""
    return 0.1 + 0.1 * np.sin(2 * np.pi * _steps(time, side)[1]) ** 2


def _middle(side):
    return np.array([2500, 250 * OUTWARD[side], 0])


def _channels(time, side, plate_type):
    """What a plate of this type records, with its ORIGIN and its calibration matrix."""
    pushed = force(time, side) @ PLATE_AXES
    place = (pressure_centre(time, side) - _middle(side)) @ PLATE_AXES
    twist = np.outer(torque(time, side), [0, 0, -1])
    moment = np.cross(np.add(place, [0, 0, -DEPTH]), pushed) + twist
    loads = np.hstack([pushed, moment])
    calibration = np.diag([500, 500, 1000, 8e5, 2e5, 4e5]) + np.triu(np.full((6, 6), 20), 1)
    if plate_type == 1:
        return np.hstack([pushed, place[:, :2], twist[:, 2:]]), [0, 0, -DEPTH], calibration
    if plate_type == 3:
        a, b = 2000, 200
        sensors = np.array([[a, b, 0], [-a, b, 0], [-a, -b, 0], [a, -b, 0]])
        places = sensors[[0, 2, 0, 1, 0, 1, 2, 3]]
        directions = np.eye(3)[[0, 0, 1, 1, 2, 2, 2, 2]]
        return (
            loads @ np.linalg.pinv(np.hstack([directions, np.cross(places, directions)])),
            [a, b, -DEPTH],
            calibration,
        )
    return np.linalg.solve(calibration, loads.T).T if plate_type == 4 else loads, [0, 0, -DEPTH], calibration


def _points(turned):
    time = np.arange(SECONDS * RATE) / RATE
    points = {"SACR": np.column_stack([1000 * time, 0 * time, 950 - 20 * np.cos(4 * np.pi * (time - 0.05))])}
    for side in "RL":
        points[f"{side}HEE"] = heel(time, side)
        points[f"{side}TOE"] = np.add(heel(time, side), [200, 0, 0])
        # As Plug-in Gait writes it: per kg, and missing outside the contact and in a frame or two at its edges.
        ground = force(time, side) / MASS
        points[f"{side}GroundReactionForce"] = np.where(ground[:, 2:] > 1, ground, np.nan)
    points = {name: turned(values) for name, values in points.items()}
    for side in "RL":
        wave = np.sin(2 * np.pi * _steps(time, side)[1])
        points[f"{side}KneeAngles"] = np.outer(wave, [30, 5, 10])
        points[f"{side}KneeMoment"] = np.outer(wave, [500, 200, 100])
        points[f"{side}KneeForce"] = np.outer(wave, [2, OUTWARD[side], -8])
    return points


def write_walk(path, turn=0, plate_type=2, events=True, rename=None, change=None, parameters=None, with_points=True):
    """`turn` rotates the whole lab about z, in degrees. `change(channels, time)` may alter the analog channels."""
    turned = Rotation.from_euler("z", turn, degrees=True).apply
    time = np.arange(SECONDS * RATE * SUBFRAMES) / (RATE * SUBFRAMES)
    channels = {}
    corners = []
    for number, side in enumerate("RL", 1):
        values, origin, calibration = _channels(time, side, plate_type)
        channels |= {f"P{number}C{k}": column for k, column in enumerate(values.T)}
        quadrants = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])
        corners.append(turned(_middle(side) + quadrants * [3500, 250, 0] @ PLATE_AXES))
    width = len(channels) // 2
    for side in "RL":  # with an offset, and a cable that swings
        burst = activity(time, side) * np.pi / 2 * np.sin(2 * np.pi * 133 * time)
        channels[f"{side} Gast"] = burst + 0.5 + 0.2 * np.sin(2 * np.pi * time)
    channels["Goniometer"] = np.sin(2 * np.pi * 2 * time) + 0.5 * np.sin(2 * np.pi * 97 * time)
    if change:
        change(channels, time)

    points = _points(turned) if with_points else {}
    file = pytest.importorskip("ezc3d").c3d()
    file["parameters"]["POINT"]["RATE"]["value"] = [RATE]
    file["parameters"]["POINT"]["UNITS"]["value"] = ["mm"]
    file["parameters"]["POINT"]["LABELS"]["value"] = [(rename or {}).get(name, name) for name in points]
    file["parameters"]["ANALOG"]["RATE"]["value"] = [RATE * SUBFRAMES]
    file["parameters"]["ANALOG"]["LABELS"]["value"] = list(channels)
    file["parameters"]["ANALOG"]["UNITS"]["value"] = ["V"] * len(channels)
    places = np.reshape(list(points.values()), (len(points), SECONDS * RATE, 3)).transpose(2, 0, 1)
    file["data"]["points"] = np.concatenate([places, np.ones_like(places[:1])])
    file["data"]["analogs"] = np.array([list(channels.values())])
    stated = {
        "PROCESSING:Bodymass": float(MASS),
        "POINT:ANGLES": ["RKneeAngles", "LKneeAngles"],
        "POINT:MOMENTS": ["RKneeMoment", "LKneeMoment"],
        "POINT:FORCES": [f"{side}{name}Force" for side in "RL" for name in ("Knee", "GroundReaction")],
        "FORCE_PLATFORM:USED": 2,
        "FORCE_PLATFORM:TYPE": [plate_type] * 2,
        "FORCE_PLATFORM:CORNERS": np.transpose(corners),
        "FORCE_PLATFORM:ORIGIN": np.transpose([origin] * 2).astype(float),
        "FORCE_PLATFORM:CHANNEL": np.arange(1, 2 * width + 1).reshape(2, width).T,
        "FORCE_PLATFORM:CAL_MATRIX": np.dstack([calibration] * 2),
    }
    for name, value in (stated | (parameters or {})).items():
        group, name = name.split(":")
        if group == "FORCE_PLATFORM":
            file["parameters"][group][name]["value"] = np.atleast_1d(value)
        else:
            file.add_parameter(group, name, value)
    if events:
        for context, first in (("Right", 0.5), ("Left", 1.0)):
            for strike in np.arange(first, SECONDS):
                file.add_event([0, strike], context, "Foot Strike")
                file.add_event([0, strike + STANCE], context, "Foot Off")
    file.write(str(path))
    return path
