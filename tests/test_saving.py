"""Saved models come back whole, or are refused in words. The files in tests/saved must never be rewritten."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from motions import families, same_bits

import gputraj as gt

FROZEN = Path(__file__).parent / "saved"


def again(model, folder):
    model.save(folder / "model.npz")
    return gt.restore(folder / "model.npz")


@pytest.mark.parametrize(
    "options", [{"align_on": "z", "band": 0.2}, {"method": "linear"}, {"neighbourhood": [1, 0.3], "closed": True}]
)
def test_a_restored_mean_treats_data_as_the_original_does(tmp_path, options):
    data = gt.Trajectories(gt.rowing_strokes(8), units=["m", "m", "deg"])
    mean = gt.average(data, nodes=30, **options)
    restored = again(mean, tmp_path)
    same_bits(mean, restored)
    assert (restored.settings, restored.mix, restored.units) == (mean.settings, mean.mix, mean.units)
    assert np.array_equal(gt.normalise(data, restored).warps, gt.normalise(data, mean).warps)
    pd.testing.assert_frame_equal(gt.outliers(data, restored), gt.outliers(data, mean))


def test_unnamed_channels_stay_unnamed(tmp_path):
    curves = list(gt.rowing_strokes(4))
    restored = again(gt.average(curves), tmp_path)
    assert gt.variance(gt.Trajectories(curves, channels=["z", "knee", "x"]), restored).count == 4


def test_a_restored_norm_gives_the_same_scores(tmp_path):
    norm = gt.Norm(gt.rowing_strokes(12), "trajectory")
    restored = again(norm, tmp_path)
    others = gt.rowing_strokes(3, seed=1)
    pd.testing.assert_frame_equal(restored.score(others), norm.score(others), check_exact=True)
    pd.testing.assert_frame_equal(restored.controls, norm.controls)


def test_restored_estimators_predict_the_same(tmp_path):
    data, labels = families(4)
    names = pd.Series(["flat", "wave", "zigzag"], dtype=object)[labels]
    models = [
        gt.KMeans(3, random_state=np.random.default_rng(0), dtype=np.float64, n_jobs=1).fit(data),
        gt.KMeans(3, init=[gt.average([each]) for each in data[:3]]).fit(data),
        gt.NearestCentroid(nodes=20, band=0.3).fit(data, names),
    ]
    others = families(3, seed=1)[0]
    for model in models:
        restored = again(model, tmp_path)
        assert type(restored) is type(model) and restored.n_jobs is None
        assert np.array_equal(restored.predict(others), model.predict(others))
    assert np.array_equal(again(models[0], tmp_path).transform(others), models[0].transform(others))
    with pytest.raises(ValueError, match="not fitted"):
        gt.KMeans().save(tmp_path / "model.npz")
    assert isinstance(gt.restore(tmp_path / "model.npz"), gt.KMeans)


def test_no_damage_goes_unnoticed(tmp_path):
    mean = gt.average(gt.rowing_strokes(3), "linear", nodes=5)
    path = tmp_path / "mean.npz"
    mean.save(path)
    whole = path.read_bytes()
    refused = 0
    for place in range(0, len(whole), 13):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x14]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                restored = gt.restore(path)
            except OSError as error:
                assert "damaged" in str(error)
                refused += 1
            else:  # a byte that holds nothing, such as a date
                same_bits(restored, mean)
                assert restored.settings == mean.settings
    assert refused > 1.5 * len(whole) / 13


def test_newer_altered_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "mean.npz"
    gt.average(gt.rowing_strokes(3), "linear").save(path)
    arrays = dict(np.load(path))
    header = json.loads(arrays["gputraj"].tobytes()) | {"format": 2, "version": "9.0"}
    np.savez(path, **arrays | {"gputraj": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(OSError, match=r"newer gputraj \(9.0\)"):
        gt.restore(path)
    np.savez(path, **arrays | {"array0": 2 * arrays["array0"]})
    with pytest.raises(OSError, match="not what was saved"):
        gt.restore(path)
    np.savez(path, values=np.zeros(3))
    with pytest.raises(OSError, match="holds no model"):
        gt.restore(path)
    path.write_bytes(pickle.dumps([1, 2]))
    with pytest.raises(OSError, match="not a file that gputraj saved"):
        gt.restore(path)


def test_files_of_format_1_still_open():
    """They were made from the reach of twelve synthetic rowing strokes; for the estimators, half were raised by 0.5."""
    turn = np.linspace(0, 2 * np.pi, 50)
    usual = -0.7 * np.cos(turn + 0.45 * np.sin(turn))
    strokes = [usual, usual + 0.5]
    mean = gt.restore(FROZEN / "v1_mean.npz")
    assert (mean.method, mean.count, mean.channels, mean.units) == ("elastic", 12, ("reach",), ("m",))
    assert mean.nodes[:4, 0] == pytest.approx([-0.6925, -0.4452, 0.0588, 0.4624], abs=1e-4)
    assert gt.normalise([usual], mean).warps[0] == pytest.approx(np.linspace(0, 1, 11), abs=0.015)
    norm = gt.restore(FROZEN / "v1_norm.npz")
    assert norm.thresholds["score"] == pytest.approx(2.32198)
    assert norm.score(strokes)["flagged"].tolist() == [False, True]
    assert norm.score(strokes)["score"][1] == pytest.approx(38.04, rel=0.02)
    assert gt.restore(FROZEN / "v1_kmeans.npz").predict(strokes).tolist() == [1, 0]
    assert gt.restore(FROZEN / "v1_centroids.npz").predict(strokes).tolist() == ["low", "high"]
