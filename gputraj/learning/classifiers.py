"""Classifying trajectories by the nearest class mean, or by the nearest examples."""

import os
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from gputraj.averaging.average import average_by
from gputraj.data.forms import TrajectoriesLike, Weights
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data
from gputraj.learning.estimators import Estimator
from gputraj.learning.saving import save_estimator
from gputraj.retrieval.nearest import neighbours
from gputraj.support import checks
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision


def _classes(data: Trajectories, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each trajectory's place among them. `y` may name a metadata column."""
    y = data.column(y) if isinstance(y, str) else y
    labels = np.asarray(y)
    if labels.shape != data.shape:
        raise ValueError(f"there must be one label for each of the {len(data)} trajectories; got shape {labels.shape}")
    for row, label in enumerate(labels.tolist()):
        if label is None or str(label) in ("nan", "<NA>"):
            raise ValueError(f"trajectory {row} has no label")
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


class NearestCentroid(ClassifierMixin, Estimator):
    """Average each class, and give a new trajectory the class whose mean is nearest by DTW.

    Parameters
    ----------
    method, nodes, radius, closed, max_iter
        Of the means, as in `average`.
    band, itakura
        Limits on the warps, both in averaging and in predicting.
    charge
        As in `distances`, for the distance from a new trajectory to each mean.
    random_state
        The `seed` of `average`.
    backend, dtype, n_jobs, memory_limit
        As in `distances`.

    Attributes
    ----------
    classes_
        The labels, sorted.
    centroids_
        `(classes, nodes, channels)`: the mean of each.

    Examples
    --------
    >>> import gputraj as gt
    >>> series = [[0, 1, 2, 1, 0], [0, 0, 2, 0], [2, 1, 0, 1, 2], [2, 0, 0, 2]]
    >>> model = gt.NearestCentroid(nodes=5).fit(series, ["peak", "peak", "dip", "dip"])
    >>> model.predict([[0, 0, 0, 3, 0]]).tolist()
    ['peak']
    """

    def __init__(
        self,
        method: str = "sot",
        nodes: int = 100,
        *,
        radius: float | None = None,
        closed: bool = False,
        band: float | None = None,
        itakura: float | None = None,
        charge: float = 0.0,
        max_iter: int = 100,
        random_state: int | None = 0,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        self.method = method
        self.nodes = nodes
        self.radius = radius
        self.closed = closed
        self.band = band
        self.itakura = itakura
        self.charge = charge
        self.max_iter = max_iter
        self.random_state = random_state
        self.backend = backend
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def fit(self, X: TrajectoriesLike, y: str | ArrayLike, sample_weight: Weights = None) -> Self:
        """`y` and `sample_weight` have a value for each trajectory, or name a metadata column."""
        data = as_data(X)
        classes, codes = _classes(data, y)
        self._warping()  # checks the charge now, rather than at the first prediction
        settings = self._settings("method", "nodes", "closed", "max_iter", "backend", "dtype", "n_jobs", "memory_limit")
        settings |= self._settings("radius", "band", "itakura")
        means = average_by(data, codes, weights=sample_weight, seed=self.random_state or 0, **settings)
        self.classes_ = classes
        self.centroids_ = np.array([mean.nodes for mean in means.values()])
        self._remember(Trajectories(self.centroids_, channels=data.channels, units=data.units))
        return self

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a file that `gputraj.restore` opens."""
        save_estimator(path, self, "NearestCentroid")

    def predict(self, X: TrajectoriesLike) -> np.ndarray:
        """The class of the nearest mean."""
        _, aligner = self._aligner_for(X)
        _, nearest = neighbours(aligner, self._references, 1, self._warping())
        return self.classes_[nearest[:, 0]]


class KNeighborsClassifier(ClassifierMixin, Estimator):
    """Give each trajectory the class of its nearest examples by DTW. An archive of examples stays on disk.

    Parameters
    ----------
    n_neighbors
        The number of examples that vote.
    weights
        "uniform", or "distance" for votes in inverse proportion to it.
    band, itakura, charge, backend, dtype, n_jobs, memory_limit
        As in `distances`.

    Attributes
    ----------
    classes_
        The labels, sorted.

    Examples
    --------
    >>> import gputraj as gt
    >>> series = [[0, 1, 2, 1, 0], [0, 0, 2, 0], [2, 1, 0, 1, 2], [2, 0, 0, 2]]
    >>> model = gt.KNeighborsClassifier().fit(series, ["peak", "peak", "dip", "dip"])
    >>> model.predict([[0, 0, 0, 3, 0], [2, 2, 0, 2]]).tolist()
    ['peak', 'dip']
    """

    def __init__(
        self,
        n_neighbors: int = 1,
        *,
        weights: Literal["uniform", "distance"] = "uniform",
        band: float | None = None,
        itakura: float | None = None,
        charge: float = 0.0,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.band = band
        self.itakura = itakura
        self.charge = charge
        self.backend = backend
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def fit(self, X: TrajectoriesLike, y: str | ArrayLike) -> Self:
        """Keep the examples. `y` has a label for each, or names a metadata column."""
        data = as_data(X)
        checks.whole("n_neighbors", self.n_neighbors, 1, len(data))
        checks.one_of("weights", self.weights, ["uniform", "distance"])
        self._warping()  # checks the band now, rather than at the first prediction
        self.classes_, self._codes = _classes(data, y)
        # Users' own arrays are copied, since they may change them later.
        self._remember(data if isinstance(X, Trajectories | str | os.PathLike) else Trajectories(data))
        return self

    def kneighbors(self, X: TrajectoriesLike, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The distances and the rows of the nearest examples, nearest first."""
        _, aligner = self._aligner_for(X)
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        count = checks.whole("n_neighbors", wanted, 1, len(self._references))
        return neighbours(aligner, self._references, count, self._warping())

    def predict_proba(self, X: TrajectoriesLike) -> np.ndarray:
        """`(trajectories, classes)`: each class's share of the votes."""
        apart, rows = self.kneighbors(X)
        shares = np.ones_like(apart)
        if self.weights == "distance":
            # Against the nearest one's distance, so that exact matches take all the votes and nothing is divided by 0.
            np.divide(apart[:, :1], apart, out=shares, where=apart > 0)
        votes = np.zeros((len(rows), len(self.classes_)))
        np.add.at(votes, (np.arange(len(rows))[:, None], self._codes[rows]), shares)
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: TrajectoriesLike) -> np.ndarray:
        """The class with the most votes. A tie goes to the first in `classes_`."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
