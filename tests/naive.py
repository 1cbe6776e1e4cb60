"""Slow, obvious float64 versions of the methods. Nothing here comes from gputraj."""

from fractions import Fraction
from functools import cache

import numpy as np


def neighbourhood(nodes, radius=1, closed=False, profile=None):
    apart = np.abs(np.subtract.outer(np.arange(nodes), np.arange(nodes)))
    if closed:
        apart = np.minimum(apart, nodes - apart)
    if profile is not None:
        return np.append(profile, np.zeros(nodes))[apart]
    return np.maximum(0, 1 - apart / (radius + 1))


@cache
def _fraction(number):
    return Fraction(number).limit_denominator(10**7)


def allowed(i, j, n, m, band=None, itakura=None):
    a, b, side = i * (m - 1), j * (n - 1), (n - 1) * (m - 1)
    corridor = abs(a - b) <= max(n - 1, m - 1) / 2
    # A band stands for the simple fraction that was rounded to make it.
    if band is not None and not (corridor or abs(a - b) <= _fraction(band) * side):
        return False
    if itakura is None or corridor:
        return True
    slope = Fraction(str(itakura))
    return all(p <= slope * q for p, q in [(a, b), (b, a), (side - a, side - b), (side - b, side - a)])


def dtw(x, nodes, weights=None, band=None, itakura=None, charge=0):
    """The cost and path of x against nodes, with the neighbourhood summed literally."""
    x, nodes = (np.asarray(a, float).reshape(len(a), -1) for a in (x, nodes))
    n, m = len(x), len(nodes)
    local = ((x[:, None] - nodes[None]) ** 2).sum(axis=2)
    local = (local if weights is None else local @ weights.T).tolist()
    total = [[np.inf] * (m + 1) for _ in range(n + 1)]
    total[0][0] = 0
    free = band is None and itakura is None
    for i in range(n):
        for j in range(m):
            if free or allowed(i, j, n, m, band, itakura):
                total[i + 1][j + 1] = local[i][j] + min(total[i][j], total[i][j + 1] + charge, total[i + 1][j] + charge)
    path, i, j = [], n, m
    while i > 0:
        path.append((i - 1, j - 1))
        steps = [(i - 1, j - 1, 0), (i - 1, j, charge), (i, j - 1, charge)]
        i, j, _ = min(steps, key=lambda step: total[step[0]][step[1]] + step[2])
    return total[n][m], path[::-1]


def sot(data, nodes, iterations, weights=None, simplified=False, step=1, band=None, itakura=None, **shape):
    """The nodes after so many iterations, and the objective at the start of each."""
    nodes, history = np.array(nodes, float), []
    hood = neighbourhood(len(nodes), **shape)
    for _ in range(iterations):
        sums, counts, objective = np.zeros_like(nodes), np.zeros(len(nodes)), 0
        for x, weight in zip(data, np.ones(len(data)) if weights is None else weights, strict=True):
            cost, path = dtw(x, nodes, None if simplified else hood, band, itakura)
            objective += weight * cost
            for i, j in path:
                sums[j] += weight * x[i]
                counts[j] += weight
        nodes += step * (hood.T @ sums / (hood.T @ counts)[:, None] - nodes)
        history.append(objective)
    return nodes, history


def stretch(x, points):
    return np.stack([np.interp(np.linspace(0, len(x) - 1, points), np.arange(len(x)), c) for c in x.T], axis=1)


def open_ends(recording, example, charge=0):
    """For each sample, the cost and the first sample of the cheapest path through the example that ends there."""
    recording, example = (np.asarray(a, float).reshape(len(a), -1) for a in (recording, example))
    local = ((recording[:, None] - example[None]) ** 2).sum(axis=2).tolist()
    above = [(np.inf, 0)] * len(example)
    found = []
    for i, costs in enumerate(local):
        row = []
        for j, cost in enumerate(costs):
            steps = [(0, i)] if j == 0 else [above[j - 1]]
            steps.append((above[j][0] + charge, above[j][1]))
            if j > 0:
                steps.append((row[j - 1][0] + charge, row[j - 1][1]))
            best, start = min(steps, key=lambda step: step[0])
            row.append((best + cost, start))
        found.append(row[-1])
        above = row
    return found
