"""`status` in Prometheus's text format, for node_exporter's textfile collector."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway.api.alerts import MonitoringState, VerdictState
from gateway.api.status import SensorRow, Status
from gateway.wording.overview import window_fill

# The kind, the name after "gateway_", the help, and the path of the value in the reply.
_FROM_STATUS = (
    (CounterMetricFamily, "transactions", "Transactions made so far.", "transactions"),
    (GaugeMetricFamily, "durable_transaction", "Number of the last transaction on disk.", "durable"),
    (GaugeMetricFamily, "uptime_seconds", "Time since the daemon started.", "uptime"),
    (GaugeMetricFamily, "window_transactions", "Transactions in the window.", "window.transactions"),
    (GaugeMetricFamily, "tree_items", "Items in the tree.", "tree.items"),
    (GaugeMetricFamily, "tree_nodes", "Nodes in the tree.", "tree.nodes"),
    (GaugeMetricFamily, "tree_bytes", "Memory that the window and baseline take.", "tree.bytes"),
    (CounterMetricFamily, "messages_received", "MQTT messages received.", "messages.received"),
    (CounterMetricFamily, "messages_accepted", "Messages that were read.", "messages.accepted"),
    (CounterMetricFamily, "messages_skipped", "Messages left out on purpose.", "messages.skipped"),
    (CounterMetricFamily, "messages_rejected", "Messages unreadable or past a limit.", "messages.rejected"),
    (GaugeMetricFamily, "mqtt_connected", "Whether the daemon is subscribed.", "mqtt.connected"),
    (GaugeMetricFamily, "home_assistant_connected", "Whether it is connected.", "home_assistant.connected"),
    (CounterMetricFamily, "mqtt_connections", "Connections made to the broker.", "mqtt.connections"),
    (GaugeMetricFamily, "storage_bytes", "Size of the stored state.", "storage.bytes"),
    (GaugeMetricFamily, "alerts_open", "Alerts that are open and not muted.", "alerts.open"),
    (GaugeMetricFamily, "queries_running", "Queries running or waiting.", "queries.running"),
    (CounterMetricFamily, "queries_answered", "Queries answered.", "queries.answered"),
)
# Always listed, so that an alert on one of them has a series before the first fault.
_HEALTH_STATES = ("ok", "unknown", "silent", "offline", "stuck", "flapping")


@dataclass(eq=False)
class _Fixed(Collector):
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def exposition(status: Status, flat: Mapping[str, Any], sensors: Sequence[SensorRow]) -> str:
    """`flat` is the status with its nested keys joined by dots."""
    has_no_broker = flat.get("mqtt.expected") is False
    direct = [
        kind(f"gateway_{name}", text, float(flat[key]))
        for kind, name, text, key in _FROM_STATUS
        if key in flat and not (has_no_broker and key.startswith("mqtt."))
    ]
    return generate_latest(_Fixed([_up(True), *direct, *_derived(status, sensors)])).decode()


def exposition_when_down() -> str:
    return generate_latest(_Fixed([_up(False)])).decode()


def _up(answered: bool) -> Metric:
    return GaugeMetricFamily("gateway_up", "Whether the daemon answered.", answered)


def _derived(status: Status, sensors: Sequence[SensorRow]) -> Iterator[Metric]:
    yield GaugeMetricFamily("gateway_window_fill_ratio", "Share of its blocks in use.", window_fill(status))
    yield GaugeMetricFamily("gateway_warnings", "Warnings in `gateway status`.", len(status["warnings"]))
    if "storage" in status:
        failing = bool(status["storage"]["error"])
        yield GaugeMetricFamily("gateway_storage_failing", "Whether the last write failed.", failing)
    if "alerts" in status:
        verdict = GaugeMetricFamily("gateway_verdict", "1 for the verdict on the site.", labels=["state"])
        for state in get_args(VerdictState):
            verdict.add_metric([state], state == status["alerts"]["overall"]["state"])
        yield verdict
    by_monitoring = GaugeMetricFamily("gateway_monitoring", "Sensors by their monitoring.", labels=["state"])
    for state in get_args(MonitoringState):
        by_monitoring.add_metric([state], sum(sensor["monitoring"] == state for sensor in sensors))
    yield by_monitoring
    by_health = GaugeMetricFamily("gateway_sensors", "Sensors in each state of health.", labels=["health"])
    found = Counter(sensor["health"] for sensor in sensors)
    for health, number in (dict.fromkeys(_HEALTH_STATES, 0) | found).items():
        by_health.add_metric([health], number)
    yield by_health
