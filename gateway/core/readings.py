"""What is known of a sensor, and what it read. Sources, the history and the findings all speak in these."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ids
from gateway.core.items import Item

# A state holds until the next reading, and an event happens once. A battery's level and a meter's total are
# kept in the history for alerts, and make no items.
Role = Literal["state", "event", "battery", "total"]
# What a source says that a field is. Settings, which include diagnostics, are left out.
Nature = Literal["reading", "event", "battery", "counter", "setting"]

# What the owner may say that a sensor is. findings/roles.py works it out for the others.
StatedRole = Literal["alarm", "load", "total", "supply", "level", "input"]
Grade = Literal["low", "normal", "high"]

# The sensor that is offline while Home Assistant is, so that its entities are not blamed one by one.
HOME_ASSISTANT = "home_assistant"

# A trace's code is a position in its words, or one of these.
NUMBER = -1
UNKNOWN = -2  # it said so, or gave something that is no valid reading
SILENT = -3  # it kept a steady beat, and stopped
OFFLINE = -4  # it, or its bridge, said so


@dataclasses.dataclass(frozen=True)
class SensorInfo:
    """A sensor's name, and whatever its source says of it. None is "not said"."""

    name: str  # as in queries
    device: str = ""
    field: str = ""
    role: Role = "state"
    unit: str | None = None
    device_class: str | None = None  # as Home Assistant names them: "door", "motion", "temperature"
    title: str | None = None  # the name that its owner gave it
    room: str | None = None
    entity_id: str | None = None  # in Home Assistant
    words: Mapping[str, str] = dataclasses.field(default_factory=dict)  # the owner's word for a label
    beat: float | None = None  # seconds between reports, if it keeps a steady beat
    live: bool = True  # False if it has ended or is only known from an import, and so can raise no alert
    nature: Nature | None = None  # as a file states it, for the policy to choose the role by
    on_change: bool = False  # it speaks only when its value changes, and so never falls silent
    sent_unit: str | None = None  # the unit that its source has changed to; readings are converted to `unit`
    source: str = ""  # its name before the owner's alias, if it has one
    # The owner's settings for its alerts.
    stated_role: StatedRole | None = None
    alert_above: float | None = None
    alert_below: float | None = None
    alert_after: float | None = None  # the seconds for which a limit must be passed, or an alarm be on
    priority: Grade | None = None
    sensitivity: Grade | None = None

    @property
    def makes_items(self) -> bool:
        return self.role in ("state", "event")


class Message(NamedTuple):
    """One MQTT message."""

    topic: str
    payload: bytes
    retained: bool = False
    time: float | None = None  # Unix seconds


class Trace(NamedTuple):
    """One sensor's changes of value, or an event sensor's events. A value holds until the next time."""

    times: Floats  # Unix seconds, rising
    numbers: Floats  # NaN unless the code is NUMBER
    codes: Ids
    words: Sequence[str]

    def between(self, since: float, until: float) -> "Trace":
        rows = rows_between(self.times, since, until)
        return Trace(self.times[rows], self.numbers[rows], self.codes[rows], self.words)

    def value(self, row: int) -> float | str | None:
        code = int(self.codes[row])
        return float(self.numbers[row]) if code == NUMBER else self.words[code] if code >= 0 else None


class States(NamedTuple):
    """A trace in the window's terms: each change of item, where a number changes only with its bin."""

    times: Floats
    codes: Ids  # a position in `items`, or negative while there is no reading
    items: Sequence[Item]

    def between(self, since: float, until: float) -> "States":
        rows = rows_between(self.times, since, until)
        return States(self.times[rows], self.codes[rows], self.items)


def rows_between(times: Floats, since: float, until: float) -> slice:
    """The rows before `until`, from the one that is in force at `since`, which may be older."""
    first = max(int(np.searchsorted(times, since, "right")) - 1, 0)
    return slice(first, int(np.searchsorted(times, until)))
