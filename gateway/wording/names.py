"""What a sentence calls a sensor. Replies keep the exact names in their other keys."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.core.readings import SensorInfo

# Home Assistant's domains, and the noun that each adds to a name. The empty ones say nothing to an owner.
_PLAIN_DOMAINS = (
    "sensor",
    "binary_sensor",
    "input_boolean",
    "input_number",
    "input_select",
    "device_tracker",
)
_DOMAIN_NOUNS = {
    **dict.fromkeys((*_PLAIN_DOMAINS, "number", "select", "event", "person", "switch", "cover"), ""),
    **{domain: domain for domain in ("light", "fan", "lock", "valve", "vacuum", "humidifier", "weather")},
    "climate": "thermostat",
    "media_player": "player",
    "water_heater": "heater",
}
_PEOPLE = ("person", "device_tracker")
# Fields that only say that a device has a value.
_EMPTY_FIELDS = {"state", "value", "contact"}
# What a meter measures. Without these words, its name is that of the appliance.
_METERED = {
    "power",
    "watts",
    "current",
    "flow",
    "energy",
    "consumption",
    "active",
    "electric",
    "plug",
    "rate",
}
# A binary sensor whose name ends in none of these is called "the ... sensor".
_NOUNS = {"door", "window", "sensor", "detector", "alarm", "button", "switch", "light", "lamp", "pump", "fan"}
_OPENINGS = ("door", "window", "garage_door", "opening")

_BRACKETED = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")
_SEPARATORS = re.compile(r"[\s_/]+|(?<!\d)\.|\.(?!\d)")
_NUMBERED_WORD = re.compile(r"(?<=[a-z]{3})(?=\d+$)")


def name_of(sensor: "SensorInfo", *, appliance: bool = False) -> str:
    """Its title, or else its name as words: "hall light". With `appliance`, "kettle" for its plug's power."""
    words = sensor.title.split() if sensor.title else _words(sensor)
    while appliance and len(words) > 1 and words[-1].lower() in _METERED:
        words.pop()
    return " ".join(words) or sensor.name


def the(sensor: "SensorInfo", *, appliance: bool = False) -> str:
    """The same, ready for the middle of a sentence: "the hall light", but "room 1 temperature" and "Anna"."""
    name = name_of(sensor, appliance=appliance)
    if sensor.title:
        return name
    if _domain(sensor) in _PEOPLE:
        return name.title()
    is_label = any(character.isdecimal() for character in name.replace("co2", "").replace("CO2", ""))
    return name if is_label or name.startswith("the ") or not name[:1].islower() else f"the {name}"


def capitalised(text: str) -> str:
    """For the start of a sentence. A word such as "pH" is left as it is."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def as_words(name: str) -> str:
    """A room's or a device's name: "living room" for `living_room`."""
    return " ".join(_NUMBERED_WORD.sub(" ", word) for word in _SEPARATORS.split(name) if word)


def _domain(sensor: "SensorInfo") -> str:
    """`light.power` may be anyone's name, so it has a domain only if Home Assistant gave it."""
    domain, dot, _ = sensor.name.partition(".")
    given = domain in _DOMAIN_NOUNS and (sensor.entity_id or "").startswith(f"{domain}.")
    return domain if dot and (given or domain in _PLAIN_DOMAINS) else ""


def _words(sensor: "SensorInfo") -> list[str]:
    name, domain = sensor.name, _domain(sensor)
    if (bracketed := _BRACKETED.search(name)) and (sensor.unit or " " in bracketed[0]):
        name = name[: bracketed.start()]
    if name.isdecimal():
        return ["sensor", name]
    entity, _, attribute = name.removeprefix(f"{domain}.").partition(".") if domain else (name, "", "")
    words = as_words(entity).split()
    if len(words) > 1 and words[-1].lower() in _EMPTY_FIELDS and not words[-2].isdecimal():
        words.pop()
    noun = _DOMAIN_NOUNS.get(domain, "")
    if domain == "binary_sensor" and _NOUNS.isdisjoint(words) and sensor.device_class not in _OPENINGS:
        noun = "sensor"
    if noun and not any(word.startswith(noun) or word == "lamp" for word in words):
        # A light that is only numbered reads as "light c9".
        words.insert(0 if len(words) == 1 and not words[0].isalpha() else len(words), noun)
    words += as_words(attribute).split()
    return [word for at, word in enumerate(words) if word.isdecimal() or word not in words[:at]]
