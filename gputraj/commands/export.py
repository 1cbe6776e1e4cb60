"""`gputraj export`."""

from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    Closed,
    Inputs,
    Keywords,
    Out,
    Overwrite,
    Where,
    listed,
    option,
)


@options.all_groups
def export(
    inputs: Inputs,
    out: Out,
    warping: Keywords,
    reading: Keywords,
    computing: Keywords,
    method: Annotated[
        str, option("linear normalises time only; sot, dba or smooth warp onto such a mean, for movements of one kind.")
    ] = "linear",
    points: Annotated[int, option("Points in each observation.", "--points", "--nodes")] = 101,
    by: Annotated[
        list[str] | None, option("Average each group, such as subject, into one observation.", metavar="COLUMNS")
    ] = None,
    where: Where = None,
    closed: Closed = False,
    overwrite: Overwrite = False,
) -> None:
    """Put trajectories on shared points, as a long table and as arrays for spm1d."""
    from gputraj.commands.export_report import report_export
    from gputraj.commands.running import data_from, reported

    groups = listed(by)
    if warping and method == "linear":
        raise ValueError(f"--{next(iter(warping))} applies to warping; add --method sot")
    with reported(
        "export",
        out,
        overwrite,
        computing,
        inputs=inputs,
        method=method,
        points=points,
        by=groups,
        where=where,
        **reading,
    ) as report:
        data, template = data_from(inputs, reading, where), None
        if method != "linear":
            template = gt.average(
                data,
                method,
                points,
                closed=closed,
                balance=groups or None,
                checkpoint=report.folder.checkpoint,
                **warping,
                **computing,
            )
        report_export(report, gt.normalise(data, template, points=points, by=groups, **computing), template)
