"""Variance, outliers and shared time bases."""

import naive
import numpy as np
import pytest
from motions import circle, walks
from truths import repetitions, threefold

import gputraj as gt


@pytest.mark.parametrize("samples", [40, 400])
@pytest.mark.parametrize("nodes", [25, 50, 100])
@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize("unevenness", [0, 0.4])
def test_across_finds_a_known_radial_spread(samples, nodes, unit, unevenness, method):
    random = np.random.default_rng(0)
    radii = unit * random.normal(1, 0.05, 100)
    data = [circle(samples, radius, random.uniform(-1, 1) * unevenness) for radius in radii]
    across = gt.variance(data, gt.average(data, method, nodes=nodes, closed=True)).across
    assert across.shape == (nodes,)
    assert np.sqrt(across.mean()) == pytest.approx(radii.std(ddof=1), rel=0.05)


def test_speed_alone_raises_timing_and_not_across():
    data = [circle(200, 1, lag) for lag in np.linspace(-0.5, 0.5, 21)]
    typical = gt.variance(data, circle(61)[:-1], closed=True).typical()
    assert typical["across"] < 1e-3
    assert typical["timing"] == pytest.approx(np.linspace(-0.5, 0.5, 21).std(ddof=1) / (2 * np.pi * 2**0.5), rel=0.1)


def test_channels_timing_and_warps_agree_with_the_oracle():
    data, nodes = walks(7), walks(1, 3, 15, 15, seed=1)[0]
    paths = [np.array(naive.dtw(each, nodes)[1]) for each in data]
    matched = [[path[path[:, 1] == j, 0] for j in range(15)] for path in paths]
    values = np.array([[each[rows].mean(axis=0) for rows in own] for each, own in zip(data, matched, strict=True)])
    phases = np.array(
        [[rows.mean() / (len(each) - 1) for rows in own] for each, own in zip(data, matched, strict=True)]
    )
    found, warped = gt.variance(data, nodes, dtype="float64"), gt.normalise(data, nodes, dtype="float64")
    np.testing.assert_allclose(found.channels, values.var(axis=0, ddof=1), rtol=1e-7)
    np.testing.assert_allclose(found.timing, phases.var(axis=0, ddof=1), atol=1e-12)
    np.testing.assert_allclose(warped.values, values, atol=1e-9)
    np.testing.assert_allclose(warped.warps, phases, atol=1e-12)


def test_what_cannot_be_measured_is_nan():
    single = gt.variance(walks(5, 1), np.arange(5.0))
    assert np.isnan(single.across).all() and np.isfinite(single.channels).all() and len(single.across) == 4
    assert np.isnan(gt.variance(walks(1), walks(1)[0]).to_frame().drop(columns="phase")).all(axis=None)


def test_repeated_nodes_still_have_a_spread():
    lines = [np.column_stack([np.linspace(0, 1, 50), np.full(50, y)]) for y in (-0.01, 0, 0.01)]
    nodes = np.column_stack([[0, 0.25, 0.5, 0.5, 0.75, 1], np.zeros(6)])
    np.testing.assert_allclose(gt.variance(lines, nodes).across, 1e-4, rtol=1e-3)


@pytest.mark.parametrize("method", ["elastic", "sot", "smooth", "linear"])
def test_trimming_ignores_spikes(method):
    clean, random = list(gt.rowing_strokes(50)), np.random.default_rng(0)
    spiked, reach = [each.copy() for each in clean], np.ptp(clean[0])
    for row in range(0, 50, 10):
        spiked[row][random.integers(len(spiked[row]), size=3), 2] += 10 * reach
    expected, found = (
        gt.average(clean, method, closed=True).nodes,
        gt.average(spiked, method, closed=True, trim=0.1).nodes,
    )
    assert np.linalg.norm(found[:, None] - naive.stretch(expected, 2000), axis=2).min(axis=1).max() < 0.02 * reach


def test_outliers_rank_spikes_first_and_say_where():
    strokes = gt.rowing_strokes(40)
    arrays = [each.copy() for each in strokes]
    for row in (3, 17, 22, 39):
        arrays[row][60, 1] += 14
    table = gt.outliers(gt.Trajectories(arrays, strokes.meta.assign(start=1000)), closed=True)
    assert len(table) == 40 and set(table.index[:4]) == {3, 17, 22, 39} and table["flagged"][:4].all()
    assert (table["sample"][:4] == 60).all() and (table["time"][:4] == 10.6).all()


