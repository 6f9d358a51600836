"""Tells the sensor policy all that is known of a field: what its profile says, and what its device does."""

from typing import Any, Self

from gateway.core.calendar import DAY
from gateway.core.readings import Nature
from gateway.ingest.discovery.catalogue import (
    Authority,
    DescriptionCatalogue,
    FieldDescription,
    Keys,
    entity_subject,
)
from gateway.ingest.placeholders import fill
from gateway.ingest.profile import TopicMatch, by_name
from gateway.sensors.origin import Origin
from gateway.sensors.policy import SensorPolicy
from gateway.sensors.problems import SkippedError
from gateway.sensors.sensor import Sensor
from gateway.sensors.values import interpret

_WRAPPED: Keys = ("value",)
# More than any device has. It bounds what a topic with endless field names can occupy.
_MAX_REMEMBERED = 500
_CLOCK_IS_SET = 1e9  # in a log with no times, now is near zero


def _tells_the_time(raw: Any, now: float) -> bool:
    """Whether a number is about now as a Unix time, in seconds or milliseconds, whatever it is called."""
    return (
        type(raw) in (int, float) and now > _CLOCK_IS_SET and min(abs(raw - now), abs(raw / 1000 - now)) < DAY
    )


class FieldOffers:
    """Offers one topic's fields to the policy."""

    def __init__(
        self,
        policy: SensorPolicy,
        catalogue: DescriptionCatalogue,
        match: TopicMatch,
        earlier: Self | None,
    ) -> None:
        self._policy, self._catalogue, self._match = policy, catalogue, match
        self._admitted: dict[Keys, Origin] = earlier._admitted if earlier else {}
        self._declared: set[Keys] = earlier._declared if earlier else set()

    def offer(self, origin: Origin, keys: Keys | None, raw: Any, now: float) -> Sensor | None:
        """`keys` is None where the topic's descriptions cannot be about this field."""
        layout, profile = self._match.layout, self._match.profile
        field = profile.without_suffix(origin.field)
        is_entity = layout.entity and not origin.field
        origin = origin._replace(
            nature=self._nature(field or origin.device, raw, now),
            labels=profile.labels.get(field, {}),
            unit=origin.unit or layout.unit or by_name(profile.units, field),
            entity_id=origin.device.removeprefix(self._match.prefix) if is_entity else None,
            on_change=profile.on_change or (layout.entity and keys == ()),
            family=profile.name,
            also=(self._match.prefix + fill(profile.receiver, self._match.groups),)
            if profile.receiver
            else (),
            note=self._new_id_note(origin.device) if profile.new_ids else None,
        )
        if keys is not None:
            self._declare(origin, keys, now)
        sensor = self._policy.admit(origin, raw, now)
        if sensor and keys is not None and len(self._admitted) < _MAX_REMEMBERED:
            self._admitted[keys] = origin
        return sensor

    def offer_again(self, changed: set[Keys], now: float) -> bool:
        """Pass on new descriptions of the topic's sensors. Say whether that is all that they can change."""
        unsettled = changed - self._admitted.keys()
        for keys, origin in self._admitted.items():
            if (keys or _WRAPPED) in changed or any(keys[:end] in changed for end in range(len(keys) + 1)):
                self._declare(origin, keys, now)
        said = (self._catalogue.describe(self._match.topic, keys) for keys in unsettled)
        return all(each and each.nature in ("setting", "counter") for each in said)

    def withdraw(self, now: float) -> None:
        """The topic's sensors go on under other names."""
        for origin in self._admitted.values():
            self._policy.withdraw(origin.device, origin.field, now)
        self._admitted.clear()

    def _new_id_note(self, device: str) -> str | None:
        """Many radio sensors draw a new id when their battery is changed. It could also be a neighbour's."""
        model = device.rpartition("/")[0]
        known = (sensor.origin.device for sensor in self._policy.registry.sensors.values())
        # Sensors are listed oldest first, so this stops at the device itself if it is the first of its kind.
        older = next((each for each in known if each.rpartition("/")[0] == model), device)
        return f"a new id; it may be {older} after a change of battery" if model and older != device else None

    def _nature(self, field: str, raw: Any, now: float) -> Nature | None:
        layout, profile = self._match.layout, self._match.profile
        if field in profile.battery_fields:
            return "battery"
        # A skipped topic is read only for the fields that discovery names.
        if layout.skip or field in profile.noisy or field not in layout.kept:
            return "setting"
        if _tells_the_time(raw, now):
            return "setting"
        if field in profile.noise_above:
            value = interpret(raw)
            if value is None:
                raise SkippedError("no reading in it")
            if isinstance(value, int | float) and value > profile.noise_above[field]:
                return "setting"
        return "event" if field in profile.momentary else layout.nature

    def _declare(self, origin: Origin, keys: Keys, now: float) -> None:
        said = self._description(origin, keys)
        if said is None:
            if keys in self._declared:
                self._declared.remove(keys)
                self._policy.undeclare(origin.device, origin.field, now)
            return
        if len(self._declared) < _MAX_REMEMBERED:
            self._declared.add(keys)
        declared = Origin(
            origin.device,
            origin.field,
            nature=said.nature,
            also=tuple(self._match.prefix + path for path in said.also or ()),
            secret=bool(said.secret),
            expires=said.expires,
            unit=said.unit,
            device_class=said.device_class,
            title=said.title,
            room=said.room,
            entity_id=said.entity_id,
            words={origin.labels.get(label, label): word for label, word in said.words or ()},
        )
        # After a restart descriptions come back one by one, and the first must not undo the others.
        stored, listed = self._policy.declared.get(origin.name), f"listed:{self._match.topic}"
        if said.listed and listed not in self._policy.kept:
            self._policy.keep(listed, True)
        if stored and not said.listed and listed in self._policy.kept:
            declared = declared._replace(nature=None)
        self._policy.declare(stored.under(declared) if stored else declared, now)

    def _description(self, origin: Origin, keys: Keys) -> FieldDescription | None:
        describe, topic = self._catalogue.describe, self._match.topic
        whole = describe(topic, ())
        if whole and (not keys or whole.authority == Authority.OWN):
            return whole
        if origin.entity_id:
            return describe(self._match.prefix + entity_subject(origin.entity_id), keys)
        if keys or self._match.layout.field is not None:
            return describe(topic, keys or _WRAPPED)
        # A bare value on a subtopic is the same sensor as that field in the topic above.
        above, _, last = topic.rpartition("/")
        return describe(topic, _WRAPPED) or describe(above, (last,))
