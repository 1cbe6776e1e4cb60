"""Small batches of work for each kernel, whose answers on a GPU must be the CPU's, bit for bit.

They are made to reach every branch: ties, lengths on both sides of a strip and of a team's round, several labels and
copies, uneven weights, an idle reference, and work that is spread over several blocks and launches.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import repeat

import numpy as np

from gputraj.alignment.comparison import Comparison
from gputraj.alignment.frame import Frame
from gputraj.alignment.neighbourhoods import Layout, Shape
from gputraj.alignment.protocol import (
    Aligner,
    Batch,
    Ends,
    Matching,
    Onto,
    References,
    Sums,
    Windows,
    host_references,
    to_host,
)
from gputraj.alignment.selection import Cheapest
from gputraj.alignment.tallies import MomentSums, ReadingSums, WarpSums
from gputraj.alignment.templates import Registration, Templates, grid_for, sine_waves
from gputraj.alignment.warping import Warping
from gputraj.backends.cuda.device import Variant
from gputraj.data.curves import stretch
from gputraj.data.groups import Groups
from gputraj.data.trajectories import Trajectories

AlignerFor = Callable[[Trajectories], Aligner]
Answers = Iterator[np.ndarray]

_SIZE = 2.0**20  # of the values, in the frame
_LIMITS = [Warping(band=0.3), Warping(band=0), Warping(itakura=1.5), Warping(band=0.4, itakura=2)]


def _values(random: np.random.Generator, count: int, frame: Frame) -> np.ndarray:
    """(count, channels). Each sample is one of a few, so that paths tie, and sums of squares still round."""
    kinds = random.uniform(-_SIZE, _SIZE, (5, len(frame.origin)))
    return kinds[random.integers(len(kinds), size=count)]


def _members(random: np.random.Generator, lengths: list[int], frame: Frame) -> Trajectories:
    return Trajectories.from_points(_values(random, sum(lengths), frame), np.array(lengths))


def _on_a_lattice(random: np.random.Generator, lengths: list[int], frame: Frame) -> Trajectories:
    """Walks that stand still, or step along one channel. So samples fall exactly on nodes and on segments' ends."""
    steps = np.zeros((sum(lengths), len(frame.origin)))
    moving = random.integers(min(frame.steering, 2), size=len(steps))
    steps[np.arange(len(steps)), moving] = random.choice([-1, 0, 0, 1], len(steps))
    walks = np.split(steps, np.cumsum(lengths)[:-1])
    return Trajectories([_SIZE / 16 * walk.cumsum(axis=0) for walk in walks], layout="samples_first")


def _whole_batch(batch: Batch) -> Batch:
    return batch


def _each_member(matching: Matching, onto: Onto, field: str) -> Answers:
    """The members' costs, and then their paths or their warps."""
    found = list(matching.map(_whole_batch, onto))
    order = np.argsort(np.concatenate([places for places, _ in found]))
    for name in ("costs", field):
        yield np.concatenate([getattr(batch, name) for _, batch in found])[order]


def _lengths_for(variant: Variant) -> list[int]:
    whole_round = variant.team * variant.height
    if variant.team == 1:
        return [*range(1, 51), 63, 67, 128, *repeat(2, 20)]
    return [variant.height + 1, whole_round + variant.height + 3, 2 * variant.height]


def _references(random: np.random.Generator, sizes: list[int], variant: Variant, frame: Frame) -> References:
    shapes = []
    for number, size in enumerate(sizes):
        warping = _LIMITS[number % len(_LIMITS)] if variant.banded else Warping()
        if variant.charged:
            warping = replace(warping, charge=_SIZE**2 / (number + 3))
        if variant.open_ends:
            warping = replace(warping, open_ends=True)
        shapes.append(Shape(size, profile=(1.0, 0.3) if number % 2 else (1.0,), warping=warping))
    return host_references(frame, _values(random, sum(sizes), frame), Layout.of(shapes))


