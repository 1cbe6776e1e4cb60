"""`find`, and the search behind it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gputraj.backends.engine import Engine
from gputraj.data.forms import TrajectoriesLike
from gputraj.data.mixing import Channels
from gputraj.retrieval.finding import bodies
from gputraj.retrieval.finding.bodies import Ignored, Up
from gputraj.retrieval.finding.examples import Example, ExamplesLike, clip_of, examples_of, first_frames, numbers_in
from gputraj.retrieval.finding.matches import Cutoff, Matches, find_matches
from gputraj.retrieval.finding.overlaps import apart
from gputraj.retrieval.finding.queries import USUAL_PACE, Settings, Sought, sought
from gputraj.retrieval.finding.recordings import Recordings, Stretches
from gputraj.retrieval.finding.threshold import UNLIKE, threshold_for
from gputraj.support import checks, columns
from gputraj.support.options import Backend, MemoryLimit, Precision

if TYPE_CHECKING:
    import pandas as pd


class Found(NamedTuple):
    """What the search for one example came to."""

    sought: Sought
    matches: Matches  # those that do not shut each other out, best first
    trimmed: Matches  # the same, without the samples that better ones have
    threshold: float  # a distance; infinite if only `top` was given
    hits: int  # so many of them are hits


class Search(NamedTuple):
    recordings: Recordings
    found: dict[Any, Found]  # by example
    backend: str

    def table(self, found: Found) -> pd.DataFrame:
        """One example's hits, without the metadata."""
        import pandas as pd

        hits = found.trimmed.take(np.arange(found.hits))
        whole = found.matches.take(np.arange(found.hits))
        stretches = self.recordings.stretches
        meta = self.recordings.meta
        rows = stretches.rows[hits.stretch]
        starts = stretches.firsts[hits.stretch] + hits.start
        lengths = hits.stop - hits.start
        table = {
            "trajectory": rows,
            "start": starts,
            "stop": starts + lengths,
            "distance": hits.distance,
            "relative": hits.distance / found.sought.still,
            "shared": whole.stop - whole.start - lengths,
        }
        rates = numbers_in(meta, "rate", np.nan)
        if not np.isnan(rates).all():
            table["time"] = (first_frames(meta)[rows] + starts) / rates[rows]
            table["duration"] = lengths / rates[rows]
        return pd.DataFrame(table)

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        is_one = list(self.found) == [None]
        tables = [self.table(found) for found in self.found.values()]
        hits = pd.concat(tables, ignore_index=True)
        if not is_one:
            names = pd.Series(list(self.found)).repeat([len(table) for table in tables])
            hits.insert(0, "example", names.reset_index(drop=True))
            hits = hits.sort_values("relative", kind="stable", ignore_index=True)
        meta = columns.apart(self.recordings.meta.iloc[hits["trajectory"]], hits)
        hits = hits.join(meta.reset_index(drop=True))
        thresholds = {name: found.threshold for name, found in self.found.items()}
        charges = {name: found.sought.charge for name, found in self.found.items()}
        hits.attrs["threshold"] = thresholds[None] if is_one else thresholds
        hits.attrs["charge"] = charges[None] if is_one else charges
        return hits


@dataclass(frozen=True)
class Wanted:
    """Which matches are hits."""

    top: int | None = None
    threshold: float | None = None
    shown: float = 0.0  # the relative distance up to which other matches are kept too, for a picture

    def __post_init__(self) -> None:
        if self.top is not None:
            checks.whole("top", self.top)
        if self.threshold is not None:
            checks.number("threshold", self.threshold)

    def cutoffs(self, each: Sought) -> list[Cutoff]:
        most = self.threshold
        if most is None:
            most = np.inf if self.top else UNLIKE * each.still
        return [Cutoff(query, self.shown * each.still, most, self.top) for query in each.queries]

    def among(self, parts: list[Matches], each: Sought, stretches: Stretches) -> Found:
        """`parts` are the matches of each of the example's queries."""
        matches = Matches.joined(parts)
        matches, trimmed = apart(matches.take(np.argsort(matches.stretch, kind="stable")), stretches.rows)
        threshold = np.inf if self.threshold is None else self.threshold
        if self.threshold is None and self.top is None:
            covered = (trimmed.stop - trimmed.start) / stretches.lengths.sum()
            threshold = each.still * threshold_for(matches.distance / each.still, covered)
        hits = np.count_nonzero(matches.distance[: self.top] <= threshold)
        kept = np.arange(max(hits, np.count_nonzero(matches.distance <= self.shown * each.still)))
        return Found(each, matches.take(kept), trimmed.take(kept), threshold, int(hits))


