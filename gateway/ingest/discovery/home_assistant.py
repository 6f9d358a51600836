"""What Home Assistant's MQTT discovery and statestream say of entities."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from gateway.config.service import ORIGIN
from gateway.core.readings import Nature
from gateway.core.states import ALARM_CLASSES, words_of
from gateway.core.text import object_id
from gateway.ingest.discovery.catalogue import (
    CONTROLS,
    Authority,
    Claim,
    FieldDescription,
    Keys,
    OnlineSignal,
    entity_subject,
)
from gateway.ingest.payloads import MAX_TOPIC
from gateway.sensors.fields import two_state_class
from gateway.sensors.home_assistant import COUNTING_STATE_CLASSES, nature_of_class
from gateway.sensors.problems import RejectedError, SkippedError
from gateway.sensors.values import MAX_TEXT, short_text, word_label

# Real templates are a line or two.
_LONGEST = 2_000
_KEY = r"""\.get\(\s*(?:'([^']*)'|"([^"]*)")[^()]*\)|\.(\w++)(?!\()|\[\s*(?:'([^']*)'|"([^"]*)"|(\d+))\s*\]"""
_STEP = re.compile(_KEY)
_PATH = re.compile(rf"\bvalue_json(?:{_KEY})+")
_OUTPUT = re.compile(r"\{\{(.*?)(?:\}\}|$)", re.DOTALL)
_KEEPS_THE_VALUE = r"float|int|round|default|d|string|trim|truncate|is_defined|lower|upper"
_UNCHANGED = re.compile(
    rf"\s*\{{\{{-?[\s(]*value[\s)]*(?:\|\s*(?:{_KEEPS_THE_VALUE})\b(?:\([^()]*\))?[\s)]*)*-?\}}\}}\s*"
)
_GUARD = re.compile(r"\{%-?\s*(?:if value is (?:defined|not none)|endif)\s*-?%\}|\bif value is defined[^}]*")

_EVENTS = ("event", "device_automation")
_SETTINGS = ("number", "text", "date", "time", "datetime", "button", "update", "infrared")
_ON_OR_OFF = ("binary_sensor", "switch", "light", "fan", "siren", "humidifier")
_STATE_TEMPLATES = ("state_value_template", "state_template", "value_template")
# Each detail's options for its topic and its template, its title, and the entity's attribute that shows it.
_DETAILS = (
    ("current_temperature_topic", "current_temperature_template", "temperature", "current_temperature"),
    ("temperature_state_topic", "temperature_state_template", "target temperature", "temperature"),
    ("current_humidity_topic", "current_humidity_template", "humidity", "current_humidity"),
    ("action_topic", "action_template", "activity", "hvac_action"),
    ("preset_mode_state_topic", "preset_mode_value_template", "preset", "preset_mode"),
    ("fan_mode_state_topic", "fan_mode_state_template", "fan mode", "fan_mode"),
    ("position_topic", "position_template", "position", "current_position"),
    ("tilt_status_topic", "tilt_status_template", "tilt", "current_tilt_position"),
    ("percentage_state_topic", "percentage_value_template", "speed", "percentage"),
    ("brightness_state_topic", "brightness_value_template", "brightness", "brightness"),
)
# Home Assistant's states for these components. An option such as `state_locked` says what the device sends.
_STATES = {
    "lock": ("locked", "unlocked", "locking", "unlocking", "jammed", "open", "opening"),
    **dict.fromkeys(("cover", "valve"), ("open", "closed", "opening", "closing", "stopped")),
}
_MAX_SIGNALS = 4

