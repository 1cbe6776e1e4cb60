"""Where cycles begin: at events, peaks, thresholds, or contacts with force plates."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from gputraj.data.repetition import maxima

CONTACT = "contact"
STRIDE = "stride"
LIKE = "like"
GAPS = "gaps"  # splits recordings, and makes no cycles
NONE = "none"  # keeps recordings whole, even those of several strides
BOTH = "both"
USUAL_THRESHOLD = 20.0  # newtons

_FEET = ("right", "left", BOTH)
_CROSSING = re.compile(r"(?P<channel>.+?)\s*=\s*(?P<level>[-+]?\d*\.?\d+(e[-+]?\d+)?)")
_STRETCH = re.compile(r"(?P<file>.+)@\s*(?P<begin>\d*\.?\d+)\s*\.\.\s*(?P<end>\d*\.?\d+)")
# Beside a gap, as shares of the channel's range:
_CLEAR_FALL = 0.05  # a peak must be seen to fall by this much before the gap
_SHORTFALL = 0.1  # and be no further than this below the other peaks


class Cut(NamedTuple):
    kind: str
    name: str = ""  # of the event or the channel; or of plates, between commas; or the example
    until: str = ""  # another event, which ends the cycle
    level: float = 0.0
    foot: str = ""  # whose contacts are taken

    @staticmethod
    def parse(text: str) -> Cut:
        kind, _, rest = str(text).partition(":")
        kind = kind.strip().lower()
        rest = rest.strip()
        if kind == "auto" and not rest:
            return Cut(kind)
        if kind in (CONTACT, STRIDE):
            return Cut._on_plates(kind, rest)
        if kind == "event" and rest:
            name, _, until = rest.partition("..")
            return Cut(kind, name.strip(), until.strip())
        if kind in ("peak", "trough", LIKE) and rest:
            return Cut(kind, rest)
        if kind in ("rise", "fall") and (match := _CROSSING.fullmatch(rest)):
            return Cut(kind, match["channel"], level=float(match["level"]))
        raise ValueError(
            "cut must be event:NAME, event:NAME..NAME, peak:CHANNEL, trough:CHANNEL, rise:CHANNEL=VALUE, "
            f"fall:CHANNEL=VALUE, contact:PLATE, stride:PLATE, like:FILE, like:FILE@FROM..TO, auto, gaps or none; "
            f"got {text!r}"
        )

    @staticmethod
    def _on_plates(kind: str, text: str) -> Cut:
        """From plates, a foot and a threshold, each of which may be left out: `FP1,FP2,right=50`."""
        text, has_level, number = text.partition("=")
        names = [name.strip() for name in text.split(",") if name.strip()]
        feet = [name.lower() for name in names if name.lower() in _FEET]
        plates = [name for name in names if name.lower() not in _FEET]
        try:
            level = float(number) if has_level else USUAL_THRESHOLD
        except ValueError:
            level = np.nan
        if not 0 < level < np.inf:
            raise ValueError(f"the threshold of a contact must be a positive number of newtons, not {number!r}")
        foot = BOTH if len(set(feet)) > 1 else next(iter(feet), "")
        return Cut(kind, ",".join(plates), level=level, foot=foot)

    @property
    def is_on_plates(self) -> bool:
        return self.kind in (CONTACT, STRIDE)

    @property
    def is_marked(self) -> bool:
        """Whether the cuts are known apart from the chosen channels, so that no gap in those can hide one."""
        return self.kind == "event" or self.is_on_plates

    @property
    def is_partial(self) -> bool:
        """Whether only a part of each cycle is kept."""
        return bool(self.until) or self.kind in (CONTACT, LIKE)

    @property
    def example(self) -> tuple[str, tuple[float, float] | None]:
        """The example's file, and the seconds at which it starts and ends there, if they are given."""
        if match := _STRETCH.fullmatch(self.name):
            return match["file"].strip(), (float(match["begin"]), float(match["end"]))
        return self.name, None

    @property
    def plates(self) -> list[str]:
        return self.name.split(",") if self.is_on_plates and self.name else []

    def __str__(self) -> str:
        if self.is_on_plates:
            names = ",".join(filter(None, (self.name, self.foot)))
            level = "" if self.level == USUAL_THRESHOLD else f"={self.level:g}"
            return f"{self.kind}:{names}{level}".removesuffix(":")
        text = f"{self.kind}:{self.name}" if self.name else self.kind
        if self.until:
            return f"{text}..{self.until}"
        if self.kind in ("rise", "fall"):
            return f"{text}={self.level:g}"
        return text

    @property
    def channel(self) -> str:
        return "" if self.is_on_plates or self.kind in ("auto", "event", LIKE) else self.name


def _spread(values: np.ndarray) -> float:
    """The range, without spikes; unless the movement itself is as brief as a spike."""
    known = values[~np.isnan(values)]
    if not len(known):
        return 0.0
    return float(np.ptp(np.percentile(known, [1, 99])) or np.ptp(known))


def _into_gaps(tops: np.ndarray, values: np.ndarray, spread: float, drop: float) -> np.ndarray:
    """Move each peak that may only be the highest point beside a gap into that gap, which drops both its cycles."""
    missing = np.flatnonzero(np.isnan(values))
    if not len(missing) or not len(tops):
        return tops
    frames = np.rint(tops).astype(np.int64)
    heights = values[frames]
    lowest_sure = np.median(heights) - _SHORTFALL * spread
    moved = tops.copy()
    for k, following in enumerate(np.searchsorted(missing, frames)):
        needed = _CLEAR_FALL * spread if heights[k] >= lowest_sure else drop
        for gap in missing[max(following - 1, 0) : following + 1]:
            between = values[gap + 1 : frames[k] + 1] if gap < frames[k] else values[frames[k] : gap]
            if heights[k] - between.min() < needed:
                moved[k] = gap
    return np.unique(moved)


def peaks(values: np.ndarray, share: float = 0.5, first_share: float = 0.125) -> np.ndarray:
    """Maxima that stand out by a share of the range."""
    values = np.array(values, np.float64)
    spread = _spread(values)
    return _into_gaps(maxima(values, share * spread, first_share * spread), values, spread, share * spread)


def rises(values: np.ndarray, level: float) -> np.ndarray:
    """Where the values pass a level upward. Jitter about the level counts once."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.empty(0)
    heights = values[known] - level
    low, high = np.percentile(values[known], [1, 99]) - level
    clear = np.flatnonzero((heights <= min(0.3 * low, -1e-300)) | (heights >= max(0.3 * high, 0)))
    arrivals = clear[1:][np.diff((heights[clear] >= 0).astype(np.int8)) > 0]
    below = np.flatnonzero(heights < 0)
    before = below[np.searchsorted(below, arrivals) - 1]
    after = before + 1
    return known[before] + (known[after] - known[before]) * heights[before] / (heights[before] - heights[after])


def on_channel(cut: Cut, values: np.ndarray) -> np.ndarray:
    sign = 1 if cut.kind in ("peak", "rise") else -1
    if cut.kind in ("peak", "trough"):
        return peaks(sign * values)
    return rises(sign * values, sign * cut.level)


def at(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Rows of (frames, channels) values, interpolated; a whole position gives its own row untouched."""
    before = np.floor(positions).astype(np.int64)
    after = np.ceil(positions).astype(np.int64)
    share = (positions - before)[..., None]
    return values[before] + share * (values[after] - values[before])
