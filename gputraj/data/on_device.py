"""Trajectories that users hold in CuPy arrays. They stay on the GPU; the host gets their bounds, and rows on demand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from gputraj.data.bounds import Bounds
from gputraj.data.channels import default_channels
from gputraj.data.conversion import Gathered, gather_on_device
from gputraj.data.trajectories import Trajectories, offsets_of

_BLOCK_VALUES = 2**24
_LEAST_NORMAL_BITS = 0x00800000  # of a float32


def _holds_subnormals(values: Any) -> bool:
    """CuPy's kernels read a float32 under 1.2e-38 as 0, where NumPy's do not."""
    if values.dtype != np.float32:
        return False
    unsigned = values.view(np.uint32) & 0x7FFFFFFF
    return bool(((unsigned > 0) & (unsigned < _LEAST_NORMAL_BITS)).any().get())


class OnDevice(Trajectories):
    """As with an archive, `take` reads nothing, and `points` and `pieces` bring samples to the host.

    The CPU can take over from a GPU that is full or wrong, but a GPU that crashes takes these samples with it.
    """

    on_device = True

    def __init__(
        self, source: Any, starts: np.ndarray, lengths: np.ndarray, bounds: Bounds, channels: tuple[str, ...]
    ) -> None:
        """`source` is a (samples, channels) CuPy array of floats."""
        self._source = source
        self._starts = starts
        self.lengths = lengths
        self.bounds = bounds
        self.channels = channels
        self.units = ("",) * len(channels)

    @staticmethod
    def of(given: Any) -> OnDevice | None:
        """None for any other form of data, and for arrays that have to be copied to the host after all."""
        try:
            gathered = gather_on_device(given)
            return None if gathered is None else OnDevice.surveyed(gathered)
        except MemoryError:  # CuPy's own is one
            return None

    @staticmethod
    def surveyed(gathered: Gathered) -> OnDevice | None:
        import cupy

        runs = gathered.runs
        source = cupy.ascontiguousarray(runs[0] if len(runs) == 1 else cupy.concatenate(runs), gathered.dtype)
        count = len(gathered.lengths)
        width = source.shape[1]
        bounds = Bounds(low=np.empty((count, width)), high=np.empty((count, width)), gap=np.empty(count))
        starts = offsets_of(gathered.lengths)[:-1]
        data = OnDevice(source, starts, gathered.lengths, bounds, gathered.channels or default_channels(width))
        for rows, block in data._side_by_side():
            if _holds_subnormals(block):
                return None
            bounds.low[rows] = block.min(axis=1).get()
            bounds.high[rows] = block.max(axis=1).get()
            bounds.gap[rows] = cupy.abs(block[:, -1].astype(np.float64) - block[:, 0]).max(axis=1).get()
        finite = np.isfinite(bounds.low) & np.isfinite(bounds.high)  # both take on any NaN
        if not finite.all():
            raise data._not_finite(int(finite.all(axis=1).argmin()))
        return data

    def _side_by_side(self) -> Iterator[tuple[slice | np.ndarray, Any]]:
        """Some rows, and their (rows, samples, channels) values. The shorter ones repeat their last sample."""
        import cupy

        width = len(self.channels)
        if self.lengths.min() == self.lengths.max():
            whole = self._source.reshape(len(self), -1, width)
            step = max(_BLOCK_VALUES // whole[0].size, 1)
            for first in range(0, len(self), step):
                yield slice(first, first + step), whole[first : first + step]
            return
        octaves = np.frexp(self.lengths)[1]
        for octave in np.unique(octaves):
            for rows in self.blocks(_BLOCK_VALUES // width, np.flatnonzero(octaves == octave)):
                lasts = self.lengths[rows, None] - 1
                within = cupy.minimum(cupy.arange(int(lasts.max()) + 1), cupy.asarray(lasts))
                yield rows, self._source[cupy.asarray(self._starts[rows, None]) + within]

    def device_points(self) -> Any:
        import cupy

        offsets = offsets_of(self.lengths)
        shifts = self._starts - offsets[:-1]
        if (shifts == shifts[0]).all():
            return self._source[int(shifts[0]) : int(shifts[0] + offsets[-1])]
        places = cupy.arange(int(offsets[-1]))
        rows = cupy.searchsorted(cupy.asarray(offsets[1:]), places, side="right")
        return self._source[places + cupy.asarray(shifts)[rows]]

    @property
    def dtype(self) -> np.dtype:
        return self._source.dtype

    @property
    def points(self) -> np.ndarray:
        points = self.device_points().get() if len(self) else np.empty((0, len(self.channels)), self.dtype)
        points.setflags(write=False)
        return points

    def _samples(self, row: int) -> np.ndarray:
        return self.take(np.array([row])).points

    def take(self, rows: np.ndarray) -> OnDevice:
        return OnDevice(self._source, self._starts[rows], self.lengths[rows], self.bounds.take(rows), self.channels)

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        offsets = offsets_of(self.lengths)
        for rows in self.blocks(_BLOCK_VALUES // len(self.channels)):
            if len(rows):
                yield int(offsets[rows[0]]), self.take(rows).points

    def load(self) -> Trajectories:
        return self.load_samples()

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets only these rows, and may have no GPU."""
        return Trajectories.from_points, (self.points, self.lengths, self.channels, self.units, self.bounds)
