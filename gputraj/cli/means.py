"""Commands that make means, and compare trajectories with them."""

import itertools
from pathlib import Path
from typing import Annotated

import gputraj as gt
from gputraj.cli import options
from gputraj.cli.options import (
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
    grouped,
    listed,
    option,
)


@grouped(computing=options.computing)
def demo(
    computing: Keywords,
    out: Annotated[
        Path | None, option("The folder for the results; by default a new gputraj-demo.", "--out", "-o")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Average synthetic rowing strokes by SOT and by DBA. It needs no files."""
    from gputraj.cli.running import reported
    from gputraj.report.sweeps import report_demo

    names = (Path("gputraj-demo" + f"-{k}" * (k > 1)) for k in itertools.count(1))
    with reported(
        "demo", out or next(name for name in names if overwrite or not name.exists()), overwrite, computing
    ) as report:
        data = gt.rowing_strokes()
        sweep = gt.run_sweep(data, ["sot", "dba"], closed=True, **computing)
        report_demo(report, data, sweep, [gt.variance(data, mean, **computing) for mean in sweep.means])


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
    from gputraj.cli.running import data_from, reported
    from gputraj.report.means import report_means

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
    from gputraj.api.spread import trimmed_means
    from gputraj.cli.running import data_from, reported
    from gputraj.report.outliers import report_outliers

    groups, own = listed(by), given(method=method, nodes=nodes, closed=closed, trim=trim, **warping)
    with reported("outliers", out, overwrite, computing, inputs=inputs, by=groups, where=where, **reading) as report:
        data = data_from(inputs, reading, where)
        means = trimmed_means(data, groups, checkpoint=report.folder.checkpoint, **own, **computing)
        report_outliers(report, data, groups, means, gt.outliers(data, means, by=groups, **computing))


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
    from gputraj.cli.running import data_from, reported
    from gputraj.report.exports import report_export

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
