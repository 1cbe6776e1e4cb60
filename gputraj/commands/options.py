"""Options that several commands share. Each group is a function from its options to keywords for the Python calls."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Keywords = dict[str, Any]
Item = TypeVar("Item")


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


Inputs = Annotated[list[str], typer.Argument(help="An archive; or files, folders, globs or study tables.")]
Out = Annotated[Path, option("The folder for the results.", "--out", "-o")]
Overwrite = Annotated[bool, option("Replace the results of an earlier run.", "--overwrite")]
By = Annotated[list[str] | None, option("Metadata columns that form groups, such as subject,side.", metavar="COLUMNS")]
Where = Annotated[
    list[str] | None, option("Take only these, such as side=left or subject=1,2.", metavar="COLUMN=VALUES")
]
Starts = Annotated[int | None, option("How many starts sot and dba try; 4 by default, and 1 as in their papers.")]
Closed = Annotated[bool, option("The curves are cycles, which end where they start.", "--closed")]
Method = Annotated[
    str | None,
    option("elastic (the default), sot, dba, smooth, or linear for no warping. SOT's own options select sot."),
]
AlignOn = Annotated[
    list[str] | None, option("The markers or channels that steer the warps; the others ride along.", metavar="NAMES")
]
Charge = Annotated[
    float | None, option("What each DTW step off the diagonal costs, in the data's squared unit. It restrains warping.")
]
SheetName = Annotated[str | None, option("A workbook's sheet, or a pattern such as trial*.", metavar="NAME")]
ArrayName = Annotated[str | None, option("A MATLAB or NPZ file's array, or a pattern.", metavar="NAME")]
Confidence = Annotated[float | None, option("A tracked point with less confidence is a gap; 0.5 by default.")]
Nodes = Annotated[int, option("Points on a mean.")]
MeanNodes = Annotated[int | None, option("Points on a mean: 100, or more if an elastic one would lose narrow peaks.")]
Weights = Annotated[str | None, option("A metadata column of weights.", metavar="COLUMN")]
Balance = Annotated[str | None, option("Give each value of this column, such as subject, one share.", metavar="COLUMN")]


def grouped(**groups: Callable[..., Keywords]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command each group's options. It gets what the group makes of them, as the parameter so named."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def call(**values: Any) -> None:
            made = {name: groups[name](**{key: values.pop(key) for key in keys}) for name, keys in members.items()}
            command(**values, **made)

        parameters = [each for name, each in inspect.signature(command).parameters.items() if name not in groups]
        for name, own in members.items():
            for each in own.values():
                each.annotation.__metadata__[0].rich_help_panel = groups[name].__doc__
                parameters.append(each)
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        call.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])  # type: ignore[attr-defined]
        return call

    return decorate


def listed(texts: list[str] | str | None) -> list[str]:
    """An option may be repeated, or hold several values between commas."""
    texts = [texts] if isinstance(texts, str) else texts or []
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def parsed(flag: str, text: str, kind: Callable[[str], Item], example: str) -> Item:
    try:
        return kind(text)
    except ValueError:
        raise ValueError(f"{flag} takes values such as {example}, not {text!r}") from None


def whole_numbers(flag: str, text: str) -> list[int]:
    """Such as 2,4,8, or 2:8 with both ends."""
    numbers: list[int] = []
    for part in listed(text):
        first, _, last = part.partition(":")
        span = range(parsed(flag, first, int, "2,4,8 or 2:8"), parsed(flag, last or first, int, "2,4,8 or 2:8") + 1)
        if not 0 < span.stop - span.start <= 10_000:
            raise ValueError(f"the range {part} of {flag} must rise, and hold at most 10,000 numbers")
        numbers += span
    return numbers


def given(**values: Any) -> Keywords:
    """Without the options that were left out, so that each default stands in one place."""
    return {name: value for name, value in values.items() if value is not None and value is not False and value != []}


def _number_or_name(text: str | None) -> float | str | None:
    try:
        return float(str(text))
    except ValueError:
        return text


def reading(
    marker: Annotated[
        list[str] | None,
        option(
            "Markers, channels, plates such as FP1, or patterns such as R*; all markers by default.",
            "--marker",
            "--markers",
            "-m",
            metavar="NAMES",
        ),
    ] = None,
    exclude: Annotated[list[str] | None, option("Markers, channels or patterns to leave out.", metavar="NAMES")] = None,
    relative_to: Annotated[list[str] | None, option("Subtract these markers' mean position.", metavar="NAMES")] = None,
    cut: Annotated[
        str | None,
        option(
            "event:NAME, event:NAME..NAME, peak:CHANNEL, trough:CHANNEL, rise:CHANNEL=VALUE, fall:CHANNEL=VALUE, "
            "contact:PLATE, stride:PLATE, like:FILE, like:FILE@FROM..TO or auto; gaps, to split recordings there; "
            "or none, to keep trials of several strides whole."
        ),
    ] = None,
    events_from: Annotated[
        str | None, option("Take events from the feet, the plates, or this table.", metavar="feet|plates|TABLE")
    ] = None,
    feet: Annotated[str | None, option("The right foot's markers, if oddly named.", metavar="HEEL,TOE")] = None,
    pelvis: Annotated[str | None, option("Markers on the pelvis, if oddly named.", metavar="NAMES")] = None,
    envelope: Annotated[list[str] | None, option("EMG channels to take as envelopes.", metavar="NAMES")] = None,
    envelope_cutoff: Annotated[float | None, option("Of the envelopes' filter, in Hz; 6 by default.")] = None,
    mass: Annotated[
        str | None, option("Divide forces, moments and powers by the body's mass.", metavar="file|COLUMN|KG")
    ] = None,
    relabel: Annotated[list[str] | None, option("A signal's true unit, such as grf=N.", metavar="NAME=UNIT")] = None,
    duration: Annotated[
        str | None, option("Keep cycles within these seconds, such as 0.8:1.4.", metavar="MIN:MAX")
    ] = None,
    unit: Annotated[str | None, option("The unit to convert lengths to; m by default.")] = None,
    file_unit: Annotated[str | None, option("The unit of files that state none.")] = None,
    rate: Annotated[float | None, option("Samples a second, in place of the files' own.")] = None,
    max_gap: Annotated[float | None, option("The longest gap to fill, in seconds; 0.1 by default.")] = None,
    lowpass: Annotated[float | None, option("The cutoff of a zero-phase filter, in Hz.")] = None,
    centre: Annotated[bool, option("Subtract each trajectory's mean.", "--centre", "--center")] = False,
    absolute: Annotated[bool, option("Accept cycles that lie in different places.", "--absolute")] = False,
    scale: Annotated[str | None, option("rms: unit RMS radius; z: unit SD in each channel.")] = None,
    factor: Annotated[
        list[str] | None,
        option("Multiply each unit, such as m=1,deg=0.01, so that distances can add them.", metavar="UNIT=NUMBER"),
    ] = None,
    heading: Annotated[str | None, option("Face one way: travel, or a left and a right marker.")] = None,
    up: Annotated[str | None, option("The axis that points up, for --heading.", metavar="AXIS")] = None,
    mirror: Annotated[str | None, option("Take the left side too, reflected along this axis.", metavar="AXIS")] = None,
    pattern: Annotated[str | None, option("Metadata from the paths, such as {subject}/run_{speed}.c3d.")] = None,
    format: Annotated[str | None, option("The format, where the files' endings do not tell.")] = None,
    id: Annotated[
        list[str] | None, option("A table's columns that tell trajectories apart.", metavar="COLUMNS")
    ] = None,
    time: Annotated[str | None, option("A table's time column, or none.", metavar="COLUMN")] = None,
    sheet: SheetName = None,
    array: ArrayName = None,
    confidence: Confidence = None,
) -> Keywords:
    """Reading files"""
    factors = {}
    for text in listed(factor):
        name, _, value = text.rpartition("=")
        factors[name] = parsed("--factor", value, float, "deg=0.01")
    units = {}
    for text in listed(relabel):
        name, _, true_unit = text.rpartition("=")
        if not name:
            raise ValueError(f"--relabel takes values such as grf=N, not {text!r}")
        units[name] = true_unit
    limits = None
    if duration:
        limits = tuple(parsed("--duration", part, float, "0.8:1.4") for part in duration.replace(",", ":").split(":"))
    return given(
        markers=listed(marker),
        relative_to=listed(relative_to),
        heading=listed(heading),
        id=listed(id),
        exclude=listed(exclude),
        feet=listed(feet),
        pelvis=listed(pelvis),
        envelope=listed(envelope),
        envelope_cutoff=envelope_cutoff,
        mass=_number_or_name(mass),
        relabel=units or None,
        events_from=events_from,
        cut=cut,
        duration=limits,
        unit=unit,
        file_unit=file_unit,
        rate=rate,
        max_gap=max_gap,
        lowpass=lowpass,
        centre=centre,
        absolute=absolute,
        scale=scale,
        factors=factors or None,
        up=up,
        mirror=mirror,
        pattern=pattern,
        format=format,
        time=time,
        sheet=sheet,
        array=array,
        confidence=confidence,
    )


def warping(
    radius: Annotated[float | None, option("Of SOT's neighbourhood, in nodes; 1 by default.")] = None,
    matching: Annotated[str | None, option("neighbourhood (the default) or simplified.")] = None,
    band: Annotated[float | None, option("A Sakoe-Chiba band, as a fraction from 0 to 1.")] = None,
    itakura: Annotated[float | None, option("The greatest slope of a warp.")] = None,
    max_iter: Annotated[int | None, option("The most iterations; 100 by default.")] = None,
    tol: Annotated[float | None, option("Stop when the objective changes by less than this share.")] = None,
    seed: Annotated[int | None, option("Picks the start of sot and dba, or of k-means; 0 by default.")] = None,
) -> Keywords:
    """Warping"""
    return given(radius=radius, matching=matching, band=band, itakura=itakura, max_iter=max_iter, tol=tol, seed=seed)


def computing(
    backend: Annotated[str | None, option("auto (the default), cpu or cuda.")] = None,
    dtype: Annotated[str | None, option("float32 or float64; by default float32 where it is accurate.")] = None,
    jobs: Annotated[int | None, option("Threads; all cores by default.", "--jobs", "--n-jobs", "-j")] = None,
    memory_limit: Annotated[str | None, option("For each process, such as 2GB.", metavar="SIZE")] = None,
    scheduler: Annotated[str | None, option("Run on this Dask scheduler's workers.", metavar="ADDRESS")] = None,
) -> Keywords:
    """Hardware"""
    return given(backend=backend, dtype=dtype, n_jobs=jobs, memory_limit=memory_limit, scheduler=scheduler)


all_groups = grouped(warping=warping, reading=reading, computing=computing)
