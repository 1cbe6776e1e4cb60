"""k-means with DTW means as centres."""

import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin, TransformerMixin

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner
from gputraj.averaging.iteration import plain_inertia
from gputraj.averaging.recipe import Recipe
from gputraj.data.groups import Groups, require_closed
from gputraj.data.trajectories import Trajectories
from gputraj.io.checkpoint import memory_at
from gputraj.io.inputs import as_curves, as_data, member_weights
from gputraj.learning.estimators import Estimator
from gputraj.learning.lloyd import Lloyd, Run
from gputraj.learning.seeding import draw_sample, seed_centres, stretched
from gputraj.retrieval.pairwise import distance_matrix
from gputraj.support import checks
from gputraj.support.resuming import Memory

_SAMPLE_PER_CLUSTER = 60
_LEAST_SAMPLE = 400
_TRIAL_ITERATIONS, _FINALISTS = 6, 3


class KMeans(ClusterMixin, TransformerMixin, Estimator):
    """Cluster trajectories round their means.

    Parameters
    ----------
    n_clusters
    method, nodes, radius, closed, matching, band, itakura
        Of the centres, as in `average`. `nodes` is by default that of `init`, or else the median length up to 100.
    init
        "k-means++", "random", or a curve for each centre.
    n_init
        Restarts. They share their passes, over a sample of 60 trajectories a cluster (400 at least), and the
        best goes on with all the data.
    batch_size
        Go on with `max_iter` mini-batches of this size instead.
    max_iter, tol
        A run stops when its objective changes by less than `tol` of itself.
    random_state, backend, dtype, n_jobs, memory_limit

    Attributes
    ----------
    cluster_centers_
        `(n_clusters, nodes, channels)`.
    labels_
        What `predict` gives: the nearest centre by the method's own matching, which for SOT is DTW_N.
    inertia_
        The weighted sum of plain squared distances to those centres.
    history_
        The method's own objective at each iteration over all the data.
    n_iter_, converged_, backend_
    """

    def __init__(
        self,
        n_clusters: int = 8,
        method: str = "sot",
        nodes: int | None = None,
        *,
        radius: float = 1,
        closed: bool = False,
        matching: str = "neighbourhood",
        band: float | None = None,
        itakura: float | None = None,
        init: Any = "k-means++",
        n_init: int = 10,
        batch_size: int | None = None,
        max_iter: int = 100,
        tol: float = 3e-4,
        random_state: Any = 0,
        backend: str = "auto",
        dtype: Any = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_clusters, self.method, self.nodes, self.radius, self.closed = n_clusters, method, nodes, radius, closed
        self.matching, self.band, self.itakura, self.init, self.n_init = matching, band, itakura, init, n_init
        self.batch_size, self.max_iter, self.tol, self.random_state = batch_size, max_iter, tol, random_state
        self.backend, self.dtype, self.n_jobs, self.memory_limit = backend, dtype, n_jobs, memory_limit

    def _best_restart(self, data: Trajectories, whole: Lloyd, random: np.random.Generator) -> tuple[Run, bool]:
        """The best run on a sample, and whether that was all the data."""
        clusters, recipe = self.n_clusters, whole.recipe
        rows = draw_sample(data, whole.weights, max(_SAMPLE_PER_CLUSTER * clusters, _LEAST_SAMPLE), clusters, random)
        sample, weights = data.take(rows).load_samples(), whole.weights[rows]
        runs, spread = (
            checks.whole("n_init", self.n_init),
            checks.one_of("init", self.init, ["k-means++", "random"]) != "random",
        )
        aligner = self._engine().in_frame(sample, runs * clusters * recipe.nodes, whole.aligner.frame)
        starts = seed_centres(sample, aligner, weights, recipe.shape, clusters, runs, spread, random)
        runs_by_merit = Lloyd(aligner, weights, recipe).run(starts, _FINALISTS, _TRIAL_ITERATIONS)
        return runs_by_merit[0], len(rows) == len(whole.rows)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, checkpoint: str | os.PathLike | None = None
    ) -> Self:
        """`checkpoint` is a file from which an interrupted fit of the same data and settings goes on."""
        data = as_data(X)
        weights = member_weights(data, sample_weight)
        return self.resume(data, weights, memory_at(checkpoint, data, self.identity(data), weights))

    def identity(self, data: Trajectories) -> dict[str, Any]:
        """All settings that decide a fit, for a checkpoint."""
        settings = self.get_params() | dict.fromkeys(["backend", "n_jobs", "memory_limit"])
        return settings | {"init": [each.fingerprint() for each in self._given(data)] or self.init}

    def _given(self, data: Trajectories) -> list[Trajectories]:
        return [] if isinstance(self.init, str) else [as_curves(self.init, data, "init")]

    def resume(self, data: Trajectories, weights: np.ndarray, memory: Memory) -> Self:
        """`fit`, with its passes over all the data kept in a memory."""
        random = self._random()
        clusters = self._clusters(int(np.count_nonzero(weights)))
        given = self._given(data)
        if given and len(given[0]) != clusters:
            raise ValueError(f"init has {len(given[0])} centres, but n_clusters is {clusters}")
        usual = given[0].lengths.max() if given else min(np.median(data.lengths), Recipe.nodes)
        settings = self._settings("method", "radius", "closed", "matching", "band", "itakura", "max_iter", "tol")
        recipe = Recipe(nodes=int(usual) if self.nodes is None else self.nodes, **settings)
        if recipe.closed:
            require_closed(data, Groups.of(np.zeros(len(data)), weights, [None]))
        aligner = self._engine().aligner(data, clusters * recipe.nodes, given)
        # Smooth centres start from SOT's, as smooth means do.
        lloyd = Lloyd(aligner, weights, replace(recipe, method="sot") if recipe.method == "smooth" else recipe)
        if saved := memory.recall():
            run, done = Run(saved["centres"], [], False), False
        elif given:
            run, done = Run(stretched(given[0], aligner.frame, recipe.nodes), [], False), False
        else:
            run, done = self._best_restart(data, lloyd, random)
        done, lloyd.recipe = done and lloyd.recipe == recipe, recipe
        if self.batch_size is not None and checks.whole("batch_size", self.batch_size) < len(lloyd.rows):
            run = lloyd.run_in_batches(run.centres[None], self.batch_size, random)
        elif not done:
            with memory:
                (run,) = lloyd.run(run.centres[None], memory=memory)

        self._recipe, self.cluster_centers_ = recipe, aligner.frame.leave(run.centres)
        self._remember(Trajectories(self.cluster_centers_, channels=data.channels, units=data.units), aligner)
        self.labels_, self.inertia_ = self._assess(data, aligner, weights, run.guesses if weights.all() else None)
        if not np.bincount(self.labels_, weights, clusters).all():
            raise ValueError(
                f"the trajectories do not fill {clusters} clusters: too few of them are distinct under DTW"
            )
        self.history_, self.converged_ = aligner.frame.squared(np.array(run.history)), run.converged
        self.n_iter_, self.backend_ = len(run.history), aligner.backend
        return self

    def _labels(self, data: Trajectories, aligner: Aligner, guesses: np.ndarray | None = None) -> np.ndarray:
        lloyd = Lloyd(aligner, np.ones(len(data)), self._recipe)
        return lloyd.nearest(aligner.frame.enter(self.cluster_centers_)[None], lloyd.rows, guesses)[0][:, 0]

    def _assess(
        self, data: Trajectories, aligner: Aligner, weights: np.ndarray, guesses: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        labels, centres = self._labels(data, aligner, guesses), aligner.frame.enter(self._references.points)
        groups = Groups(np.arange(len(data)), labels, weights, len(self._references))
        inertia = plain_inertia(aligner, groups, centres, Layout.of([self._recipe.shape], groups.count))
        return labels, float(aligner.frame.squared(inertia.sum()))

    def predict(self, X: Any) -> np.ndarray:
        return self._labels(*self._aligner_for(X))

    def transform(self, X: Any) -> np.ndarray:
        """The plain DTW distance to each centre."""
        return distance_matrix(self._aligner_for(X)[1], self._references, self._warping())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia."""
        data, aligner = self._aligner_for(X)
        return -self._assess(data, aligner, member_weights(data, sample_weight))[1]
