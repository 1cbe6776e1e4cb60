"""The quirks of each format but C3D, on small files that the tests write."""

import re
from contextlib import suppress
from pathlib import Path

import files
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from motions import toe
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
