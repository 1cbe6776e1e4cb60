"""Scorers weighed to predict people's ratings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gputraj.io.durable import replacing
from gputraj.scoring.combining import Blend, blend_of, fit_weights, levelled
from gputraj.support import checks
from gputraj.support.options import FilePath

Kind: TypeAlias = Literal["constrained", "stack", "average"]
KINDS: tuple[Kind, ...] = ("constrained", "stack", "average")
_LEAST_SPREAD = 1e-9  # a scorer that varies less is constant, and scaling it up would magnify rounding
_FORMAT = 2
"""In format 1, the scores of a body took all of its channels as one point. Such a stack still scores in that way."""


def _table(scores: Any) -> pd.DataFrame:
    table = pd.DataFrame(scores).rename(columns=str).astype(np.float64)
    if not np.isfinite(table.to_numpy()).all() or not table.size:
        raise ValueError("the scores must be a table of finite numbers, with a column for each scorer")
    return table


def _levelled(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    if missing := [name for name in names if name not in table]:
        raise ValueError(f"the scores have no column {missing[0]!r}")
    return np.column_stack([levelled(name, table[name].to_numpy()) for name in names])


def _ratings(ratings: Any, count: int) -> np.ndarray:
    ratings = np.asarray(ratings, np.float64)
    if ratings.shape != (count,) or not np.isfinite(ratings).all() or count < 2:
        raise ValueError(f"there must be a finite rating for each of the {count} rows of scores, and at least two")
    return ratings


class _Fold(NamedTuple):
    """Masks over the pairs."""

    train: np.ndarray
    test: np.ndarray


def _folds(count: int, items: ArrayLike | None, folds: int) -> list[_Fold]:
    """Items are dealt into folds. A test set is the pairs between two folds, and its training pairs touch neither."""
    codes = np.arange(count) if items is None else pd.factorize(np.asarray(items, object).ravel())[0]
    if len(codes) not in (count, 2 * count):
        raise ValueError(f"items must name one or two items for each of the {count} pairs")
    fold_of_item = np.random.default_rng(0).permutation(codes.max() + 1) % folds
    places = fold_of_item[codes].reshape(count, -1)
    ends = np.sort(places[:, [0, -1]], axis=1)
    return [
        _Fold(train=np.asarray(np.isin(places, held_out, invert=True).all(axis=1)), test=(ends == held_out).all(axis=1))
        for held_out in np.unique(ends, axis=0)
    ]


class Stack(RegressorMixin, BaseEstimator):
    """Weigh the scorers so that together they predict people's ratings of similarity.

    The prediction is `intercept_ + slope_ * sum(weights_ * z)`, in the ratings' own units, where `z` are the
    standardised scores of `score_pairs`. A fitted stack can be the `method` of `similarity` and `search`.

    Parameters
    ----------
    kind
        "constrained": weights of 0 or more that sum to 1, and a slope of 0 or more. "stack": least squares.
        "average": equal weights.

    Attributes
    ----------
    weights_, slope_, intercept_
        A weight for each scorer, and the line from their weighted sum to a rating.
    calibration_
        The mean and SD by which each scorer is standardised.
    conditions_
        Whether the scores were of closed outlines, whether they ignored a mirror, and a body's number of markers.

    Examples
    --------
    >>> import gputraj as gt
    >>> strokes = gt.rowing_strokes(40)
    >>> scores = gt.score_pairs(strokes[:20], strokes[20:], scorers=["procrustes", "size"])
    >>> ratings = 7 * scores["size"]  # a rater who looks at nothing but size
    >>> stack = gt.Stack().fit(scores, ratings)
    >>> stack.weights_.round(3).to_dict()
    {'procrustes': 0.0, 'size': 1.0}
    >>> stack.save("stack.json")
    >>> gt.similarity(strokes[:1], strokes[:1], gt.Stack.load("stack.json")).round(3)
    array([[7.]])
    """

    _format = 1  # until it is fitted or loaded, and so also if it was pickled before there were two formats

    def __init__(self, kind: Kind = "constrained") -> None:
        self.kind = kind

    def fit(self, scores: pd.DataFrame | ArrayLike, ratings: ArrayLike) -> Self:
        """Fit to a table from `score_pairs`, and a rating for each of its rows."""
        kind = checks.one_of("kind", self.kind, KINDS)
        table = _table(scores)
        names = list(table)
        rated = _ratings(ratings, len(table))
        values = _levelled(table, names)
        centres = values.mean(axis=0)
        spreads = values.std(axis=0)
        spreads[spreads <= _LEAST_SPREAD] = 1.0
        weights, self.slope_ = fit_weights(kind, (values - centres) / spreads, rated)
        self.weights_ = pd.Series(weights, index=names, name="weight")
        self.intercept_ = float(rated.mean())
        self.calibration_ = pd.DataFrame({"mean": centres, "sd": spreads}, index=names)
        self.conditions_ = dict(getattr(scores, "attrs", {}))
        self._format = _FORMAT
        return self

    @property
    def knows_bodies(self) -> bool:
        """Whether it turns a body's markers together. One saved by gputraj 0.1 takes all channels as one point."""
        return self._format > 1

    def blend(self) -> Blend:
        """The stack as `similarity` runs it, without the scorers that have no weight."""
        check_is_fitted(self)
        weights = self.weights_.to_numpy()
        used = weights != 0
        centres, spreads = self.calibration_.to_numpy()[used].T
        names = tuple(self.weights_.index[used])
        return blend_of(names, centres, spreads, self.slope_ * weights[used], self.intercept_)

    def predict(self, scores: pd.DataFrame | ArrayLike) -> np.ndarray:
        """The rating of each row of a table from `score_pairs`."""
        blend = self.blend()
        if getattr(scores, "attrs", {}).get("markers", 1) > 1 and not self.knows_bodies:
            raise ValueError(
                "this stack was saved when a body's channels were scored as one point, so its weights do not suit "
                "these scores; fit it again, or pass it as the method of similarity, which scores as it did then"
            )
        table = _table(scores)
        if not hasattr(scores, "columns") and table.shape[1] == len(self.weights_):
            table = table.set_axis(self.weights_.index, axis=1)
        return blend.offset + (_levelled(table, blend.names) * blend.gains).sum(axis=1)

    @staticmethod
    def cross_validate(
        scores: pd.DataFrame | ArrayLike, ratings: ArrayLike, items: ArrayLike | None = None, folds: int = 8
    ) -> pd.Series:
        """The correlation with the ratings of each scorer, and of each kind of stack on pairs that it has not seen.

        Parameters
        ----------
        scores, ratings
            As in `fit`.
        items
            For each pair, the one or two things compared. No stack is then tested on a thing that it was fitted to.
        folds
            The number of parts into which the items, or else the pairs, are dealt.
        """
        table = _table(scores)
        rated = _ratings(ratings, len(table))
        predicted = pd.DataFrame(np.nan, table.index, KINDS)
        for fold in _folds(len(table), items, checks.whole("folds", folds, 3)):
            if fold.train.sum() < 2:
                continue
            for kind in KINDS:
                stack = Stack(kind).fit(table[fold.train], rated[fold.train])
                predicted.loc[fold.test, kind] = stack.predict(table[fold.test])
        singles = pd.DataFrame(_levelled(table, list(table)), table.index, table.columns)
        with np.errstate(invalid="ignore", divide="ignore"):
            found = pd.concat([predicted, singles], axis=1).corrwith(pd.Series(rated, table.index))
        return found.rename("correlation").rename_axis("method")

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        check_is_fitted(self)
        scorers = self.calibration_.join(self.weights_).to_dict("index")
        return {
            "gputraj_stack": self._format,
            "kind": self.kind,
            "conditions": self.conditions_,
            "intercept": self.intercept_,
            "slope": self.slope_,
            "scorers": scorers,
        }

    def save(self, path: FilePath) -> None:
        """Write the stack as JSON."""
        with replacing(Path(path).expanduser().absolute()) as file:
            file.write(json.dumps(self.to_dict(), indent=1).encode())

    @staticmethod
    def load(path: FilePath) -> "Stack":
        """Read what `save` wrote."""
        try:
            saved = json.loads(Path(path).expanduser().read_bytes())
            stack = Stack(saved["kind"])
            stack._format = saved["gputraj_stack"]
            newer = stack._format > _FORMAT
            table = pd.DataFrame.from_dict(saved["scorers"], orient="index").astype(np.float64)
            stack.calibration_ = table[["mean", "sd"]]
            stack.weights_ = table["weight"]
            stack.intercept_ = float(saved["intercept"])
            stack.slope_ = float(saved["slope"])
            stack.conditions_ = dict(saved["conditions"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(f"{path} is not a saved gputraj stack") from None
        if newer:
            raise ValueError(f"{path} was saved by a newer gputraj; upgrade to read it")
        return stack
