"""A mean that follows a movement as it is made, after section 3.1 of Johard and Ruffaldi (2016)."""

from __future__ import annotations

import math
import time
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gputraj.alignment.deviations import Curves, measure, parts
from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout, Shape, move, triangle
from gputraj.alignment.protocol import host_references
from gputraj.alignment.warping import Warping
from gputraj.backends.cpu.pair import align_one
from gputraj.data.conversion import as_single
from gputraj.data.curves import stretch
from gputraj.support import checks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_FIRST = np.zeros(1, np.int64)
_MOST_NODES = 1_000_000
_LARGEST = 1e100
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

    Examples
    --------
    >>> import numpy as np
    >>> import gputraj as gt
    >>> angle = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> circle = np.column_stack([np.cos(angle), np.sin(angle)])
    >>> live = gt.OnlineSOT()
    >>> first = live.add(circle)
    >>> feedback = live.add(1.1 * circle)
    >>> feedback.cycle, round(feedback.rms, 2), feedback.residuals.shape
    (1, 0.1, (100, 2))
    """

    cycle: int
    deviation: np.ndarray
    residuals: np.ndarray
    rms: float
    worst: float
    phase: float

    def __repr__(self) -> str:
        return f"<Feedback on cycle {self.cycle}: RMS {self.rms:.3g}, at worst {self.worst:.3g} at {self.phase:.0%}>"

    def to_frame(self) -> pd.DataFrame:
        """The deviation as a table, with a row for each segment."""
        import pandas as pd

        return pd.DataFrame({"deviation": self.deviation}).rename_axis("segment")

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the deviation along the mean, in a `style` that Matplotlib's `plot` takes. Returns the axes."""
        from gputraj import plotting

        axes = plotting.axes(ax)
        axes.plot(np.linspace(0, 100, len(self.deviation)), self.deviation, **style)
        axes.set(xlabel=plotting.ALONG, ylabel="deviation")
        return axes


