"""The elastic mean, against known truths."""

import numpy as np
import pandas as pd
import pytest
import truths
from hypothesis import given
from hypothesis import strategies as st
from motions import circle, walks
from truths import FINE, PERCENT, repetitions

import gputraj as gt
from gputraj.alignment.warping import FREE
from gputraj.backends.cpu.elastic.kernel import Series, find_warps


def errors(truth, method=None, **options):
    mean = gt.average(truth.curves, method, nodes=101, **options)
    return truth.errors(mean.nodes, gt.normalise(truth.curves, mean).warps)


def best_warp(own, template):
    """The search written out: the greatest sum of products, and the cell at which each point is passed."""
    products = template @ own.T
    size = len(products)
    steps = [(1, 1), (2, 1), (1, 2), (0, 1), (1, 0)]
    total = {(0, 0): 0.0}
    came = {}
    for point, cell in np.ndindex(size, size):
        for rows, cells in steps:
            before = (point - rows, cell - cells)
            if before not in total:
                continue
            ends = products[before] + products[point, cell]
            gain = {0: -0.05, 1: ends / 2, 2: ends * 0.5**0.5 - 0.01}[rows * cells]
            if total[before] + gain > total.get((point, cell), -np.inf):
                total[point, cell] = total[before] + gain
                came[point, cell] = before
    path = [(size - 1, size - 1)]
    while path[-1] in came:
        path.append(came[path[-1]])
    corners = pd.DataFrame(path, columns=["point", "cell"]).groupby("point")["cell"].mean()
    return total[size - 1, size - 1], np.interp(np.arange(size), corners.index, corners)


@pytest.mark.parametrize("pace", [truths.drifting, truths.pausing, truths.threefold])
def test_the_search_agrees_with_the_oracle(pace):
    data = gt.Trajectories(repetitions(2, pace, count=5).curves)
    registration = gt.average(data).registration._replace(trust=np.zeros(1))
    templates = registration.templates(FREE, np.float64)
    found = find_warps(
        Series(data.points, np.cumsum(data.lengths) - data.lengths, data.lengths, np.zeros(5, int)), templates, True
    )
    for own, misfit, warp in zip(found.velocities, found.misfits, found.positions, strict=True):
        total, cells = best_warp(own, templates.velocities[0])
        cells[0] = 0
        cells[-1] = 99
        assert misfit == pytest.approx(max(1 - total / 100, 0), abs=1e-9)
        np.testing.assert_allclose(warp[1:-1], np.convolve(cells, [0.25, 0.5, 0.25], "valid"), atol=1e-9)


@pytest.mark.parametrize("channels", [1, 3, 6])
@pytest.mark.parametrize(("noise", "most"), [(0.003, 0.006), (0.03, 0.018)])
def test_a_known_mean_and_its_warps_are_found(channels, noise, most):
    """Over five movements. With one channel a shoulder can pass for a peak, and one movement here has such a pair."""
    movements = [repetitions(channels, noise=noise, seed=seed) for seed in range(20, 25)]
    mean, warps = np.median([errors(truth) for truth in movements], axis=0)
    assert mean < most
    assert warps < 0.006
    assert np.median([errors(truth, "linear").mean for truth in movements]) > 5 * mean


@pytest.mark.parametrize("pace", [truths.pausing, truths.threefold])
def test_pauses_and_sudden_changes_of_pace_are_followed(pace):
    truth = repetitions(3, pace, seed=22)
    found = errors(truth)
    assert found.mean < 0.02
    assert found.warps < 0.012


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("noise", [0.003, 0.03])
def test_place_size_and_shape_are_not_taken_for_timing(channels, noise):
    curves = repetitions(channels, truths.steady, noise, seed=23).curves
    assert gt.variance(curves, gt.average(curves)).typical()["timing"] < 0.005


def test_timing_in_a_single_wave_is_measured_whole():
    lags = np.linspace(-0.5, 0.5, 21)
    data = [circle(200, 1 + 0.1 * np.sin(9 * lag), lag) for lag in lags]
    spread = gt.variance(data, gt.average(data, closed=True))
    clocks = [np.interp(FINE, FINE + lag * np.sin(2 * np.pi * FINE) / (2 * np.pi), FINE) for lag in lags]
    on_mean_clock = [np.interp(PERCENT, np.mean(clocks, axis=0), clock) for clock in clocks]
    assert spread.typical()["timing"] == pytest.approx(np.var(on_mean_clock, axis=0, ddof=1).mean() ** 0.5, rel=0.03)


@pytest.mark.parametrize("count", [2, 5, 30])
def test_timing_finer_than_the_grid_is_measured_in_small_groups_too(count):
    lags = np.linspace(-0.015, 0.015, count)
    data = [circle(200, 1 + lag, lag) for lag in lags]
    timing = gt.variance(data, gt.average(data)).typical()["timing"]
    assert timing == pytest.approx(lags.std(ddof=1) / (2 * np.pi * 2**0.5), rel=0.1)


def travel(curve):
    return np.abs(np.diff(curve, axis=0)).sum(axis=0)


