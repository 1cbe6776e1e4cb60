"""Scores of bodies with many markers, scores that owe nothing to their batch, and searches by DTW."""

import json

import numpy as np
import pandas as pd
import pytest
from motions import walks
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.transform import Rotation

import gputraj as gt
from gputraj.scoring.combining import polylines
from gputraj.scoring.outlines import Outlines
from gputraj.scoring.products import dots


def bodies(count=6, markers=4, axes=3):
    """(frames, markers, axes) arrays."""
    return [each.reshape(-1, markers, axes) for each in polylines(count, markers * axes, np.random.default_rng(3))]


def flat(arrays):
    return [each.reshape(len(each), -1) for each in arrays]


def as_one_point(arrays):
    """With names that tell of no markers."""
    return gt.Trajectories(flat(arrays), channels=[f"signal {k}" for k in range(arrays[0][0].size)])


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("axes", [2, 3])
def test_a_body_may_stand_anywhere_and_face_any_way(axes, closed):
    data = bodies(axes=axes)
    turn = Rotation.from_rotvec([0, 0, 2] if axes == 2 else [1, 2, 0.5]).as_matrix()[:axes, :axes]
    moved = [3 * each @ turn + [5, -7, 2][:axes] for each in data]
    change = gt.score_pairs(data[::-1], moved, closed) - gt.score_pairs(data[::-1], data, closed)
    assert change.drop(columns=["vector", "size"]).abs().max(axis=None) < 1e-6
    assert gt.search(data, moved, 1, closed=closed)["trajectory"].tolist() == list(range(6))


def test_one_marker_cannot_stand_in_for_another():
    data = bodies()
    swapped = [each[:, [1, 0, 3, 2]] for each in data]
    assert (gt.score_pairs(data, swapped)["procrustes"] < 0.9).all()
    np.testing.assert_allclose(gt.score_pairs(as_one_point(data), as_one_point(swapped))["procrustes"], 1)


def test_posture_counts():
    data = bodies()
    raised = [each + np.eye(4, 3) * 3 * each.std() for each in data]
    assert (gt.score_pairs(data, raised)["procrustes"] < 0.9).all()


def test_a_bodys_procrustes_score_is_that_of_its_cloud_of_points():
    data = gt.Trajectories(bodies())
    alone = Outlines.of(data, None, False, np)
    clouds = (alone.points * alone.radii[:, None, None] + alone.centres[..., None]).transpose(0, 2, 1).reshape(6, -1, 3)
    clouds -= clouds.mean(axis=1, keepdims=True)
    clouds /= np.linalg.norm(clouds, axis=(1, 2), keepdims=True)
    expected = [[orthogonal_procrustes(a, b)[1] for b in clouds] for a in clouds]
    np.testing.assert_allclose(gt.similarity(data, method="procrustes", mirror=True), expected, atol=1e-9)


def test_markers_are_found_by_name_or_in_threes():
    data = bodies()
    expected = gt.similarity(data)
    by_axis = flat([each.transpose(0, 2, 1) for each in data])
    names = [f"{marker}_{axis}" for axis in "xyz" for marker in ("hip", "knee", "heel", "toe")]
    assert np.array_equal(gt.similarity(flat(data)), expected)
    assert np.array_equal(gt.similarity(gt.Trajectories(by_axis, channels=names)), expected)


def test_a_bodys_scores_on_the_gpu(cuda):
    data = bodies(3)
    np.testing.assert_allclose(*(gt.score_pairs(data, data[::-1], backend=each) for each in (cuda, "cpu")), atol=1e-5)


def test_a_stack_of_format_1_keeps_the_scores_that_it_was_fitted_to(tmp_path):
    data = bodies(12)
    points = as_one_point(data)
    scores = gt.score_pairs(points, points[::-1], scorers=["procrustes", "turning"])
    fitted = gt.Stack().fit(scores, scores.sum(axis=1))
    (tmp_path / "old.json").write_text(json.dumps(fitted.to_dict() | {"gputraj_stack": 1}))
    gt.Stack.load(tmp_path / "old.json").save(tmp_path / "again.json")
    old = gt.Stack.load(tmp_path / "again.json")
    np.testing.assert_allclose(gt.similarity(data[::-1], data, old).diagonal(), fitted.predict(scores))
    with pytest.raises(ValueError, match="fit it again"):
        old.predict(gt.score_pairs(data, data[::-1]))


