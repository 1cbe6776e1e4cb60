"""What the name of a column or a dimension says of its role."""

import re
from typing import Any

_CLOCKS = ("time", "timestamp", "timepoint", "timestep", "second", "sec", "t", "percent", "frame", "node", "sample")
_ROW_COUNTERS = ("index", "unnamed")  # what pandas calls an index that was reset, or saved to a file
_CLOCK_ENDINGS = {"s", "m", "u", "n", "sec", "second", "stamp", "point", "step", "id", "idx", "index", "no", "number"}
_IDENTITIES = {
    *("id", "trajectory", "trial", "cycle", "stride", "step", "stroke", "repetition", "rep", "take", "recording"),
    *("case", "instance", "serie", "subject", "participant", "patient", "individual", "session"),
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
    return [word.removesuffix("s") or word for word in re.findall(r"[^\W_]+", spaced)] or [""]


def clock_rank(name: Any) -> int | None:
    """For a name such as "time", "Time (ms)" or "frame", its place from the surest sign of time to the least."""
    first, *rest = _words(name)
    clocks = (*_CLOCKS, *_ROW_COUNTERS)
    if first not in clocks or (first, rest) == ("sample", ["id"]):
        return None
    if first == "unnamed" or set(rest) <= _CLOCK_ENDINGS:
        return clocks.index(first)
    return None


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
