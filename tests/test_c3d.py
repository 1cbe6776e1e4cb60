"""C3D files: their events, names, gaps and encodings, and headers that contradict themselves."""

import struct
from contextlib import suppress
from pathlib import Path

import files
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from motions import gait, toe

import gputraj as gt

HEEL = np.random.default_rng(0).normal(100, 30, (12, 3)).round(3)
sharing_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content):
    Path("a.c3d").write_bytes(content)
    return gt.read("a.c3d")


def test_c3d_events_count_from_the_first_frame():
    recording = gt.read(files.write_c3d("a.c3d", gait(), first=101, events=[("Right", "Foot Strike", 0, 1.5)]))
    assert recording.events["Right Foot Strike"].tolist() == [50]
    assert (recording.rate, recording.unit, recording.first_frame) == (100, "m", 101)
    np.testing.assert_allclose(recording["RHEE"], gait()["RHEE"], atol=1e-6)


def test_c3d_events_in_minutes_unsorted_and_padded():
    events = [("Right", "Off  ", 1, 0.63), ("Right ", "Off", 0, 2.0), ("General", "Start", 0, 0.1)]
    found = gt.read(files.write_c3d("a.c3d", {"A": np.ones((6100, 3))}, events=events)).events
    assert {name: samples.tolist() for name, samples in found.items()} == {"Right Off": [200, 6063], "Start": [10]}


def test_c3d_events_only_in_the_header():
    content = bytearray(Path(files.write_c3d("a.c3d", gait())).read_bytes())
    struct.pack_into("<HH", content, 298, 12345, 2)
    struct.pack_into("<2f", content, 304, 1.5, 0.5)
    content[396:404] = b"RHS RHS "
    assert read(content).events["RHS"].tolist() == [50, 150]


def test_c3d_with_over_255_points():
    recording = gt.read(files.write_c3d("a.c3d", {f"M{k}": HEEL + k for k in range(300)}))
    assert len(recording.names) == 300
    np.testing.assert_allclose(recording["M299"], HEEL + 299, rtol=1e-6)


def test_c3d_with_spare_labels_and_a_name_twice():
    content = Path(
        files.write_c3d("a.c3d", {"AAAA": HEEL, "BBBB": HEEL + 1}, parameters=[("POINT", "LABELZ2", ["SPARE"])])
    ).read_bytes()
    recording = read(content.replace(b"BBBB", b"AAAA").replace(b"LABELZ2", b"LABELS2"))
    assert recording.names == ["AAAA", "AAAA_2"]
    np.testing.assert_allclose(recording["AAAA_2"] - recording["AAAA"], 1, atol=1e-4)


def test_angles_and_forces_are_not_lengths_and_their_zeros_are_data():
    angles = HEEL.copy()
    angles[4] = 0
    kinds = [("POINT", "ANGLES", ["Knee"]), ("POINT", "FORCES", ["Load"])]
    files.write_c3d("a.c3d", {"RHEE": HEEL, "Knee": angles, "Load": HEEL}, "mm", parameters=kinds)
    for name, values, unit in (("RHEE", HEEL / 1000, "m"), ("Knee", angles, "deg"), ("Load", HEEL, "N")):
        data = gt.load("a.c3d", name)
        np.testing.assert_allclose(data[0], values, rtol=1e-6)
        assert data.unit == unit


def test_a_negative_residual_is_a_gap():
    content = bytearray(Path(files.write_c3d("a.c3d", {"RHEE": HEEL})).read_bytes())
    struct.pack_into("<f", content, (struct.unpack_from("<H", content, 16)[0] - 1) * 512 + 2 * 16 + 12, -1)
    assert np.flatnonzero(np.isnan(read(content)["RHEE"][:, 0])).tolist() == [2]


def test_names_with_subjects():
    both = gt.read(files.write_c3d("a.c3d", {"A:RHEE": HEEL, "B:RHEE": HEEL + 1, "A:RTOE": HEEL + 2}))
    with pytest.raises(ValueError, match="A:RHEE or B:RHEE"):
        both["RHEE"]
    with pytest.raises(ValueError, match="did you mean 'A:RTOE'"):
        both["RTOO"]
    np.testing.assert_allclose(both["rtoe"] - both["B:RHEE"], 1, atol=1e-4)


def test_a_c3d_that_ends_early():
    content = Path(files.write_c3d("a.c3d", gait())).read_bytes()
    end = (struct.unpack_from("<H", content, 16)[0] - 1) * 512 + 100 * 64
    short = read(content[:end])
    assert (short.frames, short.claimed_frames) == (100, 675) and "675" in short.notes[0]
    with pytest.raises(ValueError, match="middle of frame 101"):
        read(content[: end + 7])


@sharing_a_folder
@given(st.integers(0, 1500), st.integers(0, 255))
def test_a_damaged_c3d_is_read_or_refused_in_words(place, byte):
    content = bytearray(Path(files.write_c3d("a.c3d", {"RHEE": HEEL}, events=files.strikes(1))).read_bytes())
    content[place] = byte
    with suppress(ValueError):
        assert read(content).frames > 0


