"""How true the forces and the events from the feet are, and how quickly they load.

    python scripts/check_forces.py FOLDER

FOLDER holds three walks over ground by two people from the McGill MOTION Lab's biomechzoo, a treadmill walk from
python-gaitalytics, three treadmill runs from Fukuchi, Fukuchi and Duarte (2017), and two vendors' sample walks.

Over whole strides the ground must bear the body's weight, and neither brake nor drive it. The last column is the median
distance from the centre of pressure to the line from heel to toe. The runners' toe marker is at the inner edge of the
foot, and the first two runs are by one runner.

    Recordings      Mass from force (kg)         Stated (kg)       Forward force (% of weight)  Distance (mm)
    Over ground     31.1, 30.4, 50.9             32.1, 32.1, 51.5  -1.2 to 1.4                  2 to 4
    Treadmill walk  55.6                         55.3              -1.6                         11
    Runs            60.3, 60.2, 76.8             Not stated        0.1 to 0.3                   44 to 53

Eighteen running stances were also cut apart from gputraj, after a 40 Hz filter. With the same filter, `FP1.y` matches
them within 0.0001 N. Unfiltered, `contact:FP1` has peaks within 3.4% of theirs. It starts up to 8 ms earlier and ends 9
to 28 ms later, since its threshold is lower.

Events from the feet, less the true time, beside the rows in docs/forces.md. Each event that was not found lies within
0.1 s of an end of its recording.

    Recordings                  Against        Strikes found  Error (ms)  Offs found  Error (ms)
    Over ground                 Stored events  14 of 16       -24 to 23   13 of 15    -10 to 23
    Treadmill walk              Stored events  21 of 22       -4 to 11    21 of 21    -20 to -1
    Qualisys sample, 200 Hz     Plates         2 of 2         -10 to -5   2 of 2      -7 to 12
    Plug-in Gait sample, 60 Hz  Plates         2 of 2         10 to 39    2 of 2      -18 to 25

CPU time on one core, and its ratio to ezc3d's for reading the same files, with plates where they are used:

    gt.load of                                      Time (ms)  Ratio
    Three runs: all markers                         21         0.13
    Three runs: the stances of FP1                  72         0.17
    Three runs: strides, with events from the feet  64         0.36
    Three walks: one marker                         12         0.16
    Three walks: strides of angles, force and EMG   87         0.58
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ezc3d
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal
from timing import print_head, print_row

import gputraj as gt
from gputraj.preparation.footfalls import OFF, STRIKE, footfalls
from gputraj.preparation.legs import feet_of, legs_of
from gputraj.preparation.settings import Preparation
from gputraj.preparation.steps import Footwork

GRAVITY = 9.81
FACING = {"heading": "travel", "up": "z"}
RUNS = {
    "RBDS001runT25": ("RBDS001", "2.5 m/s"),
    "RBDS001runT45": ("RBDS001", "4.5 m/s"),
    "RBDS002runT35": ("RBDS002", "3.5 m/s"),
}
MIRRORS = {"overground": {"mirror": "y", **FACING}, "walking": {"mirror": "x"}, "running": {"mirror": "z"}}
DEFAULTS = Preparation()


def one_warp(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as place:
        archive = Path(place, "walks.zarr")
        markers = ["RKneeAngles.x", "RAnkleMoment.x", "RightGRF"]
        options = {"envelope": "Voltage.R Gast", "cut": "contact", "mass": "file"}
        print(f"\n{gt.ingest(folder / 'overground', archive, markers=markers, **options, **FACING)}")
        data = gt.open_archive(archive)
        mean = gt.average(data, align_on=["RKneeAngles.x"])
    print_head("Channel", "Unit", "Least", "Greatest")
    for name, unit, values in zip(data.channels, data.units, mean.nodes.T, strict=True):
        print_row(name, unit, float(values.min()), float(values.max()))


def running_force(folder: Path) -> None:
    """The reference was filtered with a second-order Butterworth filter at 40 Hz both ways, so ours is too."""
    reference = pd.read_parquet(folder / "cycles/running_force.parquet")
    smooth = partial(signal.sosfiltfilt, signal.butter(2, 40, fs=300, output="sos"))
    print_head("Run", "Stances", "Largest difference (N)", "Of peaks (%)", "Ours start earlier (ms)", "End later (ms)")
    for name, key in RUNS.items():
        path = folder / f"running/{name}.c3d"
        force = smooth(gt.load(path, "FP1.y")[0][:, 0].astype(np.float64))
        stances = gt.load(path, "FP1.y", cut="contact:FP1")
        rows = []
        for _, cycle in reference.groupby(["subject", "condition"]).get_group(key).groupby("cycle"):
            theirs = cycle["vertical (N)"].to_numpy()
            misses = np.abs(sliding_window_view(force, len(theirs)) - theirs).max(axis=1)
            first = misses.argmin()
            own = int((stances.meta["start"] - first).abs().argmin())
            start, stop = stances.meta.loc[own, ["start", "stop"]]
            peaks = 100 * abs(stances[own].max() / theirs.max() - 1)
            rows.append((misses.min(), peaks, (first - start) / 0.3, (stop - first - len(theirs) + 1) / 0.3))
        difference, peaks, earlier, later = np.transpose(rows)
        spans = [f"{each.min():.0f} to {each.max():.0f}" for each in (earlier, later)]
        print_row(name, len(rows), difference.max(), peaks.max(), *spans)


def _event_errors(path: Path, by_plate: bool, event: str) -> np.ndarray:
    """For each true event, the milliseconds to the nearest that was found."""
    recording = gt.read(path)
    found = footfalls(legs_of(recording, DEFAULTS, recording.rate), recording.rate)
    truth = Footwork(recording, DEFAULTS).events if by_plate else recording.events
    errors = []
    for name in (name for name in found if name.endswith(event)):
        inside = [frame for frame in truth[name] if 0 <= frame < recording.frames]
        errors += [found[name][np.abs(found[name] - frame).argmin()] - frame for frame in inside]
    return 1000 * np.array(errors) / recording.rate


def events(folder: Path) -> None:
    print_head("Recordings", "Against", "Event", "Found", "Within 25 ms", "Mean (ms)", "Range (ms)")
    cases = [("overground/*", False), ("overground/*", True), ("walking/*", False), ("walking/*", True)]
    cases += [("running/*", True), ("c3d/Qualisys", True), ("c3d/PlugInC3D", True)]
    for pattern, by_plate in cases:
        for event in (STRIKE, OFF):
            errors = np.concatenate([_event_errors(path, by_plate, event) for path in folder.glob(f"{pattern}.c3d")])
            found = errors[np.abs(errors) < 300]
            counts = f"{len(found)} of {len(errors)}", int((np.abs(found) <= 25).sum())
            sizes = f"{found.mean():.0f}", f"{found.min():.0f} to {found.max():.0f}"
            print_row(pattern, "plate" if by_plate else "stored", event, *counts, *sizes)


def _off_the_foot(path: Path) -> float:
    """The median distance in mm, along the floor, from the centre of pressure to the line from heel to toe."""
    recording = gt.read(path)
    feet = feet_of(recording, DEFAULTS, recording.rate)
    level = 1 - np.abs(legs_of(recording, DEFAULTS, recording.rate).up)
    distances = []
    for contact in Footwork(recording, DEFAULTS).contacts:
        if not contact.fault:
            firm = contact.samples.start + np.flatnonzero(contact.plate.load[contact.samples] > 200)
            heel, toe = (part[firm // recording.analog.subframes] * level for part in feet[contact.foot])
            place = contact.plate.cop.values[firm] * level - heel
            along = toe - heel
            shares = np.clip((place * along).sum(axis=1) / (along * along).sum(axis=1), 0, 1)
            distances += np.linalg.norm(place - shares[:, None] * along, axis=1).tolist()
    return float(np.nanmedian(distances))


def physics(folder: Path) -> None:
    """Over whole strides the ground bears the body's weight, and at a steady speed it neither brakes nor drives."""
    print_head("Recording", "Mass by force (kg)", "Stated (kg)", "Net level force (% of weight)", "COP from foot (mm)")
    paths = [path for name in MIRRORS for path in sorted((folder / name).glob("*.c3d"))]
    for path in paths:
        strides = gt.load(path, "RightGRF", cut="stride", **MIRRORS[path.parent.name])
        forward = 1 if path.parent.name == "walking" else 0
        both_feet = 2 * np.mean([stride.mean(axis=0) for stride in strides], axis=0)
        weight = both_feet.max()
        net = f"{100 * both_feet[forward] / weight:.1f}"
        print_row(path.stem, float(weight / GRAVITY), gt.read(path).mass, net, _off_the_foot(path))


