"""Whose each trajectory is. A person's cycles are alike, so it is people that a study counts."""

from typing import Any, NamedTuple

import numpy as np

from gputraj.data.forms import Grouping
from gputraj.data.groups import group_labels
from gputraj.data.recording import folded
from gputraj.data.trajectories import Trajectories
from gputraj.support.columns import spelt

EACH_TRAJECTORY = "trajectory"
"""As a `subject`, it says that each trajectory is to count as a person."""
_PEOPLE = ("subject", "subj", "participant", "person", "patient", "athlete", "runner", "player", "writer", "user")
_REPEATS = ("cycle", "stride", "step", "stroke", "trial", "repeat", "repetition", "rep", "take")


class StudyWarning(UserWarning):
    """Somebody was left out of a study, it has too few people, or its data looks unsound."""


class People(NamedTuple):
    labels: np.ndarray  # for each trajectory, its person's number; -1 if it has none
    names: list[str]
    assumed: bool  # whether each trajectory was taken for a person

    @property
    def notes(self) -> list[str]:
        return (
            ["No column tells people apart, so each trajectory counts as a different person."] if self.assumed else []
        )


def _columns_like(data: Trajectories, words: tuple[str, ...]) -> list[str]:
    spellings = {word + ending for word in words for ending in ("", "id", "no", "number", "name", "code")}
    return [name for name in data.meta if folded(str(name)) in spellings]


def person_column(data: Trajectories) -> str | None:
    """The metadata column whose name says that it tells people apart."""
    return next(iter(_columns_like(data, _PEOPLE)), None)


def is_missing(key: Any) -> bool:
    """Of a key from `group_labels`."""
    parts = key if isinstance(key, tuple) else (key,)
    return any(part is None or (isinstance(part, str) and not part.strip()) for part in parts)


def key_name(key: Any) -> str:
    return ", ".join(map(spelt, key)) if isinstance(key, tuple) else spelt(key)


def _sign_of_repeats(data: Trajectories) -> str:
    """Why some trajectories seem to be one person's, or nothing."""
    meta = data.meta
    named = _columns_like(data, _PEOPLE)
    for name in named:
        if meta[name].duplicated().any():
            return f"several trajectories have the same {name}"
    if named:
        return ""
    if "file" in meta and not meta["file"].duplicated().any():
        return ""
    if counters := _columns_like(data, _REPEATS):
        return f"the trajectories are numbered by {counters[0]}"
    if "file" in meta and meta["file"].nunique() > 1:
        return "a file holds several trajectories"
    return ""


def people_of(data: Trajectories, subject: Grouping) -> People:
    """With no `subject`, each trajectory is a person, unless the metadata says otherwise."""
    unnamed = subject is None or (isinstance(subject, list | tuple) and not subject)
    if unnamed and (sign := _sign_of_repeats(data)):
        raise ValueError(
            f"{sign}, and one person's cycles must not count as several people; name the column that tells people "
            f'apart (--subject or subject=), such as "{person_column(data) or "file"}", or give "{EACH_TRAJECTORY}" '
            "if each trajectory really is an independent observation"
        )
    waived = isinstance(subject, str) and subject == EACH_TRAJECTORY and subject not in data.meta
    if unnamed or waived:
        return People(np.arange(len(data)), [f"trajectory {row}" for row in range(len(data))], True)
    labels, keys, _ = group_labels(data, subject)
    missing = np.array([is_missing(key) for key in keys])
    return People(np.where(missing[labels], -1, labels), [key_name(key) for key in keys], False)


def some_names(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
