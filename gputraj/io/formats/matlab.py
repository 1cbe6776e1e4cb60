"""MATLAB files of any version, as named arrays. pymatreader reads them, through SciPy or h5py."""

import io
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pymatreader import read_mat
from scipy.io.matlab import MatReadError, matfile_version

from gputraj.io.formats import require_proportionate

_COMPRESSED = 15  # the type of a zipped variable
_FILE_HEADER = 128  # bytes


def _unzipped_size(file: io.BufferedReader) -> int:
    """Each zipped variable starts with its own size."""
    file.seek(_FILE_HEADER - 2)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    total = 0
    while start := file.read(tag.size):
        kind, size = tag.unpack(start)
        end = file.tell() + size
        if kind == _COMPRESSED:
            _, size = tag.unpack(zlib.decompressobj().decompress(file.read(min(size, 4096)), tag.size))
        total += size
        file.seek(end)
    return total


def _hdf5_size(path: Path) -> int:
    import h5py

    sizes = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _variables(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        version, _ = matfile_version(file)
        if version:  # the oldest has no compression
            require_proportionate(_unzipped_size(file) if version == 1 else _hdf5_size(path), path)
    with warnings.catch_warnings(action="ignore"):  # of MATLAB's own classes, which are not asked for
        return {name: value for name, value in read_mat(path).items() if not name.startswith("__")}


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Fields are named `struct.field`. A cell array, or a field of a struct array, is a list."""
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        value = {field: [each.get(field) for each in value] for field in value[0]}
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _leaves(f"{name}.{field}" if name else field, inner)
    elif isinstance(value, list) and value and all(isinstance(each, np.ndarray) and each.ndim for each in value):
        yield name, value
    elif not isinstance(value, list) or all(map(np.isscalar, value)):
        yield name, np.asarray(value)


def matlab_arrays(path: Path) -> dict[str, np.ndarray | list[np.ndarray]]:
    try:
        return dict(_leaves("", _variables(path)))
    except (MatReadError, zlib.error, struct.error, OSError, TypeError, IndexError, KeyError) as error:
        raise ValueError(f"it is cut off, damaged or no MATLAB file ({error})") from None
