"""`gputraj sweep`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import (
    Balance,
    By,
    Closed,
    Inputs,
    Keywords,
    Out,
    Overwrite,
    Weights,
    Where,
    given,
    grouped,
    listed,
    option,
    parsed,
    whole_numbers,
)

_SWEEP_KEYS = [
    "methods",
    "nodes",
    "radii",
    "matchings",
    "bands",
    "seeds",
    "by",
    "closed",
    "holdout",
    "weights",
    "balance",
    "itakura",
    "step",
    "starts",
    "max_iter",
    "tol",
]


def _sweep_file(path: Path | None) -> Keywords:
    from gputraj.support import checks

    if path is None:
        return {}
    try:
        grid = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not TOML: {error}") from None
    grid = grid["sweep"] if list(grid) == ["sweep"] and isinstance(grid["sweep"], dict) else grid
    for key in grid:
        if key not in _SWEEP_KEYS:
            raise ValueError(f"{path}: there is no setting {key!r}; {checks.suggest(key, _SWEEP_KEYS)}")
    if not isinstance(grid.get("closed", False), bool):
        raise ValueError(f"{path}: closed must be true or false")
    return grid


def _band(text: Any) -> Any:
    return None if str(text).lower() == "none" else parsed("bands", str(text), float, "0.1,none")


@grouped(reading=options.reading, computing=options.computing)
def sweep(
    inputs: Inputs,
    out: Out,
    reading: Keywords,
    computing: Keywords,
    methods: Annotated[
        str, option("Any of elastic, sot, dba, smooth and linear; sot,dba by default.", "--methods", "--method")
    ] = "",
    nodes: Annotated[str, option("Such as 25,50,100.")] = "",
    radii: Annotated[str, option("Of SOT's neighbourhood, such as 1,2,5.", "--radii", "--radius")] = "",
    matchings: Annotated[str, option("neighbourhood, simplified, or both.")] = "",
    bands: Annotated[str, option("Sakoe-Chiba bands, such as 0.1,none.")] = "",
    seeds: Annotated[str, option("Such as 0,1 or 0:4; five by default.")] = "",
    starts: options.Starts = None,
    config: Annotated[Path | None, option("A TOML file of these settings; options take precedence.")] = None,
    by: By = None,
    where: Where = None,
    closed: Closed = False,
    holdout: Annotated[float | None, option("The share for the held-out inertia; 0.2 by default.")] = None,
    max_iter: Annotated[int | None, option("The most iterations; 100 by default.")] = None,
    weights: Weights = None,
    balance: Balance = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare methods and settings, in shared passes over the data."""
    from gputraj.commands.running import data_from, reported
    from gputraj.commands.sweep_report import report_sweep

    grid = _sweep_file(config) | given(
        methods=listed(methods),
        nodes=whole_numbers("--nodes", nodes),
        matchings=listed(matchings),
        bands=listed(bands),
        radii=[parsed("--radii", each, float, "1,2,5") for each in listed(radii)],
        seeds=whole_numbers("--seeds", seeds),
        by=listed(by),
        closed=closed,
        holdout=holdout,
        starts=starts,
        max_iter=max_iter,
        weights=weights,
        balance=balance,
    )
    if "bands" in grid:
        grid["bands"] = list(map(_band, grid["bands"] if isinstance(grid["bands"], list) else [grid["bands"]]))
    with reported("sweep", out, overwrite, computing, inputs=inputs, where=where, **reading, **grid) as report:
        data = data_from(inputs, reading, where)
        report_sweep(
            report, data, grid.get("by"), gt.run_sweep(data, checkpoint=report.folder.checkpoint, **grid, **computing)
        )
