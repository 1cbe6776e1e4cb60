"""How many of a GPU's warp steps remain when cells that pass a bound are skipped. It needs no GPU.

    RUNNING=FOLDER python scripts/count_skipping.py

It follows kernels/skipping.cu. The 32 threads of a warp each take a strip of samples past the same node at once, so a
step is saved only if none of them needs it. The strides are those of benchmark_peers.py, in warps drawn at random.
"""

import numba
import numpy as np
from benchmark_peers import _bodies
from timing import print_head, print_row, walks

import gputraj as gt
from gputraj.backends.cuda.plan import WARP, strip_height

NODES = 100
CLUSTERS = 8


@numba.njit
def totals_of(samples: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The cost of the best path to each cell."""
    totals = np.full((len(samples) + 1, len(nodes) + 1), np.inf)
    totals[0, 0] = 0
    for i in range(len(samples)):
        for j in range(len(nodes)):
            best = min(totals[i, j], totals[i, j + 1], totals[i + 1, j])
            totals[i + 1, j + 1] = best + ((samples[i] - nodes[j]) ** 2).sum()
    return totals[1:, 1:]


def straight_cost(samples: np.ndarray, nodes: np.ndarray) -> float:
    """Of the path that keeps an even pace."""
    pace = np.linspace(0, 1, max(len(samples), len(nodes)))
    rows, columns = (np.rint(pace * (len(each) - 1)).astype(int) for each in (samples, nodes))
    return ((samples[rows] - nodes[columns]) ** 2).sum()


def warp_steps(matrices: list[np.ndarray], bounds: np.ndarray, height: int) -> int:
    """In each strip, from the first node that any thread needs to the last."""
    spans: dict[int, list[int]] = {}
    for totals, bound in zip(matrices, bounds, strict=True):
        first = 0
        for top in range(0, len(totals), height):
            within = totals[top : top + height] <= bound
            last = np.flatnonzero(within.any(axis=0)).max(initial=first)
            spans.setdefault(top, []).extend([first, min(last + 1, totals.shape[1] - 1)])
            if not within[-1].any():
                break
            first = within[-1].argmax()
    return sum(max(nodes) - min(nodes) + 1 for nodes in spans.values())


class Count:
    """The matrices of some trajectories with some curves, in whole warps."""

    def __init__(self, data: list[np.ndarray], curves: list[np.ndarray]) -> None:
        self.height = strip_height(data[0].shape[1], 4)
        self.warps = np.arange(len(data) // WARP * WARP).reshape(-1, WARP)
        self.matrices = [[totals_of(samples, curve) for curve in curves] for samples in data]
        self.costs = np.array([[totals[-1, -1] for totals in own] for own in self.matrices])
        self.straight = np.array([[straight_cost(samples, curve) for curve in curves] for samples in data])

    def steps(self, bounds: np.ndarray) -> int:
        """For (trajectories, curves) bounds."""
        return sum(
            warp_steps([self.matrices[row][curve] for row in warp], bounds[warp, curve], self.height)
            for warp in self.warps
            for curve in range(bounds.shape[1])
        )

    def share(self, bounds: np.ndarray) -> float:
        return self.steps(bounds) / self.steps(np.full(bounds.shape, np.inf))

    def share_when_all_are_wanted(self) -> float:
        return self.share(self.straight)

    def share_among_rivals(self) -> float:
        """A bound is also no more than the least cost of the curves before."""
        bounds = self.straight.copy()
        bounds[:, 1:] = np.minimum(bounds[:, 1:], np.minimum.accumulate(self.costs, axis=1)[:, :-1])
        return self.share(bounds)


def main() -> None:
    strides = _bodies()
    strides = [strides[row] for row in np.random.default_rng(0).permutation(len(strides))]
    sets = {f"Strides, {count} channels": [each[:, :count] for each in strides] for count in (3, 12, 60)}
    sets["Random walks, 3 channels"] = walks(len(strides), 3, 100, 120)
    print_head("Share of steps left", "A mean", "All distances", f"Nearest of {CLUSTERS} centres", "Of 32 examples")
    for name, data in sets.items():
        mean = Count(data, [gt.average(data, "dba", NODES).nodes])
        centres = Count(data, list(gt.KMeans(CLUSTERS, "dba", NODES, n_init=1).fit(data).cluster_centers_))
        examples = Count(data[32:], data[:32])
        wholes = [each.share_when_all_are_wanted() for each in (mean, examples)]
        print_row(name, *wholes, centres.share_among_rivals(), examples.share_among_rivals())


if __name__ == "__main__":
    main()
