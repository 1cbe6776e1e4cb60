"""Studies and files of any size: multiplied from real recordings if GPUTRAJ_DATA names their folder, else made up."""

import os
import runpy
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.io import savemat
from studies import study

import gputraj as gt

REAL = Path(os.environ["GPUTRAJ_DATA"]).absolute() if "GPUTRAJ_DATA" in os.environ else None
_FRAMES = 1000  # of a made-up recording, at 100 Hz
_SEGMENTS = 20


@cache
def _angles() -> gt.Trajectories:
    return gt.load(REAL / "cycles/walking_angles.parquet") if REAL else study([12])


@cache
def _strides() -> gt.Trajectories:
    if REAL:
        runs = REAL / "running/*T[34]5.c3d"  # in the slowest run, two markers of a foot have each other's label
        return gt.load(runs, cut="peak:R.Heel.Top.y", relative_to=["R.ASIS", "L.ASIS"])
    channels = [f"M{marker}.{axis}" for marker in range(33) for axis in "xyz"]
    mixing = np.random.default_rng(0).normal(0, 0.002, (9, len(channels)))
    return gt.Trajectories([cycle @ mixing for cycle in _angles()], channels=channels, units="m")


def _multiplied(source: gt.Trajectories, people: int, each: int) -> gt.Trajectories:
    """Each person has an offset of their own, and each cycle its own size and noise."""
    random = np.random.default_rng(people)
    spread = source.points.std(axis=0)
    cycles = []
    for _ in range(people):
        offset = random.normal(0, 0.1 * spread)
        for row in random.integers(len(source), size=each):
            noise = random.normal(0, 0.005 * spread, source[row].shape)
            cycles.append(source[row] * random.normal(1, 0.02) + offset + noise)
    persons = np.repeat(np.arange(people), each)
    meta = {"subject": [f"P{person}" for person in persons], "group": np.where(persons % 2, "b", "a")}
    return gt.Trajectories(cycles, meta, channels=source.channels, units=source.units, rate=100)


def angles(people: int, each: int) -> gt.Trajectories:
    """Gait cycles of nine joint angles, of people in two groups."""
    return _multiplied(_angles(), people, each)


def bodies(people: int, each: int) -> gt.Trajectories:
    """Strides of over 30 markers, a tenth as many as `angles` has cycles."""
    return _multiplied(_strides(), people, max(each // 10, 1))


def takes(people: int, each: int) -> gt.Trajectories:
    """An uncut recording of each person."""
    cycles = angles(people, each)
    joined = [cycles[first : first + each].points for first in range(0, len(cycles), each)]
    return gt.Trajectories(joined, channels=cycles.channels, units=cycles.units, rate=100)


def _markers() -> pd.DataFrame:
    time = np.arange(_FRAMES) / 100
    waves = np.sin(2 * np.pi * time[:, None] + np.arange(3 * _SEGMENTS))
    noise = np.random.default_rng(0).normal(0, 0.001, waves.shape)
    columns = [f"M{marker}_{axis}" for marker in range(_SEGMENTS) for axis in "xyz"]
    return pd.DataFrame(waves + noise, pd.Index(time, name="time"), columns).round(5)


def _write_exported(path: Path) -> None:
    markers = _markers()
    data = gt.Trajectories([markers.to_numpy()], channels=list(markers), units="m", rate=100)
    gt.average(data, "linear", _FRAMES).export(path)


def _write_bvh(path: Path) -> None:
    turns = "Zrotation Xrotation Yrotation"
    lines = ["HIERARCHY", "ROOT J0", "{", "OFFSET 0 0 0", f"CHANNELS 6 Xposition Yposition Zposition {turns}"]
    for joint in range(1, _SEGMENTS - 1):
        lines += [f"JOINT J{joint}", "{", "OFFSET 0 10 0", f"CHANNELS 3 {turns}"]
    lines += ["}"] * (_SEGMENTS - 1)
    lines += ["MOTION", f"Frames: {_FRAMES}", "Frame Time: 0.01"]
    np.savetxt(path, 10 * _markers(), "%.4f", header="\n".join(lines), comments="")


def _write_tracked(path: Path) -> None:
    table = _markers().rename(columns=lambda name: name.replace("_z", "_likelihood"))
    table.iloc[:, 2::3] = 0.99
    table.to_csv(path)


class Files(NamedTuple):
    """A kind of recording, and how it is prepared."""

    title: str
    real: str  # its place among the real recordings
    make_up: Callable[[Path], object] | None  # writes a stand-in
    options: dict[str, Any] = {}  # noqa: RUF012

    def copies(self, folder: Path, count: int) -> None:
        folder.mkdir()
        first = folder / Path(self.real).name
        if REAL:
            shutil.copy(REAL / self.real, first)
            for skeleton in (REAL / self.real).parent.glob("*.asf"):
                shutil.copy(skeleton, folder)
        elif self.make_up:
            self.make_up(first)
        for number in range(1, count):
            shutil.copy(first, first.with_stem(f"{first.stem}_{number}"))


def _write_walk(path: Path, events: bool = True) -> None:
    """The tests' gait lab, with force plates and EMG."""
    runpy.run_path(str(Path(__file__).parents[1] / "tests/gait_lab.py"))["write_walk"](path, events=events)


_STRIKES = "event:Right Foot Strike"
_KINETICS = {"markers": ["RKneeAngles", "RKneeMoment", "RightGRF"], "cut": "stride", "mass": "file"}
FILES = [
    Files(
        "C3D, cut at events", "walking/treadmill_events.c3d", _write_walk, {"markers": ["RKneeAngles"], "cut": _STRIKES}
    ),
    Files(
        "C3D, events from the feet",
        "walking/treadmill_events.c3d",
        partial(_write_walk, events=False),
        {"markers": ["RKneeAngles"], "cut": _STRIKES, "events_from": "feet"},
    ),
    Files("C3D, stances on a plate", "running/RBDS001runT25.c3d", _write_walk, {"markers": ["FP1"], "cut": "contact"}),
    Files(
        "C3D, angles, forces and EMG",
        "overground/HC002D06.c3d",
        _write_walk,
        _KINETICS | {"envelope": ["*R Gast"], "heading": "travel", "up": "z"},
    ),
    Files("TRC", "opensim/subject01_walk1.trc", _write_exported),
    Files("MOT", "opensim/normal.mot", _write_exported),
    Files("BVH", "bvh/cmu_12_01_walk.bvh", _write_bvh),
    Files("ASF/AMC", "cmu/02_01.amc", None),
    Files("Vicon CSV", "exports/vicon_markers.csv", None, {"max_gap": 10}),
    Files("CSV with a header", "sensors/pose2sim.csv", lambda path: _markers().to_csv(path)),
    Files("Tracker's CSV", "sensors/deeplabcut.csv", _write_tracked, {"cut": "gaps"}),
    Files("Xsens text", "sensors/xsens_mt.txt", lambda path: _markers().to_csv(path, sep="\t")),
    Files("Excel", "sensors/xsens_dot.xlsx", lambda path: _markers().iloc[:, :9].to_excel(path)),
    Files(
        "MATLAB",
        "sensors/ex_kinematics.mat",
        lambda path: savemat(path, {"Y": _markers().to_numpy()}),
        {"array": "Y", "format": "numpy-rows"},
    ),
]
