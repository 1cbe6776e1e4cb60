"""A warping path is one int32 per node: twice its first sample, plus 1 if it was entered diagonally."""

from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer


@helper
def first_of(entry: int) -> int:
    """The first sample matched to the entry's node."""
    return entry >> 1


@helper
def stop_before(entry: int) -> int:
    """One past the last sample matched to the node before the entry's."""
    return (entry >> 1) + 1 - (entry & 1)


@helper
def span(path: Pointer, node: int, nodes: int, samples: int) -> tuple[int, int]:
    """The first sample matched to a node, and one past its last."""
    stop = samples if node == nodes - 1 else stop_before(path[node + 1])
    return first_of(path[node]), stop
