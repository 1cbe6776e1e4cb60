"""CuPy arrays stay on the GPU, and give what NumPy's give."""

import pickle

import numpy as np
import pytest
from motions import walks

import gputraj as gt
from gputraj.data import on_device
from gputraj.io.inputs import as_data

RANDOM = np.random.default_rng(0)
BLOCK = RANDOM.normal(size=(30, 14, 3)).cumsum(axis=1)
FORMS = {
    "block": BLOCK.astype(np.float32),
    "far away": BLOCK + 1e7,
    "series": BLOCK[..., 0],
    "joints": BLOCK.reshape(15, 14, 2, 3),
    "whole numbers": BLOCK.round().astype(np.int16),
    "fortran": np.asfortranarray(BLOCK),
    "ragged": [each.astype(np.float32) for each in walks(30, 3, 1, 70)],
    "ragged series": [each[:, 0] for each in walks(30, 1, 2, 20)],
}


def uploaded(data):
    import cupy

    return [cupy.asarray(each) for each in data] if isinstance(data, list) else cupy.asarray(data)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_surveyed_and_read_as_on_the_host(cuda, monkeypatch, form):
    monkeypatch.setattr(on_device, "_BLOCK_VALUES", 200)
    found = as_data(uploaded(FORMS[form]))
    expected = as_data(FORMS[form])
    assert found.on_device
    assert (found.channels, found.dtype) == (expected.channels, expected.dtype)
    assert found.fingerprint() == expected.fingerprint()
    assert all(map(np.array_equal, found.bounds, expected.bounds))
    rows = np.array([7, 3, 3, 4, 14])
    assert np.array_equal(pickle.loads(pickle.dumps(found.take(rows))).points, expected.take(rows).points)
    assert np.array_equal(gt.distances(found, backend=cuda), gt.distances(expected, backend="cpu"))


def results(data, backend):
    elastic = gt.average(data, nodes=12, align_on=[2, 0], backend=backend)
    sot = gt.average(data, "sot", 12, trim=0.1, max_iter=2, backend=backend)
    model = gt.KMeans(2, nodes=8, n_init=2, max_iter=2, backend=backend).fit(data)
    neighbours = gt.KNeighborsClassifier(charge=0, backend=backend).fit(data, np.arange(len(data)) % 3)
    return [
        elastic.nodes,
        sot.nodes,
        gt.variance(data, elastic, backend=backend).channels,
        gt.outliers(data, sot, backend=backend).select_dtypes(float).to_numpy(),
        model.cluster_centers_,
        model.predict(data),
        neighbours.predict(data),
        gt.find(data, BLOCK[0, :6], top=3, backend=backend)["distance"],
    ]


@pytest.mark.parametrize("form", ["block", "ragged"])
def test_results_are_those_of_numpy_input(backend, form, request):
    if backend == "cpu":
        request.getfixturevalue("card")
    for found, expected in zip(results(uploaded(FORMS[form]), backend), results(FORMS[form], "cpu"), strict=True):
        np.testing.assert_array_equal(found, expected)


CALLS = {
    "average": lambda data: gt.average(data, "linear", 4, align_on=[1]),
    "sot": lambda data: gt.average(data, "sot", 4, starts=1, max_iter=1),
    "variance": lambda data: gt.variance(data, BLOCK[0, :4]),
    "distances": lambda data: gt.distances(data, BLOCK[:1, :4]),
    "k-means": lambda data: gt.KMeans(2, nodes=4, n_init=1, max_iter=1).fit(data),
}


@pytest.fixture(scope="module")
def large():
    return RANDOM.normal(size=(5000, 150, 3)).astype(np.float32)


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize("call", CALLS)
def test_samples_do_not_pass_through_the_host(card, large, call, ragged):
    data = uploaded([each[: 150 - row % 30] for row, each in enumerate(large)] if ragged else large)
    CALLS[call](data[:20])  # the trials
    card.fetched = card.sent = 0
    card.launches.clear()
    CALLS[call](data)
    assert card.launches
    assert card.fetched < large.nbytes / 4 and card.sent < large.nbytes / 4


def test_only_the_distances_between_all_pairs_come_down(card, large):
    data = uploaded(large[:8])
    gt.distances(data)  # the trials
    card.fetched = 0
    gt.distances(data)
    assert card.fetched < large[:8].nbytes / 4


def test_more_than_the_card_has_room_to_prepare(card):
    card.free = 2**16
    data = RANDOM.normal(size=(400, 12, 3))
    assert np.array_equal(gt.distances(uploaded(data), data[:2], backend="cuda"), gt.distances(data, data[:2]))


def test_a_full_card_hands_its_arrays_to_the_cpu(card):
    data = uploaded(FORMS["ragged"])
    card.largest = 0
    assert np.array_equal(gt.distances(data), gt.distances(FORMS["ragged"]))


def test_subnormals_which_a_gpu_would_flush_are_read_on_the_host(cuda):
    tiny = (BLOCK * 1e-41).astype(np.float32)
    assert not as_data(uploaded(tiny)).on_device
    assert np.array_equal(gt.distances(uploaded(tiny), backend=cuda), gt.distances(tiny, backend="cpu"))


def with_value(data, value):
    data = [each.copy() for each in data] if isinstance(data, list) else data.copy()
    data[9][0, 1] = data[20][0, 0] = value
    return data


BAD = {
    "trajectory 9, sample 0, channel y is nan": with_value(BLOCK, np.nan),
    "trajectory 9, sample 0, channel y is -inf": with_value(FORMS["ragged"], -np.inf),
    "trajectory 1 has 2 channels": [BLOCK[0], BLOCK[1, :, :2]],
    "trajectory 1 is empty": [BLOCK[0], BLOCK[1, :0]],
    "as in aeon": BLOCK.transpose(0, 2, 1),
    "3 channels of 14 samples": list(BLOCK.transpose(0, 2, 1)),
    "could be one trajectory": BLOCK[0],
    "real numbers": BLOCK * 1j,
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_names_its_cause(cuda, cause):
    with pytest.raises(ValueError, match=cause):
        gt.average(uploaded(BAD[cause]), backend=cuda)
