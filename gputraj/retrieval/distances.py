"""DTW distances and paths."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from gputraj.alignment.protocol import Batch, require_feasible
from gputraj.alignment.warping import Warping, warping_of
from gputraj.backends.cpu.pair import align_arrays, path_bytes, unfold
from gputraj.backends.engine import Engine, precision_named
from gputraj.data.conversion import as_pair
from gputraj.data.forms import TrajectoriesLike
from gputraj.data.matching import matched
from gputraj.data.trajectories import Trajectories, as_trajectories
from gputraj.io.inputs import as_data
from gputraj.retrieval.pairwise import distance_matrix, references_of
from gputraj.support.checks import require_memory
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision

if TYPE_CHECKING:
    import pandas as pd
    import zarr
    from matplotlib.axes import Axes

_BLOCK = 2048


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """How one trajectory is warped onto another. `align` makes it.

    Attributes
    ----------
    distance
        The root of the summed squared differences along the path, and of its charges, in the data's unit.
    path
        `(steps, 2)`: at each step, the sample of the first trajectory and the sample of the second that are matched.
    backend
        Where it was computed: "cpu" or "cuda".

    Examples
    --------
    >>> import gputraj as gt
    >>> alignment = gt.align([0, 1, 1, 2], [0, 1, 2])
    >>> alignment
    <Alignment: distance 0 over 4 steps, on cpu>
    >>> alignment.to_frame()["y"].tolist()
    [0, 1, 1, 2]
    """

    distance: float
    path: np.ndarray
    backend: str

    def __repr__(self) -> str:
        return f"<Alignment: distance {self.distance:.6g} over {len(self.path):,} steps, on {self.backend}>"

    def to_frame(self) -> pd.DataFrame:
        """The path as a table, with a row for each step."""
        import pandas as pd

        return pd.DataFrame(self.path, columns=["x", "y"]).rename_axis("step")

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the path, in a `style` that Matplotlib's `plot` takes. Returns the axes."""
        from gputraj import plotting

        axes = plotting.axes(ax)
        axes.plot(*self.path.T, **style)
        axes.set(xlabel="sample of x", ylabel="sample of y")
        return axes


def _cost_and_path(batch: Batch) -> tuple[float, np.ndarray]:
    return float(batch.costs[0]), batch.paths[0]


