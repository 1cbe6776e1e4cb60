"""The variance about a mean."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gputraj.alignment.warping import Warping
from gputraj.backends.engine import Engine
from gputraj.data.forms import CurveLike, Grouping, TrajectoriesLike, Weights
from gputraj.data.mixing import Channels, columns_of, stem_of
from gputraj.data.uncut import require_cut
from gputraj.io.inputs import as_data
from gputraj.statistics.moments import moments
from gputraj.statistics.pairing import pair_up
from gputraj.support.options import Backend, MemoryLimit, Precision

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Residuals(NamedTuple):
    """The offsets at right angles to each segment, from which the spread in a plane follows."""

    directions: np.ndarray  # (segments, channels)
    variances: np.ndarray  # (segments, channels)
    covariances: dict[tuple[int, int], np.ndarray]  # for the planes of each marker


def _root_of_mean(variances: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(variances))) if np.isfinite(variances).any() else np.nan


@dataclass(frozen=True, eq=False, repr=False)
class Variance:
    """Three measures of the spread about a mean. All are variances, over n - 1: bands show their roots.

    Attributes
    ----------
    across
        `(segments,)`, in squared units: at right angles to the mean. A closed curve has as many segments as
        nodes, an open one a segment less. NaN with one channel or mixed units, and if all nodes coincide.
    channels
        `(nodes, channels)`, in squared units: of each channel after alignment.
    timing
        `(nodes,)`: of the phase, from 0 to 1, at which the trajectories pass each node.
    phase
        `(nodes,)`: the mean of that phase.
    count
        The number of trajectories. With fewer than two, all variances are NaN.
    nodes, names, units
        The mean, and its channels.
    warped
        False for the spread about a "linear" mean, which is the ordinary one at each percent of the duration.

    Examples
    --------
    >>> import gputraj as gt
    >>> data = [[0, 1, 0], [0, 3, 0]]
    >>> gt.variance(data, gt.average(data, nodes=3)).channels.ravel().round(3)
    array([0., 2., 0.])
    """

    across: np.ndarray
    channels: np.ndarray
    timing: np.ndarray
    phase: np.ndarray
    count: int
    nodes: np.ndarray
    names: tuple[str, ...]
    units: tuple[str, ...]
    backend: str
    warped: bool
    residuals: Residuals

    def typical(self) -> dict[str, float]:
        """The root of each measure's mean along the curve. `channels` is summed first, so it needs a single unit."""
        pooled = _root_of_mean(self.channels.sum(axis=1)) if len(set(self.units)) == 1 else np.nan
        return {"across": _root_of_mean(self.across), "channels": pooled, "timing": _root_of_mean(self.timing)}

    def typical_by_channel(self) -> dict[str, float]:
        """Each channel's SD after alignment, as its RMS along the curve."""
        return {name: _root_of_mean(column) for name, column in zip(self.names, self.channels.T, strict=True)}

    def in_plane(self, first: str | int, second: str | int) -> np.ndarray:
        """`(segments,)`: the variance at right angles to the mean as it is seen in the plane of two channels.

        It is known for any two axes of one marker, and NaN for other planes.
        """
        columns = columns_of([first, second], self.names)
        if len(columns) != 2:
            raise ValueError("a plane is two different channels")
        a, b = columns
        if (a, b) not in self.residuals.covariances:
            return np.full(len(self.across), np.nan)
        along_a = self.residuals.directions[:, a]
        along_b = self.residuals.directions[:, b]
        variance = along_b**2 * self.residuals.variances[:, a] + along_a**2 * self.residuals.variances[:, b]
        variance -= 2 * along_a * along_b * self.residuals.covariances[a, b]
        squares = along_a**2 + along_b**2
        return np.maximum(variance, 0) / np.where(squares > 0, squares, np.nan)

    def __repr__(self) -> str:
        return f"<Variance of {self.count:,} trajectories: SD {describe_spread([self])}>"

    def by_node(self) -> np.ndarray:
        """The values of `to_frame`."""
        across = np.append(self.across, np.nan)[: len(self.timing)]
        return np.column_stack([self.phase, across, self.timing, self.channels])

    def to_frame(self) -> pd.DataFrame:
        """A row for each node; `across_variance` is that of the segment which starts there."""
        import pandas as pd

        names = ["phase", "across_variance", "timing_variance", *(f"aligned_variance_{name}" for name in self.names)]
        return pd.DataFrame(self.by_node(), columns=names).rename_axis("node")

    def plot(self, ax: Axes | None = None, channels: Channels = None, **style: Any) -> Axes:
        """Draw the mean with one SD: one channel in time, or two in their plane. Returns the axes.

        In a plane of one marker the band lies at right angles to the mean. In another, bars show each channel's SD.
        """
        from gputraj import plotting

        view = plotting.View.of(self.nodes, self.names, self.units, channels).timed(self.phase)
        ax = plotting.axes(ax)
        line = view.curve(ax, self.nodes, len(self.across) == len(self.nodes), **style)
        if len(view.columns) == 1:
            label = plotting.ALIGNED_BAND if self.warped else plotting.PLAIN_BAND
            view.band_in_time(ax, self.nodes, self.channels, line.get_color(), label)
        elif np.isfinite(across := self.in_plane(*view.columns)).any():
            view.band_across(ax, self.nodes, self.residuals.directions, across, line.get_color())
        else:
            view.bars(ax, self.nodes, self.channels, line.get_color())
        return ax


