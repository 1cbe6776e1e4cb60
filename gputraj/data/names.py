"""What the name of a column or a dimension suggests, in a file or in memory. Its values must bear that out."""

import re
from functools import lru_cache

from gputraj.data.recording import folded
from gputraj.data.units import is_unit, standard

ID = "id"  # tells trajectories apart by itself
PART_OF_ID = "part of id"
LABEL = "label"
TIME = "time"
FRAME = "frame"
INDEX = "row number"
CONFIDENCE = "confidence"  # of a point

_NAMES = {
    ID: "id uid trajectory traj track series sequence stroke observation instance",
    PART_OF_ID: "subject subj participant patient person user writer athlete player animal individual session day "
    "trial case take run cycle stride repetition rep side file filename recording",
    LABEL: "label class category target condition group sex gender activity gesture action task sign cluster",
    TIME: "time times t timestamp timestamps datetime seconds secs sec ms millis milliseconds elapsed secondselapsed "
    "elapsedtime sampletimefine",
    FRAME: "frame frames fnum sample step timestep point tick counter packet packetcounter samplecounter",
    INDEX: "index idx unnamed0 row subframe",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
# Words that may be part of a longer name. A name that ends in one of the first kind is more than a hint.
_CLOCK_ENDINGS = {"time", "timestamp", "timepoint", "clock", "elapsed"}
_CLOCK_WORDS = _CLOCK_ENDINGS | {"times", "epoch", "unix", "utc", "ts", "seconds", "millis"}
_COUNTER_ENDINGS = {"counter", "node"}
_COUNTER_WORDS = {"frame", "frames", "count", "packet", "sample", "samples", "seq", "tick", "ticks", "item"}
_COUNTER_WORDS |= _COUNTER_ENDINGS
_SHARES_OF_CYCLE = {"percent", "pct"}
_STEP_OR_TRAJECTORY = ("step", "sampleid")  # these may count either
_CHANNELS = "channel variable feature signal sensor marker joint keypoint landmark bodypart dim dimension"
_AXES = {"axis", "axes", "space", "coordinate", "coordinates", "coord", "coords", "component", "components", "xyz"}


@lru_cache(4096)  # a study's files have the same titles
def split_unit(title: str) -> tuple[str, str]:
    """`x (mm)`, `x [mm]` and `x_mm` are all x in mm."""
    bracketed = re.fullmatch(r"(.+?)\s*[(\[\uff08](.*)[)\]\uff09]", title)
    if bracketed and not re.fullmatch(r"[\d\][]+", bracketed[2]):  # not an index, as in Mat[1][2]
        return bracketed[1], standard(bracketed[2])
    name, _, ending = title.rpartition("_")
    if name and is_unit(ending) and ending.lower() not in ("in", "min"):
        return name, standard(ending)
    return title, ""


def words_of(name: str) -> list[str]:
    """`SampleTimeFine` and `sample_time_fine` have the same three."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


@lru_cache(4096)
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


def hints_at_share_of_cycle(title: str) -> bool:
    return any(word in title.lower() for word in ("%", *_SHARES_OF_CYCLE))


def _singular(name: object) -> str:
    """A dimension is named for all that it counts, such as "trials" or, in aeon's docs, "n_cases"."""
    text = str(name).removeprefix("n_")
    return text if name_role(text) else text.removesuffix("s")


def is_row_counter(name: object) -> bool:
    """Such as what pandas calls an index that was reset, or saved to a file."""
    return name_role(str(name)) == INDEX or str(name).startswith("Unnamed: ")


def clock_rank(name: object) -> int | None:
    """For a name such as "Time (ms)", "frame" or "elapsed_time", its place, from the surest sign of time down."""
    text = _singular(name)
    role = name_role(text)
    words = [word for word in words_of(split_unit(text)[0]) if not is_unit(word)]
    if folded(text) in _STEP_OR_TRAJECTORY:
        return None
    if role == TIME or folded(text) == "timepoint":
        return 0
    if role == FRAME:
        return 2 if may_count_trajectories(name) else 1
    if words and words[-1] in _CLOCK_ENDINGS | _COUNTER_ENDINGS | _SHARES_OF_CYCLE:
        return 3
    return 4 if is_row_counter(name) else None


def may_count_trajectories(name: object) -> bool:
    """Beside a time, "sample" does, as in scikit-learn."""
    return folded(_singular(name)) == "sample" or is_row_counter(name)


def is_identity(name: object) -> bool:
    """Whether it tells trajectories apart, as "trial", "subject_no" and "playerId" do."""
    text = _singular(name)
    return folded(text) in _STEP_OR_TRAJECTORY or (name_role(text) in (ID, PART_OF_ID) and not is_channel(name))


def is_label(name: object) -> bool:
    """Such as "group" or "age_group"."""
    last_word = "".join(words_of(str(name))[-1:])
    return name_role(_singular(last_word)) == LABEL


def is_axis(name: object) -> bool:
    """Whether its values are x, y and z."""
    return str(name).removeprefix("n_").lower() in _AXES


def is_channel(name: object) -> bool:
    """Whether its values name channels, or a part of their names, as "marker" and "axis" do."""
    stem = re.sub("s?(ids?|names?|labels?)?$", "", folded(str(name).removeprefix("n_")))
    return is_axis(name) or stem in _CHANNELS.split()
