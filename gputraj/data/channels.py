"""The names of channels, and matching one set of them with another."""

from collections.abc import Sequence


class Unnamed(tuple[str, ...]):
    """The names that we give to the columns of a plain array. They mean nothing, so they are matched by position."""


def default_channels(count: int) -> tuple[str, ...]:
    return Unnamed("xyz"[:count] if count <= 3 else (f"c{k}" for k in range(count)))


def column_order(channels: Sequence[str] | None, wanted: Sequence[str] | None) -> list[int] | None:
    """The columns that put `channels` in the order of `wanted`, or None if they are to stay as they are.

    Channels with no name in common, such as a left and a right heel's, go by position.
    """
    if channels is None or wanted is None or isinstance(channels, Unnamed) or isinstance(wanted, Unnamed):
        return None
    if tuple(channels) == tuple(wanted) or set(channels).isdisjoint(wanted):
        return None
    if set(channels) != set(wanted):
        raise ValueError(mismatch(channels, wanted))
    places = {name: place for place, name in enumerate(channels)}
    return [places[name] for name in wanted]


def mismatch(channels: Sequence[str], wanted: Sequence[str]) -> str:
    """The message for two sets of names that differ."""
    faults = []
    if missing := [name for name in wanted if name not in channels]:
        faults.append(f"{', '.join(missing[:6])} missing")
    if extra := [name for name in channels if name not in wanted]:
        faults.append(f"{', '.join(extra[:6])} not expected")
    return f"the channels do not match by name ({'; '.join(faults)}); select or rename them"
