"""Starting centres for k-means."""

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.protocol import Aligner
from gputraj.data.curves import stretch_all
from gputraj.data.trajectories import Trajectories, offsets_of


def stretched(data: Trajectories, frame: Frame, nodes: int) -> np.ndarray:
    return stretch_all(frame.enter(data.points), offsets_of(data.lengths), data.lengths, nodes)


def draw_sample(
    data: Trajectories, weights: np.ndarray, size: int, clusters: int, random: np.random.Generator
) -> np.ndarray:
    """Sorted rows of weight above 0: all, or so many at random, with some of each kind if most are copies."""
    rows = np.flatnonzero(weights)
    if len(rows) <= size:
        return rows
    sample = random.choice(rows, size, replace=False)
    extents = data.bounds.low[:, 0] + np.pi * data.bounds.high[:, -1] + np.e * data.bounds.gap
    if len(np.unique(extents[sample])) < clusters:
        sample = np.append(sample, rows[np.unique(extents[rows], return_index=True)[1][:size]])
    return np.unique(sample)


def seed_centres(
    sample: Trajectories,
    aligner: Aligner,
    weights: np.ndarray,
    shape: Shape,
    clusters: int,
    runs: int,
    spread: bool,
    random: np.random.Generator,
) -> np.ndarray:
    """(runs, clusters, nodes, channels): distinct trajectories, by greedy k-means++ if `spread`, else at random."""
    curves = stretched(sample, aligner.frame, shape.nodes)
    numbers: dict[bytes, int] = {}
    kinds = np.array([numbers.setdefault((curve + 0.0).tobytes(), len(numbers)) for curve in curves])
    if len(numbers) < clusters:
        raise ValueError(f"there are only {len(numbers)} distinct trajectories, too few for {clusters} clusters")
    trials = 2 + int(np.log(clusters)) if spread else 1
    matching = aligner.match(aligner.assign(np.arange(len(sample)), copies=runs * trials))
    layout = Layout.of([shape._replace(plain=True)], runs * trials)
    least = np.full((runs, len(sample)), np.inf)
    free = np.ones((runs, len(sample)), bool)
    chosen = []
    for step in range(clusters):
        odds = np.cumsum(weights * free * (least + 1e-30 if step and spread else 1), axis=1)
        draws = random.random((runs, trials if step else 1)) * odds[:, -1:]
        picks = np.broadcast_to(
            [np.searchsorted(own, draw, "right") for own, draw in zip(odds, draws, strict=True)], (runs, trials)
        )
        best = np.zeros(runs, np.int64)
        if spread:
            costs = matching.costs(aligner.references(curves[picks].reshape(-1, curves.shape[2]), layout))
            options = np.minimum(costs.T.reshape(runs, trials, -1), least[:, None])
            best = (options * weights).sum(axis=2).argmin(axis=1)
            least = options[np.arange(runs), best]
        chosen.append(picks[np.arange(runs), best])
        free &= kinds != kinds[chosen[-1], None]
    return curves[np.transpose(chosen)]
