"""`gputraj cluster`."""

from typing import Annotated, Any

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    Charge,
    Closed,
    Inputs,
    Keywords,
    Out,
    Overwrite,
    Where,
    given,
    listed,
    option,
    whole_numbers,
)
from gputraj.commands.study_options import subject_of


@options.all_groups
def cluster(
    inputs: Inputs,
    out: Out,
    warping: Keywords,
    reading: Keywords,
    computing: Keywords,
    clusters: Annotated[
        str | None,
        option("The numbers of clusters to compare, such as 4 or 2,4,8; by default 2:8.", "--clusters", "-k"),
    ] = None,
    subject: Annotated[
        str, option("Cluster people by their means: the metadata columns that tell them apart.", metavar="COLUMNS")
    ] = "",
    label: Annotated[
        str | None,
        option("A metadata column of known classes, for ARI and NMI.", "--label", "--labels", metavar="COLUMN"),
    ] = None,
    where: Where = None,
    method: Annotated[
        str | None,
        option(
            "Of the centres: sot, dba, smooth, linear or elastic. By default sot, and the report shows elastic means."
        ),
    ] = None,
    nodes: Annotated[int | None, option("Points on a centre; by default the median length, up to 2,000.")] = None,
    closed: Closed = False,
    charge: Charge = None,
    repeats: Annotated[int, option("Seeds for each k; stability compares them.")] = 3,
    batch_size: Annotated[int | None, option("Use mini-batches of this size.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Cluster by k-means, and compare numbers of clusters."""
    from gputraj.commands.cluster_report import report_clusters
    from gputraj.commands.running import data_from, reported
    from gputraj.statistics.people import people_of

    ks = whole_numbers("-k", clusters or "2:8")
    seed = warping.pop("seed", 0)
    own = given(
        truth=label,
        subject=subject_of(listed(subject)),
        method=method,
        nodes=nodes,
        closed=closed,
        charge=charge,
        repeats=repeats,
        batch_size=batch_size,
        random_state=seed,
        **warping,
    )
    with reported("cluster", out, overwrite, computing, inputs=inputs, k=ks, where=where, **reading, **own) as report:
        data = data_from(inputs, reading, where)
        if subject and clusters is None:
            people = len(people_of(data, own["subject"]).names)
            ks = [k for k in ks if k < people] or [2]
        found = gt.compare_clusterings(data, ks, checkpoint=report.folder.checkpoint, **own, **computing)
        if found.people is not None:
            data = found.people
        model = found.models[found.best]
        labels = model.labels_
        limits = given(band=warping.get("band"), itakura=warping.get("itakura"))
        curves: dict[int, Any] = dict(enumerate(model.cluster_centers_))
        asked_for_dtw = method in ("sot", "dba", "smooth") or {"radius", "matching"} & set(warping)
        if asked_for_dtw:
            variances = gt.variance_by(data, curves, labels, closed=closed, **limits, **computing)
        else:
            shown = given(method=method or "elastic", nodes=nodes, closed=closed)  # even of clusters that mix movements
            curves = gt.average_by(data, labels, **shown, **limits, **computing)
            variances = gt.variance_by(data, curves, labels, **computing)
        medoids = gt.medoids(data, labels, **limits, **given(charge=charge), **computing)
        report_clusters(report, data, found, variances, medoids)
