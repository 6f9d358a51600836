"""One entity of Home Assistant's MQTT discovery, as claims about the topics that it reads."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from gateway.config.watches import ORIGIN
from gateway.core.readings import Nature
from gateway.ingest.discovery.catalogue import (
    Authority,
    Claim,
    FieldDescription,
    Keys,
    OnlineSignal,
    entity_subject,
    short_text,
)
from gateway.ingest.discovery.classes import CONTROLS, COUNTING_STATE_CLASSES, nature_of
from gateway.ingest.discovery.templates import path_of
from gateway.ingest.payloads import MAX_TOPIC
from gateway.sensors.fields import words_of
from gateway.sensors.values import word_label

_EVENTS = ("event", "device_automation")
_SETTINGS = ("number", "text", "date", "time", "datetime", "button", "update", "infrared")
_ON_OR_OFF = ("binary_sensor", "switch", "light", "fan", "siren", "humidifier")
_STATE_TEMPLATES = ("state_value_template", "state_template", "value_template")
# The options that give the topic and the template of each detail, and what the detail is called.
_DETAILS = (
    ("current_temperature_topic", "current_temperature_template", "temperature"),
    ("temperature_state_topic", "temperature_state_template", "target temperature"),
    ("current_humidity_topic", "current_humidity_template", "humidity"),
    ("action_topic", "action_template", "activity"),
    ("preset_mode_state_topic", "preset_mode_value_template", "preset"),
    ("fan_mode_state_topic", "fan_mode_state_template", "fan mode"),
    ("position_topic", "position_template", "position"),
    ("tilt_status_topic", "tilt_status_template", "tilt"),
    ("percentage_state_topic", "percentage_value_template", "speed"),
    ("brightness_state_topic", "brightness_value_template", "brightness"),
)
_MAX_SIGNALS = 4


class DiscoveredEntity:
    """An entity's options, with their abbreviations written out."""

    def __init__(self, component: str, options: dict[str, Any], device: dict[str, Any]) -> None:
        self._component, self._options, self._device = component, options, device
        self._class = short_text(options.get("device_class"))
        self._unit = short_text(options.get("unit_of_measurement"))
        self._title = self._full_name()

    def claims(self) -> Iterator[Claim]:
        entity_id, origin = self._entity_id(), self._options.get("origin")
        if isinstance(origin, dict) and origin.get("name") == ORIGIN:
            own = FieldDescription(Authority.OWN, "setting")
            subjects = (entity_id and entity_subject(entity_id), self._topic("state_topic"))
            yield from (Claim(subject, (), own) for subject in subjects if subject)
            return
        signals = list(self._signals())
        yield from (
            Claim(topic, signal.keys, FieldDescription(Authority.SIGNAL, "setting", signal=signal))
            for topic, signal in signals
        )
        room = short_text(self._device.get("suggested_area"))
        said = FieldDescription(Authority.ENTITY, self._nature(), self._unit, self._class, self._title, room)
        said = said._replace(secret=self._options.get("mode") == "password" or None)
        if entity_id:  # for statestream, whose own attributes know of later changes by the owner
            yield Claim(entity_subject(entity_id), (), said._replace(authority=Authority.DETAIL))
        said = said._replace(
            also=tuple(signal.path for _, signal in signals) or None, expires=self._expires()
        )
        yield from self._state_claims(said, entity_id)
        for topic_key, template_key, name in _DETAILS:
            if (topic := self._topic(topic_key)) and (path := path_of(self._text(template_key))):
                title = self._title and f"{self._title} {name}"
                detail = said._replace(authority=Authority.DETAIL, title=title, unit=None, device_class=None)
                yield Claim(topic, path.keys, detail)

    def _state_claims(self, said: FieldDescription, entity_id: str | None) -> Iterator[Claim]:
        topic = self._topic("state_topic") or self._topic("mode_state_topic") or self._topic("topic")
        templates = (self._text(key) for key in ("mode_state_template", *_STATE_TEMPLATES))
        path = path_of(next(filter(None, templates), None))
        if not topic or not path:
            return
        if self._component == "device_automation":  # one of a button's triggers, which share a topic
            yield Claim(topic, path.keys, said)
        elif path.unchanged:
            yield Claim(
                topic,
                path.keys or self._usual_keys(),
                said._replace(entity_id=entity_id, words=self._words()),
            )
        elif path.keys:
            # The template may swap on and off, and the class's words would then be the wrong way round.
            device_class = None if self._component in _ON_OR_OFF else self._class
            yield Claim(topic, path.keys, said._replace(unit=None, device_class=device_class))

    def _usual_keys(self) -> Keys:
        if self._component == "event":
            return ("event_type",)
        return ("state",) if self._component == "vacuum" or self._options.get("schema") == "json" else ()

    def _nature(self) -> Nature | None:
        category, path = self._options.get("entity_category"), path_of(self._text("value_template"))
        field = path.keys[-1] if path and path.keys else ""
        if self._component in _EVENTS:
            return "event"
        if category == "config":
            return "setting"
        if self._component in _SETTINGS:
            return "reading" if CONTROLS.fullmatch(field) and self._component == "number" else "setting"
        if self._options.get("state_class") in COUNTING_STATE_CLASSES:
            return "counter"
        # A choice is as often a setting as a mode, and a button's presses may be offered as a sensor.
        if (self._component == "select" and category is None) or field.startswith(("action", "click")):
            return None
        return nature_of(self._class, self._unit, diagnostic=category == "diagnostic")

    def _words(self) -> tuple[tuple[str, str], ...] | None:
        if self._component not in _ON_OR_OFF:
            return None
        words = (words_of(self._class) or {"on": "on", "off": "off"}).values()
        sent = (
            self._options.get(f"state_{state}", self._options.get(f"payload_{state}", state))
            for state in ("on", "off")
        )
        labels = (word_label(str(each)[:100]) for each in sent)
        return (
            tuple((label, word) for label, word in zip(labels, words, strict=True) if label != word) or None
        )

    def _full_name(self) -> str | None:
        """The device's name and then the entity's, as Home Assistant shows them."""
        device = short_text(self._device.get("name"))
        own = short_text(self._options.get("name", (self._class or "").replace("_", " ").capitalize()))
        if not (device and own):
            return device or own
        return own if own.lower().startswith(device.lower()) else f"{device} {own}"

    def _entity_id(self) -> str | None:
        wanted = (self._text("default_entity_id") or "").rpartition(".")[2] or self._text("object_id")
        named = "name" in self._options or self._class
        name = unicodedata.normalize("NFKD", short_text(wanted) or (named and self._title) or "")
        letters = "".join(each for each in name.lower() if not unicodedata.combining(each))
        # Home Assistant spells other alphabets by a table of its own, and a wrong id is worse than none.
        if not letters.isascii() or self._component == "device_automation":
            return None
        slug = "_".join(re.findall(r"[a-z0-9]+", letters))
        return f"{self._component}.{slug}" if slug else None

    def _signals(self) -> Iterator[tuple[str, OnlineSignal]]:
        listed = self._options.get("availability")
        single = {"topic": self._options.get("availability_topic")}
        single["value_template"] = self._options.get("availability_template")
        entries = listed if isinstance(listed, list) else [listed or single]
        if len(entries) > 1 and self._options.get("availability_mode") == "any":
            return
        for entry in entries[:_MAX_SIGNALS]:
            if not isinstance(entry, dict):
                continue
            topic, template = self._expanded(entry.get("topic")), entry.get("value_template")
            path = path_of(template if isinstance(template, str) else None)
            if topic and path and path.unchanged:
                # One level, so that no other path lies under it.
                presence = "#".join(["availability", *topic.split("/"), *path.keys])
                words = self._options | entry
                online = str(words.get("payload_available", "online"))[:100].lower()
                offline = str(words.get("payload_not_available", "offline"))[:100].lower()
                yield topic, OnlineSignal(presence, path.keys, online, offline)

    def _expires(self) -> float | None:
        seconds = str(self._options.get("expire_after"))
        return float(seconds) or None if re.fullmatch(r"[0-9]{1,9}(\.0)?", seconds) else None

    def _text(self, key: str) -> str | None:
        value = self._options.get(key)
        return value if isinstance(value, str) else None

    def _topic(self, key: str) -> str | None:
        return self._expanded(self._options.get(key))

    def _expanded(self, topic: Any) -> str | None:
        """A "~" at either end of a topic stands for the entity's base topic."""
        if not isinstance(topic, str):
            return None
        base = self._text("~") or "~"
        topic = base + topic[1:] if topic.startswith("~") else topic
        topic = topic[:-1] + base if topic.endswith("~") else topic
        return topic if len(topic) <= MAX_TOPIC and "#" not in topic else None
