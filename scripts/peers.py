"""The same jobs in dtaidistance, tslearn and aeon, each by its quickest route, on one thread."""

from collections.abc import Callable
from typing import Any

import numpy as np

Calls = dict[str, Callable[[], Any]]


def _flat(data: list[np.ndarray]) -> list[np.ndarray]:
    """dtaidistance has quicker code for one channel."""
    return [np.ascontiguousarray(each[:, 0]) for each in data] if data[0].shape[1] == 1 else data


def _for_aeon(data: list[np.ndarray]) -> Any:
    turned = [np.ascontiguousarray(each.T) for each in data]
    return np.array(turned) if len({each.shape for each in turned}) == 1 else turned


def dba(groups: list[list[np.ndarray]], start: np.ndarray, iterations: int) -> Calls:
    from aeon.clustering.averaging import elastic_barycenter_average
    from dtaidistance.dtw_barycenter import dba_loop
    from tslearn.barycenters import dtw_barycenter_averaging

    flat = [_flat(own) for own in groups]
    turned = [_for_aeon(own) for own in groups]
    calls: Calls = {
        "dtaidistance": lambda: [
            dba_loop(own, c=_flat([start])[0].copy(), max_it=iterations, thr=None, use_c=True) for own in flat
        ],
        "tslearn": lambda: [
            dtw_barycenter_averaging(own, init_barycenter=start, max_iter=iterations, tol=0) for own in groups
        ],
    }
    if all(isinstance(own, np.ndarray) and own.shape[2] == len(start) for own in turned):  # aeon needs equal lengths
        calls["aeon"] = lambda: [
            elastic_barycenter_average(own, "dtw", iterations, tol=0, init_barycenter=start.T.copy()) for own in turned
        ]
    return calls


def matrix(data: list[np.ndarray], band: float | None = None) -> Calls:
    from aeon.distances import dtw_pairwise_distance
    from dtaidistance import dtw, dtw_ndim
    from tslearn.metrics import cdist_dtw

    flat = _flat(data)
    turned = _for_aeon(data)
    window = band and int(band * len(data[0]))
    return {
        "dtaidistance": lambda: (dtw if flat[0].ndim == 1 else dtw_ndim).distance_matrix_fast(
            flat, window=window and window + 1, parallel=False
        ),
        "tslearn": lambda: cdist_dtw(data, sakoe_chiba_radius=window),
        "aeon": lambda: dtw_pairwise_distance(turned, window=band),
    }


def path(x: np.ndarray, y: np.ndarray) -> Calls:
    from aeon.distances import dtw_alignment_path
    from dtaidistance import dtw
    from tslearn.metrics import dtw_path

    flat = _flat([x, y])
    turned = _for_aeon([x, y])
    return {
        "dtaidistance": lambda: dtw.warping_path_fast(*flat, use_ndim=x.shape[1] > 1),
        "tslearn": lambda: dtw_path(x, y),
        "aeon": lambda: dtw_alignment_path(*turned),
    }


def k_means(data: list[np.ndarray], clusters: int) -> Calls:
    """Each gives its centres, from one start and its own defaults."""
    from aeon.clustering import TimeSeriesKMeans as Aeon
    from dtaidistance.clustering.kmeans import KMeans
    from tslearn.clustering import TimeSeriesKMeans

    def dtaidistance() -> list[np.ndarray]:
        np.random.seed(0)  # noqa: NPY002
        model = KMeans(clusters, dists_options={"use_c": True}, show_progress=False)
        model.fit(_flat(data), use_parallel=False)
        return [np.asarray(mean) for mean in model.means]

    return {
        "dtaidistance": dtaidistance,
        "tslearn": lambda: (
            TimeSeriesKMeans(clusters, metric="dtw", random_state=0).fit(np.array(data)).cluster_centers_
        ),
        "aeon": lambda: (
            Aeon(clusters, distance="dtw", averaging_method="ba", n_init=1, random_state=0)
            .fit(_for_aeon(data))
            .cluster_centers_.transpose(0, 2, 1)
        ),
    }


def nearest(known: list[np.ndarray], labels: np.ndarray, new: list[np.ndarray]) -> Calls:
    """dtaidistance searches with its lower bound and early abandoning."""
    from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier as Aeon
    from dtaidistance.subsequence.dtw import subsequence_search
    from tslearn.neighbors import KNeighborsTimeSeriesClassifier

    flat = _flat(known)
    return {
        "dtaidistance": lambda: [
            subsequence_search(each, flat, use_lb=each.ndim == 1, use_c=True).best_match().idx for each in _flat(new)
        ],
        "tslearn": lambda: KNeighborsTimeSeriesClassifier(1).fit(np.array(known), labels).predict(np.array(new)),
        "aeon": lambda: Aeon(distance="dtw").fit(_for_aeon(known), labels).predict(_for_aeon(new)),
    }
