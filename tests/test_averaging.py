import tracemalloc

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from motions import circle, same_bits, walks

import gputraj as gt
from gputraj.data.curves import path_length, turning


def test_dba_agrees_with_tslearn():
    from tslearn.barycenters import dtw_barycenter_averaging

    data = walks(8)
    start = naive.stretch(data[0], 25)
    theirs = dtw_barycenter_averaging(data, init_barycenter=start, max_iter=5, tol=0)
    np.testing.assert_allclose(
        gt.average(data, "dba", init=start, max_iter=5, tol=0, dtype="float64").nodes, theirs, atol=1e-9
    )


@given(
    st.integers(0, 999),
    st.integers(1, 5),
    st.integers(1, 40),
    st.sampled_from([0, 0.5, 1, 4]),
    st.sampled_from([None, 0, 0.2]),
    st.sampled_from([1, 0.4]),
)
def test_the_objective_never_rises(seed, channels, nodes, radius, band, step):
    history = gt.average(
        walks(7, channels, 1, 50, seed), nodes=nodes, radius=radius, band=band, step=step, max_iter=12, seed=seed
    ).history
    assert (np.diff(history) <= 1e-5 * history[:-1]).all()


@given(
    st.integers(0, 999), st.integers(1, 9), st.integers(1, 90), st.integers(1, 300), st.sampled_from([None, 0.03, 0.3])
)
def test_a_pair_agrees_with_the_oracle(seed, channels, first, second, band):
    (x,), (y,) = walks(1, channels, first, first, seed), walks(1, channels, second, second, seed + 1)
    cost, path = naive.dtw(x, y, band=band)
    found = gt.align(x, y, band, dtype="float64")
    assert found.distance**2 == pytest.approx(cost, rel=1e-9)
    assert found.path.tolist() == list(map(list, path))


def test_the_linear_mean_is_the_ordinary_one():
    data = walks(6)
    expected = np.average([naive.stretch(each, 21) for each in data], axis=0, weights=range(1, 7))
    np.testing.assert_allclose(
        gt.average(data, "linear", 21, weights=range(1, 7), dtype="float64").nodes, expected, atol=1e-9
    )


def test_threads_change_nothing(method):
    data = walks(600, 3, 100, 200)
    same_bits(*(gt.average(data, method, max_iter=3, n_jobs=jobs) for jobs in (1, 2)))
    assert np.array_equal(*(gt.distances(data[:80], n_jobs=jobs) for jobs in (1, 3)))


def test_groups_get_the_means_that_they_would_alone(method):
    data = gt.Trajectories(walks(30), {"subject": ["b", "a", None] * 10, "side": ["l", "r"] * 15})
    means = gt.average_by(data, "subject", method, nodes=15, dtype="float64")
    assert list(means) == ["a", "b", None]
    np.testing.assert_allclose(
        means["b"].nodes, gt.average(data.select(subject="b"), method, nodes=15, dtype="float64").nodes, atol=1e-8
    )
    assert ("a", "r") in gt.average_by(data, ["subject", "side"], nodes=3)


def test_balance_gives_each_subject_one_share(method):
    data = gt.Trajectories([np.full(4, value) for value in (0, 0, 0, 4)], {"subject": [1, 1, 1, 2]})
    np.testing.assert_allclose(gt.average(data, method, nodes=4, balance="subject").nodes, 2)


def test_inputs_are_untouched(method):
    data = walks(5)
    start, copies = data[0].copy(), [each.copy() for each in data]
    gt.variance(data, gt.average(data, method, init=start))
    assert all(map(np.array_equal, [*data, start], [*copies, copies[0]]))


