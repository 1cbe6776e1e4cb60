"""Force plates, EMG, and events from plates, feet and tables, on a walk whose answers are known."""

import files
import gait_lab
import numpy as np
import pandas as pd
import pytest
from gait_lab import MASS, STANCE, write_walk
from numpy.testing import assert_allclose

import gputraj as gt

TIME = np.arange(4000) / 1000
STANCES = "event:Right Foot Strike..Right Foot Off"
STRIDES = "event:Right Foot Strike"
FACING = {"heading": "travel", "up": "z"}
PEAK = MASS * 9.81 * np.pi / (4 * STANCE)


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return write_walk(tmp_path_factory.mktemp("lab") / "walk.c3d")


@pytest.fixture(scope="module")
def back(tmp_path_factory):
    return write_walk(tmp_path_factory.mktemp("lab") / "back.c3d", turn=150)


def seconds(data, column="start"):
    return (data.meta[column] / data.meta["rate"]).to_numpy()


def times_of(data, row):
    return np.linspace(seconds(data)[row], seconds(data, "stop")[row], data.lengths[row])


@pytest.mark.parametrize("plate_type", [1, 2, 3, 4])
def test_each_type_of_plate_gives_the_loads_that_were_put_on_it(tmp_path, plate_type):
    recording = gt.read(write_walk(tmp_path / "a.c3d", turn=90, plate_type=plate_type))
    turn = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    for name, side in (("FP1", "R"), ("FP2", "L")):
        force = gait_lab.force(TIME, side)
        firm = force[:, 2] > 100
        assert_allclose(recording[name], force @ turn, atol=0.01)
        assert_allclose(recording[f"{name}_cop"][firm], gait_lab.pressure_centre(TIME, side)[firm] @ turn, atol=0.05)
        assert_allclose(recording[f"{name}_torque.z"][firm, 0], gait_lab.torque(TIME, side)[firm] / 1000, atol=0.01)
        assert np.isnan(recording[f"{name}_cop"][force[:, 2] < 1]).all()


def test_an_offset_is_removed_only_if_the_plate_is_empty_in_the_frames_that_the_file_names(tmp_path):
    def drift(channels, _):
        channels["P1C2"] -= 25

    path = write_walk(tmp_path / "a.c3d", change=drift, parameters={"FORCE_PLATFORM:ZERO": [20, 30]})
    assert_allclose(gt.read(path)["FP1"], gait_lab.force(TIME, "R"), atol=0.01)
    assert_allclose(gt.read(path)["FP2"], gait_lab.force(TIME, "L"), atol=0.01)


def test_a_plate_that_cannot_be_used_says_why_and_spoils_nothing_else(tmp_path):
    path = write_walk(tmp_path / "a.c3d", parameters={"FORCE_PLATFORM:TYPE": [6, 6]})
    assert len(gt.load(path, "Goniometer")[0]) == 4000
    with pytest.raises(ValueError, match="FP1 is not read, since it is of type 6"):
        gt.load(path, "RHEE", cut="contact")


def test_markers_alone_do_not_decode_the_analog_channels(walk, monkeypatch):
    def decode(*_):
        raise RuntimeError

    monkeypatch.setattr("gputraj.io.formats.c3d.read_analog", decode)
    with pytest.raises(RuntimeError):
        gt.load(walk, "FP1")
    assert len(gt.load(walk, ["RHEE.z", "RT*"], relative_to="SACR", cut=STRIDES, mirror="y")) == 5
    assert len(gt.load(walk).channels) == 15


def test_a_file_without_points_has_the_analog_rate(tmp_path):
    path = write_walk(tmp_path / "a.c3d", with_points=False)
    assert gt.read(path).rate == 1000
    assert gt.read(path).events["Right Foot Strike"].tolist() == [500, 1500, 2500, 3500]
    stances = gt.load(path, "FP1", cut="contact")
    assert_allclose(seconds(stances), [0.5, 1.5, 2.5], atol=0.006)
    assert "side" not in stances.meta
    with pytest.raises(ValueError, match="--feet"):
        gt.load(path, "FP1", cut="stride")