def search(
    recordings: Recordings, examples: Mapping[Any, Example], settings: Settings, wanted: Wanted, engine: Engine
) -> Search:
    prepared = {}
    for name, example in examples.items():
        try:
            prepared[name] = sought(example, recordings, settings, engine.dtype)
        except ValueError as error:
            raise error if name is None else ValueError(f"example {name}: {error}") from None
    cutoffs = [cutoff for each in prepared.values() for cutoff in wanted.cutoffs(each)]
    matches, backend = find_matches(recordings, cutoffs, engine)
    waiting = iter(matches)
    found = {
        name: wanted.among([next(waiting) for _ in each.queries], each, recordings.stretches)
        for name, each in prepared.items()
    }
    return Search(recordings, found, backend)


def find(
    data: TrajectoriesLike,
    example: ExamplesLike,
    top: int | None = None,
    *,
    threshold: float | None = None,
    between: tuple[float, float] | None = None,
    align_on: Channels = None,
    ignore: Ignored = None,
    up: Up | None = None,
    pace: float = USUAL_PACE,
    charge: float | None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> pd.DataFrame:
    """Every place in some recordings where an example occurs, by DTW with an open start and end.

    Parameters
    ----------
    data
        One recording or several, in any form, or an archive or its path. NaN in an array is a gap, which no hit
        crosses.
    example
        `(samples, channels)` values, a `Mean`, or what `load` gives for one file. A list, a dict or `Trajectories` of
        several are sought in one pass, each as if it were alone. If the example and the data both have a rate, the
        example is resampled to the data's. If both name their channels, the data may have more of them.
    top
        Give so many hits for each example, however distant they are.
    threshold
        The greatest distance of a hit. With neither this nor `top`, it is chosen from the distances that are found,
        and there may be no hit at all.
    between
        Take the example from this time to that, in seconds into its file.
    align_on
        The channels, or markers, that are compared; by default all of the example's. Channels in different units are
        weighed by each unit's range in the example.
    ignore
        For three or more markers on a body: any of "place", "heading" and "size". Each of them centres every frame,
        so that only the poses are compared.
    up
        The axis that points up, which ignoring the heading needs.
    pace
        A hit may be up to so many times quicker or slower than the example.
    charge
        As in `distances`. By default it is a tenth of the example's variance.
    backend, dtype, n_jobs, memory_limit
        As in `distances`.

    Returns
    -------
    pandas.DataFrame
        A row for each hit, best first. Its samples are `data[trajectory][start:stop]`, and no two hits of one example
        overlap. `distance` is the DTW distance from the example, with its charges. `relative` is that as a share of
        the distance of standing still in the example's mean pose. `shared` counts the samples at its ends that the
        match gave up to better hits; the distance includes them. Where there is a rate, `time` and `duration` are
        seconds into the file. The trajectory's metadata follows. With several examples, `example` names each hit's.
        `.attrs` holds the `threshold` and the `charge`.

    Notes
    -----
    A match is a stretch of a recording that is warped onto the whole example, which may have up to 20,000 samples.
    Matches become hits by these rules:

    1. For each sample, the cheapest match that ends there is taken, if its duration is within `pace`. Of those that end
       within half of the shortest duration of each other, the cheapest stands for all.
    2. The best match chooses its samples first. A worse one gives up the samples that are taken, and is dropped if they
       are a quarter of it or more.
    3. By default the threshold lies in the clearest break among the sorted relative distances: a rise of at least a
       quarter, below 0.8. With no such break, only matches up to 0.2 are hits.

    A `Mean` is sought at the usual duration of the cycles that made it. With `ignore`, travel, a jump's height and a
    turn count only as far as they show in the pose.

    Examples
    --------
    >>> import gputraj as gt
    >>> recording = [0, 0, 1, 3, 1, 0, 0, 0, 0, 1, 3, 3, 1, 0, 0, -2, 0]
    >>> gt.find(recording, [1, 3, 1])[["trajectory", "start", "stop"]]
       trajectory  start  stop
    0           0      2     5
    1           0      9    13
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    settings = Settings(charge, pace, align_on, bodies.checked(ignore, up), up)
    examples = examples_of(example) if between is None else {None: clip_of(example, between)}
    wanted = Wanted(top, threshold)
    recordings = Recordings.of(data, next(iter(examples.values())).shape)
    return search(recordings, examples, settings, wanted, engine).to_frame()
