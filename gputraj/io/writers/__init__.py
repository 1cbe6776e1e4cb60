"""Writing a motion in the formats that other programs of the field read."""

from collections.abc import Callable
from pathlib import Path

from gputraj.io.durable import replacing
from gputraj.io.writers.c3d import c3d_bytes
from gputraj.io.writers.motion import Motion, marker_columns
from gputraj.io.writers.opensim import mot_bytes, trc_bytes
from gputraj.support.options import FilePath

ENCODERS: dict[str, Callable[[Motion], bytes]] = {"trc": trc_bytes, "c3d": c3d_bytes, "mot": mot_bytes}


def left_out(format: str, channels: tuple[str, ...], units: tuple[str, ...]) -> list[str]:
    """The channels for which a format has no place. Raises if that is all of them."""
    if format != "trc":
        return []
    held = {column for columns in marker_columns(channels, units).values() for column in columns}
    if not held:
        raise ValueError(
            "a TRC file holds markers, and no channels here are the x, y and z of a position; export as MOT or C3D"
        )
    return [name for column, name in enumerate(channels) if column not in held]


def write_motion(path: FilePath, motion: Motion, overwrite: bool) -> list[str]:
    """In the format that the file's ending names, whole or not at all. Gives the channels that it has no place for."""
    path = Path(path).expanduser()
    format = path.suffix.lower().removeprefix(".")
    if format not in ENCODERS:
        raise ValueError(f"cannot write {path}: its ending is not one of .{', .'.join(ENCODERS)}")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it")
    missing = left_out(format, motion.channels, motion.units)
    content = ENCODERS[format](motion)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)
    return missing
