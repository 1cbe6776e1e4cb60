"""A study's design, as its metadata shows it: who is in which group, and whether the groups are paired."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gputraj.data.forms import Grouping
from gputraj.data.groups import group_labels
from gputraj.data.trajectories import Trajectories
from gputraj.statistics.people import People, is_missing, key_name, people_of, some_names
from gputraj.statistics.permutation import Labelling

MOST_GROUPS = 20
_LEAST_PEOPLE = 2


class Design(NamedTuple):
    """An observation is all of one person's trajectories in one group."""

    rows: np.ndarray  # the trajectories that are used
    members: np.ndarray  # for each of those, its observation
    labelling: Labelling
    keys: list[Any]  # of the groups
    observations: pd.DataFrame  # subject, group, trajectories
    left_out: pd.DataFrame  # subject, trajectories, reason
    notes: list[str]


def _groups_of(data: Trajectories, by: Grouping) -> tuple[np.ndarray, list[Any]]:
    """Each trajectory's group, or -1 if it has none, and the groups' keys."""
    labels, keys, names = group_labels(data, by)
    if not names:
        raise ValueError("name the column whose groups are to be compared (--by or by=)")
    known = np.array([not is_missing(key) for key in keys])
    keys = [key for key in keys if not is_missing(key)]
    if not 2 <= len(keys) <= MOST_GROUPS:
        raise ValueError(f"a comparison takes 2 to {MOST_GROUPS} groups, but {' and '.join(names)} gives {len(keys):,}")
    return np.where(known, np.cumsum(known) - 1, -1)[labels], keys


def _is_paired(present: np.ndarray) -> bool:
    """`present` is (people, groups). Where both designs could be had, take the one whose smallest group is larger."""
    complete = present.all(axis=1).sum()
    alone = present[present.sum(axis=1) == 1].sum(axis=0).min()
    return bool(complete and complete >= alone)


def _reasons(present: np.ndarray, keys: list[Any], paired: bool | None) -> list[str]:
    """For each person, why they cannot be used, or nothing. With `paired` None, nobody may be in two groups."""
    names = np.array([key_name(key) for key in keys])
    reasons = [""] * len(present)
    counts = present.sum(axis=1)
    if paired:
        for person in np.flatnonzero(counts < len(keys)):
            reasons[person] = f"no trajectory in {' or '.join(names[~present[person]])}"
    elif paired is None:
        for person in np.flatnonzero(counts > 1):
            reasons[person] = "in several groups, while most people are in one"
    return reasons


def _left_out(people: People, groups: np.ndarray, reasons: list[str]) -> pd.DataFrame:
    named = people.labels >= 0
    # The last name, and the last reason, are those of trajectories with no person.
    table = pd.DataFrame({"person": people.labels, "ungrouped": named & (groups < 0)})
    has_reason = np.array([*map(bool, reasons), True])
    counts = table[table["ungrouped"] | has_reason[people.labels]].groupby(["person", "ungrouped"]).size()
    names = [*people.names, "unnamed"]
    causes = [*reasons, "no subject given"]
    rows = [
        (names[person], count, "no group given" if ungrouped else causes[person])
        for (person, ungrouped), count in counts.items()
    ]
    return pd.DataFrame(rows, columns=["subject", "trajectories", "reason"])


def design_of(data: Trajectories, by: Grouping, subject: Grouping, paired: bool | None) -> Design:
    """See `compare` for the arguments."""
    groups, keys = _groups_of(data, by)
    people = people_of(data, subject)
    known = (groups >= 0) & (people.labels >= 0)
    present = np.zeros((len(people.names), len(keys)), bool)
    present[people.labels[known], groups[known]] = True
    if paired and present.all(axis=1).sum() < _LEAST_PEOPLE:
        raise ValueError("a paired test needs two or more people who are in every group; check the subject column")
    if paired is None and _is_paired(present):
        paired = True
    reasons = _reasons(present, keys, paired)
    rows = np.flatnonzero(known & np.array([not reason for reason in reasons])[people.labels])
    cells, members, counts = np.unique(
        people.labels[rows] * len(keys) + groups[rows], return_inverse=True, return_counts=True
    )
    persons, labels = np.divmod(cells, len(keys))

    left_out = _left_out(people, groups, reasons)
    notes = people.notes
    for reason, table in left_out.groupby("reason", sort=False):
        notes.append(f"Left out ({reason}): {some_names(table['subject'].tolist())}.")
    sizes = np.bincount(labels, minlength=len(keys))
    if sizes.min() < _LEAST_PEOPLE:
        raise ValueError(
            f"each group needs two or more people, but {key_name(keys[sizes.argmin()])} has {sizes.min()}. "
            + " ".join(notes)
        )
    observations = pd.DataFrame(
        {
            "subject": [people.names[person] for person in persons],
            "group": [key_name(keys[label]) for label in labels],
            "trajectories": counts,
        }
    )
    return Design(rows, members, Labelling(labels, bool(paired)), keys, observations, left_out, notes)
