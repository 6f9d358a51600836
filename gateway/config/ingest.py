"""The sections that say how messages and recordings become transactions."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from gateway.config.base import Duration, Section, Whole
from gateway.core.text import composed

# Items are given these when they are made. They also get `device`, which the owner may replace.
OWN_ATTRIBUTES = frozenset({"field", "label", "sensor", "low", "high", "moment"})


def _topic_filter(text: str) -> str:
    levels = text.split("/")
    misplaced = "#" in levels[:-1] or any(len(level) > 1 and {"+", "#"} & set(level) for level in levels)
    if not text or "\0" in text or misplaced:
        raise ValueError('"+" stands for one whole level and "#" for the last, like "lab/+/state" or "lab/#"')
    return text


class TopicSource(Section):
    """Topics to read, and how."""

    topic: Annotated[str, AfterValidator(_topic_filter)] = "#"
    profile: str = "auto"  # "auto", "items" or the name of a device profile
    profile_file: Path | None = None  # a profile of the owner's, tried first
    rebirth: bool = False  # ask Sparkplug B nodes to tell their metrics' names again


class Transactions(Section):
    """How readings are grouped into transactions."""

    mode: Literal["snapshot", "message"] = "snapshot"
    every: Duration = Field(default=10.0, ge=0.01)
    timezone: ZoneInfo | None = None  # for clock items and times with no zone; None is the machine's


class SensorRule(Section):
    """What the owner says of the sensors that match."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    match: Annotated[str, Field(min_length=1), AfterValidator(composed)]
    edges: tuple[FiniteFloat, ...] | None = Field(default=None, min_length=1)
    labels: tuple[Annotated[str, Field(min_length=1)], ...] | None = None
    dead_band: FiniteFloat | None = Field(
        default=None, ge=0
    )  # how far below its bin a value falls before it leaves
    valid: tuple[float, float] | None = None
    missing: tuple[FiniteFloat, ...] = ()  # error codes
    ignore: bool | None = None  # false keeps a field that a profile calls noise
    alias: str | None = Field(default=None, min_length=1)  # "garden.*" renames only the device
    stale_after: Duration | None = None
    event: bool | None = None
    unit: str | None = Field(default=None, min_length=1)
    title: str | None = Field(default=None, min_length=1)  # what sentences call it
    room: str | None = Field(default=None, min_length=1)
    device_class: str | None = Field(default=None, min_length=1)  # as Home Assistant names them
    entity_id: str | None = Field(default=None, pattern=r"^[a-z0-9_]+\.[a-z0-9_]+$")  # in Home Assistant
    attributes: dict[str, int | FiniteFloat | str] = Field(default_factory=dict)
    role: Literal["alarm", "load", "total", "supply", "level", "input"] | None = None
    alert_above: FiniteFloat | None = None
    alert_below: FiniteFloat | None = None
    alert_after: Duration | None = None
    priority: Literal["low", "normal", "high"] | None = None
    sensitivity: Literal["low", "normal", "high"] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.edges and any(lower >= upper for lower, upper in pairwise(self.edges)):
            raise ValueError("edges must rise, like [18, 24]")
        if self.labels is not None and len(self.labels) != len(self.edges or ()) + 1:
            raise ValueError('give one more label than edges, like [18, 24] and ["cold", "mild", "warm"]')
        if self.labels is not None and (not self.edges or len(set(self.labels)) < len(self.labels)):
            raise ValueError("labels need edges, and each bin needs a label of its own")
        if self.valid and not self.valid[0] <= self.valid[1]:
            raise ValueError("write valid as [lowest, highest]")
        if None not in (self.alert_above, self.alert_below) and self.alert_above <= self.alert_below:  # type: ignore[operator]
            raise ValueError(
                "alert_above must be more than alert_below, or every reading would raise an alert"
            )
        if taken := OWN_ATTRIBUTES & self.attributes.keys():
            raise ValueError(f"the gateway sets the attribute {min(taken)} itself. Choose another name")
        return self


class Items(Section):
    """Attributes and limits."""

    attributes_file: Path | None = None
    # Room for 2,000 entities of Home Assistant, some of which have attributes that are sensors too.
    max_sensors: int = Field(default=2500, ge=1, le=100_000)
    max_labels: int = Field(default=32, ge=2, le=100_000)  # different texts from one sensor


LayoutName = Literal["wide", "long", "intervals", "baskets", "item-rows", "one-hot", "messages"]
ColumnNames = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]


class Recordings(Section):
    """How to read a file. Whatever is not set here is worked out from the file."""

    layout: LayoutName | None = None
    header_line: Annotated[Whole, Field(ge=0)] | None = None  # 0 says that there is no header
    time_column: ColumnNames = ()
    sensor_column: ColumnNames = ()
    value_column: ColumnNames = ()
    basket_column: ColumnNames = ()
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
