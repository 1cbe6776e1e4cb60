"""How alike movements are, wherever and however large they were made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.alignment.warping import FREE, Warping
from gputraj.backends.engine import Engine
from gputraj.data.forms import TrajectoriesLike
from gputraj.data.matching import matched
from gputraj.data.trajectories import Trajectories
from gputraj.io.inputs import as_data
from gputraj.scoring.blocks import best_matches, nearest_matches, paired_scores, score_matrix
from gputraj.scoring.choice import DEFAULT_IGNORE, Ignored, Plane, ScoreMethod, Scoring
from gputraj.scoring.outlines import Outlines
from gputraj.scoring.scorers import INVARIANCES, SCORERS
from gputraj.scoring.sequences import superpose
from gputraj.support import checks
from gputraj.support.options import Backend, MemoryLimit

if TYPE_CHECKING:
    import pandas as pd


def scorers() -> pd.DataFrame:
    """The table of the scorers that `similarity` can use.

    Returns
    -------
    DataFrame
        A row for each scorer. `shift`, `scale`, `rotation`, `mirror` and `direction` say whether it ignores that
        change. `planar` says whether it needs two channels, and `best` is the score of a path with itself.

    Notes
    -----
    Each path is first smoothed and reduced to 64 points, evenly spaced along its length, so neither speed nor tremor
    counts. The scorers then compare:

    - `grid`: blurred drawings on one grid. `centred` centres them first, and `normalised` also scales them to unit RMS
      radius.
    - `vector`: the normalised points in order.
    - `log_polar`: drawings of angle against log distance from the centre, at the best turn. `fourier_mellin` takes
      their Fourier magnitudes, and `casasent` the same of the drawing's own Fourier magnitude.
    - `hu`: Hu's moments.
    - `eigenvector`: drawings on their principal axes. `eigenvector4` takes the best of four quarter turns.
    - `canonical`: the mean canonical correlation.
    - `aspect`: the ratio of the principal variances. `slenderness` is its logarithm.
    - `turning`: the directions of travel. `turning_smooth` smooths them, and `turning_dtw` warps them.
    - `bends`: the turns to left and right, warped.
    - `fourier`: the sizes of the first waves along the path.
    - `features`: the length, the corners and the gap between the ends.
    - `procrustes`: the points after the best rotation. `procrustes_dtw` then warps them.
    - `size`: the smaller RMS radius over the larger.

    An ignored change alters a score only by rounding, with some exceptions. The three log-polar scorers may move by up
    to 0.02, and so may any scorer if a path is sampled differently or an outline starts elsewhere. The eigenvector
    scorers jump where a shape has no clear long axis, as with a circle.

    We depart from Kitts, Cooke and Sekuler in these ways:

    - Paths are resampled by arc length, since Fourier resampling alone keeps the speed.
    - The grid's size ratio is inverted from the printed one.
    - As printed, the log-polar drawing removes neither scale nor rotation. Here size is normalised, the radius has a
      floor, and the best circular shift is taken.
    - Hu's fourth moment uses `V03 + V21`. Curves are weighted by arc length, and the signed root is smooth at 0.
    - For the eigenvectors, skew picks a half turn, and never a mirror.
    - The canonical correlation is the mean of the singular values, since the first saturates.
    - The aspect ratio is the smaller over the larger, which is finite for a line.
    - The paper lists polygonal boundary and feature scorers without definitions. `turning`, `turning_smooth`, `fourier`
      and `features` are our reading of them.
    - `procrustes`, `procrustes_dtw`, `turning_dtw`, `bends`, `slenderness` and `size` are not in the paper. Nor is the
      root that `similarity` takes before it standardises a score.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.scorers().loc["procrustes", ["rotation", "mirror"]].tolist()
    [True, False]
    """
    import pandas as pd

    rows = {}
    for name, scorer in SCORERS.items():
        ignores = {change: change in scorer.ignores for change in INVARIANCES}
        rows[name] = {**ignores, "planar": scorer.planar, "best": scorer.best}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("scorer")


def _as_paths(given: Any) -> Trajectories:
    """Elsewhere the rows of a matrix are one-channel series. Here a matrix is far more likely to be one path."""
    data = as_data(given)
    if len(data.channels) > 1 or np.ptp(data.lengths):
        return data
    is_matrix = isinstance(given, np.ndarray) and given.ndim == 2
    is_nested_list = isinstance(given, list | tuple) and isinstance(given[0], list | tuple) and np.ndim(given[0]) == 1
    if is_matrix or is_nested_list:
        rows = len(data)
        raise ValueError(
            f"an array of shape ({rows}, {data.lengths[0]}) could be one path or {rows} series of one channel; "
            "pass [x] for one path, or x[:, :, None] for series"
        )
    return data


def _both_sides(data: TrajectoriesLike, other: TrajectoriesLike | None) -> tuple[Trajectories, Trajectories]:
    paths = _as_paths(data)
    if other is None:
        return paths, paths
    return matched(paths, _as_paths(other))


def similarity(
    data: TrajectoriesLike,
    other: TrajectoriesLike | None = None,
    method: ScoreMethod = "average",
    closed: bool = False,
    *,
    ignore: Ignored = None,
    mirror: bool = False,
    plane: Plane = None,
    backend: Backend = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> np.ndarray:
    """Score how alike the shapes of paths are. Higher is more alike, and a score does not depend on the other pairs.

    Parameters
    ----------
    data, other
        Two sets of paths; put a single path in a list. Without `other`, the paths are compared with each other.
    method
        A scorer from `scorers()`; a list of them to average; a fitted `Stack`; or "average", the mean z-score of
        all scorers that ignore what `ignore` names.
    closed
        The paths are outlines, which may start anywhere and run either way.
    ignore
        For "average": any of "shift", "scale", "rotation", "mirror" and "direction". By default the first three.
    mirror
        Count a mirror image as the same shape.
    plane
        Two channels, such as "xz" or (0, 2), to project onto. Without it, paths that are not planar are compared
        in all their channels, by the scorers that can. The markers of a body are moved and turned together. They are
        known by their names, such as `knee_x`; unnamed channels are taken in threes if their number allows it.
    backend, n_jobs, memory_limit
        As in `distances`. Scores are always float64. On a CPU they are bit-identical for any number of threads and any
        order of the paths. A GPU's agree with them to rounding.

    Returns
    -------
    ndarray
        `(len(data), len(other))` scores.

    Notes
    -----
    For an average, each score becomes minus the square root of its shortfall from a perfect one, which spreads out the
    near matches. That is standardised by a mean and an SD measured once on random pairs of shapes, half of which were
    distorted copies. In "average", the scorers that follow the order of the points share half of the weight, `bends`
    has a fifth, and the others share the rest.

    For a body, "average" has only `procrustes` and `procrustes_dtw`, and `vector` too if rotation is to count. If
    direction is to be ignored, it falls back on the scorers that can. Channels that are not markers count as one point
    in as many dimensions, which a rotation mixes freely.

    References
    ----------
    Kitts, Cooke and Sekuler, "Real-time trajectory analysis using stacked invariance estimators".

    Examples
    --------
    >>> import numpy as np
    >>> import gputraj as gt
    >>> corner = np.array([[0, 2], [0, 0], [1, 0]])
    >>> zigzag = np.array([[0, 0], [1, 1], [2, 0], [3, 1]])
    >>> scores = gt.similarity([corner, zigzag], [10 * corner + 5], "procrustes")
    >>> scores.shape, round(float(scores[0, 0]), 6), bool(scores[1, 0] < 0.95)
    ((2, 1), 1.0, True)
    """
    engine = Engine(backend, "float64", n_jobs, memory_limit)
    paths, targets = _both_sides(data, other)
    scoring = Scoring.of(paths, targets, method, closed=closed, plane=plane, mirror=mirror, ignore=ignore)
    return score_matrix(paths, targets, scoring, engine)


def dissimilarity(data: Trajectories, other: Trajectories | None, scoring: Scoring, engine: Engine) -> np.ndarray:
    """How far each score falls short of a perfect one, as clustering takes it."""
    scores = score_matrix(data, data if other is None else other, scoring, engine)
    apart = np.maximum(scoring.best - scores, 0)
    if other is None:
        apart = (apart + apart.T) / 2
        np.fill_diagonal(apart, 0)
    return apart


def search(
    data: TrajectoriesLike,
    targets: TrajectoriesLike | None = None,
    k: int = 10,
    method: ScoreMethod = "average",
    closed: bool = False,
    *,
    ignore: Ignored = None,
    mirror: bool = False,
    plane: Plane = None,
    band: float | None = None,
    itakura: float | None = None,
    charge: float = 0.0,
    backend: Backend = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> pd.DataFrame:
    """Find the paths that are most like each target, by a score or by DTW, with no matrix of all pairs.

    Parameters
    ----------
    data
        The paths to search.
    targets
        The paths to look for. Without them, each of `data` is a target, and is not its own match.
    k
        The number of matches for each target.
    method
        As in `similarity`; or "dtw", for the distance of `distances`, in which place and size count.
    closed, ignore, mirror, plane
        For a score, as in `similarity`.
    band, itakura, charge
        For "dtw", as in `distances`.
    backend, n_jobs, memory_limit
        As in `distances`.

    Returns
    -------
    DataFrame
        A row for each match: `target`, `rank` from 1, `trajectory` and `score`. With "dtw" there is also the
        `distance`, and the score is minus that.

    Examples
    --------
    >>> import gputraj as gt
    >>> strokes = gt.rowing_strokes(20)
    >>> gt.search(strokes, [2 * strokes[7]], k=1)[["target", "rank", "trajectory"]]
       target  rank  trajectory
    0       0     1           7
    >>> gt.search([[0, 1, 0], [0, 3, 0]], [[0, 0, 4, 0]], k=1, method="dtw")
       target  rank  trajectory  score  distance
    0       0     1           1   -1.0       1.0
    """
    checks.whole("k", k)
    warping = Warping(band, itakura, charge)
    if isinstance(method, str) and method == "dtw":
        if closed or mirror or ignore is not None or plane is not None:
            raise ValueError('closed, ignore, mirror and plane go with a score, and would have no effect on "dtw"')
        series = as_data(data)
        series, wanted = (series, series) if targets is None else matched(series, as_data(targets))
        engine = Engine(backend, "auto", n_jobs, memory_limit)
        return nearest_matches(series, wanted, warping, engine, k, same=targets is None)
    if warping != FREE:
        raise ValueError('band, itakura and charge go with the method "dtw", and would have no effect on a score')
    engine = Engine(backend, "float64", n_jobs, memory_limit)
    paths, wanted = _both_sides(data, targets)
    scoring = Scoring.of(paths, wanted, method, closed=closed, plane=plane, mirror=mirror, ignore=ignore)
    return best_matches(paths, wanted, scoring, engine, k, same=targets is None)


def score_pairs(
    targets: TrajectoriesLike,
    responses: TrajectoriesLike,
    closed: bool = False,
    *,
    scorers: str | Sequence[str] | None = None,
    ignore: Ignored = None,
    mirror: bool = False,
    plane: Plane = None,
    backend: Backend = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> pd.DataFrame:
    """Score each response against its own target, by many scorers. This is the table that a `Stack` is fitted to.

    Parameters
    ----------
    targets, responses
        A target for each response, or a single target for all of them.
    scorers
        Names from `gputraj.scorers()`. By default, all that suit the number of channels.
    ignore
        Instead of naming scorers, take those that ignore these changes.
    mirror
        The scorers that can do so count a mirror image as the same shape.
    closed, plane, backend, n_jobs, memory_limit
        As in `similarity`.

    Returns
    -------
    DataFrame
        A row for each pair, and a column for each scorer.

    Examples
    --------
    >>> import gputraj as gt
    >>> stroke = gt.rowing_strokes(1)[0]
    >>> gt.score_pairs([stroke], [stroke, 2 * stroke], scorers=["procrustes", "size"]).round(3)
       procrustes  size
    0         1.0   1.0
    1         1.0   0.5
    """
    import pandas as pd

    engine = Engine(backend, "float64", n_jobs, memory_limit)
    responses, targets = _both_sides(responses, targets)
    if len(targets) not in (1, len(responses)):
        raise ValueError(f"there are {len(targets)} targets for {len(responses)} responses")
    if scorers is None or (isinstance(scorers, str) and scorers == "average"):
        # Here a mirror leaves no scorer out: it only changes those that can reflect.
        every = Scoring.of(
            responses, targets, "average", closed=closed, plane=plane, ignore=ignore or (), narrowed=False
        )
        job = every.job._replace(mirror=every.job.mirror or bool(mirror))
    else:
        job = Scoring.of(responses, targets, scorers, closed=closed, plane=plane, mirror=mirror, ignore=ignore).job
    table = pd.DataFrame(paired_scores(job, targets, responses, engine), columns=list(job.names))
    table.attrs = {"closed": job.closed, "mirror": job.mirror}  # a stack keeps these
    if job.markers > 1:
        table.attrs["markers"] = job.markers
    return table


def overlay(
    data: Trajectories,
    target: Trajectories,
    closed: bool = False,
    plane: Plane = None,
    ignore: Sequence[str] = DEFAULT_IGNORE,
) -> Trajectories:
    """A target's outline, and then each of `data` laid over it by the best shift, scale and rotation."""
    job = Scoring.of(data, target, "procrustes", closed=closed, plane=plane, mirror="mirror" in ignore).job
    own = Outlines.of(target, job.columns, closed, np, job.markers)
    theirs = Outlines.of(data, job.columns, closed, np, job.markers).points
    if "rotation" in ignore:
        theirs = superpose(theirs[:, None], own.points[None], job.setting("cpu"))[:, 0]
    points = np.concatenate([own.points, theirs]).transpose(0, 2, 1) * own.radii + own.centres
    shown = job.columns or range(len(target.channels))
    if job.markers > 1:  # back from axis by axis to the users' order
        points = points[..., np.argsort(shown)]
        shown = sorted(shown)
    return Trajectories(points, channels=[target.channels[k] for k in shown], units=[target.units[k] for k in shown])
