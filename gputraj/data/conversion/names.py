"""What the name of a column or a dimension says of its role."""

import re
from typing import Any

_CLOCKS = ("time", "timestamp", "timepoint", "timestep", "second", "sec", "t", "percent", "frame", "node", "sample")
_CLOCK_HEADS = {"time", "timestamp", "percent", "pct", "elapsed", "clock", "counter"}  # these may follow other words
_CLOCK_ENDINGS = {"s", "m", "u", "n", "sec", "second", "stamp", "point", "step", "id", "idx", "index", "no", "number"}
_IDENTITIES = {
    *("id", "trajectory", "trial", "cycle", "stride", "step", "stroke", "repetition", "rep", "take", "recording"),
    *("case", "instance", "serie", "subject", "participant", "patient", "individual", "session"),
    *("traj", "player", "athlete", "user"),
}
_LABELS = {"label", "clas", "condition", "group"}
_CHANNELS = {
    *("channel", "variable", "feature", "signal", "sensor", "marker", "joint", "keypoint", "landmark", "bodypart"),
    *("dim", "dimension"),
}
_AXES = {"axi", "axe", "space", "coordinate", "coord", "component", "xyz"}


def _words(name: Any) -> list[str]:
    """In lower case and without a final s, which the sets above lack too: "subjectIDs" gives subject and id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()
    words = re.findall(r"[^\W_]+", spaced.removeprefix("n_"))  # aeon's docs say n_cases and n_channels
    return [word.removesuffix("s") or word for word in words] or [""]


def clock_rank(name: Any) -> int | None:
    """For a name such as "Time (ms)", "frame" or "elapsed_time", its place, from the surest sign of time down."""
    words = _words(name)
    if is_row_counter(name):
        return len(_CLOCKS) + 1
    if words == ["sample", "id"]:
        return None
    while len(words) > 1 and words[-1] in _CLOCK_ENDINGS:
        words.pop()
    if len(words) == 1 and words[0] in _CLOCKS:
        return _CLOCKS.index(words[0])
    return len(_CLOCKS) if words[-1] in _CLOCK_HEADS else None


def is_row_counter(name: Any) -> bool:
    """What pandas calls an index that was reset, or saved to a file."""
    return name == "index" or str(name).startswith("Unnamed: ")


def is_identity(name: Any) -> bool:
    """Whether it tells trajectories apart, as "trial", "subject_no" and "playerId" do."""
    first, *rest = _words(name)
    if rest[-1:] == ["id"]:
        return clock_rank(name) is None and not is_channel(name)
    return first in _IDENTITIES and set(rest) <= {"no", "number", "idx", "index", "name"}


def is_label(name: Any) -> bool:
    return _words(name)[-1] in _LABELS


def is_axis(name: Any) -> bool:
    """Whether its values are x, y and z."""
    return " ".join(_words(name)) in _AXES


def is_channel(name: Any) -> bool:
    """Whether its values name channels, or a part of their names, as "marker" and "axis" do."""
    first, *rest = _words(name)
    return is_axis(name) or (first in _CHANNELS and set(rest) <= {"id", "name"})
