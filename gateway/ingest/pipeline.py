"""The one way from a message to transactions and history, for the daemon, the demo and recordings."""

import logging
import math
from collections.abc import Mapping

from gateway.api import status
from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.calendar import HOUR, Calendar
from gateway.core.items import Batch, Item
from gateway.core.readings import UNKNOWN, SensorInfo, Trace
from gateway.history import History
from gateway.ingest.router import Router
from gateway.ingest.routes import FirstSinceUpgrade, ItemList, Route, Skip, format_1_sensors_by_topic
from gateway.sensors import bins as learnt_bins
from gateway.sensors import registry
from gateway.sensors.bins import LearntBins
from gateway.sensors.fields import Origin
from gateway.sensors.items import ClockItems
from gateway.sensors.policy import SensorPolicy
from gateway.sensors.problems import Counters as Counters
from gateway.sensors.problems import DroppedError
from gateway.sensors.registry import NewReadings
from gateway.sensors.sensor import Sensor
from gateway.sensors.snapshots import Replayer
from gateway.sensors.state import SavedState

_WARNINGS_SHOWN = 5
_TIME_TO_BE_HEARD = HOUR  # for so long after connecting, a rule's sensor may simply not have reported yet
# A resource limit. Discarding rows takes a pass over the sensors, so it waits for this many messages.
_DISCARD_EVERY = 10_000

_log = logging.getLogger(__name__)


