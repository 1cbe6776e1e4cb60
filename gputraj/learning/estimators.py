"""What the scikit-learn estimators share."""

import inspect
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gputraj.alignment.protocol import Aligner
from gputraj.alignment.warping import Warping
from gputraj.backends.engine import Engine
from gputraj.data.matching import in_order_of, require_same_channels
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data
from gputraj.support import checks

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def seed_from(state: RandomState) -> int:
    """A whole number stands for itself. A generator gives its next draw, and None a fresh one."""
    if isinstance(state, np.random.RandomState):
        return int(state.randint(2**31))
    if state is None or isinstance(state, np.random.Generator):
        return int(np.random.default_rng(state).integers(2**31))
    return checks.whole("random_state, if it is no generator,", state, 0)


class Estimator(BaseEstimator):
    """`X` is trajectories in any form, of any lengths."""

    def _settings(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def _require_defaults(self, names: list[str], reason: str) -> None:
        """Refuse a value for any of these parameters, which would have no effect."""
        parameters = inspect.signature(type(self)).parameters
        for name in names:
            if getattr(self, name) not in (parameters[name].default, {}):
                raise ValueError(f"{name} has no effect {reason}")

    def _leaves_open(self, *names: str) -> bool:
        return all(getattr(self, name) is None for name in names)

    def _engine(self) -> Engine:
        return Engine(self.backend, self.dtype, self.n_jobs, self.memory_limit)

    def _fitted_engine(self) -> Engine:
        return Engine(self.backend, self._dtype, self.n_jobs, self.memory_limit)

    def _keep_warping(self, warping: Warping) -> None:
        self.band_ = warping.band
        self.charge_ = warping.charge

    def _kept_warping(self) -> Warping:
        return Warping(self.band_, self.itakura, self.charge_)

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(seed_from(self.random_state))

    def _clusters(self, count: int) -> int:
        if checks.whole("n_clusters", self.n_clusters) > count:
            raise ValueError(f"there are only {count} trajectories, too few for {self.n_clusters} clusters")
        return int(self.n_clusters)

    def _remember(self, references: Trajectories, aligner: Aligner | None = None) -> None:
        """Keep the curves that new data will meet, and the origin, so that a label does not depend on its batch."""
        frame = aligner.frame if aligner else self._engine().frame(references)
        self._references = references
        self.n_features_in_ = len(references.channels)
        self._origin = frame.origin
        self._dtype = "float64" if frame.dtype == np.float64 else self.dtype

    def _like_references(self, given: Any) -> Trajectories:
        data = in_order_of(as_data(given), self._references.channels)
        require_same_channels(data, self._references)
        return data

    def _aligner_for(self, given: Any) -> tuple[Trajectories, Aligner]:
        check_is_fitted(self)
        data = self._like_references(given)
        references = self._references
        return data, self._fitted_engine().aligner(data, references.lengths.sum(), [references], self._origin)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.pairwise = getattr(self, "metric", None) == "precomputed"
        return tags
