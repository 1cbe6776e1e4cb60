"""Scorers weighed to predict people's ratings."""

import json
import os
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gputraj.io.durable import replacing
from gputraj.scoring.combining import Blend, blend_of, fit_weights, levelled
from gputraj.support import checks

KINDS = ("constrained", "stack", "average")
_FORMAT = 1


def _table(scores: Any) -> pd.DataFrame:
    table = pd.DataFrame(scores).rename(columns=str).astype(np.float64)
    if not np.isfinite(table.to_numpy()).all() or not table.size:
        raise ValueError("the scores must be a table of finite numbers, with a column for each scorer")
    return table


def _levelled(table: pd.DataFrame, names: Any) -> np.ndarray:
    if missing := [name for name in names if name not in table]:
        raise ValueError(f"the scores have no column {missing[0]!r}")
    return np.column_stack([levelled(name, table[name].to_numpy()) for name in names])


def _ratings(ratings: Any, count: int) -> np.ndarray:
    ratings = np.asarray(ratings, np.float64)
    if ratings.shape != (count,) or not np.isfinite(ratings).all() or count < 2:
        raise ValueError(f"there must be a finite rating for each of the {count} rows of scores, and at least two")
    return ratings


def _folds(count: int, items: Any, folds: int) -> list[tuple[Any, Any]]:
    """Masks of training and test pairs. No item of a test pair appears in its training pairs."""
    codes = np.arange(count) if items is None else pd.factorize(np.asarray(items, object).ravel())[0]
    if len(codes) not in (count, 2 * count):
        raise ValueError(f"items must name one or two items for each of the {count} pairs")
    places = (np.random.default_rng(0).permutation(codes.max() + 1) % folds)[codes].reshape(count, -1)
    ends = np.sort(places[:, [0, -1]], axis=1)
    return [(~np.isin(places, pair).any(axis=1), (ends == pair).all(axis=1)) for pair in np.unique(ends, axis=0)]


class Stack(RegressorMixin, BaseEstimator):
    """Predicts ratings, in their own units, as `intercept_ + slope_ * sum(weights_ * z)`.

    `z` are the scores of `score_pairs`, standardised by the calibration that `fit` stores. A fitted stack can
    be the `method` of `similarity` and `search`.

    Parameters
    ----------
    kind
        "constrained": weights of 0 or more that sum to 1, and a slope of 0 or more. "stack": least squares.
        "average": equal weights.
    """

    def __init__(self, kind: str = "constrained") -> None:
        self.kind = kind

    def fit(self, scores: Any, ratings: Any) -> Self:
        table, self.conditions_ = _table(scores), dict(getattr(scores, "attrs", {}))
        values, ratings = _levelled(table, list(table)), _ratings(ratings, len(table))
        centres, spreads = values.mean(axis=0), np.where(values.std(axis=0) > 1e-9, values.std(axis=0), 1.0)
        weights, self.slope_ = fit_weights(
            checks.one_of("kind", self.kind, KINDS), (values - centres) / spreads, ratings
        )
        self.calibration_ = pd.DataFrame({"mean": centres, "sd": spreads}, index=list(table))
        self.weights_, self.intercept_ = pd.Series(weights, index=list(table), name="weight"), float(ratings.mean())
        return self

    def blend(self) -> Blend:
        check_is_fitted(self)
        used = self.weights_.to_numpy() != 0
        centres, spreads = self.calibration_.to_numpy()[used].T
        return blend_of(
            tuple(self.weights_.index[used]),
            centres,
            spreads,
            self.slope_ * self.weights_.to_numpy()[used],
            self.intercept_,
        )

    def predict(self, scores: Any) -> np.ndarray:
        names, gains, offset = self.blend()
        table = _table(scores)
        if not hasattr(scores, "columns") and table.shape[1] == len(self.weights_):
            table = table.set_axis(self.weights_.index, axis=1)
        return offset + (_levelled(table, names) * gains).sum(axis=1)

    @staticmethod
    def cross_validate(scores: Any, ratings: Any, items: Any = None, folds: int = 8) -> pd.Series:
        """The correlation with the ratings of each scorer, and of each kind of stack on pairs that it has not seen.

        `items` gives, for each pair, the one or two things compared; they are then held out whole.
        """
        table = _table(scores)
        ratings, predicted = _ratings(ratings, len(table)), pd.DataFrame(np.nan, table.index, KINDS)
        for train, test in _folds(len(table), items, checks.whole("folds", folds, 3)):
            for kind in KINDS if train.sum() > 1 else ():
                predicted.loc[test, kind] = Stack(kind).fit(table[train], ratings[train]).predict(table[test])
        singles = pd.DataFrame(_levelled(table, list(table)), table.index, table.columns)
        with np.errstate(invalid="ignore", divide="ignore"):
            found = pd.concat([predicted, singles], axis=1).corrwith(pd.Series(ratings, table.index))
        return found.rename("correlation").rename_axis("method")

    def to_dict(self) -> dict[str, Any]:
        check_is_fitted(self)
        scorers = self.calibration_.join(self.weights_).to_dict("index")
        return {
            "gputraj_stack": _FORMAT,
            "kind": self.kind,
            "conditions": self.conditions_,
            "intercept": self.intercept_,
            "slope": self.slope_,
            "scorers": scorers,
        }

    def save(self, path: str | os.PathLike) -> None:
        """As JSON."""
        with replacing(Path(path).expanduser().absolute()) as file:
            file.write(json.dumps(self.to_dict(), indent=1).encode())

    @staticmethod
    def load(path: str | os.PathLike) -> "Stack":
        try:
            saved = json.loads(Path(path).expanduser().read_bytes())
            newer, stack = saved["gputraj_stack"] > _FORMAT, Stack(saved["kind"])
            table = pd.DataFrame.from_dict(saved["scorers"], orient="index").astype(np.float64)
            stack.calibration_, stack.weights_ = table[["mean", "sd"]], table["weight"]
            stack.intercept_, stack.slope_ = float(saved["intercept"]), float(saved["slope"])
            stack.conditions_ = dict(saved["conditions"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(f"{path} is not a saved gputraj stack") from None
        if newer:
            raise ValueError(f"{path} was saved by a newer gputraj; upgrade to read it")
        return stack
