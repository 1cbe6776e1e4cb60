"""Steps on (frames, channels) arrays with gaps."""

from functools import lru_cache

import numpy as np

from gputraj.data.recording import runs_of

_SUPPORT = np.arange(1, 4)
_MOTION_ARTEFACTS = 20  # Hz; EMG has little below this, and swinging cables have much
_KEPT_BAND = 0.8  # of the highest frequency that a slower clock can hold


def fill_gaps(values: np.ndarray, longest: int) -> np.ndarray:
    """Inner gaps of up to so many frames are bridged by Akima's cubic, which does not overshoot as splines do."""
    missing = np.isnan(values)
    if not longest or not missing.any():
        return values
    from scipy.interpolate import Akima1DInterpolator

    values = values.copy()
    for column in np.flatnonzero(missing.any(axis=0)):
        gaps = runs_of(missing[:, column])
        starts, stops = gaps.T
        gaps = gaps[(stops - starts <= longest) & (starts > 0) & (stops < len(values))]
        if len(gaps):
            near = np.unique(np.clip([gaps[:, :1] - _SUPPORT, gaps[:, 1:] + _SUPPORT - 1], 0, len(values) - 1))
            near = near[~missing[near, column]]
            frames = np.concatenate([np.arange(start, stop) for start, stop in gaps])
            values[frames, column] = Akima1DInterpolator(near, values[near, column], method="makima")(frames)
    return values


@lru_cache(64)  # designing it takes longer than filtering a trial
def _butterworth(order: int, cutoff: float, kind: str = "lowpass", rate: float | None = None) -> np.ndarray:
    """With no rate, the cutoff is a share of half the rate."""
    from scipy import signal

    return signal.butter(order, cutoff, kind, fs=rate, output="sos")


def low_pass(values: np.ndarray, cutoff: float, rate: float, padding: str = "odd") -> np.ndarray:
    """A second-order Butterworth filter run both ways, on each stretch between gaps.

    Each pass is widened so that the two together are 3 dB down at `cutoff`. An "odd" padding keeps the value and
    the slope at each end; an "even" one suits noise, whose last sample means little.
    """
    if cutoff >= rate / 2:
        raise ValueError(f"a low-pass at {cutoff:g} Hz needs a rate over {2 * cutoff:g} Hz, not {rate:g}")
    widened = 2 / np.pi * np.arctan(np.tan(np.pi * cutoff / rate) / (2**0.5 - 1) ** 0.25)
    return _both_ways(_butterworth(2, widened), values, int(3 * rate / cutoff), padding)


def _both_ways(sections: np.ndarray, values: np.ndarray, settling: int, padding: str = "odd") -> np.ndarray:
    """Filtered with no lag, on each stretch between gaps. The filter needs `settling` samples to forget its start."""
    from scipy import signal

    values = values.copy()
    known = ~np.isnan(values)
    is_whole = known.all(axis=0)
    together = [[column] for column in np.flatnonzero(~is_whole)]
    if is_whole.any():
        together.append(list(np.flatnonzero(is_whole)))
    for columns in together:
        for start, stop in runs_of(known[:, columns[0]]):
            margin = min(stop - start - 1, settling)
            stretch = values[start:stop, columns]
            values[start:stop, columns] = signal.sosfiltfilt(sections, stretch, axis=0, padtype=padding, padlen=margin)
    return values


def decimated(values: np.ndarray, step: int) -> np.ndarray:
    """Every so-manyth sample, once what is too fast for them is filtered out: it would pass for slow movement."""
    if step == 1:
        return values
    return _both_ways(_butterworth(10, _KEPT_BAND / step), values, 20 * step, "even")[::step]


def envelope(values: np.ndarray, cutoff: float, rate: float) -> np.ndarray:
    """The linear envelope of raw EMG: high-passed, rectified and low-passed."""
    sections = _butterworth(2, _MOTION_ARTEFACTS, "highpass", rate)
    rectified = np.abs(_both_ways(sections, np.asarray(values, np.float64), int(3 * rate / _MOTION_ARTEFACTS)))
    return np.maximum(low_pass(rectified, cutoff, rate, "even"), 0)


def turned(points: np.ndarray, forward: np.ndarray, up: int) -> np.ndarray:
    """(..., 3) points, rotated about the up axis so that `forward` lies along the first of the other two."""
    a, b = (axis for axis in range(3) if axis != up)
    angle = np.arctan2(forward[b], forward[a])
    out = points.copy()
    out[..., a] = np.cos(angle) * points[..., a] + np.sin(angle) * points[..., b]
    out[..., b] = np.cos(angle) * points[..., b] - np.sin(angle) * points[..., a]
    return out


def normalised(points: np.ndarray, lengths: np.ndarray, scale: str | None) -> np.ndarray:
    """Trajectories that lie end to end, each centred, and scaled to unit RMS as a whole or channel by channel."""

    def means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, np.cumsum(lengths) - lengths, dtype=np.float64) / lengths[:, None]

    # From the first sample, so that a constant channel comes out as exactly 0.
    centred = points - np.repeat(points[np.cumsum(lengths) - lengths], lengths, axis=0).astype(np.float64)
    centred -= np.repeat(means(centred), lengths, axis=0)
    if scale:
        squares = means(centred * centred)
        sizes = np.sqrt(squares if scale == "z" else squares.sum(axis=1, keepdims=True))
        centred /= np.repeat(np.where(sizes > 0, sizes, 1), lengths, axis=0)
    return centred.astype(points.dtype, copy=False)
