"""Options that the commands about people share."""

from typing import Annotated

from gputraj.commands.options import option

Subject = Annotated[
    list[str] | None,
    option('The metadata column that tells people apart; "trajectory" counts each as a person.', metavar="COLUMNS"),
]
TimedMethod = Annotated[str | None, option("elastic takes shape and timing apart; linear warps nothing.")]
Band = Annotated[float | None, option("How far a warp may stray from an even pace, as a fraction from 0 to 1.")]
Events = Annotated[
    list[str] | None,
    option("Metadata columns with phases from 0 to 1, to draw; by default the stored events.", metavar="COLUMNS"),
]


def subject_of(names: list[str]) -> str | list[str] | None:
    return names[0] if len(names) == 1 else names or None
