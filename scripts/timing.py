"""What the benchmarks share."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def seconds(call: Callable[[], Any], budget: float = 1.0) -> float:
    """The least time of as many calls as fit the budget. The first, which may compile, counts only if it is long."""
    times: list[float] = []
    while not times or (sum(times[1:]) < budget and times[0] < 20):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times[1:] or times)


def cpu_seconds(call: Callable[[], Any], repeats: int = 3) -> float:
    """The least CPU time of so many calls."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return min(times)


def walks(count: int, channels: int, shortest: int = 150, longest: int = 400, seed: int = 0) -> list[np.ndarray]:
    random = np.random.default_rng(seed)
    return [random.normal(size=(n, channels)).cumsum(axis=0) for n in random.integers(shortest, longest + 1, count)]


def print_row(*cells: Any) -> None:
    texts = [
        ""
        if pd.isna(cell)
        else f"{cell:.3g}"
        if isinstance(cell, float) and not 1e3 <= cell < 1e6
        else f"{cell:,.0f}"
        if isinstance(cell, float)
        else str(cell)
        for cell in cells
    ]
    print("| " + " | ".join(texts) + " |", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_table(table: pd.DataFrame) -> None:
    """As Markdown."""
    print_head(*table)
    for row in table.itertuples(index=False):
        print_row(*row)
