"""`gputraj outliers`."""

from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    AlignOn,
    By,
    Closed,
    Inputs,
    Keywords,
    Method,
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
    method: Method = None,
    align_on: AlignOn = None,
    nodes: options.MeanNodes = None,
    closed: Closed = False,
    trim: Annotated[float | None, option("The share that the mean leaves out; 0.2 by default.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank trajectories by how little their shape and timing fit their group. Nothing is deleted."""
    from gputraj.backends.engine import Engine
    from gputraj.commands.outliers_report import report_outliers
    from gputraj.commands.running import data_from, reported
    from gputraj.statistics.outliers import USUAL_TRIM, rank_within_groups
    from gputraj.statistics.pairing import pair_up

    groups = listed(by)
    recipe = given(method=method, align_on=listed(align_on), nodes=nodes, closed=closed, **warping)
    recipe["trim"] = USUAL_TRIM if trim is None else trim
    with reported("outliers", out, overwrite, computing, inputs=inputs, by=groups, where=where, **reading) as report:
        data = data_from(inputs, reading, where)
        means = gt.average_by(data, groups, checkpoint=report.folder.checkpoint, **recipe, **computing)
        table = rank_within_groups(data, pair_up(data, means, groups, Engine(**computing)))
        report_outliers(report, data, groups, means, table)
