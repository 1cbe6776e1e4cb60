"""When each force plate is stood on, and by which foot."""

from typing import NamedTuple

import numpy as np

from gputraj.data.recording import Analog, Plate, runs_of
from gputraj.preparation.cuts import at
from gputraj.preparation.legs import Foot

_LEAST_SECONDS = 0.05  # briefer loads are noise, or the plate ringing
_LEAST_PEAK = 3  # times the threshold
_FIRM = 0.06  # of a contact's peak; under it the centre of pressure is too noisy to tell the feet apart
_STRAY_SHARE = 0.02  # of a contact's impulse, that another foot may add or another plate may take
_UNDER_HEEL = 0.2  # of the way to the toe; the marker itself is behind the foot
_FARTHEST = 1.5  # foot lengths from the centre of pressure to the foot that makes it


class Contact(NamedTuple):
    """`start` and `stop` count frames, and are infinite where the recording cuts the contact short."""

    plate: Plate
    start: float
    stop: float
    samples: slice  # of the plate
    foot: str = ""  # right or left, if it is known
    fault: str = ""  # why the plate does not give this foot's whole force


def _crossing(load: np.ndarray, before: int, threshold: float) -> float:
    """Where the load passes the threshold between this sample and the next."""
    share = (threshold - load[before]) / (load[before + 1] - load[before])
    return before + float(np.nan_to_num(share))


def _contacts_on(plate: Plate, threshold: float, subframes: int, rate: float) -> list[Contact]:
    load = plate.load
    contacts = []
    # A missing sample counts as loaded, so that it is a gap in its contact and does not split it.
    for first, stop in runs_of(~(load <= threshold)):
        is_brief = stop - first < _LEAST_SECONDS * rate * subframes
        if is_brief or not np.fmax.reduce(load[first:stop]) > _LEAST_PEAK * threshold:
            continue
        start = _crossing(load, first - 1, threshold) if first else -np.inf
        end = _crossing(load, stop - 1, threshold) if stop < len(load) else np.inf
        contacts.append(Contact(plate, start / subframes, end / subframes, slice(first, stop)))
    return contacts


def _distances(places: np.ndarray, foot: Foot, frames: np.ndarray) -> np.ndarray:
    """From each place to the line from heel to toe, in foot lengths."""
    heel = at(foot.heel, frames)
    along = at(foot.toe, frames) - heel
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = np.clip(((places - heel) * along).sum(axis=1) / (along * along).sum(axis=1), 0, 1)
        return np.linalg.norm(heel + shares[:, None] * along - places, axis=1) / foot.length


def _is_over(plate: Plate, place: np.ndarray) -> bool:
    """Whether a place lies over the plate; or may, since it is not known."""
    corner = plate.corners[0]
    edges = plate.corners[[1, 3]] - corner
    shares = edges @ (place - corner) / (edges * edges).sum(axis=1)
    return not ((shares < 0) | (shares > 1)).any()


class _Bearers:
    """Which foot each plate's load is under, sample by sample."""

    def __init__(self, analog: Analog, feet: dict[str, Foot]) -> None:
        self._feet = feet
        self._plates = analog.plates
        last = len(next(iter(feet.values())).heel) - 1
        self._frames = np.minimum(np.arange(len(analog.plates[0].load)) / analog.subframes, last)
        self._loads = {}  # by plate and side
        for plate in analog.plates:
            distances = np.array([_distances(plate.cop.values, foot, self._frames) for foot in feet.values()])
            distances = np.nan_to_num(distances, nan=np.inf)
            for side, own in zip(feet, distances, strict=True):
                is_under = (own == distances.min(axis=0)) & (own < _FARTHEST)
                self._loads[plate.name, side] = np.where(is_under, plate.load, 0)

    def _impulse(self, plate: Plate, side: str, contact: Contact) -> float:
        """What a plate bears firmly under a foot, during a contact."""
        loads = self._loads[plate.name, side][contact.samples]
        return float(loads[loads > _FIRM * np.nanmax(contact.plate.load[contact.samples])].sum())

    def judged(self, contact: Contact) -> Contact:
        plate = contact.plate
        impulses = {side: self._impulse(plate, side, contact) for side in self._feet}
        side = max(impulses, key=impulses.__getitem__)
        if not impulses[side]:
            return contact
        stray = _STRAY_SHARE * impulses[side]
        others = [other for other in self._plates if other is not plate]
        sharing = [other.name for other in others if self._impulse(other, side, contact) > stray]
        frames = self._frames[contact.samples]
        heel, toe = (at(part, frames[len(frames) // 2]) for part in self._feet[side])
        fault = ""
        if min(impulses.values()) > stray:
            fault = f"both feet are on {plate.name}"
        elif sharing:
            fault = f"the {side} foot is on both {plate.name} and {sharing[0]}"
        elif not (_is_over(plate, heel + _UNDER_HEEL * (toe - heel)) and _is_over(plate, toe)):
            fault = f"the {side} foot is partly off {plate.name}"
        return contact._replace(foot=side, fault=fault)


def contacts_of(analog: Analog, feet: dict[str, Foot] | None, threshold: float, rate: float) -> list[Contact]:
    """Of all plates, in the order of their starts. `rate` is that of the frames."""
    contacts = [each for plate in analog.plates for each in _contacts_on(plate, threshold, analog.subframes, rate)]
    if feet and contacts:
        contacts = list(map(_Bearers(analog, feet).judged, contacts))
    return sorted(contacts, key=lambda contact: contact.start)