def test_stances_are_cut_between_samples_where_the_force_passes_the_threshold(walk):
    for cut, threshold in (("contact:FP1", 20), ("Contact: fp1 = 100", 100)):
        stances = gt.load(walk, ["FP1"], cut=cut)
        delay = STANCE / np.pi * np.arcsin(threshold / PEAK)
        assert_allclose(seconds(stances), np.array([0.5, 1.5, 2.5]) + delay, atol=1e-5)
        assert_allclose(seconds(stances, "stop"), np.array([1.1, 2.1, 3.1]) - delay, atol=1e-5)
        assert_allclose(stances[0], gait_lab.force(times_of(stances, 0), "R"), atol=0.05)
        assert (stances.unit, set(stances.meta["rate"]), set(stances.meta["side"])) == ("N", {1000}, {"right"})


def test_noise_and_ringing_are_no_contacts(tmp_path):
    def rattle(channels, time):
        channels["P1C2"] += 25 * np.sin(2 * np.pi * 150 * time) - 200 * (np.abs(time - 1.3) < 0.005)

    stances = gt.load(write_walk(tmp_path / "a.c3d", change=rattle), "FP1", cut="contact")
    assert_allclose(seconds(stances), [0.5, 1.5, 2.5], atol=0.015)


def test_the_markers_side_chooses_the_foot_unless_the_cut_names_one(walk):
    def sides(markers, cut):
        return "".join(side[0] for side in gt.load(walk, markers, cut=cut).meta["side"])

    assert sides("RKneeAngles", "contact") == "rrr"
    assert sides("LKneeAngles", "contact") == "llll"
    assert sides("RKneeAngles", "contact:left") == "llll"
    assert sides("RKneeAngles", "contact:both") == "lrlrlrl"
    assert sides(["RKneeAngles", "LKneeAngles"], "contact") == sides(["FP1", "FP2"], "contact") == "rrr"
    with pytest.raises(ValueError, match="right foot was found on FP2, which the left foot lands on"):
        gt.load(walk, "RKneeAngles", cut="contact:FP2")


def test_stored_events_are_phases_of_either_foots_strides(walk):
    meta = gt.load(walk, ["FP1", "FP2"], cut="stride:FP1,FP2").meta
    assert set(meta["side"]) == {"right", "left"}
    assert "phase_foot_strike" not in meta
    assert_allclose(meta[["phase_foot_off", "phase_opposite_foot_strike"]][1:] - [STANCE, 0.5], 0, atol=0.01)


def test_a_foot_across_two_plates_drops_its_stance_and_the_one_that_it_disturbs(tmp_path):
    def straddle(channels, time):
        within = (time > 1.5) & (time < 2.1)
        part = {k: 0.3 * channels[f"P1C{k}"] * within for k in range(6)}
        for k, values in part.items():
            channels[f"P1C{k}"] -= values
            channels[f"P2C{k}"] += values
        channels["P2C3"] += 500 * part[2]  # the same load, seen from the other plate's middle

    with pytest.warns(UserWarning, match="right foot is on both FP1 and FP2"):
        stances = gt.load(write_walk(tmp_path / "a.c3d", change=straddle), "RightGRF", cut="contact", mirror="y")
    assert_allclose(seconds(stances), [0.5, 2.5, 0, 3], atol=0.006)
    assert "both feet are on FP2" in stances.dropped["reason"].iloc[1]


