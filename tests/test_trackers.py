"""The tables of pose trackers and inertial sensors."""

import numpy as np
import pandas as pd
import pytest

import gputraj as gt

FRAMES = np.arange(30)
WAVE = np.sin(FRAMES / 5)
LOST = FRAMES == 12


def points(names, title, score):
    """The first is lost in one frame, where the tracker has put it far away."""
    columns = {}
    for k, name in enumerate(names):
        lost = LOST & (k == 0)
        for axis in "xyz":
            columns[title(name, axis)] = np.where(lost, 999, WAVE + k)
        columns[title(name, score)] = np.where(lost, 0.3, 0.9)
    return pd.DataFrame(columns)


def deeplabcut(*animal):
    table = points(["nose", "tail"], lambda name, axis: ("network", *animal, name, axis), "likelihood")
    return table.rename_axis(columns=["scorer", *("individuals" for _ in animal), "bodyparts", "coords"])


def flat(names, title, score):
    return points(names, title.format, score).assign(frame=FRAMES).to_csv(index=False)


def melted(column, names):
    table = points(names, lambda name, axis: (name, axis), "visibility").stack(0)
    return table.rename_axis(["frame", column]).to_csv()


TABLES = {
    "DeepLabCut": (deeplabcut().to_csv(), "nose"),
    "DeepLabCut with -1": (deeplabcut().replace(0.3, -1).to_csv(), "nose"),
    "an animal never seen": (pd.concat([deeplabcut("a"), deeplabcut("b") * np.nan], axis=1).to_csv(), "a_nose"),
    "SLEAP": (flat(["nose", "tail"], "{}.{}", "score"), "nose"),
    "MediaPipe by name": (flat(["NOSE", "pelvis"], "{}_{}", "visibility"), "NOSE"),
    "MediaPipe with the axis first": (flat(range(2), "{1}_{0}", "vis"), "point0"),
    "MediaPipe as x1, y1, z1, v1": (flat(range(1, 34), "{1}{0}", "v"), "point1"),
    "a row for each landmark": (melted("landmark", ["nose", "hip"]), "nose"),
    "a row for each landmark's number": (melted("landmark_id", [0, 1]), "point0"),
}


def read(folder, text, **options):
    (folder / "t.csv").write_text(text, "utf-8")
    return gt.read(folder / "t.csv", **options)


@pytest.mark.parametrize("table", TABLES)
def test_low_confidence_is_a_gap(tmp_path, table):
    text, first = TABLES[table]
    recording = read(tmp_path, text)
    assert recording.lengths.tolist() == [30]
    assert {len(signal.channels) for signal in recording.signals} == {3}
    np.testing.assert_allclose(recording[first][:, 0], np.where(LOST, np.nan, WAVE))
    np.testing.assert_allclose(recording.signals[1].values[:, 0], WAVE + 1)


def test_the_least_confidence_can_be_set(tmp_path):
    assert read(tmp_path, TABLES["SLEAP"][0], confidence=0.2)["nose"][12, 0] == 999
    assert gt.load(tmp_path / "t.csv", confidence=0).points.max() == 999
    with pytest.raises(ValueError, match="no effect"):
        read(tmp_path, "x,y\n0.5,1\n2,3\n", confidence=0.2)


def test_what_only_looks_like_a_confidence_hides_nothing(tmp_path):
    speeds = flat(["hand", "foot"], "{}_{}", "v")
    never_computed = flat(["thumb"], "{}_{}", "visibility").replace(",0.9,", ",0,").replace(",0.3,", ",0,")
    for text in (speeds, never_computed):
        assert not np.isnan(read(tmp_path, text).signals[0].values).any()


def test_landmarks_can_be_trajectories(tmp_path):
    assert read(tmp_path, melted("landmark", ["nose", "hip"]), id="landmark").lengths.tolist() == [30, 30]


def test_rotations_are_not_taken_for_positions(tmp_path):
    read(tmp_path, pd.DataFrame({f"hip_{part}{axis}": WAVE for part in ("", "rot") for axis in "xyz"}).to_csv())
    with pytest.warns(UserWarning, match="hip_rotx"):
        assert gt.load(tmp_path / "t.csv", file_unit="m").channels == ("hip_x", "hip_y", "hip_z")


@pytest.mark.parametrize(
    ("caption", "tick", "rate", "turning"),
    [
        ("sep=,\nDeviceTag:,1\nOutputRate:,800Hz\n\n", 1250, 800, "deg/s"),
        ("// General information:\n//  MT Manager version: 2019.2.0\n", 100, 100, "rad/s"),
        ("", 100, 100, ""),
    ],
)
def test_xsens_units(tmp_path, caption, tick, rate, turning):
    columns = {f"{name}_{axis}": WAVE for name in ("Euler", "Acc", "Gyr") for axis in "XYZ"}
    table = pd.DataFrame({"PacketCounter": FRAMES, "SampleTimeFine": 5000 + tick * FRAMES} | columns)
    recording = read(tmp_path, caption + table.to_csv(index=False))
    assert (recording.rate, [signal.unit for signal in recording.signals]) == (rate, ["deg", "m/s²", turning])


@pytest.mark.parametrize("name", ["trial", "run", "case", "PlayerID", "subject_no"])
def test_files_and_dataframes_know_the_same_ids(tmp_path, name):
    table = pd.DataFrame({name: FRAMES // 10, "time": FRAMES % 10 / 10, "knee": WAVE})
    assert read(tmp_path, table.to_csv(index=False)).lengths.tolist() == [10, 10, 10]
    assert gt.Trajectories(table).lengths.tolist() == [10, 10, 10]


def test_utf8_is_not_taken_for_windows_text(tmp_path):
    text = pd.DataFrame({"x": WAVE, "y": -WAVE}).to_csv(index=False).replace("-", "\u2212")
    np.testing.assert_allclose(read(tmp_path, text)["y"].ravel(), -WAVE)
