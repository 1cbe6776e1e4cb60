"""Classifying trajectories by their nearest examples."""

import os
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gputraj.alignment.warping import Warping
from gputraj.backends.engine import Engine
from gputraj.data.forms import TrajectoriesLike
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data
from gputraj.learning.classes import Classifier, classes_of
from gputraj.learning.examples import FEW_QUERIES, Examples
from gputraj.learning.metrics import WithMetric, checked_matrix, square_matrix
from gputraj.learning.tuning import Tunable, best_warping, candidates, merit
from gputraj.retrieval.nearest import cheapest, neighbours
from gputraj.retrieval.pairwise import distance_matrix
from gputraj.scoring.blocks import best_matches
from gputraj.scoring.choice import ScoreMethod
from gputraj.support import checks
from gputraj.support.options import Backend, MemoryLimit, Precision

_TUNING_EXAMPLES = 1000


def _merit_left_out(sample: Trajectories, codes: np.ndarray, votes: int, engine: Engine, warping: Warping) -> float:
    """Each example against all the others. A class wins by having so many votes first."""
    apart = distance_matrix(engine.aligner(sample, sample.lengths.sum()), sample, warping, same=True)
    np.fill_diagonal(apart, np.inf)
    alike = codes[:, None] == codes
    own = np.partition(np.where(alike, apart, np.inf), votes - 1)[:, votes - 1]
    rival = np.partition(np.where(alike, np.inf, apart), votes - 1)[:, votes - 1]
    telling = np.isfinite(own) & np.isfinite(rival)
    return merit(own[telling], rival[telling], np.ones(telling.sum())) if telling.any() else 0.0


class KNeighborsClassifier(Classifier, WithMetric):
    """Give each trajectory the class of its nearest examples. An archive of examples stays on disk.

    Parameters
    ----------
    n_neighbors
        The number of examples that vote.
    weights
        "uniform", or "distance" for votes in inverse proportion to it.
    metric, metric_params
        As in `KMedoids`: "dtw", a method of `similarity` with its options, or "precomputed". The distance of a score
        is how far it falls short of a perfect one.
    band, itakura, charge
        For "dtw", as in `distances`. Either `band` or `charge` may be "auto": it is then chosen from seven values, by
        classifying each of up to 1,000 examples by the others.
    backend, dtype, n_jobs, memory_limit
        As in `distances`.

    Attributes
    ----------
    classes_
        The labels, sorted.
    band_, charge_
        For "dtw", those in use.
    n_features_in_
        The number of channels.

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
        metric: ScoreMethod = "dtw",
        metric_params: dict[str, Any] | None = None,
        band: Tunable | None = None,
        itakura: float | None = None,
        charge: Tunable = 0.0,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.metric_params = metric_params
        self.band = band
        self.itakura = itakura
        self.charge = charge
        self.backend = backend
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def _choose_warping(self, data: Trajectories) -> Warping:
        classes = Groups.of(self._codes, np.ones(len(data)), list(self.classes_))
        warpings = candidates(data, classes, self.band, self.itakura, self.charge)
        if len(warpings) == 1:
            return warpings[0]
        some = classes.thinned(max(_TUNING_EXAMPLES // classes.count, 2)) if len(data) > _TUNING_EXAMPLES else classes
        sample = data.take(some.rows).load_samples()
        votes = min(self.n_neighbors // 2 + 1, len(sample))
        return best_warping(warpings, partial(_merit_left_out, sample, some.labels, votes, self._engine()))

    def fit(self, X: TrajectoriesLike | ArrayLike, y: str | ArrayLike) -> Self:
        """Keep the examples. `y` has a label for each, or names a metadata column."""
        checks.one_of("weights", self.weights, ["uniform", "distance"])
        self._check_metric()
        data: Any = square_matrix(X) if self.metric == "precomputed" else as_data(X)
        checks.whole("n_neighbors", self.n_neighbors, 1, len(data))
        self.classes_, self._codes = classes_of(data, y, len(data))
        if self.metric == "precomputed":
            self.n_features_in_ = len(data)
            return self
        # Users' own arrays are copied, since they may change them later.
        examples = data if isinstance(X, Trajectories | str | os.PathLike) else Trajectories(data)
        if self.metric == "dtw":
            self._keep_warping(self._choose_warping(examples))
            self._remember(examples)
            self._examples = Examples(examples, self._origin)
        else:
            self._scoring(examples, examples)  # checks the metric now, rather than at the first prediction
            self._references = examples
            self.n_features_in_ = len(examples.channels)
        return self

    def _by_score(self, queries: Trajectories, count: int) -> tuple[np.ndarray, np.ndarray]:
        scoring = self._scoring(self._references, queries)
        matches = best_matches(self._references, queries, scoring, self._engine(), count, same=False)
        scores = matches["score"].to_numpy().reshape(-1, count)
        return np.maximum(scoring.best - scores, 0), matches["trajectory"].to_numpy().reshape(-1, count)

    def _by_dtw(self, queries: Trajectories, count: int) -> tuple[np.ndarray, np.ndarray]:
        if len(queries) <= FEW_QUERIES < len(self._references):
            return self._examples.nearest(queries, count, self._kept_warping(), self._fitted_engine())
        _, aligner = self._aligner_for(queries)
        return neighbours(aligner, self._references, count, self._kept_warping())

    def kneighbors(
        self, X: TrajectoriesLike | ArrayLike, n_neighbors: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances and the rows of the nearest examples, nearest first."""
        check_is_fitted(self)
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        count = checks.whole("n_neighbors", wanted, 1, len(self._codes))
        if self.metric == "precomputed":
            found = cheapest(checked_matrix(X, len(self._codes)), count)
            return found[:, 1], found[:, 0].astype(np.int64)
        queries = self._like_references(X)
        return self._by_dtw(queries, count) if self.metric == "dtw" else self._by_score(queries, count)

    def predict_proba(self, X: TrajectoriesLike | ArrayLike) -> np.ndarray:
        """`(trajectories, classes)`: each class's share of the votes."""
        apart, rows = self.kneighbors(X)
        shares = np.ones_like(apart)
        if self.weights == "distance":
            # Against the nearest one's distance, so that exact matches take all the votes and nothing is divided by 0.
            np.divide(apart[:, :1], apart, out=shares, where=apart > 0)
        votes = np.zeros((len(rows), len(self.classes_)))
        np.add.at(votes, (np.arange(len(rows))[:, None], self._codes[rows]), shares)
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: TrajectoriesLike | ArrayLike) -> np.ndarray:
        """The class with the most votes. A tie goes to the first in `classes_`."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
