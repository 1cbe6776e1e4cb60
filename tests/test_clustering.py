import pickle

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from motions import constant, families, walks
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import gputraj as gt
from gputraj.alignment.selection import Likely
from gputraj.alignment.warping import Warping
from gputraj.backends.engine import Engine
from gputraj.data.curves import path_length
from gputraj.data.groups import Groups
from gputraj.retrieval.pairwise import references_of

DATA, LABELS = families()
CLUSTERERS = [
    *(gt.KMeans(3, method) for method in ("elastic", "sot", "dba", "smooth", "linear")),
    gt.KMeans(3, "elastic", batch_size=12, max_iter=10),
    gt.KMeans(3, batch_size=12),
    gt.KMeans(3, init="random"),
    gt.KMeans(3, matching="simplified", band=0.3),
    gt.KMedoids(3),
    gt.KMedoids(3, sample_size=12),
    gt.KMedoids(3, metric="average"),
    gt.AgglomerativeClustering(3),
    gt.AgglomerativeClustering(3, linkage="ward", metric="procrustes"),
]


@pytest.mark.parametrize("model", CLUSTERERS, ids=repr)
def test_families_are_found(model, tmp_path):
    gt.write_archive(tmp_path / "a.zarr", DATA)
    fitted = pickle.loads(pickle.dumps(clone(model).fit(DATA)))
    assert adjusted_rand_score(LABELS, fitted.labels_) == 1
    assert np.array_equal(clone(model).fit_predict(gt.open_archive(tmp_path / "a.zarr")), fitted.labels_)
    if hasattr(fitted, "predict"):
        assert np.array_equal(fitted.predict(DATA), fitted.labels_)
        assert fitted.predict(DATA[5:6]) == fitted.labels_[5]


@pytest.mark.parametrize("kind", [gt.KMeans, gt.KMedoids])
def test_constants_of_unequal_length(kind):
    model = kind(3).fit([constant(value, n) for value in (0, 10, 20) for n in (3, 5, 8)])
    assert adjusted_rand_score(np.repeat(range(3), 3), model.labels_) == 1
    assert model.predict([constant(10, 13)]) == model.labels_[3]


def test_an_empty_cluster_is_reseeded():
    model = gt.KMeans(3, init=[constant(value, 4) for value in (0, 10, 1000)]).fit(
        [constant(value, 4) for value in (0, 1, 10, 11)]
    )
    assert len(set(model.labels_)) == 3


@pytest.mark.parametrize("clusters", [3, 8, 12])
@pytest.mark.parametrize("radius", [1, 3])
def test_clusters_fill_where_a_mean_costs_less_than_any_trajectory(clusters, radius):
    assert len(set(gt.KMeans(clusters, nodes=10, radius=radius).fit_predict(gt.rowing_strokes(24)))) == clusters


@pytest.mark.parametrize("seed", range(6))
def test_as_many_clusters_as_series_leave_no_inertia(seed):
    assert gt.KMeans(4, random_state=seed).fit([constant(value, 5) for value in (0, 1, 7, 100)]).inertia_ == 0


@pytest.mark.parametrize("kind", [gt.KMeans, gt.KMedoids])
def test_too_few_distinct_series(kind):
    with pytest.raises(ValueError, match="distinct"):
        kind(3).fit(walks(2) * 2)


@pytest.mark.parametrize("band", [None, 0.1])
@pytest.mark.parametrize("method", ["sot", "dba"])
def test_the_objective_never_rises_and_the_inertia_is_plain(method, band):
    data = walks(30)
    model = gt.KMeans(4, method, 20, band=band).fit(data)
    assert model.n_iter_ > 2 and (np.diff(model.history_) <= 1e-6 * model.history_[0]).all()
    costs = [
        naive.dtw(each, model.cluster_centers_[label], band=band)[0]
        for each, label in zip(data, model.labels_, strict=True)
    ]
    assert model.inertia_ == pytest.approx(sum(costs), rel=1e-5) == -model.score(data)


