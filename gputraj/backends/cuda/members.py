"""An assignment's members, sorted on the device into the order in which the kernels take them."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gputraj.alignment.protocol import Assignment, Native
from gputraj.backends.cuda import device
from gputraj.data.groups import Groups

_CLASSES = 16
_CLASS_UNIT = 2**58
_LABEL_UNIT = 2**27


class LengthClass(NamedTuple):
    """Members whose lengths are within a factor of 8. They share a kernel and a scratch size."""

    members: slice
    longest: int


class Catalogue(NamedTuple):
    """An entry for each trajectory, on the device."""

    starts: Native
    lengths: Native
    keys: Native  # that sort by class and then by length, the longest first, with room for a label between the two

    @staticmethod
    def of(starts: np.ndarray, lengths: np.ndarray) -> "Catalogue":
        classes = np.frexp(lengths)[1].astype(np.int64) // 3
        keys = (_CLASSES - 1 - classes) * _CLASS_UNIT + np.maximum(_LABEL_UNIT - lengths, 0)
        cupy = device.arrays()
        return Catalogue(cupy.asarray(starts), cupy.asarray(lengths), cupy.asarray(keys))


class SortedMembers:
    """Within a class, a warp's threads share a reference and have like lengths, and the longest start first."""

    def __init__(self, catalogue: Catalogue, assignment: Assignment | Groups) -> None:
        cupy = device.arrays()
        rows = cupy.asarray(assignment.rows)
        labels = cupy.asarray(assignment.labels)
        keys = catalogue.keys[rows] + labels * _LABEL_UNIT
        self._order = cupy.argsort(keys)
        rows = rows[self._order]
        lengths = catalogue.lengths[rows]
        columns = [catalogue.starts[rows], lengths, labels[self._order], self._order]  # as `Member` in common.cu
        self.table = cupy.ascontiguousarray(cupy.stack(columns, axis=1))
        self.weights = self.in_order(cupy.asarray(assignment.weights))
        edges = cupy.asarray(np.arange(_CLASSES + 1) * _CLASS_UNIT)
        cuts = np.unique(cupy.searchsorted(keys[self._order], edges).get()).tolist()
        self.classes = [
            LengthClass(slice(start, stop), int(lengths[start:stop].max().get())) for start, stop in pairwise(cuts)
        ]

    def __len__(self) -> int:
        return len(self.weights)

    def in_order(self, values: Native) -> Native:
        """From the order of the assignment."""
        return values[self._order]

    @cached_property
    def places(self) -> np.ndarray:
        """Of each in the assignment, on the host."""
        return self._order.get()
