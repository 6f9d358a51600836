"""`habits` and `automation`."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from gateway.api.declaration import Count, Method, Noted, QueryParams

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
    omitted: NotRequired[int]  # older occasions, which count in the totals but are not listed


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


HABITS = Method("habits", HabitsParams, HabitsReply)
AUTOMATION = Method("automation", AutomationParams, AutomationReply)
