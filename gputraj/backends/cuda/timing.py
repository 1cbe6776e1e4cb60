"""Timing each team size on the GPU at hand, and remembering the result between processes."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.protocol import host_references
from gputraj.backends.cuda import device
from gputraj.backends.cuda.aligner import CudaAligner
from gputraj.backends.cuda.launcher import Launcher, estimated_card
from gputraj.backends.cuda.plan import TEAMS, WARP, Card, Speed, strip_height
from gputraj.data.trajectories import Trajectories
from gputraj.support.compiled.jit import CACHE_FOLDER

_FRAME = Frame(np.zeros(3), 1.0, np.dtype(np.float32))
_HEIGHT = strip_height(_FRAME.steering, _FRAME.dtype.itemsize)
_NODES = 512
_ROUNDS = 2
_LONG_ENOUGH = 0.01  # seconds: many times what one block takes, so the GPU must have been full
_MOST_THREADS = 2**22


def _time_team(team: int) -> Speed:
    """Align one trajectory more and more often at once, until the GPU is full; then with a single block."""
    length = _ROUNDS * team * _HEIGHT
    random = np.random.default_rng(0)
    data = Trajectories([random.normal(size=(length, _FRAME.steering))])
    aligner = CudaAligner(data, Launcher(_FRAME, estimated_card(only_team=team)))
    references = host_references(_FRAME, random.normal(size=(_NODES, _FRAME.steering)), Layout.of([Shape(_NODES)]))

    def seconds(threads: int) -> float:
        matching = aligner.match(aligner.assign(np.zeros(threads // team, np.int64)))
        matching.costs(references)  # compiles, and takes memory
        started = perf_counter()
        matching.costs(references)
        return perf_counter() - started

    block = max(team, WARP)
    threads = block
    while (full := seconds(threads)) < _LONG_ENOUGH and threads < _MOST_THREADS:
        threads *= 4
    alone = full if threads == block else seconds(block)  # again, now that the GPU's clocks have risen
    steps = _ROUNDS * (_NODES + team - 1)
    return Speed(latency=alone / steps, rate=threads * steps / full)


def cells_per_second(speed: Speed) -> float:
    return speed.rate * _HEIGHT


def _file() -> Path | None:
    """Named after the GPU and the kernel's source."""
    if CACHE_FOLDER is None:
        return None
    text = device.name() + device.source("align", _FRAME.dtype, _FRAME.steering)
    return CACHE_FOLDER / f"gpu-{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"


def time_card() -> Card:
    """Time it anew, and remember that."""
    speeds = {team: _time_team(team) for team in TEAMS}
    if file := _file():
        draft = file.with_suffix(f".{os.getpid()}.draft")
        with suppress(OSError):  # the next process will time it again
            draft.write_text(json.dumps({team: speed._asdict() for team, speed in speeds.items()}))
            draft.replace(file)
    remembered_card.cache_clear()
    return Card(speeds, device.double_cost())


@cache
def remembered_card() -> Card | None:
    file = _file()
    if file is None:
        return None
    try:
        saved = json.loads(file.read_text())
        speeds = {team: Speed(**saved[str(team)]) for team in TEAMS}
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return Card(speeds, device.double_cost())


@cache
def timed_card() -> Card:
    return remembered_card() or time_card()
