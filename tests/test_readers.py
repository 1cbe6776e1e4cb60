"""Each format's quirks, on small files that the tests write."""

import re
import struct
from contextlib import suppress
from pathlib import Path

import files
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from motions import gait
from scipy.spatial.transform import Rotation

import gputraj as gt
from gputraj.data.recording import QUATERNION
from gputraj.io.sources import find_sources

VALUES = np.random.default_rng(0).normal(100, 30, (12, 6)).round(3)
HEEL = VALUES[:, :3]
TEXTS = {
    "a.trc": lambda values: files.trc(values, ["RHEE", "RTOE"]),
    "vicon.csv": files.vicon,
    "motive.csv": files.motive,
    "q.tsv": files.qualisys,
    "a.mot": files.mot,
    "plain.txt": lambda values: files.rows(values, " "),
    "a.bvh": lambda values: files.bvh(np.hstack([values, values[:, :3]])),
    "A_TRAIN.tsv": lambda values: files.rows(values, "\t", lambda k: [k % 2]),
    "a.ts": lambda values: (
        "@classLabel true a b\n@data\n" + "".join(f"{row}:{row}:a\n" for row in files.rows(values).splitlines())
    ),
}
sharing_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, text):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return gt.read(name)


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
    assert read("a.c3d", content).events["RHS"].tolist() == [50, 150]


def test_c3d_with_over_255_points():
    recording = gt.read(files.write_c3d("a.c3d", {f"M{k}": HEEL + k for k in range(300)}))
    assert len(recording.names) == 300
    np.testing.assert_allclose(recording["M299"], HEEL + 299, rtol=1e-6)


def test_c3d_with_spare_labels_and_a_name_twice():
    content = Path(
        files.write_c3d("a.c3d", {"AAAA": HEEL, "BBBB": HEEL + 1}, parameters=[("POINT", "LABELZ2", ["SPARE"])])
    ).read_bytes()
    recording = read("a.c3d", content.replace(b"BBBB", b"AAAA").replace(b"LABELZ2", b"LABELS2"))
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


def test_zeros_are_gaps_in_optical_markers_only():
    values = VALUES.copy()
    values[3, :3] = 0
    values[5, 0] = 0
    optical = [read(name, TEXTS[name](values)) for name in list(TEXTS)[:4]] + [
        gt.read(files.write_c3d("a.c3d", {"RHEE": values[:, :3]}))
    ]
    for recording in optical:
        assert np.flatnonzero(np.isnan(recording["RHEE"]).any(axis=1)).tolist() == [3]
    assert not np.isnan(read("a.bvh", TEXTS["a.bvh"](values))["Hips"]).any()
    assert not np.isnan(read("a.csv", "x,y,z\n" + files.rows(values[:, :3]))["position"]).any()


def test_a_negative_residual_is_a_gap():
    content = bytearray(Path(files.write_c3d("a.c3d", {"RHEE": HEEL})).read_bytes())
    struct.pack_into("<f", content, (struct.unpack_from("<H", content, 16)[0] - 1) * 512 + 2 * 16 + 12, -1)
    assert np.flatnonzero(np.isnan(read("a.c3d", content)["RHEE"][:, 0])).tolist() == [2]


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
    short = read("a.c3d", content[:end])
    assert (short.frames, short.claimed_frames) == (100, 675) and "675" in short.notes[0]
    with pytest.raises(ValueError, match="middle of frame 101"):
        read("a.c3d", content[: end + 7])


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: text.replace("\n", "\t\t\n"),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("\n", "\r\n"),
    ],
)
def test_trc_with_blanks_a_wrong_count_and_rounded_times(change):
    values = VALUES.copy()
    values[4, :3] = values[11, 3:] = np.nan
    recording = read("a.trc", change(files.trc(values, ["RHEE", "RTOE"], claimed=10**12)))
    assert (recording.rate, recording.frames, recording.unit) == (60, 12, "mm")
    np.testing.assert_array_equal(np.hstack([recording["RHEE"], recording["RTOE"]]), values)


def test_makers_exports():
    vicon, motive, qualisys, angles = (
        read(name, TEXTS[name](VALUES)) for name in ("vicon.csv", "motive.csv", "q.tsv", "a.mot")
    )
    assert [(each.rate, each.unit) for each in (vicon, motive, qualisys)] == [(100, "mm"), (120, "m"), (200, "mm")]
    assert vicon.events["Right Foot Strike"].tolist() == [2]
    assert angles.rate == 50 and angles.to_frame()["unit"].tolist()[:2] == ["deg", "m"]


