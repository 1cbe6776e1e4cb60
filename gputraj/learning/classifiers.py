"""Classifying trajectories by the nearest class mean, or by the nearest examples."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from gputraj.averaging.average import average_by
from gputraj.backends.engine import Engine
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data
from gputraj.learning.estimators import Estimator
from gputraj.retrieval.nearest import neighbours
from gputraj.support import checks


def _classes(data: Trajectories, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each trajectory's place among them. `y` may name a metadata column."""
    y = data.column(y) if isinstance(y, str) else y
    labels = np.asarray(y)
    if labels.shape != data.shape:
        raise ValueError(f"there must be one label for each of the {len(data)} trajectories; got shape {labels.shape}")
    if missing := [row for row, label in enumerate(labels.tolist()) if label is None or str(label) in ("nan", "<NA>")]:
        raise ValueError(f"trajectory {missing[0]} has no label")
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


class NearestCentroid(ClassifierMixin, Estimator):
    """Give each trajectory the class whose mean is nearest by plain DTW. The parameters are those of `average`.

    Attributes
    ----------
    classes_
    centroids_
        `(classes, nodes, channels)`.
    """

    def __init__(
        self,
        method: str = "sot",
        nodes: int = 100,
        *,
        radius: float = 1,
        closed: bool = False,
        band: float | None = None,
        itakura: float | None = None,
        max_iter: int = 100,
        random_state: int = 0,
        backend: str = "auto",
        dtype: Any = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.method, self.nodes, self.radius, self.closed = method, nodes, radius, closed
        self.band, self.itakura, self.max_iter, self.random_state = band, itakura, max_iter, random_state
        self.backend, self.dtype, self.n_jobs, self.memory_limit = backend, dtype, n_jobs, memory_limit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = as_data(X)
        classes, codes = _classes(data, y)
        settings = self._settings("method", "nodes", "radius", "closed", "band", "itakura", "max_iter", *Engine.OPTIONS)
        means = average_by(data, codes, weights=sample_weight, seed=self.random_state or 0, **settings)
        self.classes_, self.centroids_ = classes, np.array([mean.nodes for mean in means.values()])
        self._remember(Trajectories(self.centroids_, channels=data.channels, units=data.units))
        return self

    def predict(self, X: Any) -> np.ndarray:
        nearest = neighbours(self._aligner_for(X)[1], self._references, 1, self._warping())[1]
        return self.classes_[nearest[:, 0]]


class KNeighborsClassifier(ClassifierMixin, Estimator):
    """Give each trajectory the class of its nearest examples by DTW. An archive of examples stays on disk.

    Parameters
    ----------
    n_neighbors
    weights
        "uniform", or "distance" for votes in inverse proportion to it.
    band, itakura, backend, dtype, n_jobs, memory_limit
        As in `distances`.
    """

    def __init__(
        self,
        n_neighbors: int = 1,
        *,
        weights: str = "uniform",
        band: float | None = None,
        itakura: float | None = None,
        backend: str = "auto",
        dtype: Any = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_neighbors, self.weights, self.band, self.itakura = n_neighbors, weights, band, itakura
        self.backend, self.dtype, self.n_jobs, self.memory_limit = backend, dtype, n_jobs, memory_limit

    def fit(self, X: Any, y: Any) -> Self:
        data = as_data(X)
        checks.whole("n_neighbors", self.n_neighbors, 1, len(data))
        checks.one_of("weights", self.weights, ["uniform", "distance"])
        self.classes_, self._codes = _classes(data, y)
        # Users' own arrays are copied, since they may change them later.
        self._remember(data if isinstance(X, Trajectories | str | os.PathLike) else Trajectories(data))
        return self

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The distances and the rows of the nearest examples, nearest first."""
        check_is_fitted(self)
        count = checks.whole("n_neighbors", n_neighbors or self.n_neighbors, 1, len(self._references))
        return neighbours(self._aligner_for(X)[1], self._references, count, self._warping())

    def predict_proba(self, X: Any) -> np.ndarray:
        apart, rows = self.kneighbors(X)
        votes = np.zeros((len(rows), len(self.classes_)))
        shares = np.divide(
            apart[:, :1], apart, out=np.ones_like(apart), where=(apart > 0) & (self.weights == "distance")
        )
        np.add.at(votes, (np.arange(len(rows))[:, None], self._codes[rows]), shares)
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
