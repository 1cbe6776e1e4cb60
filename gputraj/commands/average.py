"""`gputraj average`."""

from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    AlignOn,
    Balance,
    By,
    Closed,
    Inputs,
    Keywords,
    Method,
    Out,
    Overwrite,
    Weights,
    Where,
    given,
    listed,
    option,
)
from gputraj.commands.study_options import Events


@options.all_groups
def average(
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
    trim: Annotated[float, option("The worst-fitting share to leave out, up to 0.5.")] = 0,
    step: Annotated[float | None, option("The share of the way that SOT's nodes move in an iteration.")] = None,
    starts: options.Starts = None,
    weights: Weights = None,
    balance: Balance = None,
    subject: Annotated[
        str | None, option("The column by which to count people; by default one named like subject.", metavar="COLUMN")
    ] = None,
    events: Events = None,
    export: Annotated[
        list[str] | None, option("Also write each mean as a motion file: trc, c3d or mot.", metavar="FORMATS")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """The mean curve of each group, with its spread."""
    from gputraj.commands.average_report import report_means
    from gputraj.commands.motion_files import export_formats, export_means, require_exportable
    from gputraj.commands.motion_report import facing_one_way, play_means
    from gputraj.commands.running import data_from, reported

    groups = listed(by)
    formats = export_formats(listed(export))
    shares = given(weights=weights, balance=balance)
    recipe = given(
        method=method,
        align_on=listed(align_on),
        nodes=nodes,
        closed=closed,
        trim=trim,
        step=step,
        starts=starts,
        **warping,
    )
    with reported(
        "average", out, overwrite, computing, inputs=inputs, by=groups, where=where, **reading, **shares
    ) as report:
        data = data_from(inputs, reading, where)
        require_exportable(report, data, formats)
        if method is None:
            data = facing_one_way(report, data, groups)
        means = gt.average_by(data, groups, checkpoint=report.folder.checkpoint, **recipe, **shares, **computing)
        variances = gt.variance_by(data, means, groups, **shares, **computing)
        report_means(report, data, groups, means, variances, shares, subject, listed(events) or None)
        play_means(report, data, groups, means, variances, weights, balance)
        export_means(report, groups, means, formats)
