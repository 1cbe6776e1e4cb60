"""Tests between groups: against a naive permutation test, spm1d, and studies whose effects are known."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import CROUCH, FLEXED, bump, study

import gputraj as gt
from gputraj.statistics.people import StudyWarning


def naive_f(values, labels, paired):
    """The textbook's F at each variable. Paired observations stand person after person."""
    groups = labels.max() + 1
    if not paired:
        return stats.f_oneway(*(values[labels == group] for group in range(groups))).statistic
    table = np.stack([values[labels == group] for group in range(groups)], axis=1)
    effect = table.mean(axis=0) - table.mean(axis=(0, 1))
    error = table - table.mean(axis=1, keepdims=True) - effect
    return len(table) * (effect**2).sum(axis=0) / ((error**2).sum(axis=(0, 1)) / (len(table) - 1))


@pytest.mark.parametrize(
    ("labels", "paired"),
    [([0, 0, 0, 1, 1, 1, 1], False), ([0, 0, 1, 1, 2, 2], False), ([0, 1] * 6, True), ([0, 1, 2] * 3, True)],
)
def test_every_p_is_that_of_trying_every_arrangement(labels, paired):
    labels = np.array(labels)
    groups = labels.max() + 1
    values = np.random.default_rng(1).normal(size=(len(labels), 5, 2)) + 1.5 * labels[:, None, None]
    people = np.arange(len(labels)) // (groups if paired else 1)
    result = gt.compare(list(values), labels, people, method="linear", nodes=5, alpha=0.1, dtype="float64")
    if paired:
        every = [np.ravel(each) for each in product(permutations(range(groups)), repeat=people.max() + 1)]
    else:
        every = map(np.array, set(permutations(labels)))
    flat = values.reshape(len(values), -1)
    null = np.array([naive_f(flat, each, paired).max() for each in every])
    observed = naive_f(flat, labels, paired)
    assert result.exact and result.paired == paired and np.isnan(result.p_timing)
    assert result.shape.statistic.ravel() ** (2 if groups == 2 else 1) == pytest.approx(observed, rel=1e-5)
    assert result.shape.p_values.ravel() == pytest.approx((null[:, None] >= observed * (1 - 1e-9)).mean(axis=0))


@pytest.mark.parametrize("paired", [False, True])
def test_with_no_warping_it_agrees_with_spm1d(paired):
    nonparam = pytest.importorskip("spm1d.stats.nonparam")
    whole = study((11, 11), paired=paired, cycles=(1, 1), delay=0.06)
    knees = gt.Trajectories([curve[:, 3] for curve in whole], whole.meta)
    ours = gt.compare(knees, "group", "subject", method="linear")
    values = gt.normalise(knees).values[..., 0]
    np.random.seed(0)  # noqa: NPY002  spm1d draws from NumPy's global state
    test = (nonparam.ttest_paired if paired else nonparam.ttest2)(values[11:], values[:11])
    theirs = test.inference(0.05, iterations=-1 if paired else 3000, two_tailed=True)
    assert ours.shape.statistic[:, 0] == pytest.approx(theirs.z, abs=1e-3)
    assert ours.shape.threshold == pytest.approx(theirs.zstar, rel=0.05)
    ends = sorted(cluster.endpoints for cluster in theirs.clusters)
    assert len(ends) and ours.regions[["start", "stop"]].to_numpy() == pytest.approx(np.array(ends), abs=2)


def test_a_change_of_shape_is_found_where_it_is_and_its_band_holds_it():
    result = gt.compare(study((10, 10), paired=True, added=CROUCH), "group", "subject")
    assert result.paired and result.p_shape < 0.01 and result.p_timing > 0.05
    assert result.regions["channel"].tolist() == FLEXED
    assert (result.regions[["start", "stop"]] == [0, 100]).all(axis=None)
    (contrast,) = result.shape.contrasts
    assert contrast.name == "b minus a"
    assert (np.abs(contrast.difference - CROUCH) <= contrast.margin).all()
    assert (result.to_frame().query("low > 0 or high < 0")["p"] <= 0.05).all()


def test_a_delay_is_timing_and_not_shape_though_the_usual_test_cannot_tell():
    data = study((12, 12), delay=0.06)
    result = gt.compare(data, "group", "subject")
    assert result.p_timing < 0.001 and result.p_shape > 0.05
    assert result.timing.contrasts[0].difference[50, 0] == pytest.approx(6, abs=1.5)
    assert gt.compare(data, "group", "subject", method="linear").p_shape < 0.01


@pytest.mark.parametrize("paired", [False, True])
def test_effect_sizes_are_cohens(paired):
    result = gt.compare(study((8, 8), paired=paired, added=CROUCH), "group", "subject", method="linear")
    a, b = (result.observations.values[result.observations.meta["group"] == name] for name in "ab")
    sd = (b - a).std(axis=0, ddof=1) if paired else np.sqrt((a.var(axis=0, ddof=1) + b.var(axis=0, ddof=1)) / 2)
    assert result.shape.contrasts[0].effect_size == pytest.approx((b - a).mean(axis=0) / sd)


def test_drift_where_nothing_moves_is_no_timing():
    random = np.random.default_rng(0)
    time = np.linspace(0, 1, 101)
    drifts = np.repeat([-1, 1], 8)[:, None] * bump(time, 0, 0.12) + random.normal(0, 0.3, (16, 1)) * time
    curves = 25 * bump(time, random.normal(0.55, 0.03, (16, 1)), 0.07) + drifts
    result = gt.compare(list(curves), np.repeat([0, 1], 8))
    assert (result.timing.p_values[:20] == 1).all() and (result.timing.statistic[45:65] != 0).all()


