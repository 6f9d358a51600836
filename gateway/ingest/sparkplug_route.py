"""The route of a Sparkplug B topic. Births and deaths also say who is online."""

from contextlib import suppress

from gateway.core.items import Item
from gateway.ingest.decoders.sparkplug import SparkplugNodes
from gateway.ingest.decoders.sparkplug_schema import parse
from gateway.ingest.placeholders import fill
from gateway.ingest.profile import TopicMatch, presence_path
from gateway.ingest.reading_route import ReadingRoute
from gateway.sensors.presence import Presence
from gateway.sensors.problems import SkippedError


class SparkplugRoute:
    """Reads one kind of message from one node or device."""

    def __init__(
        self,
        match: TopicMatch,
        nodes: SparkplugNodes,
        presence: Presence,
        readings: ReadingRoute,
        rebirth: bool,
    ) -> None:
        self._nodes, self._presence, self._readings, self._rebirth = nodes, presence, readings, rebirth
        groups = match.groups
        self._kind, self._device = groups["kind"], groups["unit"] or ""
        self._node = f"{match.prefix}spBv1.0/{groups['group']}/{groups['node']}"
        self._path = presence_path(match, fill(match.layout.device, groups))

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        message = parse(payload)
        if self._kind == "DEATH":
            # A node's next birth does not bring its devices back: each has a birth of its own.
            devices = () if self._device else filter(None, self._nodes.death(self._node, message))
            for path in (self._path, *(f"{self._path}/{device}" for device in devices)):
                self._presence.say(path, False, now, retained)
            return None
        if self._kind == "DATA":
            report = self._nodes.data(self._node, self._device, message, now, self._rebirth)
            return self._readings.take([report], retained, now)
        report = self._nodes.birth(self._node, self._device, message)
        self._presence.say(self._path, True, now, retained)
        # A birth is taken in even if it has no reading, since a recording needs it for the names.
        with suppress(SkippedError):
            return self._readings.take([report], retained, now)
        return None
