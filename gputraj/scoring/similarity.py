"""How alike movements are, wherever and however large they were made."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.alignment.protocol import to_host
from gputraj.backends.engine import Engine
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data, require_memory
from gputraj.retrieval.nearest import cheapest, merged
from gputraj.scoring.choice import DEFAULT_IGNORE, Scoring, plane_columns
from gputraj.scoring.outlines import Outlines
from gputraj.scoring.scorers import INVARIANCES, SCORERS, pair_scores
from gputraj.scoring.sequences import Setting, superpose
from gputraj.support import checks, threads

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_ROWS = {"cpu": 256, "cuda": 8192}
_PANEL = 4096


def scorers() -> pd.DataFrame:
    """Each scorer, with what it ignores, whether it needs a plane, and a path's score with itself."""
    import pandas as pd

    rows = {
        name: {**{each: each in s.ignores for each in INVARIANCES}, "planar": s.planar, "best": s.best}
        for name, s in SCORERS.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("scorer")


def _score_block(
    block: Trajectories, backend: str, scoring: Scoring, targets: list[np.ndarray], top: int
) -> np.ndarray:
    """(block, targets) scores; or with `top`, for each target the (2, top) places and negated scores of its best."""
    job = scoring.job
    described = zip(job.names, job.describe(block, backend), map(job.setting(backend).xp.asarray, targets), strict=True)
    scores = scoring.combine(job.compare(*each, backend) for each in described)
    return cheapest(-scores.T, top) if top else scores


def _blocks(
    data: Trajectories, other: Trajectories, scoring: Scoring, engine: Engine, top: int = 0
) -> Iterator[tuple[np.ndarray, slice, np.ndarray]]:
    """Targets are described a panel at a time, and the data once for each panel."""
    work = 2e3 * len(data) * len(scoring.job.names) * (len(other) + 10)
    light = len(scoring.job.names) == 1 and len(other) <= 64
    for first in range(0, len(other), _PANEL):
        panel = slice(first, first + _PANEL)
        parts = [scoring.job.describe(other.take(rows), "cpu") for rows in _runs(np.arange(len(other))[panel])]
        targets = [np.concatenate([to_host(part[k]) for part in parts]) for k in range(len(scoring.job.names))]
        sizes = {name: rows * (4 if light else 1) for name, rows in _BLOCK_ROWS.items()}
        for rows, answer in engine.each_block(data, sizes, work, _score_block, scoring, targets, top):
            yield rows, panel, answer


def _runs(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // _BLOCK_ROWS["cpu"]))


def _prepare(
    data: Any, other: Any, method: Any, closed: bool, options: dict[str, Any]
) -> tuple[Trajectories, Trajectories, Scoring, Engine]:
    data = as_data(data)
    other = data if other is None else as_data(other)
    own = {name: options.pop(name) for name in ("plane", "mirror", "ignore") if name in options}
    return data, other, Scoring.of(data, other, method, closed, **own), Engine.split(options)[0]


def _matrix(data: Trajectories, other: Trajectories, scoring: Scoring, engine: Engine) -> np.ndarray:
    require_memory(
        f"a {len(data):,} by {len(other):,} matrix",
        8 * len(data) * len(other),
        engine.memory_limit,
        "search for the best few instead",
    )
    matrix = np.empty((len(data), len(other)))
    for rows, panel, scores in _blocks(data, other, scoring, engine):
        matrix[rows, panel] = scores
    return matrix


def similarity(
    data: Any, other: Any = None, method: Any = "average", closed: bool = False, **options: Any
) -> np.ndarray:
    """The `(len(data), len(other))` scores; higher is more alike. A pair's score does not depend on the others.

    Parameters
    ----------
    method
        A scorer from `scorers()`; a list of them to average; a fitted `Stack`; or "average", the mean z-score of
        all that ignore what `ignore` names.
    closed
        The paths are outlines, which may start anywhere and run either way.
    ignore
        Any of "shift", "scale", "rotation", "mirror" and "direction"; by default the first three.
    mirror
        The same as adding "mirror" to `ignore`.
    plane
        Two channels, such as "xz" or (0, 2), to project onto. Without it, paths that are not planar are compared
        in all their channels, by the scorers that can.
    backend, n_jobs, memory_limit
        See `gputraj.engine.Engine`. Scores are float64, and agree between backends to rounding.

    Notes
    -----
    Kitts, Cooke and Sekuler, "Real-time trajectory analysis using stacked invariance estimators".
    """
    return _matrix(*_prepare(data, other, method, closed, options))


def dissimilarity(
    data: Any, other: Any = None, method: Any = "average", closed: bool = False, **options: Any
) -> np.ndarray:
    """How far each score falls short of a perfect one, as clustering takes it."""
    first, second, scoring, engine = _prepare(data, other, method, closed, options)
    apart = np.maximum(scoring.best - _matrix(first, second, scoring, engine), 0)
    if other is None:
        apart = (apart + apart.T) / 2
        np.fill_diagonal(apart, 0)
    return apart


def _ranked(best: np.ndarray, same: bool) -> pd.DataFrame:
    """From (targets, 2, k) rows and negated scores. With `same`, each target has one match too many, or itself."""
    import pandas as pd

    if same:
        kept = np.argsort(best[:, 0] == np.arange(len(best))[:, None], axis=1, kind="stable")[:, :-1]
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
    return _ranked(cheapest(-scores.T, k + same), same)


def search(
    data: Any, targets: Any = None, k: int = 10, method: Any = "average", closed: bool = False, **options: Any
) -> pd.DataFrame:
    """The `k` trajectories most like each target, with no matrix of all pairs. The options are those of `similarity`.

    With no targets, each trajectory is one, and is not its own match.

    Returns
    -------
    DataFrame
        `target`, `rank` from 1, `trajectory` and `score`.
    """
    same = targets is None
    data, targets, scoring, engine = _prepare(data, targets, method, closed, options)
    k = min(checks.whole("k", k) + same, len(data))
    require_memory(
        f"{k:,} matches for each of {len(targets):,} targets",
        64 * k * len(targets),
        engine.memory_limit,
        "ask for fewer",
    )
    best = np.full((len(targets), 2, k), np.inf)
    for rows, panel, found in _blocks(data, targets, scoring, engine, k):
        found[:, 0] = rows[found[:, 0].astype(np.int64)]
        best[panel] = merged(best[panel], found, k)
    return _ranked(best, same)


def overlay(
    data: Trajectories, target: Trajectories, closed: bool = False, plane: Any = None, ignore: Any = DEFAULT_IGNORE
) -> Trajectories:
    """A target's outline, and then each of `data` laid over it by the best shift, scale and rotation."""
    columns = plane_columns(plane, data)
    setting, (own, theirs) = (
        Setting(np, "cpu", closed, "mirror" in ignore),
        (Outlines.of(each, columns, closed, np) for each in (target, data)),
    )
    turned = (
        superpose(theirs.points[:, None], own.points[None], setting)[:, 0] if "rotation" in ignore else theirs.points
    )
    points = np.concatenate([own.points, turned]).transpose(0, 2, 1) * own.radii + own.centres
    shown = columns or range(len(target.channels))
    return Trajectories(points, channels=[target.channels[k] for k in shown], units=[target.units[k] for k in shown])


def score_pairs(
    targets: Any, responses: Any, closed: bool = False, *, scorers: Any = None, **options: Any
) -> pd.DataFrame:
    """Each response against its own target, or all against a single one: a row a pair, and a column a scorer.

    By default, all scorers that suit the number of channels. The options are those of `similarity`.
    """
    import pandas as pd

    mirror = bool(options.pop("mirror", False))
    responses, targets, scoring, engine = _prepare(
        responses, targets, scorers or "average", closed, {"ignore": (), **options}
    )
    if len(targets) not in (1, len(responses)):
        raise ValueError(f"there are {len(targets)} targets for {len(responses)} responses")
    job, backend = (
        scoring.job._replace(mirror=mirror or scoring.job.mirror),
        engine.machine(len(targets.channels), 4e4 * len(responses)).backend,
    )

    def run(rows: np.ndarray) -> np.ndarray:
        return pair_scores(job, targets.take(rows % len(targets)), responses.take(rows), backend)

    with threads.alone():
        scores = np.concatenate(list(threads.stream(run, _runs(np.arange(len(responses))), engine.jobs)))
    table = pd.DataFrame(scores, columns=list(job.names))
    table.attrs = {"closed": job.closed, "mirror": job.mirror}  # a stack keeps these
    return table