def test_small_groups_are_not_flagged_by_chance():
    assert not gt.outliers(gt.rowing_strokes(30), by=np.arange(30) // 3, closed=True)["flagged"].any()


def test_every_mean_must_be_in_the_datas_unit():
    data = gt.rowing_strokes(4)
    means = {0: gt.average(data), 1: gt.average(gt.Trajectories(data, units="mm"))}
    with pytest.raises(ValueError, match="in m with one in mm"):
        gt.variance_by(data, means, [0, 0, 1, 1])


def test_outliers_see_odd_timing():
    data = [circle(100, 1 + 0.01 * np.sin(k), 0.8 if k == 5 else 0.03 * np.cos(k)) for k in range(30)]
    assert gt.outliers(data, closed=True)["timing_score"].idxmax() == 5


def test_time_normalising_per_cycle_and_per_subject():
    data = gt.Trajectories(walks(6), {"subject": list("aaabbb"), "age": [20] * 3 + [30] * 3, "trial": range(6)})
    each, subjects = gt.normalise(data), gt.normalise(data, by="subject", dtype="float64")
    np.testing.assert_allclose(each.values, [naive.stretch(one, 101) for one in data], atol=1e-12)
    np.testing.assert_allclose(subjects.values, each.values.reshape(2, 3, 101, 3).mean(axis=1), atol=1e-9)
    assert subjects.meta.to_dict("list") == {"subject": ["a", "b"], "age": [20, 30], "trajectories": [3, 3]}
    assert len(each.to_frame()) == 606


def test_the_spread_about_a_linear_mean_is_the_pointwise_one():
    data = repetitions(2).curves
    spread = gt.variance(data, gt.average(data, "linear", 51))
    pointwise = np.var([naive.stretch(each, 51) for each in data], axis=0, ddof=1)
    np.testing.assert_allclose(spread.channels, pointwise, rtol=1e-4)
    np.testing.assert_allclose(spread.phase, np.linspace(0, 1, 51), atol=1e-6)
    assert not spread.timing.any()


@pytest.mark.parametrize("method", ["elastic", "sot", "linear"])
def test_a_weight_counts_as_repeats_in_every_measure(method):
    data = repetitions(2, count=6).curves
    weights = [1, 3, 0, 2, 1, 5]
    repeated = [each for each, times in zip(data, weights, strict=True) for _ in range(times)]
    mean = gt.average(data, method, nodes=30)
    found = gt.variance(data, mean, weights=weights)
    np.testing.assert_allclose(found.by_node(), gt.variance(repeated, mean).by_node(), rtol=1e-4, atol=1e-9)
    assert found.count == 5


def test_the_spread_keeps_its_means_band_unless_given_another(method):
    data = repetitions(2, threefold).curves
    mean = gt.average(data, method, band=0.02)
    kept = gt.variance(data, mean)
    np.testing.assert_array_equal(kept.timing, gt.variance(data, mean, band=0.02).timing)
    assert kept.typical()["timing"] < 0.025 < gt.variance(data, mean, band=1).typical()["timing"]


def test_the_spread_is_that_of_the_exported_curves(method):
    data = repetitions(3).curves
    mean = gt.average(data, method, nodes=40)
    spread = gt.variance(data, mean)
    warped = gt.normalise(data, mean)
    np.testing.assert_allclose(spread.channels, warped.values.var(axis=0, ddof=1), rtol=1e-4)
    np.testing.assert_allclose(spread.timing, warped.warps.var(axis=0, ddof=1), atol=1e-8)
    np.testing.assert_allclose(spread.phase, warped.warps.mean(axis=0), atol=1e-6)


def test_a_plane_shows_only_the_spread_within_it(method):
    random = np.random.default_rng(0)
    radii = random.normal(1, 0.02, 60)
    heights = random.normal(0, 0.1, 60)
    data = [np.column_stack([circle(200, r), np.full(200, z)]) for r, z in zip(radii, heights, strict=True)]
    spread = gt.variance(data, gt.average(data, method, closed=True))
    assert np.sqrt(spread.in_plane(0, 1).mean()) == pytest.approx(radii.std(ddof=1), rel=0.05)
    assert spread.typical()["across"] == pytest.approx(np.hypot(radii.std(ddof=1), heights.std(ddof=1)), rel=0.05)


def test_a_slanted_line_has_its_spread_in_its_plane():
    offsets = np.linspace(-0.1, 0.1, 9)
    along = np.linspace(0, 1, 80)[:, None] * [3, 4]
    data = [along + offset * np.array([-0.8, 0.6]) for offset in offsets]
    spread = gt.variance(data, gt.average(data))
    np.testing.assert_allclose(spread.in_plane(0, 1), offsets.var(ddof=1), rtol=1e-3)


def healthy_and_crouched():
    knees = [25 * each for each in repetitions(2, count=70).curves]
    return knees[:50], knees[50:60], [each + np.array([25, 0]) for each in knees[60:]]


def test_outliers_from_a_norm_are_measured_against_the_norm(method):
    norm, healthy, crouched = healthy_and_crouched()
    mean = gt.average(norm, method)
    assert not gt.outliers(healthy, mean)["flagged"].any()
    scores = gt.outliers(crouched, mean)["score"]
    assert scores.median() > 3
    assert scores.min() > gt.outliers(healthy, mean)["score"].median()
    assert gt.outliers(crouched[:1], mean)["score"][0] == pytest.approx(scores[0], rel=1e-4)


def test_outliers_from_a_plain_curve_do_not_excuse_a_common_offset():
    norm, healthy, crouched = healthy_and_crouched()
    curve = gt.average(norm).nodes
    assert gt.outliers(crouched, curve)["score"].median() > 2 * gt.outliers(healthy, curve)["score"].median()


def test_weights_say_what_is_usual_among_outliers():
    data = [circle(80, 1 + 0.01 * np.sin(k)) for k in range(12)] + [circle(80, 2 + 0.01 * np.sin(k)) for k in range(20)]
    table = gt.outliers(data, weights=[20] * 12 + [1] * 20).sort_index()
    assert table["flagged"].tolist() == [False] * 12 + [True] * 20


def test_balance_weighs_each_subject_equally_in_the_spread():
    data = repetitions(2, count=6).curves
    mean = gt.average(data)
    found = gt.variance(data, mean, balance=list("aaaabb"))
    np.testing.assert_allclose(found.by_node(), gt.variance(data, mean, weights=[1, 1, 1, 1, 2, 2]).by_node(), 1e-5)
    assert found.typical()["channels"] == pytest.approx(np.hypot(*found.typical_by_channel().values()))


@pytest.mark.parametrize("align_on", [None, ["y", "z"], "z"])
def test_a_planes_spread_ignores_a_common_offset_and_which_channels_steer(align_on):
    offsets = np.linspace(-0.1, 0.1, 9)
    along = np.linspace(0, 1, 80)[:, None] * [3, 4, 2]
    data = [along + offset * np.array([-0.8, 0.6, 0]) for offset in offsets]
    mean = gt.average(data, align_on=align_on)
    moved = [each + np.array([-0.4, 0.3, 0]) for each in data]
    np.testing.assert_allclose(gt.variance(moved, mean).in_plane("x", "y"), offsets.var(ddof=1), rtol=1e-3)


def test_an_outliers_row_says_how_far_and_when():
    data = [circle(50 + k, 1 + 0.001 * k) for k in range(30)]
    data[1][30, 0] += 0.5
    row = gt.outliers(data, method="linear", nodes=51).loc[1]
    assert row["worst"] == pytest.approx(0.5, rel=0.05)
    assert row["phase"] == 0.6


def test_scores_are_in_robust_sds_and_a_good_fit_is_never_odd():
    data = repetitions(3, count=101).curves
    table = gt.outliers(data)
    for measure in ("shape", "timing"):
        usual = table[measure].median()
        sd = 1.4826 * (table[measure] - usual).abs().median()
        np.testing.assert_allclose(table[f"{measure}_score"], (table[measure] - usual) / sd, atol=1e-9)
    assert (table.query("shape_score < 0 and timing_score < 0")["score"] == 0).all()


def test_a_few_wild_trajectories_do_not_drag_the_mean_that_judges_the_rest():
    data = [circle(80, 1 + 0.01 * np.sin(k)) for k in range(20)] + [circle(80, 9)] * 3
    assert gt.outliers(data).sort_index()["shape"][:20].max() < 0.02


def test_each_groups_mean_remembers_its_own_usual_timing():
    lags = np.append(np.linspace(-0.1, 0.1, 9), np.linspace(0.7, 0.9, 9))
    data = [circle(100, 1, lag) for lag in lags]
    means = gt.average_by(data, [0] * 9 + [1] * 9, "sot", nodes=40)
    table = gt.outliers(data[9:], means[1])
    assert abs(table["timing_score"].median()) < 0.2
