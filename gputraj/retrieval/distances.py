"""DTW distances and paths."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.alignment.protocol import Batch
from gputraj.alignment.warping import Warping
from gputraj.backends.cpu.pair import align_arrays, unfold
from gputraj.backends.engine import Engine
from gputraj.data.trajectories import Trajectories, as_samples, as_trajectories, require_same_channels
from gputraj.io.inputs import as_data, require_memory
from gputraj.retrieval.pairwise import distance_matrix, references_of

if TYPE_CHECKING:
    import pandas as pd

_BLOCK = 2048


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """The `distance` between two trajectories, and their `path`: `(steps, 2)` samples of the first and second."""

    distance: float
    path: np.ndarray
    backend: str

    def __repr__(self) -> str:
        return f"<Alignment: distance {self.distance:.6g} over {len(self.path):,} steps, on {self.backend}>"

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.path, columns=["x", "y"]).rename_axis("step")

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the path. Returns the axes."""
        from gputraj import plotting

        ax = plotting.axes(ax)
        ax.plot(*self.path.T, **style)
        ax.set(xlabel="sample of x", ylabel="sample of y")
        return ax


def _cost_and_path(batch: Batch) -> tuple[float, np.ndarray]:
    return float(batch.costs[0]), batch.paths[0]


def align(x: Any, y: Any, band: float | None = None, *, itakura: float | None = None, **options: Any) -> Alignment:
    """Warp one `(samples, channels)` trajectory onto another.

    The distance is the root of the summed squared differences along the path. On a tie the path comes
    from the diagonal, then from the previous sample of `x`. The options are those of `distances`.

    Examples
    --------
    >>> align([0, 0], [3, 4]).distance
    5.0
    """
    engine, limits = Engine.split(options)[0], Warping(band, itakura)
    x, y = as_samples(x, "x"), as_samples(y, "y")
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"cannot compare {x.shape[1]} channels with {y.shape[1]}")
    # One pair cannot fill a GPU, so "auto" stays on the CPU.
    if engine.backend != "cuda" and (found := align_arrays(x, y, limits, engine.dtype)):
        return Alignment(*found, "cpu")
    both = as_trajectories([x, y])
    first, second = both.take(np.array([0])), both.take(np.array([1]))
    aligner = engine.aligner(first, len(y) * (engine.backend == "cuda"), [second])
    matching = aligner.match(aligner.assign(np.zeros(1, np.int64)))
    ((_, (cost, path)),) = matching.map(_cost_and_path, references_of(aligner, second, limits))
    return Alignment(math.sqrt(cost) / aligner.frame.scale, unfold(path, len(x)), aligner.backend)


def distances(
    data: Any,
    other: Any = None,
    band: float | None = None,
    *,
    itakura: float | None = None,
    out: str | os.PathLike | None = None,
    **options: Any,
) -> Any:
    """The DTW distance between each of `data` and each of `other`, or of `data` again.

    Parameters
    ----------
    band, itakura
        A Sakoe-Chiba band as a fraction from 0 to 1, and a greatest slope.
    out
        A new folder, for a matrix too large for memory: it is written there in blocks, as a Zarr array.
    backend, dtype, n_jobs, memory_limit
        See `gputraj.engine.Engine`.

    Returns
    -------
    `(len(data), len(other))` float64, in the data's unit: a NumPy array, or with `out` a Zarr array.
    """
    engine, limits = Engine.split(options)[0], Warping(band, itakura)
    data = as_data(data)
    second = data if other is None else as_data(other)
    require_same_channels(data, second)
    others, shape = [] if other is None else [second], (len(data), len(second))
    if out is not None:
        return _write_blocks(out, data, second, engine, limits, others)
    advice = "pass out= to write it to a Zarr folder in blocks"
    require_memory(f"a {shape[0]:,} by {shape[1]:,} matrix", 8 * shape[0] * shape[1], engine.memory_limit, advice)
    if len(second) > len(data):  # the larger set fills the lanes; the cells are the same either way round
        return distance_matrix(engine.aligner(second, data.lengths.sum(), [data]), data, limits).T
    return distance_matrix(engine.aligner(data, second.lengths.sum(), others), second, limits, other is None)


def _write_blocks(
    out: str | os.PathLike,
    data: Trajectories,
    second: Trajectories,
    engine: Engine,
    limits: Warping,
    others: list[Trajectories],
) -> Any:
    import zarr

    from gputraj.io.matrices import new_matrix

    frame = engine.frame(data, others)
    side = int(np.clip(math.sqrt(engine.memory_limit / 64), 16, _BLOCK))
    with new_matrix(out, (len(data), len(second)), side) as matrix:
        for top in range(0, len(data), side):
            down = slice(top, top + side)
            aligner = engine.in_frame(data.take(np.arange(len(data))[down]), second.lengths.sum(), frame)
            for left in range(0 if others else top, len(second), side):
                across = slice(left, left + side)
                matrix[down, across] = block = distance_matrix(
                    aligner, second.take(np.arange(len(second))[across]), limits
                )
                if not others and left != top:
                    matrix[across, down] = block.T
    return zarr.open_array(os.path.expanduser(out), mode="r")
