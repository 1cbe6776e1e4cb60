"""Laying each group of some data onto its mean, in the way in which that mean was made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gputraj.alignment.comparison import Comparison
from gputraj.alignment.protocol import Aligner
from gputraj.alignment.templates import Registration
from gputraj.alignment.warping import Warping
from gputraj.averaging.mean import Mean
from gputraj.averaging.scatter import SAMPLE_MEMBERS, scatter_of_sample
from gputraj.data.groups import Groups


def lay_onto(
    aligner: Aligner, groups: Groups, nodes: np.ndarray, means: Sequence[Mean], closed: bool, warping: Warping
) -> Comparison:
    """`nodes` is (groups, nodes, channels), in the aligner's frame. With no `means` behind them, DTW is used."""
    if not means or not means[0].timed:
        return Comparison.matched(aligner, groups, nodes, closed, warping)
    distinct = {id(mean.registration): mean.registration for mean in means if mean.registration is not None}
    if not distinct:
        return Comparison.timed(aligner, groups, nodes, closed)
    numbers = {identity: number for number, identity in enumerate(distinct)}
    of_label = np.array([numbers[id(mean.registration)] for mean in means])
    registration = Registration.joined(list(distinct.values()))
    templates = registration.templates(warping, aligner.frame.dtype, of_label)
    return Comparison.timed(aligner, groups, nodes, closed, templates, registration.positions[of_label])


def with_scatter(aligner: Aligner, groups: Groups, nodes: np.ndarray, means: Sequence[Mean]) -> list[Mean]:
    """The means, each with the scatter of a sample of its own group."""
    recipe = means[0].settings
    comparison = lay_onto(aligner, groups.thinned(SAMPLE_MEMBERS), nodes, means, recipe.closed, recipe.warping)
    scatter = scatter_of_sample(comparison)
    return [replace(mean, scatter=scatter.of_group(group)) for group, mean in enumerate(means)]
