"""Drawing curves and their bands on Matplotlib axes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection

from gputraj.data.curves import evenly, stretch
from gputraj.data.mixing import Channels, columns_of, stem_of
from gputraj.data.recording import bare
from gputraj.data.trajectories import Trajectories

ALONG = "along the curve (%)"
TIMED = "time (% of the duration)"
ALIGNED = "aligned time (% of the duration)"
DIFFERENT = "the groups differ"
ACROSS_BAND = "1 SD across the mean"
ALIGNED_BAND = "1 SD after alignment"
PLAIN_BAND = "1 SD"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#444444")
METHOD_COLOURS = dict(zip(("sot", "dba", "smooth", "linear", "elastic"), COLOURS, strict=False))
_DRAWN_POINTS = 400
_BARS = 25
_EVENT_DASHES = ((5, 2), (1, 1.5), (5, 1.5, 1, 1.5), (2.5, 2.5), (5, 1.5, 1, 1.5, 1, 1.5))
_BAND_STYLE = {"alpha": 0.25, "linewidth": 0, "zorder": 1.5}
_VIRTUAL = re.compile(
    r"(PEL|HED|TRX|[LR](FE|TI|FO|TO|CL|HU|RA|HN))[OALP]"  # Plug-in Gait's segments: an origin and three axes
    r"|[LR](ArchHeight|PROXFF|D1M0|HE[01]|(FOF|HDF|HLX|TIB)[0-3])"  # the Oxford Foot Model's
    r"|[LR][HKASEW]JC|CentreOfMass(Floor)?"
)


def is_virtual(channel: str) -> bool:
    """Whether it is of a point that Vicon's models compute, and store as if it were a marker."""
    return bool(_VIRTUAL.fullmatch(bare(stem_of(channel))))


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


def thinned(curve: np.ndarray, most: int = _DRAWN_POINTS) -> np.ndarray:
    return stretch(curve, most) if len(curve) > most else curve


def event_lines(ax: Any, phases: Mapping[str, float], colour: Any) -> None:
    """An upright line at each event's phase, from 0 to 1. Its dashes tell the event, and its colour the group."""
    named = ax.get_legend_handles_labels()[1]
    for number, (name, phase) in enumerate(phases.items()):
        if np.isnan(phase):
            continue
        style = {"dashes": _EVENT_DASHES[number % len(_EVENT_DASHES)], "linewidth": 0.9}
        ax.axvline(100 * phase, color=colour, zorder=1.2, **style)
        if literal(name) not in named:
            ax.plot([], [], color="0.2", label=literal(name), **style)


def shade(ax: Any, spans: np.ndarray, nodes: int) -> None:
    """Grey behind each (first, last) stretch of nodes, so that a single node shows too."""
    for first, last in spans:
        edges = np.clip(np.array([first - 0.5, last + 0.5]) * 100 / (nodes - 1), 0, 100)
        ax.axvspan(*edges, color="0.88", linewidth=0, zorder=0, label=DIFFERENT)


def joint_rows(channels: Sequence[str], width: int = 3) -> list[list[int | None]]:
    """All columns, as the rows of a grid: a row for each joint or marker, with x, y and z under one another.

    Other channels fill rows of their own.
    """
    joints: dict[str, list[int | None]] = {}
    others: list[int | None] = []
    for column, name in enumerate(channels):
        stem = stem_of(name)
        plane = "xyz".find(name[-1:].lower()) if stem != name else -1
        if plane >= 0 and joints.setdefault(stem, [None] * width)[plane] is None:
            joints[stem][plane] = column
        else:
            others.append(column)
    planes = [plane for plane in range(width) if any(row[plane] is not None for row in joints.values())]
    if len(planes) < 2:
        joints = {}
        others = list(range(len(channels)))
    width = len(planes) if joints else 2 if len(others) == 4 else min(width, len(others))
    others += [None] * (-len(others) % width)
    rows = [[row[plane] for plane in planes] for row in joints.values()]
    return rows + [others[first : first + width] for first in range(0, len(others), width)]


