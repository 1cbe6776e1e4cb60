"""The comparison of Johard and Ruffaldi (2016) on the uWave gestures, and clustering them.

python scripts/uwave.py uWaveGestureLibrary.zip [FOLDER_OF_RUNNING_C3D_FILES]
"""

import sys
import tempfile
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from timing import print_table

import gputraj as gt
from gputraj.data.curves import path_length

SEEDS = range(5)


def load(path: str, **settings: str) -> gt.Trajectories:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(path) as bundle:
        bundle.extractall(folder)
        return gt.load(
            f"{folder}/**/*Acceleration*.txt", pattern="U{user}/*/*Acceleration{sign}-{repeat}.txt", **settings
        )


def paper(gestures: gt.Trajectories) -> pd.DataFrame:
    """Medians over five seeds, at 100 nodes, each from one start as in the paper."""
    table = gt.sweep(gestures, ["sot", "dba"], seeds=SEEDS, by="sign", starts=1)
    sot, dba = (table[table["method"] == method].groupby("sign").median(numeric_only=True) for method in ("sot", "dba"))
    columns = {
        f"{title} {name}": own[column]
        for title, column in (("Length", "length_ratio"), ("Turning", "turning_angle"))
        for name, own in (("SOT", sot), ("DBA", dba))
    }
    ratios = {
        f"{title} SOT/DBA": sot[column] / dba[column]
        for title, column in (("Inertia", "inertia"), ("Held out", "heldout_inertia"))
    }
    return pd.DataFrame(
        columns | ratios | {"Iterations SOT": sot["iterations"], "Iterations DBA": dba["iterations"]}
    ).reset_index()


def growth(gestures: gt.Trajectories) -> pd.DataFrame:
    table = gt.sweep(gestures, ["sot", "dba"], [25, 50, 100, 200, 400], seeds=0, by="sign", starts=1, holdout=0)
    return table.pivot_table("length_ratio", "method", "nodes", "median").reset_index()


def seed_spread(gestures: gt.Trajectories) -> pd.DataFrame:
    """The greatest inertia over the least, among eight seeds, on the worst sign."""
    rows = []
    for starts in (1, None):
        summary = gt.run_sweep(gestures, seeds=range(8, 16), by="sign", starts=starts, holdout=0).summary()
        spread = summary["greatest_inertia"] / summary["least_inertia"] - 1
        rows.append({"Starts": starts or "default", **spread.groupby(summary["method"]).max()})
    return pd.DataFrame(rows)


def smooth(name: str, data: gt.Trajectories, by: str, closed: bool = False) -> pd.DataFrame:
    """Against SOT and DBA from one start."""
    table = gt.sweep(data, ["smooth", "sot", "dba"], seeds=0, by=by, closed=closed, starts=1, holdout=0)
    ours, sot, dba = (table[table["method"] == method].set_index(by) for method in ("smooth", "sot", "dba"))
    return pd.DataFrame(
        {
            "Set": [f"{name} {Path(str(key)).stem}" for key in ours.index],
            "Inertia over SOT's": (ours["inertia"] / sot["inertia"]).map("{:.3f}".format),
            "Turning over SOT's": ours["turning_angle"] / sot["turning_angle"],
            "Inertia over DBA's": (ours["inertia"] / dba["inertia"]).map("{:.3f}".format),
        }
    )


def parallel_lines() -> pd.DataFrame:
    rows = []
    for noise, spread in product((0, 1e-5, 1e-3), (0.01, 0.05, 0.1)):
        # With no noise at all, the ties between the two sides never break, and DBA stays straight by luck.
        lines = np.random.default_rng(0).normal(0, noise, (10, 200, 2)) + [
            np.column_stack([np.linspace(0, 1, 200), np.full(200, side * spread)]) for side in (1, -1) * 5
        ]
        means = {method: gt.average(lines, method, starts=1).nodes for method in ("dba", "sot", "smooth")}
        rows.append(
            {
                "Noise": noise,
                "h": spread,
                **{name: path_length(nodes) for name, nodes in means.items()},
                "smooth's offset over h": np.abs(means["smooth"][:, 1]).max() / spread,
            }
        )
    return pd.DataFrame(rows)


def main(path: str, running: str | None = None) -> None:
    raw = load(path)
    scaled = load(path, scale="rms")
    for table in (paper(raw), growth(raw), seed_spread(raw), parallel_lines()):
        print_table(table)
    sets = [smooth("uWave", raw, "sign"), smooth("uWave, unit RMS,", scaled, "sign")]
    sets += [smooth("Heel,", gt.load(running, "R.Heel.Top", cut="auto"), "file", True)] if running else []
    print_table(pd.concat(sets))
    signs = scaled.meta["sign"]
    first = (scaled.meta["user"] <= 4).to_numpy()
    print(
        "\nk-means ARI by seed:",
        [round(adjusted_rand_score(signs, gt.KMeans(8, random_state=seed).fit_predict(scaled)), 3) for seed in SEEDS],
    )
    print(
        "Nearest centroid, users 1-4 to 5-8: "
        f"{gt.NearestCentroid().fit(scaled[first], 'sign').score(scaled[~first], signs[~first]):.1%}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
