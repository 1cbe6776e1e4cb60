"""Trimming, and labelling by the nearest reference, with the members kept on the device."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gputraj.alignment.protocol import Assignment, Native, References, to_host
from gputraj.alignment.selection import Cheapest, Guesses, Selection
from gputraj.backends.cuda.matching import CudaMatching
from gputraj.backends.cuda.members import SortedMembers
from gputraj.backends.cuda.tallies import add_exactly
from gputraj.data.groups import Groups
from gputraj.support.compiled.exact import units_for

if TYPE_CHECKING:
    from gputraj.backends.cuda.aligner import CudaAligner


class CudaSelection(Selection):
    aligner: CudaAligner

    def __init__(self, aligner: CudaAligner, members: Groups, copies: int = 1, paid: Native = None) -> None:
        self.xp = aligner.cupy
        upload = self.xp.asarray
        uploaded = Groups(upload(members.rows), upload(members.labels), upload(members.weights), members.count)
        super().__init__(aligner, uploaded, copies, paid)

    @cached_property
    def groups(self) -> Groups:
        members = self._members
        return Groups(to_host(members.rows), to_host(members.labels), to_host(members.weights), members.count)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.xp.bincount(self._members.labels, minlength=self._members.count).get()

    @property
    def paid(self) -> np.ndarray:
        return self._paid.get()

    @cached_property
    def _sorted(self) -> SortedMembers:
        return SortedMembers(self.aligner.catalogue, self._members)

    @cached_property
    def _lengths(self) -> Native:
        return self.aligner.catalogue.lengths[self._members.rows]

    @cached_property
    def assignment(self) -> Assignment:
        """As `Aligner.assign` makes it."""
        members = self._members
        reach = self.aligner.uploaded_reach[members.rows]
        bounds = np.stack([self.totals(self._lengths * reach), self.totals(self._lengths)], axis=1)
        return Assignment(members.rows, members.labels, members.weights, units_for(bounds), self.copies)

    @cached_property
    def _matching(self) -> CudaMatching:
        return CudaMatching(self.aligner, self.assignment, self._sorted)

    def totals(self, values: Native) -> np.ndarray:
        return add_exactly(self._members.weights * values, self._sorted, self._members.count, self.aligner.launcher)

    def _best_fitting(self, references: References, counts: np.ndarray) -> Groups:
        cupy = self.xp
        members = self._members
        costs = self._matching.costs_on_device(references)[:, 0].astype(np.float64)
        order = cupy.argsort(costs / cupy.maximum(self._lengths, references.layout.largest), kind="stable")
        order = order[cupy.argsort(members.labels[order], kind="stable")]
        stops = cupy.asarray(np.cumsum(self.sizes) - self.sizes + counts)
        return members.take(cupy.sort(order[cupy.arange(len(order)) < stops[members.labels[order]]]))

    def _cheapest(self, assignment: Assignment, references: References, digest: Cheapest, guesses: Guesses) -> Native:
        return digest(CudaMatching(self.aligner, assignment, self._sorted).costs_on_device(references), self.xp)
