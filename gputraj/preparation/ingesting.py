"""Reading files into an archive, so that none is stored twice and none is lost."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args

import xxhash

from gputraj.data.recording import folded
from gputraj.io.archive.editing import Edit, editing, existing, started
from gputraj.io.archive.manifest import Location, Manifest
from gputraj.io.archive.parts import SOURCE, Part
from gputraj.io.archive.reader import Contents
from gputraj.preparation.loader import Layout, Loader
from gputraj.preparation.outcome import MISSING, OTHER_CHANNELS, SILENT, UNREADABLE, Ingest
from gputraj.preparation.settings import Changed
from gputraj.preparation.unseen import UNSEEN
from gputraj.support import checks
from gputraj.support.options import FilePath

_BATCH_VALUES = 2**21
_FAILURES = (UNREADABLE, OTHER_CHANNELS, MISSING, SILENT)
_COMPANY = "+"  # marks the digest of a file's companions
_SETTLED = (UNSEEN, "pattern", "bearing", "anchors", "paces")


class _Identities:
    """Digests by which the files that go into one archive are known again."""

    def __init__(self, archive: FilePath) -> None:
        self._archive = Path(archive).expanduser().resolve()
        self.companions: Callable[[Path], bytes] = lambda _: b""
        # Once a folder, since a collection has thousands of files.
        self._ways_to = cache(self._ways)
        self.content = cache(self._content)

    def _ways(self, folder: str) -> list[str]:
        """Each ends in a separator."""
        ways = [os.path.realpath(folder)]
        with suppress(ValueError):  # on Windows, it may be on another drive
            ways.append(os.path.relpath(ways[0], self._archive))
        return [os.path.join(way, "") for way in ways]

    def places(self, path: str | Path) -> list[str]:
        """Of its whole path, and of the way to it from the archive, which survives moving both."""
        folder, name = os.path.split(path)
        paths = (os.path.normcase(way + name) for way in self._ways_to(folder))
        return [xxhash.xxh3_64_hexdigest(os.fsencode(each)) for each in paths]

    def _content(self, path: Path) -> str:
        """With its name."""
        digest = xxhash.xxh3_64(os.fsencode(path.name))
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            while block := file.read(2**18):
                digest.update(block)
        return digest.hexdigest()

    def company(self, path: Path) -> list[str]:
        """Of the other files that decide its trajectories, such as its skeleton, if it has any."""
        companions = self.companions(path)
        return [_COMPANY + xxhash.xxh3_64_hexdigest(companions)] if companions else []

    def source(self, path: Path) -> str:
        """All of them, as a trajectory's `SOURCE`."""
        return " ".join([self.content(path), *self.places(path), *self.company(path)])


class _Holdings:
    """The files whose trajectories an archive holds."""

    def __init__(self, parts: list[Part], identities: _Identities) -> None:
        self._identities = identities
        self._sources = {part: part.sources() for part in parts if part.ingest}
        self._companies: dict[str, set[str]] = {}  # by a file's content
        self._places: dict[tuple[str, str], list[str]] = {}  # by a trajectory's file and source
        for table in self._sources.values():
            for file, source in table[["file", SOURCE]].drop_duplicates().itertuples(index=False):
                if source:
                    content, *others = source.split()
                    places = [each for each in others if not each.startswith(_COMPANY)]
                    self._companies.setdefault(content, set()).update(set(others) - set(places))
                    self._places[file, source] = places or identities.places(file)
        self._all_places = {place for places in self._places.values() for place in places}

    def has_content_of(self, path: Path) -> bool:
        """A file has changed if its companions have. A copy of it elsewhere is never a new recording."""
        companies = self._companies.get(self._identities.content(path))
        if companies is None:
            return False
        return not companies or companies.issuperset(self._identities.company(path)) or not self.has_place_of(path)

    def has_place_of(self, path: str | Path) -> bool:
        return not self._all_places.isdisjoint(self._identities.places(path))

    def remove(self, paths: list[Path], edit: Edit) -> None:
        places = {place for path in paths for place in self._identities.places(path)}
        stale = [key for key, own in self._places.items() if not places.isdisjoint(own)]
        for part, table in self._sources.items():
            rows = table.set_index(["file", SOURCE]).index.isin(stale)
            if rows.any():
                edit.remove(part, rows)


def _some(names: list[Any]) -> str:
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else str(names[0])


