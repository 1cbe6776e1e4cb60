"""Norms and scores: against their definitions, and on a crouch whose size is known."""

import numpy as np
import pandas as pd
import pytest
from studies import CHANNELS, CROUCH, FLEXED, changed, cycles_of, study

import gputraj as gt
from gputraj.statistics.gait_profile import profile_columns
from gputraj.statistics.people import StudyWarning
from gputraj.statistics.reference import upper_limit

PLUG_IN_GAIT = [
    f"R{joint}Angles.{axis}" for joint in ("Pelvis", "Hip", "Knee", "Ankle", "FootProgress") for axis in "xyz"
]


@pytest.fixture(scope="module")
def controls():
    return study([25])


@pytest.fixture(scope="module")
def norm(controls):
    return gt.Norm(controls, "subject")


def naive_scores(controls, people, curves):
    own = [controls[people == person] for person in np.unique(people)]
    means = np.array([each.mean(axis=0) for each in own])
    variance = means.var(axis=0, ddof=1) + np.mean([each.var(axis=0) for each in own], axis=0)
    return np.sqrt(((curves - means.mean(axis=0)) ** 2 / variance).mean(axis=1))


def test_scores_are_as_defined_and_each_control_is_scored_without_themselves():
    data = study([10], cycles=(1, 4))
    norm = gt.Norm(data, "subject", method="linear")
    curves = gt.normalise(data).values
    people = data.meta["subject"].to_numpy()
    table = norm.score(data)
    expected = naive_scores(curves, people, curves)
    assert table[list(CHANNELS)].to_numpy() == pytest.approx(expected, rel=1e-4)
    assert table["score"].to_numpy() == pytest.approx(np.sqrt((expected**2).mean(axis=1)), rel=1e-4)
    assert "timing" not in table and "gps" not in table
    for name, row in norm.controls.set_index("subject").iterrows():
        alone = naive_scores(curves[people != name], people[people != name], curves[people == name])
        assert row[list(CHANNELS)].to_numpy() == pytest.approx(alone.mean(axis=0), rel=1e-4)


def test_a_crouch_is_flagged_at_its_joints_and_not_in_timing(controls, norm):
    typical = controls.select(subject=norm.controls.sort_values("score")["subject"].iloc[0])
    assert not norm.score(typical)["flagged"].any()
    table = norm.score(changed(typical, added=CROUCH))
    assert table["flagged"].all() and set(table["flagged_in"]) == {", ".join(FLEXED)}
    moved = norm.deviations(changed(typical, added=CROUCH)).sds - norm.deviations(typical).sds
    assert np.abs(moved * norm.sd - CROUCH).max() < 0.01


def test_a_delay_is_flagged_in_timing_alone(norm):
    usual, late = (norm.score(cycles_of(np.random.default_rng(0), 3, 5, delay)) for delay in (0, 0.12))
    assert late["flagged_in"].str.contains("timing").all() and not usual["flagged_in"].str.contains("timing").any()
    assert late["score"].to_numpy() == pytest.approx(usual["score"], abs=0.15)


def test_new_healthy_people_mostly_pass(norm):
    assert norm.score(study([300], seed=1, cycles=(1, 1)))["flagged"].mean() < 0.12


@pytest.mark.parametrize("people", [8, 20, 60])
def test_thresholds_keep_their_rate(people):
    random = np.random.default_rng(0)
    scores = np.sqrt(random.chisquare(4, (2000, people + 1)))
    rate = np.mean([row[0] > upper_limit(row[1:], np.arange(people), 0.05) for row in scores])
    assert 0.03 < rate < 0.065


