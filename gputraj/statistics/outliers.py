"""The trajectories that fit a mean worst."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.alignment.misfits import NODE, SAMPLE, SHAPE, WORST
from gputraj.alignment.warping import FREE, Warping
from gputraj.averaging.average import average_by
from gputraj.averaging.recipe import MatchingName, MethodName
from gputraj.averaging.scatter import LEAST_MEMBERS, Scatter, misfits_and_lags
from gputraj.backends.engine import Engine
from gputraj.data.forms import CurveLike, Grouping, TrajectoriesLike, Weights
from gputraj.data.groups import group_labels
from gputraj.data.mixing import Channels
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import require_cut
from gputraj.io.inputs import as_data
from gputraj.statistics.moments import moments
from gputraj.statistics.pairing import Pairing, pair_up
from gputraj.support.columns import apart
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision

if TYPE_CHECKING:
    import pandas as pd

FLAG_SCORE = 5.0
USUAL_TRIM = 0.2


def _table(data: Trajectories, pairing: Pairing, misfits: np.ndarray, lags: np.ndarray, usual: Scatter) -> pd.DataFrame:
    import pandas as pd

    groups = pairing.comparison.groups
    labels = groups.labels
    scale = pairing.comparison.aligner.frame.scale
    shape = misfits[:, SHAPE] / scale
    shape_score = (shape - usual.shape[labels]) / usual.shape_sd[labels]
    timing_score = (lags - usual.timing[labels]) / usual.timing_sd[labels]
    score = np.hypot(np.maximum(shape_score, 0), np.maximum(timing_score, 0))
    columns = {
        "shape": shape,
        "timing": lags,
        "worst": misfits[:, WORST] / scale,
        "sample": misfits[:, SAMPLE].astype(int),
        "node": misfits[:, NODE].astype(int),
        "shape_score": shape_score,
        "timing_score": timing_score,
        "score": score,
        "flagged": score > FLAG_SCORE,
        "phase": misfits[:, SAMPLE] / np.maximum(data.lengths[groups.rows] - 1, 1),
    }
    table = pd.DataFrame(columns, index=pd.Index(groups.rows, name="trajectory"))
    meta = data.meta.iloc[groups.rows].set_axis(table.index)
    if "rate" in meta:
        start = pd.to_numeric(meta.get("start", 0), errors="coerce")
        table["time"] = (start + table["sample"]) / pd.to_numeric(meta["rate"], errors="coerce")
    table = apart(meta, ["trajectory", *table]).join(table)
    return table.sort_values(["score", "shape"], ascending=False, kind="stable")


def _against_own_group(pairing: Pairing) -> tuple[np.ndarray, np.ndarray, Scatter]:
    """Each member's misfits and lag, and their scatter over all the members."""
    phase = moments(pairing.comparison).phase
    misfits, lags = misfits_and_lags(pairing.comparison, phase)
    return misfits, lags, Scatter.of(pairing.comparison, phase, misfits[:, SHAPE], lags)


def rank_within_groups(data: Trajectories, pairing: Pairing) -> pd.DataFrame:
    """The table of `outliers`, for means that were made from this very data."""
    return _table(data, pairing, *_against_own_group(pairing))


def _rank_against(data: Trajectories, pairing: Pairing, usual: Scatter) -> pd.DataFrame:
    misfits, lags = misfits_and_lags(pairing.comparison, usual.phase)
    return _table(data, pairing, misfits, lags, usual)


def _stored_scatter(pairing: Pairing) -> Scatter | None:
    known = [mean.scatter for mean in pairing.means if mean.scatter is not None and mean.count >= LEAST_MEMBERS]
    if len(known) < len(pairing.keys):
        return None
    return Scatter(*map(np.array, zip(*known, strict=True)))


