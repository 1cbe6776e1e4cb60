"""Stacks, ensembles, medoids and classifiers, on cases small enough to work out on paper."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from motions import constant, walks

import gputraj as gt
from gputraj.scoring import combining


def levels(*values):
    """Series of one sample, so that a DTW distance is a plain difference."""
    return [constant(value, 1) for value in values]


def noise(rows, columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("c")


def test_cross_validation_finds_nothing_in_noise():
    """With nearly a column for each pair, a stack that had seen its test pairs would correlate at over 0.8."""
    scores = noise(60, 45)
    ratings = np.random.default_rng(1).normal(size=60)
    assert np.corrcoef(gt.Stack("stack").fit(scores, ratings).predict(scores), ratings)[0, 1] > 0.8
    assert gt.Stack.cross_validate(scores, ratings, folds=4)["stack"] < 0.3


@pytest.mark.parametrize("ends", [[0], [0, 1]])
def test_no_item_of_a_test_pair_is_trained_on(monkeypatch, ends):
    items = np.array(list(combinations(range(9), 2)))[:, ends]
    tested = []
    fit = gt.Stack.fit
    predict = gt.Stack.predict

    def watched_fit(stack, scores, ratings):
        stack.seen = set(items[scores.index].ravel())
        return fit(stack, scores, ratings)

    def watched_predict(stack, scores):
        assert stack.seen.isdisjoint(items[scores.index].ravel())
        tested.extend(scores.index)
        return predict(stack, scores)

    monkeypatch.setattr(gt.Stack, "fit", watched_fit)
    monkeypatch.setattr(gt.Stack, "predict", watched_predict)
    gt.Stack.cross_validate(noise(len(items), 2), np.arange(len(items)), items, folds=4)
    assert np.bincount(tested).tolist() == [3] * len(items)  # once by each kind of stack


def test_a_stack_predicts_in_the_ratings_units_whatever_the_scores_units():
    scores = noise(50, 2) * [100, 0.01] + [7, -3]
    ratings = 4 + 0.03 * scores["c0"] + 100 * scores["c1"]
    stack = gt.Stack().fit(scores, ratings)
    np.testing.assert_allclose(stack.predict(scores[["c1", "c0"]]), ratings)
    shares = scores.std().to_numpy() * [0.03, 100]
    np.testing.assert_allclose(stack.weights_, shares / shares.sum())


def test_a_stack_keeps_the_mirror_that_it_was_fitted_with():
    shapes = combining.polylines(12, 2, np.random.default_rng(0))
    scores = gt.score_pairs(shapes, shapes[::-1], scorers="procrustes", mirror=True)
    stack = gt.Stack().fit(scores, scores["procrustes"])
    mirrored = [each * [-1, 1] for each in shapes]
    np.testing.assert_allclose(gt.similarity(mirrored, shapes, stack), gt.similarity(shapes, shapes, stack), atol=1e-6)


@pytest.mark.parametrize("closed", [False, True])
def test_each_family_of_scorers_has_its_share_of_an_average(closed):
    shares = {"hu": 0.1, "aspect": 0.1, "fourier": 0.1, "procrustes": 0.25, "vector": 0.25, "bends": 0.2}
    calibration = combining.stored_calibration()["closed planar" if closed else "open planar"]
    shapes = combining.polylines(5, 2, np.random.default_rng(0))
    expected = 0
    for name, share in shares.items():
        shortfall = gt.scorers().loc[name, "best"] - gt.similarity(shapes, method=name, closed=closed)
        mean, sd = calibration[name]
        expected += share * (-np.sqrt(np.maximum(shortfall, 0) + 1e-4) - mean) / sd
    np.testing.assert_allclose(gt.similarity(shapes, method=list(shares), closed=closed), expected, atol=1e-9)


def test_medoids_minimise_the_plain_sum_of_distances():
    model = gt.KMedoids(2).fit(levels(0, 1, 5, 100, 102, 109))
    assert model.medoid_indices_.tolist() == [1, 4]
    assert model.inertia_ == 1 + 4 + 2 + 7
    assert model.score(levels(4, 90)) == -(3 + 12)


def test_of_several_samples_the_best_medoids_are_kept():
    """About one sample of four in four misses the small group, and its medoids then cost some 300."""
    data = levels(*range(9), 100, 101, 102)
    inertias = [gt.KMedoids(2, sample_size=4, random_state=seed).fit(data).inertia_ for seed in range(12)]
    assert max(inertias) < 100


@pytest.mark.parametrize("limit", [{"band": 0.05}, {"itakura": 1.2}])
def test_limits_on_the_warp_reach_the_distances(limit):
    data = walks(8, 2, 30, 30)
    matrix = gt.distances(data, **limit)
    assert not np.allclose(matrix, gt.distances(data))
    model = gt.KMedoids(2, **limit).fit(data)
    np.testing.assert_allclose(model.transform(data), matrix[:, model.medoid_indices_], rtol=1e-5)


@pytest.mark.parametrize(("linkage", "height"), [("single", 4), ("average", 4.5), ("complete", 5)])
def test_linkages(linkage, height):
    model = gt.AgglomerativeClustering(2, linkage=linkage).fit(levels(0, 1, 5))
    assert model.linkage_[:, 2].tolist() == [1, height]
    assert model.labels_[0] == model.labels_[1] != model.labels_[2]


def test_votes_are_in_inverse_proportion_to_distance():
    known = levels(1, 4, 8)
    labels = ["near", "far", "far"]
    weighted = gt.KNeighborsClassifier(3, weights="distance").fit(known, labels)
    np.testing.assert_allclose(weighted.predict_proba(levels(0, 4)), [[3 / 11, 8 / 11], [1, 0]])
    assert weighted.predict(levels(0)).tolist() == ["near"]
    uniform = gt.KNeighborsClassifier(3).fit(known, labels)
    np.testing.assert_allclose(uniform.predict_proba(levels(0)), [[2 / 3, 1 / 3]])


def test_centroids_are_weighted_means():
    data = [constant(value, 4) for value in (0, 4, 10)]
    model = gt.NearestCentroid("dba", 4).fit(data, ["low", "low", "high"], sample_weight=[3, 1, 1])
    np.testing.assert_allclose(model.centroids_[:, :, 0], [[10] * 4, [1] * 4], atol=1e-5)


def test_the_nearest_centroid_is_sought_within_the_band():
    early = [0, 5, 0, 0, 0, 0]
    late = [0, 0, 0, 0, 4, 0]
    tall_and_late = [0, 0, 0, 0, 5, 0]
    for band, expected in ((None, "early"), (0, "late")):
        model = gt.NearestCentroid("linear", 6, band=band).fit([early, late], ["early", "late"])
        assert model.predict([tall_and_late]).tolist() == [expected]
