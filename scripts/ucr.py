"""Classifying and clustering the small sets of the UCR archive with the default settings.

    python scripts/ucr.py FOLDER [tuning]

FOLDER has a folder for each set, with NAME_TRAIN.tsv and NAME_TEST.tsv. A set is small if it has at most 150,000 values
in series of one length, up to 600, with no gaps. In alphabetical order, the first, third, ... of these were used to
choose the defaults, and are run with `tuning`. The others are the ones reported.

Classifiers use the archive's splits. k-means gets both splits and the true number of classes, and is averaged over
three seeds. Beside the figures in docs/clustering.md, these were measured:

    Nearest centroid with SOT centres; with elastic ones             0.709; 0.707
    Nearest centroid with band="auto" in place of the charge         0.699
    Nearest centroid with SOT centres of 100 nodes and free warping  0.654
    Nearest neighbour with band="auto"                               0.778
    ARI of k-means with no charge and up to 100 nodes                0.264
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from timing import print_head, print_row

import gputraj as gt

SEEDS = range(3)
CLASSIFIERS = {
    "Centroid": gt.NearestCentroid(),
    "Centroid, SOT": gt.NearestCentroid("sot", charge="auto"),
    "Centroid, elastic": gt.NearestCentroid("elastic", charge="auto"),
    "Centroid, band": gt.NearestCentroid(band="auto"),
    "Centroid, free SOT, 100 nodes": gt.NearestCentroid("sot", 100),
    "Centroid, Euclidean": gt.NearestCentroid("linear", band=0),
    "1-NN": gt.KNeighborsClassifier(),
    "1-NN, charge": gt.KNeighborsClassifier(charge="auto"),
    "1-NN, band": gt.KNeighborsClassifier(band="auto"),
}


class Labelled(NamedTuple):
    series: np.ndarray
    labels: np.ndarray

    @staticmethod
    def read(path: Path) -> "Labelled":
        rows = pd.read_csv(path, sep="\t", header=None).to_numpy(float)
        return Labelled(rows[:, 1:, None], rows[:, 0].astype(int))


def small_sets(folder: Path) -> dict[str, tuple[Labelled, Labelled]]:
    sets = {}
    for path in sorted(folder.glob("*/*_TRAIN.tsv"), key=lambda path: path.parent.name):
        train = Labelled.read(path)
        test = Labelled.read(path.with_name(path.name.replace("_TRAIN", "_TEST")))
        is_small = train.series.size + test.series.size <= 150_000 and train.series.shape[1] <= 600
        if is_small and np.isfinite(train.series).all() and np.isfinite(test.series).all():
            sets[path.parent.name] = train, test
    return sets


def accuracies(train: Labelled, test: Labelled) -> dict[str, float]:
    return {name: model.fit(*train).score(*test) for name, model in CLASSIFIERS.items()}


def agreements(train: Labelled, test: Labelled) -> dict[str, float]:
    """The adjusted Rand index of k-means on both splits together, with k the number of classes."""
    series = np.concatenate([train.series, test.series])
    labels = np.concatenate([train.labels, test.labels])
    settings = {
        "k-means": {},
        "k-means, free SOT": {"method": "sot"},
        "k-means, free SOT, up to 100 nodes": {"method": "sot", "nodes": min(series.shape[1], 100)},
    }
    found = {}
    for name, options in settings.items():
        models = [gt.KMeans(len(set(labels)), random_state=seed, **options) for seed in SEEDS]
        found[name] = float(np.mean([adjusted_rand_score(labels, model.fit_predict(series)) for model in models]))
    return found


def main(folder: str, half: str = "reported") -> None:
    sets = small_sets(Path(folder))
    rows = []
    for name in list(sets)[0 if half == "tuning" else 1 :: 2]:
        rows.append(accuracies(*sets[name]) | agreements(*sets[name]))
        if len(rows) == 1:
            print_head("Set", *rows[0])
        print_row(name, *rows[-1].values())
    print_row(f"Mean of {len(rows)}", *pd.DataFrame(rows).mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
