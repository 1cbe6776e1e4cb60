"""The variance about a mean."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.alignment.warping import Warping
from gputraj.backends.engine import Engine
from gputraj.data.groups import Groups, group_labels, require_closed
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_curves, as_data, member_weights
from gputraj.statistics.moments import Comparison, moments

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Variance:
    """Three measures of the spread about a mean. All are variances, over n - 1: bands show their roots.

    Attributes
    ----------
    across
        `(segments,)`, in squared units: at right angles to the mean. A closed curve has as many segments as
        nodes, an open one a segment less. NaN with one channel, and if all nodes coincide.
    channels
        `(nodes, channels)`, in squared units: of each channel after alignment.
    timing
        `(nodes,)`: of the phase, from 0 to 1, at which the trajectories pass each node.
    phase
        `(nodes,)`: the mean of that phase.
    count
        The number of trajectories. With fewer than two, all variances are NaN.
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

    def typical(self) -> dict[str, float]:
        """The root of each measure's mean along the curve; `channels` is summed over the channels first."""
        measures = {"across": self.across, "channels": self.channels.sum(axis=1), "timing": self.timing}
        return {name: float(np.sqrt(np.nanmean(v))) if np.isfinite(v).any() else np.nan for name, v in measures.items()}

    def __repr__(self) -> str:
        across, aligned, timing = self.typical().values()
        unit = f" {self.units[0]}".rstrip()
        return (
            f"<Variance of {self.count:,} trajectories: SD {across:.3g}{unit} across the mean, "
            f"{aligned:.3g}{unit} after alignment, {timing:.1%} in timing>"
        )

    def by_node(self) -> np.ndarray:
        """The values of `to_frame`."""
        return np.column_stack(
            [self.phase, np.append(self.across, np.nan)[: len(self.timing)], self.timing, self.channels]
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each node; `across_variance` is that of the segment which starts there."""
        import pandas as pd

        names = ["phase", "across_variance", "timing_variance", *(f"aligned_variance_{name}" for name in self.names)]
        return pd.DataFrame(self.by_node(), columns=names).rename_axis("node")

    def plot(self, ax: Any = None, channels: Any = None, **style: Any) -> Any:
        """Draw the mean with one SD: `across` in a plane, or one channel's aligned spread in time. Returns the axes."""
        from gputraj import plotting

        view, ax = plotting.View.of(self.nodes, self.names, self.units, channels).timed(self.phase), plotting.axes(ax)
        line = view.curve(ax, self.nodes, len(self.across) == len(self.nodes), **style)
        view.band(ax, self.nodes, self.across, self.channels, line.get_color())
        return ax


def compare(
    data: Trajectories,
    means: Mapping[Any, Any],
    by: Any,
    *,
    closed: bool | None = None,
    band: float | None = None,
    itakura: float | None = None,
    weights: Any = None,
    balance: Any = None,
    **options: Any,
) -> tuple[Comparison, list[Any], np.ndarray]:
    """Match each group with its mean, under the mean's own band by default. Also gives the keys and the nodes."""
    labels, keys, _ = group_labels(data, by)
    if missing := [key for key in keys if key not in means]:
        raise ValueError(f"there is no mean for group {missing[0]!r}")
    settings = getattr(means[keys[0]], "settings", None)
    if band is None and itakura is None and settings:
        band, itakura = settings.band, settings.itakura
    closed = getattr(settings, "closed", False) if closed is None else bool(closed)
    engine, curves = Engine.split(options)[0], as_curves([means[key] for key in keys], data, "the mean")
    if np.ptp(curves.lengths):
        raise ValueError("all groups' means must have the same number of nodes")
    groups = Groups.of(labels, member_weights(data, weights, balance, labels), keys)
    if closed:
        require_closed(data, groups)
    nodes = curves.points.reshape(len(keys), -1, len(data.channels))
    return (
        Comparison.of(engine.aligner(data, nodes.shape[1], [curves]), groups, nodes, closed, Warping(band, itakura)),
        keys,
        nodes,
    )


def variance_by(data: Any, means: Mapping[Any, Any], by: Any, **options: Any) -> dict[Any, Variance]:
    """`variance` for each group of `average_by`, in one pass."""
    data = as_data(data)
    comparison, keys, nodes = compare(data, means, by, **options)
    found, aligner = moments(comparison), comparison.aligner
    across, channels = aligner.frame.squared(found.across), aligner.frame.squared(found.channels)
    sizes, about = comparison.groups.sizes.tolist(), (data.channels, data.units, aligner.backend)
    return {
        key: Variance(across[k], channels[k], found.timing[k], found.phase[k], sizes[k], nodes[k], *about)
        for k, key in enumerate(keys)
    }


def variance(data: Any, mean: Any, **options: Any) -> Variance:
    """The spread of trajectories about a mean, each matched with it by plain DTW.

    Parameters
    ----------
    mean
        A `Mean`, or a `(nodes, channels)` array.
    closed, band, itakura
        As in `average`; by default the `Mean`'s own.
    weights, balance, backend, dtype, n_jobs, memory_limit
        As in `average`.
    """
    return variance_by(data, {None: mean}, None, **options)[None]
