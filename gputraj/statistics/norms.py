"""How far is this patient from normal?"""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gputraj.averaging.average import average
from gputraj.averaging.mean import Mean
from gputraj.backends.engine import Engine
from gputraj.data.channels import column_order
from gputraj.data.forms import Grouping, TrajectoriesLike
from gputraj.data.mixing import Channels
from gputraj.data.trajectories import Trajectories
from gputraj.data.uncut import require_cut
from gputraj.io.inputs import as_data
from gputraj.io.saved import save_record
from gputraj.preparation.again import kept_of, loader_like, require_prepared_like
from gputraj.preparation.load import Paths, warn_of
from gputraj.statistics.compare import TimedMethod, warping_options
from gputraj.statistics.deviations import GPS, SCORE, Deviations, rms, with_flags
from gputraj.statistics.events import EventColumns, event_phases, mean_phases, on_mean_clock
from gputraj.statistics.gait_profile import profile_columns
from gputraj.statistics.normalise import Normalised, normalise
from gputraj.statistics.people import StudyWarning, people_of, some_names
from gputraj.statistics.reference import Persons, Reference, floored_sd, means_without_each, scored_rows, upper_limit
from gputraj.statistics.scores import Yardsticks
from gputraj.statistics.stillness import moving_nodes
from gputraj.support import checks
from gputraj.support.columns import beside
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_CONTROLS = 3
_ENOUGH_CONTROLS = 10
_ODD_CONTROL = 2.5  # times the median score
_LEAST_THRESHOLD = 1.0  # SDs: what lies within the normal band is never flagged


