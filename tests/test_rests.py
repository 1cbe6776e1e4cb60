"""Elastic warps keep an even pace where the movement rests, and still find its small features."""

import numpy as np
import pytest
from motions import same_bits

import gputraj as gt

TIME = np.linspace(0, 1, 150)


def reaches(onsets, noise=0.01):
    random = np.random.default_rng(0)
    shares = [np.clip((TIME - onset) / 0.3, 0, 1) for onset in onsets]
    paths = [np.column_stack([1 - np.cos(np.pi * share), np.sin(np.pi * share) ** 2]) / 2 for share in shares]
    return [path + random.normal(0, noise, path.shape) for path in paths]


def test_noise_at_rest_is_no_timing():
    data = reaches([0.3] * 20)
    assert gt.variance(data, gt.average(data)).typical()["timing"] < 0.005


def test_a_rest_spreads_a_delay_evenly():
    delays = np.linspace(-0.05, 0.05, 11)
    data = reaches(0.3 + delays)
    nodes = np.linspace(0, 1, 100)
    truth = [np.interp(nodes, [0, 0.3, 0.6, 1], [0, 0.3 + delay, 0.6 + delay, 1]) for delay in delays]
    assert gt.normalise(data, gt.average(data)).warps == pytest.approx(np.array(truth), abs=0.015)


@pytest.mark.parametrize("band", [None, 0.03])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rests_give_the_same_bits_on_the_gpu(cuda, dtype, band):
    data = reaches(np.linspace(0.25, 0.35, 6))
    mean = gt.average(data, backend="cpu", dtype=dtype, band=band)
    assert not mean.registration.velocities[0, 75:].any()
    same_bits(mean, gt.average(data, backend=cuda, dtype=dtype, band=band))


def test_a_small_feature_that_all_have_is_no_rest():
    random = np.random.default_rng(0)
    peak = np.exp(-(((TIME - 0.8) / 0.05) ** 2))
    bumps = [0.02 * np.exp(-(((TIME - at) / 0.03) ** 2)) for at in random.normal(0.3, 0.04, 30)]
    mean = gt.average([peak + bump + random.normal(0, 0.002, len(TIME)) for bump in bumps])
    assert mean.nodes[:55].max() == pytest.approx(0.02, rel=0.15)
