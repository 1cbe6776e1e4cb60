"""Permutation tests whose statistic is the greatest |t| or F of many variables.

At each variable, t squared and F rise with the share of the sum of squares that lies between the groups. That sum is
the same for every arrangement of the labels, so one matrix product gives the shares for a whole block of arrangements.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from gputraj.support import threads

_TIE = 1e-10  # shares that differ by less are equal but for rounding
_COUNTED_OBSERVATIONS = 5000  # more have more arrangements than are ever tried
_COUNTLESS = 10**100
_KEPT_LABELS = 2**25
_BLOCK_VALUES = 2**17
_BLOCK_ARRANGEMENTS = 512


@dataclass(frozen=True, eq=False)
class Labelling:
    """Each observation's group. Paired observations stand person after person, each with all groups in order."""

    labels: np.ndarray
    paired: bool
    drawn: dict[tuple[int, int], list[np.ndarray]] = field(default_factory=dict, repr=False)  # by number and seed

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @property
    def groups(self) -> int:
        return len(self.sizes)

    @property
    def freedom(self) -> int:
        """Of the error."""
        return (self.groups - 1) * (int(self.sizes[0]) - 1) if self.paired else len(self.labels) - self.groups

    @cached_property
    def arrangements(self) -> int:
        """How many there are. Renaming the groups changes no statistic, so the first person of a pairing stays."""
        if len(self.labels) > _COUNTED_OBSERVATIONS:
            return _COUNTLESS
        if self.paired:
            return math.factorial(self.groups) ** (int(self.sizes[0]) - 1)
        return math.factorial(len(self.labels)) // math.prod(map(math.factorial, self.sizes.tolist()))

    def least_p(self, most: int) -> float:
        """The smallest p that a test with at most so many arrangements can be expected to give."""
        alike = 1 if self.paired else math.prod(map(math.factorial, Counter(self.sizes.tolist()).values()))
        return max(alike / self.arrangements, 1 / most)

    def pair(self, first: int, second: int) -> tuple[np.ndarray, "Labelling"]:
        """The observations of two groups, and their labelling."""
        rows = np.flatnonzero(np.isin(self.labels, [first, second]))
        if self.groups == 2:
            return rows, self
        return rows, Labelling((self.labels[rows] == second).astype(np.int64), self.paired)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """(observations, variables), without the mean of all, or of each person if they are paired."""
        blocks = values.reshape(-1, self.groups if self.paired else len(values), values.shape[1])
        return (blocks - blocks.mean(axis=1, keepdims=True)).reshape(values.shape)

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.array([values[self.labels == group].mean(axis=0) for group in range(self.groups)])

    def statistic(self, shares: np.ndarray) -> np.ndarray:
        """|t| for two groups, and F for more."""
        ratio = shares / np.maximum(1 - shares, _TIE) * self.freedom / (self.groups - 1)
        return np.sqrt(ratio) if self.groups == 2 else ratio


def _every_split(sizes: list[int]) -> np.ndarray:
    """Every way to deal observations into groups of these sizes."""
    count = sum(sizes)
    if len(sizes) == 1:
        return np.zeros((1, count), np.int8)
    others = _every_split(sizes[1:]) + 1
    places = np.array(list(combinations(range(count), count - sizes[0])))
    splits = np.zeros((len(places), len(others), count), np.int8)
    np.put_along_axis(splits, places[:, None], others[None], axis=2)
    return splits.reshape(-1, count)


def _every_arrangement(labelling: Labelling) -> np.ndarray:
    if not labelling.paired:
        return _every_split(labelling.sizes.tolist())
    orders = np.array(list(permutations(range(labelling.groups))), np.int8)
    choices = np.indices([1] + [len(orders)] * (labelling.sizes[0] - 1), np.int32)
    return orders[choices.reshape(len(choices), -1).T].reshape(labelling.arrangements, -1)


def _arrangements(labelling: Labelling, most: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks of rows of labels: all that there are, or else the true one and random ones."""
    if labelling.arrangements <= most:
        every = _every_arrangement(labelling)
        yield from np.split(every, range(_BLOCK_ARRANGEMENTS, len(every), _BLOCK_ARRANGEMENTS))
        return
    yield labelling.labels[None]
    random = np.random.default_rng(seed)
    count = len(labelling.labels)
    for first in range(1, most, _BLOCK_ARRANGEMENTS):
        block = np.tile(labelling.labels, min(_BLOCK_ARRANGEMENTS, most - first))
        exchangeable = block.reshape(-1, labelling.groups if labelling.paired else count)
        yield random.permuted(exchangeable, axis=1).reshape(-1, count)


def _shared_arrangements(labelling: Labelling, most: int, seed: int) -> Iterable[np.ndarray]:
    """Each test and band of a comparison tries the same ones, so they are drawn once if they are small enough."""
    if min(most, labelling.arrangements) * len(labelling.labels) > _KEPT_LABELS:
        return _arrangements(labelling, most, seed)
    if (most, seed) not in labelling.drawn:
        smallest = np.min_scalar_type(labelling.groups)
        labelling.drawn[most, seed] = [block.astype(smallest) for block in _arrangements(labelling, most, seed)]
    return labelling.drawn[most, seed]


def _contrasts(sizes: np.ndarray) -> np.ndarray:
    """(groups - 1, groups): weights that, spread over the observations, are orthonormal and add up to 0."""
    roots = np.sqrt(sizes)
    return np.linalg.svd(roots[None])[2][1:] / roots


def _shares(weights: np.ndarray, scaled: np.ndarray) -> np.ndarray:
    """(arrangements, variables), from each contrast's (arrangements, observations) weights."""
    shares = weights[0] @ scaled
    shares *= shares
    for others in weights[1:]:
        shares += (others @ scaled) ** 2
    return shares


class Permuted(NamedTuple):
    """The outcome for each variable, with the error rate held over all of them."""

    statistic: np.ndarray
    p: np.ndarray
    null: np.ndarray  # the greatest statistic of each arrangement, rising

    def threshold(self, alpha: float) -> float:
        """A statistic above this has a p of `alpha` or less."""
        return float(self.null[-1 - int(alpha * len(self.null) + 1e-9)])


def permute(values: np.ndarray, resolution: np.ndarray, labelling: Labelling, most: int, seed: int) -> Permuted:
    """`values` is (observations, variables). A variable that varies by less than its `resolution` is constant."""
    centred = labelling.centred(values)
    norms = np.linalg.norm(centred, axis=0)
    scaled = centred / np.where(norms > resolution * np.sqrt(len(values)), norms, np.inf)
    contrasts = _contrasts(labelling.sizes)
    step = _BLOCK_VALUES // _BLOCK_ARRANGEMENTS
    slabs = [np.ascontiguousarray(scaled[:, first : first + step]) for first in range(0, scaled.shape[1], step)]
    maxima = []
    with threads.alone():
        observed = _shares(contrasts.take(labelling.labels[None], axis=1), scaled)[0]
        for block in _shared_arrangements(labelling, most, seed):
            weights = contrasts.take(block, axis=1)
            maxima.append(np.max([_shares(weights, slab).max(axis=1) for slab in slabs], axis=0))
    null = np.sort(np.concatenate(maxima))
    p = (len(null) - np.searchsorted(null, observed - _TIE)) / len(null)
    return Permuted(labelling.statistic(observed), p, labelling.statistic(null))
