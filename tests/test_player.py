"""The report's moving figure, and the motion files of `gputraj average`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from motions import gait

import gputraj as gt
from gputraj.data.links import steady_links

MARKUP = "</script><img src=x onerror=alert(1)>"
JOINTS = ["hip", "shoulder", "hand"]
CHANNELS = [f"{joint}.{axis}" for joint in JOINTS for axis in "xyz"]


def pointing(heading, samples=51, shift=0.0):
    """An upright trunk of 1 m that bobs, and a level arm of 0.5 m that points so many degrees to the left of x."""
    hip = np.outer(0.1 * np.sin(np.linspace(0, 2 * np.pi, samples)), [0, 0, 1]) + np.array([shift, 0, 1])
    shoulder = np.add(hip, [0, 0, 1])
    hand = shoulder + 0.5 * np.array([np.cos(np.radians(heading)), np.sin(np.radians(heading)), 0])
    return np.hstack([hip, shoulder, hand])


def store(arrays, groups, rate=50):
    bones = [("hip", "shoulder"), ("shoulder", "hand")]
    data = gt.Trajectories(arrays, {"group": groups}, channels=CHANNELS, units="m", rate=rate, bones=bones)
    gt.write_archive("body.zarr", data)


def player_in(folder):
    found = re.search(r'id="player-data">(.*?)</script>', Path(folder, "report.html").read_text("utf-8"))
    return json.loads(found[1]) if found else None


def test_the_figure_has_each_groups_mean_spread_and_shortened_bones(command):
    """Arms that point 60 degrees to either side average to half their length."""
    arrays = [pointing(0, 41, -0.1), pointing(0, 61, 0.1), pointing(60), pointing(-60)]
    store(arrays, ["alike", "alike", "apart", "apart"])
    output = command("average", "body.zarr", "--by", "group", "--method", "linear", "-o", "out")
    player = player_in("out")
    alike, apart = player["bodies"]
    assert (player["names"], player["links"], player["up"]) == (JOINTS, [[0, 1], [1, 2]], "z")
    assert (alike["title"], alike["count"], alike["duration"]) == ("group alike", "2", 1.0)

    for body, arm in ((alike, 0.5), (apart, 0.25)):
        hip, shoulder, hand = np.array(body["frames"]).transpose(1, 0, 2)
        assert (hand - shoulder)[:, 0] / (shoulder - hip)[:, 2] == pytest.approx(arm, abs=1e-3)
    metres_a_shade = player["widest"] / (len(player["colours"]) - 1)
    assert np.array(alike["shades"]) * metres_a_shade == pytest.approx(0.1 * np.sqrt(2), abs=0.011)
    assert np.array(apart["shades"][0]) * metres_a_shade == pytest.approx([0, 0, np.sqrt(3 / 8)], abs=0.011)

    assert alike["short"] == [[]] * 100
    assert apart["short"] == [[1]] * 100
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["figures"]["shortening"] == pytest.approx([0, 0.25 / 1.5], abs=1e-6)
    assert "group apart is distorted: its bones are on average 17% shorter" in output.err
    assert "alike is distorted" not in output.err


def test_markers_are_linked_where_their_distance_stays():
    """Two people of different sizes: each heel swings freely, and the pelvis is rigid."""
    body = np.stack(list(gait().values()), axis=1)[:100]
    toe = np.add(body[:, :1], [0.2, 0, 0])
    body = np.concatenate([body * [1, 1, 0.4], toe * [1, 1, 0.4]], axis=1)
    assert steady_links([body, 1.5 * body]).tolist() == [[0, 4], [2, 3]]


def test_only_points_of_a_body_are_played(command):
    scattered = np.random.default_rng(0).normal(size=(2, 20, 6))
    centred = scattered - scattered.mean(axis=1, keepdims=True)
    cases = {"markers": (scattered, "m"), "sensors": (scattered, ""), "centred": (centred, "m")}
    for name, (arrays, unit) in cases.items():
        gt.write_archive(f"{name}.zarr", gt.Trajectories(arrays, channels=CHANNELS[:6], units=unit))
        command("average", f"{name}.zarr", "--method", "linear", "-o", name)
    assert player_in("markers")["links"] == []
    assert player_in("sensors") is None
    assert player_in("centred") is None


def test_the_view_leaves_out_a_segments_axes_and_follows_no_marker_on_the_floor(command):
    body = np.stack(list(gait(speed=1.2).values()), axis=1)
    axes = body[:, 2:3] + np.vstack([np.zeros(3), np.eye(3)])
    positions = np.concatenate([body, axes, np.ones_like(body[:, :1])], axis=1)
    names = [*gait(), "PELO", "PELA", "PELL", "PELP", "cone"]
    channels = [f"{name}.{axis}" for name in names for axis in "xyz"]
    gt.write_archive("walk.zarr", gt.Trajectories([positions], channels=channels, units="m"))
    command("average", "walk.zarr", "--method", "linear", "-o", "out")
    player = player_in("out")
    assert player["names"] == [*gait(), "PELO", "cone"]
    assert player["followed"] == [0, 1, 2, 3, 4]


def test_each_groups_mean_is_exported_to_files_of_its_own(command):
    store([pointing(0, 41), pointing(10, 61), pointing(20, 26), pointing(30)], ["../a", "../a", "A/b", "a b"])
    command("average", "body.zarr", "--by", "group", "--method", "linear", "--export", "TRC,c3d,mot", "-o", "out")
    means = pd.read_csv("out/mean.csv")
    files = pd.read_csv("out/motions.csv")
    assert files["duration"].tolist() == [1, 0.5, 1]
    assert len({name.lower() for names in files["files"] for name in names.split(", ")}) == 9
    for row in files.itertuples():
        for name in row.files.split(", "):
            back = gt.load(Path("out", name))
            assert back[0] == pytest.approx(means[means["group"] == row.group][CHANNELS].to_numpy(), abs=1e-6)
            assert back.durations == pytest.approx([row.duration])


def test_an_export_that_cannot_be_made_is_refused_before_the_work(command):
    store([pointing(0), pointing(10)], ["a", "a"], rate=None)
    assert "no rate" in command("average", "body.zarr", "--export", "c3d", "-o", "out", status=1).err
    assert "trc" in command("average", "body.zarr", "--export", "bvh", "-o", "out", status=1).err
    assert not Path("out").exists()


# Uses the controls as a reader would, and leaves what it saw as the page's title.
DRIVER = """<script>
const seen = {};
const find = (selector) => document.querySelector(selector);
const pictures = () => [...document.querySelectorAll("#player canvas")].map((each) => each.toDataURL());
function redrawn(action) {
  const before = pictures();
  action();
  return pictures().map((picture, number) => picture !== before[number]);
}
function set(selector, value, event) {
  find(selector).value = value;
  find(selector).dispatchEvent(new Event(event));
}
seen.atFirst = find("#player-toggle").textContent;
seen.scrubbed = redrawn(() => set("#player-time", 25, "input"));
seen.afterScrubbing = [find("#player-toggle").textContent, find("#player-percent").textContent];
seen.scrubbedAgain = redrawn(() => set("#player-time", 25, "input"));
seen.turned = redrawn(() => find("#player canvas").dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" })));
seen.tipped = redrawn(() => set("#player-up", "y", "change"));
seen.isText = find("#player .title").textContent.includes("<img") && !find("img[src=x]");
document.title = JSON.stringify(seen);
</script>"""


def test_the_figure_plays_in_a_browser(command, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium")
    store([pointing(0), pointing(10), pointing(20)], [MARKUP, MARKUP, "single"])
    command("average", "body.zarr", "--by", "group", "--method", "linear", "-o", "out")
    page = tmp_path / "driven.html"
    page.write_text(Path("out/report.html").read_text("utf-8") + DRIVER, "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # without which Chromium does not start as root
    done = subprocess.run([browser, *flags, "--dump-dom", page.as_uri()], capture_output=True, check=True, timeout=120)
    assert json.loads(re.search("<title>(.*?)</title>", done.stdout.decode())[1]) == {
        "atFirst": "Pause",
        "scrubbed": [True, True],
        "afterScrubbing": ["Play", "25%"],
        "scrubbedAgain": [False, False],
        "turned": [True, True],
        "tipped": [True, True],
        "isText": True,
    }
