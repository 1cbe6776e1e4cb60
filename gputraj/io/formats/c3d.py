"""The points, analog channels and events of a C3D file.

A file states the size and number of its frames twice, in its header and in its parameters, and writers get either
wrong. Libraries trust one of the two, and then read at the wrong stride. Here the file's length decides.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import DERIVED, MARKER, OTHER, Analog, Recording, Signal, bare, event_samples, point
from gputraj.data.units import is_per_body
from gputraj.io.formats import Hints
from gputraj.io.formats.c3d_analog import read_analog
from gputraj.io.formats.c3d_parameters import DEC, INTEL, SGI, Encoding, Parameters, label

_BLOCK = 512
_WORD = 2**16  # the header's counts wrap or stop here
_HEADER_EVENTS = 18
_USUAL_UNITS = {"ANGLE": "deg", "FORCE": "N", "MOMENT": "Nmm", "POWER": "W", "SCALAR": "", "REACTION": "N"}
_PLUG_IN_GAIT_LOAD = re.compile(
    r"[LR](GroundReaction|Ankle|Knee|Hip|Waist|Neck|Shoulder|Elbow|Wrist)(Force|Moment|Power)"
)
_MOST_PER_KG = 100  # newtons: ten times the body's weight


class _Frame(NamedTuple):
    """What one frame holds: x, y, z and a residual for each point, and then the analog samples."""

    points: int
    analogs: int
    floats: bool

    @property
    def point_size(self) -> int:
        return 16 if self.floats else 8

    @property
    def size(self) -> int:
        return self.points * self.point_size + self.analogs * (4 if self.floats else 2)


class _Header(NamedTuple):
    frame: _Frame
    first: int
    last: int
    scale: float
    data_start: int  # in bytes
    subframes: int
    rate: float

    @classmethod
    def of(cls, content: bytes, encoding: Encoding) -> "_Header":
        words = encoding.integers(content[:24]).tolist()
        scale = float(encoding.floats(content[12:16])[0])
        return cls(
            frame=_Frame(points=words[1], analogs=words[2], floats=scale < 0),
            first=words[3],
            last=words[4],
            scale=scale,
            data_start=(words[8] - 1) * _BLOCK,
            subframes=words[9],
            rate=float(encoding.floats(content[20:24])[0]),
        )


def _frame_by_parameters(header: _Header, parameters: Parameters) -> _Frame:
    rate = parameters.number("POINT:RATE") or header.rate
    subframes = round(parameters.number("ANALOG:RATE") / rate) if rate > 0 else 0
    channels = int(parameters.number("ANALOG:USED", -1))
    return _Frame(
        points=int(parameters.number("POINT:USED", header.frame.points)),
        analogs=header.frame.analogs if channels < 0 else channels * (subframes or header.subframes),
        floats=(parameters.number("POINT:SCALE") or header.scale) < 0,
    )


def _trial_frame(parameters: Parameters, end: str) -> int:
    """The number of the trial's START or END frame, which is stored in two words; 0 if it is absent."""
    words = parameters.numbers(f"TRIAL:ACTUAL_{end}_FIELD")
    if len(words) != 2 or words.dtype.kind != "i":
        return 0
    return int(words[0] + _WORD * words[1])


def _announced_counts(header: _Header, parameters: Parameters) -> list[int]:
    """The numbers of frames that the file states, the most trustworthy first."""
    short = (header.last - header.first) % _WORD + 1
    stated = [int(parameters.number("POINT:LONG_FRAMES")), int(parameters.number("POINT:FRAMES"))]
    if last := _trial_frame(parameters, "END"):
        stated.insert(0, last - _trial_frame(parameters, "START") + 1)
    overflowed = [count for count in stated if count > short and (header.last == _WORD - 1 or count % _WORD == short)]
    return [count for count in (*overflowed, short, *stated) if count > 0]


