"""From files to trajectories, in memory or in an archive."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import pandas as pd

from gputraj.data.trajectories import Trajectories
from gputraj.preparation.loader import Loader
from gputraj.preparation.outcome import Ingest
from gputraj.preparation.settings import Axis, Changed, Scale
from gputraj.support.options import FilePath

Names: TypeAlias = str | Sequence[str]
Paths: TypeAlias = FilePath | Iterable[FilePath] | pd.DataFrame

_SHOWN_REMARKS = 5


def warn_of(outcome: Ingest) -> None:
    if remarks := outcome.remarks(_SHOWN_REMARKS):
        warnings.warn("\n  ".join([str(outcome), *remarks]), stacklevel=3)


def load(
    paths: Paths,
    markers: Names | None = None,
    *,
    relative_to: Names | None = None,
    cut: str | None = None,
    duration: tuple[float, float] | None = None,
    unit: str = "m",
    file_unit: str | None = None,
    rate: float | None = None,
    max_gap: float | None = None,
    lowpass: float | None = None,
    centre: bool = False,
    scale: Scale | None = None,
    absolute: bool = False,
    factors: Mapping[str, float] | None = None,
    heading: Names | None = None,
    up: Axis | None = None,
    mirror: Axis | None = None,
    exclude: Names | None = None,
    events_from: FilePath | None = None,
    feet: Names | None = None,
    pelvis: Names | None = None,
    envelope: Names | None = None,
    envelope_cutoff: float | None = None,
    mass: float | str | None = None,
    relabel: Mapping[str, str] | None = None,
    pattern: str | None = None,
    format: str | None = None,
    id: Names | None = None,
    time: str | None = None,
    sheet: str | None = None,
    array: str | None = None,
    confidence: float | None = None,
    n_jobs: int | None = None,
) -> Trajectories:
    """Read files, prepare them and cut them into cycles.

    Each channel keeps its own unit. Angles that wrap round, and quaternions that flip their sign, are made continuous.

    Parameters
    ----------
    paths
        Files, folders, globs, or study tables (or a DataFrame) with a `file` column and metadata.
    markers
        Signals such as "RHEE", or channels such as "RHEE.z", to take together; or patterns such as "R*". By default
        all measured markers but those that are missing most of the time, or the channels of a table. A C3D file also
        has its analog channels; its force plates as "FP1", "FP1_moment", "FP1_cop" and "FP1_torque"; and
        "RightGRF" and "RightCOP", on whichever plate that foot is.
    relative_to
        Markers whose mean position is subtracted in each frame.
    cut
        "event:NAME"; "event:NAME..NAME" for a part of the cycle; "peak:CHANNEL"; "trough:CHANNEL";
        "rise:CHANNEL=VALUE"; "fall:CHANNEL=VALUE"; or "auto".
        "contact:FP1" gives the stances on a force plate, and "stride:FP1" the strides that start with them; these
        take several plates, a foot and a threshold in newtons too, as in "contact:FP1,FP2,right=50".
        "like:FILE" gives each place where that example occurs, as `find` does, and "like:FILE@1.2..2.6" takes the
        example from those seconds. FILE may be a saved mean.
        "gaps" makes no cycles, but splits recordings at their long gaps, for a search.
        "none" keeps them whole, to be averaged so even if they hold several strides.
        A cycle includes both of its ends.
    duration
        The shortest and longest to keep, in seconds. By default, cycles of 0.6 to 1.6 times their file's median; a
        file with too few cycles to tell is judged by the other files.
    unit
        The unit that lengths are converted to.
    file_unit
        The unit of length in files that state none, or one that is not known.
    rate
        Samples a second, in place of the files' own.
    max_gap
        The longest gap to fill, in seconds: 0.1 by default, or 10 samples with no rate. A longer one drops its cycle.
        With no cut it drops the recording, unless it only trims its ends, or the body enters or leaves the view.
    lowpass
        The cutoff in Hz of a zero-phase Butterworth filter.
    centre
        Subtract each trajectory's mean.
    scale
        Centre each trajectory and divide it by its RMS radius ("rms"), or each channel by its SD ("z").
    absolute
        Accept cycles that lie in different places, and bodies that face different ways.
    factors
        What to multiply each unit by, such as `{"m": 1, "deg": 0.01}`, so that distances can add them up.
    heading
        Turn each cycle to face along the first level axis. The heading is "travel", or is at right angles to a left
        and a right marker.
    up
        The axis that points up, which a heading needs.
    mirror
        The left-right axis. The left counterparts of the markers and events are taken too, and reflected.
    exclude
        Signals, channels or patterns to leave out of the markers.
    events_from
        Where events come from, in place of the file's own: "feet" finds foot strikes and offs from the markers, and
        "plates" from the force plates. Or a table with the columns `file`, `event`, and `time`, `frame` or `sample`;
        a name such as "{stem}_events.csv" means a table beside each file.
    feet, pelvis
        The right foot's heel and toe marker, and markers on the pelvis, if their names are not usual ones.
    envelope
        EMG channels or patterns, which are taken too, as linear envelopes.
    envelope_cutoff
        Of the envelopes' low-pass filter, in Hz; 6 by default.
    mass
        Divide forces, moments and powers by the body's mass: "file" for the one that a C3D file states, a column of
        the study table, or a number of kg. Those that are per kg already stay as they are.
    relabel
        The true unit of some signals or patterns, such as `{"grf": "N"}`, in place of what the file says.
    pattern
        Metadata from the end of each path, such as "{subject}/run_{speed}.c3d".
    format, id, time, sheet, array, confidence
        As in `read`.
    n_jobs
        Files read at once; by default, as many as there are cores.

    Returns
    -------
    Trajectories
        `.dropped` lists the cycles and files that were left out.

    Warns
    -----
    UserWarning
        If anything was left out, or a reader has a note, such as that a file is cut short.

    Notes
    -----
    Folders are searched in depth. Beside motion capture files, workbooks and MATLAB files are passed over, except for a
    study table; so is walk.xlsx or walk.mat beside walk.csv. Name such a file to read it.

    The metadata gets the columns `file`, `rate`, `cycle`, `start` and `stop` (samples from 0), `first_frame` (the
    file's own number for sample 0) and `side`, where they apply. A column of yours with such a name gets the prefix
    `source_`. The other events within a cycle are stored as their phases from 0 to 1, such as `phase_foot_off` and
    `phase_opposite_foot_strike`, under the same names for both sides.

    If all chosen signals are analog, they keep their own rate, which `start` and `stop` then count. Plates' forces are
    in N and their moments in Nm. "RightGRF" is zero in the swings around a contact, and missing while that foot is down
    off the plates. A centre of pressure is a place in the room, so it needs `relative_to` or `centre`. With a cut at
    events, a cycle is dropped if its foot has no contact with a chosen plate.

    `mirror` reflects positions about the `relative_to` markers, or else midway between the two sides. If a file lacks a
    marker or event of one side, the other side is still kept.

    Examples
    --------
    >>> import gputraj as gt
    >>> import pandas as pd
    >>> time = np.arange(450) / 100
    >>> pd.DataFrame({"time": time, "knee (deg)": 30 * np.sin(2 * np.pi * time)}).to_csv("knee.csv", index=False)
    >>> cycles = gt.load("knee.csv", cut="peak:knee")
    >>> cycles.meta["start"].round().tolist(), cycles.unit
    ([25.0, 125.0, 225.0], 'deg')
    """
    loader = Loader(**locals())
    data = loader.whole()
    warn_of(loader.outcome)
    return data


def ingest(
    paths: Paths,
    archive: FilePath,
    *,
    append: bool = False,
    overwrite: bool = False,
    changed: Changed | None = None,
    markers: Names | None = None,
    relative_to: Names | None = None,
    cut: str | None = None,
    duration: tuple[float, float] | None = None,
    unit: str = "m",
    file_unit: str | None = None,
    rate: float | None = None,
    max_gap: float | None = None,
    lowpass: float | None = None,
    centre: bool = False,
    scale: Scale | None = None,
    absolute: bool = False,
    factors: Mapping[str, float] | None = None,
    heading: Names | None = None,
    up: Axis | None = None,
    mirror: Axis | None = None,
    exclude: Names | None = None,
    events_from: FilePath | None = None,
    feet: Names | None = None,
    pelvis: Names | None = None,
    envelope: Names | None = None,
    envelope_cutoff: float | None = None,
    mass: float | str | None = None,
    relabel: Mapping[str, str] | None = None,
    pattern: str | None = None,
    format: str | None = None,
    id: Names | None = None,
    time: str | None = None,
    sheet: str | None = None,
    array: str | None = None,
    confidence: float | None = None,
    n_jobs: int | None = None,
) -> Ingest:
    """`load` straight into an archive, a few files at a time.

    Parameters
    ----------
    paths
        As in `load`.
    archive
        A local folder, such as "study.zarr".
    append
        If the archive exists, add to it. That needs the preparation that the archive has, and skips the files that
        it holds already.
    overwrite
        If the archive exists, replace it; unless a file fails that did not fail before.
    changed
        What an append does with a file that has changed since it was ingested: "replace" its trajectories, "skip"
        it, or "add" it as another recording. By default such a file is an error, and nothing is added.
    markers, relative_to, cut, duration, unit, file_unit, rate, max_gap, lowpass, centre, scale, absolute, factors
        As in `load`.
    heading, up, mirror, exclude, events_from, feet, pelvis, envelope, envelope_cutoff, mass, relabel
        As in `load`.
    pattern, format, id, time, sheet, array, confidence, n_jobs
        As in `load`.

    Returns
    -------
    Ingest
        `.kept` counts the new trajectories, `.dropped` lists what was left out, and `str()` gives both in a line.

    Warns
    -----
    UserWarning
        As `load` does.

    Examples
    --------
    >>> import gputraj as gt
    >>> np.save("monday.npy", np.random.default_rng(0).normal(size=(4, 50, 3)))
    >>> np.save("friday.npy", np.random.default_rng(1).normal(size=(2, 50, 3)))
    >>> gt.ingest("monday.npy", "week.zarr")
    4 trajectories kept, 0 dropped
    >>> gt.ingest("friday.npy", "week.zarr", append=True)
    2 trajectories kept, 0 dropped
    """
    arguments = dict(locals())
    from gputraj.preparation.ingesting import ingest_into  # which brings in Zarr

    outcome = ingest_into(**arguments)
    warn_of(outcome)
    return outcome
