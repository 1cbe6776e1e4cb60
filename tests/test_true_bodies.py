"""The default mean of a body keeps its bones, or is refused with the cause."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import gputraj as gt

JOINTS = ["hip", "neck", "lsho", "rsho", "lhand", "rhand", "lfoot", "rfoot"]
CHANNELS = [f"{joint}.{axis}" for joint in JOINTS for axis in "xyz"]
BONES = [("hip", "neck"), ("neck", "lsho"), ("neck", "rsho"), ("lsho", "lhand"), ("rsho", "rhand")]
BONES += [("hip", "lfoot"), ("hip", "rfoot")]


def stride(heading=0, travel=3.0, size=1.0, start=(0, 0, 0), samples=60):
    """With z up."""
    time = np.linspace(0, 1, samples)
    angle = 0.5 * np.sin(2 * np.pi * time)
    swing = np.column_stack([np.sin(angle), 0 * time, -np.cos(angle)])
    back = swing * [-1, 1, 1]
    hip = np.zeros((samples, 3)) + np.array([0, 0, 1])
    neck = np.add(hip, [0, 0, 0.5])
    left = np.add(neck, [0, 0.2, 0])
    right = np.add(neck, [0, -0.2, 0])
    body = np.stack([hip, neck, left, right, left + 0.6 * back, right + 0.6 * swing, hip + swing, hip + back], axis=1)
    body = size * body + np.outer(time, [travel, 0, 0])[:, None]
    return (Rotation.from_euler("z", heading, degrees=True).apply(body.reshape(-1, 3)) + start).reshape(samples, -1)


def bodies(arrays, bones=BONES, **meta):
    return gt.Trajectories(arrays, meta or None, channels=CHANNELS, units="m", bones=bones)


@pytest.mark.parametrize("bones", [BONES, None])
@pytest.mark.parametrize("travel", [0, 3])
def test_bodies_that_face_apart_are_refused_until_they_are_turned(bones, travel):
    data = bodies([stride(0, travel), stride(170, travel, start=(5, 1, 0)), stride(-100, travel)], bones)
    with pytest.raises(ValueError, match=r"face up to 170 degrees apart.*--up z.*turn=True"):
        gt.average(data)
    assert gt.average(gt.prepare(data, turn=True), nodes=60).nodes == pytest.approx(stride(0, travel), abs=1e-3)
    assert gt.average(data, "elastic").count == 3


def test_the_command_turns_the_groups_that_need_it(command):
    arrays = [stride(0), stride(180, start=(3, 0, 0)), stride(90), stride(90, start=(1, 0, 0))]
    gt.write_archive("takes.zarr", bodies(arrays, kind=["apart", "apart", "alike", "alike"]))
    output = command("average", "takes.zarr", "--by", "kind", "--nodes", 60, "-o", "out")
    assert "of kind apart face up to 180 degrees apart, so each was turned about z" in output.err
    assert max(json.loads(Path("out/summary.json").read_text())["figures"]["shortening"]) < 1e-3
    means = pd.read_csv("out/mean.csv").set_index("kind")[CHANNELS]
    assert means.loc["apart"].to_numpy() == pytest.approx(stride(0), abs=1e-3)
    assert means.loc["alike"].to_numpy() == pytest.approx(stride(90, start=(0.5, 0, 0)), abs=1e-3)


def test_different_movements_are_refused():
    lying = Rotation.from_euler("y", 90, degrees=True).apply(stride(travel=0).reshape(-1, 3)).reshape(60, -1)
    data = bodies([stride(travel=0), lying])
    with pytest.raises(ValueError, match=r"poses disagree.*--by"):
        gt.average(data)
    with pytest.raises(ValueError, match="stand alike"):
        gt.prepare(data[::-1], turn=True)


def test_swapped_labels_are_named():
    time = np.linspace(0, 1, 40)[:, None, None]
    cluster = np.array([[0.3 * k, 0, 0.1 * (k % 2)] for k in range(12)] + [[3.5, 0.03, 0], [3.5, -0.03, 0]])
    good = cluster + np.sin(3 * time)
    swapped = good[:, [*range(12), 13, 12]]
    with pytest.raises(ValueError, match=r"joint12 and joint13 would lie 67% closer.*in trajectory 1,"):
        gt.average([good, swapped, good])


def test_a_lone_marker_that_goes_both_ways_is_refused():
    hips = [stride(heading)[:, :3] for heading in (0, 180, 0)]
    with pytest.raises(ValueError, match="33% as far"):
        gt.average(gt.Trajectories(hips, units="m"))
    assert gt.average(gt.Trajectories(hips, units="cm")).count == 3  # reaches, not journeys


def test_what_is_no_body_is_averaged_as_it_is():
    random = np.random.default_rng(0)
    wandering = gt.Trajectories(random.normal(size=(20, 300, 3)).cumsum(axis=1), units="m")
    scattered = random.normal(size=(20, 1, 6, 3)) + np.sin(np.linspace(0, 3, 30))[:, None, None]
    assert gt.average(wandering).count == gt.average(scattered).count == 20


def test_a_norm_of_bodies_that_face_apart_is_refused():
    with pytest.raises(ValueError, match="180 degrees apart"):
        gt.Norm(bodies([stride(heading, size=1 + heading / 1800) for heading in (0, 180, 0, 180)]))


def test_sizes_and_trimmed_members_are_no_distortion():
    sizes = np.where(np.arange(64) % 4, 0.5, 1.5)  # the first look meets only the tall
    assert gt.average(bodies([stride(size=size) for size in sizes])).count == 64
    with_giant = bodies([*(stride(size=1 + k / 100) for k in range(11)), stride(size=1000)])
    assert gt.outliers(with_giant).index[0] == 11


def test_real_takes_in_both_directions(recordings):
    runs = gt.load(recordings / "actions" / "*_run_*")
    with pytest.raises(ValueError, match="22% shorter"):
        gt.average(runs)
    assert gt.average(gt.prepare(runs, turn=True)).count == 3
