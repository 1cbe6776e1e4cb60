import json

import naive
import numpy as np
import pandas as pd
import pytest
from motions import circle
from scipy.spatial.transform import Rotation
from similarity_experiments import distortion_curves, recognition

import gputraj as gt
from gputraj.scoring import combining
from gputraj.scoring.outlines import POINTS, Outlines
from gputraj.scoring.scorers import MIRRORING, SCORERS
from gputraj.scoring.sequences import Setting, superpose

TABLE = gt.scorers()


def shapes(channels=2, count=12, seed=5):
    return combining.polylines(count, channels, np.random.default_rng(seed))


def turn(shape, k):
    if shape.shape[1] == 2:
        return shape @ Rotation.from_rotvec([0, 0, 0.7 + k]).as_matrix()[:2, :2]
    return shape @ Rotation.random(random_state=k).as_matrix()


CHANGES = {
    "shift": lambda shape, k: shape + 3.0 * (k + 1),
    "scale": lambda shape, k: shape * 10.0 ** (k - 5.5),
    "rotation": turn,
    "mirror": lambda shape, k: shape * np.r_[-1, np.ones(shape.shape[1] - 1)],
    "direction": lambda shape, k: shape[::-1],
}


@pytest.mark.parametrize("channels", [2, 3])
@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_each_scorer_ignores_what_it_says_and_nothing_else(change, closed, channels):
    targets = [shape for shape in shapes(channels, 16) if len(shape) > 3]
    for responses in (targets, targets[1:] + targets[:1]):
        changed = [CHANGES[change](shape, k) for k, shape in enumerate(responses)]
        moved = (gt.score_pairs(targets, changed, closed) - gt.score_pairs(targets, responses, closed)).abs().max()
        for name, distance in moved.items():
            if TABLE.loc[name, change] or (closed and change == "direction"):
                assert distance < (1e-6 if SCORERS[name].exact else 0.02), name
            elif responses is targets:
                assert distance > 0.02, name


def test_a_mirror_is_ignored_when_asked():
    for channels in (2, 3, 4):
        targets = shapes(channels)
        scores = gt.score_pairs(
            targets,
            [CHANGES["mirror"](shape, 0) for shape in targets],
            scorers=[name for name in MIRRORING if channels == 2 or not SCORERS[name].planar],
            mirror=True,
        )
        np.testing.assert_allclose(scores, 1, atol=1e-6)


@pytest.mark.parametrize("closed", [False, True])
def test_start_and_sampling_do_not_matter(closed):
    targets = shapes()
    random = np.random.default_rng(0)
    responses = shapes(seed=6)
    changed = []
    for shape in responses:
        path = np.vstack([shape, shape[:1]]) if closed else shape
        times = np.union1d(range(len(path)), random.uniform(0, len(path) - 1, 60))
        dense = np.column_stack([np.interp(times, range(len(path)), column) for column in path.T])
        changed.append(np.roll(dense[:-1], 17, axis=0) if closed else dense)
    moved = gt.score_pairs(targets, changed, closed) - gt.score_pairs(targets, responses, closed)
    assert moved.abs().max(axis=None) < 0.02


@pytest.mark.parametrize("channels", [2, 3])
@pytest.mark.parametrize("closed", [False, True])
def test_degenerate_paths_score_finitely(closed, channels):
    line = np.linspace([0, 0], [1, 2], 9)
    paths = [
        np.pad(path, ((0, 0), (0, channels - 2)))
        for path in (line, line[[0, -1]], circle(50), np.repeat(line, 3, axis=0), line[[0, 8, 0]])
    ]
    assert np.isfinite(gt.score_pairs(paths * 5, [path for path in paths for _ in range(5)], closed)).all(axis=None)
    with pytest.raises(ValueError, match="single point"):
        gt.similarity([np.ones((4, channels))], paths)


