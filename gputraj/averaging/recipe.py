"""The settings of one mean."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias, get_args

from gputraj.alignment.neighbourhoods import Shape, triangle
from gputraj.alignment.warping import FREE, Warping
from gputraj.support import checks

MethodName: TypeAlias = Literal["elastic", "sot", "dba", "smooth", "linear"]
MatchingName: TypeAlias = Literal["neighbourhood", "simplified"]
USUAL_NODES = 100
MOST_NODES = 1_000_000


@dataclass(frozen=True)
class Recipe:
    """See `gputraj.average` for each field. `methods.recipe_for` makes one from users' options."""

    method: str
    nodes: int = USUAL_NODES
    radius: float = 0
    neighbourhood: tuple[float, ...] | None = None
    closed: bool = False
    matching: str = "neighbourhood"
    step: float = 1.0
    warping: Warping = FREE
    trim: float = 0.0
    max_iter: int = 100
    tol: float = 1e-4
    seed: int = 0
    starts: int = 1

    def __post_init__(self) -> None:
        checks.whole("nodes", self.nodes, 1, MOST_NODES)
        checks.number("radius", self.radius)
        checks.one_of("matching", self.matching, get_args(MatchingName))
        checks.number("step", self.step, 1e-6, 1)
        checks.number("trim", self.trim, 0, 0.5)
        checks.whole("max_iter", self.max_iter, 0)
        checks.number("tol", self.tol)
        checks.whole("seed", self.seed, 0)
        checks.whole("starts", self.starts, 1, 1000)

    @property
    def band(self) -> float | None:
        return self.warping.band

    @property
    def itakura(self) -> float | None:
        return self.warping.itakura

    @property
    def passes(self) -> int:
        """About how often it goes over all the data, which decides whether starting a GPU pays."""
        if self.method in ("elastic", "linear") and not self.trim:
            return 3
        return min(self.max_iter, 20) + 1

    @property
    def shape(self) -> Shape:
        return Shape(
            nodes=self.nodes,
            profile=self.neighbourhood or triangle(self.radius, self.nodes),
            closed=bool(self.closed),
            plain=self.matching == "simplified",
            step=self.step,
            warping=self.warping,
        )

    def describe(self) -> dict[str, Any]:
        """The settings under the names that users give them."""
        settings = asdict(self)
        del settings["warping"]
        return settings | {"band": self.band, "itakura": self.itakura}
