"""Reference curves, and the two steps that involve a node's neighbours: blending and the update.

kernels/nodes.cu does the same float64 operations in the same order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.warping import FREE, Warping, charge_in
from gputraj.data.trajectories import offsets_of
from gputraj.support.compiled.bands import LIMIT_FIELDS, Limits
from gputraj.support.compiled.exact import padded
from gputraj.support.compiled.jit import helper, jit

RADIUS, CLOSED, PLAIN, PROFILE = range(4)
"""The columns of `Layout.rules`."""
_BAND = Limits._fields.index("band")
_SLOPE = Limits._fields.index("slope")
_CHARGE = Limits._fields.index("charge")
_OPEN_ENDS = Limits._fields.index("open_ends")


def triangle(radius: float, nodes: int) -> tuple[float, ...]:
    """The weight of a node and of its neighbours 1, 2, ... nodes away."""
    return tuple((1 - np.arange(min(np.ceil(radius + 1), nodes)) / (radius + 1)).tolist())


def check_profile(weights: Any) -> tuple[float, ...]:
    profile = np.asarray(weights, dtype=np.float64)
    if profile.ndim != 1 or not len(profile) or not ((profile >= 0) & (profile <= 1e3)).all() or profile[0] < 1e-3:
        raise ValueError(
            "neighbourhood must list the weights at 0, 1, 2, ... nodes' distance, such as [1, 0.5]: "
            "each from 0 to 1000, and the first at least 0.001"
        )
    return tuple(profile.tolist())


class Shape(NamedTuple):
    """All that is fixed about a reference curve."""

    nodes: int
    profile: tuple[float, ...] = (1.0,)
    closed: bool = False
    plain: bool = False  # match by plain distances, whatever the profile
    step: float = 1.0
    warping: Warping = FREE


@dataclass(frozen=True, eq=False)
class Layout:
    """The shapes of many reference curves whose nodes lie end to end in one array."""

    starts: np.ndarray  # (references + 1,)
    limits: np.ndarray  # (references, LIMIT_FIELDS), each row a `Limits`
    rules: np.ndarray  # (references, 4)
    steps: np.ndarray  # (references,)
    profiles: np.ndarray  # all profiles, end to end

    @staticmethod
    def of(shapes: Sequence[Shape], repeats: int = 1) -> "Layout":
        """These shapes, and then all of them again for each further repeat."""
        places = offsets_of(np.array([len(shape.profile) for shape in shapes]))
        rules = [(len(s.profile) - 1, s.closed, s.plain, place) for s, place in zip(shapes, places, strict=False)]
        return Layout(
            starts=offsets_of(np.tile([shape.nodes for shape in shapes], repeats)),
            limits=np.tile(np.array([shape.warping.limits for shape in shapes], np.float64), (repeats, 1)),
            rules=np.tile(np.array(rules, np.int64), (repeats, 1)),
            steps=np.tile(np.array([shape.step for shape in shapes], np.float64), repeats),
            profiles=np.array([weight for shape in shapes for weight in shape.profile], np.float64),
        )

    @staticmethod
    def of_trajectories(lengths: np.ndarray, warping: Warping) -> "Layout":
        """For trajectories that serve as references."""
        count = len(lengths)
        limits = np.empty((count, LIMIT_FIELDS))
        limits[:] = warping.limits
        return Layout(offsets_of(lengths), limits, np.zeros((count, 4), np.int64), np.ones(count), np.ones(1))

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def largest(self) -> int:
        return int(self.sizes.max())

    @cached_property
    def widest_band(self) -> float:
        return float(self.limits[:, _BAND].max())

    @cached_property
    def banded(self) -> bool:
        """Whether some curve's band or slope excludes cells."""
        return bool((self.limits[:, _BAND] < 1).any()) or self.sloped

    @cached_property
    def sloped(self) -> bool:
        return bool(self.limits[:, _SLOPE].any())

    @cached_property
    def charged(self) -> bool:
        return bool(self.limits[:, _CHARGE].any())

    @cached_property
    def open_ends(self) -> bool:
        return bool(self.limits[:, _OPEN_ENDS].any())

    def limits_in(self, frame: Frame) -> np.ndarray:
        """The limits as the kernels take them, with the charges in the frame's unit."""
        if not self.charged:
            return self.limits
        limits = self.limits.copy()
        limits[:, _CHARGE] = charge_in(frame, limits[:, _CHARGE])
        return limits

    def plain(self) -> "Layout":
        """The same curves, matched by plain DTW."""
        rules = self.rules.copy()
        rules[:, PLAIN] = 1
        return replace(self, rules=rules)

    def split(self, nodes: np.ndarray) -> list[np.ndarray]:
        return np.split(nodes, self.starts[1:-1])


