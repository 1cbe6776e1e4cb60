"""How good a clustering is, and which number of clusters to take."""

import os
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from gputraj.backends.engine import Engine
from gputraj.data.groups import Groups, group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.io.checkpoint import memory_at
from gputraj.io.inputs import as_data
from gputraj.learning.kmeans import KMeans
from gputraj.retrieval.distances import distances
from gputraj.support import checks, reporting
from gputraj.support.resuming import Chapters

SILHOUETTE_SAMPLE = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Clusterings:
    """A `table` with a row for each k, the fitted `models` by k, and the `best` k by silhouette."""

    table: pd.DataFrame
    models: dict[int, KMeans]
    best: int

    def __repr__(self) -> str:
        return f"<Clusterings for k in {list(self.models)}: the best silhouette is at {self.best}>"

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def plot(self, ax: Any = None) -> Any:
        """Draw the scores against k. Returns the axes."""
        from gputraj import plotting

        ax = plotting.axes(ax)
        for name in self.table.columns.intersection(["silhouette", "stability", "ari", "nmi"]):
            ax.plot(self.table["k"], self.table[name], marker="o", label=name.upper() if len(name) == 3 else name)
        ax.set(xlabel="clusters", ylabel="score (higher is better)", xticks=self.table["k"])
        ax.legend()
        return ax


def _sampled_distances(data: Trajectories, size: int, options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[: checks.whole("sample_size", size, 3)])
    return rows, distances(data.take(rows), **options)


def _silhouette(matrix: np.ndarray, labels: np.ndarray) -> float:
    defined = 1 < len(np.unique(labels)) < len(labels)
    return float(metrics.silhouette_score(matrix, labels, metric="precomputed")) if defined else np.nan


def silhouette(data: Any, labels: Any, sample_size: int = SILHOUETTE_SAMPLE, **options: Any) -> float:
    """The mean silhouette by DTW distance, of a fixed random sample if there are more than `sample_size`.

    `labels` is as `by` in `average_by`, and the options are those of `distances`. NaN for a single cluster.
    """
    data = as_data(data)
    codes = group_labels(data, labels)[0]
    rows, matrix = _sampled_distances(data, sample_size, options)
    return _silhouette(matrix, codes[rows])


def medoids(data: Any, by: Any = None, sample_size: int = 300, **options: Any) -> dict[Any, int]:
    """For each group, the row of the trajectory with the least summed DTW distance to the others.

    Of a larger group, `sample_size` evenly spaced members are compared. The options are those of `distances`.
    """
    data = as_data(data)
    labels, keys, _ = group_labels(data, by)
    sample = Groups.of(labels, np.ones(len(data)), keys).thinned(checks.whole("sample_size", sample_size))
    members = (sample.rows[own] for own in sample.members())
    return {
        key: int(rows[distances(data.take(rows), **options).sum(axis=1).argmin()])
        for key, rows in zip(keys, members, strict=True)
    }


def compare_clusterings(
    data: Any,
    ks: Any,
    *,
    truth: Any = None,
    repeats: int = 3,
    random_state: int = 0,
    checkpoint: str | os.PathLike | None = None,
    **options: Any,
) -> Clusterings:
    """Fit `KMeans` with these options for each k.

    Parameters
    ----------
    truth
        Known labels, or their column, for the adjusted Rand index (`ari`) and normalised mutual information (`nmi`).
    repeats
        Seeds for each k. `stability` is the mean adjusted Rand index between their labels, and the model with the
        least objective is kept.
    checkpoint
        A file from which an interrupted comparison of the same data and settings goes on.
    """
    data, ks = as_data(data), sorted({checks.whole("k", k) for k in np.ravel(ks)})
    if not ks or ks[-1] > len(data):
        raise ValueError(f"k must be from 1 to the number of trajectories, {len(data)}")
    known = None if truth is None else group_labels(data, truth)[0]
    shared = {name: options[name] for name in ("band", "itakura", *Engine.OPTIONS) if name in options}
    rows, matrix = _sampled_distances(data, SILHOUETTE_SAMPLE, shared)
    records, models, random_state = [], {}, checks.whole("the seed", random_state, 0)
    weights = np.ones(len(data))
    chapters = Chapters(memory_at(checkpoint, data, "clusterings", KMeans(**options).identity(data)))
    for done, k in enumerate(ks, 1):
        seeds = range(random_state, random_state + checks.whole("repeats", repeats))
        fits = [
            KMeans(k, random_state=seed, **options).resume(data, weights, chapters.open(f"{k} {seed}"))
            for seed in seeds
        ]
        models[k] = model = min(
            fits, key=lambda fit: fit.inertia_ if fit.batch_size or not fit.n_iter_ else fit.history_[-1]
        )
        agreements = [metrics.adjusted_rand_score(a.labels_, b.labels_) for a, b in combinations(fits, 2)]
        records.append({"k": k, "inertia": model.inertia_, "silhouette": _silhouette(matrix, model.labels_[rows])})
        records[-1] |= {"stability": np.mean(agreements or np.nan), "smallest": np.bincount(model.labels_).min()}
        if known is not None:
            records[-1] |= {
                "ari": metrics.adjusted_rand_score(known, model.labels_),
                "nmi": metrics.normalized_mutual_info_score(known, model.labels_),
            }
        reporting.report("Cluster counts", done, len(ks))
    table = pd.DataFrame(records)
    return Clusterings(table, models, ks[int(table["silhouette"].fillna(-2).argmax())])
