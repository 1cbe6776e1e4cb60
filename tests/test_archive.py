"""Nothing that was stored is lost, and damage is never a result."""

import json
import multiprocessing
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from motions import walks

import gputraj as gt

forking = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def study():
    """What tests/archives/v1.zarr holds. It must not change."""
    arrays = [np.arange(2.0 * n).reshape(n, 2) / 7 + n for n in (3, 1, 9, 5)]
    meta = {
        "subject": ["007", "Zoë", None, "=1+1"],
        "age": pd.array([20, None, 40, 50], "Int64"),
        "mass/kg": [70.5, np.nan, 1e-3, 3.0],
        "left": [True, False, True, True],
        "day": pd.to_datetime(["2020-01-02", None, "2021-03-04", "1999-12-31"]),
    }
    return gt.Trajectories(arrays, meta, channels=["heel.x", "heel.y"], units="m", rate=120)


def assert_same(found, expected):
    assert (found.channels, found.units) == (expected.channels, expected.units)
    assert np.array_equal(found.lengths, expected.lengths) and np.array_equal(found.points, expected.points)
    as_text = [table.astype(object).where(table.notna(), None).to_dict("list") for table in (found.meta, expected.meta)]
    assert as_text[0] == as_text[1]


@pytest.fixture
def path(tmp_path):
    gt.write_archive(tmp_path / "a.zarr", study(), chunk_samples=4)
    return tmp_path / "a.zarr"


def test_the_committed_version_1_archive_opens_whole():
    stored = Path(__file__).parent / "archives" / "v1.zarr"
    assert gt.verify_archive(stored) > 20
    assert_same(gt.open_archive(stored), study())
    assert gt.open_archive(stored).dropped["reason"].tolist() == ["heel is missing"]


def test_everything_comes_back_in_any_order(path):
    stored = gt.open_archive(path)
    assert_same(stored, study())
    for key in ([3, 0, 0, 2], slice(1, None, 2), np.array([True, False, False, True])):
        assert_same(stored[key], study()[key])
    assert np.array_equal(stored[-2], study()[2]) and len(stored.select(subject="007")) == 1


def test_appending_keeps_each_dtype_and_column(path):
    gt.write_archive(
        path,
        gt.Trajectories([np.full((2, 2), 0.1, "f4")], {"new": ["x"]}, channels=study().channels, units="m"),
        append=True,
    )
    stored = gt.open_archive(path)
    assert np.array_equal(stored[2], study()[2]) and (stored[4] == np.float32(0.1)).all()
    assert stored.meta["new"].isna().tolist() == [True] * 4 + [False]
    with pytest.raises(ValueError, match=r"has channels heel\.x \(m\)"):
        gt.write_archive(path, walks(2, 2), append=True)
    assert len(gt.open_archive(path)) == 5


def test_plain_zarr_and_xarray_read_it(path):
    import xarray
    import zarr

    (part, _), *_ = zarr.open_group(path, mode="r").attrs["gputraj"]["parts"]
    assert np.array_equal(zarr.open_array(path / part / "points", mode="r")[:], study().points)
    assert xarray.open_zarr(path, group=part, consolidated=False)["row_size"].values.tolist() == [3, 1, 9, 5]


def test_overwriting_needs_the_flag_and_spares_what_is_not_ours(path, tmp_path):
    with pytest.raises(FileExistsError):
        gt.write_archive(path, walks(2))
    with pytest.raises(ValueError, match="nan"):
        gt.write_archive(path, iter([gt.Trajectories(walks(2)), np.full((2, 3), np.nan)]), overwrite=True)
    assert_same(gt.open_archive(path), study())
    (path / "notes.txt").write_text("mine")
    gt.write_archive(path, gt.open_archive(path)[:2], overwrite=True)
    assert len(gt.open_archive(path).points) == 4 and (path / "notes.txt").exists()
    with pytest.raises(FileExistsError, match="left alone"):
        gt.write_archive(tmp_path, walks(2), overwrite=True)


def test_masked_values_are_not_stored_as_data(tmp_path):
    with pytest.raises(ValueError, match="nan"):
        gt.write_archive(tmp_path / "a.zarr", iter([np.ma.masked_equal([1, -999, 2], -999)]))


