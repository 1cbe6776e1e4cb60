"""Each backend skips cells that cannot matter, by bounds of its own, and both must give the same bits."""

import sys
from dataclasses import replace
from functools import cache

import naive
import numpy as np
import pytest
from motions import same_bits, walks
from truths import repetitions, threefold

import gputraj as gt
from gputraj.alignment.warping import Warping
from gputraj.backends.cuda import launcher, plan, trust
from gputraj.backends.engine import Engine
from gputraj.data.curves import stretch
from gputraj.retrieval.pairwise import references_of

SETS = {
    "cycles": repetitions(3, count=40).curves,
    "far from the diagonal": repetitions(13, threefold, count=20).curves,
    "whole bodies": repetitions(33, count=20).curves,
    "much longer than the mean": [stretch(each, 900) for each in repetitions(9, count=17).curves],
    "ties": [np.round(2 * each) for each in repetitions(1, count=20).curves],
    "copies": [repetitions(2).curves[0][:60]] * 18,
    "ragged": repetitions(2, count=12).curves + walks(8, 2, 1, 70),
}


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("limits", [{}, {"band": 0.15}, {"itakura": 2}], ids=str)
def test_means_keep_their_bits(cuda, name, limits):
    """From a poor start the costs change much, so guesses fail as well as hold."""
    options = {"method": "sot", "nodes": 61, "starts": 1, "max_iter": 4, "tol": 0, **limits}
    same_bits(gt.average(SETS[name], backend="cpu", **options), gt.average(SETS[name], backend=cuda, **options))


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("options", [{}, {"charge": 0.05}, {"dtype": "float64"}], ids=str)
def test_matrices_keep_their_bits(cuda, name, options):
    data = SETS[name][-18:]
    assert np.array_equal(gt.distances(data, backend="cpu", **options), gt.distances(data, backend=cuda, **options))


@pytest.fixture
def one_thread_a_pair(monkeypatch):
    """As in a large job, which alone skips on a GPU."""
    monkeypatch.setattr(trust, "estimated_card", lambda only_team=1: launcher.estimated_card(only_team))
    monkeypatch.setattr(trust.timing, "remembered_card", cache(lambda: None))


@pytest.mark.parametrize(("name", "charge"), [("cycles", 0), ("ties", 0), ("ragged", 0), ("ragged", 0.05)])
def test_skipping_on_the_gpu_keeps_every_bit(cuda, one_thread_a_pair, monkeypatch, name, charge):
    data = SETS[name]

    def results(backend):
        model = gt.KMeans(3, nodes=40, n_init=2, max_iter=3, charge=charge, backend=backend).fit(data)
        nearest = gt.KNeighborsClassifier(charge=charge, backend=backend).fit(data[::2], range(len(data[::2])))
        matrix = gt.distances(data, charge=charge, backend=backend)
        return [model.cluster_centers_, model.labels_, model.history_, *nearest.kneighbors(data), matrix]

    monkeypatch.setattr(plan, "_LEAST_SKIPPED_CHANNELS", 1)
    assert all(map(np.array_equal, results(cuda), results("cpu")))


def test_the_gpu_gives_up_dear_rivals(cuda, one_thread_a_pair):
    data = gt.Trajectories(SETS["cycles"])
    curves = gt.Trajectories([data[0], data[0] + 5])
    aligner = Engine(cuda).aligner(data, 1, [curves])
    assignment = replace(aligner.assign(np.arange(len(data)), copies=2), rivals=2)
    costs = aligner.match(assignment).costs(references_of(aligner, curves, Warping()))
    assert np.isfinite(costs[:, 0]).all()
    if "host" in sys.modules["cupy"].__version__:  # on a GPU, so few rivals all start at once
        assert np.isinf(costs[:, 1]).all()


def test_references_of_unlike_sizes_share_a_batch():
    data = repetitions(2, count=9).curves
    found = gt.run_sweep(data, "dba", [37, 90], seeds=0, starts=1, max_iter=3, by=np.arange(9) % 3, dtype="float64")
    for group, mean in zip(found.groups, found.means, strict=True):
        assert mean.inertia == pytest.approx(sum(naive.dtw(each, mean.nodes)[0] for each in data[group::3]))


@pytest.mark.parametrize("channels", [2, 6, 32])
def test_a_batch_that_meets_many_references_gives_what_each_alone_does(channels):
    data = repetitions(channels, count=35).curves + walks(3, channels, 33, 40)
    matrix = gt.distances(data, data[30:])
    for column, other in zip(matrix.T, data[30:], strict=True):
        assert column == pytest.approx([gt.distance(each, other) for each in data], rel=1e-5)
