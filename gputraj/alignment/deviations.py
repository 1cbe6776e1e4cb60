"""How one aligned trajectory differs from a curve: at each node, in phase, and at right angles to each segment.

After DTW, a sample counts for a segment that touches its node if it projects within that segment. Each trajectory gives
the mean of those samples' residuals, or that of its interpolated crossing if it has none. So the measure does not
depend on speed, rate or the number of nodes. With an elastic or linear mean, each trajectory is read at the middle of
the segment instead.

For a sample p and a segment from a to b, the projection is `t = (p-a).(b-a) / (b-a).(b-a)`, and the residual is `p - a
- t (b-a)`. As printed, equations 8 and 9 of Johard and Ruffaldi (2016) lack a square and a direction.
"""

from typing import NamedTuple

import numpy as np

from gputraj.support.compiled.jit import helper, jit
from gputraj.support.compiled.paths import span
from gputraj.support.compiled.simd import Pointer, advance, pointer

_FARTHEST_CROSSING = 8  # samples beyond those matched to a segment's ends


class Curves(NamedTuple):
    """Equally long curves. Segment j runs from node j to the next; an open curve's last has length 0."""

    nodes: np.ndarray  # (curves, nodes, channels)
    directions: np.ndarray  # the same shape; unit vectors, or 0 if all nodes coincide
    spans: np.ndarray  # (curves, nodes): the segments' lengths

    @staticmethod
    def of(nodes: np.ndarray, closed: bool) -> "Curves":
        steps = np.concatenate([nodes[:, 1:], nodes[:, :1] if closed else nodes[:, -1:]], axis=1) - nodes
        spans = np.sqrt((steps * steps).sum(axis=2))
        real = spans > 1e-6 * spans.mean(axis=1, keepdims=True)
        directions = steps * real[..., None] / np.where(real, spans, 1)[..., None]
        inner = real if closed else real[:, :-1]
        # Where nodes coincide, the direction lies between those of the segments before and after.
        for curve in np.flatnonzero(~inner.all(axis=1) & real.any(axis=1)):
            known = np.flatnonzero(real[curve])
            unknown = np.flatnonzero(~real[curve])
            after = np.searchsorted(known, unknown)
            sides = [directions[curve, known.take(k, mode="wrap" if closed else "clip")] for k in (after - 1, after)]
            between = np.where((sides[0] * sides[1]).sum(axis=1, keepdims=True) > 0, sides[0] + sides[1], sides[1])
            directions[curve, unknown] = between / np.linalg.norm(between, axis=1, keepdims=True)
        return Curves(np.ascontiguousarray(nodes), directions, spans * real)

    @staticmethod
    def in_time(nodes: np.ndarray, closed: bool) -> "Curves":
        """For nodes from 0 to 100% of a cycle. Both ends are then the same moment, with no segment between them."""
        curves = Curves.of(nodes, False)
        if closed and nodes.shape[1] > 2:
            onward = curves.directions[:, -2] + curves.directions[:, 0]
            sizes = np.linalg.norm(onward, axis=1, keepdims=True)
            curves.directions[:, -1] = onward / np.where(sizes > 0, sizes, 1)
        return curves


class _Pair(NamedTuple):
    samples: Pointer
    length: int
    path: Pointer
    nodes: Pointer
    directions: Pointer
    spans: Pointer
    size: int
    channels: int


@helper
def _along(pair: _Pair, sample: int, segment: int) -> float:
    """How far past the middle of a segment a sample lies."""
    total = -0.5 * pair.spans[segment]
    at = segment * pair.channels
    for channel in range(pair.channels):
        offset = pair.samples[sample * pair.channels + channel] - pair.nodes[at + channel]
        total += offset * pair.directions[at + channel]
    return total


@helper
def _crossing(pair: _Pair, segment: int, closed: bool, out: Pointer) -> None:
    """Where the trajectory passes the middle of a segment; if it never does, the sample that comes nearest."""
    here = span(pair.path, segment, pair.size, pair.length)[1] - 1
    along = _along(pair, here, segment)
    step = 1 if along < 0 else -1
    best = other = here
    least = abs(along)
    share = 0.0
    start, stop = span(pair.path, (segment + (step > 0)) % pair.size, pair.size, pair.length)
    for _ in range(stop - start + _FARTHEST_CROSSING):
        there = here + step
        if not 0 <= there < pair.length:
            if not closed:
                break
            there -= step * pair.length
        ahead = _along(pair, there, segment)
        if (ahead < 0) != (along < 0):
            best = here
            other = there
            share = along / (along - ahead)
            break
        if abs(ahead) < least:
            best = there
            least = abs(ahead)
        here = there
        along = ahead
    for channel in range(pair.channels):
        value = np.float64(pair.samples[best * pair.channels + channel])
        out[channel] = value + share * (pair.samples[other * pair.channels + channel] - value)