def test_a_newer_format_is_refused(path):
    root = json.loads((path / "zarr.json").read_text())
    root["attributes"]["gputraj"]["format"] = 2
    (path / "zarr.json").write_text(json.dumps(root))
    for call in (lambda: gt.open_archive(path), lambda: gt.write_archive(path, study(), append=True)):
        with pytest.raises(OSError, match=r"version 2.*upgrade"):
            call()


def _flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        _flip,
        lambda file: file.write_bytes(file.read_bytes()[:-9]),
        lambda file: shutil.copy(file.parents[1] / "1" / "0", file),
    ],
)
def test_a_damaged_chunk_is_named(path, damage):
    damage(next(path.glob("part-*/points/c/2/0")))
    for call in (gt.verify_archive, gt.average, gt.distances, lambda path: gt.average(path, memory_limit=200)):
        with pytest.raises(OSError, match="points/c/2/0"):
            call(path)


def test_verify_sees_a_flip_in_any_file(path):
    for file in [each for each in path.rglob("*") if each.is_file() and each.stat().st_size]:
        _flip(file)
        with pytest.raises(OSError, match=file.name):
            gt.verify_archive(path)
        _flip(file)


def _append(path, data):
    gt.write_archive(path, data, append=True)


@pytest.fixture(scope="module")
def processes():
    """Children come from a server with the libraries loaded and no threads."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["gputraj.io.archive.writer", "pytest", "numba.np.arraymath"])
    return context


def _append_when_told(path, ready):
    data = study()
    ready.send(None)
    _append(path, data)


@forking
def test_fifty_kills_leave_the_old_content_or_the_new(path, processes):
    def start():
        here, there = processes.Pipe()
        child = processes.Process(target=_append_when_told, args=(path, there))
        child.start()
        here.recv()
        return child, time.perf_counter()

    child, started = start()
    child.join()
    duration, copies, outcomes = time.perf_counter() - started, 2, set()
    for delay in [0, *np.random.default_rng(0).uniform(0, 1.3 * duration, 49)]:
        child, _ = start()
        child.join(delay)
        child.kill()
        child.join()
        stored = gt.open_archive(path)
        assert len(stored) in (4 * copies, 4 * copies + 4)
        outcomes.add(child.exitcode)
        copies = len(stored) // 4
        assert np.array_equal(stored.points, np.tile(study().points, (copies, 1)))
    assert -signal.SIGKILL in outcomes
    _append(path, study())
    assert gt.verify_archive(path) and len(list(path.glob("part-*"))) == 1


@forking
def test_appenders_at_once_all_land(tmp_path, processes):
    children = [processes.Process(target=_append, args=(tmp_path / "a.zarr", [np.full(30, k)])) for k in range(4)]
    for step in ("start", "join"):
        for child in children:
            getattr(child, step)()
    assert sorted(each[0, 0] for each in gt.open_archive(tmp_path / "a.zarr")) == [0, 1, 2, 3]


@forking
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_full_disk_loses_nothing(path, python, mode):
    before = sorted(path.rglob("*"))
    code = f"""
import resource, numpy as np, gputraj as gt
data = gt.Trajectories([np.ones((9000, 2))], channels=["heel.x", "heel.y"], units="m")
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try: gt.write_archive({str(path)!r}, data, {mode}=True)
except OSError: print("refused")"""
    assert python(code) == "refused\n"
    assert sorted(path.rglob("*")) == before
    assert_same(gt.open_archive(path), study())


def test_an_archive_on_s3(path, monkeypatch):
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        options = {"key": "test", "secret": "test", "endpoint_url": "http://{}:{}".format(*server.get_host_and_port())}
        store = s3fs.S3FileSystem(**options)
        store.mkdir("lab")
        store.put(str(path), "lab/a.zarr", recursive=True)
        stored = gt.open_archive("s3://lab/a.zarr", options)
        assert_same(stored, study())
        assert np.array_equal(gt.distances(stored), gt.distances(study()))
    finally:
        server.stop()


def test_places_past_two_to_the_31_do_not_overflow(path, monkeypatch):
    from gputraj.io.archive import reader

    stored, far = gt.open_archive(path), 2**33
    contents = stored._follower.opened
    ahead = reader.Part(contents.location, "never read", "", {"samples": far, "dtype": "<f8"})
    follower = reader._Follower(reader.Contents(contents.location, contents.manifest, [ahead, *contents.parts]))
    moved = reader.Archive(follower, stored._rows, stored._starts + far, stored.lengths, stored.bounds)
    assert np.array_equal(gt.distances(moved), gt.distances(study()))
