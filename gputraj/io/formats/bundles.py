"""Files of named arrays, as NPZ and MATLAB's are: which holds the trajectories, and what the others say of it."""

import re
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from gputraj.data.names import TIME, is_channel, name_role
from gputraj.data.recording import folded
from gputraj.io.formats import chosen_parts
from gputraj.io.formats.clocks import even_rate, guessed_tick, stated_tick

Bundle: TypeAlias = dict[str, np.ndarray | list[np.ndarray]]
"""A list holds an array for each trajectory, as a MATLAB cell array does."""

_RATE = re.compile(r"fs|fps|(sampl(e|ing)|frame)?rate|sampl(e|ing)freq(uency)?")
_LISTED = 12


class Context(NamedTuple):
    """What the arrays beside the chosen one say of it."""

    rate: float | None = None
    channels: tuple[str, ...] | None = None
    meta: pd.DataFrame | None = None


def parts_of(value: np.ndarray | list[np.ndarray]) -> list[np.ndarray]:
    return value if isinstance(value, list) else [value]


def _field(name: str) -> str:
    return name.rpartition(".")[2]


def _listing(bundle: Bundle) -> str:
    """Such as `angles (101, 3), trials (6 arrays)`."""
    entries = [
        f"{name} ({len(value)} arrays)" if isinstance(value, list) else f"{name} {value.shape}"
        for name, value in bundle.items()
    ]
    return ", ".join(entries[:_LISTED]) + (", ..." if len(entries) > _LISTED else "")


def _holds_samples(name: str, value: np.ndarray | list[np.ndarray]) -> bool:
    is_numbers = all(part.dtype.kind in "fiu" and part.size > 1 for part in parts_of(value))
    return is_numbers and name_role(_field(name)) != TIME and not _RATE.fullmatch(folded(_field(name)))


def _labels_another(value: np.ndarray | list[np.ndarray], bundle: Bundle) -> bool:
    """Whether it has a whole number, such as a group's, for each trajectory of another array."""
    if isinstance(value, list) or value.ndim != 1 or not np.array_equal(value, np.rint(value)):
        return False
    return any(len(value) == len(other) for other in bundle.values() if isinstance(other, list) or other.ndim > 1)


def chosen_arrays(bundle: Bundle, wanted: str | None) -> list[str]:
    """Those that are asked for; or else the only one that could hold trajectories."""
    if wanted:
        fields = [name for name in bundle if _field(name) == wanted]
        return fields if wanted not in bundle and len(fields) == 1 else chosen_parts(wanted, list(bundle), "array")
    candidates = {name: value for name, value in bundle.items() if _holds_samples(name, value)}
    if not candidates:
        raise ValueError(
            "it holds no array of numbers; a MATLAB table or timetable cannot be read, so save that with writetable"
        )
    labels = [name for name, value in candidates.items() if _labels_another(value, candidates)]
    others = [name for name in candidates if name not in labels]
    if len(others) > 1:
        raise ValueError(f"it holds several arrays; name the one to read (--array): {_listing(candidates)}")
    return others


def _rate_of(name: str, array: np.ndarray, lengths: np.ndarray) -> float | None:
    if array.dtype.kind not in "fiu" or not array.size:
        return None
    if _RATE.fullmatch(folded(name)) and (array == array.flat[0]).all():
        return float(array.flat[0])
    if name_role(name) == TIME and array.ndim == 1 and (lengths == len(array)).all():
        times = pd.Series(array)
        tick = stated_tick(times, name, "") or guessed_tick(times)
        return even_rate(array * tick) if tick else None
    return None


def context_of(bundle: Bundle, chosen: list[str], lengths: np.ndarray, width: int) -> Context:
    """From the arrays in the same struct as the chosen one, and in those around it."""
    context = Context()
    columns = {}
    for name, array in bundle.items():
        field = _field(name)
        if name in chosen or isinstance(array, list) or not chosen[0].startswith(name.removesuffix(field)):
            continue
        if rate := _rate_of(field, array, lengths):
            context = context._replace(rate=rate)
        elif is_channel(field) and array.dtype.kind == "U" and array.shape == (width,):
            context = context._replace(channels=tuple(map(str.strip, array.tolist())))
        elif array.shape == lengths.shape and name_role(field) != TIME:
            columns[field] = array
    return context._replace(meta=pd.DataFrame(columns)) if columns else context
