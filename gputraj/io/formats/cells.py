"""From bytes to text, and from a cell's text to a number."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#NV", "#WERT!", "#ZAHL!"]
MISSING = [
    *["", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "na", "null", "NULL", "None", "?", "-"],
    *_SPREADSHEET_ERRORS,
]
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf", re.IGNORECASE)
_DIGITS = re.compile(r"(\d{1,100})")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # thousands, or maybe decimals
_MILLIONS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})+")
# A number with marks between its thousands, by its decimal mark.
GROUPED = {
    ".": "^[-+]?[1-9][0-9]{0,2}([,' \u00a0\u202f][0-9]{3})+([.][0-9]*)?$",
    ",": "^[-+]?[1-9][0-9]{0,2}([.' \u00a0\u202f][0-9]{3})+(,[0-9]*)?$",
}


def decoded(content: bytes) -> str:
    """Text in UTF-8, or as Excel saves it. The threshold is out of reach, since a table does not look like prose."""
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100, preemptive_behaviour=False
    )
    found = min(matches, key=lambda match: match.encoding == "cp1252", default=None)  # which nearly any bytes fit
    if found is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    text = str(found)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def text_of(path: Path) -> str:
    return decoded(path.read_bytes())


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    return cell not in MISSING and not is_number(cell)


def decimal_mark_in(number: str) -> str | None:
    """A point or a comma, if the number shows beyond doubt which it uses."""
    if not re.search("[.,]", number) or _EITHER_WAY.fullmatch(number):
        return None
    if millions := _MILLIONS.fullmatch(number):
        return "." if millions[1] == "," else ","
    return max(".,", key=number.rfind)


def header_number(cell: str, what: str) -> float:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = np.nan
    if not np.isfinite(value):
        raise ValueError(f"its {what} is {cell!r}, not a number")
    return value


def padded(cells: Sequence[str], width: int) -> list[str]:
    """Exactly so many cells."""
    return [*cells, *[""] * width][:width]


def natural(text: object) -> list[object]:
    """A sort key by which trial2 comes before trial10."""
    parts: list[Any] = _DIGITS.split(str(text))
    parts[1::2] = map(int, parts[1::2])
    return parts
