"""`gputraj info`."""

import json
from typing import Annotated, Any

import typer

import gputraj as gt
from gputraj.commands.options import Inputs, listed, option

_SHOWN = 20


def _describe_recording(recording: Any) -> None:
    import numpy as np

    rate = f"{recording.rate:g} Hz, {recording.frames / recording.rate:.4g} s" if recording.rate else "no even rate"
    typer.echo(f"  {recording.frames:,} frames, {rate}; unit: {recording.unit or 'none, or several'}")
    if len(recording.lengths) > 1:
        _describe_set(recording.lengths, recording.meta)
    for name, samples in recording.events.items():
        typer.echo(f"  event {name!r}: {len(samples)}, at samples {_some([f'{each:g}' for each in samples])}")
    for note in recording.notes:
        typer.echo(f"  note: {note}")
    ranges = [
        "  ".join(
            f"{a:.4g}..{b:.4g}" for a, b in zip(np.fmin.reduce(each.values), np.fmax.reduce(each.values), strict=True)
        )
        for each in recording.signals
    ]
    typer.echo(recording.to_frame().assign(ranges=ranges).to_string(index=False))


def _some(texts: list[str]) -> str:
    return ", ".join(texts[:_SHOWN]) + (", ..." if len(texts) > _SHOWN else "")


def _describe_set(lengths: Any, meta: Any) -> None:
    import numpy as np

    typer.echo(
        f"  {len(lengths):,} trajectories of {lengths.min():,} to {lengths.max():,} samples (median "
        f"{np.median(lengths):g})"
    )
    for name, column in () if meta is None else meta.items():
        counts = column.value_counts(dropna=False, sort=False)
        if len(counts) > min(_SHOWN, len(column) / 2) and column.dtype.kind in "iuf":
            typer.echo(f"  {name}: from {column.min():g} to {column.max():g}")
        else:
            typer.echo(
                f"  {name} ({len(counts):,}): "
                f"{_some([f'{value} x{count:,}' for value, count in counts[: _SHOWN + 1].items()])}"
            )


def info(
    inputs: Inputs,
    format: Annotated[str | None, option("The format, where the files' endings do not tell.")] = None,
    id: Annotated[list[str] | None, option("A table's columns that tell trajectories apart.")] = None,
    time: Annotated[str | None, option("A table's time column, or none.")] = None,
) -> None:
    """Show a file's rate, unit, events and gaps, or an archive's groups and lengths."""
    from gputraj.commands.running import is_archive, say
    from gputraj.io.archive.reader import ingests_of
    from gputraj.io.sources import find_sources

    failed = False
    for text in inputs:
        if is_archive(text):
            data = gt.open_archive(text)
            typer.echo(
                f"{text}\n  channels: "
                f"{_some([f'{c} ({u})' if u else c for c, u in zip(data.channels, data.units, strict=True)])}"
            )
            _describe_set(data.lengths, data.meta)
            for settings in dict.fromkeys(
                json.dumps(each["settings"], ensure_ascii=False) for each in ingests_of(text)
            ):
                typer.echo(f"  ingested with: {settings}")
            typer.echo(f"  left out at ingest: {len(data.dropped):,}")
            continue
        for source in find_sources(text):
            try:
                recording = gt.read(source.path, format, id=listed(id), time=time)
            except (ValueError, OSError) as error:
                say(f"gputraj: {error}")
                failed = True
            else:
                typer.echo(source.path)
                _describe_recording(recording)
    raise typer.Exit(int(failed))
