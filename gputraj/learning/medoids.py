"""Clustering from a matrix of distances: k-medoids by FasterPAM, and SciPy's hierarchies."""

from typing import Any, Self

import kmedoids
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.base import ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gputraj.backends.engine import Engine
from gputraj.io.inputs import as_data, require_memory
from gputraj.learning.estimators import Estimator
from gputraj.learning.seeding import draw_sample
from gputraj.retrieval.distances import distances
from gputraj.scoring.similarity import dissimilarity
from gputraj.support import checks

_RESTARTS = 5
_SAMPLES = 3


def _checked_matrix(matrix: Any, square: bool) -> np.ndarray:
    matrix = np.asarray(matrix, np.float64)
    if matrix.ndim != 2 or not matrix.size or not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise ValueError("precomputed distances must be a matrix of finite numbers, 0 or more")
    if square and (
        matrix.shape != matrix.T.shape
        or not np.allclose(matrix, matrix.T)
        or matrix.trace() > 1e-6 * matrix.max() * len(matrix)
    ):
        raise ValueError("precomputed distances must be square and symmetric, with zeros on the diagonal")
    return matrix


class _FromDistances(ClusterMixin, Estimator):
    def _matrix(self, data: Any, other: Any = None) -> np.ndarray:
        options = self._settings(*Engine.OPTIONS)
        if self.metric == "dtw":
            return distances(data, other, self.band, itakura=self.itakura, **options)
        return dissimilarity(data, other, self.metric, **(self.metric_params or {}), **options)


class KMedoids(TransformerMixin, _FromDistances):
    """Cluster trajectories round some of their own number.

    Parameters
    ----------
    n_clusters
    metric, metric_params
        "dtw"; "precomputed"; or a method of `similarity`, with its other options.
    sample_size
        With more trajectories than this, medoids come from three samples, and the best on all the data is kept.
    band, itakura, random_state, backend, dtype, n_jobs, memory_limit

    Attributes
    ----------
    medoid_indices_, cluster_centers_, labels_
    inertia_
        The sum of the distances to the medoids, not squared: it is what k-medoids minimises.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "dtw",
        metric_params: dict[str, Any] | None = None,
        sample_size: int = 2000,
        band: float | None = None,
        itakura: float | None = None,
        random_state: Any = 0,
        backend: str = "auto",
        dtype: Any = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_clusters, self.metric, self.metric_params, self.sample_size = (
            n_clusters,
            metric,
            metric_params,
            sample_size,
        )
        self.band, self.itakura, self.random_state = band, itakura, random_state
        self.backend, self.dtype, self.n_jobs, self.memory_limit = backend, dtype, n_jobs, memory_limit

    def _medoids(self, matrix: np.ndarray, random: np.random.Generator) -> np.ndarray:
        starts = (random.choice(len(matrix), self.n_clusters, replace=False).astype(np.uintp) for _ in range(_RESTARTS))
        best = min((kmedoids.fasterpam(matrix, start, n_cpu=1) for start in starts), key=lambda found: found.loss)
        return np.sort(best.medoids).astype(np.int64)

    def fit(self, X: Any, y: Any = None) -> Self:
        random, options = self._random(), []
        if self.metric == "precomputed":
            matrix = _checked_matrix(X, True)
            self._clusters(len(matrix))
            options.append((rows := self._medoids(matrix, random), matrix[:, rows]))
        else:
            data = as_data(X)
            size = max(checks.whole("sample_size", self.sample_size), 2 * self._clusters(len(data)))
            for _ in range(_SAMPLES if len(data) > size else 1):
                sample = draw_sample(data, np.ones(len(data)), size, self.n_clusters, random)
                rows = sample[self._medoids(self._matrix(data.take(sample)), random)]
                options.append((rows, self._matrix(data, data.take(rows))))
        rows, apart = min(options, key=lambda option: option[1].min(axis=1).sum())
        if len(set(apart[rows].argmin(axis=1))) < self.n_clusters:
            raise ValueError(f"too few of the trajectories are distinct for {self.n_clusters} clusters")
        self.medoid_indices_, self.labels_, self.inertia_ = rows, apart.argmin(axis=1), float(apart.min(axis=1).sum())
        self.cluster_centers_ = None if self.metric == "precomputed" else data.take(rows).load_samples()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The distance to each medoid."""
        check_is_fitted(self)
        if self.metric == "precomputed":
            matrix = _checked_matrix(X, False)
            if matrix.shape[1] != len(self.labels_):
                raise ValueError(f"precomputed distances need a column for each of the {len(self.labels_)} fitted rows")
            return matrix[:, self.medoid_indices_]
        return self._matrix(X, self.cluster_centers_)

    def predict(self, X: Any) -> np.ndarray:
        return self.transform(X).argmin(axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of the distances to the nearest medoids."""
        return -float(self.transform(X).min(axis=1).sum())


class AgglomerativeClustering(_FromDistances):
    """Hierarchical clustering. It needs the distances of all pairs in memory.

    Parameters
    ----------
    n_clusters
    linkage
        "average", "complete", "single" or "ward".
    metric, metric_params, band, itakura, backend, dtype, n_jobs, memory_limit
        As in `KMedoids`.

    Attributes
    ----------
    labels_
    linkage_
        The tree, as `scipy.cluster.hierarchy.dendrogram` takes it.
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        linkage: str = "average",
        metric: str = "dtw",
        metric_params: dict[str, Any] | None = None,
        band: float | None = None,
        itakura: float | None = None,
        backend: str = "auto",
        dtype: Any = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_clusters, self.linkage, self.metric, self.metric_params = n_clusters, linkage, metric, metric_params
        self.band, self.itakura = band, itakura
        self.backend, self.dtype, self.n_jobs, self.memory_limit = backend, dtype, n_jobs, memory_limit

    def fit(self, X: Any, y: Any = None) -> Self:
        checks.one_of("linkage", self.linkage, ["average", "complete", "single", "ward"])
        data = _checked_matrix(X, True) if self.metric == "precomputed" else as_data(X)
        count, clusters = len(data), self._clusters(len(data))
        require_memory(
            f"a tree over {count:,} trajectories", 16 * count**2, self._engine().memory_limit, "use KMeans or KMedoids"
        )
        matrix = data if self.metric == "precomputed" else self._matrix(data)
        self.linkage_ = (
            hierarchy.linkage(squareform(matrix, checks=False), self.linkage) if count > 1 else np.empty((0, 4))
        )
        # Cut by the order of the merges, not by height, so that ties cannot leave fewer clusters.
        ranked = np.column_stack([self.linkage_[:, :2], np.arange(count - 1), self.linkage_[:, 3]])
        self.labels_ = (
            hierarchy.fcluster(ranked, count - clusters - 0.5, "distance") - 1 if count > 1 else np.zeros(1, np.int32)
        )
        return self
