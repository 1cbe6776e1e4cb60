"""The command line, and the folders that it writes."""

import csv
import json
import re
from pathlib import Path

import files
import numpy as np
import pandas as pd
import pytest
from motions import families, gait, walks

import gputraj as gt

NASTY = ["<b>bold</b>", "=1+1", "</script><script>alert(1)</script>", "$\\frac{$", "_@中"]
REPORTING = [
    ["average", "--by", "label"],
    ["sweep", "--by", "label", "--nodes", "8"],
    ["cluster", "-k", "2:3"],
    ["outliers"],
    ["similarity"],
    ["export", "--method", "sot"],
]


@pytest.fixture
def shapes(command):
    data, labels = families()
    files.long_table(data, label=labels, subject=np.arange(36) % 2).to_csv("shapes.csv", index=False)
    return gt.load("shapes.csv")


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_demo_says_that_it_is_synthetic_and_keeps_earlier_runs(command):
    assert "synthetic" in command("demo").out
    assert "gputraj-demo-2" in command("demo").out
    sot, dba, elastic = pd.read_csv("gputraj-demo/sweep.csv")["turning_angle"]
    assert max(sot, elastic) < dba / 2


def test_from_a_c3d_to_a_mean(command):
    files.write_c3d("walk.c3d", gait(), events=files.strikes())
    assert "Right Foot Strike" in command("info", "walk.c3d").out
    assert (
        "6 cycles kept"
        in command("ingest", "walk.c3d", "-o", "walk.zarr", "--marker", "RHEE", "--cut", "event:Right Foot Strike").out
    )
    assert Path("walk_ingest/cuts.png").exists() and "whole" in command("verify", "walk.zarr").out
    assert "6 trajectories of 101" in command("info", "walk.zarr").out
    command("average", "walk.zarr", "-o", "walk", "--closed")
    mean = gt.average("walk.zarr", closed=True)
    table = pd.read_csv("walk/mean.csv", float_precision="round_trip")
    assert np.array_equal(table[list(mean.channels)], mean.nodes)
    np.testing.assert_allclose(table["percent"], np.linspace(0, 100, 100), atol=1e-6)
    np.testing.assert_allclose(table.filter(like="sd_") ** 2, gt.variance("walk.zarr", mean).channels)
    np.testing.assert_allclose(
        pd.read_csv("walk/variance.csv", index_col="node"), gt.variance("walk.zarr", mean).to_frame()
    )
    assert summary("walk")["backend"] == "cpu" and summary("walk")["figures"]["groups"][0]["inertia"] == mean.inertia


def test_ingest_goes_on_past_a_bad_file(command):
    motion = gait()
    motion["RHEE"][350:380] = 0
    files.write_c3d("good.c3d", motion)
    Path("bad.c3d").write_text("not a recording")
    output = command("ingest", ".", "-o", "a.zarr", "-m", "RHEE", "--cut", "peak:x", status=1)
    assert output.out == "5 cycles kept, 1 dropped (1 gaps), 1 file unreadable\n" and "bad.c3d" in output.err
    assert pd.read_csv("a_ingest/dropped.csv")["file"].tolist() == ["bad.c3d", "good.c3d"]
    files.write_c3d("new.c3d", gait())
    appending = "ingest", "good.c3d", "new.c3d", "-o", "a.zarr", "-m", "RHEE", "--append", "--cut"
    assert "cut peak:x" in command(*appending, "peak:z", status=1).err
    assert "good.c3d: already" in command(*appending, "peak:x").err and len(gt.open_archive("a.zarr")) == 11
    assert "peak:x" in command("info", "a.zarr").out
    assert "bad.c3d" in command("average", ".", "-o", "out", "-m", "RHEE", status=1).err


def test_groups_and_selection(command, shapes):
    command(
        "average",
        "shapes.csv",
        "-o",
        "out",
        "--by",
        "label,subject",
        "--where",
        "label=0,2",
        "--nodes",
        5,
        "--method",
        "dba",
    )
    table = pd.read_csv("out/mean.csv")
    assert list(table) == ["label", "subject", "node", "percent", "x", "y", "sd_x", "sd_y"] and len(table) == 20
    expected = gt.average_by(shapes.select(label=[0, 2]), ["label", "subject"], "dba", 5)
    np.testing.assert_allclose(table[["x", "y"]][-5:], expected[2, 1].nodes)


def test_a_sweep_from_toml(command, shapes):
    Path("grid.toml").write_text('methods = ["sot", "dba"]\nnodes = [5, 9]\nbands = [0.2, "none"]\nby = "label"\n')
    command("sweep", "shapes.csv", "-o", "out", "--config", "grid.toml", "--nodes", "6:7")
    np.testing.assert_allclose(
        pd.read_csv("out/sweep.csv")["inertia"],
        gt.sweep(shapes, nodes=[6, 7], bands=[0.2, None], by="label")["inertia"],
    )
    assert len(pd.read_csv("out/means.csv")) == 3 * 4 * 5 * 13 and {"lengths.png", "means.png", "inertia.png"} < set(
        summary("out")["files"]
    )


