"""Choosing the kernel and the size of a launch for a shape of work."""

import math
from typing import NamedTuple

from gputraj.backends.cuda.device import Variant, free_bytes
from gputraj.backends.cuda.failures import CardFull

TEAMS = (1, 32, 256)
"""Threads to an alignment."""
WARP = 32
LAUNCH_SECONDS = 0.1
"""A desktop's watchdog ends a launch after two seconds, and Ctrl-C has to wait for one.

A launch takes whole rounds, so it can last longer if one curve has hundreds of thousands of nodes.
"""
_USUAL_STEP = 16 * (3 + 3)  # samples times (channels + 3), in the step by which speeds are given
_LEAST_SKIPPED_CHANNELS = 7  # from which a float32 strip has at most 8 samples
_LEAST_SKIPPED_NODES = 16
_MOST_JOBS = 2**24
_MOST_SCRATCH = 2**33


class Speed(NamedTuple):
    """Of one team size. In a step, a thread takes 16 float32 samples of 3 channels past one node."""

    latency: float  # the seconds of a step while the GPU has threads to spare
    rate: float  # the steps in a second of all its threads together, when it is full

    def seconds(self, threads: float) -> float:
        """Of one step by so many threads."""
        return max(self.latency, threads / self.rate)

    def threads_within(self, steps: float) -> int:
        """Those that end so many steps within a launch; or if more, those that cost no more time than one does."""
        return round(self.rate * max(LAUNCH_SECONDS / steps, self.latency))


class Card(NamedTuple):
    """What a plan needs to know of a GPU."""

    speeds: dict[int, Speed]  # by team size
    double_cost: float  # how many times as long float64 takes

    @staticmethod
    def estimated(processors: int, double_cost: float = 2.0) -> "Card":
        """From the machine code, until the card has been timed. Larger teams pay for a shuffle or a barrier."""
        latencies = dict(zip(TEAMS, (4.5e-7, 5.2e-7, 6.3e-7), strict=True))
        busy_threads = 256 * processors
        return Card({team: Speed(each, busy_threads / each) for team, each in latencies.items()}, double_cost)

    def in_steps(self, operations: float, itemsize: int) -> float:
        """A cell of DTW counts as (channels + 3) operations."""
        return operations / _USUAL_STEP * (self.double_cost if itemsize == 8 else 1)


class Work(NamedTuple):
    """So many alignments, of at most this length and node count."""

    jobs: int
    length: int
    nodes: int
    channels: int
    itemsize: int
    traced: bool
    banded: bool
    charged: bool = False
    open_ends: bool = False
    skipping: bool = False  # whether skipping cells would pay


class Plan(NamedTuple):
    variant: Variant
    block: int  # threads
    block_rows: int  # numbers of scratch a block
    block_bits: int  # words of scratch a block
    jobs: int  # in one launch
    samples: int  # of each job in one launch, in whole rounds of its team
    length: int  # of the longest job
    seconds: float  # expected, for all of the work

    def blocks(self, jobs: int) -> int:
        return -(-jobs * self.variant.team // self.block)


def scratch_bytes() -> int:
    """Up to three threads hold scratch at once, beside the half of the card that keeps samples."""
    return min(free_bytes() // 8, _MOST_SCRATCH)


def skipping_pays(steering: int, nodes: int, bounded: bool) -> bool:
    """`bounded` is whether dear alignments may be given up.

    By scripts/count_skipping.py, that spares most of a warp's steps on real strides. Otherwise about half are spared
    with many channels. With few, a strip is tall and only a quarter are, which the checks would mostly take back.
    """
    return nodes >= _LEAST_SKIPPED_NODES and (bounded or steering >= _LEAST_SKIPPED_CHANNELS)


def strip_height(channels: int, itemsize: int) -> int:
    """As many samples as leave registers for the costs and for other warps."""
    registers = channels * itemsize // 4
    for height in (16, 8, 4):
        if (registers + 2) * height <= 128:
            return height
    return 2 if registers <= 96 else 1


def _plan_for(team: int, work: Work, card: Card, memory: int) -> Plan | None:
    """None if not even one block's scratch fits. In a round, each thread of a team takes one strip past all nodes."""
    height = strip_height(work.channels, work.itemsize)
    block = max(team, WARP)
    sharers = block // team  # the alignments in a block
    rounds = -(-work.length // (team * height))
    round_steps = work.nodes + team - 1
    rows = (work.nodes + 1) * sharers
    if work.open_ends:
        rows *= 2  # each cost has its path's start
    bits = rounds * round_steps * block if work.traced else 0
    path_entries = work.nodes * sharers if work.traced else 0
    block_bytes = (rows + sharers) * work.itemsize + 4 * (bits + path_entries)
    if block_bytes > memory:
        return None

    speed = card.speeds[team]
    round_size = card.in_steps(round_steps * height * (work.channels + 3), work.itemsize)
    blocks = min(memory // block_bytes, max(speed.threads_within(rounds * round_size) // block, 1))
    jobs = min(blocks * sharers, work.jobs, _MOST_JOBS)
    rounds_in_time = math.floor(LAUNCH_SECONDS / (round_size * speed.seconds(jobs * team)) + 1e-3)
    launches = -(-work.jobs // jobs)
    skipping = work.skipping and team == 1 and not work.banded and rounds_in_time >= rounds
    return Plan(
        variant=Variant(height, team, work.traced, work.banded, work.charged, work.open_ends, skipping),
        block=block,
        block_rows=rows,
        block_bits=bits,
        jobs=jobs,
        samples=min(max(rounds_in_time, 1), rounds) * team * height,
        length=work.length,
        seconds=launches * rounds * round_size * speed.seconds(work.jobs * team / launches),
    )


def plan(work: Work, card: Card, memory: int) -> Plan:
    """The quickest plan whose scratch fits `memory` bytes."""
    options = [option for team in card.speeds if (option := _plan_for(team, work, card, memory))]
    if not options:
        raise CardFull(
            f"the GPU's memory is too full: aligning {work.length:,} samples with {work.nodes:,} needs more than "
            f"the {memory / 1e6:,.0f} MB of scratch that it has free"
        )
    return min(options, key=lambda option: option.seconds)


def tallied_members(columns: int, card: Card, memory: int) -> int:
    """How many members a launch adds up, each with a float64 of scratch and some 30 operations for each column."""
    members = min(memory // (8 * columns), round(card.speeds[1].rate * LAUNCH_SECONDS / card.in_steps(30 * columns, 8)))
    return max(members, 1)


def elastic_members(grid: int, steering: int, itemsize: int, own_bytes: int, card: Card, memory: int) -> int:
    """How many trajectories, in whole warps, a launch of the elastic kernel takes."""
    # Its rows lie in memory, not in registers, so a cell is reckoned at four times its arithmetic.
    steps = card.in_steps(4 * grid * grid * (steering + 20), itemsize)
    members = min(memory // own_bytes, card.speeds[1].threads_within(steps))
    return max(members // WARP, 1) * WARP
