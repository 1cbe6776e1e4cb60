"""The decorators for all compiled functions."""

import getpass
import hashlib
import pickle
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from gputraj.support.compiled.simd import REGISTER_BITS

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_root() -> Path | None:
    """A writable folder outside the install."""
    for place in (_user_cache, _temporary_cache):
        try:
            folder = place()
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except (OSError, KeyError):
            continue
        return folder
    return None


def _user_cache() -> Path:
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("gputraj"))


def _temporary_cache() -> Path:
    """For accounts with no home. Cached code gets executed, so nobody else may be able to write here."""
    folder = Path(tempfile.gettempdir(), f"gputraj-{getpass.getuser()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile() as mine:
        owner = Path(mine.name).stat().st_uid
    if folder.lstat().st_uid != owner or folder.lstat().st_mode & 0o022:
        raise PermissionError(folder)
    return folder


CACHE_FOLDER = _cache_root()


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


class _OptionalCache(FunctionCache):
    """The cache only saves time, so a full disk or a file that was cut short must not stop a job."""

    warned = False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import everything that it can compile, SciPy too. Stored code needs only the runtime."""
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            if not _OptionalCache.warned:
                _OptionalCache.warned = True
                warnings.warn(
                    f"compiled code cannot be kept in {CACHE_FOLDER} ({error}), so each run compiles it again; "
                    "make room there, or set NUMBA_CACHE_DIR to another folder",
                    stacklevel=2,
                )


def jit(function: Function) -> Function:
    """Compile a function that Python calls: it releases the GIL and is cached on disk."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    if CACHE_FOLDER is None:
        return cast(Function, compiled)
    shared = _digest(Path(__file__).parent)
    own = _digest(Path(function.__code__.co_filename).parent)
    # Numba reads the folder when a cache is made, so other libraries' caches are not affected.
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(CACHE_FOLDER / f"{shared}-{own}-{REGISTER_BITS}")
    try:
        with suppress(RuntimeError):  # no folder could be made
            compiled._cache = _OptionalCache(function)
    finally:
        numba.config.CACHE_DIR = previous
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls; it is cached inside its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