def test_cluster(command, shapes):
    assert "3 clusters" in command("cluster", "shapes.csv", "-o", "out", "-k", "2:4", "--label", "label").out
    labels, crossed = (
        pd.read_csv("out/labels.csv"),
        pd.read_csv("out/clusters_by_metadata.csv").query("column == 'label'"),
    )
    assert (
        labels.groupby("label")["cluster"].nunique().max() == 1
        and crossed.filter(like="cluster").max(axis=1).tolist() == [12] * 3
    )
    medoids = pd.read_csv("out/medoids.csv").groupby("cluster")["trajectory"].first()
    assert labels["cluster"][medoids].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "count"),
    [([], 36), (["--warp"], 36), (["--method", "sot"], 36), (["--by", "subject", "--method", "dba"], 2)],
)
def test_export_gives_one_thing_as_table_and_arrays(command, shapes, options, count):
    command("export", "shapes.csv", "-o", "out", *options)
    arrays, table = np.load("out/arrays.npz"), pd.read_csv("out/values.csv")
    assert arrays["values"].shape == (count, 101, 2) and (np.diff(arrays["warps"]) >= -1e-12).all()
    np.testing.assert_allclose(table[["x", "y"]], arrays["values"].reshape(-1, 2))
    assert len(gt.load("out/values.csv", id="observation")) == count


def test_similarity_with_targets_a_search_and_ratings(command, shapes):
    pd.read_csv("shapes.csv").query("id < 3").to_csv("targets.csv", index=False)
    command("similarity", "shapes.csv", "--targets", "targets.csv", "-o", "all")
    assert pd.read_csv("all/scores.csv").eval("best_target == label").all()
    command("similarity", "shapes.csv", "--targets", "targets.csv", "-o", "top", "--top", 5)
    pd.testing.assert_frame_equal(pd.read_csv("top/matches.csv"), pd.read_csv("all/matches.csv"))
    pairs = pd.DataFrame(
        [(a, b, 7.5 - 5 * (a % 3 != b % 3)) for a in range(18) for b in range(a)], columns=["one", "other", "rating"]
    )
    pairs.to_csv("ratings.csv", sep=";", decimal=",", index=False)
    command("similarity", "shapes.csv", "--ratings", "ratings.csv", "-o", "fit")
    assert summary("fit")["figures"]["correlations"]["constrained"] > 0.9
    command("similarity", "shapes.csv", "--model", "fit/stack.json", "-o", "rated")
    assert pd.read_csv("rated/matches.csv")["score"].between(6, 10).all()


@pytest.mark.parametrize("arguments", REPORTING, ids=lambda each: each[0])
def test_users_text_stays_text(command, arguments):
    meta = {
        "label": NASTY * 2,
        "@column": "-2+3",
        "node": 1,
        "score": 2,
        "cluster": 3,
        "trajectory": 4,
        "target": 5,
        "point": 6,
    }
    gt.write_archive(
        "a.zarr", gt.Trajectories(walks(10), meta, channels=[f"=<i>$${axis}" for axis in "xyz"], units="<u>$")
    )
    command(arguments[0], "a.zarr", "-o", "out", *arguments[1:])
    page = Path("out/report.html").read_text("utf-8")
    assert not re.search("<b>|<i>|<u>|<script>alert|(src|href)=.(?!data:)|https?:", page)
    assert "&lt;b&gt;bold" in page and page.index(summary("out")["finding"][:8]) < page.index("<img") < page.index(
        "<table"
    )
    tables = [list(csv.reader(path.read_text("utf-8").splitlines())) for path in Path("out").glob("*.csv")]
    cells = {cell for table in tables for row in table for cell in row}
    assert "'=1+1" in cells and not [cell for cell in cells if re.match(r"[=@+]|-\d\+", cell)]
    assert all(len(set(table[0])) == len(table[0]) for table in tables)


@pytest.mark.parametrize(
    "data",
    [walks(3, 1), walks(4, 7), [np.arange(4.0).reshape(2, 2) ** k for k in (1, 2, 3)]],
    ids=["one channel", "seven", "tiny"],
)
@pytest.mark.parametrize("arguments", REPORTING, ids=lambda each: each[0])
def test_reports_of_any_shape_of_data(command, arguments, data):
    gt.write_archive("a.zarr", gt.Trajectories(data, {"label": range(len(data))}))
    command(arguments[0], "a.zarr", "-o", "out", *arguments[1:])
    assert sorted(path.name for path in Path("out").iterdir()) == summary("out")["files"]
    assert not re.search(r"\bnan\b", summary("out")["finding"])