@pytest.mark.parametrize("events", [True, False])
def test_a_stride_from_a_short_plate_ends_at_a_strike_beside_it(tmp_path, events):
    def one_step(channels, time):
        for k in range(6):
            channels[f"P1C{k}"] *= (time > 1.4) & (time < 2.2)

    path = write_walk(tmp_path / "a.c3d", change=one_step, events=events)
    strides = gt.load(path, "RightGRF", cut="stride", mass="file")
    assert_allclose([*seconds(strides), *seconds(strides, "stop")], [1.5, 2.5], atol=0.006)
    assert_allclose(strides[0][:, 2].mean(), 9.81 / 2, rtol=0.01)
    for name, reason in (("RightGRF", "RightGRF is missing"), ("FP1", "right foot misses the plate")):
        with pytest.warns(UserWarning, match=reason):
            assert_allclose(seconds(gt.load(path, name, cut=STRIDES, events_from="feet")), [1.5], atol=0.006)


@pytest.mark.parametrize("source", ["feet", "plates"])
def test_events_are_found_whichever_way_the_walk_goes(back, source):
    stances = gt.load(back, "RKneeAngles", cut=STANCES, events_from=source, mirror="y")
    right = stances.select(side="right")
    assert_allclose(seconds(right), [0.5, 1.5, 2.5], atol=0.006)
    assert_allclose(seconds(stances, "stop") - seconds(stances), STANCE, atol=0.011)
    assert_allclose(seconds(stances.select(side="left"))[-3:], [1, 2, 3], atol=0.006)


def test_markers_with_unusual_names_can_be_named_and_standing_still_gives_no_events(tmp_path):
    odd = {"RHEE": "R1", "RTOE": "R2", "LHEE": "L1", "LTOE": "L2", "SACR": "belt"}
    path = write_walk(tmp_path / "a.c3d", events=False, rename=odd)
    with pytest.raises(ValueError, match="--events-from"):
        gt.load(path, "RKneeAngles", cut=STRIDES)
    with pytest.raises(ValueError, match="--pelvis"):
        gt.load(path, "RKneeAngles", cut=STRIDES, events_from="feet")
    assert len(gt.load(path, "RKneeAngles", cut=STRIDES, events_from="feet", feet=["R1", "R2"], pelvis="belt")) == 3

    random = np.random.default_rng(0)
    still = {name: random.normal(gt.read(path)[own][0], 1, (300, 3)) for name, own in odd.items()}
    with pytest.raises(ValueError, match="no whole cycle"):
        gt.load(files.write_c3d(tmp_path / "still.c3d", still, "mm"), "RHEE", cut=STRIDES, events_from="feet")


@pytest.mark.parametrize(
    "table",
    [
        "event,time\nRight Foot Strike,1.2\nRight Foot Strike,2.3\n",
        "Steps\n\nFile;Side;Event;Time (ms)\nA.C3D;R;Foot Strike;1200,0\n;;;\nA;R;Foot Strike;2300\nb;R;Off;5\n",
        "Subject\tContext\tName\tFrame\nAnn\tRight\tFoot Strike\t121\nAnn\tRight\tFoot Strike\t231\n",
        "trial,label,sample\na,right_foot_strike,130\na,right_foot_strike,20\na,right_foot_strike,\n",
    ],
)
def test_a_table_of_events_is_on_the_files_own_clock(tmp_path, table):
    files.write_c3d(tmp_path / "a.c3d", {"RHEE": np.ones((300, 3))}, first=101, events=files.strikes())
    (tmp_path / "a_events.csv").write_text(table)
    for name in (tmp_path / "a_events.csv", "{stem}_events.csv"):
        cycles = gt.load(tmp_path, cut=STRIDES, events_from=name)
        assert cycles.meta[["start", "stop"]].to_numpy().tolist() == [[20, 130]]


