"""The experiments of Kitts, Cooke and Sekuler, with public ratings in place of theirs.

    python scripts/similarity_experiments.py FOLDER

FOLDER holds triangles/triangles.csv (id, x, y), triangles/ratings.csv (a, b, similarity) and strokes/strokes.csv
(id, writer, label, time, x, y).
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table

import gputraj as gt
from gputraj.scoring.combining import polylines


def turned(shape: np.ndarray, angle: float) -> np.ndarray:
    return shape @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def mean_scores(targets: list[np.ndarray], responses: list[list[np.ndarray]]) -> pd.Series:
    """Each target has its own list of responses."""
    tables = [
        gt.score_pairs([t], own).assign(average=gt.similarity(own, [t])[:, 0])
        for t, own in zip(targets, responses, strict=True)
    ]
    return pd.concat(tables).mean()


def invariance() -> pd.DataFrame:
    """The most that the mean score with a changed copy falls, over 12 rotations, 7 scales and 4 shifts."""
    shapes = polylines(10, 2, np.random.default_rng(1))
    centred = [shape - shape.mean(axis=0) for shape in shapes]
    changes = {
        "rotation": [[turned(shape, angle) for shape in centred] for angle in np.radians(np.arange(15, 360, 30))],
        "scale": [[shape * gain for shape in centred] for gain in np.geomspace(0.125, 8, 7)],
        "shift": [[shape + step * shape.std() for shape in centred] for step in (0.5, 1, 2, 4)],
    }
    perfect = mean_scores(centred, [[shape] for shape in centred])
    falls = {
        name: pd.DataFrame(perfect - mean_scores(centred, [[each] for each in copies]) for copies in steps).max()
        for name, steps in changes.items()
    }
    return pd.DataFrame(falls).abs()


def distortion_curves(copies: int = 20) -> pd.DataFrame:
    """Ten polylines, and at each of ten levels new noise on every turn (0.08 rad a level) and length (5%)."""
    random = np.random.default_rng(2)
    shapes = polylines(10, 2, random)

    def distorted(shape: np.ndarray, level: int) -> np.ndarray:
        steps = np.diff(shape @ [1, 1j])
        noise = level * (0.05 * random.normal(size=len(steps)) + 0.08j * random.normal(size=len(steps)).cumsum())
        path = np.append(0, np.cumsum(steps * np.exp(noise)))
        path = np.column_stack([path.real, path.imag])
        return (path - path.mean(axis=0)) / path.std(axis=0).mean() * shape.std(axis=0).mean() + shape.mean(axis=0)

    return pd.DataFrame(
        {
            level: mean_scores(shapes, [[distorted(s, level) for _ in range(copies)] for s in shapes])
            for level in range(11)
        }
    ).T


def ratings(folder: Path) -> pd.Series:
    triangles = gt.load(folder / "triangles.csv")
    pairs = pd.read_csv(folder / "ratings.csv")
    scores = gt.score_pairs(triangles[pairs["a"]], triangles[pairs["b"]], closed=True)
    return gt.Stack.cross_validate(scores, pairs["similarity"], pairs[["a", "b"]])


def recognition(strokes: gt.Trajectories, method: str, takes: int = 3) -> pd.Series:
    """The share of the other writers' strokes whose best template is of their class, for each set of templates."""
    random = np.random.default_rng(0)
    meta = strokes.meta
    shares = {}
    moved = gt.Trajectories(
        [turned(each, random.uniform(0, 7)) * random.lognormal(0, 1) + random.normal(0, 500, 2) for each in strokes]
    )
    for writer, own in meta.groupby("writer"):
        for take in range(takes):
            templates = own.groupby("label").nth(take)
            tested = (meta["writer"] != writer).to_numpy()
            best = gt.similarity(moved[tested], moved[templates.index], method).argmax(axis=1)
            shares[f"{writer} {take}"] = (templates["label"].to_numpy()[best] == meta["label"][tested]).mean()
    return pd.Series(shares)


def main(folder: Path) -> None:
    curves = distortion_curves()
    table = invariance().assign(
        **{"levels at which it falls": (curves.diff() < 0).sum(), "ratings": ratings(folder / "triangles")}
    )
    print_table(table.round(3).rename_axis("scorer").reset_index())
    print("The ensemble by distortion level:", curves["average"].round(2).tolist())
    print("Stacks against the ratings:", ratings(folder / "triangles")[:3].round(3).to_dict())
    for method in ("average", "procrustes"):
        shares = recognition(gt.load(folder / "strokes" / "strokes.csv"), method)
        print(f"Strokes by {method}: mean {shares.mean():.1%};", shares.round(3).to_dict())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
