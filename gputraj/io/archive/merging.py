"""Which of an archive's last parts an append takes into its own, so that many appends leave few parts."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gputraj.data.trajectories import Trajectories
from gputraj.io.archive.parts import Part
from gputraj.io.archive.tables import storable, stored_type

_SMALL_PART = 2**22  # bytes; it takes about as long to write as a part's own files do
_LARGE_APPEND = 2**25  # bytes; it becomes a part of its own
_LARGEST_MERGE = 2**28
_ROW_BYTES = 100  # of a trajectory's index and metadata, roughly


def _size(trajectories: int, values: int, dtype: np.dtype) -> int:
    return trajectories * _ROW_BYTES + values * dtype.itemsize


def _size_of(batch: Trajectories) -> int:
    return _size(len(batch), int(batch.lengths.sum()) * len(batch.channels), batch.dtype)


def look_ahead(batches: Iterator[Trajectories]) -> tuple[list[Trajectories], bool]:
    """The first batches, and whether those are all: only an append that is small is worth merging."""
    seen = []
    size = 0
    for batch in batches:
        seen.append(batch)
        size += _size_of(batch)
        if size > _LARGE_APPEND:
            return seen, False
    return seen, True


def _families(columns: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    """Each column with the family of its stored type. Within a family, values can share a column and lose nothing."""
    families = set()
    for name, stored in columns:
        if stored.lower().startswith(("text", "int", "uint", "float")):
            families.add((name, "numbers or text"))
        else:
            families.add((name, stored.replace("boolean", "bool")))
    return families


def parts_to_merge(parts: list[Part], batches: list[Trajectories], ingest: dict[str, Any] | None) -> list[Part]:
    """The last parts that are small, or under twice the size of all that follows them.

    So sizes fall by half or more from each part to the next, and a sample is rewritten only a few times.
    """
    size = sum(map(_size_of, batches))
    channels = len(batches[0].channels)
    columns = _families(
        (name, stored_type(column)) for batch in batches for name, column in storable(batch.meta).items()
    )
    merged: list[Part] = []
    for part in reversed(parts):
        own = _size(part.about["trajectories"], part.about["samples"] * channels, np.dtype(part.about["dtype"]))
        if own >= max(_SMALL_PART, 2 * size) or size + own > _LARGEST_MERGE:
            break
        columns |= _families(part.columns.items())
        if len(dict(columns)) < len(columns):
            break
        ingest = ingest or part.ingest
        if ingest and part.ingest and part.ingest["settings"] != ingest["settings"]:
            break
        merged.insert(0, part)
        size += own
    return merged
