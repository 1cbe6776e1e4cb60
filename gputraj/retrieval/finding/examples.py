"""Users' examples, in whichever form they come, as samples with names and a rate."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gputraj.data.channels import default_channels
from gputraj.data.conversion import as_single
from gputraj.data.curves import stretch
from gputraj.data.forms import CurveLike
from gputraj.data.trajectories import Trajectories
from gputraj.support import checks

ExamplesLike: TypeAlias = CurveLike | Trajectories | Sequence[CurveLike] | Mapping[Any, CurveLike | Trajectories]
"""One example, a list or `Trajectories` of several, or a dict of them by name."""


class Example(NamedTuple):
    samples: np.ndarray  # (samples, channels), float64
    channels: tuple[str, ...]
    units: tuple[str, ...]
    rate: float | None = None
    joints: tuple[int, ...] = ()  # if it came as (frames, joints, 3): the last two

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.samples), *self.joints) if self.joints else self.samples.shape


def numbers_in(meta: Any, column: str, otherwise: float) -> np.ndarray:
    """A column of metadata, if it holds numbers."""
    if column not in meta or meta[column].dtype.kind not in "iuf":
        return np.full(len(meta), otherwise)
    return meta[column].to_numpy(np.float64, na_value=otherwise)


def _rows(data: Trajectories) -> list[Example]:
    rates = numbers_in(data.meta, "rate", 0.0).tolist()
    return [
        Example(np.array(samples, np.float64), data.channels, data.units, rate or None)
        for samples, rate in zip(data, rates, strict=True)
    ]


def _one(given: Any) -> Example:
    if isinstance(given, Example):
        return given
    if isinstance(given, str | os.PathLike):
        raise ValueError(f"an example cannot be a path; read it first, with gt.load({os.fspath(given)!r})")
    if isinstance(given, Trajectories):
        if len(given) != 1:
            raise ValueError(f"one example must be one trajectory, not {len(given)}")
        return _rows(given)[0]
    if hasattr(given, "nodes") and hasattr(given, "units"):  # a Mean
        length = round(given.length or len(given.nodes))
        rate = (length - 1) / given.duration if given.duration else None
        return Example(stretch(given.nodes, length), given.channels, given.units, rate)
    single = as_single(given, "the example")
    if not np.isfinite(single.samples).all():
        sample = np.argwhere(~np.isfinite(single.samples))[0, 0]
        raise ValueError(f"sample {sample} of the example is missing; take a repetition that has no gap")
    width = single.samples.shape[1]
    return Example(
        samples=np.array(single.samples, np.float64),
        channels=single.channels or default_channels(width),
        units=(single.units,) * width,
        joints=np.shape(given)[1:] if np.ndim(given) == 3 else (),
    )


def _is_one(given: Any) -> bool:
    """A list of numbers, or of lists of them that have one length, is one example."""
    if isinstance(given, Trajectories):
        return len(given) == 1
    if isinstance(given, Example) or not isinstance(given, list | tuple):
        return not isinstance(given, Mapping)
    if all(isinstance(item, list | tuple) for item in given):
        return len(set(map(len, given))) == 1
    return all(isinstance(item, numbers.Real) for item in given)


def examples_of(given: ExamplesLike | Example) -> dict[Any, Example]:
    """By name or number. One example that came by itself has the key None."""
    if _is_one(given):
        return {None: _one(given)}
    if isinstance(given, Mapping):
        examples = {name: _one(each) for name, each in given.items()}
    elif isinstance(given, Trajectories):
        examples = dict(enumerate(_rows(given)))
    else:
        examples = dict(enumerate(map(_one, given)))  # type: ignore[arg-type]
    if not examples:
        raise ValueError("there is no example")
    return examples


def clip_of(recording: Any, between: tuple[float, float]) -> Example:
    """The samples from one time to another, both included. The recording may have been split at its gaps."""
    if not isinstance(recording, Trajectories) or not numbers_in(recording.meta, "rate", 0.0).all():
        raise ValueError("the example has no rate, which times in seconds need; give the rate (rate=, --rate)")
    try:
        begin, end = between
    except (TypeError, ValueError):
        raise ValueError("between must be the example's start and end, in seconds") from None
    checks.number("the example's start", begin)
    if end != math.inf and checks.number("the example's end", end) <= begin:
        raise ValueError(f"the example must end after it starts, not run from {begin:g} to {end:g} s")
    rates = numbers_in(recording.meta, "rate", 0.0)
    firsts = first_frames(recording.meta)
    last_time = ((firsts + recording.lengths - 1) / rates).max()
    starts = np.rint(begin * rates - firsts)
    lasts = np.rint((last_time if end == math.inf else end) * rates - firsts)
    rows = np.flatnonzero((starts >= 0) & (starts <= lasts) & (lasts < recording.lengths))
    if len(rows) > 1:
        raise ValueError(f"{len(rows)} trajectories have those times, and the example must come from one")
    if not len(rows):
        is_late = max(begin, end if end < math.inf else 0) > last_time
        fault = f"ends at {last_time:g} s" if is_late else "has a gap there; take another repetition"
        raise ValueError(f"the example is to run from {begin:g} to {end:g} s, but its recording {fault}")
    (row,) = rows
    whole = _one(recording[[row]])
    return whole._replace(samples=whole.samples[int(starts[row]) : int(lasts[row]) + 1])


def first_frames(meta: Any) -> np.ndarray:
    """Where each trajectory starts in its file's recording."""
    return numbers_in(meta, "start", 0.0) if "file" in meta else np.zeros(len(meta))
