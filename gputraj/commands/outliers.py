"""`gputraj outliers`."""

from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    By,
    Closed,
    Inputs,
    Keywords,
    Method,
    Nodes,
    Out,
    Overwrite,
    Where,
    given,
    listed,
    option,
)


@options.all_groups
def outliers(
    inputs: Inputs,
    out: Out,
    warping: Keywords,
    reading: Keywords,
    computing: Keywords,
    by: By = None,
    where: Where = None,
    method: Method = "sot",
    nodes: Nodes = 100,
    closed: Closed = False,
    trim: Annotated[float | None, option("The share that the mean leaves out; 0.2 by default.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank trajectories by how little their shape and timing fit their group. Nothing is deleted."""
    from gputraj.commands.outliers_report import report_outliers
    from gputraj.commands.running import data_from, reported
    from gputraj.statistics.outliers import trimmed_means

    groups, own = listed(by), given(method=method, nodes=nodes, closed=closed, trim=trim, **warping)
    with reported("outliers", out, overwrite, computing, inputs=inputs, by=groups, where=where, **reading) as report:
        data = data_from(inputs, reading, where)
        means = trimmed_means(data, groups, checkpoint=report.folder.checkpoint, **own, **computing)
        report_outliers(report, data, groups, means, gt.outliers(data, means, by=groups, **computing))
