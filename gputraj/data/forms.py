"""The forms in which public calls take data."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gputraj.data.trajectories import Trajectories
from gputraj.support.options import FilePath


class HasNodes(Protocol):
    """A mean."""

    @property
    def nodes(self) -> np.ndarray: ...


TrajectoriesLike: TypeAlias = Trajectories | Iterable[ArrayLike] | FilePath
"""`(samples, channels)` arrays, a 3-D array, DataFrames, xarrays, `Trajectories`, or an archive or its path."""
CurveLike: TypeAlias = HasNodes | ArrayLike
"""A `Mean`, or `(nodes, channels)` values."""
Grouping: TypeAlias = str | Sequence[str] | ArrayLike | None
"""A metadata column, several, or a label for each trajectory."""
Weights: TypeAlias = str | ArrayLike | None
"""A metadata column, or a weight for each trajectory."""
