"""What a Homie device says of its properties: in a topic for each fact, or from version 5 in one message."""

from collections.abc import Iterator
from typing import Any

from gateway.ingest.discovery.catalogue import Claim, FieldDescription, short_text
from gateway.ingest.payloads import MAX_TOPIC


def homie_claims(topic: str, data: Any) -> Iterator[Claim]:
    """`topic` ends in `$description`, or in a fact such as `$unit`."""
    above, _, fact = topic.rpartition("/$")
    if fact != "description":
        yield from _claims(above, {fact: data})
        return
    for node, described in _maps_in(data, "nodes"):
        for name, facts in _maps_in(described, "properties"):
            yield from _claims(f"{above}/{node}/{name}", facts)


def _maps_in(data: Any, key: str) -> list[tuple[str, dict[str, Any]]]:
    inner = data.get(key) if isinstance(data, dict) else None
    return [pair for pair in inner.items() if isinstance(pair[1], dict)] if isinstance(inner, dict) else []


def _claims(topic: str, facts: dict[str, Any]) -> Iterator[Claim]:
    # A property that is not retained is momentary, as a doorbell is.
    momentary, unit = facts.get("retained") is False, short_text(facts.get("unit"))
    if (momentary or unit) and len(topic) <= MAX_TOPIC:
        yield Claim(topic, (), FieldDescription(nature="event" if momentary else None, unit=unit))