@pytest.mark.parametrize(("name", "offset", "byte"), [(b"GEN_SCALE", 8, 255), (b"CONTEXTS", 3, 0), (b"RATIO", 5, 127)])
def test_damage_to_c3d_parameters_that_are_not_needed(name, offset, byte):
    content = bytearray(Path(files.write_c3d("a.c3d", {"RHEE": HEEL}, events=files.strikes(1))).read_bytes())
    content[content.index(name) + len(name) + offset] = byte
    np.testing.assert_allclose(read(content)["RHEE"], HEEL, rtol=1e-6)


@pytest.mark.parametrize(
    "quirks",
    [
        {"analogs": 3, "parameters": {"ANALOG:USED": 3}},
        {"analogs": 60, "parameters": {"POINT:RATE": 100.001, "ANALOG:USED": 3, "ANALOG:RATE": 2000.0}},
        {"analogs": 6, "parameters": {"ANALOG:USED": 3, "ANALOG:RATE": 1000.0}},
        {"analogs": 21, "header_analogs": 3, "parameters": {"ANALOG:USED": 3, "ANALOG:RATE": 700.0}},
        {"parameters": {"POINT:USED": 5}},
        {"parameters": {"POINT:FRAMES": 200.0, "POINT:DATA_START": 0, "ANALOG:OFFSET": 0.0}},
        {"last": 50, "parameters": {"POINT:FRAMES": 200}},
        {},
    ],
)
def test_c3d_whose_header_and_parameters_disagree(quirks):
    recording = read(files.raw_c3d(toe(200), **quirks))
    assert np.array_equal(recording["point1"], toe(200)) and not recording.notes


@pytest.mark.parametrize("last", [65_535, 70_000 - 2**16])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"TRIAL:ACTUAL_START_FIELD": [1, 0], "TRIAL:ACTUAL_END_FIELD": [70_000 - 2**16, 1], "ROTATION:USED": 0},
        {"POINT:LONG_FRAMES": 70_000.0},
    ],
)
def test_c3d_of_over_65535_frames(last, parameters):
    recording = read(files.raw_c3d(toe(70_000), last=last, parameters=parameters))
    assert np.array_equal(recording["point1"], toe(70_000))


def test_c3d_contradictions_that_nothing_settles():
    sizes = {"ANALOG:USED": 3, "ANALOG:RATE": 100.0}
    with pytest.raises(ValueError, match="header gives a frame 20 bytes and its parameters give it 28"):
        read(files.raw_c3d(toe(200), analogs=9, header_analogs=1, parameters=sizes))
    with pytest.raises(ValueError, match="100 Hz and its parameters 60 Hz"):
        read(files.raw_c3d(toe(200), parameters={"POINT:RATE": 60.0}))
    assert gt.load("a.c3d", rate=100).meta["rate"][0] == 100


def test_a_unit_of_length_that_is_not_known():
    files.write_c3d("a.c3d", {"RHEE": HEEL}, unit="mete")
    with pytest.raises(ValueError, match=r"'mete', is not known.*--file-unit"):
        gt.load("a.c3d")
    np.testing.assert_allclose(gt.load("a.c3d", file_unit="cm")[0], HEEL / 100, rtol=1e-6)


@pytest.mark.parametrize("name", ["Eb015vi", "Eb015vr", "Eb015pi", "MotionMonitorC3D", "Qualisys", "PlugInC3D"])
def test_c3d_points_match_ezc3d(recordings, name):
    path = recordings / "c3d" / f"{name}.c3d"
    ours = np.array([signal.values for signal in gt.read(path).signals])
    theirs = pytest.importorskip("ezc3d").c3d(str(path))["data"]["points"][:3].transpose(1, 2, 0)
    np.testing.assert_array_equal(np.nan_to_num(ours), np.nan_to_num(theirs))


def test_a_real_c3d_with_no_analog_rate_moves_smoothly(recordings):
    for signal in gt.read(recordings / "c3d/type1.C3D").signals:
        assert np.nanmedian(np.abs(np.diff(signal.values, 2, axis=0))) < 2  # mm


def test_one_trial_in_every_encoding(recordings):
    trials = [
        gt.read(recordings / "c3d" / f"{name}.c3d")
        for name in ("Eb015pr", "Eb015pi", "Eb015vi", "Eb015vr", "Eb015si", "Eb015sr", "TESTAPI", "TESTDPI")
    ]
    for trial in trials:
        assert (len(trial.names), trial.frames) == (26, 450)
        np.testing.assert_allclose(
            *(np.hstack([s.values for s in each.signals]) for each in (trial, trials[0])), atol=0.3
        )


def test_a_vicon_export_matches_its_c3d(recordings):
    text = gt.read(recordings / "exports/vicon_markers.csv")
    binary = gt.read(recordings / "c3d/Vicon.c3d")
    assert (text.rate, text.frames) == (binary.rate, binary.frames)
    for ours, theirs in zip(text.signals, binary.signals, strict=False):
        np.testing.assert_allclose(ours.values, theirs.values, atol=0.01)


def test_known_foot_strikes(recordings):
    strikes = [
        gt.read(recordings / name).events["Right Foot Strike"].tolist()
        for name in ("walking/treadmill_events.c3d", "overground/HC002D06.c3d")
    ]
    assert strikes == [[6, 119, 233, 348, 460, 573, 685, 798, 911, 1026, 1139], [60, 151, 241]]
