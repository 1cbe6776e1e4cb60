"""Reading and preparing many files, going on past those that cannot be read."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache, partial
from itertools import compress, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xxhash

from gputraj.backends.engine import count_jobs
from gputraj.data.recording import folded
from gputraj.data.trajectories import DROPPED_COLUMNS, Trajectories
from gputraj.io.formats import Hints, check_format, read_file
from gputraj.io.sources import Source, find_sources
from gputraj.preparation.cuts import Pattern
from gputraj.preparation.cycles import UNREADABLE, Cycles, Preview, cycles_of, pattern_of
from gputraj.preparation.guards import require_one_way
from gputraj.preparation.settings import Preparation, Unsuitable
from gputraj.support import checks, reporting, threads
from gputraj.support.columns import stacked

_PROCESS_BYTES = 3e8  # of C3D, whose library holds the GIL; less is read before worker processes have started
_THREAD_BYTES = 2e5  # smaller files are mostly Python's work, which threads would only contend for
_PREVIEWS = 12
_ALIKE = ("relative_to", "cut", "centre", "scale", "factors", "heading", "up", "lowpass")


class _Read(NamedTuple):
    sides: list[Cycles]
    meta: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    fault: str = ""
    roles: tuple[tuple[str, str], ...] = ()


def _cause(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def _identity(path: Path) -> str:
    """A digest of a file's name and content."""
    digest = xxhash.xxh3_64(os.fsencode(path.name))
    with suppress(OSError), path.open("rb", buffering=0) as file:
        while block := file.read(2**18):
            digest.update(block)
    return digest.hexdigest()


def _prepare(path: Path, format: str | None, hints: Hints, how: Preparation, pattern: Pattern | None) -> _Read:
    try:
        recording = read_file(path, format, hints)
        roles = tuple(recording.roles.items())
        return _Read(cycles_of(recording, how, pattern), recording.meta, tuple(recording.notes), roles=roles)
    except Unsuitable as error:
        raise Unsuitable(f"{path}: {error}") from None
    except (ValueError, OSError) as error:
        return _Read([], fault=_cause(error))


@dataclass(eq=False, repr=False)
class Ingest:
    """What came of reading some files. `str()` gives it in a line.

    Attributes
    ----------
    kept
        The number of trajectories.
    notes
        What the readers noticed, by file.
    previews
        The cuts of the first few files, for a picture.
    roles
        For each column of the plain tables and each role that it was given, the number of files.
    """

    noun: str
    kept: int = 0
    left_out: list[tuple[str, float, float, str, str]] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    previews: list[tuple[str, Preview]] = field(default_factory=list)
    roles: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def dropped(self) -> pd.DataFrame:
        """A row for each cycle or file that was left out; `start` and `stop` count samples from 0."""
        return pd.DataFrame(self.left_out, columns=DROPPED_COLUMNS)

    @property
    def unreadable(self) -> list[str]:
        return [f"{file}: {reason}" for file, _, _, kind, reason in self.left_out if kind == UNREADABLE]

    def __repr__(self) -> str:
        kinds = Counter(kind for _, _, _, kind, _ in self.left_out)
        bad = kinds.pop(UNREADABLE, 0)
        causes = ", ".join(f"{count} {'gaps' if kind == 'gap' else kind}" for kind, count in kinds.most_common())
        text = f"{self.kept:,} {self.noun} kept, {kinds.total():,} dropped" + (f" ({causes})" if causes else "")
        return text + (f", {bad} file{'s' * (bad > 1)} unreadable" if bad else "")


