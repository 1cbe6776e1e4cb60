"""Where k-means starts from: the best of several restarts on a sample, carried through ever larger samples.

Passes over all the data then have little left to do.
"""

from dataclasses import dataclass, replace

import numpy as np

from gputraj.averaging.methods import METHODS, lead_of, working_bytes
from gputraj.backends.engine import Engine
from gputraj.data.trajectories import Trajectories
from gputraj.learning.lloyd import Lloyd, Run
from gputraj.learning.seeding import draw_sample, seed_centres

_SAMPLE_PER_CLUSTER = 60
_FEWEST_PER_CLUSTER = 20
_LEAST_SAMPLE = 400
_AMPLE_SAMPLE = 1000
_GROWTH = 4
_MOST_GROWTHS = 3
_LEAST_SAVING = 3  # a larger sample is only drawn from so many times its size
_TRIAL_ITERATIONS = 6
_FINALISTS = 3
_NOISE = 0.5  # over a sample's size: the relative change of the objective that tells more of it than of the data


def _first_size(clusters: int) -> int:
    """Each member meets every centre, so a sample that kept pace with k would make the work grow as its square."""
    usual = min(max(_SAMPLE_PER_CLUSTER * clusters, _LEAST_SAMPLE), _AMPLE_SAMPLE)
    return max(usual, _FEWEST_PER_CLUSTER * clusters)


def larger_sizes(clusters: int, count: int) -> list[int]:
    """Of the samples that follow the restarts' own, out of so many trajectories."""
    sizes = [_first_size(clusters) * _GROWTH**power for power in range(1, _MOST_GROWTHS + 1)]
    return [size for size in sizes if _LEAST_SAVING * size <= count]


@dataclass
class Restarts:
    data: Trajectories
    whole: Lloyd  # over all the data
    clusters: int
    engine: Engine
    random: np.random.Generator

    def _draw(self, size: int) -> np.ndarray:
        return draw_sample(self.data, self.whole.weights, size, self.clusters, self.random)

    def _lloyd_on(self, sample: Trajectories, rows: np.ndarray, runs: int, leads_on: bool) -> Lloyd:
        recipe = lead_of(self.whole.recipe)
        if leads_on:
            recipe = replace(recipe, tol=max(recipe.tol, _NOISE / len(rows)))
        aligner = self.engine.in_frame(sample, runs * self.clusters * recipe.nodes, self.whole.aligner.frame)
        return Lloyd(aligner, self.whole.weights[rows], recipe, METHODS[recipe.method])

    def best(self, runs: int, spread: bool, leads_on: bool) -> tuple[Run, bool]:
        """The best run on a sample, and whether that is the answer. With `leads_on`, a larger sample will follow."""
        rows = self._draw(_first_size(self.clusters))
        channels = len(self.data.channels)
        needed = working_bytes([lead_of(self.whole.recipe)], runs * self.clusters, 0, channels, self.engine.jobs)
        needed += float(runs) * len(rows) * (8 * self.clusters + 200)
        self.engine.require_room(f"k-means with {runs:,} starts of {self.clusters:,} clusters", needed, "lower n_init")
        sample = self.data.take(rows).load_samples()
        lloyd = self._lloyd_on(sample, rows, runs, leads_on)
        shape = lloyd.recipe.shape
        starts = seed_centres(sample, lloyd.aligner, lloyd.weights, shape, self.clusters, runs, spread, self.random)
        best, *_ = lloyd.run(starts, _FINALISTS, _TRIAL_ITERATIONS)
        return best, len(rows) == len(self.whole.rows) and lloyd.recipe == self.whole.recipe

    def carried(self, centres: np.ndarray, sizes: list[int]) -> np.ndarray:
        """The centres after they have settled on a sample of each size."""
        for size in sizes:
            rows = self._draw(size)
            (run,) = self._lloyd_on(self.data.take(rows), rows, 1, leads_on=True).run(centres[None])
            centres = run.centres
        return centres
