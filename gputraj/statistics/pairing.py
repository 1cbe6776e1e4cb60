"""From users' data and means to a `Comparison`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gputraj.alignment.comparison import Comparison
from gputraj.alignment.warping import FREE, Warping
from gputraj.averaging.laying import lay_onto
from gputraj.averaging.mean import Mean
from gputraj.backends.engine import Engine
from gputraj.data.forms import CurveLike, Grouping, Weights
from gputraj.data.groups import Groups, group_labels, require_closed
from gputraj.data.mixing import Mix
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_curves, member_weights


class Pairing(NamedTuple):
    """Each group with its mean."""

    comparison: Comparison
    keys: list[Any]
    nodes: np.ndarray  # (groups, nodes, channels), as users gave them
    means: list[Mean]  # empty if the curves were plain arrays
    mix: Mix

    def leave(self, values: np.ndarray) -> np.ndarray:
        """Points in the aligner's frame, in the users' channels and units."""
        return self.mix.leave(self.comparison.aligner.frame.leave(values))

    def leave_squares(self, values: np.ndarray) -> np.ndarray:
        return self.mix.leave(self.comparison.aligner.frame.squared(values), 2)


def _alike(curves: list[CurveLike]) -> list[Mean]:
    """The curves that are means, all of which must align in one way."""
    means = [curve for curve in curves if isinstance(curve, Mean)]
    ways = {(mean.method if mean.timed else "by DTW", mean.mix.order, mean.mix.carried) for mean in means}
    if len(ways) > 1 or (len(means) < len(curves) and any(mean.timed for mean in means)):
        raise ValueError("all groups' means must be made by one method, and aligned on the same channels")
    if len({mean.mix for mean in means}) > 1:
        raise ValueError("these means weigh their units differently; make them in one call of average_by")
    return means


def _mix_for(data: Trajectories, mean: Mean) -> Mix:
    """The data may have the mean's channels in another order."""
    if set(data.channels) != set(mean.channels):
        return mean.mix
    return mean.mix.rearranged([mean.channels.index(name) for name in data.channels])


def pair_up(
    data: Trajectories,
    means: Mapping[Any, CurveLike],
    by: Grouping,
    engine: Engine,
    *,
    closed: bool | None = None,
    warping: Warping = FREE,
    weights: Weights = None,
    balance: Grouping = None,
) -> Pairing:
    """A `Mean` brings its own way to align, and its own limits and closure unless others are given."""
    labels, keys, _ = group_labels(data, by)
    for key in keys:
        if key not in means:
            raise ValueError(f"there is no mean for group {key!r}")
    chosen = [means[key] for key in keys]
    curves = as_curves(chosen, data, "the mean")
    if np.ptp(curves.lengths):
        raise ValueError("all groups' means must have the same number of nodes")
    made = _alike(chosen)
    if made and warping == FREE:
        warping = made[0].settings.warping
    elif made and made[0].timed and made[0].registration is None:
        raise ValueError("a linear mean warps nothing, so limits on a warp would have no effect")
    if closed is None:
        closed = bool(made) and made[0].closed
    groups = Groups.of(labels, member_weights(data, weights, balance, labels), keys)
    if closed:
        require_closed(data, groups)

    mix = _mix_for(data, made[0]) if made else Mix.of(data)
    nodes = curves.points.reshape(len(keys), -1, len(data.channels))
    aligner = engine.aligner(mix.view(data), nodes.shape[1], [mix.view(curves)], carried=mix.carried)
    comparison = lay_onto(aligner, groups, aligner.frame.enter(mix.enter(nodes)), made, bool(closed), warping)
    return Pairing(comparison, keys, nodes, made, mix)
