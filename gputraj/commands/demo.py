"""`gputraj demo`."""

import itertools
from pathlib import Path
from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    Keywords,
    Overwrite,
    grouped,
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
    """Average synthetic rowing strokes by SOT, by DBA and elastically. It needs no files."""
    from gputraj.commands.running import reported
    from gputraj.commands.sweep_report import report_demo

    names = (Path("gputraj-demo" if k == 1 else f"gputraj-demo-{k}") for k in itertools.count(1))
    out = out or next(name for name in names if overwrite or not name.exists())
    with reported("demo", out, overwrite, computing) as report:
        data = gt.rowing_strokes()
        sweep = gt.run_sweep(data, ["sot", "dba", "elastic"], seeds=0, closed=True, **computing)
        report_demo(report, data, sweep, [gt.variance(data, mean, **computing) for mean in sweep.means])
