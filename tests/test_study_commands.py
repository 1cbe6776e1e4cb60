"""The commands about people, from files to their reports."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from studies import CHANNELS, CROUCH, changed, study

import gputraj as gt
from gputraj.plotting import ALIGNED, DIFFERENT, TIMED, joint_rows


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def knees(data):
    return gt.Trajectories([curve[:, 3:4] for curve in data], data.meta, channels=["knee"], units="deg")


def test_compare_reports_what_python_finds_and_who_was_left_out(command):
    data = knees(study((8, 7), paired=True, added=CROUCH))
    data.meta["group"] = data.meta["group"].replace({"b": "=<b>$x"})
    gt.write_archive("study.zarr", data)
    assert "--subject" in command("compare", "study.zarr", "-o", "out", "--by", "group", status=1).err
    output = command("compare", "study.zarr", "-o", "out", "--by", "group", "--subject", "subject")
    with pytest.warns(UserWarning):
        result = gt.compare(data, "group", "subject")
    assert summary("out")["figures"]["p_shape"] == result.p_shape
    assert "the same 7 people" in output.out and "They differ in shape" in output.out and "P007" in output.err
    page = Path("out/report.html").read_text()
    assert "P007" in page and "<b>" not in page
    assert pd.read_csv("out/regions.csv")["difference"].tolist() == pytest.approx(result.regions["difference"].tolist())
    assert pd.read_csv("out/groups.csv")["group"][0] == "'=<b>$x"
    assert len(pd.read_csv("out/peaks.csv")) == len(data)

    few = ["--where", "subject=P000,P001,P002", "--method", "linear"]
    output = command("compare", "study.zarr", "-o", "few", "--by", "group", "--subject", "subject", *few)
    assert "nothing can be concluded" in output.out

    output = command("average", "study.zarr", "-o", "means", "--by", "group")
    assert pd.read_csv("means/groups.csv")["people"].tolist() == [7, 8]
    assert "Only 7 of the 8 people are in every group" in output.err


def write_walk(path, curves):
    knee = np.concatenate([curve[:-1, 3] for curve in curves])
    time = np.arange(len(knee)) / 100
    pd.DataFrame({"time": time, "knee (deg)": knee, "other (deg)": time}).to_csv(path, index=False)


def test_a_patients_file_is_prepared_as_the_controls_were(command):
    data = study([11], cycles=(5, 5))
    Path("controls").mkdir()
    for name in data.meta["subject"].unique():
        write_walk(f"controls/{name}.csv", data.select(subject=name))
    write_walk("patient.csv", changed(data.select(subject="P003"), added=CROUCH))
    preparation = {"markers": "knee", "cut": "peak:knee", "lowpass": 12}
    gt.ingest("controls", "controls.zarr", pattern="{subject}.csv", **preparation)
    command("norm", "controls.zarr", "-o", "norm", "--subject", "subject")
    assert "Outside the normal range: patient.csv" in command("score", "patient.csv", "--norm", "norm", "-o", "out").out

    expected = gt.restore("norm/norm.npz").score(gt.load("patient.csv", **preparation))
    assert len(expected) == 4 and pd.read_csv("out/scores.csv")["knee"].tolist() == pytest.approx(
        expected["knee"].tolist()
    )
    gt.Norm(gt.load("controls", **preparation)[:40], "file").save("python.npz")
    from_python = gt.restore("python.npz")
    assert np.array_equal(from_python.load("patient.csv").points, gt.load("patient.csv", **preparation).points)

    with pytest.raises(ValueError, match="the controls were prepared with cut peak:knee"):
        from_python.score(gt.load("patient.csv", "knee"))
    refused = ["score", "patient.csv", "-o", "refused", "--norm"]
    assert "lowpass 6" in command(*refused, "norm", "--lowpass", "6", status=1).err
    from_python.mean.save("mean.npz")
    assert "not a norm" in command(*refused, "mean.npz", status=1).err
    assert "damaged" in command(*refused, "patient.csv", status=1).err


@pytest.mark.parametrize(
    ("channels", "rows"),
    [
        (CHANNELS[:6], [[0, 1, 2], [3, 4, 5]]),
        (["hip.z", "hip.x", "knee.x", "force"], [[1, 0], [2, None], [3, None]]),
        (["hip_x", "knee_x", "ankle_x"], [[0, 1, 2]]),
        (["a", "b", "c", "d"], [[0, 1], [2, 3]]),
        (["x", "y", "z"], [[0, 1, 2]]),
        (["q_w", "q_x", "q_y", "q_z", "qX"], [[1, 2, 3], [0, 4, None]]),
    ],
)
def test_the_grid_has_joints_by_planes_and_every_channel(channels, rows):
    assert joint_rows(channels) == rows


def test_a_comparison_is_drawn_with_its_regions_and_with_events_on_the_aligned_clock():
    data = study((8, 8), delay=0.06, added=CROUCH)
    data.meta["phase_knee_peak"] = gt.peaks(data)["knee_x_max_at"] / 100
    result = gt.compare(data, "group", "subject")
    ax = result.plot(Figure().add_subplot(), "knee_x")
    assert ax.get_legend_handles_labels()[1] == ["a (n = 8)", "b (n = 8)", "knee peak", DIFFERENT]
    peak = result.mean.nodes[:, 3].argmax() / 100
    assert result.events["knee peak"].tolist() == pytest.approx([peak, peak], abs=0.012)


def test_observations_are_coloured_by_group_on_an_axis_that_says_what_it_is():
    data = study((2, 2))
    ax = gt.normalise(data).plot(Figure().add_subplot(), by="group")
    assert ax.get_xlabel() == TIMED and len({line.get_color() for line in ax.lines}) == 2
    assert gt.normalise(data, gt.average(data)).plot(Figure().add_subplot()).get_xlabel() == ALIGNED


def test_the_fault_of_one_joint_is_not_lost_among_many_healthy_ones(command):
    random = np.random.default_rng(0)
    phase = np.linspace(0, 2 * np.pi, 40)[:, None]
    people = np.sin(phase + np.arange(30)) + random.normal(0, 0.1, (22, 1, 30))
    people[20] = np.sin(phase + np.arange(30))
    people[20, :, 7] += 0.6
    names = [f"joint{k}" for k in range(30)]
    gt.Norm(gt.Trajectories(people[:20], channels=names), method="linear").save("norm.npz")
    gt.write_archive("stiff.zarr", gt.Trajectories(people[20:21], channels=names))
    gt.write_archive("healthy.zarr", gt.Trajectories(people[21:], channels=names))
    stiff = command("score", "stiff.zarr", "--norm", "norm.npz", "-o", "a").out
    assert "Outside the normal range in joint7, though not overall" in stiff
    assert "Within the normal range overall" in command("score", "healthy.zarr", "--norm", "norm.npz", "-o", "b").out
