"""Only real cycles are kept, their angles agree, and the user is told of the rest."""

from pathlib import Path

import files
import numpy as np
import pandas as pd
import pytest
from motions import gait

import gputraj as gt

STRIKE = "event:Right Foot Strike"
PELVIS = ["RASI", "LASI"]
TIME = np.arange(650) / 100

pytestmark = pytest.mark.filterwarnings(r"ignore:[\d,]+ \w+ kept")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name, **columns):
    rows = len(next(iter(columns.values())))
    titled = {title.replace("_in_deg", " (deg)").replace("_in_rad", " (rad)"): each for title, each in columns.items()}
    pd.DataFrame({"time": np.arange(rows) / 100, **titled}).to_csv(name, index=False)
    return name


def trial(name, seconds, motion=None):
    """With right foot strikes at these times."""
    return files.write_c3d(name, motion or gait(), events=[("Right", "Foot Strike", 0, each) for each in seconds])


def standing(seed=0):
    random = np.random.default_rng(seed)
    return {name: values[0] + random.normal(0, 1e-4, values.shape).cumsum(axis=0) for name, values in gait().items()}


def wrapped(degrees, low=-180):
    return (degrees - low) % 360 + low


@pytest.mark.parametrize("cut", ["peak:a", "trough:b", "auto"])
def test_wherever_a_gap_lies_no_cycle_is_cut_short(cut):
    wave = np.sin(2 * np.pi * TIME) + np.random.default_rng(0).normal(0, 0.002, len(TIME))
    phase = gt.load(table("a.csv", a=wave, b=-wave), cut=cut).meta["start"].iloc[0] % 100
    for first in range(260, 360, 4):
        gappy = wave.copy()
        gappy[first : first + 24] = np.nan
        data = gt.load(table("a.csv", a=gappy, b=-gappy), cut=cut)
        np.testing.assert_allclose(data.meta[["start", "stop"]] % 100, phase, atol=2)
        assert len(data) >= 3 and set(data.dropped["kind"]) == {"gap"}


@pytest.mark.parametrize(("gap", "lost"), [(slice(315, 340), [2, 3]), (slice(345, 370), [3])])
def test_a_gap_drops_both_cycles_only_if_it_hides_their_peak(gap, lost):
    wave = np.sin(2 * np.pi * TIME)
    wave[gap] = np.nan
    data = gt.load(table("a.csv", a=wave), cut="peak:a")
    assert data.meta["cycle"].tolist() == [k for k in range(5) if k not in lost] and len(data.dropped) == len(lost)


def test_a_lesser_hump_does_not_stand_in_for_a_hidden_peak():
    phase = TIME % 1
    wave = np.exp(-(((phase - 0.3) / 0.08) ** 2)) + 0.75 * np.exp(-(((phase - 0.5) / 0.08) ** 2))
    wave[320:338] = np.nan
    data = gt.load(table("a.csv", a=wave), cut="peak:a")
    np.testing.assert_allclose(data.meta[["start", "stop"]] % 100, 30, atol=0.5)


@pytest.mark.parametrize("stray", [[0.5, 5.5], [1.0, 1.1], [1.0, 2.0], [0.2, 0.4, 3.0, 6.5]])
@pytest.mark.parametrize("name", ["0static.c3d", "static.c3d"])
def test_a_static_trials_stray_events_make_no_cycle(stray, name):
    trial("a.c3d", 0.25 + np.arange(7), gait(speed=1.2))
    trial(name, stray, standing())
    settings = {"markers": "RHEE", "cut": STRIKE, "relative_to": PELVIS, "heading": "travel", "up": "z"}
    data = gt.load("*.c3d", **settings)
    assert data.meta["file"].tolist() == ["a.c3d"] * 6 and len(data.dropped) == len(stray) - 1
    gt.ingest("a.c3d", "a.zarr", **settings)
    with pytest.raises(ValueError, match=name):
        gt.ingest(name, "a.zarr", append=True, **settings)


def test_the_noise_of_a_static_trial_makes_no_cycle():
    wave = np.sin(2 * np.pi * TIME)
    table("a.csv", a=wave)
    table("static.csv", a=np.random.default_rng(0).normal(0, 1e-3, len(TIME)))
    assert set(gt.load("*.csv", cut="peak:a").meta["file"]) == {"a.csv"}


