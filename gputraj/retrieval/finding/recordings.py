"""The recordings of a search: their stretches between gaps, and the sections in which those are read."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gputraj.data.channels import default_channels
from gputraj.data.conversion import as_single, gather
from gputraj.data.conversion.frames import is_frame
from gputraj.data.recording import runs_of
from gputraj.data.trajectories import Trajectories, offsets_of, ranges
from gputraj.io.archive.reader import Archive
from gputraj.io.inputs import as_data

if TYPE_CHECKING:
    import pandas as pd


class Stretches(NamedTuple):
    """Runs of samples with no gap, in the order in which they are quickest to read."""

    rows: np.ndarray  # the trajectory
    firsts: np.ndarray  # the first sample in it
    lengths: np.ndarray


class Pieces(NamedTuple):
    """Parts of stretches. Positions count from the start of the stretch.

    A piece answers for the matches that end from `start` up to `stop`. To find them it reads more on both sides.
    """

    stretch: np.ndarray
    row: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    read_start: np.ndarray
    read_stop: np.ndarray


class Section(NamedTuple):
    """One task's share of the recordings. That of an archive travels without its samples."""

    pieces: Pieces
    source: Archive | list[np.ndarray]

    def read(self) -> np.ndarray:
        """The pieces' samples, end to end."""
        if isinstance(self.source, Archive):
            return self.source.points
        return self.source[0] if len(self.source) == 1 else np.concatenate(self.source)


@dataclass(frozen=True, eq=False)
class Recordings:
    source: Trajectories | list[np.ndarray]  # arrays may have gaps
    stretches: Stretches
    channels: tuple[str, ...]
    units: tuple[str, ...]
    meta: pd.DataFrame

    @staticmethod
    def of(data: Any, example_shape: tuple[int, ...] = ()) -> Recordings:
        """Any form of data; or one recording, if it is shaped as the example is."""
        if isinstance(data, Trajectories | str | os.PathLike):
            data = as_data(data)
            rows = data.reading_order()
            stretches = Stretches(rows, np.zeros(len(rows), np.int64), data.lengths[rows])
            return Recordings(data, stretches, data.channels, data.units, data.meta)
        given = gather([data] if _is_one_recording(data, example_shape) else data)
        arrays = given.runs
        if len(arrays) < len(given.lengths):
            arrays = np.split(arrays[0], np.cumsum(given.lengths)[:-1])
        width = arrays[0].shape[1]
        return Recordings.of_arrays(
            arrays, given.channels or default_channels(width), (given.units,) * width, given.meta
        )

    @staticmethod
    def of_arrays(arrays: list[np.ndarray], channels: tuple[str, ...], units: tuple[str, ...], meta: Any) -> Recordings:
        import pandas as pd

        table = pd.DataFrame(meta, index=pd.RangeIndex(len(arrays)))
        return Recordings(arrays, _between_gaps(arrays), channels, units, table)

    def excerpt(self, row: int, start: int, stop: int) -> np.ndarray:
        if isinstance(self.source, Archive):
            return self.source.excerpts(np.array([row]), np.array([start]), np.array([stop - start])).points
        return self.source[row][start:stop]

    def sections(self, size: int, before: int, after: int) -> list[Section]:
        """Each answers for up to `size` samples. Long stretches are cut at multiples of it; short ones share one."""
        stretches = self.stretches
        counts = -(-stretches.lengths // size)
        stretch = np.repeat(np.arange(len(counts)), counts)
        start = ranges(np.zeros_like(counts), counts) * size
        length = stretches.lengths[stretch]
        stop = np.minimum(start + size, length)
        read_start = np.maximum(start - before, 0)
        read_stop = np.minimum(stop + after, length)
        pieces = Pieces(stretch, stretches.rows[stretch], start, stop, read_start, read_stop)
        offsets = offsets_of(stop - start)
        cuts = [0]
        while cuts[-1] < len(stretch):
            cuts.append(int(np.searchsorted(offsets, offsets[cuts[-1]] + size, "right")) - 1)
        return [self._section(Pieces(*(field[a:b] for field in pieces))) for a, b in pairwise(cuts)]

    def _section(self, pieces: Pieces) -> Section:
        starts = self.stretches.firsts[pieces.stretch] + pieces.read_start
        lengths = pieces.read_stop - pieces.read_start
        if isinstance(self.source, Archive):
            return Section(pieces, self.source.excerpts(pieces.row, starts, lengths))
        spans = zip(pieces.row.tolist(), starts.tolist(), (starts + lengths).tolist(), strict=True)
        return Section(pieces, [self.excerpt(*span) for span in spans])


def _is_one_recording(data: Any, example_shape: tuple[int, ...]) -> bool:
    if is_frame(data):
        try:
            as_single(data, "the data")
        except ValueError:  # it holds several; any other fault is named when it is read as such
            return False
        return True
    if isinstance(data, list | tuple):
        return bool(data) and np.isscalar(data[0])
    shape = tuple(getattr(data, "shape", ()))
    if len(shape) == 1:
        return data.dtype.kind != "O"
    # Rows of a 2-D array are series only for an example of one channel.
    if len(shape) == 2:
        return shape[1] == 1 or example_shape[1:] not in ((), (1,))
    return len(shape) == 3 and shape[1:] == example_shape[1:]


def _between_gaps(arrays: list[np.ndarray]) -> Stretches:
    found = []
    for row, array in enumerate(arrays):
        with np.errstate(all="ignore"):
            is_whole = np.isfinite(array.sum())
        spans = [[0, len(array)]] if is_whole else runs_of(np.isfinite(array).all(axis=1)).tolist()
        found += [(row, start, stop - start) for start, stop in spans]
    if not found:
        raise ValueError("every sample of the data has a channel missing; leave out the channels that are never seen")
    return Stretches(*np.array(found, np.int64).T)
