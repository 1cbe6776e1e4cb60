"""A fitted estimator as plain values, and back."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_curves
from gputraj.io.saved import save_record
from gputraj.learning.estimators import Estimator
from gputraj.support.options import FilePath

_OF_THE_MACHINE = ("backend", "n_jobs", "memory_limit")


class Fitted(NamedTuple):
    kind: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]
    references: np.ndarray  # (curves, nodes, channels)
    channels: tuple[str, ...]
    units: tuple[str, ...]

    def estimator(self, kinds: list[type[Estimator]]) -> Estimator:
        model = {kind.__name__: kind for kind in kinds}[self.kind](**self.parameters)
        # A file need not hold what its parameters and channels already say.
        implied = {"charge_": model.charge, "n_features_in_": len(self.channels)}
        if self.kind == "NearestCentroid":
            implied["band_"] = model.band
        for name, value in (implied | self.attributes).items():
            setattr(model, name, value)
        model._references = Trajectories(
            self.references, channels=self.channels, units=self.units, layout="samples_first"
        )
        return model


def _precision(dtype: Any) -> str:
    return dtype if isinstance(dtype, str) else np.dtype(dtype).name


def save_estimator(path: FilePath, model: Estimator, kind: str) -> None:
    """The choice of hardware is left out, since the file may be opened on another machine."""
    check_is_fitted(model)
    references = model._references
    given = model.get_params()
    parameters = {name: value for name, value in given.items() if name not in _OF_THE_MACHINE}
    parameters["dtype"] = _precision(model.dtype)
    if isinstance(model.random_state, np.random.RandomState | np.random.Generator):
        parameters["random_state"] = None
    if not isinstance(parameters.get("init", ""), str):
        parameters["init"] = list(as_curves(model.init, references, "init"))
    attributes = {name: value for name, value in vars(model).items() if name.endswith("_") or name == "_recipe"}
    attributes["_origin"] = model._origin
    attributes["_dtype"] = _precision(model._dtype)
    curves = np.array(list(references))
    save_record(path, Fitted(kind, parameters, attributes, curves, references.channels, references.units))
