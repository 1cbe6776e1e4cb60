"""What each column of a plain table is taken for, and what its clock says."""

import numpy as np
import pandas as pd
import pytest
import typer

import gputraj as gt
from gputraj.commands.info import info
from gputraj.data.recording import QUATERNION

ROWS = np.arange(200)
TIME = ROWS / 50
XYZ = {"x": np.cos(6 * TIME), "y": np.sin(5 * TIME), "z": np.sin(7 * TIME)}
POINTS = np.column_stack(list(XYZ.values()))


@pytest.fixture
def saved(tmp_path):
    def save(columns, without=()):
        pd.DataFrame(columns).drop(index=list(without)).to_csv(tmp_path / "t.csv", index=False)
        return tmp_path / "t.csv"

    return save


def gaps(recording, name="x"):
    return np.flatnonzero(np.isnan(recording[name]).any(axis=1)).tolist()


DATES = pd.Timestamp("2024-05-01 23:59:58") + pd.to_timedelta(20 * ROWS, "ms")
CLOCKS = {
    "times": {"# times": 0.5 + TIME},
    "a unit in the name": {"elapsedMillis": 20 * ROWS},
    "Unix seconds": {"stamp": 1.7e9 + TIME},
    "Unix milliseconds": {"timestamp": 17 * 10**11 + 20 * ROWS},
    "Unix microseconds": {"time": 17 * 10**14 + 20_000 * ROWS},
    "Unix nanoseconds, and seconds": {"time": 17 * 10**17 + 20_000_000 * ROWS, "seconds_elapsed": TIME},
    "dates under any title": {"logged_at": DATES.strftime("%Y-%m-%dT%H:%M:%S.%fZ")},
    "times of day over midnight": {"time": DATES.strftime("%H:%M:%S.%f")},
    "one clock that cannot be read": {"timestamp": DATES.strftime("%Y-%m-%dT%H.%M.%S.%f"), "elapsed (s)": TIME},
    "packets that wrap": {"PacketCounter": (65_500 + ROWS) % 2**16, "SampleTimeFine": 9 * 10**6 + 20_000 * ROWS},
}


@pytest.mark.parametrize("way", CLOCKS)
def test_clocks_give_the_rate_and_the_gaps_and_are_no_channels(saved, way):
    for lost in ([], [7, 60, 61, 62, *range(120, 135)]):
        recording = gt.read(saved(CLOCKS[way] | XYZ, without=lost))
        assert (recording.names, recording.rate, recording.frames) == (["position"], 50, 200)
        assert gaps(recording) == lost
        np.testing.assert_array_equal(np.delete(recording["position"], lost, 0), np.delete(POINTS, lost, 0))


def test_a_counter_with_the_rate_in_a_line_above(saved):
    path = saved({"Counter": 900 + ROWS} | XYZ, without=[5])
    path.write_text("// Start Time: 0\n// Sample rate: 50.0Hz\n" + path.read_text())
    recording = gt.read(path)
    assert (recording.rate, gaps(recording)) == (50, [5])


def test_whole_steps_with_no_unit_give_no_rate(saved):
    recording = gt.read(saved({"time": 20 * ROWS} | XYZ))
    assert recording.rate is None and "time (ms)" in recording.notes[0]


def test_a_hole_in_the_clock_drops_its_cycle(saved):
    time = np.arange(800) / 100
    columns = {"time": time, "x": np.sin(2 * np.pi * time), "y": np.cos(2 * np.pi * time)}
    whole = gt.load(saved(columns), cut="peak:x")
    holed = gt.load(saved(columns, without=range(360, 390)), cut="peak:x")
    assert holed.meta["rate"][0] == 100 and "gap" in holed.dropped["kind"].tolist()
    assert 325 not in holed.meta["start"].round().tolist() and len(holed) < len(whole)


@pytest.mark.parametrize(
    "time",
    [np.random.default_rng(0).uniform(0.004, 0.03, 200).cumsum(), (ROWS / 80).round(2), (ROWS / 95).round(2)],
    ids=["a pen", "80 Hz rounded", "95 Hz rounded"],
)
def test_an_uneven_clock_has_no_holes(saved, time):
    assert np.array_equal(gt.read(saved({"time": time} | XYZ))["position"], POINTS)


