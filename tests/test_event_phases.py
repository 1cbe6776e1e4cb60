"""A cycle's other events are stored as their phases."""

import files
import numpy as np
import pytest
from motions import gait

import gputraj as gt
from gputraj.preparation.cuts import Cut
from gputraj.preparation.phases import phases_in


@pytest.fixture
def walk(tmp_path):
    """The right foot stands for 62% of its cycle and the left for 57%. The right's third foot off is not marked."""
    offs = [("Right", "Foot Off", 0, 0.87 + k) for k in (0, 1, 3, 4, 5)]
    offs += [("Left", "Foot Off", 0, 0.32 + k) for k in range(7)]
    return files.write_c3d(tmp_path / "walk.c3d", gait(), events=files.strikes() + offs)


def test_each_side_has_its_own_events_under_the_same_names(walk, tmp_path):
    gt.ingest(walk, tmp_path / "walk.zarr", markers="RHEE", cut="event:Right Foot Strike", mirror="y")
    table = gt.peaks(tmp_path / "walk.zarr")
    means = table.filter(regex="^phase_|stance|duration").groupby(table["side"]).mean()
    expected = {"phase_foot_off": 0.62, "phase_opposite_foot_off": 0.07, "phase_opposite_foot_strike": 0.5}
    assert means.loc["right"].to_dict() == pytest.approx(expected | {"stance_share": 0.62, "duration": 1}, abs=1e-4)
    assert means.loc["left", ["stance_share", "phase_opposite_foot_off"]].tolist() == pytest.approx([0.57, 0.12], 1e-3)
    assert table.query("side == 'right'")["stance_share"].isna().tolist() == [False, False, True, False, False, False]


def test_only_a_whole_stride_has_a_stance_share(walk):
    at_peaks = gt.load(walk, "RHEE", cut="peak:x").meta
    assert "stance_share" not in at_peaks and at_peaks["phase_right_foot_off"].mean() == pytest.approx(0.62, abs=1e-3)
    stance = gt.load(walk, "LHEE", cut="event:Left Foot Strike..Left Foot Off").meta
    assert list(stance.filter(regex="phase|stance")) == ["phase_opposite_foot_off", "phase_opposite_foot_strike"]


@pytest.mark.parametrize(
    ("strike", "off"), [("RHS", "RTO"), ("S1:RightHeelStrike", "S1:RightToeOff"), ("ic_l", "to_l")]
)
def test_other_names_of_events_are_understood(strike, off):
    events = {strike: np.array([0.0, 50, 100]), off: np.array([30.0, 70, 80])}
    columns = phases_in(events, Cut("event", strike), "", np.array([[0.0, 50], [50, 100]]))
    assert columns["stance_share"] == pytest.approx([0.6, np.nan], nan_ok=True)
