"""Mean curves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gputraj.alignment.warping import Warping
from gputraj.averaging.distortion import require_true_bodies
from gputraj.averaging.laying import with_scatter
from gputraj.averaging.mean import Mean, means_of
from gputraj.averaging.methods import fit_means, recipe_for, require_option, working_bytes
from gputraj.averaging.recipe import MatchingName, MethodName
from gputraj.averaging.resolution import nodes_needed
from gputraj.averaging.step import Job
from gputraj.backends.engine import Engine
from gputraj.data.forms import CurveLike, Grouping, TrajectoriesLike, Weights
from gputraj.data.groups import Groups, group_labels, require_closed
from gputraj.data.mixing import Channels, Mix
from gputraj.data.uncut import require_cut
from gputraj.io.checkpoint import checkpoint_at
from gputraj.io.inputs import as_curves, as_data, member_weights
from gputraj.support.options import Backend, FilePath, MemoryLimit, Precision
from gputraj.support.resuming import Chapters


def average(
    data: TrajectoriesLike,
    method: MethodName | None = None,
    nodes: int | None = None,
    radius: float | None = None,
    closed: bool = False,
    *,
    align_on: Channels = None,
    weights: Weights = None,
    balance: Grouping = None,
    trim: float = 0.0,
    band: float | None = None,
    itakura: float | None = None,
    init: CurveLike | None = None,
    neighbourhood: Sequence[float] | None = None,
    matching: MatchingName | None = None,
    step: float | None = None,
    max_iter: int = 100,
    tol: float = 1e-4,
    seed: int = 0,
    starts: int | None = None,
    checkpoint: FilePath | None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> Mean:
    """The mean curve of trajectories of any lengths.

    Parameters
    ----------
    data
        A list of `(samples, channels)` arrays, a 3-D array, `Trajectories`, or an archive or its path.
    method
        "elastic", the default, lines the trajectories up in time by their velocities, and then averages them with one
        vote each. "linear" is the ordinary mean from 0 to 100% of the time, with no warping. "sot" (Johard and
        Ruffaldi, 2016), "dba" (SOT at radius 0) and "smooth" (DBA with a curvature prior) match positions by DTW.
        With no method named, `radius`, `neighbourhood`, `matching`, `step` or `starts` selects "sot".
        The default refuses the mean of a body whose bones would shrink by over 5%; a method that is named does not.
    nodes
        Points on the mean: 100, or as many as `init` has. "elastic" takes more where long trajectories have peaks that
        would fall between 100.
    radius
        Of SOT's triangular neighbourhood, in nodes; 1 by default.
    closed
        Whether the curves end where they start, as cycles do.
    align_on
        The channels, or markers, that steer the warps; by default all. The others ride along. Channels in different
        units are weighed by each unit's typical range, and come out in their own units.
    weights
        A weight for each trajectory, or their column. A weight of 2 counts as the trajectory twice.
    balance
        Give each value of this column, such as each subject, the same total weight.
    trim
        The worst-fitting share, up to 0.5, to leave out.
    band, itakura
        Limits on a warp: how far it may stray from an even pace, as a fraction from 0 to 1, and its greatest slope.
    init
        A curve to start from. By default, the method chooses.
    neighbourhood
        SOT's weights at 0, 1, 2, ... nodes' distance, in place of `radius`.
    matching
        With "simplified", SOT matches by plain distances, and may not converge.
    step
        The share of the way that the nodes of "sot", "dba" or "smooth" move in an iteration; 1 by default.
    max_iter, tol
        Stop after so many iterations, or when the objective changes by less than this share of itself. "elastic"
        needs no more than 12 rounds, and a change of under 1% ends them.
    seed
        Picks the trajectories that "sot" and "dba" start from. The other methods make no random choice.
    starts
        How many starts "sot" and "dba" try on a sample, to go on from the best: by default 4, of which one comes from
        the linear mean. With 1 they run as in their papers: from one trajectory, with every pass over all the data.
    checkpoint
        A file from which an interrupted run of the same data and settings goes on.
    backend
        "auto" takes a GPU if there is one and the job is long enough. All give bit-identical results.
    dtype
        "auto" is "float32", unless some trajectory lies so far from the others that float32 would blur it.
    n_jobs
        Threads; all cores by default.
    memory_limit
        Bytes, or a size such as "2GB", for each process; three quarters of the machine's by default.

    Notes
    -----
    "elastic" follows Srivastava and others (2011). Each trajectory is put on a grid, with its place and size taken out,
    and is smoothed as much as its own noise calls for. Dynamic programming finds the warp under which its root
    velocity, the velocity over the root of the speed, best matches the mean of those of up to 128 trajectories. A warp
    may stand still, so pauses are followed. Gauss-Newton steps then take out the grid's error, unless they would
    explain shape as timing. The warps are centred on the group's mean clock. Only the warps come from smoothed curves;
    the mean is of the data as they are.

    "sot" and "dba" reach a local optimum. Their objective never rises, except with "simplified" matching or `trim`.

    "smooth" goes on from the best of six fixed SOT starts. Its strength is the least that keeps the mean's turning
    below both SOT's and 2.5 times a typical trajectory's. Jitter of a fifth of the spacing of the samples lets it bow,
    so low-pass such data first.

    Examples
    --------
    >>> import gputraj as gt
    >>> gt.average([[0, 0, 0], [4, 4, 4]], nodes=3, weights=[3, 1]).nodes.ravel()
    array([1., 1., 1.])
    """
    means = average_by(
        data,
        None,
        method=method,
        nodes=nodes,
        radius=radius,
        closed=closed,
        align_on=align_on,
        weights=weights,
        balance=balance,
        trim=trim,
        band=band,
        itakura=itakura,
        init=init,
        neighbourhood=neighbourhood,
        matching=matching,
        step=step,
        max_iter=max_iter,
        tol=tol,
        seed=seed,
        starts=starts,
        checkpoint=checkpoint,
        backend=backend,
        dtype=dtype,
        n_jobs=n_jobs,
        memory_limit=memory_limit,
    )
    return means[None]


def average_by(
    data: TrajectoriesLike,
    by: Grouping,
    method: MethodName | None = None,
    nodes: int | None = None,
    radius: float | None = None,
    closed: bool = False,
    *,
    align_on: Channels = None,
    weights: Weights = None,
    balance: Grouping = None,
    trim: float = 0.0,
    band: float | None = None,
    itakura: float | None = None,
    init: CurveLike | None = None,
    neighbourhood: Sequence[float] | None = None,
    matching: MatchingName | None = None,
    step: float | None = None,
    max_iter: int = 100,
    tol: float = 1e-4,
    seed: int = 0,
    starts: int | None = None,
    checkpoint: FilePath | None = None,
    backend: Backend = "auto",
    dtype: Precision = "auto",
    n_jobs: int | None = None,
    memory_limit: MemoryLimit = None,
) -> dict[Any, Mean]:
    """The mean of each group, all in the same passes over the data.

    Parameters
    ----------
    by
        A metadata column, a list of them, or a label for each trajectory.
    data, method, nodes, radius, closed, align_on, weights, balance, trim, band, itakura, init
        As in `average`.
    neighbourhood, matching, step, max_iter, tol, seed, starts, checkpoint, backend, dtype, n_jobs, memory_limit
        As in `average`.

    Returns
    -------
    dict
        From group to `Mean`, sorted. A key is a plain value for one column and a tuple for several.

    Examples
    --------
    >>> import gputraj as gt
    >>> means = gt.average_by(gt.rowing_strokes(6), ["slow", "fast"] * 3)
    >>> {key: mean.count for key, mean in means.items()}
    {'fast': 3, 'slow': 3}
    """
    engine = Engine(backend, dtype, n_jobs, memory_limit)
    data = as_data(data)
    require_cut(data)
    start = None if init is None else as_curves([init], data, "init")
    if start is not None:
        if nodes not in (None, start.lengths[0]):
            raise ValueError(f"init has {start.lengths[0]} nodes, but nodes is {nodes}")
        nodes = int(start.lengths[0])
        if starts not in (None, 1):
            raise ValueError("init is the one start, so more starts would have no effect")
    recipe = recipe_for(
        method,
        nodes=nodes,
        radius=radius,
        neighbourhood=neighbourhood,
        closed=closed,
        matching=matching,
        step=step,
        warping=Warping(band, itakura),
        trim=trim,
        max_iter=max_iter,
        tol=tol,
        seed=seed,
        starts=starts,
    )
    if start is not None:
        require_option(recipe.method, "init")
        recipe = replace(recipe, starts=1)
    labels, keys, _ = group_labels(data, by)
    groups = Groups.of(labels, member_weights(data, weights, balance, labels), keys)
    if closed:
        require_closed(data, groups)
    mix = Mix.of(data, align_on)
    mixed = mix.view(data)
    if nodes is None and recipe.method == "elastic":
        recipe = replace(recipe, nodes=nodes_needed(mixed, groups))
    needed = working_bytes([recipe], groups.count, len(groups.rows), len(data.channels), engine.jobs)
    engine.require_room(f"averaging {groups.count:,} groups at {recipe.nodes:,} nodes", needed, "take fewer of either")

    outside = [] if start is None else [mix.view(start)]
    aligner = engine.aligner(mixed, recipe.nodes, outside, carried=mix.carried, passes=recipe.passes)
    first = aligner.frame.enter(outside[0].points) if outside else None
    saved = checkpoint_at(
        checkpoint, data, recipe, mix, engine.dtype, groups.rows, groups.labels, groups.weights, first
    )
    job = Job(mixed, aligner, groups, first, engine.in_frame, Chapters(saved))
    fits = fit_means(job, [recipe])
    means = list(means_of(fits, job, data, mix))
    if method is None and recipe.method == "elastic":
        require_true_bodies(data, groups, keys, means)
    curves = fits.nodes.reshape(groups.count, recipe.nodes, -1)
    return dict(zip(keys, with_scatter(aligner, groups, curves, means), strict=True))
