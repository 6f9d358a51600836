"""The shapes of the `status` and `sensors` replies. A recording has no broker, disk or uptime to report."""

from typing import Any, NotRequired, TypedDict

from gateway.api.alerts import AlertsStatus, MonitoringState
from gateway.api.declaration import Method, NoParams, Noted, Span
from gateway.api.watches import WatchStatus


class MessageCounts(TypedDict):
    """What became of the messages since the start."""

    received: int
    accepted: int
    skipped: int  # left out on purpose: commands, diagnostics, ignored topics
    rejected: int  # unreadable, or past a limit


class Problem(TypedDict):
    """Why a topic's messages were not taken in."""

    topic: str
    kind: str  # "skipped" or "rejected"
    reason: str
    count: int


class MqttStatus(TypedDict):
    """The link to the broker."""

    connected: bool  # true once subscribed
    broker: str  # host:port
    subscriptions: list[str]
    connections: int  # made since the start
    redelivered: int  # QoS 1 messages recognised as already counted
    error: str | None  # why it is not connected
    dropped: NotRequired[int]  # messages that the broker is known to have dropped for us
    protocol: NotRequired[str | None]
    expected: NotRequired[bool]  # false while Home Assistant is the only source, and no broker is missed


class HomeAssistantStatus(TypedDict):
    """The link to Home Assistant."""

    url: str
    connected: bool
    error: str | None  # why it is not connected
    away_since: float | None
    version: str | None
    entities: int
    importing: bool  # its recorder's past, or a period that the gateway missed, is being taken in


class StorageStatus(TypedDict):
    """The state directory."""

    bytes: int
    error: str | None  # why the last write failed; None while writes succeed


class QueryStatus(TypedDict):
    """The workers that answer queries."""

    ready: bool  # false while the kernels compile
    running: int  # waiting ones included
    answered: int


class LearntRow(TypedDict):
    """The bins that were learnt for one sensor."""

    sensor: str
    edges: list[float]
    sentence: str


class HistoryStatus(TypedDict):
    """How much of the past the history has."""

    sensors: int
    start: float | None  # Unix seconds
    keep: float  # seconds


class Status(TypedDict):
    """The reply to `status`."""

    transactions: int  # all so far
    window: Span
    tree: dict[str, Any]  # Window.describe()
    mode: str  # "snapshot" or "message"
    sensors: int
    messages: MessageCounts
    problems: list[Problem]
    warnings: list[str]  # sentences for the owner: a failing disk, lost history, too little memory
    timezone: NotRequired[str | None]  # the zone in which it tells the time, unless that has no name
    version: NotRequired[str]
    uptime: NotRequired[float]  # seconds
    durable: NotRequired[int]  # the last transaction on disk
    mqtt: NotRequired[MqttStatus]
    home_assistant: NotRequired[HomeAssistantStatus]  # only if it is configured
    storage: NotRequired[StorageStatus]
    queries: NotRequired[QueryStatus]
    watches: NotRequired[list[WatchStatus]]
    history: NotRequired[HistoryStatus]
    learnt: NotRequired[list[LearntRow]]
    alerts: NotRequired[AlertsStatus]


class SensorRow(TypedDict):
    """One sensor at one moment."""

    name: str
    value: str | int | float | bool | None  # before binning; None when unknown
    label: str | None
    health: str
    last_seen: float | None  # Unix seconds
    last_changed: float | None
    unit: NotRequired[str | None]
    title: NotRequired[str | None]  # the name that its owner gave it
    room: NotRequired[str | None]
    device: NotRequired[str | None]
    device_class: NotRequired[str | None]
    entity_id: NotRequired[str | None]  # in Home Assistant
    role: NotRequired[str]
    group: NotRequired[list[str]]  # the sensors that it is judged with: its peers, set-point or loads
    alerts: NotRequired[list[str]]  # the ids of the open alerts on it or its battery, unless they are muted
    monitoring: NotRequired[MonitoringState]
    monitoring_note: NotRequired[str]  # what is looked for, or why nothing is
    unheard: NotRequired[bool]  # present only if it has no recent reading
    words: NotRequired[dict[str, str]]  # the owner's word for a label
    note: NotRequired[str]
    live: NotRequired[bool]  # false if it is only known from an import


class Sensors(Noted):
    """The reply to `sensors`."""

    at: NotRequired[float]  # the moment that it describes, if that is not now
    sensors: list[SensorRow]
    window: Span


STATUS = Method("status", NoParams, Status)