class Loader:
    """Some files and the settings of `load`. `outcome` grows as they are read."""

    def __init__(
        self,
        paths: Any,
        *,
        pattern: str | None = None,
        format: str | None = None,
        id: Any = None,
        time: str | None = None,
        n_jobs: int | None = None,
        **settings: Any,
    ) -> None:
        checks.known_options(settings, [each.name for each in fields(Preparation)])
        check_format(format)
        self.how, self.format, self.jobs = Preparation(**settings), format, count_jobs(n_jobs)
        self.hints = Hints(checks.names(id), time, self.how.markers, self.how.rate)
        self.sources = find_sources(paths, pattern)
        self.outcome = Ingest("cycles" if self.how.cut else "trajectories")
        self.layout: tuple[tuple[str, ...], tuple[str, ...]] | None = None
        self.record: dict[str, Any] = {"settings": self.how.describe(), "files": []}
        self._identify: Callable[[Path], str] | None = None  # only an archive records its files

    def follow(self, earlier: list[dict[str, Any]]) -> None:
        """Go on from the records of an archive's ingests, if any: the same preparation, and no file twice."""
        self._identify, ours, known = cache(_identity), self.record["settings"], set[str]()
        for record in earlier:
            for name in _ALIKE:
                if (before := record["settings"].get(name)) != ours.get(name):
                    raise ValueError(
                        f"the archive was ingested with {name} {before or 'not set'}, and now it is "
                        f"{ours.get(name) or 'not set'}; such trajectories cannot be compared, so use another archive"
                    )
            self.record |= {name: record[name] for name in ("pattern", "bearing") if name in record}
            known.update(record["files"])
        if known:
            held = [self._identify(source.path) in known for source in self.sources]
            self.outcome.notes += [(str(s.path), "already in the archive") for s in compress(self.sources, held)]
            if all(held):
                raise ValueError("every file is already in the archive")
            self.sources = [source for source, old in zip(self.sources, held, strict=True) if not old]

    def _pattern(self) -> Pattern | None:
        """The first file that repeats itself sets the phase for all."""
        if "pattern" in self.record:
            return Pattern(*(np.array(field) for field in self.record["pattern"]))  # type: ignore[arg-type]
        faults = []
        for source in self.sources if self.how.cut and self.how.cut.kind == "auto" else ():
            try:
                pattern = pattern_of(read_file(source.path, self.format, self.hints), self.how)
                self.record["pattern"] = [
                    pattern.direction.tolist(),
                    pattern.shape.tolist(),
                    np.asarray(pattern.weights).tolist(),
                ]
                return pattern
            except (ValueError, OSError) as error:
                faults.append(f"{source.path}: {_cause(error)}")
        if faults:
            raise ValueError(faults[0])
        return None

    def _reads(self) -> Iterator[_Read]:
        prepare = partial(_prepare, format=self.format, hints=self.hints, how=self.how, pattern=self._pattern())
        paths = [source.path for source in self.sources]
        sizes = [path.stat().st_size if path.is_file() else 0 for path in paths]
        locked = sum(size for path, size in zip(paths, sizes, strict=True) if path.suffix.lower() in (".c3d", ".bvh"))
        if self.jobs > 1 and locked > _PROCESS_BYTES:
            import loky

            with loky.ProcessPoolExecutor(self.jobs) as pool:
                yield from threads.in_order(lambda path: pool.submit(prepare, path.absolute()), paths, 2 * self.jobs)
        else:
            threaded = sum(sizes) - locked > _THREAD_BYTES * len(paths)
            yield from threads.stream(prepare, paths, min(self.jobs, 4) if threaded else 1)

    def _conformed(self, cycles: Cycles) -> Cycles:
        """With the first file's channels, in their order."""
        channels, units = self.layout = self.layout or (cycles.channels, cycles.units)
        if (cycles.channels, cycles.units) == self.layout:
            return cycles
        own, wanted = ([folded(name) for name in names] for names in (cycles.channels, channels))
        if sorted(own) != sorted(wanted):
            odd = [name for name in (*cycles.channels, *channels) if (folded(name) in own) != (folded(name) in wanted)]
            raise ValueError(
                f"its channels differ from the first file's in {', '.join(odd[:6])}; name the markers to take"
            )
        order = [own.index(name) for name in wanted]
        if tuple(cycles.units[k] for k in order) != units:
            raise ValueError(
                f"its unit is {cycles.units[0] or 'not stated'}, and the first file's {units[0] or 'is not stated'}; "
                "give the file unit"
            )
        return cycles._replace(points=cycles.points[:, order], channels=channels, units=units)

    def _accept(self, source: Source, read: _Read) -> list[tuple[Cycles, dict[str, Any]]]:
        """A file's cycles with their metadata columns; what it loses goes to the outcome."""
        name, outcome, found = str(source.path), self.outcome, []
        try:
            sides, fault = [self._conformed(cycles) for cycles in read.sides], read.fault
        except ValueError as error:
            sides, fault = [], str(error)
        outcome.left_out += [(name, np.nan, np.nan, UNREADABLE, fault)] * bool(fault)
        outcome.notes += [(name, note) for note in read.notes]
        outcome.roles.update(read.roles)
        if self._identify and any(len(cycles.lengths) for cycles in sides):
            self.record["files"].append(self._identify(source.path))
        for cycles in sides:
            if len(cycles.bearings):
                require_one_way(name, cycles.bearings, self.record.setdefault("bearing", cycles.bearings[0].tolist()))
            outcome.left_out += [(name, *row) for row in cycles.dropped]
            outcome.kept += len(cycles.lengths)
            if cycles.preview and len(outcome.previews) < _PREVIEWS:
                outcome.previews.append((f"{name} {cycles.columns.get('side', '')}".strip(), cycles.preview))
            theirs = source.meta | {
                key: column.array[cycles.takes] for key, column in ({} if read.meta is None else read.meta).items()
            }
            ours = {"file": name, **cycles.columns}
            columns = (
                {"file": name}
                | {f"source_{key}" if key in ours else key: value for key, value in theirs.items()}
                | ours
            )
            found += [(cycles, columns)] * bool(len(cycles.lengths))
        return found

    def _batch(self, parts: list[tuple[Cycles, dict[str, Any]]]) -> Trajectories:
        points = parts[0][0].points if len(parts) == 1 else np.concatenate([cycles.points for cycles, _ in parts])
        batch = Trajectories.from_points(
            points, np.concatenate([cycles.lengths for cycles, _ in parts]), *parts[0][0][2:4]
        )
        tables = []
        # A DataFrame for each of many small files would cost more than reading them.
        for _, run in groupby(parts, lambda part: list(part[1])):
            alike = list(run)
            counts = [len(cycles.lengths) for cycles, _ in alike]
            tables.append(
                pd.DataFrame({key: _joined([columns[key] for _, columns in alike], counts) for key in alike[0][1]})
            )
        batch.meta = stacked(tables)
        return batch

    def batches(self, values: float) -> Iterator[Trajectories]:
        """Batches of about so many values. The last one carries what was dropped."""
        parts: list[tuple[Cycles, dict[str, Any]]] = []
        held = 0
        for done, (source, read) in enumerate(zip(self.sources, self._reads(), strict=True), 1):
            accepted = self._accept(source, read)
            if held >= values and accepted:
                yield self._batch(parts)
                parts, held = [], 0
            parts += accepted
            held += sum(cycles.points.size for cycles, _ in accepted)
            reporting.report("Files", done, len(self.sources))
        if not parts:
            file, _, _, _, reason = self.outcome.left_out[0]
            raise ValueError(f"{file}: {reason}" + (f" ({self.outcome})" if len(self.outcome.left_out) > 1 else ""))
        last = self._batch(parts)
        last.dropped = self.outcome.dropped
        yield last

    def whole(self) -> Trajectories:
        return next(self.batches(np.inf))


def _joined(pieces: list[Any], counts: list[int]) -> pd.Series:
    """Each piece is a value for all of a file's trajectories, or an array of them."""
    if len(set(map(type, pieces))) == 1 and not np.ndim(pieces[0]):
        return pd.Series(pieces).repeat(counts).reset_index(drop=True)
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return pd.Series(np.concatenate(pieces))
    tables = [pd.DataFrame({0: piece}, index=range(count)) for piece, count in zip(pieces, counts, strict=True)]
    return stacked(tables)[0]