@helper
def _match_nodes(pair: _Pair, offsets: Pointer, phases: Pointer, nearest: Pointer, chosen: Pointer) -> None:
    """Each node's mean offset and phase; and each sample's segment, or -1, with its squared distance."""
    channels = pair.channels
    for i in range(pair.length):
        nearest[i] = np.inf
        chosen[i] = -1
    for j in range(pair.size):
        start, stop = span(pair.path, j, pair.size, pair.length)
        previous = j - 1 if j else pair.size - 1
        offset = advance(offsets, j * channels)
        node = advance(pair.nodes, j * channels)
        forward = advance(pair.directions, j * channels)
        backward = advance(pair.directions, previous * channels)
        ahead_span = pair.spans[j]
        behind_span = pair.spans[previous]
        for channel in range(channels):
            offset[channel] = 0.0
        share = 1 / (stop - start)
        for i in range(start, stop):
            square = ahead = behind = 0.0
            for channel in range(channels):
                difference = pair.samples[i * channels + channel] - node[channel]
                offset[channel] += difference * share
                square += difference * difference
                ahead += difference * forward[channel]
                behind -= difference * backward[channel]
            first = square - behind * behind if (behind >= 0) & (behind <= behind_span) & (behind_span > 0) else np.inf
            second = square - ahead * ahead if (ahead >= 0) & (ahead <= ahead_span) & (ahead_span > 0) else np.inf
            least = min(first, second)
            chosen[i] = (previous if first <= second else j) if least < nearest[i] else chosen[i]
            nearest[i] = min(least, nearest[i])
        phases[j] = (start + stop - 1) / (2 * max(pair.length - 1, 1))


@helper
def _match_segments(pair: _Pair, closed: bool, chosen: Pointer, counts: Pointer, residuals: Pointer) -> None:
    """A residual is linear in the sample, so the mean residual is that of the mean sample."""
    channels = pair.channels
    for j in range(pair.size):
        counts[j] = 0
    for k in range(pair.size * channels):
        residuals[k] = 0.0
    for i in range(pair.length):
        segment = chosen[i]
        if segment >= 0:
            counts[segment] += 1
            for channel in range(channels):
                residuals[segment * channels + channel] += pair.samples[i * channels + channel]
    for j in range(pair.size):
        residual = advance(residuals, j * channels)
        direction = advance(pair.directions, j * channels)
        if counts[j] == 0:
            _crossing(pair, j, closed, residual)
        along = 0.0
        share = 1 / max(counts[j], 1)
        for channel in range(channels):
            residual[channel] = residual[channel] * share - pair.nodes[j * channels + channel]
            along += residual[channel] * direction[channel]
        for channel in range(channels):
            residual[channel] -= along * direction[channel]


@jit
def _measure(
    samples: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    paths: np.ndarray,
    nodes: np.ndarray,
    directions: np.ndarray,
    spans: np.ndarray,
    closed: bool,
    longest: int,
    out: np.ndarray,
) -> None:
    size, channels = nodes.shape[1:]
    values = size * channels
    nearest = np.empty(longest)
    whole = np.empty(longest + size, np.int64)
    for member in range(len(lengths)):
        label = labels[member]
        row = advance(pointer(out), member * out.shape[1])
        pair = _Pair(
            advance(pointer(samples), starts[member] * channels),
            lengths[member],
            advance(pointer(paths), member * paths.shape[1]),
            advance(pointer(nodes), label * values),
            advance(pointer(directions), label * values),
            advance(pointer(spans), label * size),
            size,
            channels,
        )
        _match_nodes(pair, row, advance(row, 2 * values), pointer(nearest), pointer(whole))
        _match_segments(pair, closed, pointer(whole), advance(pointer(whole), longest), advance(row, values))
        nearest[0] = whole[0] = 0  # Numba frees an array after its last use, whatever points into it


def measure(
    samples: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    labels: np.ndarray,
    paths: np.ndarray,
    curves: Curves,
    closed: bool,
) -> np.ndarray:
    """A row for each trajectory, which `parts` takes apart."""
    size, channels = curves.nodes.shape[1:]
    rows = np.empty((len(lengths), size * (2 * channels + 1)))
    _measure(samples, starts, lengths, labels, paths, *curves, closed, int(lengths.max()), rows)
    return rows


def parts(rows: np.ndarray, channels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (rows, nodes, channels) offsets from the nodes and residuals from the segments, and (rows, nodes) phases."""
    values = rows.shape[1] // (2 * channels + 1) * channels
    shape = len(rows), -1, channels
    return rows[:, :values].reshape(shape), rows[:, values : 2 * values].reshape(shape), rows[:, 2 * values :]
