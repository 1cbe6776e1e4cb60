"""Bodies in `average`: facing them one way, and the moving figure in its report.

The figure has the same numbers as mean.csv. Stretching its bones back to their length would hide that the poses
disagree, so their loss is measured and shown instead.

These are the losses in the elastic mean of three takes of each of ten actions, from Bandai Namco Research's motion
dataset 2. The heading is `--relative-to Hips --heading UpperLeg_L,UpperLeg_R --up y`. In brackets is the worst loss of
one bone at any moment. A "linear" mean of the run loses 10% even with a heading.

    Action                                       As recorded       With a heading
    Raising or waving the hands (six actions)    up to 0.2% (10%)  up to 0.2% (10%)
    Walking through a turn (two actions)         up to 1.3% (27%)  up to 1.0% (18%)
    Walking, with takes in different directions  9.8% (67%)        0.3% (11%)
    Running, with takes in different directions  22% (87%)         1.0% (35%)
"""

from itertools import islice
from typing import Any

import numpy as np

from gputraj.averaging.distortion import DISTORTED, Figure, body_points, shortening
from gputraj.averaging.mean import Mean
from gputraj.averaging.motion import at_even_times, phase_of
from gputraj.commands.html.figures import some_of
from gputraj.commands.html.page import Report
from gputraj.commands.html.player import Body, player_of
from gputraj.commands.html.tables import group_title
from gputraj.commands.study_report import add_notes
from gputraj.data.curves import evenly
from gputraj.data.facing import WHOLE_BODY_POINTS, Facing, point_columns, turned_alike
from gputraj.data.groups import Groups, group_labels
from gputraj.data.links import link_lengths
from gputraj.data.trajectories import Trajectories
from gputraj.data.units import METRES
from gputraj.io.inputs import member_weights
from gputraj.statistics.variance import Variance

_MOST_GROUPS = 12
_MOST_FRAMES = 200
_MOST_POSITIONS = 100_000  # groups times frames times points; the page takes about 22 bytes for each
_SAMPLE = 40  # trajectories of each group in which the links are measured
_SHORT = 0.1  # a link that has lost this share of its length is marked
# What is turned unasked must be a whole body: a forearm that is turned over is another movement.
_LEAST_HEIGHT = 0.6  # metres
_MOST_TURNED_VALUES = 2**27


def _is_whole_body(facing: Facing, unit: str) -> bool:
    return unit not in METRES or facing.height * METRES[unit] >= _LEAST_HEIGHT


def facing_one_way(report: Report, data: Trajectories, by: list[str]) -> Trajectories:
    """The data, with the bodies of each group turned to face as its first does, where they plainly face apart."""
    columns = point_columns(data)
    is_small = data.lengths.sum() * columns.size <= _MOST_TURNED_VALUES
    if len(columns) < WHOLE_BODY_POINTS or not is_small or (data.ingest or {}).get("settings", {}).get("absolute"):
        return data
    labels, keys, _ = group_labels(data, by)
    turned = []
    notes = []
    for key, rows in zip(keys, Groups.of(labels, np.ones(len(data)), keys).members(), strict=True):
        facing = Facing.of(data, rows[evenly(len(rows), _SAMPLE)], columns)
        if facing and facing.differs and len(rows) > _SAMPLE:
            facing = Facing.of(data, rows, columns)
        if facing and facing.differs and _is_whole_body(facing, data.unit):
            turned.append((rows, facing))
            notes.append(
                f"The trajectories{f' of {group_title(key, by)}' if by else ''} face up to {facing.widest_angle:.0f} "
                f"degrees apart, so each was turned about {'xyz'[facing.up]} to face as the first does."
            )
    add_notes(report, notes[:_MOST_GROUPS])
    report.figures["turned_groups"] = len(turned)
    return turned_alike(data, turned) if turned else data


