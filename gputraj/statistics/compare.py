"""Do groups differ, in shape or in timing, and where?"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from gputraj.averaging.average import average
from gputraj.averaging.mean import Mean
from gputraj.data.forms import Grouping, TrajectoriesLike
from gputraj.data.mixing import Channels
from gputraj.data.uncut import require_cut
from gputraj.io.inputs import as_data
from gputraj.statistics.design import design_of
from gputraj.statistics.effects import REGION_COLUMNS, SHAPE, TIMING, Effects, Sampling, effects_of
from gputraj.statistics.events import EventColumns, event_phases, mean_phases, on_mean_clock
from gputraj.statistics.normalise import Normalised, normalise
from gputraj.statistics.people import StudyWarning, key_name
from gputraj.statistics.permutation import Labelling
from gputraj.statistics.stillness import moving_nodes
from gputraj.support import checks
from gputraj.support.options import Backend, MemoryLimit, Precision

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gputraj.plotting import View

TimedMethod: TypeAlias = Literal["elastic", "linear"]
_MOST_PERMUTATIONS = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison:
    """What `compare` finds.

    Attributes
    ----------
    p_shape, p_timing
        The p values of the two tests. With no warping there is only the first, and `p_timing` is NaN.
    paired
        Whether each person was compared with themselves.
    regions
        A row for each stretch of a channel, or of the timing, that differs: its `start`, `stop` and `peak` in percent
        of the cycle; and at the peak its `p`, the `difference` with its confidence band from `low` to `high`, and the
        `effect_size` (Cohen's d; d_z if paired).
    groups
        A row for each group, with the numbers of `people` and `trajectories` that were used.
    left_out, notes
        Who was not used and why, as a table; and all that a reader of the result should know, in sentences.
    shape, timing
        Each test's `means`, `sds`, `statistic`, `p_values`, `threshold` and `contrasts`, node by node. Timing is how
        much later than the pooled mean a node is passed, in percent of the cycle.
    observations
        The curve and the warp of each person in each group.
    events
        For each group, the phases from 0 to 1 at which its events lie on these curves.
    mean
        The pooled mean that all were aligned to, or None with no warping.
    permutations, exact
        The number of arrangements that were tried, and whether those are all that there are.

    Examples
    --------
    >>> import gputraj as gt
    >>> strokes = gt.rowing_strokes(12)
    >>> result = gt.compare(strokes, ["before", "after"] * 6, subject=np.arange(12) // 2)
    >>> result.paired, result.exact, result.groups["people"].tolist()
    (True, True, [6, 6])
    """

    paired: bool
    regions: pd.DataFrame
    groups: pd.DataFrame
    left_out: pd.DataFrame
    notes: list[str]
    shape: Effects
    timing: Effects | None
    observations: Normalised
    events: pd.DataFrame
    mean: Mean | None
    permutations: int
    exact: bool

    @property
    def p_shape(self) -> float:
        return self.shape.p

    @property
    def p_timing(self) -> float:
        return self.timing.p if self.timing else np.nan

    @property
    def tests(self) -> list[Effects]:
        return [self.shape, self.timing] if self.timing else [self.shape]

    def __repr__(self) -> str:
        people = ", ".join(f"{row.group} ({row.people:,} people)" for row in self.groups.itertuples())
        values = ", ".join(f"p_{test.name} {test.p:.3g}" for test in self.tests)
        design = "paired" if self.paired else "independent"
        return " ".join([f"<GroupComparison: {people}, {design}; {values}.", *self.notes]) + ">"

    def to_frame(self) -> pd.DataFrame:
        """The differences with their bands: a row for each test, pair of groups, channel and node."""
        return pd.concat([test.to_frame() for test in self.tests], ignore_index=True)

    def plot(self, ax: Axes | None = None, channel: int | str = 0) -> Axes:
        """Draw each group's mean and SD in one channel, its events, and the regions that differ. Returns the axes."""
        from gputraj import plotting

        shape = self.shape
        view = plotting.View.in_time(shape.channels, shape.units, channel, aligned=self.mean is not None)
        ax = plotting.axes(ax)
        self.draw_groups(ax, shape, view)
        return ax

    def draw_groups(self, ax: Axes, test: Effects, view: View) -> None:
        """`plot` for either test, as the reports need it."""
        from gputraj import plotting

        for number, row in enumerate(self.groups.itertuples()):
            colour = plotting.colour(number)
            view.curve(ax, test.means[number], color=colour, label=plotting.literal(f"{row.group} (n = {row.people})"))
            view.band_in_time(ax, test.means[number], test.sds[number] ** 2, colour, "")
        for number in range(len(self.groups)):
            plotting.event_lines(ax, self.events.iloc[number], plotting.colour(number))
        plotting.shade(ax, test.spans(view.columns[0]), len(test.percent))


def warping_options(method: str, **options: Any) -> dict[str, Any]:
    """Those of the options that were given, all of which need the elastic method."""
    checks.one_of("method", method, get_args(TimedMethod))
    given = {name: value for name, value in options.items() if value is not None}
    if given and method == "linear":
        raise ValueError(f'method "linear" warps nothing, so {next(iter(given))} would have no effect')
    return given


def _too_few(labelling: Labelling, sampling: Sampling) -> list[str]:
    least = labelling.least_p(sampling.permutations)
    if least <= sampling.alpha:
        return []
    return [f"There are too few people for any result to be significant: p cannot fall below {least:.3g}."]


def compare(
    data: TrajectoriesLike,
    by: Grouping,
    subject: Grouping = None,
    *,
    method: TimedMethod = "elastic",
    paired: bool | None = None,
    alpha: float = 0.05,
    permutations: int = 10_000,
    seed: int = 0,
    nodes: int = 101,
    align_on: Channels = None,
    band: float | None = None,
    events: EventColumns = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> GroupComparison:
    """Test whether groups of people differ in the shape of a movement, and whether they differ in its timing.

    All trajectories are aligned to one pooled mean, and averaged within each person and group. The curves, and then
    the warps, are tested by permuting the people, with the greatest |t| or F of all nodes and channels as statistic.

    Parameters
    ----------
    data
        As in `average`.
    by
        The metadata column of the groups or conditions, several columns, or a label for each trajectory.
    subject
        What tells people apart, in the same forms. It is required if the metadata shows that a person has several
        trajectories. "trajectory" counts each trajectory as a person all the same.
    method
        "elastic" tests shape and timing apart. "linear" is the usual test at each percent of the cycle.
    paired
        By default the test is paired if the same people are in all groups, and those who lack a group are left out.
        False says that the same name in two groups stands for two different people.
    alpha
        The chance, for each of the two tests, of finding a difference anywhere when there is none.
    permutations, seed
        The number of random arrangements of the people, and their seed. If there are no more, all are tried.
    nodes, align_on, band
        As in `average`.
    events
        Metadata columns that hold the phases of events, from 0 to 1, to be drawn. By default those that `load` stores.
    backend, dtype, n_jobs, memory_limit
        As in `average`.

    Warns
    -----
    UserWarning
        If somebody was left out, or if there are too few people for any result to be significant.

    Notes
    -----
    The pooled mean is made without regard to the groups. If most people are in one group only, the groups are
    independent, and anybody who is in several is left out.

    The confidence band of a difference holds at all nodes and channels at once. Its width comes from permuting the
    residuals, and with two groups it is never narrower than the test's threshold implies. With more groups there is a
    band for each pair, and `alpha` is shared among the pairs.

    Timing is not tested where the movement rests: where, for a tenth of the cycle or more, the mean moves at under 10%
    of its peak speed and under half of its mean speed.

    Examples
    --------
    >>> import gputraj as gt
    >>> strokes = list(gt.rowing_strokes(20))
    >>> higher = [stroke + [0, 0, 0.05] for stroke in strokes[10:]]
    >>> result = gt.compare(strokes[:10] + higher, ["low"] * 10 + ["high"] * 10)
    >>> result.p_shape < 0.05, result.regions.query("test == 'shape'")["channel"].unique().tolist()
    (True, ['z'])
    """
    warping = warping_options(method, align_on=align_on, band=band)
    computing: dict[str, Any] = {"backend": backend, "dtype": dtype, "n_jobs": n_jobs, "memory_limit": memory_limit}
    alpha = checks.number("alpha", alpha, 1e-6, 0.5)
    permutations = checks.whole("permutations", permutations, int(np.ceil(1 / alpha)), _MOST_PERMUTATIONS)
    sampling = Sampling(alpha, permutations, checks.whole("seed", seed, 0))
    checks.whole("nodes", nodes, 3)
    data = as_data(data)
    require_cut(data)
    design = design_of(data, by, subject, paired)
    labelling = design.labelling
    phases = mean_phases(event_phases(data, events).iloc[design.rows], design.members)
    too_few = _too_few(labelling, sampling)
    if too_few or len(design.left_out):
        warnings.warn(" ".join(design.notes + too_few), StudyWarning, stacklevel=2)

    used = data if len(design.rows) == len(data) else data.take(design.rows)
    mean = None
    if method == "elastic":
        # Each observation has one share, whatever its group, so the mean is the same for every arrangement.
        shares = 1 / design.observations["trajectories"].to_numpy()[design.members]
        mean = average(used, method, nodes, weights=shares, **warping, **computing)
    observations = normalise(used, mean, points=nodes, by=design.members, **computing)

    names = [key_name(key) for key in design.keys]
    shape = effects_of(SHAPE, observations.values, data.channels, data.units, labelling, names, sampling)
    timing = None
    regions = shape.regions()
    if mean is not None:
        lags = 100 * (observations.warps - np.linspace(0, 1, nodes))[..., None]
        tested = moving_nodes(mean)
        timing = effects_of(TIMING, lags, (TIMING,), ("%",), labelling, names, sampling, tested)
        regions += timing.regions()
    counts = np.bincount(labelling.labels[design.members])
    return GroupComparison(
        paired=labelling.paired,
        regions=pd.DataFrame(regions, columns=REGION_COLUMNS),
        groups=pd.DataFrame({"group": names, "people": labelling.sizes, "trajectories": counts}),
        left_out=design.left_out,
        notes=design.notes + too_few,
        shape=shape,
        timing=timing,
        observations=replace(observations, meta=design.observations),
        events=mean_phases(on_mean_clock(phases, observations.warps), labelling.labels).set_axis(names),
        mean=mean,
        permutations=min(labelling.arrangements, permutations),
        exact=labelling.arrangements <= permutations,
    )
