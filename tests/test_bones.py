"""Skeletons keep their bones from the file to the archive, and means know how long their trajectories lasted."""

from pathlib import Path

import numpy as np
import pytest

import gputraj as gt

pytestmark = pytest.mark.usefixtures("command")  # which works in an empty folder

LEG = (("Hips", "Knee"), ("Knee", "Foot"), ("Foot", "Foot_End"))
MOVES = "6 Xposition Yposition Zposition Zrotation Xrotation Yrotation"


def write_leg(path, swing=30, on_floor=False):
    """A leg that swings as it travels. `on_floor` hangs it from a root that stays at the origin."""
    leg = (
        f"Hips\n{{\nOFFSET 0 0 0\nCHANNELS {MOVES}\nJOINT Knee\n{{\nOFFSET 0 -40 0\nCHANNELS 1 Zrotation\n"
        "JOINT Foot\n{\nOFFSET 0 -45 0\nCHANNELS 0\nEnd Site\n{\nOFFSET 20 0 0\n}\n}\n}\n}\n"
    )
    hierarchy = f"ROOT Floor\n{{\nOFFSET 0 0 0\nCHANNELS 0\nJOINT {leg}}}\n" if on_floor else f"ROOT {leg}"
    angles = swing * np.sin(np.linspace(0, 2 * np.pi, 40))
    frames = "".join(f"{frame / 10} 85 0 {angle} 0 0 {-abs(angle)}\n" for frame, angle in enumerate(angles))
    Path(path).write_text(f"HIERARCHY\n{hierarchy}MOTION\nFrames: 40\nFrame Time: 0.02\n{frames}")
    return path


@pytest.mark.parametrize("on_floor", [False, True])
def test_a_skeletons_bones_are_those_that_keep_their_length(on_floor):
    recording = gt.read(write_leg("a.bvh", on_floor=on_floor))
    assert recording.bones == LEG
    for (parent, child), length in zip(recording.bones, [40, 45, 20], strict=True):
        assert np.linalg.norm(recording[parent] - recording[child], axis=1) == pytest.approx(length)


def test_only_bones_between_chosen_joints_are_loaded():
    write_leg("a.bvh")
    assert gt.load("a.bvh", ["Hips", "Knee", "Foot", "Foot_End"], relative_to="Hips").bones == LEG
    assert gt.load("a.bvh", ["foot", "knee", "Hips.y"]).bones == (("Knee", "Foot"),)
    assert gt.load("a.bvh", ["Hips", "Foot"]).bones == ()
    assert gt.load("a.bvh", centre=True).bones == ()


def test_bones_survive_subsets_appends_and_replacements():
    joints = ["Hips", "Knee", "Foot", "Foot_End"]
    gt.ingest([write_leg("a.bvh"), write_leg("b.bvh", 20)], "legs.zarr", markers=joints)
    gt.ingest(write_leg("c.bvh", 25), "legs.zarr", markers=joints, append=True)
    with pytest.warns(UserWarning, match="replaces"):
        gt.ingest(write_leg("a.bvh", 35), "legs.zarr", markers=joints, append=True, changed="replace")
    data = gt.open_archive("legs.zarr")
    gt.write_archive("copy.zarr", data[:2])
    gt.write_archive("copy.zarr", gt.Trajectories([data[0]], channels=data.channels), append=True)
    for each in (data, data[[2, 0]], data.load()[1:], gt.Trajectories(data), gt.open_archive("copy.zarr")):
        assert each.bones == LEG
    assert '"format": 1' in Path("legs.zarr/zarr.json").read_text()


def test_arrays_take_bones_by_their_joints_names():
    arrays = np.random.default_rng(0).normal(size=(2, 30, 6))
    channels = [f"{joint}_{axis}" for joint in ("hip", "knee") for axis in "xyz"]
    assert gt.Trajectories(arrays, channels=channels, bones=[("Hip", "knee")]).bones == (("hip", "knee"),)
    with pytest.raises(ValueError, match="no joint 'ankle'"):
        gt.Trajectories(arrays, channels=channels, bones=[("knee", "ankle")])
    with pytest.raises(ValueError, match="a pair of joints"):
        gt.Trajectories(arrays, channels=channels, bones=("hip", "knee"))


def test_a_means_duration_is_the_weighted_mean_of_its_trajectories():
    arrays = [np.linspace(0, 1, samples) for samples in (101, 101, 61, 31)]
    meta = {"rate": [100, 50, 20, None], "group": list("aabc"), "weight": [3, 1, 1, 1]}
    data = gt.Trajectories(arrays, meta)
    gt.write_archive("timed.zarr", data)
    for each in (data, "timed.zarr"):
        means = gt.average_by(each, list("aabc"), "linear", weights=meta["weight"])
        assert [mean.duration for mean in means.values()] == [1.25, 3.0, None]
    assert gt.open_archive("timed.zarr")[[2, 0]].durations.tolist() == [3, 1]
    assert gt.average(arrays, "linear").duration is None


def test_a_cycles_duration_is_not_rounded_to_samples():
    time = np.arange(600) / 50
    np.savetxt("a.csv", np.c_[time, np.sin(2 * np.pi * time / 1.107)], delimiter=",", header="time,knee", comments="")
    gt.ingest("a.csv", "cycles.zarr", cut="rise:knee=0")
    assert gt.open_archive("cycles.zarr").durations == pytest.approx(1.107, abs=2e-4)