@pytest.mark.parametrize("closed", [False, True])
def test_a_score_does_not_depend_on_its_batch(closed):
    data = shapes(count=300)
    targets = shapes(count=3, seed=1)
    matrix = gt.similarity(data, targets, closed=closed)
    assert gt.similarity(data[270:271], targets[1:2], closed=closed)[0, 0] == pytest.approx(matrix[270, 1], abs=1e-9)
    for name, column in gt.score_pairs(targets[:1], data[:5], closed).items():
        np.testing.assert_allclose(gt.similarity(data[:5], targets, name, closed)[:, 0], column, atol=1e-9)


@pytest.mark.parametrize("channels", [2, 3, 5])
def test_procrustes_agrees_with_scipy(channels):
    from scipy.spatial import procrustes

    data = gt.Trajectories(shapes(channels))
    points = Outlines.of(data, None, False, np).points
    expected = [[np.sqrt(1 - procrustes(a.T, b.T)[2]) for b in points] for a in points]
    np.testing.assert_allclose(gt.similarity(data, method="procrustes", mirror=True), expected, atol=1e-6)


@pytest.mark.parametrize("channels", [2, 3, 4])
@pytest.mark.parametrize("closed", [False, True])
def test_the_gpu_path_agrees(cuda, closed, channels):
    targets = shapes(channels, 3)
    responses = shapes(channels, 3, seed=1)
    np.testing.assert_allclose(
        *(gt.score_pairs(targets, responses, closed, backend=each) for each in (cuda, "cpu")), atol=1e-5
    )
    np.testing.assert_allclose(
        *(gt.similarity(targets, responses, closed=closed, backend=each) for each in (cuda, "cpu")), atol=1e-4
    )


@pytest.mark.parametrize("closed", [False, True])
def test_warped_scores_agree_with_a_plain_dtw(closed):
    data = gt.Trajectories(shapes(count=4))
    points = Outlines.of(data, None, closed, np).points
    turned = superpose(points[:, None], points[None], Setting(np, "cpu", closed, mirror=False))
    costs = [[naive.dtw(turned[i, j].T, points[j].T)[0] for j in range(4)] for i in range(4)]
    expected = 1 - np.array(costs) / (2 * POINTS)
    np.testing.assert_allclose(gt.similarity(data, method="procrustes_dtw", closed=closed), expected, atol=1e-9)


NO_EFFECT = {
    "cannot change procrustes": lambda data: gt.similarity(data, method="procrustes", ignore=["shift"]),
    "cannot change hu, size": lambda data: gt.search(data, method=["hu", "size"], ignore=["shift"]),
    "cannot change hu;": lambda data: gt.score_pairs(data, data, scorers="hu", ignore="scale"),
    "hu and grid cannot ignore a mirror": lambda data: gt.similarity(data, method=["hu", "grid"], mirror=True),
    "ignore has no effect on a stack": lambda data: gt.similarity(data, method=stack_of(data), ignore="shift"),
    "scores that see a mirror": lambda data: gt.similarity(data, method=stack_of(data), mirror=True),
    "band has no effect": lambda data: gt.KMedoids(2, metric="procrustes", band=77).fit(data),
    "dtype has no effect": lambda data: gt.KMedoids(2, metric="procrustes", dtype="float32").fit(data),
    "metric_params has no effect": lambda data: gt.KMedoids(2, metric_params={"closed": True}).fit(data),
    "itakura has no effect": lambda data: gt.AgglomerativeClustering(metric="precomputed", itakura=2).fit(data),
    "sample_size has no": lambda data: gt.KMedoids(2, metric="precomputed", sample_size=9).fit(gt.distances(data)),
}


def stack_of(data):
    scores = gt.score_pairs(data, data[::-1], scorers=["procrustes"])
    return gt.Stack().fit(scores, scores["procrustes"])


@pytest.mark.parametrize("message", NO_EFFECT)
def test_an_option_with_no_effect_is_refused(message):
    with pytest.raises(ValueError, match=message):
        NO_EFFECT[message](shapes())