class Pipeline:
    """Messages in; transactions, traces and held state out. It has no clock and does no I/O."""

    def __init__(self, config: Config, learnt: Mapping[str, SensorRule] | None = None) -> None:
        """`learnt` holds bins by sensor name, for those whose rules give none."""
        self.policy = policy = SensorPolicy(config, learnt)
        self._namer, self._site, self._registry = policy.namer, policy.site, policy.registry
        self._every = config.transactions.every
        self._router = Router(config, policy)
        self._clock = ClockItems(self._namer, Calendar(config.transactions.timezone))
        self.label = Replayer(self._namer, self._clock, self._every).label
        self.is_private_sensor, self.is_private_item = policy.is_private_sensor, policy.is_private_item
        self.unlist, self.restate = self._registry.unlist, self._namer.restate
        self._saved = SavedState(policy)
        self._stopped = math.inf  # when it last stopped listening
        self._routes: dict[str, Route] = {}
        self._format_1_sensors: dict[str, list[Sensor]] = {}
        self._presence_changes = self._site.presence.changed_paths
        self._version = self._site.version
        self._received = 0
        self._faulted = False
        self._discarded = 0
        self._rows: list[list[Item]] = []
        self._times: list[float] = []

    def receive(self, topic: str, payload: bytes, retained: bool, now: float) -> bool:
        """Say whether the message was taken in. It never raises: any other is counted with its reason."""
        self._received += 1
        policy = self.policy
        if self._version != self._site.version or policy.cached > policy.most_fields:
            self._forget_routes()
        try:
            route = self._routes.get(topic) or self._new_route(topic, payload, retained)
            if retained:
                with self._site.retained.reading(topic, payload):
                    row = route.follow(payload, True, now)
            else:
                row = route.follow(payload, False, now)
            if self._presence_changes:
                self._registry.spread_presence(now)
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

    def _new_route(self, topic: str, payload: bytes, retained: bool) -> Route:
        route = self._routes[topic] = self._router.find(topic, payload)
        self.policy.cached += 1
        if not (retained or isinstance(route, Skip | ItemList)):
            self._site.retained.note_first(topic, payload)
        if old := self._format_1_sensors.pop(topic, None):
            return FirstSinceUpgrade(route, old, self._registry)
        return route

    def _forget_routes(self) -> None:
        self._routes.clear()
        self._version, self.policy.cached = self._site.version, 0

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

    def add_transaction(self, items: list[Item], now: float) -> None:
        """In message mode, for a source that reports to the sensors itself."""
        self._rows.append(items)
        self._times.append(now)

    def take_requests(self) -> list[tuple[str, bytes]]:
        """The topics and payloads that should be published to devices."""
        return self._router.take_requests()

    def listen(self, now: float, broker_forgot: bool = False) -> None:
        """A connection begins, before any of its messages. `broker_forgot`: it had lost our session."""
        self._site.retained.note_reconnection(now - self._stopped)
        self._site.listening_since, self._stopped = now, math.inf
        for sensor in self._registry:
            sensor.until = -math.inf
        self._site.presence.await_confirmation(broker_forgot)

    def stop_listening(self, now: float) -> None:
        """Time in which nobody listens is no sensor's silence."""
        if self._site.listening_since < math.inf:
            self._registry.review(now)
            self._site.listening_since, self._stopped = math.inf, now

    def shift(self, seconds: float, after: float = -math.inf) -> None:
        """The clock stepped: keep the ages of the sensors, or of those heard since `after`, as they were."""
        for sensor in self._registry:
            if max(sensor.seen, sensor.changed) > after:
                sensor.shift(seconds)
        announcements = self._site.presence.said
        announcements |= {
            path: each._replace(since=each.since + seconds) for path, each in announcements.items()
        }
        self._site.listening_since += seconds
        self._stopped += seconds
        self._saved.checkpoint_next()

    def tick(self, now: float, *, clock: bool = True) -> None:
        """Take one snapshot, unless no sensor is known."""
        if not self._site.snapshots:
            return
        if self._site.listening_since == math.inf:
            self.listen(now)
        self._registry.review(now)
        if row := self._registry.held() + self._site.take_moments():
            self._rows.append(row + self._clock.at(now) if clock else row)
            self._times.append(now)

    def drain(self) -> Batch | None:
        """The transactions made since the last call."""
        if not self._rows:
            return None
        batch = Batch.of(self._rows, self._times)
        self._rows, self._times = [], []
        return batch

    def take_readings(self, now: float, *, thin: bool = True) -> NewReadings:
        """The rows of history made since the last call. They pile up until they are taken or discarded."""
        self._registry.review(now)
        readings = self._registry.take_readings(self._every if thin else None)
        self._registry.forget_absent(now)
        return readings

    def take_late_secrets(self) -> list[SensorInfo]:
        """The sensors that were read, and have proved since the last call to be secrets or positions."""
        found, self.policy.late_secrets = self.policy.late_secrets, []
        return found

    def take_renames(self) -> list[tuple[str, SensorInfo]]:
        """Each old name with the new description, in order. Apply them before taking readings."""
        renames, self._registry.renames = self._registry.renames, []
        return renames

    def discard(self) -> None:
        """For a caller that wants neither transactions nor history."""
        self._rows, self._times = [], []
        if self._received - self._discarded >= _DISCARD_EVERY:
            self._discarded = self._received
            self._registry.take_readings(self._every)
            self.take_renames()
            self.take_late_secrets()

    @property
    def pending(self) -> int:
        return len(self._rows)

    @property
    def sensor_count(self) -> int:
        return len(self._registry.listed())

    def sensors(self, now: float) -> list[status.SensorRow]:
        self._registry.review(now)
        listed = sorted(self._registry.listed().items())
        return [registry.row_of(sensor) for _, sensor in listed if sensor.heard or not sensor.is_event]

    def counters(self) -> Counters:
        return self._site.problems.counters(self._received)

    def unmatched_rules(self) -> list[str]:
        known = [*self._registry, *self._registry.imported.values()]
        names = [name for sensor in known for name in (sensor.meaning.source, sensor.meaning.name)]
        return self._namer.unmatched([*names, *self.policy.left_out]) if names else []

    def warnings(self, now: float) -> list[str]:
        """Sentences for `status`."""
        sentences = self.unmatched_rules()[:_WARNINGS_SHOWN]
        if sentences and now - self._site.listening_since < _TIME_TO_BE_HEARD:
            sentences[-1] += " Some devices may not have reported yet."
        return sentences

    def changed_state(self) -> dict[str, bytes | None]:
        """Held state that changed since the last call. None deletes its key."""
        return self._saved.changes()

    def restore(self, state: Mapping[str, bytes]) -> None:
        self._saved.restore(state)
        self._site.listening_since = math.inf
        self._stopped = max((max(each.seen, each.changed) for each in self._registry), default=-math.inf)
        self._format_1_sensors = format_1_sensors_by_topic(self._registry)

    def with_bins(self, proposed: Mapping[str, LearntBins]) -> Replayer:
        """Today's bins and these, for use in another thread. The pipeline stays as it is."""
        namer = self._namer.with_learnt({name: bins.rule() for name, bins in proposed.items()})
        return Replayer(namer, self._clock, self._every)

    def propose_bins(self, info: SensorInfo, trace: Trace, until: float) -> LearntBins | None:
        """Bins for a number that its present ones cannot see vary. Any thread may call it."""
        return learnt_bins.propose_bins(self._namer, info, trace, until)

    def adopt_bins(self, proposed: Mapping[str, LearntBins]) -> None:
        self.policy.adopt({name: bins.rule() for name, bins in proposed.items()})

    def learnt_bins(self) -> list[status.LearntRow]:
        return learnt_bins.learnt_rows(self._namer.learnt)

    def is_live(self, name: str) -> bool:
        return self._registry.get(name) is not None

    def list_imported(self, history: History) -> None:
        """List the sensors of an imported history that no message has come from."""
        for name, info in history.sensors.items():
            last = history.trace(name, history.end)
            if len(last.times) and last.codes[-1] == UNKNOWN:  # the mark of where its recording ends
                ended = float(last.times[-1])
                last = history.trace(name, math.nextafter(ended, -math.inf), ended)
            if info.role != "battery" and not self.is_live(name) and len(last.times):
                sensor = self.policy.list_imported(Origin.of(info), info.role)
                registry.restore_from_trace(sensor, last, float(last.times[-1]))
                sensor.first = history.start
        self.policy.forget_routes()  # an imported past may settle which of two twins stays
