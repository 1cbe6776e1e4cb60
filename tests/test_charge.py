"""The charge for steps off the diagonal, on every backend and in every call that takes it."""

import itertools

import naive
import numpy as np
import pandas as pd
import pytest
from motions import walks

import gputraj as gt


@pytest.mark.parametrize("limits", [{"charge": 0.5}, {"charge": 2, "band": 0.3}], ids=str)
def test_costs_and_paths_agree_with_the_oracle_through_ties(backend, limits):
    series = [np.random.default_rng(n).integers(0, 3, (n, 1)) for n in (1, 2, 3, 4, 5, 8, 9, 17, 37)]
    matrix = gt.distances(series, series, backend=backend, **limits)
    for (i, x), (j, y) in itertools.product(enumerate(series), repeat=2):
        cost, path = naive.dtw(x, y, **limits)
        found = gt.align(x, y, backend=backend, **limits)
        assert found.path.tolist() == list(map(list, path))
        assert found.distance == matrix[i, j] == np.sqrt(cost)


def test_a_high_charge_leaves_the_euclidean_distance_in_any_unit():
    x, y = walks(2, 3, 30, 30)
    for gain in (1, 1e-9, 1e9):
        assert gt.distance(x * gain, y * gain, charge=1e4 * gain**2) == pytest.approx(np.linalg.norm(x - y) * gain)


def test_one_distance_is_that_of_the_matrix_at_any_length():
    for length in (20, 1100):
        x, y = walks(2, 2, length, length + 9)
        assert gt.distance(x, y, charge=0.3) == gt.distances([x], [y], charge=0.3)[0, 0] > gt.distance(x, y)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bits_on_the_gpu(cuda, dtype):
    options = {"charge": 0.37, "dtype": dtype}
    data = walks(40, 3, 5, 70)
    assert np.array_equal(*(gt.distances(data, backend=each, **options) for each in (cuda, "cpu")))
    first, second = (gt.KMeans(3, nodes=10, n_init=2, backend=each, **options).fit(data) for each in (cuda, "cpu"))
    assert np.array_equal(first.cluster_centers_, second.cluster_centers_)
    x, y = walks(2, 3, 1100, 1300)
    first, second = (gt.align(x, y, backend=each, **options) for each in (cuda, "cpu"))
    assert first.distance == second.distance
    assert np.array_equal(first.path, second.path)


def test_pruning_and_streaming_keep_the_nearest():
    data = walks(150)
    expected = gt.distances(data[:100], data[100:], charge=0.8)
    model = gt.KNeighborsClassifier(charge=0.8, memory_limit=40_000).fit(data[100:], np.arange(50) % 2)
    apart, rows = model.kneighbors(data[:100])
    assert np.array_equal(rows[:, 0], expected.argmin(axis=1))
    np.testing.assert_allclose(apart[:, 0], expected.min(axis=1), rtol=1e-6)


def _early_and_late():
    """Two classes that differ only in when their peak comes, which plain DTW cannot see."""
    labels = np.arange(24) % 2
    heights = np.random.default_rng(0).uniform(0.8, 1.2, 24)
    peaks = [np.exp(-(((np.arange(40) - 12 - 16 * label) / 2) ** 2))[:, None] for label in labels]
    return [peak * height for peak, height in zip(peaks, heights, strict=True)], labels


@pytest.mark.parametrize("kind", [gt.KMeans, gt.KMedoids, gt.AgglomerativeClustering])
def test_a_charge_lets_clusters_differ_by_timing(kind):
    data, labels = _early_and_late()
    assert len(set(kind(2, charge=0.05).fit_predict(data) ^ labels)) == 1
    assert len(set(kind(2, charge=0).fit_predict(data) ^ labels)) == 2


def test_a_charge_lets_classes_differ_by_timing():
    data, labels = _early_and_late()
    for model in (gt.KNeighborsClassifier(), gt.NearestCentroid(charge=0)):
        assert model.fit(data[:12], labels[:12]).score(data[12:], labels[12:]) < 1
        assert model.set_params(charge=0.05).fit(data[:12], labels[:12]).score(data[12:], labels[12:]) == 1
    assert gt.silhouette(data, labels, charge=0.05) > 0.7 > 0.2 > gt.silhouette(data, labels)


def test_the_cluster_command_takes_a_charge(command):
    data, labels = _early_and_late()
    gt.write_archive("a.zarr", gt.Trajectories(data, meta=pd.DataFrame({"when": labels})))
    command("cluster", "a.zarr", "-o", "out", "-k", "2", "--charge", "0.05", "--label", "when", "--repeats", "1")
    assert pd.read_csv("out/scores.csv")["ari"].tolist() == [1]


def test_a_charge_that_is_wrong_or_idle_is_refused():
    data = walks(4)
    matrix = gt.distances(data)
    for call, message in [
        (lambda: gt.distances(data, charge=-1), "charge must be a number of 0 or more"),
        (lambda: gt.distances(data, charge=1e40), "dwarfs"),
        (lambda: gt.distance(data[0], data[1], charge=1e40), "dwarfs"),
        (lambda: gt.NearestCentroid(charge=np.nan).fit(data, [0, 0, 1, 1]), "charge must be"),
        (lambda: gt.KMedoids(2, metric="precomputed", charge=1).fit(matrix), "charge has no effect"),
        (lambda: gt.silhouette(matrix, [0, 0, 1, 1], charge=1), "no effect"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
