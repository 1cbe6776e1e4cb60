"""Writing trajectories to an archive."""

from collections.abc import Iterable, Iterator
from copy import deepcopy

from gputraj.data.conversion import as_single
from gputraj.data.forms import TrajectoriesLike
from gputraj.data.trajectories import Trajectories, as_trajectories
from gputraj.io.archive.editing import editing, existing, started
from gputraj.io.archive.packing import BATCH_VALUES
from gputraj.io.inputs import as_data
from gputraj.support import checks
from gputraj.support.options import FilePath


def _batches(data: TrajectoriesLike | Iterable[Trajectories]) -> Iterator[Trajectories]:
    """Users' data as batches: an iterator may give `Trajectories`, or single arrays."""
    if isinstance(data, Iterator) or (isinstance(data, list) and data and isinstance(data[0], Trajectories)):
        return _gathered(data)
    return iter([as_data(data)])


def _gathered(items: Iterable[object]) -> Iterator[Trajectories]:
    pending = []
    values = 0
    for item in items:
        if not isinstance(item, Trajectories):
            values += as_single(item, "a trajectory").samples.size
            pending.append(deepcopy(item))  # with its names; the iterator may use its buffer again
        if pending and (values >= BATCH_VALUES or isinstance(item, Trajectories)):
            yield as_trajectories(pending)
            pending = []
            values = 0
        if isinstance(item, Trajectories):
            yield item
    if pending:
        yield as_trajectories(pending)


def write_archive(
    path: FilePath,
    data: TrajectoriesLike | Iterable[Trajectories],
    append: bool = False,
    overwrite: bool = False,
    chunk_samples: int | None = None,
) -> None:
    """Store trajectories, with their metadata, as they are. The write is atomic.

    Parameters
    ----------
    path
        A local folder. One that holds anything but a gputraj archive is never touched.
    data
        Trajectories in any form, or an iterator of `Trajectories` or of arrays, which is written as it comes.
    append
        If the archive exists, add to it. The channels and their units must be the same.
    overwrite
        If the archive exists, replace it. With neither this nor `append`, an archive that exists is an error.
    chunk_samples
        Samples in each stored chunk; about 2 MB of them by default. An append that gives this is not merged with
        the ones before it.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.write_archive("season.zarr", gt.rowing_strokes(20))
    >>> gt.write_archive("season.zarr", gt.rowing_strokes(5, seed=1), append=True)
    >>> len(gt.open_archive("season.zarr"))
    25
    """
    if chunk_samples is not None:
        checks.whole("chunk_samples", chunk_samples, 1, 2**26)
    existing(path, append, overwrite)
    batches = started(_batches(data))
    with editing(path, append, overwrite) as edit:
        edit.add(batches, chunk_samples=chunk_samples)
