"""Several starts, growing samples, and what a sweep may conclude from its seeds."""

import naive
import numpy as np
import pandas as pd
import pytest
from motions import same_bits, walks
from truths import repetitions

import gputraj as gt
from gputraj.averaging.verdict import verdict


@pytest.mark.parametrize("method", ["sot", "dba"])
def test_the_default_ends_no_higher_than_its_seeds_single_start(method):
    data = walks(25, 2)
    single = gt.sweep(data, method, 20, seeds=range(8), starts=1, holdout=0)["objective"]
    several = gt.sweep(data, method, 20, seeds=range(8), holdout=0)["objective"]
    assert (several <= 1.0002 * single).all()
    assert np.ptp(several) < 0.7 * np.ptp(single)


def test_one_start_is_one_of_the_trajectories():
    data = walks(9, 2, 12, 12)
    start = gt.average(data, "sot", 12, starts=1, max_iter=0, dtype="float64").nodes
    assert any(np.allclose(start, each) for each in data)
    expected, history = naive.sot(data, start, 4)
    found = gt.average(data, "sot", 12, starts=1, max_iter=4, tol=0, dtype="float64")
    np.testing.assert_allclose(found.nodes, expected, atol=1e-8)
    np.testing.assert_allclose(found.history, history, rtol=1e-8)


def test_a_small_groups_history_is_its_best_starts_whole_descent():
    mean = gt.average(walks(20, 2), "sot", 15, max_iter=3, tol=0)
    assert len(mean.history) == 3
    assert (np.diff(mean.history) < 0).all()
    assert not mean.converged


@pytest.mark.parametrize("method", ["sot", "dba"])
def test_a_large_group_needs_few_passes_and_ends_no_worse(method):
    data = gt.rowing_strokes(4200)
    quick = gt.average(data, method, 25)
    slow = gt.average(data, method, 25, starts=1)
    assert quick.converged
    assert len(quick.history) < len(slow.history) / 2
    assert quick.history[-1] < 1.005 * slow.history[-1]


def test_groups_of_any_size_get_the_means_that_they_would_get_alone():
    data = gt.Trajectories(walks(4500, 1, 6, 10))
    by = np.repeat([0, 1, 2], [4100, 390, 10])
    means = gt.average_by(data, by, "sot", 6, dtype="float64")
    for key, mean in means.items():
        alone = gt.average(data.take(np.flatnonzero(by == key)), "sot", 6, dtype="float64")
        np.testing.assert_allclose(mean.nodes, alone.nodes, atol=1e-7)
        assert len(mean.history) == len(alone.history)


def test_a_sweeps_row_is_the_mean_that_average_gives():
    data = walks(300, 2, 10, 20)
    found = gt.run_sweep(data, ["sot", "dba"], 9, seeds=[0, 3], holdout=0)
    same_bits(found.means[3], gt.average(data, "dba", 9, seed=3))


def test_more_starts_than_the_one_given_are_refused():
    with pytest.raises(ValueError, match="init is the one start"):
        gt.average(walks(3), "sot", init=walks(1)[0], starts=3)
    with pytest.raises(ValueError, match="starts goes with"):
        gt.average(walks(3), "linear", starts=3)


def test_only_methods_that_make_a_random_choice_get_several_seeds():
    summary = gt.run_sweep(walks(8), ["sot", "elastic", "linear"], 10).summary()
    assert summary["seeds"].tolist() == [5, 1, 1]


def test_banded_rows_are_measured_without_their_band():
    data = walks(6, 2)
    found = gt.run_sweep(data, "dba", 12, seeds=0, bands=[0.02, None])
    for inertia, mean in zip(found.table["inertia"], found.means, strict=True):
        assert inertia == pytest.approx(sum(naive.dtw(each, mean.nodes)[0] for each in data), rel=1e-5)
    assert found.means[0].inertia > 1.05 * found.table["inertia"][0]


def test_a_sweep_shows_what_a_mean_invents():
    data = repetitions(2, noise=0).curves
    found = gt.run_sweep(data, ["dba", "elastic"], seeds=0, holdout=0)
    dba, elastic = found.table.itertuples()
    nodes = found.means[0].nodes
    highest = np.mean([each.max(axis=0) for each in data], axis=0)
    lowest = np.mean([each.min(axis=0) for each in data], axis=0)
    travel = np.mean([np.abs(np.diff(each, axis=0)).sum(axis=0) for each in data], axis=0)
    beyond = np.maximum(nodes.max(axis=0) - highest, lowest - nodes.min(axis=0))
    assert dba.overshoot == pytest.approx((beyond / (highest - lowest)).max())
    assert dba.travel_ratio == pytest.approx((np.abs(np.diff(nodes, axis=0)).sum(axis=0) / travel).max())
    assert dba.overshoot > 0.02
    assert elastic.overshoot == 0
    assert 0.98 < elastic.travel_ratio <= 1


def table_of(sot, dba, converged=True):
    rows = [("sot", seed, each) for seed, each in enumerate(sot)] + [
        ("dba", seed, each) for seed, each in enumerate(dba)
    ]
    table = pd.DataFrame(rows, columns=["method", "seed", "inertia"])
    same = {"nodes": 10, "radius": 0, "matching": "neighbourhood", "band": None, "converged": converged}
    return table.assign(**same, turning_angle=1.0, travel_ratio=1.0, overshoot=0.0)


@pytest.mark.parametrize(
    ("sot", "dba", "words"),
    [
        ([100, 101, 102], [110, 115, 120], "sot lies closest"),
        ([100, 101, 102], [116, 97, 98], "does not separate sot from dba"),
        ([100, 100, 100], [100.5, 100.5, 100.5], "does not separate"),
        ([100], [200], "cannot rank"),
    ],
)
def test_a_winner_is_named_only_where_the_seeds_agree(sot, dba, words):
    assert words in verdict(table_of(sot, dba))


def test_the_verdict_says_what_did_not_converge():
    assert "did not converge: 1 by dba" in verdict(table_of([1, 2], [3, 4], [True, True, False, True]))
    assert "converge" not in verdict(table_of([1, 2], [3, 4]))
