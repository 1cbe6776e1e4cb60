"""A norm's scores for any number of trajectories, in one pass that keeps none of their curves."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gputraj.averaging.mean import Mean
from gputraj.backends.engine import Engine
from gputraj.data.channels import column_order
from gputraj.data.trajectories import Trajectories
from gputraj.statistics.deviations import rms, scores_of
from gputraj.statistics.normalise import stretched_blocks
from gputraj.statistics.pairing import pair_up
from gputraj.statistics.readings import squared_deviations


class Yardsticks(NamedTuple):
    """What trajectories are scored against: the fields of a `Reference`, with a first axis for each label."""

    mean: Mean
    centres: np.ndarray  # (labels, nodes, channels + 1)
    sds: np.ndarray
    unwarped: np.ndarray  # (labels, nodes, channels)
    timed: np.ndarray
    profile: list[int]

    def _mean_squares(self, data: Trajectories, labels: np.ndarray, order: np.ndarray, engine: Engine) -> np.ndarray:
        """(trajectories, channels + 1): of the deviations in SDs. The yardsticks go into the frame to meet the data."""
        pairing = pair_up(data, dict.fromkeys(range(len(self.centres)), self.mean), labels, engine)
        frame = pairing.comparison.aligner.frame
        mix = pairing.mix
        as_in_data = np.argsort(order)
        centres = np.dstack([frame.enter(mix.enter(self.centres[..., as_in_data])), self.centres[..., -1]])
        sds = mix.enter(self.sds[..., as_in_data]) * frame.scale
        shares = self.timed / max(self.timed.sum(), 1)
        weights = np.dstack([1 / (sds * np.sqrt(len(self.timed))), np.sqrt(shares) / self.sds[..., -1]])
        squares = pairing.comparison.each_member(partial(squared_deviations, centres, weights), len(order) + 1)
        return squares[:, [*np.argsort(mix.order)[order], -1]]

    def _differences(self, data: Trajectories, labels: np.ndarray, order: np.ndarray) -> np.ndarray:
        """(trajectories, angles of the gait profile): the RMS differences with no warping."""
        differences = np.empty((len(data), len(self.profile)))
        if self.profile:
            usual = self.unwarped[..., self.profile]
            for rows, values in stretched_blocks(data, len(self.timed)):
                differences[rows] = rms(values[..., order[self.profile]] - usual[labels[rows]])
        return differences

    def scores(self, data: Trajectories, labels: np.ndarray, engine: Engine) -> pd.DataFrame:
        """Each trajectory against its label's yardstick. Every label must have a trajectory."""
        channels = self.mean.channels
        order = np.array(column_order(data.channels, channels) or range(len(channels)))
        roots = np.sqrt(self._mean_squares(data, labels, order, engine))
        timing = roots[:, -1] if self.timed.any() else None
        return scores_of(roots[:, :-1], timing, self._differences(data, labels, order), channels)
