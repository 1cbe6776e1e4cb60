"""What the plates' contacts give: stances, strides, events, and the force under each foot."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gputraj.data.recording import DERIVED, OTHER, NotFound, Recording, Signal, find_name, point
from gputraj.preparation.contacts import Contact, contacts_of
from gputraj.preparation.cuts import CONTACT, USUAL_THRESHOLD, Cut
from gputraj.preparation.footfalls import OFF, STRIKE, event_name, footfalls
from gputraj.preparation.legs import Foot, feet_of, legs_of
from gputraj.preparation.settings import Preparation
from gputraj.preparation.twins import LEFT, RIGHT

# In seconds:
_SAME_EVENT = 0.15  # two sources that place an event within this of each other mean the same one
_EVENT_DOUBT = 0.05  # how far sources may disagree on where a swing ends
_LONGEST_SWING = 1.0


class Step(NamedTuple):
    """A stance or a stride, in frames."""

    start: float
    stop: float
    foot: str  # right or left, if it is known
    fault: str  # why it is to be dropped


class Footwork:
    """One recording's plates and feet. Nothing is worked out before it is asked for."""

    def __init__(self, recording: Recording, how: Preparation) -> None:
        self._recording = recording
        self._how = how
        self._rate = float(how.rate or recording.rate or 0)
        self._threshold = how.cut.level if how.cut and how.cut.is_on_plates else USUAL_THRESHOLD

    @cached_property
    def _feet(self) -> dict[str, Foot] | NotFound:
        try:
            return feet_of(self._recording, self._how, self._rate)
        except NotFound as error:
            if self._how.feet:
                raise
            return error

    @property
    def knows_feet(self) -> bool:
        return not isinstance(self._feet, NotFound)

    def require_feet(self) -> None:
        if isinstance(self._feet, NotFound):
            raise self._feet

    def require_plates(self) -> None:
        analog = self._recording.analog
        if not analog.plates:
            raise NotFound("; ".join(["it has no force plates", *analog.notes]))

    @cached_property
    def contacts(self) -> list[Contact]:
        self.require_plates()
        analog = self._recording.analog
        feet = None if isinstance(self._feet, NotFound) else self._feet
        return contacts_of(analog, feet, self._threshold, self._rate)

    @cached_property
    def events(self) -> dict[str, np.ndarray]:
        """The strikes and offs that the plates see."""
        contacts = self.contacts
        self.require_feet()
        events = {}
        for side in (RIGHT, LEFT):
            own = [contact for contact in contacts if contact.foot == side and not contact.fault]
            for event, frames in ((STRIKE, [each.start for each in own]), (OFF, [each.stop for each in own])):
                events[event_name(side, event)] = np.unique([frame for frame in frames if np.isfinite(frame)])
        return events

    @cached_property
    def _footfalls(self) -> dict[str, np.ndarray]:
        with suppress(NotFound):
            return footfalls(legs_of(self._recording, self._how, self._rate), self._rate)
        return {}

    def _all_known(self, side: str, event: str) -> np.ndarray:
        """The plates' events; and off the plates the file's own, or else those that the markers show."""
        name = event_name(side, event)
        stored = self._recording.events
        known = self.events[name]
        sources = [self._footfalls.get(name, np.empty(0))]
        with suppress(NotFound):
            sources.insert(0, stored[find_name(name, stored, "event")])
        for frames in sources:
            apart = np.abs(frames[:, None] - known).min(axis=1, initial=np.inf)
            known = np.append(known, frames[apart > _SAME_EVENT * self._rate])
        return np.sort(known)

    def steps(self, cut: Cut) -> list[Step]:
        """Of either foot, on the plates that the cut names. Some may reach beyond the recording."""
        contacts = self.contacts
        if cut.plates:
            known = [plate.name for plate in self._recording.analog.plates]
            named = [find_name(name, known, "force plate") for name in cut.plates]
            contacts = [contact for contact in contacts if contact.plate.name in named]
        if cut.kind == CONTACT:
            return [Step(contact.start, contact.stop, contact.foot, contact.fault) for contact in contacts]
        strikes = {side: self._all_known(side, STRIKE) for side in (RIGHT, LEFT)}
        steps = []
        for contact in contacts:
            if not contact.foot:
                fault = f"no foot is seen on {contact.plate.name}, so its next strike is not known"
                steps.append(Step(contact.start, contact.stop, "", fault))
                continue
            later = strikes[contact.foot][strikes[contact.foot] > contact.start + _SAME_EVENT * self._rate]
            stop = later.min(initial=np.inf)
            if stop > contact.stop + _LONGEST_SWING * self._rate:
                stop = np.inf
            steps.append(Step(contact.start, stop, contact.foot, contact.fault))
        return steps

    def loaded(self, plates: list[str], side: str) -> np.ndarray:
        """The samples in which any of these plates is stood on, unless plainly by the other foot than `side`."""
        loaded = np.zeros(len(self._recording.analog.plates[0].load), bool)
        for contact in self.contacts:
            is_others = side and contact.foot not in (side, "") and not contact.fault
            if contact.plate.name in plates and not is_others:
                loaded[contact.samples] = True
        return loaded

    def under(self, side: str) -> list[Signal]:
        """One foot's force and centre of pressure, on whichever plate it lands.

        The force is zero in the swings before and after such a contact, and missing while the foot is down elsewhere.
        """
        strikes = self._all_known(side, STRIKE)
        offs = self._all_known(side, OFF)
        analog = self._recording.analog
        frames = np.arange(len(analog.plates[0].load)) / analog.subframes
        force = np.full((len(frames), 3), np.nan)
        cop = force.copy()
        own = [contact for contact in self.contacts if contact.foot == side and not contact.fault]
        swing = _LONGEST_SWING * self._rate
        doubt = _EVENT_DOUBT * self._rate
        for contact in own:
            lifted = offs[offs < contact.start].max(initial=contact.start - swing)
            landed = strikes[strikes > contact.stop].min(initial=contact.stop + swing)
            force[slice(*np.searchsorted(frames, [lifted - doubt, landed + doubt]))] = 0
        for contact in own:
            force[contact.samples] = contact.plate.force.values[contact.samples]
            cop[contact.samples] = contact.plate.cop.values[contact.samples]
        return [
            point(f"{side.title()}GRF", force, "N", OTHER),
            point(f"{side.title()}COP", cop, analog.plates[0].cop.unit, DERIVED),
        ]