@pytest.mark.parametrize(
    "options",
    [
        "--ratings ratings.csv --top 3",
        "--ratings ratings.csv --scheduler 127.0.0.1:1",
        "--columns a,b,c",
        "--kind stack",
        "--dtype float32",
    ],
)
def test_the_command_refuses_an_option_that_its_mode_drops(command, options):
    *_, flag, _ = options.split()
    assert flag in command("similarity", "shapes.csv", "-o", "out", *options.split(), status=1).err


def test_a_named_scorer_can_still_be_told_to_ignore_a_mirror():
    np.testing.assert_array_equal(
        gt.similarity(shapes(), method="procrustes", ignore="mirror"),
        gt.similarity(shapes(), method="procrustes", mirror=True),
    )


def test_an_axis_is_never_dropped_unannounced():
    solid = shapes(3)
    with pytest.raises(ValueError, match="name a plane"):
        gt.similarity(solid, method="hu")
    np.testing.assert_allclose(
        gt.similarity(solid, method="hu", plane="xz"), gt.similarity([each[:, ::2] for each in solid], method="hu")
    )


def test_search_finds_the_top_of_the_matrix():
    data = shapes(count=700)
    targets = shapes(count=4, seed=1)
    found = gt.search(data, targets, 5)
    assert found["trajectory"].tolist() == np.argsort(-gt.similarity(data, targets), axis=0)[:5].T.ravel().tolist()
    others = gt.search([*targets, targets[0] * 2], k=1)
    assert (others["target"] != others["trajectory"]).all() and others["trajectory"][[0, 4]].tolist() == [4, 0]


def test_the_stored_calibration_is_that_of_the_scorers():
    for key, table in combining.measure_calibration().items():
        assert list(table) == list(combining.stored_calibration()[key])
        np.testing.assert_allclose(list(table.values()), list(combining.stored_calibration()[key].values()), atol=1e-3)


def test_the_ensemble_falls_at_each_distortion_level():
    assert (np.diff(distortion_curves()["average"]) < 0).all()


def test_stacks_recover_known_weights():
    scores = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    ratings = 5 + 2 * scores["a"] + scores["b"] - 0.5 * scores["c"]
    np.testing.assert_allclose(gt.Stack("stack").fit(scores, ratings).predict(scores), ratings)
    constrained = gt.Stack().fit(scores, ratings)
    np.testing.assert_allclose(constrained.weights_, [2 / 3, 1 / 3, 0], atol=0.03)
    assert constrained.predict(scores).mean() == pytest.approx(ratings.mean())
    assert gt.Stack("average").fit(scores, -scores.sum(axis=1)).slope_ == 0


def test_a_saved_stack_is_plain_data_and_scores_alike(tmp_path):
    targets = shapes(count=40)
    responses = shapes(count=40, seed=1)
    scores = gt.score_pairs(targets, responses, closed=True)
    stack = gt.Stack().fit(scores, scores["procrustes"] + scores["hu"])
    stack.save(tmp_path / "stack.json")
    assert json.loads((tmp_path / "stack.json").read_text())["kind"] == "constrained"
    loaded = gt.Stack.load(tmp_path / "stack.json")
    np.testing.assert_allclose(
        gt.similarity(responses, targets, loaded, closed=True).diagonal(), stack.predict(scores), atol=1e-6
    )
    with pytest.raises(ValueError, match="closed outlines"):
        gt.similarity(responses, targets, loaded)


def test_stacking_follows_people_on_triangles(recordings, command):
    command(
        "similarity",
        recordings / "triangles/triangles.csv",
        "--ratings",
        recordings / "triangles/ratings.csv",
        "--closed",
        "-o",
        "fit",
    )
    found = pd.read_csv("fit/correlations.csv", index_col="method")["correlation"]
    assert found["constrained"] >= 0.76 and found["constrained"] > found[list(SCORERS)].max()


def test_strokes_are_recognised_however_they_lie(recordings):
    assert recognition(gt.load(recordings / "strokes/strokes.csv"), "average", takes=1).mean() >= 0.9
