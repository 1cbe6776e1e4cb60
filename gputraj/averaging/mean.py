"""A mean curve, as users get it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.alignment.templates import Registration
from gputraj.averaging.iteration import Fits
from gputraj.averaging.methods import METHODS
from gputraj.averaging.motion import motion_of
from gputraj.averaging.recipe import Recipe
from gputraj.averaging.scatter import Scatter
from gputraj.averaging.step import Job
from gputraj.data.forms import TrajectoriesLike
from gputraj.data.mixing import Channels, Mix
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data
from gputraj.io.saved import save_record
from gputraj.io.writers import write_motion
from gputraj.support.options import FilePath

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Mean:
    """A mean curve, as `average` gives it.

    Attributes
    ----------
    nodes
        `(nodes, channels)`: the points of the curve, in the data's units. Those of an "elastic" or "linear" mean are
        evenly spaced in time, from 0 to 100% of the duration.
    inertia
        The weighted sum of squared DTW distances to the nodes, over all trajectories, whatever the method. It counts
        the steering channels; if they mix units, each is taken over its typical range.
    history
        The method's own objective at the start of each iteration over all trajectories. For "elastic" that is how far
        the velocities fall short of a perfect match, from 0 to about 1. For "linear" it is the inertia alone.
    converged
        Whether the objective settled within `max_iter`.
    count
        The trajectories that have a weight above 0.
    settings
        The method and its options.
    backend
        "cpu" or "cuda"; "cpu+cuda" on a mixed cluster.
    channels, units
        Those of the data.
    duration
        The weighted mean of the trajectories' durations, in seconds; None unless they all have a rate.
    length
        The weighted mean of their numbers of samples.
    mix, registration, scatter
        What `variance`, `normalise` and `outliers` need in order to treat other data as this mean treated its own.

    Examples
    --------
    >>> import gputraj as gt
    >>> mean = gt.average(gt.rowing_strokes(10))
    >>> mean.method, mean.count, mean.nodes.shape
    ('elastic', 10, (100, 3))
    """

    nodes: np.ndarray
    inertia: float
    history: np.ndarray
    converged: bool
    count: int
    settings: Recipe
    backend: str
    channels: tuple[str, ...]
    units: tuple[str, ...]
    mix: Mix
    registration: Registration | None = None
    scatter: Scatter | None = None
    duration: float | None = None
    length: float | None = None

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def closed(self) -> bool:
        return self.settings.closed

    @property
    def align_on(self) -> tuple[str, ...]:
        """The channels that steered the warps."""
        return tuple(self.channels[column] for column in self.mix.steering)

    @property
    def timed(self) -> bool:
        """Whether the nodes are evenly spaced in time."""
        return not METHODS[self.method].matches

    def __repr__(self) -> str:
        state = "converged" if self.converged else "stopped"
        return (
            f"<Mean: {self.method} of {self.count:,} trajectories, {len(self.nodes)} nodes of {len(self.channels)} "
            f"channels; inertia {self.inertia:.6g}, {state} after {len(self.history)} iterations on {self.backend}>"
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each node, and a column for each channel."""
        import pandas as pd

        return pd.DataFrame(self.nodes, columns=list(self.channels)).rename_axis("node")

    def save(self, path: FilePath) -> None:
        """Write a file that `gputraj.restore` opens."""
        save_record(path, self)

    def export(self, path: FilePath, *, duration: float | None = None, overwrite: bool = False) -> None:
        """Write the mean as a motion file, with as many frames as it has nodes.

        Parameters
        ----------
        path
            A ".c3d" or ".mot" file holds all channels. A ".trc" file holds the markers, and warns of any others.
            C3D stores the other channels as analog ones. MOT has lengths in m and moments in Nm, as OpenSim expects,
            and lists its units in an extra header line, `columnUnits`. The other two keep the data's units.
        duration
            The seconds from the first frame to the last; by default the trajectories' mean duration.
        overwrite
            Replace the file if it exists.

        Examples
        --------
        >>> import gputraj as gt
        >>> gt.average(gt.rowing_strokes(10), nodes=101).export("stroke.c3d", duration=2)
        >>> gt.read("stroke.c3d").rate
        50.0
        """
        if missing := write_motion(path, motion_of(self, duration), overwrite):
            warnings.warn(f"{path} holds only markers, and so lacks {', '.join(missing)}", stacklevel=2)

    def plot(
        self, ax: Axes | None = None, channels: Channels = None, data: TrajectoriesLike | None = None, **style: Any
    ) -> Axes:
        """Draw the path in the plane of two channels (by default the widest), or one channel from 0 to 100%.

        A sample of `data` is drawn behind it. `style` goes to Matplotlib's `plot`. Returns the axes.
        """
        from gputraj import plotting

        view = plotting.View.of(self.nodes, self.channels, self.units, channels)
        if self.timed:
            view = view.timed()
        ax = plotting.axes(ax)
        if data is not None:
            view.sample(ax, as_data(data))
        view.curve(ax, self.nodes, self.closed, **{"label": self.method, **style})
        return ax


def means_of(fits: Fits, job: Job, data: Trajectories, mix: Mix) -> Iterator[Mean]:
    """Each group's mean by each plan, in the channels and units of the users' `data`."""
    frame = job.aligner.frame
    inertia = frame.squared(fits.inertia)
    objectives = frame.squared(fits.history).T
    curves = fits.layout.split(mix.leave(frame.leave(fits.nodes)))
    durations = job.groups.total(data.durations[job.groups.rows, None])[:, 0] / job.groups.mass
    lengths = job.groups.total(data.lengths[job.groups.rows, None])[:, 0] / job.groups.mass
    for reference, nodes in enumerate(curves):
        group, place = divmod(reference, len(fits.plans))
        plan = fits.plans[place]
        converged = bool(fits.converged[reference])
        history = objectives[reference] if plan.iterates else inertia[reference : reference + 1]
        if "history" in plan.learnt:
            earlier = plan.learnt["history"][group]
            history = np.append(frame.squared(earlier), history) if plan.method.matches else earlier
            converged &= bool(plan.learnt["converged"][group])
        registration = plan.registration
        yield Mean(
            nodes=nodes,
            inertia=float(inertia[reference]),
            history=history[~np.isnan(history)],
            converged=converged,
            count=int(job.groups.sizes[group]),
            settings=plan.recipe,
            backend=job.aligner.backend,
            channels=data.channels,
            units=data.units,
            mix=mix,
            registration=None if registration is None else registration.take(slice(group, group + 1)),
            duration=None if np.isnan(durations[group]) else float(durations[group]),
            length=float(lengths[group]),
        )
