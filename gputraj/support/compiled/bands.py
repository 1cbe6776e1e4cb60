"""Which cells a band allows. kernels/bands.cu repeats these operations one for one.

Cell (i, j) of an n by m matrix is the point (i (m-1), j (n-1)) of a square with sides (n-1)(m-1). Every
quantity below is a whole number that float64 holds exactly, so swapping the two series gives the same cells.
"""

import numpy as np

from gputraj.support.compiled.jit import helper

SLOPE_UNIT = 1000.0
"""Itakura slopes are kept as whole thousandths."""


@helper
def sakoe_chiba(i: float, last_i: float, last_j: float, band: float) -> tuple[float, float]:
    """The first and last j allowed at i. A band of 0 is the thinnest corridor that holds a path."""
    reach = np.floor(max(band * (last_i * last_j), 0.5 * max(last_i, last_j)))
    low, high = np.ceil((i * last_j - reach) / last_i), np.floor((i * last_j + reach) / last_i)
    return (max(low, 0.0), min(high, last_j)) if last_i > 0 else (0.0, last_j)


@helper
def allowed(i: float, last_i: float, last_j: float, band: float, slope: float) -> tuple[float, float]:
    """The first and last j that both a band and an Itakura slope (0 for none) allow at i."""
    low, high = sakoe_chiba(i, last_i, last_j, band)
    if slope > 0 and last_i > 0:
        done, ahead = i * last_j, (last_i - i) * last_j
        steep, flat = SLOPE_UNIT * last_i, slope * last_i
        least = max(np.ceil(SLOPE_UNIT * done / flat), last_j - np.floor(slope * ahead / steep))
        most = min(np.floor(slope * done / steep), last_j - np.ceil(SLOPE_UNIT * ahead / flat))
        corridor = sakoe_chiba(i, last_i, last_j, 0.0)
        low, high = max(low, min(least, corridor[0])), min(high, max(most, corridor[1]))
    return low, high
