"""The limits on a warp, as one value from the users' call to the kernel."""

from dataclasses import dataclass

from gputraj.support import checks
from gputraj.support.compiled.bands import SLOPE_UNIT, Limits

_ROUNDING = 1 + 2.0**-50
"""Widens a band by more than float64 rounds it, so that `r / (n - 1)` allows r steps and not one fewer."""


@dataclass(frozen=True)
class Warping:
    """Which paths an alignment may take.

    Attributes
    ----------
    band
        A Sakoe-Chiba band: how far a path may stray from the diagonal, as a fraction from 0 to 1.
    itakura
        The greatest slope of a path, seen from either end.
    """

    band: float | None = None
    itakura: float | None = None

    def __post_init__(self) -> None:
        if self.band is not None:
            checks.number("band", self.band, 0, 1)
        if self.itakura is not None:
            checks.number("itakura", self.itakura, 1, 1000)

    @property
    def limits(self) -> Limits:
        band = 1.0 if self.band is None else min(float(self.band) * _ROUNDING, 1.0)
        slope = 0.0 if self.itakura is None else float(round(self.itakura * SLOPE_UNIT))
        return Limits(band, slope)


FREE = Warping()
