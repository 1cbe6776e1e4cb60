"""A GPU that is wrong, full, crashed or inherited: "auto" gives the CPU's bits and says so once, and "cuda" raises."""

import multiprocessing
import os
import warnings

import host_cuda
import numpy as np
import pytest
from motions import walks

import gputraj as gt
from gputraj.backends import choice
from gputraj.backends.cuda import device, plan
from gputraj.retrieval.finding.find import Search

DATA = walks(70, 3, 10, 40)


@pytest.fixture(autouse=True)
def any_job_suits_a_gpu(monkeypatch):
    monkeypatch.setattr(choice, "LEAST_GPU_WORK", 0)


def sot(backend, **options):
    mean = gt.average(DATA, "sot", nodes=12, starts=1, max_iter=3, tol=0, backend=backend, **options)
    return np.append(mean.nodes, [*mean.history, mean.inertia])


def trimmed(backend):
    return gt.average(DATA[:20], "sot", nodes=12, starts=1, trim=0.2, max_iter=2, backend=backend).nodes


def clustered(backend):
    model = gt.KMeans(2, nodes=12, init=DATA[:2], max_iter=2, backend=backend).fit(DATA[:20])
    return np.append(model.cluster_centers_, [*model.labels_, *model.history_])


def streamed(backend):
    host_cuda.card.free = min(host_cuda.card.free, 2**15)
    return gt.distances(DATA, DATA[:2], backend=backend)


def distances(backend):
    return gt.distances(DATA, backend=backend)


def banded(backend):
    return gt.distances(DATA, band=0.2, backend=backend)


def elastic(backend):
    return gt.average(DATA[:6], nodes=12, backend=backend).nodes


def warps(backend):
    return gt.normalise(DATA, DATA[0], backend=backend).warps


def spread(backend):
    return gt.variance(DATA, DATA[0], backend=backend).to_frame().fillna(0).to_numpy()


def many_channels(backend):
    return gt.distances(walks(70, 8, 20, 40), backend=backend)


def long_pair(backend):
    return gt.distances(walks(1, 3, 600, 600), walks(1, 3, 300, 300, seed=1), backend=backend)


def found(backend):
    return gt.find([np.concatenate(DATA)], DATA[3], top=5, backend=backend)[["start", "stop", "distance"]].to_numpy()


def matrix_of_scores(backend):
    return gt.similarity(DATA[:5], method="procrustes", backend=backend)


def paired_scores(backend):
    return gt.score_pairs(DATA[:5], DATA[5:10], scorers="procrustes", backend=backend).to_numpy()


