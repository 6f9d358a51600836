"""`alerts`, `digest`, and the methods by which an owner marks an alert or mutes a finding."""

from dataclasses import dataclass
from typing import Annotated, Literal, NotRequired, TypedDict

from gateway.api.declaration import MAX_TIMEOUT, Count, Method, Noted, QueryParams, Range, Time
from gateway.api.habits import Occasions
from gateway.core.durations import parse_duration

# Resource limits.
_MOST_GLOBS, _MOST_GLOB_CHARACTERS = 2_000, 100_000
_LONGEST_TARGET = 300  # as long as a sensor's name
_LONGEST_MUTE = parse_duration("3653d")

AlertKind = Literal[
    "alarm",
    "limit",
    "stopped",
    "running",
    "drift",
    "unusual",
    "too_long",
    "missed",
    "quiet",
    "silent",
    "offline",
    "stuck",
    "flapping",
    "battery",
]
Priority = Literal["low", "normal", "high"]
PRIORITIES: tuple[Priority, ...] = ("low", "normal", "high")  # rising
Mark = Literal["normal", "confirmed"]
MonitoringState = Literal["on", "learning", "off"]
VerdictState = Literal["well", "trouble", "unsure"]


@dataclass(frozen=True, kw_only=True)
class MonitorParams(QueryParams):
    """What the queries that ask the monitor share."""

    baseline_until: Time | None = None  # for a recording: learn only from what came before
    timeout: Annotated[float, Range(gt=0, le=MAX_TIMEOUT)] = 3600  # a recording is played whole


@dataclass(frozen=True, kw_only=True)
class AlertsParams(MonitorParams):
    """The period selects the alerts that were open at some time in it."""

    open: bool = False
    limit: Count = 1000
    sensors: list[str] | None = None  # globs, which narrow both the list and `overall`
    id: str | None = None  # only this alert, with its evidence
    muted: bool = False  # list the muted alerts instead of the others
    marked: Mark | None = None  # only those that the owner has marked so

    def __post_init__(self) -> None:
        globs = self.sensors or ()
        if len(globs) > _MOST_GLOBS or sum(map(len, globs)) > _MOST_GLOB_CHARACTERS:
            raise ValueError(
                f"sensors: give at most {_MOST_GLOBS:,} globs, of {_MOST_GLOB_CHARACTERS:,} characters in all"
            )


class Evidence(TypedDict):
    """One sensor's readings around an alert, and what was expected of them. The lists run side by side."""

    sensor: str
    unit: str | None
    times: list[float]
    values: list[float | str | None]
    expected: list[float | None] | None
    low: list[float | None] | None  # the band within which nothing is raised
    high: list[float | None] | None
    compared_with: list[str]  # the sensors that `expected` comes from
    occasions: NotRequired[Occasions]  # of a habit that is missed


class Alert(TypedDict):
    """One thing that is wrong, or was."""

    id: str
    kind: AlertKind
    priority: Priority
    sensors: list[str]  # all that are in trouble, the most to blame first
    sentence: str  # in the past tense once it has cleared
    since: float  # when the trouble seems to have begun
    raised: float
    cleared: float | None
    muted: NotRequired[bool]  # present only if it is
    marked: NotRequired[Mark]  # present only if it is
    evidence: NotRequired[list[Evidence]]  # with `id`


class Overall(TypedDict):
    """The verdict on some sensors, now or at the end of a recording."""

    state: VerdictState
    sentence: str


class AlertsReply(Noted):
    alerts: list[Alert]  # newest first
    total: int
    overall: Overall
    learning: list[str]  # sentences on what cannot be judged yet
    complete: bool  # false if the time ran out before the end of a recording


class AlertsStatus(TypedDict):
    open: int
    overall: Overall
    learning: list[str]


class DigestReply(Noted):
    """A period in about ten sentences. It is the last week unless another is asked for."""

    since: float
    until: float
    sentences: list[str]
    complete: bool


@dataclass(frozen=True, kw_only=True)
class MarkParams:
    id: str  # of an alert


@dataclass(frozen=True, kw_only=True)
class UnmuteParams:
    id: str | None = None  # of an alert, a habit or a rule
    sensor: str | None = None  # a glob

    def __post_init__(self) -> None:
        if self.id and self.sensor:
            raise ValueError("give id or sensor, not both")
        if len(self.target or "") > _LONGEST_TARGET:
            raise ValueError(f"an id or glob may have at most {_LONGEST_TARGET} characters")

    @property
    def target(self) -> str | None:
        return self.id or self.sensor


@dataclass(frozen=True, kw_only=True)
class MuteParams(UnmuteParams):
    """With neither `id` nor `sensor`, nothing changes and the reply lists what is muted."""

    duration: float | str | None = None  # seconds, or text such as "2h"; None is for good

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seconds is not None and not 0 < self.seconds <= _LONGEST_MUTE:
            raise ValueError("duration: give a time of up to ten years, or none to mute for good")

    @property
    def seconds(self) -> float | None:
        return parse_duration(self.duration) if isinstance(self.duration, str) else self.duration


class Mute(TypedDict):
    target: str  # an id or a sensor glob
    sentence: str  # what is hidden
    sensors: list[str]  # those of a muted finding; empty for a glob
    until: float | None


class MutesReply(Noted):
    muted: list[Mute]


ALERTS = Method("alerts", AlertsParams, AlertsReply)
DIGEST = Method("digest", MonitorParams, DigestReply)
MARK_NORMAL = Method("mark_normal", MarkParams, Alert)
CONFIRM = Method("confirm", MarkParams, Alert)
UNMARK = Method("unmark", MarkParams, Alert)
MUTE = Method("mute", MuteParams, MutesReply)
UNMUTE = Method("unmute", UnmuteParams, MutesReply)
