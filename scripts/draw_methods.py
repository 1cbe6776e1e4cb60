"""The README's picture: each method's mean of made-up people, whose true mean is known.

python scripts/draw_methods.py docs/methods.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from truths import FINE, PERCENT, Truth, drifting, performed

import gputraj as gt
from gputraj.plotting import METHOD_COLOURS

PEOPLE = 24
TITLES = {"linear": "linear (no warping)", "dba": "DBA", "sot": "SOT", "elastic": "elastic (the default)"}


def ground_force(random: np.random.Generator) -> np.ndarray:
    """A runner's stance, in body weights: an impact peak, and then the push."""
    impact = random.normal(0.9, 0.12) * np.exp(-0.5 * ((FINE - 0.14) / 0.035) ** 2)
    push = random.normal(2.4, 0.3) * np.sin(np.pi * FINE**0.85) ** 1.5
    return (impact + push)[:, None]


def check_mark(random: np.random.Generator) -> np.ndarray:
    along = FINE - np.sin(2 * np.pi * FINE) / (4 * np.pi)
    corner = random.normal([0.35, -0.45], 0.03)
    path = np.column_stack(
        [np.interp(along, [0, 0.35, 1], [0, at, end]) for at, end in zip(corner, [1, 0.6], strict=True)]
    )
    return path * random.lognormal(0, 0.15) + random.normal(0, 0.08, 2)


def draw(ax: plt.Axes, truth: Truth, method: str) -> None:
    mean = gt.average(truth.curves, method, nodes=len(PERCENT))
    in_time = mean.nodes.shape[1] == 1

    def line(curve: np.ndarray, phase: np.ndarray, **style: object) -> None:
        ax.plot(*((100 * phase, curve) if in_time else curve.T), **style)

    for curve in truth.curves:
        line(curve, np.linspace(0, 1, len(curve)), color="0.82", linewidth=0.6)
    line(mean.nodes, gt.variance(truth.curves, mean).phase, color=METHOD_COLOURS[method], linewidth=2.2)
    line(truth.mean, PERCENT, color="black", linewidth=0.9, linestyle="--", label="the true mean")
    if in_time:
        ax.set(title=TITLES[method], xlabel="% of stance")
    else:
        ax.set(xticks=[], yticks=[], aspect="equal")


def main(path: str) -> None:
    random = np.random.default_rng(0)
    figure, axes = plt.subplots(2, len(TITLES), figsize=(11, 5.4), sharey="row", layout="constrained")
    for row, (shape, label) in zip(
        axes, [(ground_force, "ground force (body weights)"), (check_mark, "a pen stroke")], strict=True
    ):
        truth = performed(shape, drifting, 0.002, PEOPLE, random)
        for ax, method in zip(row, TITLES, strict=True):
            draw(ax, truth, method)
        row[0].set_ylabel(label)
    axes[1, -1].legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
