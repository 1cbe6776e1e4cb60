"""Settings that the estimators take from the data, other metrics, a few queries at a time, and clustering people."""

import pickle

import numpy as np
import pandas as pd
import pytest
from motions import constant, families, walks
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import gputraj as gt
from gputraj.learning.quality import best_k

DATA, LABELS = families()


def peaks(differ_in, seed):
    """Two classes of a peak that differ in its "time" or its "height", while the other of the two varies at random."""
    random = np.random.default_rng(seed)
    labels = np.arange(32) % 2
    if differ_in == "time":
        times = 20 + 6 * labels + random.normal(0, 0.5, 32)
        heights = random.uniform(0.9, 1.1, 32)
    else:
        times = random.uniform(10, 50, 32)
        heights = 1 + 0.3 * labels
    series = heights[:, None] * np.exp(-(((np.arange(60) - times[:, None]) / 3) ** 2))
    return series[..., None], labels


@pytest.mark.parametrize(
    "model",
    [
        gt.NearestCentroid(),
        gt.NearestCentroid(band="auto"),
        gt.KNeighborsClassifier(charge="auto"),
        gt.KNeighborsClassifier(3, band="auto"),
    ],
    ids=repr,
)
def test_cross_validation_restrains_the_warp_only_where_timing_tells(model):
    by_time = clone(model).fit(*peaks("time", 0))
    by_height = clone(model).fit(*peaks("height", 0))
    assert by_time.score(*peaks("time", 1)) == by_height.score(*peaks("height", 1)) == 1
    assert by_time.charge_ > 0 or by_time.band_ <= 0.05
    assert (by_height.charge_, by_height.band_) == (0, None)


def test_a_charge_from_the_data_follows_its_unit():
    series, labels = peaks("time", 0)
    for model in (gt.NearestCentroid(), gt.KMeans(2)):
        charge = model.fit(series, labels).charge_
        assert model.fit(1000 * series + 7, labels).charge_ == pytest.approx(1e6 * charge)


def test_classes_of_one_member_are_still_learnt():
    series, labels = peaks("time", 0)
    labels[0] = 2
    series[0] += 5
    for model in (gt.NearestCentroid(), gt.KNeighborsClassifier(charge="auto")):
        assert model.fit(series, labels).score(series, labels) == 1
        assert model.fit(series[:3], labels[:3]).charge_ == 0


@pytest.mark.parametrize("length", [20, 300])
def test_centres_have_as_many_nodes_as_the_data_has_samples(length):
    data = walks(6, 1, length, length)
    assert gt.KMeans(2, n_init=1).fit(data).cluster_centers_.shape[1] == length
    assert gt.NearestCentroid().fit(data, [0, 1] * 3).centroids_.shape[1] == length


def test_a_named_method_gives_the_means_of_average():
    means = gt.average_by(DATA, LABELS, "sot", 20)
    assert np.array_equal(gt.NearestCentroid("sot", 20).fit(DATA, LABELS).centroids_, [m.nodes for m in means.values()])
    assert gt.KMeans(3, "dba").fit(DATA).charge_ == 0


def test_k_means_sees_timing_but_reports_plain_distances():
    series, labels = peaks("time", 0)
    model = gt.KMeans(2).fit(series)
    apart = gt.distances(series, model.cluster_centers_)
    assert adjusted_rand_score(labels, model.labels_) == 1
    np.testing.assert_allclose(model.transform(series), apart, rtol=1e-4)
    assert model.inertia_ == pytest.approx((apart[np.arange(32), model.labels_] ** 2).sum(), rel=1e-4)


def test_a_saved_model_keeps_the_charge_that_it_chose(tmp_path):
    series, labels = peaks("time", 0)
    for model in (gt.NearestCentroid(), gt.KMeans(2)):
        model.fit(series, labels).save(tmp_path / "model.npz")
        restored = gt.restore(tmp_path / "model.npz")
        assert restored.charge_ == model.charge_ > 0
        assert np.array_equal(restored.predict(series), model.predict(series))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (gt.NearestCentroid(band="auto", charge="auto"), "only one"),
        (gt.NearestCentroid(band="best"), "auto"),
        (gt.KMeans(2, charge="best"), "auto"),
        (gt.KNeighborsClassifier(metric="procrustes", charge="auto"), "no effect"),
        (gt.KNeighborsClassifier(metric="nothing"), "must be one of"),
        (gt.NearestCentroid(random_state="seed"), "random_state"),
    ],
    ids=str,
)
def test_a_setting_that_makes_no_sense_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(DATA, LABELS)


def test_one_odd_trajectory_does_not_leave_the_rest_as_one_cluster():
    levels = [*np.linspace(0, 1, 20), *np.linspace(4, 5, 20), 12]
    labels = gt.AgglomerativeClustering(2).fit_predict([constant(level, 1) for level in levels])
    assert adjusted_rand_score(np.repeat([0, 1], 20), labels[:40]) == 1


@pytest.mark.parametrize(
    ("silhouettes", "stabilities", "best"),
    [
        ([0.9, 0.2, 0.3], [0.5, 0.9, 0.9], 4),
        ([0.31, 0.3, 0.2], [0.85, 1, 1], 3),
        ([0.4, 0.3, 0.3], [0.3, 0.7, 0.5], 3),
        ([np.nan, 0.2, 0.3], [1, 0.7, 0.7], 4),
        ([0.2, 0.4, 0.3], [np.nan] * 3, 3),
    ],
)
def test_the_best_k_is_a_stable_one(silhouettes, stabilities, best):
    assert best_k(pd.DataFrame({"k": [2, 3, 4], "silhouette": silhouettes, "stability": stabilities})) == best


