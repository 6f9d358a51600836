"""Sends one message from every device that Zigbee2MQTT supports, and sees which properties become sensors.

A property is a *reading* if its converter says that it can only be read and gives it no category. Totals
of energy and text, lists and composites are not counted as readings. It is a *setting or diagnostic* if
it has either category, or if it can be set and is not a main control of a light, switch, cover, lock, fan
or thermostat. Button presses are filed as diagnostics, and count here as neither. A battery is no item, so
it does not count as kept.
"""

import json
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.kit import Figure
from gateway.config import Config
from gateway.ingest import Pipeline

PACKAGE = "zigbee2mqtt@2.14.1"  # it names one version of its converters
PUBLISHED, SETTABLE = 1, 2
MAIN_CONTROLS = {
    *("state", "brightness", "color_temp", "position", "tilt", "mode", "speed", "fan_mode", "preset"),
    *("system_mode", "occupied_heating_setpoint", "current_heating_setpoint", "occupied_cooling_setpoint"),
}
DEVICES_A_SITE = 20
Expose = dict[str, Any]


def published(folder: Path) -> list[dict[str, Any]]:
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", str(folder), PACKAGE]
    subprocess.run(install, check=True, capture_output=True)
    script = Path(__file__).with_name("zigbee2mqtt.js")
    printed = subprocess.run(["node", script, folder], check=True, capture_output=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def properties(exposes: list[Expose], grouped: bool = False) -> Iterator[tuple[Expose, str]]:
    for expose in exposes:
        if "property" not in expose:
            yield from properties(expose.get("features", []), grouped=True)
        elif expose["access"] & PUBLISHED:
            yield expose, kind_of(expose, grouped)


def kind_of(expose: Expose, grouped: bool) -> str:
    if expose["name"] == "action":
        return "other"
    if expose.get("category"):
        return "setting"
    if expose["access"] & SETTABLE:
        return "other" if grouped and expose["name"] in MAIN_CONTROLS else "setting"
    total = expose.get("unit", "").lower().endswith(("wh", "varh"))
    return "other" if total or expose["type"] in ("text", "list", "composite") else "reading"


def value_of(expose: Expose) -> Any:
    if expose["type"] == "composite":
        return {each["property"]: value_of(each) for each in expose["features"]}
    number = 3_000 if expose.get("unit") == "mV" else 21
    values = {"binary": expose.get("value_on"), "enum": (expose.get("values") or ["a"])[0], "numeric": number}
    return values.get(expose["type"], [1] if expose["type"] == "list" else "word")


def kept_properties(site: list[dict[str, Any]], described: str) -> Iterator[tuple[str, str, bool]]:
    """Each property's kind and name, and whether it was kept."""
    listed = {each["entry"]["friendly_name"]: each["entry"]["definition"]["exposes"] for each in site}
    fields = {device: list(properties(exposes)) for device, exposes in listed.items()}
    states = [
        (f"zigbee2mqtt/{device}", json.dumps({each["property"]: value_of(each) for each, _ in exposes}))
        for device, exposes in fields.items()
    ]
    descriptions = [message for each in site for message in each["discovery"]]
    descriptions.append(("zigbee2mqtt/bridge/devices", json.dumps([each["entry"] for each in site])))
    messages = {"never": states, "first": descriptions + states, "last": states + descriptions}[described]
    pipeline = Pipeline(Config())
    for topic, payload in messages:
        pipeline.receive(topic, payload.encode(), False, 0.0)
    sensors = pipeline.policy.registry.sensors.values()
    kept = {(each.origin.device, each.origin.field.partition(".")[0]) for each in sensors}
    for device, exposes in fields.items():
        yield from ((kind, each["name"], (device, each["property"]) in kept) for each, kind in exposes)


def kept_shares(devices: list[dict[str, Any]]) -> Iterable[Figure]:
    sites = [devices[at : at + DEVICES_A_SITE] for at in range(0, len(devices), DEVICES_A_SITE)]
    for described in ("first", "last", "never"):
        counts = Counter((kind, kept) for site in sites for kind, _, kept in kept_properties(site, described))
        kept = sum(count for (_, was_kept), count in counts.items() if was_kept)
        readings = counts["reading", True] + counts["reading", False]
        judged = described != "never"
        yield Figure(
            f"Settings and diagnostics among what is kept, descriptions sent {described}",
            100 * counts["setting", True] / kept,
            "%",
            at_most=5 if judged else None,
            note=f"{counts['setting', True]:,} of {kept:,} properties of {len(devices):,} devices",
        )
        yield Figure(
            f"Readings kept, descriptions sent {described}",
            100 * counts["reading", True] / readings,
            "%",
            at_least=95 if judged else None,
            note=f"{counts['reading', True]:,} of {readings:,}",
        )