# Only the options that are read here.
_WRITTEN_OUT = {
    "act_t": "action_topic",
    "act_tpl": "action_template",
    "avty": "availability",
    "avty_mode": "availability_mode",
    "avty_t": "availability_topic",
    "avty_tpl": "availability_template",
    "bri_stat_t": "brightness_state_topic",
    "bri_val_tpl": "brightness_value_template",
    "cmps": "components",
    "curr_temp_t": "current_temperature_topic",
    "curr_temp_tpl": "current_temperature_template",
    "def_ent_id": "default_entity_id",
    "dev": "device",
    "dev_cla": "device_class",
    "ent_cat": "entity_category",
    "exp_aft": "expire_after",
    "fan_mode_stat_t": "fan_mode_state_topic",
    "fan_mode_stat_tpl": "fan_mode_state_template",
    "ids": "identifiers",
    "mode_stat_t": "mode_state_topic",
    "mode_stat_tpl": "mode_state_template",
    "o": "origin",
    "obj_id": "object_id",
    "p": "platform",
    "pct_stat_t": "percentage_state_topic",
    "pct_val_tpl": "percentage_value_template",
    "pl_avail": "payload_available",
    "pl_not_avail": "payload_not_available",
    "pl_off": "payload_off",
    "pl_on": "payload_on",
    "pos_t": "position_topic",
    "pos_tpl": "position_template",
    "pr_mode_stat_t": "preset_mode_state_topic",
    "pr_mode_val_tpl": "preset_mode_value_template",
    "sa": "suggested_area",
    "stat_cla": "state_class",
    "stat_clsd": "state_closed",
    "stat_closing": "state_closing",
    "stat_jam": "state_jammed",
    "stat_locked": "state_locked",
    "stat_locking": "state_locking",
    "stat_off": "state_off",
    "stat_on": "state_on",
    "stat_open": "state_open",
    "stat_opening": "state_opening",
    "stat_stopped": "state_stopped",
    "stat_t": "state_topic",
    "stat_tpl": "state_template",
    "stat_unlocked": "state_unlocked",
    "stat_unlocking": "state_unlocking",
    "stat_val_tpl": "state_value_template",
    "t": "topic",
    "temp_stat_t": "temperature_state_topic",
    "temp_stat_tpl": "temperature_state_template",
    "tilt_status_t": "tilt_status_topic",
    "tilt_status_tpl": "tilt_status_template",
    "uniq_id": "unique_id",
    "unit_of_meas": "unit_of_measurement",
    "val_tpl": "value_template",
}
# What the entities of a whole-device message take from it.
_INHERITED = (
    *("~", "origin", "state_topic", "payload_available", "payload_not_available"),
    *("availability", "availability_mode", "availability_topic", "availability_template"),
)
_DEVICE_FACTS = ("name", "suggested_area")
# Entities that wait for their device's name are kept whole, so there is a limit to them, and to devices.
_MAX_REMEMBERED = 5_000
_LARGEST_REMEMBERED = 4_096

Options = dict[str, Any]


class TemplatePath(NamedTuple):
    """Where a template finds its value."""

    keys: tuple[str, ...]  # none for the whole payload
    unchanged: bool  # the entity shows that value as it is, so its unit and words hold for the value too


def path_of(template: str | None) -> TemplatePath | None:
    """None if the template shows no single value of the payload."""
    if template is None:
        return TemplatePath((), unchanged=True)
    return _read(template) if len(template) <= _LONGEST else None


@lru_cache(maxsize=1024)  # a site's devices share most of their templates
def _read(template: str) -> TemplatePath | None:
    # Of several paths, those that are only tested are not the value.
    paths = _paths(" ".join(_OUTPUT.findall(template))) or _paths(template)
    paths -= {path[:end] for path in paths for end in range(len(path))}  # a test that a branch is there
    if len(paths) > 1 or (not paths and "value_json." in template):
        return None
    plain = _GUARD.sub("", _PATH.sub("value", template).replace("value_json", "value"))
    return TemplatePath(paths.pop() if paths else (), unchanged=_UNCHANGED.fullmatch(plain) is not None)


def _paths(text: str) -> set[tuple[str, ...]]:
    return {tuple("".join(step) for step in _STEP.findall(path[0])) for path in _PATH.finditer(text)}


def _without_accents(name: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))


