"""Fitting a normal reference: the controls' mean and SD, and the scores that they get when each is left out."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gputraj.averaging.mean import Mean
from gputraj.backends.engine import Engine
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories
from gputraj.statistics.moments import moments
from gputraj.statistics.pairing import pair_up

_LEAST_SD = 0.1  # of the channel's RMS SD: cycles cut at a threshold all start at one value
_ROUNDING = 1e-4  # of the widest range in the channel's unit
_LEAST_TIMING_SD = 0.002  # of the cycle: about what a warp can resolve
_LONGEST = 2.5  # times the controls' duration
_SCORED_EACH = 50
_SCORED_VALUES = 2**24
_COUNTED_BEYOND = 2  # so many controls must lie beyond a threshold, for it to be read off their scores


@dataclass(frozen=True, eq=False)
class Reference:
    """All that a `Norm` holds. In `centre` and `sd`, the warp follows the channels as one more."""

    mean: Mean
    centre: np.ndarray  # (nodes, channels + 1)
    sd: np.ndarray  # of a single trajectory of a new person
    unwarped: np.ndarray  # (nodes, channels): the ordinary mean at each percent of the cycle
    timed: np.ndarray  # (nodes,): whether the warp counts there
    profile: list[int]  # the columns of the Gait Profile Score, if they are all there
    alpha: float
    thresholds: dict[str, float]
    controls: dict[str, np.ndarray]  # the columns of `Norm.controls`
    events: dict[str, float]
    notes: list[str]
    ingest: dict[str, Any] | None

    @property
    def aligned(self) -> bool:
        return self.mean.method == "elastic"

    def strict_thresholds(self, names: list[str]) -> dict[str, float]:
        """Those of some scores, raised so that a healthy person passes any of them with a chance of only `alpha`."""
        strict = {}
        for name in names:
            scores = np.asarray(self.controls[name])
            people = np.arange(len(scores))
            usual = upper_limit(scores, people, self.alpha)
            rare = upper_limit(scores, people, self.alpha / len(names))
            rise = rare / usual if usual else 1.0
            strict[name] = self.thresholds[name] * max(rise, 1.0)
        return strict

    def cautions_about(self, data: Trajectories) -> list[str]:
        """A whole recording would be scored as if it were one cycle."""
        usual = self.mean.duration
        long = np.count_nonzero(data.durations > _LONGEST * usual) if usual else 0
        if not long:
            return []
        return [
            f"Of these trajectories, {long:,} last over {_LONGEST:g} times as long as the controls' {usual:.3g} s. "
            "If they hold several cycles each, their scores mean nothing: cut them first."
        ]


class Persons(NamedTuple):
    """Each person's mean, and the mean square of their trajectories about it: (people, nodes, channels + 1)."""

    means: np.ndarray
    within: np.ndarray

    @staticmethod
    def of(data: Trajectories, labels: np.ndarray, mean: Mean, engine: Engine) -> "Persons":
        """In one pass. The labels count from 0."""
        count = labels.max() + 1
        engine.require_room(f"{count:,} people", 128.0 * count * mean.nodes.size * (1 + engine.jobs), "take fewer")
        pairing = pair_up(data, dict.fromkeys(range(count), mean), labels, engine)
        found = moments(pairing.comparison)
        variances = np.dstack([pairing.leave_squares(found.channels), found.timing])
        sizes = np.bincount(labels)[:, None, None]
        return Persons(
            np.dstack([pairing.leave(found.aligned), found.phase]), np.nan_to_num(variances) * (1 - 1 / sizes)
        )

    def variance(self) -> np.ndarray:
        """Of a new person's single trajectory, however many each of these has."""
        return self.means.var(axis=0, ddof=1) + self.within.mean(axis=0)

    def variances_without_each(self) -> np.ndarray:
        count = len(self.means)
        squares = (self.means - self.means.mean(axis=0)) ** 2
        between = (squares.sum(axis=0) - squares * count / (count - 1)) / (count - 2)
        return np.maximum(between + means_without_each(self.within), 0)


def means_without_each(values: np.ndarray) -> np.ndarray:
    return (values.sum(axis=0) - values) / (len(values) - 1)


def floored_sd(variances: np.ndarray, mean: Mean) -> np.ndarray:
    """Of (..., nodes, channels + 1) variances. Where the controls hardly vary, a trifle would be many SDs."""
    units = np.array(mean.units)
    sizes = np.maximum(np.ptp(mean.nodes, axis=0), 1e-6 * np.abs(mean.nodes).max(axis=0))
    rounding = [_ROUNDING * sizes[units == unit].max() or 1e-12 for unit in units]
    typical = np.sqrt(variances.mean(axis=-2, keepdims=True))
    return np.maximum(np.sqrt(variances), np.maximum(_LEAST_SD * typical, [*rounding, _LEAST_TIMING_SD]))


def scored_rows(labels: np.ndarray, values_each: int) -> np.ndarray:
    """Evenly spaced trajectories of every person, few enough to be held in memory."""
    everyone = Groups(np.arange(len(labels)), labels, np.ones(len(labels)), labels.max() + 1)
    most = np.clip(_SCORED_VALUES // (values_each * everyone.count), 1, _SCORED_EACH)
    return everyone.thinned(int(most)).rows


def upper_limit(scores: np.ndarray, labels: np.ndarray, alpha: float) -> float:
    """The RMS score that a new person's trajectory passes with a chance of `alpha`. Each person counts once.

    With many people it is a quantile of their scores. A few cannot show so rare a score, so then it is Student's
    prediction limit, on the scale on which a mean square is nearly normal: its cube root.
    """
    sizes = np.bincount(labels)
    people = len(sizes)
    weights = 1 / (people * sizes[labels])
    if alpha * (people + 1) >= _COUNTED_BEYOND:
        level = (1 - alpha) * (people + 1) / people
        return float(np.quantile(scores, level, weights=weights, method="inverted_cdf"))
    from scipy.special import stdtrit  # which scoring need not wait for

    roots = scores ** (2 / 3)
    centre = weights @ roots
    sd = np.sqrt(weights @ (roots - centre) ** 2 * people / (people - 1))
    return float((centre + stdtrit(people - 1, 1 - alpha) * sd * np.sqrt(1 + 1 / people)) ** 1.5)