def test_short_walks_are_judged_by_each_other_and_slow_walkers_are_kept():
    for k in range(5):
        trial(f"fast{k}.c3d", [0.25, 1.25])
    trial("missed.c3d", [0.25, 2.25])
    assert gt.load("*.c3d", "RHEE", cut=STRIKE).dropped[["file", "kind"]].to_numpy().tolist() == [
        ["missed.c3d", "duration"]
    ]
    assert len(gt.load("*.c3d", "RHEE", cut=STRIKE, duration=(0.5, 3))) == 6
    for k in range(3):
        trial(f"slow{k}.c3d", [1.0, 5.0], gait(2, 400))
    trial("steady.c3d", 0.1 + 0.4 * np.arange(6), gait(6, 40))
    assert gt.load("*.c3d", "RHEE", cut=STRIKE).dropped["file"].tolist() == ["missed.c3d"]


def test_a_file_that_lacks_a_marker_or_event_is_not_unreadable(command):
    trial("a.c3d", [0.25, 1.25])
    trial("no_events.c3d", [])
    trial("no_heel.c3d", [0.25, 1.25], {"RASI": gait()["RASI"]})
    output = command("ingest", ".", "-o", "a.zarr", "-m", "RHEE", "--cut", STRIKE)
    assert output.out == "1 cycle kept, 0 dropped, 2 files without a marker or event\n"
    assert gt.open_archive("a.zarr").dropped["kind"].tolist() == ["missing"] * 2


@pytest.mark.parametrize("place", [{"relative_to": PELVIS}, {"centre": True}, {}])
@pytest.mark.parametrize("loss", ["label", "samples", "events"])
@pytest.mark.parametrize(("lost", "kept"), [("Right", "left"), ("Left", "right")])
def test_mirroring_keeps_one_good_side(lost, kept, loss, place):
    motion = {name: np.add(values, [0, 2, 0]) for name, values in gait().items()}
    events = files.strikes()
    whole = gt.load(files.write_c3d("a.c3d", motion, events=events), "RHEE", cut=STRIKE, mirror="y", **place)
    if loss == "label":
        del motion[f"{lost[0]}HEE"]
    elif loss == "samples":
        motion[f"{lost[0]}HEE"][:] = 0
    else:
        events = [each for each in events if each[0] != lost]
    data = gt.load(files.write_c3d("a.c3d", motion, events=events), "RHEE", cut=STRIKE, mirror="y", **place)
    assert set(data.meta["side"]) == {kept} and data.channels == whole.channels and len(data.dropped)
    np.testing.assert_allclose(data.points, whole.select(side=kept).points, atol=5e-3)


def test_a_right_marker_never_stands_in_for_its_missing_twin():
    motion = gait() | {"RTOE": gait()["RHEE"] + 0.1}
    data = gt.load(files.write_c3d("a.c3d", motion, events=files.strikes()), ["RHEE", "RTOE"], cut=STRIKE, mirror="y")
    assert set(data.meta["side"]) == {"right"} and "RTOE" in data.dropped["reason"][0]


def test_python_users_are_told_what_the_command_would_say(recwarn):
    Path("whole.trc").write_text(files.trc(np.ones((9, 3)), ["TOE"]))
    gt.load("whole.trc")
    assert not recwarn
    Path("short.trc").write_text(files.trc(np.ones((9, 3)), ["TOE"], claimed=20))
    with pytest.warns(UserWarning, match=r"short\.trc: .*20 frames"):
        gt.load("short.trc")
    trial("a.c3d", [0.25, 1.25, 2.25, 4.25, 5.25])
    for call in (gt.load, lambda path, **settings: gt.ingest(path, "a.zarr", **settings)):
        with pytest.warns(UserWarning, match=r"(?s)1 dropped.*225 to 425") as caught:
            call("a.c3d", markers="RHEE", cut=STRIKE)
        assert caught[0].filename == __file__


