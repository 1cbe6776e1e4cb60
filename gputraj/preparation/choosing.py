"""Which of a recording's signals are meant: by name, by a pattern such as `R*`, or by default."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

import numpy as np

from gputraj.data.recording import DERIVED, MARKER, NotFound, Recording, Signal, bare
from gputraj.data.skeleton import is_of_segment
from gputraj.preparation.rotations import TURNS
from gputraj.preparation.settings import Unsuitable
from gputraj.preparation.twins import full_name

_UNLABELLED = re.compile(r"\*\d+")  # as Vicon names stray points, which come and go


def is_position(signal: Signal) -> bool:
    return signal.kind in (MARKER, DERIVED)


def _is_modelled(signal: Signal, names: Container[str]) -> bool:
    """Vicon's models store their outputs among the markers, and older files do not say which those are.

    A height or a shadow on the floor, such as LArchHeight, has an axis that is always 0.
    """
    name = signal.name
    if is_of_segment(name, names):
        return True
    if bare(name) == "CentreOfMass":
        return True
    if signal.values.shape[1] < 3 or (np.abs(signal.values[0]) > 0).all():
        return False
    seen = signal.values[~np.isnan(signal.values[:, 0])]
    return bool(len(seen) and not seen.any(axis=0).all())


def _measured(markers: list[Signal]) -> list[Signal]:
    labelled = [signal for signal in markers if not _UNLABELLED.fullmatch(signal.name)] or markers
    names = {signal.name for signal in labelled}
    if not any(name.endswith("PELO") for name in names):  # no such model has run, so a flat marker is a real one
        return labelled
    return [signal for signal in labelled if not _is_modelled(signal, names)] or labelled


def usual_signals(recording: Recording) -> list[Signal]:
    """The measured markers; or else the computed positions, unless the file is one of joint angles; or else all."""
    signals = [signal for signal in recording.signals if not signal.spare]
    markers = [signal for signal in signals if signal.kind == MARKER]
    if markers:
        return _measured(markers)
    positions = [signal for signal in signals if signal.kind == DERIVED and signal.unit]
    orientations = {f"{signal.name}_rotation" for signal in positions}  # of rigid bodies
    has_angles = any(signal.unit in TURNS and signal.name not in orientations for signal in signals)
    is_one_take = recording.meta is None and len(recording.lengths) == 1
    if positions and is_one_take and not has_angles:
        return positions
    return signals


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _fitting(pattern: str, names: Iterable[str]) -> list[str]:
    """In any case, with or without the subject. Brackets are plain characters, since names have them."""
    pattern = pattern.casefold().replace("[", "[[]")
    return [name for name in names if any(fnmatchcase(each.casefold(), pattern) for each in (name, bare(name)))]


def _channels(signal: Signal) -> list[str]:
    return [full_name(signal, column) for column in range(len(signal.channels))]


def _candidates(recording: Recording) -> Iterator[list[str]]:
    """The names that a pattern is tried on, in turn. The analog channels are not decoded if a marker fits."""
    yield recording.names
    yield [signal.name for signal in recording.analog.signals]
    yield [name for signal in usual_signals(recording) for name in _channels(signal)]
    yield [name for signal in (*recording.signals, *recording.analog.signals) for name in _channels(signal)]


def expanded(recording: Recording, names: Sequence[str]) -> tuple[str, ...]:
    """With each pattern replaced by the names that fit it, in the file's order."""
    found = []
    for name in names:
        if not _is_pattern(name) or name in recording.names:  # such as an unlabelled marker's
            found.append(name)
        elif fitting := next(filter(None, (_fitting(name, known) for known in _candidates(recording))), None):
            found += fitting
        else:
            raise NotFound(f"no marker or channel fits the pattern {name!r}")
    return tuple(dict.fromkeys(found))


def _meant(recording: Recording, name: str, chosen: list[Signal]) -> set[str]:
    """The channels that a name or pattern stands for. A pattern is tried only on the chosen signals."""
    if _is_pattern(name) and name not in recording.names:
        whole = _fitting(name, [signal.name for signal in chosen])
        channels = {channel for signal in chosen if signal.name in whole for channel in _channels(signal)}
        return channels or {channel for signal in chosen for channel in _fitting(name, _channels(signal))}
    with suppress(NotFound):
        signal, columns = recording.locate(name)
        return {full_name(signal, column) for column in columns}
    return set()


def without(recording: Recording, names: Sequence[str], excluded: Sequence[str]) -> tuple[tuple[str, ...], set[str]]:
    """The names, or else the usual signals, less the excluded ones; and those of `excluded` that took anything away."""
    names = names or [signal.name for signal in usual_signals(recording)]
    located = [recording.locate(name) for name in names]
    unwanted = {name: _meant(recording, name, [signal for signal, _ in located]) for name in excluded}
    all_unwanted = set().union(*unwanted.values())
    kept = []
    effective = set()
    for name, (signal, columns) in zip(names, located, strict=True):
        channels = [full_name(signal, column) for column in columns]
        effective |= {key for key, own in unwanted.items() if not own.isdisjoint(channels)}
        if all_unwanted.isdisjoint(channels):
            kept.append(name)
        else:
            kept += [channel for channel in channels if channel not in all_unwanted]
    if not kept:
        raise Unsuitable(f"nothing is left once {', '.join(excluded)} is excluded")
    return tuple(kept), effective
