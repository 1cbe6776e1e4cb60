"""`gputraj info`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

import gputraj as gt
from gputraj.commands.options import ArrayName, Confidence, Inputs, SheetName, listed, option

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_SHOWN = 20


def _some(texts: list[str]) -> str:
    return ", ".join(texts[:_SHOWN]) + (", ..." if len(texts) > _SHOWN else "")


def _ranges(values: "np.ndarray") -> str:
    import numpy as np

    lows = np.fmin.reduce(values)
    highs = np.fmax.reduce(values)
    return "  ".join(f"{low:.4g}..{high:.4g}" for low, high in zip(lows, highs, strict=True))


def _describe_recording(recording: "gt.Recording") -> None:
    rate = f"{recording.rate:g} Hz, {recording.frames / recording.rate:.4g} s" if recording.rate else "no even rate"
    typer.echo(f"  {recording.frames:,} frames, {rate}; unit: {recording.unit or 'none, or several'}")
    if len(recording.lengths) > 1:
        _describe_set(recording.lengths, recording.meta)
    by_role: dict[str, list[str]] = {}
    for name, role in recording.roles.items():
        by_role.setdefault(role, []).append(name)
    for role, names in by_role.items():
        typer.echo(f"  columns ({role}): {_some(names)}")
    for name, samples in recording.events.items():
        typer.echo(f"  event {name!r}: {len(samples)}, at samples {_some([f'{each:g}' for each in samples])}")
    for note in recording.notes:
        typer.echo(f"  note: {note}")
    if recording.mass:
        typer.echo(f"  body mass: {recording.mass:.4g} kg")
    ranges = [_ranges(signal.values) for signal in recording.signals]
    typer.echo(recording.to_frame().assign(ranges=ranges).to_string(index=False))
    _describe_analog(recording)


def _describe_analog(recording: "gt.Recording") -> None:
    import pandas as pd

    analog = recording.analog
    for note in analog.notes:
        typer.echo(f"  note: {note}")
    for plate in analog.plates:
        typer.echo(f"  force plate {plate.name}: its corners span {_ranges(plate.corners)} {plate.cop.unit}")
    if analog.signals and recording.rate:
        typer.echo(f"  force plates and analog channels, at {recording.rate * analog.subframes:g} Hz:")
        rows = [(signal.name, signal.unit, _ranges(signal.values)) for signal in analog.signals]
        typer.echo(pd.DataFrame(rows, columns=["name", "unit", "ranges"]).to_string(index=False))


def _describe_set(lengths: "np.ndarray", meta: "pd.DataFrame | None") -> None:
    import numpy as np

    span = f"{lengths.min():,} to {lengths.max():,} samples (median {np.median(lengths):g})"
    typer.echo(f"  {len(lengths):,} trajectories of {span}")
    if meta is None:
        return
    for name, column in meta.items():
        counts = column.value_counts(dropna=False, sort=False)
        if len(counts) > min(_SHOWN, len(column) / 2) and column.dtype.kind in "iuf":
            typer.echo(f"  {name}: from {column.min():g} to {column.max():g}")
        else:
            values = [f"{value} x{count:,}" for value, count in counts.iloc[: _SHOWN + 1].items()]
            typer.echo(f"  {name} ({len(counts):,}): {_some(values)}")


def _describe_archive(path: str) -> None:
    from gputraj.io.archive.reader import ingests_of

    data = gt.open_archive(path)
    channels = [f"{name} ({unit})" if unit else name for name, unit in zip(data.channels, data.units, strict=True)]
    typer.echo(f"{path}\n  channels: {_some(channels)}")
    _describe_set(data.lengths, data.meta)
    preparations = [json.dumps(ingest["settings"], ensure_ascii=False) for ingest in ingests_of(path)]
    for settings in dict.fromkeys(preparations):
        typer.echo(f"  ingested with: {settings}")
    typer.echo(f"  left out at ingest: {len(data.dropped):,}")


def info(
    inputs: Inputs,
    format: Annotated[str | None, option("The format, where the files' endings do not tell.")] = None,
    id: Annotated[list[str] | None, option("A table's columns that tell trajectories apart.")] = None,
    time: Annotated[str | None, option("A table's time column, or none.")] = None,
    sheet: SheetName = None,
    array: ArrayName = None,
    confidence: Confidence = None,
) -> None:
    """Show a file's rate, unit, events, gaps and the roles of its columns, or an archive's groups and lengths."""
    from gputraj.commands.running import is_archive, say
    from gputraj.io.sources import find_sources

    failed = False
    for text in inputs:
        if is_archive(text):
            _describe_archive(text)
            continue
        for source in find_sources(text):
            try:
                recording = gt.read(
                    source.path, format, id=listed(id), time=time, sheet=sheet, array=array, confidence=confidence
                )
            except (ValueError, OSError) as error:
                say(f"gputraj: {error}")
                failed = True
            else:
                typer.echo(source.path)
                _describe_recording(recording)
    raise typer.Exit(int(failed))
