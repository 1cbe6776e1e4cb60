"""Many files' cycles as one set of trajectories, with the same channels and a table of metadata."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gputraj.backends.engine import count_jobs
from gputraj.data.recording import Bone, folded
from gputraj.data.skeleton import bones_among
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import strongest
from gputraj.data.units import METRES, is_load, is_per_body
from gputraj.io.archive.parts import SOURCE
from gputraj.io.event_tables import EventTables
from gputraj.io.formats import Hints, check_format, check_hints
from gputraj.io.sources import Source, find_sources
from gputraj.preparation.bearings import other_way, stray_angle
from gputraj.preparation.cuts import LIKE, Cut
from gputraj.preparation.cycles import Cycles
from gputraj.preparation.example import read_example
from gputraj.preparation.likeness import Likeness
from gputraj.preparation.outcome import OTHER_CHANNELS, Dropped, Ingest
from gputraj.preparation.periods import Pattern
from gputraj.preparation.reading import Read, Reader, judged_by_study
from gputraj.preparation.rotations import Agreement
from gputraj.preparation.settings import Preparation, Unsuitable
from gputraj.preparation.study import Pace
from gputraj.preparation.unseen import UNSEEN, has_lost_to_gaps, unseen_in, without_unseen
from gputraj.support import checks, reporting
from gputraj.support.columns import stacked

_PREVIEWS = 12
_MUCH_LOST = 0.2
_SHOWN_CHANNELS = 6


def _unit_advice(own: str, wanted: str) -> str:
    if is_load(own) and wanted == f"{own}/kg":
        return "divide by the body's mass too (--mass)"
    if is_load(wanted) and is_per_body(own):
        return "only this one is divided by the body's mass, so give --mass for all files or for none"
    if {own, wanted} <= {"", *METRES}:
        return "give the file unit"
    return "if one of them is wrong, give the true unit (--relabel)"


class Layout(NamedTuple):
    """The channels that all trajectories must have."""

    channels: tuple[str, ...]
    units: tuple[str, ...]
    whose: str = "the first file's"

    def conformed(self, cycles: Cycles) -> Cycles:
        """With these channels, in their order."""
        if cycles.channels == self.channels and cycles.units == self.units:
            return cycles
        own = [folded(name) for name in cycles.channels]
        wanted = [folded(name) for name in self.channels]
        if sorted(own) != sorted(wanted):
            unshared = set(own) ^ set(wanted)
            odd = [name for name in (*cycles.channels, *self.channels) if folded(name) in unshared]
            raise ValueError(
                f"its channels differ from {self.whose} in {', '.join(odd[:_SHOWN_CHANNELS])}; name the markers to take"
            )
        order = [own.index(name) for name in wanted]
        for name, unit, column in zip(self.channels, self.units, order, strict=True):
            if cycles.units[column] != unit:
                raise ValueError(
                    f"its unit for {name} is {cycles.units[column] or 'not stated'}, and {self.whose} is "
                    f"{unit or 'not stated'}; {_unit_advice(cycles.units[column], unit)}"
                )
        return replace(cycles, points=cycles.points[:, order], channels=self.channels, units=self.units)


class _Accepted(NamedTuple):
    """Only what a batch needs of some cycles, since thousands of files wait for it."""

    points: np.ndarray
    lengths: np.ndarray
    columns: dict[str, Any]  # of metadata: a value for all of the cycles, or an array of them
    bones: tuple[Bone, ...]
    uncut: str


class Loader:
    """Some files and the settings of `load`. `outcome` grows as they are read.

    `record` is what an archive keeps of an ingest: the settings, and what earlier files have settled for later ones.
    """

    def __init__(
        self,
        paths: Any,
        *,
        pattern: str | None = None,
        format: str | None = None,
        id: Any = None,
        time: str | None = None,
        sheet: str | None = None,
        array: str | None = None,
        confidence: float | None = None,
        n_jobs: int | None = None,
        **settings: Any,
    ) -> None:
        check_format(format)
        self.how = Preparation.of(settings)
        self.jobs = count_jobs(n_jobs)
        tables = EventTables(self.how.event_table) if self.how.event_table else None
        channels = self.how.markers + self.how.envelope
        hints = Hints(checks.names(id), time, channels, self.how.rate, sheet=sheet, array=array, confidence=confidence)
        self.reader = Reader(format, hints, self.how, tables)
        self.sources = find_sources(paths, pattern, tables.holds if tables else None)
        check_hints(hints, (source.path for source in self.sources))
        if tables:
            tables.assign([source.path for source in self.sources])
        self.outcome = Ingest("cycles" if self.how.cut else "trajectories")
        self.layout: Layout | None = None
        self.record: dict[str, Any] = {"settings": self.how.describe()}
        self.identify: Callable[[Path], str] | None = None  # only an archive records its files
        self.fruitful: set[str] = set()  # the files that gave a trajectory
        self.has_controls = False  # whether the record's direction is that of a norm
        self.stated_units: set[str] = set()
        self.excluded: set[str] = set()  # the exclusions that are known to have an effect

    def _likeness(self, cut: Cut) -> Likeness:
        if "pattern" not in self.record:
            # The search comes before the cycles are centred and scaled.
            reader = self.reader._replace(how=replace(self.reader.how, centre=False, scale=None, factors=None))
            self.record["pattern"] = Likeness(read_example(reader, *cut.example)).to_lists()
        return Likeness.from_lists(self.record["pattern"])

    def _pattern(self) -> Pattern | Likeness | None:
        if self.how.cut and self.how.cut.kind == LIKE:
            return self._likeness(self.how.cut)
        if not self.how.cut or self.how.cut.kind != "auto":
            return None
        if "pattern" not in self.record:
            self.record["pattern"] = self.reader.pattern(self.sources).to_lists()
        return Pattern.from_lists(self.record["pattern"])

    def _read_all(self) -> Generator[Read, None, None]:
        self.reader = without_unseen(self.reader._replace(how=self.how), self.record)
        yield from self.reader.read_all(self.sources, self._pattern(), self.jobs)

    def _finds_unseen(self) -> bool:
        if unseen := [name for name in unseen_in(self.reader, self.sources) if name not in self.how.exclude]:
            self.record[UNSEEN] = unseen
            note = f"left out of all files, since they are missing most of the time: {', '.join(unseen)}"
            self.outcome.notes.append((str(self.sources[0].path), note))
        return bool(unseen)

    def _read_what_is_seen(self) -> Iterator[Read]:
        """Files are read twice only if the first one has long gaps, or a pattern is to be taken from it."""
        if self.how.markers or self.how.envelope or self.layout:
            return self._read_all()
        if self.how.cut and self.how.cut.kind in ("auto", LIKE):
            self._finds_unseen()
            return self._read_all()
        reads = self._read_all()
        first = next(reads)
        if has_lost_to_gaps(first) and self._finds_unseen():
            reads.close()
            return self._read_all()
        return chain([first], reads)

    def _reads(self) -> Iterator[Read]:
        reads = self._read_what_is_seen()
        if not self.reader.judges_by_study:
            return reads
        self.record["paces"] = [Pace(*fields) for fields in self.record.get("paces", [])]
        return judged_by_study(reads, self.record["paces"])

    def _finished(self, source: Source, cycles: Cycles) -> Cycles:
        cycles = cycles.finished(self.how, Agreement(self.record.setdefault("anchors", {})))
        if not len(cycles.lengths):
            return cycles
        self.layout = self.layout or Layout(cycles.channels, cycles.units)
        cycles = self.layout.conformed(cycles)
        if cycles.bearings is not None:
            bearings = cycles.bearings[~np.isnan(cycles.bearings).any(axis=1)]
            if len(bearings) and (
                angle := stray_angle(bearings, self.record.setdefault("bearing", bearings[0].tolist()))
            ):
                raise Unsuitable(other_way(angle, self.reader.posture(source), self.how, self.has_controls))
        return cycles

    def _columns(self, source: Source, read: Read, cycles: Cycles) -> dict[str, Any]:
        ours: dict[str, Any] = {"file": str(source.path)}
        if read.first_frame:
            ours["first_frame"] = read.first_frame
        if self.how.cut:
            ours["cycle"] = cycles.spans.numbers
        if self.how.cut or self.how.split or read.meta is None:
            ours["start"] = cycles.spans.ends[:, 0]
            ours["stop"] = cycles.spans.ends[:, 1]
        if cycles.rate:
            ours["rate"] = float(cycles.rate)
        if read.subframes > 1:
            ours["subframes"] = read.subframes
        if cycles.side:
            ours["side"] = cycles.side
        elif cycles.spans.feet is not None:
            ours["side"] = cycles.spans.feet
        if self.identify:
            ours[SOURCE] = self.identify(source.path)
        ours |= cycles.phases
        theirs = dict(source.meta)
        if read.meta is not None:
            theirs |= {key: column.array[cycles.spans.takes] for key, column in read.meta.items()}
        theirs = {f"source_{key}" if key in ours else key: value for key, value in theirs.items()}
        return {"file": ours["file"]} | theirs | ours

    def _accept(self, source: Source, read: Read) -> list[_Accepted]:
        """A file's cycles with their metadata; what it loses goes to the outcome."""
        name = str(source.path)
        outcome = self.outcome
        lost = list(read.faults)
        try:
            sides = [self._finished(source, cycles) for cycles in read.sides]
        except Unsuitable as error:
            raise Unsuitable(f"{name}: {error}") from None
        except ValueError as error:
            sides = []
            lost.append(Dropped(kind=OTHER_CHANNELS, reason=str(error)))
        accepted = []
        for cycles in sides:
            lost += [row.in_frames(read.subframes) for row in cycles.dropped]
            if self.how.cut and self.how.cut.kind == "auto" and (share := cycles.mistimed_share) > _MUCH_LOST:
                advice = "if the movement goes on there, cut by an example of one cycle (--cut like:FILE@FROM..TO)"
                outcome.notes.append(
                    (name, f"{share:.0%} of the stretch that was cut is lost to odd durations; {advice}")
                )
            if cycles.preview and len(outcome.previews) < _PREVIEWS:
                outcome.previews.append((f"{name} {cycles.side}".strip(), cycles.preview))
            if len(cycles.lengths):
                outcome.kept += len(cycles.lengths)
                self.fruitful.add(name)
                columns = self._columns(source, read, cycles)
                accepted.append(_Accepted(cycles.points, cycles.lengths, columns, read.bones, read.uncut))
        outcome.left_out += [row._replace(file=name) for row in lost]
        outcome.notes += [(name, note) for note in read.notes]
        outcome.roles.update(read.roles.items())
        self.stated_units |= read.stated_units
        self.excluded |= read.excluded
        return accepted

    def _require_result(self) -> None:
        outcome = self.outcome
        if not outcome.kept:
            first = outcome.left_out[0]
            summary = f" ({outcome})" if len(outcome.left_out) > 1 else ""
            raise ValueError(f"{first.file}: {first.reason}{summary}")
        if idle := set(self.how.exclude) - self.excluded:
            raise ValueError(f"excluding {min(idle)} has no effect, since no file has it among its chosen markers")
        if self.how.file_unit and not self.stated_units & {"", self.how.file_unit}:
            stated = " or ".join(sorted(self.stated_units)) or "no length"
            raise ValueError(
                f"the file unit {self.how.file_unit} has no effect: it is for files that state none, and these state "
                f"{stated}"
            )

    def batches(self, values: float) -> Iterator[Trajectories]:
        """Batches of about so many values. The last one carries what was dropped."""
        waiting: list[_Accepted] = []
        held = 0
        for done, (source, read) in enumerate(zip(self.sources, self._reads(), strict=True), 1):
            accepted = self._accept(source, read)
            if held >= values and accepted:
                yield self._batch(waiting)
                waiting = []
                held = 0
            waiting += accepted
            held += sum(each.points.size for each in accepted)
            reporting.report("Files", done, len(self.sources))
        self._require_result()
        last = self._batch(waiting)
        last.dropped = self.outcome.dropped
        yield last

    def whole(self) -> Trajectories:
        data = next(self.batches(np.inf))
        data.ingest = self.record
        return data

    def _batch(self, parts: list[_Accepted]) -> Trajectories:
        assert self.layout  # the first accepted file has set it
        points = parts[0].points if len(parts) == 1 else np.concatenate([part.points for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        batch = Trajectories.from_points(points, lengths, self.layout.channels, self.layout.units)
        batch.bones = bones_among((bone for part in parts for bone in part.bones), batch.channels, batch.units)
        batch.uncut = strongest([part.uncut for part in parts])
        batch.meta = _metadata(parts)
        return batch


def _metadata(parts: list[_Accepted]) -> pd.DataFrame:
    tables = []
    # A DataFrame for each of many small files would cost more than reading them.
    for names, run in groupby(parts, lambda part: list(part.columns)):
        alike = list(run)
        counts = [len(part.lengths) for part in alike]
        tables.append(pd.DataFrame({name: _joined([part.columns[name] for part in alike], counts) for name in names}))
    return stacked(tables)


def _joined(pieces: list[Any], counts: list[int]) -> pd.Series:
    """Each piece is a value for all of a file's trajectories, or an array of them."""
    if len(set(map(type, pieces))) == 1 and not np.ndim(pieces[0]):
        return pd.Series(pieces).repeat(counts).reset_index(drop=True)
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return pd.Series(np.concatenate(pieces))
    tables = [pd.DataFrame({0: piece}, index=range(count)) for piece, count in zip(pieces, counts, strict=True)]
    return stacked(tables)[0]
