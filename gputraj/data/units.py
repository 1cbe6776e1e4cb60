"""Units, as files spell them."""

METRES = {"mm": 1e-3, "cm": 1e-2, "dm": 1e-1, "m": 1.0, "km": 1e3, "in": 0.0254, "ft": 0.3048}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}

_SPELLINGS = {
    **{name: name for name in (*METRES, *SECONDS, "deg", "rad")},
    **{
        f"{prefix}met{ending}": f"{letter}m"
        for prefix, letter in [("milli", "m"), ("centi", "c"), ("", "")]
        for ending in ("er", "ers", "re", "res")
    },
    **dict.fromkeys(["inch", "inches"], "in"),
    **dict.fromkeys(["degree", "degrees", "°"], "deg"),
    **dict.fromkeys(["radian", "radians"], "rad"),
    **dict.fromkeys(["sec", "secs", "second", "seconds"], "s"),
    **dict.fromkeys(["msec", "milliseconds"], "ms"),
    "feet": "ft",
}


def is_unit(text: str) -> bool:
    return text.strip(" []()").casefold() in _SPELLINGS


def standard(text: str) -> str:
    """The short name of a unit that we know; any other as it is."""
    text = text.strip(" \0[]()")
    return _SPELLINGS.get(text.casefold(), text)
