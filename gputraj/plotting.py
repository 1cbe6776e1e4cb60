"""Drawing curves and their bands on Matplotlib axes."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection

from gputraj.data.curves import stretch
from gputraj.data.trajectories import Trajectories
from gputraj.support import checks

ALONG, TIMED = "along the curve (%)", "time (% of the duration)"
ACROSS_BAND = "1 SD across the mean"
ALIGNED_BAND = "1 SD after alignment"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#444444")
METHOD_COLOURS = dict(zip(("sot", "dba", "smooth", "linear"), COLOURS, strict=False))
_DRAWN_POINTS = 400


def axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def literal(text: Any) -> str:
    """Users' text, which Matplotlib would otherwise read as mathematics."""
    return str(text).replace("$", r"\$")


def evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def thinned(curve: np.ndarray, most: int = _DRAWN_POINTS) -> np.ndarray:
    return stretch(curve, most) if len(curve) > most else curve


class View(NamedTuple):
    """The plane of two channels, or one channel from 0 to 100%."""

    columns: list[int]
    labels: list[str]
    phase: np.ndarray | None = None  # where each node lies in time; evenly along the curve by default

    @staticmethod
    def of(curve: np.ndarray, names: tuple[str, ...], units: tuple[str, ...], wanted: Any = None) -> "View":
        """`wanted` is one or two names or numbers; by default the widest channel, and the next of its marker."""
        if wanted is None:
            widest, *rest = np.argsort(-np.ptp(curve, axis=0), kind="stable").tolist()
            rest.sort(key=lambda k: names[k][:-1] != names[widest][:-1])
            wanted = sorted([widest, *rest[:1]])
        columns = []
        for each in wanted if isinstance(wanted, list | tuple) else [wanted]:
            if each not in names and each not in range(len(names)):
                raise ValueError(f"there is no channel {each!r}; {checks.suggest(each, names)}")
            columns.append(names.index(each) if each in names else each)
        if len(columns) not in (1, 2):
            raise ValueError("a plot shows one channel or two")
        labels = [literal(f"{names[k]} ({units[k]})" if units[k] else names[k]) for k in columns]
        return View(columns, [ALONG, *labels][-2:])

    def timed(self, phase: np.ndarray) -> "View":
        return self if len(self.columns) == 2 else View(self.columns, [TIMED, self.labels[1]], phase)

    def points(self, curve: np.ndarray) -> np.ndarray:
        along = np.linspace(0, 1, len(curve)) if self.phase is None else self.phase
        return np.column_stack([100 * along, curve[:, self.columns]])[:, -2:]

    def curve(self, ax: Any, curve: np.ndarray, closed: bool = False, **style: Any) -> Any:
        planar = len(self.columns) == 2
        points = self.points(np.concatenate([curve, curve[:1]]) if closed and planar else curve)
        ax.set(xlabel=self.labels[0], ylabel=self.labels[1])
        if planar:
            ax.set_aspect("equal", adjustable="datalim")
        return ax.plot(*points.T, **{"linewidth": 1.8, **style})[0]

    def sample(self, ax: Any, data: Trajectories, most: int = 40) -> None:
        lines = [self.points(thinned(curve)) for curve in data.take(evenly(len(data), most))]
        ax.add_collection(LineCollection(lines, colors="0.6", linewidths=0.5, alpha=0.5, zorder=1))

    def band(self, ax: Any, nodes: np.ndarray, across: np.ndarray, aligned: np.ndarray, colour: Any) -> None:
        style = {"color": colour, "alpha": 0.25, "linewidth": 0, "zorder": 1.5}
        points = self.points(nodes)
        if len(self.columns) == 1:
            width = np.sqrt(aligned[:, self.columns[0]])
            ax.fill_between(points[:, 0], points[:, 1] - width, points[:, 1] + width, label=ALIGNED_BAND, **style)
            return
        steps = (np.roll(points, -1, axis=0) - points)[: len(across)]
        lengths = np.hypot(*steps.T)
        shown = np.flatnonzero(np.isfinite(across) & (lengths > 0))
        if len(shown):
            shown = np.append(shown, shown[:1]) if len(across) == len(nodes) else shown
            middles = points[shown] + steps[shown] / 2
            normals = steps[shown, ::-1] * [-1, 1] * (np.sqrt(across[shown]) / lengths[shown])[:, None]
            ax.fill(*np.concatenate([middles + normals, (middles - normals)[::-1]]).T, label=ACROSS_BAND, **style)
