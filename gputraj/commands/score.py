"""`gputraj score`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import Inputs, Keywords, Out, Overwrite, Where, listed, option
from gputraj.commands.study_options import Events


@options.grouped(reading=options.reading, computing=options.computing)
def score(
    inputs: Inputs,
    out: Out,
    reading: Keywords,
    computing: Keywords,
    norm: Annotated[Path, option("The norm.npz that gputraj norm wrote, or its folder.")],
    by: Annotated[
        list[str] | None,
        option("Give a verdict for each of these groups; by default each file, subject and side.", metavar="COLUMNS"),
    ] = None,
    where: Where = None,
    events: Events = None,
    overwrite: Overwrite = False,
) -> None:
    """Score recordings against a norm. Files are prepared and cut as its controls were."""
    from gputraj.commands.running import data_from, reported
    from gputraj.commands.score_report import report_scores
    from gputraj.commands.study_report import without_study_warnings
    from gputraj.preparation.again import loader_like

    path = norm / "norm.npz" if norm.expanduser().is_dir() else norm
    fitted = gt.restore(path)
    if not isinstance(fitted, gt.Norm):
        raise ValueError(f"{path} holds a {type(fitted).__name__}, not a norm; make one with gputraj norm")
    ingest = fitted.reference.ingest
    about = {"inputs": inputs, "norm": path, "by": listed(by), "where": where}
    with reported("score", out, overwrite, computing, **about, **reading) as report:
        data = data_from(inputs, reading, where, partial(loader_like, ingest, fitted.mean))
        if ingest:
            report.settings = ingest["settings"] | report.settings
        with without_study_warnings():
            report_scores(report, fitted, data, listed(by), listed(events) or None, computing)
