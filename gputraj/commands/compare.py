"""`gputraj compare`."""

from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import AlignOn, Inputs, Keywords, Nodes, Out, Overwrite, Where, given, listed, option
from gputraj.commands.study_options import Band, Events, Subject, TimedMethod, subject_of


@options.grouped(reading=options.reading, computing=options.computing)
def compare(
    inputs: Inputs,
    out: Out,
    reading: Keywords,
    computing: Keywords,
    by: Annotated[list[str], option("The metadata column of the groups or conditions.", metavar="COLUMNS")],
    subject: Subject = None,
    where: Where = None,
    method: TimedMethod = "elastic",
    paired: Annotated[
        bool | None,
        option(
            "Found from the data by default. --independent: one name in two groups is two people.",
            "--paired/--independent",
        ),
    ] = None,
    alpha: Annotated[float, option("Each test's chance of finding a difference where there is none.")] = 0.05,
    permutations: Annotated[int, option("Random arrangements of the people.")] = 10_000,
    seed: Annotated[int, option("Of those arrangements.")] = 0,
    align_on: AlignOn = None,
    band: Band = None,
    nodes: Nodes = 101,
    events: Events = None,
    overwrite: Overwrite = False,
) -> None:
    """Test whether groups differ in shape or in timing, and show where."""
    from gputraj.commands.compare_report import report_comparison
    from gputraj.commands.running import data_from, reported
    from gputraj.commands.study_report import without_study_warnings

    own = given(by=listed(by), subject=subject_of(listed(subject)), method=method, alpha=alpha)
    own |= given(permutations=permutations, seed=seed, nodes=nodes)
    own |= given(align_on=listed(align_on), band=band, events=listed(events))
    own["paired"] = paired
    with reported("compare", out, overwrite, computing, inputs=inputs, where=where, **reading, **own) as report:
        data = data_from(inputs, reading, where)
        with without_study_warnings():
            result = gt.compare(data, **own, **computing)
        report_comparison(report, data, result)
