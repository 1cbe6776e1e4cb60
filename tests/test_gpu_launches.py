"""When a GPU is started, how it is timed, and how its work is cut into launches."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from motions import same_bits, walks

import gputraj as gt
from gputraj.backends import choice
from gputraj.backends.cuda import device, launcher, plan, timing, trust
from gputraj.backends.cuda.plan import Card, Speed, Work
from gputraj.data.groups import Groups
from gputraj.scoring import scorers

DESKTOP = Card.estimated(processors=20, double_cost=64)


def test_auto_counts_the_start_of_the_gpu(card, monkeypatch):
    monkeypatch.setattr(device, "started", lambda: False)

    def backend_for(trajectories, passes):
        return choice.describe_machine("auto", 3, 8, None, trajectories * 275 * 100 * 6, passes).backend

    monkeypatch.setattr(choice._Start, "work_done", 0)
    assert backend_for(10_000, passes=20) == "cpu"
    assert backend_for(1_000_000, passes=20) == "cuda"
    monkeypatch.setattr(choice._Start, "work_done", 0)
    many_small = [backend_for(50_000, passes=20) for _ in range(6)]
    assert many_small == ["cpu"] * 4 + ["cuda"] * 2


@pytest.fixture
def slow_shuffles(card, monkeypatch, tmp_path):
    """A card that computes nothing, on whose clock teams of 32 are very slow."""
    speeds = {1: Speed(4e-7, 2e9), 32: Speed(9e-6, 1e8), 256: Speed(6e-7, 1e9)}
    clock = [0.0]

    def tick(name, launch):
        clock[0] += timing._ROUNDS * (timing._NODES + launch.team - 1) * speeds[launch.team].seconds(launch.threads)
        return True

    card.on_launch = tick
    monkeypatch.setattr(timing, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(timing, "CACHE_FOLDER", tmp_path)
    return speeds


def test_a_large_job_has_the_card_timed_once(card, slow_shuffles, tmp_path):
    card.processors = 132
    few = Work(200, 400, 100, channels=3, itemsize=4, traced=True, banded=False)
    assert trust.TrustedLauncher(timing._FRAME).plan(few).variant.team == 32
    assert not card.launches

    trust.TrustedLauncher(timing._FRAME).plan(few._replace(jobs=200_000))
    for team, speed in timing.timed_card().speeds.items():
        assert speed == pytest.approx(slow_shuffles[team], rel=0.05)

    def as_in_a_new_process():
        timing.timed_card.cache_clear()
        timing.remembered_card.cache_clear()
        card.launches.clear()
        trust.TrustedLauncher(timing._FRAME).plan(few._replace(jobs=200_000))
        return trust.TrustedLauncher(timing._FRAME).plan(few).variant.team

    assert as_in_a_new_process() == 1 and not card.launches
    (file,) = tmp_path.iterdir()
    file.write_text('{"1": ')
    assert as_in_a_new_process() == 1 and card.launches


@pytest.mark.parametrize("itemsize", [4, 8])
@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    ("jobs", "length", "nodes", "channels"),
    [(10**8, 275, 100, 3), (10**6, 400, 400, 300), (20_000, 5000, 5000, 3), (1, 100_000, 5000, 3)],
)
def test_no_launch_is_planned_to_last_long(jobs, length, nodes, channels, itemsize, traced):
    chosen = plan.plan(Work(jobs, length, nodes, channels, itemsize, traced, banded=False), DESKTOP, 2**33)
    team = chosen.variant.team
    operations = chosen.samples / team * (nodes + team - 1) * (channels + 3)
    seconds = DESKTOP.in_steps(operations, itemsize) * DESKTOP.speeds[team].seconds(chosen.jobs * team)
    assert plan.LAUNCH_SECONDS / 10 < seconds < 3 * plan.LAUNCH_SECONDS


@pytest.mark.parametrize("limits", [{}, {"band": 0.05}, {"itakura": 1.3}], ids=str)
@pytest.mark.parametrize("team", [1, 32])
def test_an_alignment_over_several_launches_keeps_its_bits(card, monkeypatch, team, limits):
    monkeypatch.setattr(plan, "LAUNCH_SECONDS", 0)
    monkeypatch.setattr(trust, "estimated_card", lambda only_team=team: launcher.estimated_card(only_team))
    data = walks(3, 3, 600, 1600)
    same_bits(*(gt.average(data, "dba", 40, starts=1, max_iter=1, backend=each, **limits) for each in ("cuda", "cpu")))
    card.launches.clear()
    gt.align(data[0], data[1][:40], backend="cuda", **limits)
    assert card.launches[1:] == [("wait", 0), ("align", team)] * -(-len(data[0]) // (16 * team))


def test_a_slope_is_refused_where_the_cpu_would_round_its_edge(card):
    x = np.arange(3_100_000.0)
    with pytest.raises(ValueError, match="takes itakura only"):
        gt.distances([x], [x], band=0, itakura=1.001, backend="cuda")


def test_long_runs_at_one_node_are_traced(cuda):
    x = np.repeat([0.0, 3, 1, 5, 2, 4], [16, 1, 47, 32, 15, 70])
    y = np.array([0.0, 3, 3, 1, 5, 2, 4])
    assert gt.align(x, y, backend=cuda).path.tolist() == list(map(list, naive.dtw(x[:, None], y[:, None])[1]))


def test_the_scorers_chunks_follow_free_memory(card):
    sizes = []
    for card.free in (2**30, 2**32):
        sizes.append(scorers._chunk_values("cuda"))
        assert 8 * sizes[-1] <= card.free / 16
    assert sizes[1] == 4 * sizes[0]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1),
    st.lists(st.integers(0, 9), min_size=5, max_size=5),
)
def test_trimming_with_no_sort_keeps_those_that_a_sort_would(members, counts):
    labels, values = np.array(members).T.copy()
    groups = Groups(np.arange(len(labels)), labels, 1.0 + np.arange(len(labels)), 5)
    expected = groups.take(groups.ranks(values) < np.array(counts)[labels])
    found = groups.least(values.astype(float), np.array(counts))
    for field in ("rows", "labels", "weights"):
        assert np.array_equal(getattr(found, field), getattr(expected, field))
