"""Feedback on cycles as they come, and finding them in a stream."""

import io
import itertools
import json
from types import SimpleNamespace

import files
import naive
import numpy as np
import pytest
from motions import circle, gait, walks

import gputraj as gt


def test_feedback_is_the_distance_from_the_mean_before():
    live = gt.OnlineSOT()
    assert live.add(circle(200)).rms < 0.01
    for _ in range(5):
        live.add(circle(200))
    np.testing.assert_allclose(live.add(circle(300, 1.1, 0.3)).deviation, 0.1, atol=0.01)


def test_a_change_of_style_is_followed_within_ten_cycles():
    live = gt.OnlineSOT()
    for _ in range(40):
        live.add(circle(150))
    errors = [live.add(circle(150) * [1.5, 0.6]).rms for _ in range(11)]
    assert errors[-1] < 0.1 * errors[0]


def test_a_wild_first_cycle_is_forgotten():
    live = gt.OnlineSOT()
    live.add(np.random.default_rng(0).normal(0, 50, (120, 2)))
    for _ in range(35):
        feedback = live.add(circle(150))
    assert feedback.rms < 0.01
    np.testing.assert_allclose(np.hypot(*live.nodes.T), 1, atol=0.02)


def test_refining_keeps_the_mean_on_the_data():
    live = gt.OnlineSOT(50)
    for radius in (0.98, 1.02) * 5:
        live.add(circle(100, radius))
    assert live.refine(0.05) > 0
    np.testing.assert_allclose(np.hypot(*live.nodes.T), 1, atol=0.03)


def _refine(live, rounds, monkeypatch):
    """Refine by a clock that ticks once a round."""
    monkeypatch.setattr("gputraj.averaging.online.time", SimpleNamespace(perf_counter=itertools.count().__next__))
    assert live.refine(rounds + 1) == rounds


@pytest.mark.parametrize("options", [{"radius": 1}, {"radius": 2, "band": 0.15}], ids=str)
def test_with_one_cycle_adding_and_refining_are_steps_of_sot(monkeypatch, options):
    (cycle,) = walks(1, 2, 60, 60)
    live = gt.OnlineSOT(12, closed=False, step=0.3, **options)
    live.add(cycle)
    added, _ = naive.sot([cycle], naive.stretch(cycle, 12), 1, **options)
    np.testing.assert_allclose(live.nodes, added, atol=1e-9)
    _refine(live, 8, monkeypatch)
    refined, _ = naive.sot([cycle], added, 8, step=0.3, **options)
    assert np.abs(refined - added).max() > 0.05
    np.testing.assert_allclose(live.nodes, refined, atol=1e-9)


def test_refining_follows_the_newest_cycle_when_the_others_weigh_nothing(monkeypatch):
    cycles = walks(5, 2, 50, 70)
    live = gt.OnlineSOT(12, closed=False, memory=3, decay=10, step=0.3)
    for cycle in cycles:
        live.add(cycle)
    expected, _ = naive.sot(cycles[-1:], live.nodes, 8, step=0.3)
    _refine(live, 8, monkeypatch)
    np.testing.assert_allclose(live.nodes, expected, atol=1e-9)


def test_the_worst_deviation_is_placed_in_the_cycles_own_time():
    live = gt.OnlineSOT()
    live.add(circle(200))
    time = np.linspace(0, 1, 400)
    angle = 2 * np.pi * time**2  # at half time it has gone a quarter of the way
    radius = 1 + 0.1 * np.exp(-(((time - 0.5) / 0.05) ** 2))
    feedback = live.add(radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]))
    assert feedback.worst == pytest.approx(0.1, abs=0.01)
    assert feedback.phase == pytest.approx(0.5, abs=0.02)


def test_memory_is_flat(python):
    """In a process of its own, since other tests leave threads that allocate."""
    code = """
import tracemalloc
import gputraj as gt
live = gt.OnlineSOT(20)
cycle = gt.rowing_strokes(1)[0][::5]
live.add(cycle)
tracemalloc.start()
for _ in range(2):
    for _ in range(500):
        live.add(cycle)
    print(tracemalloc.get_traced_memory()[0])
"""
    earlier, later = map(int, python(code).split())
    assert later - earlier < 20_000


