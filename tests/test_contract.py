"""What every aligner must do. The `backend` fixture runs each test on each."""

import itertools

import naive
import numpy as np
import pytest
from motions import constant, same_bits, walks

import gputraj as gt

EDGES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129, 511, 513]


def test_known_distances_and_paths(backend):
    assert gt.align([0, 0], [3, 4], backend=backend).distance == 5
    found = gt.align([0, 1, 0], [1, 0, 1], backend=backend)
    assert found.distance**2 == pytest.approx(2)
    assert found.path.tolist() == [[0, 0], [0, 1], [1, 2], [2, 2]]
    assert found.backend == backend
    assert gt.align([0, 1, 2, 3], [0, 0, 1, 2], backend=backend).distance == 1
    assert gt.align([0, 1, 2, 3], [0, 0, 1, 2], band=0, backend=backend).distance ** 2 == pytest.approx(3)


@pytest.mark.parametrize(
    "limits",
    [{}, {"band": 0}, {"band": 0.2}, {"band": 0.5}, {"itakura": 1}, {"itakura": 2}, {"band": 0.3, "itakura": 1.5}],
)
def test_every_pair_of_short_lengths_in_every_band(backend, limits):
    # Small whole numbers give many ties, and costs that are exact.
    series = [np.random.default_rng(n).integers(0, 3, (n, 1)) for n in range(1, 13)]
    matrix = gt.distances(series, series, backend=backend, **limits)
    assert np.array_equal(matrix, matrix.T)
    for (i, x), (j, y) in itertools.product(enumerate(series), repeat=2):
        cost, path = naive.dtw(x, y, **limits)
        found = gt.align(x, y, backend=backend, **limits)
        assert found.path.tolist() == list(map(list, path))
        assert (
            found.distance
            == matrix[i, j]
            == np.sqrt(cost)
            == np.sqrt(((x[found.path[:, 0]] - y[found.path[:, 1]]) ** 2).sum())
        )


@pytest.mark.parametrize("length", [23, 24, 48, 50, 99, 104, 188])
def test_a_band_of_r_over_n_minus_one_allows_r_steps(backend, length):
    # Each spike lies one sample later than the one before, and costs nothing only if the band reaches it.
    spikes = np.eye(length)[1:-1, :, None]
    for steps in range(0, length - 3, 1 if length <= 50 else 13):
        band = steps / (length - 1)
        assert naive.allowed(1, 1 + steps, length, length, band)
        assert not naive.allowed(1, 2 + steps, length, length, band)
        within, beyond = gt.distances(spikes[:1], spikes[steps : steps + 2], band, backend=backend)[0]
        assert within == 0 < beyond


@pytest.mark.parametrize("place", ["one sample", "most samples", "one channel", "any channel"])
@pytest.mark.parametrize("placeholder", [-9999999, 9999999])
def test_a_placeholder_in_every_trajectory_blurs_nothing(backend, place, placeholder):
    data = walks(6, 3, 30, 40)
    for number, each in enumerate(data):
        where = {
            "one sample": np.s_[5],
            "most samples": np.s_[4:28],
            "one channel": np.s_[5, 0],
            "any channel": np.s_[5, number // 4],
        }
        each[where[place]] = placeholder
    expected = np.sqrt([[naive.dtw(x, y)[0] for y in data] for x in data])
    np.testing.assert_allclose(gt.distances(data, backend=backend), expected, rtol=1e-7)
    np.testing.assert_allclose(gt.distances(data[:1], data[1:], backend=backend), expected[:1, 1:], rtol=1e-7)
    assert gt.align(data[0], data[1], backend=backend).distance == pytest.approx(expected[0, 1], rel=1e-7)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-9)])
@pytest.mark.parametrize("channels", [1, 3, 13])
def test_distances_agree_with_the_oracle(backend, dtype, tolerance, channels):
    data, other = walks(20, channels, 1, 40), walks(3, channels, seed=1)
    expected = [[naive.dtw(x, y)[0] for y in other] for x in data]
    np.testing.assert_allclose(gt.distances(data, other, backend=backend, dtype=dtype) ** 2, expected, rtol=tolerance)


