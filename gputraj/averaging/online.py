"""A mean that follows a movement as it is made, after section 3.1 of Johard and Ruffaldi (2016)."""

import math
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from gputraj.alignment.deviations import Curves, measure, parts
from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout, move
from gputraj.alignment.protocol import host_references
from gputraj.averaging.recipe import Recipe
from gputraj.backends.cpu.pair import align_one
from gputraj.data.curves import stretch
from gputraj.data.trajectories import as_samples
from gputraj.support import checks

_FIRST = np.zeros(1, np.int64)
_RESTART_GAIN = 2.0


@dataclass(frozen=True, eq=False, repr=False)
class Feedback:
    """How a cycle differs from the mean as it stood before, in the data's unit.

    Attributes
    ----------
    cycle
        Its number, from 0. The first cycle is compared with itself.
    deviation
        `(segments,)`: its distance from the mean, at right angles to each segment. With one channel, the
        distance after alignment.
    residuals
        `(segments, channels)`: the same as vectors.
    rms, worst, phase
        The RMS and the largest of `deviation`, and where in the cycle, from 0 to 1, the largest is.
    """

    cycle: int
    deviation: np.ndarray
    residuals: np.ndarray
    rms: float
    worst: float
    phase: float

    def __repr__(self) -> str:
        return f"<Feedback on cycle {self.cycle}: RMS {self.rms:.3g}, at worst {self.worst:.3g} at {self.phase:.0%}>"

    def to_frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame({"deviation": self.deviation}).rename_axis("segment")

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the deviation along the mean. Returns the axes."""
        from gputraj import plotting

        ax = plotting.axes(ax)
        ax.plot(np.linspace(0, 100, len(self.deviation)), self.deviation, **style)
        ax.set(xlabel=plotting.ALONG, ylabel="deviation")
        return ax


class OnlineSOT:
    """Feedback on each cycle, against a mean of the latest ones. It runs on one core, in float64.

    Parameters
    ----------
    nodes, closed, radius, band
        As in `average`.
    memory, decay
        So many cycles are kept; the i-th newest has weight `exp(-decay * i)`.
    step
        The share of the way that `refine` moves toward one cycle's matches.

    Notes
    -----
    The kernels are loaded here, so that the first cycle is as quick as any.
    """

    def __init__(
        self,
        nodes: int = 100,
        closed: bool = True,
        *,
        radius: float = 1,
        band: float | None = None,
        memory: int = 30,
        decay: float = 0.3,
        step: float = 0.02,
        seed: int = 0,
    ) -> None:
        self._recipe = Recipe(
            "sot", checks.whole("nodes", nodes, 2), radius, closed=closed, band=band, step=step, seed=seed
        )
        self._shape = self._recipe.shape
        self._layout, self._random = Layout.of([self._shape]), np.random.default_rng(seed)
        self._weights = np.exp(
            -checks.number("decay", decay, 0, 10) * np.arange(checks.whole("memory", memory, 1, 10_000))
        )
        self._cycles = deque[np.ndarray](maxlen=memory)
        self.count = 0
        for _ in range(2):
            self.add(np.eye(2))
        self._cycles.clear()
        self.count = 0

    def __repr__(self) -> str:
        return f"<OnlineSOT: {self._recipe.nodes} nodes, after {self.count:,} cycles>"

    @property
    def nodes(self) -> np.ndarray:
        """The mean, `(nodes, channels)`."""
        if not self.count:
            raise ValueError("there is no mean before the first cycle")
        return self._nodes.copy()

    def _match(self, cycle: np.ndarray, nodes: np.ndarray) -> tuple[float, np.ndarray]:
        records = host_references(self._frame, nodes, self._layout).records
        return align_one(self._frame.prepare_one(cycle), len(cycle), records, self._shape.warping)

    def _store(self, slot: int, cycle: np.ndarray, path: np.ndarray) -> tuple[np.ndarray, ...]:
        """Keep the sum and the count of a cycle's samples at each node, and give its deviations."""
        curves = Curves.of(self._nodes[None], self._recipe.closed)
        rows = measure(cycle, _FIRST, np.array([len(cycle)]), _FIRST, path[None], curves, self._recipe.closed)
        offsets, residuals, phases = (part[0] for part in parts(rows, cycle.shape[1]))
        # A phase is the middle of a node's samples, so it gives their number.
        counts = 2 * (phases * max(len(cycle) - 1, 1) - (path >> 1)) + 1
        self._matches[slot, :, :-1], self._matches[slot, :, -1] = (self._nodes + offsets) * counts[:, None], counts
        return offsets, residuals, phases

    def _move(self, matches: np.ndarray, step: float) -> None:
        layout, sums, counts = self._layout, matches[:, :-1].copy(), matches[:, -1].copy()
        move(self._nodes, sums, counts, np.ones(1), layout.starts, layout.rules, layout.profiles, np.array([step]))

    def _blend(self, table: np.ndarray) -> np.ndarray:
        """The weighted mean of a table with a row for each stored cycle."""
        kept = len(self._cycles)
        weights = self._weights[(self.count - 1 - np.arange(kept)) % len(table)]
        return np.einsum("i,ijk->jk", weights / weights.sum(), table[:kept])

    def _check(self, cycle: Any) -> np.ndarray:
        samples = np.array(as_samples(cycle, "the cycle"), np.float64, order="C")
        if not np.abs(samples).max() < 1e100:
            sample = np.argwhere(~(np.abs(samples) < 1e100))[0, 0]
            raise ValueError(f"cycle {self.count}, sample {sample} is {samples[sample]}; fill or skip gaps")
        if self.count and samples.shape[1] != self._nodes.shape[1]:
            raise ValueError(f"the cycle has {samples.shape[1]} channels, but the mean has {self._nodes.shape[1]}")
        return samples

    def add(self, cycle: Any) -> Feedback:
        """Compare a `(samples, channels)` cycle with the mean, and then move the mean to take it in."""
        cycle, size = self._check(cycle), self._recipe.nodes
        even, slot = stretch(cycle, size), self.count % len(self._weights)
        if not self.count:
            self._nodes, self._frame = even.copy(), Frame(np.zeros(cycle.shape[1]), 1.0, np.dtype(np.float64))
            self._matches = np.zeros((len(self._weights), size, cycle.shape[1] + 1))
            self._even = np.zeros_like(self._matches)
        offsets, residuals, phases = self._store(slot, cycle, self._match(cycle, self._nodes)[1])
        self._even[slot, :, :-1], self._even[slot, :, -1] = even * len(cycle) / size, len(cycle) / size
        self._cycles.appendleft(cycle)
        self.count += 1
        self._move(self._blend(self._matches), 1.0)
        # A wild cycle or a new style can leave the nodes bunched, where matching would keep them. The mean
        # with no warping cannot get stuck, so it takes over when it fits far better.
        plain = self._blend(self._even)
        fresh = plain[:, :-1] / plain[:, -1:]
        if _RESTART_GAIN * self._match(cycle, fresh)[0] < self._match(cycle, self._nodes)[0]:
            self._nodes, self._matches = fresh, self._even.copy()
        residuals = (residuals if cycle.shape[1] > 1 else offsets)[: size if self._recipe.closed else size - 1]
        squares = (residuals * residuals).sum(axis=1)
        worst = int(squares.argmax())
        summary = math.sqrt(squares.mean()), math.sqrt(squares[worst]), float(phases[worst])
        return Feedback(self.count - 1, np.sqrt(squares), residuals, *summary)

    def refine(self, seconds: float) -> int:
        """Use spare time: by turns, match a stored cycle again and step toward one. Gives the rounds done."""
        deadline, rounds = time.perf_counter() + checks.number("seconds", seconds), 0
        odds = np.cumsum(self._weights[: len(self._cycles)])
        while self.count and time.perf_counter() < deadline:
            stale, target = np.searchsorted(odds, self._random.random(2) * odds[-1])
            cycle = self._cycles[stale]
            self._store((self.count - 1 - stale) % len(self._weights), cycle, self._match(cycle, self._nodes)[1])
            self._move(self._matches[(self.count - 1 - target) % len(self._weights)], self._recipe.step)
            rounds += 1
        return rounds
