"""The GPU script keeps to its time on any card."""

import sys

import budget
import psutil
import pytest
from budget import Budget


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(budget.time, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize(("seconds_each", "reached"), [(1e-6, 64_000), (2e-4, 16_000), (1e-2, 1000)])
@pytest.mark.parametrize("compiling", [0, 3])
def test_work_grows_while_it_fits(clock, seconds_each, reached, compiling):
    def run(size):
        clock[0] += size * seconds_each + (compiling if clock[0] == 0 else 0)
        return -size

    assert Budget(10).largest(run, 64_000, steps=3) == (reached, -reached)


def test_time_that_a_part_leaves_goes_to_the_rest(clock):
    given = []
    for share in Budget(100).shares([2, 1, 1]):
        given.append(share.left)
        clock[0] += 10
    assert given == [50, 45, 80]


def test_a_part_that_hangs_is_ended():
    before = set(psutil.Process().children())
    assert Budget(0.1).status_of([sys.executable, "-c", "import time; time.sleep(60)"]) is None
    assert not psutil.wait_procs(set(psutil.Process().children()) - before, timeout=10)[1]