@pytest.mark.parametrize(
    "options",
    [
        {"radius": 0},
        {"radius": 1},
        {"radius": 2.5},
        {"radius": 40},
        {"radius": 2, "closed": True},
        {"radius": 9, "closed": True},
        {"neighbourhood": [1, 0.8, 0.1]},
        {"matching": "simplified"},
        {"step": 0.3},
        {"band": 0.15},
        {"itakura": 2},
    ],
    ids=str,
)
def test_sot_agrees_with_the_oracle(backend, options):
    data = [np.vstack([walk, walk[:1]]) for walk in walks(6, 3, 10, 30)]
    start, weights = naive.stretch(data[0], 12) + np.random.default_rng(0).normal(0, 0.1, (12, 3)), np.arange(1.0, 7)
    literal = {
        "profile" if name == "neighbourhood" else name: value for name, value in options.items() if name != "matching"
    }
    nodes, history = naive.sot(data, start, 3, weights, simplified="matching" in options, **literal)
    mean = gt.average(
        data, "sot", init=start, weights=weights, max_iter=3, tol=0, dtype="float64", backend=backend, **options
    )
    np.testing.assert_allclose(mean.nodes, nodes, atol=1e-9)
    np.testing.assert_allclose(mean.history, history, rtol=1e-9)
    limits = {name: options[name] for name in ("band", "itakura") if name in options}
    assert mean.inertia == pytest.approx(
        sum(w * naive.dtw(x, nodes, **limits)[0] for x, w in zip(data, weights, strict=True)), rel=1e-9
    )
    single = gt.average(
        data, "sot", init=start, weights=weights, max_iter=1, dtype="float32", backend=backend, **options
    )
    assert single.history[0] == pytest.approx(history[0], rel=1e-5)


def test_weights_count_as_repeats(backend, method):
    mean = gt.average([constant(0, 5), constant(4, 5)], method, nodes=5, weights=[3, 1], backend=backend)
    np.testing.assert_allclose(mean.nodes, 1)
    data = walks(4)
    weighted = gt.average(
        data, method, init=data[1], weights=[3, 1, 0, 2], max_iter=3, backend=backend, dtype="float64"
    )
    repeated = gt.average(
        [data[k] for k in (0, 0, 0, 1, 3, 3)], method, init=data[1], max_iter=3, backend=backend, dtype="float64"
    )
    np.testing.assert_allclose(weighted.nodes, repeated.nodes, atol=1e-9)


def test_whole_numbers_are_not_truncated(backend, method):
    mean = gt.average([[0] * 4, [1] * 4, [1] * 4], method, nodes=4, backend=backend)
    np.testing.assert_allclose(mean.nodes, 2 / 3)
    assert mean.converged


@pytest.mark.parametrize("method", ["elastic", "sot", "dba", "smooth", "linear"])
@pytest.mark.parametrize(
    ("data", "nodes"),
    [
        ([[1.0], [3.0]], 5),
        (walks(3, 1), 1),
        (walks(1, 1), 9),
        ([constant(7, 4)] * 3, 6),
        (walks(3, 1, 2, 4), 40),
        (walks(3, 1), 2),
    ],
)
def test_degenerate_input_gives_finite_means(backend, method, data, nodes):
    mean = gt.average(data, method, nodes, max_iter=5, backend=backend)
    assert mean.nodes.shape == (nodes, 1)
    assert np.isfinite(mean.nodes).all() and np.isfinite(mean.inertia)


@pytest.mark.parametrize(("shift", "gain"), [(5e6, 1), (0, 1e-12), (0, 1e12), (0, 2.0**-100), (0, 2.0**70)])
def test_place_and_unit_do_not_matter(backend, shift, gain, method):
    data = list(gt.rowing_strokes(8))
    moved = [each * gain + shift for each in data]
    np.testing.assert_allclose(
        gt.distances(moved, backend=backend) / gain, gt.distances(data, backend=backend), rtol=1e-5
    )
    mean, other = (gt.average(each, method, nodes=30, max_iter=10, backend=backend).nodes for each in (data, moved))
    exact = np.log2(gain) % 1 == 0 and not shift
    np.testing.assert_allclose((other - shift) / gain, mean, rtol=0, atol=0 if exact else 0.01 * np.ptp(mean))


