"""The distance that parts real repetitions from chance matches.

Chance matches get more frequent as the distance grows, with no break. Real repetitions form a group, and few matches
follow it closely. All distances here are relative: standing still in the example's mean pose has 1.
scripts/search_experiments.py measures what the constants achieve.
"""

import numpy as np

SURE = 0.2
"""Up to this distance a match is a hit, whatever the others are like."""
UNLIKE = 0.8
"""From this distance on, all matches are equally bad, and it does not matter how many there are."""
_LEAST_BREAK = 1.25  # the ratio of the distances on its two sides
_PER_STRAGGLER = 10  # one match may lie within a break for every so many below it
_CLEAR_STEP = 1.1  # the ratio of two neighbouring distances that belong to different groups
_LEAST_EVIDENCE = 0.5  # so a lone hit needs the next match to be 1.65 times as distant

# A simple example fits smooth noise loosely almost anywhere, and those matches form a group too. Such a group:
_LOOSE_COUNT = 5  # has at least so many matches;
_LOOSE_MEDIAN = 0.35  # has a median over this;
_LOOSE_COVER = (0.4, 0.8)  # and covers this share of the time: much, but less than cycles that follow each other.


def threshold_for(relative: np.ndarray, covered: np.ndarray) -> float:
    """A distance in the clearest break, or `SURE` if there is none.

    `relative` are the sorted distances of matches that do not overlap, and `covered` their shares of all the samples.
    """
    distances = np.append(np.clip(relative, SURE, UNLIKE), UNLIKE)
    # The following have an entry for each group: the best match, the best two, and so on.
    counts = np.arange(1, len(distances))
    ends = np.minimum(counts + counts // _PER_STRAGGLER, len(relative))
    widths = np.log(distances[ends] / distances[:-1])
    cover = np.cumsum(covered)
    is_patchy = (cover > _LOOSE_COVER[0]) & (cover < _LOOSE_COVER[1])
    is_loose = (counts >= _LOOSE_COUNT) & (distances[counts // 2] > _LOOSE_MEDIAN) & is_patchy
    evidence = np.where((widths >= np.log(_LEAST_BREAK)) & ~is_loose, counts * widths, 0)
    if evidence.max(initial=0) < _LEAST_EVIDENCE:
        return SURE
    last = int(evidence.argmax())
    return _within_break(distances[last : ends[last] + 1])


def _within_break(distances: np.ndarray) -> float:
    """From the group's last distance, the stragglers', and the first beyond the break.

    A straggler is a hit if it is nearer to the group than to `UNLIKE`, and is not just the first of another group.
    """
    steps = distances[1:] / distances[:-1]
    is_near = distances[:-1] <= (distances[0] + UNLIKE) / 2
    clear = np.flatnonzero(is_near & (steps >= _CLEAR_STEP))
    last = clear[-1] if len(clear) else steps.argmax()
    return float(distances[last : last + 2].mean())
