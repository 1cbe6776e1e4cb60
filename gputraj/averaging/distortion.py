"""Whether the mean of a body is still a body. A bone that points different ways is shorter in the mean."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gputraj.averaging.mean import Mean
from gputraj.data.curves import evenly
from gputraj.data.facing import Facing, poses_in
from gputraj.data.groups import Groups
from gputraj.data.links import link_lengths, steady_links
from gputraj.data.skeleton import is_of_segment
from gputraj.data.trajectories import Trajectories
from gputraj.data.units import METRES
from gputraj.io.writers.motion import marker_columns

DISTORTED = 0.05
"""The share of their total length that the links of a distorted figure have lost, on average."""
_COLLAPSED = 0.5  # of one inferred link's length
_MOST_POINTS = 150
_LINKED_BY = 8  # trajectories
_FIRST_LOOK = 16  # members of each group
_CLOSE_LOOK = 500  # people differ in size, so a few cannot convict a mean
_LEAST_BARE_LINKS = 3  # with no unit and no bones, an x, y and z may as well be a sensor's
_FAR = 2.0  # metres; no limb reaches so far, so the body has travelled
_STRAIGHT = 0.6  # of a path's length; one that ends nearer than this wanders, and has no direction
_ALIKE_SHARES = 0.2  # the SD among bodies of a link's share of their length, over its mean
_TRAVEL_KEPT = 0.8
_AS_IT_IS = 'To have this mean all the same, name its method (--method elastic, method="elastic")'


def _is_axis_tip(name: str, names: Container[str]) -> bool:
    return is_of_segment(name, names) and not name.endswith("O")


def body_points(data: Trajectories) -> dict[str, list[int]]:
    """The columns of each marker or joint, if they share a unit."""
    points = marker_columns(data.channels, data.units)
    points = {name: columns for name, columns in points.items() if not _is_axis_tip(name, points)}
    return points if len({data.units[columns[0]] for columns in points.values()}) == 1 else {}


class Figure(NamedTuple):
    """The points among some channels, and the links between them."""

    names: list[str]
    columns: np.ndarray  # (points, 3)
    links: np.ndarray  # (links, 2): numbers of points
    noun: str  # "bones", or "links" if they are inferred

    @staticmethod
    def of(data: Trajectories, points: dict[str, list[int]], groups: Groups) -> Figure:
        names = list(islice(points, _MOST_POINTS))
        columns = np.array([points[name] for name in names])
        places = {name: place for place, name in enumerate(names)}
        bones = [[places[joint] for joint in bone] for bone in data.bones if places.keys() >= set(bone)]
        if bones or len(names) == 1:
            return Figure(names, columns, np.array(bones, np.int64).reshape(-1, 2), "bones")
        rows = groups.rows[evenly(len(groups.rows), _LINKED_BY)]
        return Figure(names, columns, steady_links(list(poses_in(data, rows, columns))), "links")

    def member_lengths(self, data: Trajectories, rows: np.ndarray) -> np.ndarray:
        """(rows, links): how long the links are in the trajectories themselves."""
        lengths = [link_lengths(poses, self.links).mean(axis=0) for poses in poses_in(data, rows, self.columns)]
        return np.array(lengths)

    def lengths_in(self, mean: Mean) -> np.ndarray:
        return link_lengths(mean.nodes[:, self.columns], self.links).mean(axis=0)


def shortening(lengths: np.ndarray, true_lengths: np.ndarray) -> float:
    """The share of their total length that some links have lost."""
    if not true_lengths.any():
        return 0.0
    return max(1 - float(lengths.sum() / true_lengths.sum()), 0.0)


def _is_one_build(lengths: np.ndarray) -> bool:
    """Bodies differ in size, but little in their proportions. Points that merely keep still, anywhere, are no body."""
    shares = lengths / np.maximum(lengths.sum(axis=1, keepdims=True), 1e-300)
    return bool(np.median(shares.std(axis=0) - _ALIKE_SHARES * shares.mean(axis=0)) <= 0)


def _losses(data: Trajectories, figure: Figure, group: Groups, mean: Mean) -> tuple[float, np.ndarray]:
    """Of all links together, and of each."""
    own = figure.member_lengths(data, group.rows)
    if figure.noun == "links" and not _is_one_build(own):
        return 0.0, np.zeros(len(figure.links))
    true_lengths = group.mean(own)[0]
    if mean.settings.trim:  # members of the wrong size are left out of such a mean
        true_lengths = np.minimum(true_lengths, np.median(own, axis=0))
    lengths = figure.lengths_in(mean)
    each = np.divide(true_lengths - lengths, true_lengths, out=np.zeros(len(lengths)), where=true_lengths > 0)
    return shortening(lengths, true_lengths), each


def _one_way(up: str) -> str:
    return (
        f"turn them to face one way as they are read (--heading travel --up {up}, or with a left and a right marker "
        "in place of travel; heading=, up=)"
    )


def _odd_one(data: Trajectories, figure: Figure, rows: np.ndarray, link: int) -> str:
    """The file or trajectory in which a link points most against the others."""
    ends = figure.columns[figure.links[link]]
    vectors = np.array([(poses[:, 1] - poses[:, 0]).mean(axis=0) for poses in poses_in(data, rows, ends)])
    row = rows[(vectors @ vectors.mean(axis=0)).argmin()]
    return Path(str(data.meta["file"][row])).name if "file" in data.meta else f"trajectory {row}"


def _fault_of_links(data: Trajectories, figure: Figure, group: Groups, mean: Mean) -> str:
    loss, each = _losses(data, figure, group.thinned(_FIRST_LOOK), mean)
    if loss < DISTORTED / 4 and each.max() < _COLLAPSED / 2:
        return ""
    group = group.thinned(_CLOSE_LOOK)
    loss, each = _losses(data, figure, group, mean)
    is_collapsed = figure.noun == "links" and each.max() > _COLLAPSED
    if loss <= DISTORTED and not is_collapsed:
        return ""
    fault = f"its {figure.noun} would be {loss:.0%} shorter than the trajectories' own"
    facing = Facing.of(data, group.rows, figure.columns)
    if facing and facing.differs:
        return (
            f"{fault}, since these face up to {facing.widest_angle:.0f} degrees apart; {_one_way('xyz'[facing.up])}, "
            "or afterwards (gt.prepare(data, turn=True))"
        )
    if is_collapsed and np.median(each) < DISTORTED / 2:
        first, second = (figure.names[point] for point in figure.links[each.argmax()])
        odd = _odd_one(data, figure, group.rows, int(each.argmax()))
        return (
            f"{first} and {second} would lie {each.max():.0%} closer together than in the trajectories. They lie "
            f"the other way round in {odd}, as if their labels were swapped; mend that, or leave them out "
            "(--exclude, exclude=)"
        )
    return (
        f"{fault}, since their poses disagree; average each kind of movement apart (--by, average_by), cut repeated "
        "movements into cycles (--cut, cut=), or turn the bodies to face one way (--heading, heading=)"
    )


def _fault_of_travel(data: Trajectories, figure: Figure, group: Groups, mean: Mean) -> str:
    """A lone marker has no links to lose."""
    columns = figure.columns[:1]
    metres = METRES.get(data.units[columns[0, 0]], 0.0)
    if np.median(data.bounds.gap[group.rows]) * metres < _FAR:
        return ""
    group = group.thinned(_CLOSE_LOOK)
    paths = np.array([poses[:, 0] for poses in poses_in(data, group.rows, columns)])
    distances = np.linalg.norm(paths[:, -1] - paths[:, 0], axis=1)
    if distances.sum() < _STRAIGHT * np.linalg.norm(np.diff(paths, axis=1), axis=2).sum():
        return ""
    usual = min(float(np.median(distances)), float(np.average(distances, weights=group.weights)))
    kept = np.linalg.norm(mean.nodes[-1, columns] - mean.nodes[0, columns]) / (usual or np.inf)
    if usual * metres < _FAR or kept > _TRAVEL_KEPT:
        return ""
    return (
        f"it would travel {kept:.0%} as far as the trajectories do, since these go in different directions; "
        f"{_one_way('AXIS')}"
    )


def require_true_bodies(data: Trajectories, groups: Groups, keys: Sequence[Any], means: Sequence[Mean]) -> None:
    points = body_points(data)
    if not points or groups.sizes.max() == 1 or (data.ingest or {}).get("settings", {}).get("absolute"):
        return
    figure = Figure.of(data, points, groups)
    is_bare = figure.noun == "links" and not data.units[figure.columns[0, 0]]
    has_links = len(figure.links) >= (_LEAST_BARE_LINKS if is_bare else 1)
    if not has_links and not data.units[figure.columns[0, 0]]:
        return
    fault_of = _fault_of_links if has_links else _fault_of_travel
    for key, members, mean in zip(keys, groups.members(), means, strict=True):
        group = Groups(groups.rows[members], np.zeros(len(members), np.int64), groups.weights[members], 1)
        if len(members) > 1 and (fault := fault_of(data, figure, group, mean)):
            whose = "" if key is None else f" of group {key}"
            raise ValueError(f"the mean{whose} would be no true movement: {fault}. {_AS_IT_IS}")