def describe_spread(variances: list[Variance]) -> str:
    """The SDs of the median group, in words. Only the axes of one marker are ever pooled."""
    known = [each for each in variances if np.isfinite(each.timing).any()]
    if not known:
        return "unknown"
    first = known[0]
    across = [each.typical()["across"] for each in known if np.isfinite(each.across).any()]
    one_marker = len(set(map(stem_of, first.names))) == 1
    if across and one_marker and first.units[0] not in ("deg", "rad"):
        text = f"{np.median(across):.3g} {first.units[0]}".rstrip() + " across the mean"
    else:
        sds = np.median([list(each.typical_by_channel().values()) for each in known], axis=0)
        ranges = []
        for unit in dict.fromkeys(first.units):
            own = sds[np.array(first.units) == unit]
            span = f"{own[0]:.3g}" if len(own) == 1 else f"{own.min():.3g} to {own.max():.3g}"
            ranges.append(f"{span} {unit}".rstrip())
        text = ", ".join(ranges)
        if len(sds) > 1:
            text += " by channel"
        if first.warped:
            text += " after alignment"
    if not first.warped:
        return f"{text}, with no warping"
    return f"{text}, and {np.median([each.typical()['timing'] for each in known]):.1%} of the duration in timing"


def _planes(channels: tuple[str, ...], units: tuple[str, ...]) -> list[tuple[int, int]]:
    """The pairs of columns whose plane users will draw: any of up to four channels, or else those of one marker."""
    if len(set(units)) > 1:
        return []
    stems = [stem_of(name) if len(channels) > 4 else "" for name in channels]
    near = ((a, b) for a in range(len(stems)) for b in range(a + 1, min(a + 4, len(stems))))
    return [(a, b) for a, b in near if stems[a] == stems[b]]


def variance(
    data: TrajectoriesLike,
    mean: CurveLike,
    *,
    closed: bool | None = None,
    band: float | None = None,
    itakura: float | None = None,
    weights: Weights = None,
    balance: Grouping = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> Variance:
    """The spread of trajectories about a mean, each aligned as that mean's own trajectories were.

    Parameters
    ----------
    data
        As in `average`.
    mean
        A `Mean`. A plain `(nodes, channels)` array is matched by DTW.
    closed, band, itakura
        As in `average`; by default the `Mean`'s own.
    weights, balance, backend, dtype, n_jobs, memory_limit
        As in `average`.

    Examples
    --------
    >>> import gputraj as gt
    >>> data = gt.rowing_strokes(20)
    >>> spread = gt.variance(data, gt.average(data, closed=True))
    >>> spread.across.shape, spread.channels.shape
    ((100,), (100, 3))
    """
    found = variance_by(
        data,
        {None: mean},
        None,
        closed=closed,
        band=band,
        itakura=itakura,
        weights=weights,
        balance=balance,
        backend=backend,
        dtype=dtype,
        n_jobs=n_jobs,
        memory_limit=memory_limit,
    )
    return found[None]


def variance_by(
    data: TrajectoriesLike,
    means: Mapping[Any, CurveLike],
    by: Grouping,
    *,
    closed: bool | None = None,
    band: float | None = None,
    itakura: float | None = None,
    weights: Weights = None,
    balance: Grouping = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> dict[Any, Variance]:
    """`variance` for each group of `average_by`, in one pass.

    Parameters
    ----------
    means, by
        What `average_by` gave, and the groups that it was given.
    data, closed, band, itakura, weights, balance, backend, dtype, n_jobs, memory_limit
        As in `variance`.

    Examples
    --------
    >>> import gputraj as gt
    >>> data, side = gt.rowing_strokes(6), ["left", "right"] * 3
    >>> gt.variance_by(data, gt.average_by(data, side), side)["left"].count
    3
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    data = as_data(data)
    require_cut(data)
    warping = Warping(band, itakura)
    pairing = pair_up(data, means, by, engine, closed=closed, warping=warping, weights=weights, balance=balance)
    comparison = pairing.comparison
    frame = comparison.aligner.frame
    curves = comparison.target.curves
    count, size, width = pairing.nodes.shape
    engine.require_room(
        f"the variance of {count:,} groups at {size:,} nodes",
        128.0 * count * size * width * (1 + engine.jobs),
        "take fewer groups at a time",
    )
    planes = _planes(data.channels, data.units)
    places = np.argsort(pairing.mix.order)
    found = moments(comparison, places[np.array(planes, np.int64).reshape(-1, 2)])

    segments = size if comparison.target.closed else size - 1
    measurable = curves.spans.any(axis=1, keepdims=True) & (width > 1 and len(set(data.units)) == 1)
    across = frame.squared(np.where(measurable, found.residuals.sum(axis=2), np.nan))
    channels = pairing.leave_squares(found.channels)
    residuals = pairing.leave_squares(found.residuals)
    covariances = frame.squared(found.covariances)
    directions = pairing.mix.leave(curves.directions)
    warped = comparison.references is not None
    return {
        key: Variance(
            across=across[group, :segments],
            channels=channels[group],
            timing=found.timing[group] if warped else 0 * found.timing[group],
            phase=found.phase[group],
            count=int(comparison.groups.sizes[group]),
            nodes=pairing.nodes[group],
            names=data.channels,
            units=data.units,
            backend=comparison.aligner.backend,
            warped=warped,
            residuals=Residuals(
                directions=directions[group, :segments],
                variances=residuals[group, :segments],
                covariances=dict(zip(planes, covariances[group, :, :segments], strict=True)),
            ),
        )
        for group, key in enumerate(pairing.keys)
    }
