"""From files to trajectories, in memory or in an archive."""

import os
import warnings
from typing import Any

from gputraj.data.trajectories import Trajectories
from gputraj.preparation.loader import Ingest, Loader

_BATCH_VALUES = 2**21


def load(paths: Any, markers: Any = None, **settings: Any) -> Trajectories:
    """Read files, prepare them and cut them into cycles.

    Parameters
    ----------
    paths
        Files, folders, globs, or study tables (or a DataFrame) with a `file` column and metadata.
    markers
        Signals such as "RHEE", or channels such as "RHEE.z", to warp together. By default all measured markers,
        or all of a table's channels.
    relative_to
        Markers whose mean position is subtracted in each frame.
    cut
        "event:NAME"; "event:NAME..NAME" for a part of the cycle; "peak:CHANNEL"; "trough:CHANNEL";
        "rise:CHANNEL=VALUE"; "fall:CHANNEL=VALUE"; or "auto". A cycle includes both of its ends.
    duration
        The shortest and longest to keep, in seconds. By default, cycles of 0.6 to 1.6 times their file's median.
    unit, file_unit, rate
        The unit that lengths are converted to, "m" by default; that of files which state none; and a rate in
        place of the files' own.
    max_gap
        The longest gap to fill, in seconds: 0.1 by default, or 10 samples with no rate. A longer one drops its cycle.
    lowpass
        The cutoff in Hz of a zero-phase Butterworth filter.
    centre, scale
        Subtract each trajectory's mean. "rms" also divides it by its RMS radius, and "z" each channel by its SD.
    absolute
        Accept cycles that lie in different places.
    factors
        For channels in different units, what to multiply each unit by, such as `{"m": 1, "deg": 0.01}`.
    heading, up
        Turn each cycle about the `up` axis to face along the first of the other axes. The heading is "travel",
        or is at right angles to a left and a right marker.
    mirror
        The left-right axis. The left counterparts of the markers and events are taken too, and reflected.
    pattern
        Metadata from the end of each path, such as "{subject}/run_{speed}.c3d".
    format, id, time
        As in `read`.
    n_jobs
        Files read at once.

    Returns
    -------
    Trajectories
        `.dropped` lists what was left out. An unreadable file among good ones also raises a warning.
    """
    loader = Loader(paths, markers=markers, **settings)
    data = loader.whole()
    if loader.outcome.unreadable:
        warnings.warn(f"{loader.outcome}; {loader.outcome.unreadable[0]}", stacklevel=2)
    return data


def ingest(
    paths: Any, archive: str | os.PathLike, *, append: bool = False, overwrite: bool = False, **settings: Any
) -> Ingest:
    """`load` straight into an archive, a few files at a time. `append` and `overwrite` are as in `write_archive`.

    Appending needs the preparation that the archive has. It skips files that are there, by name and content.
    """
    from gputraj.io.archive.reader import ingests_of
    from gputraj.io.archive.writer import write_archive

    loader = Loader(paths, **settings)
    loader.follow(ingests_of(archive) if append else [])
    write_archive(archive, loader.batches(_BATCH_VALUES), append, overwrite, ingest=loader.record)
    return loader.outcome
