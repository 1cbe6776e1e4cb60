"""Simulated gait studies, in which people differ from each other more than their own cycles do."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import gputraj as gt

CHANNELS = tuple(f"{joint}_{axis}" for joint in ("hip", "knee", "ankle") for axis in "xyz")
CROUCH = np.array([15, 0, 0, 25, 0, 0, 10, 0, 0])
FLEXED = ["hip_x", "knee_x", "ankle_x"]
_OFFSET_SD = np.array([4.5, 2, 6, 3.5, 2.5, 6, 2, 1.5, 5])  # degrees, between people


def bump(phase: np.ndarray, at: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((phase - at) / width) ** 2)


def typical_gait(phase: np.ndarray) -> np.ndarray:
    """(..., 9) angles in degrees, loosely like those of walking."""
    turn = 2 * np.pi * phase
    angles = [
        13 + 21 * np.cos(turn) - 4 * np.sin(2 * turn),
        5 * np.sin(turn) + 2 * np.sin(3 * turn),
        4 * np.sin(turn - 1),
        4 + 14 * bump(phase, 0.14, 0.07) + 56 * bump(phase, 0.73, 0.1),
        5 * bump(phase, 0.75, 0.1),
        6 * np.sin(turn + 2),
        12 * bump(phase, 0.42, 0.14) - 22 * bump(phase, 0.64, 0.05) - 6 * bump(phase, 0.06, 0.035),
        2 * np.cos(turn),
        6 * bump(phase, 0.62, 0.08),
    ]
    return np.stack(angles, axis=-1)


def cycles_of(
    random: np.random.Generator, person: int, count: int, delay: float = 0, added: np.ndarray | float = 0
) -> list[np.ndarray]:
    """One session of the person whom this seed stands for. `delay` slows the first half, by a share of the cycle."""
    own = np.random.default_rng(person)
    offsets = own.normal(0, _OFFSET_SD) + random.normal(0, 0.2 * _OFFSET_SD) + added
    size = own.normal(1, 0.08) + random.normal(0, 0.02)
    waves = own.normal(0, 1.2, (6, 9)) + random.normal(0, 0.4, (6, 9))
    pace = own.normal(0, [0.015, 0.008, 0.004]) + random.normal(0, 0.003, 3) - [delay, 0, 0]
    cycles = []
    for _ in range(count):
        time = np.linspace(0, 1, random.integers(90, 125))
        phase = time + np.sin(np.pi * np.outer(time, [1, 2, 3])) @ (pace + random.normal(0, [0.008, 0.005, 0.003]))
        ripples = np.cos(np.pi * np.outer(phase, range(1, 7))) @ (waves + random.normal(0, 0.5, waves.shape))
        cycles.append(size * typical_gait(phase) + offsets + ripples + random.normal(0, 0.1, ripples.shape))
    return cycles


def study(
    people: Sequence[int],
    seed: int = 0,
    paired: bool = False,
    cycles: tuple[int, int] = (3, 12),
    delay: float = 0,
    added: np.ndarray | float = 0,
) -> gt.Trajectories:
    """Groups "a", "b", ... of so many people, each with a number of cycles in this range. The effects are on "b"."""
    random = np.random.default_rng(seed)
    seeds = random.integers(2**62, size=sum(people))
    curves = []
    rows = []
    for number, count in enumerate(people):
        group = chr(ord("a") + number)
        first = 0 if paired else sum(people[:number])
        effects = (delay, added) if group == "b" else ()
        for person in range(first, first + count):
            own = cycles_of(random, seeds[person], random.integers(cycles[0], cycles[1] + 1), *effects)
            curves += own
            rows += [(f"P{person:03}", group, cycle) for cycle in range(len(own))]
    meta = pd.DataFrame(rows, columns=["subject", "group", "cycle"])
    return gt.Trajectories(curves, meta, channels=CHANNELS, units="deg", rate=100)


def changed(data: gt.Trajectories, gains: np.ndarray | float = 1, added: np.ndarray | float = 0) -> gt.Trajectories:
    curves = [curve * gains + added for curve in data]
    return gt.Trajectories(curves, data.meta, channels=data.channels, units=data.units)
