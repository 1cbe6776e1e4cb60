"""Reading the example of a search, prepared as the recordings are."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

from gputraj.data.trajectories import Trajectories
from gputraj.io.saved import is_record, read_record
from gputraj.io.sources import find_sources
from gputraj.preparation.reading import Reader
from gputraj.preparation.rotations import Agreement
from gputraj.retrieval.finding.examples import Example, clip_of, examples_of


def _stretches(reader: Reader, path: str, is_whole: bool) -> Trajectories:
    sources = find_sources(path)
    if len(sources) > 1:
        raise ValueError(f"it must be one file, not {len(sources)}")
    how = replace(reader.how, cut=None, split=not is_whole, duration=None, mirror=None, events_from=None)
    read = reader._replace(how=how, event_tables=None).read(sources[0], None)
    if read.faults:
        raise ValueError(read.faults[0].reason)
    cycles = read.sides[0].finished(how, Agreement({}))
    if not len(cycles.lengths) or (is_whole and cycles.dropped):
        gap = cycles.dropped[0].reason.partition(";")[0]
        raise ValueError(f"{gap}; take other markers, or a stretch in which all are seen")
    stretches = Trajectories.from_points(cycles.points, cycles.lengths, cycles.channels, cycles.units)
    stretches.meta = {"file": path, "start": cycles.spans.ends[:, 0], "rate": cycles.rate or 0.0}
    return stretches


def _saved_mean(path: str) -> Example:
    """Only its curve is needed, so its parts are opened as plain records."""
    saved = read_record(path, defaultdict(lambda: partial(SimpleNamespace, length=None, duration=None)))
    if not (hasattr(saved, "nodes") and hasattr(saved, "units")):
        raise ValueError("it holds a norm or a model, and must be a mean or a recording")
    return examples_of(saved)[None]


def read_example(reader: Reader, path: str, between: tuple[float, float] | None) -> Example:
    """A saved mean, a whole recording, or its stretch between two times in seconds."""
    try:
        if is_record(path):
            if between is not None:
                raise ValueError("it is a mean, which is sought whole, so a start and an end would have no effect")
            return _saved_mean(path)
        stretches = _stretches(reader, path, is_whole=between is None)
        if between is not None:
            return clip_of(stretches, between)
        if len(stretches) > 1:
            raise ValueError(f"it holds {len(stretches)} trajectories, and must hold one")
        return examples_of(stretches)[None]
    except ValueError as error:
        raise ValueError(f"the example {path}: {error}") from None
