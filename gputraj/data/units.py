"""Units, as files spell them."""

import re

METRES = {"mm": 1e-3, "cm": 1e-2, "dm": 1e-1, "m": 1.0, "km": 1e3, "in": 0.0254, "ft": 0.3048}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}

_OTHER_SPELLINGS = {
    "mm": "millimeter millimeters millimetre millimetres",
    "cm": "centimeter centimeters centimetre centimetres",
    "m": "meter meters metre metres",
    "in": "inch inches",
    "ft": "feet",
    "deg": "degree degrees degs ° º",
    "rad": "radian radians rads",
    "s": "sec secs second seconds",
    "ms": "msec millis millisecond milliseconds",
    "us": "µs usec micros microsecond microseconds",
    "ns": "nsec nanos nanosecond nanoseconds",
}
_SPELLINGS = {name: name for name in (*METRES, *SECONDS, "deg", "rad")} | {
    spelling.casefold(): name for name, spellings in _OTHER_SPELLINGS.items() for spelling in spellings.split()
}


def is_unit(text: str) -> bool:
    return text.strip(" []()").casefold() in _SPELLINGS


def standard(text: str) -> str:
    """The short name of a unit that we know; any other as it is."""
    text = text.strip(" \0[]()")
    return _SPELLINGS.get(text.casefold(), text)


def _letters(unit: str) -> str:
    """`N.mm`, `N*mm` and `Nmm` are one unit, whether or not it is divided by the body's mass."""
    return re.sub(r"[\s.*·-]", "", unit.casefold().partition("/kg")[0])


def moment_length(unit: str) -> str | None:
    """The unit of length in a unit of moment; None for any other unit."""
    match = re.fullmatch(r"(?:n|nt|newton)(mm|cm|m)", _letters(unit))
    return match[1] if match else None


def is_force(unit: str) -> bool:
    return _letters(unit) in ("n", "newton", "newtons", "kn", "lbf", "bw", "%bw")


def is_load(unit: str) -> bool:
    """Whether it is a unit of force, moment or power."""
    return is_force(unit) or bool(moment_length(unit)) or _letters(unit) in ("w", "watt", "watts")


def is_per_body(unit: str) -> bool:
    """Whether the body's mass or weight is already divided out."""
    return unit.casefold().endswith(("/kg", "bw"))
