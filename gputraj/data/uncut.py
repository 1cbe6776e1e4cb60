"""Trials of several strides that were never cut, whose mean is no stride."""

import numpy as np

from gputraj.data.curves import evenly, stretch
from gputraj.data.repetition import Aperiodic, detrended, period_of
from gputraj.data.trajectories import NO_EVENT, Trajectories

_TRIALS = 9  # that are looked at; two thirds of them must repeat themselves
_CHANNELS = 6
_MOST_SAMPLES = 20_000
_LEAST_REPETITIONS = 1.7
_ALIKE_PERIODS = 2.0  # the ratio of the longest to the shortest, in one activity
_IN_STEP = 0.7  # the share of their variance that trials keep in their plain mean, if their repetitions line up


def _oscillation(samples: np.ndarray) -> np.ndarray:
    """Without the body's travel."""
    return detrended(np.asarray(samples[:: len(samples) // _MOST_SAMPLES + 1], np.float64))


def _repetitions(oscillation: np.ndarray) -> float:
    widest = np.argsort(-oscillation.var(axis=0))[:_CHANNELS]
    return len(oscillation) / period_of(oscillation[:, widest])


def _are_in_step(oscillations: list[np.ndarray]) -> bool:
    points = min(map(len, oscillations))
    stretched = np.array([stretch(each, points) for each in oscillations])
    stretched /= np.sqrt((stretched**2).sum(axis=(1, 2), keepdims=True))
    return bool((stretched.mean(axis=0) ** 2).sum() >= _IN_STEP)


def _mismatched_repetitions(data: Trajectories) -> list[float]:
    """How often some trials repeat one movement, if they do and those repetitions do not line up."""
    rows = evenly(len(data), _TRIALS)
    counts = {}
    oscillations = []
    for tried, row in enumerate(rows.tolist(), 1):
        try:
            oscillation = _oscillation(data[row])
            count = _repetitions(oscillation)
        except Aperiodic:
            count = 0.0
        if count >= _LEAST_REPETITIONS:
            counts[row] = count
            oscillations.append(oscillation)
        elif 3 * (tried - len(counts)) > len(rows):
            return []
    periods = [data.lengths[row] / count for row, count in counts.items()]
    if len(periods) < 2 or max(periods) > _ALIKE_PERIODS * min(periods) or _are_in_step(oscillations):
        return []
    return list(counts.values())


def require_cut(data: Trajectories) -> None:
    """The gait events tell, where the files had any; otherwise the samples do."""
    if not data.uncut:
        return
    if data.uncut != NO_EVENT:
        fault = f"in which {data.uncut} repeats, so their mean would mix different strides"
        cut = f"event:{data.uncut}"
    elif counts := _mismatched_repetitions(data):
        times = " to ".join(dict.fromkeys(f"{count:.0f}" for count in (min(counts), max(counts))))
        fault = f"that repeat a movement about {times} times, out of step, so their mean would mix different cycles"
        cut = "auto"
    else:
        return
    raise ValueError(
        f'these are whole trials {fault}; read or ingest them with --cut "{cut}" (cut="{cut}"), or keep them whole '
        'with --cut none (cut="none", or data.uncut = "" once they are loaded)'
    )


def strongest(signs: list[str]) -> str:
    """The `uncut` of several sets together."""
    return max(signs, key=lambda sign: (sign not in ("", NO_EVENT), sign == NO_EVENT), default="")
