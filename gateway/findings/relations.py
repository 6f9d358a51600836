"""What sensors are to each other, so that habits and rules leave out what their owner knows already."""

from collections.abc import Mapping
from functools import cache

from gateway.core.readings import SensorInfo
from gateway.findings.roles import Profile, Roles, name_words
from gateway.wording.names import as_words, name_of

# Tuned on the public recordings.
_LEAST_BARE_PEAK = 100.0

_METERED = ("power", "current", "water", "gas")
_AIR = ("temperature", "humidity", "carbon_dioxide", "illuminance")
_EMPTY_FIELDS = ("", "value", "state")
_UNKNOWN = Profile("state")


class Relations:
    """Answers about sensors by name. A name that it was not told of is a sensor of which nothing is known."""

    def __init__(self, sensors: Mapping[str, SensorInfo], roles: Roles) -> None:
        self.sensors, self._roles = sensors, roles
        groups = (*roles.peers, *roles.twins)
        self._group = {name: number for number, group in enumerate(groups) for name in group}
        # These are asked again for every wording of every finding.
        self.room, self.measures = cache(self._room), cache(self._measures)
        self.is_obvious = cache(self._is_obvious)
        self._thing = cache(lambda name: name_of(self.sensor(name), appliance=True).casefold())

    def sensor(self, name: str) -> SensorInfo:
        return self.sensors.get(name) or SensorInfo(name)

    def on_above(self, name: str) -> float | None:
        """If it meters an appliance, the reading above which that runs."""
        profile = self._profile(name)
        # A bare column of watts has no quantity. Nor has a count of movements, but that stays small.
        is_bare = not (profile.quantity or self.sensor(name).unit or self.is_daylight(name))
        is_metered = profile.quantity in _METERED or (is_bare and profile.peak >= _LEAST_BARE_PEAK)
        return profile.on_above if profile.role == "load" and is_metered else None

    def is_on_record(self, name: str) -> bool:
        """Whether the history has its readings, unlike a thing in a basket."""
        return name in self._roles.profiles

    def is_level(self, name: str) -> bool:
        return self._profile(name).numeric and self.on_above(name) is None

    def is_smooth(self, name: str) -> bool:
        """Whether it is a level that is never off, unlike a count of movements or a lamp's brightness."""
        return self._profile(name).numeric and self._profile(name).role != "load"

    def is_air(self, name: str) -> bool:
        """Whether it measures its surroundings, which change slowly and all together."""
        return self.is_level(name) and (self.measures(name) in _AIR or self.is_weather(name))

    def is_supply(self, name: str) -> bool:
        return self._profile(name).role == "supply"

    def is_set_point(self, name: str) -> bool:
        return self._profile(name).input_kind == "set_point"

    def is_daylight(self, name: str) -> bool:
        return self.measures(name) == "illuminance"

    def is_weather(self, name: str) -> bool:
        """Whether nothing in the building moves it. The sun counts."""
        is_sun = (self.sensor(name).entity_id or "").startswith(("sun.", "sensor.sun_"))
        return is_sun or self._profile(name).input_kind == "weather"

    def is_outdoors(self, name: str) -> bool:
        return self.is_weather(name) or self.is_daylight(name)

    def governs(self, set_point: str, level: str) -> bool:
        return set_point in self._roles.set_points.get(level, ())

    def are_alike(self, one: str, other: str) -> bool:
        """Whether they are levels of one quantity, such as two rooms' temperatures."""
        if self._group.get(one, one) == self._group.get(other, other):
            return True
        same = self.measures(one) == self.measures(other) != ""
        return same and self.is_level(one) and self.is_level(other)

    def are_apart(self, one: str, other: str) -> bool:
        """Whether they are known to be in different rooms."""
        placed = all(self.room(name) not in (name, self.sensor(name).entity_id) for name in (one, other))
        return placed and self.room(one) != self.room(other)

    def _is_obvious(self, one: str, other: str) -> bool:
        """Whether they go together by their nature, so that no link between them is a finding."""
        if self._contains(one, other) or self._contains(other, one):
            return True
        if self.is_daylight(one) and self.is_daylight(other):
            return True
        same_air = self.is_air(one) and self.are_alike(one, other)
        return same_air and self._place(one) == self._place(other)

    def _contains(self, whole: str, part: str) -> bool:
        """A house's meter and one of its plugs, or a plug's switch and its own meter."""
        quantity = self._profile(part).quantity
        if quantity not in _METERED and self.on_above(part) is None:
            return False
        if self.is_supply(whole):
            return self._profile(whole).quantity == quantity or part in self._roles.loads.get(whole, ())
        is_own = self._thing(whole) == self._thing(part)
        return is_own and (not self._profile(whole).numeric or self._profile(whole).quantity in _METERED)

    def _profile(self, name: str) -> Profile:
        return self._roles.profiles.get(name, _UNKNOWN)

    def _room(self, name: str) -> str:
        """The room that its source gives, or else its device."""
        sensor = self.sensor(name)
        if sensor.room or sensor.field or sensor.entity_id:
            return sensor.room or sensor.device or name
        return name.rpartition(".")[0] or name  # a table's column, such as `hall.temperature`

    def _place(self, name: str) -> str:
        """Names start with the room: `room3_left.valve_temperature` hangs beside `room3.temperature`."""
        sensor = self.sensor(name)
        first, *rest = name_of(sensor).casefold().split()
        if sensor.room or first in _AIR:
            return sensor.room or name
        return f"{first} {rest[0]}" if rest and (rest[0].isdecimal() or len(rest[0]) == 1) else first

    def _measures(self, name: str) -> str:
        """What it measures, apart from where: "temperature", "motion", "light"."""
        sensor, profile = self.sensor(name), self._profile(name)
        if profile.input_kind == "set_point":
            return "set-point"
        if profile.numeric and not profile.quantity and "light" in name_words(sensor):
            return "illuminance"
        domain = (sensor.entity_id or "").partition(".")[0]
        # Home Assistant gives a lamp or a fan no class, but its domain says what it is.
        kind = sensor.device_class or (domain if domain in ("light", "fan") else sensor.field)
        measured = (profile.numeric and profile.quantity) or kind
        if measured in _EMPTY_FIELDS and sensor.room:
            # A light and a heater both have a "state". Only the rest of their names tells them apart.
            room = as_words(sensor.room).casefold().split()
            return " ".join(word for word in name_of(sensor).casefold().split() if word not in room)
        return "" if measured in _EMPTY_FIELDS else measured
