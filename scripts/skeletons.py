"""Recognising and clustering whole-body actions: the 199 clips of UTKinect-Action3D (Xia, Chen and Aggarwal, 2012).

    python scripts/skeletons.py FOLDER

FOLDER holds the set's actionLabel.txt and joints_sXX_eYY.txt files.

Agglomerative clustering reaches an ARI of 0.60 with Ward's linkage, and 0.06 with average linkage.
"""

import sys
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from timing import print_head, print_row

import gputraj as gt


def read_clips(folder: Path) -> gt.Trajectories:
    """With 20 joints, each taken from the hip."""
    clips = []
    meta = []
    for line in (folder / "actionLabel.txt").read_text().splitlines():
        match line.replace(":", " ").split():
            case [take]:
                rows = np.loadtxt(folder / f"joints_{take}.txt")
            case [action, first, last] if first.isdigit():
                within = (rows[:, 0] >= int(first)) & (rows[:, 0] <= int(last))
                joints = rows[within, 1:].reshape(-1, 20, 3)
                clips.append(joints - joints[:, :1])
                meta.append({"subject": take[:3], "action": action})
    return gt.Trajectories(clips, meta)


def main(folder: Path) -> None:
    clips = read_clips(folder)
    actions = clips.meta["action"].to_numpy()
    subjects = clips.meta["subject"].to_numpy()
    print_head("Method", "Best match among other people is the same action", "CPU seconds")
    for method in ("dtw", "average"):
        gt.search(clips[:20], method=method)  # compiles
        started = time.process_time()
        matches = gt.search(clips, clips, len(clips), method, n_jobs=1)
        seconds = time.process_time() - started
        others = matches[subjects[matches["target"]] != subjects[matches["trajectory"]]]
        best = others.groupby("target")["trajectory"].first()
        print_row(method, float((actions[best] == actions).mean()), seconds)
    print_head("Linkage", "ARI", "Largest of 10 clusters")
    for linkage in ("ward", "average"):
        labels = gt.AgglomerativeClustering(10, linkage=linkage).fit_predict(clips)
        print_row(linkage, adjusted_rand_score(actions, labels), np.bincount(labels).max())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
