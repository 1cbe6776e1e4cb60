"""From users' settings to the scorers that a call runs, and how they are combined."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gputraj.data.recording import find_name
from gputraj.data.trajectories import Trajectories, require_same_channels
from gputraj.scoring.combining import Blend, average_blend, levelled
from gputraj.scoring.scorers import INVARIANCES, MIRRORING, SCORERS, Job, ignored_by
from gputraj.support import checks

DEFAULT_IGNORE = ("shift", "scale", "rotation")


def plane_columns(plane: Any, data: Trajectories) -> list[int] | None:
    if plane is None:
        return None
    columns = []
    for each in plane:
        if isinstance(each, str):
            ends = [k for k, name in enumerate(data.channels) if name[-1].lower() == each.lower()]
            each = ends[0] if len(ends) == 1 else data.channels.index(find_name(each, data.channels, "channel"))
        columns.append(checks.whole("a channel of the plane", each, 0, len(data.channels) - 1))
    if len(set(columns)) != 2 or len(columns) != 2:
        raise ValueError(f'a plane is two different channels, such as "xy" or (0, 2); got {plane!r}')
    return columns


def _require_paths(data: Trajectories, plane: list[int] | None, what: str) -> None:
    sizes = (data.bounds.high - data.bounds.low)[:, plane or slice(None)].max(axis=1)
    if not sizes.all():
        raise ValueError(
            f"{what} {sizes.argmin()} is a single point{' in that plane' * bool(plane)}, which has no shape to compare"
        )
    if not 1e-140 < sizes.min() <= sizes.max() < 1e140:
        raise ValueError("the sizes of the paths must lie between 1e-140 and 1e140")
    if len({data.units[k] for k in plane or range(len(data.units))}) > 1:
        raise ValueError("the channels are in different units, so they make no shape; scale them, or name a plane")


class Scoring(NamedTuple):
    """What a call scores with; a single scorer has no blend."""

    job: Job
    blend: Blend | None

    @staticmethod
    def of(
        data: Trajectories,
        other: Trajectories,
        method: Any,
        closed: bool = False,
        plane: Any = None,
        mirror: bool = False,
        ignore: Any = DEFAULT_IGNORE,
    ) -> Scoring:
        require_same_channels(data, other)
        columns, wanted = (
            plane_columns(plane, data),
            {checks.one_of("ignore", each, INVARIANCES) for each in checks.names(ignore)},
        )
        _require_paths(data, columns, "trajectory")
        _require_paths(other, columns, "target")
        channels, mirror, blend = len(columns or data.channels), bool(mirror) or "mirror" in wanted, None
        wanted |= {"mirror"} if mirror else set()
        if hasattr(method, "blend"):
            blend, fitted = method.blend(), method.conditions_
            if fitted.get("closed", closed) != bool(closed):
                raise ValueError(
                    f"the stack was fitted to {'closed outlines' if fitted['closed'] else 'open paths'}; score with "
                    "closed set as it was then"
                )
            mirror = fitted.get("mirror", mirror)
            names = blend.names
        elif isinstance(method, str) and method == "average":
            usable = [name for name, scorer in SCORERS.items() if channels == 2 or not scorer.planar]
            names = tuple(name for name in usable if wanted <= set(ignored_by(name, closed, mirror)))
        else:
            names = checks.names(method)
        for name in names:
            if (
                SCORERS[checks.one_of("method", name, ["average", *SCORERS] if len(names) == 1 else SCORERS)].planar
                and channels != 2
            ):
                raise ValueError(
                    f"{name} compares planar paths, and these have {channels} channels; name a plane, such as "
                    'plane="xy"'
                )
        if not names:
            raise ValueError("no scorers were named")
        if blend is None and not (isinstance(method, str) and method in SCORERS):
            blend = average_blend(names, closed, channels)
        elif blend is None and mirror and method not in MIRRORING and "mirror" not in SCORERS[method].ignores:
            raise ValueError(f"{method} cannot ignore a mirror; these can: {', '.join(MIRRORING)}")
        return Scoring(Job(names, columns, bool(closed), mirror), blend)

    @property
    def best(self) -> float:
        """The score of a path with itself."""
        return float(self.combine(np.array(SCORERS[name].best) for name in self.job.names))

    def combine(self, scores: Iterator[np.ndarray]) -> np.ndarray:
        if self.blend is None:
            return next(scores)
        names, gains, offset = self.blend
        return sum(
            (gain * levelled(name, own) for name, gain, own in zip(names, gains, scores, strict=True)), np.array(offset)
        )
