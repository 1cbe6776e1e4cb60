"""Distances between points: which pairs of markers move as one."""

import numpy as np

_MOST_STRETCH = 0.06  # the SD of a link's length within a trajectory, as a share of that length
_RIGID_STRETCH = 0.02
_STRETCH_COST = 10  # so a link that stretches by 1 mm counts as 10 mm longer
_NEIGHBOURS = 2


def link_lengths(positions: np.ndarray, links: np.ndarray) -> np.ndarray:
    """(frames, links), from (frames, points, 3) positions and (links, 2) numbers of points."""
    return np.linalg.norm(positions[:, links[:, 0]] - positions[:, links[:, 1]], axis=2)


def steady_links(trajectories: list[np.ndarray]) -> np.ndarray:
    """(links, 2): pairs of nearby points whose distance hardly changes in any (frames, points, 3) trajectory.

    They are the shortest and steadiest that join up the body, and each point's nearest on its own rigid segment.
    People may differ in size, since only the change within a trajectory counts.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import pdist, squareform

    means = []
    variances = []
    for positions in trajectories:
        distances = np.array([pdist(frame) for frame in positions])
        means.append(distances.mean(axis=0))
        variances.append(distances.var(axis=0))
    lengths = squareform(np.mean(means, axis=0))
    stretches = squareform(np.sqrt(np.mean(variances, axis=0)))
    is_steady = stretches < _MOST_STRETCH * lengths
    costs = np.where(is_steady, lengths + _STRETCH_COST * stretches, 0)  # 0 means no link
    linked = minimum_spanning_tree(costs).toarray() > 0

    for point, neighbours in enumerate(np.argsort(np.where(is_steady, costs, np.inf), axis=1)[:, :_NEIGHBOURS]):
        linked[point, neighbours] |= stretches[point, neighbours] < _RIGID_STRETCH * lengths[point, neighbours]
    return np.argwhere(np.triu(linked | linked.T))
