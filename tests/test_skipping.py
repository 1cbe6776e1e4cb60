"""The CPU skips cells that cannot matter. The CUDA source crosses them all, and must give the same bits."""

import naive
import numpy as np
import pytest
from motions import same_bits, walks
from truths import repetitions, threefold

import gputraj as gt

SETS = {
    "cycles": repetitions(3, count=40).curves,
    "far from the diagonal": repetitions(13, threefold, count=20).curves,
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


def test_references_of_unlike_sizes_share_a_batch():
    data = repetitions(2, count=9).curves
    found = gt.run_sweep(data, "dba", [37, 90], seeds=0, starts=1, max_iter=3, by=np.arange(9) % 3, dtype="float64")
    for group, mean in zip(found.groups, found.means, strict=True):
        assert mean.inertia == pytest.approx(sum(naive.dtw(each, mean.nodes)[0] for each in data[group::3]))