def test_one_wild_trajectory_does_not_spoil_the_others(backend):
    data = walks(5)
    spoilt = gt.distances([*data, data[0] + 1e9], backend=backend)
    np.testing.assert_allclose(spoilt[:5, :5], gt.distances(data, backend=backend), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("band", [None, 0.1])
def test_bits_at_every_tile_and_warp_edge(cuda, dtype, band, method):
    data = [walks(1, 3, n, n, seed=n)[0] for n in EDGES]
    options = {"dtype": dtype, "band": band}
    assert np.array_equal(gt.distances(data, backend=cuda, **options), gt.distances(data, backend="cpu", **options))
    for nodes in (1, 16, 33, 65):
        same_bits(
            *(gt.average(data, method, nodes=nodes, max_iter=2, backend=each, **options) for each in (cuda, "cpu"))
        )


@pytest.mark.parametrize("channels", [1, 2, 6, 30, 60, 150, 300])
def test_bits_at_any_channel_count(cuda, channels, method):
    data = walks(35, channels, 5, 30)
    same_bits(*(gt.average(data, method, nodes=17, max_iter=2, backend=each) for each in (cuda, "cpu")))


@pytest.mark.parametrize("lengths", [(600, 70), (70, 600), (4200, 900), (900, 4200)])
def test_bits_of_long_pairs(cuda, lengths):
    x, y = (walks(1, 3, n, n, seed=n)[0] for n in lengths)
    for limits in ({}, {"band": 0}, {"band": 0.05}, {"itakura": 1.3}):
        first, second = (gt.align(x, y, backend=each, **limits) for each in (cuda, "cpu"))
        assert first.distance == second.distance and np.array_equal(first.path, second.path)


def test_bits_with_ties_and_tiny_values(cuda, method):
    random = np.random.default_rng(0)
    data = [random.integers(0, 2, (20, 3)) * random.choice([1e-30, 1e-22, 1e-12, 1], (20, 3)) for _ in range(40)]
    assert np.array_equal(*(gt.distances(data, backend=each, dtype="float32") for each in (cuda, "cpu")))
    same_bits(
        *(gt.average(data, method, nodes=20, max_iter=4, backend=each, dtype="float32") for each in (cuda, "cpu"))
    )


@pytest.mark.parametrize(
    "options",
    [
        {"method": "smooth"},
        {"method": "linear"},
        {"method": "sot", "trim": 0.2},
        {"radius": 3, "closed": True},
        {"trim": 0.2, "closed": True},
        {"align_on": "z", "itakura": 1.3},
        {"method": "sot", "align_on": ["y", "z"]},
    ],
    ids=str,
)
def test_bits_of_groups_variances_and_outliers(cuda, options):
    data, labels = [each[::8] for each in gt.rowing_strokes(18)], np.arange(18) % 3
    means = [gt.average_by(data, labels, nodes=15, max_iter=4, backend=each, **options) for each in (cuda, "cpu")]
    spreads = [gt.variance_by(data, means[1], labels, backend=each) for each in (cuda, "cpu")]
    for group in range(3):
        same_bits(means[0][group], means[1][group])
        assert spreads[0][group].to_frame().equals(spreads[1][group].to_frame())
    assert gt.outliers(data, means[1], by=labels, backend=cuda).equals(
        gt.outliers(data, means[1], by=labels, backend="cpu")
    )


def test_trimming_breaks_ties_and_weighs_alike(cuda):
    data = [walks(6, 2, 5, 30)[row % 6] for row in range(90)]
    options = {"trim": 0.3, "weights": 1.0 + np.arange(90) % 7, "nodes": 9, "starts": 1, "max_iter": 3}
    means = [gt.average_by(data, np.arange(90) // 40, backend=each, **options) for each in (cuda, "cpu")]
    for group in range(3):
        same_bits(means[0][group], means[1][group])


def test_bits_of_a_search(cuda):
    recordings = walks(3, 3, 40, 400)
    example = recordings[1][10:35]
    found, expected = (gt.find(recordings, example, top=8, backend=each) for each in (cuda, "cpu"))
    assert found.equals(expected)
    assert found.loc[0, ["trajectory", "start", "stop"]].tolist() == [1, 10, 35]


def test_bits_of_sweeps_and_clusters(cuda):
    data = walks(40, 3, 10, 25)
    tables = [
        gt.sweep(data, nodes=[5, 18], radii=[1, 2], bands=[None, 0.2], max_iter=3, backend=each)
        for each in (cuda, "cpu")
    ]
    assert tables[0].drop(columns=["seconds", "backend"]).equals(tables[1].drop(columns=["seconds", "backend"]))
    first, second = (gt.KMeans(3, nodes=10, n_init=2, backend=each).fit(data) for each in (cuda, "cpu"))
    assert np.array_equal(first.labels_, second.labels_) and np.array_equal(
        first.cluster_centers_, second.cluster_centers_
    )


@pytest.mark.parametrize("limit", [None, 60_000])
def test_bits_from_an_archive(backend, limit, tmp_path, method):
    data = walks(120)
    gt.write_archive(tmp_path / "a.zarr", data, chunk_samples=97)
    stored = gt.open_archive(tmp_path / "a.zarr")
    expected = gt.average(data, method, nodes=20, max_iter=3, backend="cpu", n_jobs=1)
    same_bits(gt.average(stored, method, nodes=20, max_iter=3, backend=backend, memory_limit=limit), expected)
