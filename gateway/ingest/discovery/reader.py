"""Reads the messages that describe other topics into the catalogue."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from gateway.ingest.discovery import zigbee2mqtt
from gateway.ingest.discovery.catalogue import (
    Claim,
    DescriptionCatalogue,
    FieldDescription,
    Keys,
    entity_subject,
)
from gateway.ingest.discovery.home_assistant import EntityConfigs, attribute_description
from gateway.ingest.fields import TopicMemories
from gateway.ingest.payloads import MAX_DEVICE_LIST, MAX_TOPIC, decode
from gateway.ingest.profile import TopicMatch
from gateway.sensors.policy import SensorPolicy
from gateway.sensors.presence import nested_in
from gateway.sensors.problems import OTHER_TOPICS, RejectedError, SkippedError
from gateway.sensors.values import short_text

# Over all bridges. A Zigbee network rarely has more than 200 devices.
_MAX_LISTED_DEVICES = 10_000
_MAX_LISTED_BYTES = 2 * MAX_DEVICE_LIST

# Room for about 10,000 entities that have not reported yet, as at a first start.
_LEAST_CLAIMS = 40_000
_FORGOTTEN = "a description of no sensor, forgotten to make room"

Changes = dict[str, set[Keys]]  # the fields of which something new is said, by subject


def homie_claims(topic: str, data: Any) -> Iterator[Claim]:
    """`topic` ends in `$description`, or in a fact such as `$unit`."""
    above, _, fact = topic.rpartition("/$")
    if fact != "description":
        yield from _property_claims(above, {fact: data})
        return
    for node, described in _maps_in(data, "nodes"):
        for name, facts in _maps_in(described, "properties"):
            yield from _property_claims(f"{above}/{node}/{name}", facts)


def _maps_in(data: Any, key: str) -> list[tuple[str, dict[str, Any]]]:
    inner = data.get(key) if isinstance(data, dict) else None
    return [pair for pair in inner.items() if isinstance(pair[1], dict)] if isinstance(inner, dict) else []


def _property_claims(topic: str, facts: dict[str, Any]) -> Iterator[Claim]:
    # A property that is not retained is momentary, as a doorbell is.
    momentary, unit = facts.get("retained") is False, short_text(facts.get("unit"))
    if (momentary or unit) and len(topic) <= MAX_TOPIC:
        yield Claim(topic, (), FieldDescription(nature="event" if momentary else None, unit=unit))


class DescriptionReader:
    """An empty message withdraws what its topic said. `heard` holds the topics that have sent something."""

    def __init__(self, catalogue: DescriptionCatalogue, heard: TopicMemories, policy: SensorPolicy) -> None:
        self._catalogue, self._heard, self._policy = catalogue, heard, policy
        self._configs = EntityConfigs()
        self._most_claims = max(_LEAST_CLAIMS, policy.most_fields)
        self._device_lists: dict[str, dict[str, bytes]] = {}  # by topic: each device's exposes

    def read(self, match: TopicMatch, payload: bytes, now: float) -> Iterator[Changes]:
        if match.layout.carries == "device_list":
            yield from self._read_device_list(match, payload, now)
            return
        for source, claims in self._claims(match, payload).items():
            # A replay's descriptions are of the replay's topics.
            moved = (claim._replace(subject=match.prefix + claim.subject) for claim in claims)
            yield self._catalogue.replace(source, moved if match.prefix else claims)
        if forgotten := self._catalogue.shrink(self._most_claims, self._subjects_in_use):
            self._policy.site.problems.note(OTHER_TOPICS, "skipped", _FORGOTTEN, forgotten)

    def _subjects_in_use(self) -> set[str]:
        origins = [sensor.origin for sensor in self._policy.registry]
        topics = {topic for origin in origins for topic in nested_in(origin.path)}
        return topics | {entity_subject(origin.entity_id) for origin in origins if origin.entity_id}

    def _claims(self, match: TopicMatch, payload: bytes) -> dict[str, Iterable[Claim]]:
        topic, carries, groups = match.topic, match.layout.carries, match.groups
        if not payload:
            self._configs.forget(topic)
            return {topic: []}
        data = decode(payload)
        if carries == "discovery":
            return dict(self._configs.read(topic, groups["component"], data, len(payload)))
        if carries == "homie":
            return {topic: homie_claims(topic.removeprefix(match.prefix), data)}
        description = attribute_description(groups["attribute"], data)
        subject = entity_subject(f"{groups['domain']}.{groups['entity']}")
        return {topic: [Claim(subject, (), description)] if description else []}

    def _read_device_list(self, match: TopicMatch, payload: bytes, now: float) -> Iterator[Changes]:
        """Reading a whole list at once would hold up the daemon, so a device waits until it is heard."""
        devices = decode(payload, MAX_DEVICE_LIST) if payload else []
        listed, base = zigbee2mqtt.exposes_by_device(devices), match.prefix + match.groups["base"]
        before = self._replace_list(match.topic, listed)
        # A real list has the coordinator at least, so an empty one says nothing of which devices are gone.
        if 0 < len(names := zigbee2mqtt.names_by_address(devices)) <= _MAX_LISTED_DEVICES:
            for topic in zigbee2mqtt.follow_devices(self._policy, base, names, now):
                self._heard.forget_under(topic)
        for name in [*listed, *(before.keys() - listed.keys())]:
            exposes, subject = listed.get(name), f"{base}/{name}"
            if exposes == before.get(name):
                continue
            source = f"{match.topic}#{name}"
            if exposes and subject not in self._heard:
                self._catalogue.defer(
                    source, subject, partial(zigbee2mqtt.device_claims, subject, name, exposes)
                )
                yield {subject: set()}
            else:
                self._catalogue.cancel_deferred(source, subject)
                yield self._catalogue.replace(
                    source, zigbee2mqtt.device_claims(subject, name, exposes) if exposes else []
                )

    def _replace_list(self, topic: str, listed: dict[str, bytes]) -> dict[str, bytes]:
        lists = self._device_lists | {topic: listed}
        sizes = [len(exposes) for each in lists.values() for exposes in each.values()]
        if len(sizes) > _MAX_LISTED_DEVICES or sum(sizes) > _MAX_LISTED_BYTES:
            raise RejectedError(
                f"lists of more than {_MAX_LISTED_DEVICES:,} devices or {_MAX_LISTED_BYTES >> 20} MiB in all"
            )
        before = self._device_lists.get(topic, {})
        self._device_lists = {topic: each for topic, each in lists.items() if each}
        return before


class DescribingRoute:
    """The route of a topic that describes others. `on_change` hears of each subject that it says more of."""

    def __init__(
        self, match: TopicMatch, reader: DescriptionReader, on_change: Callable[[str, set[Keys], float], None]
    ) -> None:
        self._match, self._reader, self._on_change = match, reader, on_change
        self._last: int | None = None

    def follow(self, payload: bytes, retained: bool, now: float) -> None:
        # Statestream repeats every attribute with each state, and a bridge its list with each small change.
        if hash(payload) == self._last:
            raise SkippedError("a description that is known already")
        for changes in self._reader.read(self._match, payload, now):
            for subject in sorted(changes):
                self._on_change(subject, changes[subject], now)
        self._last = hash(payload)