def test_weights_count_as_repeats():
    weights, start = np.arange(36) % 3 + 1, DATA[:3]
    weighted = gt.KMeans(3, init=start, dtype="float64").fit(DATA, sample_weight=weights)
    repeated = gt.KMeans(3, init=start, dtype="float64").fit([DATA[k] for k in np.repeat(range(36), weights)])
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-9)


def test_silhouette_and_medoids():
    assert gt.silhouette([[0, 0], [0, 0, 0], [5, 5], [5, 5, 5, 5]], [0, 0, 1, 1]) == 1
    assert gt.medoids([constant(value, 3) for value in (0, 1, 5, 9, 20, 21)], [0, 0, 0, 1, 1, 1]) == {0: 1, 1: 4}


def test_precomputed_distances():
    matrix = gt.distances(DATA)
    for kind in (gt.KMedoids, gt.AgglomerativeClustering):
        assert np.array_equal(kind(3, metric="precomputed").fit_predict(matrix), kind(3).fit_predict(DATA))


def test_the_right_number_of_clusters_is_best():
    found = gt.compare_clusterings(DATA, range(2, 6), truth=LABELS)
    assert found.best == 3 and found.table.set_index("k").loc[3, ["ari", "nmi", "stability"]].tolist() == pytest.approx(
        [1, 1, 1]
    )


@pytest.mark.parametrize("form", [list, gt.Trajectories])
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (gt.NearestCentroid(nodes=20), {"method": ["elastic", "sot", "dba"]}),
        (gt.KNeighborsClassifier(), {"n_neighbors": [1, 3], "weights": ["distance"]}),
    ],
)
def test_classifiers_in_a_pipeline_and_a_search(model, grid, form):
    pipeline, names = make_pipeline(FunctionTransformer(), model), np.array(["one", "two", "three"])[LABELS]
    search = GridSearchCV(
        pipeline,
        {f"{pipeline.steps[1][0]}__{name}": values for name, values in grid.items()},
        cv=3,
        error_score="raise",
    )
    assert search.fit(form(DATA), names).best_score_ == 1
    assert pickle.loads(pickle.dumps(search)).predict(DATA[:3]).tolist() == ["one", "two", "three"]


def test_k_means_in_a_search():
    assert GridSearchCV(gt.KMeans(), {"n_clusters": [1, 3]}, cv=2, error_score="raise").fit(DATA).best_params_ == {
        "n_clusters": 3
    }


@pytest.mark.parametrize("band", [None, 0.1])
@pytest.mark.parametrize("count", [1, 4])
def test_neighbours_are_those_of_the_matrix(band, count):
    known, new = walks(300, 2, 2, 90), walks(70, 2, seed=1)
    apart, rows = (
        gt.KNeighborsClassifier(count, band=band, dtype="float64").fit(known, np.arange(300) % 2).kneighbors(new)
    )
    matrix = gt.distances(new, known, band, dtype="float64")
    assert np.array_equal(rows, matrix.argsort(axis=1)[:, :count])
    np.testing.assert_allclose(apart, np.sort(matrix)[:, :count])


@pytest.mark.parametrize(
    ("name", "error"), [("GunPoint", 0.0933), ("ECG200", 0.23), ("ItalyPowerDemand", 0.0496), ("Trace", 0)]
)
def test_published_nearest_neighbour_errors(recordings, name, error):
    train, test = (gt.load(recordings / "ucr" / name / f"{name}_{part}.tsv") for part in ("TRAIN", "TEST"))
    assert round(1 - gt.KNeighborsClassifier().fit(train, "label").score(test, test.meta["label"]), 4) == error


