"""Choosing among matches that overlap."""

import numpy as np

from gputraj.retrieval.finding.matches import Matches
from gputraj.support.compiled.jit import jit

MOST_SHARED = 0.25
"""A match may give up less than this share of its samples to better ones. Repetitions that follow each other with no
pause would otherwise shut each other out over a sample or two."""


@jit
def _settle(stretch: np.ndarray, start: np.ndarray, stop: np.ndarray, order: np.ndarray, longest: int) -> np.ndarray:
    """(matches, 2): the samples that each keeps when the best choose first; none if it is no hit."""
    kept = np.zeros((len(order), 2), np.int64)
    for match in order:
        first = start[match]
        last = stop[match]
        for step in (-1, 1):
            other = match + step
            while 0 <= other < len(order) and stretch[other] == stretch[match]:
                if abs(stop[other] - stop[match]) >= longest:
                    break
                if kept[other, 1] > 0 and step < 0:
                    first = max(first, kept[other, 1])
                elif kept[other, 1] > 0:
                    last = min(last, kept[other, 0])
                other += step
        if last - first > (1 - MOST_SHARED) * (stop[match] - start[match]):
            kept[match, 0] = first
            kept[match, 1] = last
    return kept


def apart(matches: Matches, rows: np.ndarray) -> tuple[Matches, Matches]:
    """The hits, best first: as they were matched, and without the samples that better ones have.

    `rows` gives each stretch's trajectory, which settles ties.
    """
    order = np.lexsort((rows[matches.stretch], matches.distance))
    longest = int((matches.stop - matches.start).max(initial=0))
    kept = _settle(matches.stretch, matches.start, matches.stop, order, longest)
    order = order[kept[order, 1] > 0]
    whole = matches.take(order)
    return whole, whole._replace(start=kept[order, 0], stop=kept[order, 1])
