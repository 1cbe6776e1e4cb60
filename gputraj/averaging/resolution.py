"""How many nodes a mean needs in order to keep the trajectories' narrow peaks."""

import numpy as np

from gputraj.averaging.recipe import USUAL_NODES
from gputraj.data.curves import evenly
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories

_MOST_NODES = 3200
_GROUPS = 8
_MEMBERS = 5
_MOST_SAMPLES = 50_000  # a longer trajectory is judged by every so-manyth sample
_TOLERATED_LOSS = 0.03  # of the widest channel's range
_NOISE_SDS = 6


def _nodes_for(samples: np.ndarray) -> int:
    """The fewest, by doubling, at which no peak stands out far between two nodes. Noise is no peak."""
    samples = np.asarray(samples[:: len(samples) // _MOST_SAMPLES + 1], np.float64)
    nodes = USUAL_NODES
    if len(samples) <= nodes:
        return nodes
    # Third differences hold little of a movement. Their median size is 3 SDs of white noise.
    noise = np.median(np.abs(np.diff(samples, 3, axis=0)[:: len(samples) // 1000 + 1]), axis=0) / 3
    tolerated = _TOLERATED_LOSS * np.ptp(samples, axis=0).max() + _NOISE_SDS * noise
    while nodes < min(len(samples), _MOST_NODES):
        places = evenly(len(samples), nodes)
        before = samples[places[:-1]]
        after = samples[places[1:]]
        above = np.maximum.reduceat(samples, places[:-1]) - np.maximum(before, after)
        below = np.minimum(before, after) - np.minimum.reduceat(samples, places[:-1])
        if (np.maximum(above, below) <= tolerated).all():
            break
        nodes *= 2
    return nodes


def nodes_needed(data: Trajectories, groups: Groups) -> int:
    """What most members of a group need, in the most demanding of a few groups. Never more than their samples."""
    lengths = data.lengths[groups.rows]
    if np.median(lengths) < 1.5 * USUAL_NODES:
        return USUAL_NODES
    sample = groups.only(np.isin(np.arange(groups.count), evenly(groups.count, _GROUPS))).thinned(_MEMBERS)
    needs = np.array([_nodes_for(data.take(np.array([row])).points) for row in sample.rows])
    return int(min(sample.median(needs).max(), np.median(lengths)))
