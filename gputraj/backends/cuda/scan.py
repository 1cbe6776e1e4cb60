"""One reference with open ends against windows of a recording, each window a member of the alignment kernel."""

import numpy as np

from gputraj.alignment.protocol import Ends, References, Windows
from gputraj.backends.cuda import device
from gputraj.backends.cuda.launcher import Launcher
from gputraj.backends.cuda.plan import Work
from gputraj.data.trajectories import offsets_of


def ends(samples: np.ndarray, windows: Windows, reference: References, launcher: Launcher) -> Ends:
    frame = launcher.frame
    cupy = device.arrays()
    layout = reference.layout
    count = len(windows.lengths)
    channels = samples.shape[1]
    places = offsets_of(windows.lengths)
    members = np.stack([windows.starts, windows.lengths, np.zeros(count, np.int64), places[:-1]], axis=1)
    work = Work(
        jobs=count,
        length=int(windows.lengths.max()),
        nodes=layout.largest,
        channels=channels,
        itemsize=samples.itemsize,
        traced=False,
        banded=False,
        charged=layout.charged,
        open_ends=layout.open_ends,
    )
    with device.own_stream():
        chosen = launcher.plan(work)
        costs = cupy.empty(places[-1], frame.dtype)
        starts = cupy.empty(places[-1], np.int32)
        arguments = {
            "members": cupy.asarray(members[np.argsort(-windows.lengths, kind="stable")]),
            "member_count": count,
            "copies": 1,
            "starts": cupy.asarray(layout.starts),
            "active": cupy.asarray(np.ones(1, bool)),
            "most_nodes": layout.largest,
            "samples": cupy.asarray(samples),
            "records": cupy.asarray(reference.records),
            "limits": cupy.asarray(layout.limits_in(frame)),
            "rows": cupy.empty(chosen.blocks(chosen.jobs) * chosen.block_rows, frame.dtype),
            "all_bits": cupy.empty(0, np.uint32),
            "rivals": 0,
            "bounds": cupy.empty(0, frame.dtype),
            "placed": True,
            "costs": costs,
            "paths": starts,
        }
        for first in range(0, count, chosen.jobs):
            jobs = min(chosen.jobs, count - first)
            launcher.align(chosen, jobs, first_job=first, **arguments)
        return Ends(costs.get(), starts.get())
