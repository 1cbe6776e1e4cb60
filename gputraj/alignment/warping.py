"""The limits on a warp, as one value from the users' call to the kernel."""

from dataclasses import dataclass
from typing import NamedTuple

from gputraj.support import checks
from gputraj.support.compiled.bands import SLOPE_UNIT


class Limits(NamedTuple):
    """A `Warping` as the kernels take it: one row of `Layout.limits`."""

    band: float  # 1 for none
    slope: float  # in whole thousandths; 0 for none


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
        band = 1.0 if self.band is None else float(self.band)
        slope = 0.0 if self.itakura is None else float(round(self.itakura * SLOPE_UNIT))
        return Limits(band, slope)


FREE = Warping()
