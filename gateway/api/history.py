"""`history` and `sensors`: what was read, and when. `forget` deletes some of it."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from gateway.api.declaration import Method, Noted, Positive, QueryParams, Time
from gateway.api.status import Sensors


@dataclass(frozen=True, kw_only=True)
class HistoryParams(QueryParams):
    """Which sensors, and in how much detail."""

    sensors: list[str] = field(default_factory=lambda: ["*"])  # globs
    points: Positive | None = None  # thin each series to about this many, keeping the extremes


class SensorSeries(TypedDict):
    """One sensor's changes. Each value holds until the next time, and is None while unknown."""

    name: str
    unit: str | None
    times: list[float]
    values: list[float | str | None]
    until: float  # the last value holds until this time
    thinned: bool
    events: bool  # each value happened once, and does not hold


def columns_of(series: SensorSeries) -> dict[str, list[Any]]:
    """A series as a table, with numbers and words apart so that each column has one type."""
    values = series["values"]
    return {
        "sensor": [series["name"]] * len(values),
        "time": series["times"],
        "number": [None if isinstance(value, str) else value for value in values],
        "word": [value if isinstance(value, str) else None for value in values],
        "unit": [series["unit"]] * len(values),
    }


class HistoryReply(Noted):
    """The series of as many sensors as fit in a query's memory, in order of name."""

    series: list[SensorSeries]
    start: float  # of the whole history
    end: float
    outages: list[list[float]]  # [start, end] of each stretch in which nothing was recorded
    complete: bool
    remaining: list[str]  # the sensors that did not fit


@dataclass(frozen=True, kw_only=True)
class SensorsParams(QueryParams):
    """With no time at all, the sensors as they are now. With a period, as they were at its end."""

    at: Time | None = None


@dataclass(frozen=True, kw_only=True)
class ForgetParams:
    """Whose readings to delete. The period includes `since` and not `until`."""

    sensors: list[str]  # globs
    since: Time | None = None
    until: Time | None = None
    dry_run: bool = False  # only say what would be deleted


class ForgetReply(TypedDict):
    """What was deleted. It has left the disk by the time this is sent."""

    sensors: list[str]
    readings: int
    deleted: bool  # false after a dry run


FORGET = Method("forget", ForgetParams, ForgetReply)
HISTORY = Method("history", HistoryParams, HistoryReply)
SENSORS = Method("sensors", SensorsParams, Sensors)
