"""Mean curves, variance, clustering and similarity of trajectories, on CPUs and GPUs."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, since Numba, pandas and scikit-learn take seconds together.
_HOMES = {
    "trajectories": ["Trajectories"],
    "reporting": ["progress"],
    "recording": ["Recording"],
    "io.formats": ["read"],
    "io.archive.reader": ["open_archive", "verify_archive"],
    "io.archive.writer": ["write_archive"],
    "api.loading": ["load", "ingest"],
    "api.means": ["average", "average_by", "Mean"],
    "api.distances": ["distances", "align", "Alignment"],
    "api.spread": ["variance", "variance_by", "outliers", "Variance"],
    "api.normalising": ["normalise", "Normalised"],
    "api.online": ["OnlineSOT", "Feedback"],
    "api.sweeps": ["sweep", "run_sweep", "Sweep"],
    "api.kmeans": ["KMeans"],
    "api.medoids": ["KMedoids", "AgglomerativeClustering"],
    "api.classifiers": ["NearestCentroid", "KNeighborsClassifier"],
    "api.cluster_quality": ["silhouette", "medoids", "compare_clusterings", "Clusterings"],
    "api.similarity": ["similarity", "score_pairs", "search", "scorers"],
    "api.stacks": ["Stack"],
    "api.synthetic": ["rowing_strokes"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gputraj' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"gputraj.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
