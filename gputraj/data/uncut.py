"""Trials of several strides that were never cut, whose mean is no stride."""

from gputraj.data.trajectories import Trajectories

UNCUT_AT = "uncut_at"
"""In the record of an ingest that was given no cut: a gait event that a recording repeats."""


def require_cut(data: Trajectories) -> None:
    if event := (data.ingest or {}).get(UNCUT_AT):
        raise ValueError(
            f"these are whole trials in which {event} repeats, so their mean would mix different strides; read or "
            f'ingest them with --cut "event:{event}" (cut="event:{event}"), or with --cut none (cut="none") to keep '
            "them whole"
        )
