"""`prepare` as a step of a scikit-learn pipeline."""

from typing import Any, Self

from sklearn.base import TransformerMixin

from gputraj.data.forms import TrajectoriesLike
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data
from gputraj.learning.estimators import Estimator
from gputraj.preparation.in_memory import prepare
from gputraj.preparation.settings import Scale


class Preparer(TransformerMixin, Estimator):
    """`prepare` as a step of a pipeline. Each trajectory is prepared by itself, so nothing leaks between folds.

    Parameters
    ----------
    centre, scale, lowpass, derivative, rate
        As in `prepare`.

    Attributes
    ----------
    n_features_in_
        The number of channels.

    Examples
    --------
    >>> import gputraj as gt
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(gt.Preparer(scale="z"), gt.KNeighborsClassifier())
    >>> model.fit([[0, 1, 0], [90, 80, 90]], ["peak", "dip"]).predict([[80, 90, 80]]).tolist()
    ['peak']
    """

    def __init__(
        self,
        *,
        centre: bool = False,
        scale: Scale | None = None,
        lowpass: float | None = None,
        derivative: int = 0,
        rate: float | None = None,
    ) -> None:
        self.centre = centre
        self.scale = scale
        self.lowpass = lowpass
        self.derivative = derivative
        self.rate = rate

    def fit(self, X: TrajectoriesLike, y: object = None) -> Self:
        """Note the number of channels. There is nothing else to learn."""
        self.n_features_in_ = len(as_data(X).channels)
        return self

    def transform(self, X: TrajectoriesLike) -> Trajectories:
        """The prepared trajectories, with their metadata."""
        return prepare(X, **self.get_params())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