@given(st.integers(1, 12), st.integers(1, 4), st.integers(2, 150), st.integers(2, 140), st.integers(0, 10**6))
def test_the_mean_has_no_more_peak_range_or_travel_than_its_trajectories(count, channels, longest, nodes, seed):
    data = walks(count, channels, 1, longest, seed)
    weights = np.random.default_rng(seed).uniform(0.1, 3, count)
    mean = gt.average(data, nodes=nodes, weights=weights, dtype="float64").nodes
    for measure in (lambda c: c.max(axis=0), lambda c: -c.min(axis=0), lambda c: np.ptp(c, axis=0), travel):
        assert (measure(mean) <= np.average([measure(each) for each in data], axis=0, weights=weights) + 1e-7).all()


def test_one_trajectory_is_its_own_mean():
    curve = repetitions(2).curves[0]
    np.testing.assert_allclose(gt.average([curve], nodes=101).nodes, truths.read(curve, PERCENT), atol=1e-5)


def test_two_bumps_meet_halfway():
    time = np.linspace(0, 1, 300)
    pair = [height * np.exp(-0.5 * ((time - at) / 0.05) ** 2) for at, height in [(0.35, 1), (0.55, 3)]]
    mean = gt.average(pair, nodes=101).nodes.ravel()
    assert mean.argmax() == 45
    assert mean.max() == pytest.approx(2, rel=0.005)


def test_constant_curves_only_shift_the_mean():
    moving = repetitions(2, count=6).curves
    still = [np.full((length, 2), 5.0) for length in (1, 2, 40)]
    np.testing.assert_allclose(gt.average(still).nodes, 5)
    assert gt.variance(still, gt.average(still)).typical()["timing"] == pytest.approx(0, abs=1e-6)
    mean = gt.average(moving + still).nodes
    expected = (6 * gt.average(moving).nodes + 3 * 5) / 9
    np.testing.assert_allclose(np.ptp(mean, axis=0), np.ptp(expected, axis=0), rtol=0.01)


@pytest.mark.parametrize("band", [0.0, 0.02, 0.05])
def test_no_warp_leaves_its_band(band):
    curves = repetitions(3, truths.threefold).curves
    warps = gt.normalise(curves, gt.average(curves, nodes=101, band=band)).warps
    # Each lies within the band about the template's clock, and so does their mean.
    assert 0.4 * band <= np.ptp(warps, axis=0).max() <= 2 * band + 0.011


def test_warps_run_forward_and_their_mean_is_an_even_pace():
    curves = repetitions(3, truths.pausing, count=300).curves
    warps = gt.normalise(curves, gt.average(curves, nodes=101)).warps
    assert (np.diff(warps) >= 0).all()
    np.testing.assert_allclose(warps.mean(axis=0), PERCENT, atol=1e-5)


def test_groups_get_the_means_that_they_would_get_alone():
    first = repetitions(2, seed=1).curves
    second = repetitions(2, count=7, seed=2).curves
    means = gt.average_by(first + second, [0] * 30 + [1] * 7, dtype="float64")
    for key, own in enumerate([first, second]):
        np.testing.assert_allclose(means[key].nodes, gt.average(own, dtype="float64").nodes, atol=1e-6)


@pytest.mark.parametrize(
    "option", [{"radius": 2}, {"neighbourhood": [1, 0.5]}, {"matching": "simplified"}, {"step": 0.5}]
)
def test_an_option_of_sots_own_selects_it(option):
    assert gt.average(walks(3), max_iter=1, **option).method == "sot"
    with pytest.raises(ValueError, match=next(iter(option))):
        gt.average(walks(3), "elastic", **option)


def cycles(recordings, name):
    return gt.load(recordings / "cycles" / f"{name}.parquet")


def test_the_mean_ground_force_peaks_as_the_runners_do(recordings):
    stances = cycles(recordings, "running_force")
    peaks = np.mean([each.max(axis=0) for each in stances], axis=0)
    assert gt.average(stances).nodes.max() == pytest.approx(peaks.max(), rel=0.005)


def test_warps_gather_events_that_they_never_saw(recordings):
    strides = cycles(recordings, "running_feet")
    events = strides.meta[["right_off", "left_strike", "left_off"]].to_numpy(float)
    warps = gt.normalise(strides, gt.average(strides, nodes=101)).warps
    aligned = [np.interp(own, warp, PERCENT) for own, warp in zip(events, warps, strict=True)]
    assert np.nanvar(aligned, axis=0).mean() < 0.8 * np.nanvar(events, axis=0).mean()


def test_groups_that_are_learnt_on_threads_keep_their_bits(monkeypatch):
    monkeypatch.setattr("gputraj.averaging.elastic.mean._SLAB_VALUES", 2**14)
    data = gt.rowing_strokes(35)
    alone, together = (gt.average_by(data, np.arange(35) % 7, n_jobs=jobs) for jobs in (1, 3))
    assert all(np.array_equal(alone[group].nodes, together[group].nodes) for group in range(7))
