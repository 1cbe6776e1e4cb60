"""Preparing data that is already in memory."""

import numpy as np
import pytest
from motions import families, walks
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import gputraj as gt


def test_each_trajectory_is_centred_and_scaled_by_itself():
    data = walks(7, 2)
    before = [each.copy() for each in data]
    for row, samples in enumerate(data):
        centred = samples - samples.mean(axis=0)
        radius = np.sqrt((centred**2).sum(axis=1).mean())
        np.testing.assert_allclose(gt.prepare(data, centre=True)[row], centred, atol=1e-9)
        np.testing.assert_allclose(gt.prepare(data, scale="z")[row], centred / centred.std(axis=0), atol=1e-9)
        np.testing.assert_allclose(gt.prepare(data, scale="rms")[row], centred / radius, atol=1e-9)
    gt.prepare(data, lowpass=5, derivative=1, rate=100)
    assert all(map(np.array_equal, data, before))


def test_a_filter_keeps_slow_waves_at_each_trajectorys_own_rate():
    rates = [100, 250, 100]
    times = [np.arange(2 * rate + 1) / rate for rate in rates]
    slow = [np.sin(2 * np.pi * each) for each in times]
    noisy = [wave + np.sin(2 * np.pi * 40 * each) for wave, each in zip(slow, times, strict=True)]
    filtered = gt.prepare(gt.Trajectories(noisy, {"rate": rates}), lowpass=6)
    np.testing.assert_allclose(filtered.points.ravel(), np.concatenate(slow), atol=0.01)


def test_arrays_are_prepared_as_files_are(tmp_path):
    samples = walks(1, 2, 80, 80)[0]
    np.savetxt(tmp_path / "a.csv", samples, delimiter=",", header="hip,knee", comments="")
    settings = {"rate": 50, "lowpass": 4, "scale": "z"}
    np.testing.assert_allclose(
        gt.prepare([samples], **settings)[0], gt.load(tmp_path / "a.csv", **settings)[0], atol=1e-5
    )


def test_a_falling_body_has_the_right_velocity_acceleration_and_units():
    times = [np.arange(count) / 50 for count in (20, 31, 20)]
    heights = gt.Trajectories([-4.905 * each**2 for each in times], {"id": list("abc")}, units="m", rate=50)
    velocities = gt.prepare(heights, derivative=1)
    accelerations = gt.prepare(heights, derivative=2)
    np.testing.assert_allclose(velocities.points.ravel(), -9.81 * np.concatenate(times), atol=1e-9)
    np.testing.assert_allclose(accelerations.points, -9.81)
    assert (velocities.unit, accelerations.unit) == ("m/s", "m/s^2")
    assert velocities.meta.equals(heights.meta)


def test_with_no_rate_a_derivative_is_per_sample():
    slopes = gt.prepare(gt.Trajectories([[0, 2, 4], [1, 0]], units="deg"), derivative=True)
    assert slopes.points.ravel().tolist() == [2, 2, 2, -1, -1]
    assert slopes.unit == "deg/sample"


def test_an_archive_brings_its_rate(tmp_path):
    gt.write_archive(tmp_path / "a.zarr", gt.Trajectories([[0, 1, 2]], rate=10))
    np.testing.assert_allclose(gt.prepare(tmp_path / "a.zarr", derivative=1)[0], 10)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ([[0, 1, 2]], {"lowpass": 6}, "needs a rate"),
        ([[0, 1, 2]], {"lowpass": 6, "rate": 10}, "a rate over 12"),
        ([[0, 1], [5]], {"derivative": 1}, "trajectory 1 has 1"),
        ([[0, 1]], {"scale": "unit"}, "scale must be one of"),
        (gt.Trajectories([[0, 1], [1, 2]], {"rate": [10, np.nan]}), {"derivative": 1}, "trajectory 1 has no rate"),
        (gt.Trajectories([np.eye(2)], units=["m", "deg"]), {"scale": "rms"}, "different units"),
    ],
)
def test_what_cannot_be_prepared_is_refused(data, settings, message):
    with pytest.raises(ValueError, match=message):
        gt.prepare(data, **settings)


def test_a_search_over_a_pipeline_finds_that_place_must_go():
    shapes, labels = families()
    random = np.random.default_rng(0)
    data = gt.Trajectories([each + random.normal(0, 50, each.shape[1]) for each in shapes], {"label": labels})
    pipeline = make_pipeline(gt.Preparer(), gt.KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"preparer__centre": [False, True]}, cv=3, error_score="raise").fit(data, labels)
    assert search.best_params_ == {"preparer__centre": True}
    assert search.best_estimator_.fit(data, "label").score(data, "label") == 1
    assert search.n_features_in_ == len(data.channels)