def _frames_held(data: memoryview, frame: _Frame) -> int:
    """The whole frames, without the zeros that pad the last block."""
    tail = bytes(data[-(_BLOCK - 1) :])
    used = len(data) - len(tail) + len(tail.rstrip(b"\0"))
    return min(-(-used // frame.size), len(data) // frame.size)


def _layout(header: _Header, parameters: Parameters, data: memoryview) -> tuple[_Frame, int]:
    """The frame and the number of frames that account for the file's length; failing that, those announced."""
    frames = [header.frame, _frame_by_parameters(header, parameters)]
    frames = [frame for frame in dict.fromkeys(frames) if frame.points >= 0 and frame.analogs >= 0 and frame.size]
    frames = [frame for frame in frames if frame.points] or frames
    if not frames:
        raise ValueError("it has no points and no analog channels")
    counts = _announced_counts(header, parameters)
    stopped_counting = header.last == _WORD - 1 and counts[0] < _WORD
    if stopped_counting and len(frames) == 1:
        return frames[0], max(_frames_held(data, frames[0]), counts[0])
    for frame in frames:
        wraps = max(len(data) // frame.size - counts[0], 0) // _WORD
        for count in (*counts, counts[0] + wraps * _WORD):
            if 0 <= len(data) - count * frame.size <= _BLOCK:
                return frame, count
    if len(frames) > 1:
        raise ValueError(
            f"its header gives a frame {frames[0].size} bytes and its parameters give it {frames[1].size}, and with "
            f"neither do its {counts[0]:,} frames fill the file; export it again"
        )
    return frames[0], counts[0]


def _points(rows: np.ndarray, frame: _Frame, scale: float, encoding: Encoding) -> np.ndarray:
    """(points, frames, 3). A negative residual says that the point was not seen."""
    count = len(rows)
    cells = rows[:, : frame.points * frame.point_size].view(f"V{frame.point_size}")  # so that a point moves as one
    cells = np.ascontiguousarray(cells.T).view(np.uint8).reshape(frame.points, count, frame.point_size)
    if frame.floats:
        words = encoding.floats(cells).reshape(frame.points, count, 4)
        values = words[..., :3]
    elif 0 < scale < np.inf:
        words = cells.view(encoding.integer)
        values = words[..., :3] * scale
    else:
        raise ValueError(f"its points are whole numbers with a scale of {scale}")
    values[words[..., 3] < 0] = np.nan
    return values


def _signals(values: np.ndarray, parameters: Parameters) -> Iterator[Signal]:
    length_unit = parameters.text("POINT:UNITS")
    described = dict.fromkeys(parameters.texts("POINT:MODELED_MARKERS"), (length_unit, DERIVED))
    for quantity, usual in _USUAL_UNITS.items():
        # A scalar is often marked as mm whatever it holds; converting it would be a guess.
        stated = "" if quantity == "SCALAR" else parameters.text(f"POINT:{quantity}_UNITS")
        described |= dict.fromkeys(parameters.texts(f"POINT:{quantity}S"), (stated or usual, OTHER))
    labels = dict(enumerate(parameters.texts("POINT:LABELS")))
    for number, own in enumerate(values):
        name = labels.get(number) or f"point{number + 1}"
        unit, kind = described.get(name, (length_unit, MARKER))
        yield point(name, own, unit, kind)


def _with_true_load_units(signals: list[Signal]) -> list[Signal]:
    """Vicon's Plug-in Gait divides its loads by the body's mass, and still labels them N, Nmm and W."""
    loads = {s.name: s for s in signals if s.kind == OTHER and _PLUG_IN_GAIT_LOAD.fullmatch(bare(s.name))}
    forces = [np.abs(signal.values).ravel() for name, signal in loads.items() if name.endswith("Force")]
    peaks = [np.fmax.reduce(force, initial=0) for force in forces]
    if not any(peaks) or np.median([peak for peak in peaks if peak]) > _MOST_PER_KG:
        return signals
    relabelled = []
    for signal in signals:
        if signal.name in loads and not is_per_body(signal.unit):
            signal = signal._replace(unit=f"{signal.unit}/kg")
        elif signal.kind == OTHER and signal.name.endswith("NormalisedGRF"):
            signal = signal._replace(unit="%BW")
        relabelled.append(signal)
    return relabelled


def _listed_events(parameters: Parameters) -> Iterator[tuple[str, float]]:
    times = parameters.numbers("EVENT:TIMES")  # minutes and seconds in turn
    labels = parameters.texts("EVENT:LABELS")
    used = min(int(parameters.number("EVENT:USED", len(labels))), len(labels), len(times) // 2)
    contexts = dict(enumerate(parameters.texts("EVENT:CONTEXTS")))
    subjects = dict(enumerate(parameters.texts("EVENT:SUBJECTS")[:used]))
    several_subjects = len(set(subjects.values()) - {""}) > 1
    for number in range(used):
        name = labels[number]
        if contexts.get(number, "") not in ("", "General"):
            name = f"{contexts[number]} {name}".strip()
        if several_subjects and subjects.get(number):
            name = f"{subjects[number]}:{name}"
        yield name, 60 * float(times[2 * number]) + float(times[2 * number + 1])


def _header_events(content: bytes, encoding: Encoding) -> Iterator[tuple[str, float]]:
    """Older files keep their events in the header, with labels of four letters."""
    times = encoding.floats(content[304 : 304 + 4 * _HEADER_EVENTS]).tolist()
    for number, seconds in enumerate(times):
        start = 396 + 4 * number
        if name := label(content[start : start + 4]):
            yield name, seconds


def _rate(header: _Header, parameters: Parameters, hints: Hints) -> float:
    rate = parameters.number("POINT:RATE") or header.rate
    if header.rate > 0 and abs(rate - header.rate) > 0.01 * rate and not hints.rate:
        raise ValueError(
            f"its header gives a rate of {header.rate:g} Hz and its parameters {rate:g} Hz; give the true one (--rate)"
        )
    return float(str(np.float32(rate)))  # 59.94 rather than 59.939998626708984


def _without_points(
    analog: Analog,
    rate: float,
    events: dict[str, np.ndarray],
    first: int,
    claimed: int,
    notes: list[str],
    mass: float | None,
) -> Recording:
    """The analog samples are then the frames."""
    subframes = analog.subframes
    return Recording(
        list(analog.signals),
        rate * subframes,
        {name: samples * subframes for name, samples in events.items()},
        first_frame=max(first - 1, 0) * subframes + 1,
        claimed_frames=claimed * subframes,
        notes=[*notes, *analog.notes],
        mass=mass,
        read_analog=partial(Analog, plates=analog.plates),
    )


def read_c3d(path: Path, hints: Hints) -> Recording:
    content = path.read_bytes()
    if len(content) < _BLOCK or content[1] != 0x50 or content[0] < 2:
        raise ValueError("it does not start as a C3D file does")
    start = (content[0] - 1) * _BLOCK
    if len(content) < start + 4:
        raise ValueError("it ends before its first frame")
    processor = content[start + 3]
    encoding = Encoding(processor if processor in (DEC, SGI) else INTEL)
    header = _Header.of(content, encoding)
    if not start < header.data_start < len(content):
        raise ValueError("it ends before its first frame")
    parameters = Parameters(content[start : header.data_start], encoding)

    data = memoryview(content)[header.data_start :]
    rotations_start = (int(parameters.number("ROTATION:DATA_START")) - 1) * _BLOCK
    if parameters.number("ROTATION:USED") and rotations_start > header.data_start:
        data = data[: rotations_start - header.data_start]
    frame, claimed = _layout(header, parameters, data)
    held, rest = divmod(len(data), frame.size)
    if held < claimed:
        held = _frames_held(data, frame)
        if rest and (len(content) % _BLOCK or any(data[-rest:])):
            raise ValueError(f"it is cut off in the middle of frame {held + 1} of {claimed}")
    notes = []
    if len(data) > 1.1 * claimed * frame.size + 2 * _BLOCK:
        notes.append(f"the file has room for {held:,} frames, and only the {claimed:,} that it announces are read")
    count = min(held, claimed)
    rows = np.frombuffer(data, np.uint8, count * frame.size).reshape(count, frame.size)
    analog = partial(read_analog, rows[:, frame.points * frame.point_size :], frame.floats, parameters)

    first = _trial_frame(parameters, "START")
    if first < _WORD:
        first = header.first
    rate = _rate(header, parameters, hints)
    timed = list(_listed_events(parameters)) or _header_events(content, encoding)
    events = event_samples(timed, rate, max(first - 1, 0))
    mass = parameters.number("PROCESSING:BODYMASS") or None
    if not frame.points:
        return _without_points(analog(), rate, events, first, claimed, notes, mass)
    scale = abs(parameters.number("POINT:SCALE") or header.scale)
    signals = _with_true_load_units(list(_signals(_points(rows, frame, scale, encoding), parameters)))
    return Recording(
        signals, rate, events, first_frame=first, claimed_frames=claimed, notes=notes, mass=mass, read_analog=analog
    )
