"""Users' data and curves in the forms that the algorithms take."""

import os
from typing import Any

import numpy as np

from gputraj.data.conversion import as_single
from gputraj.data.groups import group_labels
from gputraj.data.matching import in_order_of, require_same_channels
from gputraj.data.on_device import OnDevice
from gputraj.data.trajectories import Trajectories, as_trajectories
from gputraj.support import checks


def as_data(data: Any) -> Trajectories:
    """Arrays, `Trajectories`, or the path of an archive."""
    if isinstance(data, str | os.PathLike):
        from gputraj.io.archive.reader import open_archive

        data = open_archive(data)
    return OnDevice.of(data) or as_trajectories(data)


def _nodes_like(curve: Any, data: Trajectories, name: str) -> np.ndarray:
    """A curve's nodes, with their channels in the order of the data's."""
    if hasattr(curve, "nodes") and hasattr(curve, "units"):  # a Mean
        mean = in_order_of(Trajectories([curve.nodes], channels=curve.channels, units=curve.units), data.channels)
        require_same_channels(data, mean)
        return mean[0]
    return as_single(getattr(curve, "nodes", curve), name).in_order_of(data.channels)


def as_curves(curves: Any, data: Trajectories, name: str) -> Trajectories:
    """Means, arrays of nodes or `Trajectories`, checked against the data that they will meet."""
    if isinstance(curves, Trajectories):
        curves = in_order_of(curves, data.channels)
        require_same_channels(data, curves)
    arrays = [_nodes_like(curve, data, name) for curve in curves]
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError(f"{name} has a value that is not finite")
    checked = Trajectories([array.astype(np.float64) for array in arrays], layout="samples_first")
    require_same_channels(data, checked)
    return checked


def member_weights(data: Trajectories, weights: Any, balance: Any = None, labels: Any = 0) -> np.ndarray:
    """Weights from numbers or a column's name. With `balance`, each of its values gets one share of a group."""
    values = checks.weights_for(len(data), data.column(weights) if isinstance(weights, str) else weights)
    if balance is None:
        return values
    balanced = group_labels(data, balance)[0]
    _, shares = np.unique(balanced + labels * len(data), return_inverse=True)
    totals = np.bincount(shares, values)
    return values / np.where(totals > 0, totals, 1)[shares]
