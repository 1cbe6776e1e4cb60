"""Bodies that face different ways are not averaged along the room's axes, and the advice for that works."""

import re

import files
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gputraj as gt

pytestmark = [pytest.mark.usefixtures("command"), pytest.mark.filterwarnings("ignore::UserWarning")]

STRIDES = "event:Right Foot Strike"
HEEL = {"markers": "RHEE", "relative_to": ["RASI", "LASI"]}
TIME = np.arange(675) / 100


def walk(name, turn=0, speed=1.2, up="z", stride=0.3):
    """Along the first level axis, and then turned about the vertical by so many degrees."""
    points = {}
    for side, sign in (("R", -1), ("L", 1)):
        phase = 2 * np.pi * TIME
        ahead = speed * TIME - sign * stride * np.sin(phase)
        heel = np.column_stack([ahead, 0 * TIME + 0.1 * sign, 0.08 + 0.05 * sign * np.cos(phase)])
        points[f"{side}HEE"] = heel
        points[f"{side}TOE"] = np.add(heel, [0.2, 0, 0])
        points[f"{side}ASI"] = np.column_stack([speed * TIME, 0 * TIME + 0.12 * sign, 0 * TIME + 0.95])
    rotation = Rotation.from_euler("zx", [turn, -90 if up == "y" else 0], degrees=True)
    return files.write_c3d(name, {key: rotation.apply(each) for key, each in points.items()}, events=files.strikes())


def advice(call, *arguments, **options):
    """The options that a refusal names, as keywords."""
    with pytest.raises(ValueError, match="--") as refusal:
        call(*arguments, **options)
    named = re.findall(r"--(heading|up|mirror|relative-to) ([\w,]+\w|\w)", str(refusal.value))
    return {name.replace("-", "_"): value.split(",") if "," in value else value for name, value in named}


@pytest.mark.parametrize("up", ["y", "z"])
@pytest.mark.parametrize("speed", [0, 1.2])
@pytest.mark.parametrize("cut", [STRIDES, "auto", "none"])
def test_following_the_advice_lays_opposite_walks_on_each_other(up, speed, cut):
    paths = [walk("out.c3d", 0, speed, up), walk("back.c3d", 180, speed, up)]
    options = advice(gt.load, paths, cut=cut, **HEEL)
    assert options == {"heading": "travel" if speed else ["LASI", "RASI"], "up": up}
    data = gt.load(paths, cut=cut, **HEEL, **options)
    assert data[0] == pytest.approx(data[len(data) - 1], abs=1e-3)


@pytest.mark.parametrize(("heading", "speed"), [("travel", 1.2), (["LASI", "RASI"], 1.2), (["LASI", "RASI"], 0)])
def test_an_up_axis_that_the_body_contradicts_is_refused(heading, speed):
    with pytest.raises(ValueError, match=r"stands along y.*--up y"):
        gt.load(walk("walk.c3d", 90, speed, "y"), cut=STRIDES, heading=heading, up="z", **HEEL)


def test_a_rowers_legs_do_not_show_which_way_is_up():
    still = np.zeros((675, 3))
    slide = np.outer(0.7 + 0.25 * np.sin(2 * np.pi * TIME), [1, 0, 0])
    points = {}
    for side, sign in (("R", 1), ("L", -1)):
        points[f"{side}HEE"] = still + np.array([0, 0.1 * sign, 0.2])
        points[f"{side}TOE"] = still + np.array([-0.1, 0.1 * sign, 0.35])
        points[f"{side}ASI"] = slide + np.array([0, 0.12 * sign, 0.4])
    assert len(gt.load(files.write_c3d("row.c3d", points), cut="auto", heading=["LASI", "RASI"], up="z", **HEEL)) > 4


def test_whole_takes_keep_their_directions_on_request_and_for_a_search():
    paths = [walk("out.c3d"), walk("back.c3d", 180)]
    for options in ({"absolute": True}, {"cut": "gaps"}):
        out, back = gt.load(paths, **HEEL, **options)
        assert out[:, :2] == pytest.approx(-back[:, :2], abs=1e-5)


def test_a_height_has_no_direction_unless_it_is_cut_on_one():
    paths = [walk("out.c3d", up="y"), walk("back.c3d", 180, up="y")]
    assert len(gt.load(paths, "RHEE.y", cut=STRIDES)) == 12
    for marker, cut in (("RHEE.z", STRIDES), ("RHEE.y", "peak:RHEE.x")):
        with pytest.raises(ValueError, match="180 degrees away"):
            gt.load(paths, marker, relative_to="RASI", cut=cut)


@pytest.mark.parametrize("speed", [0, 1.2])
def test_a_patient_who_faces_the_other_way_needs_controls_that_were_turned(speed):
    controls = [walk(f"{k}.c3d", 90, stride=0.3 + k / 100) for k in range(3)]
    patient = walk("patient.c3d", -90, speed, stride=0.31)

    def norm(**options):
        return gt.Norm(gt.load(controls, cut=STRIDES, **HEEL, **options), "file")

    unturned = norm(mirror="x")
    with pytest.raises(ValueError, match="ingest the controls again"):
        unturned.load(patient)
    turned = norm(**advice(unturned.load, patient))
    assert not turned.score(turned.load(patient))["flagged"].any()


def test_a_heading_for_the_patient_alone_names_the_cure():
    from gputraj.preparation.again import loader_like

    controls = gt.load(walk("walk.c3d"), cut=STRIDES, **HEEL)
    with pytest.raises(ValueError, match="ingest the controls again"):
        loader_like(controls.ingest, controls, "walk.c3d", heading=["LASI", "RASI"])


def test_an_automatic_cut_of_a_walk_is_advised_only_what_finds_its_cycles():
    path = walk("walk.c3d")
    with pytest.raises(ValueError, match=r"--relative-to LASI,RASI, relative_to=\)$"):
        gt.load(path, cut="auto")
    assert len(gt.load(path, cut="auto", relative_to=["LASI", "RASI"])) >= 5


def test_waves_are_cut_though_the_arm_is_raised_first_and_lowered_last():
    raised = np.clip(np.minimum(TIME, TIME[-1] - TIME) / 0.6, 0, 1)
    hand = np.column_stack([0.15 * raised * np.sin(2 * np.pi * TIME / 0.7), 0 * TIME, 0.8 + 0.9 * raised])
    data = gt.load(files.write_c3d("wave.c3d", {"HAND": hand}), cut="auto")
    assert len(data) >= 6
    assert data.lengths == pytest.approx(71, abs=2)


def test_trimmed_ends_are_no_dropped_trajectories_and_their_cause_is_named():
    points = {name: np.outer(np.sin(TIME) + 2 + k, [1, 2, 3]) for k, name in enumerate(["EYE", "HIP", "KNEE", "TOE"])}
    for values in points.values():
        values[:300] = np.nan
    points["EYE"][550:] = np.nan
    outcome = gt.ingest(files.write_c3d("passage.c3d", points), "passage.zarr")
    assert str(outcome) == "1 trajectory kept, 0 dropped, 1 file trimmed at a gap"
    assert outcome.left_out[-1].reason.endswith("That is 250 frames, and --exclude EYE keeps 375")
    assert len(gt.load("passage.c3d", exclude="EYE")[0]) == 375
