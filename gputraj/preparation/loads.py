"""Forces, moments and powers: their units, how they turn and reflect, and their edges."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gputraj.data.names import split_unit
from gputraj.data.recording import OTHER, NotFound, Recording, Signal, bare, find_name, runs_of
from gputraj.data.units import METRES, is_force, is_load, is_per_body, moment_length
from gputraj.preparation.choosing import is_position
from gputraj.preparation.settings import FROM_FILE

# How a signal behaves when the lab is turned or reflected.
FORCE = "force"  # along the lab's axes: as a direction does
MOMENT = "moment"  # about the lab's axes: a reflection keeps its part about the mirrored axis, and reverses the rest
SEGMENT_FORCE = "segment force"  # along a segment's axes, whose y points to the left on both sides
JOINT_LOAD = "joint load"  # in anatomical terms, such as flexion, as a joint's angles are
PRESSURE_CENTRE = "pressure centre"  # a position, which only a contact has

_OF_A_JOINT = re.compile(r"(?i)ankle|knee|hip|waist|lumbar|neck|shoulder|elbow|wrist|normali[sz]ed")
_PLUG_IN_GAIT_FORCE = re.compile(r"[LR](Ankle|Knee|Hip|Waist|Neck|Shoulder|Elbow|Wrist)Force")
_PRESSURE_CENTRE = re.compile(r"(?i:(^|[^a-z])cop)$|[a-z]COP$|force\d*_p$")
_EDGE_SECONDS = 0.03
_EDGE_FRAMES = 2
_MOST_AT_EDGE = 0.7  # of the peak; a gap that starts at a greater force is no end of a contact


class Load(NamedTuple):
    nature: str
    columns: list[int]  # in a track


@cache
def _nature(name: str, unit: str, width: int, is_place: bool) -> str:
    if is_place:
        return PRESSURE_CENTRE if _PRESSURE_CENTRE.search(name) else ""
    if not is_load(unit):
        return ""
    if width == 3 and _PLUG_IN_GAIT_FORCE.fullmatch(name):
        return SEGMENT_FORCE
    if width != 3 or _OF_A_JOINT.search(name):
        return JOINT_LOAD
    if is_force(unit):
        return FORCE
    return MOMENT if moment_length(unit) else JOINT_LOAD


def nature_of(signal: Signal) -> str:
    """Nothing, if it has nothing to do with a load."""
    return _nature(bare(signal.name), signal.unit, len(signal.channels), is_position(signal))


def reflected(values: np.ndarray, loads: list[Load], axis: int) -> np.ndarray:
    """With each load as the other side of the body would have it."""
    signs = np.ones(values.shape[1], values.dtype)
    for nature, columns in loads:
        if nature == FORCE:
            signs[columns[axis]] = -1
        elif nature == MOMENT:
            signs[np.delete(columns, axis)] = -1
        elif nature == SEGMENT_FORCE:
            signs[columns[1]] = -1
    return values * signs


def with_edges(values: np.ndarray, loads: list[Load], rate: float | None) -> np.ndarray:
    """Loads exist only during a contact, and its events are often a frame or two outside it. This fills those frames.

    The ground's force and moment are zero there, and the others keep their nearest value.
    """
    reach = max(_EDGE_FRAMES, round(_EDGE_SECONDS * (rate or 0)))
    values = values.copy()
    for nature, columns in loads:
        sizes = np.linalg.norm(values[:, columns], axis=1)
        peak = np.fmax.reduce(sizes)
        for start, stop in runs_of(np.isnan(sizes)):
            after_contact = (start - 1, slice(start, min(start + reach, stop)))
            before_contact = (stop, slice(max(stop - reach, start), stop))
            for edge, frames in (after_contact, before_contact):
                if not 0 <= edge < len(values) or (nature == FORCE and sizes[edge] > _MOST_AT_EDGE * peak):
                    continue
                values[frames, columns] = 0 if nature in (FORCE, MOMENT) else values[edge, columns]
    return values


def relabelled(signal: Signal, unit: str) -> Signal:
    """What was taken for a position is none, if its unit is no length."""
    kind = OTHER if is_position(signal) and unit not in METRES else signal.kind
    return signal._replace(unit=unit, kind=kind)


def _stated_mass(recording: Recording, column: str, meta: Mapping[str, Any]) -> Any:
    """A study table's value, or a long table's value for each of its trajectories."""
    known = dict(meta)
    if recording.meta is not None:
        known |= {str(title): cells.to_numpy() for title, cells in recording.meta.items()}
    titles = {split_unit(title)[0]: title for title in known} | {title: title for title in known}
    title = titles[find_name(column, titles, "column of masses")]
    unit = split_unit(title)[1]
    if unit.casefold() not in ("", "kg"):
        raise ValueError(f"the column {title} is in {unit}, and a mass must be in kg")
    return known[title]


def masses_of(recording: Recording, mass: float | str, meta: Mapping[str, Any]) -> np.ndarray:
    """(frames, 1): the body's mass in kg."""
    stated: Any = mass
    if mass == FROM_FILE:
        stated = recording.mass
        if stated is None:
            raise NotFound(
                "it does not state the body's mass; give that in a study table, and name the column (--mass)"
            )
    elif isinstance(mass, str):
        stated = _stated_mass(recording, mass, meta)
    try:
        masses = np.broadcast_to(np.asarray(stated, np.float64), len(recording.lengths))
    except (TypeError, ValueError):
        masses = np.array([np.nan])
    if not ((masses > 0) & np.isfinite(masses)).all():
        raise NotFound(f"its body mass is {stated}, which is no positive number of kg")
    return np.repeat(masses, recording.lengths)[:, None]


def per_kg(signal: Signal, masses: np.ndarray) -> Signal:
    if not is_load(signal.unit) or is_per_body(signal.unit):
        return signal
    return signal._replace(values=signal.values / masses, unit=f"{signal.unit}/kg")
