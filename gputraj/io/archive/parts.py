"""Reading one part of an archive, with every file checked against its digest."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gputraj.data.recording import Bone
from gputraj.data.trajectories import NO_EVENT, Bounds
from gputraj.io.archive.manifest import ROOT, Location

if TYPE_CHECKING:
    import pandas as pd

SOURCE = "gputraj_source"
"""A column of metadata that users do not see: the digests by which an ingest knows each trajectory's file again."""
_CHECKSUM_BYTES = 4


@dataclass(frozen=True, eq=False)
class Part:
    """A run of an archive's trajectories: a Zarr group that never changes."""

    location: Location
    name: str
    digest: str  # of its zarr.json
    about: dict[str, Any]

    @staticmethod
    def open(location: Location, name: str, digest: str) -> Part:
        group = json.loads(location.read_checked(f"{name}/{ROOT}", digest))
        return Part(location, name, digest, json.loads(group["attributes"]["gputraj"]))

    @property
    def ingest(self) -> dict[str, Any] | None:
        """What the ingest that made it recorded of itself, if one did."""
        return self.about.get("ingest")

    @property
    def bones(self) -> list[Bone]:
        return [Bone(*pair) for pair in self.about.get("bones", [])]

    @property
    def uncut(self) -> str:
        """As in `Trajectories`. Where a part does not state it, its ingest's settings and files tell."""
        if "uncut" in self.about:
            return str(self.about["uncut"])
        if not self.ingest or "cut" in self.ingest["settings"]:
            return ""
        files = self.sources()["file"]
        return NO_EVENT if files.is_unique and not files.str.lower().str.endswith(".bvh").any() else ""

    @property
    def columns(self) -> dict[str, str]:
        """The name and the stored type of each column of metadata that users see."""
        return {entry["name"]: entry["dtype"] for entry in self.about["meta"] if entry["name"] != SOURCE}

    def file(self, name: str) -> bytes:
        return self.location.read_checked(f"{self.name}/{name}", self.about["files"][name])

    def _chunks_of(self, array: str) -> list[memoryview]:
        """In order, without their checksums."""
        names = [name for name in self.about["files"] if name.startswith(f"{array}/c/")]
        names.sort(key=lambda name: int(name.split("/")[2]))
        return [memoryview(self.file(name))[:-_CHECKSUM_BYTES] for name in names]

    def _numbers(self, array: str, dtype: str, width: int = 1) -> np.ndarray:
        """One of the index's arrays. Numbers are stored uncompressed, so they need no decoding."""
        chunks = [np.frombuffer(chunk, dtype) for chunk in self._chunks_of(array)]
        return np.concatenate(chunks).reshape(-1, width)[: self.about["trajectories"]]

    def lengths(self) -> np.ndarray:
        return self._numbers("row_size", "<i8")[:, 0]

    def bounds(self, channels: int) -> Bounds:
        return Bounds(
            low=self._numbers("low", "<f8", channels),
            high=self._numbers("high", "<f8", channels),
            gap=self._numbers("gap", "<f8")[:, 0],
        )

    def meta_numbers(self, name: str) -> np.ndarray:
        """One column of metadata, without pandas; all NaN if there is no such column of numbers."""
        for entry in self.about["meta"]:
            stored = entry["dtype"].lower()
            if entry["name"] == name and stored.startswith(("int", "uint", "float")):
                values = self._numbers(entry["array"], np.dtype(stored).newbyteorder("<").str)[:, 0].astype(np.float64)
                if "missing" in entry:
                    values[self._numbers(entry["missing"], "?")[:, 0]] = np.nan
                return values
        return np.full(self.about["trajectories"], np.nan)

    def chunk(self, number: int, channels: int) -> np.ndarray:
        """The samples of one chunk, without the padding of the last."""
        size = self.about["chunk"]
        samples = min(size, self.about["samples"] - number * size)
        content = self.file(f"points/c/{number}/0")
        return np.frombuffer(content, self.about["dtype"], samples * channels).reshape(-1, channels)

    def _column(self, array: str) -> np.ndarray:
        """Zarr takes longer to import than a table takes to read, so its codecs are called directly."""
        about = json.loads(self.file(f"{array}/{ROOT}"))
        if about["data_type"] == "string":
            from numcodecs import VLenUTF8, Zstd

            chunks = [VLenUTF8().decode(Zstd().decode(chunk)) for chunk in self._chunks_of(array)]
        else:
            dtype = np.dtype(about["data_type"]).newbyteorder("<")
            chunks = [np.frombuffer(chunk, dtype) for chunk in self._chunks_of(array)]
        return np.concatenate(chunks)[: about["shape"][0]]

    def _table(self, entries: list[dict[str, str]], rows: int) -> pd.DataFrame:
        from gputraj.io.archive.tables import read_table

        return read_table(entries, rows, self._column)

    def meta(self) -> pd.DataFrame:
        return self._table([each for each in self.about["meta"] if each["name"] != SOURCE], self.about["trajectories"])

    def dropped(self) -> pd.DataFrame:
        return self._table(self.about["dropped"], self.about["dropped_rows"])

    def sources(self) -> pd.DataFrame:
        """Each trajectory's `file` and `SOURCE`, in a part that has an ingest. `SOURCE` is empty where it had none."""
        entries = [entry for entry in self.about["meta"] if entry["name"] in ("file", SOURCE)]
        table = self._table(entries, self.about["trajectories"])
        if SOURCE not in table:
            # The record alone tells: it lists the digests in the order in which the files first appear.
            names = table["file"].unique()
            digests = self.about["ingest"]["files"]
            if len(digests) != len(names):
                digests = ["unknown"] * len(names)
            table[SOURCE] = table["file"].map(dict(zip(names, digests, strict=True)))
        return table.fillna({SOURCE: ""})
