"""Finds each topic's route, from the sources, their profiles and what devices say about themselves."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from paho.mqtt.matcher import MQTTMatcher

from gateway.config import Config
from gateway.config.ingest import TopicSource
from gateway.config.service import ORIGIN
from gateway.core.errors import GatewayError
from gateway.ingest import routes
from gateway.ingest.discovery.catalogue import DescriptionCatalogue, Keys, entity_subject
from gateway.ingest.discovery.reader import DescribingRoute, DescriptionReader
from gateway.ingest.fields import FieldOffers, TopicMemories
from gateway.ingest.formats import DECODERS
from gateway.ingest.payloads import MAX_TOPIC, decode
from gateway.ingest.profile import Profile, TopicLayout, TopicMatch, fill, layouts_for, lookup
from gateway.ingest.readings import ReadingRoute
from gateway.ingest.routes import Route, Skip
from gateway.ingest.sparkplug import SparkplugNodes
from gateway.sensors.home_assistant import holds_readings
from gateway.sensors.items import item_maker
from gateway.sensors.policy import SensorPolicy
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError

_MARKED = re.compile(rb'\{\s*"origin"\s*:\s*"%s"' % ORIGIN.encode())
_ENTITIES = ("sensor_health", "alerts", "latest_alert", "verdict")

# Topics under this are read like the originals, as devices of their own.
REPLAY_PREFIX = "replay/"
_SHARED_SUBSCRIPTION = re.compile(r"^\$share/[^/]+/")
_OWN = "the gateway's own topic"


def is_from_a_gateway(payload: bytes) -> bool:
    return _MARKED.match(payload) is not None


def own_entity_ids(config: Config) -> frozenset[str]:
    """For a gateway that hears statestream but not discovery, which would tell it the same."""
    publish = config.publish
    names = (*_ENTITIES, *(watch.name for watch in config.watches)) if publish.home_assistant else ()
    objects = (publish.object_id(name) for name in names)
    return frozenset(f"{domain}.{each}" for each in objects for domain in ("binary_sensor", "sensor"))


class Router:
    """Works out a route once for each topic."""

    def __init__(self, config: Config, policy: SensorPolicy) -> None:
        if config.transactions.mode != "message" and any(each.profile == "items" for each in config.sources):
            raise GatewayError(
                "bad_input", 'sources: the profile "items" needs transactions.mode = "message".'
            )
        self._policy, self._sources = policy, config.sources
        self._own_prefix, self._own_entities = f"{config.publish.prefix}/", own_entity_ids(config)
        self._reads_home_assistant = bool(config.home_assistant.url)
        self._item_list = routes.ItemList(item_maker(policy.namer))
        self._layouts = [None if each.profile == "items" else layouts_for(each) for each in config.sources]
        self._filters = MQTTMatcher()  # type: ignore[no-untyped-call]
        for position, source in reversed(list(enumerate(config.sources))):
            self._filters[_SHARED_SUBSCRIPTION.sub("", source.topic)] = position
        self._memories, self._sparkplug = TopicMemories(), SparkplugNodes(policy)
        self._catalogue = DescriptionCatalogue()
        self._descriptions = DescriptionReader(self._catalogue, self._memories, policy)

    def find(self, topic: str, payload: bytes) -> Route:
        """Where two profiles use the same topics, the first payload decides."""
        if len(topic) > MAX_TOPIC:
            raise RejectedError(f"a topic longer than {MAX_TOPIC} characters")
        if f"{topic}/".startswith(self._own_prefix):
            return Skip(_OWN)
        position = min(self._filters.iter_match(topic), default=None)  # type: ignore[no-untyped-call]
        if position is None:
            return Skip("outside every source")
        layouts = self._layouts[position]
        if layouts is None:
            return self._item_list
        original = topic.removeprefix(REPLAY_PREFIX)
        prefix = topic.removesuffix(original)
        matches = (
            TopicMatch(
                topic, _replayed(layout, profile) if prefix else layout, profile, found.groupdict(), prefix
            )
            for pattern, layout, profile in layouts
            if (found := pattern.fullmatch(original))
            and _is_sensor(layout, found.groupdict())
            and _has_shape(layout, payload)
        )
        route = self._first(matches, self._sources[position], payload)
        if signals := self._catalogue.signals(topic):
            return routes.SignalledAvailability(
                self._policy.site.presence, prefix, signals, self._memories[topic], route
            )
        return route

    def take_requests(self) -> list[tuple[str, bytes]]:
        """The topics and payloads that should be published to devices."""
        requests, self._sparkplug.requests = self._sparkplug.requests, []
        return requests

    def _first(self, matches: Iterator[TopicMatch], source: TopicSource, payload: bytes) -> Route:
        match = next(matches, None)
        if match is None:
            return Skip("no profile reads it")
        topic, layout, presence = match.topic, match.layout, self._policy.site.presence
        is_statestream = layout.entity or layout.carries in ("status", "attribute")
        if is_statestream and self._reads_home_assistant and not match.prefix:
            return Skip("Home Assistant is read directly")
        if layout.carries == "status" and match.prefix:
            return Skip("a replay of Home Assistant's status")
        if layout.carries == "status":
            return routes.HomeAssistantStatus(self._policy)
        if layout.carries not in ("readings", "sparkplug"):
            return DescribingRoute(match, self._descriptions, self._revise)
        if is_from_a_gateway(payload):
            return Skip("another gateway's topic")
        if layout.offline:
            return routes.Availability(
                presence, match, self._memories[topic], self._first(matches, source, payload)
            )
        # Discovery outranks a profile that only guesses from the topic's name.
        if layout.skip and not (match.profile.guesses and self._catalogue.has_readings(topic)):
            return Skip(layout.skip, self._memories[topic] if match.profile.guesses else None)
        if layout.skip:
            match = match._replace(groups={"device": topic.removeprefix(match.prefix)})
        if layout.shared and not payload:  # it has no shape to decide by, so the route waits for the next
            raise SkippedError("empty payload")
        if layout.entity:
            entity_id = fill(layout.device, match.groups).removeprefix(match.prefix)
            if entity_id in self._own_entities:
                return Skip(_OWN)
            self._memories.link(match.prefix + entity_subject(entity_id), topic)
        memory = self._memories[topic]
        memory.offers = FieldOffers(self._policy, self._catalogue, match, memory.offers)
        readings = ReadingRoute(self._policy, match, memory, memory.offers)
        if layout.carries == "sparkplug":
            return routes.SparkplugRoute(
                match, self._sparkplug, presence, readings, source.rebirth and not match.prefix
            )
        return readings

    def _revise(self, subject: str, changed: set[Keys], now: float) -> None:
        """Something new has been said of a topic or an entity that may have been heard already."""
        self._policy.forget_routes()
        for topic in self._memories.topics_of(subject):
            self._read_again(topic, changed, now)

    def _read_again(self, topic: str, changed: set[Keys], now: float) -> None:
        memory = self._memories[topic]
        with suppress(DroppedError):
            settled = memory.offers and memory.offers.offer_again(changed, now)
            if memory.payload and (not settled or self._catalogue.signals(topic)):
                route = self.find(topic, memory.payload)
                if isinstance(route, routes.Revisitable):
                    route.revisit(now)


def _replayed(layout: TopicLayout, profile: Profile) -> TopicLayout:
    presence = layout.presence or profile.presence
    return layout.model_copy(
        update={"device": REPLAY_PREFIX + layout.device, "presence": REPLAY_PREFIX + presence}
    )


def _is_sensor(layout: TopicLayout, groups: dict[str, Any]) -> bool:
    return not layout.entity or holds_readings(fill(layout.device, groups), groups.get("attribute", ""))


def _has_shape(layout: TopicLayout, payload: bytes) -> bool:
    if not layout.needs:
        return DECODERS[layout.decoder].recognises(payload)
    # Looking for the key first spares nearly every topic a decoding here.
    keys = [key for key in layout.needs if f'"{key.rpartition(".")[2]}"'.encode() in payload]
    if not keys or payload.lstrip()[:1] not in (b"{", b"["):
        return False
    data = decode(payload)
    if layout.decoder == "senml":
        data = data[0] if isinstance(data, list) and data else None
    return any(lookup(data, key) is not None for key in keys)
