"""From recordings to cycles."""

from pathlib import Path

import files
import numpy as np
import pandas as pd
import pytest
from motions import gait

import gputraj as gt
from gputraj.preparation import ingesting, reading

STRIKE = "event:Right Foot Strike"

pytestmark = pytest.mark.filterwarnings(r"ignore:[\d,]+ \w+ kept")


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(motion=None, markers="RHEE", cut=STRIKE, **settings):
        return gt.load(
            files.write_c3d("walk.c3d", motion or gait(), events=files.strikes()), markers, cut=cut, **settings
        )

    return call


@pytest.mark.parametrize(
    ("cut", "first"),
    [(STRIKE, 25), ("peak:x", 25), ("trough:RHEE.z", 50), ("rise:RHEE.x=0.15", 100 / 12), ("fall:LHEE.x=0", 100)],
)
def test_cuts_fall_where_they_should(load, cut, first):
    data = load(cut=cut)
    starts = data.meta["start"][data.meta["start"] > 1]
    np.testing.assert_allclose(starts, first + 100 * np.arange(len(starts)), atol=0.02)
    assert len(starts) >= 5 and (data.lengths == 101).all() and data.channels == ("RHEE.x", "RHEE.y", "RHEE.z")
    np.testing.assert_allclose(data[1][0], data[1][-1], atol=1e-4)


def test_part_of_a_cycle(load):
    assert (load(cut=f"{STRIKE}..Left Foot Strike", absolute=True).lengths == 51).all()


def test_auto_cuts_all_files_at_one_phase(load):
    files.write_c3d("a.c3d", gait())
    files.write_c3d("b.c3d", {name: values[31:] for name, values in gait(8, 77).items()})
    data = gt.load(["a.c3d", "b.c3d"], "RHEE", cut="auto")
    assert set(data.lengths) == {101, 78} and np.ptp([cycle[0] for cycle in data], axis=0).max() < 0.003


def test_files_in_different_units_get_one(load):
    files.write_c3d("m.c3d", gait())
    files.write_c3d("mm.c3d", {name: 1000 * values for name, values in gait().items()}, "mm")
    data = gt.load("*.c3d", ["RHEE", "LHEE"])
    assert data.unit == "m" and len(data.channels) == 6
    np.testing.assert_allclose(data[0], data[1], atol=1e-6)


def test_travelling_markers_need_a_choice(load):
    with pytest.raises(ValueError, match=r"relative.*centred.*absolute"):
        load(gait(speed=1.3))
    np.testing.assert_allclose(load(gait(speed=1.3), relative_to=["RASI", "LASI"])[4], load()[0] - [0, 0, 1], atol=1e-5)
    np.testing.assert_allclose(*load(gait(speed=1.3), centre=True)[[0, 5]], atol=1e-5)
    assert load(gait(speed=1.3), absolute=True)[5][0, 0] > 6


def test_short_gaps_are_filled_and_long_ones_drop_their_cycle(load):
    motion = gait()
    motion["RHEE"][160:166] = motion["RHEE"][350:380] = 0
    data = load(motion)
    np.testing.assert_allclose(data[1], data[0], atol=2e-3)
    assert len(data) == 5 and data.dropped[["file", "start", "stop", "kind"]].to_numpy().tolist() == [
        ["walk.c3d", 325, 425, "gap"]
    ]


def test_a_gap_in_every_cycle_names_marker_and_phase(load):
    motion = gait()
    motion["RHEE"][np.arange(675) % 100 >= 75] = 0
    with pytest.raises(ValueError, match=r"RHEE is missing.*50% to 74%"):
        load(motion)


def test_a_missed_event_drops_its_double_cycle(load):
    files.write_c3d("a.c3d", gait(), events=[each for k, each in enumerate(files.strikes()) if k != 3])
    assert gt.load("a.c3d", "RHEE", cut=STRIKE).dropped["kind"].tolist() == ["duration"]


def test_the_low_pass_has_no_lag_and_its_stated_cutoff(load):
    waves = np.column_stack([np.sin(2 * np.pi * hertz * np.arange(675) / 100) for hertz in (1, 6, 30)])
    found = load({"RHEE": waves + 2}, cut=None, lowpass=6)[0] - 2
    np.testing.assert_allclose(found[50:-50], (waves * [1, 0.5**0.5, 0])[50:-50], atol=3e-3)


def test_scaling(load):
    np.testing.assert_allclose(load(scale="z")[0].std(axis=0), 1)
    assert (load(scale="rms")[0] ** 2).sum(axis=1).mean() == pytest.approx(1)


@pytest.mark.parametrize("heading", ["travel", ["LASI", "RASI"]])
def test_walks_in_any_direction_face_one_way(load, heading):
    c, s, options = np.cos(2.2), np.sin(2.2), {"relative_to": ["RASI", "LASI"], "heading": heading, "up": "z"}
    turned = {name: values @ [[c, s, 0], [-s, c, 0], [0, 0, 1]] for name, values in gait(speed=1.3).items()}
    np.testing.assert_allclose(load(turned, **options)[2], load()[2] - [0, 0, 1], atol=1e-4)