def test_each_row_of_a_sweep_is_the_mean_that_it_names():
    data = gt.Trajectories(DATA, {"label": LABELS})
    table = gt.sweep(
        data,
        methods=["elastic", "sot", "dba", "smooth", "linear"],
        nodes=[10, 25],
        radii=[1, 3],
        seeds=[0, 1],
        by="label",
    )
    assert len(table) == 3 * 6 * 2 * 2
    for row in table[::7].itertuples():
        mean = gt.average_by(data, "label", row.method, row.nodes, row.radius, seed=row.seed)[row.label]
        usual = np.median([path_length(each) for each in data.select(label=row.label)])
        assert (row.inertia, row.iterations) == (mean.inertia, len(mean.history))
        assert row.length_ratio == pytest.approx(path_length(mean.nodes) / usual)


def test_held_out_inertia_shows_overfitting():
    row = gt.sweep(walks(20, 6), "dba", 150).iloc[0]
    assert row["heldout_inertia"] > 1.1 * row["inertia"]


@given(
    st.integers(0, 9999),
    st.integers(1, 60),
    st.sampled_from([None, 0, 0.2]),
    st.sampled_from(["float32", "float64"]),
    st.booleans(),
)
def test_giving_up_early_changes_no_label_and_no_cost(seed, longest, band, dtype, guessed):
    random = np.random.default_rng(seed)
    data, curves = (gt.Trajectories([each.round() for each in walks(n, 2, 1, longest, seed + n)]) for n in (70, 12))
    aligner, rows = Engine("cpu", dtype).aligner(data, 1, [curves]), np.arange(70)
    references = references_of(aligner, curves, Warping(band, None))
    costs = aligner.match(aligner.assign(rows, copies=12)).costs(references).reshape(70, 2, 6)
    guesses = np.where(random.random((70, 2)) < 0.8, costs.argmin(axis=2), 5) if guessed else None
    likely = Likely(guesses, costs.min(axis=2) * random.uniform(0.5, 2, (70, 2)) if guessed else None)
    chosen = aligner.select(Groups(rows, 0 * rows, np.ones(70), 1)).nearest(references, 2, lambda: likely)
    labels, least = chosen.groups.labels.reshape(70, 2) % 6, chosen.paid.reshape(70, 2)
    assert np.array_equal(labels, costs.argmin(axis=2)) and np.array_equal(least, costs.min(axis=2))


def many_short_series(count):
    """Three shapes, of which the last is rare."""
    random = np.random.default_rng(4)
    labels = random.choice(3, count, p=[0.6, 0.38, 0.02])
    phase = np.linspace(0, 2 * np.pi, 24)
    shapes = np.array([np.sin(phase), np.cos(phase), -np.sin(phase)])
    return shapes[labels] + random.normal(0, 0.05, (count, len(phase))), labels


def test_large_data_is_left_with_few_passes():
    data, labels = many_short_series(20_000)
    model = gt.KMeans(3).fit(data)
    assert adjusted_rand_score(labels, model.labels_) == 1
    assert model.converged_ and model.n_iter_ <= 3


def test_seeds_are_compared_on_a_sample_and_the_best_is_fitted_to_all(tmp_path):
    data, labels = many_short_series(6000)
    found = gt.compare_clusterings(data, [2, 3], truth=labels, checkpoint=tmp_path / "state")
    model = found.models[3]
    assert found.table.set_index("k").loc[3, ["stability", "ari"]].tolist() == [1, 1]
    assert np.array_equal(model.predict(data), model.labels_)
    assert model.inertia_ == pytest.approx(gt.KMeans(3).fit(data).inertia_, rel=1e-3)


@pytest.mark.parametrize("other", [{"random_state": 50}, {"repeats": 1}])
def test_a_comparison_never_resumes_from_other_seeds(tmp_path, monkeypatch, other):
    monkeypatch.setattr("gputraj.io.checkpoint.SECONDS_BETWEEN_SAVES", 0)
    data = many_short_series(5000)[0]
    gt.compare_clusterings(data, 5, checkpoint=tmp_path / "state", **other)
    resumed = gt.compare_clusterings(data, 5, checkpoint=tmp_path / "state")
    assert resumed.table.equals(gt.compare_clusterings(data, 5).table)