def _near_the_diagonal(aligner_for: AlignerFor, frame: Frame, variant: Variant) -> Answers:
    """Trajectories that are like their references, so that much is skipped. Two of the rivals tie."""
    data, _ = _waves(np.random.default_rng(0), frame)
    aligner = aligner_for(data)
    rows = np.arange(len(data))
    warping = Warping(charge=_SIZE**2 / 50 if variant.charged else 0)
    nodes = np.concatenate([stretch(data[row], 37) for row in (2, 3, 4, 3, -1, -2)])
    references = host_references(frame, nodes, Layout.of([Shape(37, warping=warping)], 6))
    if variant.traced:
        yield from _each_member(aligner.match(aligner.assign(rows, rows % 6, groups=6)), references, "paths")
        return
    assignment = aligner.assign(rows, copies=6)
    costs = aligner.match(assignment).costs(references)
    yield costs
    for runs in (1, 2):
        yield aligner.match(replace(assignment, rivals=6 // runs)).costs(references, Cheapest(runs))
    ceilings = np.sort(costs, axis=0)[len(rows) // 2]
    capped = aligner.match(assignment).costs(references._replace(ceilings=ceilings))
    yield np.where(capped <= ceilings, capped, np.inf)


def alignments(aligner_for: AlignerFor, frame: Frame, variant: Variant) -> Answers:
    """One variant of the alignment kernel. One that traces paths also feeds the kernels that add them up."""
    if variant.skipping:
        yield from _near_the_diagonal(aligner_for, frame, variant)
    random = np.random.default_rng(0)
    aligner = aligner_for(_members(random, _lengths_for(variant), frame))
    rows = np.arange(len(aligner.lengths))
    weights = random.uniform(0.5, 2, len(rows))
    references = _references(random, [13, 1, 37, 2 if variant.skipping else 21], variant, frame)
    matching = aligner.match(aligner.assign(rows, rows % 2, weights, groups=2, copies=2))
    if not variant.traced:
        yield matching.costs(references)
        if variant.team == 1:
            yield matching.costs(references, Cheapest(runs=1))
        return
    sums = matching.sums(references, active=np.array([True, False, True, True]))
    yield to_host(sums.samples)[:, : len(frame.origin)]
    yield to_host(sums.counts)
    yield sums.objective
    equally_long = _references(random, [19, 19], variant, frame)
    yield from _each_member(aligner.match(aligner.assign(rows, rows % 2, groups=2)), equally_long, "paths")


def searches(ends: Callable[[np.ndarray, Windows, References], Ends], frame: Frame, variant: Variant) -> Answers:
    """One variant of the alignment kernel with open ends, on overlapping windows."""
    random = np.random.default_rng(0)
    lengths = np.array(_lengths_for(variant))
    samples = frame.prepare_one(_values(random, lengths.max() + len(lengths), frame))
    yield from ends(samples, Windows(np.arange(len(lengths)), lengths), _references(random, [13], variant, frame))


def node_steps(aligner_for: AlignerFor, frame: Frame) -> Answers:
    """Blending, the update, and exact totals."""
    random = np.random.default_rng(0)
    channels = len(frame.origin)
    shapes = [
        Shape(9, (1.0, 0.7, 0.2)),
        Shape(1),
        Shape(6, (1.0, 0.8, 0.5, 0.3, 0.1), closed=True, step=0.3),
        Shape(5, (1.0, 0.5), plain=True),
        Shape(270, (0.9, 0.4), closed=True),
        Shape(3),
    ]
    layout = Layout.of(shapes)
    aligner = aligner_for(_members(random, [2, 30, 5, 9, 70, 1], frame))
    rows = np.arange(len(shapes))
    nodes = random.uniform(-_SIZE, _SIZE, (layout.starts[-1], channels))
    nodes[::3] *= np.exp(random.uniform(-40, 0, nodes[::3].shape))  # so that a sum shows its order, even in float32
    yield to_host(aligner.references(nodes, layout).records)[:, : channels + 2]
    counts = random.integers(1, 2**56, len(nodes))
    counts[layout.starts[-2] :] = 0  # a reference with no samples stays where it is
    sums = Sums(random.integers(-(2**56), 2**56, nodes.shape), counts, limbs=np.empty(0))
    yield to_host(aligner.update(nodes, sums, layout, aligner.assign(rows, rows, groups=len(shapes))))

    members = np.arange(150)
    selection = aligner.select(Groups(members % len(rows), members % 4, random.uniform(0.5, 2, len(members)), 5))
    values = np.exp(random.uniform(-5, 40, len(members))) * (members % 7 > 0)
    yield selection.totals(selection.xp.asarray(values))


def _waves(random: np.random.Generator, frame: Frame) -> tuple[Trajectories, Templates]:
    """Waves at uneven paces, some with a pause, and a template like them for each of three labels."""
    phases = random.uniform(0, 2 * np.pi, len(frame.origin))
    members = []
    for number, length in enumerate([1, 2, 100, 37, 260, 61, *range(3, 20), *range(20, 290, 6)]):
        times = np.linspace(0, 1, length) ** random.uniform(0.5, 2)
        if number % 4 == 0:
            times = np.interp(times, [0, 0.3, 0.6, 1], [0, 0.4, 0.4, 1])
        wave = np.sin(12 * times[:, None] + phases)
        members.append(_SIZE * (wave + random.normal(0, 0.02, wave.shape)))

    grid = grid_for(1)
    waves = sine_waves(grid).shape[1]
    slopes = np.cos(12 * np.linspace(0, 1, grid)[:, None] + phases[: frame.steering])
    velocities = slopes / np.sqrt((slopes * slopes).sum(axis=1).mean())
    registration = Registration(
        velocities=velocities * random.uniform(0.9, 1.1, (3, *velocities.shape)),
        smoothing=np.array([0, 2, 1]),
        trust=np.array([1.0, 0.6, 0.0]),
        gains=random.normal(0, 0.02, (3, waves, grid * frame.steering)),
        pulls=random.normal(0, 0.01, (3, waves, waves)),
        positions=np.empty((3, 0)),
    )
    templates = registration.templates(Warping(band=0.25), frame.dtype, of_label=np.array([1, 0, 2]))
    return Trajectories(members), templates


def warps(aligner_for: AlignerFor, frame: Frame) -> Answers:
    """The elastic kernel. Its steps tie where a trajectory and its template both keep an even pace."""
    random = np.random.default_rng(0)
    waves, templates = _waves(random, frame)
    steady = templates._replace(velocities=templates.velocities.copy())
    steady.velocities[:, np.arange(templates.grid) % 20 > 7] = 0.03
    templates.velocities[2, np.arange(templates.grid) % 45 < 12] = 0  # rests: at the start, within, and at the end
    for data, onto in ((waves, templates), (_on_a_lattice(random, list(range(2, 26)), frame), steady)):
        aligner = aligner_for(data)
        rows = np.arange(len(data))
        yield from _each_member(aligner.match(aligner.assign(rows, rows % 3, groups=3)), onto, "warps")


def tallies(aligner_for: AlignerFor, frame: Frame) -> Answers:
    """The sums of warps, of readings and of moments, after each kind of alignment and after none."""
    random = np.random.default_rng(0)
    data, templates = _waves(random, frame)
    aligner = aligner_for(data)
    rows = np.arange(len(data))
    everyone = Groups(rows, rows % 3, random.uniform(0.5, 2, len(rows)), 3)
    few = everyone.take(rows[:6])  # since the elastic kernel is slow with many channels
    size = 11
    curves = np.array([stretch(data[row], size) for row in (-1, -2, -3)])
    curves[1, 4] = curves[1, 5]  # a segment of no length
    nodes_on_grid = np.sort(random.uniform(0, templates.grid - 1, (3, size)), axis=1)
    units = 2.0 ** np.array([30, 31, 29])
    elastic = Comparison.timed(aligner, few, curves, True, templates, nodes_on_grid)
    even = Comparison.timed(aligner, everyone, curves, False)
    yield elastic.matching.total(WarpSums(units, templates.grid), templates)
    yield elastic.matching.total(ReadingSums(units, [size], nodes_on_grid), templates)
    yield even.matching.total(ReadingSums(units, [1, 7]))

    channels = len(frame.origin)
    pairs = np.array([[0, channels - 1], [channels // 2, 0]])
    moment_units = np.outer(units, [2.0**10, 1, 1 / _SIZE])
    matched = [Comparison.matched(aligner, everyone, curves, closed, Warping()) for closed in (False, True)]
    lattice = aligner_for(_on_a_lattice(random, data.lengths.tolist(), frame))
    corners = _on_a_lattice(random, [size] * 3, frame).points.reshape(curves.shape)
    matched += [Comparison.matched(lattice, everyone, corners, closed, Warping()) for closed in (False, True)]
    for each in (elastic, even, *matched):
        yield each.matching.total(MomentSums(moment_units, each.target, pairs), each.references)