def vectors(folder: Path) -> None:
    stance = "event:Right Foot Strike..Right Foot Off"
    print_head("Overground, both feet", "Stances", "Push-off (N/kg)", "Mean sideways force (N/kg)")
    for name, cut in (("RightGRF", "contact"), ("RGroundReactionForce", stance)):
        data = gt.load(folder / "overground", name, cut=cut, mirror="y", mass="file", **FACING)
        straight = [each for each, file in zip(data, data.meta["file"], strict=True) if "D25" not in file]
        pushes = np.array([each[:, 0].max() for each in data])
        inward = np.array([each[:, 1].mean() for each in straight])
        print_row(name, len(data), *(f"{each.min():.2f} to {each.max():.2f}" for each in (pushes, inward)))
    data = gt.load(folder / "walking", "RGroundReactionForce", cut=stance, mirror="x")
    print(f"\nTreadmill, the model's force: {len(data)} stances kept, and {len(data.dropped)} dropped")


def _cpu_seconds(calls: list[Callable[[], object]]) -> np.ndarray:
    """The least of each call's, taken in turn."""
    times = np.empty((7, len(calls)))
    for round_, place in np.ndindex(times.shape):
        started = time.process_time()
        calls[place]()
        times[round_, place] = time.process_time() - started
    return times.min(axis=0)