def test_a_score_does_not_depend_on_its_batch_or_on_the_order_of_channels(controls, norm, tmp_path):
    whole = norm.score(controls)[norm.thresholds.index]
    backward = gt.Trajectories([curve[:, ::-1] for curve in controls[:3]], channels=CHANNELS[::-1], units="deg")
    gt.write_archive(tmp_path / "backward.zarr", backward)
    for data in (backward, tmp_path / "backward.zarr"):
        pd.testing.assert_frame_equal(norm.score(data)[whole.columns], whole[:3], atol=1e-3)
    with pytest.raises(ValueError, match="in rad with one in deg"):
        norm.score(gt.Trajectories(controls[:1], units="rad"))


def test_units_do_not_weigh_and_a_constant_channel_flags_nobody():
    curves = [np.column_stack([curve[:, [0, 3]], np.full(len(curve), 0.3)]) for curve in study([12], cycles=(1, 1))]
    tables = []
    for gain in (1, 1000):
        data = gt.Trajectories([each * [1, gain, 1] for each in curves], channels="abc", units=["deg", "N", "m"])
        tables.append(gt.Norm(data).score(data[2:5]))
    pd.testing.assert_frame_equal(*tables, atol=1e-2)
    assert "c" not in "".join(tables[0]["flagged_in"])


def test_the_gait_profile_score_is_the_rms_of_nine_unwarped_differences():
    curves = [np.column_stack([curve[:, 6:], curve, curve[:, :3]]) for curve in study([12], cycles=(1, 1))]
    data = gt.Trajectories(curves, channels=PLUG_IN_GAIT, units="deg")
    values = gt.normalise(data).values
    variable_scores = np.sqrt(((values - values.mean(axis=0)) ** 2).mean(axis=1))
    norm = gt.Norm(data)
    assert norm.deviations(data).differences == pytest.approx(variable_scores, abs=1e-3)
    expected = np.sqrt((variable_scores[:, [0, 1, 2, 3, 4, 5, 6, 9, 14]] ** 2).mean(axis=1))
    assert norm.score(data)["gps"].to_numpy() == pytest.approx(expected, abs=1e-3)


def test_the_nine_angles_are_known_by_their_usual_names():
    opensim = ["pelvis_tilt", "pelvis_list", "pelvis_rotation", "hip_flexion_l", "hip_adduction_l", "hip_rotation_l"]
    opensim += ["knee_angle_l", "ankle_angle_l", "foot_progression_l"]
    both_legs = PLUG_IN_GAIT + [f"L{name[1:]}" for name in PLUG_IN_GAIT]
    assert profile_columns(opensim, ["deg"] * 9) == list(range(9))
    assert not profile_columns(opensim, ["rad"] * 9)
    assert not profile_columns(opensim[:-1], ["deg"] * 8)
    assert not profile_columns(both_legs, ["deg"] * 30)


def test_few_controls_are_refused_or_remarked_on():
    with pytest.raises(ValueError, match="3 or more people"):
        gt.Norm(study([2]), "subject")
    with pytest.warns(StudyWarning, match="only 4 controls"):
        gt.Norm(study([4]), "subject")


def test_a_faulty_control_is_named():
    data = study([12], cycles=(1, 1))
    curves = [data[0] + 2 * CROUCH, *data[1:]]
    with pytest.warns(StudyWarning, match="Far from the other controls: P000\\."):
        gt.Norm(gt.Trajectories(curves, data.meta), "subject")


def test_a_recording_that_was_never_cut_is_remarked_on(controls, norm):
    with pytest.warns(StudyWarning, match="cut them first"):
        norm.score(gt.Trajectories([np.concatenate(list(controls[:4]))], rate=100))


def test_peaks_are_each_trajectorys_own():
    data = study([2])
    table = gt.peaks(data)
    for row, curve in enumerate(data):
        knee = curve[:, 3]
        percent = 100 / (len(knee) - 1)
        expected = [knee.max(), knee.argmax() * percent, knee.min(), knee.argmin() * percent, np.ptp(knee)]
        assert table.filter(like="knee_x").iloc[row].tolist() == pytest.approx(expected)
    assert table["duration"].tolist() == pytest.approx((data.lengths - 1) / 100)