class Norm:
    """What is normal, learnt from controls, and a score for how far other trajectories lie from it.

    Each person has one share in the mean and the SD, which is that of a single trajectory of a new person. Each
    control is then scored against the others, and those scores set the thresholds.

    Parameters
    ----------
    data
        The controls, as in `average`.
    subject
        What tells people apart, as in `compare`.
    method
        "elastic" scores shape and timing apart. "linear" compares at each percent of the cycle, with no warping.
        The default is "elastic", and refuses a distorted body as `average` does.
    alpha
        The share of healthy people's trajectories that each threshold is to flag.
    nodes, align_on, band, events, backend, dtype, n_jobs, memory_limit
        As in `compare`.

    Attributes
    ----------
    mean, sd
        The controls' `Mean`, and their `(nodes, channels)` SD about it after alignment.
    thresholds
        For each column of scores, the greatest that is normal.
    controls
        A row for each control, with the mean scores of their trajectories against the other controls.
    notes
        What a reader of the scores should know, in sentences.

    Notes
    -----
    With 39 controls or more, a threshold at the usual `alpha` is a quantile of their scores. With fewer it is Student's
    prediction limit, which rises as the controls get fewer. No threshold is under 1 SD.

    The Gait Profile Score is that of one leg with the pelvis: the pelvis and the hip in three planes, knee and ankle
    flexion, and foot progression. They must be named as in Plug-in Gait (`RKneeAngles.x`), as in OpenSim
    (`knee_angle_r`) or plainly (`knee_x`), with x for flexion.

    Examples
    --------
    >>> import gputraj as gt
    >>> norm = gt.Norm(gt.rowing_strokes(60), subject=np.arange(60) // 3)
    >>> usual = gt.rowing_strokes(1, seed=1)[0]
    >>> norm.score([usual, usual + [0, 0, 0.15]])[["flagged", "flagged_in"]].values.tolist()
    [[False, ''], [True, 'z']]
    """

    def __init__(
        self,
        data: TrajectoriesLike,
        subject: Grouping = None,
        *,
        method: TimedMethod | None = None,
        alpha: float = 0.05,
        nodes: int = 101,
        align_on: Channels = None,
        band: float | None = None,
        events: EventColumns = None,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> None:
        warping = warping_options(method or "elastic", align_on=align_on, band=band)
        computing: dict[str, Any] = {"backend": backend, "dtype": dtype, "n_jobs": n_jobs, "memory_limit": memory_limit}
        alpha = checks.number("alpha", alpha, 1e-6, 0.5)
        checks.whole("nodes", nodes, 3)
        data = as_data(data)
        require_cut(data)
        people = people_of(data, subject)
        rows = np.flatnonzero(people.labels >= 0)
        numbers, labels, sizes = np.unique(people.labels[rows], return_inverse=True, return_counts=True)
        if len(sizes) < _LEAST_CONTROLS:
            raise ValueError(
                f"a norm needs {_LEAST_CONTROLS} or more people, and these trajectories are of {len(sizes)}"
            )
        phases = mean_phases(event_phases(data, events).iloc[rows], labels)

        used = data if len(rows) == len(data) else data.take(rows)
        mean = average(used, method, nodes, weights=1 / sizes[labels], **warping, **computing)
        persons = Persons.of(used, labels, mean, Engine(**computing))
        unwarped = normalise(used, points=nodes, by=labels, **computing).values
        timed = moving_nodes(mean) if mean.method == "elastic" else np.zeros(nodes, bool)
        profile = profile_columns(data.channels, data.units)

        scored = scored_rows(labels, mean.nodes.size)
        whose = labels[scored]
        others = Yardsticks(
            mean=mean,
            centres=means_without_each(persons.means),
            sds=floored_sd(persons.variances_without_each(), mean),
            unwarped=means_without_each(unwarped),
            timed=timed,
            profile=profile,
        )
        scores = others.scores(used.take(scored), whose, Engine(**computing))
        controls = {"subject": np.array(people.names)[numbers], "trajectories": sizes}
        controls |= {name: column.to_numpy() for name, column in scores.groupby(whose).mean().items()}
        cautions = _cautions(controls["subject"], controls[SCORE], len(data) - len(rows))
        if cautions:
            warnings.warn(" ".join(cautions), StudyWarning, stacklevel=2)
        self._reference = Reference(
            mean=mean,
            centre=persons.means.mean(axis=0),
            sd=floored_sd(persons.variance(), mean),
            unwarped=unwarped.mean(axis=0),
            timed=timed,
            profile=profile,
            alpha=alpha,
            thresholds=_thresholds(scores, whose, alpha),
            controls=controls,
            events=on_mean_clock(phases, persons.means[..., -1]).mean().dropna().to_dict(),
            notes=people.notes + cautions,
            ingest=kept_of(data.ingest),
        )

    @staticmethod
    def of(reference: Reference) -> Norm:
        """The norm that holds this reference; for `restore`."""
        norm = Norm.__new__(Norm)
        norm._reference = reference
        return norm

    @property
    def reference(self) -> Reference:
        """All that it holds."""
        return self._reference

    @property
    def mean(self) -> Mean:
        return self._reference.mean

    @property
    def sd(self) -> np.ndarray:
        return self._reference.sd[:, :-1]

    @property
    def thresholds(self) -> pd.Series:
        return pd.Series(self._reference.thresholds, name="threshold")

    @property
    def controls(self) -> pd.DataFrame:
        return pd.DataFrame(self._reference.controls)

    @property
    def notes(self) -> list[str]:
        return self._reference.notes

    def __repr__(self) -> str:
        return (
            f"<Norm: {self.mean.method}, {len(self.controls):,} people, {self.mean.count:,} trajectories, "
            f"{len(self.mean.channels)} channels; a score over {self.thresholds[SCORE]:.3g} is flagged>"
        )

    def load(
        self,
        paths: Paths,
        *,
        pattern: str | None = None,
        duration: tuple[float, float] | None = None,
        rate: float | None = None,
        mass: float | str | None = None,
        events_from: FilePath | None = None,
    ) -> Trajectories:
        """Read files, and prepare and cut them as the controls were. The arguments are those of `gputraj.load`."""
        own = {"pattern": pattern, "duration": duration, "rate": rate, "mass": mass, "events_from": events_from}
        given = {name: value for name, value in own.items() if value is not None}
        loader = loader_like(self._reference.ingest, self.mean, paths, **given)
        data = loader.whole()
        warn_of(loader.outcome)
        return data

    def _checked(self, data: TrajectoriesLike) -> Trajectories:
        data = as_data(data)
        require_cut(data)
        require_prepared_like(self._reference.ingest, data.ingest)
        if cautions := self._reference.cautions_about(data):
            warnings.warn(" ".join(cautions), StudyWarning, stacklevel=3)
        return data

    def deviations(
        self,
        data: TrajectoriesLike,
        *,
        events: EventColumns = None,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> Deviations:
        """Each trajectory's deviation from the controls at each node, in their SDs. The options are the norm's."""
        data = self._checked(data)
        computing: dict[str, Any] = {"backend": backend, "dtype": dtype, "n_jobs": n_jobs, "memory_limit": memory_limit}
        reference = self._reference
        mean = self.mean
        order = column_order(data.channels, mean.channels) or slice(None)
        aligned = normalise(data, mean, **computing)
        values = aligned.values[..., order]
        unwarped = normalise(data, points=len(mean.nodes), **computing).values[..., order]
        timing = (aligned.warps - reference.centre[:, -1]) / reference.sd[:, -1]
        return Deviations(
            sds=(values - reference.centre[:, :-1]) / reference.sd[:, :-1],
            timing=np.where(reference.timed, timing, np.nan),
            differences=rms(unwarped - reference.unwarped),
            aligned=Normalised(values, aligned.warps, aligned.meta, mean.channels, mean.units),
            events=on_mean_clock(event_phases(data, events), aligned.warps),
            reference=reference,
        )

    def score(
        self,
        data: TrajectoriesLike,
        *,
        backend: Backend = "auto",
        dtype: Precision = "auto",
        n_jobs: int | None = None,
        memory_limit: MemoryLimit = None,
    ) -> pd.DataFrame:
        """How far each trajectory lies from the controls. An archive is read once, within `memory_limit`.

        Returns
        -------
        DataFrame
            A row for each trajectory: its metadata; a column for each channel, the RMS of its deviation in SDs;
            `score`, the RMS of those; `timing`, the same for the warp; `gps`, the Gait Profile Score in degrees, if
            the channels include its nine angles; `flagged`, whether `score` is above its threshold; and
            `flagged_in`, the channels (and "timing") that are above theirs.
        """
        data = self._checked(data)
        reference = self._reference
        controls = Yardsticks(
            mean=reference.mean,
            centres=reference.centre[None],
            sds=reference.sd[None],
            unwarped=reference.unwarped[None],
            timed=reference.timed,
            profile=reference.profile,
        )
        scores = controls.scores(data, np.zeros(len(data), np.int64), Engine(backend, dtype, n_jobs, memory_limit))
        return beside(data.meta, with_flags(scores, reference.thresholds))

    def plot(self, ax: Axes | None = None, channel: int | str = 0) -> Axes:
        """Draw one channel's normal band, with the controls' events. Returns the axes."""
        from gputraj import plotting

        ax = plotting.axes(ax)
        view = plotting.View.in_time(self.mean.channels, self.mean.units, channel, self._reference.aligned)
        view.normal_band(ax, self._reference.centre, self._reference.sd)
        plotting.event_lines(ax, self._reference.events, "0.45")
        return ax

    def save(self, path: FilePath) -> None:
        """Write a file that `gputraj.restore` and `gputraj score` open. It names the controls, with their scores."""
        save_record(path, self._reference)


def _cautions(names: np.ndarray, scores: np.ndarray, unnamed: int) -> list[str]:
    people = len(names)
    cautions = []
    if unnamed:
        cautions.append(f"Left out (no subject given): {unnamed:,} trajectories.")
    if people < _ENOUGH_CONTROLS:
        cautions.append(f"With only {people} controls the thresholds are high and rough, so much may go unflagged.")
    if odd := names[scores > _ODD_CONTROL * max(np.median(scores), _LEAST_THRESHOLD)].tolist():
        cautions.append(
            f"Far from the other controls: {some_names(odd)}. That widens the normal range, so check their recordings."
        )
    return cautions


def _thresholds(scores: pd.DataFrame, labels: np.ndarray, alpha: float) -> dict[str, float]:
    limits = {name: upper_limit(column.to_numpy(), labels, alpha) for name, column in scores.items()}
    return {name: limit if name == GPS else max(limit, _LEAST_THRESHOLD) for name, limit in limits.items()}
