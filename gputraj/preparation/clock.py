"""Bringing markers and the faster analog channels onto one clock, and EMG down to its envelope."""

from dataclasses import replace

import numpy as np

from gputraj.data.recording import Analog, Recording, Signal
from gputraj.preparation.choosing import is_position
from gputraj.preparation.cuts import at
from gputraj.preparation.legs import body_of
from gputraj.preparation.settings import USUAL_ENVELOPE_CUTOFF, Preparation, Unsuitable
from gputraj.preparation.signals import decimated, envelope
from gputraj.preparation.twins import signals_named

_LEAST_EMG_RATE = 200  # Hz
_LEAST_KEPT = 0.5  # of a channel's variance, on the slower clock


def with_signals(recording: Recording, signals: list[Signal], analog: Analog | None = None) -> Recording:
    """The same recording with other signals, and if given, other analog channels."""
    return replace(recording, signals=signals, claimed_frames=None, read_analog=lambda: analog or recording.analog)


def with_envelopes(recording: Recording, how: Preparation) -> Recording:
    """Each at the rate that it was recorded at."""
    muscles = signals_named(recording, how.envelope, bool(how.mirror))
    starts = np.cumsum(recording.lengths)[:-1]

    def enveloped(signal: Signal, subframes: int) -> Signal:
        if signal.name not in muscles:
            return signal
        rate = (how.rate or recording.rate or 0) * subframes
        if not rate:
            raise ValueError("it has no even rate, which an envelope needs; give the rate")
        if rate < _LEAST_EMG_RATE or is_position(signal):
            raise ValueError(
                f"{signal.name} is no raw EMG, which is a voltage recorded at {_LEAST_EMG_RATE} Hz or more, so it has "
                "no envelope"
            )
        cutoff = how.envelope_cutoff or USUAL_ENVELOPE_CUTOFF
        takes = [envelope(take, cutoff, rate) for take in np.split(signal.values, starts * subframes)]
        return signal._replace(values=np.concatenate(takes))

    analog = recording.analog
    fast = tuple(enveloped(signal, analog.subframes) for signal in analog.signals)
    return with_signals(
        recording, [enveloped(signal, 1) for signal in recording.signals], analog._replace(signals=fast)
    )


def _require_slow(signal: Signal, slow: np.ndarray, rate: float) -> None:
    """Raw EMG lies almost wholly above what the markers' clock can hold."""
    if len(signal.channels) > 1 or signal.spare or np.isnan(slow).all():  # a plate's, which may be empty and only hiss
        return
    if np.nanvar(slow) < _LEAST_KEPT * np.nanvar(signal.values):
        raise Unsuitable(
            f"most of {signal.name} is too fast for the markers' {rate:g} Hz; if it is EMG, take its envelope "
            "(--envelope, envelope=), or else load it without markers, at its own rate"
        )


def _at_analog_rate(recording: Recording, needed: list[Signal], how: Preparation) -> Recording:
    """The markers that only guide the preparation are interpolated."""
    subframes = recording.analog.subframes
    frames = np.minimum(np.arange(recording.frames * subframes) / subframes, recording.frames - 1)
    body = body_of(recording, how)
    signals = {}
    for signal in (*needed, *body.trunk, *body.feet):
        is_fast = len(signal.values) == len(frames)
        signals[signal.name] = signal if is_fast else signal._replace(values=at(signal.values, frames))
    return Recording(
        list(signals.values()),
        float(how.rate or recording.rate or 0) * subframes,
        {name: samples * subframes for name, samples in recording.events.items()},
        first_frame=max(recording.first_frame - 1, 0) * subframes + 1,
        mass=recording.mass,
    )


def on_one_clock(recording: Recording, how: Preparation) -> Recording:
    """With the analog channels that are named among its signals: at their own rate, unless a marker is chosen too."""
    if not recording.has_analog:
        return recording
    with_left = bool(how.mirror)
    chosen = signals_named(recording, how.markers, with_left)
    guides = (*how.relative_to, *how.heading_markers, *how.trigger_markers)
    needed = chosen | signals_named(recording, guides, with_left)
    framed = set(recording.names)
    if framed.issuperset(needed):
        return recording
    if chosen and framed.isdisjoint(chosen):
        return _at_analog_rate(recording, list(needed.values()), how)
    signals = list(recording.signals)
    muscles = signals_named(recording, how.envelope, with_left)
    for name, signal in needed.items():
        if name not in framed:
            slow = decimated(signal.values, recording.analog.subframes)
            if name in muscles:
                slow = np.maximum(slow, 0)
            elif name in chosen:
                _require_slow(signal, slow, float(how.rate or recording.rate or 0))
            signals.append(signal._replace(values=slow, spare=True))
    return with_signals(recording, signals, Analog())
