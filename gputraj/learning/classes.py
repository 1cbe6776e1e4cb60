"""What the classifiers share."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets

from gputraj.data.forms import TrajectoriesLike, Weights
from gputraj.io.inputs import as_data


def _values(X: TrajectoriesLike, given: str | ArrayLike | None) -> ArrayLike | None:
    return as_data(X).column(given) if isinstance(given, str) else given


def classes_of(X: TrajectoriesLike, y: str | ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each trajectory's place among them. `y` may name a metadata column."""
    labels = np.asarray(_values(X, y))
    if labels.shape != (count,):
        raise ValueError(f"there must be one label for each of the {count} trajectories; got shape {labels.shape}")
    for row, label in enumerate(labels.tolist()):
        if label is None or str(label) in ("nan", "<NA>"):
            raise ValueError(f"trajectory {row} has no label")
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


class Classifier(ClassifierMixin):
    def score(self, X: TrajectoriesLike, y: str | ArrayLike, sample_weight: Weights = None) -> float:
        """The share that is classified rightly. `y` and `sample_weight` may name metadata columns."""
        return float(accuracy_score(_values(X, y), self.predict(X), sample_weight=_values(X, sample_weight)))
