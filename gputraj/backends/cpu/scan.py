"""One reference with open ends against windows of a recording, a window in each lane.

The reference is padded in front with columns of weight 0, which a path crosses diagonally for nothing.
"""

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.alignment.protocol import Ends, References, Windows
from gputraj.backends.cpu.lanes import pack_samples
from gputraj.backends.cpu.sweeps import sweep_open
from gputraj.backends.cpu.tiles import TILE, Scratch, Sweeps, Tiles, plain_strip
from gputraj.data.trajectories import offsets_of
from gputraj.support.compiled.bands import read_limits
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import VECTOR_BYTES, Pointer, advance, any_at_most, carve, fill, lanes_of, pointer

_START, _LENGTH, _PLACE, _CURSOR = range(4)
"""The rows of a batch, which has a column for each lane. _PLACE is the window's first entry in `Ends`."""


@helper
def _lay_out(memory: Pointer, nodes: Pointer, columns: int, channels: int) -> Scratch:
    lanes = lanes_of(nodes)
    samples = carve(memory, nodes[0])
    row = advance(samples, lanes * channels * lanes)
    row_starts = advance(row, columns * lanes)
    edge = advance(row_starts, columns * lanes)
    edge_starts = advance(edge, (TILE + 1) * lanes)
    return Scratch(
        samples=samples,
        nodes=nodes,
        row=row,
        edge=edge,
        row_starts=row_starts,
        edge_starts=edge_starts,
        charges=advance(edge_starts, (TILE + 1) * lanes),
        carried=0,
        bits=memory,  # these are never touched
        ranges=memory,
        shapes=memory,
        stage=memory,
        notes=memory,
        stop=memory,
        sweeps=Sweeps(0, 0),
    )


def _bytes_needed(columns: int, channels: int, lanes: int) -> int:
    """What `_lay_out` takes, with room to align it."""
    return (lanes * channels + 2 * columns + 2 * (TILE + 1) + 3) * VECTOR_BYTES


@helper
def _cross(scratch: Scratch, strip: Pointer, channels: int, tiles: int, live: int, bounds: Pointer) -> tuple[int, int]:
    """Take a strip as far as some lane stays within the bound. Gives the tiles that it crossed, and the new `live`.

    In the row above, no cost from tile `live` on is within it. Costs only grow along a path, so the cells that are left
    out, and the stale ones that stay in the row, change no cost that is.
    """
    lanes = lanes_of(strip)
    done = 0
    stop = min(live + 1, tiles)
    while done < stop:
        sweep_open(scratch, plain_strip(strip, scratch.bits, channels), Tiles(done, done, stop, stop))
        done = stop
        if any_at_most(advance(scratch.edge, lanes), bounds):
            stop = min(stop + 1, tiles)
    live = done
    while live > 0 and not any_at_most(advance(scratch.row, (live - 1) * TILE * lanes), bounds):
        live -= 1
    return done, live


@jit
def _scan(
    samples: np.ndarray,
    batch: np.ndarray,
    nodes: np.ndarray,
    pad: int,
    limits: np.ndarray,
    bounds: np.ndarray,
    memory: np.ndarray,
    costs: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fill in `costs` and `starts` for one batch, whose first window is its longest.

    `bounds` has an entry for each lane. Where no lane is within its own, they are left as they were.
    """
    channels = samples.shape[1]
    columns = len(nodes)
    source = pointer(samples)
    lanes = lanes_of(source)
    scratch = _lay_out(pointer(memory), pointer(nodes), columns, channels)
    firsts = pointer(batch[_START])
    lengths = pointer(batch[_LENGTH])
    places = pointer(batch[_PLACE])
    cursor = pointer(batch[_CURSOR])
    all_costs = pointer(costs)
    all_starts = pointer(starts)
    tiles = columns // TILE
    fill(scratch.charges, read_limits(pointer(limits)).charge)
    for column in range(columns):
        fill(advance(scratch.row, column * lanes), 0.0 if column < pad else np.inf)
        fill(advance(scratch.row_starts, column * lanes), pad - 1 - column)
    live = 1  # the padding lies in the first tile
    for i in range(0, lengths[0], TILE):
        if i & (lanes - 1) == 0:
            pack_samples(scratch.samples, source, firsts, lengths, cursor, i, lanes, channels)
            for lane in range(lanes):
                if i >= lengths[lane]:  # a lane that has finished must not hold up the others
                    bounds[lane] = -1
        for s in range(TILE + 1):
            fill(advance(scratch.edge, s * lanes), 0.0)
            fill(advance(scratch.edge_starts, s * lanes), i + s + pad)
        strip = advance(scratch.samples, (i & (lanes - 1)) * channels * lanes)
        crossed, live = _cross(scratch, strip, channels, tiles, live, pointer(bounds))
        if crossed < tiles:
            continue
        for lane in range(lanes):
            place = places[lane] + i
            for s in range(TILE):
                if i + s < lengths[lane]:
                    all_costs[place + s] = scratch.edge[(s + 1) * lanes + lane]
                    all_starts[place + s] = np.int32(scratch.edge_starts[(s + 1) * lanes + lane])


def ends(samples: np.ndarray, windows: Windows, reference: References, frame: Frame, bound: float) -> Ends:
    channels = samples.shape[1]
    lanes = VECTOR_BYTES // samples.itemsize
    pad = -len(reference.records) % TILE
    nodes = np.pad(reference.records[:, : channels + 2], ((pad, 0), (0, 0)))
    limits = reference.layout.limits_in(frame)
    memory = np.empty(_bytes_needed(len(nodes), channels, lanes), np.uint8)
    places = offsets_of(windows.lengths)
    found = Ends(np.full(places[-1], np.inf, samples.dtype), np.zeros(places[-1], np.int32))
    order = np.argsort(-windows.lengths, kind="stable")
    for first in range(0, len(order), lanes):
        chosen = order[first : first + lanes]
        batch = np.zeros((4, lanes), np.int64)  # a spare lane has a window of no length
        batch[_START, : len(chosen)] = windows.starts[chosen] * channels
        batch[_LENGTH, : len(chosen)] = windows.lengths[chosen]
        batch[_PLACE, : len(chosen)] = places[chosen]
        bounds = np.full(lanes, bound, samples.dtype)
        _scan(samples, batch, nodes, pad, limits, bounds, memory, found.costs, found.starts)
    return found
