"""`habits`, `automation`, `mute` and `unmute`."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from gateway.api.declaration import Count, Method, Noted, QueryParams
from gateway.core.durations import parse_duration

_LONGEST_TARGET = 300  # as long as a sensor's name
_LONGEST_MUTE = parse_duration("3653d")

HabitKind = Literal["follows", "routine", "duration"]
Days = Literal["all", "weekdays", "weekends"]


@dataclass(frozen=True, kw_only=True)
class HabitsParams(QueryParams):
    kind: HabitKind | None = None
    then: str | None = None  # a glob for the outcome's sensor or item
    where: str | None = None
    limit: Count = 20
    id: str | None = None  # only this habit, with its evidence
    evidence: bool = False  # give every habit its evidence


class Occasions(TypedDict):
    """When a habit or rule was put to the test, and whether it held each time."""

    times: list[float]  # the real moments; for a routine that was missed, when it was due
    held: list[bool]
    omitted: int  # older occasions, which count in the totals but are not listed


class Threshold(TypedDict):
    """A level of a number that a habit or rule speaks of."""

    sensor: str
    value: float


class Habit(TypedDict):
    """Something that the sensors do again and again."""

    id: str
    kind: HabitKind
    sensors: list[str]  # in the order that they act
    items: list[str]  # the state that each of them enters
    thresholds: list[Threshold]
    sentence: str
    occasions: int
    held: int
    held_means: str  # a sentence that says when an occasion holds
    last_failed: float | None  # the newest occasion that did not
    automated: bool  # it is so prompt, or so punctual, that a machine must do it
    repeats: NotRequired[list["Habit"]]  # the same in other rooms, or the rest of a schedule
    rooms: NotRequired[list[str]]  # where it holds, if that is in several
    evidence: NotRequired[Occasions]  # with `id` or `evidence`
    # follows and routine
    within: NotRequired[float]  # on a routine, the leeway to either side
    p_value: NotRequired[float]  # corrected for the number of habits tried
    # follows
    delay: NotRequired[float]
    chance: NotRequired[float]
    condition: NotRequired[str]  # in words, such as "after dark"
    condition_sensor: NotRequired[str]
    # routine
    at: NotRequired[float]  # seconds after local midnight
    days: NotRequired[Days]
    # duration
    usual: NotRequired[float]
    longest: NotRequired[float]
    rest: NotRequired[float | None]  # the usual time between two spells, if there is one
    per_day: NotRequired[float]


class HabitsReply(Noted):
    habits: list[Habit]
    total: int
    complete: bool


@dataclass(frozen=True, kw_only=True)
class AutomationParams(QueryParams):
    id: str  # of a habit or a rule


class AutomationReply(TypedDict):
    id: str
    yaml: str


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
    until: float | None


class MutesReply(Noted):
    muted: list[Mute]


HABITS = Method("habits", HabitsParams, HabitsReply)
AUTOMATION = Method("automation", AutomationParams, AutomationReply)
MUTE = Method("mute", MuteParams, MutesReply)
UNMUTE = Method("unmute", UnmuteParams, MutesReply)
