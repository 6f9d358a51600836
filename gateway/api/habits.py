"""`habits`, `automation`, `mute` and `unmute`."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from gateway.api.declaring import Count, Method, Noted, QueryParams

HabitKind = Literal["follows", "routine", "duration"]
Days = Literal["all", "weekdays", "weekends"]


@dataclass(frozen=True, kw_only=True)
class HabitsParams(QueryParams):
    kind: HabitKind | None = None
    then: str | None = None  # a glob for the outcome's sensor or item
    where: str | None = None
    limit: Count = 20
    id: str | None = None  # only this habit, with the time of each occasion


class Occasions(TypedDict):
    """When a habit was put to the test, and whether it held each time."""

    times: list[float]
    held: list[bool]


class Habit(TypedDict):
    """Something that the sensors do again and again."""

    id: str
    kind: HabitKind
    sensors: list[str]  # in the order that they act
    items: list[str]  # the state that each of them enters
    sentence: str
    occasions: int
    held: int
    evidence: NotRequired[Occasions]  # when `id` was given
    # follows
    within: NotRequired[float]
    delay: NotRequired[float]
    chance: NotRequired[float]
    p_value: NotRequired[float]
    condition: NotRequired[str]  # an item that must hold too
    automated: NotRequired[bool]
    # routine
    at: NotRequired[float]  # seconds after local midnight
    days: NotRequired[Days]
    # duration
    usual: NotRequired[float]
    longest: NotRequired[float]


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


@dataclass(frozen=True, kw_only=True)
class MuteParams(UnmuteParams):
    """With neither `id` nor `sensor`, nothing changes and the reply lists what is muted."""

    duration: float | str | None = None  # seconds, or text such as "2h"; None is for good


class Mute(TypedDict):
    target: str  # an id or a sensor glob
    until: float | None


class MutesReply(Noted):
    muted: list[Mute]


HABITS = Method("habits", HabitsParams, HabitsReply)
AUTOMATION = Method("automation", AutomationParams, AutomationReply)
MUTE = Method("mute", MuteParams, MutesReply)
UNMUTE = Method("unmute", UnmuteParams, MutesReply)
