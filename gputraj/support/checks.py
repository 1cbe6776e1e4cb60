"""Checks on the settings that users pass, with one wording for all of them."""

import difflib
import math
import numbers
import re
from collections.abc import Iterable
from typing import Any

import numpy as np


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def number(name: str, value: Any, least: float = 0, most: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value) or not least <= float(value) <= most:
        span = f"of {least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise ValueError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value


def names(value: Any) -> tuple[str, ...]:
    """None, one name, or several."""
    if value is None:
        return ()
    return (value,) if isinstance(value, str) else tuple(map(str, value))


def suggest(name: str, known: Iterable[Any]) -> str:
    """The end of a message about a wrong name: the near matches, or else what there is."""
    names = [str(each) for each in known]
    folded = {each.casefold().rpartition(":")[2]: each for each in names}
    near = difflib.get_close_matches(str(name).casefold().rpartition(":")[2], folded, n=4, cutoff=0.6)
    ending = [each for each in folded if re.search(rf"[\s._]{re.escape(str(name).casefold())}$", each)]
    near = ending[:4] or near  # devices put their own prefix before a name
    if near:
        return "did you mean " + " or ".join(repr(folded[each]) for each in near) + "?"
    if not names:
        return "there are none"
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return "there are: " + ", ".join(names[:12]) + more


def known_options(options: Iterable[str], known: list[str]) -> None:
    for name in options:
        if name not in known:
            raise TypeError(f"there is no option {name!r}; {suggest(name, known)}")


def weights_for(count: int, weights: Any) -> np.ndarray:
    """One float64 weight for each trajectory."""
    if weights is None:
        return np.ones(count)
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"weights must all be numbers ({error})") from None
    if values.shape != (count,):
        raise ValueError(f"there must be one weight for each of the {count} trajectories; got shape {values.shape}")
    bad = np.flatnonzero(~((values == 0) | ((values >= 1e-100) & (values <= 1e100))))
    if len(bad):
        raise ValueError(f"weight {bad[0]} is {values[bad[0]]}; weights must be 0, or from 1e-100 to 1e100")
    if not values.any():
        raise ValueError("all weights are 0")
    return values


def require_memory(what: str, size: float, limit: int, advice: str) -> None:
    if size > limit:
        raise ValueError(f"{what} needs {size / 1e9:,.3g} GB, over the memory limit of {limit / 1e9:,.3g} GB; {advice}")