def align(
    x: ArrayLike,
    y: ArrayLike,
    band: float | None = None,
    *,
    itakura: float | None = None,
    charge: float = 0.0,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> Alignment:
    """Warp one trajectory onto another by dynamic time warping (DTW).

    Parameters
    ----------
    x, y
        `(samples, channels)` or `(samples,)` values. Their lengths may differ.
    band, itakura, charge, dtype
        As in `distances`.
    backend
        One pair cannot fill a GPU, so "auto" takes the CPU.
    n_jobs
        The most threads to use. One pair takes one.
    memory_limit
        As in `distances`. A pair whose path would need more is refused.

    Returns
    -------
    Alignment
        The distance and the path. On a tie the path comes from the diagonal, then from the previous sample of `x`.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.align([0, 0], [3, 4]).distance
    5.0
    >>> gt.align([0, 1, 2, 2], [0, 0, 1, 2]).path.tolist()
    [[0, 0], [0, 1], [1, 2], [2, 3], [3, 3]]
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    warping = warping_of(band, itakura, charge)
    x, y = as_pair(x, y)
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"cannot compare {x.shape[1]} channels with {y.shape[1]}")
    if engine.backend != "cuda":
        size = path_bytes(len(x), len(y), x.shape[1], warping, engine.dtype)
        require_memory("this path", size, engine.memory_limit, "cut the recordings or lower their rate")
        if found := align_arrays(x, y, warping, engine.dtype, traced=True):
            distance, path = found
            return Alignment(distance, unfold(path, len(x)), "cpu")
    both = as_trajectories([x, y], "samples_first")
    first = both.take(np.array([0]))
    second = both.take(np.array([1]))
    aligner = engine.aligner(first, nodes=0, others=[second])  # with no work declared, "auto" stays on the CPU
    matching = aligner.match(aligner.assign(np.zeros(1, np.int64)))
    ((_, (cost, path)),) = matching.map(_cost_and_path, references_of(aligner, second, warping))
    return Alignment(math.sqrt(cost) / aligner.frame.scale, unfold(path, len(x)), aligner.backend)


def distance(
    x: ArrayLike,
    y: ArrayLike,
    band: float | None = None,
    *,
    itakura: float | None = None,
    charge: float = 0.0,
    dtype: Precision = "auto",
) -> float:
    """The dynamic time warping (DTW) distance between two trajectories. For many pairs, `distances` is far quicker.

    Parameters
    ----------
    x, y
        `(samples, channels)` or `(samples,)` values. Their lengths may differ.
    band, itakura, charge, dtype
        As in `distances`.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.distance([0, 0], [3, 4])
    5.0
    """
    x, y = as_pair(x, y)
    warping = warping_of(band, itakura, charge)
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"cannot compare {x.shape[1]} channels with {y.shape[1]}")
    if found := align_arrays(x, y, warping, precision_named(dtype), traced=False):
        return found[0]
    both = as_trajectories([x, y], "samples_first")
    return float(distances(both[:1], both[1:], band, itakura=itakura, charge=charge, dtype=dtype, backend="cpu")[0, 0])


@overload
def distances(
    data: TrajectoriesLike,
    other: TrajectoriesLike | None = None,
    band: float | None = None,
    *,
    itakura: float | None = None,
    charge: float = 0.0,
    out: None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> np.ndarray: ...


@overload
def distances(
    data: TrajectoriesLike,
    other: TrajectoriesLike | None = None,
    band: float | None = None,
    *,
    itakura: float | None = None,
    charge: float = 0.0,
    out: FilePath,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> zarr.Array: ...


def distances(
    data: TrajectoriesLike,
    other: TrajectoriesLike | None = None,
    band: float | None = None,
    *,
    itakura: float | None = None,
    charge: float = 0.0,
    out: FilePath | None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> np.ndarray | zarr.Array:
    """The dynamic time warping (DTW) distance between each trajectory of `data` and each of `other`.

    A distance is the root of the summed squared differences along the best warping path.

    Parameters
    ----------
    data
        `(samples, channels)` arrays of any lengths, `Trajectories`, or an archive or its path.
    other
        The same. Without it, `data` is compared with itself.
    band
        A Sakoe-Chiba band: how far a path may stray from the diagonal, as a fraction from 0 to 1. For trajectories
        of `n` samples, `r / (n - 1)` allows `r` samples either way.
    itakura
        The greatest slope of a path, seen from either end: 2 lets one trajectory get twice as far as the other.
    charge
        What each step off the diagonal adds to the sum, in the data's squared unit (amerced DTW; Herrmann and Webb,
        2023). A path then warps only where that gains more than it costs. A tenth of the data's variance is mild.
    out
        A new folder, for a matrix too large for memory: it is written there in blocks, as a Zarr array.
    backend
        "cpu", "cuda", or "auto", which takes a GPU if there is one and the job is long enough. The results are
        bit-identical on each.
    dtype
        The precision of the work. "auto" is "float32", unless that would blur some movement; then it is "float64".
    n_jobs
        The number of threads; all cores by default.
    memory_limit
        Bytes, or a size such as "2GB", for each process; three quarters of the machine's memory by default.

    Returns
    -------
    numpy.ndarray or zarr.Array
        `(len(data), len(other))` float64 distances in the data's unit: a Zarr array if `out` is given.

    Raises
    ------
    ValueError
        If one pair has over 1.1e12 cells (a million samples squared) inside the band.

    Notes
    -----
    A path pairs the first samples, and goes on to the last by stepping forward in one trajectory, in the other or in
    both. For lengths n and m, `band` allows the pair (i, j) if `|i(m-1) - j(n-1)| <= max(band (n-1)(m-1), max(n-1, m-1)
    / 2)`. Both `band` and `itakura` are symmetric, and always leave a path.

    Examples
    --------
    >>> import gputraj as gt
    >>> early, late = [0, 1, 0, 0], [0, 0, 1, 0]
    >>> gt.distances([early], [late, [0, 3, 0]])
    array([[0., 2.]])
    >>> gt.distances([early, late], band=0).round(2)
    array([[0.  , 1.41],
           [1.41, 0.  ]])
    >>> gt.distances([early], [late], charge=0.125)  # two steps off the diagonal
    array([[0.5]])
    >>> gt.distances(gt.rowing_strokes(20), out="distances.zarr").shape
    (20, 20)
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    warping = Warping(band, itakura, charge)
    first = as_data(data)
    same = other is None
    second = first if same else as_data(other)
    first, second = matched(first, second)
    # The aligner checks this too, but only once the samples have been read.
    require_feasible(first.lengths.max(), second.lengths.max(), warping.limits.band, traced=False)
    if out is not None:
        return _write_blocks(out, first, second, engine, warping, same)
    require_memory(
        f"a {len(first):,} by {len(second):,} matrix",
        8 * len(first) * len(second),
        engine.memory_limit,
        "pass out= to write it to a Zarr folder in blocks",
    )
    if len(second) > len(first):  # the larger set fills the lanes; the cells are the same either way round
        return distance_matrix(engine.aligner(second, first.lengths.sum(), [first]), first, warping).T
    aligner = engine.aligner(first, second.lengths.sum(), [] if same else [second])
    return distance_matrix(aligner, second, warping, same)


def _write_blocks(
    out: FilePath, first: Trajectories, second: Trajectories, engine: Engine, warping: Warping, same: bool
) -> zarr.Array:
    import zarr

    from gputraj.io.matrices import new_matrix

    frame = engine.frame(first, [] if same else [second])
    side = int(np.clip(math.sqrt(engine.memory_limit / 64), 16, _BLOCK))
    with new_matrix(out, (len(first), len(second)), side) as matrix:
        for top in range(0, len(first), side):
            down = slice(top, top + side)
            aligner = engine.in_frame(first.take(np.arange(len(first))[down]), second.lengths.sum(), frame)
            for left in range(top if same else 0, len(second), side):
                across = slice(left, left + side)
                block = distance_matrix(aligner, second.take(np.arange(len(second))[across]), warping)
                matrix[down, across] = block
                if same and left != top:
                    matrix[across, down] = block.T
    return zarr.open_array(os.path.expanduser(out), mode="r")
