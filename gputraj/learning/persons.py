"""A study as one curve for each person, so that people can be clustered."""

import numpy as np
import pandas as pd

from gputraj.data.forms import Grouping
from gputraj.data.trajectories import Trajectories
from gputraj.statistics.people import People, people_of

_OF_SAMPLES = ["rate", "cycle", "start", "stop", "first_frame"]  # these say nothing true of a mean


def numbered_people(data: Trajectories, subject: Grouping) -> People:
    people = people_of(data, subject)
    if (people.labels < 0).any():
        raise ValueError(f"trajectory {people.labels.argmin()} has no subject; name its person, or leave it out")
    return people


def _first_rows(people: People) -> np.ndarray:
    return np.unique(people.labels, return_index=True)[1]


def one_for_each(classes: np.ndarray, people: People) -> np.ndarray:
    """Each person's class, from those of the trajectories."""
    own = classes[_first_rows(people)]
    mixed = own[people.labels] != classes
    if mixed.any():
        name = people.names[people.labels[mixed.argmax()]]
        raise ValueError(
            f"subject {name} has several of the known labels; add the labels' column to the subject's, "
            "for a mean of each person under each label"
        )
    return own


def as_people(data: Trajectories, people: People, means: list[np.ndarray]) -> Trajectories:
    """The people's means, with the metadata that is constant within each person."""
    meta = data.meta.drop(columns=_OF_SAMPLES, errors="ignore")
    firsts = _first_rows(people)
    constant = []
    for name, column in meta.items():
        codes = pd.factorize(column)[0]
        if (codes[firsts][people.labels] == codes).all():
            constant.append(name)
    described = meta[constant].iloc[firsts].reset_index(drop=True)
    if not constant:
        described["subject"] = people.names
    described["trajectories"] = np.bincount(people.labels)
    return Trajectories(
        means, described, channels=data.channels, units=data.units, layout="samples_first", bones=data.bones
    )
