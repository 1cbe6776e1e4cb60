"""Adding a trajectory's samples to the sums of the nodes that its path matches them to."""

from typing import NamedTuple

import numpy as np

from gputraj.backends.cpu.wavefront import Pair
from gputraj.support.compiled.exact import GROUP, WIDE_GROUP, add_difference, add_terms, padded, running_sums
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.paths import first_of, stop_before
from gputraj.support.compiled.simd import Pointer, advance, carve

_MANY_CHANNELS = 9  # with fewer, running sums are quicker


class Totals(NamedTuple):
    """Of one reference."""

    sums: Pointer  # [node][width]
    counts: Pointer
    width: int
    gain: float  # turns a value into a term of the sums
    tally: np.int64  # a sample's term of the counts


class Path(NamedTuple):
    entries: Pointer
    stride: int  # from one node's entry to the next


def zero_sums(nodes: int, channels: int) -> np.ndarray:
    """(nodes, channels or more). No vector of a row crosses a cache line, which would halve the speed of adding."""
    width = padded(channels) if channels < _MANY_CHANNELS else -(-channels // WIDE_GROUP) * WIDE_GROUP
    words = np.zeros(nodes * width + WIDE_GROUP, np.int64)
    first = -words.__array_interface__["data"][0] // words.itemsize % WIDE_GROUP
    return words[first : first + nodes * width].reshape(nodes, width)


@helper
def spare_bytes(length: int, nodes: int) -> int:
    """The working memory of `add_path`."""
    return (length + 1) * GROUP * 8 + nodes * 4


@helper
def _add_by_node(totals: Totals, pair: Pair, path: Path, running: Pointer) -> None:
    """A node's samples are the difference of two running sums."""
    for channel in range(0, totals.width, GROUP):
        running_sums(running, advance(pair.samples, channel), pair.length, pair.channels, totals.gain)
        stop = pair.length
        for node in range(pair.size - 1, -1, -1):
            entry = path.entries[node * path.stride]
            start = first_of(entry)
            add_difference(advance(totals.sums, node * totals.width + channel), running, start, stop)
            if channel == 0:
                totals.counts[node] += (stop - start) * totals.tally
            stop = stop_before(entry)


@helper
def _add_by_sample(totals: Totals, pair: Pair, path: Path, spare: Pointer) -> None:
    """Each sample goes to its last node, and then to any before it. No branch depends on the path."""
    width = totals.width
    owners = spare  # the last node that starts at each sample, or 0
    sharing = advance(spare, pair.length)  # the nodes whose first sample is also the last of the node before
    for i in range(pair.length):
        owners[i] = 0
    shared = 0
    start = 0
    for node in range(1, pair.size):
        entry = path.entries[node * path.stride]
        totals.counts[node - 1] += (stop_before(entry) - start) * totals.tally
        start = first_of(entry)
        owners[start] = node
        sharing[shared] = node
        shared += stop_before(entry) - start
    totals.counts[pair.size - 1] += (pair.length - start) * totals.tally
    owner = 0
    for i in range(pair.length):
        owner = max(owner, owners[i])
        add_terms(advance(totals.sums, owner * width), advance(pair.samples, i * pair.channels), width, totals.gain)
    for place in range(shared):
        node = sharing[place]
        sample = advance(pair.samples, first_of(path.entries[node * path.stride]) * pair.channels)
        add_terms(advance(totals.sums, (node - 1) * width), sample, width, totals.gain)


@helper
def add_path(totals: Totals, pair: Pair, path: Path, spare: Pointer) -> None:
    if pair.channels < _MANY_CHANNELS:
        _add_by_node(totals, pair, path, spare)
    else:
        _add_by_sample(totals, pair, path, carve(spare, np.int32(0)))