def outliers(
    data: TrajectoriesLike,
    mean: CurveLike | Mapping[Any, CurveLike] | None = None,
    *,
    by: Grouping = None,
    closed: bool | None = None,
    band: float | None = None,
    itakura: float | None = None,
    weights: Weights = None,
    balance: Grouping = None,
    method: MethodName | None = None,
    nodes: int | None = None,
    align_on: Channels = None,
    trim: float | None = None,
    init: CurveLike | None = None,
    radius: float | None = None,
    neighbourhood: Sequence[float] | None = None,
    matching: MatchingName | None = None,
    step: float | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    seed: int | None = None,
    starts: int | None = None,
    checkpoint: FilePath | None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> pd.DataFrame:
    """Rank trajectories by how little they fit a mean. Nothing is removed.

    Parameters
    ----------
    data, by
        As in `average_by`.
    mean
        By default, each group's own mean, made without its worst-fitting 20%. A `Mean` of other data, such as that of
        controls, brings the scatter of its own trajectories, and the scores are measured by that. Plain nodes, and a
        mean of fewer than three, bring none, so the data's scatter about its own mean stands in. With `by`, this may
        be a mapping from group to mean.
    closed, band, itakura
        As in `average`; by default the `Mean`'s own.
    weights, balance
        As in `average`. They count in the mean, and in the medians that the scores start from. Trajectories of
        weight 0 are left out.
    method, nodes, align_on, trim, init, radius, neighbourhood, matching, step, max_iter, tol, seed, starts, checkpoint
        How to make the mean, as in `average`, if none is given.
    backend, dtype, n_jobs, memory_limit
        As in `average`.

    Returns
    -------
    DataFrame
        Worst first, indexed by trajectory, with the metadata and: `shape`, the RMS distance after alignment;
        `timing`, the RMS difference in phase; `shape_score` and `timing_score`, the same in robust SDs above the
        median; `score`, their root sum of squares; `flagged`, a score over 5; and of the farthest sample, its
        distance `worst`, its number `sample`, its `phase` from 0 to 1, its `node`, and its `time` in seconds from the
        start of the file, where the rate is known. With mixed units, distances are those of `Mean.inertia`. Scores
        are NaN where fewer than three trajectories show what is usual.

    Examples
    --------
    >>> import gputraj as gt
    >>> strokes = list(gt.rowing_strokes(20))
    >>> strokes[7] = strokes[7] + [0, 0, 0.5]
    >>> gt.outliers(strokes).query("flagged").index.tolist()
    [7]
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    data = as_data(data)
    require_cut(data)
    warping = Warping(band, itakura)
    making = {
        "method": method,
        "nodes": nodes,
        "align_on": align_on,
        "trim": trim,
        "init": init,
        "radius": radius,
        "neighbourhood": neighbourhood,
        "matching": matching,
        "step": step,
        "max_iter": max_iter,
        "tol": tol,
        "seed": seed,
        "starts": starts,
        "checkpoint": checkpoint,
    }
    given: dict[str, Any] = {name: value for name, value in making.items() if value is not None}

    def paired(means: Mapping[Any, CurveLike], limits: Warping = FREE) -> Pairing:
        return pair_up(data, means, by, engine, closed=closed, warping=limits, weights=weights, balance=balance)

    def own_means(**settings: Any) -> Mapping[Any, CurveLike]:
        usual: dict[str, Any] = {"trim": USUAL_TRIM, "closed": bool(closed), "band": band, "itakura": itakura}
        return average_by(
            data,
            by,
            weights=weights,
            balance=balance,
            backend=backend,
            dtype=dtype,
            n_jobs=n_jobs,
            memory_limit=memory_limit,
            **usual | settings,
        )

    if mean is None:
        return rank_within_groups(data, paired(own_means(**given)))
    if given:
        raise ValueError(f"{next(iter(given))} says how to make a mean, so it has no effect when one is given")
    pairing = paired(mean if isinstance(mean, Mapping) else dict.fromkeys(group_labels(data, by)[1], mean), warping)
    usual = _stored_scatter(pairing)
    if usual is not None:
        if weights is not None or balance is not None:
            raise ValueError("weights have no effect here: the scores go by the mean's own trajectories and weights")
        return _rank_against(data, pairing, usual)

    like = pairing.means[0] if pairing.means else None
    own = own_means(method=like.method if like else "sot", nodes=pairing.nodes.shape[1], align_on=pairing.mix.steering)
    _, _, about_own = _against_own_group(paired(own))
    misfits, lags, about_given = _against_own_group(pairing)
    return _table(
        data, pairing, misfits, lags, about_given._replace(shape=about_own.shape, shape_sd=about_own.shape_sd)
    )