def _points_to_play(data: Trajectories) -> dict[str, list[int]]:
    """With no unit and no bones, an x, y and z may as well be a sensor's. A single point is shown as its path."""
    points = body_points(data)
    units = {data.units[columns[0]] for columns in points.values()}
    if len(points) < 2 or (units == {""} and not data.bones):
        return {}
    return points


def _is_centred(positions: np.ndarray) -> bool:
    """Centring takes every point to the origin, which leaves no body to show."""
    return bool(np.abs(positions.mean(axis=0, dtype=np.float64)).max() <= 1e-4 * np.abs(positions).max())


def _body(title: str, mean: Mean, variance: Variance, columns: np.ndarray, frames: int) -> Body:
    phase = phase_of(mean)
    squares = at_even_times(variance.channels, phase, frames)[:, columns]
    return Body(
        title=title,
        trajectories=mean.count,
        duration=mean.duration,
        positions=at_even_times(mean.nodes, phase, frames)[:, columns],
        spread=np.sqrt(squares.sum(axis=2)),
    )


def _distortion_notes(bodies: list[Body], losses: list[float], noun: str) -> list[str]:
    """None if each figure is true to its trajectories."""
    return [
        f"The mean{f' of {body.title}' if body.title else ''} is distorted: its {noun} are on average {loss:.0%} "
        "shorter than the trajectories' own. If these face different ways, turn them to face one way (--heading); if "
        "they are different movements, average each apart (--by)."
        for body, loss in zip(bodies, losses, strict=True)
        if loss > DISTORTED
    ]


def _about_links(noun: str, losses: list[float]) -> str:
    text = ""
    if noun == "links":
        text = " Links join nearby markers whose distance hardly changes; they are inferred, and are not bones."
    amount = f"{max(losses):.0%}" if max(losses) >= 0.01 else "under 1%"
    if len(losses) > 1 and max(losses) >= 0.01:
        amount = f"up to {amount}"
    return (
        f"{text} Averaging shortens {noun} where poses differ: here by {amount} on average. Any that is over "
        f"{_SHORT:.0%} short is dashed in red."
    )


def play_means(
    report: Report,
    data: Trajectories,
    by: list[str],
    means: dict[Any, Mean],
    variances: dict[Any, Variance],
    weights: str | None,
    balance: str | None,
) -> None:
    """Give the report its moving figure, if the channels are points of a body."""
    points = _points_to_play(data)
    keys = list(islice(means, _MOST_GROUPS))
    nodes = len(means[keys[0]].nodes)
    if not points or nodes < 2:
        return
    labels = group_labels(data, by)[0]
    groups = Groups.of(labels, member_weights(data, weights, balance, labels), list(means))
    figure = Figure.of(data, points, groups)
    names, columns, links, noun = figure
    if all(_is_centred(each[:, columns]) for each in data.take(evenly(len(data), _SAMPLE))):
        return
    frames = min(nodes, _MOST_FRAMES, _MOST_POSITIONS // (len(keys) * len(names)))
    bodies = [_body(group_title(key, by), means[key], variances[key], columns, frames) for key in keys]

    sampled = groups.only(np.arange(groups.count) < len(keys)).thinned(_SAMPLE)
    true_lengths = np.empty((len(keys), 0))
    if len(links):
        true_lengths = sampled.mean(figure.member_lengths(data, sampled.rows))
    lengths = np.array([link_lengths(body.positions, links) for body in bodies])
    is_short = lengths < (1 - _SHORT) * true_lengths[:, None]
    losses = list(map(shortening, lengths.mean(axis=1), true_lengths))

    caption = "The mean as motion. A point's colour is its spread: the RMS distance of the trajectories from it."
    if len(links):
        caption += _about_links(noun, losses)
        report.figures["shortening"] = losses
    caption += some_of(len(keys), len(means), "groups") + some_of(len(names), len(points), "points")
    report.player = player_of(bodies, names, links, is_short, data.units[columns[0, 0]], caption)
    add_notes(report, _distortion_notes(bodies, losses, noun))
