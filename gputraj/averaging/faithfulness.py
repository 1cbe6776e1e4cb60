"""What a mean has that its trajectories have not."""

from typing import NamedTuple

import numpy as np

from gputraj.averaging.mean import Mean
from gputraj.data.curves import path_length, travels, turning
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories

_MEASURED_MEMBERS = 5000


class Usual(NamedTuple):
    """What one group's trajectories are like. The last three have an entry for each channel."""

    lengths: np.ndarray  # of each path in a sample
    extent: float  # the median diagonal of the box about a trajectory
    travel: np.ndarray  # the mean of all its rises and falls
    lowest: np.ndarray  # the mean of the trajectories' own least values
    highest: np.ndarray

    def beside(self, mean: Mean) -> dict[str, float]:
        """The columns of a sweep that compare a mean with these."""
        nodes = mean.nodes
        angle, reversals = turning(nodes, mean.closed)
        moving = self.travel > 0
        travel = np.abs(np.diff(nodes, axis=0)).sum(axis=0)
        beyond = np.maximum(nodes.max(axis=0) - self.highest, self.lowest - nodes.min(axis=0))
        return {
            "length_ratio": path_length(nodes) / (np.median(self.lengths) or np.nan),
            "turning_angle": np.degrees(angle),
            "reversals": reversals,
            "range_kept": np.linalg.norm(np.ptp(nodes, axis=0)) / (self.extent or np.nan),
            "travel_ratio": max(travel[moving] / self.travel[moving], default=np.nan),
            "overshoot": np.max(beyond[moving] / (self.highest - self.lowest)[moving], initial=0),
        }


def usual_in(data: Trajectories, groups: Groups) -> list[Usual]:
    sample = groups.thinned(_MEASURED_MEMBERS)
    lengths, by_channel = travels(data.take(sample.rows))
    bounds = data.bounds
    extents = np.linalg.norm(bounds.high[sample.rows] - bounds.low[sample.rows], axis=1)
    travel = sample.mean(by_channel)
    lowest = groups.mean(bounds.low[groups.rows])
    highest = groups.mean(bounds.high[groups.rows])
    return [
        Usual(lengths[own], float(np.median(extents[own])), travel[group], lowest[group], highest[group])
        for group, own in enumerate(sample.members())
    ]