class OnlineSOT:
    """Feedback on each cycle as it is made, against a mean of the latest ones.

    Parameters
    ----------
    nodes
        The number of points on the mean.
    closed
        Whether the mean is a loop, whose last node is followed by its first.
    radius
        How many nodes on either side share in a node's samples; more gives a smoother mean.
    band
        As in `distances`.
    memory, decay
        So many cycles are kept; the i-th newest has weight `exp(-decay * i)`.
    step
        The share of the way that `refine` moves toward one cycle's matches.
    seed
        For the cycles that `refine` draws.

    Attributes
    ----------
    count
        The number of cycles added so far.

    Notes
    -----
    It runs on one core, in float64, so it takes no hardware options. The kernels are loaded when it is made, so that
    the first cycle is as quick as any.

    Examples
    --------
    >>> import gputraj as gt
    >>> live = gt.OnlineSOT(nodes=50)
    >>> errors = [live.add(stroke).rms for stroke in gt.rowing_strokes(12)]
    >>> live
    <OnlineSOT: 50 nodes, after 12 cycles>
    >>> live.nodes.shape
    (50, 3)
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
        nodes = checks.whole("nodes", nodes, 2, _MOST_NODES)
        memory = checks.whole("memory", memory, 1, 10_000)
        self._shape = Shape(
            nodes=nodes,
            profile=triangle(checks.number("radius", radius), nodes),
            closed=bool(closed),
            step=checks.number("step", step, 1e-6, 1),
            warping=Warping(band),
        )
        self._layout = Layout.of([self._shape])
        self._random = np.random.default_rng(checks.whole("seed", seed, 0))
        self._weights = np.exp(-checks.number("decay", decay, 0, 10) * np.arange(memory))
        self._cycles = deque[np.ndarray](maxlen=memory)  # the newest first
        self.count = 0
        self._load_kernels()

    def _load_kernels(self) -> None:
        for _ in range(2):
            self.add(np.eye(2))
        self._cycles.clear()
        self.count = 0

    def __repr__(self) -> str:
        return f"<OnlineSOT: {self._shape.nodes} nodes, after {self.count:,} cycles>"

    @property
    def nodes(self) -> np.ndarray:
        """The mean, `(nodes, channels)`."""
        if not self.count:
            raise ValueError("there is no mean before the first cycle")
        return self._nodes.copy()

    def _start(self, nodes: np.ndarray) -> None:
        channels = nodes.shape[1]
        self._nodes = nodes
        # A frame is fitted to all the data, and later cycles are not known yet. Float64 needs no shift or scale.
        self._frame = Frame(origin=np.zeros(channels), scale=1.0, dtype=np.dtype(np.float64))
        # For each stored cycle and node: the sum of the samples that are matched to it, and last their count.
        self._matches = np.zeros((len(self._weights), len(nodes), channels + 1))
        self._unwarped = np.zeros_like(self._matches)  # the same, had the samples been shared out evenly

    def _slot(self, age: int) -> int:
        """Where the tables keep a stored cycle. The newest has age 0."""
        return (self.count - 1 - age) % len(self._weights)

    def _match(self, cycle: np.ndarray, nodes: np.ndarray) -> tuple[float, np.ndarray]:
        """The cost and the path. An `Aligner` for each cycle would take longer to make than all of `add`."""
        records = host_references(self._frame, nodes, self._layout).records
        return align_one(self._frame.prepare_one(cycle), len(cycle), records, self._shape.warping)

    def _store(self, slot: int, cycle: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Match a cycle, and keep its sums and counts. Gives its offsets, residuals and phases."""
        _, path = self._match(cycle, self._nodes)
        curves = Curves.of(self._nodes[None], self._shape.closed)
        rows = measure(cycle, _FIRST, np.array([len(cycle)]), _FIRST, path[None], curves, self._shape.closed)
        offsets, residuals, phases = (part[0] for part in parts(rows, cycle.shape[1]))
        # A phase is the middle of a node's samples, so it gives their number.
        counts = 2 * (phases * max(len(cycle) - 1, 1) - (path >> 1)) + 1
        self._matches[slot, :, :-1] = (self._nodes + offsets) * counts[:, None]
        self._matches[slot, :, -1] = counts
        return offsets, residuals, phases

    def _move(self, matches: np.ndarray, step: float) -> None:
        layout = self._layout
        sums = matches[:, :-1].copy()
        counts = matches[:, -1].copy()
        move(self._nodes, sums, counts, np.ones(1), layout.starts, layout.rules, layout.profiles, np.array([step]))

    def _blend(self, table: np.ndarray) -> np.ndarray:
        """The weighted mean of a table with a row for each stored cycle."""
        kept = len(self._cycles)
        ages = (self.count - 1 - np.arange(kept)) % len(table)
        weights = self._weights[ages]
        return np.einsum("i,ijk->jk", weights / weights.sum(), table[:kept])

    def _restart_if_stuck(self, cycle: np.ndarray) -> None:
        """A wild cycle or a new style can leave the nodes bunched, where matching would keep them.

        The mean with no warping cannot get stuck, so it takes over when it fits far better.
        """
        unwarped = self._blend(self._unwarped)
        fresh = unwarped[:, :-1] / unwarped[:, -1:]
        fresh_cost, _ = self._match(cycle, fresh)
        cost, _ = self._match(cycle, self._nodes)
        if _RESTART_GAIN * fresh_cost < cost:
            self._nodes = fresh
            self._matches = self._unwarped.copy()

    def _check(self, cycle: ArrayLike) -> np.ndarray:
        given = as_single(cycle, "the cycle")
        if not self.count:
            self._channels = given.channels  # later cycles are matched to the first one's names
        samples = np.array(given.in_order_of(self._channels), np.float64, order="C")
        if not np.abs(samples).max() < _LARGEST:
            sample = np.argwhere(~(np.abs(samples) < _LARGEST))[0, 0]
            raise ValueError(f"cycle {self.count}, sample {sample} is {samples[sample]}; fill or skip gaps")
        if self.count and samples.shape[1] != self._nodes.shape[1]:
            raise ValueError(f"the cycle has {samples.shape[1]} channels, but the mean has {self._nodes.shape[1]}")
        return samples

    def add(self, cycle: ArrayLike) -> Feedback:
        """Compare a `(samples, channels)` cycle with the mean, and then move the mean to take it in."""
        samples = self._check(cycle)
        length, channels = samples.shape
        size = self._shape.nodes
        even = stretch(samples, size)
        if not self.count:
            self._start(even.copy())
        slot = self.count % len(self._weights)
        offsets, residuals, phases = self._store(slot, samples)
        self._unwarped[slot, :, :-1] = even * length / size
        self._unwarped[slot, :, -1] = length / size
        self._cycles.appendleft(samples)
        self.count += 1
        self._move(self._blend(self._matches), 1.0)
        self._restart_if_stuck(samples)

        if channels == 1:  # nothing lies at right angles to a line
            residuals = offsets
        if not self._shape.closed:
            residuals = residuals[:-1]
        squares = (residuals * residuals).sum(axis=1)
        worst = int(squares.argmax())
        return Feedback(
            cycle=self.count - 1,
            deviation=np.sqrt(squares),
            residuals=residuals,
            rms=math.sqrt(squares.mean()),
            worst=math.sqrt(squares[worst]),
            phase=float(phases[worst]),
        )

    def refine(self, seconds: float) -> int:
        """Use so many spare seconds to improve the mean. Gives the rounds done.

        A round matches one stored cycle again, and steps toward another's matches. Both are drawn by their weights.
        """
        deadline = time.perf_counter() + checks.number("seconds", seconds)
        odds = np.cumsum(self._weights[: len(self._cycles)])
        rounds = 0
        while self.count and time.perf_counter() < deadline:
            stale, target = np.searchsorted(odds, self._random.random(2) * odds[-1])
            self._store(self._slot(stale), self._cycles[stale])
            self._move(self._matches[self._slot(target)], self._shape.step)
            rounds += 1
        return rounds
