"""Reading many files into cycles, several at once, going on past those that cannot be read."""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gputraj.data.recording import Bone, NotFound, Recording
from gputraj.data.units import METRES
from gputraj.io.event_tables import EventTables
from gputraj.io.formats import Hints, read_file
from gputraj.io.sources import Source
from gputraj.preparation.choosing import is_position
from gputraj.preparation.cycles import Cycles, cycles_of
from gputraj.preparation.likeness import Likeness
from gputraj.preparation.outcome import MISSING, UNREADABLE, Dropped
from gputraj.preparation.periods import Pattern
from gputraj.preparation.phases import sign_of_uncut
from gputraj.preparation.posture import Posture
from gputraj.preparation.settings import Preparation, Unsuitable
from gputraj.preparation.sides import Side, sides_of
from gputraj.preparation.spans import pattern_of
from gputraj.preparation.study import REMEMBERED_FILES, Pace, Study, pace_of
from gputraj.preparation.trial import Trial, trial_of
from gputraj.support import threads

_LOCKED = (".c3d", ".bvh", ".amc")  # are read mostly under the GIL, whatever their size
_TIMED_FILES = 3  # the first may have imports to wait for
_WORKER_SECONDS = 2.0  # of reading that a process must have to do, since it takes about one to start
_LEAST_FILE_SECONDS = 2e-3  # a quicker file is not worth sending to a process
_THREAD_BYTES = 2e5  # smaller files are mostly Python's work, which threads would only contend for
_AHEAD_VALUES = 2**22  # of the files that are held back, to judge the ones before them
_LEAST_AHEAD = 2


@dataclass(frozen=True)
class Read:
    """What one file gave."""

    sides: list[Cycles] = field(default_factory=list)
    faults: list[Dropped] = field(default_factory=list)  # why it, or a side of it, gave nothing
    meta: pd.DataFrame | None = None
    first_frame: int = 0
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    stated_units: frozenset[str] = frozenset()  # of length; "" for channels that have none that we know
    pace: Pace | None = None
    excluded: frozenset[str] = frozenset()  # the exclusions that took anything away
    bones: tuple[Bone, ...] = ()
    subframes: int = 1  # the cycles' samples in each of the file's frames
    uncut: str = ""  # as in `Trajectories`

    @property
    def size(self) -> int:
        return sum(cycles.points.size for cycles in self.sides)