@pytest.mark.parametrize(
    "inner", ["3 Yrotation Zrotation Xrotation", "6 Xposition Yposition Zposition Yrotation Zrotation Xrotation"]
)
def test_bvh_joints_have_their_own_order_and_channels(inner):
    motion = np.random.default_rng(0).uniform(-90, 90, (5, 6 + int(inner[0])))
    recording = read("a.bvh", files.bvh(motion, inner=inner))
    hips = Rotation.from_euler("ZXY", motion[:, 3:6], degrees=True)
    knee = Rotation.from_euler("YZX", motion[:, -3:], degrees=True)
    place = motion[:, :3] + hips.apply(motion[:, 6:9] if inner[0] == "6" else [0, -2, 0])
    np.testing.assert_allclose(recording["Knee"], place, atol=1e-9)
    np.testing.assert_allclose(recording["Knee_End"], place + (hips * knee).apply([1, 0, 0]), atol=1e-9)
    assert recording.rate == 30


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_cut_mid_frame_is_refused(name):
    text = TEXTS[name](VALUES)
    with pytest.raises(ValueError, match=r"cut off"):
        read(name, text[:-20])


@sharing_a_folder
@given(arrays(float, st.tuples(st.integers(2, 9), st.just(6)), elements=st.floats(1e-9, 1e9) | st.floats(-1e9, -1e-9)))
def test_every_text_format_gives_back_its_numbers(values):
    for name, write in TEXTS.items():
        recording = read(name, write(values))
        found = np.hstack([signal.values for signal in recording.signals])
        found = found[:, :1].reshape(-1, 6) if len(recording.lengths) > 1 else found
        np.testing.assert_array_equal(found[:, :3], values[:, :3], name)


@pytest.mark.parametrize("name", [*TEXTS, "long.csv"])
@sharing_a_folder
@given(st.data())
def test_damaged_text_is_read_or_refused_in_words(name, data):
    text = TEXTS.get(name, lambda values: files.long_table([values[:6], values[6:]]).to_csv(index=False))(VALUES)
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, min(len(text), 400)))
        filler = data.draw(
            st.sampled_from(["", "\n", ",", "\t", '"', "9" * 14, "1e999", "nan", "x", "\0", "{", ":", " "])
        )
        text = text[:start] + filler + text[start + data.draw(st.sampled_from([0, 1, 5, 60, 9999])) :]
    with suppress(ValueError):
        assert 0 < read(name, text).frames < 10**7


@sharing_a_folder
@given(st.integers(0, 1500), st.integers(0, 255))
def test_a_damaged_c3d_is_read_or_refused_in_words(place, byte):
    content = bytearray(Path(files.write_c3d("a.c3d", {"RHEE": HEEL}, events=files.strikes(1))).read_bytes())
    content[place] = byte
    with suppress(ValueError):
        assert read("a.c3d", content).frames > 0


@pytest.mark.parametrize(("name", "offset", "byte"), [(b"GEN_SCALE", 8, 255), (b"CONTEXTS", 3, 0), (b"RATIO", 5, 127)])
def test_damage_to_c3d_parameters_that_are_not_needed(name, offset, byte):
    content = bytearray(Path(files.write_c3d("a.c3d", {"RHEE": HEEL}, events=files.strikes(1))).read_bytes())
    content[content.index(name) + len(name) + offset] = byte
    np.testing.assert_allclose(read("a.c3d", content)["RHEE"], HEEL, rtol=1e-6)


def toe(frames):
    return (300 + 100 * np.sin(np.arange(frames)[:, None] / [7, 11, 13])).round()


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
    recording = read("a.c3d", files.raw_c3d(toe(200), **quirks))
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
    recording = read("a.c3d", files.raw_c3d(toe(70_000), last=last, parameters=parameters))
    assert np.array_equal(recording["point1"], toe(70_000))


def test_c3d_contradictions_that_nothing_settles():
    sizes = {"ANALOG:USED": 3, "ANALOG:RATE": 100.0}
    with pytest.raises(ValueError, match="header gives a frame 20 bytes and its parameters give it 28"):
        read("a.c3d", files.raw_c3d(toe(200), analogs=9, header_analogs=1, parameters=sizes))
    with pytest.raises(ValueError, match="100 Hz and its parameters 60 Hz"):
        read("a.c3d", files.raw_c3d(toe(200), parameters={"POINT:RATE": 60.0}))
    assert gt.load("a.c3d", rate=100).meta["rate"][0] == 100


