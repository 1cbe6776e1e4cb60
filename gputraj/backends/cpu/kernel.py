"""One thread's share of a pass: gather alignments into batches, run them, and record what was asked."""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.lanes import BOUNDED, Lanes, Matrices, fill_matrices, pack_nodes
from gputraj.backends.cpu.skipping import GUESS_MARGIN, fill_sparingly
from gputraj.backends.cpu.tiles import TILE
from gputraj.backends.cpu.traceback import trace_matrices
from gputraj.backends.cpu.wavefront import Pair, align_pair, plan_panels
from gputraj.backends.cpu.workspace import BATCH_BYTES, Extent, lay_out
from gputraj.support.compiled.bands import LIMIT_FIELDS, read_limits
from gputraj.support.compiled.exact import GROUP, LIMBS, add_difference, add_terms, add_to_limbs, running_sums
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import VECTOR_BYTES, Pointer, advance, is_set, lanes_of, pointer

START, LENGTH, LABEL, PLACE = range(4)
"""The columns of `Members.table`. PLACE is the row of the outputs that belongs to the member."""

COSTS, LEAST_COSTS, PATHS, SUMS = range(4)
"""The questions that a task can ask. `Outputs` says what each one writes."""

_MANY_CHANNELS = 12  # with fewer, running sums are quicker, since they need no branch for each node


class Members(NamedTuple):
    """The trajectories of a task. Those of like size should be neighbours."""

    samples: np.ndarray  # (samples, channels), prepared
    table: np.ndarray  # (members, 4)
    weights: np.ndarray  # (members,)
    units: np.ndarray  # (labels, 2), as in `Assignment`


class Targets(NamedTuple):
    """The references of a pass."""

    records: np.ndarray  # (nodes, record width)
    starts: np.ndarray  # (references + 1,)
    limits: np.ndarray  # (references, LIMIT_FIELDS)
    active: np.ndarray  # (references,)


class Task(NamedTuple):
    """Each member meets its references from `first_copy` up to `stop_copy`, out of `copies`."""

    question: int
    first_copy: int = 0
    stop_copy: int = 1
    copies: int = 1


class Outputs(NamedTuple):
    """Where the answers go. A field that the question does not use is never touched.

    COSTS fills `costs`, and PATHS fills `costs` and `paths`. SUMS adds to `sums`, `counts` and `limbs`.
    LEAST_COSTS fills only those `costs` that are negative, gives up alignments dearer than `bounds`, and lowers these.
    The other questions take `bounds` for each alignment's last cost, if it has any rows, and bring it up to date.
    """

    costs: np.ndarray  # (places, copies)
    bounds: np.ndarray  # (places, runs): the least cost so far in each run of copies
    paths: np.ndarray = np.empty((0, 0), np.int32)  # (places, most nodes)
    sums: np.ndarray = np.empty((0, 0), np.int64)  # (nodes, padded channels)
    counts: np.ndarray = np.empty(0, np.int64)  # (nodes,)
    limbs: np.ndarray = np.empty((0, 0), np.int64)  # (references, LIMBS)


class _Totals(NamedTuple):
    sums: Pointer  # [node][padded channel]
    counts: Pointer
    running: Pointer


@helper
def _add_path(totals: _Totals, pair: Pair, path: Pointer, node: int, gain: float, count: np.int64) -> None:
    """Add a trajectory's samples to the sums of the nodes that they are matched to."""
    width = (pair.channels + GROUP - 1) // GROUP * GROUP
    if width >= _MANY_CHANNELS:
        for j in range(pair.size):
            start, stop = span(path, j, pair.size, pair.length)
            for i in range(start, stop):
                add_terms(
                    advance(totals.sums, (node + j) * width), advance(pair.samples, i * pair.channels), width, gain
                )
            totals.counts[node + j] += (stop - start) * count
        return
    for channel in range(0, width, GROUP):
        running_sums(totals.running, advance(pair.samples, channel), pair.length, pair.channels, gain)
        for j in range(pair.size):
            start, stop = span(path, j, pair.size, pair.length)
            add_difference(advance(totals.sums, (node + j) * width + channel), totals.running, start, stop)
            if channel == 0:
                totals.counts[node + j] += (stop - start) * count


