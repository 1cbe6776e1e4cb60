"""One thread's share of a pass: gather alignments into batches, run them, and record what was asked."""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.lanes import BOUNDED, NODES, SAMPLES, Lanes, Matrices, fill_matrices, pack_nodes
from gputraj.backends.cpu.skipping import NO_EXPERIENCE, Experience, fill_sparingly
from gputraj.backends.cpu.sums import Path, Totals, add_path
from gputraj.backends.cpu.sweeps import SHARED_CHANNELS
from gputraj.backends.cpu.tiles import TILE, Sweeps
from gputraj.backends.cpu.traceback import trace_matrices
from gputraj.backends.cpu.wavefront import Pair, align_pair, plan_panels
from gputraj.backends.cpu.workspace import BATCH_BYTES, Extent, Workspace, lay_out, most_kept
from gputraj.support.compiled.bands import LIMIT_FIELDS, read_limits
from gputraj.support.compiled.exact import LIMBS, add_to_limbs
from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.simd import VECTOR_BYTES, Pointer, advance, is_set, lanes_of, pointer

START, LENGTH, LABEL, PLACE = range(4)
"""The columns of `Members.table`. PLACE is the row of the outputs that belongs to the member."""

COSTS, LEAST_COSTS, PATHS, SUMS = range(4)
"""The questions that a task can ask. `Outputs` says what each one writes."""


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
    in_step: bool = False  # whether all need the same copies, so that a batch can stay together from one to the next


class Outputs(NamedTuple):
    """Where the answers go. A field that the question does not use is never touched.

    COSTS fills `costs`, and PATHS fills `costs` and `paths`. SUMS adds to `sums`, `counts` and `limbs`.
    LEAST_COSTS fills only those `costs` that are negative, gives up alignments dearer than `bounds`, and lowers these.
    The other questions take `bounds` for each alignment's last cost, if it has any rows, and bring it up to date.
    """

    costs: np.ndarray  # (places, copies)
    bounds: np.ndarray  # (places, runs): the least cost so far in each run of copies
    paths: np.ndarray = np.empty((0, 0), np.int32)  # (places, most nodes)
    sums: np.ndarray = np.empty((0, 0), np.int64)  # as `zero_sums` makes them
    counts: np.ndarray = np.empty(0, np.int64)  # (nodes,)
    limbs: np.ndarray = np.empty((0, 0), np.int64)  # (references, LIMBS)


class _Sizes(NamedTuple):
    """What `_describe` finds out about a batch."""

    columns: int
    longest: int
    shared: bool  # whether all lanes have one reference


