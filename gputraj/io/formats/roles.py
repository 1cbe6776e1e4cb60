"""What the columns of a plain table are, going by their names."""

import re

import numpy as np
import pandas as pd

from gputraj.data.recording import folded
from gputraj.data.units import SECONDS, is_unit, standard

ID, PART_OF_ID, LABEL, TIME, FRAME, INDEX = "id", "part of id", "label", "time", "frame", "index"

_NAMES = {
    ID: "id uid trajectory traj track series sequence stroke observation instance",
    PART_OF_ID: "subject subj participant patient person user writer athlete session day trial take run cycle "
    "stride repetition rep side file filename recording",
    LABEL: "label class category target condition group sex gender activity gesture action task sign cluster",
    TIME: "time t timestamp datetime seconds secs sec ms millis milliseconds elapsed",
    FRAME: "frame frames sample step timestep point tick",
    INDEX: "index idx unnamed0 row percent warp subframe",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}


def split_unit(title: str) -> tuple[str, str]:
    """`x (mm)`, `x [mm]` and `x_mm` are all x in mm."""
    if (match := re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]", title)) and not match[2].isdigit():
        return match[1], standard(match[2])
    if (match := re.fullmatch(r"(.+)_(\w+)", title)) and is_unit(match[2]) and match[2].lower() not in ("in", "min"):
        return match[1], standard(match[2])
    return title, ""


def seconds_in(name: str, unit: str) -> float:
    """In one unit of a time column."""
    return SECONDS.get("ms" if name.lower().startswith(("ms", "milli")) else unit, 1.0)


def role_of(name: str) -> str | None:
    word = re.sub("#|(number|num|no|nr|name)$", "", folded(name))
    if word in _ROLES:
        return _ROLES[word]
    if (stem := re.sub("(id|index|idx)$", "", word)) in _ROLES:
        return _ROLES[stem]
    return PART_OF_ID if re.search(r"(?i:[ _.-]id)$|[a-z]I[Dd]$", name) else INDEX if not name else None


def typed(texts: np.ndarray) -> pd.Series:
    """Text as numbers if that loses nothing; so `007` stays text."""
    column = pd.Series(texts)
    known = [str(text) for text in column.dropna().unique()]
    if known and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in known):
        return column.astype("Int64" if column.hasnans else "int64")
    if (
        known
        and all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text) for text in known)
        and len(set(map(float, known))) == len(known)
    ):
        return column.astype("float64")
    return column


def natural(text: object) -> list[object]:
    """A sort key by which trial2 comes before trial10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d{1,100})", str(text)))]