class View(NamedTuple):
    """The plane of two channels, or one channel from 0 to 100%."""

    columns: list[int]
    labels: list[str]
    phase: np.ndarray | None = None  # where each node lies in time; evenly spaced by default
    to_scale: bool = True  # whether both axes of a plane are in one unit

    @staticmethod
    def of(curve: np.ndarray, names: tuple[str, ...], units: tuple[str, ...], wanted: Channels = None) -> "View":
        """`wanted` is one or two names or numbers; by default the widest real marker's two widest channels."""
        if wanted is None:
            by_width = np.argsort(-np.ptp(curve, axis=0), kind="stable").tolist()
            widest, *rest = sorted(by_width, key=lambda column: is_virtual(names[column]))
            rest = [column for column in rest if units[column] == units[widest]]
            rest.sort(key=lambda column: stem_of(names[column]) != stem_of(names[widest]))
            wanted = sorted([widest, *rest[:1]])
        each = [wanted] if isinstance(wanted, str | int | np.integer) else wanted
        columns = [column for name in each for column in columns_of([name], names)]
        if len(columns) not in (1, 2):
            raise ValueError(f"a plot shows one channel or two, not {', '.join(names[k] for k in columns) or 'none'}")
        labels = [literal(f"{names[k]} ({units[k]})" if units[k] else names[k]) for k in columns]
        return View(columns, [ALONG, *labels][-2:], to_scale=units[columns[0]] == units[columns[-1]])

    @staticmethod
    def in_time(names: tuple[str, ...], units: tuple[str, ...], channel: int | str, aligned: bool) -> "View":
        """One channel, at nodes that are evenly spaced in time: the trajectories' own, or that of a mean."""
        view = View.of(np.empty(0), names, units, channel)
        if len(view.columns) > 1:
            raise ValueError(f"this plot shows one channel, and {channel!r} has several")
        return View(view.columns, [ALIGNED if aligned else TIMED, view.labels[1]])

    def timed(self, phase: np.ndarray | None = None) -> "View":
        return self if len(self.columns) == 2 else View(self.columns, [TIMED, self.labels[1]], phase)

    def points(self, curve: np.ndarray) -> np.ndarray:
        along = np.linspace(0, 1, len(curve)) if self.phase is None else self.phase
        return np.column_stack([100 * along, curve[:, self.columns]])[:, -2:]

    def curve(self, ax: Any, curve: np.ndarray, closed: bool = False, **style: Any) -> Any:
        planar = len(self.columns) == 2
        points = self.points(np.concatenate([curve, curve[:1]]) if closed and planar else curve)
        ax.set(xlabel=self.labels[0], ylabel=self.labels[1])
        if planar and self.to_scale:
            ax.set_aspect("equal", adjustable="datalim")
        return ax.plot(*points.T, **{"linewidth": 1.8, **style})[0]

    def curves(self, ax: Any, curves: np.ndarray, label: str = "", **style: Any) -> None:
        """Many equally long curves of one channel, with one entry in the legend."""
        ax.set(xlabel=self.labels[0], ylabel=self.labels[1])
        lines = ax.plot(self.points(curves[0])[:, 0], curves[..., self.columns[0]].T, **style)
        lines[0].set_label(label)

    def sample(self, ax: Any, data: Trajectories, most: int = 40) -> None:
        lines = [self.points(thinned(curve)) for curve in data.take(evenly(len(data), most))]
        ax.add_collection(LineCollection(lines, colors="0.6", linewidths=0.5, alpha=0.5, zorder=1))

    def band_in_time(self, ax: Any, nodes: np.ndarray, variances: np.ndarray, colour: Any, label: str) -> None:
        time, values = self.points(nodes).T
        sd = np.sqrt(variances[:, self.columns[0]])
        ax.fill_between(time, values - sd, values + sd, label=label, color=colour, **_BAND_STYLE)

    def normal_band(self, ax: Any, nodes: np.ndarray, sds: np.ndarray) -> None:
        """Controls in grey, as gait reports have them."""
        self.curve(ax, nodes, color="0.35", linewidth=1.1, label="controls")
        time, values = self.points(nodes).T
        for times, grey in ((2, "0.92"), (1, "0.8")):
            reach = times * sds[:, self.columns[0]]
            ax.fill_between(
                time, values - reach, values + reach, color=grey, linewidth=0, zorder=0, label=f"{times} SD"
            )

    def band_across(self, ax: Any, nodes: np.ndarray, directions: np.ndarray, across: np.ndarray, colour: Any) -> None:
        """`directions` and `across` have an entry for each segment."""
        points = self.points(nodes)
        shown = np.flatnonzero(np.isfinite(across))
        if len(across) == len(nodes):
            shown = np.append(shown, shown[0])
        middles = (points[shown] + np.roll(points, -1, axis=0)[shown]) / 2
        forward = directions[shown][:, self.columns]
        normals = forward[:, ::-1] * [-1, 1] * (np.sqrt(across[shown]) / np.hypot(*forward.T))[:, None]
        outline = np.concatenate([middles + normals, (middles - normals)[::-1]])
        ax.fill(*outline.T, label=ACROSS_BAND, color=colour, **_BAND_STYLE)

    def bars(self, ax: Any, nodes: np.ndarray, variances: np.ndarray, colour: Any) -> None:
        """Each channel's own SD, at some of the nodes."""
        shown = evenly(len(nodes), _BARS)
        x, y = self.points(nodes)[shown].T
        sd_x, sd_y = np.sqrt(variances[shown][:, self.columns]).T
        ax.errorbar(x, y, sd_y, sd_x, fmt="none", ecolor=colour, elinewidth=0.8, alpha=0.6, label=PLAIN_BAND)
