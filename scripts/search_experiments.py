"""The figures of docs/search.md on how well `find` finds. DATA is the folder of public recordings.

python scripts/search_experiments.py DATA [tuning] [strides] [exercises] [actions]

The strides are from two foot sensors of 6 channels, and one counts as found if both ends are within 10 samples. With
each of the first 28 strides as the example in turn, a median of 53 are found. The exercises are six sequences of 12
angles at 10 Hz, and the examples are two seconds from the middle of each. The actions have three takes of 27 joints,
each moved, turned and scaled by 0.8 to 1.25, and the examples are 1.5 s from the middle of each.

The charge was chosen on seven labelled sets of the UCR and UEA archives, joined end to end, and on simulated
recordings. There, a tenth of the variance puts the best hit in the right class 91% of the time, against 87% with no
charge, and both ends within 5% of the truth 78% of the time, against 60%.

The threshold's constants were chosen on simulated recordings and treadmill runs. This table is from fresh simulations,
50 a row. A smooth random example is planted 1 or 8 times, warped, scaled and noisy, in a background of the same spread.
The last column is of 50 more recordings that have none.

    Channels  Background                                         Found  Hits that are real  Rightly no hit
    3 or 6    Still, white noise, smooth noise or a random walk  100%   100%                50 of 50 in each
    1         Still                                              94%    96%                 50 of 50
    1         White noise                                        96%    95%                 47 of 50
    1         A random walk                                      95%    90%                 44 of 50
    1         Noise as smooth as the example                     62%    69%                 49 of 50
"""

import sys
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation
from timing import print_head, print_row

import gputraj as gt

BACKGROUNDS = ("still", "white noise", "smooth noise", "random walk")
LABELLED = (
    "GunPoint",
    "ECG200",
    "Trace",
    "ItalyPowerDemand",
    "PickupGestureWiimoteZ",
    "BasicMotions",
    "JapaneseVowels",
)


class Planted(NamedTuple):
    recording: np.ndarray
    example: np.ndarray
    spans: np.ndarray  # (repetitions, 2)


def planted(seed: int, channels: int, background: str, count: int) -> Planted:
    """A smooth random example of SD 1, repeated at 0.67 to 1.5 times its duration, warped, scaled and noisy."""
    random = np.random.default_rng(seed)
    length = int(random.integers(40, 150))
    example = gaussian_filter1d(random.normal(size=(length, channels)), length / random.uniform(8, 25), axis=0)
    example = (example - example.mean(axis=0)) / np.sqrt(example.var(axis=0).mean())
    noise = random.normal(size=(length * random.choice([40, 300]), channels))
    smooth = gaussian_filter1d(noise, length / 15, axis=0)
    choices = (0 * noise, noise, smooth / smooth.std(), noise.cumsum(axis=0) / np.sqrt(length))
    recording = choices[BACKGROUNDS.index(background)]
    spans = np.empty((count, 2), np.int64)
    for number in range(count):
        phase = np.linspace(0, 1, int(length * np.exp(random.uniform(-0.4, 0.4))))
        phase += random.uniform(-0.1, 0.1) * np.sin(np.pi * phase)
        start = len(recording) * number // count + random.integers(length)
        spans[number] = start, start + len(phase)
        warped = np.column_stack([np.interp(phase * (length - 1), np.arange(length), each) for each in example.T])
        recording[slice(*spans[number])] = random.uniform(0.85, 1.15) * warped
    return Planted(recording + random.choice([0.1, 0.3]) * random.normal(size=recording.shape), example, spans)


def charge_of(example: np.ndarray, share: float) -> float:
    return share * float(example.var(axis=0).sum())


def misses(hits: pd.DataFrame, spans: np.ndarray) -> np.ndarray:
    """For each true span, the samples by which the nearest hit's worse end is off."""
    apart = np.abs(spans[:, None] - hits[["start", "stop"]].to_numpy()).max(axis=2)
    return apart.min(axis=1, initial=10**9)


