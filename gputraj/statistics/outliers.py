"""The trajectories that fit their group's mean worst."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.averaging.average import average_by
from gputraj.backends.engine import Engine
from gputraj.data.groups import Groups, group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data
from gputraj.statistics.moments import MISFITS, misfits, moments
from gputraj.statistics.variance import compare
from gputraj.support.columns import apart

if TYPE_CHECKING:
    import pandas as pd

FLAG_SCORE = 5.0
_TRIM = 0.2


def _robust_scores(groups: Groups, values: np.ndarray) -> np.ndarray:
    """Distances above the group's median, in SDs as the median absolute deviation estimates them.

    That estimate has a floor, which is higher in a small group.
    """
    median = groups.median(values)
    scale = np.maximum(
        1.4826 * groups.median(np.abs(values - median)), np.maximum(0.05, 2 / groups.sizes[groups.labels]) * median
    )
    return (values - median) / np.maximum(scale, max(1e-6 * values.max(), 1e-300))


def trimmed_means(data: Trajectories, by: Any, **options: Any) -> dict[Any, Any]:
    """Means that outliers have not pulled toward themselves."""
    return average_by(data, by, **{"trim": _TRIM, **options})


def outliers(data: Any, mean: Any = None, *, by: Any = None, **options: Any) -> pd.DataFrame:
    """Rank trajectories by how little they fit their group's mean. Nothing is removed.

    Parameters
    ----------
    mean
        A `Mean`, nodes, or with `by` a mapping of them; the options are then those of `variance`. By default,
        a mean that trims 20%, made with the options of `average`.

    Returns
    -------
    DataFrame
        Worst first, indexed by trajectory, with the metadata and: `shape`, the RMS distance along the path;
        `timing`, the RMS difference in phase; `shape_score` and `timing_score`, the same in robust SDs above the
        median; `score`, their root sum of squares; `flagged`, a score over 5; and of the farthest step, its
        distance `worst`, its `sample`, its `phase` from 0 to 1, its `node`, and its `time` in seconds from the
        start of the file, where the rate is known.
    """
    import pandas as pd

    data = as_data(data)
    if mean is None:
        mean = trimmed_means(data, by, **options)
        options = {name: value for name, value in options.items() if name in Engine.OPTIONS}
    means = mean if isinstance(mean, Mapping) else dict.fromkeys(group_labels(data, by)[1], mean)
    comparison = compare(data, means, by, **options)[0]
    groups, measured = comparison.groups, partial(misfits, phase=moments(comparison).phase)
    found = dict(zip(MISFITS, comparison.each_member(measured, len(MISFITS)).T, strict=True))
    table = pd.DataFrame(found, index=pd.Index(groups.rows, name="trajectory")).astype({"sample": int, "node": int})
    table[["shape", "worst"]] /= comparison.aligner.frame.scale
    scores = {f"{name}_score": _robust_scores(groups, found[name]) for name in ("shape", "timing")}
    score = np.hypot(*np.maximum(list(scores.values()), 0))
    table = table.assign(**scores, score=score, flagged=score > FLAG_SCORE)
    table["phase"] = table["sample"] / np.maximum(data.lengths[groups.rows] - 1, 1)
    meta = data.meta.iloc[groups.rows].set_axis(table.index)
    if "rate" in meta:
        start, rate = (pd.to_numeric(meta.get(name, 0), errors="coerce") for name in ("start", "rate"))
        table["time"] = (start + table["sample"]) / rate
    return (
        apart(meta, ["trajectory", *table]).join(table).sort_values(["score", "shape"], ascending=False, kind="stable")
    )