def test_a_unit_of_length_that_is_not_known():
    files.write_c3d("a.c3d", {"RHEE": HEEL}, unit="mete")
    with pytest.raises(ValueError, match=r"'mete', is not known.*--file-unit"):
        gt.load("a.c3d")
    np.testing.assert_allclose(gt.load("a.c3d", file_unit="cm")[0], HEEL / 100, rtol=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("60\t60\t12\t2\tmm", "60\t\t60\t\t12\t\t2\t\tmm"),
        lambda text: text.replace("60\t60\t", "0\t0\t"),
        lambda text: text.replace("RHEE\t\t\tRTOE\t\t\t", "RHEE    RTOE"),
        lambda text: re.sub(r"(?m)^(\d+\t0\..*)$", r"\1\t1\t2\t3", text),
    ],
    ids=["double tabs", "no rate", "spaces between names", "an unnamed marker"],
)
def test_trc_headers_as_other_programs_write_them(change):
    clean = files.trc(VALUES, ["RHEE", "RTOE"])
    assert change(clean) != clean
    recording = read("a.trc", change(clean))
    assert (recording.names, recording.unit) == (["RHEE", "RTOE"], "mm")
    assert recording.rate == pytest.approx(60, rel=0.003)
    np.testing.assert_array_equal(recording["RTOE"], VALUES[:, 3:])


def test_a_trc_whose_times_contradict_its_rate():
    with pytest.raises(ValueError, match="rate of 60 Hz, but its times advance at 100 Hz"):
        read("a.trc", files.trc(VALUES, ["RHEE", "RTOE"], rate=100).replace("100\t100\t", "60\t60\t"))
    assert gt.load("a.trc", rate=100).meta["rate"][0] == 100


EXPLANATION = "A line with 'inDegrees' indicates whether rotational values are in degrees (yes) or radians (no)."


@pytest.mark.parametrize(
    ("header", "units"),
    [
        (f"Coordinates\n{EXPLANATION}\ninDegrees=yes", {"knee_angle_r": "deg", "pelvis_tx": "m", "q7": "deg"}),
        (f"Coordinates\ninDegrees=no\n{EXPLANATION}", {"knee_angle_r": "rad", "pelvis_tx": "m", "q7": "rad"}),
        ("Old\nAngles are in degrees.", {"knee": "deg"}),
        ("Speeds\ninDegrees=yes", {"knee_angle_r": "deg/s", "pelvis_tx": "m/s"}),
        ("Positions\ninDegrees=yes", {"foot_X": "m", "foot_Ox": "deg"}),
        ("Static Optimization\ninDegrees=no", {"soleus_r": "", "add_long_r": "", "knee_angle_r_reserve": ""}),
        ("ActuatorForces\ninDegrees=yes", {"soleus_r": "", "knee_angle_r": ""}),
        ("Loads\ninDegrees=no", {"ground_force_vx": "N", "ground_force_px": "m", "hip_flexion_r_moment": "Nm"}),
        (
            "inDegrees=no",
            {"/jointset/a/b/value": "rad", "/jointset/a/b/speed": "rad/s", "/forceset/soleus/activation": ""},
        ),
    ],
)
def test_opensim_units(header, units):
    text = f"{header}\nendheader\n" + "\t".join(["time", *units]) + "\n"
    text += files.rows(VALUES[:, : len(units)], "\t", lambda k: [k / 50])
    for name, saved in (("a.sto", text), ("a.csv", text.replace("\t", ","))):
        assert {signal.name: signal.unit for signal in read(name, saved).signals} == units


def test_opensim_headers_that_contradict_themselves():
    with pytest.raises(ValueError, match="both 'inDegrees=yes' and 'Angles are in radians'"):
        read("a.mot", files.mot(VALUES).replace("endheader", "Angles are in radians.\nendheader"))


def test_opensim_poses_quaternions_and_lost_rows():
    assert read("a.mot", files.mot(VALUES[:1])).frames == 1
    lines = files.mot(VALUES).splitlines(keepends=True)
    holed = read("a.mot", "".join(lines[:10] + lines[13:]))
    assert holed.rate == 50 and np.flatnonzero(np.isnan(holed["knee"])).tolist() == [5, 6, 7]
    turns = Rotation.from_rotvec(HEEL / 100).as_quat(scalar_first=True)
    rows = [f"{k / 50}\t{line}\n" for k, line in enumerate(files.rows(turns).splitlines())]
    (signal,) = read("a.sto", "DataType=Quaternion\nendheader\ntime\tshank\n" + "".join(rows)).signals
    assert (signal.name, signal.kind) == ("shank", QUATERNION)
    np.testing.assert_array_equal(signal.values, turns)


