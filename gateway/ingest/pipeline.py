"""The one way from a message to a transaction, for the daemon, the demo and recordings."""

import logging
import math
from collections.abc import Mapping
from typing import TypedDict

from gateway.api import status
from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.items import Batch, Item
from gateway.ingest.router import Router
from gateway.ingest.routes import Route
from gateway.sensors.clock_items import Clock
from gateway.sensors.naming import Namer
from gateway.sensors.presence import Word
from gateway.sensors.problems import DroppedError
from gateway.sensors.registry import Roster, Shared
from gateway.sensors.saved_state import Held
from gateway.sensors.sensor import Site

# Routes and fields remembered for each sensor allowed. Endless names fill the cache, which then starts again.
_CACHED_A_SENSOR = 10
_MIN_CACHED = 10_000

_log = logging.getLogger(__name__)


class Counters(TypedDict):
    messages: status.MessageCounts
    problems: list[status.Problem]


class Pipeline:
    def __init__(self, config: Config, learnt: Mapping[str, SensorRule] | None = None) -> None:
        """`learnt` holds bins by sensor name, for those whose rules give none."""
        settings = config.transactions
        self._namer = Namer(config, learnt)
        self._site = Site(settings.every if settings.mode == "snapshot" else None)
        self.roster = Roster(self._namer, self._site, config.items.max_sensors)
        self._shared = Shared(self._namer, self._site, self.roster)
        self._router = Router(config, self._shared)
        self._clock = Clock(self._namer, settings.timezone)
        self._held = Held(self._shared)
        self._routes: dict[str, Route] = {}
        self._cache_limit = max(_MIN_CACHED, _CACHED_A_SENSOR * config.items.max_sensors)
        self._removals = 0
        self._received = 0
        self._ticked = math.inf
        self._faulted = False
        self._rows: list[list[Item]] = []
        self._times: list[float] = []

    def receive(self, topic: str, payload: bytes, retained: bool, now: float) -> bool:
        """Say whether the message was taken in. It never raises: any other is counted with its reason."""
        self._received += 1
        if self._removals != self.roster.removals or self._shared.cached > self._cache_limit:
            self._forget_routes()
        try:
            route = self._routes.get(topic) or self._new_route(topic, payload)
            row = route.follow(payload, retained, now)
        except DroppedError as error:
            self._site.problems.drop(topic, error.kind, str(error))
        except Exception as error:
            self._fault(topic, error)
        else:
            if row is not None:
                self._rows.append(row)
                self._times.append(now)
            return True
        return False

    def _new_route(self, topic: str, payload: bytes) -> Route:
        route = self._routes[topic] = self._router.find(topic, payload)
        self._shared.cached += 1
        return route

    def _forget_routes(self) -> None:
        self._routes.clear()
        self._removals, self._shared.cached = self.roster.removals, 0

    def _fault(self, topic: str, error: Exception) -> None:
        # The error's text may quote the payload, so only its type is told.
        reason = f"a fault in the gateway ({type(error).__name__})"
        self._site.problems.drop(topic, "rejected", reason)
        if not self._faulted:
            self._faulted = True
            _log.error("A message on %r met %s.", topic, reason)

    def reject(self, topic: str, reason: str) -> None:
        """Count a message that was dropped before it got here."""
        self._received += 1
        self._site.problems.drop(topic, "rejected", reason)

    def tick(self, now: float, *, clock: bool = True) -> None:
        """Take one snapshot, unless no sensor is known."""
        site = self._site
        if not site.snapshots:
            return
        if now - self._ticked > site.least_patience:
            site.deaf_until = self._ticked
        self._ticked = now
        self.roster.review(now)
        row = self.roster.held(now)
        row += site.moments
        site.moments.clear()
        if row:
            self._rows.append([*row, *self._clock.at(now)] if clock else row)
            self._times.append(now)

    def drain(self) -> Batch | None:
        """The transactions made since the last call."""
        if not self._rows:
            return None
        batch = Batch.of(self._rows, self._times)
        self.roster.review(self._times[-1])
        self.discard()
        return batch

    def discard(self) -> None:
        self._rows, self._times = [], []

    @property
    def pending(self) -> int:
        return len(self._rows)

    def shift(self, seconds: float) -> None:
        """The wall clock stepped: keep every age as it was."""
        for sensor in self.roster.sensors.values():
            sensor.shift(seconds)
        said = self._site.presence.said
        said.update({path: Word(word.online, word.since + seconds) for path, word in said.items()})
        self._site.deaf_until += seconds
        self._ticked += seconds
        self._held.checkpoint_next()

    def sensors(self, now: float) -> list[status.SensorRow]:
        ordered = (sensor for _, sensor in sorted(self.roster.sensors.items()))
        return [sensor.describe(now) for sensor in ordered if sensor.heard or not sensor.is_event]

    def counters(self) -> Counters:
        problems = self._site.problems
        return {"messages": problems.counts(self._received), "problems": problems.listed()}

    def restate(self, item: Item) -> Item:
        return self._namer.restate(item)

    def changed_state(self) -> dict[str, bytes | None]:
        """Held state that changed since the last call. None deletes its key."""
        return self._held.changes()

    def restore(self, state: Mapping[str, bytes]) -> None:
        self._held.restore(state)