def test_events_for_a_table_follow_its_time_column_and_must_say_whose_they_are(tmp_path):
    for subject in ("ann", "bob"):
        (tmp_path / subject).mkdir()
        table = pd.DataFrame({"time": 5 + np.arange(200) / 100, "knee": np.sin(np.arange(200))})
        table.to_csv(tmp_path / subject / "walk.csv", index=False)
    events = tmp_path / "events.csv"
    events.write_text("file,event,time\nann/walk.csv,go,5.25\nann/walk.csv,go,6\n")
    with pytest.warns(UserWarning, match="lists no events for it"):
        assert gt.load(tmp_path, cut="event:go", events_from=events).meta["start"].tolist() == [25]
    for text, message in {
        "file,event,time\nwalk.csv,go,5\n": "give its folder too",
        "event,time\ngo,5\n": "needs a file column",
        "file,event,time\nann/walk,go,soon\n": "'soon', not a number",
        "file,when\nann/walk,5\n": "needs a column titled event",
    }.items():
        events.write_text(text)
        with pytest.raises(ValueError, match=message):
            gt.load(tmp_path, cut="event:go", events_from=events)


def test_a_fast_signal_joins_the_markers_without_aliasing_or_lag(walk):
    both = gt.load(walk, ["RHEE.z", "Goniometer"])[0]
    time = np.arange(400) / 100
    assert_allclose(both[20:-20, 1], np.sin(2 * np.pi * 2 * time)[20:-20], atol=0.002)  # 97 Hz would pass for 3 Hz
    assert_allclose(both[:, 0], gait_lab.heel(time, "R")[:, 2] / 1000, atol=1e-6)


@pytest.mark.parametrize("markers", [None, "RKneeAngles.x"])
def test_an_envelope_is_the_muscles_activity_on_either_clock_and_side(walk, markers):
    strides = gt.load(walk, markers, envelope="R Ga*", cut=STRIDES, mirror="y")
    assert (strides.channels[-1], strides.units[-1]) == ("R Gast", "V")
    for row, side in enumerate(strides.meta["side"]):
        assert_allclose(strides[row][:, -1], gait_lab.activity(times_of(strides, row), side[0].upper()), atol=0.002)


def test_raw_emg_is_not_filtered_away_and_an_open_channel_is_no_muscle(tmp_path):
    def unplug(channels, time):
        channels["R Gast"] = np.sin(2 * np.pi * 133 * time)
        channels["L Gast"] = channels["R Gast"] / 500

    path = write_walk(tmp_path / "a.c3d", change=unplug)
    with pytest.raises(ValueError, match="take its envelope"):
        gt.load(path, ["RHEE", "R Gast"])
    with pytest.warns(UserWarning, match="L Gast reaches 0.2%"):
        assert set(gt.load(path, envelope="R Gast", cut=STRIDES, mirror="y").meta["side"]) == {"right"}


@pytest.mark.parametrize(
    ("markers", "cut"),
    [(["RightGRF"], "contact"), (["RGroundReactionForce", "RKneeAngles", "RKneeMoment", "RKneeForce"], STANCES)],
)
def test_every_step_of_either_foot_in_either_direction_is_the_same_step(walk, back, markers, cut):
    with pytest.raises(ValueError, match="150 degrees away"):
        gt.load([walk, back], markers, cut=cut)
    stances = gt.load([walk, back], markers, cut=cut, mirror="y", mass="file", **FACING)
    assert len(stances) >= 12
    assert stances.dropped.empty
    assert stances.units[0] == "N/kg"
    assert_allclose(stances[0][:, :3], gait_lab.force(times_of(stances, 0), "R") / MASS, atol=0.7)
    for stance in stances:
        assert_allclose(stance, stances[0], atol=0.01)