def test_a_persons_further_cycles_add_no_evidence():
    data = study((6, 6), added=0.3 * CROUCH)
    again = data[np.append(np.arange(len(data)), np.tile(np.flatnonzero(data.meta["subject"] == "P000"), 9))]
    first, second = (gt.compare(each, "group", "subject", method="linear") for each in (data, again))
    assert second.shape.statistic == pytest.approx(first.shape.statistic, abs=1e-3)
    assert second.groups["people"].tolist() == [6, 6]


def test_with_no_effect_it_rejects_at_about_the_stated_rate():
    random = np.random.default_rng(0)
    found = []
    for seed in range(120):
        people = np.repeat(np.arange(12), random.integers(1, 8, 12))
        curves = random.normal(size=(12, 20)).cumsum(axis=1)[people] + random.normal(0, 0.3, (len(people), 20))
        found.append(gt.compare(list(curves), people < 5, people, method="linear", permutations=200, seed=seed).p_shape)
    assert 0 < np.mean(np.array(found) <= 0.05) <= 0.1


@pytest.mark.parametrize(
    "meta",
    [
        {"Participant ID": [1, 1, 2, 2, 3, 3, 4, 4]},
        {"file": list("aabbccdd")},
        {"file": ["all.csv"] * 8, "stride": range(8)},
    ],
)
def test_cycles_are_not_taken_for_people(meta):
    data = gt.Trajectories(list(gt.rowing_strokes(8)), meta)
    with pytest.raises(ValueError, match="name the column that tells people apart"):
        gt.compare(data, [0, 1] * 4)
    with pytest.raises(ValueError, match="name the column that tells people apart"):
        gt.Norm(data)
    assert "each trajectory counts as a different person" in repr(gt.compare(data, [0, 1] * 4, "trajectory"))


def test_people_who_lack_a_condition_are_named_and_cannot_make_a_difference():
    data = study((12, 6), paired=True, cycles=(2, 2))
    only_in_a = data.meta["subject"] >= "P006"
    data = gt.Trajectories([curve + 30 * odd for curve, odd in zip(data, only_in_a, strict=True)], data.meta)
    with pytest.warns(StudyWarning, match=r"no trajectory in b\): P006, P007"):
        result = gt.compare(data, "group", "subject")
    assert result.paired and len(result.left_out) == 6
    assert np.abs(result.shape.contrasts[0].difference).max() < 3


def test_one_person_in_both_groups_and_missing_labels_are_left_out_of_an_independent_study():
    data = study((7, 7), cycles=(2, 2))
    data.meta.loc[0, "group"] = "b"
    data.meta.loc[2, "group"] = None
    data.meta.loc[4, "subject"] = None
    with pytest.warns(StudyWarning, match="Left out"):
        result = gt.compare(data, "group", "subject", method="linear")
    assert not result.paired and result.groups["people"].tolist() == [6, 7]
    assert result.left_out.set_index("subject")["trajectories"].to_dict() == {"unnamed": 1, "P000": 2, "P001": 1}


def test_names_that_each_group_uses_again_can_be_told_apart():
    result = gt.compare(study((6, 6), paired=True), "group", "subject", paired=False, method="linear")
    assert not result.paired and result.permutations == 924


@pytest.mark.parametrize(("people", "paired", "least"), [((5, 5), True, 1 / 16), ((3, 3), False, 0.1)])
def test_it_says_when_there_are_too_few_people(people, paired, least):
    with pytest.warns(StudyWarning, match=f"too few people.*{least}"):
        result = gt.compare(study(people, paired=paired, added=10 * CROUCH), "group", "subject")
    assert result.p_shape == least and result.regions.empty and np.isinf(result.shape.contrasts[0].margin).all()


def test_a_copy_with_one_channel_moved_differs_in_that_channel_alone():
    before = [np.column_stack([curve, np.full(len(curve), 7.3)]) for curve in gt.rowing_strokes(8)]
    after = [curve + np.array([0, 0.2, 0, 0]) for curve in before]
    result = gt.compare(before + after, np.repeat([0, 1], 8), np.tile(range(8), 2))
    assert result.regions["channel"].tolist() == ["c1"] and result.p_timing == 1


def test_an_archive_in_small_chunks_gives_the_same(tmp_path):
    data = study((6, 7), delay=0.03)
    gt.write_archive(tmp_path / "study.zarr", data)
    streamed = gt.compare(tmp_path / "study.zarr", "group", "subject", memory_limit="400kB")
    pd.testing.assert_frame_equal(streamed.to_frame(), gt.compare(data, "group", "subject").to_frame())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "subject"}, "each group needs two or more people"),
        ({"by": None}, "name the column"),
        ({"by": "rate"}, "2 to 20 groups"),
        ({"method": "sot"}, "method must be one of elastic, linear"),
        ({"method": "linear", "align_on": "knee"}, "no effect"),
        ({"paired": True}, "people who are in every group"),
        ({"permutations": 10}, "permutations must be"),
        ({"events": "cycle"}, "phases from 0 to 1"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gt.compare(study((4, 4), cycles=(3, 3)), **{"by": "group", "subject": "subject"} | options)


def test_the_published_studies_get_their_verdicts(recordings):
    found = {}
    for name in "AB":
        table = np.loadtxt(recordings / f"studies/Simulated{name}.csv", delimiter=",")
        plain, elastic = (gt.compare(list(table[:, 1:]), table[:, 0], method=each) for each in ("linear", "elastic"))
        found[name] = [p < 0.05 for p in (plain.p_shape, elastic.p_shape, elastic.p_timing)]
    assert found == {"A": [False, True, False], "B": [True, False, True]}
    with pytest.warns(StudyWarning):
        assert gt.compare(gt.load(recordings / "cycles/running_force.parquet"), "condition", "subject").p_shape < 0.01
