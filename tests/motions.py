"""Movements whose answers are known."""

import numpy as np


def walks(count, channels=3, shortest=20, longest=60, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=(n, channels)).cumsum(axis=0) for n in random.integers(shortest, longest + 1, count)]


def constant(value, length):
    return np.full((length, 1), float(value))


def circle(samples, radius=1.0, lag=0.0):
    """Once round, `lag` (under 1) being how unevenly."""
    angle = np.linspace(0, 2 * np.pi, samples)
    angle = angle + lag * np.sin(angle)
    return radius * np.column_stack([np.cos(angle), np.sin(angle)])


def families(each=12, seed=0):
    """Three well separated shapes at uneven speeds and lengths, and their labels."""
    random = np.random.default_rng(seed)
    data = []
    for label in np.tile(range(3), each):
        time = np.linspace(0, 1, random.integers(25, 45)) ** random.uniform(0.7, 1.4)
        data.append(
            np.column_stack([time, np.sin((label + 1) * np.pi * time)]) + random.normal(0, 0.02, (len(time), 2))
        )
    return data, np.tile(range(3), each)


def gait(cycles=6, period=100, speed=0.0):
    """Heels and a pelvis in metres, x forward, y left and z up. The right heel is farthest forward at 25 + 100 k."""
    time = np.arange(cycles * period + 3 * period // 4) / period
    pelvis = np.column_stack([speed * time, 0 * time, 1 + 0 * time])

    def heel(phase, side):
        angle = 2 * np.pi * (time + phase)
        return pelvis + np.column_stack(
            [0.3 * np.sin(angle), side * (0.1 + 0.02 * np.cos(angle)), -0.9 + 0.08 * np.cos(angle)]
        )

    return {
        "RHEE": heel(0, -1),
        "LHEE": heel(0.5, 1),
        "RASI": np.add(pelvis, [0, -0.12, 0]),
        "LASI": np.add(pelvis, [0, 0.12, 0]),
    }


def same_bits(first, second):
    assert np.array_equal(first.nodes, second.nodes)
    assert np.array_equal(first.history, second.history)
    assert first.inertia == second.inertia


def toe(frames):
    return (300 + 100 * np.sin(np.arange(frames)[:, None] / [7, 11, 13])).round()
