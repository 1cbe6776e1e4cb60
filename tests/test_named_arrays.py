"""MATLAB and NPZ files, by the name of the array."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import gputraj as gt

TIME = np.arange(40) / 50
TRIALS = np.array([np.sin(4 * TIME + k)[:, None] * [1, -2, 3] + [0, 9, 4] for k in range(5)])


def save_hdf5(path, **arrays):
    """As MATLAB's -v7.3 does."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            stored = file.create_dataset(name, data=np.atleast_2d(array).T, compression="gzip")
            stored.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


WRITERS = {
    "a.npz": np.savez_compressed,
    "v7.mat": lambda path, **arrays: savemat(path, arrays, do_compression=True),
    "v73.mat": save_hdf5,
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_array_by_its_name(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, angles=TRIALS, moments=TRIALS[..., :2], time=TIME, speed=np.arange(5.0))
    with pytest.raises(ValueError, match="--array"):
        gt.read(path)
    with pytest.raises(ValueError, match=r"no array 'angle'.*angles"):
        gt.read(path, array="angle")
    data = gt.load(path, array="angles")
    np.testing.assert_array_equal(list(data), TRIALS)
    assert (data.meta["speed"].tolist(), set(data.meta["rate"])) == ([0, 1, 2, 3, 4], {50})


@pytest.mark.parametrize("name", WRITERS)
def test_swollen_and_cut_files_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("gputraj.io.formats._ALWAYS_ALLOWED", 1e5)
    path = tmp_path / name
    WRITERS[name](path, zeros=np.zeros((10**6, 2)))
    with pytest.raises(ValueError, match="would expand"):
        gt.read(path, array="zeros")
    WRITERS[name](path, angles=TRIALS)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match="cut off"):
        gt.read(path, array="angles")


def test_structs_and_cells(tmp_path):
    cells = np.empty(2, object)
    cells[:] = [TRIALS[0], TRIALS[1, :30]]
    names = np.array(["hip", "knee", "ankle"], object)
    savemat(tmp_path / "cells.mat", {"walk": {"angles": cells, "fs": 120, "ChannelNames": names}})
    data = gt.load(tmp_path / "cells.mat")
    assert (data.lengths.tolist(), data.channels, data.meta["rate"][0]) == ([40, 30], ("hip", "knee", "ankle"), 120)

    takes = np.array([(TRIALS[0], TRIALS[2], "ann"), (TRIALS[1], TRIALS[3], "bob")], [(name, object) for name in "abc"])
    savemat(tmp_path / "structs.mat", {"takes": takes})
    data = gt.load(tmp_path / "structs.mat", array="takes.b")
    np.testing.assert_array_equal(list(data), TRIALS[2:4])
    assert data.meta["c"].tolist() == ["ann", "bob"]


def test_a_pattern_takes_several(tmp_path):
    savemat(tmp_path / "t.mat", {"walk1": TRIALS[0], "walk2": TRIALS[1], "static": TRIALS[2]})
    assert gt.load(tmp_path / "t.mat", array="walk*").meta["id"].tolist() == ["walk1", "walk2"]


def test_pickled_objects_beside_the_array_are_left_alone(tmp_path):
    np.savez(tmp_path / "t.npz", angles=TRIALS, settings={"filter": 6})
    np.testing.assert_array_equal(list(gt.load(tmp_path / "t.npz", array="angles")), TRIALS)


@pytest.mark.parametrize(
    ("format", "stored", "meant"),
    [
        ("numpy-rows", TRIALS[..., 0], TRIALS[..., :1]),
        ("numpy-channels", TRIALS[0].T, TRIALS[:1]),
        ("numpy-pages", TRIALS.transpose(1, 2, 0), TRIALS),
    ],
)
def test_other_orders_of_axes_are_asked_about(tmp_path, format, stored, meant):
    savemat(tmp_path / "t.mat", {"y": stored})
    with pytest.raises(ValueError, match=format):
        gt.load(tmp_path / "t.mat")
    np.testing.assert_array_equal(list(gt.load(tmp_path / "t.mat", format=format)), meant)


def test_curves_in_columns(tmp_path):
    curves = np.sin(np.arange(101)[:, None] / 20 + np.arange(5))
    savemat(tmp_path / "t.mat", {"y": curves})
    with pytest.raises(ValueError, match="numpy-columns"):
        gt.load(tmp_path / "t.mat")
    np.testing.assert_array_equal(list(gt.load(tmp_path / "t.mat", format="numpy-columns")), curves.T[..., None])


def test_only_labels_are_passed_over(tmp_path):
    savemat(tmp_path / "t.mat", {"angles": TRIALS, "group": [1, 1, 2, 2, 2]})
    assert gt.load(tmp_path / "t.mat").meta["group"].tolist() == [1, 1, 2, 2, 2]
    savemat(tmp_path / "t.mat", {"knee": TRIALS[0, :, 0], "rotation": np.eye(3)})
    with pytest.raises(ValueError, match="several arrays"):
        gt.load(tmp_path / "t.mat")


def test_units_may_come_as_an_array():
    assert gt.Trajectories([np.zeros((5, 2))], units=np.array(["m", "deg"])).units == ("m", "deg")