def test_a_moment_is_mirrored_as_a_twist_and_the_centre_of_pressure_as_a_place(tmp_path):
    def one_plate(channels, time):
        """The left foot's second step, moved onto the first plate as the mirror image of the right's."""
        for k, sign in enumerate([1, -1, 1, -1, 1, -1]):
            own = channels[f"P1C{k}"] * ((time > 0.5) & (time < 1.1))
            channels[f"P1C{k}"] = own + sign * np.roll(own, 1500)

    path = write_walk(tmp_path / "a.c3d", change=one_plate, rename={"LTOE": "unknown"})
    with pytest.warns(UserWarning, match="misses the plate"):
        stances = gt.load(path, ["FP1", "FP1_moment", "FP1_torque"], cut=STANCES, mirror="y")
    right, left = (stances.select(side=side) for side in ("right", "left"))
    assert np.abs(right[0][:, 3:6]).max(axis=0).min() > 1
    assert_allclose(left[int(np.flatnonzero(seconds(left) == 2)[0])], right[0], atol=1e-3)

    rolls = gt.load(write_walk(path, turn=150), "RightCOP", relative_to="RHEE", cut="contact", mirror="y", **FACING)
    for roll in rolls:
        assert_allclose(roll[300, :2], [0.1, 0], atol=0.003)


def test_one_belts_force_is_not_taken_for_the_other_foots(walk):
    with pytest.warns(UserWarning, match="the left foot misses the plate"):
        assert set(gt.load(walk, "FP1", cut=STRIDES, mirror="y").meta["side"]) == {"right"}


def test_direction_matters_to_no_joint_and_to_no_vertical_force(walk, back):
    assert len(gt.load([walk, back], ["RKneeAngles", "RKneeMoment", "RKneeForce", "FP1.z"], cut="contact")) == 6
    for axis, why in (("x", "the feet point along x"), ("z", "the body stands along z")):
        with pytest.raises(ValueError, match=why):
            gt.load(walk, "RightGRF", cut="contact", mirror=axis)


def test_a_gap_within_a_contact_still_drops_it(tmp_path):
    force = gait_lab.force(np.arange(300) / 100, "R")
    force[165:185] = np.nan
    pd.DataFrame(force, columns=["grf_x", "grf_y", "grf_z"]).to_csv(tmp_path / "a.csv", index=False, na_rep="NaN")
    (tmp_path / "e.csv").write_text("event,sample\non,50\noff,110\non,150\noff,167\n")
    with pytest.warns(UserWarning, match="grf is missing"):
        stances = gt.load(
            tmp_path / "a.csv", cut="event:on..off", events_from=tmp_path / "e.csv", relabel={"grf": "N"}, mass=MASS
        )
    assert (len(stances), stances.unit) == (1, "N/kg")
    assert_allclose(stances[0], force[50:111] / MASS)


def test_the_mass_comes_from_the_file_or_the_study_and_divides_once(walk, back):
    markers = ["FP1.z", "RGroundReactionForce.z", "FP1_moment.x", "RKneeMoment.x", "RKneeAngles.x"]
    stances = gt.load(walk, markers, cut="contact", mass="file")
    assert stances.units == ("N/kg", "N/kg", "Nm/kg", "Nmm/kg", "deg")
    assert_allclose(stances[0].max(axis=0)[:2], PEAK / MASS, rtol=0.002)
    study = pd.DataFrame({"file": [walk, back], "Mass (kg)": [30, np.nan]})
    with pytest.warns(UserWarning, match="its body mass is nan"):
        assert_allclose(gt.load(study, "FP1.z", cut="contact", mass="mass").points.max(), PEAK / 30, rtol=0.002)


def test_patterns_choose_and_exclude(walk):
    def channels(markers=None, **options):
        return " ".join(gt.load(walk, markers, **options).channels)

    assert channels("?hee", exclude="*.y") == "RHEE.x RHEE.z LHEE.x LHEE.z"
    assert channels(exclude=["L*", "RTOE", "rhee.x"]) == "SACR.x SACR.y SACR.z RHEE.y RHEE.z"
    assert channels("R*.z") == "RHEE.z RTOE.z"
    assert channels("* Gast") == "R Gast L Gast"


