"""k-means with DTW means as centres."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from sklearn.base import ClusterMixin, TransformerMixin

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner
from gputraj.alignment.selection import Guesses, no_guesses
from gputraj.alignment.warping import Warping
from gputraj.averaging.iteration import plain_inertia
from gputraj.averaging.methods import METHODS, recipe_for
from gputraj.averaging.recipe import MatchingName, MethodName, Recipe
from gputraj.data.forms import CurveLike, TrajectoriesLike, Weights
from gputraj.data.groups import Groups, require_closed
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import require_cut
from gputraj.io.checkpoint import checkpoint_at
from gputraj.io.inputs import as_curves, as_data, member_weights
from gputraj.learning.estimators import Estimator, RandomState, seed_from
from gputraj.learning.lloyd import Lloyd, Run
from gputraj.learning.restarts import Restarts, larger_sizes
from gputraj.learning.saving import save_estimator
from gputraj.learning.seeding import stretched
from gputraj.learning.tuning import Tunable, is_auto, spread_within, usual_nodes
from gputraj.retrieval.pairwise import distance_matrix
from gputraj.support import checks
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision
from gputraj.support.resuming import Checkpoint

Seeding: TypeAlias = Literal["k-means++", "random"] | Iterable[CurveLike]

_USUAL_CHARGE = 0.25  # of the spread
_USUAL_RESTARTS = 10


def _lloyd(aligner: Aligner, weights: np.ndarray, recipe: Recipe) -> Lloyd:
    return Lloyd(aligner, weights, recipe, METHODS[recipe.method])


class KMeans(ClusterMixin, TransformerMixin, Estimator):
    """Cluster trajectories round their means.

    Parameters
    ----------
    n_clusters
        How many clusters to form.
    method, nodes, radius, closed, matching, band, itakura
        Of the centres, as in `average`, but the default method is "sot". `nodes` is by default that of `init`, or
        else the median length up to 2,000. "elastic" and "smooth" find their clusters with SOT's centres, and then go
        on with their own.
    charge
        As in `distances`, wherever a trajectory is matched with a centre by DTW. "auto" is a quarter of the typical
        squared distance of a sample from the data's mean curve; it guides the clustering, but stays out of `inertia_`
        and `transform`. The charge is "auto" by default, but 0 if a method, radius, matching, band or slope is given.
    init
        "k-means++", "random", or a curve for each centre.
    n_init
        Restarts; 10 by default. They share their passes, over a sample of 400 to 1,000 trajectories (20 a cluster at
        least). The best goes on with ever larger samples, and then with all the data.
    batch_size
        Go on with `max_iter` mini-batches of this size instead.
    max_iter, tol
        A run stops when its objective changes by less than `tol` of itself.
    random_state
        Seeds the starts.
    backend, dtype, n_jobs, memory_limit
        As in `average`.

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
        The number of those iterations, whether they settled, and where they ran.
    charge_
        The charge with which trajectories were matched.
    n_features_in_
        The number of channels.

    Examples
    --------
    >>> import gputraj as gt
    >>> labels = gt.KMeans(2).fit_predict([[0, 1, 0], [0, 1, 1, 0], [5, 4, 5], [5, 5, 4, 5]])
    >>> bool(labels[0] == labels[1] != labels[2] == labels[3])
    True
    """

    def __init__(
        self,
        n_clusters: int = 8,
        method: MethodName | None = None,
        nodes: int | None = None,
        *,
        radius: float | None = None,
        closed: bool = False,
        matching: MatchingName | None = None,
        band: float | None = None,
        itakura: float | None = None,
        charge: Tunable | None = None,
        init: Seeding = "k-means++",
        n_init: int | None = None,
        batch_size: int | None = None,
        max_iter: int = 100,
        tol: float = 3e-4,
        random_state: RandomState = 0,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.nodes = nodes
        self.radius = radius
        self.closed = closed
        self.matching = matching
        self.band = band
        self.itakura = itakura
        self.charge = charge
        self.init = init
        self.n_init = n_init
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.backend = backend
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def fit(
        self, X: TrajectoriesLike, y: object = None, sample_weight: Weights = None, checkpoint: FilePath | None = None
    ) -> Self:
        """`checkpoint` is a file from which an interrupted fit of the same data and settings goes on."""
        data = as_data(X)
        require_cut(data)
        weights = member_weights(data, sample_weight)
        return self.resume(data, weights, checkpoint_at(checkpoint, data, self.identity(data), weights))

    def identity(self, data: Trajectories) -> dict[str, Any]:
        """All settings that decide a fit, for a checkpoint."""
        settings = self.get_params() | dict.fromkeys(["backend", "n_jobs", "memory_limit"])
        if self.random_state is not None:  # a generator's repr says nothing of its state
            settings["random_state"] = seed_from(deepcopy(self.random_state))
        given = self._given_centres(data)
        return settings if given is None else settings | {"init": given.fingerprint()}

    def _given_centres(self, data: Trajectories) -> Trajectories | None:
        if isinstance(self.init, str):
            checks.one_of("init", self.init, ["k-means++", "random"])
            return None
        given = as_curves(self.init, data, "init")
        if len(given) != self.n_clusters:
            raise ValueError(f"init has {len(given)} centres, but n_clusters is {self.n_clusters}")
        if self.n_init not in (None, 1):
            raise ValueError("n_init has no effect when init gives the centres")
        return given

    def plain_warping(self) -> Warping:
        """The limits on distances that are reported. A charge that was taken from the data is no part of them."""
        given = self.charge is not None and not is_auto("charge", self.charge)
        return Warping(self.band, self.itakura, self.charge if given else 0.0)  # type: ignore[arg-type]

    def _matching_warping(self, data: Trajectories, everyone: Groups) -> Warping:
        if self.charge == "auto" or self._leaves_open("charge", "method", "radius", "matching", "band", "itakura"):
            return Warping(self.band, self.itakura, _USUAL_CHARGE * spread_within(data, everyone))
        return self.plain_warping()

    def _recipe_for(self, data: Trajectories, given: Trajectories | None, everyone: Groups) -> Recipe:
        usual = usual_nodes(data) if given is None else int(given.lengths.max())
        return recipe_for(
            "sot" if self.method is None else self.method,
            nodes=usual if self.nodes is None else self.nodes,
            radius=self.radius,
            closed=self.closed,
            matching=self.matching,
            warping=self._matching_warping(data, everyone),
            max_iter=self.max_iter,
            tol=self.tol,
        )

    def _start(
        self, data: Trajectories, whole: Lloyd, random: np.random.Generator, pilot: "KMeans | None"
    ) -> tuple[Run, bool]:
        """A run on samples, and whether it is the answer."""
        restarts = Restarts(data, whole, self.n_clusters, self._engine(), random)
        sizes = [] if self.batch_size else larger_sizes(self.n_clusters, len(whole.rows))
        if pilot is not None:
            centres = stretched(pilot._references, whole.aligner.frame, whole.recipe.nodes)
            return Run(restarts.carried(centres, sizes[1:]), [], False), False
        runs = _USUAL_RESTARTS if self.n_init is None else checks.whole("n_init", self.n_init)
        best, finished = restarts.best(runs, spread=self.init != "random", leads_on=bool(sizes))
        return best._replace(centres=restarts.carried(best.centres, sizes)), finished

    def resume(
        self, data: Trajectories, weights: np.ndarray, checkpoint: Checkpoint, pilot: "KMeans | None" = None
    ) -> Self:
        """`fit`, with its passes over all the data kept in a checkpoint.

        `pilot` has been fitted to a sample of the first of `larger_sizes`, and takes the place of the restarts.
        """
        random = self._random()
        clusters = self._clusters(int(np.count_nonzero(weights)))
        given = self._given_centres(data)
        everyone = Groups.of(np.zeros(len(data)), weights, [None])
        recipe = self._recipe_for(data, given, everyone)
        if recipe.closed:
            require_closed(data, everyone)
        outside = [] if given is None else [given]
        aligner = self._engine().aligner(data, clusters * recipe.nodes, outside, passes=recipe.passes)
        lloyd = _lloyd(aligner, weights, recipe)
        finished = False
        if saved := checkpoint.recall():
            run = Run(saved["centres"], [], False)
        elif given is not None:
            run = Run(stretched(given, aligner.frame, recipe.nodes), [], False)
        else:
            run, finished = self._start(data, lloyd, random, pilot)
        if self.batch_size is not None and checks.whole("batch_size", self.batch_size) < len(lloyd.rows):
            run = lloyd.run_in_batches(run.centres[None], self.batch_size, random)
        elif not finished:
            with checkpoint:
                (run,) = lloyd.run(run.centres[None], checkpoint=checkpoint)

        self._recipe = recipe
        self.charge_ = recipe.warping.charge
        self.cluster_centers_ = aligner.frame.leave(run.centres)
        centres = Trajectories(self.cluster_centers_, channels=data.channels, units=data.units, layout="samples_first")
        self._remember(centres, aligner)
        self.labels_, self.inertia_ = self._assess(
            data, aligner, weights, (lambda: run.guesses) if weights.all() else no_guesses
        )
        if not np.bincount(self.labels_, weights, clusters).all():
            raise ValueError(
                f"the trajectories do not fill {clusters} clusters: too few of them are distinct under DTW"
            )
        self.history_ = aligner.frame.squared(np.array(run.history))
        self.converged_ = run.converged
        self.n_iter_ = len(run.history)
        self.backend_ = aligner.backend
        return self

    def _labels(self, data: Trajectories, aligner: Aligner, guesses: Guesses = no_guesses) -> np.ndarray:
        lloyd = _lloyd(aligner, np.ones(len(data)), self._recipe)
        centres = aligner.frame.enter(self.cluster_centers_)[None]
        return lloyd.nearest(centres, lloyd.everyone, guesses).groups.labels

    def _assess(
        self, data: Trajectories, aligner: Aligner, weights: np.ndarray, guesses: Guesses = no_guesses
    ) -> tuple[np.ndarray, float]:
        labels = self._labels(data, aligner, guesses)
        centres = aligner.frame.enter(self._references.points)
        groups = Groups(np.arange(len(data)), labels, weights, len(self._references))
        shape = self._recipe.shape._replace(warping=self.plain_warping())
        inertia = plain_inertia(aligner, groups, centres, Layout.of([shape], groups.count))
        return labels, float(aligner.frame.squared(inertia.sum()))

    def predict(self, X: TrajectoriesLike) -> np.ndarray:
        """The cluster of each trajectory."""
        return self._labels(*self._aligner_for(X))

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a file that `gputraj.restore` opens."""
        save_estimator(path, self, "KMeans")

    def transform(self, X: TrajectoriesLike) -> np.ndarray:
        """The plain DTW distance to each centre."""
        return distance_matrix(self._aligner_for(X)[1], self._references, self.plain_warping())

    def score(self, X: TrajectoriesLike, y: object = None, sample_weight: Weights = None) -> float:
        """Minus the inertia."""
        data, aligner = self._aligner_for(X)
        return -self._assess(data, aligner, member_weights(data, sample_weight))[1]
