"""An archive that grows holds each file once, loses none, and stays compact and readable."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import files
import numpy as np
import pandas as pd
import pytest
from motions import gait, walks

import gputraj as gt
from gputraj.io.archive import merging
from gputraj.io.archive.manifest import ROOT, Location, Manifest, digest
from gputraj.io.archive.parts import SOURCE

pytestmark = pytest.mark.filterwarnings(r"ignore:[\d,]+ \w+ kept")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["merged", "apart"])
def parts(request, monkeypatch):
    """Small appends are merged; large ones each stay a part."""
    if request.param == "apart":
        monkeypatch.setattr(merging, "_LARGE_APPEND", 0)


def record(name, value):
    Path(name).parent.mkdir(exist_ok=True)
    pd.DataFrame({"time": [0, 0.1, 0.2], "a": float(value)}).to_csv(name, index=False)
    return name


def held(path="a.zarr"):
    gt.verify_archive(path)
    data = gt.open_archive(path)
    return sorted(zip(data.meta["file"], [each[0, 0] for each in data], strict=True))


def count_parts():
    return len(list(Path("a.zarr").glob("part-*")))


@pytest.mark.parametrize(("changed", "versions"), [("replace", [5]), ("skip", [1]), ("add", [1, 5]), (None, [1])])
def test_a_changed_file_needs_a_choice(parts, changed, versions):
    for name, value in (("a.csv", 0), ("b.csv", 1)):
        gt.ingest(record(name, value), "a.zarr", append=True)
    record("b.csv", 5)
    record("c.csv", 2)
    if changed is None:
        with pytest.raises(ValueError, match=r"b\.csv changed.*--changed"):
            gt.ingest(Path.cwd() / "*.csv", "a.zarr", append=True)
        assert held() == [("a.csv", 0), ("b.csv", 1)]
        return
    gt.ingest("*.csv", "a.zarr", append=True, changed=changed)
    assert held() == [("a.csv", 0), *(("b.csv", value) for value in versions), ("c.csv", 2)]
    assert SOURCE not in gt.open_archive("a.zarr").meta


def test_a_file_is_known_again_after_the_study_has_moved_but_not_by_its_name_alone(monkeypatch):
    gt.ingest(record("old/walk.csv", 0), "old/a.zarr")
    Path("old").rename("new")
    with pytest.raises(ValueError, match="changed"):
        gt.ingest(record("new/walk.csv", 1), "new/a.zarr", append=True)
    record("other/walk.csv", 2)
    monkeypatch.chdir("other")
    gt.ingest("walk.csv", "../new/a.zarr", append=True)
    assert held("../new/a.zarr") == [("old/walk.csv", 0), ("walk.csv", 2)]


def _without_the_column_of_sources(path):
    """Format 1 allows an ingest whose record alone lists its files."""
    manifest = Manifest.read(Location.of(path))
    (name,) = manifest.parts
    group = json.loads(Path(path, name, ROOT).read_text())
    about = json.loads(group["attributes"]["gputraj"])
    about["meta"] = [entry for entry in about["meta"] if entry["name"] != SOURCE]
    about["ingest"] = {key: about["ingest"][key] for key in ("settings", "files")}
    group["attributes"]["gputraj"] = json.dumps(about)
    Path(path, name, ROOT).write_text(json.dumps(group))
    manifest.parts[name] = digest(Path(path, name, ROOT).read_bytes())
    Path(path, ROOT).write_bytes(manifest.encode())


def test_files_are_known_again_from_the_record_alone():
    gt.ingest([record("a.csv", 0), record("b.csv", 1)], "a.zarr")
    _without_the_column_of_sources("a.zarr")
    gt.ingest(["a.csv", record("c.csv", 2)], "a.zarr", append=True)
    record("b.csv", 5)
    gt.ingest("*.csv", "a.zarr", append=True, changed="replace")
    assert held() == [("a.csv", 0), ("b.csv", 5), ("c.csv", 2)]


def test_a_file_is_not_replaced_by_nothing(parts):
    gt.ingest(record("a.csv", 0), "a.zarr")
    Path("a.csv").write_text("")
    with pytest.raises(ValueError, match=r"a\.csv would be replaced by nothing"):
        gt.ingest(["a.csv", record("b.csv", 1)], "a.zarr", append=True, changed="replace")
    assert held() == [("a.csv", 0)]


def test_what_was_dropped_is_listed_once_and_leaves_with_its_version(parts):
    motion = gait()
    motion["RHEE"][350:380] = 0
    files.write_c3d("a.c3d", motion)
    Path("bad.c3d").write_text("")
    settings = {"markers": "RHEE", "cut": "peak:x", "append": True}
    gt.ingest("*.c3d", "a.zarr", **settings)
    files.write_c3d("b.c3d", gait(5))
    gt.ingest("*.c3d", "a.zarr", **settings)
    assert gt.open_archive("a.zarr").dropped["file"].tolist() == ["a.c3d", "bad.c3d"]
    files.write_c3d("a.c3d", gait())
    gt.ingest("a.c3d", "a.zarr", changed="replace", **settings)
    assert gt.open_archive("a.zarr").dropped["file"].tolist() == ["bad.c3d"] and len(gt.open_archive("a.zarr")) == 11


@pytest.mark.parametrize("exists", [False, True])
def test_appends_at_once_store_a_file_once(exists):
    if exists:
        gt.ingest(record("first.csv", 9), "a.zarr")
    record("shared.csv", 7)
    jobs = [["shared.csv", record(f"{k}.csv", k)] for k in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda paths: gt.ingest(paths, "a.zarr", append=True), jobs))
    assert [value for _, value in held() if value != 9] == [0, 1, 2, 3, 7]


@pytest.mark.parametrize(
    "other",
    [{"mirror": "y"}, {"max_gap": 0}, {"duration": (0.5, 2)}, {"absolute": True}, {"unit": "mm"}, {"lowpass": 6}],
)
def test_an_append_needs_the_whole_preparation(other):
    settings = {"markers": ["RHEE", "RASI"], "cut": "peak:RHEE.x", "relative_to": ["RASI", "LASI"], "append": True}
    gt.ingest(files.write_c3d("a.c3d", gait()), "a.zarr", **settings)
    with pytest.raises(ValueError, match=f"ingested with {next(iter(other))}"):
        gt.ingest(files.write_c3d("b.c3d", gait()), "a.zarr", **settings, **other)
    respelt = {"markers": ["RASI", "RHEE"], "cut": "peak:rhee.x", "relative_to": ["LASI", "RASI"], "max_gap": 0.1}
    gt.ingest("b.c3d", "a.zarr", **settings | respelt)
    np.testing.assert_allclose(*gt.open_archive("a.zarr")[[0, 6]])


def test_an_archive_is_not_replaced_by_a_partial_ingest(command):
    Path("never.csv").write_text("")
    for k in range(6):
        record(f"{k}.csv", k)
    command("ingest", "*.csv", "-o", "a.zarr", status=1)
    record("0.csv", 10)
    command("ingest", "*.csv", "-o", "a.zarr", "--overwrite", status=1)
    before = held()
    assert before[0] == ("0.csv", 10)
    for content in ("", "time,b\n0,1\n1,2\n"):
        for k in range(1, 6):
            Path(f"{k}.csv").write_text(content)
        assert "left as it was" in command("ingest", "*.csv", "-o", "a.zarr", "--overwrite", status=1).err
        assert held() == before


def test_bad_input_leaves_no_archive():
    Path("a.csv").write_text("")
    with pytest.raises(ValueError, match="empty"):
        gt.ingest("a.csv", "a.zarr", append=True)
    with pytest.raises(ValueError, match="no effect"):
        gt.ingest("a.csv", "a.zarr", changed="skip")
    assert not Path("a.zarr").exists()


def test_many_appends_leave_few_parts_and_lose_nothing(monkeypatch):
    monkeypatch.setattr(merging, "_SMALL_PART", 2000)
    random = np.random.default_rng(0)
    arrays = [each.astype(random.choice(["f4", "f8"])) for each in walks(32)]
    rows = [{"n": k, "name": f"00{k}"} | ({"late": 2**60 + k} if k > 9 else {}) for k in range(32)]
    for array, row in zip(arrays, rows, strict=True):
        gt.write_archive("a.zarr", gt.Trajectories([array], [row]), append=True)
        assert count_parts() <= 5
    stored = gt.open_archive("a.zarr")
    assert np.array_equal(stored.points, np.concatenate(arrays)) and gt.verify_archive("a.zarr")
    assert [row.dropna().to_dict() for _, row in stored.meta.iterrows()] == rows


def test_columns_that_could_not_share_a_type_stay_apart():
    day = pd.Timestamp("2020-01-02")
    for value in (day, True, "text"):
        gt.write_archive("a.zarr", gt.Trajectories(walks(1), {"note": [value]}), append=True)
    gt.write_archive("a.zarr", walks(1), append=True)
    assert gt.open_archive("a.zarr").meta["note"].tolist()[:3] == [day, True, "text"]


def test_the_committed_archive_can_be_appended_to_while_it_is_open():
    shutil.copytree(Path(__file__).parent / "archives" / "v1.zarr", "a.zarr")
    before = gt.open_archive("a.zarr").load()
    reader = gt.open_archive("a.zarr")
    more = gt.Trajectories(walks(2, 2), {"new": [1, 2]}, channels=before.channels, units=before.units)
    more.dropped = before.dropped.assign(reason="another")
    gt.write_archive("a.zarr", more, append=True)
    assert count_parts() == 1
    assert np.array_equal(reader.points, before.points) and reader.dropped.equals(before.dropped)
    pd.testing.assert_frame_equal(reader.meta, before.meta, check_dtype=False)


def test_a_reader_is_told_of_an_overwrite_and_not_of_damage():
    gt.write_archive("a.zarr", walks(3))
    reader = gt.open_archive("a.zarr")
    gt.write_archive("a.zarr", walks(3, seed=1), overwrite=True)
    with pytest.raises(OSError, match="replaced after it was opened"):
        reader[0]


def test_damage_is_never_merged_in():
    gt.write_archive("a.zarr", walks(3))
    gt.write_archive("a.zarr", walks(1), append=True, chunk_samples=1000)
    next(Path("a.zarr").glob("part-000001-*/points/c/0/0")).unlink()
    with pytest.raises(OSError, match="damaged"):
        gt.write_archive("a.zarr", walks(1), append=True)
    assert len(gt.open_archive("a.zarr")) == 4


def test_each_append_has_its_own_rate_and_file_unit(tmp_path):
    for name, metres, samples in (("a", 1000, 101), ("b", 100, 51)):
        np.savetxt(tmp_path / f"{name}.csv", np.linspace(0, metres, samples), header="reach", comments="")
    gt.ingest(tmp_path / "a.csv", tmp_path / "both.zarr", rate=100, file_unit="mm")
    gt.ingest(tmp_path / "b.csv", tmp_path / "both.zarr", rate=50, file_unit="cm", append=True)
    data = gt.open_archive(tmp_path / "both.zarr")
    assert data.durations == pytest.approx([1, 1])
    assert data.bounds.high.ravel() == pytest.approx([1, 1])
    assert not {"rate", "file_unit"} & set(data.ingest["settings"])  # so neither is taken for a patient's files


def test_other_events_in_the_table_change_their_recording(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.sin(np.arange(100) / 5), header="knee", comments="")
    events = tmp_path / "events.csv"
    settings = {"cut": "event:go", "events_from": events, "append": True}
    events.write_text("file,event,sample\na.csv,go,10\na.csv,go,40\n")
    gt.ingest(tmp_path / "a.csv", tmp_path / "a.zarr", **settings)
    events.write_text("file,event,sample\na.csv,go,10\na.csv,go,40\nb.csv,go,3\n")
    with pytest.raises(ValueError, match="already in the archive"):
        gt.ingest(tmp_path / "a.csv", tmp_path / "a.zarr", **settings)
    events.write_text("file,event,sample\na.csv,go,10\na.csv,go,42\n")
    with pytest.raises(ValueError, match="changed after"):
        gt.ingest(tmp_path / "a.csv", tmp_path / "a.zarr", **settings)


def test_a_copy_with_other_events_is_no_new_recording(tmp_path):
    for folder, last in (("first", 40), ("copy", 42)):
        (tmp_path / folder).mkdir()
        np.savetxt(tmp_path / folder / "a.csv", np.sin(np.arange(100) / 5), header="knee", comments="")
        (tmp_path / folder / "a.ev").write_text(f"event,sample\ngo,10\ngo,{last}\n")
    settings = {"cut": "event:go", "events_from": "{stem}.ev", "append": True}
    gt.ingest(tmp_path / "first/a.csv", tmp_path / "a.zarr", **settings)
    with pytest.raises(ValueError, match="already in the archive"):
        gt.ingest(tmp_path / "copy/a.csv", tmp_path / "a.zarr", **settings)
