"""The names of the two sides of the body: `LHEE` is the twin of `RHEE`."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from gputraj.data.recording import NotFound, Recording, Signal, bare, find_name

LEFT = "left"
RIGHT = "right"
# Names that surely belong to the right side. Others with no left twin, such as Root or lumbar, are on the midline.
_OF_THE_RIGHT = re.compile(r"(?i:right)|^[Rr](?!(?i:oot))(?![a-z])|(?<![a-zA-Z])[Rr](?![a-zA-Z])|[a-z]R(?![a-zA-Z])")


def _swaps(own: str, other: str) -> list[tuple[str, str]]:
    """The patterns by which a name may show its side, each with what the other side has in that place."""
    small = own[0]
    capital = small.upper()
    return [
        (own.title(), other.title()),
        (own, other),
        (own.upper(), other.upper()),
        (f"(?<![^:]){capital}", other[0].upper()),
        (f"(?<![^:]){small}", other[0]),
        (f"{capital}(?![a-zA-Z])", other[0].upper()),
        (f"(?<![a-zA-Z]){small}(?![a-zA-Z])", other[0]),
        (f"{small}(?![a-zA-Z])", other[0]),
    ]


_SWAPS = {RIGHT: _swaps(RIGHT, LEFT), LEFT: _swaps(LEFT, RIGHT)}


def _twin(name: str, side: str, find: Callable[[str], str]) -> str | None:
    """The other side's name, if this one is of `side`."""
    for pattern, replacement in _SWAPS[side]:
        other = re.sub(pattern, replacement, name)
        if other != name:
            with suppress(NotFound):
                return find(other)
    return None


def left_name(name: str, find: Callable[[str], str], what: str) -> str:
    """`find` gives a name as the file spells it. The right one need not be in the file; a midline name stays."""
    with suppress(NotFound):
        name = find(name)
    if twin := _twin(name, RIGHT, find):
        return twin
    if _OF_THE_RIGHT.search(bare(name)):
        raise NotFound(f"no left counterpart of the {what} {name!r} was found")
    return name


def full_name(signal: Signal, column: int) -> str:
    """A channel's name with its subject."""
    return signal.name.removesuffix(bare(signal.name)) + signal.channels[column]


def as_spelt(recording: Recording, name: str, with_analog: bool = True) -> str:
    signal, columns = recording.locate(name, with_analog)
    return signal.name if len(columns) == len(signal.channels) else full_name(signal, columns[0])


def _finder(recording: Recording, name: str) -> Callable[[str], str]:
    """A marker's twin is a marker, so looking for it need not decode the analog channels."""
    try:
        recording.locate(name, with_analog=False)
    except NotFound:
        return partial(as_spelt, recording)
    return partial(as_spelt, recording, with_analog=False)


def left_marker(recording: Recording, name: str) -> str:
    return left_name(name, _finder(recording, name), "marker")


def _side(name: str, find: Callable[[str], str]) -> str:
    with suppress(NotFound):
        name = find(name)
    return next((side for side in (RIGHT, LEFT) if _twin(name, side, find)), "")


def side_of(recording: Recording, name: str) -> str:
    """Right or left; or nothing, for a marker that has no twin."""
    return _side(name, _finder(recording, name))


def side_of_event(recording: Recording, name: str) -> str:
    return _side(name, partial(find_name, names=recording.events, what="event"))


def signals_named(recording: Recording, names: tuple[str, ...], with_left: bool) -> dict[str, Signal]:
    """Those of the names that the recording has, and their left twins if these are wanted too."""
    signals = []
    for name in names:
        with suppress(NotFound):
            signals.append(recording.locate(name)[0])
        if with_left:
            with suppress(NotFound):
                signals.append(recording.locate(left_marker(recording, name))[0])
    return {signal.name: signal for signal in signals}
