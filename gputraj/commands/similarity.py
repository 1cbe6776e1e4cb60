"""`gputraj similarity`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import Charge, Inputs, Keywords, Out, Overwrite, Where, given, grouped, listed, option

if TYPE_CHECKING:
    import pandas as pd

    from gputraj.commands.html.page import Report
    from gputraj.scoring.choice import ScoreMethod

_SHOWN_MATCHES = 5


def _require_effect(
    *, ratings: Path | None, model: Path | None, method: str, top: int | None, columns: str, kind: str | None
) -> None:
    """The command scores or, with --ratings, fits a stack. Refuse an option that belongs to the other mode."""
    if model and (ratings or method != "average"):
        raise ValueError("--model does not go with --ratings or --method")
    if ratings and top is not None:
        raise ValueError("--top has no effect with --ratings, which scores only the rated pairs")
    if columns and not ratings:
        raise ValueError("--columns names the columns of a table of ratings, so it needs --ratings")
    if kind and not ratings:
        raise ValueError("--kind is the kind of stack to fit, so it needs --ratings")


def _read_both(
    inputs: list[str], targets: list[str] | None, reading: Keywords, where: list[str] | None
) -> tuple["gt.Trajectories", "gt.Trajectories"]:
    """Options for reading apply to whichever side is files."""
    from gputraj.commands.running import data_from, is_archive

    def reading_for(side: list[str], other: list[str]) -> Keywords:
        return {} if is_archive(side[0]) and not is_archive(other[0]) else reading

    if not targets:
        data = data_from(inputs, reading, where)
        return data, data
    return data_from(inputs, reading_for(inputs, targets), where), data_from(targets, reading_for(targets, inputs))


def _fit(
    report: "Report",
    data: "gt.Trajectories",
    targets: "gt.Trajectories",
    pairs: "pd.DataFrame",
    stack: "gt.Stack",
    scoring: Keywords,
) -> None:
    from gputraj.commands.similarity_report import report_stack

    target_rows = pairs["target"].to_numpy()
    response_rows = pairs["response"].to_numpy()
    scores = gt.score_pairs(targets.take(target_rows), data.take(response_rows), **scoring)
    stack.fit(scores, pairs["rating"])
    items = pairs[["target", "response"]] if targets is data else target_rows
    report_stack(report, pairs, scores, stack, gt.Stack.cross_validate(scores, pairs["rating"], items))


@grouped(reading=options.reading, computing=options.computing)
def similarity(
    inputs: Inputs,
    out: Out,
    reading: Keywords,
    computing: Keywords,
    targets: Annotated[
        list[str] | None,
        option("An archive or files to compare with; by default the inputs themselves.", "--targets", "--target", "-t"),
    ] = None,
    top: Annotated[
        int | None, option("Only find so many best matches of each target, with no matrix.", "--top", "-k")
    ] = None,
    method: Annotated[str, option("average, a scorer, several to average, or dtw.")] = "average",
    model: Annotated[Path | None, option("Score with a stack.json that --ratings made.")] = None,
    ratings: Annotated[Path | None, option("Fit a stack to this table of targets, responses and ratings.")] = None,
    columns: Annotated[
        str, option("The ratings table's target, response and rating; by default its first three columns.")
    ] = "",
    kind: Annotated[str | None, option("Of the stack to fit: constrained (the default), stack or average.")] = None,
    closed: Annotated[
        bool, option("The paths are outlines, which may start anywhere and run either way.", "--closed")
    ] = False,
    plane: Annotated[str, option("Two channels to project onto, such as xz.")] = "",
    ignore: Annotated[
        str, option("For the average: any of shift, scale, rotation (the default three), mirror and direction.")
    ] = "",
    band: Annotated[float | None, option("For dtw: how far a warp may stray from an even pace, from 0 to 1.")] = None,
    charge: Charge = None,
    where: Where = None,
    overwrite: Overwrite = False,
) -> None:
    """Score how alike shapes are, wherever and however large they were made."""
    from gputraj.commands.running import reported
    from gputraj.commands.similarity_report import report_matches
    from gputraj.io.ratings import read_ratings
    from gputraj.scoring.blocks import best_of

    _require_effect(ratings=ratings, model=model, method=method, top=top, columns=columns, kind=kind)
    if "dtype" in computing:
        raise ValueError("--dtype has no effect here: scores are always float64, and dtw picks its own precision")
    if ratings and "scheduler" in computing:
        raise ValueError("--scheduler has no effect with --ratings, which runs on this machine")
    limits = given(band=band, charge=charge)
    if limits and method != "dtw":
        raise ValueError("--band and --charge go with --method dtw, and would have no effect on a score")
    if method == "dtw" and top is None:
        raise ValueError("--method dtw finds the nearest trajectories, so it needs --top")
    names = listed(method)
    shape = given(closed=closed, plane=listed(plane) if "," in plane else list(plane), ignore=listed(ignore))
    about = given(inputs=inputs, targets=targets, method=method, model=model, ratings=ratings, top=top, where=where)
    with reported("similarity", out, overwrite, computing, **about, **reading, **shape, **limits) as report:
        data, others = _read_both(inputs, targets, reading, where)
        if ratings:
            pairs = read_ratings(ratings, listed(columns), others, data)
            stack = gt.Stack(**given(kind=kind))
            scoring = given(scorers=None if method == "average" else names, **shape, **computing)
            _fit(report, data, others, pairs, stack, scoring)
            return
        chosen: ScoreMethod = names[0] if len(names) == 1 else names
        if model:
            chosen = gt.Stack.load(model)
        if top is None:
            matrix = gt.similarity(data, others, chosen, **shape, **computing)
            matches = best_of(matrix, _SHOWN_MATCHES, same=not targets)
        else:
            matrix = None
            matches = gt.search(data, others if targets else None, top, chosen, **shape, **limits, **computing)
        report_matches(report, data, others, matches, matrix, shape)
