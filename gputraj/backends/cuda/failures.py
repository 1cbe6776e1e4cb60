"""Why a GPU that is there cannot be used: it is full, it is wrong, it has failed, or this process was forked."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_FORKED = (
    "the GPU cannot be used in a process that was forked from one that had used it; "
    'start processes with multiprocessing\'s "spawn" method'
)
_SIGNS_OF_FULL = ("cudaErrorMemoryAllocation", "OUT_OF_MEMORY", "ALLOC_FAILED")
_SIGNS_OF_FORK = ("cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED")


class CardError(ValueError):
    """The GPU cannot do some work that the CPU still can."""


class CardFull(CardError):
    """Unlike the other failures, this one may be over by the next call."""


@dataclass
class _History:
    process: int | None = None  # the first that used the GPU
    fault: str | None = None  # after which nothing from the GPU is believed
    told: set[tuple[int, str]] = field(default_factory=set)  # which process has warned of what


_history = _History()
_telling = threading.Lock()


def forget() -> None:
    """Start afresh, as with another GPU."""
    _history.process = None
    _history.fault = None
    _history.told.clear()


def warn_once(error: CardError) -> None:
    """That the CPU takes over."""
    told = (os.getpid(), "full" if isinstance(error, CardFull) else str(error))
    with _telling:
        if told in _history.told:
            return
        _history.told.add(told)
    warnings.warn(f"Going on with the CPU, since {error}.", RuntimeWarning, stacklevel=2)


def condemned(fault: str) -> CardError:
    """An error to raise. This process will not use the GPU again."""
    _history.fault = f"{fault}; please report this, with the output of gputraj doctor"
    return CardError(_history.fault)


def last_line(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip("= ")]
    return lines[-1] if lines else type(error).__name__


def note_use() -> None:
    if _history.process is None:
        _history.process = os.getpid()


def passing_cause(error: Exception) -> CardError | None:
    """What an error means, if it casts no doubt on the GPU or its software."""
    text = last_line(error)
    is_memory_error = isinstance(error, MemoryError) and not type(error).__module__.startswith("numpy")
    if is_memory_error or any(sign in text for sign in _SIGNS_OF_FULL):
        return CardFull(f"the GPU's memory is full ({text})")
    if any(sign in text for sign in _SIGNS_OF_FORK):
        return CardError(_FORKED)
    return None


@contextmanager
def explained() -> Iterator[None]:
    """Use the GPU, with its errors raised as `CardError`. CuPy's own have no base class in common."""
    note_use()
    if _history.process != os.getpid():
        raise CardError(_FORKED)
    if _history.fault:
        raise CardError(_history.fault)
    try:
        yield
    except CardError:
        raise
    except Exception as error:
        if cause := passing_cause(error):
            raise cause from error
        if type(error).__module__.startswith("cupy"):
            raise condemned(f"the GPU failed ({last_line(error)})") from error
        raise
