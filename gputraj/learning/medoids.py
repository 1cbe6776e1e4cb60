"""Clustering from a matrix of distances: k-medoids by FasterPAM, and SciPy's hierarchies."""

from typing import Any, Literal, NamedTuple, Self

import kmedoids
import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.base import ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from gputraj.data.forms import TrajectoriesLike
from gputraj.data.matching import matched
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import require_cut
from gputraj.io.inputs import as_data
from gputraj.learning.estimators import RandomState
from gputraj.learning.metrics import WithMetric, checked_matrix, square_matrix
from gputraj.learning.seeding import draw_sample
from gputraj.retrieval.distances import distances
from gputraj.scoring.choice import ScoreMethod
from gputraj.scoring.similarity import dissimilarity
from gputraj.support import checks
from gputraj.support.checks import require_memory
from gputraj.support.options import Backend, MemoryLimit, Precision

_RESTARTS = 5
_SAMPLES = 3


class _FromDistances(ClusterMixin, WithMetric):
    def _matrix(self, data: Trajectories, other: Trajectories | None = None) -> np.ndarray:
        if self.metric == "dtw":
            return distances(
                data,
                other,
                self.band,
                itakura=self.itakura,
                charge=self.charge,
                backend=self.backend,
                dtype=self.dtype,
                n_jobs=self.n_jobs,
                memory_limit=self.memory_limit,
            )
        scoring = self._scoring(data, data if other is None else other)
        return dissimilarity(data, other, scoring, self._engine())


class _Medoids(NamedTuple):
    rows: np.ndarray
    apart: np.ndarray  # (trajectories, medoids)

    @property
    def inertia(self) -> float:
        return float(self.apart.min(axis=1).sum())


class KMedoids(TransformerMixin, _FromDistances):
    """Cluster trajectories round medoids: the members that lie nearest to the rest of their cluster.

    Parameters
    ----------
    n_clusters
        The number of clusters.
    metric
        "dtw"; a method of `similarity`; or "precomputed", if `X` is a matrix of distances.
    metric_params
        For a method of `similarity`: any of its options `closed`, `ignore`, `mirror` and `plane`.
    sample_size
        With more trajectories than this, medoids come from three samples, and the best on all the data is kept.
    band, itakura, charge, dtype
        For "dtw", as in `distances`.
    random_state
        Picks the starts and the samples.
    backend, n_jobs, memory_limit
        As in `distances`.

    Attributes
    ----------
    medoid_indices_, cluster_centers_
        The rows of the medoids, and the medoids themselves.
    labels_
        The cluster of each trajectory.
    inertia_
        The sum of the distances to the medoids, not squared: it is what k-medoids minimises.
    n_features_in_
        The number of channels.

    Examples
    --------
    >>> import gputraj as gt
    >>> series = [[0, 1, 0], [0, 2, 2, 0], [0, 3, 0], [9, 5, 9], [9, 5, 5, 9]]
    >>> model = gt.KMedoids(2).fit(series)
    >>> model.labels_.tolist(), model.predict([[8, 4, 8]]).tolist()
    ([0, 0, 0, 1, 1], [1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: ScoreMethod = "dtw",
        metric_params: dict[str, Any] | None = None,
        sample_size: int = 2000,
        band: float | None = None,
        itakura: float | None = None,
        charge: float = 0.0,
        random_state: RandomState = 0,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.sample_size = sample_size
        self.band = band
        self.itakura = itakura
        self.charge = charge
        self.random_state = random_state
        self.backend = backend
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def _medoid_rows(self, matrix: np.ndarray, random: np.random.Generator) -> np.ndarray:
        runs = []
        for _ in range(_RESTARTS):
            start = random.choice(len(matrix), self.n_clusters, replace=False).astype(np.uintp)
            runs.append(kmedoids.fasterpam(matrix, start, n_cpu=1))
        best = min(runs, key=lambda run: run.loss)
        return np.sort(best.medoids).astype(np.int64)

    def _from_matrix(self, matrix: np.ndarray) -> _Medoids:
        self._require_defaults(["sample_size", "memory_limit"], "on precomputed distances")
        self._clusters(len(matrix))
        rows = self._medoid_rows(matrix, self._random())
        return _Medoids(rows, matrix[:, rows])

    def _from_samples(self, data: Trajectories) -> _Medoids:
        random = self._random()
        size = max(checks.whole("sample_size", self.sample_size), 2 * self._clusters(len(data)))
        candidates = []
        for _ in range(_SAMPLES if len(data) > size else 1):
            sample = draw_sample(data, np.ones(len(data)), size, self.n_clusters, random)
            rows = sample[self._medoid_rows(self._matrix(data.take(sample)), random)]
            candidates.append(_Medoids(rows, self._matrix(data, data.take(rows))))
        return min(candidates, key=lambda candidate: candidate.inertia)

    def fit(self, X: TrajectoriesLike | ArrayLike, y: object = None) -> Self:
        """Find the medoids. `y` is there for scikit-learn's pipelines."""
        self._check_metric()
        if self.metric == "precomputed":
            found = self._from_matrix(square_matrix(X))
            centres = None
        else:
            data = as_data(X)
            require_cut(data)
            found = self._from_samples(data)
            centres = data.take(found.rows).load_samples()
        labels = found.apart.argmin(axis=1)
        if len(set(labels[found.rows])) < self.n_clusters:
            raise ValueError(f"too few of the trajectories are distinct for {self.n_clusters} clusters")
        self.medoid_indices_ = found.rows
        self.cluster_centers_ = centres
        self.labels_ = labels
        self.inertia_ = found.inertia
        self.n_features_in_ = len(labels) if centres is None else len(centres.channels)
        return self

    def transform(self, X: TrajectoriesLike | ArrayLike) -> np.ndarray:
        """The distance to each medoid."""
        check_is_fitted(self)
        if self.cluster_centers_ is not None:
            centres, data = matched(self.cluster_centers_, as_data(X))
            return self._matrix(data, centres)
        return checked_matrix(X, len(self.labels_))[:, self.medoid_indices_]

    def predict(self, X: TrajectoriesLike | ArrayLike) -> np.ndarray:
        """The cluster of the nearest medoid."""
        return self.transform(X).argmin(axis=1)

    def score(self, X: TrajectoriesLike | ArrayLike, y: object = None) -> float:
        """Minus the sum of the distances to the nearest medoids."""
        return -float(self.transform(X).min(axis=1).sum())


