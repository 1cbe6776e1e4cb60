"""The reports of `similarity`."""

from typing import Any

import numpy as np
import pandas as pd

from gputraj.commands.html.figures import legend, panels, some_of
from gputraj.commands.html.page import Report
from gputraj.commands.html.scene import scene_of
from gputraj.commands.html.tables import trajectory_table, trajectory_title
from gputraj.data.curves import evenly
from gputraj.data.trajectories import Trajectories
from gputraj.plotting import View, colour
from gputraj.scoring.similarity import overlay
from gputraj.scoring.stacks import KINDS, Stack
from gputraj.support.columns import numbered

_MOST_TARGETS = 16
_MOST_MATCHES = 3
_BLOCK_VALUES = 2**21


def _draw_matches(
    report: Report, data: Trajectories, targets: Trajectories, matches: pd.DataFrame, shape: dict[str, Any]
) -> None:
    count = min(len(targets), _MOST_TARGETS)
    figure, axes = panels([trajectory_title(targets, row) for row in range(count)])
    by_dtw = "distance" in matches
    for row, ax in enumerate(axes):
        rows = matches["trajectory"][matches["target"] == row].to_numpy()[:_MOST_MATCHES]
        if by_dtw:
            laid = Trajectories([targets[row], *data.take(rows)], channels=targets.channels, units=targets.units)
        else:
            laid = overlay(data.take(rows), targets.take(np.array([row])), **shape)
        names = ["target", *(f"match {rank}" for rank in range(1, len(laid)))]
        view = View.of(laid[0], laid.channels, laid.units)
        for k, (name, curve) in enumerate(zip(names, laid, strict=True)):
            view.curve(
                ax,
                curve,
                shape.get("closed", False),
                label=name,
                color=colour(k - 1) if k else "k",
                linewidth=1 if k else 2.2,
            )
        report.scene = report.scene or scene_of(laid.take(np.array([0])), dict(zip(names, laid, strict=True)))
    legend(figure)
    more = some_of(count, len(targets), "targets")
    how = "as they lie" if by_dtw else "smoothed, and moved, turned and scaled onto their target"
    report.picture("matches.png", figure, f"The best matches, {how}.{more}")


def report_matches(
    report: Report,
    data: Trajectories,
    targets: Trajectories,
    matches: pd.DataFrame,
    matrix: np.ndarray | None,
    shape: dict[str, Any],
) -> None:
    _draw_matches(report, data, targets, matches, shape)
    first = [name for name in matches if name != "trajectory"]
    table = trajectory_table(data, matches["trajectory"].to_numpy(), matches[first])
    report.table(
        "matches.csv",
        table[first + [name for name in table if name not in first]],
        "Best matches",
        "Higher scores are more alike.",
    )
    report.table("targets.csv", numbered("target", range(len(targets)), targets.meta), "Targets")
    if matrix is not None:
        names = [f"target_{k}" for k in range(len(targets))]
        step = max(_BLOCK_VALUES // len(targets), 1)

        def block(rows: np.ndarray) -> pd.DataFrame:
            scores = pd.DataFrame(matrix[rows], columns=names)
            if targets is not data:
                scores.insert(0, "best_target", matrix[rows].argmax(axis=1))
            return trajectory_table(data, rows, scores)

        report.csv("scores.csv", map(block, np.split(np.arange(len(data)), range(step, len(data), step))))
    top = matches.iloc[matches["score"].argmax()]
    report.figures = {"trajectories": len(data), "targets": len(targets), "best_score": top["score"]}
    against = "each other" if targets is data else f"{len(targets):,} targets"
    match = trajectory_title(data, int(top["trajectory"]))
    target = trajectory_title(targets, int(top["target"]))
    report.finding = (
        f"{len(data):,} trajectories against {against}. "
        f"The best match is {match} for {target}, with a score of {top['score']:.3g}."
    )


def report_stack(
    report: Report, pairs: pd.DataFrame, scores: pd.DataFrame, stack: Stack, correlations: pd.Series
) -> None:
    stack.save(report.folder.draft / "stack.json")
    table = pairs.assign(predicted=stack.predict(scores))
    ranked = correlations.dropna().sort_values()
    figure, (left, right) = panels(["", ""], height=5)
    dots = table.iloc[evenly(len(table), 5000)]
    left.scatter(dots["predicted"], dots["rating"], s=8, alpha=0.5, color=colour(0))
    left.set(xlabel="predicted by the stack", ylabel="rating")
    right.barh(range(len(ranked)), ranked, color=[colour(int(name in KINDS)) for name in ranked.index])
    right.set(xlabel="correlation with the ratings", yticks=range(len(ranked)), yticklabels=list(ranked.index))
    report.picture(
        "ratings.png",
        figure,
        "The fitted stack against the ratings, and each method's correlation. Stacks (orange) are tested on items "
        "that they never saw.",
    )
    weights = correlations.to_frame().join(stack.weights_).sort_values("correlation", ascending=False).reset_index()
    report.table(
        "correlations.csv",
        weights,
        "Methods",
        f"weight is the scorer's in the {stack.kind} stack, which is saved as stack.json.",
    )
    report.csv("pairs.csv", [table.join(scores)])
    report.figures = {"pairs": len(pairs), "correlations": correlations.to_dict()}
    singles = ranked.drop(list(KINDS), errors="ignore")
    best = f"; the best single scorer, {singles.index[-1]}, at {singles.iloc[-1]:.2f}" if len(singles) else ""
    held = (
        f"correlates with them at {ranked[stack.kind]:.2f} on held-out items"
        if stack.kind in ranked
        else "could not be tested on held-out items"
    )
    report.finding = f"Fitted to {len(pairs):,} ratings, the {stack.kind} stack {held}{best}."
