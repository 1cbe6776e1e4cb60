"""The k-means loop, for several runs in the same passes, with any of our means as centres."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner, to_host
from gputraj.averaging.linear import linear_means
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.smooth import ceiling, smooth_update
from gputraj.data.groups import Groups
from gputraj.retrieval.nearest import nearest_in_runs
from gputraj.support import reporting
from gputraj.support.resuming import FORGETFUL, Memory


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

    def __post_init__(self) -> None:
        self.rows = np.flatnonzero(self.weights)

    def nearest(
        self, centres: np.ndarray, rows: np.ndarray, guesses: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(rows, runs) labels and costs, by the method's own matching."""
        runs, clusters = centres.shape[:2]
        references = self.aligner.references(
            centres.reshape(-1, centres.shape[3]), Layout.of([self.recipe.shape], runs * clusters)
        )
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
                worst = np.argsort(-costs[:, run] * (sizes[run, labels[:, run]] > 1), kind="stable")
                picks = worst.take(np.arange(len(empty)) + attempt, mode="wrap")
                own = centres[run, labels[picks, run]][None]
                centres[run, empty] = self.moved(
                    own, rows[picks], np.arange(len(empty))[:, None], np.zeros(len(empty))
                )[0]
        return labels, costs

    def moved(
        self,
        centres: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        ceilings: np.ndarray,
        steps: np.ndarray | None = None,
    ) -> np.ndarray:
        """The centres after one update. `steps` is the share of the way that each goes."""
        (runs, clusters), aligner = centres.shape[:2], self.aligner
        numbers = (labels + np.arange(runs) * clusters).ravel()
        groups = Groups(np.repeat(rows, runs), numbers, np.repeat(self.weights[rows], runs), runs * clusters)
        layout, nodes = Layout.of([self.recipe.shape], groups.count), centres.reshape(-1, centres.shape[3])
        layout = layout if steps is None else replace(layout, steps=steps * layout.steps)
        if self.recipe.method == "linear":
            means = linear_means(aligner, groups, [self.recipe.nodes])[self.recipe.nodes].reshape(centres.shape)
            return centres + (layout.steps * (groups.sizes > 0)).reshape(runs, clusters, 1, 1) * (means - centres)
        assignment = aligner.assign_groups(groups)
        sums = aligner.match(assignment).sums(aligner.references(nodes, layout))
        moved = smooth_update(
            aligner.update(nodes, sums, layout, assignment), nodes, sums, layout, assignment, ceilings.ravel()
        )
        return to_host(moved).reshape(centres.shape)

    def _ceilings(self, centres: np.ndarray) -> np.ndarray:
        """Smooth centres may turn no more than those that they start from."""
        if self.recipe.method != "smooth":
            return np.zeros(centres.shape[:2])
        return np.array([[ceiling([centre], [centre], self.recipe.closed) for centre in run] for run in centres])

    def run(self, centres: np.ndarray, keep: int = 1, after: int = 0, memory: Memory = FORGETFUL) -> list[Run]:
        """Iterate until each run settles; after so many iterations, only the best `keep` go on. Best first.

        `memory` serves a single run, and `centres` must then be the ones that it recalls, if any.
        """
        saved, weights = memory.recall(), self.weights[self.rows, None]
        centres, ceilings = centres.copy(), saved["ceilings"] if saved else self._ceilings(centres)
        histories: list[list[float]] = [list(saved.get("history", ())) for _ in centres]
        active, converged = np.arange(len(centres)), np.zeros(len(centres), bool)
        first, guesses = len(histories[0]), np.empty((len(self.rows), len(centres)), np.int64)
        for iteration in range(first, self.recipe.max_iter + 1):
            memory.keep(centres=centres[0].copy(), ceilings=ceilings, history=histories[0].copy())
            current = centres[active]
            labels, costs = self.filled(current, self.rows, guesses[:, active] if iteration > first else None)
            guesses[:, active] = labels
            centres[active] = current
            for run, objective in zip(active, (weights * costs).sum(axis=0).tolist(), strict=True):
                history = histories[run]
                converged[run] = bool(history) and abs(history[-1] - objective) <= self.recipe.tol * history[-1]
                history.append(objective)
            going = ~converged[active]
            if after and iteration == after:
                going &= np.isin(active, np.argsort([history[-1] for history in histories], kind="stable")[:keep])
            active = active[going]
            if not len(active) or iteration == self.recipe.max_iter:
                break
            centres[active] = self.moved(centres[active], self.rows, labels[:, going], ceilings[active])
            reporting.report("Iterations", iteration + 1)
        return sorted(
            map(Run, centres, histories, converged.tolist(), guesses.T[..., None]), key=lambda run: run.history[-1]
        )

    def run_in_batches(self, centres: np.ndarray, size: int, random: np.random.Generator) -> Run:
        """Sculley's mini-batches, for one run: a centre's step is its share of all the weight that it has seen."""
        centres, ceilings, seen, history = centres.copy(), self._ceilings(centres), np.zeros(centres.shape[1]), []
        for step in range(self.recipe.max_iter):
            rows = np.sort(random.choice(self.rows, size, replace=False))
            labels, costs = self.nearest(centres, rows)
            mass = np.bincount(labels[:, 0], self.weights[rows], len(seen))
            seen = 0.9 * seen + mass  # older batches were matched with worse centres
            history.append(float((self.weights[rows] * costs[:, 0]).sum() * self.weights.sum() / mass.sum()))
            centres = self.moved(centres, rows, labels, ceilings, mass / np.where(seen > 0, seen, 1))
            reporting.report("Batches", step + 1, self.recipe.max_iter)
        self.filled(centres, self.rows)
        return Run(centres[0], history, False)