def _cut(tree: np.ndarray, clusters: int) -> np.ndarray:
    """Labels from the order of the merges, not their height, so that ties cannot leave fewer clusters."""
    ranked = tree.copy()
    ranked[:, 2] = np.arange(len(tree))
    merges = len(tree) + 1 - clusters
    return hierarchy.fcluster(ranked, merges - 0.5, "distance") - 1


class AgglomerativeClustering(_FromDistances):
    """Cluster by merging the two nearest groups again and again. It needs the distances of all pairs in memory.

    Parameters
    ----------
    n_clusters
        The number of groups at which merging stops.
    linkage
        How near two groups are. "ward" merges those whose union adds least to the spread. The others take the
        "average" distance between their members, the longest ("complete") or the shortest ("single"); they tend to
        split off a few odd trajectories and leave the rest as one cluster.
    metric, metric_params, band, itakura, charge, backend, dtype, n_jobs, memory_limit
        As in `KMedoids`.

    Attributes
    ----------
    labels_
        The cluster of each trajectory.
    linkage_
        The tree, as `scipy.cluster.hierarchy.dendrogram` takes it.
    n_features_in_
        The number of channels.

    Examples
    --------
    >>> import gputraj as gt
    >>> series = [[0, 1, 0], [0, 1, 1, 0], [9, 5, 9], [9, 4, 4, 9]]
    >>> gt.AgglomerativeClustering(2).fit_predict(series).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        linkage: Literal["average", "complete", "single", "ward"] = "ward",
        metric: ScoreMethod = "dtw",
        metric_params: dict[str, Any] | None = None,
        band: float | None = None,
        itakura: float | None = None,
        charge: float = 0.0,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.metric_params = metric_params
        self.band = band
        self.itakura = itakura
        self.charge = charge
        self.backend = backend
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def fit(self, X: TrajectoriesLike | ArrayLike, y: object = None) -> Self:
        """Build the tree, and cut it. `y` is there for scikit-learn's pipelines."""
        checks.one_of("linkage", self.linkage, ["average", "complete", "single", "ward"])
        self._check_metric()
        given = square_matrix(X) if self.metric == "precomputed" else as_data(X)
        if isinstance(given, Trajectories):
            require_cut(given)
        count = len(given)
        clusters = self._clusters(count)
        limit = self._engine().memory_limit
        require_memory(f"a tree over {count:,} trajectories", 16 * count**2, limit, "use KMeans or KMedoids")
        matrix = self._matrix(given) if isinstance(given, Trajectories) else given
        self.n_features_in_ = len(given.channels) if isinstance(given, Trajectories) else count
        if count == 1:
            self.linkage_ = np.empty((0, 4))
            self.labels_ = np.zeros(1, np.int32)
        else:
            self.linkage_ = hierarchy.linkage(squareform(matrix, checks=False), self.linkage)
            self.labels_ = _cut(self.linkage_, clusters)
        return self
