"""Preparing new recordings as a norm's controls were, from what their ingest recorded."""

from copy import deepcopy
from typing import Any, Protocol

from gputraj.io.event_tables import is_beside_each
from gputraj.preparation.loader import Layout, Loader
from gputraj.preparation.settings import Preparation
from gputraj.preparation.unseen import UNSEEN

Record = dict[str, Any]
_SETTLED = (UNSEEN, "pattern", "bearing", "anchors")
# These choose which cycles are kept, and change none. A patient may well be slower than every control.
_OF_THE_CHOICE = ("duration", "max_gap", "absolute")


class HasChannels(Protocol):
    @property
    def channels(self) -> tuple[str, ...]: ...

    @property
    def units(self) -> tuple[str, ...]: ...


def _in_words(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items() if name != "markers")


def kept_of(record: Record | None) -> Record | None:
    """What later files need of a record. The controls' pace is not among it, nor anything about their files."""
    return record and {name: deepcopy(record[name]) for name in ("settings", *_SETTLED) if name in record}


def require_prepared_like(controls: Record | None, others: Record | None) -> None:
    """Raise if both preparations are known, and they differ in effect."""
    if not controls or not others:
        return
    first, second = (
        {name: value for name, value in record["settings"].items() if name not in _OF_THE_CHOICE}
        for record in (controls, others)
    )
    if not first.get("cut") and second.get("cut"):
        del second["cut"]  # the controls came as cycles
    if first.get("heading") and second.get("heading"):
        second["heading"] = first["heading"]  # by travel or by markers, the body faces the same way
    try:
        Preparation.of(first).require_like(second)
    except ValueError:
        raise ValueError(
            f"the controls were prepared with {_in_words(first)}, and these trajectories with {_in_words(second)}, "
            "so they cannot be compared; give the files themselves to gputraj score or to the norm's load, with no "
            "options that prepare them, or ingest the controls again with these options"
        ) from None


def _for_others(settings: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Without what describes the controls alone: their one table of events, and a mass given as a number."""
    how = Preparation.of(settings)
    if isinstance(how.mass, float) and "mass" not in given:
        raise ValueError(f"the controls' loads were divided by {how.mass:g} kg; give this person's mass (--mass)")
    if how.event_table and not is_beside_each(how.event_table):
        return settings | {"events_from": None}
    return settings


def loader_like(record: Record | None, controls: HasChannels, paths: Any, /, **given: Any) -> Loader:
    """With the controls' settings, unless others are `given`; and with their phase, direction and signs."""
    if record is None:
        return Loader(paths, **given)
    if given.get("heading") and not record["settings"].get("heading"):
        raise ValueError(
            "the controls were not turned to face one way, so these files cannot be; ingest the controls again with "
            "that heading and the axis that points up (--heading, --up), and make the norm again"
        )
    loader = Loader(paths, **_for_others(record["settings"], given) | given)
    loader.excluded.update(record["settings"].get("exclude", ()))
    require_prepared_like(record, loader.record)
    loader.record |= {name: deepcopy(record[name]) for name in _SETTLED if name in record}
    loader.has_controls = "bearing" in record
    if "markers" not in given:
        loader.layout = Layout(controls.channels, controls.units, "the controls'")
    if "file_unit" not in given:
        loader.stated_units.add("")  # the controls' files needed it, even if these do not
    return loader
