"""How good a clustering is, and which number of clusters to take."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone

from gputraj.averaging.average import average_by
from gputraj.averaging.recipe import MatchingName, MethodName
from gputraj.data.forms import Grouping, TrajectoriesLike
from gputraj.data.groups import Groups, group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import require_cut
from gputraj.io.checkpoint import checkpoint_at
from gputraj.io.inputs import as_data
from gputraj.learning.estimators import RandomState, seed_from
from gputraj.learning.kmeans import KMeans, Seeding
from gputraj.learning.persons import as_people, numbered_people, one_for_each
from gputraj.learning.restarts import larger_sizes
from gputraj.learning.seeding import draw_sample
from gputraj.learning.tuning import Tunable, usual_nodes
from gputraj.retrieval.distances import distances
from gputraj.support import checks, reporting
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision
from gputraj.support.resuming import Chapters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SILHOUETTE_SAMPLE = 1000
STABLE = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Clusterings:
    """The clusterings that `compare_clusterings` found.

    Attributes
    ----------
    table, models
        A row of scores for each k, and the fitted models by k.
    best
        The k with the greatest silhouette times stability. A k whose stability is under 0.8 is passed over, unless
        all are.
    people
        If a subject was named, each person's mean, in the order of the models' `labels_`. Their `meta` has the columns
        that are constant within each person.

    Examples
    --------
    >>> import gputraj as gt
    >>> found = gt.compare_clusterings([[0, 0], [0, 1], [9, 9], [9, 8], [9, 7]], [2, 3])
    >>> found.best, list(found.models)
    (2, [2, 3])
    """

    table: pd.DataFrame
    models: dict[int, KMeans]
    best: int
    people: Trajectories | None = None

    def __repr__(self) -> str:
        return f"<Clusterings for k in {list(self.models)}: the best is {self.best}>"

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the scores against k. Returns the axes."""
        from gputraj import plotting

        ax = plotting.axes(ax)
        for name in self.table.columns.intersection(["silhouette", "stability", "ari", "nmi"]):
            ax.plot(self.table["k"], self.table[name], marker="o", label=name.upper() if len(name) == 3 else name)
        ax.set(xlabel="clusters", ylabel="score (higher is better)", xticks=self.table["k"])
        ax.legend()
        return ax


def _sampled_rows(count: int, size: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[: checks.whole("sample_size", size, 3)])


def _is_distance_matrix(data: object) -> bool:
    """Series that are square, symmetric, never negative and 0 on the diagonal do not arise by chance."""
    if not isinstance(data, np.ndarray) or data.ndim != 2 or data.dtype.kind not in "fiu":
        return False
    square = 1 < len(data) == data.shape[1]
    return square and not data.diagonal().any() and bool((data >= 0).all()) and np.allclose(data, data.T)


def _silhouette(matrix: np.ndarray, labels: np.ndarray) -> float:
    defined = 1 < len(np.unique(labels)) < len(labels)
    return float(metrics.silhouette_score(matrix, labels, metric="precomputed")) if defined else np.nan