@pytest.mark.parametrize("relative_to", [None, ["RASI", "LASI"]])
def test_the_left_is_mirrored_onto_the_right(load, relative_to):
    data = load(mirror="y", relative_to=relative_to)
    np.testing.assert_allclose(data.select(side="left")[0], data.select(side="right")[0], atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"heading": "travel", "up": "z"}, "hardly travels"),
        ({"heading": "travel", "up": "z", "cut": None, "relative_to": "RASI"}, "hardly travels"),
        ({"heading": ["LASI", "RASI"], "up": "y"}, "not the axis that points up"),
        ({"mirror": "z", "relative_to": ["RASI", "LASI"]}, "along y, not z"),
        ({"mirror": "x"}, "along y, not x"),
        ({"cut": "rise:z=100"}, "runs from 0.02 to 0.18 m"),
    ],
)
def test_settings_that_would_mislead_are_refused(load, settings, message):
    with pytest.raises(ValueError, match=message):
        load(**settings)


@pytest.mark.parametrize("place", [{"relative_to": "RASI"}, {"centre": True}])
def test_walks_there_and_back_need_a_heading(load, place):
    files.write_c3d("a.c3d", gait(speed=1.3), events=files.strikes())
    files.write_c3d(
        "b.c3d", {name: each * [-1, -1, 1] for name, each in gait(speed=1.3).items()}, events=files.strikes()
    )
    with pytest.raises(ValueError, match=r"b\.c3d.*180 degrees.*--heading"):
        gt.load("*.c3d", "RHEE", cut=STRIKE, **place)
    assert len(gt.load("*.c3d", "RHEE", cut=STRIKE, absolute=True, **place)) == 12


def test_a_marker_that_is_lost_for_good_is_reported(load):
    motion = gait(12)
    motion["LHEE"][500:] = 0
    assert "LHEE is missing" in load(motion, list(motion), "auto").dropped["reason"].iloc[-1]
    motion["LHEE"][:] = 0
    with pytest.raises(ValueError, match="LHEE is missing in 100%"):
        load(motion, list(motion), "auto")


def test_appended_files_are_cut_at_the_archives_phase(load):
    files.write_c3d("a.c3d", gait())
    files.write_c3d("b.c3d", {name: values * [0.2, 1, 1.3] for name, values in gait().items()})
    for name in "ab":
        gt.ingest(f"{name}.c3d", "a.zarr", append=True, markers="RHEE", cut="auto")
    assert np.array_equal(gt.open_archive("a.zarr").points, gt.load("*.c3d", "RHEE", cut="auto").points)


def test_auto_lets_no_unit_swamp_another(load):
    time = np.arange(800) / 100
    drifting_force = 300 * np.random.default_rng(0).normal(size=800)
    table = {"time": time, "height (m)": 0.01 * np.sin(2 * np.pi * time), "load (N)": drifting_force}
    pd.DataFrame(table).to_csv("a.csv", index=False)
    data = gt.load("a.csv", cut="auto")
    np.testing.assert_allclose(data.meta["start"], 25 + 100 * np.arange(7), atol=0.5)


def test_channels_keep_their_own_units(load):
    values = np.random.default_rng(0).normal(size=(20, 6))
    Path("a.mot").write_text(files.mot(values))
    data = gt.load("a.mot")
    assert data.units == ("deg", "m", "deg", "deg", "deg", "deg")
    np.testing.assert_allclose(data[0], values)
    for settings in ({"scale": "rms"}, {"factors": {"deg": 0.01}}):
        with pytest.raises(ValueError, match="different units"):
            gt.load("a.mot", **settings)
    np.testing.assert_allclose(
        gt.load("a.mot", factors={"m": 1, "deg": 0.01})[0][:, 0], gt.load("a.mot", "knee")[0][:, 0] / 100
    )


def test_worker_processes_give_the_same_archive(load, monkeypatch):
    for k in range(5):
        files.write_c3d(f"{k}.c3d", gait(period=90 + k))
    monkeypatch.setattr(reading, "_WORKER_SECONDS", 1e-9)
    monkeypatch.setattr(reading, "_LEAST_FILE_SECONDS", 0)
    monkeypatch.setattr(ingesting, "_BATCH_VALUES", 2000)
    assert str(gt.ingest(".", "a.zarr", markers="RHEE", cut="peak:x", n_jobs=2)) == "30 cycles kept, 0 dropped"
    stored, loaded = gt.open_archive("a.zarr"), gt.load(".", "RHEE", cut="peak:x", n_jobs=1)
    assert np.array_equal(stored.points, loaded.points) and stored.meta.to_dict() == loaded.meta.to_dict()


@pytest.mark.parametrize(("name", "cycles"), [("RBDS001runT25", 38), ("RBDS001runT45", 45), ("RBDS002runT35", 37)])
def test_running_cycles(recordings, name, cycles):
    path = recordings / "running" / f"{name}.c3d"
    assert len(gt.load(path, "R.Heel.Top", cut="peak:R.Heel.Top.y")) == cycles
    assert abs(len(gt.load(path, "R.Heel.Top", cut="auto")) - cycles) <= 1


def test_auto_agrees_with_recorded_events(recordings):
    marked, found = (
        gt.load(recordings / "walking/treadmill_events.c3d", "RHEE", cut=cut).meta for cut in (STRIKE, "auto")
    )
    nearest = marked.iloc[[np.abs(marked["start"] - start).argmin() for start in found["start"]]]
    assert len(marked) == 10 and len(found) >= 9
    np.testing.assert_allclose(found["stop"] - found["start"], nearest["stop"] - nearest["start"], atol=2)
