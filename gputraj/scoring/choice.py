"""From users' settings to the scorers that a call runs, and how they are combined."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np

from gputraj.data.matching import require_same_channels
from gputraj.data.recording import find_name
from gputraj.data.trajectories import Trajectories
from gputraj.scoring.bodies import Body, body_of
from gputraj.scoring.combining import Blend, average_blend, levelled
from gputraj.scoring.scorers import INVARIANCES, MIRRORING, SCORERS, Job, ignored_by
from gputraj.support import checks

DEFAULT_IGNORE = ("shift", "scale", "rotation")
_FOR_BODIES = ("vector", "procrustes", "procrustes_dtw")
"""The scorers that follow a body's postures in order. The others made the ensemble worse at telling actions apart."""


@runtime_checkable
class FittedStack(Protocol):
    """A `Stack`, named without importing scikit-learn."""

    conditions_: dict[str, Any]

    def blend(self) -> Blend: ...

    @property
    def knows_bodies(self) -> bool: ...


ScoreMethod: TypeAlias = str | Sequence[str] | FittedStack
"""A scorer's name, several names, "average", or a fitted `Stack`."""
Plane: TypeAlias = str | Sequence[str | int] | None
"""Two channels, such as "xz" or (0, 2)."""
Ignored: TypeAlias = str | Sequence[str] | None
"""Any of "shift", "scale", "rotation", "mirror" and "direction"."""


def _column(channel: str | int, channels: Sequence[str]) -> int:
    """A channel by its number, its name, or a last letter that no other has."""
    if not isinstance(channel, str):
        return checks.whole("a channel of the plane", channel, 0, len(channels) - 1)
    by_letter = [k for k, name in enumerate(channels) if name[-1].lower() == channel.lower()]
    if len(by_letter) == 1:
        return by_letter[0]
    return channels.index(find_name(channel, channels, "channel"))


def plane_columns(plane: Plane, data: Trajectories) -> list[int] | None:
    if plane is None:
        return None
    columns = [_column(channel, data.channels) for channel in plane]
    if len(set(columns)) != 2 or len(columns) != 2:
        raise ValueError(f'a plane is two different channels, such as "xy" or (0, 2); got {plane!r}')
    return columns


def _require_paths(data: Trajectories, plane: list[int] | None, what: str) -> None:
    sizes = (data.bounds.high - data.bounds.low)[:, plane or slice(None)].max(axis=1)
    if not sizes.all():
        where = " in that plane" if plane else ""
        raise ValueError(f"{what} {sizes.argmin()} is a single point{where}, which has no shape to compare")
    if not 1e-140 < sizes.min() <= sizes.max() < 1e140:
        raise ValueError("the sizes of the paths must lie between 1e-140 and 1e140")
    if len({data.units[k] for k in plane or range(len(data.units))}) > 1:
        raise ValueError("the channels are in different units, so they make no shape; scale them, or name a plane")


def _invariances(ignore: Ignored) -> set[str]:
    return {checks.one_of("ignore", each, INVARIANCES) for each in checks.names(ignore)}


def _ensemble(wanted: set[str], channels: int, closed: bool, mirror: bool) -> tuple[str, ...]:
    """The scorers that suit so many channels, and ignore all that is wanted."""
    usable = [name for name, scorer in SCORERS.items() if channels == 2 or not scorer.planar]
    return tuple(name for name in usable if wanted <= ignored_by(name, closed, mirror))


def _job(names: tuple[str, ...], plane: list[int] | None, body: Body | None, closed: bool, mirror: bool) -> Job:
    if body is None:
        return Job(names, plane, closed, mirror)
    return Job(names, body.columns, closed, mirror, body.markers)


def _require_usable(names: tuple[str, ...], channels: int) -> None:
    choices = ["average", *SCORERS] if len(names) == 1 else list(SCORERS)
    for name in names:
        if name not in SCORERS:
            raise ValueError(f"method must be one of {', '.join(choices)}; got {name!r}")
        if SCORERS[name].planar and channels != 2:
            raise ValueError(
                f'{name} compares planar paths, and these have {channels} channels; name a plane, such as plane="xy"'
            )


