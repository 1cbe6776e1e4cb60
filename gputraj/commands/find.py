"""`gputraj find`."""

import math
from pathlib import Path
from typing import Annotated, Any

from gputraj.commands import options
from gputraj.commands.options import Inputs, Keywords, Out, Overwrite, Where, given, listed, option

_SHOWN = 1.5  # the relative distance up to which the report shows the matches that are no hits


def _example(path: str, between: tuple[float, float] | None, reading: Keywords, record: Keywords | None) -> Any:
    """`record` is that of the data's ingest."""
    from gputraj.preparation.example import read_example
    from gputraj.preparation.loader import Loader
    from gputraj.preparation.unseen import without_unseen

    options = {name: value for name, value in reading.items() if name not in ("pattern", "events_from")}
    return read_example(without_unseen(Loader(path, **options).reader, record), path, between)


@options.grouped(reading=options.reading, computing=options.computing)
def find(
    inputs: Inputs,
    out: Out,
    like: Annotated[
        list[str], option("The example: a recording, or a mean.npz. Repeat it for several.", metavar="FILE")
    ],
    reading: Keywords,
    computing: Keywords,
    begin: Annotated[float | None, option("Where the example starts in its file.", "--from", metavar="SECONDS")] = None,
    end: Annotated[float | None, option("Where it ends.", "--to", metavar="SECONDS")] = None,
    top: Annotated[int | None, option("Give so many hits, however distant they are.")] = None,
    threshold: Annotated[
        float | None, option("The greatest distance of a hit. By default it is chosen from the data.")
    ] = None,
    where: Where = None,
    align_on: Annotated[
        list[str] | None,
        option("The markers or channels to compare; all of the example's by default.", metavar="NAMES"),
    ] = None,
    ignore: Annotated[
        list[str] | None, option("For a body: place, heading (which needs --up) or size.", metavar="NAMES")
    ] = None,
    pace: Annotated[float | None, option("How many times quicker or slower a hit may be; 2 by default.")] = None,
    charge: Annotated[
        float | None, option("What a step off the diagonal costs; a tenth of the example's variance by default.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find every place in long recordings where an example occurs."""
    from gputraj.backends.engine import Engine
    from gputraj.commands.find_report import report_hits
    from gputraj.commands.running import data_from, is_archive, reported
    from gputraj.io.saved import is_record
    from gputraj.preparation.cuts import GAPS
    from gputraj.retrieval.finding import bodies
    from gputraj.retrieval.finding.examples import examples_of
    from gputraj.retrieval.finding.find import Wanted, search
    from gputraj.retrieval.finding.queries import Settings
    from gputraj.retrieval.finding.recordings import Recordings

    between = None
    if begin is not None or end is not None:
        if len(like) > 1:
            raise ValueError("--from and --to go with one example; save each of several as a file of its own")
        between = (begin or 0.0, math.inf if end is None else end)
    wanted = Wanted(top, threshold, _SHOWN)
    own = given(align_on=listed(align_on), pace=pace, charge=charge)
    stated = given(like=like, between=between, top=top, threshold=threshold, ignore=listed(ignore), where=where)
    with reported("find", out, overwrite, computing, inputs=inputs, **stated, **own, **reading) as report:
        up = reading.get("up") if "heading" in listed(ignore) else None
        if up and not ("heading" in reading or "mirror" in reading):
            del reading["up"]
        settings = Settings(ignored=bodies.checked(listed(ignore), up), up=up, **own)
        if any(map(is_archive, inputs)):
            # The example is prepared as the archive was, and the options for reading are its own.
            data = data_from(inputs, {}, where)
            if reading and all(map(is_record, like)):
                raise ValueError(f"no file is read here, so {', '.join(reading)} would have no effect")
            reading = (data.ingest or {}).get("settings", {}) | reading
        else:
            data = data_from(inputs, {"cut": GAPS} | reading, where)
        examples = {path: _example(path, between, reading, data.ingest) for path in like}
        names = [Path(path).stem for path in like]
        if len(set(names)) == len(names):
            examples = dict(zip(names, examples.values(), strict=True))
        sought = examples_of(examples if len(like) > 1 else next(iter(examples.values())))
        report_hits(report, data, search(Recordings.of(data), sought, settings, wanted, Engine(**computing)))
