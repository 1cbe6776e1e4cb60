"""`gputraj average`."""

from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    Balance,
    By,
    Closed,
    Inputs,
    Keywords,
    Method,
    Nodes,
    Out,
    Overwrite,
    Weights,
    Where,
    given,
    listed,
    option,
)


@options.all_groups
def average(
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
    trim: Annotated[float, option("The worst-fitting share to leave out, up to 0.5.")] = 0,
    step: Annotated[float, option("The share of the way that nodes move in an iteration.")] = 1,
    weights: Weights = None,
    balance: Balance = None,
    overwrite: Overwrite = False,
) -> None:
    """The mean curve of each group, with its spread."""
    from gputraj.commands.average_report import report_means
    from gputraj.commands.running import data_from, reported

    groups, shares = listed(by), given(weights=weights, balance=balance)
    with reported(
        "average", out, overwrite, computing, inputs=inputs, by=groups, where=where, **reading, **shares
    ) as report:
        data, checkpoint = data_from(inputs, reading, where), report.folder.checkpoint
        means = gt.average_by(
            data,
            groups,
            method,
            nodes,
            closed=closed,
            trim=trim,
            step=step,
            checkpoint=checkpoint,
            **shares,
            **warping,
            **computing,
        )
        report_means(report, data, groups, means, gt.variance_by(data, means, groups, **shares, **computing))
