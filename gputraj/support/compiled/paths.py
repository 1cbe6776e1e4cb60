"""A warping path is one int32 per node: twice its first sample, plus 1 if it was entered diagonally."""

from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer


@helper
def span(path: Pointer, node: int, nodes: int, samples: int) -> tuple[int, int]:
    """The first sample matched to a node, and one past its last."""
    stop = samples if node == nodes - 1 else (path[node + 1] >> 1) + 1 - (path[node + 1] & 1)
    return path[node] >> 1, stop