def _cause(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except (OSError, ValueError):  # its reader names the fault
        return 0


def _stated_units(recording: Recording, sides: list[Side]) -> frozenset[str]:
    used = {owner for side in sides for owner in side.track.owners}
    signals = [signal for signal in recording.signals if signal.name in used]
    lengths = [signal.unit for signal in signals if is_position(signal) or signal.unit in METRES or not signal.unit]
    return frozenset(unit if unit in METRES else "" for unit in lengths)


class Reader(NamedTuple):
    """All that a worker needs to turn a file into cycles."""

    format: str | None
    hints: Hints
    how: Preparation
    event_tables: EventTables | None = None

    @property
    def judges_by_study(self) -> bool:
        return bool(self.how.cut) and not self.how.duration

    def _trial(self, source: Source) -> Trial:
        recording = read_file(source.path, self.format, self.hints)
        listed = self.event_tables.of(source.path) if self.event_tables else None
        return trial_of(recording, self.how, source.meta, listed)

    def posture(self, source: Source) -> Posture:
        return Posture(self._trial(source).recording, self.how)

    def companions(self, path: Path) -> bytes:
        """What else decides a file's trajectories: its skeleton, and its events in a table."""
        content = b""
        with suppress(ValueError, OSError):  # reading it names the fault
            if self.event_tables:
                content += repr(self.event_tables.of(path)).encode()
            if (self.format or path.suffix.lower()[1:]) == "amc":
                from gputraj.io.formats.amc import skeleton_file

                content += skeleton_file(path).read_bytes()
        return content

    def pattern(self, sources: list[Source]) -> Pattern:
        """The first file that repeats itself sets the phase for all."""
        faults = []
        for source in sources:
            try:
                trial = self._trial(source)
                return pattern_of(trial.recording, trial.how)
            except (ValueError, OSError) as error:
                faults.append(f"{source.path}: {_cause(error)}")
        raise ValueError(faults[0])

    def read(self, source: Source, pattern: Pattern | Likeness | None) -> Read:
        try:
            trial = self._trial(source)
            recording = trial.recording
            sides, lacks = sides_of(recording, trial.how)
            cycles = [cycles_of(trial, side, pattern) for side in sides]
        except Unsuitable as error:
            raise Unsuitable(f"{source.path}: {error}") from None
        except NotFound as error:
            return Read(faults=[Dropped(kind=MISSING, reason=str(error))])
        except (ValueError, OSError) as error:
            return Read(faults=[Dropped(kind=UNREADABLE, reason=_cause(error))])
        is_cut_chosen = self.how.cut or self.how.split or self.how.whole
        return Read(
            sides=cycles,
            faults=lacks,
            meta=recording.meta,
            first_frame=recording.first_frame,
            notes=recording.notes,
            roles=recording.roles,
            stated_units=_stated_units(recording, sides) if self.how.file_unit else frozenset(),
            excluded=trial.excluded,
            subframes=trial.subframes,
            uncut="" if is_cut_chosen else sign_of_uncut(recording),
            pace=pace_of(cycles) if self.judges_by_study else None,
            # Centring takes each joint to the origin, so nothing is left of the skeleton.
            bones=() if self.how.centre or self.how.scale else recording.bones,
        )

    def read_all(self, sources: list[Source], pattern: Pattern | Likeness | None, jobs: int) -> Iterator[Read]:
        """In order. The first files are timed, to see whether the others are worth starting processes for."""
        read = partial(self.read, pattern=pattern)
        if jobs == 1:
            yield from map(read, sources)
            return
        sizes = [_size_of(source.path) for source in sources]
        locked = sum(size for (path, _), size in zip(sources, sizes, strict=True) if path.suffix.lower() in _LOCKED)
        if sum(sizes) - locked > _THREAD_BYTES * len(sources):
            yield from threads.stream(read, sources, min(jobs, 4))
            return
        rates = []
        for source, size in zip(sources[:_TIMED_FILES], sizes, strict=False):
            started = time.perf_counter()
            result = read(source)
            rates.append((time.perf_counter() - started) / max(size, 1))
            yield result
        rest = sources[_TIMED_FILES:]
        seconds = min(rates) * sum(sizes[_TIMED_FILES:])
        workers = min(jobs, len(rest), int(seconds / _WORKER_SECONDS))
        if workers > 1 and seconds > _LEAST_FILE_SECONDS * len(rest) and not multiprocessing.current_process().daemon:
            yield from _in_processes(read, rest, workers)
        else:
            yield from map(read, rest)


def _in_processes(read: Callable[[Source], Read], sources: list[Source], workers: int) -> Iterator[Read]:
    import loky

    with loky.ProcessPoolExecutor(workers) as pool:
        anywhere = [source._replace(path=source.path.absolute()) for source in sources]
        yield from threads.in_order(lambda source: pool.submit(read, source), anywhere, 2 * workers)


def _judged(reads: list[Read], later: list[Read], earlier: list[Pace]) -> Iterator[Read]:
    paces = earlier + [read.pace for read in reads + later if read.pace]
    study_of = cache(partial(Study, paces))
    place = len(earlier)
    for read in reads:
        if not read.pace:
            yield read
            continue
        study = study_of(read.pace.is_timed)
        earlier.append(read.pace)
        del earlier[:-REMEMBERED_FILES]
        yield replace(read, sides=[study.judged(place, cycles) for cycles in read.sides])
        place += 1


def judged_by_study(reads: Iterable[Read], earlier: list[Pace]) -> Iterator[Read]:
    """Each file, once some of the following ones are known. `earlier` is kept up to date with the latest files."""
    waiting = []
    held = 0
    for read in reads:
        waiting.append(read)
        held += read.size
        if len(waiting) >= REMEMBERED_FILES or (held > _AHEAD_VALUES and len(waiting) > _LEAST_AHEAD):
            ready = len(waiting) // 2
            yield from _judged(waiting[:ready], waiting[ready:], earlier)
            waiting = waiting[ready:]
            held = sum(each.size for each in waiting)
    yield from _judged(waiting, [], earlier)
