"""Settings that a newcomer tries give a true result, or advice that works when it is followed."""

import files
import numpy as np
import pandas as pd
import pytest
from gait_lab import RATE, SECONDS, write_walk
from motions import gait

import gputraj as gt
from gputraj.commands.html.grid import draw_grid
from gputraj.commands.html.tables import trajectory_title
from gputraj.io.writers.motion import Motion
from gputraj.io.writers.opensim import mot_bytes
from gputraj.plotting import View
from gputraj.preparation.again import loader_like
from gputraj.preparation.periods import Pattern
from gputraj.preparation.phases import repeated_gait_event
from gputraj.support.checks import suggest

STRIKE = "event:Right Foot Strike"
FACING = {"heading": "travel", "up": "z"}


@pytest.fixture
def walk(tmp_path):
    return write_walk(tmp_path / "walk.c3d")


def test_uncut_strides_are_averaged_only_on_purpose(walk, tmp_path):
    gt.ingest(walk, tmp_path / "uncut.zarr", markers="RKneeAngles.x")
    eventless = write_walk(tmp_path / "eventless.c3d", events=False)
    gt.ingest(eventless, tmp_path / "uncut.zarr", markers="RKneeAngles.x", append=True)
    for data in (gt.load(walk, "RKneeAngles.x"), gt.open_archive(tmp_path / "uncut.zarr")):
        with pytest.raises(ValueError, match=f'--cut "{STRIKE}".*--cut none'):
            gt.average(data, "linear")
    whole = gt.average(gt.load(walk, "RKneeAngles.x", cut="none"), "linear")
    assert np.array_equal(whole.nodes, gt.average(gt.load(eventless, "RKneeAngles.x"), "linear").nodes)


@pytest.mark.parametrize("analysis", [gt.outliers, gt.Norm, gt.sweep, lambda data: gt.compare(data, "file")])
def test_other_analyses_refuse_uncut_strides_too(walk, analysis):
    with pytest.raises(ValueError, match="--cut none"):
        analysis(gt.load(walk, "RKneeAngles.x"))


@pytest.mark.parametrize(
    ("events", "repeated"),
    [
        ({"LHS": [20, 60], "RTO": [10, 50], "RHS": [5, 45]}, "RHS"),
        ({"RHS": [0, 99], "RTO": [60]}, ""),
        ({"RHS": [50, 150]}, ""),
        ({"Beep": [10, 20, 30]}, ""),
    ],
)
def test_only_repeated_gait_events_call_for_a_cut(events, repeated):
    assert repeated_gait_event({name: np.array(at) for name, at in events.items()}, 100) == repeated


@pytest.mark.parametrize("place", [{"centre": True}, {"relative_to": "RHEE"}])
def test_pressure_centres_mirror_across_the_heading(tmp_path, place):
    walk = write_walk(tmp_path / "walk.c3d", turn=90)
    settings = {"markers": ["RightGRF", "RightCOP"], "cut": "contact", **FACING, **place}
    data = gt.load(walk, mirror="y", **settings)
    right, left = (data.select(side=side)[0] for side in ("right", "left"))
    assert np.allclose(right, left, atol=0.01)
    with pytest.raises(ValueError, match="from left to right, which is y"):
        gt.load(walk, mirror="x", **settings)


@pytest.mark.parametrize(("marker", "advice"), [("RightCOP", "--relative-to RHEE"), ("RTOE", "--relative-to")])
def test_a_lone_stance_is_no_place_to_average(tmp_path, marker, advice):
    def one_step(channels, time):
        for name in channels:
            channels[name] = np.where(time < 1.3, channels[name], 0)

    walk = write_walk(tmp_path / "walk.c3d", change=one_step)
    with pytest.raises(ValueError, match=f"the body travels 0.[56].*{advice}"):
        gt.load(walk, marker, cut="contact:right")
    assert len(gt.load(walk, marker, cut="contact:right", relative_to="RHEE")) == 1


@pytest.mark.parametrize("markers", [["RKneeAngles.x", "LKneeAngles.x"], ["RHEE", "LTOE"], ["*HEE"]])
def test_mirroring_asks_for_one_side(walk, markers):
    with pytest.raises(ValueError, match="name only the right side's markers, without L"):
        gt.load(walk, markers, cut=STRIKE, mirror="y", centre=True)


def test_a_cut_is_found_where_another_peak_hides_its_own():
    phase = np.arange(1200) / 100
    values = np.column_stack([2 * np.cos(2 * np.pi * phase), np.sin(2 * np.pi * phase)])
    pattern = Pattern.of(values, ["", ""])
    clean = pattern.cuts(values)
    for cut in clean[[4, 5]]:
        values[int(cut) + 30] += 6 * pattern.direction
        values[int(cut) : int(cut) + 30, 0] = values[int(cut), 0]
    assert pattern.cuts(values) == pytest.approx(clean, abs=12)


