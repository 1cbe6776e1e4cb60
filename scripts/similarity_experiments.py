"""The experiments of Kitts, Cooke and Sekuler, with public ratings in place of theirs.

    python scripts/similarity_experiments.py FOLDER

FOLDER holds triangles/triangles.csv (id, x, y), triangles/ratings.csv (a, b, similarity) and strokes/strokes.csv
(id, writer, label, time, x, y).

The first three columns are the largest change in the mean score of ten shapes with their rotated, scaled or shifted
copies. The fourth counts the ten rising levels of distortion at which the mean score falls. The last is the correlation
with the ratings of Carr, Smith, Cornish and Kirby (2017).

    Scorer                                      Rotation  Scale  Shift  Levels at which it falls  Ratings
    grid                                        0.581     0.559  1.08   9                         0.095
    centred                                     0.624     0.563  0      9                         0.162
    normalised                                  0.624     0      0      9                         0.185
    vector                                      1.97      0      0      10                        0.176
    log_polar                                   0         0      0      10                        0.423
    fourier_mellin                              0         0      0      9                         0.525
    casasent                                    0         0      0      9                         0.417
    hu                                          0         0      0      8                         0.417
    eigenvector                                 0         0      0      9                         0.362
    eigenvector4                                0         0      0      10                        0.443
    canonical                                   0         0      0      10                        0.498
    aspect                                      0         0      0      6                         0.284
    slenderness                                 0         0      0      8                         0.738
    turning                                     0         0      0      10                        0.466
    turning_smooth                              0         0      0      10                        0.578
    turning_dtw                                 0         0      0      10                        0.566
    bends                                       0         0      0      10                        0.61
    fourier                                     0         0      0      10                        0.6
    features                                    0         0      0      10                        0.636
    procrustes                                  0         0      0      10                        0.53
    procrustes_dtw                              0         0      0      10                        0.555
    size                                        0         0.875  0      10                        0.23
    The ensemble; for ratings, an even average  0         0      0      10                        0.57

With whole triangles held out, constrained stacking correlates with the ratings at 0.810, and least squares at 0.809.
The strokes are those of Wobbrock, Wilson and Li (2007). Their figures in docs/similarity.md are means over 12 sets of
templates, of which the ensemble's worst gives 91.5%. The calibration uses neither data set, but `slenderness`,
`turning_dtw`, `bends` and the families' shares were chosen after looking at results on both.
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
