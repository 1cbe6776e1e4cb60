"""One test of the groups' curves: where they differ, and by how much."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from gputraj.statistics.permutation import Labelling, Permuted, permute

_RESOLUTION = 1e-5  # of a channel's range; smaller differences are those of rounding
_LEAST_LAG = 1e-3  # the same for timing, in percent of the cycle
SHAPE = "shape"
TIMING = "timing"
REGION_COLUMNS = [
    "test",
    "channel",
    "start",
    "stop",
    "peak",
    "p",
    "contrast",
    "difference",
    "low",
    "high",
    "unit",
    "effect_size",
]


class Sampling(NamedTuple):
    alpha: float
    permutations: int
    seed: int


class Contrast(NamedTuple):
    """One group's mean less another's. Each array is (nodes, channels)."""

    name: str
    difference: np.ndarray
    margin: np.ndarray  # half the width of the simultaneous confidence band
    effect_size: np.ndarray  # the difference over the pooled SD; if paired, over the SD of the people's differences


@dataclass(frozen=True, eq=False)
class Effects:
    """The test of shape, or of timing.

    Attributes
    ----------
    means, sds
        `(groups, nodes, channels)`: over the people of each group.
    statistic, p_values
        `(nodes, channels)`: t for two groups and F for more, and its p, adjusted for all nodes and channels.
    threshold
        The groups differ where |t| or F is above it. Infinite if there are too few people.
    contrasts
        One for each pair of groups.
    """

    name: str
    channels: tuple[str, ...]
    units: tuple[str, ...]
    means: np.ndarray
    sds: np.ndarray
    statistic: np.ndarray
    p_values: np.ndarray
    threshold: float
    contrasts: list[Contrast]
    alpha: float

    @property
    def p(self) -> float:
        return float(self.p_values.min())

    @property
    def percent(self) -> np.ndarray:
        return np.linspace(0, 100, len(self.statistic))

    def spans(self, column: int) -> np.ndarray:
        """(regions, 2): the first and last node of each stretch in which a channel differs."""
        edges = np.diff(self.p_values[:, column] <= self.alpha, prepend=False, append=False)
        return np.flatnonzero(edges).reshape(-1, 2) - [0, 1]

    def regions(self) -> list[tuple]:
        """Rows of `REGION_COLUMNS`. Each is described at its greatest statistic, by the pair that differs most."""
        rows = []
        for column, channel in enumerate(self.channels):
            for first, last in self.spans(column):
                node = first + np.abs(self.statistic[first : last + 1, column]).argmax()
                at = (node, column)
                contrast = self.contrasts[int(np.argmax([abs(each.difference[at]) for each in self.contrasts]))]
                difference = contrast.difference[at]
                where = (self.name, channel, *self.percent[[first, last, node]], self.p_values[at])
                size = (difference, difference - contrast.margin[at], difference + contrast.margin[at])
                rows.append((*where, contrast.name, *size, self.units[column], contrast.effect_size[at]))
        return rows

    def to_frame(self) -> pd.DataFrame:
        """A row for each pair of groups, channel and node."""
        nodes, width = self.statistic.shape
        tables = [
            pd.DataFrame(
                {
                    "test": self.name,
                    "contrast": contrast.name,
                    "channel": np.repeat(self.channels, nodes),
                    "percent": np.tile(self.percent, width),
                    "difference": contrast.difference.T.ravel(),
                    "low": (contrast.difference - contrast.margin).T.ravel(),
                    "high": (contrast.difference + contrast.margin).T.ravel(),
                    "unit": np.repeat(self.units, nodes),
                    "effect_size": contrast.effect_size.T.ravel(),
                    "statistic": self.statistic.T.ravel(),
                    "p": self.p_values.T.ravel(),
                }
            )
            for contrast in self.contrasts
        ]
        return pd.concat(tables, ignore_index=True)


def _threshold(permuted: Permuted, labelling: Labelling, sampling: Sampling) -> float:
    if labelling.least_p(sampling.permutations) > sampling.alpha:
        return np.inf
    return permuted.threshold(sampling.alpha)


def _contrast(
    values: np.ndarray, resolution: np.ndarray, labelling: Labelling, sampling: Sampling, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The difference, margin and effect size of two groups. The margin is at least `least` standard errors.

    The band comes from permuting residuals. A true difference, if it were permuted too, would make all variables
    move together, and so make the band too narrow.
    """
    centred = labelling.centred(values)
    means = labelling.means(centred)
    residuals = centred - means[labelling.labels]
    permuted = permute(residuals, resolution, labelling, sampling.permutations, sampling.seed)
    critical = max(_threshold(permuted, labelling, sampling), least)
    sd = np.sqrt((residuals**2).sum(axis=0) / labelling.freedom)
    error = sd * np.sqrt((1 / labelling.sizes).sum())
    difference = means[1] - means[0]
    margin = critical * error if np.isfinite(critical) else np.full(len(error), np.inf)
    margin[np.isinf(resolution)] = np.nan
    spread = np.sqrt(2) * sd if labelling.paired else sd
    return difference, margin, difference / np.where(sd > resolution, spread, np.nan)


def effects_of(
    name: str,
    values: np.ndarray,
    channels: tuple[str, ...],
    units: tuple[str, ...],
    labelling: Labelling,
    groups: list[str],
    sampling: Sampling,
    tested: np.ndarray | None = None,
) -> Effects:
    """`values` is (observations, nodes, channels). `tested` is a mask of the nodes; all by default."""
    shape = values.shape[1:]
    flat = values.reshape(len(values), -1)
    rounding = np.maximum(_RESOLUTION * np.ptp(values, axis=(0, 1)), 1e-12 * np.abs(values).max(axis=(0, 1)))
    resolution = np.tile(np.maximum(rounding, _LEAST_LAG) if name == TIMING else rounding, shape[0])
    if tested is not None:
        resolution[~np.repeat(tested, shape[1])] = np.inf
    permuted = permute(flat, resolution, labelling, sampling.permutations, sampling.seed)
    threshold = _threshold(permuted, labelling, sampling)

    pairs = list(combinations(range(len(groups)), 2))
    for_each_pair = sampling._replace(alpha=sampling.alpha / len(pairs))
    least = threshold if len(pairs) == 1 else 0  # so that the band leaves 0 only inside a region
    contrasts = []
    for first, second in pairs:
        rows, own = labelling.pair(first, second)
        curves = _contrast(flat[rows], resolution, own, for_each_pair, least)
        contrasts.append(Contrast(f"{groups[second]} minus {groups[first]}", *(each.reshape(shape) for each in curves)))

    statistic = permuted.statistic.reshape(shape)
    return Effects(
        name=name,
        channels=channels,
        units=units,
        means=labelling.means(values),
        sds=np.array([values[labelling.labels == group].std(axis=0, ddof=1) for group in range(len(groups))]),
        statistic=np.copysign(statistic, contrasts[0].difference) if len(pairs) == 1 else statistic,
        p_values=permuted.p.reshape(shape),
        threshold=threshold,
        contrasts=contrasts,
        alpha=sampling.alpha,
    )