def test_each_trajectory_may_have_its_own_rate(saved):
    recording = gt.read(saved({"trial": ROWS // 180, "time": np.append(ROWS[:180] / 100, ROWS[:20] / 50)} | XYZ))
    assert (recording.lengths.tolist(), recording.rate) == ([180, 20], None)


@pytest.mark.parametrize("offset", [0, 0.003, 0.01])
def test_stacked_trials_are_never_interleaved(saved, offset):
    path = saved({"time": np.append(TIME[:100], TIME[:100] + offset)} | XYZ)
    with pytest.raises(ValueError, match="--id"):
        gt.read(path)
    assert np.array_equal(gt.read(path, time="none")["position"], POINTS)


@pytest.mark.parametrize("name", ["side", "target", "stride", "index", "step", "track"])
@pytest.mark.parametrize("values", [XYZ["y"], TIME**2], ids=["swinging", "rising"])
def test_a_measurement_with_the_name_of_a_role_is_a_channel(saved, name, values):
    data = gt.load(saved({"time": TIME, "forward": XYZ["x"], name: values, "up": XYZ["z"]}))
    assert (len(data), data.channels) == (1, ("forward", name, "up"))


def test_whole_numbers_that_could_be_an_id_or_a_channel(saved):
    path = saved({"time": TIME, "forward": XYZ["x"], "side": (5 * XYZ["y"]).astype(int)})
    with pytest.raises(ValueError, match=r"--id side; if not, give --id none"):
        gt.read(path)
    assert gt.load(path, ["forward", "side"]).lengths.tolist() == [200]


@pytest.mark.parametrize("name", ["PlayerID", "playerId", "PLAYERID", "ball_id", "BallID"])
def test_ids_in_any_spelling(saved, name):
    recording = gt.read(saved({name: 7 + ROWS // 50, "time": TIME % 1} | XYZ))
    assert recording.lengths.tolist() == [50] * 4 and recording.meta[name.lower()].tolist() == [7, 8, 9, 10]


@pytest.mark.parametrize("each_row", [ROWS, [f"r{k}" for k in ROWS]])
def test_an_id_for_each_row_is_a_row_number(saved, each_row):
    recording = gt.read(saved({"id": each_row, "trajectory_id": ROWS // 100, "time": TIME} | XYZ))
    assert recording.lengths.tolist() == [100, 100] and recording.roles["id"] == "row number"


@pytest.mark.parametrize(
    "columns",
    [
        {"subject": ROWS // 10, "trial": ROWS % 10} | XYZ,
        {"subject": [f"s{k}" for k in ROWS], "p1": XYZ["x"], "p2": XYZ["y"]},
    ],
)
def test_no_reading_gives_every_trajectory_one_sample(saved, columns):
    with pytest.raises(ValueError, match="--id none"):
        gt.read(saved(columns))


@pytest.mark.parametrize(
    ("title", "seen", "lost"),
    [
        ("hand_visibility", 0.9, 0.02),
        ("hand.score", 1.0, 0.3),
        ("Hand likelihood", 0.8, 0),
        ("HandTrackingState", 2, 0),
    ],
)
def test_a_lost_point_is_a_gap_and_its_score_no_channel(saved, title, seen, lost):
    hand = {f"hand_{axis}": values for axis, values in XYZ.items()}
    path = saved(hand | {title: np.where(ROWS // 3 == 10, lost, seen), "hand_error": XYZ["x"] + 2, "fnum": ROWS})
    recording = gt.read(path)
    assert recording.names == ["hand"] and gaps(recording, "hand") == [30, 31, 32]
    assert gt.load(path, ["hand_x", title]).channels == ("hand_x", title)


def test_columns_beside_points_are_taken_only_if_named(saved):
    path = saved({"time": TIME, "pressure": XYZ["x"] ** 2} | XYZ)
    assert gt.load(path, ["x", "pressure"]).channels == ("x", "pressure")
    outcome = gt.ingest(path, path.with_suffix(".zarr"))
    assert gt.open_archive(path.with_suffix(".zarr")).channels == ("x", "y", "z")
    assert "pressure" in outcome.notes[0][1] and outcome.roles["pressure", "channel, taken only if named"] == 1


def test_latitude_and_longitude_are_refused(saved):
    with pytest.raises(ValueError, match="project them"):
        gt.read(saved({"track": ROWS // 100, "time": ROWS, "Latitude": XYZ["x"] - 17, "Longitude": 20.0}))


def test_no_column_vanishes(saved, capsys):
    notes = np.select([ROWS % 50 == 3, ROWS % 50 == 30], ["strike", "off"], "")
    path = saved({"": np.where(ROWS < 100, "left", "right"), "track": np.nan, "time": TIME, "event": notes} | XYZ)
    recording = gt.read(path)
    assert recording.meta["column 1"].tolist() == ["left", "right"]
    assert list(recording.roles.values()) == ["id", "empty", "time", "left out", "channel", "channel", "channel"]
    with pytest.raises(typer.Exit):
        info([str(path)])
    assert "columns (left out): event" in capsys.readouterr().out


@pytest.mark.parametrize("titles", ["q_w q_x q_y q_z", "qx qy qz qw", "q0 q1 q2 q3", "Quat_1 Quat_2 Quat_3 Quat_4"])
def test_four_columns_of_unit_length_are_a_quaternion(saved, titles):
    turns = np.column_stack([POINTS, np.ones(200)])
    (signal,) = gt.read(
        saved(pd.DataFrame(turns / np.linalg.norm(turns, axis=1)[:, None], columns=titles.split()))
    ).signals
    assert (signal.kind, signal.channels) == (QUATERNION, tuple(titles.split()))
    assert QUATERNION not in [each.kind for each in gt.read(saved(pd.DataFrame(turns, columns=titles.split()))).signals]


@pytest.mark.parametrize("count", [1, 3])
def test_our_own_export_reads_back(saved, count):
    meta = pd.DataFrame({"side": "left", "start": np.arange(count) * 1.5, "time": 3})
    data = gt.Trajectories([POINTS + k for k in range(count)], channels=["hip.x", "hip.y", "force"], meta=meta)
    normalised = gt.normalise(data, None)
    again = gt.load(saved(normalised.to_frame()))
    assert again.channels == data.channels and again.meta["start"].tolist() == meta["start"].tolist()
    np.testing.assert_array_equal(list(again), normalised.values)


def test_a_state_that_is_a_phase_hides_nothing(saved):
    stance = ROWS // 30 % 2
    assert gaps(gt.read(saved(XYZ | {"state": stance}))) == []
    nowhere = {axis: values * stance for axis, values in XYZ.items()}
    assert gaps(gt.read(saved(nowhere | {"state": stance}))) == np.flatnonzero(stance == 0).tolist()


def test_counts_with_no_telling_title_are_refused(saved):
    with pytest.raises(ValueError, match="column n only counts"):
        gt.read(saved({"time": TIME, "knee": XYZ["x"], "n": ROWS}))
    with pytest.raises(ValueError, match="row numbers, in column 1, start again"):
        gt.read(saved({"": ROWS % 100} | XYZ))


def test_clocks_in_a_table_with_no_header(tmp_path):
    path = tmp_path / "t.txt"
    np.savetxt(path, np.column_stack([1.7e9 + TIME, POINTS]), "%.6f")
    recording = gt.read(path)
    assert (recording.names, recording.rate) == (["position"], 50)
    np.savetxt(path, np.delete(np.column_stack([TIME, POINTS]), range(50, 60), axis=0), "%.6f")
    with pytest.raises(ValueError, match="only counts"):
        gt.read(path)
    assert gaps(gt.read(path, time="c0")) == list(range(50, 60))


@pytest.mark.parametrize("title", ["% gait cycle", "Cycle (%)", "stance_percent"])
def test_the_percent_of_a_cycle_is_no_channel(saved, title):
    data = gt.load(saved({"subject": ROWS // 100, title: ROWS % 100, "knee": XYZ["x"]}))
    assert (data.channels, data.lengths.tolist()) == (("knee",), [100, 100])


def test_measurements_that_rest_or_are_called_t_are_channels(saved):
    columns = {"time": TIME, "side": np.where(ROWS < 170, 0, XYZ["x"]), "T": 20 + XYZ["y"]}
    assert gt.load(saved(columns)).channels == ("side", "t")


def test_tracks_under_an_unusual_title_are_never_merged(saved):
    path = saved({"time": ROWS // 2 / 50, "jersey": 7 + ROWS % 2} | XYZ)
    with pytest.raises(ValueError, match="--id jersey"):
        gt.read(path)
    assert np.array_equal(gt.load(path, id="jersey")[1], POINTS[1::2])


def test_the_ingest_report_lists_the_roles(saved, command):
    command("ingest", saved({"time": TIME} | XYZ), "-o", "a.zarr", "--report", "report")
    assert pd.read_csv("report/columns.csv").to_numpy().tolist()[:2] == [["time", "time", 1], ["x", "channel", 1]]
