"""The k-means loop, for several runs in the same passes, with any of our means as centres."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner, to_host
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.step import Learnt, Method, Plan, Step
from gputraj.data.groups import Groups
from gputraj.retrieval.nearest import nearest_in_runs
from gputraj.support import reporting
from gputraj.support.resuming import NO_CHECKPOINT, Checkpoint, section


class Run(NamedTuple):
    centres: np.ndarray  # (clusters, nodes, channels), in the aligner's frame
    history: list[float]
    converged: bool
    guesses: np.ndarray | None = None  # (rows, 1): its last labels


@dataclass
class Lloyd:
    """`centres` are (runs, clusters, nodes, channels). Trajectories of weight 0 take no part."""

    aligner: Aligner
    weights: np.ndarray
    recipe: Recipe
    method: Method

    def __post_init__(self) -> None:
        self.rows = np.flatnonzero(self.weights)

    def nearest(
        self, centres: np.ndarray, rows: np.ndarray, guesses: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(rows, runs) labels and costs, by the method's own matching."""
        runs, clusters = centres.shape[:2]
        layout = Layout.of([self.recipe.shape], runs * clusters)
        references = self.aligner.references(centres.reshape(-1, centres.shape[3]), layout)
        return nearest_in_runs(self.aligner, rows, references, runs, guesses)

    def filled(
        self, centres: np.ndarray, rows: np.ndarray, guesses: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`nearest`, after giving each empty centre, in place, to a trajectory that fits its own badly.

        The new centre is the old one updated from that trajectory alone. The trajectory itself would not do: by
        DTW_N, it can cost more than a mean does.
        """
        clusters = centres.shape[1]
        for attempt in range(clusters + 3):
            labels, costs = self.nearest(centres, rows, guesses)
            sizes = np.array([np.bincount(own, minlength=clusters) for own in labels.T])
            if sizes.all() or attempt == clusters + 2:
                break
            for run in np.flatnonzero(~sizes.all(axis=1)):
                empty = np.flatnonzero(sizes[run] == 0)
                can_leave = sizes[run, labels[:, run]] > 1
                worst = np.argsort(-np.where(can_leave, costs[:, run], 0), kind="stable")
                picks = worst.take(np.arange(len(empty)) + attempt, mode="wrap")
                left = centres[run, labels[picks, run]][None]
                centres[run, empty] = self.moved(left, rows[picks], np.arange(len(empty))[:, None], {})[0]
        return labels, costs

    def moved(
        self,
        centres: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        learnt: Learnt,
        shares: np.ndarray | None = None,
    ) -> np.ndarray:
        """The centres after one step. `shares` is how much of the way each goes."""
        runs, clusters = centres.shape[:2]
        count = runs * clusters
        numbers = (labels + np.arange(runs) * clusters).ravel()
        step = Step(
            members=self.aligner.select(Groups(rows.repeat(runs), numbers, self.weights[rows].repeat(runs), count)),
            plans=[Plan(self.recipe, self.method, learnt)],
            layout=Layout.of([self.recipe.shape], count),
            nodes=centres.reshape(-1, centres.shape[3]),
            active=np.ones(count, bool),
            shares=np.ones(count) if shares is None else shares,
        )
        return to_host(step.advance()).reshape(centres.shape)

    def _adopt(self, centres: np.ndarray) -> Learnt:
        return self.method.adopt(centres.reshape(-1, *centres.shape[2:]), self.recipe)

    def run(
        self, centres: np.ndarray, keep: int = 1, after: int = 0, checkpoint: Checkpoint = NO_CHECKPOINT
    ) -> list[Run]:
        """Iterate until each run settles; after so many iterations, only the best `keep` go on. Best first.

        `checkpoint` serves a single run, and `centres` must then be the ones that it recalls, if any.
        """
        saved = checkpoint.recall()
        runs, clusters = centres.shape[:2]
        centres = centres.copy()
        learnt = section(saved, "learnt/") if saved else self._adopt(centres)
        tol = Plan(self.recipe, self.method).tol
        weights = self.weights[self.rows, None]
        histories: list[list[float]] = [list(saved.get("history", ())) for _ in range(runs)]
        active = np.arange(runs)
        converged = np.zeros(runs, bool)
        guesses = np.empty((len(self.rows), runs), np.int64)
        first = len(histories[0])
        for iteration in range(first, self.recipe.max_iter + 1):
            kept = {f"learnt/{name}": array for name, array in learnt.items()}
            checkpoint.keep(centres=centres[0].copy(), history=histories[0].copy(), **kept)
            current = centres[active]
            labels, costs = self.filled(current, self.rows, guesses[:, active] if iteration > first else None)
            guesses[:, active] = labels
            centres[active] = current
            for run, objective in zip(active, (weights * costs).sum(axis=0).tolist(), strict=True):
                history = histories[run]
                converged[run] = bool(history) and abs(history[-1] - objective) <= tol * history[-1]
                history.append(objective)
            going = ~converged[active]
            if after and iteration == after:
                going &= np.isin(active, np.argsort([history[-1] for history in histories], kind="stable")[:keep])
            active = active[going]
            if not len(active) or iteration == self.recipe.max_iter:
                break
            own = (active[:, None] * clusters + np.arange(clusters)).ravel()
            theirs = {name: array[own] for name, array in learnt.items()}
            centres[active] = self.moved(centres[active], self.rows, labels[:, going], theirs)
            reporting.report("Iterations", iteration + 1)
        found = [Run(centres[run], histories[run], bool(converged[run]), guesses[:, run, None]) for run in range(runs)]
        return sorted(found, key=lambda run: run.history[-1])

    def run_in_batches(self, centres: np.ndarray, size: int, random: np.random.Generator) -> Run:
        """Sculley's mini-batches, for one run: a centre's step is its share of all the weight that it has seen."""
        centres = centres.copy()
        learnt = self._adopt(centres)
        seen = np.zeros(centres.shape[1])
        history = []
        for step in range(self.recipe.max_iter):
            rows = np.sort(random.choice(self.rows, size, replace=False))
            labels, costs = self.nearest(centres, rows)
            mass = np.bincount(labels[:, 0], self.weights[rows], len(seen))
            seen = 0.9 * seen + mass  # older batches were matched with worse centres
            history.append(float((self.weights[rows] * costs[:, 0]).sum() * self.weights.sum() / mass.sum()))
            centres = self.moved(centres, rows, labels, learnt, mass / np.where(seen > 0, seen, 1))
            reporting.report("Batches", step + 1, self.recipe.max_iter)
        self.filled(centres, self.rows)
        return Run(centres[0], history, False)