def silhouette(
    data: TrajectoriesLike,
    labels: Grouping,
    sample_size: int = SILHOUETTE_SAMPLE,
    *,
    band: float | None = None,
    itakura: float | None = None,
    charge: float = 0.0,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> float:
    """The mean silhouette by DTW distance, from -1 to 1; NaN for a single cluster.

    Parameters
    ----------
    data
        Trajectories, or the square matrix of their distances.
    labels
        Each one's cluster, as `by` in `average_by`.
    sample_size
        Of more trajectories than this, a fixed random sample is measured.
    band, itakura, charge, backend, dtype, n_jobs, memory_limit
        As in `distances`.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.silhouette([[0, 0], [0, 0, 0], [5, 5], [5, 5, 5]], [0, 0, 1, 1])
    1.0
    """
    if isinstance(data, np.ndarray) and _is_distance_matrix(data):
        if band is not None or itakura is not None or charge:
            raise ValueError("this is a matrix of distances, so a band, a slope or a charge would have no effect")
        rows = _sampled_rows(len(data), sample_size)
        codes = group_labels(as_data(data[:, :1]), labels)[0]
        return _silhouette(data[np.ix_(rows, rows)], codes[rows])
    data = as_data(data)
    codes = group_labels(data, labels)[0]
    rows = _sampled_rows(len(data), sample_size)
    matrix = distances(
        data.take(rows),
        band=band,
        itakura=itakura,
        charge=charge,
        backend=backend,
        dtype=dtype,
        n_jobs=n_jobs,
        memory_limit=memory_limit,
    )
    return _silhouette(matrix, codes[rows])


def medoids(
    data: TrajectoriesLike,
    by: Grouping = None,
    sample_size: int = 300,
    *,
    band: float | None = None,
    itakura: float | None = None,
    charge: float = 0.0,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> dict[Any, int]:
    """For each group, the row of the trajectory with the least summed DTW distance to the others.

    Parameters
    ----------
    data, by
        As in `average_by`.
    sample_size
        Of a larger group, so many evenly spaced members are compared.
    band, itakura, charge, backend, dtype, n_jobs, memory_limit
        As in `distances`.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.medoids([[0, 0], [1, 1], [5, 5]])
    {None: 1}
    """
    data = as_data(data)
    labels, keys, _ = group_labels(data, by)
    sample = Groups.of(labels, np.ones(len(data)), keys).thinned(checks.whole("sample_size", sample_size))
    found = {}
    for key, members in zip(keys, sample.members(), strict=True):
        rows = sample.rows[members]
        matrix = distances(
            data.take(rows),
            band=band,
            itakura=itakura,
            charge=charge,
            backend=backend,
            dtype=dtype,
            n_jobs=n_jobs,
            memory_limit=memory_limit,
        )
        found[key] = int(rows[matrix.sum(axis=1).argmin()])
    return found


def _objective(model: KMeans) -> float:
    return model.inertia_ if model.batch_size or not model.n_iter_ else model.history_[-1]


def _best_of_seeds(data: Trajectories, models: list[KMeans], chapters: Chapters) -> tuple[KMeans, float]:
    """The model with the least objective, fitted to all the data; and how well the models agree."""
    first = models[0]
    k = first.n_clusters
    weights = np.ones(len(data))
    sizes = larger_sizes(k, len(data))
    piloted = bool(sizes) and len(models) > 1 and isinstance(first.init, str) and first.batch_size is None
    sample = data.take(draw_sample(data, weights, sizes[0], k, np.random.default_rng(0))) if piloted else data
    for model in models:
        model.resume(sample, np.ones(len(sample)), chapters.open(f"{k} {model.random_state}"))
    agreements = [metrics.adjusted_rand_score(a.labels_, b.labels_) for a, b in combinations(models, 2)]
    best = min(models, key=_objective)
    if piloted:
        best = clone(best).resume(data, weights, chapters.open(f"{k} all"), pilot=best)
    return best, float(np.mean(agreements)) if agreements else np.nan


def best_k(table: pd.DataFrame) -> int:
    """A good silhouette means little if another seed gives other clusters."""
    scored = table.dropna(subset="silhouette")
    if scored.empty:
        return int(table["k"].iloc[0])
    stability = scored["stability"].fillna(1).clip(lower=0)  # it is unknown after a single seed
    merits = scored["silhouette"] * stability
    if (stability >= STABLE).any():
        merits = merits[stability >= STABLE]
    return int(table["k"][merits.idxmax()])


def compare_clusterings(
    data: TrajectoriesLike,
    ks: int | Iterable[int],
    *,
    truth: Grouping = None,
    subject: Grouping = None,
    repeats: int = 3,
    random_state: RandomState = 0,
    checkpoint: FilePath | None = None,
    method: MethodName | None = None,
    nodes: int | None = None,
    radius: float | None = None,
    closed: bool = False,
    matching: MatchingName | None = None,
    band: float | None = None,
    itakura: float | None = None,
    charge: Tunable | None = None,
    init: Seeding = "k-means++",
    n_init: int | None = None,
    batch_size: int | None = None,
    max_iter: int = 100,
    tol: float = 3e-4,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> Clusterings:
    """Fit `KMeans` for each number of clusters, and score the results.

    Parameters
    ----------
    data
        As in `average`.
    ks
        The numbers of clusters.
    truth
        Known labels, or their column, for the adjusted Rand index (`ari`) and normalised mutual information (`nmi`).
    subject
        The column that tells people apart. People are then clustered, each by the mean of their trajectories, so that
        nobody's many cycles can form a cluster. With several columns, such as a subject's and a speed's, there is a
        mean for each combination.
    repeats, random_state
        So many seeds for each k, counting up from this one. `stability` is the mean adjusted Rand index between their
        labels, and the model with the least objective is kept. On large data (from 4,800 trajectories at a small k,
        and with no `batch_size`) the seeds are compared on one random sample, and only the best goes on with it all.
    checkpoint
        A file from which an interrupted comparison of the same data and settings goes on.
    method, nodes, radius, closed, matching, band, itakura, charge, init, n_init, batch_size, max_iter, tol
        As in `KMeans`.
    backend, dtype, n_jobs, memory_limit
        As in `average`.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.compare_clusterings(gt.rowing_strokes(12), [2, 3], nodes=10).table["k"].tolist()
    [2, 3]
    """
    data = as_data(data)
    require_cut(data)
    counts = sorted({checks.whole("k", k) for k in (ks if isinstance(ks, Iterable) else [ks])})
    first_seed = seed_from(random_state)
    seeds = range(first_seed, first_seed + checks.whole("repeats", repeats))
    known = None if truth is None else group_labels(data, truth)[0]
    people = None
    if subject is not None:
        whose = numbered_people(data, subject)
        known = None if known is None else one_for_each(known, whose)
        means = average_by(
            data,
            whose.labels,
            nodes=usual_nodes(data),
            closed=closed,
            backend=backend,
            dtype=dtype,
            n_jobs=n_jobs,
            memory_limit=memory_limit,
        )
        people = as_people(data, whose, [mean.nodes for mean in means.values()])
        data = people
    if not counts or counts[-1] > len(data):
        raise ValueError(f"k must be from 1 to the number of {'people' if people else 'trajectories'}, {len(data)}")
    k_means = partial(
        KMeans,
        method=method,
        nodes=nodes,
        radius=radius,
        closed=closed,
        matching=matching,
        band=band,
        itakura=itakura,
        charge=charge,
        init=init,
        n_init=n_init,
        batch_size=batch_size,
        max_iter=max_iter,
        tol=tol,
        backend=backend,
        dtype=dtype,
        n_jobs=n_jobs,
        memory_limit=memory_limit,
    )
    chapters = Chapters(checkpoint_at(checkpoint, data, "clusterings", k_means(counts[0]).identity(data), list(seeds)))
    rows = _sampled_rows(len(data), SILHOUETTE_SAMPLE)
    matrix = distances(
        data.take(rows),
        band=band,
        itakura=itakura,
        charge=k_means().plain_warping().charge,
        backend=backend,
        dtype=dtype,
        n_jobs=n_jobs,
        memory_limit=memory_limit,
    )
    records = []
    models = {}
    for done, k in enumerate(counts, 1):
        model, stability = _best_of_seeds(data, [k_means(k, random_state=seed) for seed in seeds], chapters)
        models[k] = model
        record = {
            "k": k,
            "inertia": model.inertia_,
            "silhouette": _silhouette(matrix, model.labels_[rows]),
            "stability": stability,
            "smallest": np.bincount(model.labels_).min(),
        }
        if known is not None:
            record["ari"] = metrics.adjusted_rand_score(known, model.labels_)
            record["nmi"] = metrics.normalized_mutual_info_score(known, model.labels_)
        records.append(record)
        reporting.report("Cluster counts", done, len(counts))
    table = pd.DataFrame(records)
    return Clusterings(table, models, best_k(table), people)