@helper
def _suits_lanes(batch: Lanes, count: int, sizes: _Sizes, extent: Extent, band: float) -> bool:
    """Whether a batch fits the lanes, and is quicker there than with one wavefront after another."""
    lanes = lanes_of(batch.cost)
    longest = sizes.longest
    columns = sizes.columns
    wavefront_steps = 0
    for lane in range(count):
        block, panels = plan_panels(batch.size[lane], lanes, 1.0)
        wavefront_steps += panels * (batch.length[lane] // TILE + lanes) * (block // TILE + 1)
    if longest > extent.lane_length or columns * (extent.channels + 2) * VECTOR_BYTES > BATCH_BYTES:
        return False
    if extent.traced and (longest + TILE) * columns * lanes // 4 > BATCH_BYTES:
        return False
    if band < 0.25:  # a wavefront skips about half as much of what a narrow band excludes
        wavefront_steps *= 2
    return (longest // TILE + 1) * (columns // TILE) <= wavefront_steps


@helper
def _choose(
    batch: Lanes,
    table: np.ndarray,
    member: int,
    stop: int,
    task: Task,
    copy: int,
    active: np.ndarray,
    costs: np.ndarray,
) -> tuple[int, int]:
    """Give lanes to the members, from `member` up to `stop`, that need this copy. Gives how many, and the next."""
    count = 0
    while member < stop and count < lanes_of(batch.cost):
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
) -> _Sizes:
    """Fill in each lane's alignment, and note what the scratch no longer holds."""
    columns = 0
    longest = 0
    shared = True
    for lane in range(lanes_of(batch.cost)):
        member = batch.member[lane]
        reference = table[member, LABEL] * task.copies + copy
        start = table[member, START] * channels
        if batch.reference[lane] != reference:
            batch.packed[NODES] = 0
        if batch.start[lane] != start or batch.length[lane] != table[member, LENGTH]:
            batch.packed[SAMPLES] = 0
        batch.reference[lane] = reference
        batch.start[lane] = start
        batch.length[lane] = table[member, LENGTH]
        batch.record[lane] = starts[reference] * width
        batch.size[lane] = starts[reference + 1] - starts[reference]
        columns = max(columns, (batch.size[lane] + TILE - 1) // TILE * TILE)
        longest = max(longest, batch.length[lane])
        shared &= reference == batch.reference[0]
    return _Sizes(columns, longest, shared)


@helper
def _forget_packed(batch: Lanes) -> None:
    batch.packed[SAMPLES] = 0
    batch.packed[NODES] = 0


@helper
def _align_in_lanes(
    space: Workspace, matrices: Matrices, records: Pointer, width: int, pruned: bool, past: Experience
) -> Experience:
    """Find a batch's costs, and its paths if it is traced."""
    scratch = space.scratch
    batch = space.lanes
    if not batch.packed[NODES]:
        pack_nodes(scratch, batch, records, width, matrices)
    if not matrices.kept:
        batch.packed[SAMPLES] = 0
    if pruned:
        fill_matrices(scratch, batch, matrices, BOUNDED)
    else:
        past = fill_sparingly(scratch, batch, matrices, past)
    if matrices.traced and not is_set(scratch.stop):
        trace_matrices(scratch, batch, matrices.columns, space.paths)
    return past


@jit
def align_members(
    members: Members,
    targets: Targets,
    task: Task,
    outputs: Outputs,
    extent: Extent,
    memory: np.ndarray,
    stop: np.ndarray,
    sweeps: Sweeps,
) -> None:
    """Answer a task's question in `bytes_needed(extent)` of memory. Once `stop[0]` is set, the answers are void."""
    table = members.table
    samples = pointer(members.samples)
    records = pointer(targets.records)
    limits = pointer(targets.limits)
    channels = extent.channels
    width = targets.records.shape[1]
    pruned = task.question == LEAST_COSTS
    space = lay_out(pointer(memory), extent, samples[0], pointer(stop), sweeps)
    scratch = space.scratch
    batch = space.lanes
    lanes = lanes_of(samples)
    _forget_packed(batch)
    remembers = len(outputs.bounds) > 0
    past = NO_EXPERIENCE
    # A round takes some members through one copy. In step, a single batch goes through all the copies in turn.
    at_once = lanes if task.in_step else max(len(table), 1)
    copies = task.stop_copy - task.first_copy
    for round_ in range((len(table) + at_once - 1) // at_once * copies):
        copy = task.first_copy + round_ % copies
        run = copy * outputs.bounds.shape[1] // task.copies
        waiting = round_ // copies * at_once
        end = min(waiting + at_once, len(table))
        while waiting < end:
            count, waiting = _choose(batch, table, waiting, end, task, copy, targets.active, outputs.costs)
            if count == 0:
                break
            sizes = _describe(batch, table, targets.starts, task, copy, channels, width)
            band = read_limits(advance(limits, batch.reference[0] * LIMIT_FIELDS)).band
            together = _suits_lanes(batch, count, sizes, extent, band)
            if together:
                for lane in range(lanes):
                    known = outputs.bounds[table[batch.member[lane], PLACE], run] if remembers else np.inf
                    batch.bound[lane] = known
                    batch.last_cost[lane] = known
                swept_again = task.in_step or (not pruned and batch.bound[0] == np.inf)
                kept = swept_again and sizes.longest <= most_kept(extent)
                shared = sizes.shared and channels >= SHARED_CHANNELS
                matrices = Matrices(samples, limits, channels, sizes.columns, extent.traced, shared, kept)
                past = _align_in_lanes(space, matrices, records, width, pruned, past)
            else:
                _forget_packed(batch)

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
                    path = Path(advance(space.paths, (sizes.columns - pair.size) * lanes + lane), lanes)
                    cost = batch.cost[lane]
                else:
                    path = Path(space.paths, 1)
                    cost = align_pair(scratch, pair, space.column, space.checkpoints, extent.traced, path.entries)
                if is_set(scratch.stop):
                    return

                if remembers and not pruned:
                    outputs.bounds[place, run] = cost
                if task.question == SUMS:
                    label = table[member, LABEL]
                    weight = members.weights[member]
                    first_node = targets.starts[reference]
                    totals = Totals(
                        sums=advance(pointer(outputs.sums), first_node * outputs.sums.shape[1]),
                        counts=advance(pointer(outputs.counts), first_node),
                        width=outputs.sums.shape[1],
                        gain=weight * members.units[label, 0],
                        tally=np.int64(np.rint(weight * members.units[label, 1])),
                    )
                    add_path(totals, pair, path, space.spare)
                    add_to_limbs(advance(pointer(outputs.limbs), reference * LIMBS), weight * cost)
                    continue
                outputs.costs[place, copy] = cost
                if task.question == PATHS:
                    for node in range(pair.size):
                        outputs.paths[place, node] = path.entries[node * path.stride]
                if pruned and cost < outputs.bounds[place, run]:
                    outputs.bounds[place, run] = cost  # if threads race here, either value is a bound
