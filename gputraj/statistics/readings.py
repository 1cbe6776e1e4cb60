"""Each trajectory's values and phase at each node of its mean. These run beside the data, a few members at a time."""

import numpy as np

from gputraj.alignment.comparison import Target, Timed
from gputraj.alignment.deviations import parts
from gputraj.alignment.frame import Frame
from gputraj.alignment.protocol import Batch
from gputraj.data.mixing import Mix
from gputraj.support.compiled.jit import jit
from gputraj.support.compiled.measures import sample_at


@jit
def _read(samples: np.ndarray, starts: np.ndarray, lengths: np.ndarray, positions: np.ndarray, out: np.ndarray) -> None:
    size = out.shape[1]
    channels = samples.shape[1]
    for member in range(len(starts)):
        start = starts[member]
        length = lengths[member]
        for node in range(size):
            position = positions[member, node]
            for channel in range(channels):
                out[member, node, channel] = sample_at(samples, start, length, position, channel)
            out[member, node, channels] = position / (length - 1) if length > 1 else node / max(size - 1, 1)


def _in_frame(batch: Batch, target: Target) -> np.ndarray:
    """(members, nodes, channels + 1), with the phase last."""
    nodes = target.curves.nodes
    size, channels = nodes.shape[1:]
    if not isinstance(target, Timed):
        offsets, _, phases = parts(target.deviations(batch), channels)
        return np.dstack([nodes[batch.labels] + offsets, phases])
    readings = np.empty((len(batch.labels), size, channels + 1))
    _read(batch.samples, batch.starts, batch.lengths, target.positions(batch), readings)
    return readings


def values_and_phases(frame: Frame, mix: Mix, batch: Batch, target: Target) -> np.ndarray:
    """(members, nodes, channels + 1), in the users' channels and units, with the phase last."""
    readings = _in_frame(batch, target)
    readings[..., :-1] = mix.leave(frame.leave(readings[..., :-1]))
    return readings


def squared_deviations(centres: np.ndarray, weights: np.ndarray, batch: Batch, target: Target) -> np.ndarray:
    """(members, channels + 1), summed over the nodes. Both arrays are (labels, nodes, channels + 1), in the frame."""
    deviations = _in_frame(batch, target)
    own = batch.labels if len(centres) > 1 else 0
    deviations -= centres[own]
    deviations *= weights[own]
    return np.einsum("mnc,mnc->mc", deviations, deviations)
