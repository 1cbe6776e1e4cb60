"""Very long series: their memory, their limits, and Ctrl-C."""

import tracemalloc

import numpy as np
import pytest
from motions import walks

import gputraj as gt
from gputraj.backends.cpu import running


def _measured(call, *arguments, **options):
    """The call's answer, and its peak memory."""
    vars(running._local).clear()  # the memory that a thread keeps would hide a pass's own
    tracemalloc.start()
    try:
        return call(*arguments, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_band_takes_no_more_memory_than_none():
    x, y = walks(2, 1, 100_000, 100_000)
    gt.align(x[:9], y[:9])  # compiling takes memory too
    peaks = []
    for band in (None, 0.1, 0.001):
        found, peak = _measured(gt.align, x, y, band)
        peaks.append(peak)
        along_path = np.linalg.norm(x[found.path[:, 0]] - y[found.path[:, 1]])
        assert found.distance == pytest.approx(along_path, rel=1e-3)
        assert np.abs(found.path[:, 0] - found.path[:, 1]).max() <= (band or 1) * 99_999
    assert 130e6 > peaks[0] > peaks[1] > peaks[2]


def test_one_long_series_sizes_no_batch():
    data = walks(100, 1, 200, 200) + walks(1, 1, 100_000, 100_000)
    gt.average(data[:2], "sot", max_iter=1)
    _, peak = _measured(gt.average, data, "sot", max_iter=1, n_jobs=1)
    assert peak < 15e6


def test_a_path_over_the_memory_limit_is_refused_with_its_size():
    x, y = walks(2, 1, 100_000, 100_000)
    with pytest.raises(ValueError, match=r"path needs 0\.\d+ GB, over the memory limit of 0\.01 GB"):
        gt.align(x, y, memory_limit="10MB")


def test_a_huge_pair_is_refused_with_its_size(tmp_path):
    x = np.zeros(10_000_000, np.float32)
    for options in ({}, {"band": 0.1}, {"out": tmp_path / "matrix.zarr"}):
        with pytest.raises(ValueError, match=r"10,000,000 samples with 10,000,000 takes 1\.\de\+1[34] cells"):
            gt.distances([x], [x], **options)
    assert not list(tmp_path.iterdir())


def test_only_the_cells_inside_a_band_count():
    x = np.zeros(1_200_000)
    with pytest.raises(ValueError, match=r"1\.4e\+12 cells"):
        gt.KNeighborsClassifier(1).fit([x], ["a"]).predict([x])
    y = x.copy()
    y[600_000] = 3
    assert gt.distances([x], [y], band=1e-5).tolist() == [[3]]


def test_ctrl_c_ends_a_long_alignment(python):
    # Each call would take minutes. The process is killed if they go on, or leave a thread that does.
    code = """
import faulthandler, signal, threading, numpy as np, gputraj as gt
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.random.default_rng(0).normal(size=(1_000_000, 1))
wide = np.tile(x[:360_000], 8)
calls = [
    lambda n: gt.distances([x[:n]], [x[:n]]),
    lambda n: gt.distances([x[:n]] * 16, [x[:n][:40_000]], n_jobs=2),
    lambda n: gt.align(wide[:n], wide[:n]),
]
for call in calls:
    call(9)
faulthandler.dump_traceback_later(30, exit=True)
for call in calls:
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    try:
        call(None)
    except KeyboardInterrupt:
        print(gt.align([0, 0], [3, 4]).distance)
"""
    assert python(code).split() == ["5.0"] * 3
