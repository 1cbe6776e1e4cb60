"""Repetitions of a movement whose true mean and true warps are known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

FINE = np.linspace(0, 1, 801)
PERCENT = np.linspace(0, 1, 101)

Pace = Callable[[np.random.Generator], np.ndarray]
"""Draws how long a repetition spends at each point of `FINE`."""
Shape = Callable[[np.random.Generator], np.ndarray]
"""Draws a repetition's values at each point of `FINE`."""


class Errors(NamedTuple):
    mean: float  # RMS, as a share of the movement's RMS radius
    warps: float  # RMS, as a share of the duration


class Truth(NamedTuple):
    curves: list[np.ndarray]
    mean: np.ndarray  # (101, channels), on the group's mean clock
    warps: np.ndarray  # (curves, 101): the phase at which each curve passes each point of the mean
    radius: float

    def errors(self, mean: np.ndarray, warps: np.ndarray) -> Errors:
        miss = np.sqrt(((mean - self.mean) ** 2).sum(axis=1).mean())
        return Errors(miss / self.radius, np.sqrt(((warps - self.warps) ** 2).mean()))


def read(curve: np.ndarray, phases: np.ndarray) -> np.ndarray:
    own = np.linspace(0, 1, len(curve))
    return np.column_stack([np.interp(phases, own, channel) for channel in curve.T])


def steady(random: np.random.Generator) -> np.ndarray:
    return np.ones(len(FINE))


def drifting(random: np.random.Generator) -> np.ndarray:
    """Faster or slower toward the end, and hurried or lingering at one place."""
    place = np.exp(-0.5 * ((FINE - random.uniform(0.2, 0.8)) / 0.1) ** 2)
    return np.exp(random.normal(0, 0.4) * FINE + random.normal(0, 0.35) * place)


def threefold(random: np.random.Generator) -> np.ndarray:
    """Suddenly three times as fast, or as slow."""
    return np.where(random.uniform(0.25, 0.75) < FINE, 3.0 ** random.choice([-1, 1]), 1)


def pausing(random: np.random.Generator) -> np.ndarray:
    """One in three stops somewhere, for 13 to 29% of its duration."""
    pace = drifting(random) ** 0.3
    if random.random() < 1 / 3:
        pace[random.integers(120, 680)] += random.uniform(0.15, 0.4) * pace.sum()
    return pace


def performed(shape: Shape, pace: Pace, noise: float, count: int, random: np.random.Generator) -> Truth:
    """Repetitions of 90 to 200 samples, each with a shape and a pace of its own. `noise` is an SD."""
    curves = []
    clocks = []
    shapes = []
    for _ in range(count):
        spent = pace(random)
        clock = np.append(0, np.cumsum(spent[1:] + spent[:-1]))
        clock /= clock[-1]
        own = shape(random)
        times = np.linspace(0, 1, random.integers(90, 200))
        samples = read(own, np.interp(times, clock, FINE))
        curves.append(samples + random.normal(0, noise, samples.shape))
        clocks.append(clock)
        shapes.append(own)
    points = np.interp(PERCENT, np.mean(clocks, axis=0), FINE)
    warps = np.array([np.interp(points, FINE, clock) for clock in clocks])
    mean = read(np.mean(shapes, axis=0), points)
    return Truth(curves, mean, warps, np.sqrt(mean.var(axis=0).sum()))


def repetitions(channels: int, pace: Pace = drifting, noise: float = 0.003, count: int = 30, seed: int = 0) -> Truth:
    """Each channel has four bumps. Repetitions differ in each bump's height, and in size, place and length.

    `noise` is an SD, as a share of the movement's RMS radius.
    """
    random = np.random.default_rng(seed)
    size = (channels, 4)
    centres = 0.4 * np.sort(random.uniform(0.1, 0.9, size)) + np.linspace(0.08, 0.52, 4)
    widths = random.uniform(0.04, 0.09, size)
    heights = random.uniform(0.5, 1.2, size) * random.choice([-1, 1], size)
    bumps = heights * np.exp(-0.5 * ((FINE[:, None, None] - centres) / widths) ** 2)
    radius = np.sqrt(bumps.sum(axis=2).var(axis=0).sum())

    def shape(random: np.random.Generator) -> np.ndarray:
        own = (bumps * random.normal(1, 0.15, size)).sum(axis=2) * random.lognormal(0, 0.15)
        return own + random.normal(0, 0.2, channels)

    return performed(shape, pace, noise * radius, count, random)._replace(radius=radius)
