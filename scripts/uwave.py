"""The comparison of Johard and Ruffaldi (2016) on the uWave gestures, and clustering them.

python scripts/uwave.py uWaveGestureLibrary.zip [FOLDER_OF_RUNNING_C3D_FILES]

The gestures are those of Liu, Zhong, Wickramasuriya and Vasudevan (2009). The figures are medians over five seeds, each
from one start, at 100 nodes. Length is over the median gesture's, and turning is in degrees a node. Inertia is SOT's
over DBA's.

    Sign  Length SOT  Length DBA  Turning SOT  Turning DBA  Inertia  Held out  Iterations SOT  Iterations DBA
    1     1.1         1.83        25.9         49.9         1.04     1.05      18              26
    2     0.954       1.42        24.9         73.8         1.07     1.05      37              38
    3     1.14        1.83        27.9         62.6         1.03     0.886     100             77
    4     1.08        1.76        29.5         68.8         1.05     1.06      95              78
    5     1.11        1.66        23.6         49.6         1.03     1.02      94              100
    6     1.08        1.61        27.2         62.2         1.08     1.09      46              27
    7     0.81        1.38        19.6         52.9         1.07     1.04      64              77
    8     0.832       1.31        13.5         50.6         1.04     1.06      95              100

    Median length at nodes  25     50    100   200   400
    dba                     1.62   1.71  1.67  1.63  1.63
    sot                     0.805  1     1.03  1.05  1.06

Among eight seeds, on the worst sign, inertia differs by 32% for SOT and 23% for DBA from one start, and by 3.8% and
9.0% by default. k-means reaches an ARI of 0.918 to 0.921 over five seeds, with each gesture centred and scaled. The
nearest centroid is trained on users 1 to 4, and tested on 5 to 8.

The smooth mean is tried on ten parallel lines of length 1, at y = h and y = -h, with 200 samples each. Their true mean
has length 1. With no noise at all, DBA stays straight only because its ties never break.

    Noise  h     Length of dba  Of sot  Of smooth  smooth's farthest node, over h
    0      0.01  0.995          0.982   0.99       0
    0      0.05  0.995          1.74    0.985      0
    0      0.1   0.995          2.25    0.975      0
    1e-05  0.01  1.4            0.982   0.989      0.000311
    1e-05  0.05  2.12           1.74    0.981      0.00892
    1e-05  0.1   3.01           2.25    0.964      0.00386
    0.001  0.01  1.36           0.983   0.992      0.0784
    0.001  0.05  2.88           1.88    1.01       0.544
    0.001  0.1   3.73           2.51    1.02       0.564

It is also tried on 19 sets: each sign, raw and scaled, and three runners' heel paths (Fukuchi, Fukuchi and Duarte,
2017). Against single starts, it has 0.89 to 1.00 of SOT's inertia, 0.82 to 1.00 of its turning, and 0.94 to 1.06 of
DBA's inertia. Its factor 2.5 and its starts were settled on these same sets.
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
