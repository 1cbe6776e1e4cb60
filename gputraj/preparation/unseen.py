"""Leaving the markers that a study hardly ever sees out of its default choice."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from gputraj.io.formats import read_file
from gputraj.io.sources import Source
from gputraj.preparation.outcome import GAP, TRIMMED
from gputraj.preparation.reading import Read, Reader
from gputraj.preparation.sight import seldom_seen

UNSEEN = "unseen"
"""In the record of an ingest: the markers that were left out so."""


def has_lost_to_gaps(read: Read) -> bool:
    return any(row.kind in (GAP, TRIMMED) for cycles in read.sides for row in cycles.dropped)


def unseen_in(reader: Reader, sources: list[Source]) -> list[str]:
    """By the first, the middle and the last file."""
    recordings = []
    for place in sorted({0, len(sources) // 2, len(sources) - 1}):
        with suppress(ValueError, OSError):  # named when its turn comes
            recordings.append(read_file(sources[place].path, reader.format, reader.hints))
    return seldom_seen(recordings)


def without_unseen(reader: Reader, record: dict[str, Any] | None) -> Reader:
    unseen = (record or {}).get(UNSEEN)
    if not unseen or reader.how.markers:
        return reader
    return reader._replace(how=replace(reader.how, exclude=(*reader.how.exclude, *unseen)))