class DiscoveredEntity:
    """An entity's options, with their abbreviations written out."""

    def __init__(self, component: str, options: dict[str, Any], device: dict[str, Any]) -> None:
        self._component, self._options, self._device = component, options, device
        self._class = short_text(options.get("device_class"))
        self._unit = short_text(options.get("unit_of_measurement"))
        self._title = self._full_name()

    def claims(self) -> Iterator[Claim]:
        entity_ids, origin = self._likely_ids(), self._options.get("origin")
        if isinstance(origin, dict) and origin.get("name") == ORIGIN:
            own = FieldDescription(Authority.OWN, "setting")
            subjects = (*map(entity_subject, entity_ids), self._topic("state_topic"))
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
        # For statestream, whose own attributes rank higher, since they show the owner's later changes.
        for entity_id in entity_ids:
            yield Claim(entity_subject(entity_id), (), said._replace(authority=Authority.DETAIL))
        said = said._replace(
            also=tuple(signal.path for _, signal in signals) or None, expires=self._expires()
        )
        yield from self._state_claims(said, entity_ids)
        yield from self._detail_claims(said, entity_ids)

    def _detail_claims(self, said: FieldDescription, entity_ids: tuple[str, ...]) -> Iterator[Claim]:
        said = said._replace(authority=Authority.DETAIL, unit=None, device_class=None)
        for topic_key, template_key, name, attribute in _DETAILS:
            topic, path = self._topic(topic_key), path_of(self._text(template_key))
            if attribute == "brightness" and self._options.get("schema") == "json":  # beside the state
                topic, path = self._topic("state_topic"), TemplatePath((attribute,), unchanged=True)
            if topic and path:
                title = self._title and f"{self._title} {name}"
                relayed_as = tuple(f"{each}.{attribute}" for each in self._with_unique_id(entity_ids))
                yield Claim(topic, path.keys, said._replace(title=title, relayed_as=relayed_as or None))

    def _state_claims(self, said: FieldDescription, entity_ids: tuple[str, ...]) -> Iterator[Claim]:
        topic = self._topic("state_topic") or self._topic("mode_state_topic") or self._topic("topic")
        templates = (self._text(key) for key in ("mode_state_template", *_STATE_TEMPLATES))
        path = path_of(next(filter(None, templates), None))
        if not topic or not path:
            return
        # Only the entity has an alarm's class and words, so it is no mere copy of a value that it converts.
        is_alarm = self._class in ALARM_CLASSES and not self._unit
        relayed_as = None if is_alarm else self._with_unique_id(entity_ids) or None
        if self._component == "device_automation":  # one of a button's triggers, which share a topic
            yield Claim(topic, path.keys, said)
        elif path.unchanged:
            unique_id = short_text(self._options.get("unique_id"))
            said = said._replace(likely_ids=entity_ids or None, unique_id=unique_id, words=self._words())
            yield Claim(topic, path.keys or self._usual_keys(), said)
        elif path.keys:
            # The template may swap on and off, and the class's words would then be the wrong way round.
            device_class = None if self._component in _ON_OR_OFF else self._class
            yield Claim(
                topic, path.keys, said._replace(unit=None, device_class=device_class, relayed_as=relayed_as)
            )
        elif relayed_as:
            yield Claim(topic, (), FieldDescription(Authority.DETAIL, relayed_as=relayed_as))

    def _with_unique_id(self, entity_ids: tuple[str, ...]) -> tuple[str, ...]:
        """The owner may change an entity's id, but not its unique id."""
        return tuple(filter(None, (*entity_ids, short_text(self._options.get("unique_id")))))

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
        if self._options.get("state_class") in COUNTING_STATE_CLASSES and category is None:
            return "counter"
        is_alarm = two_state_class(field or self._title or "") in ALARM_CLASSES
        if is_alarm and self._component == "binary_sensor":
            return "reading"
        # A choice is as often a setting as a mode, and a button's presses may be offered as a sensor.
        if (self._component == "select" and category is None) or field.startswith(("action", "click")):
            return None
        return nature_of_class(self._class, self._unit, diagnostic=category == "diagnostic")

    def _words(self) -> tuple[tuple[str, str], ...] | None:
        """The word for each label that the device sends, where they differ."""
        option = self._options.get
        if self._component in _ON_OR_OFF:
            words = words_of(self._class)
            sent = {
                words.get(each, each): option(f"state_{each}", option(f"payload_{each}", each))
                for each in ("on", "off")
            }
        else:
            sent = {
                each: option(f"state_{each}", each.upper() if self._component == "lock" else each)
                for each in _STATES.get(self._component, ())
            }
        labels = ((word_label(str(value)[:MAX_TEXT]), word) for word, value in sent.items())
        return tuple((label, word) for label, word in labels if label != word) or None

    def _full_name(self) -> str | None:
        """The device's name and then the entity's, as Home Assistant shows them."""
        device = short_text(self._device.get("name"))
        own = self._own_name()
        if not (device and own):
            return device or own
        return own if own.lower().startswith(device.lower()) else f"{device} {own}"

    def _own_name(self) -> str | None:
        return short_text(self._options.get("name", (self._class or "").replace("_", " ").capitalize()))

    def _likely_ids(self) -> tuple[str, ...]:
        """The entity's id under each version of Home Assistant, which keeps the one that it first chose.

        Older versions follow `object_id` and leave out a repeated device name. Newer ones put the area first.
        """
        names = [(self._text("default_entity_id") or "").rpartition(".")[2]]
        if not names[0]:
            is_named = "name" in self._options or self._class
            if not (is_named or self._text("object_id")):
                return ()
            own = self._own_name() if is_named else f"MQTT {self._component}"
            parts = (self._device.get("suggested_area"), self._device.get("name"), own)
            names = [
                self._text("object_id") or self._title or "",
                " ".join(filter(None, map(short_text, parts))),
            ]
        plain = [_without_accents(name[: 3 * MAX_TEXT]) for name in names]
        # Home Assistant spells other alphabets by a table of its own, and a wrong id is worse than none.
        if self._component == "device_automation" or not all(
            name.isascii() and object_id(name) for name in plain
        ):
            return ()
        return tuple(dict.fromkeys(f"{self._component}.{object_id(name)}" for name in plain))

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
                online = str(words.get("payload_available", "online"))[:MAX_TEXT].lower()
                offline = str(words.get("payload_not_available", "offline"))[:MAX_TEXT].lower()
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


