"""Which cells a band allows. kernels/bands.cu finds the same cells with integers.

Cell (i, j) of an n by m matrix is the point (i (m-1), j (n-1)) of a square with sides (n-1)(m-1). Every
quantity below is a whole number that float64 holds exactly, so swapping the two series gives the same cells.
"""

from typing import NamedTuple

import numpy as np

from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer

SLOPE_UNIT = 1000.0
"""Itakura slopes are kept as whole thousandths."""


class Limits(NamedTuple):
    """A `Warping` as the kernels take it: one row of `Layout.limits`.

    A new option is a field here, in `read_limits`, and in the struct of this name in kernels/bands.cu.
    """

    band: float  # 1 for none
    slope: float  # in whole thousandths; 0 for none
    charge: float  # added for each step off the diagonal; the kernels need it in the frame's squared unit
    open_ends: float  # 1 if a path may start and end at any sample, else 0


LIMIT_FIELDS = len(Limits._fields)


@helper
def read_limits(row: Pointer) -> Limits:
    return Limits(band=row[0], slope=row[1], charge=row[2], open_ends=row[3])


@helper
def excludes_cells(limits: Limits) -> bool:
    return limits.band < 1 or limits.slope > 0


@helper
def sakoe_chiba(i: float, last_i: float, last_j: float, band: float) -> tuple[float, float]:
    """The first and last j allowed at i. A band of 0 is the thinnest corridor that holds a path."""
    reach = np.floor(max(band * (last_i * last_j), 0.5 * max(last_i, last_j)))
    low = np.ceil((i * last_j - reach) / last_i)
    high = np.floor((i * last_j + reach) / last_i)
    return (max(low, 0.0), min(high, last_j)) if last_i > 0 else (0.0, last_j)


@helper
def allowed(i: float, last_i: float, last_j: float, limits: Limits) -> tuple[float, float]:
    """The first and last j that both the band and the Itakura slope allow at i."""
    low, high = sakoe_chiba(i, last_i, last_j, limits.band)
    slope = limits.slope
    if slope > 0 and last_i > 0:
        done = i * last_j
        ahead = (last_i - i) * last_j
        steep = SLOPE_UNIT * last_i
        flat = slope * last_i
        least = max(np.ceil(SLOPE_UNIT * done / flat), last_j - np.floor(slope * ahead / steep))
        most = min(np.floor(slope * done / steep), last_j - np.ceil(SLOPE_UNIT * ahead / flat))
        corridor = sakoe_chiba(i, last_i, last_j, 0.0)
        low = max(low, min(least, corridor[0]))
        high = min(high, max(most, corridor[1]))
    return low, high