def _by_ezc3d(paths: list[Path], with_plates: bool) -> None:
    for path in paths:
        ezc3d.c3d(str(path), extract_forceplat_data=with_plates)


def speed(folder: Path) -> None:
    print_head("gt.load, on one core", "ms", "ezc3d alone (ms)", "Ratio")
    everything = {"envelope": "Voltage.R Gast", "cut": "stride", "mass": "file", **FACING}
    cases = [
        ("3 runs, all markers", "running", False, {"max_gap": 1}),
        ("3 runs, stances of FP1", "running", True, {"markers": "FP1", "cut": "contact:FP1"}),
        (
            "3 runs, strides by the feet",
            "running",
            False,
            {"markers": "R.MT1", "cut": "event:Right Foot Strike", "events_from": "feet"},
        ),
        ("3 walks, one marker", "overground", False, {"markers": "SACR"}),
        (
            "3 walks, strides of angles, force and EMG",
            "overground",
            True,
            {"markers": ["RKneeAngles", "RightGRF"], **everything},
        ),
    ]
    for title, name, with_plates, options in cases:
        paths = sorted((folder / name).glob("*.c3d"))
        calls = [partial(gt.load, paths, n_jobs=1, **options), partial(_by_ezc3d, paths, with_plates)]
        ours, theirs = 1000 * _cpu_seconds(calls)
        print_row(title, ours, theirs, f"{ours / theirs:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = {part.__name__: part for part in (one_warp, running_force, events, physics, vectors, speed)}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](Path(sys.argv[1]))
