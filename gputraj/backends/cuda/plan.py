"""Choosing the kernel and the batch size for a shape of work."""

from typing import NamedTuple

from gputraj.backends.cuda.device import Variant, free_bytes

TEAMS = {1: 1.0, 32: 1.15, 256: 1.4}
"""Threads to an alignment, and the estimated relative cost of a step with its shuffle or barrier."""
_BUSY_THREADS = 256  # on each multiprocessor; with fewer, more alignments would come for free
_MOST_JOBS = 2**24
_MOST_SCRATCH = 2**33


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


class Plan(NamedTuple):
    variant: Variant
    block: int  # threads
    block_rows: int  # numbers of scratch a block
    block_bits: int  # words of scratch a block
    jobs: int  # in one launch

    def blocks(self, jobs: int) -> int:
        return -(-jobs * self.variant.team // self.block)


def scratch_bytes() -> int:
    """Up to three threads hold scratch at once, beside the half of the card that keeps samples."""
    return min(free_bytes() // 8, _MOST_SCRATCH)


def strip_height(channels: int, itemsize: int) -> int:
    """As many samples as leave registers for the costs and for other warps."""
    registers = channels * itemsize // 4
    for height in (16, 8, 4):
        if (registers + 2) * height <= 128:
            return height
    return 2 if registers <= 96 else 1


def plan(work: Work, processors: int, memory: int) -> Plan:
    """The quickest plan whose scratch fits `memory` bytes."""
    height = strip_height(work.channels, work.itemsize)
    options = []
    for team, step_cost in TEAMS.items():
        block = max(team, 32)
        sharers = block // team  # the alignments in a block
        steps = -(-work.length // (team * height)) * (work.nodes + team - 1)
        rows = (work.nodes + 1) * sharers
        if work.open_ends:
            rows *= 2  # each cost has its path's start
        bits = steps * block if work.traced else 0
        path_entries = work.nodes * sharers if work.traced else 0
        block_bytes = (rows + sharers) * work.itemsize + 4 * (bits + path_entries)
        at_once = min(memory // block_bytes * sharers, work.jobs, _MOST_JOBS)
        if at_once:
            waves = max(-(-work.jobs // at_once), work.jobs * team / (processors * _BUSY_THREADS))
            variant = Variant(height, team, work.traced, work.banded, work.charged, work.open_ends)
            options.append((steps * step_cost * waves, Plan(variant, block, rows, bits, at_once)))
    if not options:
        raise ValueError(
            f"aligning {work.length:,} samples with {work.nodes:,} needs more than the {memory / 1e6:,.0f} MB "
            'of scratch that this GPU has free; backend="cpu" needs far less'
        )
    return min(options)[1]
