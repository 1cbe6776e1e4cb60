"""Classifying trajectories by the nearest class mean."""

from dataclasses import replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.warping import FREE, Warping
from gputraj.averaging.average import average_by
from gputraj.averaging.iteration import State, iterate
from gputraj.averaging.methods import METHODS, fit_means, plan_for, recipe_for, working_bytes
from gputraj.averaging.recipe import MethodName, Recipe
from gputraj.averaging.step import Job
from gputraj.backends.engine import Engine
from gputraj.data.forms import TrajectoriesLike, Weights
from gputraj.data.groups import Groups, require_closed
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import require_cut
from gputraj.io.inputs import as_data, member_weights
from gputraj.learning.classes import Classifier, classes_of
from gputraj.learning.estimators import Estimator, RandomState, seed_from
from gputraj.learning.saving import save_estimator
from gputraj.learning.tuning import Tunable, best_warping, candidates, merit, usual_nodes
from gputraj.retrieval.nearest import neighbours
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision
from gputraj.support.resuming import NO_CHECKPOINT, Chapters

_FOLDS = 4
_TRIAL_ITERATIONS = 8
_TRIAL_TOL = 1e-3
_TRIAL_MEMBERS = 1000
_TRIAL_WORK = 1e9  # cells times (channels + 3), in one pass over the members that are tried
_LEAST_OF_A_CLASS = 8


class _Means:
    """The means of some groups under any warping.

    DTW means start from the linear ones. Under a high charge a start hardly moves in time, so a single trajectory's
    timing would stay.
    """

    def __init__(self, data: Trajectories, groups: Groups, recipe: Recipe, engine: Engine) -> None:
        aligner = engine.aligner(data, len(groups.rows) / len(data) * recipe.nodes, passes=recipe.passes)
        self.job = Job(data, aligner, groups, None, engine.in_frame, Chapters(NO_CHECKPOINT))
        self.recipe = recipe
        self._uncharged: dict[Recipe, np.ndarray] = {}

    def _finished(self, recipe: Recipe) -> np.ndarray:
        if recipe not in self._uncharged:
            self._uncharged[recipe] = fit_means(self.job, [recipe]).nodes
        return self._uncharged[recipe]

    def under(self, warping: Warping) -> np.ndarray:
        """(groups * nodes, channels), in the aligner's frame."""
        recipe = replace(self.recipe, warping=warping)
        method = METHODS[recipe.method]
        if not method.matches or method.update is not None:  # these methods have starts of their own
            return self._finished(replace(recipe, warping=replace(warping, charge=0.0)))
        start = self._finished(Recipe("linear", recipe.nodes, closed=recipe.closed))
        plans = [plan_for(recipe)]
        state = State.at_start(plans, [start.reshape(self.job.groups.count, recipe.nodes, -1)])
        return iterate(self.job.aligner, self.job.groups, plans, state).nodes


class _Folds:
    """Cross-validation in shared passes: each class of each fold is one more group.

    A member whose fold is -1 is never held out, since it is the only one of its class.
    """

    def __init__(self, data: Trajectories, classes: Groups, folds: np.ndarray, recipe: Recipe, engine: Engine) -> None:
        training = [classes.take(folds != fold) for fold in range(_FOLDS)]
        self.means = _Means(data, reduce(Groups.beside, training), recipe, engine)
        self.held_out = classes.take(folds >= 0)
        self.folds = folds[folds >= 0]

    def merit_of(self, warping: Warping) -> float:
        aligner = self.means.job.aligner
        nodes = self.means.recipe.nodes
        held_out = self.held_out
        count = held_out.count
        layout = Layout.of_trajectories(np.full(_FOLDS * count, nodes), warping)
        matching = aligner.match(aligner.assign(held_out.rows, self.folds, groups=_FOLDS, copies=count))
        costs = aligner.frame.squared(matching.costs(aligner.references(self.means.under(warping), layout)))
        # Unequal lengths force some steps off the diagonal whatever the class, and their charge would hide the margins.
        forced = np.abs(aligner.lengths[held_out.rows] - nodes) * warping.charge
        apart = np.sqrt(np.maximum(costs - forced[:, None], 0))
        is_own = held_out.labels[:, None] == np.arange(count)
        return merit(apart[is_own], np.where(is_own, np.inf, apart).min(axis=1), held_out.weights)