def test_the_start_is_never_wild_or_one_sample():
    data = [*gt.rowing_strokes(6), np.zeros((1, 3)), 100 * gt.rowing_strokes(1)[0]]
    for seed in range(20):
        assert 1 < np.ptp(gt.average(data, "sot", max_iter=0, seed=seed).nodes) < 2


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("sample", [0, 7, 19])
def test_a_value_that_is_not_finite_is_named(value, sample):
    data = walks(4, 2, 20, 20)
    data[2][sample, 1] = value
    for call in (gt.average, gt.distances, gt.Trajectories, gt.KMeans(2).fit, gt.similarity):
        with pytest.raises(ValueError, match=f"trajectory 2, sample {sample},"):
            call(data)
    with pytest.raises(ValueError, match=f"trajectory 1, sample {sample},"):
        gt.align(data[0], data[2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gt.average([]), "no trajectories"),
        (lambda: gt.average([[1.0], []]), "trajectory 1 is empty"),
        (lambda: gt.average([np.ones((3, 1)), np.ones((3, 2))]), "2 channels"),
        (lambda: gt.align(np.ones((3, 2)), np.ones(3)), "2 channels with 1"),
        (lambda: gt.distances([np.ones(3)], [np.ones((3, 2))]), "1 channels with 2"),
        (lambda: gt.average([np.arange(9.0)], closed=True), "end where they start"),
        (lambda: gt.average([["a", "b"]]), "real numbers"),
        (lambda: gt.average(walks(2), "mean"), "method must be"),
        (lambda: gt.average(walks(2), "dba", radius=2), 'radius goes with method "sot"'),
        (lambda: gt.average(walks(2), "elastic", matching="simplified"), "no effect"),
        (lambda: gt.average(walks(2), "linear", step=0.5), "no effect"),
        (lambda: gt.average(walks(2), "linear", init=walks(1)[0]), "no effect"),
        (lambda: gt.average(walks(2), radius=2, neighbourhood=[1, 0.2]), "give one of them"),
        (lambda: gt.average(walks(2), align_on="q"), "no channel 'q'"),
        (lambda: gt.sweep(walks(2), "dba", radii=[1, 2]), "no effect"),
        (lambda: gt.KMeans(2, "dba", radius=3).fit(walks(4)), "no effect"),
        (lambda: gt.KMeans(2, init=walks(2), n_init=5).fit(walks(4)), "no effect"),
        (lambda: gt.normalise(walks(2), band=0.1), "no effect"),
        (lambda: gt.normalise(walks(2), walks(1)[0], points=3), "but points is 3"),
        (lambda: gt.outliers(walks(4), walks(1)[0], trim=0.1), "no effect"),
        (lambda: gt.average_by(walks(2000), range(2000), nodes=5000, memory_limit="1GB"), r"needs [\d.]+ GB"),
        (lambda: gt.sweep(walks(40), seeds=range(500), by=np.arange(40) % 20, memory_limit="500MB"), "GB, over"),
        (lambda: gt.KMeans(2, n_init=10**9).fit(walks(4)), "lower n_init"),
        (lambda: gt.average(walks(2), nodes=0), "nodes must be"),
        (lambda: gt.average(walks(2), band=10), "band must be"),
        (lambda: gt.average(walks(2), weights=[1, -1]), "weight 1"),
        (lambda: gt.average(walks(2), weights=[0, 0]), "all weights"),
        (lambda: gt.average(walks(2), init=np.ones((4, 2))), "3 channels with 2"),
        (lambda: gt.average_by(gt.rowing_strokes(2), "cycel"), "did you mean 'cycle'"),
        (lambda: gt.distances(gt.Trajectories(walks(2, 2), units=["m", "deg"])), "different units"),
        (lambda: gt.align(np.arange(4e5), np.arange(4e5)), "passes the limit"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def _peak(call):
    call()
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_one_long_series_pads_no_others(method):
    data = walks(100, 1, 200, 200) + walks(1, 1, 100_000, 100_000)
    assert _peak(lambda: gt.average(data, method, max_iter=1))[1] < 20e6  # padded, the samples alone would be 40 MB


def test_long_series_need_little_memory():
    x, y = walks(2, 1, 50_000, 50_000)
    matrix, peak = _peak(lambda: gt.distances([x], [y]))
    assert peak < 30e6
    found, peak = _peak(lambda: gt.align(x, y))
    assert peak < 300e6  # two bits a cell would be 625 MB
    assert (
        found.distance
        == matrix[0, 0]
        == pytest.approx(np.linalg.norm(x[found.path[:, 0]] - y[found.path[:, 1]]), rel=1e-3)
    )


def test_a_huge_matrix_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"46,342 by 46,342 matrix needs 17\.2 GB"):
        gt.distances(np.zeros((46_342, 2, 1)), memory_limit="4GB")


@pytest.mark.parametrize("spread", [0.01, 0.05, 0.1])
@pytest.mark.parametrize("noise", [0, 1e-5])
def test_smooth_keeps_parallel_lines_straight(spread, noise):
    lines = [np.column_stack([np.linspace(0, 1, 200), np.full(200, side * spread)]) for side in (1, -1) * 5]
    nodes = gt.average(np.random.default_rng(0).normal(lines, noise), "smooth").nodes
    assert path_length(nodes) == pytest.approx(1, abs=0.05 if noise else 0.03)
    assert np.abs(nodes[:, 1]).max() <= spread / 10


def test_smooth_keeps_a_circle_round():
    nodes = gt.average([circle(150, radius) for radius in np.linspace(0.8, 1.2, 8)], "smooth", closed=True).nodes
    np.testing.assert_allclose(np.hypot(*nodes.T), 1, atol=0.03)


def test_smooth_beats_sot_on_running(recordings):
    for path in sorted((recordings / "running").glob("*.c3d")):
        data = gt.load(path, "R.Heel.Top", cut="auto")
        sot, smooth = (gt.average(data, method, closed=True) for method in ("sot", "smooth"))
        assert smooth.inertia <= sot.inertia
        assert turning(smooth.nodes, True)[0] <= turning(sot.nodes, True)[0]


def test_results_print_tabulate_and_plot():
    from matplotlib.figure import Figure

    data = gt.rowing_strokes(12)
    mean = gt.average(data, nodes=20, closed=True)
    results = [
        mean,
        gt.variance(data, mean),
        gt.align(data[0], data[1]),
        gt.normalise(data, mean),
        gt.OnlineSOT().add(data[0]),
        gt.run_sweep(data, nodes=10),
        gt.compare_clusterings(data, [2, 3], nodes=10, repeats=1),
    ]
    for result in results:
        ax = Figure().add_subplot()
        assert result.plot(ax=ax) is ax and ax.has_data() and ax.get_xlabel()
        assert (
            len(result.to_frame()) and repr(result).startswith(f"<{type(result).__name__}") and len(repr(result)) < 150
        )


def test_a_processor_with_no_wide_vectors_gives_the_same_bits(python, method):
    code = (
        f"import gputraj as gt; m = gt.average(gt.rowing_strokes(20), {method!r}, max_iter=3, band=0.3); "
        "print(m.nodes.tobytes().hex(), m.inertia)"
    )
    assert python(code) == python(code, NUMBA_CPU_NAME="generic")
