"""Gathers members that share a template into the lanes, and finds their warps."""

from typing import NamedTuple

import numpy as np

from gputraj.alignment.templates import Templates
from gputraj.backends.cpu.elastic.refinement import refine
from gputraj.backends.cpu.elastic.search import search, standardise, take_root_velocities
from gputraj.backends.cpu.elastic.space import Space, lay_out, numbers_needed
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.measures import onto_grid
from gputraj.support.compiled.simd import VECTOR_BYTES, Pointer, advance, carve, lanes_of, pointer
from gputraj.support.compiled.vectors import VectorPointer, as_numbers, as_vectors


class Series(NamedTuple):
    """Trajectories to be warped. Those that meet one template should be neighbours."""

    samples: np.ndarray  # (samples, channels); the steering channels come first
    starts: np.ndarray
    lengths: np.ndarray
    labels: np.ndarray


class Warps(NamedTuple):
    positions: np.ndarray  # (members, grid), in cells
    misfits: np.ndarray  # (members,)
    velocities: np.ndarray  # (members or 0, grid, steering channels): the root velocities, if they were asked for


@helper
def _copy_lanes(source: VectorPointer, size: int, count: int, out: Pointer) -> None:
    """Write `size` numbers from each of the first lanes, one lane after another."""
    numbers = as_numbers(source)
    lanes = lanes_of(numbers)
    for lane in range(count):
        for place in range(size):
            out[lane * size + place] = numbers[place * lanes + lane]


@helper
def _load(space: Space, members: Series, first: int, count: int) -> None:
    """Spare lanes get a constant curve."""
    curve = as_numbers(space.curve)
    lanes = lanes_of(curve)
    if count < lanes:
        for place in range(space.grid * space.channels * lanes):
            curve[place] = 0
    for lane in range(count):
        start = members.starts[first + lane]
        length = members.lengths[first + lane]
        onto_grid(members.samples, start, length, space.grid, space.channels, advance(curve, lane), lanes)


@jit
def _warp_members(members: Series, templates: Templates, memory: np.ndarray, out: Warps) -> None:
    grid, channels = templates.velocities.shape[1:]
    numbers = carve(pointer(memory), members.samples[0, 0])
    space = lay_out(as_vectors(numbers), grid, channels)
    first = 0
    while first < len(members.labels):
        template = templates.of_label[members.labels[first]]
        most = min(lanes_of(numbers), len(members.labels) - first)
        count = 1
        while count < most and templates.of_label[members.labels[first + count]] == template:
            count += 1
        _load(space, members, first, count)
        standardise(space)
        take_root_velocities(space, templates.smoothing[template])
        if len(out.velocities):
            size = grid * channels
            _copy_lanes(space.velocities, size, count, advance(pointer(out.velocities), first * size))
        target = advance(pointer(templates.velocities), template * grid * channels)
        space.rows[0] = search(space, target, templates.corridor)
        _copy_lanes(space.rows, 1, count, advance(pointer(out.misfits), first))
        if templates.trust[template] > 0:
            refine(space, templates, template)
        _copy_lanes(space.found, grid, count, advance(pointer(out.positions), first * grid))
        first += count


def find_warps(members: Series, templates: Templates, with_velocities: bool = False) -> Warps:
    """The templates must be in the samples' precision."""
    count = len(members.labels)
    grid, channels = templates.velocities.shape[1:]
    dtype = members.samples.dtype
    out = Warps(
        positions=np.empty((count, grid), dtype),
        misfits=np.empty(count, dtype),
        velocities=np.empty((count if with_velocities else 0, grid, channels), dtype),
    )
    memory = np.empty(numbers_needed(grid, channels) * VECTOR_BYTES + 64, np.uint8)
    _warp_members(members, templates, memory, out)
    return out