def test_a_fixed_root_is_taken_only_by_name(tmp_path):
    motion = np.zeros((20, 9))
    motion[:, 3] = np.arange(20)
    (tmp_path / "a.bvh").write_text(files.bvh(motion))
    assert gt.load(tmp_path / "a.bvh").channels[0] == "Knee.x"
    assert gt.load(tmp_path / "a.bvh", "Hips").channels[0] == "Hips.x"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cut": "contact:FP3"}, "no force plate 'FP3'"),
        ({"cut": "contact:FP1=-5"}, "positive number of newtons"),
        ({"cut": "contact:FP1=900"}, "never stays over 900 N"),
        ({"cut": "contact:left", "mirror": "y"}, "name no foot"),
        ({"mass": "file"}, "mass has no effect"),
        ({"mass": "weight"}, "no column of masses 'weight'"),
        ({"events_from": "feet"}, "no effect without a cut"),
        ({"events_from": "foot", "cut": STRIDES}, "feet, plates or a table"),
        ({"envelope_cutoff": 5}, "no effect"),
        ({"envelope": "RHEE"}, "no raw EMG"),
        ({"exclude": "LHEE"}, "excluding LHEE has no effect"),
        ({"exclude": "R*"}, "nothing is left"),
        ({"relabel": {"FP9": "N"}}, "to relabel"),
        ({"relative_to": "Q*"}, "fits the pattern"),
        ({"feet": "RHEE", "cut": "contact"}, "its heel and its toe"),
    ],
)
def test_a_setting_that_cannot_work_says_why(walk, options, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        gt.load(walk, "RHEE", **options)


def test_the_commands_list_ingest_and_append(command, walk, back):
    listing = command("info", walk).out
    for line in ("body mass: 60 kg", "force plate FP2", "at 1000 Hz", "FP1_cop", "R Gast"):
        assert line in listing
    options = ["-m", "RKneeAngles,RightGRF", "--exclude", "*.y", "--envelope", "R Gast", "--relabel", "R Gast=mV"]
    options += ["--cut", "stride:right=30", "--heading", "travel", "--up", "z", "-o", "a.zarr"]
    command("ingest", walk, *options, "--mass", "file")
    assert "envelope_cutoff" in command("ingest", back, *options, "--append", "--envelope-cutoff", 9, status=1).err
    command("ingest", back, *options, "--append", "--mass", 60)
    strides = gt.open_archive("a.zarr")
    assert strides.units == ("deg", "deg", "N/kg", "N/kg", "mV")
    assert_allclose(strides[3], strides[0], atol=1e-3)


def test_real_plates_match_ezc3d(recordings):
    for name in ("running/RBDS001runT25.c3d", "overground/HC002D06.c3d", "c3d/Qualisys.c3d"):
        path = str(recordings / name)
        theirs = pytest.importorskip("ezc3d").c3d(path, extract_forceplat_data=True)["data"]["platform"]
        for plate, other in zip(gt.read(path).analog.plates, theirs, strict=True):
            firm = plate.load > 100
            assert_allclose(plate.force.values, other["force"].T, atol=1e-6)
            assert_allclose(plate.moment.values * 1000, other["moment"].T, atol=1e-6)
            assert_allclose(plate.cop.values[firm], other["center_of_pressure"].T[firm], atol=1e-6)


def test_analog_channels_are_the_same_in_every_encoding(recordings):
    first, *others = (gt.read(path)["FP1"] for path in sorted(recordings.glob("c3d/Eb015*")))
    assert len(others) == 5
    for other in others:
        assert_allclose(other, first, atol=1e-3)


def test_a_real_runners_feet_agree_with_the_plate(recordings):
    path = recordings / "running/RBDS001runT45.c3d"
    feet, plate = (gt.load(path, "FP1.y", cut=STANCES, events_from=source) for source in ("feet", "plates"))
    assert len(feet) == len(plate) > 40
    for end in ("start", "stop"):
        assert_allclose(seconds(feet, end), seconds(plate, end), atol=0.025)
