"""Finds each topic's route, from the sources and their profiles."""

import re
from collections.abc import Iterator

from gateway.config import Config
from gateway.core.errors import GatewayError
from gateway.ingest.payloads import decode
from gateway.ingest.profile import Layout, Match, Profile, layouts_for, lookup
from gateway.ingest.readings import MAX_SENSOR_NAME, Readings
from gateway.ingest.ready_made import ReadyMade
from gateway.ingest.routes import Availability, ItemList, Route, Skip
from gateway.sensors.problems import RejectedError
from gateway.sensors.registry import Shared

# Topics under this are read like the originals, as devices of their own.
REPLAY_PREFIX = "replay/"


def _filter_pattern(topic_filter: str) -> re.Pattern[str]:
    topic_filter = re.sub(r"^\$share/[^/]+/", "", topic_filter)
    pattern = re.escape(topic_filter).replace(r"\+", "[^/]*").replace(r"/\#", "(/.*)?").replace(r"\#", ".*")
    return re.compile(pattern, re.DOTALL)


class Router:
    def __init__(self, config: Config, shared: Shared) -> None:
        if config.transactions.mode != "message" and any(each.profile == "items" for each in config.sources):
            raise GatewayError(
                "bad_input", 'sources: the profile "items" needs transactions.mode = "message".'
            )
        self._shared = shared
        self._own = _filter_pattern(f"{config.publish.prefix}/#")
        self._item_list = ItemList(ReadyMade(shared.namer))
        self._sources = [
            (_filter_pattern(source.topic), None if source.profile == "items" else layouts_for(source))
            for source in config.sources
        ]

    def find(self, topic: str, payload: bytes) -> Route:
        """Where two profiles use the same topics, the first payload decides."""
        if len(topic) > MAX_SENSOR_NAME:
            raise RejectedError(f"a topic longer than {MAX_SENSOR_NAME} characters")
        if self._own.fullmatch(topic):
            return Skip("the gateway's own topic")
        for topic_filter, layouts in self._sources:
            if not topic_filter.fullmatch(topic):
                continue
            if layouts is None:
                return self._item_list
            original = topic.removeprefix(REPLAY_PREFIX)
            matches = (
                Match(layout if original == topic else _replayed(layout, profile), profile, match.groupdict())
                for pattern, layout, profile in layouts
                if (match := pattern.fullmatch(original)) and _has_shape(layout, payload)
            )
            return self._first(matches)
        return Skip("outside every source")

    def _first(self, matches: Iterator[Match]) -> Route:
        match = next(matches, None)
        if match is None:
            return Skip("no profile reads it")
        if match.layout.offline:
            return Availability(self._shared.site.presence, match, self._first(matches))
        return Skip(match.layout.skip) if match.layout.skip else Readings(self._shared, match)


def _replayed(layout: Layout, profile: Profile) -> Layout:
    presence = layout.presence or profile.presence
    return layout.model_copy(
        update={"device": REPLAY_PREFIX + layout.device, "presence": REPLAY_PREFIX + presence}
    )


def _has_shape(layout: Layout, payload: bytes) -> bool:
    if not layout.needs:
        return True
    # Looking for the key first spares nearly every topic a decoding here.
    keys = [key for key in layout.needs if f'"{key.rpartition(".")[2]}"'.encode() in payload]
    if not keys or payload.lstrip()[:1] not in (b"{", b"["):
        return False
    data = decode(payload)
    if layout.decoder == "senml":
        data = data[0] if isinstance(data, list) and data else None
    return any(lookup(data, key) is not None for key in keys)