@helper
def _suits_lanes(batch: Lanes, count: int, columns: int, extent: Extent, band: float) -> bool:
    """Whether a batch fits the lanes, and is quicker there than with one wavefront after another."""
    lanes = lanes_of(batch.cost)
    longest = wavefront_steps = 0
    for lane in range(count):
        block, panels = plan_panels(batch.size[lane], lanes, 1.0)
        wavefront_steps += panels * (batch.length[lane] // TILE + lanes) * (block // TILE + 1)
        longest = max(longest, batch.length[lane])
    if longest > extent.lane_length or columns * (extent.channels + 2) * VECTOR_BYTES > BATCH_BYTES:
        return False
    if extent.traced and (longest + TILE) * columns * lanes // 4 > BATCH_BYTES:
        return False
    if band < 0.25:  # a wavefront skips about half as much of what a narrow band excludes
        wavefront_steps *= 2
    return (longest // TILE + 1) * (columns // TILE) <= wavefront_steps


@helper
def _choose(
    batch: Lanes, table: np.ndarray, member: int, task: Task, copy: int, active: np.ndarray, costs: np.ndarray
) -> tuple[int, int]:
    """Give lanes to the members, from `member` on, that need this copy. Gives how many, and the next member."""
    count = 0
    while member < len(table) and count < lanes_of(batch.cost):
        if task.question == LEAST_COSTS:
            needed = costs[table[member, PLACE], copy] < 0
        else:
            needed = active[table[member, LABEL] * task.copies + copy]
        batch.member[count] = member
        if needed:
            count += 1
        member += 1
    for spare in range(count, lanes_of(batch.cost)):
        batch.member[spare] = batch.member[0]
    return count, member


@helper
def _describe(
    batch: Lanes, table: np.ndarray, starts: np.ndarray, task: Task, copy: int, channels: int, width: int
) -> tuple[int, bool]:
    """Fill in each lane's alignment. Gives the columns that they need, and whether any has a new reference."""
    columns = 0
    changed = False
    for lane in range(lanes_of(batch.cost)):
        member = batch.member[lane]
        reference = table[member, LABEL] * task.copies + copy
        changed |= batch.reference[lane] != reference
        batch.reference[lane] = reference
        batch.start[lane] = table[member, START] * channels
        batch.length[lane] = table[member, LENGTH]
        batch.record[lane] = starts[reference] * width
        batch.size[lane] = starts[reference + 1] - starts[reference]
        columns = max(columns, (batch.size[lane] + TILE - 1) // TILE * TILE)
    return columns, changed


@jit
def align_members(
    members: Members,
    targets: Targets,
    task: Task,
    outputs: Outputs,
    extent: Extent,
    memory: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Answer a task's question in `bytes_needed(extent)` of memory. Once `stop[0]` is set, the answers are void."""
    table = members.table
    samples = pointer(members.samples)
    records = pointer(targets.records)
    limits = pointer(targets.limits)
    channels = extent.channels
    width = targets.records.shape[1]
    pruned = task.question == LEAST_COSTS
    space = lay_out(pointer(memory), extent, samples[0], pointer(stop))
    scratch = space.scratch
    batch = space.lanes
    totals = _Totals(pointer(outputs.sums), pointer(outputs.counts), space.running)
    packed = False  # whether the scratch still holds the nodes of the previous batch
    remembers = len(outputs.bounds) > 0
    credit = 0.0
    for copy in range(task.first_copy, task.stop_copy):
        run = copy * outputs.bounds.shape[1] // task.copies
        waiting = 0
        while waiting < len(table):
            count, waiting = _choose(batch, table, waiting, task, copy, targets.active, outputs.costs)
            if count == 0:
                break
            columns, changed = _describe(batch, table, targets.starts, task, copy, channels, width)
            band = read_limits(advance(limits, batch.reference[0] * LIMIT_FIELDS)).band
            together = _suits_lanes(batch, count, columns, extent, band)
            if together:
                if changed or not packed:
                    pack_nodes(scratch, batch, records, width, channels, columns)
                matrices = Matrices(samples, limits, channels, columns, extent.traced)
                for lane in range(lanes_of(samples)):
                    known = outputs.bounds[table[batch.member[lane], PLACE], run] if remembers else np.inf
                    batch.bound[lane] = known if pruned else GUESS_MARGIN * known
                if pruned:
                    fill_matrices(scratch, batch, matrices, BOUNDED)
                else:
                    credit = fill_sparingly(scratch, batch, matrices, credit)
                if is_set(scratch.stop):
                    return
                if extent.traced:
                    trace_matrices(scratch, batch, count, columns, space.entries, space.paths)
            packed = together

            for lane in range(count):
                member = batch.member[lane]
                reference = batch.reference[lane]
                place = table[member, PLACE]
                pair = Pair(
                    samples=advance(samples, batch.start[lane]),
                    length=batch.length[lane],
                    records=advance(records, batch.record[lane]),
                    size=batch.size[lane],
                    width=width,
                    channels=channels,
                    limits=read_limits(advance(limits, reference * LIMIT_FIELDS)),
                )
                if together:
                    path = advance(space.paths, (lane + 1) * columns - pair.size)
                    cost = batch.cost[lane]
                else:
                    path = space.paths
                    cost = align_pair(scratch, pair, space.column, space.checkpoints, extent.traced, path)
                    if is_set(scratch.stop):
                        return

                if remembers and not pruned:
                    outputs.bounds[place, run] = cost
                if task.question == SUMS:
                    label = table[member, LABEL]
                    weight = members.weights[member]
                    gain = weight * members.units[label, 0]
                    count_term = np.int64(np.rint(weight * members.units[label, 1]))
                    _add_path(totals, pair, path, targets.starts[reference], gain, count_term)
                    add_to_limbs(advance(pointer(outputs.limbs), reference * LIMBS), weight * cost)
                    continue
                outputs.costs[place, copy] = cost
                if task.question == PATHS:
                    for node in range(pair.size):
                        outputs.paths[place, node] = path[node]
                if pruned and cost < outputs.bounds[place, run]:
                    outputs.bounds[place, run] = cost  # if threads race here, either value is a bound