def twice_on_auto(job):
    """The answers, and what was said."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        answers = [job("auto"), job("auto")]
    return answers, [str(each.message) for each in said]


def assert_cpu_takes_over(job, reason):
    answers, said = twice_on_auto(job)
    expected = job("cpu")
    assert all(np.array_equal(answer, expected) for answer in answers)
    assert len(said) == 1 and reason in said[0] and "CPU" in said[0]
    with pytest.raises(ValueError, match=reason):
        job("cuda")


def plant(monkeypatch, right, wrong):
    source = device.source
    monkeypatch.setattr(device, "source", lambda *kind, **more: source(*kind, **more).replace(right, wrong))


FAULTS = {
    "blend": (sot, "shift += weight * difference", "shift -= weight * difference"),
    "move_nodes": (sot, "(1 - step) * nodes", "(1 + step) * nodes"),
    "add_samples": (sot, "i < stop; ++i", "i < start; ++i"),
    "add_costs": (sot, "high += upper >> 32", "high += upper >> 31"),
    "recurrence": (distances, "corner = above;", "corner = diagonal;"),
    "traceback": (warps, "& 3) < 2", "& 3) < 1"),
    "bands": (banded, "dividend + divisor - 1", "dividend + divisor - 0"),
    "skipping": (many_channels, "node > last_above &&", "node >= last_above &&"),
    "teams": (long_pair, "if (rank > 0) incoming = handed", "if (rank > 1) incoming = handed"),
    "open ends": (found, "starts[s] = i + s + 1", "starts[s] = i + s + 0"),
    "elastic": (elastic, "REFINING_STEPS = 4", "REFINING_STEPS = 3"),
    "tallies": (elastic, "total.whole += words.whole", "total.whole = words.whole"),
    "deviations": (spread, "past < 0 ? 1 : -1", "past > 0 ? 1 : -1"),
}


@pytest.mark.parametrize("kernel", FAULTS)
def test_a_fault_in_a_kernel_reaches_no_result(card, monkeypatch, kernel):
    job, right, wrong = FAULTS[kernel]
    plant(monkeypatch, right, wrong)
    assert_cpu_takes_over(job, "does not give the CPU's results")


def test_a_fault_reaches_no_result_of_data_that_streams(card, monkeypatch):
    plant(monkeypatch, *FAULTS["recurrence"][1:])
    assert_cpu_takes_over(streamed, "does not give the CPU's results")


@pytest.mark.parametrize("job", [sot, elastic, warps, found])
def test_a_sound_gpu_is_used_with_no_warning(card, job):
    answers, said = twice_on_auto(job)
    assert np.array_equal(answers[0], job("cpu")) and not said
    assert card.launches


@pytest.mark.parametrize("job", [matrix_of_scores, paired_scores])
def test_wrong_scores_reach_no_result(card, monkeypatch, job):
    monkeypatch.setattr(device, "name", lambda: "a card with a wrong square root")
    monkeypatch.setattr(host_cuda, "sqrt", host_cuda.cbrt, raising=False)
    assert_cpu_takes_over(job, "does not give the CPU's scores")


@pytest.mark.parametrize("job", [sot, elastic, found, matrix_of_scores, paired_scores])
def test_a_full_card(card, job):
    card.largest = 0
    assert_cpu_takes_over(job, "memory is full")


def test_a_search_says_where_it_ran(card, monkeypatch):
    monkeypatch.setattr(Search, "to_frame", lambda search: search.backend)
    assert gt.find(DATA, DATA[3]) == "cuda"
    card.largest = 0
    with pytest.warns(RuntimeWarning, match="memory is full"):
        assert gt.find(DATA, DATA[3]) == "cpu"


def test_a_card_with_no_room_for_scratch_is_used_again_once_it_has(card):
    card.free = 2**10
    assert_cpu_takes_over(distances, "memory is too full")
    card.free = 2**28
    assert gt.average(DATA, "dba", max_iter=1).backend == "cuda"


@pytest.mark.parametrize("failure", ["full", "crashed"])
@pytest.mark.parametrize("job", [sot, trimmed, clustered, warps, spread])
def test_a_failure_after_any_launch_loses_nothing(card, monkeypatch, job, failure):
    monkeypatch.setattr(plan, "LAUNCH_SECONDS", 0)  # so that a pass takes several launches
    monkeypatch.setattr(device, "processors", lambda: 1 / 8)  # of 32 threads each
    expected = job("cpu")
    job("auto")  # the trials
    counted = []
    card.on_launch = lambda name, launch: counted.append(name)
    job("auto")
    for last in range(len(counted) - 1):
        host_cuda.install()
        left = iter(range(last))

        def fail_in_the_end(name, launch, left=left):
            if next(left, None) is None:
                card.crashed = failure == "crashed"
                card.largest = 0

        card.on_launch = fail_in_the_end
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            assert np.array_equal(job("auto"), expected)
        assert len(said) == 1 or (failure == "full" and not said)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_gpu_alone(card):
    sot("cuda")

    def in_child():
        card.launches.clear()
        assert_cpu_takes_over(sot, "forked")
        assert not card.launches

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert gt.average(DATA, "dba", max_iter=1).backend == "cuda"


@pytest.mark.parametrize(
    ("driver", "advice"),
    [(12040, 'uninstall cupy-cuda13x and install the "cuda12" extra'), (11080, "update the driver$"), (0, "no GPU")],
)
def test_an_old_driver_gets_the_right_advice(card, monkeypatch, driver, advice):
    monkeypatch.setattr(host_cuda.cuda, "is_available", lambda: False)
    monkeypatch.setattr(host_cuda.cuda.runtime, "driverGetVersion", lambda: driver)
    with pytest.raises(ValueError, match=advice):
        distances("cuda")
