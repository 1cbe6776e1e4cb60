"""Estimators that work from DTW distances, from a similarity score, or from a matrix that users bring."""

from typing import Any

import numpy as np

from gputraj.data.trajectories import Trajectories
from gputraj.learning.estimators import Estimator
from gputraj.scoring.choice import Scoring
from gputraj.support import checks

_SCORE_OPTIONS = ["closed", "ignore", "mirror", "plane"]


def checked_matrix(given: Any, columns: int | None = None) -> np.ndarray:
    matrix = np.asarray(given, np.float64)
    if matrix.ndim != 2 or not matrix.size or not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise ValueError("precomputed distances must be a matrix of finite numbers, 0 or more")
    if columns not in (None, matrix.shape[1]):
        raise ValueError(f"precomputed distances need a column for each of the {columns} fitted rows")
    return matrix


def square_matrix(given: Any) -> np.ndarray:
    matrix = checked_matrix(given)
    symmetric = matrix.shape == matrix.T.shape and np.allclose(matrix, matrix.T)
    if not symmetric or matrix.trace() > 1e-6 * matrix.max() * len(matrix):
        raise ValueError("precomputed distances must be square and symmetric, with zeros on the diagonal")
    return matrix


class WithMetric(Estimator):
    """It has the parameters `metric` and `metric_params`."""

    def _check_metric(self) -> None:
        if self.metric == "dtw":
            self._require_defaults(
                ["metric_params"], 'with the metric "dtw", whose options are band, itakura and charge'
            )
        elif self.metric == "precomputed":
            unused = ["metric_params", "band", "itakura", "charge", "backend", "dtype", "n_jobs"]
            self._require_defaults(unused, "on precomputed distances")
        else:
            self._require_defaults(
                ["band", "itakura", "charge", "dtype"], 'on a similarity score; it goes with the metric "dtw"'
            )
            checks.known_options(self.metric_params or {}, _SCORE_OPTIONS)

    def _scoring(self, data: Trajectories, other: Trajectories) -> Scoring:
        return Scoring.of(data, other, self.metric, **(self.metric_params or {}))
