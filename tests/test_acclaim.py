"""ASF/AMC: poses worked out by hand, and which skeleton a motion gets."""

import os
from pathlib import Path

import numpy as np
import pytest

import gputraj as gt

SKELETON = """# a leg
:units
  length {multiplier}
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
  position 0 0 0
  orientation 0 0 0
:bonedata
  begin
    name thigh
    direction 0 -1 0
    length {thigh}
    axis 0 0 0 XYZ
    dof rx ry rz
    limits (-160 20)
           (-70 70)
           (-60 70)
  end
  begin
    name shank
    direction 0 -1 0
    length 3
    axis 0 90 0 XYZ
    dof rx
  end
:hierarchy
  begin
    root thigh
    thigh shank
  end
"""
MOTION = """:FULLY-SPECIFIED
:DEGREES
1
root 1 10 0 0 0 0
thigh 0 0 0
shank 0
2
root 1 10 0 0 0 0
thigh 90 90 0
shank 0
3
root 1 10 0 0 0 0
thigh 0 0 0
shank 90
4
root 1 10 0 0 0 90
thigh 0 0 0
shank 90
"""


def skeleton(path, thigh=4, multiplier=1):
    path.write_text(SKELETON.format(thigh=thigh, multiplier=multiplier))


def read(path, text=MOTION):
    path.write_text(text)
    return gt.read(path)


def test_known_poses(tmp_path):
    skeleton(tmp_path / "02.asf")
    recording = read(tmp_path / "02_01.amc")
    np.testing.assert_allclose(recording["thigh"], [[1, 6, 0], [-3, 10, 0], [1, 6, 0], [5, 10, 0]], atol=1e-12)
    # The shank's own x is the lab's -z.
    np.testing.assert_allclose(recording["shank"], [[1, 3, 0], [-6, 10, 0], [-2, 6, 0], [5, 7, 0]], atol=1e-12)
    assert (recording.unit, recording.rate) == ("", None)
    assert gt.load(tmp_path).bones == (("root", "thigh"), ("thigh", "shank"))
    assert gt.load(tmp_path, "shank.rx")[0].ravel().tolist() == [0, 0, 90, 90]
    assert set(gt.load(tmp_path).channels) <= {f"{bone}.{a}" for bone in ("root", "thigh", "shank") for a in "xyz"}


def test_units_and_rate(tmp_path):
    skeleton(tmp_path / "02.asf", multiplier=0.45)
    degrees = read(tmp_path / "02_01.amc")
    text = MOTION.replace(":DEGREES", ":RADIANS\n:SAMPLES-PER-SECOND 60").replace("90", str(np.pi / 2))
    radians = read(tmp_path / "02_02.amc", text)
    np.testing.assert_allclose(degrees["root"][0], np.array([1, 10, 0]) * 0.0254 / 0.45)
    np.testing.assert_allclose(radians["shank"], degrees["shank"], atol=1e-12)
    assert (radians.unit, radians.rate) == ("m", 60)


def test_a_lost_frame_is_a_gap(tmp_path):
    skeleton(tmp_path / "02.asf")
    recording = read(tmp_path / "02_01.amc", MOTION.replace("\n4\n", "\n5\n"))
    assert np.isnan(recording["shank"]).all(axis=1).tolist() == [False, False, False, True, False]


@pytest.mark.parametrize(
    ("motion", "right", "others", "header"),
    [
        ("12_01.amc", "12.asf", ["1.asf", "02.asf"], ""),
        ("HDM_bd_01.AMC", "hdm_bd.ASF", ["HDM.asf"], ""),
        ("walk.amc", "Ann Lee.asf", ["Bob.asf"], "#!OML:ASF C:\\lab\\Ann Lee.ASF\n"),
        ("walk.amc", "skeleton.asf", [], ""),
        ("takes/02_01.amc", "02.asf", ["takes/07.asf"], ""),
    ],
)
def test_the_skeleton_is_found(tmp_path, motion, right, others, header):
    (tmp_path / "takes").mkdir()
    skeleton(tmp_path / right, thigh=5)
    for name in others:
        skeleton(tmp_path / name)
    assert read(tmp_path / motion, header + MOTION)["thigh"][0, 1] == 5


@pytest.mark.parametrize("present", [[], ["02.asf"], ["ann.asf", "bob.asf"], ["ann.asf", "ann_walk.amc"]])
def test_another_subjects_skeleton_is_not_taken(tmp_path, present):
    for name in present:
        skeleton(tmp_path / name)
    with pytest.raises(ValueError, match=r"put that beside it as 07\.asf"):
        read(tmp_path / "07_01.amc")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MOTION.removesuffix("shank 90\n"), "cut off in the middle of frame 4"),
        (MOTION.replace("thigh 90 90 0", "thigh 90 90"), "thigh has 2 values in frame 2"),
        (MOTION.replace("thigh 90 90 0\n", ""), "frame 2 does not list the same bones"),
        (MOTION.replace("shank", "tail"), "does not fit its skeleton"),
        (MOTION.replace("\n4\n", "\n4000000000\n"), "would expand"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    skeleton(tmp_path / "02.asf")
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / "02_01.amc", text)


def test_a_real_walk_is_upright_and_on_the_floor():
    path = Path(os.environ.get("GPUTRAJ_DATA", "absent"), "cmu", "02_01.amc")
    if not path.exists():
        pytest.skip("needs the CMU walk")
    walk = gt.read(path)
    np.testing.assert_allclose(np.linalg.norm(walk["ltibia"] - walk["lfemur"], axis=1), 7.28717 * 0.0254 / 0.45)
    assert np.abs(np.minimum(walk["ltoes.y"], walk["rtoes.y"])).max() < 0.1
    assert walk["head.y"].min() > 1.3


def test_another_skeleton_changes_its_motions(tmp_path):
    skeleton(tmp_path / "02.asf")
    motion = tmp_path / "02_01.amc"
    motion.write_text(MOTION)
    gt.ingest(motion, tmp_path / "a.zarr")
    skeleton(tmp_path / "02.asf", thigh=5)
    with pytest.raises(ValueError, match="changed after being ingested"):
        gt.ingest(motion, tmp_path / "a.zarr", append=True)
    with pytest.warns(UserWarning, match="replaces"):
        gt.ingest(motion, tmp_path / "a.zarr", append=True, changed="replace")
    assert np.array_equal(gt.open_archive(tmp_path / "a.zarr").points, gt.load(motion).points)
