"""The file in which a mean, a norm or an estimator is saved.

It is a NumPy archive with no pickle in it, so opening one runs no code. Its entry `gputraj` is JSON, with the format's
number, the version that wrote it, and the fields, which point to the arrays. Its entry `digest` is a hash of all the
others. The examples in tests/saved/ must open in every later version.
"""

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from gputraj import __version__
from gputraj.data.channels import Unnamed
from gputraj.io.durable import replacing
from gputraj.support.options import FilePath

FORMAT = 1
_HEADER = "gputraj"
_DIGEST = "digest"

Makers = Mapping[str, Callable[..., Any]]
"""For the name of each type of record, what makes one from its fields. A file can have nothing else made."""


def _encoded(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """As JSON holds it; its arrays are added to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {"objects": _encoded(value.tolist(), arrays)}
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if is_dataclass(value) or hasattr(value, "_fields"):
        names = [each.name for each in fields(value)] if is_dataclass(value) else value._fields
        own = {name: _encoded(getattr(value, name), arrays) for name in names}
        return {"record": type(value).__name__, "fields": own}
    if isinstance(value, dict):
        return {"dict": {key: _encoded(each, arrays) for key, each in value.items()}}
    if isinstance(value, Unnamed):
        return {"unnamed": list(value)}
    if isinstance(value, list | tuple):
        items = [_encoded(each, arrays) for each in value]
        return items if isinstance(value, list) else {"tuple": items}
    raise ValueError(f"{value!r} cannot be saved; use text or numbers in its place")


def _decoded(value: Any, arrays: dict[str, np.ndarray], makers: Makers) -> Any:
    match value:
        case {"array": name}:
            return arrays[name]
        case {"objects": items}:
            return np.array(_decoded(items, arrays, makers), object)
        case {"record": name, "fields": own}:
            return makers[name](**_decoded({"dict": own}, arrays, makers))
        case {"dict": items}:
            return {key: _decoded(each, arrays, makers) for key, each in items.items()}
        case {"unnamed": names}:
            return Unnamed(names)
        case {"tuple": items}:
            return tuple(_decoded(items, arrays, makers))
        case list():
            return [_decoded(each, arrays, makers) for each in value]
    return value


def _digest(arrays: dict[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_128()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def save_record(path: FilePath, record: Any) -> None:
    """`record` is a dataclass or a named tuple. A file that is there stays until the new one is whole."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file, such as {target / 'model.npz'}")
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": __version__, "content": _encoded(record, arrays)}
    arrays[_HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    arrays[_DIGEST] = _digest(arrays)
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as file:
        np.savez(file, **arrays)


def _arrays_in(path: FilePath) -> dict[str, np.ndarray]:
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as zipped:
                return {name: np.asarray(zipped[name]) for name in zipped.files}
        except Exception:  # zipfile and NumPy have a dozen kinds of error for broken bytes
            raise OSError(f"{os.fspath(path)} is damaged, or is not a file that gputraj saved") from None


def is_record(path: FilePath) -> bool:
    """Whether `save_record` wrote this file, rather than someone's own `numpy.savez`."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as zipped:
            return f"{_HEADER}.npy" in zipped.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def read_record(path: FilePath, makers: Makers) -> Any:
    name = os.fspath(path)
    arrays = _arrays_in(path)
    if _HEADER not in arrays:
        raise OSError(f"{name} is damaged, or is not a file that gputraj saved: it holds no model")
    try:
        header = json.loads(arrays[_HEADER].tobytes())
        newer = f"{name} was saved by a newer gputraj ({header['version']}); upgrade to open it"
        is_newer = header["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise OSError(f"{name} is damaged: its header cannot be read") from None
    if is_newer:
        raise OSError(newer)
    if str(arrays.pop(_DIGEST, "")) != _digest(arrays):
        raise OSError(f"{name} is damaged: its content is not what was saved")
    try:
        return _decoded(header["content"], arrays, makers)
    except (ValueError, KeyError, TypeError):  # it is whole, so it holds a kind or a field that came later
        raise OSError(newer) from None