def test_a_new_stack_scores_bodies_as_it_was_fitted(tmp_path):
    data = bodies(12)
    scores = gt.score_pairs(data, data[::-1])
    gt.Stack().fit(scores, scores["procrustes"] + scores["turning"]).save(tmp_path / "stack.json")
    stack = gt.Stack.load(tmp_path / "stack.json")
    np.testing.assert_allclose(gt.similarity(data[::-1], data, stack).diagonal(), stack.predict(scores))


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 17, 3), (9, 33, 70)])
def test_dots_are_matrix_products(shape):
    rows, columns, terms = shape
    random = np.random.default_rng(0)
    a = random.normal(size=(rows, 1, 3, terms))
    for b in (random.normal(size=(1, columns, 2, terms)), random.normal(size=(rows, 1, columns, terms))):
        np.testing.assert_allclose(dots(a, b), a @ b.transpose(0, 1, 3, 2), atol=1e-12)


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("channels", [2, 3, 4, 6])
def test_no_bit_of_a_score_depends_on_threads_order_or_batch(channels, closed):
    random = np.random.default_rng(0)
    data = gt.Trajectories(polylines(37, channels, random))
    targets = data[:3]
    order = random.permutation(len(data))
    for name, paired in gt.score_pairs(targets[np.arange(37) % 3], data, closed).items():
        matrix = gt.similarity(data, targets, name, closed, n_jobs=1)
        shuffled = gt.similarity(data[order], targets[::-1], name, closed, n_jobs=3)
        assert np.array_equal(shuffled, matrix[order, ::-1]), name
        assert gt.similarity(data[20:21], targets[1:2], name, closed) == matrix[20, 1], name
        assert np.array_equal(paired, matrix[np.arange(37), np.arange(37) % 3]), name


def test_copies_tie_and_rank_by_their_rows():
    shape, target = polylines(2, 2, np.random.default_rng(0))
    found = gt.search([shape] * 45, [target], 45, n_jobs=2)
    assert found["score"].nunique() == 1
    assert found["trajectory"].tolist() == list(range(45))


@pytest.mark.parametrize("limits", [{}, {"band": 0.1, "charge": 0.5}], ids=str)
def test_a_search_by_dtw_finds_the_least_distances(limits):
    data = walks(40, 2)
    matrix = gt.distances(data, **limits)
    found = gt.search(data, data[:4], 3, "dtw", **limits)
    assert found["trajectory"].tolist() == matrix[:4].argsort(axis=1)[:, :3].ravel().tolist()
    np.testing.assert_allclose(found["distance"], np.sort(matrix[:4])[:, :3].ravel(), rtol=1e-5)
    others = gt.search(data, k=1, method="dtw", **limits)
    assert others["trajectory"].tolist() == matrix.argsort(axis=1)[:, 1].tolist()


def test_a_search_refuses_the_options_of_the_other_kind_of_method():
    for options in ({"method": "dtw", "mirror": True}, {"band": 0.1}):
        with pytest.raises(ValueError, match="no effect"):
            gt.search(walks(4, 2), **options)


def test_the_command_searches_bodies_by_dtw_and_by_score(command):
    data = bodies(3)
    gt.write_archive("a.zarr", gt.Trajectories([*data, data[1] + 0.01]))
    for method in ("dtw", "average"):
        command("similarity", "a.zarr", "-o", method, "--method", method, "--top", "1")
        assert pd.read_csv(f"{method}/matches.csv")["trajectory"][[1, 3]].tolist() == [3, 1]
    assert "--top" in command("similarity", "a.zarr", "-o", "out", "--method", "dtw", status=1).err
