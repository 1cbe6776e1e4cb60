"""`gputraj export`."""

from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    AlignOn,
    Closed,
    Inputs,
    Keywords,
    Out,
    Overwrite,
    Where,
    given,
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
    warp: Annotated[bool, option("Warp first, onto the elastic mean. Options about warps imply it.", "--warp")] = False,
    method: Annotated[
        str | None, option("The mean to warp onto: elastic, sot, dba or smooth. linear only normalises time.")
    ] = None,
    align_on: AlignOn = None,
    points: Annotated[int, option("Points in each observation.", "--points", "--nodes")] = 101,
    by: Annotated[
        list[str] | None, option("Average each group, such as subject, into one observation.", metavar="COLUMNS")
    ] = None,
    colour: Annotated[
        str | None,
        option(
            "The column that colours the figure; by default one with few groups.",
            "--colour",
            "--color",
            metavar="COLUMN",
        ),
    ] = None,
    where: Where = None,
    closed: Closed = False,
    overwrite: Overwrite = False,
) -> None:
    """Put trajectories on shared points, as a long table and as arrays for spm1d."""
    from gputraj.commands.export_report import report_export
    from gputraj.commands.running import data_from, reported
    from gputraj.commands.study_report import write_peaks

    groups = listed(by)
    recipe = given(align_on=listed(align_on), **warping)
    warped = method != "linear" and bool(warp or method or align_on or warping)
    if not warped and (warp or recipe):
        flag = next(iter(recipe), "warp").replace("_", "-")
        raise ValueError(f"--{flag} has no effect when time is only normalised; warp with --warp, or leave it out")
    recipe |= given(method=method, closed=closed, balance=groups)
    about = {"inputs": inputs, "method": "linear", "points": points, "by": groups, "where": where}
    with reported("export", out, overwrite, computing, **about, **reading) as report:
        data = data_from(inputs, reading, where)
        template = None
        if warped:
            template = gt.average(data, nodes=points, checkpoint=report.folder.checkpoint, **recipe, **computing)
        normalised = gt.normalise(data, template, points=points, by=groups, **computing)
        report_export(report, normalised, template, groups, colour)
        write_peaks(report, data, always=True)
