"""The scorers run on a GPU through CuPy's own kernels, so they too are tried there before they are believed."""

import numpy as np

from gputraj.backends.cuda import device
from gputraj.backends.cuda.failures import CardError
from gputraj.data.trajectories import Trajectories
from gputraj.scoring.scorers import Job, pair_scores

_PATHS = 3
_ROUNDING = 1e-4  # backends add in different orders, and a few scorers take roots of what rounding leaves
_verdicts: dict[str, list[str]] = {}  # the wrong scorers of each job that has been tried on a GPU


def _scores(job: Job, paths: Trajectories, backend: str) -> np.ndarray:
    """(paths, 1 + paths, scorers): each path against the one before it, and then against all."""
    before = paths.take(np.roll(np.arange(len(paths)), 1))
    described = zip(job.names, job.describe(paths, backend), strict=True)
    matrices = np.stack([job.compare(name, own, own, backend) for name, own in described], axis=2)
    return np.concatenate([pair_scores(job, before, paths, backend)[:, None], matrices], axis=1)


def _wrong_scorers(job: Job, channels: int) -> list[str]:
    paths = Trajectories(np.random.default_rng(0).normal(size=(_PATHS, 40, channels)).cumsum(axis=1))
    expected = _scores(job, paths, "cpu")
    try:
        found = _scores(job, paths, "cuda")
    except CardError:
        raise
    except ValueError:  # a scorer has refused what an earlier step on the GPU gave it, such as NaN
        return list(job.names)
    close = np.isclose(found, expected, atol=_ROUNDING)
    return [name for name, agrees in zip(job.names, close.all(axis=(0, 1)), strict=True) if not agrees]


def require_trusted(job: Job, channels: int, backend: str) -> None:
    if backend != "cuda":
        return
    asked = repr((job, channels, device.name()))
    if asked not in _verdicts:
        _verdicts[asked] = _wrong_scorers(job, channels)
    if wrong := _verdicts[asked]:
        raise CardError(f"the GPU does not give the CPU's scores on a trial of {', '.join(wrong)}")
