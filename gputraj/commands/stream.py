"""Live feedback, as lines of JSON."""

import io
import json
import sys
import time
from typing import Annotated

import typer

import gputraj as gt
from gputraj.commands import options
from gputraj.commands.options import Keywords, Nodes, grouped, option


@grouped(reading=options.reading)
def stream(
    reading: Keywords,
    source: Annotated[
        str, typer.Argument(help="A recording to replay, or - for a sample a line on standard input.")
    ] = "-",
    speed: Annotated[float, option("Replay at this multiple of real time; 0 does not wait.")] = 0,
    nodes: Nodes = 100,
    closed: Annotated[bool, option("Whether cycles end where they start.", "--closed/--open")] = True,
    memory: Annotated[int, option("The cycles that the mean keeps.")] = 30,
    refine: Annotated[float, option("Seconds to spend improving the mean after each cycle.")] = 0,
) -> None:
    """Find cycles as they end (--cut auto by default), and print feedback on each as a line of JSON."""
    from gputraj.commands.running import say, working
    from gputraj.io.feeds import LineFeed, Replay
    from gputraj.io.formats import Hints
    from gputraj.preparation.live import live_cycles
    from gputraj.preparation.settings import Preparation
    from gputraj.preparation.trial import trial_of
    from gputraj.support import checks

    if unsuited := {"pattern", "id", "mirror"} & set(reading):
        raise ValueError(f"a stream has one take of one side, so --{unsuited.pop()} does not apply")
    format = reading.pop("format", None)
    clock = reading.pop("time", None)
    sheet = reading.pop("sheet", None)
    array = reading.pop("array", None)
    confidence = reading.pop("confidence", None)
    how = Preparation.of({"cut": "auto", **reading})
    if unsuited := {"events_from", "feet", "pelvis", "envelope", "mass", "relabel"} & set(reading):
        raise ValueError(
            f"--{unsuited.pop().replace('_', '-')} is for whole recordings, and does not apply to a stream"
        )
    if how.cut and how.cut.is_on_plates:
        raise ValueError(f"a stream has no force plates to cut at; try rise:CHANNEL={how.cut.level:g}")
    feed: LineFeed | Replay
    if source == "-":
        if format or speed or sheet or array:
            raise ValueError(
                "standard input is a plain table at its own pace, so --format, --speed, --sheet and --array "
                "do not apply"
            )
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")  # a caption may be in any encoding
        feed = LineFeed(sys.stdin, Hints(time=clock, channels=how.markers, confidence=confidence))
        for name, role in feed.unused.items():
            say(f"column {name} is not a channel ({role}); --marker would make it one")
    else:
        trial = trial_of(gt.read(source, format, time=clock, sheet=sheet, array=array, confidence=confidence), how)
        how = trial.how
        feed = Replay(trial.recording, checks.number("speed", speed), how.rate)
    with working():
        live = gt.OnlineSOT(nodes, closed, memory=memory)
    for cycle in live_cycles(feed, how):
        line: Keywords = {"start": round(cycle.start, 2), "stop": round(cycle.stop, 2)}
        if cycle.rate:
            line["time"] = round(cycle.stop / cycle.rate, 4)
            line["duration"] = round((cycle.stop - cycle.start) / cycle.rate, 4)
        if cycle.fault:
            typer.echo(json.dumps(line | {"dropped": cycle.fault}))
            continue
        started = time.perf_counter()
        feedback = live.add(cycle.samples)
        line |= {"rms": feedback.rms, "worst": feedback.worst, "phase": feedback.phase, "unit": cycle.unit}
        line |= {
            "milliseconds": round(1e3 * (time.perf_counter() - started), 3),
            "deviation": [float(f"{each:.4g}") for each in feedback.deviation],
        }
        typer.echo(json.dumps({"cycle": feedback.cycle, **line}))
        live.refine(refine)
    if not live.count:
        raise ValueError("no whole cycle was found; try another --cut")
