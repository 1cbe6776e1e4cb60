"""The types of the options that many public calls share."""

import os
from typing import Literal, TypeAlias

import numpy as np

Backend: TypeAlias = Literal["auto", "cpu", "cuda"]
Precision: TypeAlias = Literal["auto", "float32", "float64"] | type[np.float32] | type[np.float64] | np.dtype
MemoryLimit: TypeAlias = int | str | None
"""Bytes, or a size such as "2GB"."""
FilePath: TypeAlias = str | os.PathLike[str]
