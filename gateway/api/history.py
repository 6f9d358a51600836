"""`history` and `sensors`: what was read, and when."""

from dataclasses import dataclass, field
from typing import TypedDict

from gateway.api.declaring import Method, Noted, Positive, QueryParams, Time
from gateway.api.status import Sensors


@dataclass(frozen=True, kw_only=True)
class HistoryParams(QueryParams):
    sensors: list[str] = field(default_factory=lambda: ["*"])  # globs
    points: Positive | None = None  # thin each series to about this many, keeping the extremes


class SensorSeries(TypedDict):
    """One sensor's changes. Each value holds until the next time, and is None while unknown."""

    name: str
    unit: str | None
    times: list[float]
    values: list[float | str | None]


class HistoryReply(Noted):
    series: list[SensorSeries]


@dataclass(frozen=True, kw_only=True)
class SensorsParams(QueryParams):
    at: Time | None = None


HISTORY = Method("history", HistoryParams, HistoryReply)
SENSORS = Method("sensors", SensorsParams, Sensors)
