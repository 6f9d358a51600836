"""All known sensors, within a cap that junk cannot use to push real ones out."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from gateway.core.items import Item
from gateway.sensors.naming import Namer
from gateway.sensors.problems import RejectedError
from gateway.sensors.rhythm import DAY, LEARNING
from gateway.sensors.sensor import SAME_REPORT, EventSensor, Origin, Sensor, Site

_FORGOTTEN_AFTER = 30 * DAY
_REVIEW_EVERY = 3_600.0
# Searching a full roster takes a pass over it, so a vain search is not repeated at once.
_SEARCH_AGAIN_AFTER = 60.0
_FULL = "more sensors than items.max_sensors"
_SERIAL_PART = re.compile(r"[0-9a-fA-F:-]+")


class Roster:
    def __init__(self, namer: Namer, site: Site, cap: int) -> None:
        self.sensors: dict[str, Sensor] = {}  # oldest first
        self.removals = 0  # whoever caches sensors starts again when this changes
        self._namer, self._site, self._cap = namer, site, cap
        self._presence_seen = site.presence.version
        self._reviewed = self._searched = -math.inf

    def enrol(self, origin: Origin, now: float) -> Sensor:
        """The sensor of this origin, made if it is new."""
        meaning = self._namer.meaning(origin.device, origin.field)
        if meaning.name not in self.sensors:
            if len(self.sensors) >= self._cap:
                self._make_room(now)
            event = origin.event if meaning.rule.event is None else meaning.rule.event
            self.sensors[meaning.name] = (EventSensor if event else Sensor)(meaning, origin, self._site, now)
        return self.sensors[meaning.name]

    def held(self, now: float) -> list[Item]:
        if self._presence_seen != self._site.presence.version:
            self.recheck()
        return [
            item
            for sensor in self.sensors.values()
            if (item := sensor.item)
            and not sensor.is_event
            and (now <= sensor.until or not sensor.absence(now))
        ]

    def recheck(self) -> None:
        self._presence_seen = self._site.presence.version
        for sensor in self.sensors.values():
            sensor.until = -math.inf

    def review(self, now: float) -> None:
        """Now and then, forget old habits and sensors that are long gone."""
        if abs(now - self._reviewed) < _REVIEW_EVERY:
            return
        self._reviewed = now
        for sensor in self.sensors.values():
            for habit in (sensor.gaps, sensor.spells, sensor.flaps):
                habit.forget(sensor.seen)
        self._remove(sensor for sensor in self.sensors.values() if self._long_gone(sensor, now))
        self._site.presence.keep({sensor.origin.presence for sensor in self.sensors.values()})

    @staticmethod
    def _long_gone(sensor: Sensor, now: float) -> bool:
        return now - sensor.seen > _FORGOTTEN_AFTER and sensor.absence(now) is not None

    def _make_room(self, now: float) -> None:
        """Only the long silent and the newest of the once heard can go, the most alike in name first."""
        if abs(now - self._searched) < _SEARCH_AGAIN_AFTER:
            raise RejectedError(_FULL)
        share = max(1, self._cap // 20)
        everyone = list(self.sensors.values())
        spare = [each for each in everyone if now - each.seen > LEARNING and each.absence(now)]
        spare += [each for each in reversed(everyone[-2 * share :]) if each.seen - each.first < SAME_REPORT]
        if not spare:
            self._searched = now
            raise RejectedError(_FULL)
        shapes = {sensor: _SERIAL_PART.sub("", sensor.meaning.name) for sensor in spare}
        crowds = Counter(shapes.values())
        leaving = sorted(shapes, key=lambda sensor: -crowds[shapes[sensor]])[:share]
        for sensor in leaving:
            self._site.problems.note(sensor.meaning.name, "rejected", _FULL)
        self._remove(leaving)

    def _remove(self, sensors: Iterable[Sensor]) -> None:
        for sensor in list(sensors):
            del self.sensors[sensor.meaning.name]
            self.removals += 1


@dataclass
class Shared:
    """What the routes of one pipeline have in common."""

    namer: Namer
    site: Site
    roster: Roster
    cached: int = 0  # routes, branches and fields remembered