def record_width(channels: int) -> int:
    """A node's record is its centre, its offset and its weight, padded for vector loads."""
    return padded(channels + 2)


@helper
def _window(node: int, size: int, radius: int, closed: bool) -> tuple[int, int]:
    """The first and last step from a node to its neighbours. On a ring no neighbour is reached twice."""
    if closed:
        return -min(radius, (size - 1) // 2), min(radius, size // 2)
    return -min(radius, node), min(radius, size - 1 - node)


@helper
def _wrap(node: int, size: int) -> int:
    return node + size if node < 0 else node - size if node >= size else node


@jit
def blend(
    nodes: np.ndarray,
    starts: np.ndarray,
    rules: np.ndarray,
    profiles: np.ndarray,
    grid: float,
    steering: int,
    out: np.ndarray,
) -> None:
    """Write each node's record, so that its DTW_N cost is `weight * (|x - centre|^2 + offset)` where it steers."""
    channels = nodes.shape[1]
    steps = 1 / grid  # a power of two, so that multiplying by it is dividing
    shift = np.empty(channels)
    spread = np.empty(channels)
    for reference in range(len(rules)):
        base = starts[reference]
        size = starts[reference + 1] - starts[reference]
        plain = rules[reference, PLAIN]
        profile = rules[reference, PROFILE]
        for j in range(size):
            first, last = _window(j, size, 0 if plain else rules[reference, RADIUS], rules[reference, CLOSED])
            total = 0.0
            for channel in range(channels):
                shift[channel] = spread[channel] = 0.0
            for step in range(first, last + 1):
                weight = 1.0 if plain else profiles[profile + abs(step)]
                other = base + _wrap(j + step, size)
                total += weight
                for channel in range(channels):
                    difference = nodes[other, channel] - nodes[base + j, channel]
                    shift[channel] += weight * difference
                    spread[channel] += weight * difference * difference
            for channel in range(channels):
                shift[channel] /= total
                spread[channel] /= total
            for channel in range(channels):
                out[base + j, channel] = np.rint((nodes[base + j, channel] + shift[channel]) * steps) * grid
            offset = 0.0
            for channel in range(steering):
                offset += spread[channel] - shift[channel] * shift[channel]
            out[base + j, channels] = np.rint(max(offset, 0.0) / (grid * grid)) * (grid * grid)
            out[base + j, channels + 1] = total


@jit
def move(
    nodes: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    ratios: np.ndarray,
    starts: np.ndarray,
    rules: np.ndarray,
    profiles: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Move each node, in place, toward the weighted mean of its own and its neighbours' samples.

    `ratios` turns a reference's integer sums over its integer counts into coordinates. A reference with no
    samples stays where it is.
    """
    channels = nodes.shape[1]
    total = np.empty(channels)
    for reference in range(len(rules)):
        base = starts[reference]
        size = starts[reference + 1] - starts[reference]
        if counts[base] <= 0:
            continue
        for j in range(size):
            first, last = _window(j, size, rules[reference, RADIUS], rules[reference, CLOSED])
            count = 0.0
            for channel in range(channels):
                total[channel] = 0.0
            for step in range(first, last + 1):
                weight = profiles[rules[reference, PROFILE] + abs(step)]
                other = base + _wrap(j + step, size)
                count += weight * counts[other]
                for channel in range(channels):
                    total[channel] += weight * sums[other, channel]
            for channel in range(channels):
                target = total[channel] / count * ratios[reference]
                nodes[base + j, channel] = (1 - steps[reference]) * nodes[base + j, channel] + steps[reference] * target
