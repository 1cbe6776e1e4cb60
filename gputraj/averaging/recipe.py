"""The settings of one mean."""

from dataclasses import dataclass
from typing import Any

from gputraj.alignment.neighbourhoods import Shape, check_profile, triangle
from gputraj.alignment.warping import Warping
from gputraj.support import checks

METHODS = ("sot", "dba", "smooth", "linear")
MATCHINGS = ("neighbourhood", "simplified")
MOST_NODES = 1_000_000


@dataclass(frozen=True)
class Recipe:
    """See `gputraj.average` for each field."""

    method: str = "sot"
    nodes: int = 100
    radius: float = 1
    neighbourhood: Any = None
    closed: bool = False
    matching: str = "neighbourhood"
    step: float = 1.0
    band: float | None = None
    itakura: float | None = None
    trim: float = 0.0
    max_iter: int = 100
    tol: float = 1e-4
    seed: int = 0

    def __post_init__(self) -> None:
        checks.one_of("method", self.method, METHODS)
        checks.whole("nodes", self.nodes, 1, MOST_NODES)
        checks.number("radius", self.radius)
        checks.one_of("matching", self.matching, MATCHINGS)
        checks.number("step", self.step, 1e-6, 1)
        Warping(self.band, self.itakura)
        checks.number("trim", self.trim, 0, 0.5)
        checks.whole("max_iter", self.max_iter, 0)
        checks.number("tol", self.tol)
        checks.whole("seed", self.seed, 0)
        if self.neighbourhood is not None:
            if self.method != "sot":
                raise ValueError(f'a neighbourhood goes with method "sot", not "{self.method}"')
            object.__setattr__(self, "neighbourhood", check_profile(self.neighbourhood))

    @property
    def iterates(self) -> bool:
        return self.method != "linear" or self.trim > 0

    @property
    def shape(self) -> Shape:
        profile = self.neighbourhood or triangle(self.radius if self.method == "sot" else 0, self.nodes)
        band = Warping(self.band, self.itakura)
        return Shape(self.nodes, profile, bool(self.closed), self.matching == "simplified", self.step, band)
