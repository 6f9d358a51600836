"""The attributes that Home Assistant's statestream publishes beside an entity's state."""

from typing import Any

from gateway.config.watches import ORIGIN
from gateway.ingest.discovery.catalogue import Authority, FieldDescription, short_text
from gateway.ingest.discovery.classes import COUNTING_STATE_CLASSES, nature_of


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
        nature = nature_of(text, None, diagnostic=False)
        return FieldDescription(nature=None if nature == "reading" else nature, device_class=text)
    return FieldDescription(title=text) if attribute == "friendly_name" else FieldDescription(unit=text)
