"""The report of `cluster`."""

from typing import Any

import numpy as np
import pandas as pd

from gputraj.commands.average_report import draw_spreads, spread_note, write_curves
from gputraj.commands.html.figures import MOST_PANELS, panels
from gputraj.commands.html.page import Report
from gputraj.commands.html.tables import node_table, trajectory_table, trajectory_title
from gputraj.data.trajectories import Trajectories
from gputraj.learning.quality import STABLE, Clusterings
from gputraj.statistics.people import person_column
from gputraj.statistics.variance import Variance

_MOST_VALUES = 100  # a column with more is an id or a measurement, not a category
_BOOKKEEPING = ("cycle", "start", "stop", "first_frame")
_NOTE = (
    "The silhouette is of up to 1,000 trajectories. stability is the adjusted Rand index between seeds; "
    "smallest is the size of the smallest cluster. The k that is described has the greatest silhouette times "
    f"stability, among those with a stability of {STABLE} or more if there are any."
)


def _by_metadata(data: Trajectories, labels: np.ndarray) -> pd.DataFrame:
    """A row for each value of each category, with its count in each cluster."""
    clusters = labels.max() + 1
    rows = []
    for name, column in data.meta.items():
        codes, values = pd.factorize(column, use_na_sentinel=False)
        if name not in _BOOKKEEPING and 1 < len(values) <= min(_MOST_VALUES, len(data) - 1):
            counts = np.bincount(codes * clusters + labels, minlength=len(values) * clusters).reshape(-1, clusters)
            rows += [(str(name), str(value), *own) for value, own in zip(values, counts, strict=True)]
    return pd.DataFrame(rows, columns=["column", "value", *(f"cluster_{k}" for k in range(clusters))])


def _people_in(data: Trajectories, labels: np.ndarray) -> np.ndarray | None:
    """The number of people in each cluster, if the metadata tells of several, and some have several trajectories."""
    column = person_column(data)
    if column is None or not 1 < data.meta[column].nunique() < len(data):
        return None
    return data.meta[column].groupby(labels).nunique().to_numpy()


def _finding(data: Trajectories, found: Clusterings, sizes: pd.DataFrame) -> str:
    best = found.table.set_index("k").loc[found.best]
    what = "trajectories" if found.people is None else "people's means"
    finding = f"{found.best} clusters of {len(data):,} {what}"
    if len(found.table) > 1:
        finding += f", the best of {len(found.table)} numbers tried"
    titles = {"silhouette": "silhouette", "stability": "stability over seeds", "ari": "ARI with the labels"}
    scores = [f"{title} {best[name]:.2f}" for name, title in titles.items() if pd.notna(best.get(name))]
    finding += f": {', '.join(scores)}." if scores else "."
    if best["silhouette"] < 0.2:
        finding += " That silhouette is low: the clusters overlap."
    if best["stability"] < STABLE:
        finding += " That stability is low: other seeds give other clusters."
    if "people" in sizes and (lone := sizes["cluster"][sizes["people"] == 1].tolist()):
        which = f"Cluster {lone[0]} holds" if len(lone) == 1 else f"Clusters {', '.join(map(str, lone))} each hold"
        finding += f" {which} a single person's trajectories."
        if found.people is None:
            finding += f" To cluster people, add --subject {person_column(data)}."
    return finding


def report_clusters(
    report: Report, data: Trajectories, found: Clusterings, variances: dict[Any, Variance], medoids: dict[Any, int]
) -> None:
    model = found.models[found.best]
    spreads = list(variances.values())
    keys = pd.DataFrame({"cluster": range(found.best)})
    draw_spreads(
        report,
        "centres.png",
        data,
        model.labels_,
        [f"cluster {k}" for k in range(min(found.best, MOST_PANELS))],
        spreads,
    )
    if len(found.table) > 1:
        figure, (left, right) = panels(["", ""], height=3.4)
        found.plot(left)
        right.plot(found.table["k"], found.table["inertia"], marker="o")
        right.set(
            xlabel="clusters", ylabel=f"inertia ({data.unit}²)" if data.unit else "inertia", xticks=left.get_xticks()
        )
        report.picture("scores.png", figure, "Each number of clusters compared.")
    report.table("scores.csv", found.table, "Numbers of clusters", _NOTE)
    rows = np.array(list(medoids.values()))
    sizes = keys.assign(count=[each.count for each in spreads], medoid=[trajectory_title(data, row) for row in rows])
    if (people := _people_in(data, model.labels_)) is not None:
        sizes["people"] = people
    report.table(
        "clusters.csv",
        sizes.join(write_curves(report, "centres.csv", keys, spreads)),
        f"The {found.best} clusters",
        spread_note(data.unit),
    )
    report.csv(
        "medoids.csv", [node_table(keys.assign(trajectory=rows), list(data.take(rows)), data.channels, "sample")]
    )
    if len(crossed := _by_metadata(data, model.labels_)):
        report.table("clusters_by_metadata.csv", crossed, "Clusters by metadata")
    labels = pd.DataFrame(
        {"cluster": model.labels_}
        | {f"k{k}": each.labels_ for k, each in found.models.items() if len(found.models) > 1}
    )
    report.csv("labels.csv", [trajectory_table(data, np.arange(len(data)), labels)])
    report.backend = model.backend_
    report.figures = {"trajectories": len(data), "best_k": found.best, "units": data.units, "scores": found.table}
    report.finding = _finding(data, found, sizes)
