"""`gputraj find`, cutting by an example, and splitting recordings at their gaps."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gait_lab import write_walk

import gputraj as gt

RATE = 50
LIFTS = [(100, 50), (230, 42), (400, 60), (700, 55)]  # start and length


def lift(samples):
    phase = np.linspace(0, 1, samples)
    return np.column_stack([np.sin(np.pi * phase) ** 2, np.sin(2 * np.pi * phase), np.sin(3 * np.pi * phase) / 2])


def write(name, values, rate=RATE):
    table = pd.DataFrame(values, columns=["hand_x (m)", "hand_y (m)", "hand_z (m)"])
    table.insert(0, "time", np.arange(len(values)) / rate)
    table.to_csv(name, index=False)


def session(lifts=LIFTS, gap=slice(0)):
    values = np.random.default_rng(0).normal(0, 0.01, (900, 3))
    for start, length in lifts:
        values[start : start + length] += lift(length)
    values[gap, 1] = np.nan
    return values


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("whole.csv", session())
    write("gappy.csv", session(gap=slice(300, 330)))
    write("idle.csv", session([]))
    write("lift.csv", lift(101), rate=100)


def assert_at_lifts(starts, lifts=LIFTS):
    np.testing.assert_allclose(sorted(starts), [start for start, _ in lifts], atol=2)


def test_a_gap_drops_an_uncut_recording_unless_it_is_split_there():
    with pytest.raises(ValueError, match='the cut "gaps" keeps the rest'):
        gt.load("gappy.csv")
    with pytest.warns(UserWarning, match="hand is missing for 30 frames"):
        data = gt.load(["gappy.csv", "whole.csv"], cut="gaps")
    assert data.meta[["start", "stop"]].to_numpy().tolist() == [[0, 299], [330, 899], [0, 899]]
    assert np.array_equal(data[1], data[2][330:])
    assert data.dropped[["start", "stop", "kind"]].to_numpy().tolist() == [[300, 329, "gap"]]


def test_the_command_finds_the_same_in_files_and_in_their_archive(command):
    example = ("--like", "gappy.csv", "--from", "8", "--to", "9.2")
    output = command("find", "gappy.csv", "idle.csv", *example, "-o", "files")
    assert "4 hits in 2 of 3 trajectories. The best lies 8.00 s into gappy.csv" in output.out
    assert "Gaps hid 2% of the frames" in output.out
    hits = pd.read_csv("files/hits.csv")
    assert set(hits["file"]) == {"gappy.csv"}
    assert_at_lifts(hits["time"] * RATE)
    assert {path.name for path in Path("files").glob("*.png")} == {"recordings.png", "distances.png", "hits.png"}
    command("ingest", "gappy.csv", "idle.csv", "--cut", "gaps", "-o", "a.zarr")
    command("find", "a.zarr", *example, "-o", "stored")
    pd.testing.assert_frame_equal(pd.read_csv("stored/hits.csv"), hits)


def test_the_example_is_prepared_as_the_archive_was(command):
    gt.ingest("whole.csv", "a.zarr", unit="mm", lowpass=6)
    gt.average(gt.load("whole.csv", cut="like:lift.csv", unit="mm")).save("mean.npz")
    command("find", "a.zarr", "--like", "lift.csv", "--like", "mean.npz", "-o", "out")
    hits = pd.read_csv("out/hits.csv")
    for name in ("lift", "mean"):
        assert_at_lifts(hits["start"][hits["example"] == name])


def test_the_command_says_when_there_is_nothing(command):
    assert "No hit" in command("find", "idle.csv", "--like", "lift.csv", "-o", "out").out
    assert json.loads(Path("out/summary.json").read_text())["figures"]["hits"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--like gappy.csv --from 5.5 --to 7", "has a gap there"),
        ("--like gappy.csv", "the example gappy.csv: hand is missing for 30 frames"),
        ("--like whole.csv --from 17 --to 19", "ends at 17.98 s"),
        ("--like absent.csv", "absent.csv"),
        ("--like lift.csv --like whole.csv --to 1", "go with one example"),
        ("--like lift.csv --ignore heading", "needs the axis that points up"),
        ("--like lift.csv --up z", "up has no effect"),
    ],
)
def test_the_command_names_what_is_wrong(command, arguments, message):
    assert message in command("find", "whole.csv", "-o", "out", *arguments.split(), status=1).err


@pytest.mark.parametrize("cut", ["like:lift.csv", "like:whole.csv@2..2.98"])
def test_one_repetition_leads_to_the_mean_of_all(cut):
    with pytest.warns(UserWarning, match="nothing in it stands out"):
        cycles = gt.load(["whole.csv", "idle.csv"], cut=cut)
    assert_at_lifts(cycles.meta["start"])
    np.testing.assert_allclose(cycles.lengths, [length for _, length in LIFTS], atol=3)
    assert np.abs(gt.average(cycles).nodes - lift(100)).max() < 0.1


def test_cycles_that_are_to_be_centred_are_found_wherever_they_lie():
    write("drifting.csv", session() + np.linspace(5, 7, 900)[:, None])
    assert_at_lifts(gt.load("drifting.csv", cut="like:lift.csv", centre=True).meta["start"])


def test_a_gap_that_hides_a_repetition_is_listed():
    write("hidden.csv", session(gap=slice(410, 440)))
    with pytest.warns(UserWarning, match="frames 410 to 439"):
        cycles = gt.load("hidden.csv", cut="like:lift.csv")
    assert_at_lifts(cycles.meta["start"], [*LIFTS[:2], LIFTS[3]])


def test_an_archive_keeps_its_example_for_appends():
    gt.ingest("whole.csv", "a.zarr", cut="like:lift.csv")
    Path("lift.csv").unlink()
    write("later.csv", session(LIFTS[:3]))
    assert gt.ingest("later.csv", "a.zarr", append=True, cut="like:lift.csv").kept == 3


def test_a_saved_mean_cuts_as_the_example_that_it_came_from():
    gt.average(gt.load("whole.csv", cut="like:lift.csv")).save("mean.npz")
    assert_at_lifts(gt.load("whole.csv", cut="like:mean.npz").meta["start"])
    with pytest.raises(ValueError, match="sought whole"):
        gt.load("whole.csv", cut="like:mean.npz@0..1")
    with pytest.raises(ValueError, match="must be a mean or a recording"):
        gt.load("whole.csv", cut=f"like:{Path(__file__).parent / 'saved' / 'v1_kmeans.npz'}")


def test_the_share_of_gaps_is_in_frames_for_analog_channels_too(command):
    def off_the_plates(channels, time):
        for name in channels:
            channels[name] = np.where(time < 2.3, channels[name], 0)

    write_walk("walk.c3d", change=off_the_plates)
    with pytest.warns(UserWarning, match="missing"):
        data = gt.load("walk.c3d", "RightGRF", cut="gaps")
    share = 1 - data.lengths.sum() / len(gt.read("walk.c3d")["FP1"])
    output = command(
        "find", "walk.c3d", "--markers", "RightGRF", "--like", "walk.c3d", "--from", 0.6, "--to", 1, "-o", "o"
    )
    assert share > 0.05
    assert f"Gaps hid {share:.0%}" in output.out