def _follow(loader: Loader, edit: Edit, old: Manifest) -> None:
    """Go on from the archive's earlier ingests: the same preparation and channels, phase, direction and signs."""
    loader.layout = Layout(tuple(old.channels), tuple(old.units), "the archive's")
    how = loader.how
    for record in filter(None, (part.ingest for part in edit.parts)):
        how.require_like(record["settings"])
        if record["settings"].get("file_unit") == how.file_unit:
            loader.stated_units.add("")  # earlier files needed it, even if these do not
        loader.excluded.update(record["settings"].get("exclude", ()))
        loader.record |= {name: record[name] for name in _SETTLED if name in record}
    if "anchors" not in loader.record and not (how.centre or how.scale or how.factors):
        first = edit.parts[0].chunk(0, len(old.channels))[0]
        loader.record["anchors"] = dict(zip(map(folded, old.channels), first.tolist(), strict=True))


def _pass_over_held(loader: Loader, holdings: _Holdings, changed: Changed | None) -> list[Path]:
    """Leave the loader only the files that are to be read. Gives those of them that replace an earlier version."""
    wanted = []
    altered = []
    for source in loader.sources:
        if holdings.has_content_of(source.path):
            loader.outcome.notes.append((str(source.path), "already in the archive"))
        elif not holdings.has_place_of(source.path):
            wanted.append(source)
        elif changed == "skip":
            loader.outcome.notes.append((str(source.path), "it has changed; the archive keeps the earlier version"))
        else:
            wanted.append(source)
            altered.append(source.path)
    if altered and not changed:
        raise ValueError(
            f"{_some(altered)} changed after being ingested, so nothing was added; choose to replace the earlier "
            "version, to skip the new one, or to add it as another recording (--changed replace, skip or add)"
        )
    if not wanted:
        raise ValueError("every file is already in the archive")
    loader.sources = wanted
    return altered if changed == "replace" else []


def _append(loader: Loader, edit: Edit, identities: _Identities, changed: Changed | None) -> None:
    holdings = _Holdings(edit.parts, identities)
    replacements = _pass_over_held(loader, holdings, changed)
    if replacements:
        holdings.remove(replacements, edit)
    edit.add(started(loader.batches(_BATCH_VALUES)), loader.record)
    if barren := [str(path) for path in replacements if str(path) not in loader.fruitful]:
        reason = next(row.reason for row in loader.outcome.left_out if row.file == barren[0])
        raise ValueError(f"{_some(barren)} would be replaced by nothing, so the archive is left as it was: {reason}")
    loader.outcome.notes += [(str(path), "it replaces its earlier version") for path in replacements]


def _require_whole(loader: Loader, location: Location, old: Manifest, identities: _Identities) -> None:
    """An archive is replaced only by an ingest in which no file fails that did not fail before."""
    failures = [row for row in loader.outcome.left_out if row.kind in _FAILURES and row.file not in loader.fruitful]
    if not failures:
        return
    contents = Contents.open(location, old)
    holdings = _Holdings(contents.parts, identities)
    dropped = contents.dropped()
    failed_before = set(dropped["file"][dropped["kind"].isin(_FAILURES)])
    losses = [
        row
        for row in failures
        if holdings.has_place_of(row.file) or (row.kind != MISSING and row.file not in failed_before)
    ]
    if losses:
        raise ValueError(
            f"the archive is left as it was, since {_some([row.file for row in losses])} gave nothing "
            f"({losses[0].reason}); mend such files or leave them out, or ingest into a new archive"
        )


def _new_loader(paths: Any, options: dict[str, Any], identities: _Identities) -> Loader:
    loader = Loader(paths, **options)
    identities.companions = loader.reader.companions
    loader.identify = identities.source
    return loader


def ingest_into(
    paths: Any,
    archive: FilePath,
    *,
    append: bool = False,
    overwrite: bool = False,
    changed: Changed | None = None,
    check: Callable[[list[Path]], None] | None = None,
    **options: Any,
) -> Ingest:
    """`gputraj.ingest` without its warning. `check` is shown the files before any is read."""
    if changed is not None:
        checks.one_of("changed", changed, get_args(Changed))
        if not append:
            raise ValueError("changed has no effect without append, since only an append meets earlier versions")
    identities = _Identities(archive)
    new_loader = partial(_new_loader, paths, options, identities)
    loader = new_loader()
    if check:
        check([source.path for source in loader.sources])
    batches = loader.batches(_BATCH_VALUES)
    is_new = existing(archive, append, overwrite) is None
    if is_new:
        batches = started(batches)
    with editing(archive, append, overwrite) as edit:
        # What the archive holds is decided under its lock, so that two appends at once cannot both add one file.
        if edit.old and append:
            if is_new:  # another process has made it in the meantime
                loader = new_loader()
            _follow(loader, edit, edit.old)
            _append(loader, edit, identities, changed)
        else:
            edit.add(batches, loader.record)
            if edit.old:
                _require_whole(loader, edit.location, edit.old, identities)
    return loader.outcome