def class_accuracy(train: gt.Trajectories, test: gt.Trajectories, share: float) -> float:
    """How often a test series' best hit, in the training series joined end to end, lies in one of its class."""
    labels = np.repeat(train.meta["label"].to_numpy(), train.lengths)
    right = []
    for row in range(0, len(test), max(len(test) // 100, 1)):
        hit = gt.find([train.points], test[row], 1, charge=charge_of(test[row], share)).iloc[0]
        right.append(labels[int(hit["start"] + hit["stop"]) // 2] == test.meta["label"][row])
    return float(np.mean(right))


def tuning(data: Path) -> None:
    sets = [[gt.load(next(data.rglob(f"{name}_{part}.*"))) for part in ("TRAIN", "TEST")] for name in LABELLED]
    cases = [planted(seed, (1, 3, 6)[seed % 3], BACKGROUNDS[seed % 4], 8) for seed in range(48)]
    print_head("Charge, as a share of the variance", "Best hit in the right class", "Both ends within 5%")
    for share in (0, 0.02, 0.05, 0.1, 0.2, 0.5, 1):
        exact = []
        for case in cases:
            hits = gt.find([case.recording], case.example, 8, charge=charge_of(case.example, share))
            exact += list(misses(hits, case.spans) < 0.05 * len(case.example))
        accuracy = np.mean([class_accuracy(train, test, share) for train, test in sets])
        print_row(share, f"{accuracy:.1%}", f"{np.mean(exact):.0%}")

    # The threshold's constants were settled on seeds under 10,000.
    print_head("Channels", "Background", "Repetitions found", "Hits that are real", "No hit where there is none")
    for number, (channels, background) in enumerate(product((1, 3, 6), BACKGROUNDS)):
        found = given = wanted = silent = 0
        for seed in range(10_000 + 100 * number, 10_050 + 100 * number):
            case = planted(seed, channels, background, 1 if seed % 2 else 8)
            hits = gt.find([case.recording], case.example)
            found += (misses(hits, case.spans) < 0.3 * len(case.example)).sum()
            given += len(hits)
            wanted += len(case.spans)
            empty = planted(seed + 50, channels, background, 0)
            silent += gt.find([empty.recording], empty.example).empty
        print_row(channels, background, f"{found / wanted:.0%}", f"{found / given:.0%}", f"{silent} of 50")


def strides(data: Path) -> None:
    recording = gt.load(data / "imu" / "imu_sample.csv")
    borders = pd.read_csv(data / "imu" / "stride_borders_sample.csv")
    feet = {}
    for foot, own in borders.groupby("foot"):
        columns = [column for column, name in enumerate(recording.channels) if name.startswith(str(foot))]
        feet[foot] = recording[0][:, columns], own[["start", "end"]].to_numpy()
    found = []
    given = []
    for number in range(min(len(spans) for _, spans in feet.values())):
        searches = [(gt.find(samples, samples[slice(*spans[number])]), spans) for samples, spans in feet.values()]
        found.append(sum((misses(hits, spans) <= 10).sum() for hits, spans in searches))
        given.append(sum(len(hits) for hits, _ in searches))
    print_head("Example", f"Found, of {len(borders)}", "Hits")
    print_row("Each foot's first stride", found[0], given[0])
    print_row(f"Each of the first {len(found)}: median", int(np.median(found)), int(np.median(given)))
    print_row("The least and the most", f"{min(found)} to {max(found)}", f"{min(given)} to {max(given)}")


def exercises(data: Path) -> None:
    sequences = loadmat(data / "cmu" / "mocap6.mat", simplify_cells=True)["DataBySeq"]
    print_head("Charge, as a share of the variance", "The same exercise")
    for share in (0, None, 0.5):
        right = []
        for own in sequences:
            others = [each for each in sequences if each is not own]
            labels = own["TrueZ"]
            for start, stop in pairwise([0, *np.flatnonzero(np.diff(labels)) + 1, len(labels)]):
                if stop - start < 20 or not any(labels[start] in each["TrueZ"] for each in others):
                    continue
                example = own["X"][(start + stop) // 2 - 10 :][:20]
                charge = None if share is None else charge_of(example, share)
                hit = gt.find([each["X"] for each in others], example, 1, charge=charge).iloc[0]
                middle = int(hit["start"] + hit["stop"]) // 2
                right.append(others[int(hit["trajectory"])]["TrueZ"][middle] == labels[start])
        print_row("the default" if share is None else share, f"{sum(right)} of {len(right)}")


def displaced(takes: gt.Trajectories, seed: int) -> Iterator[np.ndarray]:
    """Each take turned about the vertical, moved by up to 5 body heights, and scaled by 0.8 to 1.25."""
    random = np.random.default_rng(seed)
    for take in takes:
        points = take.reshape(len(take), -1, 3)
        turn = Rotation.from_euler("y", random.uniform(0, 360), degrees=True).as_matrix()
        shift = random.uniform(-5, 5, 3) * [1, 0, 1] * np.ptp(points[..., 1])
        yield (points @ turn * 1.25 ** random.uniform(-1, 1) + shift).reshape(take.shape)


def actions(data: Path) -> None:
    takes = gt.load(data / "actions" / "*.bvh")
    kinds = np.array([Path(name).name.split("_")[1] for name in takes.meta["file"]])
    moved = list(displaced(takes, 0))
    print_head("Ignored", "Best hit in its own take", "Of its own kind, with its own take left out")
    for options in ({}, {"ignore": ["place", "heading", "size"], "up": "y"}):
        own_take = own_kind = 0
        for row, take in enumerate(takes):
            clip = take[len(take) // 2 - 22 :][:45]
            for rows in (np.arange(len(takes)), np.delete(np.arange(len(takes)), row)):
                hit = gt.find(np.concatenate([moved[each] for each in rows]), clip, 1, **options).iloc[0]
                best = np.repeat(rows, takes.lengths[rows])[int(hit["start"] + hit["stop"]) // 2]
                if row in rows:
                    own_take += best == row
                else:
                    own_kind += kinds[best] == kinds[row]
        print_row(
            ", ".join(options.get("ignore", ["nothing"])), f"{own_take} of {len(takes)}", f"{own_kind} of {len(takes)}"
        )


def main() -> None:
    parts = {part.__name__: part for part in (tuning, strides, exercises, actions)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))


if __name__ == "__main__":
    main()
