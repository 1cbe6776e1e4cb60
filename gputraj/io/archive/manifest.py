"""The root of an archive: the list of its parts, and the digests from which every file can be checked."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import fsspec
import xxhash

from gputraj.support.options import FilePath

FORMAT = 1
ROOT = "zarr.json"

StorageOptions: TypeAlias = Mapping[str, object]


def digest(*pieces: bytes | memoryview) -> str:
    """Of the pieces end to end."""
    hashed = xxhash.xxh3_64()
    for piece in pieces:
        hashed.update(piece)
    return hashed.hexdigest()


@dataclass(frozen=True)
class Location:
    """A folder, local or at an fsspec URL."""

    url: str
    options: StorageOptions = field(default_factory=dict, repr=False)

    @staticmethod
    def of(path: FilePath, options: StorageOptions | None = None) -> "Location":
        text = os.fspath(path)
        if "://" in text:
            return Location(text.rstrip("/"), options or {})
        if options:
            raise ValueError(f"storage_options are for URLs such as s3://bucket/study.zarr, and {text} is a folder")
        # Absolute, because workers have other working folders.
        return Location(os.path.abspath(os.path.expanduser(text)))

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        try:
            return fsspec.url_to_fs(self.url, **self.options)
        except ImportError as error:
            raise ValueError(f"cannot read {self.url}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Location, (self.url, self.options)

    def read(self, name: str) -> bytes:
        files, folder = self._opened
        return files.cat_file(f"{folder}/{name}")

    def read_checked(self, name: str, expected: str) -> bytes:
        """Zarr itself would read a missing chunk as zeros, and a swapped one as it is."""
        try:
            content = self.read(name)
        except FileNotFoundError:
            raise OSError(f"archive {self.url} is damaged: {name} is missing") from None
        if digest(content) != expected:
            raise OSError(f"archive {self.url} is damaged: {name} does not have the content that was written")
        return content


@dataclass(frozen=True)
class Manifest:
    channels: list[str]
    units: list[str]
    parts: dict[str, str]  # each part's name, in order, and the digest of its zarr.json
    origin: str  # stays the same for as long as trajectories are only added

    def encode(self) -> bytes:
        body = {
            "format": FORMAT,
            "channels": self.channels,
            "units": self.units,
            "parts": list(self.parts.items()),
            "origin": self.origin,
        }
        attributes = {"gputraj": {**body, "digest": _own_digest(body)}}
        return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=1).encode()

    @staticmethod
    def read(location: Location) -> "Manifest":
        try:
            content = location.read(ROOT)
        except (FileNotFoundError, NotADirectoryError):
            raise FileNotFoundError(f"there is no archive at {location.url}: {ROOT} is missing") from None
        damaged = OSError(f"archive {location.url} is damaged: {ROOT} does not have the content that was written")
        try:
            body = json.loads(content)["attributes"]["gputraj"]
            newer = body["format"] > FORMAT
        except (KeyError, TypeError):
            raise OSError(f"{location.url} is not a gputraj archive, or its {ROOT} is damaged") from None
        except ValueError:
            raise damaged from None
        if newer:
            raise OSError(
                f"archive {location.url} has format version {body['format']}, and this gputraj reads up to "
                f"{FORMAT}; upgrade gputraj to a newer version"
            )
        if body.pop("digest", None) != _own_digest(body):
            raise damaged
        parts = dict(body["parts"])
        return Manifest(body["channels"], body["units"], parts, body.get("origin", next(iter(parts))))


def _own_digest(body: dict[str, Any]) -> str:
    return digest(json.dumps(body, sort_keys=True).encode())
