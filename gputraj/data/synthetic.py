"""Made-up movements, for the demo and for trying things out."""

import numpy as np

from gputraj.data.trajectories import Trajectories
from gputraj.support import checks


def rowing_strokes(count: int = 60, seed: int = 0) -> Trajectories:
    """Synthetic loops of an oar's handle, in metres at 100 Hz, that differ in reach, height and rhythm.

    Parameters
    ----------
    count
        The number of strokes.
    seed
        The same seed gives the same strokes.

    Examples
    --------
    >>> import gputraj as gt
    >>> strokes = gt.rowing_strokes(10)
    >>> len(strokes), strokes.channels, strokes.unit
    (10, ('x', 'y', 'z'), 'm')
    """
    random = np.random.default_rng(seed)
    strokes = []
    for _ in range(checks.whole("count", count)):
        time = np.linspace(0, 1, random.integers(180, 300))
        turn = 2 * np.pi * time + random.normal(0.45, 0.15) * np.sin(2 * np.pi * time)
        reach, height, sway = random.normal(1, [0.03, 0.12, 0.1])
        path = np.stack(
            [
                -0.7 * reach * np.cos(turn),
                0.12 * sway * np.sin(turn) ** 2,
                0.14 * height * np.tanh(2 * np.sin(turn)) + 0.03 * np.cos(2 * turn),
            ],
            axis=1,
        )
        strokes.append(path + random.normal(0, 0.012, 3) + random.normal(0, 0.001, path.shape))
    meta = {"source": ["synthetic"] * count, "cycle": np.arange(count)}
    return Trajectories(strokes, meta, units="m", rate=100)
