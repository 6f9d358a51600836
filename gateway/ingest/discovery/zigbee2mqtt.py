"""Zigbee2MQTT's `bridge/devices`, which lists each device's address and name, and what it exposes."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from gateway.core.readings import Nature
from gateway.ingest.discovery.catalogue import CONTROLS, Authority, Claim, FieldDescription, Keys
from gateway.ingest.payloads import MAX_DEPTH, MAX_TOPIC
from gateway.sensors.fields import Origin
from gateway.sensors.home_assistant import nature_of_class
from gateway.sensors.policy import SensorPolicy
from gateway.sensors.problems import RejectedError
from gateway.sensors.values import short_text

_NO_LIST = "not a list of devices"
# The bits of an expose's `access`.
_PUBLISHED, _SETTABLE = 1, 2
_FAN_CONTROLS = ("mode", "speed")
_BATTERIES = re.compile(r"battery(_low|_state)?")
# Many converters give no category. These are read-only, but are about the device itself.
_DIAGNOSTICS = re.compile(
    r"uptime|linkquality|rssi|device_temperature|action_(transaction|group)|schedule.*|abs_m(in|ax)_.*"
    r"|.*(_id|version|serial_number)|(rejoin|reboot|outage)_count|reported_packages"
)
_COUNTING_UNITS = ("kWh", "Wh", "MWh", "kVArh", "kvarh", "varh", "m³")
_CLASSES = {
    **{name: name for name in ("temperature", "humidity", "illuminance", "pressure", "battery", "tamper")},
    **{name: name for name in ("power", "voltage", "current", "occupancy", "smoke", "gas", "vibration")},
    "local_temperature": "temperature",
    "co2": "carbon_dioxide",
    "carbon_monoxide": "carbon_monoxide",
    "contact": "door",
    "presence": "occupancy",
    "water_leak": "moisture",
    "soil_moisture": "moisture",
    "energy": "energy",
    "battery_low": "battery",
}


def exposes_by_device(devices: Any) -> dict[str, bytes]:
    """As JSON again, which is small to keep and quick to compare with the next list."""
    if not isinstance(devices, list):
        raise RejectedError(_NO_LIST)
    named = ((device.get("friendly_name"), device.get("definition")) for device in _maps(devices))
    try:
        return {
            name: orjson.dumps(definition.get("exposes"))
            for name, definition in named
            if isinstance(name, str) and len(name) <= MAX_TOPIC and isinstance(definition, dict)
        }
    except orjson.JSONEncodeError:
        raise RejectedError(_NO_LIST) from None


def names_by_address(devices: Any) -> dict[str, str]:
    named = ((device.get("ieee_address"), device.get("friendly_name")) for device in _maps(devices))
    return {
        address: name
        for address, name in named
        if isinstance(address, str) and isinstance(name, str) and max(len(address), len(name)) <= MAX_TOPIC
    }


def follow_devices(policy: SensorPolicy, base: str, names: dict[str, str], now: float) -> list[str]:
    """Rename and end sensors as their devices were since the last list. Return the topics that they left.

    The last list is stored, so a change that was made while the gateway was stopped is followed too.
    """
    before: dict[str, str] = policy.kept.get(f"devices:{base}", {})
    if names == before:
        return []
    policy.keep(f"devices:{base}", names)
    in_use = set(names.values())
    # A new device that takes the name of a removed one goes on with its sensors.
    removed = [name for address, name in before.items() if address not in names and name not in in_use]
    renamed = {address: name for address, name in before.items() if names.get(address, name) != name}
    for name in removed:
        for origin in _origins_of(policy, base, name):
            policy.end(origin, now)
    vacated = list(renamed.values())
    if not {names[address] for address in renamed}.isdisjoint(vacated):  # as when two swap names
        for address, name in renamed.items():
            _rename(policy, base, name, address, now)
        renamed = {address: address for address in renamed}
    for address, name in renamed.items():
        _rename(policy, base, name, names[address], now)
    left = [f"{base}/{name}" for name in (*removed, *vacated)]
    for topic in left:
        policy.site.presence.say(topic, None, now, False)
    return left


def _origins_of(policy: SensorPolicy, base: str, name: str) -> list[Origin]:
    path = f"{base}/{name}"
    return [sensor.origin for sensor in policy.registry.under(path) if sensor.origin.presence == path]


def _rename(policy: SensorPolicy, base: str, old: str, new: str, now: float) -> None:
    for origin in _origins_of(policy, base, old):
        moved = origin._replace(
            device=origin.device.removesuffix(old) + new,
            presence=f"{base}/{new}",
            path=f"{base}/{new}{origin.path.removeprefix(origin.presence)}",
            title=origin.title and origin.title.replace(old, new, 1),
            also=(),  # discovery names the new availability topic
        )
        policy.rename(origin, moved, now)


def device_claims(topic: str, name: str, exposes: bytes) -> Iterator[Claim]:
    for keys, expose, nature in _fields(orjson.loads(exposes), (), "", 0):
        yield Claim(topic, keys, _description(name, expose, nature))


def _maps(listed: Any) -> list[dict[str, Any]]:
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _fields(
    exposes: Any, keys: Keys, group: Any, depth: int
) -> Iterator[tuple[Keys, dict[str, Any], Nature | None]]:
    """A light or a thermostat only groups its features. A composite's are nested in the payload."""
    for expose in _maps(exposes) if depth < MAX_DEPTH else ():
        field = short_text(expose.get("property"))
        nature = _nature(expose, group) if field else None
        own_keys = (*keys, field) if field else keys
        if field:
            yield own_keys, expose, nature
        if "features" in expose and nature != "setting":
            yield from _fields(expose["features"], own_keys, expose.get("type"), depth + 1)


def _nature(expose: dict[str, Any], group: Any) -> Nature | None:
    name, access, category = str(expose.get("name")), expose.get("access"), expose.get("category")
    unit = short_text(expose.get("unit"))
    if name == "action":
        return "event"
    if _BATTERIES.fullmatch(name):
        return "battery"
    if not isinstance(access, int):
        return None
    if category == "config" or not access & _PUBLISHED or _DIAGNOSTICS.fullmatch(name):
        return "setting"
    if access & _SETTABLE:
        control = CONTROLS.fullmatch(name) or (group == "fan" and name in _FAN_CONTROLS)
        # Some options are offered as a switch whose state has another name, such as window_detection.
        return "reading" if control and name in expose["property"] else "setting"
    if name.startswith("action_") and category is None:  # such as who opened a lock
        return "event"
    if unit in _COUNTING_UNITS:
        return "counter"
    return nature_of_class(
        _CLASSES.get(name), unit, diagnostic=category == "diagnostic" or (name, unit) == ("voltage", "mV")
    )


def _description(device: str, expose: dict[str, Any], nature: Nature | None) -> FieldDescription:
    if nature == "setting":
        return FieldDescription(Authority.DEVICE_LIST, nature, listed=True)
    name, field = str(expose.get("name")), expose["property"]
    title = short_text(device if field == "state" else f"{device} {field.replace('_', ' ')}")
    # A class's words are for true and false, so they would be wrong for a list of states.
    device_class = None if expose.get("type") == "enum" else _CLASSES.get(name)
    return FieldDescription(
        Authority.DEVICE_LIST, nature, short_text(expose.get("unit")), device_class, title, listed=True
    )