def test_much_lost_to_an_automatic_cut_is_said(tmp_path):
    wave = np.sin(2 * np.pi * np.arange(500) / 50)
    np.savetxt(tmp_path / "rest.csv", np.concatenate([wave, np.zeros(500), wave]), header="knee", comments="")
    with pytest.warns(UserWarning, match=r"3\d% of the stretch.*--cut like:"):
        gt.load(tmp_path / "rest.csv", cut="auto")


def test_virtual_points_come_last_and_figures_are_limited():
    names = ("LArchHeight.x", "LArchHeight.y", "PELA.x", "PELA.y", "RTOE.x", "RTOE.y")
    assert View.of(np.outer([0, 1], [9, 8, 7, 6, 2, 1]), names, ("m",) * 6).columns == [4, 5]

    class Report:
        def picture(self, name, figure, caption):
            assert "the tables have all" in caption

    drawn = []
    many = [*names, *(f"M{number}.{axis}" for number in range(5) for axis in "xy")]
    draw_grid(Report(), "mean.png", many, lambda ax, column: drawn.append(column), "", most=1)
    assert drawn == list(range(4, 16))


def test_titles_tell_trajectories_apart():
    data = gt.Trajectories.from_points(np.zeros((10, 1)), np.full(5, 2))
    files = ["a/run.csv"] * 4 + ["b/run.csv"]
    data.meta = pd.DataFrame({"file": files, "subject": list("ABCCA"), "cycle": 4})
    assert [trajectory_title(data, row) for row in range(5)] == [
        "a/run.csv, subject A, cycle 4",
        "a/run.csv, subject B, cycle 4",
        "a/run.csv, subject C, trajectory 2, cycle 4",
        "a/run.csv, subject C, trajectory 3, cycle 4",
        "b/run.csv, cycle 4",
    ]


def test_a_heading_from_markers_may_stand_in_for_the_controls_travel(walk):
    controls = gt.load(walk, "RHEE", cut=STRIKE, relative_to="SACR", **FACING)
    patient = loader_like(controls.ingest, controls, walk, heading=["LHEE", "RHEE"]).whole()
    assert np.allclose(patient[0], controls[0], atol=0.02)


def test_dropped_analog_cycles_are_placed_in_frames(walk):
    def pushed(channels, time):
        for name in channels:
            channels[name] = np.where((time > 1.3) & (time < 2.3), 0, channels[name])

    with pytest.warns(UserWarning, match="frames 150 to 250"):
        data = gt.load(write_walk(walk, change=pushed), "FP1.z", cut=STRIKE)
    assert data.dropped["stop"].max() < RATE * SECONDS


def test_a_name_is_suggested_with_its_device():
    assert suggest("R Gast", ["RASI", "Voltage.R Gast", "Voltage.L Gast"]) == "did you mean 'Voltage.R Gast'?"


def test_an_append_without_the_mass_says_so(walk, tmp_path):
    gt.ingest(walk, tmp_path / "loads.zarr", markers="FP1.z", cut="contact", mass="file")
    with pytest.raises(ValueError, match=r"body's mass too \(--mass\)"):
        gt.ingest(
            write_walk(tmp_path / "later.c3d", turn=1),
            tmp_path / "loads.zarr",
            markers="FP1.z",
            cut="contact",
            append=True,
        )


def test_moments_per_kg_are_written_in_metres():
    fields = dict.fromkeys(Motion._fields) | {"values": np.full((2, 1), 1500.0), "rate": 100.0}
    text = mot_bytes(Motion(**fields | {"channels": ("knee",), "units": ("Nmm/kg",)})).decode()
    assert "columnUnits=s|Nm/kg" in text
    assert float(text.split()[-1]) == 1.5


def test_a_stray_unlabelled_marker_costs_no_cycle(tmp_path):
    motion = gait()
    stray = np.full_like(motion["RHEE"], np.nan)
    stray[:20] = 0.5
    path = files.write_c3d(tmp_path / "walk.c3d", motion | {"*12": stray}, events=files.strikes())
    assert len(gt.load(path).channels) == 3 * len(motion)


def test_an_uncut_archive_can_be_kept_whole_without_its_files(walk, command):
    gt.ingest(walk, "uncut.zarr", markers="RKneeAngles.x")
    command("average", "uncut.zarr", "--cut", "none", "--where", f"rate={RATE}", "--method", "linear", "-o", "out")
    archive = gt.open_archive("uncut.zarr")
    archive.uncut = ""
    nodes = gt.average(archive[:1], "linear").nodes
    assert pd.read_csv("out/mean.csv")["RKneeAngles.x"].to_numpy() == pytest.approx(nodes[:, 0], abs=1e-4)
