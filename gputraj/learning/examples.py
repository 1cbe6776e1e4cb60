"""Examples that stay prepared between calls, for when only a few queries come at a time.

The examples fill the lanes. The likeliest are aligned first, and the rest are given up once they cost more than those.
"""

from typing import Any

import numpy as np

from gputraj.alignment.protocol import Aligner, Matching
from gputraj.alignment.warping import Warping
from gputraj.backends.chunked.aligner import ChunkedAligner
from gputraj.backends.engine import Engine
from gputraj.data.curves import stretch_all
from gputraj.data.trajectories import Trajectories, offsets_of
from gputraj.retrieval.nearest import cheapest, neighbours_among
from gputraj.retrieval.pairwise import references_of

FEW_QUERIES = 15
_SKETCH_POINTS = 12
_LIKELY = 15  # beside as many as are wanted
_FARTHEST = 2.0**32  # in a frame, whose own samples stay under 2^24


def _sketches(data: Trajectories, aligner: Aligner) -> np.ndarray:
    """A few points of each trajectory, as one row."""
    points = stretch_all(data.points, offsets_of(data.lengths), data.lengths, _SKETCH_POINTS)
    return aligner.frame.enter(points).reshape(len(data), -1).astype(np.float32)


class _Prepared:
    def __init__(self, data: Trajectories, aligner: Aligner, engine: Engine) -> None:
        self.aligner = aligner
        self.settings = vars(engine)
        self.sketches = _sketches(data, aligner)
        self.half_squares = (self.sketches * self.sketches).sum(axis=1) / 2
        self.matchings: dict[int, Matching] = {}  # of all examples, by the number of queries

    def suits(self, queries: Trajectories, engine: Engine) -> bool:
        """Frames with one origin and precision differ by a power of two, which changes no bit of a distance."""
        frame = self.aligner.frame
        own = engine.frame(queries, origin=frame.origin)
        return own.dtype.itemsize <= frame.dtype.itemsize and frame.reach(queries.bounds).max() < _FARTHEST

    def _likeliest(self, queries: Trajectories, count: int) -> np.ndarray:
        """(queries, count): the examples that are nearest with no warping."""
        remoteness = self.half_squares - _sketches(queries, self.aligner) @ self.sketches.T
        return np.argpartition(remoteness, count - 1, axis=1)[:, :count]

    def nearest(self, queries: Trajectories, count: int, warping: Warping) -> tuple[np.ndarray, np.ndarray]:
        aligner = self.aligner
        examples = len(aligner.lengths)
        references = references_of(aligner, queries, warping)
        likely = self._likeliest(queries, min(count + _LIKELY, examples))
        owners = np.repeat(np.arange(len(queries)), likely.shape[1])
        trial = aligner.match(aligner.assign(likely.ravel(), owners, groups=len(queries))).costs(references)
        ceilings = np.sort(trial.reshape(likely.shape))[:, count - 1]

        if len(queries) not in self.matchings:
            self.matchings[len(queries)] = aligner.match(aligner.assign(np.arange(examples), copies=len(queries)))
        costs = self.matchings[len(queries)].costs(references._replace(ceilings=ceilings))
        found = cheapest(costs.T, count)
        return np.sqrt(found[:, 1]) / aligner.frame.scale, found[:, 0].astype(np.int64)


class Examples:
    """An archive is not kept prepared, nor is anything that passes the memory limit."""

    def __init__(self, data: Trajectories, origin: np.ndarray) -> None:
        self.data = data
        self.origin = origin
        self._prepared: _Prepared | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": None}

    def _prepare(self, engine: Engine) -> _Prepared | None:
        if self._prepared is not None and self._prepared.settings == vars(engine):
            return self._prepared
        self._prepared = None
        if type(self.data) is Trajectories:
            aligner = engine.aligner(self.data, self.data.lengths.mean(), origin=self.origin)
            if not isinstance(aligner, ChunkedAligner):
                self._prepared = _Prepared(self.data, aligner, engine)
        return self._prepared

    def nearest(
        self, queries: Trajectories, count: int, warping: Warping, engine: Engine
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each query, the distances and the rows of its nearest examples."""
        prepared = self._prepare(engine)
        if prepared is not None and prepared.suits(queries, engine):
            return prepared.nearest(queries, count, warping)
        aligner = engine.aligner(self.data, queries.lengths.sum(), [queries], self.origin)
        return neighbours_among(aligner, queries, count, warping)
