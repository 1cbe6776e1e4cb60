"""`gputraj norm`."""

from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import AlignOn, Inputs, Keywords, Nodes, Out, Overwrite, Where, given, listed, option
from gputraj.commands.study_options import Band, Events, Subject, TimedMethod, subject_of


@options.grouped(reading=options.reading, computing=options.computing)
def norm(
    inputs: Inputs,
    out: Out,
    reading: Keywords,
    computing: Keywords,
    subject: Subject = None,
    where: Where = None,
    method: TimedMethod = None,
    alpha: Annotated[float, option("The share of healthy people's trajectories that a threshold is to flag.")] = 0.05,
    align_on: AlignOn = None,
    band: Band = None,
    nodes: Nodes = 101,
    events: Events = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn what is normal from controls, and save it for gputraj score."""
    from gputraj.commands.norm_report import report_norm
    from gputraj.commands.running import data_from, reported
    from gputraj.commands.study_report import without_study_warnings

    own = given(subject=subject_of(listed(subject)), method=method, alpha=alpha, nodes=nodes)
    own |= given(align_on=listed(align_on), band=band, events=listed(events))
    with reported("norm", out, overwrite, computing, inputs=inputs, where=where, **reading, **own) as report:
        data = data_from(inputs, reading, where)
        with without_study_warnings():
            fitted = gt.Norm(data, **own, **computing)
        report_norm(report, fitted)
