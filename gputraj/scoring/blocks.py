"""Scoring many paths against many targets, a block at a time, and ranking the matches."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gputraj.alignment.warping import Warping
from gputraj.backends.choice import Machine
from gputraj.backends.engine import Engine
from gputraj.data.trajectories import Trajectories
from gputraj.retrieval.nearest import cheapest, merged, neighbours_among
from gputraj.scoring.choice import Scoring
from gputraj.scoring.scorers import Job, pair_scores
from gputraj.scoring.trial import require_trusted
from gputraj.support import threads
from gputraj.support.checks import require_memory

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_ROWS = {"cpu": 256, "cuda": 8192}
_PANEL = 4096  # targets described at once
_FEW_TARGETS = 64  # with one scorer and no more targets than this, blocks can be larger
_WORK_PER_SCORE = 2e3  # in DTW cells, which is how an engine decides whether a GPU is worth starting
_WORK_PER_PAIR = 4e4  # for all scorers
_BYTES_PER_MATCH = 64


def _runs(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // _BLOCK_ROWS["cpu"]))


def _score_block(
    block: Trajectories, backend: str, scoring: Scoring, targets: list[np.ndarray], top: int
) -> np.ndarray:
    """(block, targets) scores; or with `top`, for each target the (2, top) places and negated scores of its best."""
    job = scoring.job
    require_trusted(job, len(block.channels), backend)
    xp = job.setting(backend).xp
    described = zip(job.names, job.describe(block, backend), targets, strict=True)
    scores = scoring.combine(job.compare(name, own, xp.asarray(theirs), backend) for name, own, theirs in described)
    return cheapest(-scores.T, top) if top else scores


def _blocks(
    data: Trajectories, other: Trajectories, scoring: Scoring, engine: Engine, top: int = 0
) -> Iterator[tuple[np.ndarray, slice, np.ndarray]]:
    """Targets are described a panel at a time, and the data once for each panel."""
    names = scoring.job.names
    work = _WORK_PER_SCORE * len(data) * len(names) * (len(other) + 10)
    light = len(names) == 1 and len(other) <= _FEW_TARGETS
    sizes = {backend: 4 * rows if light else rows for backend, rows in _BLOCK_ROWS.items()}
    for first in range(0, len(other), _PANEL):
        panel = slice(first, first + _PANEL)
        parts = [scoring.job.describe(other.take(rows), "cpu") for rows in _runs(np.arange(len(other))[panel])]
        targets = [np.concatenate(descriptors) for descriptors in zip(*parts, strict=True)]
        for rows, answer in engine.each_block(data, sizes, work, _score_block, scoring, targets, top):
            yield rows, panel, answer


def score_matrix(data: Trajectories, other: Trajectories, scoring: Scoring, engine: Engine) -> np.ndarray:
    what = f"a {len(data):,} by {len(other):,} matrix"
    require_memory(what, 8 * len(data) * len(other), engine.memory_limit, "search for the best few instead")
    matrix = np.empty((len(data), len(other)))
    for rows, panel, scores in _blocks(data, other, scoring, engine):
        matrix[rows, panel] = scores
    return matrix


def paired_scores(job: Job, targets: Trajectories, responses: Trajectories, engine: Engine) -> np.ndarray:
    """(responses, scorers): each response against its own target, or against the only one."""
    what = f"a table of {len(responses):,} pairs"
    require_memory(what, 16 * len(responses) * len(job.names), engine.memory_limit, "score fewer at a time")
    machine = engine.machine(len(targets.channels), _WORK_PER_PAIR * len(responses))

    def score_on(rows: np.ndarray, chosen: Machine) -> np.ndarray:
        require_trusted(job, len(targets.channels), chosen.backend)
        return pair_scores(job, targets.take(rows % len(targets)), responses.take(rows), chosen.backend)

    def run(rows: np.ndarray) -> np.ndarray:
        return machine.run(partial(score_on, rows))

    with threads.alone():
        return np.concatenate(list(threads.stream(run, _runs(np.arange(len(responses))), engine.jobs)))


def _ranked(best: np.ndarray, same: bool) -> pd.DataFrame:
    """From (targets, 2, k) rows and negated scores. With `same`, each target has one match too many, or itself."""
    import pandas as pd

    if same:
        is_itself = best[:, 0] == np.arange(len(best))[:, None]
        kept = np.argsort(is_itself, axis=1, kind="stable")[:, :-1]
        best = np.take_along_axis(best, kept[:, None], 2)
    if not best.shape[2]:
        raise ValueError("a single trajectory has no other to match; give targets")
    target, rank = np.divmod(np.arange(len(best) * best.shape[2]), best.shape[2])
    return pd.DataFrame(
        {
            "target": target,
            "rank": rank + 1,
            "trajectory": best[:, 0].ravel().astype(np.int64),
            "score": -best[:, 1].ravel(),
        }
    )


def best_of(scores: np.ndarray, k: int, same: bool = False) -> pd.DataFrame:
    """What `search` gives, from a matrix of `similarity`."""
    return _ranked(cheapest(-scores.T, k + 1 if same else k), same)


def _matches_to_keep(data: Trajectories, targets: Trajectories, engine: Engine, k: int, same: bool) -> int:
    kept = min(k + 1 if same else k, len(data))
    what = f"{kept:,} matches for each of {len(targets):,} targets"
    require_memory(what, _BYTES_PER_MATCH * kept * len(targets), engine.memory_limit, "ask for fewer")
    return kept


def nearest_matches(
    data: Trajectories, targets: Trajectories, warping: Warping, engine: Engine, k: int, same: bool
) -> pd.DataFrame:
    """What `search` gives for DTW. With `same`, the targets are the data."""
    kept = _matches_to_keep(data, targets, engine, k, same)
    aligner = engine.aligner(data, targets.lengths.sum(), [] if same else [targets])
    apart, rows = neighbours_among(aligner, targets, kept, warping)
    matches = _ranked(np.stack([rows, apart], axis=1), same)
    return matches.assign(distance=-matches["score"])


def best_matches(
    data: Trajectories, targets: Trajectories, scoring: Scoring, engine: Engine, k: int, same: bool
) -> pd.DataFrame:
    """What `search` gives for a score. With `same`, the targets are the data."""
    kept = _matches_to_keep(data, targets, engine, k, same)
    best = np.full((len(targets), 2, kept), np.inf)
    for rows, panel, found in _blocks(data, targets, scoring, engine, kept):
        found[:, 0] = rows[found[:, 0].astype(np.int64)]
        best[panel] = merged(best[panel], found, kept)
    return _ranked(best, same)
