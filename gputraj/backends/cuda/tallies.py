"""Adding up `alignment.tallies` on the device, so that no warp, path or sample has to come to the host."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gputraj.alignment.comparison import Timed
from gputraj.alignment.protocol import Native
from gputraj.alignment.tallies import MomentSums, ReadingSums, Tally, WarpSums
from gputraj.backends.cuda import device
from gputraj.backends.cuda.launcher import Launcher
from gputraj.backends.cuda.members import SortedMembers
from gputraj.backends.cuda.plan import WARP
from gputraj.support.compiled.exact import LIMBS, from_limbs

_BLOCK = 256
_RUN = 32  # members that a thread adds up between atomics


class Aligned(NamedTuple):
    """A run of the sorted members, with what their alignment found. It lasts until the next run is aligned."""

    members: slice
    costs: Native
    found: Native  # (members, nodes) paths, or (members, grid) warps; with no alignment, no columns

    def parts(self, most: int) -> "Iterator[Aligned]":
        for first in range(0, len(self.found), most):
            found = self.found[first : first + most]
            start = self.members.start + first
            yield Aligned(slice(start, start + len(found)), self.costs[first : first + most], found)


def _even_places(sizes: Iterable[int]) -> np.ndarray:
    """Each point's share of the duration, as a numerator and a denominator. A single point is in the middle."""
    shares = [(point, size - 1) if size > 1 else (1, 2) for size in sizes for point in range(size)]
    return np.array(shares, np.float64)


def _arguments(tally: Tally) -> dict[str, Any]:
    """What the kernels need to know of a tally, under their own names."""
    if isinstance(tally, WarpSums):
        return {}
    if isinstance(tally, ReadingSums):
        places = _even_places(tally.sizes) if tally.nodes_on_grid is None else tally.nodes_on_grid
        return {"size": sum(tally.sizes), "places": places}
    target = tally.target
    size = target.curves.nodes.shape[1]
    arguments = {
        "size": size,
        "curves": target.curves.nodes,
        "directions": target.curves.directions,
        "spans": target.curves.spans,
        "closed": target.closed,
        "pairs": tally.pairs,
        "pair_count": len(tally.pairs),
    }
    if isinstance(target, Timed):
        arguments["places"] = _even_places([size]) if target.nodes_on_grid is None else target.nodes_on_grid
    return arguments


def _deviations(tally: MomentSums, launcher: Launcher, arguments: dict[str, Any]) -> Native:
    count = arguments["count"]
    size, channels = tally.target.curves.nodes.shape[1:]
    rows = device.arrays().zeros((count, size * (2 * channels + 1)), np.float64)
    if isinstance(tally.target, Timed):
        launcher.kernel("measure_timed").launch(count * size, _BLOCK, **arguments, rows=rows)
    else:
        launcher.kernel("measure_matched").launch(count, WARP, **arguments, rows=rows)
    return rows


def add_up(
    tally: Tally, runs: Iterable[Aligned], members: SortedMembers, samples: Native, launcher: Launcher
) -> np.ndarray:
    cupy = device.arrays()
    shared = {
        name: cupy.asarray(np.ascontiguousarray(value)) if isinstance(value, np.ndarray) else value
        for name, value in {**_arguments(tally), "units": tally.units}.items()
    }
    name = {WarpSums: "add_warps", ReadingSums: "add_readings", MomentSums: "add_moments"}[type(tally)]
    shape = tally.shape(samples.shape[1])
    columns = shape[-1] if isinstance(tally, MomentSums) else int(np.prod(shape[1:]))
    sums = cupy.zeros(shape, np.int64)
    most = launcher.tallied_members(columns)
    for run in runs:
        for part in run.parts(most):
            count = len(part.found)
            arguments = shared | {
                "members": members.table[part.members],
                "weights": members.weights[part.members],
                "count": count,
                "samples": samples,
                "paths": part.found,
                "warps": part.found,
                "grid": part.found.shape[1],
            }
            device.wait()
            if isinstance(tally, MomentSums):
                arguments["rows"] = _deviations(tally, launcher, arguments)
            launcher.kernel(name).launch(-(-count // _RUN) * columns, _BLOCK, **arguments, run=_RUN, sums=sums)
    return sums.get()


def add_exactly(terms: Native, members: SortedMembers, labels: int, launcher: Launcher) -> np.ndarray:
    """Each label's sum of float64 terms of 0 or more. The kernel takes them as the weights of costs of 1."""
    cupy = device.arrays()
    count = len(members)
    limbs = cupy.zeros((labels, LIMBS), np.int64)
    launcher.kernel("add_costs").launch(
        threads=-(-count // _RUN),
        block=WARP,
        members=members.table,
        member_count=count,
        copies=1,
        first_job=0,
        jobs=count,
        active=cupy.ones(labels, bool),
        run=_RUN,
        weights=members.in_order(terms),
        costs=cupy.ones(count, launcher.frame.dtype),
        limbs=limbs,
    )
    return from_limbs(limbs.get())