def _require_effect(job: Job, ignore: Ignored) -> None:
    """Named scorers ignore what they were built to. All that can still be asked of them is to ignore a mirror."""
    ignored = [ignored_by(name, job.closed, job.mirror) for name in job.names]
    if job.mirror and not any("mirror" in each for each in ignored):
        raise ValueError(f"{' and '.join(job.names)} cannot ignore a mirror; these can: {', '.join(MIRRORING)}")
    if ignore is None:
        return
    wanted = _invariances(ignore)
    if "mirror" not in wanted or not all(wanted <= each for each in ignored):
        raise ValueError(
            f'ignore picks the scorers of the method "average", so it cannot change {", ".join(job.names)}; '
            "gputraj.scorers() lists what each scorer ignores"
        )


def _stack_mirrors(stack: FittedStack, closed: bool, mirror: bool, ignore: Ignored) -> bool:
    """Whether a stack's scorers ignore a mirror. It must score as it did when it was fitted."""
    fitted = stack.conditions_
    if fitted.get("closed", closed) != closed:
        kind = "closed outlines" if fitted["closed"] else "open paths"
        raise ValueError(f"the stack was fitted to {kind}; score with closed set as it was then")
    if ignore is not None:
        raise ValueError("ignore has no effect on a stack, whose scorers were chosen when it was fitted")
    if mirror and not fitted.get("mirror", True):
        raise ValueError("the stack was fitted to scores that see a mirror; fit it to scores made with mirror=True")
    return fitted.get("mirror", mirror)


class Scoring(NamedTuple):
    """What a call scores with; a single scorer has no blend."""

    job: Job
    blend: Blend | None

    @staticmethod
    def of(
        data: Trajectories,
        other: Trajectories,
        method: Any,
        *,
        closed: bool = False,
        plane: Plane = None,
        mirror: bool = False,
        ignore: Ignored = None,
        narrowed: bool = True,
    ) -> Scoring:
        """The options are those of `similarity`. Unless `narrowed`, a body's "average" has every scorer that suits."""
        require_same_channels(data, other)
        columns = plane_columns(plane, data)
        _require_paths(data, columns, "trajectory")
        _require_paths(other, columns, "target")
        channels = len(columns or data.channels)
        body = None if columns else body_of(data.channels, other.channels)
        closed = bool(closed)
        mirror = bool(mirror) or "mirror" in _invariances(ignore)

        if hasattr(method, "blend"):
            blend = method.blend()
            if not blend.names:
                raise ValueError("the stack gives no scorer any weight")
            _require_usable(blend.names, channels)
            mirror = _stack_mirrors(method, closed, mirror, ignore)
            return Scoring(_job(blend.names, columns, body if method.knows_bodies else None, closed, mirror), blend)

        if isinstance(method, str) and method == "average":
            wanted = _invariances(DEFAULT_IGNORE if ignore is None else ignore)
            if mirror:
                wanted.add("mirror")
            names = _ensemble(wanted, channels, closed, mirror)
            if body and narrowed:
                names = tuple(name for name in names if name in _FOR_BODIES) or names
            return Scoring(_job(names, columns, body, closed, mirror), average_blend(names, closed, channels))

        job = _job(checks.names(method), columns, body, closed, mirror)
        if not job.names:
            raise ValueError("no scorers were named")
        _require_usable(job.names, channels)
        _require_effect(job, ignore)
        return Scoring(job, None if isinstance(method, str) else average_blend(job.names, closed, channels))

    @property
    def best(self) -> float:
        """The score of a path with itself."""
        return float(self.combine(np.array(SCORERS[name].best) for name in self.job.names))

    def combine(self, scores: Iterable[np.ndarray]) -> np.ndarray:
        """One score from those of each scorer in turn."""
        if self.blend is None:
            return next(iter(scores))
        total = np.array(self.blend.offset)
        for name, gain, own in zip(self.blend.names, self.blend.gains, scores, strict=True):
            total = total + gain * levelled(name, own)
        return total