def test_a_bad_cycle_leaves_the_mean_as_it_was():
    live = gt.OnlineSOT()
    live.add(circle(50))
    before = live.nodes
    for bad in (np.full((9, 2), np.nan), np.ones((9, 3)), []):
        with pytest.raises(ValueError):
            live.add(bad)
    assert live.count == 1 and np.array_equal(live.nodes, before)


def _lines(output):
    return [json.loads(line) for line in output.out.splitlines()]


@pytest.mark.parametrize("cut", ["event:Right Foot Strike", "peak:x", "auto"])
def test_a_replay_finds_each_cycle_once(command, cut):
    files.write_c3d("walk.c3d", gait(), events=files.strikes())
    lines = _lines(command("stream", "walk.c3d", "-m", "RHEE", "--cut", cut))
    np.testing.assert_allclose([line["start"] for line in lines], 25 + 100 * np.arange(6), atol=2)
    assert [line["cycle"] for line in lines] == list(range(6)) and lines[-1]["rms"] < 0.005


@pytest.mark.parametrize("cut", ["peak:x", "rise:z=0.05", "auto"])
def test_standard_input_with_a_rest_and_uneven_strokes(command, monkeypatch, cut):
    strokes = gt.rowing_strokes(30)
    rest = strokes[0][0] + np.random.default_rng(0).normal(0, 0.001, (400, 3))
    text = "time;X;Y;Z\n" + files.rows(np.concatenate([rest, strokes.points]), ";", lambda k: [k / 100]).replace(
        ".", ","
    )
    monkeypatch.setattr("sys.stdin", io.StringIO(text))
    lines = [line for line in _lines(command("stream", "--cut", cut)) if "cycle" in line]
    assert 28 <= len(lines) <= 30 and all(1.7 < line["duration"] < 3.1 for line in lines[1:])


def test_feedback_comes_before_the_next_cycle_ends(command, monkeypatch, capsys):
    printed = []

    def samples():
        for row in files.rows(gait()["RHEE"], " ").splitlines():
            printed.append(capsys.readouterr().out.count("\n"))
            yield row

    monkeypatch.setattr("sys.stdin", samples())
    command("stream", "--cut", "peak:x")
    delays = np.flatnonzero(printed) - (125 + 100 * np.arange(6))
    assert (delays > 0).all() and (delays < 40).all()


def test_a_gap_drops_its_cycle_and_the_stream_goes_on(command, monkeypatch):
    heel = gait()["RHEE"]
    heel[360:390] = np.nan
    monkeypatch.setattr("sys.stdin", io.StringIO(files.rows(heel)))
    lines = _lines(command("stream", "--cut", "peak:x", "--rate", 100))
    assert ["dropped" in line for line in lines] == [False, False, False, True, False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no samples"), ("1,2\n3\n", "line 2 has 1"), ("1,2\n3,x\n", "line 2"), ("1,2\n" * 99, "no whole cycle")],
)
def test_bad_streams_name_their_cause(command, monkeypatch, text, message):
    monkeypatch.setattr("sys.stdin", io.StringIO(text))
    assert message in command("stream", status=1).err


def test_a_travelling_marker_is_refused(command):
    files.write_c3d("walk.c3d", gait(speed=1.3), events=files.strikes())
    assert (
        "--relative-to" in command("stream", "walk.c3d", "-m", "RHEE", "--cut", "event:Right Foot Strike", status=1).err
    )


@pytest.mark.parametrize("channels", [1, 3, 40])
def test_the_first_cycle_waits_for_no_kernel(monkeypatch, channels):
    live = gt.OnlineSOT(nodes=20)
    monkeypatch.delattr("gputraj.backends.cpu.sweeps._address")
    monkeypatch.delattr("gputraj.backends.cpu.pair.sweeps_for")
    cycle = np.sin(np.linspace(0, 2 * np.pi, 53)[:, None] + np.arange(channels))
    live.add(cycle)
    assert live.add(cycle).rms < 0.1 * np.sqrt(channels)
