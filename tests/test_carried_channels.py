"""Channels that steer a warp, channels that ride along, and mixed units."""

import numpy as np
import pytest
from truths import repetitions

import gputraj as gt

METHODS = ["elastic", "sot", "dba", "smooth"]
NAMES = ["hip", "knee", "force", "emg"]


def trial(units="deg", factors=1, order=slice(None), count=8):
    curves = [(each * factors)[:, order] for each in repetitions(4, count=count).curves]
    return gt.Trajectories(curves, channels=list(np.array(NAMES)[order]), units=units)


@pytest.mark.parametrize("method", METHODS)
def test_riding_channels_do_not_move_the_steering_ones(method):
    data = trial(factors=[1, 1, 50, 50])
    alone = gt.Trajectories([each[:, [1]] for each in data])
    options = {"nodes": 40, "max_iter": 5, "dtype": "float64"}
    mean = gt.average(data, method, align_on="knee", **options)
    expected = gt.average(alone, method, **options)
    assert mean.align_on == ("knee",)
    np.testing.assert_allclose(mean.nodes[:, [1]], expected.nodes, atol=1e-5)
    assert mean.inertia == pytest.approx(expected.inertia, rel=1e-4)
    timing = gt.variance(alone, expected, dtype="float64").timing
    np.testing.assert_allclose(gt.variance(data, mean, dtype="float64").timing, timing, atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_riding_channel_follows_the_same_warp(method):
    curves = [np.column_stack([each, 700 * each + 5]) for each in repetitions(1, count=8).curves]
    data = gt.Trajectories(curves, channels=["angle", "force"], units=["deg", "N"])
    mean = gt.average(data, method, align_on="angle", nodes=40)
    spread = gt.variance(data, mean)
    np.testing.assert_allclose(mean.nodes[:, 1], 700 * mean.nodes[:, 0] + 5, atol=0.05)
    np.testing.assert_allclose(spread.channels[:, 1], 700**2 * spread.channels[:, 0], rtol=1e-3)
    assert np.isnan(spread.across).all()


def test_the_size_of_a_unit_does_not_matter(method):
    small = trial(["deg", "deg", "N", "V"])
    large = trial(["deg", "deg", "mN", "mV"], [1, 1, 1024, 1024])
    expected = gt.average(small, method, nodes=40).nodes * [1, 1, 1024, 1024]
    np.testing.assert_allclose(gt.average(large, method, nodes=40).nodes, expected, rtol=1e-3, atol=1e-3)


def test_a_mean_finds_its_channels_in_another_order(method):
    mean = gt.average(trial(), method, align_on=["knee", "emg"], nodes=30)
    expected = gt.variance(trial(), mean)
    found = gt.variance(trial(order=[3, 0, 2, 1]), mean)
    np.testing.assert_allclose(found.channels, expected.channels[:, [3, 0, 2, 1]], rtol=1e-4)


def test_distances_between_mixed_units_need_a_choice():
    with pytest.raises(ValueError, match="unit"):
        gt.distances(trial(["deg", "deg", "N", "V"]))


def test_an_unknown_steering_channel_is_named():
    with pytest.raises(ValueError, match="elbow"):
        gt.average(trial(), align_on="elbow")


def test_a_headline_pools_no_unlike_channels():
    data = trial(["deg", "deg", "N", "V"], [10, 10, 500, 1e-3])
    spread = gt.variance(data, gt.average(data))
    by_channel = spread.typical_by_channel()
    assert np.isnan(spread.typical()["channels"])
    assert f"{by_channel['force']:.3g} N" in repr(spread)
    assert f"{by_channel['emg']:.3g} V" in repr(spread)