def test_arrays_whose_axes_could_be_read_two_ways():
    skeleton = np.stack([toe(120) + 500 * joint for joint in range(5)], axis=1)
    np.save("joints.npy", skeleton)
    with pytest.raises(ValueError, match="numpy-trials or numpy-joints"):
        gt.read("joints.npy")
    assert np.array_equal(gt.read("joints.npy", "numpy-joints")["joint3"], skeleton[:, 3])
    assert len(gt.read("joints.npy", "numpy-trials").lengths) == 120
    np.save("trials.npy", np.stack([skeleton, skeleton]))
    assert [each.shape for each in gt.load("trials.npy")] == [(120, 15)] * 2
    np.save("channels.npy", skeleton.transpose(1, 2, 0))
    with pytest.raises(ValueError, match="numpy-trials or numpy-channels"):
        gt.read("channels.npy")
    assert np.array_equal(gt.load("channels.npy", format="numpy-channels")[2], skeleton[:, 2])


def test_a_matrix_of_curves_with_labels():
    np.savez("curves.npz", Y=VALUES.T, group=[0, 0, 0, 1, 1, 1])
    data = gt.load("curves.npz")
    assert data.meta["group"].tolist() == [0, 0, 0, 1, 1, 1] and np.array_equal(data[4][:, 0], VALUES[:, 4])
    np.savez("samples.npz", hand=HEEL, time=np.arange(12) / 100)
    with pytest.raises(ValueError, match="numpy-rows"):
        gt.read("samples.npz")


def test_small_files_that_would_fill_memory_are_refused():
    np.savez_compressed("zeros.npz", np.zeros((10**7, 3), np.int8))
    with pytest.raises(ValueError, match="would expand to 240 MB"):
        gt.read("zeros.npz")

    def chain(joints, frames):
        skeleton = "ROOT a\n{\nCHANNELS 1 Xrotation\n" + "JOINT b\n{\nOFFSET 0 1 0\n" * (joints - 1) + "}\n" * joints
        return f"{skeleton}MOTION\nFrames: {frames}\nFrame Time: 0.01\n" + "0\n" * frames

    assert read("a.bvh", chain(2000, 2))["b_1999"][0].tolist() == [0, 1999, 0]
    with pytest.raises(ValueError, match="20,000 joints, over the limit of 2,000"):
        read("a.bvh", chain(20_000, 2))
    with pytest.raises(ValueError, match="would expand to 480 MB"):
        read("a.bvh", chain(2000, 10_000))


def test_the_first_row_is_never_mistaken_for_a_header():
    assert read("q.tsv", files.qualisys(VALUES).replace(str(VALUES[0, 0]), "NaN")).frames == 12
    series = TEXTS["A_TRAIN.tsv"](VALUES)
    for text in ("Gestures, 2024\n" + series, series.replace(str(VALUES[0, 0]), "n/a")):
        assert read("A_TRAIN.tsv", text).lengths.tolist() == [6] * 12
    assert read("walk_test.txt", files.rows(VALUES)).frames == 12
    with pytest.raises(ValueError, match="format table"):
        read("walk_TEST.txt", files.rows(VALUES))


def test_numpy_files():
    np.save("one.npy", HEEL)
    np.savez("ragged.npz", first=HEEL[:5], second=HEEL)
    np.savez("stack.npz", x=np.stack([HEEL, HEEL * np.where(np.arange(12) < 9, 1, np.nan)[:, None]]), label=["a", "b"])
    assert np.array_equal(gt.load("one.npy")[0], HEEL)
    assert gt.load("ragged.npz").meta["id"].tolist() == ["first", "second"]
    assert gt.load("stack.npz").lengths.tolist() == [12, 9]
    np.save("objects.npy", np.array([HEEL, None], object))
    with pytest.raises(ValueError, match="unsafe"):
        gt.read("objects.npy")
    with pytest.raises(ValueError, match="cut off"):
        read("huge.npy", Path("one.npy").read_bytes().replace(b"(12, 3), }          ", b"(120000000000, 3), }"))


# Real files that are no recordings of points, or that need an option, with a word from each message.
REFUSED = {
    "C3DRotationExample.c3d": "no points",
    "SimulatedA.csv": "format ucr",
    "SimulatedB.csv": "format ucr",
    "stride_borders_sample.csv": "different in each row",
}


def test_every_real_recording_is_read(recordings):
    for path, _ in find_sources(recordings):
        if path.name in REFUSED:
            with pytest.raises(ValueError, match=REFUSED[path.name]):
                gt.read(path)
        elif path.name != "ratings.csv" and path.parent.name != "cases":  # those are made up, and many are faulty
            assert any(np.isfinite(signal.values).any() for signal in gt.read(path).signals), path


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
