"""When, in a cycle, events such as toe-off happen."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from gputraj.data.trajectories import Trajectories
from gputraj.support import checks
from gputraj.support.columns import PHASE_PREFIX

EventColumns: TypeAlias = str | Sequence[str] | None
"""Metadata columns that hold phases from 0 to 1. None stands for those that `load` stores."""
_WIDEST_SD = 0.2


def event_phases(data: Trajectories, events: EventColumns = None) -> pd.DataFrame:
    """A row for each trajectory, and a column of phases for each event, under a name fit for a legend."""
    stored = [name for name in data.meta if str(name).startswith(PHASE_PREFIX)]
    phases = {}
    for name in stored if events is None else checks.names(events):
        column = data.column(name)
        if column.dtype.kind in "iuf" and column.dropna().between(0, 1).all():
            phases[name.removeprefix(PHASE_PREFIX).replace("_", " ")] = column.to_numpy(float, na_value=np.nan)
        elif events is not None:
            raise ValueError(f"an event's column must hold phases from 0 to 1, and {name} does not")
    return pd.DataFrame(phases, index=pd.RangeIndex(len(data)))


def mean_phases(phases: pd.DataFrame, labels: np.ndarray, weights: np.ndarray | None = None) -> pd.DataFrame:
    """A row for each label. An event that falls now at the start of the cycle and now at its end has no mean."""
    weights = np.ones(len(phases)) if weights is None else weights
    mass = phases.notna().mul(weights, axis=0).groupby(labels).sum()
    means = phases.mul(weights, axis=0).groupby(labels).sum() / mass
    return means.mask(phases.groupby(labels).std() > _WIDEST_SD)


def on_mean_clock(phases: pd.DataFrame, warps: np.ndarray) -> pd.DataFrame:
    """Where each row's events lie once its warp has been undone."""
    if phases.columns.empty:
        return pd.DataFrame(index=range(len(phases)))
    clock = np.linspace(0, 1, warps.shape[1])
    moved = [np.interp(row, warp, clock) for row, warp in zip(phases.to_numpy(float), warps, strict=True)]
    return pd.DataFrame(np.array(moved), columns=phases.columns)
