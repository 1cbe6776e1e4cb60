"""Foot strikes and foot offs from the markers alone. scripts/check_forces.py measures their accuracy.

1. Each step is located where the foot is farthest in front of the pelvis, and farthest behind it (Zeni, Richards and
   Higginson, 2008).
2. The strike is where the middle of the foot then falls fastest, and a walker's foot off is where it rises fastest
   (O'Connor, Thorpe, O'Malley and Vaughan, 2007).
3. A runner's foot off is where the leg is longest, from the pelvis to the middle of the foot. This stands in for peak
   knee extension, which was the best sign of it for Fellin, Rose, Royer and Davis (2010; PMC3266867), and needs no knee
   markers. A stretch counts as running if the pelvis rises as the feet part.
"""

from typing import NamedTuple

import numpy as np

from gputraj.preparation.cuts import peaks
from gputraj.preparation.legs import Foot, Legs
from gputraj.preparation.signals import low_pass

STRIKE = "Foot Strike"
OFF = "Foot Off"

_LEAST_RATE = 25  # Hz
_SMOOTH = 12  # Hz, for positions and velocities
_TURNING = 0.5  # Hz, for the direction of walking
# Where to look, in seconds from the moment at which the foot is farthest in front of the pelvis, or behind it.
_STRIKE = (0.0, 0.14)
_WALKING_OFF = (-0.1, 0.06)
_RUNNING_OFF = (-0.22, 0.0)


def event_name(side: str, event: str) -> str:
    return f"{side.title()} {event}"


class _Clock(NamedTuple):
    rate: float

    def smooth(self, values: np.ndarray, cutoff: float = _SMOOTH) -> np.ndarray:
        columns = values.reshape(len(values), -1)
        return low_pass(columns, min(cutoff, 0.4 * self.rate), self.rate).reshape(values.shape)

    def frames(self, near: float, window: tuple[float, float]) -> slice:
        first, last = (max(round(near + seconds * self.rate), 0) for seconds in window)
        return slice(first, last + 1)

    def highest(self, values: np.ndarray, near: float, window: tuple[float, float]) -> float:
        """The highest peak in the window, placed between frames; NaN if there is none, or a gap might hide it."""
        frames = self.frames(near, window)
        stretch = values[frames]
        if len(stretch) < 3 or np.isnan(stretch).any():
            return np.nan
        tops = 1 + np.flatnonzero((stretch[1:-1] > stretch[:-2]) & (stretch[1:-1] >= stretch[2:]))
        if not len(tops):
            return np.nan
        best = tops[stretch[tops].argmax()]
        before, top, after = stretch[best - 1 : best + 2]
        return float(frames.start + best + 0.5 * (before - after) / (before - 2 * top + after))


class _Gait:
    """The legs as they move along the direction of walking, and up."""

    def __init__(self, legs: Legs, rate: float) -> None:
        self.clock = _Clock(rate)
        self.up = legs.up
        self.pelvis = self.clock.smooth(legs.pelvis)
        pointing = self.clock.smooth(legs.pointing, _TURNING)
        lengths = np.linalg.norm(pointing, axis=1, keepdims=True)
        self.forward = pointing / np.where(lengths > 0, lengths, np.nan)
        right, left = (self.ahead(foot.heel) for foot in legs.feet.values())
        # A walker vaults over the leg, and so sinks as the feet part. A runner bounces on it, and so rises.
        self.bouncing = np.gradient(np.abs(right - left)) * np.gradient(self.pelvis @ self.up)

    def ahead(self, place: np.ndarray) -> np.ndarray:
        """How far in front of the pelvis it is."""
        return ((self.clock.smooth(place) - self.pelvis) * self.forward).sum(axis=1)

    def is_running(self, near: float) -> bool:
        return bool(np.nansum(self.bouncing[self.clock.frames(near, (-1, 1))]) > 0)

    def extremes(self, reach: np.ndarray, foot: Foot) -> np.ndarray:
        """The peaks of a foot's reach; none if it only sways."""
        if not np.fmax.reduce(reach) - np.fmin.reduce(reach) > foot.length / 2:
            return np.empty(0)
        tops = peaks(reach, share=0.3, first_share=0.02)
        return tops[~np.isnan(reach[np.rint(tops).astype(np.int64)])]  # a gap may hide where the true one is

    def rising(self, foot: Foot) -> np.ndarray:
        """The upward velocity of the middle of the foot."""
        return np.gradient(self.clock.smooth((foot.heel + foot.toe) @ self.up))

    def strikes(self, foot: Foot) -> list[float]:
        """The foot strikes the ground as it falls fastest."""
        falling = -self.rising(foot)
        return [self.clock.highest(falling, near, _STRIKE) for near in self.extremes(self.ahead(foot.heel), foot)]

    def offs(self, foot: Foot) -> list[float]:
        """A walker's foot leaves the ground as it rises fastest, and a runner's as the leg is longest."""
        clock = self.clock
        rising = self.rising(foot)
        extension = np.linalg.norm(clock.smooth((foot.heel + foot.toe) / 2) - self.pelvis, axis=1)
        found = []
        for near in self.extremes(-self.ahead(foot.toe), foot):
            if self.is_running(near):
                found.append(clock.highest(extension, near, _RUNNING_OFF))
            else:
                found.append(clock.highest(rising, near, _WALKING_OFF))
        return found


def footfalls(legs: Legs, rate: float) -> dict[str, np.ndarray]:
    """The frames of `Right Foot Strike`, `Right Foot Off`, and the same on the left."""
    if rate < _LEAST_RATE:
        raise ValueError(f"events from the feet need a rate of {_LEAST_RATE} Hz or more, not {rate:g}")
    if len(legs.pelvis) < 3:
        raise ValueError("it is too short to find events in")
    gait = _Gait(legs, rate)
    events = {}
    for side, foot in legs.feet.items():
        for event, frames in ((STRIKE, gait.strikes(foot)), (OFF, gait.offs(foot))):
            events[event_name(side, event)] = np.unique([frame for frame in frames if not np.isnan(frame)])
    return events