def test_reports_leave_out_the_secrets_of_urls(command):
    import fsspec

    gt.write_archive("a.zarr", walks(3))
    fsspec.filesystem("memory").put("a.zarr", "me:hunter2@lab/a.zarr", recursive=True)
    command("average", "memory://me:hunter2@lab/a.zarr", "-o", "out")
    assert not [path for path, content in contents("out").items() if b"hunter2" in content]


@pytest.mark.parametrize(
    ("arguments", "message", "status"),
    [
        ("average missing.csv", "no file or folder", 1),
        ("average missing.zarr", "no archive", 1),
        ("average shapes.csv --nodes many", "--nodes", 2),
        ("average shapes.csv --nodes 0", "nodes must be", 1),
        ("average shapes.csv --by lable", "did you mean 'label'", 1),
        ("average shapes.csv --closed", "end where they start", 1),
        ("average shapes.csv --where label=9", "no trajectory has", 1),
        ("average shapes.csv --cut sometimes", "cut must be", 1),
        ("average shapes.csv --memory-limit lots", "memory_limit", 1),
        ("cluster shapes.csv -k 8:2", "must rise", 1),
        ("cluster shapes.csv -k 99", "k must be", 1),
        ("sweep shapes.csv --radii wide", "--radii", 1),
        ("sweep shapes.csv --config shapes.csv", "not TOML", 1),
        ("similarity shapes.csv --method nice", "method must be", 1),
        ("similarity shapes.csv --model shapes.csv", "not a saved", 1),
        ("export shapes.csv --method none", "method must be", 1),
    ],
)
def test_bad_input_gives_one_line_and_loses_nothing(command, shapes, arguments, message, status):
    Path("out").mkdir()
    Path("out/summary.json").write_text(
        '{"command": "average", "versions": {"gputraj": "0"}, "files": ["summary.json"]}'
    )
    before = contents(".")
    errors = [
        line
        for line in command(*arguments.split(), "-o", "out", "--overwrite", status=status).err.splitlines()
        if "kept" not in line and "Compiling" not in line
    ]
    assert len(errors) == 1 and message in errors[0] and contents(".") == before


def test_only_our_own_files_are_replaced(command, shapes):
    command("average", "shapes.csv", "-o", "out")
    assert "--overwrite" in command("outliers", "shapes.csv", "-o", "out", status=1).err
    Path("out/notes.txt").write_text("mine")
    Path("out/values.csv").write_text("mine")
    command("outliers", "shapes.csv", "-o", "out", "--overwrite")
    assert not Path("out/mean.csv").exists() and Path("out/notes.txt").exists()
    before = contents("out")
    assert (
        "values.csv" in command("export", "shapes.csv", "-o", "out", "--overwrite", "--method", "linear", status=1).err
    )
    assert contents("out") == before
    assert "left alone" in command("average", "shapes.csv", "-o", ".", "--overwrite", status=1).err


def test_ctrl_c_stops_cleanly_and_the_command_resumes(command, shapes, monkeypatch):
    from gputraj.support import reporting

    seen = []

    def report(stage, done, total=None):
        seen.extend([done] * (stage == "Iterations"))
        if seen == [1, 2, 3]:
            seen.append(0)
            raise KeyboardInterrupt

    command("average", "shapes.csv", "-o", "whole", "--method", "sot")
    monkeypatch.setattr(reporting, "report", report)
    assert (
        "interrupted" in command("average", "shapes.csv", "-o", "out", "--method", "sot", status=130).err
        and not Path("out").exists()
    )
    command("average", "shapes.csv", "-o", "out", "--method", "sot")
    assert seen[:5] == [1, 2, 3, 0, 4] and Path("out/mean.csv").read_bytes() == Path("whole/mean.csv").read_bytes()
    assert not list(Path().glob(".*"))


def test_help_loads_no_heavy_library(python):
    code = (
        "import sys, gputraj.commands.main as m\nm.run(['average', '--help'])\n"
        "print({'numpy', 'numba', 'pandas', 'cupy'} & set(sys.modules))"
    )
    assert python(code).endswith("set()\n")


def test_real_recordings_end_to_end(command, recordings):
    command(
        "average",
        recordings / "walking/treadmill_events.c3d",
        "-o",
        "walk",
        "-m",
        "RHEE",
        "--cut",
        "event:Right Foot Strike",
        "--closed",
    )
    _, stride, lift = np.ptp(pd.read_csv("walk/mean.csv")[["RHEE.x", "RHEE.y", "RHEE.z"]].to_numpy(), axis=0)
    assert 0.55 < stride < 0.75 and 0.18 < lift < 0.26
    command("average", recordings / "strokes/strokes.csv", "-o", "strokes", "--by", "label")
    means, strokes = pd.read_csv("strokes/mean.csv").groupby("label"), gt.load(recordings / "strokes/strokes.csv")
    nearest = gt.similarity(strokes, [each[["x", "y"]].to_numpy() for _, each in means], "vector").argmax(axis=1)
    assert (np.array(list(means.groups))[nearest] == strokes.meta["label"]).mean() > 0.9
