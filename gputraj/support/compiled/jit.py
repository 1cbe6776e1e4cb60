"""The decorators for all compiled functions."""

import getpass
import hashlib
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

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


def jit(function: Function) -> Function:
    """Compile a function that Python calls: it releases the GIL and is cached on disk."""
    if CACHE_FOLDER is None:
        return cast(Function, numba.njit(**_OPTIONS)(function))
    shared = _digest(Path(__file__).parent)
    own = _digest(Path(function.__code__.co_filename).parent)
    # Numba reads the folder when it decorates, so other libraries' caches are not affected.
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(CACHE_FOLDER / f"{shared}-{own}-{REGISTER_BITS}")
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = previous


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls; it is cached inside its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
