"""Which axis a body stands along and which way it faces, where its feet and pelvis show that plainly."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from gputraj.data.recording import Recording
from gputraj.preparation.legs import Foot, Legs, foot_markers, hip_markers, pelvis_markers
from gputraj.preparation.settings import AXES, Preparation, Unsuitable
from gputraj.preparation.twins import LEFT, RIGHT

_LOOKS = 200  # frames
_ALONG_AN_AXIS = 0.85  # the cosine between the legs and the axis that they stand along
# As shares of the pelvis's height:
_JOURNEY = 1.5
_NEAR_THE_FLOOR = 0.2
_MOST_BOBBING = 0.25
_STEADY = 0.7  # the length of the mean of some directions, if they are about one direction


class Posture:
    """Nothing is worked out before it is asked for."""

    def __init__(self, recording: Recording, how: Preparation) -> None:
        self._recording = recording
        self._how = how

    @cached_property
    def _legs(self) -> Legs | None:
        """With their gaps, and one marker for the pelvis."""
        recording = self._recording
        with suppress(ValueError):
            pelvis = pelvis_markers(recording, self._how)[0]
            markers = {side: foot_markers(recording, side, self._how) for side in (RIGHT, LEFT)}
            return Legs({side: Foot(heel.values, toe.values) for side, (heel, toe) in markers.items()}, pelvis.values)
        return None

    @cached_property
    def up(self) -> int | None:
        """A rower's or a swimmer's legs lie along an axis too, so the body must also walk, or stand on the floor."""
        if not self._legs:
            return None
        step = self._recording.frames // _LOOKS + 1
        heels = [foot.heel[::step] for foot in self._legs.feet.values()]
        places = np.array([self._legs.pelvis[::step], *heels])
        places = places[:, np.isfinite(places).all(axis=(0, 2))]
        if not places.size:
            return None
        pelvis = places[0]
        rise = (pelvis - places[1:].mean(axis=0)).mean(axis=0)
        axis = int(np.abs(rise).argmax())
        height = abs(rise[axis])
        if height <= _ALONG_AN_AXIS * np.linalg.norm(rise):
            return None
        extents = np.ptp(pelvis, axis=0)
        across = np.linalg.norm(np.delete(extents, axis))
        is_walking = across > max(_JOURNEY * height, extents[axis])
        is_on_floor = abs(places[1:, :, axis].min()) < _NEAR_THE_FLOOR * rise[axis]
        is_standing = is_on_floor and extents[axis] < _MOST_BOBBING * height
        return axis if is_walking or is_standing else None

    @property
    def travels(self) -> bool:
        """Whether the pelvis goes further than the legs are long. With no legs, only travel has shown a direction."""
        if not self._legs:
            return True
        pelvis = self._legs.pelvis
        length = np.fmax.reduce(np.linalg.norm(pelvis - self._legs.feet[RIGHT].heel, axis=1))
        return bool(np.linalg.norm(np.fmax.reduce(pelvis) - np.fmin.reduce(pelvis)) > length)

    def require_up(self) -> None:
        if self._how.up and self.up not in (None, self._how.up_axis):
            name = AXES[self.up]
            raise Unsuitable(
                f"the body stands along {name}, so {self._how.up} is not the axis that points up; give --up {name} "
                f'(up="{name}")'
            )

    def facings(self, frames: np.ndarray) -> np.ndarray:
        """(stretches, 3): where the feet point between each first and last frame; NaN where that is not plain."""
        if not self._legs or self.up is None:
            return np.full((len(frames), 3), np.nan)
        along = np.nan_to_num(sum(foot.toe - foot.heel for foot in self._legs.feet.values()))
        along[:, self.up] = 0
        totals = np.cumsum(np.column_stack([along, np.linalg.norm(along, axis=1)]), axis=0, dtype=np.float64)
        sums = totals[frames[:, 1]] - totals[frames[:, 0]]
        lengths = np.linalg.norm(sums[:, :3], axis=1, keepdims=True)
        return sums[:, :3] / np.where(lengths > _STEADY * sums[:, 3:], lengths, np.nan)

    @property
    def pelvis(self) -> str:
        """Its markers as `--relative-to` takes them, if any are recognised."""
        with suppress(ValueError):
            hips = hip_markers(self._recording, self._how)
            markers = pelvis_markers(self._recording, self._how)
            return ",".join(signal.name for signal in (hips if hips and len(markers) > 1 else markers[:1]))
        return ""

    def heading_options(self, travels: bool, up: int | None = None) -> str:
        """What turns this body to face one way. `up` is a guess, for a body that does not show it."""
        hips = ",".join(signal.name for signal in hip_markers(self._recording, self._how)) or "LEFT,RIGHT"
        up = up if self.up is None else self.up
        options = f"--heading {'travel' if travels else hips} --up {'AXIS' if up is None else AXES[up]}"
        if self._how.mirror and up is not None:
            sideways = AXES[max({0, 1, 2} - {up})]  # a heading lays the body along the first level axis
            if sideways != self._how.mirror:
                options += f" --mirror {sideways}"
        if up is None:
            options += ", with the axis that points up"
        if travels:
            options += f"; on a treadmill, {hips} in place of travel"
        return f"{options}; heading=, up="
