"""What a column's title suggests. Its values must bear that out; see `roles`."""

import re

from gputraj.data.recording import folded
from gputraj.data.units import is_unit, standard

ID = "id"  # tells trajectories apart by itself
PART_OF_ID = "part of id"
LABEL = "label"
TIME = "time"
FRAME = "frame"
INDEX = "row number"

_NAMES = {
    ID: "id uid trajectory traj track series sequence stroke observation instance",
    PART_OF_ID: "subject subj participant patient person user writer athlete player animal individual session day "
    "trial take run cycle stride repetition rep side file filename recording",
    LABEL: "label class category target condition group sex gender activity gesture action task sign cluster",
    TIME: "time times t timestamp timestamps datetime seconds secs sec ms millis milliseconds elapsed secondselapsed "
    "elapsedtime sampletimefine",
    FRAME: "frame frames fnum sample step timestep point tick counter packet packetcounter samplecounter",
    INDEX: "index idx unnamed0 row subframe",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_CLOCK_WORDS = {"time", "times", "timestamp", "clock", "epoch", "elapsed", "unix", "utc", "ts", "seconds", "millis"}
_COUNTER_WORDS = {"frame", "frames", "counter", "count", "packet", "sample", "samples", "seq", "tick", "ticks", "item"}


def split_unit(title: str) -> tuple[str, str]:
    """`x (mm)`, `x [mm]` and `x_mm` are all x in mm."""
    bracketed = re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]", title)
    if bracketed and not bracketed[2].isdigit():
        return bracketed[1], standard(bracketed[2])
    name, _, ending = title.rpartition("_")
    if name and is_unit(ending) and ending.lower() not in ("in", "min"):
        return name, standard(ending)
    return title, ""


def words_of(name: str) -> list[str]:
    """`SampleTimeFine` and `sample_time_fine` have the same three."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def name_role(title: str) -> str | None:
    """The role that a title names outright."""
    name = split_unit(title)[0]
    if name == "#":
        return INDEX
    plain = folded(name).replace("#", "")
    unnumbered = re.sub("(number|num|no|nr|name)$", "", plain)
    for word in (plain, unnumbered, re.sub("(id|index|idx)$", "", unnumbered)):
        if word in _ROLES:
            return _ROLES[word]
    if plain.endswith("id") and not re.search("(oid|valid|mid|grid|fluid|rigid)$", "".join(words_of(name)[-1:])):
        return PART_OF_ID
    return None


def hints_at_clock(name: str) -> bool:
    return not _CLOCK_WORDS.isdisjoint(words_of(name))


def hints_at_counter(name: str) -> bool:
    return not _COUNTER_WORDS.isdisjoint(words_of(name))
