"""What the default keeps of recordings with long gaps, model outputs and narrow peaks."""

import files
import numpy as np
import pytest
from motions import gait

import gputraj as gt

pytestmark = [pytest.mark.usefixtures("command"), pytest.mark.filterwarnings("ignore::UserWarning")]


def write(name, hidden=(), **more):
    """675 frames. `hidden` are pairs of a marker, or "" for all, and its lost frames."""
    motion = gait() | more
    for marker, frames in hidden:
        for each in [marker] if marker else motion:
            motion[each] = motion[each].copy()
            motion[each][frames] = np.nan
    return files.write_c3d(name, motion, events=files.strikes())


def test_a_passage_through_the_view_is_kept():
    hidden = [("", slice(200)), ("", slice(400, None)), ("LHEE", slice(350, None))]
    with pytest.warns(UserWarning, match="the rest is kept"):
        data = gt.load(write("walk.c3d", hidden))
    assert data[0] == pytest.approx(np.hstack(list(gait().values()))[200:350], abs=1e-6)
    assert data.meta[["start", "stop"]].to_numpy().tolist() == [[200, 349]]
    assert data.dropped[["start", "stop"]].to_numpy().tolist() == [[0, 199], [350, 674]]
    assert len(gt.load("walk.c3d", "RHEE")[0]) == 200


def test_a_movement_in_full_view_can_spare_only_its_very_ends():
    assert len(gt.load(write("late.c3d", [("LHEE", slice(20))]))[0]) == 655
    with pytest.raises(ValueError, match="LHEE is missing for 175 frames"):
        gt.load(write("cut_short.c3d", [("LHEE", slice(500, None))]))
    with pytest.raises(ValueError, match=r"the example late\.c3d: LHEE is missing"):
        gt.load(write("whole.c3d"), cut="like:late.c3d")


def test_the_real_deeplabcut_passage(recordings):
    data = gt.load(recordings / "sensors" / "deeplabcut.csv")
    assert data.meta[["start", "stop"]].to_numpy().tolist() == [[724, 792]]


@pytest.mark.parametrize("cut", ["event:Right Foot Strike", "auto"])
def test_a_marker_of_the_static_trial_costs_no_cycles(cut):
    knee = gait()["RHEE"] / 2
    paths = [write(f"{name}.c3d", [("KNEE", slice(30, None))], KNEE=knee + k) for k, name in enumerate("ab")]
    outcome = gt.ingest(paths, "study.zarr", cut=cut)
    assert "missing most of the time: KNEE" in outcome.notes[0][1]
    gt.ingest(write("c.c3d", KNEE=knee), "study.zarr", cut=cut, append=True)
    data = gt.open_archive("study.zarr")
    assert len(data) == 3 * len(gt.load(write("plain.c3d"), cut=cut))
    assert len(data.channels) == 12


def test_a_marker_that_only_one_file_lacks_stays():
    paths = [write("a.c3d", [("LHEE", slice(30, None))]), write("b.c3d"), write("c.c3d")]
    data = gt.load(paths, cut="event:Right Foot Strike")
    assert "LHEE.x" in data.channels
    assert set(data.meta["file"]) == {"b.c3d", "c.c3d"}


def test_a_models_outputs_are_no_markers():
    pelvis = gait()["RASI"] + 0.01
    modelled = {name: pelvis + k for k, name in enumerate(["PELO", "PELA", "PELL", "PELP", "CentreOfMass"])}
    modelled["LArchHeight"] = pelvis * [0, 0, 0.02]
    path = files.write_c3d("walk.c3d", {name: values + 0.01 for name, values in gait().items()} | modelled)
    assert [name[:-2] for name in gt.load(path).channels[::3]] == list(gait())
    assert gt.load(path, "LArchHeight.z")[0] == pytest.approx(0.0202)


def test_the_default_mean_has_nodes_enough_for_narrow_peaks():
    random = np.random.default_rng(0)
    time = np.linspace(0, 1, 900)
    spiky = [np.sin(6 * time) + 3 * np.exp(-(((time - at) / 0.003) ** 2)) for at in random.normal(0.3, 0.003, 10)]
    assert gt.average(spiky).nodes.max() == pytest.approx(np.max(spiky, axis=1).mean(), rel=0.04)
    assert gt.average(spiky, nodes=100).nodes.max() < 0.85 * np.max(spiky)
    noisy = [np.sin(6 * time) + random.normal(0, 0.2, 900) for _ in range(10)]
    assert len(gt.average(noisy).nodes) == len(gt.average(spiky, "dba", max_iter=1).nodes) == 100