class EntityConfigs:
    """Reads discovery messages. A device may give its name and room in only one of its entities' messages."""

    def __init__(self) -> None:
        self._devices: dict[str, Options] = {}  # by identifier
        self._unnamed: dict[str, tuple[str, str, Options]] = {}  # by topic: identifier, component, options
        self._waiting: dict[str, set[str]] = {}  # those topics, by identifier

    def read(self, topic: str, component: str, data: Any, size: int) -> dict[str, list[Claim]]:
        """The claims of this topic, and of the others that it completes."""
        self.forget(topic)
        if not isinstance(data, dict):
            raise SkippedError("not a discovery message")
        options = _written_out(data)
        device = _written_out(options.get("device"))
        identifier = _identifier(device)
        facts = {key: text for key in _DEVICE_FACTS if (text := short_text(device.get(key)))}
        known = self._devices.get(identifier, {})
        claims = {topic: _claims(component, options, known | facts)}
        if identifier and known | facts != known and (known or len(self._devices) < _MAX_REMEMBERED):
            self._devices[identifier] = known | facts
            for other in self._waiting.get(identifier, ()):
                claims[other] = _claims(*self._unnamed[other][1:], known | facts)
        has_room = size <= _LARGEST_REMEMBERED and len(self._unnamed) < _MAX_REMEMBERED
        if identifier and "name" not in facts and has_room:
            self._unnamed[topic] = identifier, component, options
            self._waiting.setdefault(identifier, set()).add(topic)
        return claims

    def forget(self, topic: str) -> None:
        if topic in self._unnamed:
            identifier = self._unnamed.pop(topic)[0]
            self._waiting[identifier].remove(topic)
            if not self._waiting[identifier]:
                del self._waiting[identifier]


def _claims(component: str, options: Options, device: Options) -> list[Claim]:
    if component != "device":
        return list(DiscoveredEntity(component, options, device).claims())
    components = options.get("components")
    if not isinstance(components, dict):
        raise RejectedError("a device's discovery message with no components")
    shared = {key: options[key] for key in _INHERITED if key in options}
    # A component that gives only its platform is being removed.
    entities = (shared | own for own in map(_written_out, components.values()) if len(own) > 1)
    return [
        claim
        for entity in entities
        for claim in DiscoveredEntity(short_text(entity.get("platform")) or "", entity, device).claims()
    ]


def _written_out(options: Any) -> Options:
    written = _renamed(options)
    if listed := written.get("availability"):
        written["availability"] = list(map(_renamed, listed if isinstance(listed, list) else [listed]))
    return written


def _renamed(options: Any) -> Options:
    return (
        {_WRITTEN_OUT.get(key) or key: options[key] for key in options} if isinstance(options, dict) else {}
    )


def _identifier(device: Options) -> str:
    given = device.get("identifiers")
    return short_text(given[0] if isinstance(given, list) and given else given) or ""


def attribute_description(attribute: str, value: Any) -> FieldDescription | None:
    text = short_text(value)
    if text is None:
        return None
    if attribute == "origin":
        return FieldDescription(Authority.OWN, "setting") if text == ORIGIN else None
    if attribute == "mode":
        return FieldDescription(secret=True) if text == "password" else None
    if attribute == "state_class":
        return FieldDescription(nature="counter") if text in COUNTING_STATE_CLASSES else None
    if attribute == "device_class":
        # Statestream does not say whether an entity is diagnostic, so a class alone makes no reading.
        nature = nature_of_class(text, None, diagnostic=False)
        return FieldDescription(nature=None if nature == "reading" else nature, device_class=text)
    return FieldDescription(title=text) if attribute == "friendly_name" else FieldDescription(unit=text)