class NearestCentroid(Classifier, Estimator):
    """Average each class, and give a new trajectory the class whose mean is nearest by DTW.

    Parameters
    ----------
    method, radius, closed, max_iter
        Of the means, as in `average`. The default is "dba", or "sot" if a radius is given.
    nodes
        Points on each mean. By default the median length, up to 2,000.
    band, itakura, charge
        As in `distances`, both in averaging by DTW and in predicting. Either `band` or `charge` may be "auto": it is
        then chosen from seven values by four-fold cross-validation. The charge is "auto" by default, but 0 if a method,
        a radius, a band or a slope is given.
    random_state
        Deals the folds, or else is the `seed` of `average`.
    backend, dtype, n_jobs, memory_limit
        As in `distances`.

    Attributes
    ----------
    classes_
        The labels, sorted.
    centroids_
        `(classes, nodes, channels)`: the mean of each. They are made to tell classes apart; to show a class's
        movement, use `average_by`.
    band_, charge_
        Those in use.
    n_features_in_
        The number of channels.

    Examples
    --------
    >>> import gputraj as gt
    >>> series = [[0, 1, 2, 1, 0], [0, 0, 2, 0], [2, 1, 0, 1, 2], [2, 0, 0, 2]]
    >>> model = gt.NearestCentroid(nodes=5).fit(series, ["peak", "peak", "dip", "dip"])
    >>> model.predict([[0, 0, 0, 3, 0]]).tolist()
    ['peak']
    """

    def __init__(
        self,
        method: MethodName | None = None,
        nodes: int | None = None,
        *,
        radius: float | None = None,
        closed: bool = False,
        band: Tunable | None = None,
        itakura: float | None = None,
        charge: Tunable | None = None,
        max_iter: int = 100,
        random_state: RandomState = 0,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        self.method = method
        self.nodes = nodes
        self.radius = radius
        self.closed = closed
        self.band = band
        self.itakura = itakura
        self.charge = charge
        self.max_iter = max_iter
        self.random_state = random_state
        self.backend = backend
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def _charge(self) -> Tunable:
        if self.charge is not None:
            return self.charge
        return "auto" if self._leaves_open("method", "radius", "band", "itakura") else 0.0

    def _choose(self, data: Trajectories, classes: Groups, recipe: Recipe, warpings: list[Warping]) -> Warping:
        if len(warpings) == 1 or classes.count == 1 or classes.sizes.max() == 1:
            return warpings[0]
        work = float(data.lengths.mean()) * recipe.nodes * (len(data.channels) + 3)
        each = max(min(_TRIAL_WORK / work, _TRIAL_MEMBERS) // classes.count, _LEAST_OF_A_CLASS)
        shuffled = np.random.default_rng(recipe.seed).permutation(len(classes.rows))
        ranks = classes.ranks(shuffled)
        tried = classes.take(ranks < each)
        folds = (ranks[ranks < each] + tried.labels) % _FOLDS
        folds[tried.sizes[tried.labels] == 1] = -1

        sample = data.take(tried.rows).load_samples()
        members = replace(tried, rows=np.arange(len(sample)))
        brief = replace(recipe, max_iter=min(recipe.max_iter, _TRIAL_ITERATIONS), tol=_TRIAL_TOL)
        return best_warping(warpings, _Folds(sample, members, folds, brief, self._engine()).merit_of)

    def _plain_means(self, data: Trajectories, codes: np.ndarray, weights: np.ndarray, recipe: Recipe) -> np.ndarray:
        settings = self._settings("radius", "closed", "itakura", "max_iter")
        settings |= self._settings("backend", "dtype", "n_jobs", "memory_limit")
        settings |= {"method": recipe.method, "band": recipe.band}
        means = average_by(data, codes, nodes=recipe.nodes, weights=weights, seed=recipe.seed, **settings)
        return np.array([mean.nodes for mean in means.values()])

    def fit(self, X: TrajectoriesLike, y: str | ArrayLike, sample_weight: Weights = None) -> Self:
        """`y` and `sample_weight` have a value for each trajectory, or name a metadata column."""
        data = as_data(X)
        require_cut(data)
        names, codes = classes_of(data, y, len(data))
        weights = member_weights(data, sample_weight)
        classes = Groups.of(codes, weights, names.tolist())
        recipe = recipe_for(
            "dba" if self._leaves_open("method", "radius") else self.method,
            nodes=usual_nodes(data) if self.nodes is None else self.nodes,
            radius=self.radius,
            closed=self.closed,
            max_iter=self.max_iter,
            seed=seed_from(self.random_state),
        )
        if recipe.closed:
            require_closed(data, classes)
        engine = self._engine()
        needed = working_bytes([recipe], _FOLDS * classes.count, len(data), len(data.channels), engine.jobs)
        engine.require_room(f"averaging {classes.count:,} classes at {recipe.nodes:,} nodes", needed, "lower nodes")

        warpings = candidates(data, classes, self.band, self.itakura, self._charge())
        warping = self._choose(data, classes, recipe, warpings)
        if warping == FREE or (self._charge() == 0 and self.band != "auto"):
            centroids = self._plain_means(data, codes, weights, replace(recipe, warping=warping))
        else:
            means = _Means(data, classes, recipe, engine)
            centroids = means.job.aligner.frame.leave(means.under(warping)).reshape(classes.count, recipe.nodes, -1)
        self.classes_ = names
        self.centroids_ = centroids
        self._keep_warping(warping)
        self._remember(Trajectories(centroids, channels=data.channels, units=data.units, layout="samples_first"))
        return self

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a file that `gputraj.restore` opens."""
        save_estimator(path, self, "NearestCentroid")

    def predict(self, X: TrajectoriesLike) -> np.ndarray:
        """The class of the nearest mean."""
        _, aligner = self._aligner_for(X)
        _, nearest = neighbours(aligner, self._references, 1, self._kept_warping())
        return self.classes_[nearest[:, 0]]
