"""The k-means loop, for several runs in the same passes, with any of our means as centres."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gputraj.alignment.neighbourhoods import Layout
from gputraj.alignment.protocol import Aligner, to_host
from gputraj.alignment.selection import Guesses, Likely, Selection, no_guesses
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.step import Learnt, Method, Plan, Step
from gputraj.data.groups import Groups
from gputraj.support import reporting
from gputraj.support.resuming import NO_CHECKPOINT, Checkpoint, section


class Run(NamedTuple):
    centres: np.ndarray  # (clusters, nodes, channels), in the aligner's frame
    history: list[float]
    converged: bool
    guesses: Likely = Likely()  # (rows, 1): its last labels and costs


def labels_of(chosen: Selection, centres: np.ndarray, runs: np.ndarray | slice = slice(None)) -> np.ndarray:
    """(rows, runs), from what `Lloyd.nearest` gave. On a GPU, this brings them to the host."""
    return chosen.groups.labels.reshape(-1, len(centres))[:, runs] % centres.shape[1]


def _likely(chosen: Selection, centres: np.ndarray, runs: np.ndarray | slice = slice(None)) -> Likely:
    return Likely(labels_of(chosen, centres, runs), chosen.paid.reshape(-1, len(centres))[:, runs])


@dataclass
class Lloyd:
    """`centres` are (runs, clusters, nodes, channels). Trajectories of weight 0 take no part."""

    aligner: Aligner
    weights: np.ndarray
    recipe: Recipe
    method: Method

    def __post_init__(self) -> None:
        self.rows = np.flatnonzero(self.weights)
        self.everyone = self._selected(self.rows)

    def _selected(self, rows: np.ndarray) -> Selection:
        return self.aligner.select(Groups(rows, np.zeros(len(rows), np.int64), self.weights[rows], 1))

    def nearest(self, centres: np.ndarray, among: Selection, guesses: Guesses = no_guesses) -> Selection:
        """A group for each centre of each run, by the method's own matching."""
        runs, clusters = centres.shape[:2]
        layout = Layout.of([self.recipe.shape], runs * clusters)
        references = self.aligner.references(centres.reshape(-1, centres.shape[3]), layout)
        return among.nearest(references, runs, guesses)

    def filled(self, centres: np.ndarray, guesses: Guesses = no_guesses) -> Selection:
        """`nearest`, after giving each empty centre, in place, to a trajectory that fits its own badly.

        The new centre is the old one updated from that trajectory alone. The trajectory itself would not do: by
        DTW_N, it can cost more than a mean does.
        """
        clusters = centres.shape[1]
        for attempt in range(clusters + 3):
            chosen = self.nearest(centres, self.everyone, guesses)
            sizes = chosen.sizes.reshape(-1, clusters)
            if sizes.all() or attempt == clusters + 2:
                break
            labels = labels_of(chosen, centres)
            costs = chosen.paid.reshape(labels.shape)
            for run in np.flatnonzero(~sizes.all(axis=1)):
                empty = np.flatnonzero(sizes[run] == 0)
                can_leave = sizes[run, labels[:, run]] > 1
                worst = np.argsort(-np.where(can_leave, costs[:, run], 0), kind="stable")
                picks = worst.take(np.arange(len(empty)) + attempt, mode="wrap")
                left = centres[run, labels[picks, run]][None]
                rows = self.rows[picks]
                singles = Groups(rows, np.arange(len(empty)), self.weights[rows], len(empty))
                centres[run, empty] = self.moved(left, self.aligner.select(singles), {})[0]
        return chosen

    def moved(
        self,
        centres: np.ndarray,
        members: Selection,
        learnt: Learnt,
        shares: np.ndarray | None = None,
        going: np.ndarray | None = None,
    ) -> np.ndarray:
        """The centres after one step. `shares` is how much of the way each goes, and `going` which runs move."""
        runs, clusters = centres.shape[:2]
        count = runs * clusters
        step = Step(
            members=members,
            plans=[Plan(self.recipe, self.method, learnt)],
            layout=Layout.of([self.recipe.shape], count),
            nodes=centres.reshape(-1, centres.shape[3]),
            active=np.ones(count, bool) if going is None else going.repeat(clusters),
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
        histories: list[list[float]] = [list(saved.get("history", ())) for _ in range(runs)]
        active = np.arange(runs)
        converged = np.zeros(runs, bool)
        last_labels = np.empty((len(self.rows), runs), np.int64)
        last_costs = np.empty(last_labels.shape)
        guesses: Guesses = no_guesses
        for iteration in range(len(histories[0]), self.recipe.max_iter + 1):
            kept = {f"learnt/{name}": array for name, array in learnt.items()}
            checkpoint.keep(centres=centres[0].copy(), history=histories[0].copy(), **kept)
            current = centres[active]
            chosen = self.filled(current, guesses)
            centres[active] = current
            for run, objective in zip(active, chosen.objective.reshape(-1, clusters).sum(axis=1).tolist(), strict=True):
                history = histories[run]
                converged[run] = bool(history) and abs(history[-1] - objective) <= tol * history[-1]
                history.append(objective)
            going = ~converged[active] & (iteration < self.recipe.max_iter)
            if after and iteration == after:
                going &= np.isin(active, np.argsort([history[-1] for history in histories], kind="stable")[:keep])
            if not going.all():
                last_labels[:, active] = labels_of(chosen, current)
                last_costs[:, active] = chosen.paid.reshape(-1, len(current))
            if not going.any():
                break
            own = (active[:, None] * clusters + np.arange(clusters)).ravel()
            theirs = {name: array[own] for name, array in learnt.items()}
            active = active[going]
            centres[active] = self.moved(current, chosen, theirs, going=going)[going]
            guesses = partial(_likely, chosen, current, going)
            reporting.report("Iterations", iteration + 1)
        found = []
        for place, history in enumerate(histories):
            likely = Likely(last_labels[:, [place]], last_costs[:, [place]])
            found.append(Run(centres[place], history, bool(converged[place]), likely))
        return sorted(found, key=lambda run: run.history[-1])

    def run_in_batches(self, centres: np.ndarray, size: int, random: np.random.Generator) -> Run:
        """Sculley's mini-batches, for one run: a centre's step is its share of all the weight that it has seen."""
        centres = centres.copy()
        learnt = self._adopt(centres)
        seen = np.zeros(centres.shape[1])
        history = []
        for step in range(self.recipe.max_iter):
            rows = np.sort(random.choice(self.rows, size, replace=False))
            chosen = self.nearest(centres, self._selected(rows))
            mass = chosen.groups.mass
            seen = 0.9 * seen + mass  # older batches were matched with worse centres
            history.append(float(chosen.objective.sum() * self.weights.sum() / mass.sum()))
            centres = self.moved(centres, chosen, learnt, mass / np.where(seen > 0, seen, 1))
            reporting.report("Batches", step + 1, self.recipe.max_iter)
        self.filled(centres)
        return Run(centres[0], history, False)
