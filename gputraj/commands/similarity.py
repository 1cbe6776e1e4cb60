"""`gputraj similarity`."""

from pathlib import Path
from typing import Annotated, Any

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import Inputs, Keywords, Out, Overwrite, Where, given, grouped, listed, option

_SHOWN_MATCHES = 5


def _fit(report: Any, data: Any, targets: Any, ratings: Path, columns: list[str], kind: str, scoring: Keywords) -> None:
    from gputraj.commands.similarity_report import report_stack
    from gputraj.io.ratings import read_ratings

    pairs = read_ratings(ratings, columns, targets, data)
    first, second = pairs["target"].to_numpy(), pairs["response"].to_numpy()
    scores = gt.score_pairs(targets.take(first), data.take(second), **scoring)
    items = pairs[["target", "response"]] if targets is data else first
    report_stack(
        report,
        pairs,
        scores,
        gt.Stack(kind).fit(scores, pairs["rating"]),
        gt.Stack.cross_validate(scores, pairs["rating"], items),
    )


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
    method: Annotated[str, option("average, a scorer, or several to average.")] = "average",
    model: Annotated[Path | None, option("Score with a stack.json that --ratings made.")] = None,
    ratings: Annotated[Path | None, option("Fit a stack to this table of targets, responses and ratings.")] = None,
    columns: Annotated[
        str, option("The ratings table's target, response and rating; by default its first three columns.")
    ] = "",
    kind: Annotated[str, option("Of stack: constrained, stack or average.")] = "constrained",
    closed: Annotated[
        bool, option("The paths are outlines, which may start anywhere and run either way.", "--closed")
    ] = False,
    plane: Annotated[str, option("Two channels to project onto, such as xz.")] = "",
    ignore: Annotated[
        str, option("Any of shift, scale, rotation, mirror and direction; the first three by default.")
    ] = "",
    where: Where = None,
    overwrite: Overwrite = False,
) -> None:
    """Score how alike shapes are, wherever and however large they were made."""
    from gputraj.commands.running import data_from, is_archive, reported
    from gputraj.commands.similarity_report import report_matches
    from gputraj.scoring.similarity import best_of

    if model and (ratings or method != "average"):
        raise ValueError("--model does not go with --ratings or --method")
    shape = given(closed=closed, plane=listed(plane) if "," in plane else list(plane), ignore=listed(ignore))
    about = given(inputs=inputs, targets=targets, method=method, model=model, ratings=ratings, top=top, where=where)
    with reported("similarity", out, overwrite, computing, **about, **reading, **shape) as report:
        # Options for reading apply to whichever side is files.
        sides = [inputs, targets or inputs]
        own = [{} if is_archive(a[0]) and not is_archive(b[0]) else reading for a, b in (sides, sides[::-1])]
        data = data_from(inputs, own[0], where)
        others, names = data_from(targets, own[1]) if targets else data, listed(method)
        if ratings:
            scoring = given(scorers=None if method == "average" else names, **shape, **computing)
            _fit(report, data, others, ratings, listed(columns), kind, scoring)
            return
        chosen = gt.Stack.load(model) if model else names if len(names) != 1 else names[0]
        if top is None:
            matrix = gt.similarity(data, others, chosen, **shape, **computing)
            matches = best_of(matrix, _SHOWN_MATCHES, same=not targets)
        else:
            matrix, matches = None, gt.search(data, others if targets else None, top, chosen, **shape, **computing)
        report_matches(report, data, others, matches, matrix, shape)
