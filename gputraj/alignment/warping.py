"""The limits on a warp, as one value from the users' call to the kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.support import checks
from gputraj.support.compiled.bands import SLOPE_UNIT, Limits

_ROUNDING = 1 + 2.0**-50
"""Widens a band by more than float64 rounds it, so that `r / (n - 1)` allows r steps and not one fewer."""
_DEAREST = 2.0**100
"""In a frame. The charges of the longest path then still fit float32."""


@dataclass(frozen=True)
class Warping:
    """Which paths an alignment may take, and what their steps cost.

    Attributes
    ----------
    band
        A Sakoe-Chiba band: how far a path may stray from the diagonal, as a fraction from 0 to 1.
    itakura
        The greatest slope of a path, seen from either end.
    charge
        What each step off the diagonal adds to a path's cost, in the data's squared unit.
    open_ends
        Whether a path may start and end at any sample, as in a search. It still passes every node, and has no band.
    """

    band: float | None = None
    itakura: float | None = None
    charge: float = 0.0
    open_ends: bool = False

    def __post_init__(self) -> None:
        if self.band is not None:
            checks.number("band", self.band, 0, 1)
        if self.itakura is not None:
            checks.number("itakura", self.itakura, 1, 1000)
        checks.number("charge", self.charge)
        if self.open_ends and (self.band is not None or self.itakura is not None):
            raise ValueError("a path with open ends has no diagonal from which to measure a band or a slope")

    @cached_property
    def limits(self) -> Limits:
        band = 1.0 if self.band is None else min(float(self.band) * _ROUNDING, 1.0)
        slope = 0.0 if self.itakura is None else float(round(self.itakura * SLOPE_UNIT))
        return Limits(band, slope, float(self.charge), float(self.open_ends))


FREE = Warping()


def warping_of(band: float | None, itakura: float | None, charge: float) -> Warping:
    """For calls so short that checking the defaults would show in their time."""
    if band is None and itakura is None and type(charge) is float and charge == 0:
        return FREE
    return Warping(band, itakura, charge)


def charge_in(frame: Frame, charge: np.ndarray | float) -> np.ndarray:
    """A charge in a frame's squared unit. It lies on the grid of the squared differences, so it is never subnormal."""
    dearest = _DEAREST / frame.scale / frame.scale
    if np.max(charge) > dearest:
        raise ValueError(
            f"a charge of {np.max(charge):.3g} dwarfs every squared difference in this data; "
            f"keep it under {dearest:.1g}, or set band=0 for no warping"
        )
    step = frame.grid * frame.grid
    return np.rint(np.multiply(charge, frame.scale) * frame.scale / step) * step
