"""Finding the nine angles of the Gait Profile Score (Baker and others, 2009) among some channels."""

import re

_ANGLES = (  # as Plug-in Gait and its like name them, and as OpenSim does
    ("pelvisx", "pelvistilt"),
    ("pelvisy", "pelvislist", "pelvisobliquity"),
    ("pelvisz", "pelvisrotation"),
    ("hipx", "hipflexion"),
    ("hipy", "hipadduction", "hipabduction"),
    ("hipz", "hiprotation"),
    ("kneex", "knee", "kneeflexion"),
    ("anklex", "ankle", "ankledorsiflexion"),
    ("footprogressz", "footprogressionz", "footprogress", "footprogression"),
)
_SIDED = re.compile(r"(?P<before>right|left|r|l)?(?P<angle>.+?)(?P<after>right|left|r|l)?")


def _side_and_angle(channel: str) -> tuple[str, str]:
    plain = re.sub(r"[^a-z]|angles?", "", channel.rpartition(":")[2].lower())
    match = _SIDED.fullmatch(plain)
    if not match:
        return "", ""
    return (match["before"] or match["after"] or "")[:1], match["angle"]


def profile_columns(channels: tuple[str, ...], units: tuple[str, ...]) -> list[int]:
    """The columns of one leg's nine angles in degrees. Nothing if one is missing, or if both legs have them all."""
    columns = {_side_and_angle(name): column for column, name in enumerate(channels) if units[column] == "deg"}
    legs = set()
    for side in ("r", "l"):
        found = [
            next((columns[own, name] for own in (side, "") for name in names if (own, name) in columns), -1)
            for names in _ANGLES
        ]
        if -1 not in found:
            legs.add(tuple(found))
    return list(legs.pop()) if len(legs) == 1 else []