@pytest.mark.parametrize(("middle", "low"), [(180, -180), (0, 0)])
def test_wrapped_angles_are_filled_and_filtered_as_if_they_were_not(middle, low):
    true = middle + 6 * np.sin(2 * np.pi * TIME + 1)
    true[232:238] = np.nan
    expected = gt.load(table("true.csv", a_in_deg=true), lowpass=6)[0]
    np.testing.assert_allclose(gt.load(table("a.csv", a_in_deg=wrapped(true, low)), lowpass=6)[0], expected, atol=1e-9)
    radians = gt.load(table("b.csv", a_in_rad=np.radians(wrapped(true, low))), lowpass=6)[0]
    np.testing.assert_allclose(np.degrees(radians), expected, atol=1e-9)


def test_angles_agree_between_files_and_appends():
    for name, middle in (("a", 176), ("b", 184), ("c", 180)):
        gt.ingest(table(f"{name}.csv", a_in_deg=wrapped(middle - 2 * np.cos(6 * TIME))), "a.zarr", append=True)
    for data in (gt.load("*.csv"), gt.open_archive("a.zarr")):
        np.testing.assert_allclose([each[0, 0] for each in data], [174, 182, 178])


def test_wide_movements_and_counted_turns_are_left_alone():
    table("a.csv", a_in_deg=np.repeat([-40.0, 170.0], 20), b_in_deg=np.arange(40) * 300.0)
    table("b.csv", a_in_deg=np.repeat([170.0, -40.0], 20), b_in_deg=np.arange(40) * 30.0)
    np.testing.assert_array_equal(
        gt.load("*.csv").points, np.vstack([pd.read_csv(f"{n}.csv").iloc[:, 1:] for n in "ab"])
    )


@pytest.mark.parametrize("cut", ["rise:crank=90", "trough:crank", "auto"])
def test_each_turn_of_a_crank_is_the_same_cycle(cut):
    data = gt.load(table("a.csv", crank_in_deg=wrapped(360 * TIME + 20, 0)), cut=cut)
    assert len(data) >= 5
    for cycle in data:
        np.testing.assert_allclose(cycle[:, 0], data[0][0, 0] + np.linspace(0, 360, 101), atol=1)


def test_a_level_is_met_however_the_angle_is_written():
    table("a.csv", a_in_deg=wrapped(180 + 20 * np.sin(2 * np.pi * TIME)))
    for level in (190, -170):
        np.testing.assert_allclose(gt.load("a.csv", cut=f"rise:a={level}").meta["start"] % 100, 100 / 12, atol=0.05)


@pytest.mark.parametrize("settings", [{}, {"lowpass": 10}, {"centre": True}, {"markers": "q_x"}])
def test_a_quaternions_sign_changes_nothing(settings):
    half = np.pi * TIME[:150]  # one and a half turns
    true = np.column_stack([np.cos(half), 0.6 * np.sin(half), 0.8 * np.sin(half), 0 * half])
    true[60:65] = np.nan
    random = np.random.default_rng(0)
    for k in range(4):
        signs = random.choice([-1, 1], (len(true), 1))
        signs[0] = (-1) ** k
        columns = dict(zip(["q_w", "q_x", "q_y", "q_z"], (true * signs if k else true).T, strict=True))
        gt.ingest(table(f"{k}.csv", **columns), "a.zarr", append=True, **settings)
    for data in (gt.load("*.csv", **settings), gt.open_archive("a.zarr")):
        np.testing.assert_allclose(np.std(list(data), axis=0), 0, atol=1e-12)
        assert np.abs(np.diff(data[0], axis=0)).max() < 0.05


@pytest.mark.parametrize(
    "settings",
    [
        {"up": "z"},
        {"absolute": True},
        {"absolute": True, "cut": "auto", "centre": True, "heading": "travel", "up": "z"},
        {"factors": {"m": 2}, "scale": "z"},
        {"factors": {"deg": 2}},
        {"file_unit": "mm"},
    ],
)
def test_an_option_with_no_effect_is_an_error(settings):
    with pytest.raises(ValueError, match="no effect"):
        gt.load(trial("a.c3d", []), **settings)


def test_a_unit_cannot_be_converted_to_from_none():
    with pytest.raises(ValueError, match="--file-unit"):
        gt.load(table("a.csv", x=TIME, y=TIME), unit="mm")
