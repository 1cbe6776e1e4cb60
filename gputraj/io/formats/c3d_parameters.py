"""The numbers of a C3D file, in each processor's encoding, and its section of named parameters."""

from dataclasses import dataclass
from itertools import count
from math import prod
from typing import NamedTuple

import numpy as np

INTEL = 84
DEC = 85
SGI = 86

_TEXT = -1
_BYTE = 1
_INTEGER = 2
_FLOAT = 4
_MOST_ENTRIES = 2**16
_DAMAGED = "its parameter section is damaged"


@dataclass(frozen=True)
class Encoding:
    """How the processor that wrote a file stores numbers."""

    processor: int

    @property
    def integer(self) -> np.dtype:
        return np.dtype(">i2" if self.processor == SGI else "<i2")

    def integers(self, content: bytes) -> np.ndarray:
        """Counts, which have no sign."""
        return np.frombuffer(content, self.integer).astype(np.uint16).astype(np.int64)

    def floats(self, content: bytes | np.ndarray) -> np.ndarray:
        """DEC swaps the two halves of a float, and its exponent is greater by 2."""
        with np.errstate(invalid="ignore"):
            if self.processor == DEC:
                halves = np.frombuffer(content, "<u2").reshape(-1, 2)
                return halves[:, ::-1].copy().view("<f4").ravel().astype(np.float64) / 4
            return np.frombuffer(content, ">f4" if self.processor == SGI else "<f4").astype(np.float64)


class _Parameter(NamedTuple):
    kind: int
    shape: tuple[int, ...]
    content: bytes


class Parameters:
    """Values by names such as `POINT:RATE`. A parameter that is absent has no values."""

    def __init__(self, section: bytes, encoding: Encoding) -> None:
        self.encoding = encoding
        try:
            self._found = self._parse(section)
        except IndexError:
            raise ValueError(_DAMAGED) from None

    def _parse(self, section: bytes) -> dict[str, _Parameter]:
        """Each record has a name, its group's number (negative for the group itself), and the step to the next."""
        signed = memoryview(section).cast("b")
        groups = {}
        members = {}
        place = 4
        while place + 4 <= len(section) and section[place]:
            group = signed[place + 1]
            link = place + 2 + abs(signed[place])
            name = section[place + 2 : link].decode("latin-1").strip().upper()
            step = int.from_bytes(section[link : link + 2], "big" if self.encoding.processor == SGI else "little")
            if group > 0:
                members[group, name] = self._parameter(section[link + 2 : link + step if step else None])
            elif group < 0:
                groups[-group] = name
            else:
                raise ValueError(_DAMAGED)
            if not step:
                break
            place = link + step
        return {f"{groups.get(group)}:{name}": parameter for (group, name), parameter in members.items()}

    @staticmethod
    def _parameter(record: bytes) -> _Parameter:
        kind = memoryview(record).cast("b")[0]
        start = 2 + record[1]
        shape = tuple(record[2:start])
        stop = start + abs(kind) * prod(shape)
        entries = prod(max(size, 1) for size in shape)
        if kind not in (_TEXT, _BYTE, _INTEGER, _FLOAT) or entries > _MOST_ENTRIES or stop > len(record):
            raise ValueError(_DAMAGED)
        return _Parameter(kind, shape, record[start:stop])

    def numbers(self, name: str) -> np.ndarray:
        parameter = self._found.get(name)
        if parameter is None or parameter.kind == _TEXT:
            return np.empty(0)
        if parameter.kind == _FLOAT:
            return self.encoding.floats(parameter.content)
        if parameter.kind == _INTEGER:
            return self.encoding.integers(parameter.content)
        return np.frombuffer(parameter.content, np.uint8).astype(np.int64)

    def number(self, name: str, default: float = 0) -> float:
        values = self.numbers(name)
        return float(values[0]) if len(values) and np.isfinite(values[0]) else default

    def rows(self, name: str) -> int:
        """The size of a parameter's first dimension."""
        parameter = self._found.get(name)
        return parameter.shape[0] if parameter and parameter.shape else 0

    def texts(self, name: str) -> list[str]:
        """A list of over 255 entries goes on in NAME2, NAME3, ..."""
        texts = []
        for part in count(1):
            parameter = self._found.get(name if part == 1 else f"{name}{part}")
            if parameter is None or parameter.kind != _TEXT:
                break
            width = parameter.shape[0] if parameter.shape else 1
            for entry in range(prod(parameter.shape[1:])):
                texts.append(label(parameter.content[entry * width : (entry + 1) * width]))
        return texts

    def text(self, name: str) -> str:
        return next(iter(self.texts(name)), "")


def label(content: bytes) -> str:
    return content.decode(errors="replace").strip(" \0")