def runners():
    """Two styles of four people each. One person has far more cycles than the rest, and is a little unlike them."""
    random = np.random.default_rng(0)
    wave = np.sin(np.linspace(0, 2 * np.pi, 20))
    people = np.repeat(range(8), [40, 2, 2, 2, 2, 2, 2, 2])
    sizes = np.array([0.4, 1, 1.01, 1.02, 2, 2.01, 2.02, 2.03])[people]
    meta = {"subject": people, "style": people // 4, "shoe": np.arange(len(people)) % 2}
    return gt.Trajectories([size * wave + random.normal(0, 0.01, 20) for size in sizes], meta)


def test_people_are_clustered_by_their_means():
    found = gt.compare_clusterings(runners(), 2, subject="subject", truth="style")
    assert found.table["ari"].tolist() == [1]
    assert list(found.people.meta) == ["subject", "style", "trajectories"]
    assert found.people.meta["trajectories"].tolist() == [40, 2, 2, 2, 2, 2, 2, 2]
    with pytest.raises(ValueError, match="subject 0 has several"):
        gt.compare_clusterings(runners(), 2, subject="subject", truth="shoe")
    with pytest.raises(ValueError, match="number of people, 8"):
        gt.compare_clusterings(runners(), 9, subject="subject")


def test_the_command_says_when_a_cluster_is_one_person(command, tmp_path):
    gt.write_archive("a.zarr", runners())
    assert "add --subject subject" in " ".join(command("cluster", "a.zarr", "-o", "cycles", "-k", "3").out.split())
    assert sorted(pd.read_csv("cycles/clusters.csv")["people"]) == [1, 3, 4]
    command("cluster", "a.zarr", "-o", "people", "--subject", "subject", "--repeats", "1")
    labels = pd.read_csv("people/labels.csv")
    assert labels["subject"].tolist() == list(range(8))
    assert adjusted_rand_score(labels["style"], labels["k2"]) == 1


@pytest.mark.parametrize("make", [int, np.int64, np.random.RandomState, np.random.default_rng, lambda _: None])
def test_every_kind_of_random_state_is_taken(make):
    for model in (gt.KMeans(3, nodes=10), gt.KMedoids(3), gt.NearestCentroid(nodes=10), gt.NearestCentroid("dba", 10)):
        model.set_params(random_state=make(1)).fit(DATA, LABELS)
        assert adjusted_rand_score(LABELS, model.predict(DATA)) == 1
    assert gt.compare_clusterings(DATA, 3, truth=LABELS, nodes=10, random_state=make(1)).table["ari"][0] == 1


def test_estimators_know_their_channels_and_score_by_column():
    data = gt.Trajectories(DATA, {"label": LABELS, "wrong": (LABELS + (LABELS == 0)), "weight": 1.0 + (LABELS == 0)})
    for model in (gt.KMeans(3), gt.KMedoids(3), gt.AgglomerativeClustering(3), gt.Preparer()):
        assert model.fit(data).n_features_in_ == len(data.channels)
    for model in (gt.NearestCentroid(), gt.KNeighborsClassifier()):
        assert model.fit(data, "label").n_features_in_ == len(data.channels)
        assert model.score(data, "label") == 1
        assert model.score(data, "wrong", "weight") == 0.5


@pytest.mark.parametrize("metric", ["procrustes", "average"])
def test_neighbours_by_a_score_are_its_best(metric):
    known = walks(20, 2)
    turned = [3 * each[:, ::-1] + 9 for each in known[:5]]
    model = gt.KNeighborsClassifier(3, metric=metric, metric_params={"mirror": True}).fit(known, np.arange(20) % 4)
    apart, rows = model.kneighbors(turned)
    scores = gt.similarity(known, turned, metric, mirror=True).T
    assert np.array_equal(rows, np.argsort(-scores, axis=1)[:, :3])
    np.testing.assert_allclose(apart, scores.max(axis=1, keepdims=True) + np.sort(-scores)[:, :3], atol=1e-6)


def test_neighbours_from_precomputed_distances():
    new = walks(4, 2)
    model = gt.KNeighborsClassifier(3, metric="precomputed").fit(gt.distances(DATA), LABELS)
    expected = gt.KNeighborsClassifier(3).fit(DATA, LABELS).kneighbors(new)[1]
    assert np.array_equal(model.kneighbors(gt.distances(new, DATA))[1], expected)


@pytest.mark.parametrize("options", [{}, {"band": 0.1, "charge": 1}, {"memory_limit": 20_000}], ids=str)
@pytest.mark.parametrize("count", [1, 5])
def test_a_few_queries_get_the_answers_of_many(backend, options, count):
    known = [each.round() for each in walks(60, 2, 1, 40)] * 2  # every example ties with its copy
    queries = [each.round() for each in walks(20, 2, 1, 40, seed=1)]
    model = gt.KNeighborsClassifier(count, backend=backend, **options).fit(known, np.arange(120) % 2)
    apart, rows = model.kneighbors(queries)
    for some in (slice(0, 1), slice(1, 5), slice(5, 6)):
        assert all(map(np.array_equal, model.kneighbors(queries[some]), (apart[some], rows[some])))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).kneighbors(queries[:1])[1], rows[:1])


@pytest.mark.parametrize("offset", [1e6, 1e13])
def test_a_query_far_from_the_examples_gets_its_true_distance(offset):
    known = walks(40, 1)
    model = gt.KNeighborsClassifier().fit(known, np.arange(40) % 2)
    model.kneighbors(known[:1])
    far = [known[0] + offset]
    assert model.kneighbors(far)[0][0, 0] == pytest.approx(gt.distances(far, known, dtype="float64").min(), rel=1e-9)
