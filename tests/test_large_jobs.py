"""Work that is cut into blocks, or shared out, gives what it would give in one piece."""

import numpy as np
import pandas as pd
import pytest
import studies
import zarr

import gputraj as gt
from gputraj.commands.html import tables
from gputraj.io.archive import packing
from gputraj.io.formats import columns


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_table_written_in_blocks_keeps_its_order_and_one_header(tmp_path, monkeypatch, jobs):
    monkeypatch.setattr(tables, "_BLOCK_CELLS", 10)
    table = pd.DataFrame({"name": ["plain"] * 40 + ["=1+1"], "value": np.arange(41) / 8})
    tables.write_csv(tmp_path / "a.csv", [table[:0], table[:23], table[23:]], jobs)
    back = pd.read_csv(tmp_path / "a.csv")
    assert back["name"].tolist() == ["plain"] * 40 + ["'=1+1"]
    assert back["value"].tolist() == table["value"].tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zarr_itself_reads_arrays_of_many_chunks(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(packing, "_CHUNK_BYTES", 200)
    random = np.random.default_rng(0)
    meta = pd.DataFrame(
        {"name": [f"é{k}" for k in range(301)], "size": np.arange(301.0), "odd": np.arange(301) % 2 > 0}
    )
    data = gt.Trajectories([random.normal(size=(n, 2)).astype(dtype) for n in random.integers(1, 4, 301)], meta)
    gt.write_archive(tmp_path / "a.zarr", data)
    group = zarr.open_group(next((tmp_path / "a.zarr").glob("part-*")), mode="r")
    assert np.array_equal(group["points"][:], data.points)
    assert np.array_equal(group["high"][:], data.bounds.high)
    assert np.array_equal(group["meta2_odd"][:], meta["odd"])
    assert gt.open_archive(tmp_path / "a.zarr").meta.to_dict() == meta.to_dict()


def test_a_long_table_is_read_as_a_short_one_is(tmp_path, monkeypatch):
    """Its runs of ids cross the parser's blocks, and some cells are padded."""
    ids = np.repeat([" 007", "7", "7 ", "b"], 30_000)
    values = np.random.default_rng(0).normal(size=len(ids)).round(6)
    pd.DataFrame({"id": ids, "x": values, "y": -values}).to_csv(tmp_path / "a.csv", index=False)
    assert (tmp_path / "a.csv").stat().st_size > columns.LONG_FILE
    long = gt.load(tmp_path / "a.csv")
    monkeypatch.setattr(columns, "LONG_FILE", np.inf)
    for data in (long, gt.load(tmp_path / "a.csv")):
        assert dict(zip(data.meta["id"], data.lengths, strict=True)) == {"007": 30_000, "7": 60_000, "b": 30_000}
        assert np.array_equal(np.sort(data.points[:, 0]), np.sort(values))


@pytest.mark.parametrize("method", ["elastic", "linear"])
def test_scores_are_those_of_the_deviations_in_any_units_and_order(method):
    study = studies.study([12], cycles=(2, 3))
    gains = np.repeat([1, 1e-3, 50], 3)
    units = ["deg"] * 3 + ["m"] * 3 + ["N"] * 3
    controls = gt.Trajectories([cycle * gains for cycle in study], study.meta, channels=study.channels, units=units)
    steering = {"align_on": ["knee_x", "ankle_y"]} if method == "elastic" else {}
    norm = gt.Norm(controls, "subject", method=method, **steering)
    order = [4, 2, 8, 0, 1, 7, 3, 6, 5]
    names = [study.channels[column] for column in order]
    patients = gt.Trajectories(
        [1.2 * cycle[:, order] for cycle in controls], channels=names, units=[units[column] for column in order]
    )
    expected = norm.deviations(patients).scores()
    np.testing.assert_allclose(norm.score(patients)[list(expected)], expected, rtol=1e-9)
